//! Events that lose acknowledged writes.

use tickflake::{ErrorKind::StoreUnavailable, backend::Backend};

use crate::{backend, backend_on, start};
use system_tests::{backends::*, witnesses::Witnesses};
use testkit::mysql::{MysqlServer, copy};

const PROMOTE: &str = "STOP REPLICA; RESET REPLICA ALL";

fn identity(server: &MysqlServer) -> String {
    backend(server).read("p", None, deadline()).unwrap().identity().to_owned()
}

/// The keys of the pool that has a claim.
fn keys(server: &MysqlServer) -> String {
    server.sql("SELECT name FROM tickflake_pools WHERE pool = 'asleep' AND name <> 'separate'")
}

/// Checks that the server has gone back to before the claims, and that no ID can repeat.
fn assert_survived(witnesses: Witnesses, server: &MysqlServer) {
    assert_eq!(keys(server), "head");
    witnesses.assert_no_duplicate();
    witnesses.assert_duplicates_without_the_signs();
}

#[test]
#[ignore = "needs mariadb"]
fn a_crash_and_restored_files() {
    let mut server = start(&[]);
    let mut witnesses = Witnesses::create(backend_on(&server, "crashed"));
    let before = identity(&server);
    server.sql("SET GLOBAL innodb_flush_log_at_trx_commit = 0");
    witnesses.claim();
    // Whether the claims reached the disk is up to chance, and no client can tell.
    server.kill();
    server.restart();
    assert_ne!(identity(&server), before);
    witnesses.assert_no_duplicate();
    drop(witnesses);

    // The files are copied while the server is up, so the heads in them have its identity.
    let mut witnesses = Witnesses::create(backend(&server));
    let backup = server.data().with_file_name("backup");
    server.while_frozen(|| copy(&server.data(), &backup));
    witnesses.claim();
    server.kill();
    std::fs::remove_dir_all(server.data()).unwrap();
    std::fs::rename(backup, server.data()).unwrap();
    server.restart();
    assert_survived(witnesses, &server);
}

#[test]
#[ignore = "needs mariadb"]
fn a_restored_dump() {
    let server = start(&[]);
    let mut witnesses = Witnesses::create(backend(&server));
    let before = identity(&server);
    let dump = server.dump(&["--replace"]);
    server.sql("ANALYZE TABLE tickflake_pools; FLUSH TABLES; FLUSH STATUS");
    witnesses.claim();
    assert_eq!(identity(&server), before, "none of that loses a write");
    server.sql(&dump);
    assert_survived(witnesses, &server);
}

#[test]
#[ignore = "needs mariadb"]
fn truncate_with_and_without_old_rows_loaded() {
    let server = start(&[]);
    let mut witnesses = Witnesses::create(backend(&server));
    let rows = server.dump(&["--no-create-info", "--replace"]);
    witnesses.claim();
    server.sql(&format!("TRUNCATE tickflake_pools; {rows}"));
    assert_survived(witnesses, &server);

    server.sql("TRUNCATE tickflake_pools");
    let mut witnesses = Witnesses::create(backend(&server));
    witnesses.claim();
    server.sql("TRUNCATE tickflake_pools");
    assert_eq!(keys(&server), "");
    witnesses.assert_no_duplicate();
    drop(witnesses);

    // A table that is dropped is left for a restore to make, but not for long.
    let backend = backend(&server);
    let read = || backend.read("p", None, deadline());
    read().unwrap();
    server.sql("DROP TABLE tickflake_pools");
    assert_refusal(&read().unwrap_err(), StoreUnavailable, "has been dropped");
    eventually(|| read().ok());
}

#[test]
#[ignore = "needs mariadb"]
fn a_replica_is_refused_until_it_is_promoted_with_its_lag() {
    let mut first = start(&["--log-bin=first", "--server-id=1"]);
    let second = first.replica(&["--log-bin=second", "--server-id=2"]);
    let assert_refused = |server| {
        let refusal = backend(server).read("p", None, deadline()).unwrap_err();
        assert_refusal(&refusal, StoreUnavailable, "is a replica or is read-only");
    };
    let mut witnesses = Witnesses::create(backend(&first));
    let heads =
        || second.try_sql("SELECT COUNT(*) FROM tickflake_pools WHERE name = 'head'").stdout;
    eventually(|| (heads() == b"3\n").then_some(()));
    assert_refused(&second);

    second.sql("STOP REPLICA IO_THREAD");
    witnesses.claim();
    assert_refused(&second);
    second.sql(&format!("SET GLOBAL read_only = 1; {PROMOTE}"));
    assert_refused(&second);
    let write = backend(&second).swap("p", "k", None, "v", deadline());
    assert_refusal(&write.unwrap_err(), StoreUnavailable, "is a replica or is read-only");
    second.sql("SET GLOBAL read_only = 0");
    witnesses.move_to(backend(&second));
    assert_survived(witnesses, &second);

    // The first has not restarted, and may have missed everything that the second has granted.
    let before = identity(&first);
    first.follow(&second);
    first.sql(PROMOTE);
    assert_ne!(identity(&first), before);
}
