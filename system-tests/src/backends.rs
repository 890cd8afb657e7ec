//! What the tests of backends on real servers share.

use std::{
    error::Error as _,
    net::TcpListener,
    time::{Duration, Instant},
};

pub use testkit::{PATIENCE, eventually};
use tickflake::{Error, ErrorKind, Generator, Layout, PoolStore, Store, backend::Backend};

pub fn deadline() -> Instant {
    Instant::now() + PATIENCE
}

pub fn value(backend: &impl Backend, pool: &str, key: &str) -> Option<String> {
    let snapshot = backend.read(pool, Some(&[key]), deadline()).unwrap();
    snapshot.get(key).map(|entry| entry.value().to_owned())
}

pub fn insert(backend: &impl Backend, pool: &str, key: &str, value: &str) {
    assert!(backend.swap(pool, key, None, value, deadline()).unwrap());
}

/// Checks the kind and the words of an error, and that no form of it shows `hunter2`.
#[track_caller]
pub fn assert_refusal(error: &Error, kind: ErrorKind, words: &str) {
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
    let shown = format!("{error} {error:?} {:?}", error.source());
    assert!(!shown.contains("hunter2"), "{shown}");
}

/// Checks that calls end by their deadline, on a backend whose port accepts and then says nothing.
pub fn assert_deadlines_hold<B: Backend>(at_port: impl Fn(u16) -> B) {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let backend = at_port(silent.local_addr().unwrap().port());
    let soon = || Instant::now() + Duration::from_millis(200);
    let began = Instant::now();
    for error in [
        backend.read("p", None, soon()).unwrap_err(),
        backend.swap("p", "k", None, "v", soon()).unwrap_err(),
        backend.pools(soon()).unwrap_err(),
    ] {
        assert_refusal(&error, ErrorKind::StoreUnavailable, "does not answer in time");
    }
    assert!(began.elapsed() < Duration::from_secs(20));

    drop(silent);
    let refused = backend.read("p", None, deadline()).unwrap_err();
    assert_refusal(&refused, ErrorKind::StoreUnavailable, "refused");
    assert!(refused.source().is_some());
}

/// Uses and drops a backend on a runtime's only thread.
pub fn assert_works_inside_tokio(backend: impl Backend) {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    runtime.block_on(async move {
        assert_eq!(value(&backend, "tokio", "k"), None);
        insert(&backend, "tokio", "k", "v");
        assert_eq!(value(&backend, "tokio", "k").as_deref(), Some("v"));
    });
}

/// Takes a pool through its life, with a span and a single node in it.
pub fn assert_serves_a_span(member: impl Backend, operator: impl Backend) {
    let ttl = Duration::from_secs(10);
    let [member, operator] = [PoolStore::new(member), PoolStore::new(operator)];
    let [member, operator] = [member, operator].map(|store| store.pool("span").ttl(ttl));
    assert!(operator.create_assuming_unused(Layout::TWITTER).unwrap());
    let build = |span| Generator::builder().store(member.clone()).node_span(span).build().unwrap();
    let (span, single) = (build(16), build(1));

    let mut nodes = [span.status().nodes(), single.status().nodes()].concat();
    nodes.sort_unstable();
    let held = || {
        operator.status().unwrap().unwrap().holders().iter().map(|h| h.node()).collect::<Vec<_>>()
    };
    assert!(nodes.len() == 17 && held() == nodes, "{nodes:?}");
    let end = || Instant::now() + span.status().lease_left().unwrap();
    let first_end = end();
    eventually(|| (end() > first_end + Duration::from_secs(1)).then_some(()));

    assert_refusal(&operator.delete().unwrap_err(), ErrorKind::PoolInUse, "17 nodes are held");
    assert!(span.next_id().unwrap() != single.next_id().unwrap());
    span.close().and(single.close()).unwrap();
    assert_eq!((held(), operator.list().unwrap()), (vec![], vec!["span".to_owned()]));
    assert!(operator.delete().unwrap() && operator.list().unwrap().is_empty());
}
