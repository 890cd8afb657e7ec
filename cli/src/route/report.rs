//! Histograms and plans.

use std::{collections::BTreeMap, fmt::Display, io::Write};

use tickflake::route::Plan;

use crate::{
    failure::Failure,
    input::{self, Output},
};

/// Leaves room for a name and two numbers in 80 columns.
const LONGEST_BAR: f64 = 40.0;

/// Prints a bar for each of `shards`, which have a weight each. Empty ones count towards the mean.
pub(super) fn summary<T: Ord + Display>(
    shards: &[(T, u32)],
    counts: &BTreeMap<T, u64>,
    out: &mut Output,
) -> Result<(), Failure> {
    let Some(&most) = counts.values().max() else {
        writeln!(out, "0 keys")?;
        return Ok(out.flush()?);
    };
    let keys: u64 = counts.values().sum();
    let count = |shard| counts.get(shard).copied().unwrap_or(0);

    let name_width = shards.iter().map(|(shard, _)| shard.to_string().chars().count()).max();
    let (name_width, count_width) = (name_width.unwrap_or(0), most.to_string().len());
    for (shard, _) in shards {
        let (name, count) = (shard.to_string(), count(shard));
        let share = 100.0 * count as f64 / keys as f64;
        let bar = "#".repeat((count as f64 / most as f64 * LONGEST_BAR).ceil() as usize);
        let line = format!("{name:name_width$}  {count:count_width$}  {share:5.1}%  {bar}");
        writeln!(out, "{}", line.trim_end())?;
    }

    let ratio = most as f64 * shards.len() as f64 / keys as f64;
    let (keys_text, shards_text) = (counted(keys, "key"), counted(shards.len() as u64, "shard"));
    write!(out, "{keys_text} over {shards_text}, max/mean {ratio:.2}")?;
    if shards.iter().any(|(_, weight)| *weight != shards[0].1) {
        let mean = keys as f64 / shards.iter().map(|(_, weight)| f64::from(*weight)).sum::<f64>();
        let loads = shards.iter().map(|(shard, weight)| count(shard) as f64 / f64::from(*weight));
        write!(out, ", or {:.2} per unit of weight", loads.fold(0.0, f64::max) / mean)?;
    }
    writeln!(out)?;
    Ok(out.flush()?)
}

pub(super) fn plan<T: Copy + Display>(plan: &Plan<T>) -> Result<(), Failure> {
    let mut out = input::output();
    for step in plan.moves() {
        writeln!(out, "{}\t{}\t{}", step.from(), step.to(), percent(step.share()))?;
    }
    writeln!(out, "{} of the keys move", percent(plan.moved()))?;
    Ok(out.flush()?)
}

/// Formats a share with enough decimals that the smallest share of a ring, 1 in 2^32, does not show
/// as 0.
fn percent(share: f64) -> String {
    format!("{}%", format!("{:.8}", 100.0 * share).trim_end_matches('0').trim_end_matches('.'))
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
