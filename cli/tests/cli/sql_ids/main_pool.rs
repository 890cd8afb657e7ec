//! One pool to a store, where the database is one of the pools' users.

use tickflake::{AnyStore, ErrorKind, Layout, Store};

use super::*;

const RECORDS: &str = "SELECT pool, name, regexp_replace(value, '[0-9a-f]+$', '') \
     FROM tickflake.tickflake_pools WHERE name IN ('main', 'separate') ORDER BY 1";

fn create(shop: &Shop, pool: &str) -> Result<bool, tickflake::Error> {
    AnyStore::new(shop.url())?.pool(pool).create_assuming_unused(Layout::TWITTER)
}

#[track_caller]
fn assert_second(shop: &Shop, pool: &str, main: &str) {
    let store = AnyStore::new(shop.url()).unwrap().pool(pool);
    let error = tickflake::Generator::builder().store(store).build().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::PoolMismatch, "{error}");
    assert!(error.to_string().contains(&format!("main pool is {main:?}")), "{error}");
}

#[test]
#[ignore = "needs postgresql"]
fn the_script_is_refused_a_second_pool_unless_it_is_separate() {
    let shop = Shop::start();
    create(&shop, "café.1").unwrap();
    let refusal =
        "pool_mismatch: the store's main pool is \"café.1\", and a second pool, \"default\"";
    let before = shop.objects();
    shop.try_install("--generator").fails(3, refusal);
    shop.query("DELETE FROM tickflake.tickflake_pools WHERE name = 'main'");
    shop.try_install("--generator").fails(3, refusal);
    assert_eq!((shop.objects(), shop.query(RECORDS)), (before, String::new()));

    shop.install("--generator --separate");
    shop.install("--generator --name b --pool café.1");
    assert_eq!(
        shop.query(RECORDS),
        "(main pool)|main|tickflake 1 main=caf%C3%A9%2E1 state=settled write=\n\
         default|separate|tickflake 1 separate write="
    );
    assert!(!create(&shop, "café.1").unwrap());

    shop.query(
        "UPDATE tickflake.tickflake_pools SET value = 'tickflake 2 main=x ' WHERE name = 'main'",
    );
    shop.try_install("--generator --name b --pool café.1").fails(3, "from a newer release");
}

#[test]
#[ignore = "needs postgresql and Git's history"]
fn a_generator_with_no_members_keeps_the_place_even_with_no_rows() {
    let shop = Shop::start();
    shop.install("--generator --pool orders");
    assert_second(&shop, "default", "orders");
    shop.query("TRUNCATE tickflake.tickflake_pools");
    assert_second(&shop, "default", "orders");
    shop.try_install("--generator --name b").fails(3, "main pool is \"orders\"");

    shop.install("--generator --pool orders --separate");
    shop.query("TRUNCATE tickflake.tickflake_pools");
    assert!(create(&shop, "default").unwrap());
    shop.take(1);

    let old = Shop::start();
    old.try_install_released("--node 1023 --pool orders").ok();
    assert_eq!(old.query("SELECT count(*) FROM tickflake_pools"), "0");
    assert_second(&old, "default", "orders");
    assert!(create(&old, "orders").unwrap());
}

#[test]
#[ignore = "needs postgresql"]
fn of_scripts_that_arrive_at_once_with_other_pools_one_is_installed() {
    let shop = Shop::start();
    let statuses = thread::scope(|scope| {
        let shop = &shop;
        let install = |name| shop.try_install(&format!("--generator --name {name} --pool {name}"));
        ["a", "b", "c", "d"]
            .map(|name| scope.spawn(move || install(name)))
            .map(|t| t.join().unwrap())
    });
    let (installed, refused): (Vec<_>, _) =
        statuses.into_iter().partition(|ran| ran.status == Some(0));
    assert_eq!(installed.len(), 1, "{refused:?}");
    refused.into_iter().for_each(|ran| drop(ran.fails(3, "pool_mismatch")));
}
