//! The `backend` feature: pools and the conformance checks, on a backend in memory.

mod admin;
mod conformance;
mod members;
mod memory;

use std::time::Duration;

use memory::Memory;
use tickflake::{Generator, GeneratorBuilder, Layout, PoolStore, Store};

const TTL: Duration = Duration::from_secs(4);

fn store(memory: &Memory, pool: &str) -> PoolStore {
    PoolStore::new(memory.clone()).pool(pool).ttl(TTL)
}

fn created(memory: &Memory, pool: &str) -> PoolStore {
    let store = store(memory, pool);
    assert!(store.create_assuming_unused(Layout::TWITTER).unwrap());
    store
}

fn member(store: &PoolStore) -> GeneratorBuilder {
    Generator::builder().store(store.clone())
}

/// The nodes that the pool says are held.
fn held(store: &PoolStore) -> Vec<u64> {
    let status = store.status().unwrap();
    status.iter().flat_map(|status| status.holders()).map(|holder| holder.node()).collect()
}
