//! The async calls on tokio: with no wait, and beside a backlog on another gene.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use tickflake::{Generator, GeneratorBuilder, Id, Layout, TickerClock};
use tokio::{runtime, task::JoinSet, time::sleep};

use crate::{
    ROUNDS,
    rivals::{generator, unbounded_layout},
    table::{header, row},
};
use testkit::bench::rounds::{Rounds, Trial, median};

const CALLS_PER_ROUND: u32 = 2_000_000;

/// Millions of calls a second from one task. Every ID must be higher than the one before.
fn measure_loop<'a>(next_id: impl AsyncFn() -> Id + 'a) -> Trial<'a> {
    let runtime = runtime::Builder::new_current_thread().enable_time().build().unwrap();
    Box::new(move || {
        runtime.block_on(async {
            let (start, mut last_id) = (Instant::now(), Id::default());
            for _ in 0..CALLS_PER_ROUND {
                let id = next_id().await;
                assert!(id > last_id);
                last_id = id;
            }
            f64::from(CALLS_PER_ROUND) / start.elapsed().as_secs_f64() / 1e6
        })
    })
}

pub fn measure_calls_without_waiting() {
    header("with no wait", ["`next_id`, ns", "`next_id_async`, ns", "speed, async / blocking"]);
    let ticker = Generator::builder().clock(TickerClock::new());
    for (name, builder) in [("default", Generator::builder()), ("TickerClock", ticker)] {
        let ids = generator(builder, unbounded_layout());
        let trials = vec![
            ("blocking", measure_loop(async || ids.next_id().unwrap())),
            ("async", measure_loop(async || ids.next_id_async().await.unwrap())),
        ];
        let rounds = Rounds::run(ROUNDS, trials);
        let [blocking, asynchronous] = ["blocking", "async"].map(|name| 1e3 / rounds.median(name));
        row(name, 2, [blocking, asynchronous, rounds.ratio("async", "blocking")]);
    }
}

/// For a second, 200,000 tasks ask one node for one gene, whose limit is 32,000 IDs a second.
pub fn measure_latency_beside_a_backlog() {
    let runtime = runtime::Builder::new_multi_thread().enable_time().build().unwrap();
    let builder = GeneratorBuilder::default().layout(Layout::GENE).node(1);
    let (ids, latencies) = (builder.build().unwrap(), Arc::new(Mutex::new(Vec::new())));
    let results = runtime.block_on(async {
        let (start, mut tasks) = (Instant::now(), JoinSet::new());
        while tasks.len() < 200_000 {
            while tasks.len() < start.elapsed().as_micros() as usize / 5 {
                let ids = ids.clone();
                tasks.spawn(async move { ids.next_id_for_async(0).await });
            }
            let (ids, latencies, call_time) = (ids.clone(), latencies.clone(), Instant::now());
            tasks.spawn(async move {
                let id = ids.next_id_for_async(fastrand::u64(1..128)).await;
                latencies.lock().unwrap().push(call_time.elapsed().as_secs_f64() * 1e3);
                id
            });
            sleep(Duration::from_millis(1)).await;
        }
        tasks.join_all().await
    });
    let mut issued = Vec::from_iter(results.iter().flatten());
    issued.sort_unstable();
    assert!(issued.is_sorted_by(|a, b| a < b), "an ID came twice");

    let latencies = latencies.lock().unwrap().clone();
    let worst = latencies.iter().copied().fold(0.0, f64::max);
    header(
        "200,000 async calls a second for one gene",
        ["median, ms", "worst, ms", "failed calls"],
    );
    let failure_count = (results.len() - issued.len()) as f64;
    row("latency of other genes", 2, [median(latencies), worst, failure_count]);
}
