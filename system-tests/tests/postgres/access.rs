//! URLs, passwords, sockets, TLS, deadlines and connections.

use std::{
    thread,
    time::{Duration, Instant},
};

use tickflake::{Error, ErrorKind::*, backend::Backend, postgres::PostgresBackend};

use crate::{backend, start, url_at};
use system_tests::{backends::*, certificates};
use testkit::free_port;

fn read(url: &str) -> Result<(), Error> {
    let backend = PostgresBackend::new(url)?;
    assert!(!format!("{backend:?}").contains("hunter2"));
    backend.read("p", None, deadline()).map(drop)
}

#[test]
fn a_bad_url_is_refused_without_being_shown() {
    let long = format!("postgres://u:hunter2@h/{}", "d".repeat(9000));
    let long_table = format!("postgres://h?table={}", "t".repeat(58));
    for (url, words) in [
        ("mysql://u:hunter2@h/d", "postgres://"),
        ("host=h password=hunter2", "postgres://"),
        ("postgres://u:hunter2@h/d?sslmod=require", r#"unknown option, "sslmod""#),
        ("postgres://u:hunter2@h/d?sslaccept=maybe", r#""sslaccept" is not supported"#),
        ("postgres://u:hunter2@h/d?gssencmode=require", r#""gssencmode" is not supported"#),
        ("postgres://u:hunter2@h/d?sslcrl=f", "sslcrl has no effect"),
        ("postgres://h/d?sslpassword=hunter2", r#""sslpassword" is not supported"#),
        ("postgres://u:12?hunter2=x@h/d", "%3F"),
        ("postgres://h/d?target_session_attrs=standby", "needs the primary"),
        ("postgres:///d?host=a,b,c&port=1,2", "same number of servers"),
        ("postgres://u:hunter2/d", "bad port"),
        ("postgres://u:p@hunter2@h/d", "%40"),
        ("postgres://u:1/hunter2@h/d", "%2F"),
        ("postgres://u:p?hunter2@h/d", "%3F"),
        ("postgres://h/d?password=p&hunter2=x", "unknown option"),
        ("postgres://h;user=u;password=hunter2", "options start with ?"),
        ("postgres://h/d?sslmode=hunter2", "verify-full"),
        ("postgres://h/d?sslmode=verify-ca", "needs sslrootcert"),
        ("postgres://h/d?sslcert=f", "go together"),
        ("postgres://h/d?schema=a%00", "control character"),
        (&long_table, "1 to 57 bytes, not 58"),
        (&long, "over 8192"),
    ] {
        assert_refusal(&PostgresBackend::new(url).unwrap_err(), InvalidConfig, words);
    }
}

#[test]
fn a_silent_server_costs_only_the_deadline() {
    assert_deadlines_hold(|port| PostgresBackend::new(url_at(port)).unwrap());
}

#[test]
#[ignore = "needs postgresql"]
fn logins_are_checked_and_connections_are_replaced() {
    let server = start("");
    let (port, url) = (server.port(), url_at(server.port()));
    let socket = server.path("").display().to_string();
    for url in [
        url.replace("postgres://", "postgresql://") + "?sslmode=disable&application_name=app",
        url.replace("@127", &format!("@127.0.0.1:{},127", free_port())),
        format!("postgres://ids@/postgres?host={socket}&port={port}&sslmode=require"),
        format!("postgres://ids@{}:{port}/postgres", socket.replace('/', "%2F")),
    ] {
        read(&url).unwrap();
    }
    for (url, kind, words) in [
        (url.replace("%2F", "x"), StoreDenied, "password authentication failed"),
        (url.replace(":hunter2%2F%40", ""), StoreDenied, "password missing"),
        (format!("{url}2"), InvalidConfig, "create the database"),
        (format!("{url}?sslmode=require"), InvalidConfig, "does not support TLS"),
    ] {
        assert_refusal(&read(&url).unwrap_err(), kind, words);
    }
    assert_works_inside_tokio(backend(&server));

    let backend = backend(&server);
    let sessions = || server.sql("SELECT pid FROM pg_stat_activity WHERE usename = 'ids'");
    eventually(|| sessions().is_empty().then_some(()));
    insert(&backend, "p", "k", "v");
    let first = sessions();
    assert!(value(&backend, "p", "k").is_some() && sessions() == first, "it is kept");
    server.sql(&format!("SELECT pg_terminate_backend({first})"));
    eventually(|| sessions().is_empty().then_some(()));
    assert!(value(&backend, "p", "k").is_some());

    // A write that is held up ends at its deadline, and its answer reaches no later call.
    thread::scope(|scope| {
        scope.spawn(|| {
            server.try_sql("BEGIN; LOCK tickflake_pools IN SHARE MODE; SELECT pg_sleep(60)")
        });
        let sleeper = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'";
        let sleeper = eventually(|| Some(server.sql(sleeper)).filter(|pid| !pid.is_empty()));
        let soon = Instant::now() + Duration::from_millis(300);
        let late = backend.swap("p", "k2", None, "v", soon).unwrap_err();
        assert_refusal(&late, StoreUnavailable, "in time");
        assert_eq!(value(&backend, "p", "k").as_deref(), Some("v"));
        let waiters = "SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock'";
        eventually(|| (server.sql(waiters) == "0").then_some(()));
        assert_eq!(value(&backend, "p", "k2"), None, "the write was cancelled");
        server.sql(&format!("SELECT pg_terminate_backend({sleeper})"));
    });
}

#[test]
#[ignore = "needs postgresql"]
fn tls_is_verified_as_far_as_the_mode_says() {
    let server = start("");
    certificates::files().iter().for_each(|(name, text)| server.write(name, text));
    let path = |name: &str| server.path(name).display().to_string();
    let config =
        "ssl = on\nssl_ca_file = '../ca'\nssl_cert_file = '../cert'\nssl_key_file = '../key'";
    server.write("data/postgresql.auto.conf", config);
    let require = |rule| {
        server.stop("fast");
        server.allow(rule);
        server.resume();
    };
    let by_address = |options: &str| read(&format!("{}?{options}", url_at(server.port())));
    let by_name = |options: &str| {
        read(&format!("{}?{options}", url_at(server.port()).replace("127.0.0.1", "localhost")))
    };
    let [ca, stranger, missing] =
        ["ca", "stranger", "missing"].map(|ca| format!("sslrootcert={}", path(ca)));

    require("hostssl all all all scram-sha-256");
    by_address("").unwrap();
    by_address("sslmode=require&channel_binding=require").unwrap();
    by_address(&format!("sslmode=verify-ca&{ca}")).unwrap();
    by_name(&format!("sslmode=verify-full&{ca}")).unwrap();
    for (outcome, kind, words) in [
        (by_address("sslmode=disable"), StoreDenied, "no encryption"),
        (by_address(&format!("sslmode=verify-full&{ca}")), InvalidConfig, "not valid for name"),
        (by_address(&format!("sslmode=verify-ca&{stranger}")), InvalidConfig, "sslrootcert"),
        (by_name(&format!("sslmode=require&{stranger}")), InvalidConfig, "sslrootcert"),
        (by_name("sslmode=verify-full"), InvalidConfig, "CA"),
        (by_name(&format!("{ca}&sslcrl={}", path("revoked"))), InvalidConfig, "revoked"),
        (by_name(&missing), InvalidConfig, "cannot read"),
    ] {
        assert_refusal(&outcome.unwrap_err(), kind, words);
    }

    // A key that has lost its line breaks, as one from a variable may.
    server.write("flat", &std::fs::read_to_string(path("key")).unwrap().replace('\n', " "));
    let flat = by_name(&format!("sslcert={}&sslkey={}", path("cert"), path("flat"))).unwrap_err();
    assert!(flat.to_string().ends_with("it has none in PEM form"), "{flat}");

    require("hostssl all all all cert");
    assert_refusal(&by_name(&ca).unwrap_err(), StoreDenied, "client certificate");
    by_name(&format!("{ca}&sslcert={}&sslkey={}", path("cert"), path("key"))).unwrap();
}
