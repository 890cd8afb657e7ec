//! The queue of async calls that wait for one gene's next tick.
//!
//! Only the call at its head polls the clock. If every call did, a backlog on one gene would fill the
//! runtime's run queue each millisecond, and delay all other tasks.

use std::{
    panic::AssertUnwindSafe,
    pin::pin,
    sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed},
    time::{Duration, Instant},
};

use tokio::{
    sync::{Mutex, MutexGuard},
    time::{sleep, timeout},
};

use crate::{
    error::Error,
    generator::{
        Inner,
        issue::IdRange,
        retry::{MIN_WAIT_TIMEOUT, Retry, WaitMode},
    },
};

// Relaxed throughout: the counts only decide which call tries first, and any call's ID is valid.
#[derive(Debug, Default)]
pub(in crate::generator) struct WaitQueue {
    length: AtomicUsize,
    /// The attempts of the queue's heads.
    attempt_count: AtomicU64,
    /// The head has stopped making attempts, so calls bypass the queue.
    is_head_stalled: AtomicBool,
    /// The head of the queue holds this fair mutex. It has the time of the last head's success, which
    /// a panic cannot leave half written.
    last_success: AssertUnwindSafe<Mutex<Option<Instant>>>,
}

/// A call's part in the queue's length, which ends also when the call is dropped.
struct Entry<'a>(&'a WaitQueue);

impl Drop for Entry<'_> {
    fn drop(&mut self) {
        self.0.length.fetch_sub(1, Relaxed);
    }
}

impl WaitQueue {
    pub(super) fn is_empty(&self) -> bool {
        self.length.load(Relaxed) == 0
    }

    /// Takes from 1 to `requested_count` IDs, after the calls that are queued already.
    pub(super) async fn reserve_range(
        &self,
        inner: &Inner,
        key: Option<u64>,
        requested_count: u64,
    ) -> Result<IdRange, Error> {
        let (last_id, arrival, mut retry) =
            (inner.get_last_id(key)?, Instant::now(), Retry::default());
        let is_queued = self.length.fetch_add(1, Relaxed) > 0;
        let _entry = Entry(self);
        if is_queued {
            retry.record_wait(inner);
        }
        let mut last_success = self.wait_for_head().await;
        // The timeout counts from the queue's last progress. So a queue that moves never times out,
        // and one that is stuck fails all its calls after one timeout.
        let progress_time = last_success.as_deref().copied().flatten();
        retry.waited = progress_time.map_or(arrival, |time| time.max(arrival)).elapsed();
        loop {
            if last_success.is_some() {
                self.attempt_count.fetch_add(1, Relaxed);
                self.is_head_stalled.store(false, Relaxed);
            }
            match inner.try_reserve_range(last_id, key, requested_count, WaitMode::Bounded) {
                Ok(range) => {
                    last_success.iter_mut().for_each(|time| **time = Some(Instant::now()));
                    return Ok(range);
                }
                Err(stall) => sleep(adjust_for_timer(retry.get_next_delay(inner, stall)?)).await,
            }
        }
    }

    /// `None` if the head makes no attempts, as when its future is alive but is no longer polled.
    async fn wait_for_head(&self) -> Option<MutexGuard<'_, Option<Instant>>> {
        if self.is_head_stalled.load(Relaxed) {
            return self.last_success.try_lock().ok();
        }
        let (mut lock, mut check_interval) = (pin!(self.last_success.lock()), MIN_WAIT_TIMEOUT);
        loop {
            let attempt_count = self.attempt_count.load(Relaxed);
            match timeout(check_interval, &mut lock).await {
                Ok(guard) => return Some(guard),
                Err(_) if self.attempt_count.load(Relaxed) == attempt_count => {
                    self.is_head_stalled.store(true, Relaxed);
                    return None;
                }
                // The checks of a long queue would otherwise be a load of their own.
                Err(_) => check_interval = check_interval.saturating_mul(2),
            }
        }
    }
}

/// Tokio's timer rounds up to a millisecond twice, so a plain sleep would miss every other tick of
/// 1 ms. This is a millisecond less, but never zero, which might not sleep at all.
fn adjust_for_timer(delay: Duration) -> Duration {
    delay.saturating_sub(Duration::from_millis(1)).max(Duration::from_nanos(1))
}
