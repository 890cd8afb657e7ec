//! A millisecond that one thread publishes for the whole process, and the rule for when to use it.

use std::{
    io,
    sync::{self as std_sync, Arc, PoisonError, Weak, atomic::Ordering::Relaxed},
};

use crossbeam_utils::CachePadded;

use super::{Clock, Reading, Sealed, Source, UNKNOWN_MS};
use crate::sys::{
    JoinHandle,
    fork::{self, ForkSafe},
    spawn,
    sync::{self, AtomicBool, AtomicU64, Condvar, Mutex, lock},
};

/// From this many IDs in a millisecond, a generator uses the published time, and takes a reading once
/// in this many IDs. The readings are then about a twentieth of the cost of an ID.
pub(super) const HIGH_RATE: u64 = if sync::IS_MODEL { 4 } else { 256 };

/// The thread parks after this many milliseconds with no high call rate. That covers the gaps between
/// bursts, each of which would otherwise start with a system call to wake it.
const IDLE_TIMEOUT_MS: u32 = if sync::IS_MODEL { 1 } else { 20 };

/// A cached clock. At a high call rate it is about three times as fast as the default,
/// [`SystemClock`](crate::SystemClock), but its timestamps can be late, and it needs a thread.
///
/// Up to 256 IDs a millisecond, every call is exact. Past that, calls load a time that one thread
/// publishes for the whole process, and read the exact time once in 256 IDs. That thread sleeps while
/// no generator has such a rate, and ends when the last generator on this clock is closed or dropped.
///
/// While the thread is delayed, as by a pause of the process, up to 256 IDs in a row, or one block of
/// a [`Local`](crate::Local), can carry the last tick that was used. They are still unique and in
/// order, and no call waits for the thread. If it cannot be started, every call is exact.
///
/// ```
/// use tickflake::{Generator, TickerClock};
///
/// let ids = Generator::builder().node(1).clock(TickerClock::new()).build()?;
/// assert!(ids.next_id()? < ids.next_id()?);
/// # Ok::<(), tickflake::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct TickerClock;

impl TickerClock {
    /// The cached clock.
    pub const fn new() -> TickerClock {
        TickerClock
    }
}

impl Clock for TickerClock {}

impl Sealed for TickerClock {
    fn into_source(self) -> Source {
        Source::Ticker(None)
    }
}

/// One generator's use of a ticker.
#[derive(Debug)]
pub(crate) struct TickerReader {
    rate: RateEstimator,
    pub(super) ticker: Arc<Ticker>,
    /// Keeps the thread running until the generator is closed or dropped.
    thread: Box<std_sync::Mutex<Option<Arc<TickerThread>>>>,
}

impl TickerReader {
    /// Uses `test_ticker`, or else the process's. `None` if its thread cannot be started.
    pub(super) fn open(test_ticker: Option<Arc<Ticker>>) -> Option<TickerReader> {
        let log_error = |error: &_| {
            log::warn!("cannot start TickerClock's thread, so SystemClock is used: {error}");
        };
        let (ticker, thread) = match test_ticker {
            Some(ticker) => (ticker, None),
            None => {
                let thread = TickerThread::get_or_start().inspect_err(log_error).ok()?;
                (Arc::clone(&thread.ticker), Some(thread))
            }
        };
        Some(TickerReader {
            rate: RateEstimator::default(),
            ticker,
            thread: Box::new(thread.into()),
        })
    }

    #[inline(always)]
    pub(super) fn get_cached_ms(&self) -> u64 {
        if self.rate.is_high() {
            return self.ticker.load_time();
        }
        std::hint::cold_path();
        UNKNOWN_MS
    }

    #[inline(never)]
    pub(super) fn record_reading(&self, now: Reading, id_count: u64) {
        if self.rate.record_reading(now.ms(), id_count) {
            self.ticker.refresh_time(now);
        }
    }

    pub(super) fn close(&self) {
        self.thread.lock().unwrap_or_else(PoisonError::into_inner).take();
    }
}

/// The millisecond of a generator's latest reading, and an estimate of the IDs issued in it.
///
/// Racing calls can lose each other's counts. That only changes when the published time comes into
/// use, so the value is Relaxed, and hidden from loom.
#[derive(Debug, Default)]
struct RateEstimator(std_sync::atomic::AtomicU64);

impl RateEstimator {
    /// A count that reaches this keeps the rate high into the next millisecond.
    const MAX_COUNT: u64 = 2 * HIGH_RATE;
    const COUNT_BITS: u32 = Self::MAX_COUNT.ilog2() + 1;

    #[inline(always)]
    fn is_high(&self) -> bool {
        self.0.load(Relaxed) & (HIGH_RATE | Self::MAX_COUNT) != 0
    }

    /// Returns whether the rate is high. The reading counts as `id_count` IDs at a high rate, and
    /// otherwise as one at most.
    #[inline(always)]
    fn record_reading(&self, now_ms: u64, id_count: u64) -> bool {
        let old = self.0.load(Relaxed);
        let (old_ms, count) = (old >> Self::COUNT_BITS, old % (1 << Self::COUNT_BITS));
        let count = match now_ms.wrapping_sub(old_ms) {
            0 if count < HIGH_RATE => count + id_count.min(1),
            0 => Self::MAX_COUNT.min(count + id_count),
            // A caller that sleeps for a millisecond between bursts sometimes skips one.
            1 | 2 if count == Self::MAX_COUNT => HIGH_RATE,
            _ => id_count.min(1),
        };
        let new = now_ms << Self::COUNT_BITS | count;
        // A write takes the cache line from every reader, so only a change is written.
        if new != old {
            self.0.store(new, Relaxed);
        }
        count >= HIGH_RATE
    }
}

/// Stops and joins the thread when it is dropped.
#[derive(Debug)]
struct TickerThread {
    ticker: Arc<Ticker>,
    handle: Option<JoinHandle>,
    fork_generation: u64,
}

impl TickerThread {
    fn get_or_start() -> io::Result<Arc<TickerThread>> {
        static CURRENT: ForkSafe<Weak<TickerThread>> = ForkSafe::new(Weak::new());

        CURRENT.with(|current| {
            let fork_generation = fork::generation();
            // A forked child does not have its parent's thread.
            if let Some(thread) = current.upgrade().filter(|t| t.fork_generation == fork_generation)
            {
                return Ok(thread);
            }
            let ticker = Ticker::new();
            let shared = Arc::clone(&ticker);
            let handle = Some(spawn(c"tickflake-ticker", move || shared.run())?);
            let thread = Arc::new(TickerThread { ticker, handle, fork_generation });
            *current = Arc::downgrade(&thread);
            Ok(thread)
        })
    }
}

impl Drop for TickerThread {
    fn drop(&mut self) {
        if self.fork_generation == fork::generation() {
            self.ticker.stop();
            self.handle.take().into_iter().for_each(JoinHandle::join);
        }
    }
}

/// What generators share with the thread that publishes the time.
///
/// A published time must always have a running thread to update it. So only the thread sets
/// `published_ms` to `UNKNOWN_MS`, just before it parks, and only a call that wakes it changes that
/// value.
// Relaxed throughout: nothing here guards other data, and the mutex orders the wake-up.
#[derive(Debug)]
#[allow(unreachable_pub, reason = "`Source` mentions it")]
pub struct Ticker {
    published_ms: CachePadded<AtomicU64>,
    /// Whether a generator has had a high rate since the thread last checked.
    is_in_use: AtomicBool,
    /// The thread holds this from its last load of `published_ms` until it waits. `thread::park`
    /// cannot be used, since on macOS it crashes a forked child.
    is_stopped: Mutex<bool>,
    wake_up: Condvar,
}

impl Ticker {
    pub(crate) fn new() -> Arc<Ticker> {
        let (is_in_use, is_stopped, wake_up) = Default::default();
        let published_ms = AtomicU64::new(UNKNOWN_MS).into();
        Arc::new(Ticker { published_ms, is_in_use, is_stopped, wake_up })
    }

    /// The published millisecond, or [`UNKNOWN_MS`].
    #[inline(always)]
    pub(crate) fn load_time(&self) -> u64 {
        // Relaxed: the value guards no data, and a stale one is a clock that runs late.
        self.published_ms.load(Relaxed)
    }

    /// A generator with a high rate calls this with each of its readings. It never blocks.
    #[inline]
    fn refresh_time(&self, now: Reading) {
        // A write takes the cache line from every reader, so only a change is written.
        if !self.is_in_use.load(Relaxed) {
            self.is_in_use.store(true, Relaxed);
        }
        let old_ms = self.published_ms.load(Relaxed);
        if old_ms != now.ms() {
            self.replace_time(old_ms);
        }
    }

    /// Publishes the time for a thread that is delayed or parked, and wakes a parked one.
    #[cold]
    #[inline(never)]
    fn replace_time(&self, old_ms: u64) {
        // A new reading, since the caller's may be older than `old_ms`. A CAS, since a store could
        // land after the thread has parked, and nothing would then update that time.
        let publish = || {
            self.published_ms.compare_exchange(old_ms, Reading::from_os().ms(), Relaxed, Relaxed)
        };
        if old_ms != UNKNOWN_MS {
            let _ = publish();
        // If the mutex is locked, nothing is published, and so the next call comes here again.
        } else if self.is_stopped.try_lock().is_ok_and(|_guard| publish().is_ok()) {
            self.wake_up.notify_one();
        }
    }

    /// Publishes each millisecond while the time is in use, and parks otherwise, until `stop`.
    pub(crate) fn run(&self) {
        let mut idle_ms = 0;
        loop {
            let mut is_stopped = lock(&self.is_stopped);
            while !*is_stopped && self.published_ms.load(Relaxed) == UNKNOWN_MS {
                is_stopped = self.wake_up.wait(is_stopped).unwrap_or_else(PoisonError::into_inner);
            }
            if *is_stopped {
                return;
            }
            drop(is_stopped);

            // A store would do for each swap of `published_ms`. But loom can order a store before a
            // CAS that it really followed.
            idle_ms = if self.is_in_use.swap(false, Relaxed) { 0 } else { idle_ms + 1 };
            if idle_ms >= IDLE_TIMEOUT_MS {
                self.published_ms.swap(UNKNOWN_MS, Relaxed);
            } else {
                let now = Reading::from_os();
                self.published_ms.swap(now.ms(), Relaxed);
                sync::sleep(now.until(now.ms() + 1));
            }
        }
    }

    pub(crate) fn stop(&self) {
        *lock(&self.is_stopped) = true;
        self.wake_up.notify_one();
    }

    #[cfg(any(test, all(tickflake_loom, feature = "__loom")))]
    pub(crate) fn get_published_ms(&self) -> Option<u64> {
        // A read-modify-write, since a load could show a model an older value.
        Some(self.published_ms.fetch_add(0, Relaxed)).filter(|&ms| ms != UNKNOWN_MS)
    }
}

#[cfg(any(test, all(tickflake_loom, feature = "__loom")))]
impl Clock for Arc<Ticker> {}

#[cfg(any(test, all(tickflake_loom, feature = "__loom")))]
impl Sealed for Arc<Ticker> {
    fn into_source(self) -> Source {
        Source::Ticker(Some(self))
    }
}

#[cfg(test)]
mod tests;
