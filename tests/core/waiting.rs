//! Every wait ends. A test that hangs here is the failure; none measures speed.

use std::{thread, time::Instant};

use tickflake::{Error, ErrorKind::*, Generator, Id, ManualClock, Regression, SequenceStart};

use crate::support::*;

/// A generator that has issued `count` IDs at `T`.
fn used(policy: Regression, count: usize) -> (Generator, ManualClock) {
    let (builder, clock) = manual("twitter");
    let builder = builder.node(1).on_regression(policy).sequence_start(SequenceStart::Zero);
    let ids = builder.build().unwrap();
    take(&ids, count);
    (ids, clock)
}

/// The result of a `next_id` that is already waiting when `event` happens.
fn interrupted(ids: &Generator, event: impl FnOnce()) -> Result<Id, Error> {
    thread::scope(|scope| {
        let call = scope.spawn(|| ids.next_id());
        eventually(|| ids.status().waits() == 1);
        event();
        call.join().unwrap()
    })
}

const PATIENT: Regression = Regression::Wait(ms(3_600_000));

#[test]
fn a_frozen_clock_ends_in_an_error() {
    let (ids, _) = used(Regression::Refuse, 4096);
    let error = refused(ids.try_next_id(), SequenceExhausted, &["4096"]);
    assert_eq!(error.retry_after(), Some(ms(1)));
    assert_eq!((ids.status().is_ready(), ids.status().waits()), (true, 0));

    let began = Instant::now();
    refused(ids.next_id(), SequenceExhausted, &["gave up after 1.001s", "advance the clock"]);
    assert!(began.elapsed() >= ms(1001));
    assert_eq!((ids.status().waits(), ids.status().faults()), (1, 2));
}

#[test]
fn a_frozen_clock_gives_a_key_one_ticks_ids_and_is_named() {
    let builder = manual("gene").0.node(1).on_regression(Regression::Refuse);
    let ids = builder.sequence_start(SequenceStart::Zero).build().unwrap();
    ids.fill_for(189, &mut [Id::default(); 32]).unwrap();
    refused(ids.next_id_for(189), SequenceExhausted, &["all 32", "ManualClock"]);
}

#[test]
fn an_exhausted_call_resumes_in_the_next_tick() {
    let (ids, clock) = used(PATIENT, 4096);
    let id = interrupted(&ids, || clock.advance(ms(1))).unwrap();
    assert_eq!(id, ids.layout().compose(T + 1, 1, 0, None).unwrap());
}

#[test]
fn a_step_back_within_the_bound_is_waited_out() {
    let (ids, clock) = used(PATIENT, 1);
    clock.set(T - 3_600_000);
    let id = interrupted(&ids, || clock.set(T)).unwrap();
    assert_eq!(id, ids.layout().compose(T, 1, 1, None).unwrap());
    assert_eq!((ids.status().regressions(), ids.status().faults()), (1, 0));
}

#[test]
fn a_step_back_beyond_the_bound_is_refused_at_once() {
    let (ids, clock) = used(Regression::default(), 1);
    clock.set(T - 5001);
    let error = refused(ids.next_id(), ClockRegression, &["cannot wait over 5s", "5.001s"]);
    assert_eq!(error.retry_after(), Some(ms(5001)));
}

#[test]
fn a_clock_that_stays_behind_ends_in_an_error() {
    let (ids, clock) = used(Regression::Wait(ms(50)), 1);
    clock.set(T - 10);
    refused(ids.try_next_id(), ClockRegression, &[]);
    refused(ids.next_id(), ClockRegression, &["gave up after 50ms"]);
}

#[test]
fn a_second_step_back_ends_the_wait() {
    for (count, first_step) in [(1, 10), (4096, 0)] {
        let (ids, clock) = used(PATIENT, count);
        clock.set(T - first_step);
        refused(interrupted(&ids, || clock.set(T - 7_200_000)), ClockRegression, &["by 2h"]);
    }
}

#[test]
fn close_ends_the_wait() {
    let (ids, _) = used(Regression::Wait(std::time::Duration::MAX), 4096);
    refused(interrupted(&ids, || ids.close().unwrap()), Closed, &[]);
}

#[test]
fn only_a_call_that_sleeps_counts_as_a_wait() {
    let (builder, clock) = manual("twitter");
    let ids = builder.node(1).build().unwrap();
    take(&ids, 1);
    clock.set(T - 60_000);
    ids.next_id().unwrap_err();
    ids.close().unwrap();
    ids.next_id().unwrap_err();
    assert_eq!((ids.status().waits(), ids.status().faults()), (0, 2));
}
