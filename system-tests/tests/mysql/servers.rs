//! Servers as people have them: far away, locked by a backup, or with other defaults and logins.

use std::thread;

use system_tests::{backends::*, members::*};
use testkit::{mysql::is_mariadb, proxy::Proxy, wait_until};
use tickflake::{ErrorKind::*, Store, backend::Backend, mysql::MysqlBackend};

use crate::{backend, start, url, url_at};

#[test]
#[ignore = "needs mariadb"]
fn a_span_is_served_from_afar() {
    let server = start(&[]);
    assert_serves_a_span_from_afar(url_at, server.port());
}

#[test]
#[ignore = "needs mariadb"]
fn chained_transactions_and_a_denied_named_lock_do_no_harm() {
    let server = start(&["--completion-type=CHAIN"]);
    let proxy = Proxy::to(server.port());
    proxy.garble("GET_LOCK", "NOT_LOCK");
    let store = created(&format!("{}?ssl-mode=disabled", url_at(proxy.port)), "chained", 15);
    let ids = member(&store).build().unwrap();
    assert!(proxy.garblings() > 0);
    assert_eq!(server.sql("SELECT COUNT(*) FROM tickflake_pools WHERE pool = 'chained'"), "2");
    ids.close().unwrap();

    // The pool can be looked at from a session that cannot write.
    let setting = if is_mariadb() { "tx_read_only" } else { "transaction_read_only" };
    server.sql(&format!("SET GLOBAL {setting} = 1"));
    let reader = tickflake::AnyStore::new(url(&server)).unwrap().pool("chained");
    assert!(reader.status().unwrap().is_some());
    assert_refusal(
        &member(&reader).claim_timeout(Default::default()).build().unwrap_err(),
        StoreUnavailable,
        "read-only",
    );
}

#[test]
#[ignore = "needs mariadb"]
fn a_lock_is_named_and_costs_no_new_connection() {
    let server = start(&[]);
    let proxy = Proxy::to(server.port());
    let ids = member(&created(&url_at(proxy.port), "locked", 10)).build().unwrap();
    // The second is what a dump does unless it is told otherwise.
    for lock in
        ["BEGIN; SELECT * FROM tickflake_pools FOR UPDATE", "LOCK TABLES tickflake_pools READ"]
    {
        let (connections, errors) = (proxy.connections(), ids.status().store_errors());
        thread::scope(|scope| {
            scope.spawn(|| server.try_sql(&format!("{lock}; SELECT SLEEP(60)")));
            wait_until("three renewals fail", || ids.status().store_errors() >= errors + 3);
            assert_refusal(
                ids.status().last_store_error().unwrap(),
                StoreUnavailable,
                "--single-transaction",
            );
            let sleeper =
                "SELECT id FROM information_schema.processlist WHERE info LIKE 'SELECT SLEEP%'";
            server.sql(&format!("KILL {}", server.sql(sleeper)));
        });
        wait_until("it recovers", || ids.status().last_store_error().is_none());
        // One may have been due to be replaced.
        assert!(proxy.connections() <= connections + 1, "{lock}");
    }
}

#[test]
#[ignore = "needs mariadb"]
fn a_login_plugin_works_or_is_named() {
    let server = start(&[]);
    let read = || backend(&server).read("p", None, deadline());
    if is_mariadb() {
        server.sql("INSTALL SONAME 'auth_ed25519'; ALTER USER ids IDENTIFIED VIA ed25519 USING PASSWORD('hunter2/@')");
        read().unwrap();
    } else {
        server.sql("ALTER USER ids IDENTIFIED WITH sha256_password BY 'hunter2/@'");
        assert_refusal(&read().unwrap_err(), StoreDenied, "sha256_password");

        // The certificate that MySQL makes for itself names no host.
        let with = |mode| {
            let ca = server.data().join("ca.pem");
            let url = format!("{}?ssl-mode={mode}&ssl-ca={}", server.url(), ca.display());
            MysqlBackend::new(url).unwrap().read("p", None, deadline())
        };
        with("VERIFY_CA").unwrap();
        assert_refusal(&with("VERIFY_IDENTITY").unwrap_err(), InvalidConfig, "not valid for name");
    }
}
