//! A backfill's claim on its node, on both kinds of server.

use system_tests::members::{created, member};
use testkit::{postgres::PostgresServer, redis::RedisServer};
use tickflake::{Backfill, Layout};

pub(crate) fn a_server_gives_a_backfill_only_a_node_that_it_has_never_granted() {
    let (redis, postgres) = (RedisServer::start(), PostgresServer::start());
    for url in [redis.url(), postgres.url()] {
        let store = created(&url, "backfills", 3);
        let backfill = |node| Backfill::new(Layout::TWITTER, node, store.clone());
        member(&store).node(1).build().unwrap().next_id().unwrap();
        backfill(2).unwrap().id_at(1_600_000_000_000).unwrap();
        for node in [1, 2] {
            let error = backfill(node).unwrap_err().to_string();
            assert!(error.contains("has been used"), "{error}");
        }
    }
}
