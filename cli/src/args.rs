//! Options and value parsers that several subcommands share.

use std::{ops::RangeInclusive, time::Duration};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use jiff::tz::TimeZone;
pub(crate) use tickflake::__private::LAYOUT_VARIABLE;
use tickflake::{
    __private::{parse_duration, parse_zone},
    Encoding, Layout,
};

// Help hides the variable's value, in case that is a URL with a password.
#[derive(clap::Args)]
pub(crate) struct LayoutArg {
    /// How an ID's bits are divided: a preset or a spec, as `tickflake layout --help` explains
    #[arg(long, value_name = "L", default_value = "twitter")]
    #[arg(env = LAYOUT_VARIABLE, hide_env_values = true)]
    pub(crate) layout: Layout,
}

#[derive(clap::Args)]
pub(crate) struct FormatArg {
    /// The text form of the IDs
    #[arg(long, value_name = "F", default_value = "decimal", value_parser = encoding())]
    #[arg(ignore_case = true)]
    pub(crate) format: Encoding,
}

#[derive(clap::Args)]
pub(crate) struct ZoneArg {
    /// The time zone: a name such as Asia/Shanghai, or an offset such as +08:00
    #[arg(long, value_name = "ZONE", default_value = "UTC", value_parser = parse_zone)]
    #[arg(allow_hyphen_values = true)]
    pub(crate) tz: TimeZone,
}

fn encoding() -> impl TypedValueParser<Value = Encoding> {
    PossibleValuesParser::new(["decimal", "hex", "base32", "base62"]).try_map(|name| name.parse())
}

/// Reads `250ms`, `15s`, `1m30s` or `1d`.
pub(crate) fn duration(text: &str) -> Result<Duration, String> {
    parse_duration(text)
        .ok_or_else(|| "write a duration with its unit, such as 250ms, 15s or 2m".to_owned())
}

/// Reads `960-1023`, or one number.
pub(crate) fn nodes(text: &str) -> Result<RangeInclusive<u64>, String> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    match (first.trim().parse(), last.trim().parse()) {
        (Ok(first), Ok(last)) if first <= last => Ok(first..=last),
        _ => Err("write the lowest and the highest node, such as 960-1023".to_owned()),
    }
}

/// Reads an environment variable. An empty one counts as set, so that the caller refuses it and
/// does not fall back to a default: it is probably a value that failed to load.
pub(crate) fn variable(name: &str) -> Option<String> {
    std::env::var_os(name).map(|value| value.to_string_lossy().into_owned())
}
