//! `--store`, and the same administration on every kind of store.

use std::io::{BufRead, BufReader};

use serde_json::{Value, json};

use crate::support::{Ran, Sandbox, run};
use testkit::{
    free_port, mysql::MysqlServer, postgres::PostgresServer, redis::RedisServer, signal,
};

/// `store` is the flag that names the store, with its value.
fn a_pool_goes_through_its_life(store: &str) {
    let sandbox = Sandbox::new();
    let args = |line: &'static str| Vec::from_iter(line.split(' ').chain([store]));
    let on = |line| sandbox.run(&args(line));
    assert_eq!(on("pool list").fails(0, "no pool"), "");
    on("pool status --pool orders").fails(1, "does not exist");
    on("pool create --pool orders --assume-unused").fails(0, "created");
    on("pool create --pool orders").fails(0, "exists already");
    on("pool create --pool orders --layout wide").fails(1, "datacenter:5");
    on("pool status --pool orders --layout discord").fails(1, "the epoch 2010-11-04");
    on("pool delete --pool orders --layout discord").fails(2, "for create and status");
    on("pool create --pool ../'é\"%").fails(1, "main pool is \"orders\"");
    on("pool create --pool ../'é\"% --separate").ok();
    assert_eq!(on("pool list").ok(), "../'é\"%\norders\n");
    assert_eq!(on("pool list --json").ok().trim(), json!(["../'é\"%", "orders"]).to_string());
    on("pool status --pool order").fails(1, "orders\"");
    on("next --pool order --must-exist").fails(1, "orders\"");

    let next = args("next -n 1000000000 --pool orders --must-exist --node 76 --node-span 2");
    let mut holder = sandbox.command(&next).spawn().unwrap();
    let mut ids = BufReader::new(holder.stdout.take().unwrap()).lines();
    let first: u64 = ids.next().unwrap().unwrap().parse().unwrap();
    let (status, refusal) =
        (on("pool status --pool orders --json"), on("pool delete --pool orders"));
    signal(holder.id(), "TERM");
    holder.wait().unwrap();
    refusal.fails(1, "2 nodes are held");
    let status: Value = serde_json::from_str(&status.ok()).unwrap();
    let pid = if store.starts_with("--state-dir") || store.contains("file:") {
        Value::Null
    } else {
        holder.id().into()
    };
    assert_eq!((&status["holders"][1]["node"], &status["holders"][1]["pid"]), (&json!(77), &pid));
    assert_eq!(status["ttl_ms"].as_u64(), pid.is_number().then_some(15_000));
    assert_eq!((&status["pool"], &status["nodes"]), (&json!("orders"), &json!(1024)));

    assert!(on("next --pool orders --node 76").ok().trim().parse::<u64>().unwrap() > first);
    assert!(on("pool status --pool orders").ok().contains("held    0 of 1024"));
    on("pool delete --pool orders").fails(0, "deleted");
    on("pool delete --pool orders").fails(1, "does not exist");
    assert_eq!(on("pool list").ok().lines().count(), 1);
}

#[test]
fn in_a_directory() {
    a_pool_goes_through_its_life("--state-dir=ids");
}

#[test]
fn in_a_directory_that_a_url_names() {
    let dir = tempfile::tempdir().unwrap();
    a_pool_goes_through_its_life(&format!("--store=file://{}/my%20ids", dir.path().display()));
    assert!(dir.path().join("my ids").is_dir());
    run(&["next", "--store=file://ids"]).fails(2, "three slashes");
    run(&["next", "--store=file:///ids?pool=a"]).fails(2, "cannot name a pool");
}

#[test]
#[ignore = "needs redis-server"]
fn on_redis() {
    let server = RedisServer::start();
    a_pool_goes_through_its_life(&format!("--store={}", server.url()));
}

#[test]
#[ignore = "needs postgresql"]
fn on_postgres() {
    let server = PostgresServer::start();
    a_pool_goes_through_its_life(&format!("--store={}", server.url()));
}

#[test]
#[ignore = "needs mariadb"]
fn on_mysql() {
    let server = MysqlServer::start();
    a_pool_goes_through_its_life(&format!("--store={}", server.url()));
}

#[test]
fn a_copied_directory_warns_once_and_a_renamed_one_does_not() {
    let sandbox = Sandbox::new();
    let warns = |dir| {
        let ran = sandbox.run(&["next", "--state-dir", dir]);
        assert_eq!(ran.status, Some(0), "{ran:?}");
        ran.stderr.contains("was copied from another directory")
    };
    assert!(!warns("original"));
    let [original, renamed, copy] =
        ["original", "renamed", "copy"].map(|name| sandbox.path().join(name));
    std::fs::create_dir(&copy).unwrap();
    for file in std::fs::read_dir(&original).unwrap().map(Result::unwrap) {
        std::fs::copy(file.path(), copy.join(file.file_name())).unwrap();
    }
    std::fs::rename(original, renamed).unwrap();
    assert_eq!(["renamed", "copy", "copy"].map(warns), [false, true, false]);
}

#[test]
fn variables_give_the_pool_and_the_layout_unless_flags_do() {
    let sandbox = Sandbox::new();
    let with = |pool: &str, layout: &str, line: &str| {
        let mut command = sandbox.command(&Vec::from_iter(line.split(' ')));
        Ran::from(
            command.env("TICKFLAKE_POOL", pool).env("TICKFLAKE_LAYOUT", layout).output().unwrap(),
        )
    };
    let on = |line| with("orders", "discord", line);
    on("pool create --state-dir=ids").fails(0, "created the pool \"orders\"");
    on("next --state-dir=ids --must-exist").ok();
    on("next --state-dir=ids --layout=twitter").fails(1, "the pool's `layout` has");
    on("next --state-dir=ids --pool=other --must-exist").fails(1, "has no pool");
    assert_eq!(on("pool list --state-dir=ids").ok(), "orders\n");
    // Only the flag makes `status` compare layouts.
    assert!(with("orders", "wide", "pool status --state-dir=ids").ok().contains("process:5"));
    on("pool delete --state-dir=ids").fails(0, "deleted the pool \"orders\"");

    for line in [
        "decode 175928847299117063",
        "range 2024 2025",
        "route --interval=day 175928847299117063",
        "sql mysql",
    ] {
        let flagged = format!("{line} --layout=discord");
        assert_eq!(on(line).ok(), with("orders", "wide", &flagged).ok());
    }
    assert_eq!(on("layout").ok(), run(&["layout", "discord"]).ok());

    with("", "wide", "next").fails(2, "TICKFLAKE_POOL is empty");
    with("orders", "", "next").fails(2, "is not a layout");
    with("orders", "", "pool create --state-dir=ids").fails(2, "TICKFLAKE_LAYOUT");
    let url = "postgres://u:hunter2@127.0.0.1/shop";
    for line in ["next", "next --help", "pool create --state-dir=ids --pool=orders"] {
        let ran = with(url, url, line);
        assert!(!(ran.stdout + &ran.stderr).contains("hunter2"), "{line}");
    }
}

#[test]
fn the_url_picks_the_store_and_no_message_shows_its_password() {
    let (sandbox, port) = (Sandbox::new(), free_port());
    let with = |url: &str, args: &[&str]| {
        let mut command = sandbox.command(args);
        command.env("TICKFLAKE_STORE_URL", url).env("TICKFLAKE_REDIS_URL", "only for locks");
        let ran = Ran::from(command.output().unwrap());
        assert!(!ran.stderr.contains("hunter2"), "{ran:?}");
        ran
    };
    for (scheme, name) in
        [("postgresql", "PostgreSQL at"), ("MySQL", "MySQL at"), ("valkey", "Redis at")]
    {
        with(&format!("{scheme}://u:hunter2@127.0.0.1:{port}/0"), &["next"]).fails(1, name);
    }
    let kubernetes = format!("kubernetes://u:hunter2@127.0.0.1:{port}/ns");
    with(&kubernetes, &["pool", "list"]).fails(2, "Kubernetes URL");
    with("u:hunter2@db", &["next"]).fails(2, "must start with postgres://");
    with("", &["next"]).fails(2, "is empty");
    with("postgres://u@127.0.0.1", &["next", "--no-loss-detection"]).fails(2, "only for Redis");
    with("redis://127.0.0.1:99999", &["next", "--no-loss-detection"]).fails(2, "port");
    with("", &["next", "--state-dir=ids"]).ok();
    let url = "postgres://u:hunter2@127.0.0.1/shop";
    with("", &["next", "--state-dir", url]).fails(2, "directory is a URL");
    with("", &["next", "--pool", url]).fails(2, "a URL is out of place");
    with("", &["decode", url]).fails(1, "u:***@");
    let redis = format!("--redis=redis://127.0.0.1:{port}");
    with("", &["lock", &redis, url, "--", "true"]).fails(1, "u:***@");
    run(&["next", "--store=a", "--local"]).fails(2, "cannot be used with");
    run(&["next", "--local", "--must-exist"]).fails(1, "has no pool");
}
