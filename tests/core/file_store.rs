//! The file store within one process. `tests/process` has it across processes.

use std::{fs, path::Path, thread, time::UNIX_EPOCH};

use tempfile::TempDir;
use testkit::wait_until;
use tickflake::{ErrorKind::*, FileStore, Generator, GeneratorBuilder, Id, Regression};

use crate::support::*;

const TWO_NODES: &str = "time:41,node:1,sequence:12,epoch=1288834974657";

fn read(dir: &TempDir, name: &str) -> String {
    fs::read_to_string(dir.path().join(name)).unwrap()
}

/// A copy of the files as they are now, which is what a crash would leave.
fn snapshot(dir: &Path) -> TempDir {
    let copy = tempfile::tempdir().unwrap();
    for file in fs::read_dir(dir).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), copy.path().join(file.file_name())).unwrap();
    }
    copy
}

/// Starts a build in another thread, and returns once a claim in `dir` has been refused and retried.
fn spawn_waiting_build(builder: GeneratorBuilder, dir: &Path) -> thread::JoinHandle<Generator> {
    // Each attempt to claim a node creates this file if it is missing.
    let origin = dir.join("origin");
    fs::remove_file(&origin).unwrap();
    let waiter = thread::spawn(|| builder.claim_timeout(ms(60_000)).build().unwrap());
    wait_until("the first attempt starts", || fs::remove_file(&origin).is_ok());
    wait_until("the second attempt starts", || origin.exists());
    assert!(!waiter.is_finished());
    waiter
}

const POOL_V1: &str = "tickflake 1 layout=time:41,datacenter:5,worker:5,sequence:12,epoch=1288834974657,tick=1ms c528ea1a220fe489\n";
pub(crate) const NODE_V1: &str = "tickflake 1 node=7 end=00000001800000000001 74c7ac36176b9550\n";

#[test]
fn format_1_is_written_and_read() {
    let (builder, _, dir) = stored("twitter");
    take(&builder.node(7).build().unwrap(), 1);
    assert_eq!((&*read(&dir, "pool"), &*read(&dir, "node-7")), (POOL_V1, NODE_V1));
    assert_eq!(fs::read_dir(&dir).unwrap().count(), 4, "a draft was left behind");

    let (builder, _, dir) = stored("twitter");
    fs::write(dir.path().join("pool"), POOL_V1).unwrap();
    fs::write(dir.path().join("node-7"), NODE_V1).unwrap();
    assert_eq!(next(&builder.node(7).max_lead(ms(1)).build().unwrap()).unix_ms(), T + 1);
}

#[test]
fn a_later_format_is_not_mistaken_for_damage() {
    let (builder, _, dir) = stored("twitter");
    fs::write(dir.path().join("node-0"), "tickflake 2 whatever ef9f5cc0b45fecd4\n").unwrap();
    refused(builder.build(), StoreDamaged, &["node-0", "format \"2\"", "upgrade"]);
}

#[test]
fn any_damage_is_an_error_that_names_the_file() {
    for (name, record) in [("pool", POOL_V1), ("node-7", NODE_V1)] {
        let (builder, _, dir) = stored("twitter");
        let path = dir.path().join(name);
        let cut = (0..record.len()).map(|len| record.as_bytes()[..len].to_vec());
        let flipped = (0..record.len()).map(|at| {
            let mut bytes = record.as_bytes().to_vec();
            bytes[at] ^= 1 << (at % 8);
            bytes
        });
        let other = [record.repeat(2).into_bytes(), vec![0; 1 << 20]];
        for bytes in cut.chain(flipped).chain(other) {
            fs::write(&path, &bytes).unwrap();
            refused(builder.clone().node(7).build(), StoreDamaged, &[path.to_str().unwrap()]);
            assert_eq!(fs::read(&path).unwrap(), bytes, "the evidence was overwritten");
        }
    }
}

#[test]
fn another_nodes_file_is_damage() {
    let (builder, _, dir) = stored("twitter");
    fs::write(dir.path().join("node-0"), NODE_V1).unwrap();
    refused(builder.build(), StoreDamaged, &["node-0"]);
}

#[test]
fn a_path_that_cannot_be_used_is_named() {
    let (builder, _, dir) = stored("twitter");
    fs::create_dir(dir.path().join("node-0")).unwrap();
    refused(builder.clone().build(), StoreUnavailable, &["cannot open", "node-0"]);
    let below_a_file = FileStore::new(dir.path().join("pool/deeper"));
    refused(builder.store(below_a_file).build(), StoreUnavailable, &["cannot", "deeper"]);
}

#[test]
fn another_layout_is_refused_showing_what_differs() {
    let (builder, _, _dir) = stored("twitter");
    builder.clone().build().unwrap();
    for (other, difference) in [
        ("wide", "worker:5,sequence:12, not the fields time:41,node:4,sequence:18;"),
        (
            "time:41,datacenter:5,worker:5,sequence:12,epoch=0",
            "has the epoch 2010-11-04T01:42:54.657Z, not the epoch 1970-01-01T00:00:00.000Z;",
        ),
    ] {
        let words = [difference, &format!("set `layout` to {}", layout("twitter")), "`separate`"];
        refused(builder.clone().layout(layout(other)).build(), PoolMismatch, &words);
    }
}

#[test]
fn a_claim_keeps_to_the_fields_and_the_range() {
    let (builder, _, _dir) = stored("twitter");
    let builder = builder.field("worker", 3).nodes(960..).claim_timeout(ms(0));
    let held = [(); 2].map(|()| builder.clone().build().unwrap());
    let mut nodes = held.each_ref().map(|ids| next(ids).node());
    nodes.sort_unstable();
    assert_eq!(nodes, [963, 995]);
    refused(builder.build(), NoFreeNode, &["the 2 allowed (963 to 995)"]);
}

#[test]
fn a_full_pool_is_waited_for_until_the_claim_timeout() {
    let (builder, _, dir) = stored(TWO_NODES);
    let held = [(); 2].map(|()| builder.clone().build().unwrap());
    let began = std::time::Instant::now();
    refused(builder.clone().claim_timeout(ms(200)).build(), NoFreeNode, &["200ms", "0 to 1"]);
    assert!(began.elapsed() >= ms(200));

    let waiter = spawn_waiting_build(builder, dir.path());
    held[1].close().unwrap();
    let ids = waiter.join().unwrap();
    assert_eq!(next(&ids).node(), 1);
    eventually(|| ids.status().last_store_error().is_none());
}

#[test]
fn each_directory_picks_its_own_first_node_and_keeps_to_it() {
    let first_node = |_| {
        let (builder, clock, _dir) = stored("twitter");
        let [first, again] = [(); 2].map(|()| {
            clock.advance(ms(1));
            next(&builder.clone().build().unwrap()).node()
        });
        assert_eq!(first, again);
        first
    };
    // Of 20 picks among 1,023 nodes, six are repeats less than once in 10 million runs.
    let nodes = std::collections::BTreeSet::from_iter((0..20).map(first_node));
    assert!(nodes.len() >= 15 && !nodes.contains(&1023), "{nodes:?}");
}

#[test]
fn each_copy_of_a_directory_picks_its_own_node_and_keeps_to_it() {
    let (builder, clock, original) = stored("twitter");
    take(&builder.clone().build().unwrap(), 1);
    let get_node_of_copy = || {
        let copy = snapshot(original.path());
        let [first, second] = [(); 2].map(|()| {
            clock.advance(ms(1));
            next(&builder.clone().store(FileStore::new(copy.path())).build().unwrap()).node()
        });
        assert_eq!(first, second);
        first
    };
    let assert_copies_differ = || {
        let nodes = std::collections::BTreeSet::from_iter((0..20).map(|_| get_node_of_copy()));
        assert!(nodes.len() >= 15, "{nodes:?}");
    };
    assert_copies_differ();
    // A directory from an earlier release does not have this file.
    fs::remove_file(original.path().join("origin")).unwrap();
    assert_copies_differ();
}

#[test]
fn a_renamed_directory_keeps_its_node_and_a_copy_keeps_its_records() {
    let ((builder, _), parent) = (manual("twitter"), tempfile::tempdir().unwrap());
    let take_id = |builder: GeneratorBuilder, dir: &Path| {
        next(&builder.max_lead(ms(10)).store(FileStore::new(dir)).build().unwrap())
    };
    let [old_path, new_path] = ["old", "new"].map(|name| parent.path().join(name));
    let first = take_id(builder.clone(), &old_path);
    fs::rename(old_path, &new_path).unwrap();
    let renamed = take_id(builder.clone(), &new_path);
    assert_eq!((renamed.node(), renamed.unix_ms()), (first.node(), T + 1));

    // A move to another file system is a copy.
    let copied = take_id(builder.node(first.node()), snapshot(&new_path).path());
    assert_eq!(copied.unix_ms(), T + 2);
}

#[test]
fn two_thousand_cycles_leak_no_node() {
    let (builder, clock, dir) = stored("twitter");
    let cycle = |_| {
        clock.advance(ms(1));
        builder.clone().build().unwrap().next_id().unwrap()
    };
    assert_increasing(&(0..2_000).map(cycle).collect::<Vec<_>>());
    assert_eq!(fs::read_dir(&dir).unwrap().count(), 4, "a second node was needed");
}

#[test]
fn after_a_crash_the_whole_range_is_avoided() {
    let (builder, clock, dir) = stored(TWO_NODES);
    let first = builder.clone().build().unwrap();
    take(&first, 1);
    let crashed = snapshot(dir.path());
    let builder = builder.store(FileStore::new(crashed.path()));

    clock.set(T - 400);
    assert_eq!(next(&builder.clone().build().unwrap()).node(), 1, "a usable node is preferred");
    let error = refused(
        builder.clone().node(0).claim_timeout(ms(3399)).build(),
        LeaseNotStarted,
        &["node 0", "3.4s", "cannot wait past"],
    );
    assert_eq!(error.retry_after(), Some(ms(3400)));

    let waiter = spawn_waiting_build(builder.node(0), crashed.path());
    clock.set(T + 3000);
    let second = waiter.join().unwrap();
    clock.set(T + 2999);
    refused(second.try_next_id(), LeaseNotStarted, &["1ms"]);
    clock.set(T + 3000);
    assert_eq!(next(&second).unix_ms(), T + 3000);
}

#[test]
fn a_restart_after_a_burst_starts_above_it() {
    let (builder, _, _dir) = stored("twitter");
    let builder = builder.node(1).max_lead(ms(1000));
    let mut burst = vec![Id::default(); 100_000];
    builder.clone().build().unwrap().fill(&mut burst).unwrap();

    // One that issues nothing must not hand back more than it got.
    builder.clone().build().unwrap().close().unwrap();
    burst.extend(take(&builder.clone().build().unwrap(), 1));
    assert_increasing(&burst);
    let too_short = builder.clone().max_lead(ms(4)).claim_timeout(ms(0)).build();
    let start_ms = layout("twitter").decode(*burst.last().unwrap()).unwrap().unix_ms() + 1;
    assert_eq!(too_short.unwrap_err().retry_after(), Some(ms(start_ms - T - 4)));
    refused(builder.max_lead(ms(0)).claim_timeout(ms(0)).build(), LeaseNotStarted, &["node 1"]);
}

#[test]
fn a_lead_rides_out_a_small_step_back_and_no_more() {
    let (builder, clock, _dir) = stored("twitter");
    let ids = builder.node(0).max_lead(ms(5)).on_regression(Regression::Refuse).build().unwrap();
    take(&ids, 1);
    clock.set(T - 5);
    assert_eq!(next(&ids).unix_ms(), T);
    clock.set(T - 6);
    refused(ids.next_id(), ClockRegression, &[]);

    clock.set(T);
    let last = std::iter::from_fn(|| ids.try_next_id().ok()).last().unwrap();
    assert_eq!(last, ids.layout().compose(T + 5, 0, 4095, None).unwrap());
}

#[test]
fn a_call_past_the_range_waits_for_its_end_to_be_recorded() {
    let (builder, clock, dir) = stored("js53");
    let store = FileStore::new(dir.path()).ttl(ms(3_600_005));
    let ids = builder.node(0).store(store).build().unwrap();
    let status = ids.status();
    assert_eq!((status.node(), status.lease_left()), (Some(0), Some(ms(3_600_000))), "whole ticks");

    clock.set(T + 3_600_000);
    let status = ids.status();
    assert_eq!((status.is_ready(), status.node(), status.lease_left()), (false, None, Some(ms(0))));
    assert!(refused(ids.try_next_id(), LeaseExpired, &[]).retry_after().is_some());
    assert_eq!(next(&ids).unix_ms(), T + 3_600_000);
    assert!(read(&dir, "node-0").contains(&(T + 7_200_005).to_string()));
}

#[test]
fn a_renewal_never_shortens_the_range() {
    let (builder, clock, dir) = stored("twitter");
    let ids = builder.node(0).store(FileStore::new(dir.path()).ttl(ms(100))).build().unwrap();
    clock.set(T - 1000);
    // Each renewal rewrites the file. Of three, the second began after the step and is published.
    let file = fs::File::open(dir.path().join("node-0")).unwrap();
    for _ in 0..3 {
        file.set_modified(UNIX_EPOCH).unwrap();
        eventually(|| file.metadata().unwrap().modified().unwrap() != UNIX_EPOCH);
    }
    assert_eq!(ids.status().lease_left(), Some(ms(1100)));
    assert!(read(&dir, "node-0").contains(&(T + 100).to_string()));
}

#[test]
fn a_renewal_comes_before_the_ttl_is_up() {
    let (builder, clock, dir) = stored("twitter");
    let began = std::time::Instant::now();
    let ids = builder.store(FileStore::new(dir.path()).ttl(ms(10_000))).build().unwrap();
    clock.advance(ms(1));
    eventually(|| ids.status().lease_left() == Some(ms(10_000)));
    assert!((ms(2_000)..ms(10_000)).contains(&began.elapsed()));
}

#[test]
fn two_pools_stay_renewed_without_a_call() {
    let dirs = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let store = |dir| FileStore::new(dir).ttl(ms(4000));
    let pools = dirs.each_ref().map(|dir| Generator::builder().store(store(dir)).build().unwrap());
    thread::sleep(ms(6000));
    for ids in pools {
        eventually(|| ids.status().is_ready());
        assert_eq!(ids.status().store_errors(), 0);
    }
}

#[test]
fn a_frozen_clock_does_not_keep_build_waiting_for_the_first_whole_tick() {
    let (builder, clock, dir) = stored("js53");
    clock.set(T + 5);
    let _first = builder.clone().node(0).build().unwrap();
    let crashed = snapshot(dir.path());

    clock.set(T + 3005);
    let builder = builder.store(FileStore::new(crashed.path())).claim_timeout(ms(0));
    let error = refused(builder.node(0).build().unwrap().try_next_id(), LeaseNotStarted, &[]);
    assert_eq!(error.retry_after(), Some(ms(5)));
}

#[test]
#[cfg(unix)]
fn a_store_that_hangs_ends_in_an_error() {
    let (builder, _, dir) = stored("twitter");
    // Reading it blocks for ever, as on a dead network mount.
    let fifo = std::process::Command::new("mkfifo").arg(dir.path().join("pool")).status();
    assert!(fifo.unwrap().success());
    refused(builder.claim_timeout(ms(0)).build(), StoreUnavailable, &["no answer"]);
}
