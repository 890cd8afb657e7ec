//! Servers as people have them: far away, several, read-only, or with an old certificate.

use std::{net::TcpListener, path::Path, time::Duration};

use system_tests::{backends::*, members::*};
use testkit::succeed;
use tickflake::{AnyStore, ErrorKind::*, Store, backend::Backend, postgres::PostgresBackend};

use crate::{backend, start, url_at};

#[test]
#[ignore = "needs postgresql"]
fn a_span_is_served_from_afar() {
    let server = start("");
    assert_serves_a_span_from_afar(url_at, server.port());
}

#[test]
#[ignore = "needs postgresql"]
fn a_silent_host_and_a_standby_are_passed_over() {
    let primary = start("");
    assert_eq!(value(&backend(&primary), "p", "k"), None);
    insert(&backend(&primary), "p", "k", "v");
    let (standby, silent) = (primary.standby(), TcpListener::bind("127.0.0.1:0").unwrap());
    let ports = [silent.local_addr().unwrap().port(), standby.port(), primary.port()];
    let url = format!(
        "postgresql+psycopg://ids:hunter2%2F%40@/postgres?host=127.0.0.1,127.0.0.1,localhost&port={}\
         &connect_timeout=2&target_session_attrs=primary&gssencmode=disable&connection_limit=1",
        ports.map(|port| port.to_string()).join(",")
    );
    assert_eq!(value(&PostgresBackend::new(url).unwrap(), "p", "k").as_deref(), Some("v"));
    silent.set_nonblocking(true).unwrap();
    silent.accept().expect("the silent host was tried");
}

#[test]
#[ignore = "needs postgresql"]
fn a_read_only_session_shows_the_status_and_grants_nothing() {
    let server = start("");
    let ids = member(&created(&url_at(server.port()), "default", 15)).build().unwrap();
    let url = url_at(server.port()) + "?options=-cdefault_transaction_read_only%3Don";
    let reader = AnyStore::new(url).unwrap();
    assert_eq!(held(&reader), ids.status().nodes());
    let refused = member(&reader).claim_timeout(Duration::ZERO).build().unwrap_err();
    assert_refusal(&refused, StoreUnavailable, "is read-only");

    server.sql("DELETE FROM tickflake_pools_token");
    assert!(reader.status().unwrap().is_some());
}

#[test]
#[ignore = "needs postgresql"]
fn a_member_that_may_not_read_the_list_of_databases_is_refused() {
    let server = start("");
    server.sql("REVOKE SELECT ON pg_database FROM public");
    let grant = "GRANT SELECT ON pg_catalog.pg_database";
    assert_refusal(&backend(&server).read("p", None, deadline()).unwrap_err(), StoreDenied, grant);
    server.sql(&format!("{grant} TO ids"));
    assert_eq!(value(&backend(&server), "p", "k"), None);
}

#[test]
#[ignore = "needs postgresql and openssl"]
fn a_version_1_certificate_is_named_with_a_remedy_that_works() {
    let server = start("");
    for step in [
        "req -new -nodes -newkey rsa:2048 -subj /CN=localhost -keyout data/server.key -out request",
        "x509 -req -in request -signkey data/server.key -out data/server.crt",
    ] {
        succeed(server.command(Path::new("openssl")).args(step.split(' ')));
    }
    let text = succeed(
        server.command(Path::new("openssl")).args("x509 -text -in data/server.crt".split(' ')),
    );
    server.write("data/postgresql.auto.conf", "ssl = on");
    server.stop("fast");
    server.resume();

    let read = |options| {
        PostgresBackend::new(url_at(server.port()) + options)?.read("p", None, deadline())
    };
    // OpenSSL 3.2 and later make version 3, which just works.
    match text.contains("Version: 1") {
        true => assert_refusal(&read("").unwrap_err(), InvalidConfig, "X.509 v1"),
        false => drop(read("").unwrap()),
    }
    read("?sslmode=disable").unwrap();
}
