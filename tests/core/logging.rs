//! What reaches the `log` facade. Other tests log too, so each looks for times of its own.

use std::sync::{Mutex, Once};

use tickflake::{FileStore, Regression, Store};

use crate::support::*;

/// The logger takes an hour over a line with these.
const STALLING_WORDS: &str = "node 777 is lost";

struct Recorder(Mutex<Vec<String>>);

impl log::Log for Recorder {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        let line = format!("{} {}", record.level(), record.args());
        let stalls = line.contains(STALLING_WORDS);
        self.0.lock().unwrap().push(line);
        if stalls {
            std::thread::sleep(ms(3_600_000));
        }
    }

    fn flush(&self) {}
}

/// How many lines have all of `words`. The first call starts the recording.
fn logged(words: &[&str]) -> usize {
    static RECORDER: Recorder = Recorder(Mutex::new(Vec::new()));
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        log::set_logger(&RECORDER).unwrap();
        log::set_max_level(log::LevelFilter::Trace);
    });
    let lines = RECORDER.0.lock().unwrap();
    lines.iter().filter(|line| words.iter().all(|word| line.contains(word))).count()
}

#[test]
fn the_last_year_of_a_layout_is_announced_once() {
    let warnings = || logged(&["WARN", "epoch=1700000000001", "within a year"]);
    assert_eq!(warnings(), 0);
    let (builder, clock) = manual("time:40,sequence:12,epoch=1700000000001");
    let ids = builder.clone().node(0).build().unwrap();

    clock.set(ids.layout().expiry_unix_ms() - 365 * 86_400_000 - 1);
    for expected in [0, 1, 1] {
        take(&ids, 2);
        assert_eq!(warnings(), expected);
        clock.advance(ms(1));
    }
    builder.node(0).build().unwrap();
    assert_eq!(warnings(), 2);
}

#[test]
fn a_regression_and_its_long_wait_are_logged_once() {
    let lines = |what| logged(&[what, "2027-01-15T07:59:58.766Z"]);
    assert_eq!(lines("WARN"), 0);
    let (builder, clock) = manual("twitter");
    let ids = builder.node(1).on_regression(Regression::Wait(ms(1300))).build().unwrap();
    take(&ids, 1);

    clock.set(T - 1234);
    ids.next_id().unwrap_err();
    assert_eq!((lines("WARN the clock went back by 1.234s"), lines("WARN waiting 1.234s")), (1, 1));
}

#[test]
fn a_try_call_never_calls_the_logger() {
    let count_lines =
        || logged(&["WARN", "went back by 4.321s"]) + logged(&["epoch=1700000000002"]);
    assert_eq!(count_lines(), 0);
    let (builder, clock) = manual("time:40,sequence:12,epoch=1700000000002");
    let ids = builder.node(0).on_regression(Regression::Refuse).build().unwrap();
    let last_year_ms = ids.layout().expiry_unix_ms() - 86_400_000;
    clock.set(last_year_ms);
    ids.try_next_id().unwrap();
    clock.set(last_year_ms - 4321);
    ids.try_next_id().unwrap_err();
    assert_eq!((count_lines(), ids.status().regressions()), (0, 1));

    ids.next_id().unwrap_err();
    assert_eq!((count_lines(), ids.status().regressions()), (1, 1));
}

#[test]
fn a_long_claim_and_a_failed_renewal_are_logged_once() {
    let dir = tempfile::tempdir().unwrap();
    let lines = |what| logged(&[what, dir.path().to_str().unwrap()]);
    assert_eq!(lines("WARN"), 0);
    let builder = manual("mastodon").0.store(FileStore::new(dir.path()).ttl(ms(100)));
    let ids = builder.clone().build().unwrap();

    builder.clone().claim_timeout(ms(20)).build().unwrap_err();
    assert_eq!(lines("WARN waiting"), 0);
    builder.claim_timeout(ms(4000)).build().unwrap_err();
    assert_eq!((lines("WARN waiting up to"), lines("WARN cannot renew")), (1, 0));

    std::fs::write(dir.path().join("pool"), "junk").unwrap();
    std::fs::remove_file(dir.path().join("node-0")).unwrap();
    eventually(|| ids.status().store_errors() > 3 && lines("WARN cannot renew") > 0);
    assert_eq!(lines("WARN cannot renew"), 1);
}

#[test]
#[cfg(unix)]
fn a_store_that_is_slow_to_answer_is_logged_once() {
    let lines = || logged(&["WARN waiting up to 10.123s", "first claim"]);
    assert_eq!(lines(), 0);
    let dir = tempfile::tempdir().unwrap();
    let fifo = std::process::Command::new("mkfifo").arg(dir.path().join("pool")).status();
    assert!(fifo.unwrap().success());

    let builder = manual("twitter").0.store(FileStore::new(dir.path()));
    builder.claim_timeout(ms(123)).build().unwrap_err();
    assert_eq!(lines(), 1);
}

#[test]
fn a_logger_that_blocks_delays_no_renewal() {
    assert_eq!(logged(&[STALLING_WORDS]), 0);
    let (builder, clock, dir) = stored("twitter");
    let ids = builder.node(777).store(FileStore::new(dir.path()).ttl(ms(100))).build().unwrap();
    std::fs::remove_file(dir.path().join("node-777")).unwrap();
    eventually(|| logged(&[STALLING_WORDS]) == 1);
    for _ in 0..3 {
        clock.advance(ms(1000));
        eventually(|| ids.status().is_ready());
    }
    ids.close().unwrap();
}

#[test]
fn a_pool_that_nobody_asked_for_is_announced_with_its_neighbours() {
    let dir = tempfile::tempdir().unwrap();
    let lines = |what| logged(&["WARN made a new pool", dir.path().to_str().unwrap(), what]);
    assert_eq!(lines(""), 0);
    let store = |name| FileStore::new(dir.path().join(name));
    store("orders").create_assuming_unused(layout("twitter")).unwrap();
    for name in ["orders", "order", "order"] {
        manual("twitter").0.store(store(name)).build().unwrap();
    }
    eventually(|| lines("") > 0);
    assert_eq!((lines(""), lines("order (the stores beside it are \"orders\")")), (1, 1));
}

#[test]
#[cfg(target_os = "linux")]
fn a_directory_on_tmpfs_is_announced_unless_the_nodes_are_limited() {
    let dirs = [(); 2].map(|()| tempfile::tempdir_in("/dev/shm").unwrap());
    let lines = |index: usize| logged(&["is on tmpfs", dirs[index].path().to_str().unwrap()]);
    assert_eq!(lines(0), 0);
    let builder = |index: usize| manual("twitter").0.store(FileStore::new(&dirs[index]));
    builder(0).field("datacenter", 3).build().unwrap();
    builder(1).build().unwrap();
    eventually(|| lines(1) == 1);
    assert_eq!(lines(0), 0);
}

#[test]
fn a_lease_that_is_far_from_what_the_clock_expects_is_announced_once() {
    let lines = || logged(&["WARN the lease ends 365d later", "2027-01-15T08:00:00.123Z"]);
    assert_eq!(lines(), 0);
    let (builder, clock, dir) = stored("twitter");
    let _ids = builder.store(FileStore::new(dir.path()).ttl(ms(123))).build().unwrap();
    clock.set(T - 365 * 86_400_000);
    eventually(|| lines() > 0);
    std::thread::sleep(ms(200));
    assert_eq!(lines(), 1);
}
