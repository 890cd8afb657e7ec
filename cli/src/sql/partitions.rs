//! A table's range partitions, each for the IDs of one day, month or year.

use jiff::{Span, civil::Date, tz::TimeZone};
use tickflake::{__private::parse_zone, Layout};

use super::{
    Dialect,
    dialect::{anonymous_block, literal},
    functions::time_shift,
};
use crate::{failure::Failure, when};

/// MySQL allows no more, and PostgreSQL's query planning slows down with far fewer.
const MAX_PARTITIONS: usize = 8192;

/// Under a day on which the clocks go forward.
const SHORTEST_DAY_MS: u128 = 22 * 60 * 60 * 1000;

#[derive(clap::Args)]
#[group(id = "partitions", requires = "table")]
pub(super) struct Args {
    /// Print the partitions of TABLE or SCHEMA.TABLE, in place of the functions
    #[arg(long = "partition", value_name = "TABLE", requires_all = ["by", "from", "to"])]
    table: Option<String>,
    /// How much time each partition holds
    #[arg(long, value_name = "PERIOD", ignore_case = true)]
    by: Option<Period>,
    /// The start of the time to cover. It is rounded down to the start of its period
    #[arg(long, value_name = "WHEN")]
    from: Option<String>,
    /// The end of the time to cover, which is itself left out. It is rounded up to a whole period
    #[arg(long, value_name = "WHEN")]
    to: Option<String>,
    /// The time zone in which the periods begin [default: UTC]
    #[arg(long, value_name = "ZONE", value_parser = parse_zone, allow_hyphen_values = true)]
    tz: Option<TimeZone>,
    /// The column that has the IDs [default: id]
    #[arg(long, value_name = "NAME")]
    column: Option<String>,
    /// Add to a MySQL table's partitions, rather than replace them; PostgreSQL always adds
    #[arg(long)]
    add: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Period {
    Day,
    Month,
    Year,
}

impl Period {
    /// The first day of the period that has `day`, its length, and the format of its label.
    fn around(self, day: Date) -> (Date, Span, &'static str) {
        match self {
            Period::Day => (day, Span::new().days(1), "%Y_%m_%d"),
            Period::Month => (day.first_of_month(), Span::new().months(1), "%Y_%m"),
            Period::Year => (day.first_of_year(), Span::new().years(1), "%Y"),
        }
    }
}

/// The IDs from `start` up to `end`, where the next partition starts.
struct Partition {
    label: String,
    start: u64,
    /// `None` if the layout's time runs out in this partition.
    end: Option<u64>,
}

impl Partition {
    fn end(&self) -> String {
        self.end.map_or("MAXVALUE".to_owned(), |end| end.to_string())
    }
}

impl Args {
    /// The statements, if partitions were asked for.
    pub(super) fn script(
        self,
        dialect: Dialect,
        layout: &Layout,
    ) -> Result<Option<String>, Failure> {
        let (Some(table), Some(by), Some(from), Some(to)) =
            (self.table, self.by, self.from, self.to)
        else {
            return Ok(None);
        };
        let partitions = plan(layout, by, &from, &to, &self.tz.unwrap_or(TimeZone::UTC))?;
        let column = dialect.quoted(self.column.as_deref().unwrap_or("id"))?;
        Ok(Some(match dialect {
            Dialect::Postgres => postgres(&table, &column, &partitions, layout)?,
            Dialect::Mysql => mysql(&table, &column, &partitions, self.add)?,
        }))
    }
}

/// A partition for each period that overlaps both the span and the time from the layout's epoch to
/// its expiry.
fn plan(
    layout: &Layout,
    by: Period,
    from: &str,
    to: &str,
    zone: &TimeZone,
) -> Result<Vec<Partition>, Failure> {
    let unix_ms = when::span(from, to, zone)?;
    let (first_ms, end_ms) = (layout.epoch_unix_ms(), layout.expiry_unix_ms());
    if unix_ms.end <= first_ms || unix_ms.start >= end_ms {
        let why = "the time range is outside the layout's lifetime, which `tickflake layout` shows";
        return Err(Failure::Other(why.to_owned()));
    }
    let too_late = || Failure::Usage("the last partition would end after the year 9999".to_owned());
    let first_id = |ms: u64| layout.id_range(ms..u64::MAX).map(|ids| ids.start().get());

    let mut partitions = Vec::new();
    let mut next_ms = unix_ms.start.max(first_ms);
    while next_ms < unix_ms.end.min(end_ms) {
        if partitions.len() == MAX_PARTITIONS {
            return Err(Failure::Usage(format!(
                "the time range has over {MAX_PARTITIONS} partitions: shorten it, or use a longer period"
            )));
        }
        let instant = when::from_unix_ms(next_ms).ok_or_else(too_late)?;
        let (day, length, label) = by.around(zone.to_datetime(instant).date());
        let start_of = |day: Date| {
            let instant = zone.to_timestamp(day.into()).map_err(|_| too_late())?;
            Ok::<_, Failure>(u64::try_from(instant.as_millisecond()).unwrap_or(0))
        };
        next_ms = start_of(day.checked_add(length).map_err(|_| too_late())?)?;
        partitions.push(Partition {
            label: day.strftime(label).to_string(),
            start: first_id(start_of(day)?)?,
            end: (next_ms < end_ms).then(|| first_id(next_ms)).transpose()?,
        });
    }
    // If a period ends within the layout's first tick, it has no ID of its own, so drop it.
    partitions.retain(|partition| partition.end != Some(partition.start));
    Ok(partitions)
}

/// `IF NOT EXISTS` would skip any table of the same name, so a check of those comes first.
fn postgres(
    table: &str,
    column: &str,
    partitions: &[Partition],
    layout: &Layout,
) -> Result<String, Failure> {
    let parent = Dialect::Postgres.qualified(table, "")?;
    let (mut statements, mut rows) = (String::new(), Vec::new());
    for partition in partitions {
        let name = Dialect::Postgres.qualified(table, &format!("_{}", partition.label))?;
        let (start, end) = (partition.start, partition.end());
        statements += &format!(
            "CREATE TABLE IF NOT EXISTS {name} PARTITION OF {parent}\n  \
             FOR VALUES FROM ({start}) TO ({end});\n"
        );
        rows.push(format!("    ({}, '{start}', '{end}')", literal(Some(&name))));
    }
    let mut script =
        format!("-- {parent} must have been created with PARTITION BY RANGE ({column}).\n");
    if let (Some(first), Some(last)) = (partitions.first(), partitions.last()) {
        script += &anonymous_block(&format!(
            include_str!("check_partitions.sql"),
            parent = literal(Some(&parent)),
            rows = rows.join(",\n"),
            first = first.start,
            last = last.end.unwrap_or(u64::MAX),
            day = (SHORTEST_DAY_MS / layout.tick().as_millis()) << time_shift(layout),
        ));
    }
    Ok(script + &statements)
}

fn mysql(
    table: &str,
    column: &str,
    partitions: &[Partition],
    add: bool,
) -> Result<String, Failure> {
    let table = Dialect::Mysql.qualified(table, "")?;
    let how =
        if add { "ADD PARTITION".to_owned() } else { format!("PARTITION BY RANGE ({column})") };
    let clause = |partition: &Partition| {
        format!("  PARTITION `p{}` VALUES LESS THAN ({})", partition.label, partition.end())
    };
    let clauses: Vec<_> = partitions.iter().map(clause).collect();
    Ok(format!("ALTER TABLE {table} {how} (\n{}\n);\n", clauses.join(",\n")))
}
