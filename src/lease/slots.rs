//! The leases that a generator holds. One thread publishes them, and calls read them without a lock.

use std::sync::{
    Arc,
    atomic::Ordering::{Acquire, Relaxed, Release},
};

use super::Lease;
use crate::{layout::Layout, sys::sync::AtomicU64};

/// A slot for each node that the generator may hold. Clones share the slots.
///
/// A lease stays in its slot, so that losing one node never disturbs a reader of the others. An
/// additional first slot has a copy of the lease with the lowest node, on which a tick starts.
#[derive(Clone, Debug)]
pub(crate) struct LeaseSlots(Arc<[Slot]>);

/// A read that overlaps a write can pair the old `end` with a newer `start_tick`. That never
/// decreases, so the pair lies within the old lease and grants nothing new.
#[derive(Debug, Default)]
struct Slot {
    start_tick: AtomicU64,
    end: AtomicU64,
}

/// The whole ticks of a lease.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct PackedLease {
    pub(crate) start_tick: u64,
    /// The first tick after the lease, and the node, packed as in an ID. 0 if there is no lease.
    end: u64,
}

impl PackedLease {
    pub(crate) fn new(lease: Lease, layout: &Layout) -> PackedLease {
        let [start_tick, end_tick] =
            [layout.tick_from(lease.start_ms), layout.tick_at(lease.end_ms)]
                .map(|tick| tick.min(layout.end_tick()));
        PackedLease { start_tick, end: layout.pack(end_tick, lease.node, 0, 0) }
    }

    #[inline(always)]
    pub(crate) fn get_end_tick(self, layout: &Layout) -> u64 {
        self.end >> layout.time.shift
    }

    #[inline(always)]
    pub(crate) fn contains_tick(self, tick: u64, layout: &Layout) -> bool {
        self.start_tick <= tick && tick < self.get_end_tick(layout)
    }

    /// The node, in the bits that it has in an ID.
    #[inline(always)]
    pub(crate) fn get_node_bits(self, layout: &Layout) -> u64 {
        self.end & (layout.time.place(1) - 1)
    }
}

impl LeaseSlots {
    pub(crate) fn new(slot_count: usize) -> LeaseSlots {
        LeaseSlots((0..=slot_count).map(|_| Slot::default()).collect())
    }

    #[inline(always)]
    pub(crate) fn get_lowest(&self) -> PackedLease {
        self.0[0].read()
    }

    /// The slots' contents, in no order. A lease may be empty, have ended, or not have started.
    #[inline(always)]
    pub(crate) fn iter(&self) -> impl Iterator<Item = PackedLease> + Clone {
        self.0[1..].iter().map(Slot::read)
    }

    /// The leases that have at least one whole tick, cut to whole ticks.
    pub(crate) fn list_leases(&self, layout: &Layout) -> Vec<Lease> {
        let unpack = |lease: PackedLease| Lease {
            node: layout.read_node(lease.end),
            start_ms: layout.start_of(lease.start_tick),
            end_ms: layout.start_of(lease.get_end_tick(layout)),
        };
        self.iter().map(unpack).filter(|lease| lease.start_ms < lease.end_ms).collect()
    }

    /// Lets calls use `lease`, which the store has recorded. With `None`, calls stop starting ticks
    /// on the slot's node, and stop moving to it.
    pub(crate) fn publish(&self, index: usize, lease: Option<Lease>, layout: &Layout) {
        // A caller learns of a lost lease through `RenewerControl`, whose mutex orders both writes
        // before its next call.
        self.0[1 + index].write(lease.map(|lease| PackedLease::new(lease, layout)));
        let held = self.iter().filter(|lease| lease.end != 0);
        self.0[0].write(held.min_by_key(|lease| lease.get_node_bits(layout)));
    }
}

impl Slot {
    #[inline(always)]
    fn read(&self) -> PackedLease {
        // Acquire: pairs with the store in `write`, so the start is no older than this end.
        let end = self.end.load(Acquire);
        // Relaxed: ordered by the load above.
        PackedLease { start_tick: self.start_tick.load(Relaxed), end }
    }

    fn write(&self, lease: Option<PackedLease>) {
        let PackedLease { start_tick, end } = lease.unwrap_or_default();
        // Relaxed: published by the store below.
        self.start_tick.fetch_max(start_tick, Relaxed);
        // Release: pairs with the load in `read`.
        self.end.store(end, Release);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What a reader sees after each of `leases` is published in turn, if its `end` is stale by
    /// `stale_count` writes.
    fn read_slot(leases: &[(u64, u64, u64)], stale_count: usize) -> Option<(u64, u64, u64)> {
        let layout = "time:20,node:2,sequence:3,epoch=0,tick=10ms".parse().unwrap();
        let (slots, mut ends) = (LeaseSlots::new(1), vec![0]);
        for &(node, start_ms, end_ms) in leases {
            slots.publish(0, Some(Lease { node, start_ms, end_ms }), &layout);
            ends.push(slots.0[1].end.load(Relaxed));
        }
        slots.0[1].end.store(ends[leases.len() - stale_count], Relaxed);
        slots.list_leases(&layout).pop().map(|lease| (lease.node, lease.start_ms, lease.end_ms))
    }

    #[test]
    fn only_whole_ticks_are_published() {
        assert_eq!(read_slot(&[], 0), None);
        assert_eq!(read_slot(&[(3, 101, 139)], 0), Some((3, 110, 130)));
        assert_eq!(read_slot(&[(3, 101, 119)], 0), None);
        assert_eq!(read_slot(&[(3, 0, u64::MAX)], 0), Some((3, 0, 10 << 20)));
    }

    #[test]
    fn a_partly_published_change_grants_nothing_new() {
        let read_during = |next| read_slot(&[(1, 100, 200), next], 1);
        assert_eq!(read_during((2, 50, 300)), Some((1, 100, 200)));
        assert_eq!(read_during((2, 150, 300)), Some((1, 150, 200)));
        assert_eq!(read_during((1, 250, 300)), None);
    }
}
