//! The set of nodes that a generator may claim.

use std::{
    fmt,
    ops::{Range, RangeInclusive},
};

/// The nodes within some ranges that have some of their bits fixed. It is never empty.
#[derive(Clone, Debug)]
pub(crate) struct Nodes {
    fixed: u64,
    free_mask: u64,
    /// What the free bits may be, read as one number. The runs rise, and do not touch.
    runs: Vec<Range<u64>>,
}

impl Nodes {
    /// The nodes in `ranges` that equal `fixed` outside `free_mask`, or `None` if there are none.
    pub(crate) fn new(fixed: u64, free_mask: u64, ranges: &[RangeInclusive<u64>]) -> Option<Nodes> {
        let mut nodes = Nodes { fixed, free_mask, runs: Vec::new() };
        let mut runs: Vec<_> = ranges.iter().map(|range| nodes.run_of(range)).collect();
        runs.sort_by_key(|run| run.start);
        for run in runs.into_iter().filter(|run| !run.is_empty()) {
            match nodes.runs.last_mut() {
                Some(last) if run.start <= last.end => last.end = last.end.max(run.end),
                _ => nodes.runs.push(run),
            }
        }
        (!nodes.runs.is_empty()).then_some(nodes)
    }

    pub(crate) fn len(&self) -> u64 {
        self.runs.iter().map(|run| run.end - run.start).sum()
    }

    /// The node that has `index` lower ones before it, if there are that many.
    pub(crate) fn nth(&self, mut index: u64) -> Option<u64> {
        for run in &self.runs {
            match index.checked_sub(run.end - run.start) {
                Some(rest) => index = rest,
                None => return Some(self.node_with(run.start + index)),
            }
        }
        None
    }

    pub(crate) fn contains(&self, node: u64) -> bool {
        node & !self.free_mask == self.fixed && self.bounds().any(|range| range.contains(&node))
    }

    /// The allowed nodes around `node`, nearest first: those in its aligned block of 2, then of 4,
    /// and so on. A generator's nodes then stay within one block where those are free.
    pub(crate) fn iter_neighbors(&self, node: u64) -> impl Iterator<Item = u64> {
        const MAX_BLOCK_SIZE: u64 = 256;
        (1..MAX_BLOCK_SIZE).map(move |distance| node ^ distance).filter(|&node| self.contains(node))
    }

    /// The lowest and the highest node of each run.
    fn bounds(&self) -> impl Iterator<Item = RangeInclusive<u64>> {
        self.runs.iter().map(|run| self.node_with(run.start)..=self.node_with(run.end - 1))
    }

    fn run_of(&self, range: &RangeInclusive<u64>) -> Range<u64> {
        let all = 1 << self.free_mask.count_ones();
        let start = partition_point(all, |free| self.node_with(free) < *range.start());
        start..partition_point(all, |free| self.node_with(free) <= *range.end())
    }

    /// Spreads the bits of `free` over the free bits of a node, keeping their order.
    fn node_with(&self, mut free: u64) -> u64 {
        let (mut node, mut free_bits) = (self.fixed, self.free_mask);
        while free != 0 {
            let lowest = free_bits.isolate_lowest_one();
            node |= lowest * (free & 1);
            (free, free_bits) = (free >> 1, free_bits ^ lowest);
        }
        node
    }
}

impl fmt::Display for Nodes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = self.bounds().map(|range| match range.into_inner() {
            (first, last) if first == last => format!("node {first}"),
            (first, last) => format!("{first} to {last}"),
        });
        write!(f, "the {} allowed ({})", self.len(), shown.collect::<Vec<_>>().join(", "))
    }
}

/// The first index below `len` for which `before` is false, or `len`.
fn partition_point(len: u64, before: impl Fn(u64) -> bool) -> u64 {
    let (mut low, mut high) = (0, len);
    while low < high {
        let middle = low.midpoint(high);
        if before(middle) { low = middle + 1 } else { high = middle }
    }
    low
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_filtering_every_node() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2_000 {
            let free_mask = rng.u64(..256);
            let fixed = rng.u64(..256) & !free_mask;
            let ranges = [(); 3].map(|()| rng.u64(..256)..=rng.u64(..256));
            let is_in = |n: &u64| n & !free_mask == fixed && ranges.iter().any(|r| r.contains(n));
            let expected: Vec<_> = (0..300).filter(is_in).collect();

            let Some(nodes) = Nodes::new(fixed, free_mask, &ranges) else {
                assert_eq!(expected, [0; 0]);
                continue;
            };
            assert_eq!(Vec::from_iter((0..).map_while(|index| nodes.nth(index))), expected);
            assert_eq!((0..300).filter(|&n| nodes.contains(n)).collect::<Vec<_>>(), expected);
            assert_eq!(nodes.len(), expected.len() as u64);
        }
    }
}
