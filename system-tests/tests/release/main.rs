//! Today's library beside the released command line, which is built from Git's history.

#![cfg(unix)]

use std::{
    collections::HashSet,
    io::{BufRead, BufReader, Lines},
    process::{Child, ChildStdout, Command, Stdio},
    thread,
    time::Duration,
};

use testkit::redis::RedisServer;
use tickflake::{
    AnyStore, ErrorKind, FileStore, Generator, GeneratorBuilder, Layout, Store,
    redis::{Lock, RedisStore},
};

mod backends;

/// So few IDs a second that two generators on one node cannot miss each other.
const LAYOUT: &str = "time:41,node:10,sequence:2,epoch=1288834974657,tick=10ms";
/// Long enough for a holder to resume after a loss, even on a busy machine.
const TTL: Duration = Duration::from_secs(6);
const PATIENCE: Duration = Duration::from_secs(40);

fn released(line: &str) -> Command {
    let mut command = testkit::released();
    command.args(line.split(' '));
    command
}

#[track_caller]
fn output(command: &mut Command) -> String {
    let ran = command.output().unwrap();
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
    String::from_utf8(ran.stdout).unwrap()
}

fn layout() -> Layout {
    LAYOUT.parse().unwrap()
}

/// One store, as the release and as today's library are told of it.
struct Shared {
    flags: String,
    builder: GeneratorBuilder,
}

impl Shared {
    fn new(store: &str, builder: GeneratorBuilder) -> Shared {
        let flags = format!("{store} --layout {LAYOUT} --ttl 6s --claim-timeout 40s");
        Shared { flags, builder: builder.layout(layout()).claim_timeout(PATIENCE) }
    }

    fn directory(dir: &tempfile::TempDir) -> Shared {
        let store = FileStore::new(dir.path()).ttl(TTL);
        Shared::new(
            &format!("--state-dir {}", dir.path().display()),
            Generator::builder().store(store),
        )
    }

    /// The release creates the pool.
    fn pool(url: &str) -> Shared {
        output(&mut released(&format!("pool create --store {url} --layout {LAYOUT} --ttl 6s")));
        let store = AnyStore::new(url).unwrap().ttl(TTL).must_exist(true);
        Shared::new(&format!("--store {url}"), Generator::builder().store(store))
    }

    fn old(&self, flags: &str) -> OldMember {
        let mut command = released(&format!("next {flags} {}", self.flags));
        let mut process = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        OldMember { lines: BufReader::new(process.stdout.take().unwrap()).lines(), process }
    }
}

/// A released `next`, killed on drop.
struct OldMember {
    process: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl OldMember {
    fn take(&mut self, count: usize) -> Vec<u64> {
        (0..count).map(|_| self.lines.next().unwrap().unwrap().parse().unwrap()).collect()
    }
}

impl Drop for OldMember {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn take(ids: &Generator, count: usize) -> Vec<u64> {
    (0..count).map(|_| ids.next_id().unwrap().get()).collect()
}

fn node_of(id: u64) -> u64 {
    layout().decode(tickflake::Id::new(id)).unwrap().node()
}

/// Each runs ahead of the clock, so only the record keeps the next from repeating its IDs.
fn one_node_passes_between_the_versions(store: &Shared) {
    let mut closed = store.old("-n 300 --node 7 --max-lead 1s");
    let mut ids = closed.take(300);
    assert!(closed.process.wait().unwrap().success());

    let new = || store.builder.clone().node(7);
    ids.extend(take(&new().build().unwrap(), 10));
    ids.extend(take(&new().max_lead(Duration::from_secs(1)).build().unwrap(), 300));
    let mut killed = store.old("-n 1000000 --node 7 --max-lead 1s");
    ids.extend(killed.take(300));
    drop(killed);
    ids.extend(take(&new().build().unwrap(), 10));
    assert!(ids.is_sorted_by(|a, b| a < b), "{ids:?}");
}

/// Returns once all have renewed, and have been through `disturb`.
fn members_of_both_versions_hold_their_own_nodes(store: &Shared, disturb: impl FnOnce()) {
    let mut first = store.old("-n 1000000");
    let mut ids = first.take(1);
    let span = store.builder.clone().node_span(2).build().unwrap();
    let mut second = store.old("-n 1000000");
    ids.extend(second.take(1));
    let scaling = store.builder.clone().build().unwrap();

    disturb();
    // Twice the ttl, at 400 IDs a second on each node.
    thread::scope(|scope| {
        let issue_until_scaled = || {
            let mut ids = Vec::new();
            testkit::wait_until("it has used 4 nodes", || {
                let batch = take(&scaling, 200);
                ids.extend(&batch);
                batch.into_iter().map(node_of).collect::<HashSet<_>>().len() >= 4
            });
            [ids, take(&scaling, 50_000)].concat()
        };
        let new = [scope.spawn(|| take(&span, 9600)), scope.spawn(issue_until_scaled)];
        let old = [&mut first, &mut second].map(|old| scope.spawn(|| old.take(4800)));
        ids.extend(new.into_iter().chain(old).flat_map(|member| member.join().unwrap()));
    });
    assert_eq!(ids.iter().collect::<HashSet<_>>().len(), ids.len());
    assert!(ids.into_iter().map(node_of).collect::<HashSet<_>>().len() >= 8);
}

#[test]
#[ignore = "needs Git's history"]
fn state_files_pass_between_the_versions() {
    one_node_passes_between_the_versions(&Shared::directory(&tempfile::tempdir().unwrap()));
}

#[test]
#[ignore = "needs Git's history"]
fn both_versions_share_a_directory() {
    let dir = tempfile::tempdir().unwrap();
    members_of_both_versions_hold_their_own_nodes(&Shared::directory(&dir), || {});
}

#[test]
#[ignore = "needs Git's history"]
fn the_release_opens_a_directory_that_today_made() {
    let dir = tempfile::tempdir().unwrap();
    let store = Shared::directory(&dir);
    let last = take(&store.builder.clone().node(0).build().unwrap(), 10)[9];
    assert!(store.old("--node 0").take(1)[0] > last);
}

#[test]
#[ignore = "needs Git's history and redis-server"]
fn redis_records_pass_between_the_versions() {
    let server = RedisServer::start();
    one_node_passes_between_the_versions(&Shared::pool(&server.url()));
}

#[test]
#[ignore = "needs Git's history and redis-server"]
fn both_versions_share_a_pool_through_sentinel_and_a_flush() {
    let server = RedisServer::start();
    let watch = format!("sentinel monitor main 127.0.0.1 {} 1", server.port());
    let sentinel = RedisServer::with_config(&watch);
    let url = format!("redis+sentinel://{}/main", sentinel.address());
    members_of_both_versions_hold_their_own_nodes(&Shared::pool(&url), || {
        let status = output(&mut released(&format!("pool status --store {url}")));
        assert!(status.contains("held    5 of"), "{status}");
        assert_eq!(RedisStore::new(&url).unwrap().status().unwrap().unwrap().holders().len(), 5);
        server.flush();
    });
}

#[test]
#[ignore = "needs Git's history and redis-server"]
fn both_versions_share_a_lock_and_its_fence() {
    let server = RedisServer::start();
    let lock = Lock::new(server.url(), "job").unwrap();
    let old = |script: &str| {
        let mut command =
            released(&format!("lock --redis {} --timeout 0 job -- sh -c", server.url()));
        command.arg(script).stdin(Stdio::piped()).stdout(Stdio::piped());
        command
    };
    // Ahead of the clock, so that only the shared history makes the fence rise.
    server.command(&["HSET", "tickflake:{lock:job}:history", "fence", "9000000000000000"]);

    let guard = lock.try_lock().unwrap();
    let refused = old("true").output().unwrap();
    assert!(String::from_utf8_lossy(&refused.stderr).contains("it is held"), "{refused:?}");
    assert_eq!(guard.fencing_token(), 9_000_000_000_000_001);
    guard.release().unwrap();

    let mut holder = old("echo $TICKFLAKE_FENCING_TOKEN; cat").spawn().unwrap();
    let fence = BufReader::new(holder.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    assert_eq!(lock.try_lock().unwrap_err().kind(), ErrorKind::LockContended);
    // This closes its input, which ends it.
    assert!(holder.wait().unwrap().success());
    assert_eq!(fence, "9000000000000002");
    assert_eq!(lock.try_lock().unwrap().fencing_token(), 9_000_000_000_000_003);
}
