//! The modulo and gene routers, and their plans.

use tickflake::{
    Error,
    ErrorKind::{InvalidConfig, InvalidInput},
    Generator, Id, Layout, ManualClock,
    route::{Gene, Modulo},
};

use crate::{assert_even, assert_refused, quiet_ids, tally};

#[test]
fn modulo_follows_its_formula() -> Result<(), Error> {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let (databases, tables) = (rng.u32(1..=4096), rng.u32(1..=4096));
        for key in [0, rng.u64(..), u64::MAX] {
            let shard = Modulo::new(databases, tables)?.route(key);
            assert_eq!(u64::from(shard.database()), key / u64::from(tables) % u64::from(databases));
            assert_eq!(u64::from(shard.table()), key % u64::from(tables));
        }
    }
    Ok(())
}

#[test]
fn hashing_spreads_keys_with_uneven_low_bits() -> Result<(), Error> {
    let raw = Modulo::new(2, 8)?;
    assert_eq!(tally(quiet_ids(1000).map(|id| raw.route(id))).len(), 1);
    assert_even(quiet_ids(50_000).map(|id| raw.hashed().route(id)), 16);
    Ok(())
}

#[test]
fn shards_are_listed_in_order() -> Result<(), Error> {
    let names: Vec<_> = Modulo::new(2, 2)?.shards().map(|shard| shard.to_string()).collect();
    assert_eq!(names, ["db0.table0", "db0.table1", "db1.table0", "db1.table1"]);
    assert!(Gene::new(Layout::GENE, 2, 2)?.shards().eq(Modulo::new(2, 2)?.shards()));
    Ok(())
}

#[test]
fn no_shards_and_too_many_are_refused() {
    assert_refused(Modulo::new(0, 16), InvalidConfig, &["0x16", "1x1"]);
    assert_refused(Gene::new(Layout::GENE, 4, 0), InvalidConfig, &["4x0"]);
    assert_refused(Modulo::new(4097, 4096), InvalidConfig, &["16781312", "16777216"]);
    assert_refused(Modulo::new(u32::MAX, u32::MAX), InvalidConfig, &["16777216"]);
}

#[test]
fn user_189_and_all_its_orders_are_in_table_13() -> Result<(), Error> {
    let router = Gene::new(Layout::GENE, 1, 16)?;
    assert_eq!(router.route(189).table(), 13);
    for node in [0, 1, 1023] {
        let orders = Generator::builder().layout(Layout::GENE).node(node).build()?;
        for _ in 0..100 {
            assert_eq!(router.route_id(orders.next_id_for(189)?)?, Some(router.route(189)));
        }
    }
    Ok(())
}

#[test]
fn key_and_id_agree_wherever_the_gene_sits() -> Result<(), Error> {
    let mut rng = fastrand::Rng::with_seed(2);
    for fields in ["node:4,sequence:10,gene:8", "gene:8,node:4,sequence:10", "sequence:8,gene:12"] {
        let layout: Layout = format!("time:41,{fields},epoch=1288834974657").parse()?;
        let clock = ManualClock::new(1_700_000_000_000);
        let ids = Generator::builder().layout(layout).node(0).clock(clock).build()?;
        for _ in 0..1000 {
            let (databases, tables, key) = (1 << rng.u32(..4), 1 << rng.u32(..6), rng.u64(..));
            let router = Gene::new(layout, databases, tables)?;
            assert_eq!(router.route_id(ids.next_id_for(key)?)?, Some(router.route(key)));
            assert_eq!(router.route(key), Modulo::new(databases, tables)?.route(key));
        }
    }
    Ok(())
}

#[test]
fn the_shard_count_must_divide_the_gene_count() {
    assert_refused(Gene::new(Layout::GENE, 3, 16), InvalidConfig, &["48 shards", "128 genes"]);
    assert_refused(Gene::new(Layout::GENE, 16, 16), InvalidConfig, &["256 shards", "128 genes"]);
    assert_refused(Gene::new(Layout::TWITTER, 1, 1), InvalidConfig, &["no gene"]);
}

#[test]
fn ids_below_the_cut_over_get_no_answer() -> Result<(), Error> {
    let first = Layout::GENE.compose(1_700_000_000_000, 0, 0, 5)?;
    let router = Gene::new(Layout::GENE, 4, 16)?.cut_over(first);
    assert_eq!(router.route_id(Id::new(first.get() - 1))?, None);
    assert_eq!(router.route_id(first)?, Some(router.route(5)));
    assert_refused(router.route_id(Id::new(u64::MAX)), InvalidInput, &["63 bits"]);
    Ok(())
}

#[test]
fn doubling_the_databases_moves_half_and_keeps_table_numbers() -> Result<(), Error> {
    let plan = Gene::new(Layout::GENE, 4, 16)?.plan(&Gene::new(Layout::GENE, 8, 16)?)?;
    assert_eq!((plan.moved(), plan.moves().len()), (0.5, 64));
    for step in plan.moves() {
        assert_eq!(step.to().database(), step.from().database() + 4);
        assert_eq!(step.to().table(), step.from().table());
        assert_eq!(step.share(), 1.0 / 128.0);
    }
    assert_eq!(plan, Modulo::new(4, 16)?.hashed().plan(&Modulo::new(8, 16)?.hashed())?);
    Ok(())
}

#[test]
fn a_plan_equals_routing_every_key() -> Result<(), Error> {
    let mut rng = fastrand::Rng::with_seed(3);
    for _ in 0..200 {
        let mut router = || Modulo::new(rng.u32(1..7), rng.u32(1..7));
        let (old, new) = (router()?, router()?);
        let keys = (old.shards().len() * new.shards().len()) as u64;
        let pairs = (1000..1000 + keys).map(|key| (old.route(key), new.route(key)));
        let moved = tally(pairs.filter(|(from, to)| from != to));
        let share = |count: u32| f64::from(count) / keys as f64;

        let mut expected: Vec<_> = moved.iter().map(|(&pair, &n)| (pair, share(n))).collect();
        expected.sort_by_key(|&(pair, _)| pair);
        let plan = old.plan(&new)?;
        let planned = plan.moves().iter().map(|step| ((step.from(), step.to()), step.share()));
        assert_eq!(planned.collect::<Vec<_>>(), expected);
        assert_eq!(plan.moved(), share(moved.values().sum()));
    }
    Ok(())
}

#[test]
fn plans_that_cannot_be_exact_or_held_are_refused() -> Result<(), Error> {
    let raw = Modulo::new(1, 4096)?;
    assert_refused(raw.plan(&raw.hashed()), InvalidConfig, &["raw", "hashed"]);
    assert_refused(raw.plan(&Modulo::new(1, 4097)?), InvalidConfig, &["16781312", "4194304"]);

    let wider: Layout = "time:41,node:9,sequence:5,gene:8,epoch=1288834974657".parse()?;
    let plan = Gene::new(Layout::GENE, 8, 16)?.plan(&Gene::new(wider, 16, 16)?);
    assert_refused(plan, InvalidConfig, &["different bits"]);
    Ok(())
}
