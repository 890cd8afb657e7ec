//! The nodes that this process uses, so that no two of its generators issue the same ID.
//!
//! Generators on the same fixed nodes share one state. A node cannot be both fixed and leased.

use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
};

use crate::{
    error::{Error, err},
    generator::state::IssuedIds,
    layout::{Bits, Layout},
    lease::Lease,
    sys::fork::{self, ForkSafe},
};

/// What makes two layouts' IDs the same numbers. Field names are irrelevant.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct IdSpace {
    fork_generation: u64,
    epoch_ms: u64,
    tick_ms: u64,
    time_shift: u8,
    sequence: Bits,
    gene: Bits,
}

#[derive(Default)]
struct Registry {
    /// By first and last node. An entry outlives its generators, in case the clock goes back.
    fixed: BTreeMap<(u64, u64), FixedNodes>,
    /// Each holder of a lease on the node has a strong reference.
    leased: BTreeMap<u64, Weak<()>>,
}

#[derive(Default)]
struct FixedNodes {
    /// `None` once a lease or other fixed nodes have overlapped these.
    ids: Option<Arc<IssuedIds>>,
    /// The highest ID that was issued before that.
    highest_id: Option<u64>,
    /// Each open generator has a strong reference.
    token: Weak<()>,
}

fn with_registry<T>(layout: &Layout, action: impl FnOnce(&mut Registry) -> T) -> T {
    static REGISTRIES: ForkSafe<BTreeMap<IdSpace, Registry>> = ForkSafe::new(BTreeMap::new());

    let (Layout { epoch_ms, tick_ms, sequence, gene, .. }, time_shift) =
        (*layout, layout.time.shift);
    let space =
        IdSpace { fork_generation: fork::watch(), epoch_ms, tick_ms, time_shift, sequence, gene };
    REGISTRIES.with(|registries| {
        let registry = registries.entry(space).or_default();
        registry.leased.retain(|_, token| token.strong_count() > 0);
        action(registry)
    })
}

/// The last IDs of the fixed nodes from `first` to `last`, and a token that keeps them registered. New
/// last IDs skip the current tick, which a process that has just ended may have used.
pub(super) fn register_fixed_nodes(
    layout: &Layout,
    (first, last): (u64, u64),
    now_ms: u64,
) -> Result<(Arc<IssuedIds>, Arc<()>), Error> {
    with_registry(layout, |Registry { fixed, leased }| {
        if let Some((node, _)) = leased.range(first..=last).next() {
            return Err(err!(
                InvalidConfig,
                "node {node} is leased by another generator in this process, so it cannot be a \
                 fixed node too; clone that generator, or lease this one's node from the same store"
            ));
        }
        let others = fixed.iter_mut().filter(|(nodes, _)| **nodes != (first, last));
        let highest_id = retire_overlapping(others, (first, last)).map_err(|other| {
            err!(
                InvalidConfig,
                "nodes {first} to {last} partly overlap nodes {} to {}, which another generator in \
                 this process has; use the same nodes or separate ones, or close or drop that generator",
                other.0,
                other.1
            )
        })?;
        let entry = fixed.entry((first, last)).or_default();
        let ids =
            entry.ids.get_or_insert_with(|| IssuedIds::new(layout, layout.tick_at(now_ms) + 1));
        highest_id.max(entry.highest_id).inspect(|&id| ids.raise_above(id, layout));
        Ok((Arc::clone(ids), acquire_token(&mut entry.token)))
    })
}

/// Returns `lease`, starting after any ID that was issued while its node was a fixed one, and a token
/// that keeps the node registered.
pub(super) fn register_lease(layout: &Layout, lease: Lease) -> Result<(Lease, Arc<()>), Error> {
    let node = lease.node;
    with_registry(layout, |Registry { fixed, leased }| {
        let highest_id = retire_overlapping(fixed.iter_mut(), (node, node)).map_err(|_| {
            err!(
                InvalidConfig,
                "node {node} is the fixed node of another generator in this process, so it cannot \
                 be leased too; clone that generator, or allow other nodes"
            )
        })?;
        let used_until_ms = highest_id.map_or(0, |id| layout.start_of(layout.time.read(id) + 1));
        let token = acquire_token(leased.entry(node).or_default());
        Ok((Lease { start_ms: lease.start_ms.max(used_until_ms), ..lease }, token))
    })
}

/// Closes the entries that overlap the nodes from `first` to `last`, so that a call that raced with
/// `close` fails. Returns their highest ID, or else the nodes of one that is still in use.
fn retire_overlapping<'a>(
    entries: impl Iterator<Item = (&'a (u64, u64), &'a mut FixedNodes)>,
    (first, last): (u64, u64),
) -> Result<Option<u64>, (u64, u64)> {
    let mut overlapping = entries.filter(|(nodes, _)| nodes.0 <= last && first <= nodes.1);
    overlapping.try_fold(None, |highest_id, (&nodes, entry)| {
        if entry.token.strong_count() > 0 {
            return Err(nodes);
        }
        entry.highest_id = entry.highest_id.max(entry.ids.take().and_then(|ids| ids.close()));
        Ok(entry.highest_id.max(highest_id))
    })
}

fn acquire_token(shared: &mut Weak<()>) -> Arc<()> {
    let token = shared.upgrade().unwrap_or_default();
    *shared = Arc::downgrade(&token);
    token
}
