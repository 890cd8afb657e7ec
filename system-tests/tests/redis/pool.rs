//! The pool's rules, on a server that stays well.

use std::{thread, time::Instant};

use tickflake::{ErrorKind, Layout, ManualClock, Store, redis::RedisStore};

use crate::support::*;
use testkit::redis::RedisServer;

const KEY: &str = "tickflake:pool:default";

fn writes(server: &RedisServer) -> String {
    let info = server.command(&["INFO", "persistence"]);
    info.lines().find(|line| line.starts_with("rdb_changes_since_last_save")).unwrap().to_owned()
}

#[test]
#[ignore = "needs redis-server"]
fn a_new_pool_waits_out_a_ttl_and_the_margin() {
    let server = RedisServer::start();
    let store = RedisStore::new(server.url()).unwrap().ttl(secs(1));
    assert!(store.status().unwrap().is_none());
    assert_eq!(server.command(&["DBSIZE"]), "0");

    let began = Instant::now();
    let hasty = member(&store).claim_timeout(ms(0)).build();
    let error = fails(hasty, ErrorKind::LeaseNotStarted, &["it is new"]);
    assert!(error.retry_after().unwrap() <= secs(2));

    // It is too late to vouch for the pool.
    assert!(!store.create_assuming_unused(Layout::TWITTER).unwrap());
    member(&store).build().unwrap().next_id().unwrap();
    assert!(began.elapsed() >= ms(1_999));
}

#[test]
#[ignore = "needs redis-server"]
fn a_created_pool_grants_at_once_and_creating_again_changes_nothing() {
    let server = RedisServer::start();
    let store = RedisStore::new(server.url()).unwrap().ttl(secs(600));
    assert!(store.create_assuming_unused(Layout::TWITTER).unwrap());
    let _ids = member(&store).claim_timeout(secs(5)).build().unwrap();

    let before = writes(&server);
    assert!(!store.create_assuming_unused(Layout::TWITTER).unwrap());
    assert_eq!(writes(&server), before);
}

#[test]
#[ignore = "needs redis-server"]
fn a_full_pool_is_an_error_after_the_claim_timeout() {
    let server = RedisServer::start();
    let store = created(&server.url(), secs(60));
    let build = || member(&store).nodes(1022..).claim_timeout(ms(300)).build();
    let holders = [build().unwrap(), build().unwrap()];

    let began = Instant::now();
    fails(build(), ErrorKind::NoFreeNode, &["1022 to 1023", "300ms"]);
    assert!(began.elapsed() >= ms(300));

    let freed = holders[1].status().node();
    holders[1].close().unwrap();
    wait_until("the node is free", || held(&store) == holders[0].status().nodes());
    assert_eq!(build().unwrap().status().node(), freed);
}

#[test]
#[ignore = "needs redis-server"]
fn two_thousand_claims_and_closes_leak_no_node() {
    let server = RedisServer::start();
    let store = created(&server.url(), secs(600));
    let mut ids: Vec<_> =
        (0..2_000).map(|_| member(&store).build().unwrap().next_id().unwrap()).collect();
    ids.sort();
    ids.dedup();
    assert_eq!(ids.len(), 2_000);
    assert_eq!(held(&store), [0; 0]);
    assert!(!server.command(&["HKEYS", KEY]).contains("write:"));
}

#[test]
#[ignore = "needs redis-server"]
fn another_layout_or_ttl_is_refused_showing_both() {
    let server = RedisServer::start();
    let store = created(&server.url(), secs(15));
    let other_epoch = "time:41,datacenter:5,worker:5,sequence:12,epoch=1577836800000";
    let differences =
        [(other_epoch.parse().unwrap(), "not the epoch 2020-01-01"), (Layout::WIDE, "node:4")];
    for (layout, difference) in differences {
        let both = [&*Layout::TWITTER.to_string(), difference];
        fails(member(&store).layout(layout).build(), ErrorKind::PoolMismatch, &both);
        fails(store.create_assuming_unused(layout), ErrorKind::PoolMismatch, &both);
    }
    fails(member(&store.ttl(secs(9))).build(), ErrorKind::PoolMismatch, &["15s", "9s"]);
}

#[test]
#[ignore = "needs redis-server"]
fn two_pools_in_one_process_both_stay_renewed() {
    let server = RedisServer::start();
    let stores = ["orders", "users {'\"\n é"].map(|name| {
        let store = RedisStore::new(server.url()).unwrap().pool(name).separate(true).ttl(secs(5));
        assert!(store.create_assuming_unused(Layout::TWITTER).unwrap());
        store
    });
    let generators = stores.each_ref().map(|store| member(store).build().unwrap());
    for _ in 0..16 {
        thread::sleep(ms(500));
        assert!(generators.iter().all(|ids| ids.status().is_ready()));
    }
    for (store, ids) in stores.iter().zip(&generators) {
        assert_eq!(held(store), ids.status().nodes());
    }
}

#[test]
#[ignore = "needs redis-server"]
fn a_claim_passes_over_a_node_that_starts_in_the_future() {
    let server = RedisServer::start();
    let store = created(&server.url(), secs(600));
    let ahead = member(&store).node(0).clock(ManualClock::new(now_ms() + 200_000)).build().unwrap();
    ahead.next_id().unwrap();
    ahead.close().unwrap();

    assert_eq!(member(&store).nodes(0..2).build().unwrap().status().node(), Some(1));
    let pinned = member(&store).node(0).claim_timeout(secs(1));
    let error = fails(pinned.clone().build(), ErrorKind::LeaseNotStarted, &["node 0"]);
    assert!(error.retry_after().unwrap() > secs(100));
    assert_eq!(held(&store), [0; 0]);
    pinned.max_lead(secs(250)).build().unwrap().next_id().unwrap();
}

#[test]
#[ignore = "needs redis-server"]
fn a_vast_layout_is_searched_quickly_and_its_nodes_stay_exact() {
    let server = RedisServer::start();
    let layout = format!("time:7,node:55,sequence:1,epoch={},tick=1s", now_ms() - 9_000);
    let layout: Layout = layout.parse().unwrap();
    let store = RedisStore::new(server.url()).unwrap();
    store.create_assuming_unused(layout).unwrap();

    // Odd numbers this large do not fit a double.
    let first = (1 << 54) + 1;
    let taken = format!("0 {} someone 0 1 host", now_ms() + 600_000);
    let fields: Vec<_> = (first..first + 300).map(|node: u64| format!("node:{node}")).collect();
    let pairs = fields.iter().flat_map(|field| [field.as_str(), &taken]);
    server.command(&["HSET", KEY].into_iter().chain(pairs).collect::<Vec<_>>());
    let ids = member(&store).layout(layout).nodes(first..=first + 300).build().unwrap();
    assert_eq!(ids.status().node(), Some(first + 300));
    member(&store).layout(layout).build().unwrap();

    let behind = member(&store).layout(layout).clock(ManualClock::new(layout.epoch_unix_ms()));
    fails(behind.claim_timeout(secs(1)).build(), ErrorKind::LeaseNotStarted, &["is reserved"]);
}

#[test]
#[ignore = "needs redis-server"]
fn the_status_shows_each_holder() {
    let server = RedisServer::start();
    let store = created(&server.url(), secs(600));
    let _ahead = member(&store).node(9).clock(ManualClock::new(now_ms() + 60_000)).build().unwrap();
    let _ids = member(&store).field("datacenter", 3).build().unwrap();

    let status = RedisStore::new(server.url()).unwrap().status().unwrap().unwrap();
    assert_eq!((status.layout(), status.ttl(), status.wait()), (Layout::TWITTER, secs(600), ms(0)));
    assert!(status.clock_skew_ms().abs() < 5_000);
    let [ahead, other] = status.holders() else { panic!("{status:?}") };
    assert_eq!((ahead.node(), other.node() / 32, other.pid()), (9, 3, std::process::id()));
    assert!((55_000..=60_000).contains(&ahead.clock_skew_ms()));
    assert!(other.time_left() > secs(500) && !other.host().is_empty());
}

#[test]
#[ignore = "needs redis-server"]
fn the_stored_format_is_pinned() {
    let server = RedisServer::start();
    let layout = "time:41,datacenter:5,worker:5,sequence:12,epoch=1288834974657,tick=1ms";
    let info = server.command(&["INFO", "replication"]);
    let id = info.lines().find_map(|line| line.strip_prefix("master_replid:")).unwrap();
    server.command(&["HSET", KEY, "format", "1", "layout", layout, "ttl", "600000", "server", id]);
    server.command(&["HSET", KEY, "floor", "5", "node:0", "5 99999999999999 ab -3 7 some host"]);
    server.command(&["HSET", KEY, "node:1", "5 1700000000000 cd 0 8 other", "owner:cd", "1"]);

    let store = RedisStore::new(server.url()).unwrap().ttl(secs(600));
    let ids = member(&store).nodes(0..2).build().unwrap();
    assert_eq!(store.status().unwrap().unwrap().holders()[0].host(), "some host");
    let record = server.command(&["HGET", KEY, "node:1"]);
    let words: Vec<_> = record.split(' ').collect();
    assert_eq!((words[0], words[2].len()), ("1700000000000", 32));
    assert_eq!(server.command(&["HGET", KEY, "write:1"])[32..], format!(" {record}"));

    let last_ms = Layout::TWITTER.decode(ids.next_id().unwrap()).unwrap().unix_ms();
    ids.close().unwrap();
    assert_eq!(server.command(&["HGET", KEY, "node:1"]), format!("{} {} -", words[0], last_ms + 1));
    assert_eq!(server.command(&["HLEN", KEY]), "8");

    server.command(&["HSET", KEY, "server", "another"]);
    assert!(member(&store).claim_timeout(ms(0)).build().is_err());
    assert_eq!(server.command(&["HGET", KEY, "abandoned:0"]), "99999999999999");
    assert_eq!([server.command(&["TTL", KEY]), server.command(&["DBSIZE"])], ["-1", "2"]);
}

#[test]
#[ignore = "needs redis-server"]
fn a_damaged_or_foreign_key_is_an_error_and_is_left_alone() {
    let server = RedisServer::start();
    let damages: [&[&[&str]]; 5] = [
        &[&["HSET", KEY, "format", "2"]],
        &[&["HSET", KEY, "floor", "soon"]],
        &[&["HSET", KEY, "node:0", "12"]],
        &[&["DEL", KEY], &["HSET", KEY, "somebody", "else's"]],
        &[&["SET", KEY, "text"]],
    ];
    for damage in damages {
        server.flush();
        let store = created(&server.url(), secs(15));
        for command in damage {
            server.command(command);
        }
        let before = writes(&server);
        fails(member(&store).build(), ErrorKind::StoreDamaged, &["pool \"default\""]);
        fails(store.status(), ErrorKind::StoreDamaged, &[]);
        assert_eq!(writes(&server), before);
    }
}

#[test]
fn settings_out_of_range_are_refused_before_connecting() {
    let store = RedisStore::new(format!("redis://127.0.0.1:{}", testkit::free_port()));
    let store = store.unwrap();
    let refused = |store, words| fails(member(&store).build(), ErrorKind::InvalidConfig, words);
    refused(store.clone().ttl(ms(99)), &["99ms", "100ms"]);
    refused(store.clone().pool(""), &["1 to 512"]);
    refused(store.pool("x".repeat(513)), &["513 bytes", "1 to 512"]);
}
