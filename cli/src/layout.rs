//! `tickflake layout`

use std::io::Write;

use indicatif::HumanCount;
use jiff::{Timestamp, tz::TimeZone};
use tickflake::Layout;

use crate::{args::LAYOUT_VARIABLE, failure::Failure, input, when};

/// Draw a layout's bit fields, with its node count, its highest rate of IDs and its expiry date
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// A preset or a spec
    #[arg(value_name = "L", default_value = "twitter")]
    #[arg(env = LAYOUT_VARIABLE, hide_env_values = true)]
    layout: Layout,
}

const EXAMPLES: &str = "\
Presets: twitter, gene, wide, js53, discord, instagram, sonyflake, sonyflake2, mastodon, tsid
sonyflake is Sonyflake v1, which counts from 2014; sonyflake2 is v2, which counts from 2025.

A layout says how an ID's bits are divided. Give a preset's name, or a spec: a list of NAME:BITS
from the high bits to the low, starting with time, and then the settings.

  time:BITS      ticks since the epoch; required
  sequence:BITS  counts the IDs within a tick; required
  gene:BITS      copies the low bits of another key, so that the ID goes to that key's shard
  NAME:BITS      any other field is a part of the node, the number that identifies a generator
  epoch=WHEN     the instant that time counts from; required
  tick=TIME      the unit of time, from 1ms, the default, to 1s

Examples:
  tickflake layout sonyflake
  tickflake layout time:42,region:3,host:8,sequence:10,epoch=2025-01-01T00:00:00Z,tick=1ms";

pub(crate) fn run(Args { layout }: Args) -> Result<(), Failure> {
    let mut out = input::output();
    writeln!(out, "{}", drawing(&layout))?;

    let ceiling = layout.max_ids_per_second();
    let expiry = layout.expiry_unix_ms();
    let is_over = when::from_unix_ms(expiry).is_some_and(|expiry| expiry <= Timestamp::now());
    writeln!(out, "spec     {layout}")?;
    writeln!(out, "epoch    {}", instant(layout.epoch_unix_ms()))?;
    writeln!(out, "expires  {}{}", instant(expiry), if is_over { " (expired)" } else { "" })?;
    writeln!(out, "tick     {:?}", layout.tick())?;
    writeln!(out, "nodes    {}", HumanCount(layout.node_count()))?;
    writeln!(out, "ceiling  {} IDs per second per node", HumanCount(ceiling))?;
    if let Some(genes) = layout.gene_count() {
        let (genes, each) = (HumanCount(genes), HumanCount(ceiling / genes));
        writeln!(out, "genes    {genes}, each with {each} IDs per second per node")?;
    }
    Ok(out.flush()?)
}

fn instant(unix_ms: u64) -> String {
    match when::from_unix_ms(unix_ms) {
        Some(instant) => when::show(instant, &TimeZone::UTC).to_string(),
        None => format!("after the year 9999 (Unix millisecond {unix_ms})"),
    }
}

/// A box for each field, with its name, its width and the positions of its bits.
fn drawing(layout: &Layout) -> String {
    let unused = u64::BITS - layout.fields().map(|(_, width)| width).sum::<u32>();
    let fields = [("unused", unused)].into_iter().filter(|_| unused > 0).chain(layout.fields());

    let mut rule = String::from("+");
    let mut rows = ["|", "|", "|"].map(String::from);
    let mut top = u64::BITS;
    for (name, width) in fields {
        let (high, low) = (top - 1, top - width);
        let cells = match width {
            1 => [name.to_owned(), "1 bit".to_owned(), high.to_string()],
            _ => [name.to_owned(), format!("{width} bits"), format!("{high}-{low}")],
        };
        // A box is half a column wide for each bit, or wider if its text needs it.
        let columns = cells.iter().map(String::len).fold(width as usize / 2, usize::max) + 2;
        rule += &format!("{:-<columns$}+", "");
        for (row, cell) in rows.iter_mut().zip(cells) {
            *row += &format!("{cell:^columns$}|");
        }
        top = low;
    }
    format!("{rule}\n{}\n{rule}", rows.join("\n"))
}
