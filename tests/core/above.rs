//! Adopting a table that has IDs.

use tickflake::{ErrorKind::*, Generator, Id, Layout, Regression};

use crate::support::*;

fn id_at(unix_ms: u64) -> Id {
    Layout::TWITTER.compose(unix_ms, 900, 5, None).unwrap()
}

#[test]
fn a_clock_behind_the_floor_is_a_regression() {
    let (builder, clock) = manual("twitter");
    let builder = builder.node(1).on_regression(Regression::Refuse);
    let ids = builder.above(id_at(T + 400)).build().unwrap();
    refused(ids.next_id(), ClockRegression, &["400ms"]);
    assert!(!ids.status().is_ready());

    clock.set(T + 400);
    refused(ids.try_next_id(), SequenceExhausted, &[]);
    clock.set(T + 401);
    assert!(ids.next_id().unwrap() > id_at(T + 400));
}

#[test]
fn a_floor_in_the_past_changes_nothing() {
    let builder = || manual("twitter").0.node(1);
    let plain = take(&builder().build().unwrap(), 3);
    assert_eq!(take(&builder().above(id_at(T - 5)).build().unwrap(), 3), plain);
    assert_eq!(take(&builder().above(Id::new(0)).build().unwrap(), 3), plain);
}

#[test]
fn a_floor_far_ahead_fails_the_build_and_says_its_time() {
    // The old rows' epoch is nine years earlier.
    let builder = manual("tsid").0.node(1);
    refused(builder.clone().above(id_at(T)).build(), ClockRegression, &["2036-03-13", "epoch"]);
    refused(builder.above(Id::new(u64::MAX)).build(), ClockRegression, &["2159-"]);
    refused(manual("js53").0.node(1).above(id_at(T)).build(), InvalidConfig, &["53 bits"]);

    let builder = manual("twitter").0.node(1).above(id_at(T + 5001));
    refused(builder.clone().build(), ClockRegression, &["5.001s ahead"]);
    builder.on_regression(Regression::Wait(ms(5001))).build().unwrap();
}

#[test]
fn the_floor_holds_for_every_gene_and_with_a_lease() {
    let (builder, _, _dir) = stored("gene");
    let floor = Layout::GENE.compose(T + 3, 1000, 0, 9).unwrap();
    let ids = builder.max_lead(ms(10)).above(floor).build().unwrap();
    assert!((0..128).all(|key| ids.try_next_id_for(key).unwrap() > floor));
}

#[test]
fn on_a_real_clock_calls_wait_for_the_floor() {
    let floor = id_at(wall_ms() + 300);
    let ids = Generator::builder().node(30).above(floor).build().unwrap();
    assert!(ids.next_id().unwrap() > floor);
}

#[test]
fn each_key_keeps_its_gene_after_above() {
    let (builder, clock) = manual("gene");
    let above = layout("gene").compose(T - 5, 9, 0, 3).unwrap();
    let ids = builder.node(1).above(above).build().unwrap();
    for _ in 0..2 {
        for key in 0..128 {
            assert_eq!(
                ids.layout().decode(ids.next_id_for(key).unwrap()).unwrap().gene(),
                Some(key)
            );
        }
        clock.advance(ms(1));
    }
}
