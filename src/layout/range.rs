//! From a time range to a range of IDs.

use std::{
    ops::{Range, RangeInclusive},
    time::SystemTime,
};

use super::Layout;
use crate::{
    error::{Error, err},
    id::Id,
    time::{UnixMs, check_span, millis},
};

impl Layout {
    /// The lowest and highest ID of a half-open range of Unix milliseconds, for `WHERE id BETWEEN`.
    ///
    /// A tick that the range covers only in part is included whole, so no row is missed. Any part of
    /// the range that is before the epoch, or too late for the time field, is left out.
    ///
    /// ```
    /// use tickflake::{Id, Layout};
    ///
    /// let ids = Layout::DISCORD.id_range(1462015105000..1462015106000)?;
    /// assert!(ids.contains(&Id::new(175928847299117063)));
    /// # Ok::<(), tickflake::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the range is empty, or lies wholly outside the layout's time.
    #[inline]
    pub fn id_range(&self, unix_ms: Range<u64>) -> Result<RangeInclusive<Id>, Error> {
        check_span(&unix_ms)?;
        if unix_ms.end <= self.epoch_ms {
            let (end, epoch) = (UnixMs(unix_ms.end), UnixMs(self.epoch_ms));
            return Err(err!(
                TimeOutOfRange,
                "the time range ends at {end}, before any ID: the layout's epoch is {epoch}"
            ));
        }
        let first = self.checked_tick_at(unix_ms.start.max(self.epoch_ms), self.time.count())?;
        let last = self.tick_at(unix_ms.end - 1).min(self.time.max());
        Ok(Id::new(self.time.place(first))..=self.last_id_of(last))
    }

    /// Like [`id_range`](Layout::id_range), from `start` up to but not including `end`.
    ///
    /// Each may be a `SystemTime` or a type that converts to one, such as chrono's `DateTime` or
    /// time's `OffsetDateTime`.
    ///
    /// ```
    /// use std::time::{Duration, SystemTime};
    ///
    /// let now = SystemTime::now();
    /// let last_hour = tickflake::Layout::TWITTER.id_range_between(now - Duration::from_hours(1), now)?;
    /// println!("WHERE id BETWEEN {} AND {}", last_hour.start(), last_hour.end());
    /// # Ok::<(), tickflake::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If `end` is not after `start`, or the range lies wholly outside the layout's time.
    pub fn id_range_between(
        &self,
        start: impl Into<SystemTime>,
        end: impl Into<SystemTime>,
    ) -> Result<RangeInclusive<Id>, Error> {
        let (start, end): (SystemTime, SystemTime) = (start.into(), end.into());
        // No layout starts before 1970, so an earlier time counts as 1970.
        let [start_offset, end_offset] = [start, end]
            .map(|time| time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default());
        let (start_ms, end_floor_ms) = (millis(start_offset), millis(end_offset));
        if end <= start {
            let (start, end) = (UnixMs(start_ms), UnixMs(end_floor_ms));
            return Err(err!(
                InvalidInput,
                "the time range is empty: `end`, {end}, is not after `start`, {start}"
            ));
        }
        if end_offset.is_zero() {
            let epoch = UnixMs(self.epoch_ms);
            return Err(err!(
                TimeOutOfRange,
                "`end` is not after 1970-01-01, so it is before any ID: the layout's epoch is {epoch}"
            ));
        }
        // `end` is rounded up, so that no row is missed. If both bounds have saturated, the range
        // must stay non-empty to be reported as too late.
        let has_fraction = !end_offset.subsec_nanos().is_multiple_of(1_000_000);
        self.id_range(start_ms.min(u64::MAX - 1)..end_floor_ms.saturating_add(has_fraction.into()))
    }
}
