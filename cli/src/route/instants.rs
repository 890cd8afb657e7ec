//! Reading a value as an instant, for the routers that go by time.

use std::ops::Range;

use jiff::{Timestamp, civil::DateTime, tz::TimeZone};
use tickflake::{Encoding, Id, Layout};

use crate::{
    console::Quoted,
    failure::Failure,
    input::{IdReader, is_small, key::is_numeric, too_small},
    when,
};

/// The years 1970 to 2099, in Unix seconds. A number that spells a time outside them is not a date.
const LIKELY_TIMES: Range<i64> = 0..4_102_444_800;

/// Reads IDs and dates as Unix milliseconds.
pub(super) struct Instants {
    reader: IdReader,
    zone: TimeZone,
    /// Whether every number is an ID, whatever else it looks like.
    is_exact: bool,
}

impl Instants {
    pub(super) fn new(layout: Layout, zone: TimeZone, is_exact: bool) -> Instants {
        Instants { reader: IdReader::new(layout, Encoding::Decimal), zone, is_exact }
    }

    pub(super) fn read(&self, text: &str) -> Result<u64, Failure> {
        let not_an_id = match self.reader.parse(text) {
            Ok((id, layout)) if self.is_exact => return Ok(layout.decode(id)?.unix_ms()),
            Ok((id, layout)) => {
                return match self.doubt(text, id, &layout) {
                    Some(why) => Err(Failure::Other(format!("{why}; if it is an ID, add --exact"))),
                    None => Ok(self.reader.decode((id, layout))?.parts.unix_ms()),
                };
            }
            Err(error) => error,
        };
        match when::parse(text, &self.zone) {
            Ok(instant) => u64::try_from(instant.as_millisecond()).map_err(|_| {
                Failure::Other(format!("{} is too early: time starts in 1970", Quoted(text)))
            }),
            Err(_) if is_numeric(text) || text.contains("://") => Err(not_an_id),
            Err(why) => Err(Failure::Other(why)),
        }
    }

    /// Why a number may not be meant as an ID.
    fn doubt(&self, text: &str, id: Id, layout: &Layout) -> Option<String> {
        if when::SPREADSHEET_DAYS.contains(&id.get()) {
            let advice = "format the column as dates";
            return Some(format!("{text} looks like a spreadsheet's number for a day: {advice}"));
        }
        if let Some(instant) = self.date(text) {
            let instant = when::show(instant, &self.zone);
            return Some(format!("{text} could be a date or an ID: for the date, write {instant}"));
        }
        // `range` prints 0, and a layout of the user's own may have been in use from its first hour.
        let is_default_epoch = layout.epoch_unix_ms() == Layout::default().epoch_unix_ms();
        (id.get() > 0 && is_default_epoch && is_small(id, layout)).then(|| too_small(id, layout))
    }

    /// The time that the digits of `text` spell, such as `20240912` or `1726144200`.
    fn date(&self, text: &str) -> Option<Timestamp> {
        let padded = match text.len() {
            6 => format!("{text}01000000"),
            12 => format!("{text}00"),
            14 => text.to_owned(),
            15.. => return None,
            _ => String::new(),
        };
        let compact = DateTime::strptime("%Y%m%d%H%M%S", padded).ok();
        let compact = compact.and_then(|local| self.zone.to_timestamp(local).ok());
        let instant = compact.or_else(|| when::parse(text, &self.zone).ok());
        instant.filter(|instant| LIKELY_TIMES.contains(&instant.as_second()))
    }
}
