//! `tickflake sql`

use std::io::{self, Write};

use crate::{args::LayoutArg, failure::Failure};

mod dialect;
mod functions;
mod generator;
mod partitions;

use dialect::Dialect;

/// Print SQL functions that issue and decode IDs, or a table's partitions by time
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The server that will run the SQL. Use mysql for MariaDB too
    #[arg(ignore_case = true)]
    dialect: Dialect,
    #[command(flatten)]
    layout: LayoutArg,
    /// What the functions' names start with: NAME, or SCHEMA.NAME
    #[arg(long, default_value = "tickflake", conflicts_with = "table")]
    name: String,
    #[command(flatten, next_help_heading = "Issuing IDs in PostgreSQL")]
    generator: generator::Args,
    #[command(flatten, next_help_heading = "Partitions")]
    partitions: partitions::Args,
}

const EXAMPLES: &str = "\
Examples:
  tickflake sql postgres | psql
  tickflake sql postgres --generator | psql -v ON_ERROR_STOP=1 shop
  tickflake sql mysql --layout discord --name discord | mysql shop
  tickflake sql postgres --partition orders --by month --from 2026-01 --to 2027-01

The functions are tickflake_time(id), tickflake_unix_ms(id), tickflake_node(id),
tickflake_first_id(instant), and tickflake_gene(id) if the layout has a gene. In a MySQL session
that is not in UTC, use tickflake_time_utc and tickflake_first_id_utc.";

pub(crate) fn run(args: Args) -> Result<(), Failure> {
    let (dialect, layout) = (args.dialect, args.layout.layout);
    // Build the whole script before printing any, since a server may be running the output as it
    // arrives.
    let script = match args.partitions.script(dialect, &layout)? {
        Some(partitions) => partitions,
        None => {
            let readers = functions::script(dialect, &layout, &args.name)?;
            args.generator.script(dialect, layout, &args.name, readers)?
        }
    };
    Ok(write!(io::stdout(), "-- For IDs of the layout {layout}\n{script}")?)
}
