//! The routers, as a service would use them.

mod dates;
mod keys;
mod ring;
mod vectors;

use std::{collections::HashMap, fmt::Debug, hash::Hash, hint::black_box};

use tickflake::{
    Error, ErrorKind, Layout,
    route::{self, Calendar, Every, Gene, Interval, Modulo, Ring},
};

/// Checks that `result` is an error of `kind` whose message has all of `words`.
#[track_caller]
fn assert_refused<T>(result: Result<T, Error>, kind: ErrorKind, words: &[&str]) {
    let error = result.err().expect("it was accepted");
    assert_eq!(error.kind(), kind, "{error}");
    assert!(words.iter().all(|word| error.to_string().contains(word)), "{error}");
}

fn tally<T: Hash + Eq>(items: impl IntoIterator<Item = T>) -> HashMap<T, u32> {
    let mut counts = HashMap::new();
    for item in items {
        *counts.entry(item).or_default() += 1;
    }
    counts
}

/// Checks that `targets` fill `places` places to within a tenth of the mean.
#[track_caller]
fn assert_even<T: Hash + Eq + Debug>(targets: impl IntoIterator<Item = T>, places: usize) {
    let counts = tally(targets);
    let mean = f64::from(counts.values().sum::<u32>()) / places as f64;
    assert_eq!(counts.len(), places);
    assert!(counts.values().all(|&n| (f64::from(n) / mean - 1.0).abs() < 0.1), "{counts:?}");
}

/// IDs from a quiet classic generator: their low 22 bits are all the same.
fn quiet_ids(count: u64) -> impl Iterator<Item = u64> {
    (0..count).map(|n| Layout::TWITTER.compose(1_700_000_000_000 + n, 7, 0, None).unwrap().get())
}

#[test]
fn routers_can_be_shared_between_threads() {
    fn shareable<T: Send + Sync + Clone + Debug + 'static>() {}
    shareable::<(Modulo, Gene, Calendar, Interval, Ring)>();
}

#[test]
fn lookups_do_not_allocate() -> Result<(), Error> {
    let modulo = Modulo::new(4, 16)?.hashed();
    let gene = Gene::new(Layout::GENE, 4, 16)?;
    let calendar = Calendar::new(Layout::GENE, 3, 3)?.zone("America/New_York")?;
    let interval = Interval::new(Layout::GENE, Every::Months(1))?.zone("America/New_York")?;
    let ring = Ring::builder().virtual_nodes(16).member("a", 1).member("b", 2).build()?;

    let allocations = allocation_counter::measure(|| {
        // Out to 2070, where zones have rules in place of listed changes.
        for unix_ms in (1_700_000_000_000..3_160_000_000_000).step_by(1_000_000_000) {
            let key = route::key(&u64::to_le_bytes(unix_ms));
            let id = Layout::GENE.compose(unix_ms, 1, 0, key % 128).unwrap();
            black_box((modulo.route(key), gene.route(key), gene.route_id(id).unwrap()));
            black_box((calendar.route_id(id).unwrap(), interval.route_id(id).unwrap()));
            black_box(interval.route_span(unix_ms..unix_ms + 9_000_000_000).unwrap().last());
            black_box((ring.route(key), ring.replicas(key).last()));
        }
    });
    assert_eq!(allocations.count_total, 0);
    Ok(())
}
