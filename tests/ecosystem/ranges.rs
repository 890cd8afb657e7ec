//! From spans of time to spans of IDs.

use std::{
    ops::Range,
    time::{Duration, SystemTime},
};

use tickflake::{ErrorKind, Id, Layout};

#[test]
fn a_range_holds_exactly_the_ticks_that_the_span_touches() {
    let mut rng = fastrand::Rng::with_seed(1);
    for layout in [Layout::TWITTER, Layout::JS53, Layout::SONYFLAKE, Layout::MASTODON] {
        let tick = layout.tick().as_millis() as u64;
        let time = |raw| layout.decode(Id::new(raw)).unwrap().unix_ms();
        for _ in 0..2_000 {
            let start = layout.epoch_unix_ms() + rng.u64(100..1 << 36);
            let end = start + rng.u64(1..100);
            let ids = layout.id_range(start..end).unwrap();
            let (lowest, highest) = (ids.start().get(), ids.end().get());

            assert!(time(lowest) <= start && start < time(lowest) + tick);
            assert!(time(highest) < end && end <= time(highest) + tick);
            assert!(time(lowest - 1) < time(lowest) && time(highest) < time(highest + 1));
        }
    }
}

#[test]
fn a_span_that_sticks_out_is_cut_to_fit() {
    let epoch = Layout::TWITTER.epoch_unix_ms();
    let first_tick = Layout::TWITTER.id_range(0..epoch + 1).unwrap();
    assert_eq!(first_tick, Id::new(0)..=Id::new((1 << 22) - 1));
    let all = Layout::TWITTER.id_range(0..u64::MAX).unwrap();
    assert_eq!(all, Id::new(0)..=Id::new(i64::MAX as u64));
}

#[test]
fn a_span_with_no_id_is_an_error() {
    let layout = Layout::TWITTER;
    let kind = |start, end| layout.id_range(Range { start, end }).unwrap_err().kind();
    let (epoch, expiry) = (layout.epoch_unix_ms(), layout.expiry_unix_ms());
    assert_eq!(kind(0, epoch), ErrorKind::TimeOutOfRange);
    assert_eq!(kind(expiry, expiry + 1), ErrorKind::TimeOutOfRange);
    assert_eq!(kind(epoch + 5, epoch + 5), ErrorKind::InvalidInput);
    assert_eq!(kind(epoch + 5, epoch + 4), ErrorKind::InvalidInput);
}

#[test]
fn instants_are_rounded_outwards_to_whole_ticks() {
    let (layout, unix_ms) = (Layout::TWITTER, 1_600_000_000_000);
    let start = SystemTime::UNIX_EPOCH + Duration::from_millis(unix_ms);
    for (start_nanos, end_nanos, expected_ms) in
        [(0, 1_000_000, 1), (0, 1_000_100, 2), (999_900, 1_000_000, 1), (100, 200, 1)]
    {
        let [start, end] = [start_nanos, end_nanos].map(|n| start + Duration::from_nanos(n));
        let expected = layout.id_range(unix_ms..unix_ms + expected_ms).unwrap();
        assert_eq!(layout.id_range_between(start, end).unwrap(), expected);
    }

    struct UnixMs(u64);
    impl From<UnixMs> for SystemTime {
        fn from(time: UnixMs) -> SystemTime {
            SystemTime::UNIX_EPOCH + Duration::from_millis(time.0)
        }
    }
    let before_1970 = SystemTime::UNIX_EPOCH - Duration::from_secs(1);
    let expected = layout.id_range(0..unix_ms).unwrap();
    assert_eq!(layout.id_range_between(before_1970, UnixMs(unix_ms)).unwrap(), expected);
}

#[test]
fn instants_with_no_id_between_them_are_an_error() {
    let get_kind = |start, end| Layout::TWITTER.id_range_between(start, end).unwrap_err().kind();
    let (unix_epoch, second) = (SystemTime::UNIX_EPOCH, Duration::from_secs(1));
    let mid_tick = unix_epoch + Duration::from_micros(1_600_000_000_000_500);
    assert_eq!(get_kind(mid_tick, mid_tick), ErrorKind::InvalidInput);
    assert_eq!(get_kind(mid_tick, mid_tick - Duration::from_micros(1)), ErrorKind::InvalidInput);
    assert_eq!(get_kind(unix_epoch - 2 * second, unix_epoch - second), ErrorKind::TimeOutOfRange);
    assert_eq!(get_kind(unix_epoch, unix_epoch + second), ErrorKind::TimeOutOfRange);

    // Windows' `SystemTime` does not reach past `u64::MAX` milliseconds.
    let late = unix_epoch + Duration::from_secs(if cfg!(unix) { 1 << 62 } else { 1 << 35 });
    assert_eq!(get_kind(late, late + second), ErrorKind::TimeOutOfRange);
}
