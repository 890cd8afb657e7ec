//! Administering the pools in a directory.

use std::{
    fs,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    thread,
};

use tickflake::{ErrorKind::*, FileStore, Generator, Layout, ManualClock, Store};

use crate::support::*;

#[test]
fn pools_are_listed_shown_and_deleted() {
    let dir = tempfile::tempdir().unwrap();
    let store = FileStore::new(dir.path().join("ids"));
    assert!(store.list().unwrap().is_empty() && store.status().unwrap().is_none());
    assert!(!store.delete().unwrap() && fs::read_dir(&dir).unwrap().count() == 0);

    let named: Box<dyn Store> = Box::new(store.clone().pool("../É%41").separate(true));
    assert!(
        named.create_assuming_unused(Layout::JS53).unwrap()
            && store.create_assuming_unused(Layout::TWITTER).unwrap()
    );
    assert!(dir.path().join("ids/pool-%2E%2E%2F%C3%89%2541/pool").is_file());
    assert_eq!(store.list().unwrap(), ["../É%41", "default"]);

    let ids = Generator::builder().store(store.clone()).node(9).node_span(2).build().unwrap();
    let status = store.status().unwrap().unwrap();
    assert_eq!(Vec::from_iter(status.holders().iter().map(|holder| holder.node())), [9, 10]);
    assert_eq!(store.delete().unwrap_err().kind(), PoolInUse);
    ids.close().unwrap();
    thread::sleep(ms(5));
    assert!(store.delete().unwrap() && store.status().unwrap().is_none());
    assert_eq!(named.status().unwrap().unwrap().layout(), Layout::JS53);
    assert!(named.delete().unwrap() && fs::read_dir(dir.path().join("ids")).unwrap().count() == 0);
}

#[test]
fn a_client_that_races_a_deletion_creates_the_pool_again() {
    let dir = tempfile::tempdir().unwrap();
    let store = FileStore::new(dir.path()).pool("orders");
    // Its leases are in the past, so the pool can be deleted as soon as each is released.
    let clock = ManualClock::new(1_500_000_000_000);
    let builder = Generator::builder()
        .store(store.clone())
        .clock(clock.clone())
        .claim_timeout(testkit::PATIENCE);
    let deletion_count = AtomicUsize::new(0);
    thread::scope(|scope| {
        let client = scope.spawn(|| {
            testkit::wait_until("the pool has been deleted 20 times", || {
                for _ in 0..200 {
                    clock.advance(ms(1));
                    builder.clone().build().unwrap().close().unwrap();
                }
                deletion_count.load(Relaxed) >= 20
            });
        });
        // On a slow machine, unlimited deletions would each win the race, until the claim timeout.
        while !client.is_finished() && deletion_count.load(Relaxed) < 40 {
            match store.delete() {
                Ok(existed) => _ = deletion_count.fetch_add(existed.into(), Relaxed),
                Err(error) => assert_eq!(error.kind(), PoolInUse, "{error}"),
            }
        }
    });
}

#[test]
fn a_holder_whose_lease_has_run_out_still_keeps_its_pool() {
    let dir = tempfile::tempdir().unwrap();
    let (store, long_ago) = (FileStore::new(&dir), ManualClock::new(1_500_000_000_000));
    let _ids = Generator::builder().store(store.clone()).node(0).clock(long_ago).build().unwrap();
    assert!(store.status().unwrap().unwrap().holders().is_empty());
    assert_eq!(store.delete().unwrap_err().kind(), PoolInUse);
    assert!(dir.path().join("node-0").is_file());
}
