//! Through pgbouncer in transaction mode, where a session's state is of no use.

use tickflake::{
    ErrorKind::StoreDenied,
    Generator, Layout, PoolStore, Store,
    backend::{Backend, check},
    postgres::PostgresBackend,
};

use crate::{start, url_at};
use system_tests::{backends::*, crowd};
use testkit::{pgbouncer::Pgbouncer, postgres::PostgresServer};

fn before(server: &PostgresServer) -> Pgbouncer {
    crowd::allow_all_the_files_that_may_be_open();
    Pgbouncer::before(server, "ids", "hunter2/@")
}

fn through(pgbouncer: &Pgbouncer) -> PostgresBackend {
    PostgresBackend::new(url_at(pgbouncer.port())).unwrap()
}

#[test]
#[ignore = "needs postgresql and pgbouncer"]
fn the_backend_conforms_and_a_wrong_password_is_denied() {
    let server = start("");
    let pgbouncer = before(&server);
    check(&through(&pgbouncer)).unwrap();
    let stranger = PostgresBackend::new(url_at(pgbouncer.port()).replace("%2F", "x")).unwrap();
    assert_refusal(&stranger.read("p", None, deadline()).unwrap_err(), StoreDenied, "password");
}

#[test]
#[ignore = "needs postgresql and pgbouncer"]
fn a_search_path_that_another_client_left_behind_changes_nothing() {
    let server = start("");
    let pgbouncer = before(&server);
    let running = through(&pgbouncer);
    assert_eq!(value(&running, "p", "k"), None);
    insert(&running, "p", "k", "v");
    server.sql("CREATE SCHEMA other AUTHORIZATION ids");

    // The pooler has opened one connection so far, and all its clients share that.
    let psql = |sql| server.sql(&format!("\\c {}\n{sql}", url_at(pgbouncer.port())));
    psql("SET search_path = other");
    assert_eq!(psql("SHOW search_path"), "other");
    for backend in [running, through(&pgbouncer)] {
        assert_eq!(value(&backend, "p", "k").as_deref(), Some("v"));
    }
    assert_eq!(server.sql("SELECT count(*) FROM pg_tables WHERE schemaname = 'other'"), "0");
}

#[test]
#[ignore = "needs postgresql and pgbouncer"]
fn a_member_for_every_node_starts_at_once_each_on_its_own_connection() {
    let server = start("");
    let pgbouncer = before(&server);
    // So long that the unoptimised members' renewals leave the machine's cores to the claims.
    let store = || PoolStore::new(through(&pgbouncer)).ttl(PATIENCE);
    store().create_assuming_unused(Layout::TWITTER).unwrap();
    crowd::assert_all_get_a_node(|| Generator::builder().store(store()));
}
