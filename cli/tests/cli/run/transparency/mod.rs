//! Runs each of `cases` with the bare command and under tini, which are the oracles, and under
//! `run` and `lock`. Each wrapper also runs as the first process of a PID namespace.

use std::{
    fs::File,
    io::{BufRead, BufReader, Write},
    os::unix::{fs::OpenOptionsExt, process::ExitStatusExt},
    process::{Child, Command, Stdio},
    sync::mpsc::{self, Receiver, RecvTimeoutError},
    thread,
    time::Duration,
};

use nix::{
    fcntl::OFlag,
    pty::{PtyMaster, grantpt, posix_openpt, ptsname_r, unlockpt},
};
use testkit::{redis::RedisServer, signal};

use super::{list_children, pod::contained};
use crate::support::Sandbox;

mod cases;

const STEP_TIMEOUT: Duration = Duration::from_secs(60);

/// Every bash in a case reads this first.
const BASH_PRELUDE: &str =
    r#"wait_until() { until "$@"; do ((SECONDS < 60)) || exit 99; sleep 0.02; done; }"#;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Wrapper {
    Bare,
    Tini,
    Run,
    Lock,
}

struct Case {
    name: &'static str,
    /// A bash script that leads a new session. `"$@"` is the wrapper, or nothing.
    caller: &'static str,
    /// The value of `$COMMAND` in `caller`.
    command: &'static str,
    /// Whether stdin and stderr are the session's controlling terminal.
    has_terminal: bool,
    /// They must account for all of stdout.
    steps: &'static [Step],
    expected_exit: Exit,
    /// The wrappers that are known to behave differently. A comment gives the reason.
    excluded: &'static [Wrapper],
}

enum Step {
    /// The next line of stdout, with each run of whitespace as one space.
    Expect(&'static str),
    /// Sends a signal to the caller's process, which is the wrapper after `exec`.
    Signal(&'static str),
    /// Types on the terminal.
    Type(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Exit {
    Code(i32),
    Signal(i32),
}

/// A running case. It is killed on drop.
struct Session {
    process: Child,
    is_pid_1: bool,
    terminal: Option<PtyMaster>,
    stdout_lines: Receiver<String>,
}

impl Session {
    fn start(mut command: Command, has_terminal: bool, is_pid_1: bool) -> Session {
        command.stdin(Stdio::null()).stderr(Stdio::inherit());
        let terminal = has_terminal.then(|| {
            let (master, slave) = open_terminal();
            command.stdin(slave.try_clone().unwrap()).stderr(slave);
            master
        });
        let mut process = command.spawn().unwrap();
        let (stdout, (sender, stdout_lines)) = (process.stdout.take().unwrap(), mpsc::channel());
        thread::spawn(move || {
            for line in BufReader::new(stdout).lines().map_while(Result::ok) {
                let _ = sender.send(Vec::from_iter(line.split_whitespace()).join(" "));
            }
        });
        Session { process, is_pid_1, terminal, stdout_lines }
    }

    fn run_step(&mut self, step: &Step) {
        match step {
            Step::Expect(line) => {
                assert_eq!(self.stdout_lines.recv_timeout(STEP_TIMEOUT).as_deref(), Ok(*line));
            }
            Step::Signal(name) if self.is_pid_1 => {
                signal(list_children(self.process.id())[0], name)
            }
            Step::Signal(name) => signal(self.process.id(), name),
            Step::Type(text) => self.terminal.as_mut().unwrap().write_all(text.as_bytes()).unwrap(),
        }
    }

    fn wait_for_exit(&mut self) -> Exit {
        let extra_line = self.stdout_lines.recv_timeout(STEP_TIMEOUT);
        assert_eq!(extra_line, Err(RecvTimeoutError::Disconnected));
        let status = testkit::eventually(|| self.process.try_wait().unwrap());
        status.code().map_or_else(|| Exit::Signal(status.signal().unwrap()), Exit::Code)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

fn open_terminal() -> (PtyMaster, File) {
    let master = posix_openpt(OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC).unwrap();
    grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
    let mut options = File::options();
    options.read(true).write(true).custom_flags(OFlag::O_NOCTTY.bits());
    let slave = options.open(ptsname_r(&master).unwrap()).unwrap();
    (master, slave)
}

fn check_case(case: &Case, wrapper: Wrapper, is_pid_1: bool, redis_url: &str) {
    let (sandbox, tickflake) = (Sandbox::new(), env!("CARGO_BIN_EXE_tickflake"));
    let lock_name = sandbox.path().to_str().unwrap();
    // The test runner may have been started with signals ignored, as a background job is.
    let mut command = sandbox.program("env", &["--default-signal", "setsid"]);
    command.args(case.has_terminal.then_some("--ctty"));
    command.args(["bash", "-c", case.caller, "caller"]).env("COMMAND", case.command);
    std::fs::write(sandbox.path().join("prelude"), BASH_PRELUDE).unwrap();
    command.env("BASH_ENV", "./prelude");
    match wrapper {
        Wrapper::Bare => &mut command,
        Wrapper::Tini => command.args(["tini", "-s", "--"]),
        Wrapper::Run => command.args([tickflake, "run", "--store", redis_url, "--"]),
        Wrapper::Lock => command.args([tickflake, "lock", "--redis", redis_url, lock_name, "--"]),
    };
    let command = if is_pid_1 { contained(&command) } else { command };

    let mut session = Session::start(command, case.has_terminal, is_pid_1);
    case.steps.iter().for_each(|step| session.run_step(step));
    let expected_exit = match case.expected_exit {
        // A first process cannot die of its own signal, and tini does not try.
        Exit::Signal(number) if is_pid_1 || wrapper == Wrapper::Tini => Exit::Code(128 + number),
        exit => exit,
    };
    assert_eq!(session.wait_for_exit(), expected_exit);
}

#[test]
#[ignore = "needs redis-server, tini and unshare"]
fn every_wrapper_gives_the_expected_outcome() {
    let server = RedisServer::start();
    let redis_url = &server.url();
    crate::support::run(&["pool", "create", "--assume-unused", "--store", redis_url]).ok();
    let mut failures = Vec::new();
    for case in cases::CASES {
        let variants = [Wrapper::Bare, Wrapper::Tini, Wrapper::Run, Wrapper::Lock]
            .into_iter()
            .filter(|wrapper| !case.excluded.contains(wrapper))
            .flat_map(|wrapper| [(wrapper, false), (wrapper, true)])
            // As a first process, the bare command would ignore default signal actions.
            .filter(|&variant| variant != (Wrapper::Bare, true));
        thread::scope(|scope| {
            let threads = Vec::from_iter(variants.map(|(wrapper, is_pid_1)| {
                let name = format!("{} ({wrapper:?}, is_pid_1={is_pid_1})", case.name);
                let check = move || check_case(case, wrapper, is_pid_1, redis_url);
                (thread::Builder::new().name(name.clone()).spawn_scoped(scope, check), name)
            }));
            for (thread, name) in threads {
                failures.extend(thread.unwrap().join().err().map(|_| name));
            }
        });
    }
    assert!(failures.is_empty(), "{failures:#?}");
}
