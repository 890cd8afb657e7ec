//! The generator against ferroid and the mutex baselines, for following changes to the code.
//!
//! criterion times one rival after another. The published ratios come from `benches/peers`, which
//! interleaves them.

use std::{
    thread,
    time::{Duration, Instant},
};

use criterion::{BenchmarkGroup, BenchmarkId, Criterion, Throughput, measurement::WallTime};
use tickflake::{FileStore, Generator, GeneratorBuilder, Layout, TickerClock};

use testkit::bench::baselines::{
    SnowflakeTwitterId, UNBOUNDED_LAYOUT, ferroid_cached, parking_lot_mutex, std_mutex,
};
use testkit::bench::load::{Ledger, race, thread_counts};

/// Few enough to fit a 12-bit tick after a spread start.
const BURST: u64 = 2_000;

type Group<'a> = BenchmarkGroup<'a, WallTime>;

#[derive(Clone, Copy)]
enum Scenario {
    /// One thread, with a pause after each burst that lets the tick end.
    Bursts,
    /// This many threads, flat out.
    Sustained(usize),
}

impl Scenario {
    fn measure(self, group: &mut Group<'_>, name: &str, next_id: impl Fn() -> u64 + Sync) {
        match self {
            Scenario::Bursts => group.bench_function(name, |bencher| {
                bencher.iter_custom(|bursts| {
                    let (mut ledger, mut total) = (Ledger::default(), Duration::ZERO);
                    for _ in 0..bursts {
                        thread::sleep(Duration::from_millis(1));
                        let start = Instant::now();
                        ledger.draw(BURST, &next_id);
                        total += start.elapsed();
                    }
                    Ledger::audit([ledger]);
                    total
                });
            }),
            Scenario::Sustained(threads) => {
                group.bench_function(BenchmarkId::new(name, threads), |bencher| {
                    bencher.iter_custom(|bursts| {
                        let each = bursts * BURST / threads as u64;
                        race(threads, |ledger| ledger.draw(each, &next_id)).0
                    });
                })
            }
        };
    }
}

/// The README's first example, on the classic layout with its node from a directory.
fn compare_first_example(criterion: &mut Criterion, scenarios: impl Iterator<Item = Scenario>) {
    let directory = tempfile::tempdir().unwrap();
    let mut group = criterion.benchmark_group("first example");
    let group = group.throughput(Throughput::Elements(BURST));
    for scenario in scenarios {
        let ids = Generator::builder().store(FileStore::new(directory.path())).build().unwrap();
        scenario.measure(group, "tickflake", || ids.next_id().unwrap().get());
        scenario.measure(group, "ferroid", ferroid_cached::<SnowflakeTwitterId>());
        scenario.measure(group, "std mutex", std_mutex::<12>());
        scenario.measure(group, "parking_lot mutex", parking_lot_mutex::<12>());
    }
}

/// The cost of a call, where the sequence is not the limit.
fn compare_call_cost<const SEQUENCE_BITS: u32>(
    criterion: &mut Criterion,
    title: &str,
    layout: Layout,
    scenarios: impl IntoIterator<Item = Scenario>,
) {
    let make_issuer = |builder: GeneratorBuilder| {
        let ids = builder.layout(layout).node(0).build().unwrap();
        move || ids.next_id().unwrap().get()
    };
    let mut group = criterion.benchmark_group(title);
    let group = group.throughput(Throughput::Elements(BURST));
    for scenario in scenarios {
        let builder = Generator::builder;
        scenario.measure(group, "default", make_issuer(builder()));
        scenario.measure(group, "TickerClock", make_issuer(builder().clock(TickerClock::new())));
        scenario.measure(group, "std mutex", std_mutex::<SEQUENCE_BITS>());
        scenario.measure(group, "parking_lot mutex", parking_lot_mutex::<SEQUENCE_BITS>());
    }
}

fn main() {
    let mut criterion = Criterion::default()
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(1))
        .sample_size(10)
        .configure_from_args();
    let sustained = || thread_counts().into_iter().map(Scenario::Sustained);
    compare_first_example(&mut criterion, sustained());
    compare_call_cost::<12>(&mut criterion, "burst", Layout::TWITTER, [Scenario::Bursts]);
    compare_call_cost::<22>(
        &mut criterion,
        "22-bit sequence",
        UNBOUNDED_LAYOUT.parse().unwrap(),
        sustained(),
    );
    criterion.final_summary();
}
