//! Automatic node scaling: measuring a generator's demand, and the pure rules for its node count.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::sys::sync;

/// A generator scales to at most this many nodes, and to at most this fraction of those allowed.
const MAX_NODES: u64 = 32;

/// Each growth takes several round trips, and this factor reaches 32 nodes in three.
const GROWTH_FACTOR: usize = 4;

/// Growth needs this many exhausted ticks in a row. A batch of 10,000 IDs exhausts three at most.
const MIN_EXHAUSTED_TICKS: u64 = if sync::IS_MODEL { 1 } else { 5 };

/// Exhausted ticks count as consecutive across a gap of this many, since a caller can oversleep.
const MAX_TICK_GAP: u64 = 3;

/// How many nodes a generator holds.
#[derive(Clone, Copy, Debug)]
pub(crate) struct NodeLimits {
    /// The nodes that it needs. Any others are *extra* nodes.
    pub(crate) required: usize,
    pub(crate) max: usize,
}

impl NodeLimits {
    pub(crate) fn exact(node_count: usize) -> NodeLimits {
        NodeLimits { required: node_count, max: node_count }
    }

    pub(crate) fn automatic(allowed_count: u64) -> NodeLimits {
        NodeLimits { required: 1, max: (allowed_count / MAX_NODES).clamp(1, MAX_NODES) as usize }
    }
}

/// What calls have needed.
///
/// No ID depends on it, and a lost update only moves a claim or a release. So it is Relaxed, and
/// hidden from loom.
#[derive(Debug, Default)]
pub(super) struct Demand {
    last_exhausted_tick: AtomicU64,
    exhausted_tick_count: AtomicU64,
    highest_used_node: AtomicU64,
}

impl Demand {
    /// Records that `tick` is exhausted. Returns true, once per tick, while more nodes are needed.
    pub(super) fn record_exhaustion(&self, tick: u64) -> bool {
        let last_tick = self.last_exhausted_tick.load(Relaxed);
        if tick == last_tick {
            return false;
        }
        self.last_exhausted_tick.store(tick, Relaxed);
        if tick.wrapping_sub(last_tick) > MAX_TICK_GAP {
            self.reset_exhaustion();
        }
        self.exhausted_tick_count.fetch_add(1, Relaxed) + 1 >= MIN_EXHAUSTED_TICKS
    }

    pub(super) fn reset_exhaustion(&self) {
        self.exhausted_tick_count.store(0, Relaxed);
    }

    #[inline]
    pub(super) fn record_node_use(&self, node: u64) {
        // A write takes the cache line from every reader, so only a change is written.
        if node > self.highest_used_node.load(Relaxed) {
            self.highest_used_node.fetch_max(node, Relaxed);
        }
    }

    /// The highest node that was used since the previous call. A tick uses its nodes in order.
    pub(super) fn take_highest_used_node(&self) -> u64 {
        self.highest_used_node.swap(0, Relaxed)
    }
}

/// How many of a generator's allowed nodes are leased, its own included.
#[derive(Clone, Copy, Debug)]
pub(super) struct Occupancy {
    pub(super) leased_count: u64,
    pub(super) allowed_count: u64,
}

impl Occupancy {
    /// Whether extra nodes must be released for new generators. The gap between this threshold and
    /// that of `compute_growth` keeps generators from claiming and releasing in turn.
    pub(super) fn is_crowded(self) -> bool {
        self.leased_count > self.allowed_count - self.allowed_count / 4
    }
}

/// How many nodes to add to `held_count`, so that at least half of the pool stays free.
pub(super) fn compute_growth(held_count: usize, max_count: usize, pool: Occupancy) -> usize {
    let spare_count = (pool.allowed_count / 2).saturating_sub(pool.leased_count).min(MAX_NODES);
    let target_count = (held_count * GROWTH_FACTOR).min(max_count);
    target_count.saturating_sub(held_count).min(spare_count as usize)
}

/// How many nodes to keep renewing when at most `used_count` were needed in a tick. It is a count
/// that growth reaches, so that steady demand does not claim and release in turn.
pub(super) fn compute_retained_count(used_count: usize, max_count: usize) -> usize {
    let mut counts = std::iter::successors(Some(1), |count| Some(count * GROWTH_FACTOR));
    counts.find(|&count| count >= used_count).unwrap_or(1).min(max_count)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limit_is_32_nodes_and_a_32nd_of_the_allowed_ones() {
        let limits = [1, 63, 64, 512, 1024, 1 << 40].map(|n| NodeLimits::automatic(n).max);
        assert_eq!(limits, [1, 1, 2, 16, 32, 32]);
    }

    #[test]
    fn only_consecutive_exhausted_ticks_request_growth() {
        let count_requests = |ticks: &[u64]| {
            let demand = Demand::default();
            ticks.iter().filter(|&&tick| demand.record_exhaustion(tick)).count()
        };
        assert_eq!(count_requests(&[10, 10, 11, 11, 12, 12, 13, 13]), 0);
        assert_eq!(count_requests(&[10, 11, 12, 20, 21, 22, 30, 31, 32]), 0);
        assert_eq!(count_requests(&[10, 11, 13, 14, 17, 17, 18]), 2);
    }

    #[test]
    fn growth_leaves_half_of_the_pool_free() {
        let pool = |leased_count| Occupancy { leased_count, allowed_count: 1024 };
        assert_eq!([1, 4, 16, 32].map(|held| compute_growth(held, 32, pool(40))), [3, 12, 16, 0]);
        assert_eq!([500, 510, 512, 900].map(|n| compute_growth(4, 32, pool(n))), [12, 2, 0, 0]);
        assert_eq!([768, 769].map(|count| pool(count).is_crowded()), [false, true]);
    }

    #[test]
    fn the_retained_count_covers_the_demand() {
        let counts = [0, 1, 2, 4, 5, 16, 17, 32].map(|used| compute_retained_count(used, 32));
        assert_eq!(counts, [1, 1, 4, 4, 16, 16, 32, 32]);
    }
}
