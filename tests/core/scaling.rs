//! Automatic node scaling, on a directory. `system-tests/tests/process/scaling.rs` has every store.

use tickflake::{ErrorKind, FileStore, Generator, GeneratorBuilder, Id, ManualClock, Store};

use crate::support::*;

const FOUR_PER_NODE: &str = "time:41,node:10,sequence:2,epoch=0";

/// Advances the clock, and takes all the IDs of the new tick.
fn exhaust_tick(ids: &Generator, clock: &ManualClock) -> Vec<Id> {
    clock.advance(ms(1));
    std::iter::from_fn(|| ids.try_next_id().ok()).collect()
}

/// Runs `work`, and waits for two renewals, by when any growth that it requested has ended. Returns how
/// many nodes the generator has ever claimed.
fn count_nodes_after(
    spec: &str,
    configure: fn(GeneratorBuilder) -> GeneratorBuilder,
    work: impl Fn(&Generator, &ManualClock),
) -> usize {
    let (builder, clock, dir) = stored(spec);
    let ids = configure(builder.store(FileStore::new(dir.path()).ttl(ms(500)))).build().unwrap();
    work(&ids, &clock);
    for _ in 0..2 {
        clock.advance(ms(20));
        let lease_left = ids.status().lease_left();
        eventually(|| ids.status().lease_left() > lease_left);
    }
    std::fs::read_dir(dir.path())
        .unwrap()
        .filter(|file| file.as_ref().unwrap().file_name().to_str().unwrap().starts_with("node-"))
        .count()
}

#[test]
fn try_calls_grow_a_generator_to_one_aligned_block() {
    let (builder, clock, _dir) = stored(FOUR_PER_NODE);
    let ids = builder.build().unwrap();
    let (first_node, mut issued) = (ids.status().node().unwrap(), Vec::new());
    eventually(|| {
        let tick_ids = exhaust_tick(&ids, &clock);
        issued.extend(&tick_ids);
        tick_ids.len() == 32 * 4
    });
    assert_increasing(&issued);

    let status = ids.status();
    assert_eq!((status.nodes().len(), status.store_errors()), (32, 0));
    // The highest node is never an extra one, so the last block is one short.
    let block = Vec::from_iter((0..1023).filter(|node| node / 32 == first_node / 32));
    assert!(block.iter().all(|node| status.nodes().contains(node)), "{status:?}");
}

#[test]
fn one_gene_key_gets_the_rate_of_every_node() {
    let (builder, clock, _dir) = stored("gene");
    let ids = builder.build().unwrap();
    eventually(|| {
        clock.advance(ms(1));
        std::iter::from_fn(|| ids.try_next_id_for(189).ok()).count() == 32 * 32
    });
}

#[test]
fn only_sustained_demand_on_a_free_choice_of_nodes_claims_more() {
    let saturate = |ids: &Generator, clock: &ManualClock| {
        for _ in 0..30 {
            exhaust_tick(ids, clock);
            std::thread::sleep(ms(2));
        }
    };
    assert!(count_nodes_after(FOUR_PER_NODE, |builder| builder, saturate) > 1);
    assert_eq!(count_nodes_after(FOUR_PER_NODE, |builder| builder.nodes(..64), saturate), 2);
    assert_eq!(count_nodes_after(FOUR_PER_NODE, |builder| builder.nodes(..63), saturate), 1);
    assert_eq!(count_nodes_after(FOUR_PER_NODE, |builder| builder.node_span(1), saturate), 1);
    assert_eq!(count_nodes_after(FOUR_PER_NODE, |builder| builder.node(5), saturate), 1);
    assert_eq!(
        count_nodes_after("time:41,sequence:2,node:10,epoch=0", |builder| builder, saturate),
        1
    );

    let issue_batch = |ids: &Generator, clock: &ManualClock| {
        assert!((0..3).map(|_| exhaust_tick(ids, clock).len()).sum::<usize>() > 10_000);
    };
    assert_eq!(count_nodes_after("twitter", |builder| builder, issue_batch), 1);
}

/// The nodes of the directory's other holders look free until their next renewal.
#[test]
fn a_generator_does_not_grow_in_a_directory_that_was_deleted() {
    let (builder, clock, dir) = stored(FOUR_PER_NODE);
    let store = FileStore::new(dir.path().join("ids")).ttl(ms(3_600_000));
    let ids = builder.store(store).build().unwrap();
    std::fs::remove_dir_all(dir.path().join("ids")).unwrap();
    for _ in 0..200 {
        assert!(!exhaust_tick(&ids, &clock).is_empty());
        std::thread::sleep(ms(1));
    }
    assert_eq!(ids.status().nodes().len(), 1);
}

#[test]
fn a_node_cannot_be_both_fixed_and_leased_in_one_process() {
    let (dir, layout) =
        (tempfile::tempdir().unwrap(), layout("time:42,node:1,sequence:4,epoch=77"));
    let (fixed, store) = (Generator::builder().layout(layout), FileStore::new(dir.path()));
    store.create(layout).unwrap();
    let leased = fixed.clone().store(store);

    let first = fixed.clone().node(0).build().unwrap();
    refused(
        leased.clone().node(0).build(),
        ErrorKind::InvalidConfig,
        &["node 0 is the fixed node"],
    );
    assert_eq!(leased.clone().build().unwrap().status().nodes(), [1]);
    let mut issued = take(&first, 16);
    first.close().unwrap();

    let second = leased.node(0).build().unwrap();
    refused(fixed.clone().node(0).build(), ErrorKind::InvalidConfig, &["node 0 is leased"]);
    issued.extend(take(&second, 16));
    second.close().unwrap();
    issued.extend(take(&fixed.node(0).build().unwrap(), 16));
    assert_increasing(&issued);
}
