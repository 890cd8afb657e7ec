use std::ops::Bound;

use tickflake::{ErrorKind::*, FileStore, Generator, Layout, SequenceStart};

use crate::support::*;

#[test]
fn the_default_is_bit_for_bit_the_classic() {
    let builder = manual("twitter").0.sequence_start(SequenceStart::Zero);
    let ids =
        builder.field("datacenter", 9).field("worker", 7).field("datacenter", 3).build().unwrap();
    for sequence in 0..3 {
        let classic = (T - 1288834974657) << 22 | 3 << 17 | 7 << 12 | sequence;
        assert_eq!(ids.next_id().unwrap().get(), classic);
    }
    assert_eq!(Generator::builder().node(1).build().unwrap().layout(), Layout::TWITTER);
}

#[test]
fn a_node_must_be_whole_and_in_range() {
    let builder = Generator::builder;
    refused(builder().build(), InvalidConfig, &["node", "store"]);
    refused(builder().layout(Layout::MASTODON).build(), InvalidConfig, &["node", "store"]);
    refused(builder().node(1024).build(), InvalidConfig, &["1024", "1023"]);
    refused(builder().field("worker", 32).build(), InvalidConfig, &["worker 32", "31"]);
    refused(builder().field("worker", 1).build(), InvalidConfig, &["set datacenter,"]);
    refused(builder().field("sequence", 1).build(), InvalidConfig, &["sequence", "worker:5"]);
    refused(builder().node(1).field("worker", 1).build(), InvalidConfig, &["both"]);
    assert_eq!(next(&builder().node(1023).build().unwrap()).node(), 1023);
}

#[test]
fn some_settings_need_a_store() {
    let builder = || Generator::builder().node(1);
    refused(builder().max_lead(ms(1)).build(), InvalidConfig, &["1ms", "store"]);
    refused(builder().nodes(0..5).build(), InvalidConfig, &["store"]);
}

#[test]
fn store_settings_are_checked_before_any_file_is_made() {
    let dir = tempfile::tempdir().unwrap();
    let store = || FileStore::new(dir.path().join("state"));
    let builder = || Generator::builder().store(store());
    refused(builder().nodes(1000..=1024).build(), InvalidConfig, &["1024", "1023"]);
    refused(builder().nodes(5..5).build(), InvalidConfig, &["empty"]);
    refused(builder().nodes(..0).build(), InvalidConfig, &["empty"]);
    refused(builder().nodes(..32).field("datacenter", 1).build(), InvalidConfig, &["0..=31"]);
    refused(builder().nodes(..32).node(32).build(), InvalidConfig, &["0..=31"]);
    refused(builder().max_lead(ms(1500)).build(), InvalidConfig, &["1.5s", "ttl"]);
    refused(builder().max_lead(std::time::Duration::MAX).build(), InvalidConfig, &["1.5s"]);
    refused(builder().store(store().ttl(ms(99))).build(), InvalidConfig, &["99ms", "100ms"]);
    refused(builder().store(FileStore::new("")).build(), InvalidConfig, &["directory"]);
    assert!(!dir.path().join("state").exists());

    let after_six = (Bound::Excluded(6), Bound::Included(7));
    assert_eq!(next(&builder().nodes(after_six).max_lead(ms(1499)).build().unwrap()).node(), 7);
}

#[test]
fn a_layout_must_have_begun_and_not_run_out() {
    let build = |spec| manual(spec).0.node(0).build();
    refused(build("time:41,sequence:12,epoch=1900000000000"), TimeOutOfRange, &["2027-", "2030-"]);
    refused(build("time:40,sequence:12,epoch=0"), TimeOutOfRange, &["2027-", "2004-"]);
    // The time field has room, but the sign bit is reached.
    refused(build("time:41,sequence:23,epoch=0"), TimeOutOfRange, &["2004-"]);
}

#[test]
fn kinds_have_stable_labels() {
    let labels = [
        (InvalidLayout, "invalid_layout"),
        (InvalidConfig, "invalid_config"),
        (InvalidInput, "invalid_input"),
        (TimeOutOfRange, "time_out_of_range"),
        (ClockRegression, "clock_regression"),
        (SequenceExhausted, "sequence_exhausted"),
        (Closed, "closed"),
        (Forked, "forked"),
        (NoFreeNode, "no_free_node"),
        (LeaseNotStarted, "lease_not_started"),
        (LeaseExpired, "lease_expired"),
        (PoolMismatch, "pool_mismatch"),
        (StoreUnavailable, "store_unavailable"),
        (StoreDenied, "store_denied"),
        (StoreDamaged, "store_damaged"),
        (LockContended, "lock_contended"),
        (LockLost, "lock_lost"),
        (LeaseLost, "lease_lost"),
        (PoolMissing, "pool_missing"),
        (PoolInUse, "pool_in_use"),
    ];
    for (kind, label) in labels {
        assert_eq!(kind.to_string(), label);
    }
}

#[test]
fn handles_cross_threads_and_unwinding() {
    fn check<T: Send + Sync + std::panic::RefUnwindSafe + std::fmt::Debug + 'static>(value: &T) {
        assert!(!format!("{value:?}").is_empty());
    }
    let ids = manual("twitter").0.node(1).build().unwrap();
    check(&Generator::builder());
    check(&ids);
    check(&ids.local());
    check(&ids.status());
    check(&ids.next_id_for(1).unwrap_err());
}
