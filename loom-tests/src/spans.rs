//! The move from one node to the next within a tick.

use tickflake::{ErrorKind::*, Generator, ManualClock, model::request_renewal};

use crate::support::*;

/// A generator on nodes 2 and 3, with node 2's sequence used up.
fn about_to_move() -> (Generator, ManualClock) {
    let (builder, clock) = builder(TWO_PER_TICK);
    let ids = builder.node(2).node_span(2).build().unwrap();
    take(&ids, 2);
    (ids, clock)
}

#[test]
fn the_move_races_a_call() {
    bounded_model(4, || {
        let (ids, _) = about_to_move();
        let other = spawn(&ids, |ids| ids.try_next_id());
        let ours = [(); 2].map(|()| unless(&[SequenceExhausted], ids.try_next_id()));
        let theirs = unless(&[SequenceExhausted], other.join().unwrap());

        let all = merge([ours.into_iter().flatten().collect(), Vec::from_iter(theirs)]);
        assert_eq!(all.iter().map(|&id| place_of(&ids, id)).collect::<Vec<_>>(), [(T, 3); 2]);
    });
}

#[test]
fn the_move_races_a_tick_change() {
    let moved = Witness::default();
    let witness = moved.clone();
    model(move || {
        let (ids, clock) = about_to_move();
        let other = spawn(&ids, |ids| take(&ids, 1));
        clock.set(T + 1);
        let (ours, theirs) = (take(&ids, 1), other.join().unwrap());

        assert_eq!(place_of(&ids, ours[0]), (T + 1, 2));
        assert!([(T, 3), (T + 1, 2)].contains(&place_of(&ids, theirs[0])));
        witness.note(place_of(&ids, theirs[0]) == (T, 3));
        // A late move must not take the word back into the old tick.
        let later = take(&ids, 1);
        assert!(merge([ours, theirs]).iter().all(|&id| id < later[0]));
    });
    moved.assert("did the move come first");
}

/// Node 1 is lost, and node 3 takes its slot, with a lease from the next tick.
#[test]
fn the_move_races_the_loss_of_a_node() {
    let (used, skipped) = (Witness::default(), Witness::default());
    let witnesses = (used.clone(), skipped.clone());
    bounded_model(2, move || {
        let (builder, clock) = builder(TWO_PER_TICK);
        let store = Script::new(&[(0, T, T + 9), (1, T, T + 9), (2, T, T + 9), (3, T + 1, T + 9)]);
        let ids = store.build(builder.node_span(3));
        let before = take(&ids, 2);
        store.lose(1);
        request_renewal(&ids);

        // The nodes that are left serve without a gap.
        let is_known = ids.status().leases_lost() == 1;
        let racing = take(&ids, 1);
        let node = place_of(&ids, racing[0]).1;
        assert!(node == 2 || (node == 1 && !is_known), "node {node}");
        witnesses.0.note(node == 1);
        witnesses.1.note(node == 2);

        settle(&ids, |status| status.nodes() == [0, 2, 3]);
        let rest: Vec<_> = std::iter::from_fn(|| ids.try_next_id().ok()).collect();
        assert_eq!(place_of(&ids, *rest.last().unwrap()), (T, 2), "node 3 was used too soon");
        clock.set(T + 1);
        let after = take(&ids, 6);
        assert_eq!(place_of(&ids, after[5]), (T + 1, 3));
        merge([[before, racing, rest, after].concat()]);
    });
    used.assert("did the move come before the loss");
    skipped.assert("did the loss come before the move");
}

#[test]
fn the_move_races_close() {
    let (moved, closed) = (Witness::default(), Witness::default());
    let witnesses = (moved.clone(), closed.clone());
    bounded_model(3, move || {
        let store = Script::new(&[(1, T, T + 9), (2, T, T + 9)]);
        let ids = store.build(builder(TWO_PER_TICK).0.node_span(2));
        let before = take(&ids, 2);

        let other = spawn(&ids, |ids| ids.try_next_id());
        ids.close().unwrap();
        let racing = unless(&[Closed], other.join().unwrap());
        witnesses.0.note(racing.is_some());
        witnesses.1.note(racing.is_none());

        assert_eq!(store.releases(), [T + 1; 2], "each node is reserved to the end of the tick");
        assert_eq!(ids.try_next_id().unwrap_err().kind(), Closed);
        merge([before, Vec::from_iter(racing)]);
    });
    moved.assert("did the move come first");
    closed.assert("did the close come first");
}
