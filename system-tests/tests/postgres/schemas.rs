//! Which schema the tables go in, and how members find them.

use std::{
    thread,
    time::{Duration, Instant},
};

use system_tests::{backends::*, members::*};
use testkit::{postgres::PostgresServer, wait_until};
use tickflake::{AnyStore, ErrorKind::*, Store, backend::Backend, postgres::PostgresBackend};

use crate::{backend, start, url_at, with_members_out};

fn schemas_with_pools(server: &PostgresServer) -> String {
    server.sql("SELECT schemaname FROM pg_tables WHERE tablename = 'tickflake_pools' ORDER BY 1")
}

#[test]
#[ignore = "needs postgresql"]
fn another_search_path_makes_no_second_pool() {
    let server = start("");
    let store = created(&url_at(server.port()), "paths", 15).must_exist(true);
    let holder = member(&store).node(0).build().unwrap();
    server.sql("CREATE SCHEMA app AUTHORIZATION ids");
    with_members_out(&server, "ALTER DATABASE postgres SET search_path = app");

    let newcomer = AnyStore::new(url_at(server.port())).unwrap().pool("paths");
    let refused = member(&newcomer).node(0).claim_timeout(Duration::ZERO).build().unwrap_err();
    assert_eq!(refused.kind(), NoFreeNode, "{refused}");
    let end = || Instant::now() + holder.status().lease_left().unwrap();
    let first_end = end();
    wait_until("the holder renews", || end() > first_end + Duration::from_secs(1));
    assert_eq!(
        (schemas_with_pools(&server), newcomer.list().unwrap()),
        ("tickflake".into(), vec!["paths".into()])
    );
}

#[test]
#[ignore = "needs postgresql"]
fn a_member_keeps_to_its_schema_and_a_newcomer_does_not_guess() {
    let server = start("");
    let at = |options: &str| PostgresBackend::new(url_at(server.port()) + options).unwrap();
    let running = at("");
    assert_eq!(value(&running, "p", "k"), None);
    insert(&running, "p", "k", "in ours");
    server.sql("CREATE SCHEMA a AUTHORIZATION ids");
    assert_eq!(value(&at("?schema=a"), "p", "k"), None);

    with_members_out(&server, "ALTER DATABASE postgres SET search_path = a");
    assert_eq!(value(&running, "p", "k").as_deref(), Some("in ours"));
    assert_refusal(&at("").read("p", None, deadline()).unwrap_err(), InvalidConfig, "?schema=NAME");
    assert_eq!(value(&at("?schema=a"), "p", "k"), None);

    server.sql("DROP TABLE tickflake.tickflake_pools");
    let refusal = || running.read("p", None, deadline()).unwrap_err().to_string();
    wait_until("it says where the pools are", || {
        refusal().contains("gone from the schema \"tickflake\"")
    });
    assert_eq!(schemas_with_pools(&server), "a");
}

#[test]
#[ignore = "needs postgresql"]
fn first_members_with_different_search_paths_make_one_table() {
    let server = start("");
    server.sql("CREATE SCHEMA a AUTHORIZATION ids; CREATE SCHEMA b AUTHORIZATION ids");
    server.sql("REVOKE CREATE ON DATABASE postgres FROM ids");
    thread::scope(|scope| {
        for schema in ["a", "b"].repeat(4) {
            let url = format!("{}?options=-csearch_path%3D{schema}", url_at(server.port()));
            scope.spawn(move || value(&PostgresBackend::new(url).unwrap(), "p", "k"));
        }
    });
    assert_eq!(schemas_with_pools(&server).lines().count(), 1);
}

#[test]
#[ignore = "needs postgresql"]
fn the_tables_go_on_the_path_if_our_schema_cannot_be_had() {
    let server = start("");
    server.sql(
        "CREATE USER tickflake SUPERUSER PASSWORD 'p'; REVOKE CREATE ON DATABASE postgres FROM ids",
    );
    let namesake = PostgresBackend::new(format!(
        "postgres://tickflake:p@127.0.0.1:{}/postgres",
        server.port()
    ));
    for backend in [backend(&server), namesake.unwrap()] {
        assert_eq!(value(&backend, "p", "k"), None);
        assert_eq!(schemas_with_pools(&server), "public");
        server.sql("DROP TABLE tickflake_pools, tickflake_pools_token");
    }
}

/// Prisma's URLs end in `?schema=public`, and other programs' URLs for the same database do not.
#[test]
#[ignore = "needs postgresql"]
fn a_url_that_names_the_default_schema_shares_the_pools_whoever_comes_first() {
    let server = start("");
    let at = |options: &str| PostgresBackend::new(url_at(server.port()) + options).unwrap();
    for (first, second, schema) in
        [("?schema=public", "", "public"), ("", "?schema=public", "tickflake")]
    {
        assert_eq!(value(&at(first), "p", "k"), None);
        insert(&at(first), "p", "k", "shared");
        assert_eq!(value(&at(second), "p", "k").as_deref(), Some("shared"));
        assert_eq!(schemas_with_pools(&server), schema);
        server.sql("DROP TABLE tickflake_pools, tickflake_pools_token");
    }
}

/// A member of release 0.1.1 makes such a table if its URL names `public`.
#[test]
#[ignore = "needs postgresql and Git's history"]
fn a_holder_stops_before_a_second_table_in_public_grants_its_node() {
    let server = start("");
    let holder = member(&created(&url_at(server.port()), "default", 2)).node(0).build().unwrap();
    let url = url_at(server.port()) + "?schema=public";
    let next = ["next", "--ttl=2s", "--node=0", "--claim-timeout=60s", "--store", &url];
    testkit::succeed(testkit::released_0_1_1().args(next));
    assert_eq!(schemas_with_pools(&server), "public\ntickflake");
    assert!(!holder.status().is_ready());
}
