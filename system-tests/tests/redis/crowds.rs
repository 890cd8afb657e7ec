//! Starting in a storm, and holding many nodes.

use std::{collections::BTreeSet, thread};

use tickflake::{Layout, redis::RedisStore};

use crate::support::*;
use system_tests::crowd;
use testkit::{proxy::Proxy, redis::RedisServer};

const KEY: &str = "tickflake:pool:default";

#[test]
#[ignore = "needs redis-server"]
fn a_build_for_every_node_at_once_gives_each_its_own() {
    let server = RedisServer::start();
    let store = created(&server.url(), secs(15));
    crowd::assert_all_get_a_node(|| member(&store));
}

#[test]
#[ignore = "needs redis-server"]
fn a_build_rides_out_a_restart() {
    let mut server = RedisServer::start();
    let store = RedisStore::new(server.url()).unwrap().ttl(secs(2));

    // With a timeout that was set, even if Redis has never answered.
    server.stop();
    let builder = member(&store).claim_timeout(secs(60));
    let build = thread::spawn(move || builder.build());
    thread::sleep(ms(400));
    server.restart();
    wait_until("the build is waiting for the new pool", || server.command(&["DBSIZE"]) == "2");
    server.stop();
    thread::sleep(ms(400));
    server.restart();
    build.join().unwrap().unwrap().next_id().unwrap();
}

#[test]
#[ignore = "needs redis-server"]
fn a_build_without_a_timeout_rides_out_silence_from_a_server_that_has_answered() {
    let server = RedisServer::start();
    created(&server.url(), secs(60));
    let proxy = Proxy::to(server.port());
    // One more than a request has attempts.
    proxy.lose_replies(4);
    member(&RedisStore::new(proxy.url()).unwrap().ttl(secs(60))).build().unwrap();
    assert_eq!(proxy.replies_to_lose(), 0);
}

#[test]
#[ignore = "needs redis-server"]
fn a_span_has_one_connection_replaces_a_lost_node_and_shares_its_pool() {
    let server = RedisServer::start();
    let store = created(&server.url(), secs(6));
    let before = member(&store).node(5).build().unwrap();
    let span = member(&store).nodes(0..65).node_span(64).build().unwrap();
    let after = member(&store).nodes(0..66).build().unwrap();
    assert_eq!((held(&store), after.status().node()), (Vec::from_iter(0..66), Some(65)));
    // One for each generator, and the one that asks.
    wait_until("three are connected", || server.command(&["CLIENT", "LIST"]).lines().count() == 4);
    assert_eq!(server.command(&["HKEYS", KEY]).matches("write:").count(), 66);

    // The only node that the span can move to.
    before.close().unwrap();
    let far_ms = now_ms() + 600_000;
    server.command(&["HSET", KEY, "node:0", &format!("{far_ms} {far_ms} successor 0 1 host")]);
    wait_until("the node is replaced", || span.status().nodes().contains(&5));
    await_renewal(&span, secs(6));

    let take = |ids: &tickflake::Generator| [(); 1000].map(|()| ids.next_id().unwrap());
    let ids = [&after, &span].map(take);
    assert!(ids[1].iter().all(|&id| Layout::TWITTER.decode(id).unwrap().node() != 0));
    assert_eq!(ids.iter().flatten().collect::<BTreeSet<_>>().len(), 2000);
    span.close().unwrap();
    assert_eq!(held(&store), [0, 65]);
}
