//! Parsing, checking and displaying instants, spans and durations.

use std::{
    fmt,
    hash::{BuildHasher, RandomState},
    ops::Range,
    time::Duration,
};

use jiff::{
    SignedDuration, Span, SpanRelativeTo, Timestamp,
    fmt::{friendly::SpanParser, temporal::DateTimeParser},
    tz::TimeZone,
};

use crate::error::{Error, Quoted, err};

/// A wait longer than this is logged, with its cause.
pub(crate) const LONG_WAIT: Duration = Duration::from_secs(1);

/// Shows Unix milliseconds as an RFC 3339 instant, or as a number past the year 9999.
pub(crate) struct UnixMs(pub(crate) u64);

impl fmt::Display for UnixMs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match timestamp(self.0) {
            Some(instant) => write!(f, "{instant:.3}"),
            None => write!(f, "Unix millisecond {}", self.0),
        }
    }
}

/// Shows a duration as people say it: `250ms`, `15.5s`, `1m 30s` or `365d`.
///
/// From a minute up, it stops after two units. `{:#}` shows them all, for a value that is compared
/// with a limit.
pub(crate) struct Human(pub(crate) Duration);

impl fmt::Display for Human {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const UNITS: [(&str, u128); 5] =
            [("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", 1000), ("ms", 1)];

        // Rounded up, so that a wait is never shown as none.
        let mut rest = self.0.as_nanos().div_ceil(1_000_000);
        match rest {
            1..1000 => return write!(f, "{rest}ms"),
            0 | 1000..60_000 => return write!(f, "{}s", rest as f64 / 1000.0),
            _ => {}
        }
        let (total, shown) = (rest, if f.alternate() { UNITS.len() } else { 2 });
        let mut gap = "";
        for (name, size) in UNITS.into_iter().filter(|&(_, size)| size <= total).take(shown) {
            if rest >= size {
                write!(f, "{gap}{}{name}", rest / size)?;
                (rest, gap) = (rest % size, " ");
            }
        }
        Ok(())
    }
}

/// A random time from half of `pause` to all of it, so that competing processes do not retry in
/// step.
pub(crate) fn jitter(pause: Duration) -> Duration {
    let thousandths = 500 + RandomState::new().hash_one(()) % 500;
    pause / 1000 * thousandths as u32
}

/// `None` past the year 9999.
pub(crate) fn timestamp(unix_ms: u64) -> Option<Timestamp> {
    Timestamp::from_millisecond(unix_ms.try_into().ok()?).ok()
}

/// Refuses a half-open span that has no instant in it.
pub(crate) fn check_span(unix_ms: &Range<u64>) -> Result<(), Error> {
    if unix_ms.is_empty() {
        let (start, end) = (UnixMs(unix_ms.start), UnixMs(unix_ms.end));
        return Err(err!(InvalidInput, "the time range is empty: {end} is not after {start}"));
    }
    Ok(())
}

/// Reads a duration such as `10ms`, `1m 30s`, `1d` or `0`.
pub fn parse_duration(text: &str) -> Option<Duration> {
    let with_days =
        || text.parse::<Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok();
    let signed = || text.parse::<SignedDuration>().ok().or_else(with_days)?.try_into().ok();
    match text {
        "0" => Some(Duration::ZERO),
        // Only the unsigned parser reaches `Duration::MAX`. Only the others read days and ISO 8601.
        _ => SpanParser::new().parse_unsigned_duration(text).ok().or_else(signed),
    }
}

/// Reads an IANA name or a fixed offset. The host's own zone is never consulted.
pub fn parse_zone(name: &str) -> Result<TimeZone, Error> {
    const EXAMPLE: &str = "Asia/Shanghai";
    let zone = match name {
        _ if name == "Z" || name.eq_ignore_ascii_case("UTC") => Some(TimeZone::UTC),
        // Only offsets go to this parser. It also takes POSIX rules, where UTC+8 is behind UTC.
        _ if name.starts_with(['+', '-']) => DateTimeParser::new().parse_time_zone(name).ok(),
        // Some systems list the host's own zone, and hosts must not disagree about a shard.
        _ if name.eq_ignore_ascii_case("localtime") => None,
        _ => TimeZone::get(name).ok(),
    };
    zone.ok_or_else(|| {
        let is_name = name.starts_with(char::is_alphabetic);
        let advice = match is_name && TimeZone::get(EXAMPLE).is_err() {
            true => "this host's time zone database is missing; install tzdata,".to_owned(),
            false => format!("use an IANA name such as {EXAMPLE},"),
        };
        err!(
            InvalidConfig,
            "unknown zone {}: {advice} or use an offset such as +08:00",
            Quoted(name)
        )
    })
}

/// The whole milliseconds in `duration`, saturating.
pub(crate) fn millis(duration: Duration) -> u64 {
    u64::try_from(duration.as_millis()).unwrap_or(u64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_read_as_people_say_them() {
        let shown = |micros| Human(Duration::from_micros(micros)).to_string();
        assert_eq!([0, 1, 250_000, 999_999].map(shown), ["0s", "1ms", "250ms", "1s"]);
        assert_eq!([15_500_000, 60_000_000, 90_400_000].map(shown), ["15.5s", "1m", "1m 30s"]);
        assert_eq!(shown(31_536_016_000_000), "365d");
        assert_eq!(format!("{:#}", Human(Duration::from_millis(86_400_001))), "1d 1ms");
    }
}
