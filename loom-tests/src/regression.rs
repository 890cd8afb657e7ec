//! A clock that goes back, and one that only seems to.

use std::time::Duration;

use tickflake::{ErrorKind, Regression};

use crate::support::*;

#[test]
fn refuse_errs_and_leaves_the_state_alone() {
    model(|| {
        let (ids, clock) = fixed(EIGHT_PER_TICK);
        let before = take(&ids, 1);
        let other = spawn(&ids, |ids| ids.next_id());
        clock.set(T - 1);
        assert_eq!(ids.next_id().unwrap_err().kind(), ErrorKind::ClockRegression);
        let theirs: Vec<_> = other.join().unwrap().into_iter().collect();

        clock.set(T);
        let all = merge([before, theirs, take(&ids, 1)]);
        assert!(all.windows(2).all(|pair| pair[1].get() == pair[0].get() + 1), "{all:?}");
    });
}

#[test]
fn wait_resumes_when_the_clock_catches_up() {
    bounded_model(3, || {
        let (builder, clock) = builder(EIGHT_PER_TICK);
        let patient = Regression::Wait(Duration::from_secs(5));
        let ids = builder.node(1).on_regression(patient).build().unwrap();
        let before = take(&ids, 1);

        clock.set(T - 1);
        let other = spawn(&ids, |ids| ids.next_id().unwrap());
        clock.set(T);
        let all = merge([before, take(&ids, 1), vec![other.join().unwrap()]]);
        assert!(all.iter().all(|&id| time_of(&ids, id) == T));
    });
}

#[test]
fn wait_gives_up_on_a_clock_that_stays_behind() {
    bounded_model(3, || {
        let (builder, clock) = builder(EIGHT_PER_TICK);
        let brief = Regression::Wait(Duration::from_secs(1));
        let ids = builder.node(1).on_regression(brief).build().unwrap();
        take(&ids, 1);

        clock.set(T - 1);
        let other = spawn(&ids, |ids| ids.next_id());
        clock.set(T - 2);
        assert_eq!(other.join().unwrap().unwrap_err().kind(), ErrorKind::ClockRegression);
    });
}

/// The other thread may read the clock, sleep through a tick change, and then see the new state.
#[test]
fn a_stale_reading_is_not_a_regression() {
    model(|| {
        let (ids, clock) = fixed(EIGHT_PER_TICK);
        let other = spawn(&ids, |ids| take(&ids, 1));
        clock.set(T + 1);
        merge([take(&ids, 2), other.join().unwrap()]);
    });
}

/// The same, where the new tick follows a quiet one, and so is begun on the short path.
#[test]
fn a_stale_reading_after_a_quiet_tick_is_not_a_regression() {
    model(|| {
        let (ids, clock) = fixed(EIGHT_PER_TICK);
        let before = take(&ids, 1);
        let other = spawn(&ids, |ids| take(&ids, 1));
        clock.set(T + 1);
        merge([before, take(&ids, 1), other.join().unwrap()]);
    });
}

#[test]
fn a_stale_reading_does_not_fail_a_probe() {
    model(|| {
        let (ids, clock) = fixed(EIGHT_PER_TICK);
        let other = spawn(&ids, |ids| ids.status().is_ready());
        clock.set(T + 1);
        take(&ids, 1);
        assert!(other.join().unwrap());
    });
}
