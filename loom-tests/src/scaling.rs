//! Claiming and releasing extra nodes, while calls use them.
//!
//! In a model, one exhausted tick requests growth. A pool of 64 nodes allows one extra node.

use loom::thread;
use tickflake::{ErrorKind::*, Generator, Id, ManualClock, model::request_renewal};

use crate::support::*;

/// A generator on node 2 with its sequence exhausted, and the IDs that it has issued. The store
/// grants `extra_lease` next, and the renewal thread is waiting for a request.
fn build_exhausted(extra_lease: (u64, u64, u64)) -> (Generator, ManualClock, Script, Vec<Id>) {
    let (builder, clock) = builder("node:6,sequence:1,epoch=0");
    let store = Script::new(&[(2, T, T + 9), extra_lease]);
    let ids = store.build(builder);
    loom::stop_exploring();
    (0..4).for_each(|_| thread::yield_now());
    let issued = take(&ids, 2);
    loom::explore();
    (ids, clock, store, issued)
}

#[test]
fn growth_races_calls() {
    let (was_used, was_refused) = (Witness::default(), Witness::default());
    let witnesses = (was_used.clone(), was_refused.clone());
    bounded_model(2, move || {
        let (ids, _, _, mut issued) = build_exhausted((3, T, T + 9));
        for _ in 0..2 {
            let id = unless(&[SequenceExhausted], ids.try_next_id());
            assert!(id.is_none_or(|id| place_of(&ids, id) == (T, 3)));
            issued.extend(id);
        }
        witnesses.0.note(issued.len() > 2);
        witnesses.1.note(issued.len() == 2);
        merge([issued]);
        loom::stop_exploring();
        (0..4).for_each(|_| thread::yield_now());
        assert_eq!(ids.status().nodes(), [2, 3]);
    });
    was_used.assert("did a call use the extra node");
    was_refused.assert("did the calls come first");
}

/// The extra node is lower than the one in use, and its lease starts two ticks later.
#[test]
fn growth_to_a_lower_node_races_a_new_tick() {
    bounded_model(2, || {
        let (ids, clock, _, mut issued) = build_exhausted((1, T + 2, T + 9));
        assert_eq!(ids.try_next_id().unwrap_err().kind(), SequenceExhausted);
        clock.set(T + 1);
        issued.extend(take(&ids, 1));
        assert_eq!(place_of(&ids, issued[2]), (T + 1, 2));

        loom::stop_exploring();
        (0..4).for_each(|_| thread::yield_now());
        clock.set(T + 2);
        issued.extend(take(&ids, 4));
        assert_eq!([3, 6].map(|index| place_of(&ids, issued[index])), [(T + 2, 1), (T + 2, 2)]);
        merge([issued]);
    });
}

#[test]
fn growth_races_close() {
    let (was_claimed, was_skipped) = (Witness::default(), Witness::default());
    let witnesses = (was_claimed.clone(), was_skipped.clone());
    bounded_model(2, move || {
        let (ids, _, store, _) = build_exhausted((3, T, T + 9));
        assert_eq!(ids.try_next_id().unwrap_err().kind(), SequenceExhausted);
        ids.close().unwrap();

        let claimed_count = 2 - store.count_unclaimed();
        assert_eq!(store.releases(), vec![T + 1; claimed_count], "each node is released once");
        witnesses.0.note(claimed_count == 2);
        witnesses.1.note(claimed_count == 1);
    });
    was_claimed.assert("did the growth come first");
    was_skipped.assert("did the close come first");
}

/// The extra lease ends before the next round, so this round releases it.
#[test]
fn the_release_of_an_extra_node_races_a_call() {
    let (was_used, was_withdrawn) = (Witness::default(), Witness::default());
    let witnesses = (was_used.clone(), was_withdrawn.clone());
    bounded_model(2, move || {
        let (ids, clock, store, _) = build_exhausted((1, T, T + 9));
        loom::stop_exploring();
        ids.try_next_id().unwrap_err();
        (0..4).for_each(|_| thread::yield_now());
        assert_eq!(ids.status().nodes(), [1, 2]);
        clock.set(T + 1);
        loom::explore();

        request_renewal(&ids);
        let node = place_of(&ids, take(&ids, 1)[0]).1;
        witnesses.0.note(node == 1);
        witnesses.1.note(node == 2);
        settle(&ids, |status| status.nodes() == [2] && !store.releases().is_empty());
        assert!(node == 2 || store.releases()[0] > T + 1, "the ID is past the released lease");
    });
    was_used.assert("did the call come first");
    was_withdrawn.assert("did the release come first");
}
