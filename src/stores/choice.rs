//! Which nodes a claim tries for, on any server. Any choice is safe, since the store checks it again.
//!
//! The choice matters when a pool has been copied and no member can tell, as when a replaced primary
//! still takes writes. Holders on one side are invisible to newcomers on the other, so a newcomer
//! keeps off the nodes that were held when the copy was made, and picks among many others at random.

use std::collections::BTreeMap;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::lease::Terms;

/// How many free nodes each pick is made from, so that it meets a given node under 1% of the time.
/// Nodes that have a record come first, so a pool has about this many records more than holders.
const CANDIDATES: usize = 128;

/// How long a node that was never given back is avoided. Its holder has most likely crashed, but it
/// may be running on another copy of the pool. `pool.lua` has its own copy of this number.
const AVOIDED_FOR_MS: u64 = 24 * 60 * 60 * 1000;

/// How many nodes with no record are looked at. That is all of them in the usual layouts.
const UNUSED_LOOKED_AT: u64 = 1024;

/// How good a free node is to claim. Better kinds come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rank {
    /// The caller's own, from a claim whose answer was lost.
    #[cfg_attr(not(feature = "backend"), allow(dead_code))]
    Own,
    /// It has a record, and was given back or has been quiet for long.
    Recorded,
    Unused,
    /// Its last holder never gave it back.
    Abandoned,
    /// Its record is gone, so it can be had only after a wait.
    #[cfg_attr(not(feature = "backend"), allow(dead_code))]
    Vanished,
}

impl Rank {
    /// The rank of a free node whose holder let its lease run out at `end_ms`.
    pub(super) fn unreleased(end_ms: u64, now_ms: u64) -> Rank {
        if now_ms.saturating_sub(end_ms) < AVOIDED_FOR_MS {
            Rank::Abandoned
        } else {
            Rank::Recorded
        }
    }
}

/// Why a node cannot be claimed yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Refusal {
    /// The pool is new or was lost, and grants nothing before its floor.
    Waiting { floor_ms: u64 },
    /// Another holds the node.
    Held { end_ms: u64 },
    /// The node is free, but only from a time that has not come.
    Early { node: u64, start_ms: u64 },
}

/// Free nodes for a claim of `count`, in the order in which to try them. With none, it gives the
/// refusal that best says why.
///
/// `judge` is asked about the allowed nodes that are `recorded`, and about some that are not. With a
/// `held_node`, its nearest neighbors are preferred to random nodes of the same rank.
pub(super) fn choose<T>(
    count: usize,
    held_node: Option<u64>,
    terms: &Terms,
    recorded: &BTreeMap<u64, T>,
    judge: impl Fn(u64) -> Result<Rank, Refusal>,
    random: u128,
) -> Result<Vec<(Rank, u64)>, Refusal> {
    let (allowed, mut reason) = (&terms.nodes, Refusal::Held { end_ms: 0 });
    let mut if_free = |node| {
        let rank = judge(node).map_err(|refusal| reason = more_telling(reason, refusal));
        Some((rank.ok()?, node))
    };
    let known = recorded.keys().copied().filter(|&node| allowed.contains(node));
    let mut free: Vec<_> = known.filter_map(&mut if_free).collect();

    // Enough that the last of the picks is still made from `CANDIDATES`.
    let wanted = CANDIDATES + count - 1;
    let is_last = |rank, node| rank != Rank::Own && node == terms.last_resort();
    let recorded_free =
        free.iter().filter(|&&(rank, n)| rank == Rank::Recorded && !is_last(rank, n));
    let mut missing = wanted.saturating_sub(recorded_free.count());
    let first = random as u64 % allowed.len();
    let window = allowed.len().min(recorded.len() as u64 + UNUSED_LOOKED_AT);
    let unused = (first..first + window).filter_map(|index| allowed.nth(index % allowed.len()));
    let mut unused = unused.filter(|node| !recorded.contains_key(node)).filter_map(if_free);
    while missing > 0
        && let Some((rank, node)) = unused.next()
    {
        missing -= usize::from(rank == Rank::Unused && !is_last(rank, node));
        free.push((rank, node));
    }
    drop(unused);
    let neighbors = held_node.into_iter().flat_map(|node| allowed.iter_neighbors(node));
    free.extend(neighbors.filter_map(|node| Some((judge(node).ok()?, node))));

    free.sort_by_cached_key(|&(rank, node)| {
        let tier = if rank == Rank::Unused { Rank::Recorded } else { rank };
        let hash = || xxh3_64_with_seed(&node.to_le_bytes(), (random >> 64) as u64);
        (is_last(rank, node), tier, held_node.map_or_else(hash, |held_node| held_node ^ node))
    });
    free.dedup();
    free.truncate(wanted);
    if free.is_empty() { Err(reason) } else { Ok(free) }
}

/// The node that starts soonest, or else the lease that lasts longest, which may show a wrong clock.
fn more_telling(one: Refusal, other: Refusal) -> Refusal {
    std::cmp::min_by_key(one, other, |refusal| match *refusal {
        Refusal::Waiting { .. } => (0, 0, 0),
        Refusal::Early { node, start_ms } => (1, start_ms, node),
        Refusal::Held { end_ms } => (2, !end_ms, 0),
    })
}
