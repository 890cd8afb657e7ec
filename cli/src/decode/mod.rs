//! `tickflake decode`

use std::{cell::OnceCell, io::Write};

use tickflake::Encoding;

use crate::{
    args::{FormatArg, LayoutArg, ZoneArg},
    decoded::Printer,
    failure::Failure,
    input::{self, ExactArg, IdReader, Input, Values},
};

mod annotate;
mod summary;

use summary::Summary;

/// Print the time, node and sequence of each ID
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The IDs, or links to them, which are read in their own site's layout [default: read standard input]
    #[arg(value_name = "ID", allow_negative_numbers = true)]
    ids: Vec<String>,
    #[command(flatten)]
    layout: LayoutArg,
    #[command(flatten)]
    format: FormatArg,
    #[command(flatten)]
    zone: ZoneArg,
    #[command(flatten)]
    exact: ExactArg,
    /// Print a JSON object for each ID
    #[arg(long, conflicts_with = "csv")]
    json: bool,
    /// Print CSV, with a header
    #[arg(long)]
    csv: bool,
    /// The column of a table to read [default: id, or the only one with a name like order_id]
    #[arg(long, value_name = "NAME", conflicts_with = "ids")]
    column: Option<String>,
    /// Print the table again as CSV, with the decoded columns added
    #[arg(long, conflicts_with_all = ["json", "summary"])]
    keep: bool,
    /// Print only a summary: which nodes the IDs come from, and the time range that they cover
    #[arg(long)]
    summary: bool,
    /// Copy a log, and add the time and node of each ID to the end of its line
    #[arg(long, conflicts_with_all = ["ids", "json", "csv", "column", "keep", "summary"])]
    annotate: bool,
}

const EXAMPLES: &str = "\
Examples:
  tickflake decode 1593572310593806338
  tickflake decode --layout tsid --format base32 --json 0PEWJX5G0FC0H
  psql -c 'SELECT id FROM orders' | tickflake decode --csv --tz Asia/Shanghai
  tickflake decode --column order_id --keep < orders.csv
  tickflake decode --summary < ids.txt
  tail -f app.log | tickflake decode --annotate

Standard input may be a list, a CSV file, or a table from psql, mysql or sqlite3.
A bad line is reported and the other lines are still read; the exit status is then 1.";

pub(crate) fn run(args: Args) -> Result<(), Failure> {
    let (layout, format, zone) = (args.layout.layout, args.format.format, &args.zone.tz);
    let mut out = input::output();
    if args.annotate {
        return annotate::run(layout, format, zone, &mut out);
    }

    let is_exact = args.exact.exact || format != Encoding::Decimal;
    let column = args.column.as_deref();
    let input = Input { args: &args.ids, values: Values::Pasted, column, is_exact };
    let reader = IdReader::new(layout, format);
    let decode = |text: &str| {
        let (id, layout) = reader.parse(text)?;
        Ok::<_, Failure>((reader.decode((id, layout))?, layout))
    };
    // A table has the columns of its first ID's layout, which is not `layout` if that is a link.
    let table = OnceCell::new();
    let table_for = |layout| table.get_or_init(|| Printer::new(&layout, zone.clone()));
    if args.keep {
        return input.extend(&|| table_for(layout).labels(), &mut out, |text| {
            decode(text).map(|(row, layout)| table_for(layout).cells(&row))
        });
    }
    if args.summary {
        let mut summary = Summary::new(layout, zone);
        let outcome = input.for_each(&mut out, |text, _| {
            decode(text).and_then(|(row, layout)| summary.add(&row, layout))
        });
        if !input::reached_the_end(&outcome) {
            return outcome;
        }
        let printed = match (args.json, args.csv) {
            (true, _) => summary.json(&mut out),
            (_, true) => summary.csv(&mut out),
            _ => summary.plain(&mut out),
        };
        return outcome.and(printed.and_then(|()| out.flush()).map_err(Failure::Output));
    }
    if args.csv {
        let begin = |layout, out: &mut input::Output| match table.get() {
            Some(_) => Ok(()),
            None => writeln!(out, "id,{}", table_for(layout).labels().join(",")),
        };
        let outcome = input.for_each(&mut out, |text, out| {
            let (row, layout) = decode(text)?;
            begin(layout, out)?;
            Ok(table_for(layout).csv(&row, out)?)
        });
        let printed = begin(layout, &mut out).and_then(|()| out.flush());
        return outcome.and(printed.map_err(Failure::Output));
    }

    let mut latest = (layout, Printer::new(&layout, zone.clone()));
    input.for_each(&mut out, |text, out| {
        let (row, layout) = decode(text)?;
        if layout != latest.0 {
            latest = (layout, Printer::new(&layout, zone.clone()));
        }
        Ok(if args.json { latest.1.json(&row, out) } else { latest.1.plain(&row, out) }?)
    })
}
