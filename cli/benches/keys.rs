//! How fast many keys get their IDs, in the library and on the command line.

use std::{
    collections::HashSet,
    fs::{self, File},
    process::Command,
    time::Instant,
};

use testkit::{bench::rounds::median, succeed};
use tickflake::{Generator, Id, Layout};

const ROUNDS: usize = 15;

fn main() {
    let mut rng = fastrand::Rng::with_seed(1);
    let keys = Vec::from_iter((0..1_000_000).map(|_| rng.u64(..1 << 63)));
    let ids = Generator::builder().layout(Layout::GENE).node(1).build().unwrap();
    let (mut buffer, mut seen) = (vec![Id::default(); 100_000], HashSet::new());
    let share = median(
        (0..ROUNDS)
            .map(|_| {
                let began = Instant::now();
                ids.fill_for_keys(&keys[..buffer.len()], &mut buffer).unwrap();
                let rate = buffer.len() as f64 / began.elapsed().as_secs_f64();
                assert!(buffer.iter().all(|&id| seen.insert(id)));
                rate / Layout::GENE.max_ids_per_second() as f64
            })
            .collect(),
    );
    println!("fill_for_keys, 100,000 random keys: {:.0}% of the layout's ceiling", share * 100.0);

    let dir = tempfile::tempdir().unwrap();
    let input = dir.path().join("keys");
    for count in [100_000, 1_000_000] {
        fs::write(&input, String::from_iter(keys[..count].iter().map(|key| format!("{key}\n"))))
            .unwrap();
        let seconds = |options: &[&str]| {
            let mut next = Command::new(env!("CARGO_BIN_EXE_tickflake"));
            next.current_dir(&dir).arg("next").args(options);
            let began = Instant::now();
            let output = succeed(next.stdin(File::open(&input).unwrap()));
            let seconds = began.elapsed().as_secs_f64();
            assert_eq!(HashSet::<&str>::from_iter(output.lines()).len(), count);
            seconds
        };
        let ratio = median(
            (0..ROUNDS)
                .map(|_| {
                    seconds(&["--keys", "--layout=gene", "--state-dir=gene"])
                        / seconds(&["--state-dir=plain", "-n", &count.to_string()])
                })
                .collect(),
        );
        println!(
            "next --keys, {count} random keys: {ratio:.2} times as long as that many plain IDs"
        );
    }
}
