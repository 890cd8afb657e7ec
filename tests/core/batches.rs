//! `next_ids`, and the auto-advancing clock that lets a test issue large batches.

use tickflake::{ErrorKind::*, Generator, ManualClock};

use crate::support::*;

#[test]
fn next_ids_continues_the_sequence_across_ticks() {
    let builder = Generator::builder().node(1).clock(ManualClock::new(T).with_auto_advance());
    let (ids, one_by_one) =
        (builder.clone().build().unwrap(), builder.clock(ManualClock::new(T).with_auto_advance()));
    assert_eq!(ids.next_ids(0).unwrap(), []);
    assert_eq!(ids.next_ids(10_000).unwrap(), take(&one_by_one.build().unwrap(), 10_000));
    assert_eq!((next(&ids).unix_ms(), ids.status().waits()), (T + 2, 0));
}

#[test]
fn next_ids_refuses_a_huge_count_and_a_gene_layout() {
    let ids = manual("twitter").0.node(1).build().unwrap();
    refused(ids.next_ids(usize::MAX), InvalidInput, &[&usize::MAX.to_string(), "268435456"]);
    refused(manual("gene").0.node(1).build().unwrap().next_ids(0), InvalidConfig, &["needs a key"]);
}

#[test]
fn an_auto_advancing_clock_does_not_hide_a_regression() {
    let clock = ManualClock::new(T).with_auto_advance();
    let ids = Generator::builder().node(1).clock(clock.clone()).build().unwrap();
    assert!((0..5_000).all(|_| ids.try_next_id().is_ok()));
    clock.set(T);
    refused(ids.try_next_id(), ClockRegression, &["went back by 1ms"]);
}
