//! The ways in which an operator copies and renames the table.

use std::time::Duration;

use system_tests::{backends::*, members::*, witnesses::Witnesses};
use tickflake::{AnyStore, backend::Backend};

use crate::{backend, start, url};

#[test]
#[ignore = "needs mariadb"]
fn a_copy_that_is_renamed_into_place_is_a_loss() {
    let server = start(&[]);
    let mut witnesses = Witnesses::create(backend(&server));
    server.sql(
        "CREATE TABLE copy LIKE tickflake_pools; INSERT INTO copy SELECT * FROM tickflake_pools",
    );
    witnesses.claim();
    server.sql("RENAME TABLE tickflake_pools TO old, copy TO tickflake_pools");
    witnesses.assert_no_duplicate();
    witnesses.assert_duplicates_without_the_signs();
}

/// The manual names this as a limit of MySQL's.
#[test]
#[ignore = "needs mariadb"]
fn a_table_that_is_renamed_away_and_back_is_a_loss_on_mariadb_only() {
    let server = start(&[]);
    let identity = || backend(&server).read("p", None, deadline()).unwrap().identity().to_owned();
    let before = identity();
    server.sql("RENAME TABLE tickflake_pools TO old; RENAME TABLE old TO tickflake_pools");
    assert_eq!(identity() != before, testkit::mysql::is_mariadb());
}

#[test]
#[ignore = "needs mariadb"]
fn newcomers_to_a_dump_that_went_live_keep_off_the_old_servers_holders() {
    let (old, new) = (start(&[]), start(&[]));
    let holder =
        member(&created(&url(&old), "split", 3)).nodes(0..32).node_span(24).build().unwrap();
    let taken = holder.status().nodes().to_vec();
    new.sql(&old.dump(&["--single-transaction"]));
    let copy = AnyStore::new(url(&new)).unwrap().pool("split").ttl(Duration::from_secs(3));
    assert_newcomers_keep_off(&copy, &taken);
}

#[test]
#[ignore = "needs mariadb"]
fn a_twin_stops_the_holder() {
    let server = start(&[]);
    let backend = backend(&server);
    assert_a_twin_stops_the_holder(&url(&server), |pool, node| renew_as_twin(&backend, pool, node));
}
