//! `tickflake pool`, and `tickflake next` on Redis.

use std::io::{BufRead, BufReader};

use crate::support::{Ran, Sandbox, run};
use testkit::{free_port, redis::RedisServer, signal};

fn on(server: &RedisServer, line: &str) -> Ran {
    run(&format!("{line} --store {}", server.url()).split(' ').collect::<Vec<_>>())
}

#[test]
#[ignore = "needs redis-server"]
fn an_unused_pool_gives_ids_at_once_and_can_be_created_again() {
    let server = RedisServer::start();
    on(&server, "pool status --pool orders").fails(1, "does not exist");
    on(&server, "pool create --pool orders --assume-unused").fails(0, "created");
    on(&server, "pool create --pool orders").fails(0, "exists already");
    on(&server, "pool create --pool orders --ttl 3s").fails(1, "15s, not");
    on(&server, "pool status --pool orders --ttl 3s").fails(1, "15s, not 3s");
    on(&server, "pool status --pool orders --layout wide").fails(1, "node:4");
    on(&server, "next --pool orders --layout wide").fails(1, "datacenter:5");

    let ids = [(); 2].map(|()| on(&server, "next -n 3 --pool orders --claim-timeout 5s").ok());
    let ids: Vec<u64> = ids.concat().lines().map(|id| id.parse().unwrap()).collect();
    assert!(ids.len() == 6 && ids.is_sorted_by(|a, b| a < b), "{ids:?}");
    assert!(on(&server, "pool status --pool orders").ok().contains("held    0 of 1024 nodes"));
}

#[test]
#[ignore = "needs redis-server"]
fn the_ttl_variable_applies_unless_the_flag_is_given() {
    let (server, sandbox) = (RedisServer::start(), Sandbox::new());
    let run_with_ttl = |ttl: &str, line: &str| {
        let mut command = sandbox.command(&Vec::from_iter(line.split(' ')));
        command.env("TICKFLAKE_STORE_URL", server.url()).env("TICKFLAKE_TTL", ttl);
        Ran::from(command.output().unwrap())
    };
    run_with_ttl("60s", "pool create --assume-unused").ok();
    assert!(on(&server, "pool status --json").ok().contains(r#""ttl_ms":60000"#));
    // The last is from an environment file with CRLF line endings.
    for ttl in ["60s", "1m", " 60000ms\r"] {
        assert_eq!(run_with_ttl(ttl, "next").ok().lines().count(), 1);
    }
    run_with_ttl("20s", "next").fails(1, "20s");
    run_with_ttl("20s", "next --ttl 60s").ok();
    assert_eq!(run_with_ttl("20s", "pool list").ok(), "default\n");
}

#[test]
fn a_malformed_variable_is_rejected_by_name_by_every_command_that_reads_it() {
    let sandbox = Sandbox::new();
    for line in ["next --state-dir=ids", "pool create --state-dir=ids", "sql postgres --generator"]
    {
        for (name, value, expected) in [
            ("TICKFLAKE_TTL", "", "TICKFLAKE_TTL is empty"),
            ("TICKFLAKE_TTL", "60", "TICKFLAKE_TTL is \"60\"; use a duration with its unit"),
            ("TICKFLAKE_TTL", "-5s", "TICKFLAKE_TTL is \"-5s\""),
            ("TICKFLAKE_TTL", "99ms", "100ms to 1d"),
            ("TICKFLAKE_TTL", "redis://:hunter2@db", "TICKFLAKE_TTL is \"redis://:***@db\""),
            ("TICKFLAKE_POOL", "", "TICKFLAKE_POOL is empty"),
            ("TICKFLAKE_POOL", "redis://:hunter2@db", "\"redis://:***@db\" is a URL"),
        ] {
            let mut command = sandbox.command(&Vec::from_iter(line.split(' ')));
            Ran::from(command.env(name, value).output().unwrap()).fails(2, expected);
        }
    }
    assert!(!sandbox.path().join("ids").exists());
}

#[test]
#[ignore = "needs redis-server"]
fn a_new_pool_says_why_it_waits() {
    let server = RedisServer::start();
    let ran = on(&server, "next --ttl 2s");
    assert!(ran.stderr.contains("waiting") && ran.stderr.contains("it is new"), "{ran:?}");
    assert_eq!(ran.ok().lines().count(), 1);

    server.flush();
    on(&server, "pool create").fails(0, "it opens in 1");
    on(&server, "next --claim-timeout 1s").fails(1, "it is new");
    assert!(on(&server, "pool status").ok().contains("wait    1"));
    on(&server, "pool create --assume-unused").fails(0, "it opens in");
    on(&server, "pool status --assume-unused").fails(2, "is for create");
}

#[test]
#[ignore = "needs redis-server"]
fn the_status_shows_a_holder_until_a_signal_ends_it() {
    let (server, sandbox) = (RedisServer::start(), Sandbox::new());
    on(&server, "pool create --assume-unused").ok();
    let mut next = sandbox.command(&["next", "-n", "1000000000", "--node", "77"]);
    let mut holder = next.env("TICKFLAKE_STORE_URL", server.url()).spawn().unwrap();
    let mut ids = BufReader::new(holder.stdout.take().unwrap()).lines();
    ids.next().unwrap().unwrap();

    let status = on(&server, "pool status").ok();
    signal(holder.id(), "TERM");
    holder.wait().unwrap();
    let row: Vec<_> = status.lines().last().unwrap().split_whitespace().collect();
    assert_eq!([row[0], row[3]], ["77", &holder.id().to_string()], "{status}");
    assert!(status.contains("skew") && status.contains("wait    none") && row.len() == 5);
    assert!(on(&server, "pool status").ok().contains("held    0"));
}

#[test]
#[ignore = "needs redis-server"]
fn loss_detection_can_be_turned_off() {
    let server = RedisServer::start();
    server.ok("ACL SETUSER default -info");
    on(&server, "next").fails(1, "+info");
    on(&server, "pool create --assume-unused --no-loss-detection").ok();
    assert_eq!(on(&server, "next --no-loss-detection").ok().lines().count(), 1);
}

#[test]
#[ignore = "needs redis-server"]
fn a_silent_server_is_reported_while_waiting_and_after() {
    let server = RedisServer::start();
    server.pause();
    on(&server, "pool status").fails(1, "trying for up to 3s");
}

#[test]
fn a_flag_wins_over_the_variable_and_only_lock_reads_rediss() {
    let sandbox = Sandbox::new();
    let with = |name, value, args: &[&str]| {
        Ran::from(sandbox.command(args).env(name, value).output().unwrap())
    };
    for flag in ["--state-dir=ids", "--local"] {
        assert_eq!(with("TICKFLAKE_STORE_URL", "", &["next", flag]).ok().lines().count(), 1);
    }
    with("TICKFLAKE_STORE_URL", "", &["next"]).fails(2, "TICKFLAKE_STORE_URL is empty");
    with("TICKFLAKE_REDIS_URL", "redis://x", &["next"]).fails(2, "only `lock` reads");
    run(&["next", "--redis", "redis://x"]).fails(2, "--redis");
    run(&["next", "--local", "--no-loss-detection"]).fails(2, "only for Redis");
}

#[test]
fn no_message_shows_a_password() {
    let url = format!("redis://:hunter2@127.0.0.1:{}", free_port());
    let lines = [
        "next",
        "next --help",
        "next URL",
        "next --layout URL",
        "next --redis URL",
        "next --store URL --store URL",
        "next --store URL/x",
        "next --rediss=URL",
        "pool URL",
        "pool status URL",
        "lock --timeout 0 job -- true",
        "lock job URL -- true",
        "URL",
    ];
    for line in lines {
        let (sandbox, line) = (Sandbox::new(), line.replace("URL", &url));
        let mut command = sandbox.command(&line.split(' ').collect::<Vec<_>>());
        command.env("TICKFLAKE_STORE_URL", &url);
        let ran = Ran::from(command.env("TICKFLAKE_REDIS_URL", &url).output().unwrap());
        let said = ran.stdout + &ran.stderr;
        assert!(!said.is_empty() && !said.contains("hunter2"), "{line}: {said}");
    }
}
