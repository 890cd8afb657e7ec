//! Dates and instants, as people write them.

use std::ops::Range;

use jiff::{
    Span, Timestamp,
    civil::{Date, DateTime, Time, Weekday},
    fmt::{rfc2822, strtime, temporal::Pieces},
    tz::{AmbiguousOffset, TimeZone},
};

use crate::{console::Quoted, failure::Failure};

/// A spreadsheet's numbers for the days of 1970 to 2099.
pub(crate) const SPREADSHEET_DAYS: Range<u64> = 25_569..73_051;

/// Reads a date or an instant. One that has no offset of its own is in `zone`.
///
/// Text that could mean two instants is refused, with both readings.
pub(crate) fn parse(text: &str, zone: &TimeZone) -> Result<Timestamp, String> {
    relative(text.trim(), zone).map_or_else(|| parse_absolute(text, zone), Ok)
}

/// Like [`parse`], without relative times such as `yesterday`. In stored data, those refer to an
/// unknown day.
pub(crate) fn parse_absolute(text: &str, zone: &TimeZone) -> Result<Timestamp, String> {
    read(text.trim(), zone).map_err(|why| format!("{} {why}", Quoted(text)))
}

/// Reads the two ends of a half-open span, as Unix milliseconds.
pub(crate) fn span(from: &str, to: &str, zone: &TimeZone) -> Result<Range<u64>, Failure> {
    let from = parse(from, zone).map_err(Failure::Usage)?;
    let to = parse(to, zone).map_err(Failure::Usage)?;
    if from >= to {
        let (from, to) = (show(from, zone), show(to, zone));
        return Err(Failure::Usage(format!(
            "the time range is empty: its exclusive end, {to}, is not after its start, {from}"
        )));
    }

    // Rounded outwards, so that no row is missed. No layout starts before 1970.
    let start = u64::try_from(from.as_millisecond()).unwrap_or(0);
    let end = u128::try_from(to.as_nanosecond()).unwrap_or(0).div_ceil(1_000_000) as u64;
    if end == 0 {
        let to = show(to, zone);
        return Err(Failure::Other(format!(
            "the time range ends at {to}, before any layout's epoch"
        )));
    }
    Ok(start..end)
}

/// The instant, unless it is past the year 9999.
pub(crate) fn from_unix_ms(unix_ms: u64) -> Option<Timestamp> {
    Timestamp::from_millisecond(unix_ms.try_into().ok()?).ok()
}

/// Writes RFC 3339 with milliseconds, and `Z` for UTC.
pub(crate) fn show(instant: Timestamp, zone: &TimeZone) -> impl std::fmt::Display {
    struct Shown(Timestamp, Option<jiff::tz::Offset>);
    impl std::fmt::Display for Shown {
        fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            match self.1 {
                Some(offset) => write!(f, "{:.3}", self.0.display_with_offset(offset)),
                None => write!(f, "{:.3}", self.0),
            }
        }
    }
    Shown(instant, Some(zone.to_offset(instant)).filter(|offset| offset.seconds() != 0))
}

const EXPECTED: &str = "is not a date or an instant: write 2024-09-12, 2024-09-12 08:30 or \
                        2024-09-12T08:30:00Z";

fn read(text: &str, zone: &TimeZone) -> Result<Timestamp, String> {
    if let Some(instant) = unix(text) {
        return Ok(instant);
    }
    // Databases export ISO 8601, so it is tried before the slower forms.
    if let Ok(pieces) = Pieces::parse(text) {
        return resolve_zone(&pieces, zone);
    }
    if is_spreadsheet_day(text) {
        return Err(
            "looks like a spreadsheet's number for a day: format the column as dates".into()
        );
    }
    // The RFC 2822 parser reads CST as Chicago's time, and any zone that it does not know as UTC.
    // So trust it only with a numeric offset or GMT.
    let is_exact = text.ends_with(|c: char| c.is_ascii_digit()) || text.ends_with(" GMT");
    if let Some(zoned) = rfc2822::parse(text).ok().filter(|_| is_exact) {
        return Ok(zoned.timestamp());
    }
    let (weekday, text) = without_weekday(text);
    // Text that is ISO 8601 already skips `to_iso`, which does not know all of its forms.
    let iso = if Pieces::parse(text).is_ok() { text.to_owned() } else { to_iso(text)? };
    let pieces = Pieces::parse(&iso).map_err(|_| EXPECTED)?;
    if weekday.is_some_and(|weekday| weekday != pieces.date().weekday()) {
        return Err(format!("has the wrong weekday: that day is a {:?}", pieces.date().weekday()));
    }
    resolve_zone(&pieces, zone)
}

/// The instant of `pieces`, in their own offset or zone if they have one, and otherwise in `zone`.
fn resolve_zone(pieces: &Pieces<'_>, zone: &TimeZone) -> Result<Timestamp, String> {
    let named = pieces.to_time_zone().map_err(|error| format!("has an unknown zone: {error}"))?;
    let zone = named.as_ref().unwrap_or(zone);
    let instant = match (pieces.time(), pieces.to_numeric_offset()) {
        (Some(time), Some(offset)) => offset.to_timestamp(pieces.date().to_datetime(time)),
        (Some(time), None) => return unambiguous(pieces.date().to_datetime(time), zone),
        // A day starts at its first instant, even where a clock change skips or repeats midnight.
        (None, _) => zone.to_timestamp(pieces.date().into()),
    };
    instant.map_err(|error| format!("is out of range: {error}"))
}

/// Unix seconds after `@`; or ten digits for seconds and thirteen for milliseconds, which both
/// cover the years 2001 to 2286.
fn unix(text: &str) -> Option<Timestamp> {
    match (text.strip_prefix('@'), text.len()) {
        (Some(seconds), _) => Timestamp::from_second(seconds.parse().ok()?).ok(),
        (None, 10) => Timestamp::from_second(text.parse().ok()?).ok(),
        (None, 13) => Timestamp::from_millisecond(text.parse().ok()?).ok(),
        _ => None,
    }
}

fn relative(text: &str, zone: &TimeZone) -> Option<Timestamp> {
    let now = || Timestamp::now().to_zoned_datetime(zone.clone());
    let day = match text.to_ascii_lowercase().as_str() {
        "now" => return Some(Timestamp::now()),
        "today" => now().date(),
        "yesterday" => now().date().yesterday().ok()?,
        "tomorrow" => now().date().tomorrow().ok()?,
        text if text.ends_with(" ago") => {
            return Some(now().checked_add(text.parse::<Span>().ok()?).ok()?.timestamp());
        }
        _ => return None,
    };
    zone.to_timestamp(day.into()).ok()
}

fn unambiguous(local: DateTime, zone: &TimeZone) -> Result<Timestamp, String> {
    let name = zone.iana_name().unwrap_or("this zone");
    let (how, before, after) = match zone.to_ambiguous_timestamp(local).offset() {
        AmbiguousOffset::Unambiguous { offset } => {
            return offset.to_timestamp(local).map_err(|error| format!("is out of range: {error}"));
        }
        AmbiguousOffset::Gap { before, after } => ("skip", before, after),
        AmbiguousOffset::Fold { before, after } => ("repeat", before, after),
    };
    Err(format!(
        "is ambiguous, since the clocks of {name} {how} that time: \
         write {local}{before} or {local}{after}"
    ))
}

/// Takes the `Fri` or `Friday,` off the front of a date.
fn without_weekday(text: &str) -> (Option<Weekday>, &str) {
    let (first, rest) = text.split_once([' ', ',']).unwrap_or_default();
    let weekday =
        ["%a", "%A"].iter().find_map(|format| strtime::parse(format, first).ok()?.weekday());
    (weekday, if weekday.is_some() { rest.trim_start() } else { text })
}

/// Rewrites a date, with or without a time of day and an offset, as ISO 8601.
fn to_iso(text: &str) -> Result<String, String> {
    let Some(colon) = text.find(':') else { return Ok(date(text)?.to_string()) };
    let day = text[..colon].trim_end_matches(|c: char| c.is_ascii_digit());
    let (day, clock) = (day.trim_end_matches('T'), &text[day.len()..]);
    // JavaScript follows the offset with the zone's name, in brackets.
    let named = clock.split_once(" (").filter(|(clock, _)| clock.contains(['+', '-']));
    let clock = named.filter(|(_, name)| name.ends_with(')')).map_or(clock, |(clock, _)| clock);
    // Twitter's API and `date` put the year after the time.
    let (clock, year) =
        clock.rsplit_once(' ').filter(|(_, last)| is_year(last)).unwrap_or((clock, ""));
    let clock = clock.to_ascii_uppercase().replace(char::is_whitespace, "");

    let (clock, offset) = clock.split_at(clock.find(['+', '-']).unwrap_or(clock.len()));
    let utc = ["UTC", "GMT", "Z"].iter().find_map(|name| clock.strip_suffix(name));
    let offset = if utc.is_some() && offset.is_empty() { "Z" } else { offset };
    let clock = utc.unwrap_or(clock);

    let formats = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f%p", "%I:%M%p"];
    match formats.iter().find_map(|format| Time::strptime(format, clock).ok()) {
        Some(time) => Ok(format!("{}T{time}{offset}", date(&format!("{day} {year}"))?)),
        None if clock.ends_with('T') => {
            Err("is ambiguous, since zones share abbreviations: use --tz or an offset".to_owned())
        }
        None => Err(EXPECTED.to_owned()),
    }
}

/// Reads a day, or the first day of a month or a year.
fn date(text: &str) -> Result<Date, String> {
    const SEPARATORS: [char; 8] = ['-', '/', '.', ',', ' ', '年', '月', '日'];
    let words: Vec<_> = text.split(SEPARATORS).filter(|w| !w.is_empty()).collect();
    let ymd = |year: &str, month: &str, day: &str| {
        let text = format!("{year} {month} {day}");
        let formats = ["%Y %m %d", "%Y %b %d", "%Y %B %d"];
        formats.iter().find_map(|format| Date::strptime(format, &text).ok())
    };
    let day = match words[..] {
        [year] if is_year(year) => ymd(year, "1", "1"),
        [year, month] | [month, year] if is_year(year) => ymd(year, month, "1"),
        [year, month, day] if is_year(year) => ymd(year, month, day),
        [a, b, year] if is_year(year) => match (ymd(year, a, b), ymd(year, b, a)) {
            (Some(one), Some(other)) if one != other => {
                return Err(format!("is ambiguous: write {one} or {other}"));
            }
            (one, other) => one.or(other),
        },
        [_, _, _] if words.iter().all(|word| word.len() <= 2 && word.parse::<u8>().is_ok()) => {
            return Err("is ambiguous: write the year first and in full, as in 2024-09-12".into());
        }
        _ => None,
    };
    day.ok_or_else(|| EXPECTED.to_owned())
}

/// Whether `text` is a day number such as `45547` or `45547.52`.
fn is_spreadsheet_day(text: &str) -> bool {
    text.parse::<f64>().is_ok_and(|day| SPREADSHEET_DAYS.contains(&(day as u64)))
}

fn is_year(word: &str) -> bool {
    word.len() == 4 && word.bytes().all(|byte| byte.is_ascii_digit())
}
