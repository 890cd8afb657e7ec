//! The sources of time.
//!
//! A [`Reading`] is the wall clock's time, and only a reading starts a tick. A *cached* millisecond
//! is cheaper, and only lets a call continue a tick that a reading started. So a stale cached value
//! can make an ID's timestamp late, but cannot repeat an ID.

use std::{sync::Arc, time::Duration};

use crate::error::{Error, err};

mod manual;
#[cfg(any(test, all(tickflake_loom, feature = "__loom")))]
pub(crate) mod simulation;
mod system;
mod ticker;

pub use manual::ManualClock;
pub use system::SystemClock;
pub(crate) use ticker::Ticker;
pub use ticker::TickerClock;
use ticker::TickerReader;

/// A source of time for a generator: [`SystemClock`], which is the default, [`TickerClock`] or
/// [`ManualClock`].
///
/// The trait is sealed.
pub trait Clock: Sealed {}

// These two have to be `pub` since `Clock` mentions them, but they are not exported.
pub trait Sealed {
    fn into_source(self) -> Source;
}

/// The clock that a builder was given.
#[derive(Clone, Debug, Default)]
pub enum Source {
    #[default]
    System,
    /// The process's ticker, or one whose thread a test runs.
    Ticker(Option<Arc<Ticker>>),
    Manual(ManualClock),
}

/// The cached millisecond when there is none. It is past the end of every layout.
pub(crate) const UNKNOWN_MS: u64 = 1 << 63;

impl Source {
    /// Reads the time, bypassing every cache.
    pub(crate) fn read(&self) -> Reading {
        match self {
            Source::Manual(manual) => manual.read(),
            _ => Reading::from_os(),
        }
    }

    /// Whether this is the host's clock, which all of the host's generators share.
    pub(crate) fn is_host_clock(&self) -> bool {
        #[cfg(any(test, all(tickflake_loom, feature = "__loom")))]
        if simulation::is_active() {
            return false;
        }
        !matches!(self, Source::Manual(_))
    }

    /// Calibrates the counter, and starts the ticker's thread if this clock needs it.
    pub(crate) fn open_reader(&self) -> ClockReader {
        if let Source::Manual(manual) = self {
            return ClockReader::Manual(manual.clone());
        }
        if self.is_host_clock() {
            system::calibrate_counter();
        }
        let Source::Ticker(ticker) = self else { return ClockReader::System };
        TickerReader::open(ticker.clone()).map_or(ClockReader::System, ClockReader::Ticker)
    }
}

/// Fails on a target where the standard library panics instead of reading a clock.
pub(crate) fn check_target_has_clock() -> Result<(), Error> {
    match cfg!(all(target_family = "wasm", target_os = "unknown")) {
        true => Err(err!(Unsupported, "wasm32-unknown-unknown has no clock; use a WASI target")),
        false => Ok(()),
    }
}

/// One generator's access to its clock.
#[derive(Debug)]
#[repr(u8)]
pub(crate) enum ClockReader {
    System,
    Ticker(TickerReader),
    Manual(ManualClock),
}

impl ClockReader {
    /// The cached millisecond, or [`UNKNOWN_MS`].
    #[inline(always)]
    pub(crate) fn get_cached_ms(&self) -> u64 {
        match self {
            ClockReader::Ticker(ticker) => ticker.get_cached_ms(),
            ClockReader::System => system::get_cached_ms(),
            ClockReader::Manual(manual) => manual.read().ms(),
        }
    }

    /// Where a caller can load the cached millisecond directly, if this clock publishes it.
    pub(crate) fn get_ticker(&self) -> Option<Arc<Ticker>> {
        if let ClockReader::Ticker(reader) = self { Some(Arc::clone(&reader.ticker)) } else { None }
    }

    /// The most IDs that a generator may issue from cached values between two calls of `read`.
    pub(crate) fn get_max_ids_per_reading(&self) -> u64 {
        if matches!(self, ClockReader::Ticker(_)) { ticker::HIGH_RATE } else { u64::MAX }
    }

    /// Reads the time, exact to the millisecond, and refreshes the caches. The caller has issued at
    /// most `id_count` IDs since its previous reading.
    #[inline(always)]
    pub(crate) fn read(&self, id_count: u64) -> Reading {
        let now = match self {
            ClockReader::Manual(manual) => return manual.read(),
            _ => system::read(),
        };
        if let ClockReader::Ticker(ticker) = self {
            std::hint::cold_path();
            ticker.record_reading(now, id_count);
        }
        now
    }

    /// Reads the time, bypassing every cache.
    pub(crate) fn read_uncached(&self) -> Reading {
        self.as_manual().map_or_else(Reading::from_os, ManualClock::read)
    }

    pub(crate) fn as_manual(&self) -> Option<&ManualClock> {
        if let ClockReader::Manual(manual) = self { Some(manual) } else { None }
    }

    /// Ends the ticker's thread, unless another generator uses it.
    pub(crate) fn close(&self) {
        if let ClockReader::Ticker(ticker) = self {
            ticker.close();
        }
    }
}

/// A wall-clock time, precise enough to sleep to the end of a tick.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reading {
    unix_ms: u64,
    /// The microseconds since the start of `unix_ms`.
    micros: u32,
}

impl Reading {
    /// A clock that is set before 1970 reads as 1970, which is a regression like any other.
    #[inline(always)]
    fn from_os() -> Reading {
        #[cfg(any(test, all(tickflake_loom, feature = "__loom")))]
        if let Some(simulated) = simulation::read_clock() {
            return simulated;
        }
        let (seconds, micros) = cfg_select! {
            // `SystemTime` makes the same call, but its conversions double the cost of a tick's
            // first call.
            unix => {{
                #[allow(unsafe_code)]
                // SAFETY: all zeros are a valid `timespec`, and `clock_gettime` only writes to it.
                // This clock always exists. If the call failed anyway, the time would read as 1970.
                let now = unsafe {
                    let mut now: libc::timespec = std::mem::zeroed();
                    libc::clock_gettime(libc::CLOCK_REALTIME, &mut now);
                    now
                };
                (u64::try_from(now.tv_sec).unwrap_or(0), now.tv_nsec as u32 / 1000)
            }}
            _ => {{
                let since_1970 = std::time::SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
                (since_1970.as_secs(), since_1970.subsec_micros())
            }}
        };
        // The upper bound is 35,000 years away, and keeps sums of times from overflowing.
        let unix_ms = seconds.min(1 << 40) * 1000 + u64::from(micros / 1000);
        Reading { unix_ms, micros: micros % 1000 }
    }

    #[inline]
    pub(crate) fn ms(self) -> u64 {
        self.unix_ms
    }

    /// The time left until `unix_ms`, or zero.
    pub(crate) fn until(self, unix_ms: u64) -> Duration {
        let whole = Duration::from_millis(unix_ms.saturating_sub(self.unix_ms));
        whole.saturating_sub(Duration::from_micros(self.micros.into()))
    }
}
