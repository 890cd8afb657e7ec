//! A generator's requests to its renewal thread, and that thread's reports.

use std::{sync::PoisonError, time::Duration};

use super::{RETRY_INTERVAL, scaling::Demand};
use crate::{
    error::{Error, ErrorKind, err},
    sys::{
        JoinHandle,
        sync::{Condvar, Instant, Mutex, MutexGuard, lock},
    },
    time::Human,
};

/// The longest that closing waits for the store. The leases expire by themselves in any case.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(5);

/// The mutex is never held across I/O.
#[derive(Debug, Default)]
pub(crate) struct RenewerControl {
    pub(crate) ttl: Duration,
    pub(super) demand: Demand,
    messages: Mutex<Messages>,
    changed: Condvar,
}

/// In ascending priority. A request replaces a pending one of lower priority.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Request {
    Grow,
    Renew,
    /// The generator is closed, and has stamped no ID from `used_until_ms` on.
    Release {
        used_until_ms: u64,
    },
}

#[derive(Debug, Default)]
struct Messages {
    request: Option<Request>,
    accepts_growth: bool,
    release_result: Option<Result<(), Error>>,
    thread: Option<JoinHandle>,
    health: Health,
}

/// The results of the renewal thread's requests to the store.
#[derive(Clone, Debug, Default)]
pub(crate) struct Health {
    pub(crate) error: Option<Error>,
    /// `error`, as a call with no lease returns it. It is made here so that the call need not allocate.
    pub(crate) no_lease_error: Option<Error>,
    /// The latest round renewed nothing, so a call should not wait for the next.
    pub(crate) is_failing: bool,
    pub(crate) has_answered: bool,
    pub(crate) round_count: u64,
    pub(crate) error_count: u64,
    pub(crate) leases_lost: u64,
}

impl Health {
    fn set_error(&mut self, error: Option<Error>) {
        self.no_lease_error = error.as_ref().map(|cause| {
            let retry_after = cause.retry_after().unwrap_or(RETRY_INTERVAL);
            err!(LeaseExpired, "the lease has ended: {cause}").retry_in(retry_after)
        });
        self.error = error;
    }
}

/// The generator's side.
impl RenewerControl {
    /// Asks for a renewal now, unless the thread is retrying already.
    ///
    /// It never blocks, so it can do nothing and return `None`. Callers ask again.
    pub(crate) fn request_renewal(&self) -> Option<Health> {
        let mut messages = self.messages.try_lock().ok()?;
        if !messages.health.is_failing {
            self.send_request(&mut messages, Request::Renew);
        }
        Some(messages.health.clone())
    }

    /// Records that `tick` is exhausted, and asks for more nodes if that keeps happening. It never
    /// blocks: if the mutex is locked, the next exhausted tick asks again.
    pub(crate) fn record_exhaustion(&self, tick: u64) {
        if self.demand.record_exhaustion(tick)
            && let Ok(mut messages) = self.messages.try_lock()
            && messages.accepts_growth
        {
            self.send_request(&mut messages, Request::Grow);
        }
    }

    #[inline]
    pub(crate) fn record_node_use(&self, node: u64) {
        self.demand.record_node_use(node);
    }

    pub(crate) fn get_health(&self) -> Health {
        lock(&self.messages).health.clone()
    }

    /// Blocks until the thread has done more than `round_count` rounds, or for `timeout`.
    pub(crate) fn wait_for_round(&self, round_count: u64, timeout: Duration) {
        let is_done = |messages: &Messages| messages.health.round_count > round_count;
        drop(self.wait_until(lock(&self.messages), timeout, is_done));
    }

    /// Tells the thread to release the leases and end. No ID may be issued after this.
    pub(crate) fn request_release(&self, used_until_ms: u64) {
        self.send_request(&mut lock(&self.messages), Request::Release { used_until_ms });
    }

    /// Blocks until the leases are released and the thread has ended. The timeout counts from
    /// `request_time`.
    pub(crate) fn wait_for_release(&self, request_time: &Instant) -> Result<(), Error> {
        let timeout = RELEASE_TIMEOUT.saturating_sub(request_time.elapsed());
        let is_done = |messages: &Messages| messages.release_result.is_some();
        let mut messages = self.wait_until(lock(&self.messages), timeout, is_done);
        let Some(result) = messages.release_result.clone() else {
            return Err(err!(
                StoreUnavailable,
                "the store did not release the lease within {}; it expires within its ttl of {}",
                Human(RELEASE_TIMEOUT),
                Human(self.ttl)
            ));
        };
        let thread = messages.thread.take();
        drop(messages);
        // The report was the thread's last action, so this takes microseconds.
        thread.into_iter().for_each(JoinHandle::join);
        result
    }

    /// Whether `wait_for_release` would have to wait for the store.
    #[cfg(feature = "tokio")]
    pub(crate) fn is_release_pending(&self, request_time: &Instant) -> bool {
        lock(&self.messages).release_result.is_none() && request_time.elapsed() < RELEASE_TIMEOUT
    }

    fn send_request(&self, messages: &mut Messages, request: Request) {
        if messages.request < Some(request) {
            messages.request = Some(request);
            self.changed.notify_all();
        }
    }

    fn wait_until<'a>(
        &self,
        mut messages: MutexGuard<'a, Messages>,
        timeout: Duration,
        condition: impl Fn(&Messages) -> bool,
    ) -> MutexGuard<'a, Messages> {
        let start = Instant::now();
        while !condition(&messages) {
            let Some(time_left) = timeout.checked_sub(start.elapsed()) else { break };
            let woken = self.changed.wait_timeout(messages, time_left);
            (messages, _) = woken.unwrap_or_else(PoisonError::into_inner);
        }
        messages
    }
}

/// The renewal thread's side.
impl RenewerControl {
    pub(super) fn new(ttl: Duration) -> RenewerControl {
        RenewerControl { ttl, ..RenewerControl::default() }
    }

    pub(super) fn set_thread(&self, thread: JoinHandle) {
        lock(&self.messages).thread = Some(thread);
    }

    /// Reports why leases were lost, before the claim that follows, which may take long.
    pub(super) fn report_lost_leases(&self, cause: Error, lease_count: u64) {
        let health = &mut lock(&self.messages).health;
        health.set_error(Some(cause));
        health.error_count += 1;
        health.leases_lost += lease_count;
    }

    /// Reports a round's result, which also answers any pending request for a renewal.
    pub(super) fn report_round(&self, error: Option<Error>, is_failing: bool, is_counted: bool) {
        let mut messages = lock(&self.messages);
        messages.request.take_if(|request| *request == Request::Renew);
        let health = &mut messages.health;
        health.has_answered |= error.as_ref().map(Error::kind) != Some(ErrorKind::StoreUnavailable);
        health.error_count += u64::from(is_counted);
        health.set_error(error);
        health.is_failing = is_failing;
        health.round_count += 1;
        self.changed.notify_all();
    }

    /// Blocks until there is a request, or for `timeout`, after which a renewal is due.
    pub(super) fn wait_for_request(&self, timeout: Duration, accepts_growth: bool) -> Request {
        let mut messages = lock(&self.messages);
        messages.accepts_growth = accepts_growth;
        messages = self.wait_until(messages, timeout, |messages| messages.request.is_some());
        messages.accepts_growth = false;
        messages.request.take().unwrap_or(Request::Renew)
    }

    pub(super) fn report_release(&self, result: Result<(), Error>) {
        lock(&self.messages).release_result = Some(result);
        self.changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    #[test]
    fn a_request_wakes_the_waiting_thread() {
        const TIMEOUT: Duration = Duration::from_secs(60);
        let (control, start) = (RenewerControl::default(), Instant::now());
        thread::scope(|scope| {
            scope.spawn(|| control.wait_for_request(TIMEOUT, true));
            // The thread sets this and starts to wait without unlocking the mutex in between.
            while !lock(&control.messages).accepts_growth {
                thread::yield_now();
            }
            while control.request_renewal().is_none() {}
        });
        assert!(start.elapsed() < TIMEOUT);
    }
}
