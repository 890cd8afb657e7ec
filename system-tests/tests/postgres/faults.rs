//! Events that lose acknowledged writes.

use tickflake::{ErrorKind::StoreUnavailable, backend::Backend, postgres::PostgresBackend};

use crate::{backend, start, url_at};
use system_tests::{backends::*, witnesses::Witnesses};
use testkit::{postgres::PostgresServer, signal};

/// The keys of the pool that has a claim, once the server answers.
fn keys(server: &PostgresServer) -> String {
    let select = "SELECT string_agg(name, ' ' ORDER BY name) FROM tickflake_pools WHERE pool = 'asleep' AND name <> 'separate'";
    eventually(|| server.try_sql(select).status.success().then(|| server.sql(select)))
}

/// Checks that the server has gone back to before the claims, and that no ID can repeat.
fn assert_survived(witnesses: &Witnesses, server: &PostgresServer) {
    assert_eq!(keys(server), "head");
    witnesses.assert_no_duplicate();
    witnesses.assert_duplicates_without_the_signs();
}

/// Kills the process that writes asynchronous commits, before it has written the claims.
fn lose_asynchronous_commits(server: &PostgresServer) -> Witnesses {
    let mut witnesses = Witnesses::create(backend(server));
    let writer =
        server.sql("CHECKPOINT; SELECT pid FROM pg_stat_activity WHERE backend_type = 'walwriter'");
    let signal = |name| signal(writer.parse().unwrap(), name);
    signal("STOP");
    witnesses.claim();
    signal("KILL");
    eventually(|| server.log().contains("terminating any other active").then_some(()));
    witnesses
}

#[test]
#[ignore = "needs postgresql"]
fn one_server_process_killed() {
    let server = start("synchronous_commit = off\nautovacuum = off");
    let started = || server.sql("SELECT pg_postmaster_start_time()");
    let before = started();
    assert_survived(&lose_asynchronous_commits(&server), &server);
    assert_eq!(started(), before);
}

#[test]
#[ignore = "needs postgresql"]
fn a_crash() {
    let server = start("synchronous_commit = off\nautovacuum = off\nrestart_after_crash = off");
    let witnesses = lose_asynchronous_commits(&server);
    eventually(|| (!server.is_running()).then_some(()));
    server.resume();
    assert_survived(&witnesses, &server);
}

#[test]
#[ignore = "needs postgresql"]
fn a_clean_restart() {
    let server = start("");
    let mut witnesses = Witnesses::create(backend(&server));
    witnesses.claim();
    server.stop("fast");
    server.resume();
    assert_eq!(keys(&server), "head node-0");
    witnesses.assert_no_duplicate();
}

#[test]
#[ignore = "needs postgresql"]
fn a_cold_copy_of_the_files_restored() {
    let server = start("");
    let mut witnesses = Witnesses::create(backend(&server));
    let token = server.sql("TABLE tickflake_pools_token");
    server.stop("fast");
    server.copy("data", "backup");
    server.resume();
    // The restart is a loss in its own right, after which nobody could claim for an hour.
    server.sql("DELETE FROM tickflake_pools");
    witnesses.create_again();
    witnesses.claim();

    server.stop("fast");
    server.copy("backup", "data");
    server.resume();
    assert_eq!(server.sql("TABLE tickflake_pools_token"), token);
    assert_survived(&witnesses, &server);
}

#[test]
#[ignore = "needs postgresql"]
fn a_restored_dump() {
    let server = start("");
    let mut witnesses = Witnesses::create(backend(&server));
    let identity = || backend(&server).read("p", None, deadline()).unwrap().identity().to_owned();
    let (before, dump) = (identity(), server.dump(&["--clean"]));
    server.sql("VACUUM ANALYZE; CHECKPOINT; REINDEX TABLE tickflake_pools");
    witnesses.claim();
    assert_eq!(identity(), before, "none of that loses a write");
    server.sql(&dump);
    assert_survived(&witnesses, &server);
}

#[test]
#[ignore = "needs postgresql"]
fn truncate_with_and_without_old_rows_loaded() {
    let server = start("");
    let mut witnesses = Witnesses::create(backend(&server));
    let rows = server.dump(&["--data-only", "--table=tickflake_pools"]);
    witnesses.claim();
    server.sql(&format!("BEGIN; TRUNCATE tickflake_pools;\n{rows}\nCOMMIT"));
    assert_survived(&witnesses, &server);

    server.sql("TRUNCATE tickflake_pools");
    assert_eq!(keys(&server), "");
    witnesses.assert_no_duplicate();
}

#[test]
#[ignore = "needs postgresql"]
fn a_standby_is_refused_until_it_is_promoted_with_its_lag() {
    let primary = start("");
    let mut witnesses = Witnesses::create(backend(&primary));
    let standby = primary.standby();
    let reader = backend(&standby);
    let tableless = PostgresBackend::new(url_at(standby.port()) + "?table=other").unwrap();
    for refusal in [
        reader.read("p", None, deadline()).unwrap_err(),
        reader.swap("p", "k", None, "v", deadline()).unwrap_err(),
        tableless.read("p", None, deadline()).unwrap_err(),
    ] {
        assert_refusal(&refusal, StoreUnavailable, "is a standby or is read-only");
    }

    standby.sql("ALTER SYSTEM SET primary_conninfo = ''; SELECT pg_reload_conf()");
    eventually(|| primary.sql("SELECT pid FROM pg_stat_replication").is_empty().then_some(()));
    witnesses.claim();
    primary.stop("immediate");
    assert_eq!(standby.sql("SELECT pg_promote()"), "t");
    witnesses.move_to(backend(&standby));
    assert_survived(&witnesses, &standby);
}
