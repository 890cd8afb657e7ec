//! The tables: their making, their format and their names.

use std::{collections::HashSet, thread};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tickflake::{
    ErrorKind::*,
    backend::{Backend, check},
    postgres::PostgresBackend,
};

use crate::{backend, start, url_at};
use system_tests::backends::*;

const MANUAL: &str = include_str!("../../../docs/postgres.md");

#[test]
#[ignore = "needs postgresql"]
fn the_backend_conforms_and_serves_a_span() {
    let server = start("");
    check(&backend(&server)).unwrap();
    assert_serves_a_span(backend(&server), backend(&server));
}

#[test]
#[ignore = "needs postgresql"]
fn the_tables_are_made_on_first_use() {
    let server = start("");
    assert!(backend(&server).pools(deadline()).unwrap().is_empty());
    let identity = || backend(&server).read("p", None, deadline()).unwrap().identity().to_owned();
    let crowd: HashSet<_> = thread::scope(|scope| {
        [(); 16].map(|()| scope.spawn(identity)).map(|member| member.join().unwrap()).into()
    });
    assert_eq!(crowd, HashSet::from([identity()]), "a crowd agrees on one identity");

    let backend = backend(&server);
    insert(&backend, "orders", "head", "text");
    assert_eq!(server.sql("TABLE tickflake_pools"), "orders|head|text");
    let format_1 = "SELECT attname, atttypid::regtype, attcollation::regcollation FROM pg_attribute \
         WHERE attrelid IN ('tickflake_pools'::regclass, 'tickflake_pools_token'::regclass) \
         AND attnum > 0 ORDER BY attrelid, attnum";
    assert_eq!(
        server.sql(format_1).replace('"', ""),
        "pool|text|C\nname|text|C\nvalue|text|default\nsingle|boolean|-\ntoken|uuid|-"
    );

    // Tables that are dropped are left for a restore to make, but not for long.
    let read = || backend.read("p", None, deadline());
    read().unwrap();
    server.sql("DROP TABLE tickflake_pools, tickflake_pools_token");
    assert_refusal(&read().unwrap_err(), StoreUnavailable, "has been dropped");
    eventually(|| read().ok());
}

#[test]
#[ignore = "needs postgresql"]
fn the_manuals_migration_and_rights_are_enough() {
    let server = start("");
    server.sql("ALTER DATABASE postgres OWNER TO test; REVOKE CREATE ON SCHEMA public FROM public");
    let backend = backend(&server);
    let read = || backend.read("p", None, deadline());
    assert_refusal(&read().unwrap_err(), StoreDenied, "CREATE on their schema");

    server.sql(&backend.ddl());
    assert_refusal(&read().unwrap_err(), StoreDenied, "the user needs USAGE");
    let grants = Vec::from_iter(MANUAL.lines().filter(|line| line.starts_with("GRANT ")));
    server.sql(grants[0]);
    assert_refusal(&read().unwrap_err(), StoreDenied, "the user needs SELECT");
    server.sql(grants[1]);
    assert_serves_a_span(backend.clone(), backend.clone());

    server.sql("ALTER TABLE tickflake_pools_token SET LOGGED");
    assert_refusal(&read().unwrap_err(), InvalidConfig, "an unlogged one");
    server.sql("ALTER TABLE tickflake_pools DROP COLUMN value");
    assert_refusal(&read().unwrap_err(), StoreDamaged, "something else");
}

#[test]
#[ignore = "needs postgresql"]
fn names_stay_text_whatever_the_servers_defaults_are() {
    let server = start(
        "standard_conforming_strings = off\ntimezone = 'Asia/Tokyo'\n\
         default_transaction_isolation = 'repeatable read'",
    );
    server.sql(r#"CREATE TABLE t (); CREATE SCHEMA "a"".B" AUTHORIZATION ids"#);
    let at = |schema: &str| {
        PostgresBackend::new(format!("{}?schema={schema}", url_at(server.port()))).unwrap()
    };
    let table = utf8_percent_encode("é\"; DROP TABLE t; -- ' \\ $1 */", NON_ALPHANUMERIC);
    check(&at(&format!("a%22.B&table={table}"))).unwrap();
    assert_eq!(server.sql("SELECT count(*) FROM t"), "0");
    assert_eq!(server.sql(r#"SELECT count(*) FROM pg_tables WHERE schemaname = 'a".B'"#), "2");
    assert_refusal(&at("none").read("p", None, deadline()).unwrap_err(), InvalidConfig, "?schema=");
}
