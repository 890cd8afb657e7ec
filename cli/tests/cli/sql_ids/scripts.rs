//! Other people's scripts and tools, which go over all that they find.

use super::*;

/// A tick lasts a second, so a script is over within the tick that it began in.
const LONG_TICKS: &str = "time:33,node:2,sequence:12,epoch=0,tick=1s";

/// A script that runs `command` on each sequence that `filter` picks.
fn for_sequences(command: &str, filter: &str) -> String {
    format!(
        "SELECT format($${command}$$, schemaname || '.' || sequencename) FROM pg_sequences \
         WHERE {filter} \\gexec\n"
    )
}

/// Takes IDs before and after `mishap`, early in a tick, and counts the duplicates.
fn duplicates_across(shop: &Shop, key: &str, mishap: &str) -> usize {
    let take = format!("SELECT tickflake_next_id({key}) FROM generate_series(1, 1500);");
    let quietly = |script: &str| format!("\\o /dev/null\n{script}\n\\o\n");
    let next_tick = "SELECT pg_sleep(1 - extract(epoch FROM clock_timestamp()) % 1);";
    let (start, mishap) = (quietly(&format!("{take} {next_tick}")), quietly(mishap));
    let all = ids(&shop.query(&format!("{start}{take}\n{mishap}{take}")));
    assert_eq!(all.len(), 3000);
    duplicates(all)
}

#[test]
#[ignore = "needs postgresql and Git's history"]
fn sequences_that_are_set_back_repeat_no_id() {
    let reset = for_sequences("SELECT setval(%L, 1)", "sequencename ~ 'state'");
    let restart = for_sequences("ALTER SEQUENCE %s RESTART", "true");
    let genes = LONG_TICKS.replace(",epoch", ",gene:2,epoch");
    let survives = |layout: &str, key: &str| {
        let shop = Shop::start();
        shop.try_install_released(&format!("--node 3 --layout {layout}")).ok();
        let load_dump = || {
            let dump = shop.server.dump(&["--data-only"]);
            let lines = dump.lines().filter(|line| line.contains("pg_catalog.setval"));
            duplicates_across(&shop, key, &String::from_iter(lines))
        };
        // On a loaded machine, the tick may end before the second call.
        assert!((0..5).any(|_| load_dump() > 0), "release 0.1.1 repeats IDs");

        shop.install(&format!("--generator --layout {layout}"));
        shop.query(&format!("SELECT tickflake_next_id({key})"));
        assert_eq!(load_dump(), 0);
        assert_eq!(duplicates_across(&shop, key, &reset), 0);
        assert_eq!(duplicates_across(&shop, key, &restart), 0);
    };
    thread::scope(|scope| {
        scope.spawn(|| survives(LONG_TICKS, ""));
        survives(&genes.replace("sequence:12", "sequence:11"), "1");
    });
}

#[test]
#[ignore = "needs postgresql and Git's history"]
fn a_checkpoint_that_is_restarted_or_dropped_is_mended() {
    let shop = Shop::start();
    shop.try_install_released("--node 1023").ok();
    let mut all = shop.take(1);
    shop.query("ALTER SEQUENCE tickflake_checkpoint RESTART");
    shop.run(&select(1)).fails(3, "the clock");

    shop.install("--generator");
    all.extend(shop.take(1));
    shop.query("ALTER SEQUENCE tickflake_checkpoint RESTART");
    all.extend(shop.take(1));
    shop.query("DROP SEQUENCE tickflake_checkpoint");
    shop.run(&select(1)).fails(3, "tickflake_checkpoint");
    shop.install("--generator");
    all.extend(shop.take(1));
    assert!(rises(&all), "{all:?}");
}

#[test]
#[ignore = "needs postgresql"]
fn public_has_only_functions_and_can_be_made_afresh() {
    let shop = Shop::start();
    shop.install("--generator");
    let mut all = shop.take(10);
    let in_public = "SELECT count(*) FROM pg_class WHERE relnamespace = 'public'::regnamespace";
    assert_eq!(shop.query(in_public), "0");

    let before = shop.objects();
    shop.query("DROP SCHEMA public CASCADE; CREATE SCHEMA public");
    shop.install("--generator");
    assert_eq!(shop.objects(), before);
    all.extend(shop.take(10));
    assert!(rises(&all));

    // Nothing tells this from a clock that went back, so the error names both.
    shop.query(&for_sequences("SELECT setval(%1$L, last_value + 1000000) FROM %1$s", "true"));
    shop.run(&select(1)).fails(3, "or a script has raised tickflake.generator_");
}

#[test]
#[ignore = "needs postgresql and Git's history"]
fn the_readers_of_a_generator_keep_its_layout() {
    let shop = Shop::start();
    shop.install("--generator --layout discord");
    let is_new =
        || shop.query("SELECT tickflake_time(tickflake_next_id()) > now() - interval '1 day'");
    shop.try_install("--layout twitter").fails(3, "would misread them");
    shop.install("--layout discord");
    shop.install("--layout twitter --name twitter");
    assert_eq!(is_new(), "t");
    shop.try_install_released("--layout twitter").ok();
    assert_eq!(is_new(), "f", "release 0.1.1 replaces them");
}
