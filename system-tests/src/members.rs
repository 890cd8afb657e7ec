//! What must hold for a member on any server: through twins, splits, moves and distance.

use std::{
    collections::BTreeSet,
    thread,
    time::{Duration, Instant},
};

use testkit::{proxy::Proxy, redis::RedisServer, wait_until, warnings::warnings};
use tickflake::{AnyStore, Generator, GeneratorBuilder, Layout, Store, backend::Backend};

use crate::backends::deadline;

/// How much later a twin's lease ends than the one that it renews.
const TWINS_LEAD_MS: u64 = 1_000;

/// Creates a pool that no other test uses.
pub fn created(url: &str, pool: &str, ttl_seconds: u64) -> AnyStore {
    let store = AnyStore::new(url).unwrap().pool(pool).ttl(Duration::from_secs(ttl_seconds));
    assert!(store.create_assuming_unused(Layout::TWITTER).unwrap());
    store
}

pub fn member(store: &AnyStore) -> GeneratorBuilder {
    Generator::builder().store(store.clone())
}

/// The nodes that the pool says are held.
pub fn held(store: &AnyStore) -> Vec<u64> {
    let status = store.status().unwrap();
    status.iter().flat_map(|status| status.holders()).map(|holder| holder.node()).collect()
}

/// Moves a record's end on under the same token, as a twin's renewal does. Returns
/// false if the holder wrote first.
pub fn renew_as_twin(backend: &impl Backend, pool: &str, node: u64) -> bool {
    let key = format!("node-{node}");
    let seen = backend.read(pool, Some(&[&key]), deadline()).unwrap();
    let Some(old) = seen.get(&key).filter(|old| old.value().contains("owner=")) else {
        return false;
    };
    let words = old.value().split(' ').map(|word| match word.split_once('=') {
        Some(("end", end_ms)) => format!("end={}", end_ms.parse::<u64>().unwrap() + TWINS_LEAD_MS),
        Some(("write", _)) => format!("write={:x}", fastrand::u128(..)),
        _ => word.to_owned(),
    });
    backend.swap(pool, &key, Some(old), &Vec::from_iter(words).join(" "), deadline()).unwrap()
}

/// As [`renew_as_twin`].
pub fn renew_as_twin_on_redis(server: &RedisServer, pool: &str, node: u64) -> bool {
    let script = "local start, stop, rest = (redis.call('HGET', KEYS[1], ARGV[1]) or ''):match('^(%d+) (%d+) (%x.*)')
        if not start then return 'not held' end
        redis.call('HSET', KEYS[1], ARGV[1], string.format('%s %.0f %s', start, stop + ARGV[2], rest))
        return 'renewed'";
    let (key, field) = (format!("tickflake:pool:{pool}"), format!("node:{node}"));
    server.command(&["EVAL", script, "1", &key, &field, &TWINS_LEAD_MS.to_string()]) == "renewed"
}

/// `renew` is given the pool and a node, and renews that as a twin would.
pub fn assert_a_twin_stops_the_holder(url: &str, renew: impl Fn(&str, u64) -> bool) {
    warnings(&[]);
    let store = created(url, "twins", 15);
    let ids = member(&store).node_span(3).build().unwrap();
    let shared = ids.status().nodes().to_vec();
    wait_until("the twin renews", || renew("twins", shared[1]));

    // The holder's next renewal is its only chance, since any later one would see its own write.
    wait_until("the holder stops", || ids.status().leases_lost() == 3);
    wait_until("it has other nodes", || ids.status().nodes().len() == 3);
    assert!(ids.status().nodes().iter().all(|node| !shared.contains(node)), "{:?}", ids.status());
    wait_until("it warns", || warnings(&["\"twins\"", "a cloned process"]) == 1);
    ids.close().unwrap();
    assert_eq!(held(&store), shared, "the twin's nodes were not given back");
}

/// Checks newcomers to a copy of a pool that was made while `taken` were held, and is in use beside it.
pub fn assert_newcomers_keep_off(copy: &AnyStore, taken: &[u64]) {
    // With 24 of 32 nodes taken, chance alone would not get through this.
    let visit = || member(copy).nodes(0..32).build().unwrap().status().node().unwrap();
    let first = member(copy).nodes(0..32).claim_timeout(testkit::PATIENCE).build().unwrap();
    wait_until("the copied leases have run out", || held(copy) == first.status().nodes());
    let picks = BTreeSet::from_iter((0..20).map(|_| visit()).chain(first.status().node()));
    assert!(picks.len() > 2 && picks.iter().all(|node| !taken.contains(node)), "{picks:?}");
}

/// `url_at` gives the URL for a port. The name first leads to `old`, and then to `new`.
pub fn assert_follows_a_moved_name(url_at: impl Fn(u16) -> String, old: u16, new: u16) {
    let proxy = Proxy::to(old);
    let ids = member(&created(&url_at(proxy.port), "moved", 15)).build().unwrap();
    proxy.lead_to(new);
    let (moved, on_new) = (Instant::now(), AnyStore::new(url_at(new)).unwrap().pool("moved"));
    while held(&on_new).is_empty() {
        assert!(moved.elapsed() < Duration::from_secs(60), "the member stays on the old server");
        thread::sleep(Duration::from_millis(500));
    }
    assert_eq!((held(&on_new), ids.status().leases_lost()), (ids.status().nodes().to_vec(), 0));
}

/// With a round trip for each node, no span of 64 could be claimed, kept or given back in time.
pub fn assert_serves_a_span_from_afar(url_at: impl Fn(u16) -> String, port: u16) {
    let (operator, proxy) = (created(&url_at(port), "afar", 15), Proxy::to(port));
    proxy.set_round_trip(Duration::from_millis(150));
    let store = AnyStore::new(url_at(proxy.port)).unwrap().pool("afar");
    let ids = member(&store).node_span(64).build().unwrap();

    let end = || Instant::now() + ids.status().lease_left().unwrap();
    let first_end = end();
    wait_until("it has renewed twice", || end() > first_end + Duration::from_secs(5));
    let status = ids.status();
    assert_eq!((status.nodes().len(), status.store_errors()), (64, 0), "{status:?}");
    assert_eq!(held(&operator), status.nodes());
    ids.close().unwrap();
    assert_eq!(held(&operator), [0; 0]);

    // The first request of this release is lost.
    proxy.set_round_trip(Duration::ZERO);
    let ids = member(&store).node_span(16).build().unwrap();
    proxy.forget_connections();
    let connections = proxy.connections();
    ids.close().unwrap();
    assert!(held(&operator).is_empty() && proxy.connections() > connections);
}
