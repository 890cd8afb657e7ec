//! Generators that hold several nodes.

use std::{fs, sync::Barrier, thread};

use tickflake::{ErrorKind::*, FileStore, Generator, Id, Layout, SequenceStart};

use crate::support::*;

const FOUR_PER_NODE: &str = "time:41,node:4,sequence:2,epoch=1288834974657";

/// The time after `T` and the node of every ID that is to be had without waiting.
fn drain(ids: &Generator) -> Vec<(u64, u64)> {
    let issued: Vec<_> = std::iter::from_fn(|| ids.try_next_id().ok()).collect();
    assert_increasing(&issued);
    let parts = issued.into_iter().map(|id| ids.layout().decode(id).unwrap());
    parts.map(|parts| (parts.unix_ms() - T, parts.node())).collect()
}

fn full_tick(after_ms: u64, nodes: &[u64]) -> Vec<(u64, u64)> {
    nodes.iter().flat_map(|&node| [(after_ms, node); 4]).collect()
}

#[test]
fn a_full_tick_is_bit_for_bit_that_of_sixteen_classic_nodes() {
    let (builder, clock) = manual("twitter");
    let ids = builder.node(32).node_span(16).sequence_start(SequenceStart::Zero).build().unwrap();
    let first = (T - 1288834974657) << 22 | 32 << 12;
    assert!(take(&ids, 16 * 4096).iter().map(|id| id.get()).eq(first..first + 16 * 4096));
    refused(ids.try_next_id(), SequenceExhausted, &["with_auto_advance"]);

    clock.advance(ms(1));
    assert_eq!(next(&ids).node(), 32, "a quiet tick uses the lowest node");
    assert_eq!((ids.status().node(), ids.status().nodes()), (Some(32), &*Vec::from_iter(32..48)));
}

#[test]
fn fill_and_local_handles_move_through_the_span() {
    let builder = || manual("twitter").0.node(0).node_span(64).sequence_start(SequenceStart::Zero);
    let expected = take(&builder().build().unwrap(), 64 * 4096);

    let mut batch = vec![Id::default(); expected.len()];
    builder().build().unwrap().fill(&mut batch).unwrap();
    assert!(batch == expected);

    let mut local = builder().build().unwrap().local();
    assert!(std::iter::from_fn(|| local.try_next_id().ok()).eq(expected));
}

#[test]
fn each_gene_moves_by_itself() {
    let ids = manual("gene").0.node(3).node_span(3).build().unwrap();
    let mut hot = [Id::default(); 3 * 32];
    ids.fill_for(189, &mut hot).unwrap();
    assert_increasing(&hot);
    let place = |id| Layout::GENE.decode(id).map(|parts| (parts.node(), parts.gene())).unwrap();
    assert_eq!([hot[0], hot[32], hot[95]].map(place), [3, 4, 5].map(|node| (node, Some(61))));
    refused(ids.try_next_id_for(189), SequenceExhausted, &[]);
    assert_eq!(place(ids.next_id_for(1).unwrap()), (3, Some(1)));
    refused(manual("twitter").0.node(1).build().unwrap().fill_for(1, &mut []), InvalidConfig, &[]);
}

#[test]
fn leased_nodes_need_not_be_neighbours_and_a_lead_comes_after_them() {
    let (builder, _, _dir) = stored(FOUR_PER_NODE);
    let _other = builder.clone().node(1).build().unwrap();
    let builder = builder.node_ranges([0..=2, 9..=9]).node_span(3).max_lead(ms(1));
    let ids = builder.clone().build().unwrap();
    assert_eq!(drain(&ids), [full_tick(0, &[0, 2, 9]), full_tick(1, &[0, 2, 9])].concat());

    // Every node comes back, each reserved to the end of the last tick used.
    ids.close().unwrap();
    assert_eq!(ids.status().nodes(), [0; 0]);
    let successor = builder.max_lead(ms(2)).build().unwrap();
    assert_eq!(drain(&successor), full_tick(2, &[0, 2, 9]));
}

#[test]
fn a_lost_node_is_done_without_and_then_replaced() {
    let (builder, clock, dir) = stored(FOUR_PER_NODE);
    let builder = builder.store(FileStore::new(dir.path()).ttl(ms(500))).nodes(..4);
    let rival = builder.clone().node(3).build().unwrap();
    let ids = builder.node_span(3).build().unwrap();

    // One rename, so that the file is another's from the moment that it is not the holder's.
    let thief = stored(FOUR_PER_NODE);
    let _thief = thief.0.node(1).build().unwrap();
    fs::hard_link(thief.2.path().join("node-1"), dir.path().join("draft")).unwrap();
    fs::rename(dir.path().join("draft"), dir.path().join("node-1")).unwrap();

    let says_why = |error: &tickflake::Error| error.to_string().contains("is 3, but only 2");
    eventually(|| ids.status().last_store_error().is_some_and(says_why));
    assert!(ids.status().is_ready());
    assert_eq!(drain(&ids), full_tick(0, &[0, 2]));

    rival.close().unwrap();
    eventually(|| {
        clock.advance(ms(1));
        ids.status().nodes() == [0, 2, 3] && ids.status().last_store_error().is_none()
    });
    assert_eq!(drain(&ids).len(), 12);
}

#[test]
fn a_build_gets_all_its_nodes_or_none() {
    let (builder, _, _dir) = stored(FOUR_PER_NODE);
    let _holder = builder.clone().nodes(..9).node_span(9).build().unwrap();
    let too_many = builder.clone().node_span(8).claim_timeout(ms(100)).build();
    refused(too_many, NoFreeNode, &["node_span is 8, but only 7"]);
    let rest = builder.node_span(7).claim_timeout(ms(0)).build().unwrap();
    assert_eq!(rest.status().nodes(), Vec::from_iter(9..16));
}

#[test]
fn builders_that_do_not_fit_together_take_turns() {
    let (builder, _, _dir) = stored("twitter");
    let builder = builder.nodes(..100).node_span(64).claim_timeout(ms(120_000));
    let start = Barrier::new(3);
    thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                start.wait();
                assert_eq!(builder.clone().build().unwrap().status().nodes().len(), 64);
            });
        }
    });
}

#[test]
fn a_span_that_cannot_work_is_refused() {
    let (leased, _, _dir) = stored("twitter");
    let fixed = || manual("twitter").0;
    let worker = |number| fixed().field("datacenter", 1).field("worker", number);
    let cases = [
        (fixed().node(0).node_span(0), "1 to 256"),
        (fixed().node(0).node_span(u64::MAX), "1 to 256"),
        (manual("wide").0.node(0).node_span(17), "1 to 16"),
        (fixed().node(1020).node_span(5), "the highest node is 1023"),
        (worker(30).node_span(3), "the highest worker is 31"),
        (manual("sonyflake").0.node(0).node_span(2), "above the sequence"),
        (manual("time:41,a:2,sequence:4,b:2,epoch=0").0.node(0).node_span(2), "above the sequence"),
        (leased.clone().field("datacenter", 1).node_span(33), "the 32 allowed"),
        (leased.clone().node(5).nodes(..7).node_span(3), "the 2 allowed (5 to 6)"),
        (leased.clone().node_ranges([0..2, 5..6]).node_span(4), "(0 to 1, node 5)"),
        (leased.node_ranges([0..1; 0]), "empty"),
    ];
    for (builder, words) in cases {
        refused(builder.build(), InvalidConfig, &[words]);
    }
    assert_eq!(worker(30).node_span(2).build().unwrap().status().nodes(), [62, 63]);
}

#[test]
fn a_fixed_span_starts_at_a_multiple_of_its_size() {
    let fixed = || manual("twitter").0;
    let worker = |number| fixed().field("datacenter", 1).field("worker", number).node_span(3);
    refused(fixed().node(1).node_span(16).build(), InvalidConfig, &["node 1 ", "multiple of 16"]);
    refused(fixed().node(8).node_span(6).build(), InvalidConfig, &["node 8 ", "multiple of 6"]);
    refused(worker(1).build(), InvalidConfig, &["worker 1 ", "multiple of 3"]);
    assert_eq!(worker(3).build().unwrap().status().nodes(), [35, 36, 37]);

    // A store keeps spans apart wherever they start.
    let (leased, _, _dir) = stored("twitter");
    assert_eq!(leased.node(1).node_span(2).build().unwrap().status().nodes(), [1, 2]);
}

#[test]
fn fixed_spans_in_one_process_are_the_same_or_apart() {
    let span = |first, count| Generator::builder().node(first).node_span(count).build();
    let [one, same, apart] = [(100, 4), (100, 4), (104, 4)].map(|(k, n)| span(k, n).unwrap());
    assert!(one.next_id().unwrap() < same.next_id().unwrap());
    for (first, count) in [(99, 3), (103, 1), (100, 2), (98, 14)] {
        refused(span(first, count), InvalidConfig, &["overlap nodes 100 to 103"]);
    }

    // Once it is out of use, another may take over, above all that it issued.
    drop((one, same, apart));
    let mut all = Vec::new();
    for (first, count) in [(100, 4), (101, 1), (100, 4), (96, 8)].repeat(20) {
        let mut batch = vec![Id::default(); 5000];
        span(first, count).unwrap().fill(&mut batch).unwrap();
        all.extend(batch);
    }
    assert_increasing(&all);
}

#[test]
fn threads_on_a_leased_span_stay_unique_and_never_ahead_of_the_clock() {
    let dir = tempfile::tempdir().unwrap();
    let store = FileStore::new(dir.path()).ttl(ms(60_000));
    // A tick is long enough for an emulator to use all 64 nodes in it.
    let layout = layout("time:41,node:10,sequence:2,epoch=1288834974657,tick=10ms");
    let builder = Generator::builder().layout(layout).store(store);
    let ids = builder.nodes(..64).node_span(64).build().unwrap();
    let work = || {
        let issued = take(&ids, 10_000);
        assert!(layout.decode(issued[9_999]).unwrap().unix_ms() <= wall_ms());
        assert_increasing(&issued);
        issued
    };
    let all = thread::scope(|scope| [(); 4].map(|()| scope.spawn(work)).map(|t| t.join().unwrap()));
    let all = all.concat();
    assert!(all.iter().any(|&id| layout.decode(id).unwrap().node() == 63));
    assert_unique(all);
}
