//! How long a new generator takes to reach 32 nodes, from its first call, on each kind of store.

use std::time::{Duration, Instant};

use testkit::{bench::rounds::median, postgres::PostgresServer, redis::RedisServer};
use tickflake::{AnyStore, Generator, Id, Layout, Store};

const ROUNDS: usize = 9;

/// Each round has a new pool, so that no node has a record or a file yet.
fn print_time_to_full_rate(name: &str, url: &str) {
    let measure_round = |round| {
        let store = AnyStore::new(url).unwrap().pool(format!("round-{round}")).separate(true);
        store.create_assuming_unused(Layout::TWITTER).unwrap();
        let ids = Generator::builder().store(store).build().unwrap();
        let (start, mut batch, mut last_id) =
            (Instant::now(), [Id::default(); 4096], Id::default());
        while ids.status().nodes().len() < 32 {
            assert!(start.elapsed() < Duration::from_secs(10), "{:?}", ids.status());
            ids.fill(&mut batch).unwrap();
            assert!(last_id < batch[0] && batch.is_sorted_by(|a, b| a < b), "an ID came twice");
            last_id = batch[batch.len() - 1];
        }
        start.elapsed().as_secs_f64() * 1e3
    };
    let times_ms = Vec::from_iter((0..ROUNDS).map(measure_round));
    let worst_ms = times_ms.iter().copied().fold(0.0, f64::max);
    println!("| {name} | {:.0} | {worst_ms:.0} |", median(times_ms));
}

fn main() {
    println!("| time to 32 nodes | median, ms | worst, ms |\n|---|--:|--:|");
    let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    print_time_to_full_rate("a directory", &format!("file://{}", directory.path().display()));
    print_time_to_full_rate("Redis", &RedisServer::start().url());
    print_time_to_full_rate("PostgreSQL", &PostgresServer::with_config("fsync = on").url());
}
