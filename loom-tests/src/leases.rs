//! Callers racing the renewal thread.

use tickflake::{
    ErrorKind::{self, *},
    model::request_renewal,
};

use crate::support::*;

/// The ways in which a call may fail while its lease is changing.
const BETWEEN_LEASES: [ErrorKind; 3] = [LeaseExpired, LeaseNotStarted, ClockRegression];

/// Calls at each of `times` while the renewal thread moves from `old` to `new`. Every ID must lie in one of
/// the two, and `new` must come into use.
fn issue_across(old: (u64, u64, u64), new: (u64, u64, u64), times: &'static [u64]) {
    let (raced, refused) = (Witness::default(), Witness::default());
    let witnesses = (raced.clone(), refused.clone());
    bounded_model(2, move || {
        let (builder, clock) = builder(EIGHT_PER_TICK);
        let store = Script::new(&[old, new]);
        let ids = store.build(builder);
        if (old.0, old.1) != (new.0, new.1) {
            store.lose(old.0);
        }
        let lies_in = |(node, start, end), id| {
            let place = place_of(&ids, id);
            place.1 == node && (start..end).contains(&place.0)
        };

        let mut issued = Vec::new();
        for &time in times {
            clock.set(time);
            let outcome = ids.try_next_id();
            // Only the new lease can be one that has yet to start.
            witnesses.0.note(outcome.as_ref().is_err_and(|error| error.kind() == LeaseNotStarted));
            let id = unless(&BETWEEN_LEASES, outcome);
            assert!(id.is_none_or(|id| lies_in(old, id) || lies_in(new, id)), "{id:?} at {time}");
            witnesses.0.note(id.is_some_and(|id| !lies_in(old, id)));
            witnesses.1.note(id.is_none());
            issued.extend(id);
        }

        clock.set(new.2 - 1);
        settle(&ids, |status| status.is_ready());
        issued.extend(take(&ids, 1));
        assert!(lies_in(new, *issued.last().unwrap()));
        merge([issued]);
    });
    raced.assert("did a racing call see the new lease");
    refused.assert("did a call come between the leases");
}

#[test]
fn a_renewal_races_a_call() {
    issue_across((1, T, T + 1), (1, T, T + 4), &[T, T + 1, T + 2]);
}

#[test]
fn waiting_calls_get_the_renewal() {
    let both_served = Witness::default();
    let witness = both_served.clone();
    bounded_model(2, move || {
        let (builder, clock) = builder(EIGHT_PER_TICK);
        let ids = Script::new(&[(1, T, T + 1), (1, T, T + 9)]).build(builder);
        clock.set(T + 1);
        let other = spawn(&ids, |ids| ids.next_id());

        // The model may starve the renewal thread past the bound, but no other error can come up.
        let issued = [ids.next_id(), other.join().unwrap()].map(|id| unless(&[LeaseExpired], id));
        witness.note(merge(issued.map(Vec::from_iter)).len() == 2);
    });
    both_served.assert("did both calls succeed");
}

#[test]
fn a_change_of_node_races_a_call() {
    // The new node is lower, and its range reaches back over the old one.
    issue_across((2, T, T + 1), (1, T - 5, T + 9), &[T, T + 1, T + 1]);
}

/// The new start with the old end would put the old node on a time before its range.
#[test]
fn a_new_start_is_never_used_with_the_old_node() {
    issue_across((2, T, T + 1), (1, T - 5, T + 9), &[T + 1, T - 2]);
}

/// The old start with the new end would cover the time when somebody else had the node.
#[test]
fn the_gap_between_two_ranges_of_a_node_is_never_used() {
    issue_across((1, T, T + 1), (1, T + 5, T + 9), &[T + 2, T + 3]);
}

/// The same, where the calls in the gap follow a quiet tick, and so try the short path.
#[test]
fn the_gap_after_a_quiet_tick_is_never_used() {
    issue_across((1, T, T + 1), (1, T + 5, T + 9), &[T, T + 2, T + 3]);
}

/// The lease has time left, and there is no other node to claim.
#[test]
fn no_tick_begins_on_a_node_that_is_known_to_be_lost() {
    let (known, unknown) = (Witness::default(), Witness::default());
    let witnesses = (known.clone(), unknown.clone());
    bounded_model(3, move || {
        let (builder, clock) = builder(EIGHT_PER_TICK);
        let store = Script::new(&[(1, T, T + 9)]);
        let ids = store.build(builder);
        take(&ids, 1);
        store.lose(1);
        request_renewal(&ids);

        let status = ids.status();
        let is_known = status.leases_lost() == 1;
        clock.set(T + 1);
        let id = unless(&[LeaseExpired], ids.try_next_id());
        if is_known {
            assert!(id.is_none() && status.node().is_none() && status.last_store_error().is_some());
        }
        witnesses.0.note(is_known);
        witnesses.1.note(id.is_some());
    });
    known.assert("was the loss known before the call");
    unknown.assert("did the call come first");
}

#[test]
fn a_release_covers_every_id_that_raced_it() {
    let (issued, refused) = (Witness::default(), Witness::default());
    let witnesses = (issued.clone(), refused.clone());
    bounded_model(3, move || {
        let (builder, clock) = builder(EIGHT_PER_TICK);
        let store = Script::new(&[(1, T, T + 9)]);
        let ids = store.build(builder);
        take(&ids, 1);
        clock.set(T + 1);

        let other = spawn(&ids, |ids| ids.try_next_id());
        ids.close().unwrap();
        let id = unless(&[Closed], other.join().unwrap());
        assert_eq!(store.releases(), [if id.is_some() { T + 2 } else { T + 1 }]);
        witnesses.0.note(id.is_some());
        witnesses.1.note(id.is_none());
    });
    issued.assert("did the call come first");
    refused.assert("did the close come first");
}

#[test]
fn two_closes_release_once() {
    bounded_model(3, || {
        let store = Script::new(&[(1, T, T + 9)]);
        let ids = store.build(builder(EIGHT_PER_TICK).0);
        take(&ids, 1);

        let other = spawn(&ids, |ids| ids.close());
        ids.close().unwrap();
        other.join().unwrap().unwrap();
        assert_eq!(store.releases(), [T + 1]);
    });
}
