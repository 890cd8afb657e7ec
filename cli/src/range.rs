//! `tickflake range`

use std::io::{self, Write};

use crate::{
    args::{FormatArg, LayoutArg, ZoneArg},
    failure::Failure,
    when,
};

/// Print the lowest and the highest ID of a time range, for WHERE id BETWEEN
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The start of the range, inclusive
    from: String,
    /// The end of the range, exclusive
    to: String,
    #[command(flatten)]
    layout: LayoutArg,
    #[command(flatten)]
    format: FormatArg,
    #[command(flatten)]
    zone: ZoneArg,
}

const EXAMPLES: &str = "\
Examples:
  tickflake range 2024-09 2024-10
  tickflake range --tz Asia/Shanghai '2024-09-12 08:30' '2024-09-12 09:00'
  tickflake range --layout discord '2 hours ago' now

A date stands for its first instant, so one whole day is 2024-09-12 2024-09-13.";

pub(crate) fn run(args: Args) -> Result<(), Failure> {
    let unix_ms = when::span(&args.from, &args.to, &args.zone.tz)?;
    let (lowest, highest) = args.layout.layout.id_range(unix_ms)?.into_inner();
    let format = args.format.format;
    Ok(writeln!(io::stdout(), "{}\n{}", lowest.encode(format), highest.encode(format))?)
}
