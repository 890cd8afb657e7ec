//! A loopback network of a test's own, which can be cut in two.
//!
//! Each side has an address, and a user whose sockets cannot reach the other side's. Linux lets
//! each thread choose that user. A cut by source address would not do: when Redis cannot connect
//! from its own, it tries another.

use std::{env, process::Command, thread};

use testkit::redis::RedisServer;

pub(crate) const MINORITY: &str = "127.0.1.1";
pub(crate) const MAJORITY: &str = "127.0.2.1";

const INSIDE: &str = "TICKFLAKE_TEST_IN_NAMESPACE";

/// What a process can still reach after the cut. The number is its user.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reach {
    Both = 0,
    Minority = 60_001,
    Majority = 60_002,
}

pub(crate) struct Network(());

impl Network {
    /// Runs the calling test again in a network namespace, and there calls `test`. It needs root.
    pub(crate) fn isolate(test: impl FnOnce(Network)) {
        if env::var_os(INSIDE).is_some() {
            ip("link set lo up");
            // Local addresses are otherwise routed before any rule is looked at.
            ip("rule add pref 100 lookup local");
            ip("rule del pref 0");
            return test(Network(()));
        }
        let name = thread::current().name().unwrap().to_owned();
        let mut inside = Command::new("unshare");
        inside.arg("--net").arg(env::current_exe().unwrap()).env(INSIDE, "1");
        let ran = inside.args([&name, "--exact", "--include-ignored"]).output().unwrap();
        let said = String::from_utf8_lossy(&[ran.stdout, ran.stderr].concat()).into_owned();
        assert!(ran.status.success() && said.contains("1 passed"), "{said}");
    }

    /// Starts a server on the side of `host`.
    pub(crate) fn server(&self, host: &'static str, config: &str) -> RedisServer {
        let side = if host == MINORITY { Reach::Minority } else { Reach::Majority };
        RedisServer::at(host, Some(side as u32), config)
    }

    pub(crate) fn cut(&self) {
        for (side, other) in [(Reach::Minority, MAJORITY), (Reach::Majority, MINORITY)] {
            ip(&format!("rule add pref 10 uidrange {0}-{0} to {other} blackhole", side as u32));
        }
    }
}

impl Reach {
    /// Runs `work` with this reach. Threads that it starts keep it.
    #[allow(unsafe_code)]
    pub(crate) fn run<T>(self, work: impl FnOnce() -> T) -> T {
        // SAFETY: it takes a number, and changes only who owns this thread's new files and sockets.
        let become_user = |user| unsafe { libc::setfsuid(user) };
        become_user(self as u32);
        let outcome = work();
        assert_eq!(become_user(0), self as i32);
        outcome
    }
}

fn ip(line: &str) {
    let status = Command::new("ip").args(line.split(' ')).status();
    assert!(status.expect("iproute2 is not installed").success(), "ip {line}");
}
