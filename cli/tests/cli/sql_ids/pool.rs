//! The database's node, and the members of its pool.

use std::time::Duration;

use serde_json::{Value, json};
use tickflake::{AnyStore, ErrorKind, Generator, Store};

use super::*;
use crate::support::{Sandbox, run};

/// With two nodes, a member that does not get node 0 has got the database's.
pub(super) const TWO_NODES: &str = "time:41,node:1,sequence:2,epoch=1288834974657,tick=10ms";

impl Shop {
    pub(super) fn store(&self) -> AnyStore {
        AnyStore::new(self.url()).unwrap().ttl(Duration::from_secs(2))
    }

    pub(super) fn member(&self, node: Option<u64>) -> Result<Generator, tickflake::Error> {
        let builder = Generator::builder().layout(TWO_NODES.parse().unwrap()).store(self.store());
        node.into_iter()
            .fold(builder.claim_timeout(testkit::PATIENCE), |builder, node| builder.node(node))
            .build()
    }

    fn with_pool() -> Shop {
        let shop = Shop::start();
        shop.store().create_assuming_unused(TWO_NODES.parse().unwrap()).unwrap();
        shop
    }

    pub(super) fn objects(&self) -> String {
        self.query(
            "SELECT relname FROM pg_class WHERE relnamespace::regnamespace::text IN ('public', 'tickflake') UNION ALL
             SELECT proname FROM pg_proc WHERE pronamespace = 'public'::regnamespace UNION ALL
             SELECT tgname FROM pg_trigger ORDER BY 1",
        )
    }
}

#[test]
#[ignore = "needs postgresql and Git's history"]
fn no_member_of_either_release_gets_the_node_even_after_the_pool_is_lost() {
    let shop = Shop::with_pool();
    drop(shop.member(Some(1)).unwrap());
    shop.install(&format!("--node 1 --layout {TWO_NODES}"));
    let released = |more: &[&str]| {
        let mut next = testkit::released_0_1_1();
        next.args(["next", "--ttl=2s", "--layout", TWO_NODES, "--store", &shop.url()]).args(more);
        Ran::from(next.output().unwrap())
    };
    let drop_trigger = "DROP FUNCTION tickflake_guard CASCADE";
    for loss in [
        "",
        drop_trigger,
        "TRUNCATE tickflake.tickflake_pools",
        "DELETE FROM tickflake.tickflake_pools",
    ] {
        shop.query(loss);
        for _ in 0..4 {
            assert_eq!(shop.member(None).unwrap().status().node(), Some(0));
            assert_eq!(
                parts(TWO_NODES, ids(&released(&["--claim-timeout=60s"]).ok())[0]).node(),
                0
            );
        }
        let error = shop.member(Some(1)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidConfig);
        assert!(error.to_string().contains("the database issues IDs on node 1"), "{error}");
        let refused = released(&["--node=1", "--claim-timeout=1s"]);
        assert_eq!(refused.fails(2, "the database issues IDs on node 1"), "");
        shop.install(&format!("--node 1 --layout {TWO_NODES}"));
    }

    shop.query("TRUNCATE tickflake.tickflake_pools");
    run(&["pool", "create", "--store", &shop.url()]).fails(1, "layout");
    let other_layout =
        testkit::released_0_1_1().args(["pool", "create", "--store", &shop.url()]).output();
    Ran::from(other_layout.unwrap()).fails(1, TWO_NODES);
    let head = "INSERT INTO tickflake.tickflake_pools VALUES ('default', 'head', ' layout=other ')";
    shop.run(head).fails(3, "clients must use its layout");
}

#[test]
#[ignore = "needs postgresql"]
fn the_database_stops_if_the_trigger_is_taken_away() {
    let shop = Shop::start();
    shop.install("--generator");
    shop.run("DROP TABLE tickflake.tickflake_pools").fails(3, "_reservation depends");
    for mishap in [
        "DROP TABLE tickflake.tickflake_pools CASCADE",
        "ALTER TABLE tickflake.tickflake_pools DISABLE TRIGGER USER",
    ] {
        shop.take(1);
        shop.query(&format!("{mishap}; SELECT pg_sleep(1)"));
        shop.run(&select(1)).fails(3, "gone or disabled");
        shop.install("--generator");
    }
    shop.take(1);
}

#[test]
#[ignore = "needs postgresql and Git's history"]
fn a_restart_does_not_skip_the_check_of_the_trigger() {
    let after_a_restart = |install: fn(&Shop, &str) -> Ran| {
        let shop = Shop::start();
        install(&shop, "--node 1023").ok();
        shop.query("DROP FUNCTION tickflake_guard CASCADE");
        shop.server.stop("fast");
        shop.server.resume();
        shop.run(&select(1))
    };
    assert_eq!(ids(&after_a_restart(Shop::try_install_released).ok()).len(), 1);
    assert_eq!(after_a_restart(Shop::try_install).fails(3, "gone or disabled"), "");
}

#[test]
#[ignore = "needs postgresql and Git's history"]
fn an_old_snapshot_does_not_hide_that_the_trigger_is_gone() {
    let shop = Shop::start();
    shop.try_install_released("--node 1023").ok();
    shop.query(
        "CREATE FUNCTION attempt() RETURNS text LANGUAGE plpgsql AS $$
         BEGIN PERFORM tickflake_next_id(); RETURN 'issued';
         EXCEPTION WHEN SQLSTATE '55000' THEN RETURN 'stopped'; END $$",
    );
    let during = |mishap: &str| {
        let mut old = Session::open(&shop);
        assert_eq!(old.query("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT attempt();"), "issued");
        shop.query(&format!("{mishap}; SELECT pg_sleep(1)"));
        let outcomes = [old.query("SELECT attempt(); COMMIT;"), shop.query("SELECT attempt()")];
        shop.install("--generator");
        outcomes
    };
    let drop_it = "DROP FUNCTION tickflake_guard CASCADE";
    assert_eq!(during(drop_it)[0], "issued", "release 0.1.1 goes on");
    assert_eq!(during(drop_it), ["stopped"; 2]);
    assert_eq!(during("ALTER TABLE tickflake_pools DISABLE TRIGGER USER"), ["stopped"; 2]);
    assert_eq!(during(&format!("BEGIN; {drop_it}; ROLLBACK")), ["issued"; 2]);
}

#[test]
#[ignore = "needs postgresql"]
fn a_node_that_members_elsewhere_could_take_is_refused() {
    let shop = Shop::start();
    shop.try_install("--node 5").fails(3, "nothing would keep the other writers off node 5");
    assert_eq!(shop.objects(), "");

    let with_store = |url: &str, more: &[&str]| {
        let sandbox = Sandbox::new();
        let mut sql = sandbox.command(&["sql", "postgres", "--generator"]);
        sql.env("TICKFLAKE_STORE_URL", url).args(more);
        Ran::from(sql.output().unwrap())
    };
    let redis = "redis://:hunter2@127.0.0.1";
    assert_eq!(with_store(redis, &[]).fails(2, "cannot reserve node 1023"), "");
    assert_eq!(with_store(&shop.url(), &[]).ok(), sql("postgres --node 1023", &[]).ok());
    shop.query(&with_store(redis, &["--separate"]).ok());
    assert_eq!(parts("twitter", shop.take(1)[0]).node(), 1023);
}

#[test]
#[ignore = "needs postgresql"]
fn a_refused_installation_changes_nothing() {
    let shop = Shop::start();
    // No stall of the machine makes this holder's node look free.
    let (store, layout) = (shop.store().ttl(Duration::from_secs(600)), TWO_NODES.parse().unwrap());
    store.create_assuming_unused(layout).unwrap();
    let holder = Generator::builder().layout(layout).store(store.clone()).node(1).build().unwrap();
    let before = shop.objects();
    let held = format!("node 1 of the pool \"default\" is held by process {}", std::process::id());
    shop.try_install(&format!("--node 1 --layout {TWO_NODES}")).fails(3, &held);
    shop.try_install("--node 0").fails(3, &format!("has the layout {TWO_NODES}, not time:41,d"));
    assert_eq!(shop.objects(), before);
    assert_eq!(store.status().unwrap().unwrap().holders().len(), 1);
    drop(holder);

    shop.install(&format!("--node 1 --layout {TWO_NODES}"));
    let before = shop.objects();
    shop.try_install(&format!("--node 0 --layout {TWO_NODES}")).fails(3, "--remove");
    shop.try_install(&format!("--node 1 --layout {TWO_NODES} --name b"))
        .fails(3, "another generator");
    shop.query("TRUNCATE tickflake.tickflake_pools");
    shop.try_install("--node 0 --name b").fails(3, "another generator");
    assert_eq!(shop.objects(), before);
    shop.install(&format!("--node 0 --layout {TWO_NODES} --name b --separate"));
}

#[test]
#[ignore = "needs postgresql"]
fn the_node_passes_from_a_member_to_the_database_and_back() {
    let shop = Shop::with_pool();
    // This member runs a second ahead of the clock, and the last one is a second behind it.
    let builder =
        Generator::builder().layout(TWO_NODES.parse().unwrap()).store(shop.store()).node(1);
    let take =
        |ids: Generator, count| Vec::from_iter((0..count).map(|_| ids.next_id().unwrap().get()));
    let mut all = take(builder.clone().max_lead(Duration::from_millis(900)).build().unwrap(), 350);
    let before = shop.objects();

    shop.install(&format!("--node 1 --layout {TWO_NODES}"));
    all.extend(shop.take(20));
    shop.query("CREATE TABLE orders (id bigint DEFAULT tickflake_next_id())");
    shop.try_install("--remove").fails(3, "default value for column id");
    shop.query("DROP TABLE orders; DROP FUNCTION tickflake_time, tickflake_unix_ms, tickflake_node, tickflake_first_id");
    shop.install("--remove");
    assert_eq!(shop.objects(), before);
    shop.try_install("--remove").fails(0, "is not installed");

    let late = tickflake::ManualClock::new(parts(TWO_NODES, all[350]).unix_ms());
    let error = builder.clone().clock(late).claim_timeout(Duration::ZERO).build().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::LeaseNotStarted, "{error}");
    all.extend(take(builder.build().unwrap(), 20));
    assert!(rises(&all));
}

#[test]
#[ignore = "needs postgresql"]
fn after_a_crash_the_database_starts_above_leases_that_may_have_been_forgotten() {
    let shop = Shop::with_pool();
    shop.server.stop("immediate");
    shop.server.resume();
    let crashed_ms = jiff::Timestamp::now().as_millisecond() as u64;
    shop.install(&format!("--node 1 --layout {TWO_NODES}"));
    assert!(parts(TWO_NODES, shop.take(1)[0]).unix_ms() >= crashed_ms + 3_000);
}

#[test]
#[ignore = "needs postgresql"]
fn status_shows_the_node_before_and_after_the_pool_is_made() {
    let shop = Shop::start();
    shop.install("--generator --pool orders");
    let pool = |line: &str| {
        run(&[&["pool", "--store", &shop.url()][..], &Vec::from_iter(line.split(' '))].concat())
    };
    assert!(pool("status --pool orders").ok().contains("node 1023 is reserved"));
    pool("create --pool orders --assume-unused").fails(0, "created");
    let status: Value = serde_json::from_str(&pool("status --pool orders --json").ok()).unwrap();
    assert_eq!((&status["reserved_nodes"], &status["wait_ms"]), (&json!([1023]), &json!(0)));
    pool("status").fails(1, "does not exist");
}
