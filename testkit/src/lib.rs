//! What tickflake's tests and benchmarks share: above all, real servers on loopback.
//!
//! It does not depend on tickflake, so that the library's unit tests can use it too.

use std::{
    hash::{BuildHasher, RandomState},
    net::TcpListener,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::LazyLock,
    thread,
    time::{Duration, Instant},
};

#[cfg(feature = "bench")]
pub mod bench;
#[cfg(feature = "kubernetes")]
pub mod kubernetes;
#[cfg(unix)]
pub mod mysql;
#[cfg(unix)]
pub mod pgbouncer;
#[cfg(unix)]
pub mod postgres;
pub mod proxy;
#[cfg(unix)]
pub mod redis;
pub mod simulation;
pub mod wall_clock;
pub mod warnings;

/// How long a test waits for something that must happen. It allows for a machine under load.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Repeats `attempt` until it gives a value.
#[track_caller]
pub fn eventually<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    let mut value = None;
    wait_until("an attempt succeeds", || {
        value = attempt();
        value.is_some()
    });
    value.unwrap()
}

/// Waits until `is_so` holds, and fails with `what` if it never does.
#[track_caller]
pub fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    let began = Instant::now();
    while !is_so() {
        let waited = began.elapsed();
        assert!(waited < PATIENCE, "gave up waiting until {what}");
        thread::sleep((waited / 4).clamp(Duration::from_millis(1), Duration::from_millis(20)));
    }
}

/// A port below those that outgoing connections take, so it stays free while a server is down.
pub fn free_port() -> u16 {
    let random = || 10_000 + (RandomState::new().hash_one(()) % 20_000) as u16;
    let is_free = |port: &u16| TcpListener::bind(("127.0.0.1", *port)).is_ok();
    std::iter::repeat_with(random).take(1_000).find(is_free).expect("no port is free")
}

/// Runs a program that must succeed, and returns what it printed.
#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let output = command.output().expect("the program is installed");
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// The directory that `scripts/need` prints for these arguments.
fn need(arguments: &[&str]) -> PathBuf {
    let mut need = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/need"));
    succeed(need.args(arguments).stderr(Stdio::inherit())).trim().into()
}

/// The command line of the last release, which is built from Git's history.
pub fn released() -> Command {
    static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| need(&["--release"]).join("tickflake"));
    build_release_command(&PROGRAM)
}

/// The command line of release 0.1.1, whose pools and SQL generators later releases must upgrade.
pub fn released_0_1_1() -> Command {
    const COMMIT: &str = "31a204cee7d0aa8024f5803c842be8aa6481b149";
    static PROGRAM: LazyLock<PathBuf> =
        LazyLock::new(|| need(&["--release", COMMIT]).join("tickflake"));
    build_release_command(&PROGRAM)
}

fn build_release_command(program: &Path) -> Command {
    let mut command = Command::new(program);
    command.env_remove("TICKFLAKE_REDIS_URL").env_remove("TICKFLAKE_STORE_URL");
    command
}

/// Sends a signal, such as `STOP`, to a process that the test started.
#[track_caller]
pub fn signal(pid: u32, name: &str) {
    succeed(Command::new("sh").args(["-c", &format!("kill -{name} {pid}")]));
}
