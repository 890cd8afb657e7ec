//! Processes that share a Redis pool.

use std::{panic, process::Command};

use tickflake::{
    ErrorKind, Layout, Store,
    redis::{Lock, RedisStore},
};

use crate::worker::*;
use testkit::{redis::RedisServer, wall_clock::WallClock};

fn member(server: &RedisServer, settings: &str) -> Command {
    command(&format!("{settings} url={}", server.url()), None)
}

fn server_with_pool(layout: &str, ttl_ms: u64) -> RedisServer {
    let server = RedisServer::start();
    let store = RedisStore::new(server.url()).unwrap();
    let store = store.ttl(std::time::Duration::from_millis(ttl_ms));
    assert!(store.create_assuming_unused(layout.parse::<Layout>().unwrap()).unwrap());
    server
}

/// Starts `count` workers at once, and returns them with their nodes in order.
fn start_all(command: &mut Command, count: usize) -> (Vec<Worker>, Vec<u64>) {
    let mut workers: Vec<_> = (0..count).map(|_| Worker::spawn(command)).collect();
    let mut nodes: Vec<_> = workers.iter_mut().map(|worker| worker.reply().unwrap()[0]).collect();
    nodes.sort();
    (workers, nodes)
}

pub(crate) fn fifty_processes_get_fifty_nodes() {
    let server = RedisServer::start();
    let (_workers, nodes) = start_all(&mut member(&server, "ttl=3000 timeout=30000"), 50);
    assert_eq!(std::collections::BTreeSet::from_iter(nodes).len(), 50);
}

pub(crate) fn a_pool_of_killed_holders_recovers() {
    let layout = "time:41,node:3,sequence:12,epoch=0";
    let server = server_with_pool(layout, 3000);
    let member = |settings| member(&server, &format!("layout={layout} ttl=3000 {settings}"));
    let (mut workers, nodes) = start_all(&mut member(""), 8);
    assert_eq!(nodes, Vec::from_iter(0..8));
    assert_error(Worker::spawn(&mut member("timeout=100")).reply(), "no_free_node", "0 to 7");

    let old = workers.iter_mut().flat_map(|worker| worker.ask(100).unwrap()).max();
    drop(workers);
    // By Redis's own account, no lease outlasts the ttl.
    let status = RedisStore::new(server.url()).unwrap().status().unwrap().unwrap();
    assert!(status.holders().iter().all(|holder| holder.time_left().as_millis() <= 3000));
    assert!(Worker::ready(&mut member("")).ask(1).unwrap().pop() > old);
}

pub(crate) fn a_killed_holder_restarts_with_the_clock_back() {
    let (server, clock) = (server_with_pool("twitter", 1000), WallClock::new());
    let mut member = member(&server, "node=1 ttl=1000 timeout=20000");
    clock.govern(&mut member);
    let mut ids = Worker::ready(&mut member).take(50_000);

    clock.set_offset_ms(-400);
    let mut restarted = Worker::ready(&mut member);
    ids.extend(restarted.take(50_000));
    // After a clean close, the recorded end is all that holds the next one back.
    restarted.finish();
    clock.set_offset_ms(-800);
    ids.extend(Worker::ready(&mut member).take(50_000));
    assert_increasing(&ids);
}

pub(crate) fn a_burst_with_a_lead_is_not_repeated_after_a_restart() {
    let layout = "time:41,sequence:4,epoch=0";
    let server = server_with_pool(layout, 2000);
    let member = |lead| member(&server, &format!("layout={layout} ttl=2000 timeout=20000 {lead}"));
    let mut ids = Vec::new();
    for end in [Worker::finish, drop] {
        let mut bursting = Worker::ready(&mut member("lead=900"));
        ids.extend(bursting.take(14_000));
        end(bursting);
        let mut restarted = Worker::ready(&mut member(""));
        ids.extend(restarted.take(100));
        restarted.finish();
    }
    assert_increasing(&ids);
}

pub(crate) fn a_stopped_holder_shares_nothing_with_its_successor() {
    let server = server_with_pool("twitter", 1500);
    let member = || member(&server, "node=1 ttl=1500 timeout=20000");
    let mut holder = Worker::ready(&mut member());
    let mut ids = holder.take(1000);

    holder.signal("STOP");
    let mut successor = Worker::ready(&mut member());
    let later = successor.take(1000);
    holder.signal("CONT");
    assert_error(holder.ask(1), "lease_expired", "");
    ids.extend(later);
    ids.extend(successor.take(1000));

    successor.finish();
    ids.extend(holder.take(1000));
    assert_increasing(&ids);
}

/// The holder wakes believing that no time has passed, and issues what is left of its range.
pub(crate) fn a_holder_whose_clock_stalls_shares_nothing_with_its_successor() {
    let (server, clock) = (server_with_pool("twitter", 6000), WallClock::new());
    let member = || member(&server, "node=1 ttl=6000 timeout=20000");
    let mut holder = Worker::ready(clock.govern(&mut member()));
    let mut ids = holder.ask(1000).unwrap();

    let stopped_ms = wall_ms();
    holder.signal("STOP");
    let mut successor = Worker::ready(&mut member());
    let later = successor.ask(1000).unwrap();
    // Or the holder would soon learn that its node is gone, and stop.
    server.pause();
    clock.set_offset_ms(stopped_ms as i64 - wall_ms() as i64);
    holder.signal("CONT");

    ids.extend(holder.ask(1000).unwrap());
    ids.extend(std::iter::from_fn(|| (sleep_ms(1), holder.ask(10).ok()).1).take(20_000).flatten());
    ids.extend(later);
    assert_increasing(&ids);
}

pub(crate) fn a_holder_stopped_through_a_loss_shares_nothing_with_a_newcomer() {
    let losses: [fn(&mut RedisServer); 2] = [|server| server.flush(), RedisServer::restart];
    for lose in losses {
        let mut server = server_with_pool("twitter", 1500);
        let mut member = member(&server, "node=1 ttl=1500 timeout=20000");
        let mut holder = Worker::ready(&mut member);
        // The snapshot names the holder as the owner, which must not be believed.
        server.save();
        let mut ids = holder.take(1000);

        holder.signal("STOP");
        lose(&mut server);
        let mut newcomer = Worker::ready(&mut member);
        holder.signal("CONT");
        let later = newcomer.take(1000);
        assert_error(holder.ask(1), "lease_expired", "");
        ids.extend(later);
        assert_increasing(&ids);
    }
}

pub(crate) fn a_forked_child_leaves_the_lock_alone() {
    let server = RedisServer::start();
    assert_eq!(Worker::ready(&mut command("node=1", None)).ask(server.url()), Ok(vec![0]));
}

/// Runs in the worker. Forks while it holds a lock, and returns the child's wait status.
#[allow(unsafe_code)]
pub(crate) fn fork_with_lock(url: &str) -> Vec<u64> {
    let lock = Lock::new(url, "job").unwrap();
    let guard = lock.try_lock().unwrap();
    // SAFETY: the only other threads are the library's own, and glibc's allocator survives a fork.
    // The child leaves through `_exit`, and the status pointer is to a live value.
    let status = unsafe {
        let child = libc::fork();
        if child == 0 {
            let in_child = panic::AssertUnwindSafe(move || {
                assert_eq!(guard.check().unwrap_err().kind(), ErrorKind::Forked);
                drop(guard);
                assert_eq!(lock.try_lock().unwrap_err().kind(), ErrorKind::LockContended);
            });
            libc::_exit(panic::catch_unwind(in_child).is_err().into());
        }
        let mut status = -1;
        assert_eq!(libc::waitpid(child, &mut status, 0), child);
        status
    };
    guard.release().unwrap();
    vec![status as u64]
}
