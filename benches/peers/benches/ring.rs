//! Ring lookups against pingora-ketama and hashring, and the ring's balance, as Markdown tables.
//!
//! `cargo bench --manifest-path benches/peers/Cargo.toml --bench ring`

use std::{hint::black_box, net::SocketAddr, time::Instant};

use hashring::HashRing;
use pingora_ketama::{Bucket, Continuum};
use tickflake::route::Ring;

use testkit::bench::rounds::{Rounds, Trial, median};

/// What pingora-ketama gives a member of weight 1. The others are set to match.
const VIRTUAL_NODES: u32 = 160;

/// Too many for a branch predictor to learn, and enough to reach most points of the largest ring.
const KEYS: usize = 1 << 18;

const ROUNDS: usize = 21;

/// How many sets of names the balance is taken over.
const RINGS: usize = 200;

fn main() {
    lookups();
    balance();
}

fn lookups() {
    let mut rng = fastrand::Rng::with_seed(1);
    let keys: Vec<u64> = (0..KEYS).map(|_| rng.u64(..)).collect();

    println!("ns per lookup of a u64 key, hashing included, at {VIRTUAL_NODES} virtual nodes:\n");
    println!(
        "| members | tickflake | pingora-ketama | hashring | pingora-ketama / tickflake \
         | hashring / tickflake | tickflake at its default 4,096 |"
    );
    println!("|---|---|---|---|---|---|---|");
    for members in [10, 100, 1000] {
        let rounds = measure(members, &keys);
        println!(
            "| {members} | {:.1} | {:.1} | {:.1} | {:.1} | {:.1} | {:.1} |",
            rounds.median("tickflake"),
            rounds.median("pingora-ketama"),
            rounds.median("hashring"),
            rounds.ratio("pingora-ketama", "tickflake"),
            rounds.ratio("hashring", "tickflake"),
            rounds.median("default"),
        );
    }
}

fn measure(members: u16, keys: &[u64]) -> Rounds {
    // pingora-ketama names its members by address. Nothing connects to them.
    let addresses: Vec<_> =
        (1..=members).map(|port| SocketAddr::from(([127, 0, 0, 1], port))).collect();

    let builder = addresses.iter().fold(Ring::builder(), |ring, at| ring.member(at.to_string(), 1));
    let ours = builder.clone().virtual_nodes(VIRTUAL_NODES).build().unwrap();
    let default = builder.build().unwrap();

    let ketama =
        Continuum::new(&addresses.iter().map(|&at| Bucket::new(at, 1)).collect::<Vec<_>>());

    // The smallest node that hashring can have, so that its points take the least cache.
    let nodes = (0..members).flat_map(|member| (0..VIRTUAL_NODES).map(move |n| (member, n)));
    let mut hashring = HashRing::new();
    hashring.batch_add(nodes.collect());

    Rounds::run(
        ROUNDS,
        vec![
            ("tickflake", trial(keys, |key| ours.route(key).len())),
            ("pingora-ketama", trial(keys, |key| ketama.node(&key.to_le_bytes()).unwrap().port())),
            ("hashring", trial(keys, |key| hashring.get(&key).unwrap().0)),
            ("default", trial(keys, |key| default.route(key).len())),
        ],
    )
}

/// Nanoseconds per lookup. Each lookup reads something of the member that it found.
fn trial<'a, T>(keys: &'a [u64], lookup: impl Fn(u64) -> T + 'a) -> Trial<'a> {
    Box::new(move || {
        let start = Instant::now();
        for &key in keys {
            black_box(lookup(black_box(key)));
        }
        start.elapsed().as_nanos() as f64 / keys.len() as f64
    })
}

/// Exact shares, so these figures are the same on every machine.
fn balance() {
    println!("\nThe heaviest of 100 equal members over the mean, in {RINGS} rings:\n");
    println!("| virtual nodes | median ring | worst ring |\n|---|---|---|");
    for virtual_nodes in [160, 1024, 4096] {
        let heaviest = |ring| {
            let builder = Ring::builder().virtual_nodes(virtual_nodes);
            let builder = (0..100).fold(builder, |all, n| all.member(format!("r{ring}-db{n}"), 1));
            100.0 * builder.build().unwrap().shares().map(|(_, share)| share).fold(0.0, f64::max)
        };
        let ratios: Vec<f64> = (0..RINGS).map(heaviest).collect();
        let worst = ratios.iter().copied().fold(0.0, f64::max);
        println!("| {virtual_nodes} | {:.2} | {worst:.2} |", median(ratios));
    }
}
