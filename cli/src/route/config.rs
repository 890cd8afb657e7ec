//! The routers' settings, as text.

use std::{fmt::Display, str::FromStr};

use jiff::{civil::Date, tz::TimeZone};
use tickflake::route::Every;

use crate::{console::Quoted, failure::Failure, when};

/// `4x16`
#[derive(Clone, Copy)]
pub(super) struct Grid {
    pub(super) databases: u32,
    pub(super) tables: u32,
}

impl FromStr for Grid {
    type Err = String;

    fn from_str(text: &str) -> Result<Grid, String> {
        let (databases, tables) = text.split_once(['x', 'X', '×', '*']).unwrap_or_default();
        match (databases.trim().parse(), tables.trim().parse()) {
            (Ok(databases), Ok(tables)) => Ok(Grid { databases, tables }),
            _ => Err("write the number of databases and of tables in each, such as 4x16".into()),
        }
    }
}

/// `a=1,b=2`, where a weight of 1 may be left out.
#[derive(Clone)]
pub(super) struct Members(Vec<(String, u32)>);

impl Members {
    pub(super) fn iter(&self) -> impl Iterator<Item = (&str, u32)> {
        self.0.iter().map(|(name, weight)| (name.as_str(), *weight))
    }
}

impl FromStr for Members {
    type Err = String;

    fn from_str(text: &str) -> Result<Members, String> {
        let member = |item: &str| {
            let (name, weight) = item.rsplit_once('=').unwrap_or((item, "1"));
            let (name, weight) = (name.trim(), weight.trim());
            if name.contains(char::is_control) {
                return Err(format!("the name {} has a control character", Quoted(name)));
            }
            let weight = weight.parse().map_err(|_| {
                format!("the weight {} is not a whole number, as in a=1,b=2", Quoted(weight))
            })?;
            Ok((name.to_owned(), weight))
        };
        text.split_terminator(',').map(member).collect::<Result<_, _>>().map(Members)
    }
}

/// Reads `month`, `2d` or `3 months`.
pub(super) fn every(text: &str) -> Result<Every, String> {
    let (count, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(0));
    let count = if count.is_empty() { Ok(1) } else { count.parse() };
    match (count, unit.trim_start_matches([' ', '-']).to_ascii_lowercase().as_str()) {
        (Ok(count), "d" | "day" | "days") => Ok(Every::Days(count)),
        (Ok(count), "mo" | "month" | "months") => Ok(Every::Months(count)),
        (Ok(count), "y" | "year" | "years") => Ok(Every::Years(count)),
        _ => Err("write day, month or year, or several of one, such as 7days or 3months".into()),
    }
}

/// Reads a date with no time or zone. The router's zone decides when that day begins.
pub(super) fn start(text: &str) -> Result<Date, String> {
    let start = TimeZone::UTC.to_datetime(when::parse(text, &TimeZone::UTC)?);
    if start != start.start_of_day() || start.year() < 1 {
        return Err("write a day with no time, such as 2014-05-21".into());
    }
    Ok(start.date())
}

/// Reads `--to`, whose form depends on the router.
pub(super) fn target<T: FromStr<Err = String>>(text: &str) -> Result<T, Failure> {
    text.parse().map_err(|why| invalid("--to", text, why))
}

pub(super) fn invalid(flag: &str, text: &str, why: impl Display) -> Failure {
    Failure::Usage(format!("invalid value {} for {flag}: {why}", Quoted(text)))
}
