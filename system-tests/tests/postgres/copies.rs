//! The ways in which an operator copies, renames and re-points a database.

use std::{thread, time::Duration};

use system_tests::{backends::*, members::*, witnesses::Witnesses};
use testkit::{postgres::PostgresServer, wait_until, warnings::warnings};
use tickflake::{AnyStore, Store, backend::Backend, postgres::PostgresBackend};

use crate::{backend, start, url_at, with_members_out};

fn url_of(server: &PostgresServer, database: &str) -> String {
    url_at(server.port()).strip_suffix("postgres").unwrap().to_owned() + database
}

#[test]
#[ignore = "needs postgresql"]
fn a_template_copy_renamed_into_place_is_a_loss() {
    let server = start("");
    server.sql("CREATE DATABASE shop OWNER ids");
    let mut witnesses = Witnesses::create(PostgresBackend::new(url_of(&server, "shop")).unwrap());
    with_members_out(&server, "CREATE DATABASE snap TEMPLATE shop OWNER ids");
    witnesses.claim();
    with_members_out(&server, "DROP DATABASE shop; ALTER DATABASE snap RENAME TO shop");
    witnesses.assert_no_duplicate();
    witnesses.assert_duplicates_without_the_signs();
}

/// The original comes back with its own token, its own file node and its own OID.
#[test]
#[ignore = "needs postgresql"]
fn a_database_or_a_table_that_is_renamed_away_and_back_is_a_loss() {
    let server = start("");
    server.sql("CREATE DATABASE shop OWNER ids");
    let backend = PostgresBackend::new(url_of(&server, "shop")).unwrap();
    let identity = || backend.read("p", None, deadline()).unwrap().identity().to_owned();
    let first = identity();
    server.sql(
        "ALTER DATABASE shop SET work_mem = '8MB';\n\\c shop\n\
         GRANT SELECT ON tickflake_pools TO public; VACUUM FREEZE ANALYZE",
    );
    assert_eq!(identity(), first, "none of that loses a write");

    with_members_out(
        &server,
        "ALTER DATABASE shop RENAME TO old; ALTER DATABASE old RENAME TO shop",
    );
    let second = identity();
    server.sql("\\c shop\nALTER TABLE tickflake_pools RENAME TO t; ALTER TABLE t RENAME TO tickflake_pools");
    let third = identity();
    assert!(first != second && second != third && third == identity());
}

#[test]
#[ignore = "needs postgresql"]
fn newcomers_to_a_second_primary_keep_off_the_first_ones_holders() {
    let old = start("wal_level = logical");
    let holder = member(&created(&url_at(old.port()), "split", 3)).nodes(0..32).node_span(24);
    let holder = holder.build().unwrap();
    let taken = holder.status().nodes().to_vec();

    let promoted = old.standby();
    assert_eq!(promoted.sql("SELECT pg_promote()"), "t");
    let restored = start("");
    restored.sql(&old.dump(&[]));
    let subscriber = start("");
    subscriber.sql(&old.dump(&["--schema-only"]));
    old.sql("CREATE PUBLICATION everything FOR ALL TABLES");
    subscriber
        .sql(&format!("CREATE SUBSCRIPTION s CONNECTION '{}' PUBLICATION everything", old.url()));
    wait_until("it has the rows", || {
        subscriber.sql("SELECT count(*) FROM tickflake_pools") == "26"
    });
    subscriber.sql("DROP SUBSCRIPTION s");

    thread::scope(|scope| {
        for new in [&promoted, &restored, &subscriber] {
            let copy = AnyStore::new(url_at(new.port()))
                .unwrap()
                .pool("split")
                .ttl(Duration::from_secs(3));
            assert!(!copy.status().unwrap().unwrap().wait().is_zero(), "a copy counts as a loss");
            let taken = &taken;
            scope.spawn(move || assert_newcomers_keep_off(&copy, taken));
        }
    });
    wait_until("the old server still grants", || holder.status().is_ready());
}

#[test]
#[ignore = "needs postgresql"]
fn a_primary_whose_synchronous_standby_is_promoted_grants_no_more() {
    let old = start("");
    let holder = member(&created(&url_at(old.port()), "sync", 3)).build().unwrap();
    let standby = old.standby();
    old.sql("ALTER SYSTEM SET synchronous_standby_names = '*'; SELECT pg_reload_conf()");
    wait_until("it is synchronous", || {
        old.sql("SELECT sync_state FROM pg_stat_replication") == "sync"
    });
    assert_eq!(standby.sql("SELECT pg_promote()"), "t");

    wait_until("the holder stops", || !holder.status().is_ready());
    let errors = holder.status().store_errors();
    wait_until("it has tried again", || holder.status().store_errors() > errors + 1);
    assert!(old.is_running() && !holder.status().is_ready());
}

#[test]
#[ignore = "needs postgresql"]
fn a_member_follows_a_name_that_has_moved() {
    let (old, new) = (start(""), start(""));
    assert_follows_a_moved_name(url_at, old.port(), new.port());
}

#[test]
#[ignore = "needs postgresql"]
fn a_connection_that_cannot_be_replaced_is_kept() {
    warnings(&[]);
    let server = start("");
    let ids = member(&created(&url_at(server.port()), "rotated", 15)).build().unwrap();
    server.sql("ALTER USER ids PASSWORD 'another'");
    let port = server.port().to_string();
    wait_until("it tries", || warnings(&["keeps its old one", &port, "password"]) == 1);
    assert!(ids.status().is_ready() && ids.status().store_errors() == 0);
    ids.close().unwrap();
}

#[test]
#[ignore = "needs postgresql"]
fn a_twin_stops_the_holder() {
    let server = start("");
    let backend = backend(&server);
    assert_a_twin_stops_the_holder(&url_at(server.port()), |pool, node| {
        renew_as_twin(&backend, pool, node)
    });
}
