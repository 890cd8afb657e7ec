//! A directory that is missing, or that changes under its holders.

use std::fs;

use tickflake::{ErrorKind::*, FileStore, Layout, Store};

use crate::support::*;

#[test]
fn a_holder_whose_file_is_replaced_errs_and_then_claims_again() {
    let (builder, clock, dir) = stored("twitter");
    let ids = builder.node(0).store(FileStore::new(dir.path()).ttl(ms(3_600_000))).build().unwrap();
    let before = ids.next_id().unwrap();

    let path = dir.path().join("node-0");
    fs::remove_file(&path).unwrap();
    fs::write(&path, "junk").unwrap();
    clock.advance(ms(3_600_000));
    eventually(|| ids.try_next_id().unwrap_err().to_string().contains("node-0 is damaged"));
    refused(ids.next_id(), LeaseExpired, &[]);
    let status = ids.status();
    assert_eq!(status.last_store_error().unwrap().kind(), StoreDamaged);
    assert!(status.store_errors() > 0 && !status.is_ready());

    fs::remove_file(&path).unwrap();
    eventually(|| ids.status().is_ready());
    assert!(ids.next_id().unwrap() > before);
}

#[test]
#[cfg(unix)]
fn a_holder_notices_that_its_directory_is_gone() {
    let (builder, _, dir) = stored("twitter");
    let state = dir.path().join("state");
    let ids = builder.node(0).store(FileStore::new(&state).ttl(ms(100))).build().unwrap();
    fs::remove_file(state.join("node-0")).unwrap();
    eventually(|| {
        fs::read_to_string(state.join("node-0")).is_ok_and(|s| s.contains("end=00000001"))
    });

    // One rename, so that the renewal thread never sees a path that is merely missing.
    let (link, draft) = (dir.path().join("link"), dir.path().join("draft"));
    drop(ids);
    std::os::unix::fs::symlink(&state, &link).unwrap();
    let ids = manual("twitter").0.store(FileStore::new(&link).ttl(ms(100))).build().unwrap();
    fs::write(&draft, "").unwrap();
    fs::rename(draft, link).unwrap();
    eventually(|| {
        ids.status().last_store_error().is_some_and(|e| e.to_string().contains("inspect"))
    });
}

/// The clock stands still, so the lease would last for ever.
#[test]
fn a_holder_stops_at_the_tick_after_it_learns_of_a_loss() {
    let ((builder, clock), dir) = (manual("twitter"), tempfile::tempdir().unwrap());
    let store = FileStore::new(dir.path().join("ids")).ttl(ms(1000)).must_exist(true);
    store.create_assuming_unused(Layout::TWITTER).unwrap();
    let ids = builder.node(0).store(store.clone()).build().unwrap();
    let before = ids.next_id().unwrap();

    // In one step, or the holder could make its file again in a half-deleted directory.
    fs::rename(dir.path().join("ids"), dir.path().join("lost")).unwrap();
    eventually(|| ids.status().last_store_error().is_some_and(|e| e.kind() == PoolMissing));
    clock.advance(ms(1));
    let status = ids.status();
    assert_eq!((status.is_ready(), status.node(), status.leases_lost()), (false, None, 1));
    refused(ids.next_id(), LeaseExpired, &["has no pool", "wait out the ttl"]);

    store.create_assuming_unused(Layout::TWITTER).unwrap();
    eventually(|| ids.status().last_store_error().is_none());
    assert!(ids.next_id().unwrap() > before);
}

/// Node 0's holder renews too rarely to notice, and its node looks free in the new directory.
#[test]
fn a_holder_that_knows_of_a_deletion_leaves_the_other_holders_nodes_alone() {
    let ((builder, _), dir) = (manual("twitter"), tempfile::tempdir().unwrap());
    let store = |ttl| FileStore::new(dir.path().join("ids")).ttl(ms(ttl));
    let unaware = builder.clone().node(0).store(store(3_600_000)).build().unwrap();
    let aware = builder.nodes(0..2).store(store(100)).build().unwrap();

    fs::rename(dir.path().join("ids"), dir.path().join("gone")).unwrap();
    eventually(|| aware.status().leases_lost() == 1 && aware.status().is_ready());
    assert_eq!((next(&unaware).node(), next(&aware).node()), (0, 1));
}

#[test]
fn a_record_that_another_wrote_is_neither_trusted_nor_overwritten() {
    let (builder, _, dir) = stored("twitter");
    let ids = builder.node(7).store(FileStore::new(dir.path()).ttl(ms(3_600_000))).build().unwrap();
    let (path, foreign) = (dir.path().join("node-7"), crate::file_store::NODE_V1);
    fs::write(&path, foreign).unwrap();
    refused(ids.close(), LeaseLost, &["another process wrote", "node-7"]);
    assert_eq!(fs::read_to_string(&path).unwrap(), foreign);
}

#[test]
fn a_pool_that_must_exist_is_not_made_and_its_neighbours_are_named() {
    let ((builder, _), dir) = (manual("twitter"), tempfile::tempdir().unwrap());
    let store = |name| FileStore::new(dir.path().join(name)).must_exist(true);
    assert!(store("orders").create_assuming_unused(Layout::TWITTER).unwrap());
    assert!(!store("orders").create_assuming_unused(Layout::TWITTER).unwrap());
    refused(store("orders").create_assuming_unused(Layout::WIDE), PoolMismatch, &["node:4"]);

    refused(builder.clone().store(store("order")).build(), PoolMissing, &["\"orders\""]);
    assert!(!dir.path().join("order").exists());
    builder.store(store("orders")).build().unwrap();
}

#[test]
fn a_build_with_a_timeout_rides_out_a_directory_that_is_not_there_yet() {
    let ((builder, _), dir) = (manual("twitter"), tempfile::tempdir().unwrap());
    let obstacle = dir.path().join("volume");
    fs::write(&obstacle, "").unwrap();
    let builder = builder.store(FileStore::new(obstacle.join("ids")));
    refused(builder.clone().build(), StoreUnavailable, &["volume"]);
    refused(builder.clone().claim_timeout(ms(50)).build(), StoreUnavailable, &["timeout of 50ms"]);

    let build = std::thread::spawn(|| builder.claim_timeout(ms(60_000)).build());
    std::thread::sleep(ms(1000));
    fs::remove_file(obstacle).unwrap();
    assert!(build.join().unwrap().unwrap().status().store_errors() > 0);
}
