//! What one call costs on one thread, where the sequence is not the limit.

use std::{cell::Cell, hint::black_box, sync::Arc};

use tickflake::{Generator, Layout, TickerClock};

use crate::{
    DEFAULT, FERROID, FERROID_DIRECT, ROUNDS, STD_MUTEX, TICKER,
    rivals::{self, Ferroid22, generator, tickflake, unbounded_layout},
    table::{header, row},
    trials::{compute, first_call, per_thread, shared, sleep, thrash},
};
use testkit::bench::{
    baselines::{ferroid_cached, std_mutex},
    rounds::{Rounds, Trial},
};

const BARE_CAS: &str = "floor: a load and CAS";
const BARE_COUNTER: &str = "floor: a counter read, load and CAS";
const KEYED: &str = "tickflake, with a gene key";
const LONG_TICKS: &str = "tickflake, 10 ms ticks";
const ARC_CLONE: &str = "cloning an `Arc`";
const CLONE: &str = "cloning a `Generator`";

/// Millions of clones and drops a second.
fn measure_clones<'a>(value: &'a (impl Clone + Sync)) -> Trial<'a> {
    per_thread(1, move || {
        let mut clone_count = 0;
        move || {
            drop(black_box(value.clone()));
            clone_count += 1;
            clone_count
        }
    })
}

pub fn against_the_floors() {
    let wide = unbounded_layout();
    let long: Layout = "time:38,sequence:25,epoch=1288834974657,tick=10ms".parse().unwrap();
    let (arc, ids) = (Arc::new(0), generator(Generator::builder(), wide));
    let trials = vec![
        (BARE_CAS, shared(1, rivals::bare_cas())),
        (BARE_COUNTER, shared(1, rivals::bare_counter_and_cas())),
        (FERROID, shared(1, ferroid_cached::<Ferroid22>())),
        (FERROID_DIRECT, shared(1, rivals::ferroid_direct::<Ferroid22>())),
        (DEFAULT, shared(1, tickflake(Generator::builder(), wide))),
        (TICKER, shared(1, tickflake(Generator::builder().clock(TickerClock::new()), wide))),
        (LONG_TICKS, shared(1, tickflake(Generator::builder(), long))),
        (ARC_CLONE, measure_clones(&arc)),
        (CLONE, measure_clones(&ids)),
    ];
    let rounds = Rounds::run(ROUNDS, trials);

    header("one thread, 22-bit sequence", ["ns per call", "against", "its ns", "speed ratio"]);
    for (name, rival) in [
        (DEFAULT, BARE_COUNTER),
        (DEFAULT, FERROID_DIRECT),
        (DEFAULT, FERROID),
        (LONG_TICKS, DEFAULT),
        (TICKER, BARE_CAS),
        (TICKER, FERROID),
        (CLONE, ARC_CLONE),
    ] {
        let [nanos, rival_nanos] = [name, rival].map(|name| 1e3 / rounds.median(name));
        let ratio = rounds.ratio(name, rival);
        println!("| {name} | {nanos:.2} | {rival} | {rival_nanos:.2} | {ratio:.2} |");
    }
}

pub fn of_a_ticks_first_call() {
    let results = [sleep, compute, thrash].map(|gap| {
        let ours = |builder| first_call(gap, tickflake(builder, Layout::TWITTER));
        let genes = generator(Generator::builder(), Layout::GENE);
        // Each call has another key, as the calls of a real service do.
        let key = Cell::new(0);
        let keyed = move || genes.next_id_for(key.replace(key.get() + 1)).unwrap().get();
        let trials = vec![
            (DEFAULT, ours(Generator::builder())),
            (KEYED, first_call(gap, keyed)),
            (TICKER, ours(Generator::builder().clock(TickerClock::new()))),
            (STD_MUTEX, first_call(gap, std_mutex::<12>())),
        ];
        Rounds::run(ROUNDS, trials)
    });
    let gaps = ["a sleep", "computing", "4 MiB of other data"];
    let columns = gaps.iter().flat_map(|gap| [format!("ns after {gap}"), "/ std Mutex".to_owned()]);
    header("a tick's first call", columns);
    for name in [DEFAULT, KEYED, TICKER, STD_MUTEX] {
        row(name, 2, results.iter().flat_map(|r| [r.median(name), r.ratio(name, STD_MUTEX)]));
    }
}
