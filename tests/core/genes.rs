use tickflake::{ErrorKind::*, FileStore, Generator, Id, Layout, Regression};

use crate::support::*;

#[test]
fn keyed_and_keyless_calls_need_their_own_layouts() {
    let with_gene = manual("gene").0.node(1).build().unwrap();
    refused(with_gene.next_id(), InvalidConfig, &["next_id_for"]);
    refused(with_gene.try_next_id(), InvalidConfig, &["next_id_for"]);
    refused(with_gene.local().next_id(), InvalidConfig, &["next_id_for"]);
    refused(with_gene.fill(&mut [Id::default()]), InvalidConfig, &["next_id_for"]);
    assert!(with_gene.status().is_ready());

    let without = manual("twitter").0.node(1).build().unwrap();
    refused(without.next_id_for(0), InvalidConfig, &["no gene"]);
    refused(without.try_next_id_for(7), InvalidConfig, &["no gene"]);
}

#[test]
fn every_gene_of_every_node_has_a_whole_sequence() {
    let mut all = Vec::new();
    for node in [1, 2] {
        let (builder, clock) = manual("gene");
        let ids = builder.node(node).build().unwrap();
        for key in (0..4096).map(|n| u64::MAX - n) {
            let id = ids.try_next_id_for(key).unwrap();
            assert_eq!(Layout::GENE.decode(id).unwrap().gene(), Some(key % 128));
            all.push(id);
        }
        refused(ids.try_next_id_for(189), SequenceExhausted, &["32"]);
        clock.advance(ms(1));
        all.push(ids.next_id_for(189).unwrap());
    }
    assert_unique(all);
}

#[test]
fn an_unused_gene_sees_a_regression() {
    let (builder, clock) = manual("gene");
    let ids = builder.node(1).on_regression(Regression::Refuse).build().unwrap();
    ids.next_id_for(1).unwrap();
    clock.set(T - 1);
    refused(ids.next_id_for(2), ClockRegression, &[]);
    assert!(!ids.status().is_ready());
}

#[test]
fn a_hot_gene_borrows_alone_and_its_successor_starts_above_it() {
    let dir = tempfile::tempdir().unwrap();
    let (builder, clock) = manual("gene");
    let builder = builder.node(1).store(FileStore::new(dir.path())).max_lead(ms(100));
    let time_for = |ids: &Generator, key| {
        Layout::GENE.decode(ids.try_next_id_for(key).unwrap()).unwrap().unix_ms()
    };

    let ids = builder.clone().build().unwrap();
    assert_eq!((0..32 * 10).map(|_| time_for(&ids, 5)).max(), Some(T + 9));
    assert_eq!(time_for(&ids, 6), T);
    clock.set(T - 50);
    assert_eq!(time_for(&ids, 7), T, "time never goes back, even for an unused gene");

    ids.close().unwrap();
    refused(ids.next_id_for(5), Closed, &[]);
    assert_eq!(time_for(&builder.build().unwrap(), 6), T + 10);
}

#[test]
fn many_keys_get_their_own_genes_and_each_gene_rises() {
    let mut rng = fastrand::Rng::with_seed(1);
    for spec in ["gene", "time:41,gene:3,node:8,sequence:4,epoch=0"] {
        let ids = Generator::builder().layout(layout(spec)).node(2).node_span(2).build().unwrap();
        let genes = ids.layout().gene_count().unwrap();
        let keys = Vec::from_iter((0..20_000).map(|n| if n % 9 == 0 { 5 } else { rng.u64(..) }));
        let mut buffer = vec![Id::default(); keys.len()];
        ids.fill_for_keys(&keys, &mut buffer).unwrap();

        let mut last = vec![Id::default(); genes as usize];
        for (key, &id) in keys.iter().zip(&buffer) {
            assert_eq!(ids.layout().decode(id).unwrap().gene(), Some(key % genes));
            assert!(std::mem::replace(&mut last[(key % genes) as usize], id) < id);
        }
        assert_unique(buffer);
    }
}

#[test]
fn a_full_gene_holds_up_no_other() {
    let (builder, clock) = manual("gene");
    let ids = builder.node(1).build().unwrap();
    let keys = Vec::from_iter([0; 33].into_iter().chain(1..128));
    let mut buffer = vec![Id::default(); keys.len()];
    std::thread::scope(|scope| {
        scope.spawn(|| ids.fill_for_keys(&keys, &mut buffer).unwrap());
        eventually(|| ids.status().waits() > 0);
        clock.advance(ms(1));
    });
    let is_late = |&index: &usize| Layout::GENE.decode(buffer[index]).unwrap().unix_ms() > T;
    assert_eq!(Vec::from_iter((0..keys.len()).filter(is_late)), [32]);
}

#[test]
fn many_keys_are_refused_as_one_is() {
    let without = manual("twitter").0.node(1).build().unwrap();
    refused(without.fill_for_keys(&[], &mut []), InvalidConfig, &["no gene"]);
    let (builder, clock) = manual("gene");
    let ids = builder.node(1).on_regression(Regression::Refuse).build().unwrap();
    let mut one = [Id::default()];
    refused(ids.fill_for_keys(&[1, 2], &mut one), InvalidInput, &["2 keys", "1 IDs"]);
    ids.fill_for_keys(&[1], &mut one).unwrap();
    clock.set(T - 1);
    refused(ids.fill_for_keys(&[2], &mut one), ClockRegression, &[]);
    ids.close().unwrap();
    refused(ids.fill_for_keys(&[2], &mut one), Closed, &[]);
}

#[test]
fn root_keys_spread_evenly_within_a_tick_and_across_ticks() {
    let (builder, clock) = manual("gene");
    let ids = builder.node(1).build().unwrap();
    let of_a_new_thread = || {
        clock.advance(ms(1));
        std::thread::scope(|scope| scope.spawn(|| ids.root_key()).join().unwrap())
    };
    for next_key in [&(|| ids.root_key()) as &dyn Fn() -> u64, &of_a_new_thread] {
        let mut counts = [0; 8];
        (0..800).for_each(|_| counts[(next_key() % 8) as usize] += 1);
        assert!(counts.iter().all(|count| (60..140).contains(count)), "{counts:?}");
    }
}

#[test]
fn a_local_handle_on_a_gene_layout_names_a_call_that_works() {
    let ids = manual("gene").0.node(1).build().unwrap();
    let words = ["a Local takes no key", "next_id_for", "on the Generator"];
    refused(ids.local().next_id(), tickflake::ErrorKind::InvalidConfig, &words);
}
