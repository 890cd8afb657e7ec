//! Callers racing each other, on a fixed node.

use tickflake::{ErrorKind, Id};

use crate::support::*;

#[test]
fn two_threads_get_unique_increasing_ids() {
    model(|| {
        let (ids, _) = fixed(EIGHT_PER_TICK);
        let other = spawn(&ids, |ids| take(&ids, 2));
        let all = merge([take(&ids, 2), other.join().unwrap()]);
        assert_eq!(all[3].get() - all[0].get(), 3, "a number was skipped");
    });
}

#[test]
fn three_threads_get_unique_increasing_ids() {
    bounded_model(2, || {
        let (ids, _) = fixed(EIGHT_PER_TICK);
        let [a, b] = [(); 2].map(|()| spawn(&ids, |ids| take(&ids, 2)));
        assert_eq!(merge([take(&ids, 2), a.join().unwrap(), b.join().unwrap()]).len(), 6);
    });
}

#[test]
fn a_tick_changes_under_both_threads() {
    model(|| {
        let (ids, clock) = fixed(EIGHT_PER_TICK);
        let before = take(&ids, 1);
        let other = spawn(&ids, |ids| take(&ids, 2));
        clock.set(T + 1);
        let after = take(&ids, 1);
        assert_eq!(time_of(&ids, after[0]), T + 1);
        merge([before, after, other.join().unwrap()]);
    });
}

#[test]
fn the_last_number_of_a_tick_goes_to_one_thread() {
    model(|| {
        let (ids, _) = fixed(TWO_PER_TICK);
        take(&ids, 1);
        let other = spawn(&ids, |ids| ids.try_next_id());
        match (ids.try_next_id(), other.join().unwrap()) {
            (Ok(id), Err(error)) | (Err(error), Ok(id)) => {
                let parts = ids.layout().decode(id).unwrap();
                assert_eq!((parts.unix_ms(), parts.node(), parts.sequence()), (T, 1, 1));
                assert_eq!(error.kind(), ErrorKind::SequenceExhausted);
            }
            both => panic!("{both:?}"),
        }
    });
}

#[test]
fn exhausted_callers_wait_for_the_next_tick() {
    bounded_model(3, || {
        let (ids, clock) = fixed(TWO_PER_TICK);
        let before = take(&ids, 2);
        let other = spawn(&ids, |ids| ids.next_id().unwrap());
        clock.set(T + 1);
        let after = [ids.next_id().unwrap(), other.join().unwrap()];
        assert_eq!(after.map(|id| time_of(&ids, id)), [T + 1; 2]);
        merge([before, vec![after[0]], vec![after[1]]]);
    });
}

#[test]
fn fill_races_next_id() {
    model(|| {
        let (ids, _) = fixed(EIGHT_PER_TICK);
        let other = spawn(&ids, |ids| take(&ids, 2));
        let mut batch = vec![Id::default(); 3];
        ids.fill(&mut batch).unwrap();
        merge([batch, other.join().unwrap()]);
    });
}

#[test]
fn fill_spans_a_tick_beside_next_id() {
    bounded_model(3, || {
        let (ids, clock) = fixed(TWO_PER_TICK);
        let other = spawn(&ids, |ids| {
            let mut batch = vec![Id::default(); 3];
            ids.fill(&mut batch).map(|()| batch)
        });
        let ours = ids.try_next_id().into_iter().collect();
        clock.set(T + 1);
        // A batch that starts in the second tick has no third to finish in.
        merge([ours, other.join().unwrap().unwrap_or_default()]);
    });
}

#[test]
fn a_local_handle_races_next_id() {
    bounded_model(3, || {
        // Wide enough for blocks of more than one.
        let (ids, clock) = fixed("node:2,sequence:6,epoch=0");
        let other = spawn(&ids, |ids| take(&ids, 2));
        let mut local = ids.local();
        let mut ours: Vec<_> = (0..4).map(|_| local.next_id().unwrap()).collect();
        clock.set(T + 1);
        ours.push(local.next_id().unwrap());
        assert_eq!(time_of(&ids, ours[4]), T + 1, "the old block was kept");
        merge([ours, other.join().unwrap()]);
    });
}

#[test]
fn close_races_a_call() {
    model(|| {
        let (ids, clock) = fixed(EIGHT_PER_TICK);
        let before = take(&ids, 1);
        let other = spawn(&ids, |ids| [ids.try_next_id(), ids.try_next_id()]);
        ids.close().unwrap();
        assert_eq!(ids.try_next_id().unwrap_err().kind(), ErrorKind::Closed);

        let theirs = other.join().unwrap();
        assert!(theirs[0].is_ok() || theirs[1].is_err(), "it opened again");
        assert!(
            theirs.iter().flat_map(|r| r.as_ref().err()).all(|e| e.kind() == ErrorKind::Closed)
        );
        merge([before, theirs.into_iter().flatten().collect()]);

        clock.set(T + 1);
        assert_eq!(ids.try_next_id().unwrap_err().kind(), ErrorKind::Closed);
    });
}

#[test]
fn close_races_a_local_handle() {
    model(|| {
        let (ids, _) = fixed("node:2,sequence:6,epoch=0");
        let mut local = ids.local();
        // Blocks of 1 and 2, so the racing call draws one of 4.
        let before: Vec<_> = (0..3).map(|_| local.next_id().unwrap()).collect();
        let other = spawn(&ids, |ids| ids.close().unwrap());
        let racing = local.next_id().into_iter().collect();
        other.join().unwrap();

        assert_eq!(local.next_id().unwrap_err().kind(), ErrorKind::Closed);
        merge([before, racing]);
    });
}

/// The first call of a tick that follows a quiet one takes a path of its own.
#[test]
fn two_threads_open_a_quiet_tick() {
    model(|| {
        let (ids, clock) = fixed(EIGHT_PER_TICK);
        let before = take(&ids, 1);
        clock.set(T + 1);
        let other = spawn(&ids, |ids| take(&ids, 2));
        let all = merge([before, take(&ids, 1), other.join().unwrap()]);
        assert_eq!(all[3].get() - all[1].get(), 2, "a number was skipped");
    });
}
