//! The wall clock at a fraction of its cost: the CPU's counter shows whether a thread's last reading
//! is still in its millisecond.

use std::{cell::Cell, sync::OnceLock};

use super::{Clock, Reading, Sealed, Source, UNKNOWN_MS};
use crate::sys::fork;

/// The default clock. It is exact, so no ID is older than its call, and it starts no thread.
///
/// It reads the wall clock a few times a millisecond, and otherwise the CPU's monotonic counter. The
/// first `build` in a process calibrates the counter, which usually takes 1 ms, and at most 200 ms.
///
/// ```
/// use tickflake::{Generator, SystemClock};
///
/// let ids = Generator::builder().node(1).clock(SystemClock::new()).build()?;
/// assert!(ids.next_id()? < ids.next_id()?);
/// # Ok::<(), tickflake::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SystemClock;

impl SystemClock {
    /// The system's clock.
    pub const fn new() -> SystemClock {
        SystemClock
    }
}

impl Clock for SystemClock {}

impl Sealed for SystemClock {
    fn into_source(self) -> Source {
        Source::System
    }
}

/// The counter, and its counts per microsecond.
static COUNTER: OnceLock<(quanta::Clock, f64)> = OnceLock::new();

/// A thread's last reading, which holds for `valid_counts` from `start_count` on.
#[derive(Clone, Copy)]
struct Cache {
    start_count: u64,
    /// 0 until the thread has read one millisecond twice. At a low call rate the counter is therefore
    /// never read, where it would only add its cost to that of the wall clock.
    valid_counts: u64,
    reading: Reading,
}

const EMPTY_CACHE: Cache =
    Cache { start_count: 0, valid_counts: 0, reading: Reading { unix_ms: 0, micros: 0 } };

#[cfg(not(all(tickflake_loom, feature = "__loom")))]
thread_local!(static CACHE: Cell<Cache> = const { Cell::new(EMPTY_CACHE) });
#[cfg(all(tickflake_loom, feature = "__loom"))]
loom::thread_local!(static CACHE: Cell<Cache> = Cell::new(EMPTY_CACHE));

/// Measures the counter's rate, once in a process.
pub(super) fn calibrate_counter() {
    const SAMPLE_COUNTS: u64 = 1 << 32;
    let measure_rate = || {
        let counter = quanta::Clock::new();
        let sample_nanos = counter.delta_as_nanos(0, SAMPLE_COUNTS).max(1);
        // The measured rate can be 0.33% off, and a cached reading must expire early, not late.
        (counter, SAMPLE_COUNTS as f64 * 1000.0 / sample_nanos as f64 * 0.99)
    };
    if COUNTER.get().is_none() {
        fork::without_fork(|| COUNTER.get_or_init(measure_rate));
    }
}

/// The counter's value, and its counts per microsecond.
#[inline(always)]
fn read_counter() -> (u64, f64) {
    #[cfg(any(test, all(tickflake_loom, feature = "__loom")))]
    if let Some(simulated) = super::simulation::read_clock() {
        return (simulated.ms() * 1000, 1.0);
    }
    COUNTER.get().map_or((0, 0.0), |(counter, rate)| (counter.raw(), *rate))
}

impl Cache {
    /// One comparison bounds both sides, in case the thread has moved to a core whose counter lags.
    #[inline(always)]
    fn is_valid_at(self, count: u64) -> bool {
        count.wrapping_sub(self.start_count) < self.valid_counts
    }
}

/// The current millisecond if this thread's last reading is in it, or else [`UNKNOWN_MS`].
#[inline(always)]
pub(super) fn get_cached_ms() -> u64 {
    if CACHE.with(Cell::get).valid_counts != 0 {
        let count = read_counter().0;
        let cache = CACHE.with(Cell::get);
        if cache.is_valid_at(count) {
            return cache.reading.ms();
        }
    }
    std::hint::cold_path();
    UNKNOWN_MS
}

/// A reading from the current millisecond.
#[inline(always)]
pub(super) fn read() -> Reading {
    let cache = CACHE.with(Cell::get);
    if cache.valid_counts != 0 {
        std::hint::cold_path();
        return read_with_counter(cache);
    }
    let reading = Reading::from_os();
    let valid_counts = u64::from(reading.ms() == cache.reading.ms());
    CACHE.with(|cell| cell.set(Cache { start_count: u64::MAX / 2, valid_counts, reading }));
    reading
}

#[inline(never)]
fn read_with_counter(cache: Cache) -> Reading {
    // The counter is read first, so a delay before the reading only makes the cache expire sooner.
    let (start_count, counts_per_micro) = read_counter();
    if cache.is_valid_at(start_count) {
        return cache.reading;
    }
    let reading = Reading::from_os();
    // The reading is rounded down, so its last microsecond may have passed already.
    let counts_left = (f64::from(999 - reading.micros) * counts_per_micro) as u64;
    let valid_counts = if reading.ms() == cache.reading.ms() { counts_left } else { 0 };
    CACHE.with(|cell| cell.set(Cache { start_count, valid_counts, reading }));
    reading
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reading_is_cached_but_never_past_its_millisecond() {
        calibrate_counter();
        let mut hit_count = 0;
        for _ in 0..200_000 {
            let before = Reading::from_os().ms();
            let (cached_ms, now_ms) = (get_cached_ms(), read().ms());
            let expected = before..=Reading::from_os().ms();
            assert!(expected.contains(&now_ms), "{now_ms} is outside {expected:?}");
            assert!(cached_ms == UNKNOWN_MS || expected.contains(&cached_ms), "{cached_ms}");
            hit_count += u32::from(cached_ms != UNKNOWN_MS);
        }
        assert!(hit_count > 0);
    }
}
