//! The pool, when Redis or the way to it fails.

use std::{thread, time::Instant};

use tickflake::{ErrorKind, Generator, Store, redis::RedisStore};

use crate::support::*;
use testkit::{free_port, proxy::Proxy, redis::RedisServer};

#[test]
#[ignore = "needs redis-server"]
fn a_short_outage_goes_unnoticed_and_a_long_one_is_recovered_from() {
    let server = RedisServer::start();
    let ids = member(&created(&server.url(), secs(8))).build().unwrap();
    let mut last = ids.next_id().unwrap();
    let mut issue = || {
        thread::sleep(ms(10));
        ids.next_id().inspect(|&id| assert!(std::mem::replace(&mut last, id) < id))
    };

    server.pause();
    let paused = Instant::now();
    // Long enough to hold up a renewal.
    while paused.elapsed() < secs(2) {
        issue().unwrap();
    }
    server.resume();
    await_renewal(&ids, secs(8));
    assert_eq!(ids.status().faults(), 0);

    server.pause();
    wait_until("calls fail", || issue().is_err());
    wait_until("the cause is known", || ids.status().last_store_error().is_some());
    fails(issue(), ErrorKind::LeaseExpired, &["does not answer"]);
    assert!(!ids.status().is_ready());
    server.resume();
    wait_until("calls succeed", || issue().is_ok());
}

/// Loses the pool under a holder that is cut off, and so goes on with the lease that it has.
fn a_newcomer_starts_after_the_holder(lose: impl FnOnce(&mut RedisServer)) {
    let mut server = RedisServer::start();
    let store = created(&server.url(), secs(2));
    server.save();
    let proxy = Proxy::to(server.port());
    let holder = member(&RedisStore::new(proxy.url()).unwrap().ttl(secs(2))).build().unwrap();
    proxy.cut();
    lose(&mut server);
    assert_starts_after(lease_end_ms(&holder), member(&store).node(0));
    proxy.forget_connections();
}

#[test]
#[ignore = "needs redis-server"]
fn a_flush_repeats_nothing() {
    a_newcomer_starts_after_the_holder(|server| server.flush());
}

#[test]
#[ignore = "needs redis-server"]
fn a_restart_from_an_old_snapshot_repeats_nothing() {
    a_newcomer_starts_after_the_holder(|server| {
        server.restart();
        assert_eq!(server.command(&["HLEN", "tickflake:pool:default"]), "5");
    });
}

#[test]
#[ignore = "needs redis-server"]
fn an_eviction_repeats_nothing() {
    a_newcomer_starts_after_the_holder(|server| {
        server.ok("CONFIG SET maxmemory-policy allkeys-lru maxmemory 1");
        wait_until("the pool is evicted", || server.command(&["DBSIZE"]) == "0");
        server.ok("CONFIG SET maxmemory 0");
    });
}

#[test]
#[ignore = "needs redis-server"]
fn a_replica_promoted_while_behind_repeats_nothing() {
    let mut primary = RedisServer::with_config("repl-diskless-sync-delay 0");
    let link = Proxy::to(primary.port());
    let replica = RedisServer::with_config(&format!("replicaof 127.0.0.1 {}", link.port));
    wait_until("it replicates", || replica.command(&["ROLE"]).contains("connected"));
    let store = created(&primary.url(), secs(2));
    wait_until("it has the pool", || replica.command(&["DBSIZE"]) == "2");
    let successor = RedisStore::new(replica.url()).unwrap().ttl(secs(2));
    fails(member(&successor).build(), ErrorKind::StoreUnavailable, &["READONLY"]);

    link.cut();
    let holder = member(&store).build().unwrap();
    primary.stop();
    replica.ok("REPLICAOF NO ONE");
    assert_eq!(replica.command(&["HEXISTS", "tickflake:pool:default", "node:0"]), "0");
    assert_eq!(successor.status().unwrap().unwrap().wait(), secs(3));
    assert_starts_after(lease_end_ms(&holder), member(&successor).node(0));
}

#[test]
#[ignore = "needs redis-server"]
fn a_holder_in_touch_keeps_its_node_through_a_flush_and_a_restart() {
    let mut server = RedisServer::start();
    let store = created(&server.url(), secs(6));
    let ids = member(&store).node(5).build().unwrap();
    server.save();
    let losses: [fn(&mut RedisServer); 2] = [|server| server.flush(), RedisServer::restart];
    for lose in losses {
        lose(&mut server);
        wait_until("the holder resumes", || {
            ids.try_next_id().unwrap();
            held(&store) == [5]
        });
        // Newcomers are still waiting, so this was no fresh claim.
        assert!(!store.status().unwrap().unwrap().wait().is_zero());
    }
}

#[test]
#[ignore = "needs redis-server"]
fn a_holder_that_cannot_resume_claims_again() {
    let server = RedisServer::start();
    let ids = member(&created(&server.url(), ms(500))).build().unwrap();
    let before = ids.next_id().unwrap();
    server.flush();
    wait_until("the lease runs out", || !ids.status().is_ready());
    wait_until("it has a new one", || ids.next_id().is_ok_and(|after| after > before));
}

#[test]
#[ignore = "needs redis-server"]
fn full_memory_stops_newcomers_but_not_holders() {
    let server = RedisServer::start();
    let store = created(&server.url(), secs(3));
    let ids = member(&store).build().unwrap();
    server.ok("CONFIG SET maxmemory 1");

    fails(member(&store).build(), ErrorKind::StoreUnavailable, &["memory is full"]);
    await_renewal(&ids, secs(3));
    ids.close().unwrap();
    assert_eq!(held(&store), [0; 0]);
}

#[test]
#[ignore = "needs redis-server"]
fn a_claim_whose_reply_is_lost_takes_one_node() {
    let server = RedisServer::start();
    let store = created(&server.url(), secs(15));
    let proxy = Proxy::to(server.port());
    // The first request only looks at the pool. More are lost than one request has attempts.
    proxy.lose_replies_after(1, 5);
    let ids = member(&RedisStore::new(proxy.url()).unwrap()).node_span(2).build().unwrap();
    assert_eq!((proxy.replies_to_lose(), &*held(&store)), (0, ids.status().nodes()));
}

#[test]
#[ignore = "needs redis-server"]
fn a_connection_that_falls_silent_is_replaced_within_the_lease() {
    let server = RedisServer::start();
    let proxy = Proxy::to(server.port());
    let ids = member(&created(&proxy.url(), secs(8))).build().unwrap();
    proxy.forget_connections();
    for _ in 0..100 {
        thread::sleep(ms(100));
        assert!(ids.status().is_ready());
    }
    assert_eq!(ids.status().store_errors(), 0);
}

#[test]
#[ignore = "needs redis-server"]
fn a_connection_that_went_stale_costs_no_error() {
    let mut server = RedisServer::start();
    let ids = member(&created(&server.url(), secs(600))).build().unwrap();
    server.restart();
    ids.close().unwrap();
}

#[test]
#[ignore = "needs redis-server"]
fn a_dead_or_silent_server_is_an_error_without_a_retry_time() {
    let build = |url: &str| Generator::builder().store(RedisStore::new(url).unwrap()).build();
    let address = format!("127.0.0.1:{}", free_port());
    let error =
        fails(build(&format!("redis://{address}")), ErrorKind::StoreUnavailable, &[&address]);
    assert_eq!(error.retry_after(), None);

    let server = RedisServer::start();
    server.pause();
    let error = fails(build(&server.url()), ErrorKind::StoreUnavailable, &["does not answer"]);
    assert_eq!(error.retry_after(), None);
}
