//! Parsing a value as an ID, and finding its layout.

use std::cell::Cell;

use jiff::tz::TimeZone;
use tickflake::{Encoding, Id, Layout};

use super::link::Link;
use crate::{console, decoded::Decoded, failure::Failure, when};

/// Counters, Unix seconds and the IDs of tweets from before Snowflake all decode to a time this
/// soon after the epoch.
const FIRST_HOUR_MS: u64 = 3_600_000;

pub(crate) struct IdReader {
    layout: Layout,
    format: Encoding,
    has_warned: Cell<bool>,
}

impl IdReader {
    pub(crate) fn new(layout: Layout, format: Encoding) -> IdReader {
        IdReader { layout, format, has_warned: Cell::new(false) }
    }

    /// Reads an ID, or a link or a mention that holds one. A site's ID has that site's layout.
    pub(crate) fn parse(&self, text: &str) -> Result<(Id, Layout), Failure> {
        let not_an_id = match Id::parse(text, self.format) {
            Ok(id) => return Ok((id, self.layout)),
            Err(error) => error,
        };
        let link = Link::parse(text).ok_or_else(|| refusal(text, not_an_id))?;
        let id = link.id.parse()?;
        match link.layout(id, self.layout) {
            Some(layout) if is_small(id, &layout) => Err(Failure::Other(format!(
                "{id} has no time in it: it is from before that site used Snowflake IDs"
            ))),
            layout => Ok((id, layout.unwrap_or(self.layout))),
        }
    }

    /// Decodes what `parse` gave, with a warning for the first number that is probably no ID.
    pub(crate) fn decode(&self, (id, layout): (Id, Layout)) -> Result<Decoded, Failure> {
        let decoded = Decoded::new(id, layout.decode(id)?)?;
        if is_small(id, &layout) && !self.has_warned.replace(true) {
            console::warning(too_small(id, &layout));
        }
        Ok(decoded)
    }
}

pub(crate) fn is_small(id: Id, layout: &Layout) -> bool {
    layout.decode(id).is_ok_and(|parts| parts.unix_ms() - layout.epoch_unix_ms() < FIRST_HOUR_MS)
}

pub(crate) fn too_small(id: Id, layout: &Layout) -> String {
    let epoch = when::from_unix_ms(layout.epoch_unix_ms()).unwrap_or_default();
    format!(
        "{id} is so small that it is probably not an ID of this layout: its time is within an hour \
         of the epoch, {}",
        when::show(epoch, &TimeZone::UTC)
    )
}

/// The error for `text`, which is not an ID. An ID that was exported as a float, like `123.0`, gets
/// a message that says so.
pub(crate) fn refusal(text: &str, error: tickflake::Error) -> Failure {
    let whole = text.trim_end_matches('0').strip_suffix(['.', ',']);
    match whole.is_some_and(|whole| whole.len() > 15 && whole.parse::<Id>().is_ok()) {
        true => Failure::Other(format!(
            "{text} was saved as a floating-point number, which loses digits; export the column as \
             text, or add --exact if it is right"
        )),
        false => error.into(),
    }
}
