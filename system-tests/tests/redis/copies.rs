//! Copies of a pool and of a member, and servers that move or are far away.

use std::collections::BTreeSet;

use system_tests::members::*;
use testkit::{redis::RedisServer, wait_until};
use tickflake::{AnyStore, Store};

use crate::support::secs;

fn url_at(port: u16) -> String {
    format!("redis://127.0.0.1:{port}")
}

#[test]
#[ignore = "needs redis-server"]
fn a_twin_stops_the_holder() {
    let server = RedisServer::start();
    assert_a_twin_stops_the_holder(&server.url(), |pool, node| {
        renew_as_twin_on_redis(&server, pool, node)
    });
}

#[test]
#[ignore = "needs redis-server"]
fn newcomers_to_a_promoted_replica_keep_off_the_old_primarys_holders() {
    let old = RedisServer::with_config("repl-diskless-sync-delay 0");
    let new = RedisServer::with_config(&format!("replicaof 127.0.0.1 {}", old.port()));
    wait_until("it replicates", || new.command(&["INFO"]).contains("master_link_status:up"));
    let holder =
        member(&created(&old.url(), "split", 3)).nodes(0..32).node_span(24).build().unwrap();
    let taken = holder.status().nodes().to_vec();
    let records = || new.command(&["HKEYS", "tickflake:pool:split"]).matches("node:").count();
    wait_until("it has the records", || records() == 24);
    new.ok("REPLICAOF NO ONE");

    // What is known of the holders outlasts a second loss.
    let copy = AnyStore::new(new.url()).unwrap().pool("split").ttl(secs(3));
    assert!(member(&copy).claim_timeout(secs(0)).build().is_err() && records() == 0);
    new.command(&["HSET", "tickflake:pool:split", "server", "another"]);
    assert_newcomers_keep_off(&copy, &taken);
    assert!(copy.status().unwrap().is_some());
}

#[test]
#[ignore = "needs redis-server"]
fn a_claim_picks_among_many_and_the_pool_stays_small() {
    let server = RedisServer::start();
    let store = created(&server.url(), "default", 15);
    let visit = |_| member(&store).build().unwrap().status().node().unwrap();
    let picks = BTreeSet::from_iter((0..600).map(visit));
    // A node whose last tick has not ended is passed over, which can add a record or two.
    assert!((110..=140).contains(&picks.len()), "{} nodes", picks.len());
}

#[test]
#[ignore = "needs redis-server"]
fn a_member_follows_a_name_that_has_moved() {
    let (old, new) = (RedisServer::start(), RedisServer::start());
    assert_follows_a_moved_name(url_at, old.port(), new.port());
}

#[test]
#[ignore = "needs redis-server"]
fn a_span_is_served_from_afar() {
    let server = RedisServer::start();
    assert_serves_a_span_from_afar(url_at, server.port());
}
