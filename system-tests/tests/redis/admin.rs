//! Listing and deleting pools.

use std::{sync::Barrier, thread};

use tickflake::{
    ErrorKind, Layout, ManualClock, Store,
    redis::{Lock, RedisStore},
};

use crate::{
    access::documented_rule,
    support::*,
    topology::{cluster, id},
};
use testkit::redis::RedisServer;

fn create(store: &RedisStore, name: &str) {
    assert!(
        store.clone().pool(name).separate(true).create_assuming_unused(Layout::TWITTER).unwrap()
    );
}

#[test]
#[ignore = "needs redis-server"]
fn pools_are_listed_in_order_from_among_many_keys() {
    let server = RedisServer::start();
    let store = RedisStore::new(server.url()).unwrap();
    assert_eq!(store.list().unwrap(), [""; 0]);
    let names = ["* é\n", "orders", "tickflake:pool:users"];
    names.iter().rev().for_each(|name| create(&store, name));
    Lock::new(server.url(), "job").unwrap().try_lock().unwrap().release().unwrap();
    server.command(&["EVAL", "for n = 1, 20000 do redis.call('SET', n, n) end", "0"]);
    assert_eq!(server.command(&["DBSIZE"]), "20005");
    assert_eq!(store.list().unwrap(), names);

    server.ok(&format!("ACL SETUSER ids on >secret {}", documented_rule()));
    let restricted = RedisStore::new(format!("redis://ids:secret@{}", server.address())).unwrap();
    fails(restricted.list(), ErrorKind::StoreDenied, &["+scan"]);
    create(&restricted, "default");
    assert!(restricted.delete().unwrap());
    server.ok("ACL SETUSER ids +scan");
    assert_eq!(restricted.list().unwrap(), names);
}

#[test]
#[ignore = "needs redis-server"]
fn the_pools_of_every_primary_in_a_cluster_are_listed() {
    let [owner, other, replica] = cluster();
    let slot = owner.command(&["CLUSTER", "KEYSLOT", "tickflake:pool:users"]);
    for node in [&other, &owner, &replica] {
        node.command(&["CLUSTER", "SETSLOT", &slot, "NODE", &id(&other)]);
    }
    let store = RedisStore::new(replica.url()).unwrap();
    let on_owner = RedisStore::new(owner.url()).unwrap();
    ["orders", "users"].iter().for_each(|name| create(&on_owner, name));
    assert_eq!([&owner, &other].map(|node| node.command(&["DBSIZE"])), ["2", "1"]);
    assert_eq!(store.list().unwrap(), ["orders", "users"]);
}

#[test]
#[ignore = "needs redis-server"]
fn a_pool_is_deleted_only_once_every_range_has_ended() {
    let mut server = RedisServer::start();
    // Its settings play no part.
    let admin = RedisStore::new(server.url()).unwrap();
    assert!(!admin.delete().unwrap());
    assert_eq!(server.command(&["DBSIZE"]), "0");

    let store = created(&server.url(), secs(600));
    let ids = member(&store).build().unwrap();
    fails(admin.delete(), ErrorKind::PoolInUse, &["1 node is held"]);
    ids.close().unwrap();
    wait_until("it is deleted", || admin.delete().is_ok_and(|deleted| deleted));
    assert_eq!(server.command(&["DBSIZE"]), "0");

    // A holder that ran ahead has used time that is still to come.
    store.create_assuming_unused(Layout::TWITTER).unwrap();
    server.save();
    let ahead = member(&store).clock(ManualClock::new(now_ms() + 200_000)).build().unwrap();
    ahead.next_id().unwrap();
    ahead.close().unwrap();
    assert!(fails(admin.delete(), ErrorKind::PoolInUse, &[]).retry_after().unwrap() > secs(100));

    // The snapshot shows no holder, which must not be believed.
    server.restart();
    assert!(fails(admin.delete(), ErrorKind::PoolInUse, &[]).retry_after().unwrap() > secs(600));
    assert_eq!(store.status().unwrap().unwrap().ttl(), secs(600));
}

#[test]
#[ignore = "needs redis-server"]
fn of_a_claim_and_a_deletion_that_race_exactly_one_wins() {
    let server = RedisServer::start();
    for _ in 0..50 {
        server.flush();
        let (store, start) = (created(&server.url(), secs(600)).must_exist(true), Barrier::new(2));
        let (claimed, deleted) = thread::scope(|scope| {
            let claim = scope.spawn(|| (start.wait(), member(&store).build()).1);
            let deleted = (start.wait(), store.delete()).1;
            (claim.join().unwrap(), deleted)
        });
        match claimed {
            Ok(_) => fails(deleted, ErrorKind::PoolInUse, &[]),
            Err(_) => (assert!(deleted.unwrap()), fails(claimed, ErrorKind::PoolMissing, &[])).1,
        };
    }
}

#[test]
#[ignore = "needs redis-server"]
fn a_holder_puts_back_a_record_that_is_on_another_primary_of_its_cluster() {
    let [owner, other, replica] = cluster();
    let slot = owner.command(&["CLUSTER", "KEYSLOT", "tickflake:main"]);
    for node in [&other, &owner, &replica] {
        node.command(&["CLUSTER", "SETSLOT", &slot, "NODE", &id(&other)]);
    }
    let store = created(&owner.url(), secs(10));
    let ids = member(&store).build().unwrap();
    assert_eq!(other.command(&["DEL", "tickflake:main"]), "1");
    wait_until("it is back", || other.command(&["EXISTS", "tickflake:main"]) == "1");
    fails(member(&store.pool("second")).build(), ErrorKind::PoolMismatch, &["\"default\""]);
    assert_eq!((ids.status().store_errors(), ids.status().leases_lost()), (0, 0));
}
