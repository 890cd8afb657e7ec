//! What people do to a pool by mistake.

use std::time::Duration;

use tickflake::{ErrorKind, Generator, Layout, Store, redis::RedisStore};

use crate::support::*;
use testkit::redis::RedisServer;

const KEY: &str = "tickflake:pool:default";
const TTL: Duration = secs(6);

/// Makes `commands` one step, so that no renewal comes between them.
fn at_once(server: &RedisServer, commands: &[&[&str]]) {
    let mut redis = redis::Client::open(server.url()).unwrap().get_connection().unwrap();
    let mut batch = redis::pipe();
    for command in commands {
        batch.cmd(command[0]).arg(&command[1..]);
    }
    batch.atomic().exec(&mut redis).unwrap();
}

/// Flushes the pool, and has `remake` make the next one before any holder renews.
fn replace_pool<T>(server: &RedisServer, remake: impl FnOnce(RedisStore) -> T) -> T {
    let made = remake(RedisStore::new(format!("{}/1", server.url())).unwrap());
    server.ok("SWAPDB 0 1");
    made
}

/// Waits until `ids` stops, which must be well before the end of the range that it had.
fn assert_stops_early(ids: &Generator, end_ms: u64) -> tickflake::Error {
    wait_until("it stops", || !ids.status().is_ready());
    assert!(now_ms() + 1_000 < end_ms);
    ids.try_next_id().unwrap_err()
}

#[test]
#[ignore = "needs redis-server"]
fn a_holder_takes_older_data_on_the_same_server_for_a_loss() {
    let rollbacks: [&[&[&str]]; 2] = [
        &[&["SWAPDB", "0", "1"]],
        &[&["DEL", KEY], &["SELECT", "1"], &["COPY", KEY, KEY, "DB", "0"]],
    ];
    // The older data has the holder's own record, or is from before its claim.
    for (rollback, has_record) in rollbacks.into_iter().zip([true, false]) {
        let server = RedisServer::start();
        let store = created(&server.url(), TTL);
        let keep_copy = || server.command(&["COPY", KEY, KEY, "DB", "1", "REPLACE"]);
        keep_copy();
        let ids = member(&store).node(0).build().unwrap();
        if has_record {
            keep_copy();
        }
        await_renewal(&ids, TTL);
        // It renews too seldom to matter, like one that is cut off.
        server.command(&["HSET", KEY, "node:1", &format!("0 {} other 0 1 host", now_ms() + 6_000)]);
        let forgotten_end_ms = now_ms() + 5_000;

        at_once(&server, rollback);
        wait_until("claims wait", || {
            ids.try_next_id().unwrap();
            !store.status().unwrap().unwrap().wait().is_zero()
        });
        assert_eq!(held(&store), [0]);
        assert_starts_after(forgotten_end_ms, member(&store).node(1));
    }
}

#[test]
#[ignore = "needs redis-server"]
fn a_holder_stops_at_once_if_a_created_pool_gave_its_node_away() {
    let server = RedisServer::start();
    let ids = member(&created(&server.url(), TTL)).node(0).build().unwrap();
    let end_ms = lease_end_ms(&ids);
    let _usurper = replace_pool(&server, |store| {
        let store = store.ttl(TTL);
        store.create_assuming_unused(Layout::TWITTER).unwrap();
        member(&store).node(0).build().unwrap()
    });
    assert_stops_early(&ids, end_ms);
}

#[test]
#[ignore = "needs redis-server"]
fn a_holder_takes_back_a_pool_that_a_stranger_remade() {
    let server = RedisServer::start();
    let store = created(&server.url(), TTL);
    let ids = member(&store).node(3).build().unwrap();
    replace_pool(&server, |store| {
        let stray = member(&store.ttl(secs(3_600))).claim_timeout(ms(0));
        fails(stray.build(), ErrorKind::LeaseNotStarted, &[]);
    });
    wait_until("the holder resumes", || ids.try_next_id().map(|_| held(&store) == [3]).unwrap());
    let status = store.status().unwrap().unwrap();
    assert!(status.ttl() == TTL && !status.wait().is_zero() && status.wait() <= TTL + secs(1));
}

#[test]
#[ignore = "needs redis-server"]
fn a_holder_stops_at_once_if_the_strangers_pool_has_granted_anything() {
    let server = RedisServer::start();
    let ids = member(&created(&server.url(), TTL)).node(3).build().unwrap();
    let end_ms = lease_end_ms(&ids);
    replace_pool(&server, |store| {
        store.create_assuming_unused(Layout::TWITTER).unwrap();
        member(&store).build().unwrap().close().unwrap();
    });
    let error = assert_stops_early(&ids, end_ms);
    assert!(error.to_string().contains("15s"), "{error}");
    assert_eq!(server.command(&["HGET", KEY, "ttl"]), "15000");
}

#[test]
#[ignore = "needs redis-server"]
fn a_wait_after_a_loss_never_advises_creating_the_pool() {
    let mut server = RedisServer::start();
    let store = created(&server.url(), secs(60));
    server.save();
    let losses: [fn(&mut RedisServer); 2] = [|server| server.flush(), RedisServer::restart];
    for lose in losses {
        lose(&mut server);
        let hasty = member(&store).claim_timeout(ms(0)).build();
        let error = fails(hasty, ErrorKind::LeaseNotStarted, &["IDs start or resume in"]);
        assert!(!error.to_string().contains("create"), "{error}");
    }
}

#[test]
#[ignore = "needs redis-server"]
fn a_pool_that_must_exist_is_made_by_no_newcomer_but_survives_a_loss() {
    let server = RedisServer::start();
    let store = RedisStore::new(server.url()).unwrap().pool("strict").ttl(TTL).must_exist(true);
    assert!(store.create_assuming_unused(Layout::TWITTER).unwrap());
    let mistyped = member(&store.clone().pool("strikt")).claim_timeout(secs(600)).build();
    fails(mistyped, ErrorKind::PoolMissing, &["\"strikt\"", "has \"strict\"", "`must_exist`"]);
    assert_eq!(store.list().unwrap(), ["strict"]);

    let ids = member(&store).build().unwrap();
    server.flush();
    wait_until("the holder resumes", || {
        ids.try_next_id().map(|_| held(&store) == ids.status().nodes()).unwrap()
    });
}
