//! One thread on a manual clock.

use tickflake::{ErrorKind::*, Id, Layout, Regression, SequenceStart};

use crate::support::*;

#[test]
fn a_refusal_uses_up_nothing() {
    let (builder, clock) = manual("twitter");
    let ids = builder.node(1).on_regression(Regression::Refuse).build().unwrap();
    let second = take(&ids, 2)[1];

    clock.set(T - 1);
    for _ in 0..2 {
        let error = refused(ids.next_id(), ClockRegression, &["1ms"]);
        assert_eq!(error.retry_after(), Some(ms(1)));
    }
    assert!(!ids.status().is_ready());

    clock.set(T);
    assert_eq!(ids.next_id().unwrap().get(), second.get() + 1);
    let status = ids.status();
    assert!(status.is_ready());
    assert_eq!((status.faults(), status.regressions()), (2, 1));
}

#[test]
fn a_clock_set_before_the_epoch_is_a_regression() {
    let (builder, clock) = manual("twitter");
    let ids = builder.node(1).build().unwrap();
    clock.set(0);
    refused(ids.next_id(), ClockRegression, &["1970-01-01"]);
}

#[test]
fn ids_follow_the_clock_forward() {
    let (builder, clock) = manual("js53");
    let ids = builder.node(1).build().unwrap();
    assert_eq!(next(&ids).unix_ms(), T);
    clock.set(T + 9);
    assert_eq!(next(&ids).unix_ms(), T);
    for _ in 0..2 {
        clock.advance(std::time::Duration::from_micros(500));
    }
    assert_eq!(next(&ids).unix_ms(), T + 10);
    clock.advance(ms(3_600_000));
    assert_eq!(next(&ids).unix_ms(), T + 3_600_010);
}

#[test]
fn the_last_tick_gives_ids_and_the_next_an_error() {
    for spec in ["twitter", "discord", "mastodon", "sonyflake", "js53"] {
        let (builder, clock) = manual(spec);
        let ids = builder.node(layout(spec).node_count() - 1).build().unwrap();
        clock.set(ids.layout().expiry_unix_ms() - 1);
        let last = std::iter::from_fn(|| ids.try_next_id().ok()).last().unwrap();
        assert!(i64::try_from(last).is_ok(), "{spec}");
        assert!((last.get() + 1).is_power_of_two(), "{spec}");

        clock.advance(ms(1));
        assert_eq!(refused(ids.next_id(), TimeOutOfRange, &["runs out"]).retry_after(), None);
    }
}

#[test]
fn the_first_tick_of_a_layout_can_issue_id_zero() {
    let (builder, clock) = manual("twitter");
    clock.set(Layout::TWITTER.epoch_unix_ms());
    let ids = builder.node(0).sequence_start(SequenceStart::Zero).build().unwrap();
    assert_eq!(take(&ids, 2), [Id::new(0), Id::new(1)]);
}

#[test]
fn sparse_ids_are_even_modulo_small_numbers() {
    const DRAWS: usize = 16_000;
    let (builder, clock) = manual("twitter");
    let ids = builder.node(1).build().unwrap();
    let mut tables = [vec![], vec![]];
    for draw in 0..2 * DRAWS {
        clock.advance(ms(10));
        tables[draw % 2].push(ids.next_id().unwrap().get());
    }
    for (table, shards) in tables.iter().flat_map(|table| [2, 4, 16].map(|n| (table, n))) {
        for shard in 0..shards {
            let rows = table.iter().filter(|&id| id % shards == shard).count();
            let mean = DRAWS / shards as usize;
            assert!(rows.abs_diff(mean) < mean / 8, "{rows} rows in shard {shard} of {shards}");
        }
    }
    assert!(tables[0].iter().all(|id| id % 4096 < 1024));
    assert!(tables[0].iter().any(|id| id % 4096 > 1000));
}

#[test]
fn starts_on_a_manual_clock_are_pinned() {
    let (builder, clock) = manual("twitter");
    clock.set(1_599_999_999_999);
    let ids = builder.node(1023).build().unwrap();
    assert_eq!(ids.next_id().unwrap().get(), 1305120710456242707);
    clock.advance(ms(1));
    assert_eq!(ids.next_id().unwrap().get(), 1305120710460436917);
}

#[test]
fn only_a_tick_right_after_a_busy_one_starts_at_zero() {
    let start_after = |last_sequence, gap| {
        let (builder, clock) = manual("twitter");
        let ids = builder.node(1).build().unwrap();
        assert_ne!(next(&ids).sequence(), 0);
        while next(&ids).sequence() < last_sequence {}
        clock.advance(ms(gap));
        next(&ids).sequence()
    };
    assert_eq!(start_after(4095, 1), 0);
    assert_eq!(start_after(2048, 1), 0);
    assert_ne!(start_after(2047, 1), 0);
    assert_ne!(start_after(4095, 2), 0);
    assert_eq!(start_after(2047, 1), start_after(2000, 1), "the spread is reproducible");
}

#[test]
fn a_sequence_above_other_fields_is_not_spread() {
    let ids = manual("sonyflake").0.node(11).build().unwrap();
    let mut batch = [Id::default(); 3];
    ids.fill(&mut batch).unwrap();
    let expected = [0, 1, 2, 3].map(|n| Layout::SONYFLAKE.compose(T, 11, n, None).unwrap());
    assert_eq!([&batch[..], &take(&ids, 1)].concat(), expected);
}

#[test]
fn fill_takes_exactly_what_it_needs() {
    let ids = manual("twitter").0.node(1).build().unwrap();
    let before = ids.next_id().unwrap().get();
    let mut batch = [Id::default(); 100];
    ids.fill(&mut []).unwrap();
    ids.fill(&mut batch).unwrap();
    assert!(batch.iter().map(|id| id.get()).eq(before + 1..=before + 100));
    assert_eq!(ids.next_id().unwrap().get(), before + 101);
}

#[test]
fn local_blocks_grow_with_demand_and_end_with_the_tick() {
    let (builder, clock) = manual("twitter");
    let ids = builder.node(1).sequence_start(SequenceStart::Zero).build().unwrap();
    let mut local = ids.local();
    let mut draw = |count| (0..count).map(|_| local.next_id().unwrap().get() % 4096).last();

    // Blocks of 1, 2 and 4.
    assert_eq!(draw(4), Some(3));
    assert_eq!(next(&ids).sequence(), 7);
    // Up to 128, and then of 256, a sixteenth of the tick.
    draw(251 + 257);
    assert_eq!(next(&ids).sequence(), 1 + 255 + 512);

    clock.advance(ms(1));
    assert_eq!(draw(1), Some(0));
    assert_eq!(next(&ids).sequence(), 1);
}

#[test]
fn a_local_block_is_not_used_after_a_regression_or_a_close() {
    let (builder, clock) = manual("twitter");
    let ids = builder.node(1).build().unwrap();
    let mut local = ids.local();
    assert!(local.next_id().unwrap() < local.try_next_id().unwrap());

    clock.set(T - 1);
    refused(local.try_next_id(), ClockRegression, &[]);
    clock.set(T);
    ids.close().unwrap();
    refused(local.next_id(), Closed, &[]);
}

#[test]
fn close_stops_every_clone() {
    let ids = manual("twitter").0.node(1).build().unwrap();
    let clone = ids.clone();
    take(&clone, 1);
    ids.close().unwrap();
    ids.close().unwrap();

    refused(clone.next_id(), Closed, &["closed"]);
    refused(clone.try_next_id(), Closed, &[]);
    refused(clone.fill(&mut [Id::default()]), Closed, &[]);
    assert_eq!((clone.status().is_ready(), clone.status().node()), (false, None));
}

#[test]
fn a_refusal_allocates_nothing() {
    let refuse = |ids: &tickflake::Generator, kind| {
        // The first regression is logged.
        assert_eq!(ids.try_next_id().unwrap_err().kind(), kind);
        let counted = allocation_counter::measure(|| {
            let errors = [(); 10].map(|()| ids.try_next_id().unwrap_err());
            assert!(errors.iter().all(|error| error.kind() == kind));
        });
        assert_eq!(counted.count_total, 0, "{kind}");
    };
    let (builder, clock) = manual("time:41,sequence:1,epoch=0");
    let ids = builder.node(0).build().unwrap();
    take(&ids, 2);
    refuse(&ids, SequenceExhausted);
    clock.set(T - 1);
    refuse(&ids, ClockRegression);
    clock.set(1 << 41);
    refuse(&ids, TimeOutOfRange);
    ids.close().unwrap();
    refuse(&ids, Closed);
    refuse(&manual("gene").0.node(0).build().unwrap(), InvalidConfig);

    // A file in the directory's place makes every renewal fail.
    let (builder, clock, dir) = stored("twitter");
    let ids = builder.build().unwrap();
    std::fs::remove_dir_all(&dir).and_then(|()| std::fs::write(&dir, "")).unwrap();
    clock.advance(ms(60_000));
    eventually(|| ids.try_next_id().unwrap_err().to_string().contains("has ended"));
    refuse(&ids, LeaseExpired);
    std::fs::remove_file(&dir).unwrap();
}
