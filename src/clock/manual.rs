use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use super::{Clock, Reading, Sealed, Source};
use crate::{
    sys::sync::{AtomicU64, Mutex, lock},
    time::millis,
};

/// A clock that moves only when told to, for tests. Clones share the time.
///
/// Generators on a manual clock are reproducible, and so, unlike others, they share no state: two
/// of them on one node issue the same IDs.
///
/// ```
/// use std::time::Duration;
/// use tickflake::{Generator, Layout, ManualClock};
///
/// let clock = ManualClock::new(1_800_000_000_000);
/// let ids = Generator::builder().node(1).clock(clock.clone()).build()?;
///
/// clock.advance(Duration::from_secs(1));
/// assert_eq!(Layout::TWITTER.decode(ids.next_id()?)?.unix_ms(), 1_800_000_001_000);
/// # Ok::<(), tickflake::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct ManualClock {
    time: Arc<SharedTime>,
    auto_advances: bool,
}

#[derive(Debug, Default)]
struct SharedTime {
    // Relaxed throughout: it guards no other data. Like the OS's clock, it guarantees only that a
    // reading that happens after another is not the older of the two.
    unix_ms: AtomicU64,
    /// The time at full precision. Writers lock it, so that advances under 1 ms add up.
    precise: Mutex<Duration>,
}

impl ManualClock {
    /// A clock stopped at `unix_ms`. It saturates some 580,000 years ahead.
    pub fn new(unix_ms: u64) -> ManualClock {
        let clock = ManualClock { time: Arc::default(), auto_advances: false };
        clock.set(unix_ms);
        clock
    }

    /// Makes a call that has exhausted its tick advance the clock to the next one, instead of
    /// waiting or failing. A test can then issue any number of IDs, also under tokio's paused time.
    ///
    /// ```
    /// use tickflake::{Generator, ManualClock};
    ///
    /// let clock = ManualClock::new(1_800_000_000_000).with_auto_advance();
    /// let ids = Generator::builder().node(1).clock(clock).build()?;
    /// assert_eq!(ids.next_ids(100_000)?.len(), 100_000);
    /// # Ok::<(), tickflake::Error>(())
    /// ```
    #[must_use]
    pub fn with_auto_advance(self) -> ManualClock {
        ManualClock { auto_advances: true, ..self }
    }

    /// Moves the clock to `unix_ms`, forward or back.
    pub fn set(&self, unix_ms: u64) {
        self.update_time(|_| Duration::from_millis(unix_ms));
    }

    /// Moves the clock forward.
    pub fn advance(&self, by: Duration) {
        self.update_time(|now| now.saturating_add(by));
    }

    /// Moves an auto-advancing clock forward to `unix_ms`. Returns false for any other.
    pub(crate) fn try_auto_advance(&self, unix_ms: u64) -> bool {
        if self.auto_advances {
            self.update_time(|now| now.max(Duration::from_millis(unix_ms)));
        }
        self.auto_advances
    }

    fn update_time(&self, update: impl FnOnce(Duration) -> Duration) {
        let mut precise = lock(&self.time.precise);
        *precise = update(*precise);
        self.time.unix_ms.store(millis(*precise).min(u64::MAX / 1000), Relaxed);
    }

    #[inline(always)]
    pub(super) fn read(&self) -> Reading {
        std::hint::cold_path();
        Reading { unix_ms: self.time.unix_ms.load(Relaxed), micros: 0 }
    }
}

impl Clock for ManualClock {}

impl Sealed for ManualClock {
    fn into_source(self) -> Source {
        Source::Manual(self)
    }
}
