//! One state word per gene.

use std::time::Duration;

use tickflake::{ErrorKind, Generator, Id, Regression};

use crate::support::*;

const TWO_GENES: &str = "node:2,sequence:1,gene:1,epoch=0";

fn take_for(ids: &Generator, key: u64) -> Vec<Id> {
    let id = ids.try_next_id_for(key).unwrap();
    assert_eq!(ids.layout().decode(id).unwrap().gene(), Some(key % 2));
    vec![id]
}

#[test]
fn each_gene_has_a_whole_sequence() {
    bounded_model(3, || {
        let (ids, _) = fixed(TWO_GENES);
        let other = spawn(&ids, |ids| [take_for(&ids, 0), take_for(&ids, 1)]);
        let ours = [take_for(&ids, 2), take_for(&ids, 3)];
        assert_eq!(merge(ours.into_iter().chain(other.join().unwrap())).len(), 4);
    });
}

#[test]
fn another_genes_tick_is_not_a_regression() {
    model(|| {
        let (ids, clock) = fixed(TWO_GENES);
        let other = spawn(&ids, |ids| take_for(&ids, 0));
        clock.set(T + 1);
        merge([take_for(&ids, 1), other.join().unwrap()]);
    });
}

/// Genes that have been used begin their ticks on the short path, which keeps the high water too.
#[test]
fn a_quiet_gene_sees_the_latest_tick_of_any() {
    bounded_model(3, || {
        let (ids, clock) = fixed("node:2,sequence:1,gene:2,epoch=0");
        merge([0, 1, 2].map(|key| vec![ids.try_next_id_for(key).unwrap()]));
        let other = spawn(&ids, |ids| ids.try_next_id_for(1).unwrap());
        clock.set(T + 2);
        ids.try_next_id_for(0).unwrap();
        other.join().unwrap();

        clock.set(T + 1);
        assert_eq!(ids.next_id_for(2).unwrap_err().kind(), ErrorKind::ClockRegression);
    });
}

/// Another caller takes one of gene 0's two IDs, so the batch may have to finish in the next tick.
#[test]
fn a_batch_of_keys_races_a_call_and_a_tick_change() {
    const KEYS: [u64; 3] = [0, 1, 2];
    let split = Witness::default();
    let witness = split.clone();
    bounded_model(3, move || {
        let (ids, clock) = fixed(TWO_GENES);
        let batch = spawn(&ids, |ids| {
            let mut batch = [Id::default(); 3];
            ids.fill_for_keys(&KEYS, &mut batch).map(|()| batch).unwrap()
        });
        let single = unless(&[ErrorKind::SequenceExhausted], ids.try_next_id_for(0));
        clock.set(T + 1);
        let batch = batch.join().unwrap();

        for (id, key) in batch.into_iter().zip(KEYS) {
            let parts = ids.layout().decode(id).unwrap();
            assert_eq!((parts.node(), parts.gene()), (1, Some(key % 2)));
        }
        merge([vec![batch[0], batch[2]], vec![batch[1]], Vec::from_iter(single)]);
        witness.note(time_of(&ids, batch[0]) != time_of(&ids, batch[2]));
    });
    split.assert("did the batch span two ticks");
}

#[test]
fn an_unused_gene_sees_the_latest_tick_of_any() {
    bounded_model(3, || {
        let (ids, clock) = fixed("node:2,sequence:1,gene:2,epoch=0");
        let other = spawn(&ids, |ids| ids.try_next_id_for(0).unwrap());
        clock.set(T + 1);
        ids.try_next_id_for(1).unwrap();
        other.join().unwrap();

        clock.set(T);
        assert_eq!(ids.next_id_for(2).unwrap_err().kind(), ErrorKind::ClockRegression);
    });
}

#[test]
fn an_unused_gene_waits_out_a_regression() {
    bounded_model(3, || {
        let (builder, clock) = builder(TWO_GENES);
        let patient = Regression::Wait(Duration::from_secs(5));
        let ids = builder.node(1).on_regression(patient).build().unwrap();
        take_for(&ids, 0);

        clock.set(T - 1);
        let other = spawn(&ids, |ids| ids.next_id_for(1).unwrap());
        clock.set(T);
        assert_eq!(time_of(&ids, other.join().unwrap()), T);
    });
}

/// One gene borrows a tick while another thread closes the words one by one.
#[test]
fn a_release_covers_the_lead_of_every_gene() {
    bounded_model(3, || {
        let store = Script::new(&[(1, T, T + 9)]);
        let ids = store.build(builder(TWO_GENES).0.max_lead(Duration::from_millis(1)));
        merge([take_for(&ids, 0), take_for(&ids, 1), take_for(&ids, 1)]);

        let other = spawn(&ids, |ids| ids.try_next_id_for(1));
        ids.close().unwrap();
        let borrowed = other.join().unwrap().map(|id| time_of(&ids, id));
        assert_eq!(store.releases(), [borrowed.unwrap_or(T) + 1]);
    });
}

#[test]
fn a_lead_stops_at_the_end_of_the_lease() {
    bounded_model(2, || {
        let store = Script::new(&[(1, T, T + 2)]);
        let ids = store.build(builder(TWO_GENES).0.max_lead(Duration::from_millis(5)));
        let before = merge([(); 3].map(|()| take_for(&ids, 0)));

        let other = spawn(&ids, |ids| ids.try_next_id_for(0));
        let racing = [ids.try_next_id_for(0), other.join().unwrap()];
        let all = merge([before, racing.into_iter().flatten().collect()]);
        assert_eq!(
            all.iter().map(|&id| time_of(&ids, id)).collect::<Vec<_>>(),
            [T, T, T + 1, T + 1]
        );
    });
}
