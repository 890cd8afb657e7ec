//! Automatic node scaling, with real processes on each store.

use std::{
    collections::BTreeSet,
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread::{self, JoinHandle},
    time::Duration,
};

use testkit::{
    kubernetes::ApiServer, mysql::MysqlServer, postgres::PostgresServer, redis::RedisServer,
    wait_until,
};
use tickflake::{AnyStore, Generator, Store};

use crate::worker::*;

/// 64 nodes, so a generator scales to two. It takes little CPU time to exhaust every tick.
const LAYOUT: &str = "time:41,node:6,sequence:2,epoch=1288834974657,tick=50ms";
const TTL: Duration = Duration::from_secs(5);

pub(crate) fn on_a_directory() {
    let directory = tempfile::tempdir().unwrap();
    check_scaling(&format!("file://{}", directory.path().display()));
}

pub(crate) fn on_redis() {
    check_scaling(&RedisServer::start().url());
}

pub(crate) fn on_postgres() {
    check_scaling(&PostgresServer::start().url());
}

pub(crate) fn on_mysql() {
    check_scaling(&MysqlServer::start().url());
}

pub(crate) fn on_api_server() {
    check_scaling(&ApiServer::start().url("default", "admin-token"));
}

fn check_scaling(url: &str) {
    let store = AnyStore::new(url).unwrap().ttl(TTL);
    store.create_assuming_unused(LAYOUT.parse().unwrap()).unwrap();
    let count_holders = || store.status().unwrap().unwrap().holders().len();
    let start_workers = |count| {
        let settings = format!("layout={LAYOUT} ttl={} timeout=90000 url={url}", TTL.as_millis());
        let mut workers =
            Vec::from_iter((0..count).map(|_| Worker::spawn(&mut command(&settings, None))));
        workers.iter_mut().for_each(|worker| assert_eq!(worker.reply().unwrap().len(), 1));
        workers
    };
    let wait_for_nodes = |workers: &mut [Worker], count| {
        for worker in workers {
            wait_until("it has that many nodes", || worker.ask("nodes").unwrap().len() == count);
        }
    };
    let ask_all = |workers: &mut [Worker], request| {
        Vec::from_iter(workers.iter_mut().flat_map(|worker| worker.ask(request).unwrap()))
    };

    // A batch that exhausts two or three ticks claims nothing.
    let mut workers = start_workers(4);
    let mut issued = Vec::from_iter(workers.iter_mut().flat_map(|worker| worker.take(10)));
    thread::sleep(TTL / 5);
    assert_eq!(count_holders(), 4);

    // Extra nodes are claimed under sustained demand, and are released after it.
    ask_all(&mut workers, "saturate");
    wait_for_nodes(&mut workers, 2);
    issued.extend(ask_all(&mut workers[..1], "stop"));
    wait_for_nodes(&mut workers[..1], 1);
    wait_until("the extra node is free", || count_holders() == 7);

    // The rest of a full fleet starts, although that takes the saturated workers' extra nodes.
    wait_for_nodes(&mut workers[1..], 2);
    let mut newcomers = start_workers(60);
    issued.extend(newcomers.iter_mut().flat_map(|worker| worker.take(4)));
    issued.extend(ask_all(&mut workers[1..], "stop"));
    assert_eq!(BTreeSet::from_iter(&issued).len(), issued.len(), "a duplicate");
}

static IS_SATURATING: AtomicBool = AtomicBool::new(false);
static SATURATING_THREAD: Mutex<Option<JoinHandle<Vec<u64>>>> = Mutex::new(None);

/// Runs in the worker, and issues IDs on a new thread until `stop_saturating`.
pub(crate) fn start_saturating(ids: &Generator) -> Vec<u64> {
    IS_SATURATING.store(true, Relaxed);
    let ids = ids.clone();
    let issue_ids = move || {
        let results = std::iter::from_fn(|| IS_SATURATING.load(Relaxed).then(|| patiently(&ids)));
        results.map(Result::unwrap).collect()
    };
    *SATURATING_THREAD.lock().unwrap() = Some(thread::spawn(issue_ids));
    Vec::new()
}

pub(crate) fn stop_saturating() -> Vec<u64> {
    IS_SATURATING.store(false, Relaxed);
    SATURATING_THREAD.lock().unwrap().take().unwrap().join().unwrap()
}
