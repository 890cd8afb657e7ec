//! What the command is given, and what is refused.

use std::{fs, os::unix::process::ExitStatusExt};

use testkit::{
    kubernetes::ApiServer, mysql::MysqlServer, postgres::PostgresServer, redis::RedisServer,
};
use tickflake::Layout;

use super::{Running, Scene, now_ms};
use crate::support::{Ran, Sandbox};

#[test]
fn the_command_gets_the_node_and_each_of_its_fields() {
    let variables = |flags| {
        Scene::in_directory("30s").run(flags, "env | grep ^TICKFLAKE_ | grep -v _TEST_ | sort").ok()
    };
    let twitter = "TICKFLAKE_DATACENTER=2\nTICKFLAKE_NODE=77\nTICKFLAKE_WORKER=13\n";
    assert_eq!(variables("--node 77"), twitter);
    assert_eq!(variables("--nodes 9-9 --layout wide"), "TICKFLAKE_NODE=9\n");
    assert_eq!(
        variables("--node 77 --layout time:41,dc:4,sequence:12,rack_2:6,epoch=1600000000000"),
        "TICKFLAKE_DC=1\nTICKFLAKE_NODE=77\nTICKFLAKE_RACK_2=13\n"
    );
}

#[test]
fn the_node_is_released_however_the_command_ends() {
    // Each run needs the node at once, long before the last one's lease would have run out.
    let scene = Scene::in_directory("1h");
    let flags = "--node 5 --claim-timeout 10s";
    assert_eq!(scene.run(flags, "echo out; echo err >&2; exit 7").fails(7, "err"), "out\n");
    assert_eq!(scene.shell(flags, "kill -KILL $$").status().unwrap().signal(), Some(9));
    let direct = |words: &[&str]| {
        Ran::from(scene.command(&format!("run {flags}")).args(words).output().unwrap())
    };
    direct(&["--", "./missing"]).fails(127, "cannot run \"./missing\"");
    assert_eq!(direct(&["--", "echo", "$HOME; a  b", "--ttl"]).ok(), "$HOME; a  b --ttl\n");

    let script = "trap 'exit 42' TERM; echo $$; while :; do sleep 0.05; done";
    let running = Running::start(&mut scene.shell(flags, script));
    running.send_signal("TERM");
    running.wait().fails(42, "");
    scene.run(flags, "true").ok();
}

#[test]
fn bad_input_is_refused_before_anything_is_claimed_or_started() {
    let sandbox = Sandbox::new();
    for (line, cause) in [
        ("--state-dir ids", "<COMMAND>"),
        ("--state-dir ids --", "<COMMAND>"),
        ("-- touch ran", "no store is named"),
        ("--state-dir ids --node-span 2 -- touch ran", "--node-span 2 is not for `run`"),
        ("--state-dir ids --layout gene -- touch ran", "has a gene"),
        ("--state-dir ids --max-wait 1s -- touch ran", "are not for `run`"),
        ("--state-dir ids --node 1024 -- touch ran", "1023"),
        ("--state-dir ids --max-lead 8s -- touch ran", "half the store's ttl"),
        (
            "--state-dir ids --layout time:41,dc:5,node:5,sequence:12,epoch=0 -- touch ran",
            "field node would be passed as TICKFLAKE_NODE",
        ),
        (
            "--state-dir ids --layout time:41,pool:10,sequence:12,epoch=0 -- touch ran",
            "field pool would be passed as TICKFLAKE_POOL",
        ),
    ] {
        let args = Vec::from_iter(["run"].into_iter().chain(line.split(' ')));
        sandbox.run(&args).fails(2, cause);
        assert_eq!(fs::read_dir(sandbox.path()).unwrap().count(), 0, "{line}");
    }
}

const PRINT_TIME: &str = "echo $((${EPOCHREALTIME/[.,]} / 1000))";

#[test]
fn the_next_command_waits_out_the_lead_of_the_last() {
    let scene = Scene::in_directory("20s");
    let time = || scene.run("--node 5 --max-lead 2s", PRINT_TIME).ok().trim().parse::<u64>();
    let (first, second) = (time().unwrap(), time().unwrap());
    assert!(second > first + 2_000, "{first}, {second}");
}

#[test]
fn the_command_waits_until_the_clock_is_past_above() {
    let above_ms = now_ms() + 2_000;
    let above = (above_ms - Layout::TWITTER.epoch_unix_ms()) << 22;
    let started = Scene::in_directory("20s").run(&format!("--above {above}"), PRINT_TIME).ok();
    assert!(started.trim().parse::<u64>().unwrap() > above_ms);
}

fn the_node_is_held_while_the_command_runs(scene: &Scene) {
    let running = Running::start(&mut scene.shell("--node 5", "echo $$; cat"));
    scene.call("next --node 5 --claim-timeout 0s").fails(1, "claim timeout");
    assert_eq!(scene.run("--nodes 5-6", "echo $TICKFLAKE_NODE").ok(), "6\n");
    running.close_stdin_and_wait();
    assert!(scene.call("next --node 5 --claim-timeout 5s").ok().ends_with('\n'));
}

#[test]
fn in_a_directory() {
    the_node_is_held_while_the_command_runs(&Scene::in_directory("1m"));
}

#[test]
#[ignore = "needs redis-server"]
fn on_redis() {
    let server = RedisServer::start();
    the_node_is_held_while_the_command_runs(&Scene::on_server(&server.url(), "1m"));
}

#[test]
#[ignore = "needs postgresql"]
fn on_postgres() {
    let server = PostgresServer::start();
    the_node_is_held_while_the_command_runs(&Scene::on_server(&server.url(), "1m"));
}

#[test]
#[ignore = "needs mariadb"]
fn on_mysql() {
    let server = MysqlServer::start();
    the_node_is_held_while_the_command_runs(&Scene::on_server(&server.url(), "1m"));
}

#[test]
#[ignore = "needs kube-apiserver and etcd"]
fn on_api_server() {
    let server = ApiServer::start();
    server.create_namespace("shop");
    let scene = Scene::on_server(&server.url("shop", "admin-token"), "1m");
    the_node_is_held_while_the_command_runs(&scene);
}
