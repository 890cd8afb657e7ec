//! Concealing and revealing against sqids, as a Markdown table.

use std::{collections::HashSet, hint::black_box, time::Instant};

use sqids::Sqids;
use tickflake::{
    Generator, Id,
    public_id::{Codec, Keys},
};

use testkit::bench::rounds::{Rounds, Trial};

/// Too many for a branch predictor to learn.
const IDS: usize = 1 << 14;

const ROUNDS: usize = 21;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut ids = vec![Id::default(); IDS];
    Generator::builder().node(1).build()?.fill(&mut ids)?;

    let ours = Codec::new("ord", &Keys::new([[1; 16]])?)?;
    // Its oldest key reveals the texts, after the others have been tried.
    let rotated = Codec::new("ord", &Keys::new([[3; 16], [2; 16], [1; 16]])?)?;
    let sqids = Sqids::default();
    // Most of what sqids spends on encoding goes to its list of rude words.
    let unlisted = Sqids::builder().blocklist(HashSet::new()).build()?;

    let our_texts = texts(&ids, |id| ours.conceal(id).to_string(), |t| rotated.reveal(t).unwrap());
    let [their_texts, unlisted_texts] = [&sqids, &unlisted].map(|sqids| {
        texts(&ids, |id| sqids.encode(&[id.get()]).unwrap(), |text| sqids.decode(text)[0].into())
    });

    let out = Rounds::run(
        ROUNDS,
        vec![
            ("tickflake", trial(&ids, |&id| black_box(ours.conceal(id).as_str()).len())),
            ("tickflake, 3 keys", {
                trial(&ids, |&id| black_box(rotated.conceal(id).as_str()).len())
            }),
            ("sqids", trial(&ids, |id| sqids.encode(&[id.get()]))),
            ("sqids, no blocklist", trial(&ids, |id| unlisted.encode(&[id.get()]))),
        ],
    );
    let back = Rounds::run(
        ROUNDS,
        vec![
            ("tickflake", trial(&our_texts, |text| ours.reveal(text))),
            ("tickflake, 3 keys", trial(&our_texts, |text| rotated.reveal(text))),
            ("sqids", trial(&their_texts, |text| sqids.decode(text))),
            ("sqids, no blocklist", trial(&unlisted_texts, |text| unlisted.decode(text))),
        ],
    );

    println!("| | ns to text | / tickflake | ns to ID | / tickflake |");
    println!("|---|--:|--:|--:|--:|");
    for name in ["tickflake", "tickflake, 3 keys", "sqids", "sqids, no blocklist"] {
        let cells =
            |way: &Rounds| format!("{:.0} | {:.1}", way.median(name), way.ratio(name, "tickflake"));
        println!("| {name} | {} | {} |", cells(&out), cells(&back));
    }
    Ok(())
}

/// Each ID's text, once it is known that all differ and all read back.
fn texts(ids: &[Id], write: impl Fn(Id) -> String, read: impl Fn(&str) -> Id) -> Vec<String> {
    let texts: Vec<_> = ids.iter().map(|&id| write(id)).collect();
    assert_eq!(texts.iter().collect::<HashSet<_>>().len(), ids.len());
    assert!(texts.iter().map(|text| read(text)).eq(ids.iter().copied()));
    texts
}

/// Nanoseconds per call.
fn trial<'a, I, O>(inputs: &'a [I], call: impl Fn(&I) -> O + 'a) -> Trial<'a> {
    Box::new(move || {
        let began = Instant::now();
        for input in inputs {
            black_box(call(black_box(input)));
        }
        began.elapsed().as_nanos() as f64 / inputs.len() as f64
    })
}
