//! `tickflake lock`

use std::{
    fs,
    io::{Read, Write},
    os::unix::process::ExitStatusExt,
    process::{Child, Command, Stdio},
};

use crate::support::{Ran, Sandbox};
use testkit::{redis::RedisServer, signal};

struct Scene {
    server: RedisServer,
    sandbox: Sandbox,
}

impl Scene {
    fn new() -> Scene {
        Scene { server: RedisServer::start(), sandbox: Sandbox::new() }
    }

    fn shell(&self, options: &str, script: &str) -> Command {
        let mut command = self.sandbox.command(&["lock", "--redis", &self.server.url()]);
        command.args(options.split_whitespace()).args(["job", "--", "sh", "-c", script]);
        command
    }

    fn run(&self, options: &str, script: &str) -> Ran {
        self.shell(options, script).output().unwrap().into()
    }

    fn is_locked(&self) -> bool {
        self.server.command(&["EXISTS", "tickflake:{lock:job}"]) == "1"
    }
}

/// Starts a command, and waits for its first line.
fn start(mut command: Command) -> Child {
    let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
    let mut line = [0; 6];
    child.stdout.as_mut().unwrap().read_exact(&mut line).unwrap();
    assert_eq!(&line, b"ready\n");
    child
}

/// Returns when all that share the command's output have ended.
fn finish(mut child: Child) -> Ran {
    let _still_open = child.stdin.take();
    child.wait_with_output().unwrap().into()
}

/// Prints `survived` unless both the shell and its child are stopped.
const STUBBORN: &str = "trap '' TERM; (sleep 60; echo survived) & echo ready; wait";

#[test]
#[ignore = "needs redis-server"]
fn the_status_the_streams_and_the_fencing_token_are_passed_on() {
    let scene = Scene::new();
    let fence =
        || scene.run("", "echo $TICKFLAKE_FENCING_TOKEN").ok().trim().parse::<u64>().unwrap();
    assert!(fence() < fence());
    assert_eq!(scene.run("", "echo out; echo err >&2; exit 7").fails(7, "err"), "out\n");

    let mut child = start(scene.shell("", "echo ready; read line; echo \"$line\""));
    child.stdin.as_mut().unwrap().write_all(b"typed\n").unwrap();
    assert_eq!(finish(child).ok(), "typed\n");

    let direct = |words: &[&str]| {
        scene.sandbox.run(&[&["lock", "--redis", &scene.server.url(), "job", "--"], words].concat())
    };
    assert_eq!(direct(&["echo", "$HOME; a  b"]).ok(), "$HOME; a  b\n");
    direct(&["./missing"]).fails(127, "cannot run \"./missing\"");
    assert!(!scene.is_locked());
}

#[test]
#[ignore = "needs redis-server"]
fn twenty_processes_count_to_twenty() {
    let scene = Scene::new();
    let counter = scene.sandbox.path().join("counter");
    fs::write(&counter, "0").unwrap();
    let add = "n=$(cat counter); sleep 0.02; echo $((n + 1)) > counter";
    for child in [(); 20].map(|()| scene.shell("--timeout 60s", add).spawn().unwrap()) {
        finish(child).ok();
    }
    assert_eq!(fs::read_to_string(counter).unwrap(), "20\n");
}

#[test]
#[ignore = "needs redis-server"]
fn a_waiter_says_why_and_a_long_command_keeps_the_lock() {
    let scene = Scene::new();
    let mut holder = start(scene.shell("--ttl 5s", "echo ready; cat"));
    assert_eq!(scene.run("--timeout 0", "echo ran").fails(1, "it is held"), "");
    for code in [0, 75] {
        let options = format!("--timeout 0 --conflict-exit-code {code}");
        assert_eq!(scene.run(&options, "echo ran").fails(code, "it is held"), "");
    }
    assert_eq!(scene.run("--conflict-exit-code 256", "echo ran").fails(2, "0..=255"), "");
    assert_eq!(scene.run("--timeout 6s", "echo ran").fails(1, "waiting up to"), "");
    drop(holder.stdin.take());
    finish(holder).ok();
}

#[test]
#[ignore = "needs redis-server"]
fn signals_are_passed_on_and_the_lock_is_released() {
    let scene = Scene::new();
    for name in ["TERM", "USR1"] {
        let script = format!("trap 'exit 42' {name}; echo ready; while :; do sleep 0.05; done");
        let child = start(scene.shell("", &script));
        signal(child.id(), name);
        finish(child).fails(42, "");
        assert!(!scene.is_locked());
    }
    let child = start(scene.shell("", "echo ready; exec sleep 20"));
    signal(child.id(), "TSTP");
    signal(child.id(), "TERM");
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.signal(), Some(15));
    assert!(Ran::from(output).stderr.contains("ignoring SIGTSTP"));
    assert!(!scene.is_locked());
}

#[test]
#[ignore = "needs redis-server"]
fn a_lost_lock_stops_the_command_and_what_it_started() {
    let scene = Scene::new();
    let child = start(scene.shell("--ttl 5s", STUBBORN));
    scene.server.flush();
    assert_eq!(finish(child).fails(1, "lost lock \"job\""), "");

    let polite = "trap 'echo tidied; exit 0' TERM; echo ready; while :; do sleep 0.05; done";
    let child = start(scene.shell("--ttl 15s", polite));
    scene.server.flush();
    assert_eq!(finish(child).fails(1, "lost lock \"job\""), "tidied\n");
}

#[test]
#[ignore = "needs redis-server"]
fn a_loss_as_the_command_ends_is_a_failure() {
    let scene = Scene::new();
    let flush = format!("redis-cli -p {} FLUSHALL", scene.server.port());
    scene.run("", &flush).fails(1, "lost");
}

#[test]
#[ignore = "needs redis-server"]
fn two_jobs_do_not_overlap_when_redis_restarts_without_its_data() {
    let mut scene = Scene::new();
    let mut first = start(scene.shell("", "echo ready; cat; echo first >> order"));
    scene.server.restart();
    scene.run("--timeout 0", "echo intruder >> order").fails(1, "it is held");
    let second = scene.shell("", "echo second >> order").spawn().unwrap();
    drop(first.stdin.take());
    finish(first).ok();
    finish(second).ok();
    assert_eq!(fs::read_to_string(scene.sandbox.path().join("order")).unwrap(), "first\nsecond\n");
}

#[test]
#[ignore = "needs redis-server"]
fn an_outage_stops_the_command() {
    let mut scene = Scene::new();
    let child = start(scene.shell("--ttl 5s", STUBBORN));
    scene.server.stop();
    assert_eq!(finish(child).fails(1, "is about to expire"), "");
    let options = "--timeout 0 --conflict-exit-code 75";
    assert_eq!(scene.run(options, "echo ran").fails(1, "Redis"), "");
}

#[test]
#[ignore = "needs redis-server"]
fn killing_the_holder_kills_the_command_and_the_lock_runs_out() {
    let scene = Scene::new();
    // The pause lets the holder finish starting the command.
    let mut child = start(scene.shell("--ttl 5s", &format!("sleep 0.5; {STUBBORN}")));
    child.kill().unwrap();
    assert_eq!(finish(child).stdout, "");
    assert_eq!(scene.run("--timeout 30s", "echo next").ok(), "next\n");
}

#[test]
#[ignore = "needs redis-server"]
fn neither_the_terminal_nor_a_full_stderr_lets_a_command_outlive_its_lock() {
    let scene = Scene::new();
    let script = "trap '' TERM; head -c 1000000 /dev/zero >&2 & echo ready; sleep 8; : > survived";
    let child = start(scene.shell("--ttl 5s", &format!("sleep 0.5; {script}")));
    signal(child.id(), "TTIN");
    signal(child.id(), "TTOU");
    scene.server.flush();

    std::thread::sleep(std::time::Duration::from_secs(9));
    signal(child.id(), "CONT");
    finish(child).fails(1, "lost lock \"job\"");
    assert!(!scene.sandbox.path().join("survived").exists());
}
