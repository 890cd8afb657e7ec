//! A wrapper as the first process of a PID namespace, where default signal actions do not apply.

use std::{
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use testkit::{redis::RedisServer, signal};

use super::{Running, Scene, TIMESTAMP_WRITER, list_children};
use crate::support::Ran;

/// `command` as the first process of a new PID namespace, which ends with the process returned.
pub(super) fn contained(command: &Command) -> Command {
    wrap_in_unshare(command, &["--mount-proc"])
}

fn wrap_in_unshare(command: &Command, extra_flags: &[&str]) -> Command {
    let mut unshare = Command::new("unshare");
    unshare.args(["--map-root-user", "--pid", "--fork", "--kill-child"]).args(extra_flags);
    unshare.arg(command.get_program()).args(command.get_args());
    unshare.current_dir(command.get_current_dir().unwrap());
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => unshare.env(name, value),
            None => unshare.env_remove(name),
        };
    }
    unshare.stdout(Stdio::piped()).stderr(Stdio::piped());
    unshare
}

#[test]
#[ignore = "needs redis-server and unshare"]
fn a_signal_ends_the_wait_for_a_node_or_a_lock() {
    let (scene, server) = (Scene::in_directory("30s"), RedisServer::start());
    let build_run = |script: &str| scene.shell("--node 5", script);
    let build_lock = |script: &str| {
        let redis = format!("--redis={}", server.url());
        scene.sandbox.command(&["lock", &redis, "--timeout=10m", "job", "--", "sh", "-c", script])
    };
    for build_command in [&build_run as &dyn Fn(&str) -> Command, &build_lock] {
        let holder = Running::start(&mut build_command("echo $$; cat"));
        let mut waiter = contained(&build_command("echo ran")).spawn().unwrap();
        let mut warnings = BufReader::new(waiter.stderr.take().unwrap()).lines();
        assert!(warnings.any(|line| line.unwrap().contains("waiting")));
        signal(list_children(waiter.id())[0], "TERM");
        assert_eq!(Ran::from(waiter.wait_with_output().unwrap()).fails(143, ""), "");
        holder.close_stdin_and_wait();
    }
}

#[test]
#[ignore = "needs unshare"]
fn a_lost_node_kills_every_process_with_or_without_the_namespaces_own_proc() {
    for flags in [&["--mount-proc"][..], &[]] {
        let scene = Scene::in_directory("5s");
        let command = scene.shell("--node 5", TIMESTAMP_WRITER);
        let running = Running::start(&mut wrap_in_unshare(&command, flags));
        let directory = scene.sandbox.path();
        std::fs::rename(directory.join("ids"), directory.join("moved")).unwrap();
        let result = running.wait();
        assert!(!result.stderr.contains("cannot kill"), "{result:?}");
        assert_eq!(result.fails(1, "The command was killed"), "");
    }
}
