//! `tickflake run`, and the supervision that `tickflake lock` shares with it.
//!
//! | module | what it tests |
//! |---|---|
//! | `usage` | variables, bad input, and every store |
//! | `transparency` | signals, the terminal, descriptors and exit statuses, compared with tini's |
//! | `deadline` | that the command runs only within its lease, under each fault |
//! | `external_lease` | the library's part, in orders of events that real processes rarely reach |
//! | `pod` | what is specific to a container's first process |
//! | `java` | Hutool and MyBatis-Plus, with `run` and without |

use std::{
    fs,
    io::{BufRead, BufReader},
    process::{Child, Command, ExitStatus, Stdio},
    time::SystemTime,
};

use testkit::wait_until;

use crate::support::{Ran, Sandbox};

mod deadline;
mod external_lease;
mod java;
mod pod;
mod transparency;
mod usage;

/// Stands in for a generator: four processes that log the time and ignore SIGTERM. They are the
/// command, its child, a child in another session, and an orphan in another session. The command
/// prints its process ID once all are running. Each prints `survived` after a minute or so.
const TIMESTAMP_WRITER: &str = r#"
    trap '' TERM
    write_timestamps() {
        : > "ready.$1"
        for _ in {1..1500}; do echo "${EPOCHREALTIME/[.,]}" >> timestamps; sleep 0.04; done
        echo survived
    }
    export -f write_timestamps
    write_timestamps child &
    setsid bash -c 'write_timestamps session' &
    (setsid bash -c 'write_timestamps orphan' &)
    trap ': > received-sigterm' TERM
    until [[ -e ready.child && -e ready.session && -e ready.orphan ]]; do sleep 0.01; done
    echo $$
    write_timestamps command"#;

/// A pool, and a working directory for commands.
struct Scene {
    sandbox: Sandbox,
    /// The flags that name the pool and its ttl.
    pool: String,
}

impl Scene {
    fn in_directory(ttl: &str) -> Scene {
        Scene { sandbox: Sandbox::new(), pool: format!("--state-dir ids --ttl {ttl}") }
    }

    fn on_server(url: &str, ttl: &str) -> Scene {
        let scene = Scene { sandbox: Sandbox::new(), pool: format!("--store {url} --ttl {ttl}") };
        scene.call("pool create --assume-unused").ok();
        scene
    }

    fn command(&self, line: &str) -> Command {
        let words = line.split_whitespace().chain(self.pool.split(' '));
        self.sandbox.command(&Vec::from_iter(words))
    }

    fn call(&self, line: &str) -> Ran {
        self.command(line).output().unwrap().into()
    }

    /// `run`, with a script for its command.
    fn shell(&self, flags: &str, script: &str) -> Command {
        let mut command = self.command(&format!("run {flags}"));
        command.args(["--", "bash", "-c", script]);
        command
    }

    fn run(&self, flags: &str, script: &str) -> Ran {
        self.shell(flags, script).output().unwrap().into()
    }

    /// The latest Unix millisecond that a `TIMESTAMP_WRITER` has logged, or 0.
    fn read_last_timestamp(&self) -> u64 {
        let log = fs::read_to_string(self.sandbox.path().join("timestamps")).unwrap_or_default();
        let lines = log.rsplit_once('\n').unwrap_or_default().0.lines();
        lines.map(|micros| micros.parse::<u64>().unwrap() / 1000).max().unwrap_or_default()
    }

    fn wait_for_timestamp_after(&self, unix_ms: u64) {
        wait_until("the command has run for long enough", || self.read_last_timestamp() > unix_ms);
    }

    fn has_received_sigterm(&self) -> bool {
        self.sandbox.path().join("received-sigterm").exists()
    }

    /// Waits for node 5, and returns the Unix millisecond of the next holder's first ID.
    fn wait_for_next_holder(&self) -> u64 {
        let id =
            self.call("next --node 5 --claim-timeout 60s").ok().trim().parse::<tickflake::Id>();
        tickflake::Layout::TWITTER.decode(id.unwrap()).unwrap().unix_ms()
    }
}

/// A `run` or `lock` whose command has started.
struct Running {
    wrapper: Child,
    /// The command's first line of output.
    command_pid: u32,
}

impl Running {
    fn start(command: &mut Command) -> Running {
        let mut wrapper = command.stdin(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::with_capacity(1, wrapper.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        match line.trim().parse() {
            Ok(command_pid) => Running { wrapper, command_pid },
            Err(_) => panic!("{line:?}, then {:?}", wrapper.wait_with_output()),
        }
    }

    fn send_signal(&self, name: &str) {
        testkit::signal(self.wrapper.id(), name);
    }

    fn find_watchdog(&self) -> u32 {
        let [watchdog_pid] = list_children(self.wrapper.id())[..] else { panic!("not 1 child") };
        watchdog_pid
    }

    /// Returns when every process that shares the command's stdout has exited.
    fn wait(mut self) -> Ran {
        let _open_stdin = self.wrapper.stdin.take();
        self.wrapper.wait_with_output().unwrap().into()
    }

    /// Ends a command that reads its stdin to the end, and asserts that it succeeded.
    fn close_stdin_and_wait(mut self) {
        drop(self.wrapper.stdin.take());
        self.wait().ok();
    }

    fn wait_for_status(mut self) -> ExitStatus {
        let _open_stdin = self.wrapper.stdin.take();
        self.wrapper.wait().unwrap()
    }
}

fn now_ms() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64
}

/// The children of a process's main thread, zombies included.
fn list_children(pid: u32) -> Vec<u32> {
    let pids = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap();
    pids.split_whitespace().map(|pid| pid.parse().unwrap()).collect()
}
