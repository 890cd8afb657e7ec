use std::time::{Duration, SystemTime};

use tickflake::{Error, ErrorKind, Generator, GeneratorBuilder, Layout, Store, redis::RedisStore};

pub(crate) use testkit::{
    wait_until,
    warnings::{STALLS_THE_LOGGER, warnings},
};

pub(crate) const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub(crate) const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

pub(crate) fn now_ms() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64
}

/// A store whose pool has been created, for the default layout.
pub(crate) fn created(url: &str, ttl: Duration) -> RedisStore {
    let store = RedisStore::new(url).unwrap().ttl(ttl);
    store.create_assuming_unused(Layout::TWITTER).unwrap();
    store
}

pub(crate) fn member(store: &RedisStore) -> GeneratorBuilder {
    Generator::builder().store(store.clone())
}

/// The nodes that the pool says are held.
pub(crate) fn held(store: &RedisStore) -> Vec<u64> {
    let status = store.status().unwrap();
    status.iter().flat_map(|status| status.holders()).map(|holder| holder.node()).collect()
}

#[track_caller]
pub(crate) fn fails<T>(outcome: Result<T, Error>, kind: ErrorKind, words: &[&str]) -> Error {
    let Err(error) = outcome else { panic!("expected {kind}, but it succeeded") };
    assert_eq!(error.kind(), kind, "{error}");
    for word in words {
        assert!(error.to_string().contains(word), "{word:?} is not in: {error}");
    }
    error
}

/// Checks that `newcomer` stamps nothing in the time that a holder was granted.
#[track_caller]
pub(crate) fn assert_starts_after(holder_end_ms: u64, newcomer: GeneratorBuilder) {
    let id = newcomer.claim_timeout(secs(40)).build().unwrap().next_id().unwrap();
    let start_ms = Layout::TWITTER.decode(id).unwrap().unix_ms();
    assert!(start_ms >= holder_end_ms, "{}ms are shared", holder_end_ms - start_ms);
}

/// A time up to which `ids` may stamp, whatever becomes of its store.
pub(crate) fn lease_end_ms(ids: &Generator) -> u64 {
    now_ms() + ids.status().lease_left().unwrap().as_millis() as u64
}

/// Waits for a renewal that began after this call, so that the server in charge has recorded it.
pub(crate) fn await_renewal(ids: &Generator, ttl: Duration) {
    let later_ms = now_ms() + ttl.as_millis() as u64 + 50;
    wait_until("the lease is renewed", || lease_end_ms(ids) > later_ms);
}
