//! The table: its making, its format and its names.

use std::{collections::HashSet, thread};

use tickflake::{ErrorKind::*, backend::Backend};

use crate::{backend, backend_on, start};
use system_tests::backends::*;

#[test]
#[ignore = "needs mariadb"]
fn the_table_is_made_on_first_use_or_by_a_migration() {
    let server = start(&[]);
    assert!(backend(&server).pools(deadline()).unwrap().is_empty());
    let identity = || backend(&server).read("p", None, deadline()).unwrap().identity().to_owned();
    let crowd: HashSet<_> = thread::scope(|scope| {
        [(); 16].map(|()| scope.spawn(identity)).map(|member| member.join().unwrap()).into()
    });
    assert_eq!(crowd, HashSet::from([identity()]), "a crowd agrees on one identity");

    insert(&backend(&server), "orders", "head", "text");
    let rows = server.sql("SELECT * FROM tickflake_pools WHERE pool <> ''");
    assert_eq!(rows, "orders\thead\ttext\t1");
    assert!(include_str!("../../../docs/protocols.md").contains(&backend(&server).ddl()));

    server.sql("REVOKE ALL ON test.* FROM ids; GRANT SELECT ON test.tickflake_pools TO ids");
    let migrated = backend_on(&server, "migrated");
    assert_refusal(&migrated.read("p", None, deadline()).unwrap_err(), StoreDenied, "CREATE");
    server.sql(&format!("{} GRANT SELECT, INSERT, UPDATE ON migrated TO ids", migrated.ddl()));
    assert_eq!(value(&migrated, "p", "k"), None);
    insert(&migrated, "p", "k", "v");

    server.sql("ALTER TABLE migrated ENGINE = MyISAM");
    assert_refusal(&migrated.read("p", None, deadline()).unwrap_err(), InvalidConfig, "InnoDB");
    server.sql("DROP TABLE migrated; CREATE TABLE migrated (id INT)");
    assert_refusal(
        &migrated.read("p", None, deadline()).unwrap_err(),
        StoreDamaged,
        "something else",
    );
}

#[test]
#[ignore = "needs mariadb"]
fn names_stay_text_whatever_the_servers_defaults_are() {
    let server = start(&[
        "--sql-mode=ANSI,NO_BACKSLASH_ESCAPES",
        "--character-set-server=gbk",
        "--default-time-zone=+09:00",
        "--transaction-isolation=READ-UNCOMMITTED",
    ]);
    server.sql("CREATE TABLE t (id INT); SET GLOBAL autocommit = 0, GLOBAL sql_select_limit = 1");
    let table = "é`; DROP TABLE t; -- ' \\ ? :x */";
    let backend = backend_on(&server, table);
    let pools = ["'; DROP TABLE t; -- ", "\\", "%", "a", "A", "a ", "縗'", "😀"];
    for (index, pool) in pools.iter().enumerate() {
        assert_eq!(value(&backend, pool, "k"), None);
        insert(&backend, pool, "k", &format!("{index}'\\"));
    }
    let other = backend_on(&server, table);
    for (index, pool) in pools.iter().enumerate() {
        assert_eq!(value(&other, pool, "k"), Some(format!("{index}'\\")));
    }
    assert_eq!(other.pools(deadline()).unwrap().len(), pools.len());
    assert_eq!(server.sql("SELECT COUNT(*) FROM t"), "0");
}

#[test]
#[ignore = "needs mariadb"]
fn the_backend_conforms_and_serves_a_span() {
    let server = start(&[]);
    tickflake::backend::check(&backend(&server)).unwrap();
    assert_serves_a_span(backend(&server), backend(&server));
}
