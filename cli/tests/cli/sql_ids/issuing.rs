//! Ordinary use: layouts, sessions, rights and names.

use std::collections::{BTreeMap, BTreeSet};

use testkit::pgbouncer::Pgbouncer;

use super::*;

#[test]
#[ignore = "needs postgresql"]
fn every_layout_gets_rising_ids_with_the_node_and_the_true_time() {
    let shop = Shop::start();
    let mut layouts = crate::sql_servers::layouts();
    layouts.extend([SLOW, "time:33,node:2,sequence:28,epoch=0,tick=1s"].map(String::from));
    for spec in &layouts {
        let layout: Layout = spec.parse().unwrap();
        let node = (layout.node_count() - 1) & 0x5555;
        shop.install(&format!("--layout {spec} --node {node} --separate"));
        let key = if layout.gene_count().is_some() { "n * 3" } else { "" };
        let now = "floor(extract(epoch FROM clock_timestamp()) * 1000)";
        let count = (layout.max_ids_per_second() / 4).min(20_000);
        let rows = shop.query(&format!(
            "SELECT n, {now}, tickflake_next_id({key}), {now} FROM generate_series(1, {count}) AS n"
        ));

        let mut by_gene = BTreeMap::<_, Vec<_>>::new();
        for row in rows.lines() {
            let [n, before, id, after] = ids(&row.replace('|', "\n"))[..] else { panic!("{row}") };
            let (parts, tick) = (parts(spec, id), layout.tick().as_millis() as u64);
            assert_eq!(parts.node(), node, "{spec}");
            assert_eq!(parts.gene(), layout.gene_count().map(|genes| n * 3 % genes), "{spec}");
            // The function reads the clock as a float, which may be a microsecond behind.
            assert!((before - tick..=after).contains(&parts.unix_ms()), "{row} in {spec}");
            by_gene.entry(parts.gene()).or_default().push(id);
        }
        assert_eq!(rows.lines().count() as u64, count);
        assert!(by_gene.values().all(|ids| rises(ids)), "{spec}");
        shop.install("--remove");
        shop.query("TRUNCATE tickflake.tickflake_pools");
    }
}

/// Without the lock, one session can set the word back after another has begun the tick.
#[test]
#[ignore = "needs postgresql"]
fn sessions_share_no_id_but_would_without_the_lock() {
    let shop = Shop::start();
    let script = sql("postgres --generator --layout time:41,node:14,sequence:8,epoch=0", &[]).ok();
    // A pause in the gap makes the race certain on any number of cores.
    let slowed = script.replace("word := setval(", "PERFORM pg_sleep(0.0001); word := setval(");
    // The check for lost state would notice the race, and stop the calls.
    let unlocked = slowed
        .replace("IF is_lost THEN", "IF false THEN")
        .replace("IF NOT pg_try_advisory_xact_lock", "IF false AND pg_try_advisory_xact_lock");
    assert!(script != slowed && slowed != unlocked);

    for (script, count) in [(script, 10_000), (slowed, 500)] {
        shop.query(&script);
        let sessions = at_once(&shop.url(), 8, &select(count));
        assert!(sessions.iter().all(|ids| ids.len() == count && rises(ids)));
        assert_eq!(duplicates(sessions.concat()), 0);
    }
    shop.query(&unlocked);
    assert!(duplicates(at_once(&shop.url(), 8, &select(10_000)).concat()) > 0);
}

#[test]
#[ignore = "needs postgresql"]
fn sessions_with_keys_share_no_id() {
    let shop = Shop::start();
    shop.install("--generator --layout gene");
    let script = "SELECT tickflake_next_id(n % 200) FROM generate_series(1, 20000) AS n";
    assert_eq!(duplicates(at_once(&shop.url(), 4, script).concat()), 0);

    // The sessions above also began ticks in each other's states, as a busy one does.
    let idle_state = || shop.query(&format!("SELECT last_value FROM {}", shop.sequence("state_9")));
    let before = idle_state();
    shop.query("SELECT tickflake_next_id(0) FROM generate_series(1, 1000)");
    assert_ne!(idle_state(), before);

    shop.run("SELECT tickflake_next_id(NULL)").fails(3, "the key is NULL");
    let after_a_good_key = "SELECT tickflake_next_id(k) FROM unnest('{127,-1}'::bigint[]) AS k";
    shop.run(after_a_good_key).fails(3, "the key is -1");
}

#[test]
#[ignore = "needs postgresql and pgbouncer"]
fn clients_of_pgbouncer_share_no_id() {
    let shop = Shop::start();
    let pgbouncer = Pgbouncer::before(&shop.server, "shop", "shop");
    let url = url_at(pgbouncer.port());
    run_at(&url, &sql(&format!("postgres --generator --layout {SLOW}"), &[]).ok()).ok();
    let sessions = at_once(
        &url,
        8,
        &format!("SET search_path = ''; {}", "SELECT public.tickflake_next_id();".repeat(100)),
    );
    assert!(sessions.iter().all(|ids| ids.len() == 100 && rises(ids)));
    assert_eq!(duplicates(sessions.concat()), 0);
}

#[test]
#[ignore = "needs postgresql"]
fn an_open_transaction_holds_up_nobody_and_its_rollback_frees_no_id() {
    let shop = Shop::start();
    shop.install(&format!("--generator --layout {SLOW}"));
    let mut session = Session::open(&shop);
    let mut all =
        ids(&session.query(&format!("BEGIN ISOLATION LEVEL SERIALIZABLE; {}", select(20))));
    assert_eq!(shop.query("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'"), "0");
    all.extend(shop.take(20));
    shop.install(&format!("--generator --layout {SLOW}"));
    all.extend(ids(&session.query(&format!("{} ROLLBACK;", select(20)))));
    all.extend(shop.take(20));
    assert!(all.len() == 80 && rises(&all), "{all:?}");
}

#[test]
#[ignore = "needs postgresql"]
fn a_quiet_tables_ids_spread_over_modulo_shards() {
    let shop = Shop::start();
    shop.install("--node 0 --separate");
    let quiet = shop.query(
        "SELECT tickflake_next_id() % 4 FROM generate_series(1, 200) AS n, pg_sleep(0.002 + n * 0)",
    );
    assert_eq!(BTreeSet::from_iter(ids(&quiet)).len(), 4);
}

#[test]
#[ignore = "needs postgresql"]
fn names_stay_text() {
    let shop = Shop::start();
    let (odd, pool) = (r#"a'b"%s$tickflake$é{}"#, r"p'\%L$body$; --");
    let quoted = format!("\"{}", odd.replace('"', "\"\""));
    shop.query(&format!("CREATE SCHEMA {quoted}\""));
    let name = format!("{odd}.{odd}");
    let names = ["--name", &name, "--pool", pool, "--pools-table", &name, "--separate"];
    for (options, key) in [("--node 9", ""), ("--node 8 --layout gene", "7")] {
        let script = sql(&format!("postgres {options}"), &names).ok();
        shop.query(&format!("SET standard_conforming_strings = off; {script}"));
        // The second call is after a checkpoint, which looks for the trigger.
        let call = format!("SELECT {quoted}\".{quoted}_next_id\"({key});");
        assert!(rises(&ids(shop
            .query(&format!("{call} DO 'BEGIN PERFORM pg_sleep(1.1); END'; {call}"))
            .trim())));
        shop.query(&sql("postgres --remove", &names[..2]).ok());
        assert_eq!(shop.query(&format!("SELECT DISTINCT pool FROM {quoted}\".{quoted}\"")), pool);
    }
}

/// A later release must go on from what this one stored.
#[test]
#[ignore = "needs postgresql"]
fn format_2_of_the_state_is_pinned() {
    let shop = Shop::start();
    shop.install("--generator --pool orders");
    shop.install("--node 7 --layout gene --name g --pool genes --separate");
    let settings = format!("tickflake 2 node=1023 layout={} pool=orders", Layout::TWITTER);
    assert_eq!(shop.query("SELECT tickflake_settings()"), settings);
    let reserved = "SELECT value FROM tickflake.tickflake_pools WHERE name = 'reserved-1023'";
    assert_eq!(shop.query(reserved), Layout::TWITTER.to_string());

    let (own, g) = ("tickflake.generator_67ca2093", "tickflake.generator_b1315b5a");
    let kinds = |stem: &str| {
        shop.query(&format!(
            "SELECT string_agg(concat(substr(relname, 20), ':', relkind, relpersistence), ' ' ORDER BY relname)
             FROM pg_class WHERE starts_with(oid::regclass::text, '{stem}')"
        ))
    };
    assert_eq!(kinds(own), "checkpoint:Sp reservation:vp server:Su state_0:Su");
    assert_eq!(kinds(g).matches("state_").count(), 32);

    let taken = shop.query(&format!(
        "SELECT tickflake_next_id(); SELECT last_value FROM {own}_state_0;
         SELECT last_value FROM {own}_checkpoint;
         SELECT g_next_id(100); SELECT last_value FROM {g}_state_4"
    ));
    let [id, word, checkpoint_ms, keyed, keyed_word] = ids(&taken)[..] else { panic!("{taken}") };
    assert_eq!(word, id & !(1023 << 12));
    assert!((checkpoint_ms..checkpoint_ms + 1000).contains(&parts("twitter", id).unix_ms()));
    assert_eq!(keyed_word, (keyed >> 22 << 22) | parts("gene", keyed).sequence());
}
