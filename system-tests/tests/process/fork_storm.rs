//! Children that are forked while other threads build, renew and close.

use std::{
    fs,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
    time::Duration,
};

use system_tests::members::created;
use testkit::{mysql::MysqlServer, postgres::PostgresServer, redis::RedisServer};
use tickflake::{AnyStore, FileStore, Generator, GeneratorBuilder, SystemClock};

use crate::{fork::in_fork, worker::*};

/// Short, so that there are renewals to fork into.
const TTL_SECONDS: u64 = 1;

pub(crate) fn a_child_can_build_whatever_its_parent_was_doing() {
    let dir = tempfile::tempdir().unwrap();
    assert_eq!(storm(2_000, &[dir.path().to_str().unwrap()]), 0, "children failed");
}

pub(crate) fn a_child_can_build_on_any_server_whatever_its_parent_was_doing() {
    let (redis, postgres, mysql) =
        (RedisServer::start(), PostgresServer::start(), MysqlServer::start());
    // By name, so that the resolver's thread takes part.
    let urls =
        [redis.url(), postgres.url(), mysql.url()].map(|url| url.replace("127.0.0.1", "localhost"));
    urls.iter().for_each(|url| drop(created(url, "default", TTL_SECONDS)));
    assert_eq!(storm(500, &urls.each_ref().map(String::as_str)), 0, "children failed");
}

/// A process's first build registers the fork handlers, and starts the ticker.
pub(crate) fn a_child_can_build_during_its_parents_first_build() {
    assert_eq!((0..150).map(|_| storm(3, &[])).sum::<u64>(), 0, "children failed");
}

/// Runs a new process that forks so often. Returns how many of its children failed or hung.
fn storm(forks: usize, stores: &[&str]) -> u64 {
    let mut command = command(&format!("storm {forks}"), None);
    Worker::spawn(command.args(stores)).reply().unwrap()[0]
}

/// Runs in that process, before it has used the library at all.
pub(crate) fn run(forks: usize, stores: &[String]) -> u64 {
    let ttl = Duration::from_secs(TTL_SECONDS);
    let on_store = |store: &String| match AnyStore::new(store) {
        Ok(server) => Generator::builder().store(server.ttl(ttl)),
        Err(_) => Generator::builder().store(FileStore::new(store).ttl(ttl)),
    };
    let patient = |builder: GeneratorBuilder| builder.claim_timeout(testkit::PATIENCE);
    let builders = stores
        .iter()
        .map(on_store)
        .map(patient)
        .chain([Generator::builder().node(1).clock(tickflake::TickerClock::new())]);
    let (builders, is_over) = (Vec::from_iter(builders), AtomicBool::new(false));

    thread::scope(|scope| {
        for builder in &builders {
            scope.spawn(|| {
                let _renewing = builder.clone().build().unwrap();
                while !is_over.load(Relaxed) {
                    use_once(builder.clone().clock(SystemClock::new()));
                }
            });
        }
        // The standard library takes a lock of its own whenever one of its threads starts or ends.
        scope.spawn(|| {
            while !is_over.load(Relaxed) {
                thread::spawn(|| ()).join().unwrap();
            }
        });
        let in_child = |builder: &GeneratorBuilder| {
            assert_eq!(inherited_locks(), Vec::<String>::new());
            use_once(builder.clone());
        };
        let children = builders.iter().cycle().take(forks);
        let failed = children.filter(|builder| in_fork(|| in_child(builder)) != 0).take(3).count();
        is_over.store(true, Relaxed);
        failed as u64
    })
}

fn use_once(builder: GeneratorBuilder) {
    let ids = builder.build().unwrap();
    // A lease of a second can run out on a busy machine.
    testkit::eventually(|| ids.next_id().ok());
    let _ = ids.close();
}

/// What a new child has of its parent's file locks.
fn inherited_locks() -> Vec<String> {
    let descriptors = fs::read_dir("/proc/self/fdinfo").unwrap().flatten();
    let infos = descriptors.flat_map(|entry| fs::read_to_string(entry.path()));
    infos.filter(|info| info.contains("lock:")).collect()
}

pub(crate) fn a_child_keeps_none_of_its_parents_connections() {
    let (redis, postgres, mysql) =
        (RedisServer::start(), PostgresServer::start(), MysqlServer::start());
    let on_socket = format!("{}?socket={}", mysql.url(), mysql.socket().display());
    let urls = [redis.url(), postgres.url(), mysql.url(), on_socket];
    urls[..3].iter().for_each(|url| drop(created(url, "default", 15)));
    for url in urls {
        let mut parent = Worker::ready(command("ttl=15000", None).arg(format!("url={url}")));
        let [in_parent, in_child] = parent.ask("connections").unwrap()[..] else { panic!() };
        assert_eq!((in_parent, in_child), (1, 0), "{url}");
        assert_increasing(&parent.ask(10).unwrap());
    }
}

/// Runs in the worker. Returns how many connections to other processes it has, and its child has.
pub(crate) fn connections_around_a_fork() -> Vec<u64> {
    let count = || {
        // A runtime may have a pair of sockets of its own, neither end of which has a name.
        let is_connection = |entry: &fs::DirEntry| {
            let number = entry.file_name().to_str().unwrap().parse().unwrap();
            #[allow(unsafe_code)]
            // SAFETY: the descriptor is only asked for its peer, while no thread closes it.
            let descriptor = unsafe { std::os::fd::BorrowedFd::borrow_raw(number) };
            socket2::SockRef::from(&descriptor).peer_addr().is_ok_and(|peer| !peer.is_unnamed())
        };
        fs::read_dir("/proc/self/fd").unwrap().flatten().filter(is_connection).count() as u64
    };
    vec![count(), in_fork(|| assert_eq!(count(), 0))]
}
