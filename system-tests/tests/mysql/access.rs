//! URLs, passwords, TLS, deadlines and connections.

use std::{
    fs,
    time::{Duration, Instant},
};

use tickflake::{Error, ErrorKind::*, Generator, PoolStore, backend::Backend, mysql::MysqlBackend};

use crate::{backend, start, url};
use system_tests::{backends::*, certificates};
use testkit::mysql::{MysqlServer, is_mariadb};

fn read(url: &str) -> Result<(), Error> {
    let backend = MysqlBackend::new(url)?;
    assert!(!format!("{backend:?}").contains("hunter2"));
    backend.read("p", None, deadline()).map(drop)
}

#[test]
fn a_bad_url_is_refused_without_being_shown() {
    let long = format!("mysql://u:hunter2@h/{}", "d".repeat(9000));
    for (url, words) in [
        ("postgres://u:hunter2@h/d", "mysql://"),
        ("u:hunter2@h/d", "mysql://"),
        ("mysql://u:hunter2@h", "a database"),
        ("mysql://h/d", "a user"),
        ("mysql://u:hunter2@h:99999/d", "port"),
        ("mysql://u:hunter2/x@h/d", "%2F"),
        ("mysql://u:1/hunter2@h/d", "%2F"),
        ("mysql://u:p@h/d#hunter2", "%23"),
        ("mysql://u:%ffhunter2@h/d", "UTF-8"),
        ("mysql://u@a,b/d", "one host"),
        ("mysql://u@h/d&password=hunter2", "options start with ?"),
        ("mysql://u@h/d?password=hunter2", "the only options"),
        ("mysql://u@h/d?ssl-mode=hunter2", "VERIFY_IDENTITY"),
        ("mysql://u@h/d?ssl-mode=required&ssl-ca=f", "no effect"),
        ("mysql://u@h/d?ssl-cert=f", "go together"),
        ("mysql://u@h/d?table=", "1 to 64 characters"),
        ("mysql://u@h/d?table=a%00", "control character"),
        (&long, "over 8192"),
    ] {
        assert_refusal(&MysqlBackend::new(url).unwrap_err(), InvalidConfig, words);
    }
}

#[test]
fn a_silent_server_costs_only_the_deadline() {
    assert_deadlines_hold(|port| {
        MysqlBackend::new(format!("mysql://u:hunter2@127.0.0.1:{port}/d")).unwrap()
    });
}

#[test]
#[ignore = "needs mariadb"]
fn logins_are_checked_and_connections_are_replaced() {
    let server = start(&[]);
    let url = url(&server);
    // MySQL's first login of a user without TLS takes another path than later ones.
    read(&format!("{url}?ssl-mode=disabled")).unwrap();
    read(&format!("{url}?socket={}", server.socket().display())).unwrap();
    assert_refusal(&read(&url.replace("%2F", "x")).unwrap_err(), StoreDenied, "Access denied");
    assert_refusal(
        &read(&format!("{url}2")).unwrap_err(),
        InvalidConfig,
        "check the database's name",
    );
    assert_refusal(
        &read(&format!("{}2", server.url())).unwrap_err(),
        InvalidConfig,
        "create the database",
    );
    if is_mariadb() {
        assert_refusal(
            &read(&format!("{url}?ssl-mode=required")).unwrap_err(),
            InvalidConfig,
            "turn TLS on",
        );
    }
    assert_works_inside_tokio(backend(&server));

    let backend = backend(&server);
    let sessions =
        || server.sql("SELECT id FROM information_schema.processlist WHERE user = 'ids'");
    eventually(|| sessions().is_empty().then_some(()));
    insert(&backend, "p", "k", "v");
    let first = sessions();
    assert!(value(&backend, "p", "k").is_some() && sessions() == first, "it is kept");
    server.sql(&format!("KILL {first}"));
    eventually(|| sessions().is_empty().then_some(()));
    assert!(value(&backend, "p", "k").is_some());

    // A write that is held up ends at its deadline, and its answer reaches no later call.
    std::thread::scope(|scope| {
        scope.spawn(|| {
            server.try_sql("BEGIN; SELECT * FROM tickflake_pools FOR UPDATE; SELECT SLEEP(60)")
        });
        let sleeper =
            "SELECT id FROM information_schema.processlist WHERE info LIKE 'SELECT SLEEP%'";
        let sleeper = eventually(|| Some(server.sql(sleeper)).filter(|id| !id.is_empty()));
        let soon = Instant::now() + Duration::from_millis(300);
        assert_refusal(
            &backend.swap("p", "k2", None, "v", soon).unwrap_err(),
            StoreUnavailable,
            "in time",
        );
        assert_eq!(value(&backend, "p", "k").as_deref(), Some("v"));
        server.sql(&format!("KILL {sleeper}"));
    });
}

#[test]
#[ignore = "needs mariadb"]
fn tls_is_verified_as_far_as_the_mode_says() {
    let dir = tempfile::tempdir().unwrap();
    let path = |name: &str| dir.path().join(name).display().to_string();
    certificates::files().iter().for_each(|(name, text)| fs::write(path(name), text).unwrap());
    let [ca, cert, key] = ["ca", "cert", "key"].map(|name| format!("ssl-{name}={}", path(name)));
    let server = start(&[&format!("--{ca}"), &format!("--{cert}"), &format!("--{key}")]);
    server.sql("ALTER USER ids REQUIRE SSL");
    let with = |options: &str| read(&format!("{}?{options}", url(&server)));

    with("").unwrap();
    with("ssl-mode=REQUIRED").unwrap();
    with(&format!("{ca}&ssl-name=localhost")).unwrap();
    with(&format!("{ca}&ssl-mode=VERIFY_CA")).unwrap();
    read(&format!(
        "{}?ssl-mode=VERIFY_IDENTITY&{ca}",
        url(&server).replace("127.0.0.1", "localhost")
    ))
    .unwrap();
    for (options, kind, words) in [
        ("ssl-mode=DISABLED".to_owned(), StoreDenied, "Access denied"),
        (format!("ssl-mode=VERIFY_IDENTITY&{ca}"), InvalidConfig, "not valid for name"),
        ("ssl-mode=VERIFY_CA".to_owned(), InvalidConfig, "ssl-ca"),
        (format!("ssl-ca={}", path("stranger")), InvalidConfig, "ssl-ca"),
        (format!("ssl-mode=VERIFY_CA&ssl-ca={}", path("stranger")), InvalidConfig, "ssl-ca"),
        (format!("ssl-ca={}", path("missing")), InvalidConfig, "cannot read"),
    ] {
        assert_refusal(&with(&options).unwrap_err(), kind, words);
    }

    server.sql("ALTER USER ids REQUIRE X509");
    let ca = format!("{ca}&ssl-name=localhost");
    assert_refusal(&with(&ca).unwrap_err(), StoreDenied, "Access denied");
    with(&format!("{ca}&{cert}&{key}")).unwrap();
}

#[test]
#[ignore = "needs conda-forge"]
fn an_old_mysql_is_refused_before_anything_is_written() {
    let server = MysqlServer::of_version("8.0.20");
    let store = PoolStore::new(MysqlBackend::new(server.url()).unwrap());
    let error = Generator::builder().store(store).build().unwrap_err();
    assert_refusal(&error, InvalidConfig, "\"8.0.20\"; use MySQL 8.0.26");
    assert_eq!(server.sql("SHOW TABLES"), "");
}
