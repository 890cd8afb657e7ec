//! From a builder's settings to the nodes that they allow.

use std::{
    collections::BTreeMap,
    ops::{Bound, RangeInclusive},
};

use crate::{
    error::{Error, ErrorKind, Quoted, err},
    layout::Layout,
    lease::{NodeLimits, Nodes},
};

/// A move to the next node scans every slot, and a renewal writes a record for each node.
const MAX_NODE_SPAN: u64 = 256;

/// What `node`, `field`, `nodes` and `node_span` were given.
#[derive(Clone, Debug, Default)]
pub(super) struct NodeSelection {
    pub(super) node: Option<u64>,
    pub(super) fields: BTreeMap<String, u64>,
    pub(super) ranges: Option<Vec<(Bound<u64>, Bound<u64>)>>,
    pub(super) span: Option<u64>,
}

impl NodeSelection {
    /// How many nodes to hold, and the nodes to choose them from.
    pub(super) fn resolve(&self, layout: &Layout) -> Result<(NodeLimits, Nodes), Error> {
        let span = self.check_node_span(layout)?;
        let (fixed, free_mask) = self.get_fixed_bits(layout)?;
        let ranges = self.check_ranges(layout)?;
        let make_range_error = || {
            let shown: Vec<_> = ranges.iter().map(|range| format!("{range:?}")).collect();
            let shown = shown.join(", ");
            err!(InvalidConfig, "nodes {shown} has no node that agrees with the node or fields set")
        };
        let mut nodes = Nodes::new(fixed, free_mask, &ranges).ok_or_else(make_range_error)?;
        if free_mask == 0 {
            // A whole node is the first of the span.
            let last = self.get_last_node(layout, fixed, span)?;
            let intersect =
                |range: &RangeInclusive<u64>| fixed.max(*range.start())..=last.min(*range.end());
            let within: Vec<_> = ranges.iter().map(intersect).collect();
            nodes = Nodes::new(0, layout.node_count() - 1, &within).ok_or_else(make_range_error)?;
        }
        if nodes.len() < span {
            return Err(err!(InvalidConfig, "a node_span of {span} does not fit among {nodes}"));
        }
        let can_scale = self.span.is_none() && layout.has_node_above_sequence();
        let limits = match can_scale {
            true => NodeLimits::automatic(nodes.len()),
            false => NodeLimits::exact(span as usize),
        };
        Ok((limits, nodes))
    }

    /// The first node of a generator without a store, which must be spelled out in full.
    pub(super) fn get_first_fixed_node(&self, layout: &Layout, span: u64) -> Result<u64, Error> {
        if self.ranges.is_some() {
            return Err(err!(InvalidConfig, "a range of nodes needs a store to claim from"));
        }
        if self.node.is_none() && self.fields.is_empty() {
            return Err(err!(
                InvalidConfig,
                "a generator needs a node that no other process has, or a store to lease one from"
            ));
        }
        let (fixed, free_mask) = self.get_fixed_bits(layout)?;
        if free_mask != 0 {
            let is_unset = |name: &&str| !self.fields.contains_key(*name);
            let names = layout.node_parts().map(|(name, _)| name);
            let unset = names.filter(is_unset).collect::<Vec<_>>().join(" and ");
            return Err(err!(
                InvalidConfig,
                "the node is incomplete: set {unset}, or lease it from a store"
            ));
        }
        // Hosts that are numbered 0, 1, 2 and each take 16 nodes from there would share most of them.
        let (name, value, _) = self.get_counted_field(layout, fixed);
        if value % span != 0 {
            return Err(err!(
                InvalidConfig,
                "a node_span of {span} from {name} {value} would overlap the nodes of \
                 other processes; give each process a {name} that is a multiple of {span} (its number \
                 times {span}), or lease the nodes from a store"
            ));
        }
        Ok(fixed)
    }

    fn check_node_span(&self, layout: &Layout) -> Result<u64, Error> {
        let (span, max) = (self.span.unwrap_or(1), MAX_NODE_SPAN.min(layout.node_count()));
        if !(1..=max).contains(&span) {
            return Err(err!(InvalidConfig, "a node_span of {span} does not fit: use 1 to {max}"));
        }
        if span > 1 && !layout.has_node_above_sequence() {
            return Err(err!(
                InvalidConfig,
                "a node_span of {span} needs the whole node above the sequence, or IDs would not \
                 increase, but the layout is {layout}"
            ));
        }
        Ok(span)
    }

    /// The name, first value and limit of what a span counts up in: the whole node, or only its
    /// lowest field if the node was set by its fields.
    fn get_counted_field<'a>(&self, layout: &'a Layout, first: u64) -> (&'a str, u64, u64) {
        match layout.node_parts().next().filter(|_| self.node.is_none()) {
            Some((name, bits)) => (name, bits.read(first), bits.max()),
            None => ("node", first, layout.node_count() - 1),
        }
    }

    fn get_last_node(&self, layout: &Layout, first: u64, span: u64) -> Result<u64, Error> {
        let (name, value, max) = self.get_counted_field(layout, first);
        if value + (span - 1) > max {
            return Err(err!(
                InvalidConfig,
                "a node_span of {span} from {name} {value} does not fit: the highest {name} is {max}"
            ));
        }
        Ok(first + (span - 1))
    }

    /// The bits of the node that are set, and the mask of those that are left to a store.
    fn get_fixed_bits(&self, layout: &Layout) -> Result<(u64, u64), Error> {
        if let Some(node) = self.node {
            if let Some(name) = self.fields.keys().next() {
                let name = Quoted(name);
                return Err(err!(
                    InvalidConfig,
                    "node {node} and field {name} are both set; use one"
                ));
            }
            return Ok((layout.check_node(node, ErrorKind::InvalidConfig)?, 0));
        }
        let (mut fixed, mut free_mask) = (0, layout.node_count() - 1);
        for (name, value) in &self.fields {
            let Some((_, bits)) = layout.node_parts().find(|(known, _)| known == name) else {
                let name = Quoted(name);
                return Err(err!(
                    InvalidConfig,
                    "{name} is not a node field of the layout {layout}"
                ));
            };
            fixed |= bits.place(bits.check(name, *value, ErrorKind::InvalidConfig)?);
            free_mask &= !bits.mask();
        }
        Ok((fixed, free_mask))
    }

    fn check_ranges(&self, layout: &Layout) -> Result<Vec<RangeInclusive<u64>>, Error> {
        match self.ranges.as_deref() {
            None => Ok(vec![0..=layout.node_count() - 1; 1]),
            Some([]) => Err(err!(InvalidConfig, "the list of node ranges is empty")),
            Some(ranges) => ranges.iter().map(|&range| check_range(layout, range)).collect(),
        }
    }
}

fn check_range(
    layout: &Layout,
    (start, end): (Bound<u64>, Bound<u64>),
) -> Result<RangeInclusive<u64>, Error> {
    let first = match start {
        Bound::Included(node) => Some(node),
        Bound::Excluded(node) => node.checked_add(1),
        Bound::Unbounded => Some(0),
    };
    let last = match end {
        Bound::Included(node) => Some(node),
        Bound::Excluded(node) => node.checked_sub(1),
        Bound::Unbounded => Some(layout.node_count() - 1),
    };
    let check = |node| layout.check_node(node, ErrorKind::InvalidConfig);
    match (first.map(check).transpose()?, last.map(check).transpose()?) {
        (Some(first), Some(last)) if first <= last => Ok(first..=last),
        _ => Err(err!(InvalidConfig, "the range of nodes from {start:?} to {end:?} is empty")),
    }
}
