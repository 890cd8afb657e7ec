//! From an instant to its date in a time zone.

use jiff::{Timestamp, civil::Date, tz::TimeZone};

use crate::{
    error::{Error, Quoted, err},
    time::{UnixMs, parse_zone, timestamp},
};

#[derive(Clone, Debug)]
pub(super) struct Zone(TimeZone);

impl Zone {
    pub(super) const UTC: Zone = Zone(TimeZone::UTC);

    pub(super) fn named(name: &str) -> Result<Zone, Error> {
        let zone = parse_zone(name)?;
        if zone.is_unknown() {
            return Err(err!(
                InvalidConfig,
                "{} stands for no zone; use a real IANA name",
                Quoted(name)
            ));
        }
        Ok(Zone(zone))
    }

    pub(super) fn date(&self, unix_ms: u64) -> Result<Date, Error> {
        Ok(self.date_of(instant(unix_ms)?))
    }

    /// The earliest and the latest date from `first_ms` to `last_ms`, or to the calendar's end.
    pub(super) fn dates(&self, first_ms: u64, last_ms: u64) -> Result<(Date, Date), Error> {
        let (first, last) = (instant(first_ms)?, instant(last_ms).unwrap_or(Timestamp::MAX));
        // Some zones have set their clocks back across midnight, so the earliest or latest date may
        // be next to a clock change and not at an end of the span.
        let changes = self.0.following(first).map(|change| change.timestamp());
        let around_changes = changes.take_while(|&at| at <= last).flat_map(|at| {
            [Timestamp::from_millisecond(at.as_millisecond() - 1).unwrap_or(at), at]
        });
        let dates = around_changes.chain([first, last]).map(|at| self.date_of(at));
        Ok(dates.fold((Date::MAX, Date::MIN), |(min, max), date| (min.min(date), max.max(date))))
    }

    fn date_of(&self, instant: Timestamp) -> Date {
        self.0.to_datetime(instant).date()
    }
}

fn instant(unix_ms: u64) -> Result<Timestamp, Error> {
    timestamp(unix_ms).ok_or_else(|| {
        let (time, end) = (UnixMs(unix_ms), Timestamp::MAX);
        err!(TimeOutOfRange, "{time} is too late to route: the calendar ends at {end:.0}")
    })
}
