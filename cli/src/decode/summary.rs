//! `decode --summary`

use std::{
    collections::BTreeMap,
    fmt::Display,
    io::{self, Write},
    ops::Range,
};

use jiff::{Timestamp, tz::TimeZone};
use tickflake::{Id, Layout};

use crate::{decoded::Decoded, failure::Failure, when};

/// Limits a summary's memory. No preset has more nodes than this.
const MAX_NODES: usize = 1 << 16;

pub(super) struct Summary<'a> {
    layout: Layout,
    zone: &'a TimeZone,
    nodes: BTreeMap<u64, Tally>,
}

/// The count and the extremes of some IDs. Time is an ID's top field, so the lowest ID is also the
/// earliest.
#[derive(Clone, Copy)]
struct Tally {
    count: u64,
    lowest: (Id, Timestamp),
    highest: (Id, Timestamp),
}

impl Tally {
    fn merge(self, other: Tally) -> Tally {
        Tally {
            count: self.count + other.count,
            lowest: self.lowest.min(other.lowest),
            highest: self.highest.max(other.highest),
        }
    }
}

impl<'a> Summary<'a> {
    pub(super) fn new(layout: Layout, zone: &'a TimeZone) -> Summary<'a> {
        Summary { layout, zone, nodes: BTreeMap::new() }
    }

    /// The first ID sets the layout, which is its site's if it came in a link.
    pub(super) fn add(&mut self, decoded: &Decoded, layout: Layout) -> Result<(), Failure> {
        if self.nodes.is_empty() {
            self.layout = layout;
        } else if layout != self.layout {
            let why = "is left out: the IDs before it have another layout; summarize each layout \
                       separately";
            return Err(Failure::Other(format!("{} {why}", decoded.id)));
        }
        let (node, point) = (decoded.parts.node(), (decoded.id, decoded.time));
        if self.nodes.len() == MAX_NODES && !self.nodes.contains_key(&node) {
            let message =
                format!("node {node} is left out: a summary has at most {MAX_NODES} nodes");
            return Err(Failure::Other(message));
        }
        let one = Tally { count: 1, lowest: point, highest: point };
        self.nodes.entry(node).and_modify(|tally| *tally = tally.merge(one)).or_insert(one);
        Ok(())
    }

    pub(super) fn plain(&self, out: &mut impl Write) -> io::Result<()> {
        let Some(all) = self.total() else { return writeln!(out, "ids      0") };
        let (used, unused) = self.ranges();
        writeln!(out, "ids      {}", all.count)?;
        writeln!(out, "lowest   {}  {}", self.time(all.lowest), all.lowest.0)?;
        writeln!(out, "highest  {}  {}", self.time(all.highest), all.highest.0)?;
        writeln!(out, "nodes    {used}")?;
        writeln!(out, "unused   {}", if unused.is_empty() { "none" } else { &unused })?;

        let width = all.count.to_string().len().max("ids".len());
        let time_width = self.time(all.lowest).to_string().len();
        writeln!(out, "\n node  {:>width$}  {:time_width$}  last", "ids", "first")?;
        for (node, tally) in &self.nodes {
            let (first, last) = (self.time(tally.lowest), self.time(tally.highest));
            writeln!(out, "{node:5}  {:width$}  {first}  {last}", tally.count)?;
        }
        Ok(())
    }

    pub(super) fn csv(&self, out: &mut impl Write) -> io::Result<()> {
        writeln!(out, "node,ids,lowest,highest,first,last")?;
        for (node, &Tally { count, lowest, highest }) in &self.nodes {
            let (first, last) = (self.time(lowest), self.time(highest));
            writeln!(out, "{node},{count},{},{},{first},{last}", lowest.0, highest.0)?;
        }
        Ok(())
    }

    pub(super) fn json(&self, out: &mut impl Write) -> io::Result<()> {
        let members = |Tally { count, lowest, highest }| {
            let (first, last) = (self.time(lowest), self.time(highest));
            let ends = format!(r#""lowest":"{}","highest":"{}""#, lowest.0, highest.0);
            format!(r#""ids":{count},{ends},"first":"{first}","last":"{last}""#)
        };
        let node = |(node, &tally)| format!(r#"{{"node":{node},{}}}"#, members(tally));
        let nodes: Vec<_> = self.nodes.iter().map(node).collect();
        let all = self.total().map_or(r#""ids":0"#.to_owned(), members);
        let (_, unused) = self.ranges();
        writeln!(out, r#"{{{all},"unused":"{unused}","nodes":[{}]}}"#, nodes.join(","))
    }

    fn total(&self) -> Option<Tally> {
        self.nodes.values().copied().reduce(Tally::merge)
    }

    fn time(&self, (_, time): (Id, Timestamp)) -> impl Display {
        when::show(time, self.zone)
    }

    /// The nodes that were seen and those that were not, each as in `0-3,7`.
    fn ranges(&self) -> (String, String) {
        let nodes: Vec<_> = self.nodes.keys().copied().collect();
        let runs = nodes.chunk_by(|a, b| a + 1 == *b);
        let used: Vec<_> = runs.map(|run| run[0]..run[run.len() - 1] + 1).collect();
        let starts = [0].into_iter().chain(used.iter().map(|run| run.end));
        let ends = used.iter().map(|run| run.start).chain([self.layout.node_count()]);
        (listed(used.iter().cloned()), listed(starts.zip(ends).map(|(start, end)| start..end)))
    }
}

fn listed(ranges: impl Iterator<Item = Range<u64>>) -> String {
    let text = |Range { start, end }| match end - start {
        1 => format!("{start}"),
        _ => format!("{start}-{}", end - 1),
    };
    ranges.filter(|range| !range.is_empty()).map(text).collect::<Vec<_>>().join(",")
}
