//! The README's first example, on the classic layout, where one node is limited to 4.096 M IDs/s.

use std::{
    env, fs,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use ferroid::id::SnowflakeTwitterId;
use tickflake::{Generator, GeneratorBuilder, TickerClock};

use crate::{
    FERROID, FERROID_DIRECT, PARKING_LOT, ROUNDS, STD_MUTEX, chart, rivals,
    table::{header, row, threads_label},
    trials::{filling, per_thread, shared},
};
use testkit::bench::{
    baselines::{ferroid_cached, parking_lot_mutex, std_mutex},
    rounds::Rounds,
};

const THREAD_COUNTS: [usize; 3] = [1, 2, 8];

pub fn run() {
    let make_issuer = |ids: Generator| move || ids.next_id().unwrap().get();
    let builder = || GeneratorBuilder::from_env().unwrap();

    let mut names = Vec::new();
    let results = THREAD_COUNTS.map(|threads| {
        let (first_example, batches) =
            (Generator::from_env().unwrap(), Generator::from_env().unwrap());
        let on_ticker = builder().clock(TickerClock::new()).build().unwrap();
        let one_node = builder().node_span(1).build().unwrap();
        // The threads of a round divide 32 nodes among them.
        let (next_node, nodes_per_thread) = (AtomicU64::new(0), 32 / threads as u64);
        let make_own_generators = move || {
            let first_node = next_node.fetch_add(nodes_per_thread, Relaxed) % 32;
            rivals::ferroid_per_node(first_node..first_node + nodes_per_thread)
        };
        let trials = vec![
            ("tickflake, the first example", shared(threads, make_issuer(first_example))),
            ("tickflake, fill", filling(threads, &batches)),
            ("tickflake, TickerClock", shared(threads, make_issuer(on_ticker))),
            ("tickflake, node_span(1)", shared(threads, make_issuer(one_node))),
            (FERROID, shared(threads, ferroid_cached::<SnowflakeTwitterId>())),
            (FERROID_DIRECT, shared(threads, rivals::ferroid_direct::<SnowflakeTwitterId>())),
            ("rs-snowflake", shared(threads, rivals::rs_snowflake())),
            (STD_MUTEX, shared(threads, std_mutex::<12>())),
            (PARKING_LOT, shared(threads, parking_lot_mutex::<12>())),
            (
                "32 ferroids on hand-assigned nodes, IDs out of order",
                per_thread(threads, make_own_generators),
            ),
        ];
        names = trials.iter().map(|(name, _)| *name).collect();
        Rounds::run(ROUNDS, trials)
    });

    let labels = THREAD_COUNTS.map(threads_label);
    let columns = labels.iter().flat_map(|label| [label.clone(), "/ ferroid".to_owned()]);
    header("M IDs/s, classic layout", columns);
    for name in &names {
        row(name, 1, results.iter().flat_map(|r| [r.median(name), r.ratio(name, FERROID)]));
    }
    if let Some(path) = env::args().skip_while(|arg| arg != "--chart").nth(1) {
        fs::write(path, chart::bars(&names, &labels, &results)).unwrap();
    }
}
