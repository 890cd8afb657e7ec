//! Databases and members of release 0.1.1.

use tickflake::Store;

use super::{pool::TWO_NODES, *};

const SCHEMAS: &str = "SELECT DISTINCT relnamespace::regnamespace FROM pg_class \
     WHERE relname ~ '^(tickflake|generator)_'";

fn released(shop: &Shop, command: &[&str]) -> Ran {
    let options = ["--ttl=2s", "--layout", TWO_NODES, "--store", &shop.url()];
    testkit::released_0_1_1().args(command).args(options).output().unwrap().into()
}

/// Django's first migration makes a pool in the same way.
#[test]
#[ignore = "needs postgresql and Git's history"]
fn what_release_0_1_1_set_up_stays_where_it_is() {
    let shop = Shop::start();
    released(&shop, &["pool", "create"]).fails(0, "created");
    let empty = shop.objects();
    let options = format!("--node 1 --layout {TWO_NODES}");
    shop.try_install_released(&options).ok();
    shop.query("CREATE TABLE orders (id bigint PRIMARY KEY DEFAULT tickflake_next_id())");
    let insert =
        || ids(&shop.query("INSERT INTO orders SELECT FROM generate_series(1, 20) RETURNING id"));
    let mut all = insert();

    assert_eq!(shop.member(None).unwrap().status().node(), Some(0));
    assert!(!shop.store().create_assuming_unused(TWO_NODES.parse().unwrap()).unwrap());
    shop.query(&tickflake::postgres::PostgresBackend::new(shop.url()).unwrap().ddl());
    shop.install(&options);
    all.extend(insert());
    assert!(rises(&all));
    assert_eq!(shop.query(SCHEMAS), "public");
    assert_eq!(shop.query("SELECT to_regnamespace('tickflake')"), "");

    shop.try_install_released(&options).fails(3, "is installed with \"tickflake 2");
    shop.query("DROP TABLE orders; DROP FUNCTION tickflake_time, tickflake_unix_ms, tickflake_node, tickflake_first_id");
    shop.install("--remove");
    assert_eq!(shop.objects(), empty);
    assert_eq!(shop.member(Some(1)).unwrap().status().node(), Some(1));
}

#[test]
#[ignore = "needs postgresql and Git's history"]
fn a_member_of_release_0_1_1_shares_the_table_in_our_schema() {
    let shop = Shop::start();
    shop.store().create_assuming_unused(TWO_NODES.parse().unwrap()).unwrap();
    let _holder = shop.member(Some(0)).unwrap();
    assert_eq!(parts(TWO_NODES, ids(&released(&shop, &["next"]).fails(0, ""))[0]).node(), 1);
    shop.try_install_released(&format!("--node 0 --layout {TWO_NODES}")).fails(3, "is held by");
    assert_eq!(shop.query(SCHEMAS), "tickflake");
}

#[test]
#[ignore = "needs postgresql and Git's history"]
fn a_generator_of_release_0_1_1_is_removed() {
    let shop = Shop::start();
    shop.try_install_released("--node 1023").ok();
    shop.install("--remove");
    shop.install("--generator");
    assert_eq!(shop.sequence("checkpoint").split('.').next(), Some("tickflake"));
    shop.take(1);
}
