//! The kill deadline, and the detection of pauses and clock steps.

use std::{
    fmt,
    time::{Duration, SystemTime},
};

use super::platform::read_monotonic_clock;

/// A point in time on both clocks, in milliseconds.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Timestamp {
    pub(super) monotonic_ms: u64,
    pub(super) unix_ms: u64,
}

impl Timestamp {
    pub(super) fn now() -> Timestamp {
        let unix_time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Timestamp { monotonic_ms: to_millis(read_monotonic_clock()), unix_ms: to_millis(unix_time) }
    }

    /// The time until the first of the two clocks reaches this timestamp.
    pub(super) fn remaining(self) -> Duration {
        let now = Timestamp::now();
        let monotonic_ms = self.monotonic_ms.saturating_sub(now.monotonic_ms);
        Duration::from_millis(monotonic_ms.min(self.unix_ms.saturating_sub(now.unix_ms)))
    }

    /// The pause or clock step between `earlier` and this, if it is longer than `threshold`.
    pub(super) fn find_time_jump(
        self,
        earlier: Timestamp,
        threshold: Duration,
    ) -> Option<TimeJump> {
        let pause = Duration::from_millis(self.monotonic_ms.saturating_sub(earlier.monotonic_ms));
        let wall_time = Duration::from_millis(self.unix_ms.saturating_sub(earlier.unix_ms));
        let step = wall_time.saturating_sub(pause);
        let jump = if step > pause { TimeJump::ClockStep(step) } else { TimeJump::Pause(pause) };
        (step.max(pause) > threshold).then_some(jump)
    }
}

pub(super) fn to_millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}

/// Time that passed without this process having a chance to renew the lease.
#[derive(Clone, Copy)]
pub(super) enum TimeJump {
    Pause(Duration),
    ClockStep(Duration),
}

impl fmt::Display for TimeJump {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            TimeJump::Pause(duration) => write!(
                f,
                "tickflake was paused for {duration:.1?}. Use a --ttl longer than the longest pause"
            ),
            TimeJump::ClockStep(duration) => write!(
                f,
                "the system clock jumped forward by {duration:.1?}. Check that it is correct"
            ),
        }
    }
}
