//! Clocks that step, and servers that lose what they had.

use super::*;

#[test]
#[ignore = "needs postgresql and faketime"]
fn a_small_step_back_is_waited_out_and_a_large_one_is_an_error() {
    let clock = WallClock::new();
    let shop = Shop::on_clock(&clock);
    shop.install(&format!("--generator --layout {SLOW}"));
    clock.set_offset_ms(3_000);
    let mut all = shop.take(40);

    clock.set_offset_ms(0);
    let now = "SELECT floor(extract(epoch FROM clock_timestamp()) * 1000);";
    let seen = ids(&shop.query(&format!("{now} {} {now}", select(40))));
    assert!(seen[0] < parts(SLOW, all[39]).unix_ms(), "the clock did not go back");
    assert!(parts(SLOW, seen[40]).unix_ms() <= seen[41], "an ID is ahead of the clock");
    all.extend(&seen[1..41]);

    clock.set_offset_ms(-3_600_000);
    shop.run(&select(1)).fails(3, "the clock went back");
    // The state sequence is emptied by a crash, but the checkpoint is not.
    shop.server.stop("immediate");
    shop.server.resume();
    shop.run(&select(1)).fails(3, "the clock went back");
    clock.set_offset_ms(0);
    all.extend(shop.take(40));
    assert!(rises(&all), "{all:?}");
}

#[test]
#[ignore = "needs postgresql and faketime"]
fn an_expired_layout_is_an_error() {
    let clock = WallClock::new();
    let shop = Shop::on_clock(&clock);
    let epoch_ms = jiff::Timestamp::now().as_millisecond();
    shop.install(&format!("--generator --layout time:20,node:2,sequence:8,epoch={epoch_ms}"));
    shop.take(1);
    clock.set_offset_ms(1 << 20);
    shop.run(&select(1)).fails(3, "the layout has expired");
}

/// A tick lasts a second here, so the server is often back within the tick that it was using.
#[test]
#[ignore = "needs postgresql and faketime"]
fn no_id_repeats_after_a_crash_even_if_the_clock_falls_a_little() {
    let clock = WallClock::new();
    let shop = Shop::on_clock(&clock);
    shop.install("--generator --layout time:33,node:2,sequence:12,epoch=0,tick=1s");
    let mut all = Vec::new();
    for round in 1..=3 {
        let mut uncommitted = Session::open(&shop);
        all.extend(ids(&uncommitted.query(&format!("BEGIN; {}", select(1000)))));
        shop.server.stop("immediate");
        clock.set_offset_ms(-900 * round);
        shop.server.resume();
        assert_eq!(shop.query(&format!("SELECT is_called FROM {}", shop.sequence("state_0"))), "f");
        all.extend(shop.take(1000));
    }
    assert!(all.len() == 6000 && rises(&all));
}

#[test]
#[ignore = "needs postgresql"]
fn no_id_repeats_on_a_promoted_replica_that_lagged_or_after_a_restore() {
    let primary = Shop::start();
    primary.install(&format!("--generator --layout {SLOW}"));
    primary.query("CREATE TABLE orders (id bigint PRIMARY KEY DEFAULT tickflake_next_id(), n int)");
    let insert = |shop: &Shop| {
        ids(&shop.query("INSERT INTO orders (n) SELECT generate_series(1, 50) RETURNING id"))
    };
    let mut all = insert(&primary);
    let (dump, replica) =
        (primary.server.dump(&["--clean"]), Shop { server: primary.server.standby() });
    replica.run(&select(1)).fails(3, "read-only");
    replica.server.stop("fast");
    all.extend(insert(&primary));

    primary.server.stop("immediate");
    replica.server.resume();
    assert_eq!(replica.server.sql("SELECT pg_promote()"), "t");
    assert_eq!(replica.query("SELECT count(*) FROM orders"), "50");
    all.extend(insert(&replica));

    replica.server.sql(&dump);
    assert_eq!(replica.query("SELECT count(*) FROM orders"), "50");
    all.extend(insert(&replica));
    assert!(all.len() == 200 && rises(&all), "{all:?}");
    assert_eq!(
        replica.query("SELECT count(*) FROM pg_trigger WHERE tgname LIKE 'tickflake%'"),
        "1"
    );
}

#[test]
#[ignore = "needs postgresql"]
fn a_lock_that_is_never_freed_is_not_waited_for_for_ever() {
    let shop = Shop::start();
    shop.install("--generator");
    let mut stuck = Session::open(&shop);
    let checkpoint = shop.sequence("checkpoint");
    stuck.query(&format!("SELECT pg_advisory_lock(1953063787, '{checkpoint}'::regclass::int);"));
    shop.run(&select(1)).fails(3, "lock timeout");
}
