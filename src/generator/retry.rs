//! The retry policy of every call that may wait: blocking, async and batch.

use std::time::Duration;

use super::{Inner, Regression, issue::TimedStall, transition::Stall};
use crate::{
    error::Error,
    lease::RenewerControl,
    sys::sync::Instant,
    time::{Human, LONG_WAIT},
};

/// The shortest timeout for a tick or a renewal. Only a stopped clock, an unresponsive store or
/// extreme overload takes this long.
pub(super) const MIN_WAIT_TIMEOUT: Duration = Duration::from_secs(1);

/// The longest sleep between attempts, so that a call notices `close` and steps of the clock.
const MAX_RETRY_DELAY: Duration = Duration::from_millis(10);

/// The most that one sleep counts against a call's timeout. A longer one means that the whole process
/// was paused, so the renewal thread could not run either.
const MAX_COUNTED_DELAY: Duration = Duration::from_millis(250);

/// About one round trip to a store.
pub(super) const RENEWAL_POLL_INTERVAL: Duration = Duration::from_millis(1);

/// Whether a call may block, in a sleep or in the application's logger.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum WaitMode {
    Bounded,
    Never,
}

/// One call's wait. It has one timeout, however often the cause changes.
#[derive(Default)]
pub(super) struct Retry {
    /// When the first stall was seen, and the time from then to the latest.
    timer: Option<(Instant, Duration)>,
    /// The time that counts against the timeout.
    pub(super) waited: Duration,
    has_waited: bool,
    has_logged: bool,
}

impl Retry {
    /// How long to sleep before the next attempt, or the error to fail with.
    #[cold]
    #[inline(never)]
    pub(super) fn get_next_delay(
        &mut self,
        inner: &Inner,
        stall: TimedStall,
    ) -> Result<Duration, Error> {
        let (start, elapsed) = self.timer.get_or_insert_with(|| (Instant::now(), Duration::ZERO));
        let previous = std::mem::replace(elapsed, start.elapsed());
        self.waited += (*elapsed - previous).min(MAX_COUNTED_DELAY);

        if let (Stall::Regressed { resume_ms }, now) = stall {
            inner.counters.record_regression(resume_ms);
            inner.counters.warn_of_regression(resume_ms, now);
        }
        let is_store_failing = || {
            let health = inner.get_control().and_then(RenewerControl::request_renewal);
            health.is_some_and(|health| health.is_failing)
        };
        let tick = inner.transition.layout.tick();
        let Some((delay, timeout)) =
            compute_retry_delay(stall, inner.on_regression, tick, is_store_failing)
        else {
            return Err(inner.fail_call(stall));
        };
        let shown = Human(timeout);
        if delay > timeout {
            return Err(inner.fail_call(stall).context(format_args!("cannot wait over {shown}")));
        }
        if self.waited > timeout {
            return Err(inner.fail_call(stall).context(format_args!("gave up after {shown}")));
        }
        if self.waited + delay > LONG_WAIT && !std::mem::replace(&mut self.has_logged, true) {
            log::warn!("waiting {}, at most {shown}: {}", Human(delay), inner.make_error(stall));
        }
        self.record_wait(inner);
        Ok(delay.min(MAX_RETRY_DELAY))
    }

    /// Counts this call in `Status::waits`, once.
    pub(super) fn record_wait(&mut self, inner: &Inner) {
        if !std::mem::replace(&mut self.has_waited, true) {
            inner.counters.record_wait();
        }
    }
}

/// How much longer a stall should last, and how long a call may wait for it in all. `None` if the
/// call should not wait.
fn compute_retry_delay(
    (stall, now): TimedStall,
    on_regression: Regression,
    tick: Duration,
    is_store_failing: impl FnOnce() -> bool,
) -> Option<(Duration, Duration)> {
    let max_wait = on_regression.get_max_wait();
    match stall {
        Stall::Exhausted { resume_ms } => {
            Some((now.until(resume_ms), max_wait.max(MIN_WAIT_TIMEOUT + tick)))
        }
        Stall::LeaseNotStarted { resume_ms } => Some((now.until(resume_ms), max_wait.max(tick))),
        Stall::Regressed { resume_ms } if !max_wait.is_zero() => {
            Some((now.until(resume_ms), max_wait))
        }
        Stall::LeaseExpired if !is_store_failing() => {
            Some((RENEWAL_POLL_INTERVAL, MIN_WAIT_TIMEOUT))
        }
        _ => None,
    }
}
