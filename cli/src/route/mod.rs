//! `tickflake route`

use std::{collections::BTreeMap, fmt::Display, io::Write};

use jiff::{civil::Date, tz::TimeZone};
use tickflake::{
    __private::parse_zone,
    Id, Layout,
    route::{Calendar, Every, Gene, Interval, Modulo, Ring},
};

use crate::{
    args,
    failure::Failure,
    input::{
        self, ExactArg, Input,
        key::{self, Hash},
    },
};

mod config;
mod instants;
mod report;

use config::{Grid, Members};
use instants::Instants;

/// Print the shard of each key, ID or date, or what resharding would move
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The keys; for --calendar and --interval, IDs or dates [default: read standard input]
    #[arg(value_name = "KEY", allow_negative_numbers = true)]
    keys: Vec<String>,
    /// A preset or a spec [default: gene for --gene, otherwise twitter]
    #[arg(long, value_name = "L", env = args::LAYOUT_VARIABLE, hide_env_values = true)]
    layout: Option<Layout>,
    /// The time zone: a name such as Asia/Shanghai, or an offset such as +08:00
    #[arg(long, value_name = "ZONE", default_value = "UTC", allow_hyphen_values = true)]
    tz: String,
    /// Hash each key before routing it. --hash alone means --hash=text
    #[arg(long, value_name = "AS", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "text", conflicts_with_all = ["calendar", "interval"])]
    hash: Option<Hash>,
    /// The column of a table to read [default: id, or the only one with a name like order_id]
    #[arg(long, value_name = "NAME", conflicts_with_all = ["keys", "to"])]
    column: Option<String>,
    /// Print the table again as CSV, with a column added for the shard
    #[arg(long, conflicts_with_all = ["summary", "to"])]
    keep: bool,
    /// Print how many keys each shard got, in place of each key's shard
    #[arg(long)]
    summary: bool,
    /// Print what share of the keys would move, and where, if the router changed to NEW: another
    /// DxT, or for --ring other members
    #[arg(long, value_name = "NEW")]
    #[arg(conflicts_with_all = ["keys", "summary", "calendar", "interval"])]
    to: Option<String>,
    #[command(flatten)]
    exact: ExactArg,

    #[command(flatten, next_help_heading = "Router (choose one)")]
    router: Router,
    #[command(flatten, next_help_heading = "Router settings")]
    settings: Settings,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Router {
    /// By the key's remainder, over D databases of T tables
    #[arg(long, value_name = "DxT")]
    modulo: Option<Grid>,
    /// By the gene: the low bits of a key, which the IDs that were issued for that key also carry
    #[arg(long, value_name = "DxT")]
    gene: Option<Grid>,
    /// By date: the year picks the database, and the day of the month picks the table
    #[arg(long, value_name = "DxT")]
    calendar: Option<Grid>,
    /// By period: day, month, year, or several, as in 2days or 3months
    #[arg(long, value_name = "LENGTH", value_parser = config::every)]
    interval: Option<Every>,
    /// By consistent hashing, over members with weights, as in a=1,b=2
    #[arg(long, value_name = "MEMBERS")]
    ring: Option<Members>,
}

// Each setting lists the routers that it conflicts with. `requires` would not work: clap ignores it
// when another router is given.
#[derive(clap::Args)]
struct Settings {
    /// For --gene: the input is IDs, not keys. This matters only if the gene is not the lowest
    /// field
    #[arg(long, conflicts_with_all = ["modulo", "calendar", "interval", "ring", "hash"])]
    ids: bool,
    /// For --gene: the input is IDs, and those below this one were issued without a gene, so refuse
    /// them
    #[arg(long, value_name = "ID")]
    #[arg(conflicts_with_all = ["modulo", "calendar", "interval", "ring", "hash"])]
    cut_over: Option<Id>,
    /// For --interval: the day that the first period begins [default: 1970-01-01]
    #[arg(long, value_name = "DATE", value_parser = config::start)]
    #[arg(conflicts_with_all = ["modulo", "gene", "calendar", "ring"])]
    start: Option<Date>,
    /// For --ring: how many points on the ring a member gets for each unit of its weight [default:
    /// 4096]
    #[arg(long, value_name = "N", conflicts_with_all = ["modulo", "gene", "calendar", "interval"])]
    virtual_nodes: Option<u32>,
}

const EXAMPLES: &str = "\
Examples:
  tickflake route --modulo 4x16 189
  tickflake route --ring db0=1,db1=2 --hash alice@example.com
  tickflake route --interval month --tz Asia/Shanghai 1593572310593806338 2024-09-12
  tickflake route --gene 4x16 --summary < user_ids.txt
  tickflake route --modulo 4x16 --column user_id --keep < orders.csv
  tickflake route --gene 4x16 --to 8x16

A bad line is reported and the other lines are still read; the exit status is then 1.";

pub(crate) fn run(args: Args) -> Result<(), Failure> {
    let zone = parse_zone(&args.tz).map_err(|why| config::invalid("--tz", &args.tz, why))?;
    match &args.router {
        Router { modulo: Some(grid), .. } => args.modulo(*grid),
        Router { gene: Some(grid), .. } => args.gene(*grid),
        Router { calendar: Some(grid), .. } => args.calendar(*grid, zone),
        Router { interval: Some(every), .. } => args.interval(*every, zone),
        Router { ring: Some(members), .. } => args.ring(members),
        _ => unreachable!("clap requires a router"),
    }
}

impl Args {
    fn modulo(&self, grid: Grid) -> Result<(), Failure> {
        let build = |grid: Grid| Modulo::new(grid.databases, grid.tables);
        let router = build(grid)?;
        if let Some(new) = &self.to {
            return report::plan(&router.plan(&build(config::target(new)?)?)?);
        }
        self.route(
            |text| Ok(router.route(key::parse(text, self.hash)?)),
            |_| evenly(router.shards()),
        )
    }

    fn gene(&self, grid: Grid) -> Result<(), Failure> {
        let layout = self.layout.unwrap_or(Layout::GENE);
        let build = |grid: Grid| Gene::new(layout, grid.databases, grid.tables);
        let cut_over = self.settings.cut_over.unwrap_or_default();
        let router = build(grid)?.cut_over(cut_over);
        if let Some(new) = &self.to {
            return report::plan(&router.plan(&build(config::target(new)?)?)?);
        }
        let lookup = |text: &str| {
            if !self.settings.ids && self.settings.cut_over.is_none() {
                return Ok(router.route(key::parse(text, self.hash)?));
            }
            router
                .route_id(key::id(text).map_err(|error| input::refusal(text, error))?)?
                .ok_or_else(|| {
                    Failure::Other(format!(
                        "ID {text} has no gene: it is below the cut-over, {cut_over}"
                    ))
                })
        };
        self.route(lookup, |_| evenly(router.shards()))
    }

    fn calendar(&self, grid: Grid, zone: TimeZone) -> Result<(), Failure> {
        let layout = self.layout.unwrap_or_default();
        let router = Calendar::new(layout, grid.databases, grid.tables)?.zone(&self.tz)?;
        let instants = Instants::new(layout, zone, self.exact.exact);
        self.route(|text| Ok(router.route_at(instants.read(text)?)?), |_| evenly(router.shards()))
    }

    fn interval(&self, every: Every, zone: TimeZone) -> Result<(), Failure> {
        let layout = self.layout.unwrap_or_default();
        let mut router = Interval::new(layout, every)?.zone(&self.tz)?;
        if let Some(date) = self.settings.start {
            router = router.start(date.year() as u32, date.month() as u32, date.day() as u32)?;
        }
        let instants = Instants::new(layout, zone, self.exact.exact);
        // The periods never end, so a summary lists only those from the first one seen to the last.
        let periods = |seen: &BTreeMap<_, _>| {
            let (first, last) = (seen.keys().next().copied(), seen.keys().next_back().copied());
            let all = router.route_span(0..u64::MAX).into_iter().flatten().map(Some);
            evenly(all.skip_while(|&at| at < first).take_while(|&at| at <= last).flatten())
        };
        self.route(|text| Ok(router.route_at(instants.read(text)?)?), periods)
    }

    fn ring(&self, members: &Members) -> Result<(), Failure> {
        let build = |members: &Members| {
            let mut ring = Ring::builder();
            if let Some(count) = self.settings.virtual_nodes {
                ring = ring.virtual_nodes(count);
            }
            members.iter().fold(ring, |ring, (name, weight)| ring.member(name, weight)).build()
        };
        let ring = build(members)?;
        if let Some(new) = &self.to {
            return report::plan(&ring.plan(&build(&config::target(new)?)?));
        }
        self.route(
            |text| Ok(ring.route(key::parse(text, self.hash)?)),
            |_| members.iter().collect(),
        )
    }

    /// Prints each value's shard, or else a summary over `shards`, which have a weight each.
    fn route<T: Ord + Display>(
        &self,
        lookup: impl Fn(&str) -> Result<T, Failure>,
        shards: impl FnOnce(&BTreeMap<T, u64>) -> Vec<(T, u32)>,
    ) -> Result<(), Failure> {
        let values = key::values(self.hash);
        let (mut out, mut counts) = (input::output(), BTreeMap::new());
        let (column, is_exact) = (self.column.as_deref(), self.exact.exact);
        let input = Input { args: &self.keys, values, column, is_exact };
        if self.keep {
            let added = || vec!["shard".to_owned()];
            return input.extend(&added, &mut out, |text| Ok(vec![lookup(text)?.to_string()]));
        }
        let outcome = input.for_each(&mut out, |text, out| {
            let shard = lookup(text)?;
            match self.summary {
                true => *counts.entry(shard).or_insert(0) += 1,
                false => writeln!(out, "{text}\t{shard}")?,
            }
            Ok(())
        });
        if self.summary && input::reached_the_end(&outcome) {
            let printed = report::summary(&shards(&counts), &counts, &mut out);
            return outcome.and(printed);
        }
        outcome
    }
}

fn evenly<T>(shards: impl Iterator<Item = T>) -> Vec<(T, u32)> {
    shards.map(|shard| (shard, 1)).collect()
}
