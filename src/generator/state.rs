//! The atomics that calls share, and every write to them.
//!
//! Uniqueness needs no memory ordering. Every write to a [`LastId`] is a read-modify-write to a higher
//! value, so the writes form one increasing chain. The orderings here only ensure that no regression
//! is reported when there is none.

use std::sync::{
    Arc,
    atomic::Ordering::{Acquire, Relaxed, Release},
};

use crossbeam_utils::CachePadded;

use super::transition::{CLOSED, Snapshot, UNUSED, to_issued_id};
use crate::{
    layout::Layout,
    sys::{fork, sync::AtomicU64},
};

/// A bit that no fork generation has.
const CLOSED_BIT: u64 = 1 << 63;

/// One generator's state.
#[derive(Debug)]
pub(super) struct AtomicState {
    /// The fork generation that the generator was built in, plus `CLOSED_BIT` once it is closed. One
    /// comparison with the current generation then tests for both.
    generation: AtomicU64,
    pub(super) ids: Arc<IssuedIds>,
}

/// The last IDs issued. A process's generators on the same fixed nodes share them.
#[derive(Debug)]
// One cache line holds it all, since a tick's first call pays for each line that it touches. The
// alignment keeps other data out of that line and the adjacent one, which some CPUs fetch with it.
#[repr(align(128))]
pub(super) struct IssuedIds {
    /// In a gene layout this is `CLOSED`, so a call without a key fails on both fast paths.
    without_gene: LastId,
    /// Empty in a layout without a gene.
    by_gene: Box<[CachePadded<LastId>]>,
    /// No earlier tick may be started. With genes it follows the clock, so that an idle gene sees a
    /// regression too. Without them it never changes.
    min_tick: AtomicU64,
}

/// The last ID issued for one gene or for none, or `UNUSED`, or `CLOSED`.
#[derive(Debug)]
pub(super) struct LastId(AtomicU64);

impl AtomicState {
    pub(super) fn new(ids: Arc<IssuedIds>) -> AtomicState {
        AtomicState { generation: AtomicU64::new(fork::watch()), ids }
    }

    /// Whether the generator is neither closed nor inherited through `fork`.
    #[inline(always)]
    pub(super) fn is_open(&self) -> bool {
        // Relaxed: a call that races with `close` may go either way. If it gets an ID,
        // `IssuedIds::close` sees that ID.
        self.generation.load(Relaxed) == fork::generation()
    }

    pub(super) fn is_inherited(&self) -> bool {
        // Relaxed: these bits never change.
        self.generation.load(Relaxed) & !CLOSED_BIT != fork::generation()
    }

    /// Returns whether the generator was open, which is true for one caller only.
    pub(super) fn mark_closed(&self) -> bool {
        // Relaxed: this only picks the caller, and publishes nothing.
        self.generation.fetch_or(CLOSED_BIT, Relaxed) == fork::generation()
    }
}

impl IssuedIds {
    pub(super) fn new(layout: &Layout, min_tick: u64) -> Arc<IssuedIds> {
        let (gene_count, new) = (layout.gene_count(), |value| LastId(AtomicU64::new(value)));
        Arc::new(IssuedIds {
            without_gene: new(if gene_count.is_some() { CLOSED } else { UNUSED }),
            by_gene: (0..gene_count.unwrap_or(0)).map(|_| new(UNUSED).into()).collect(),
            min_tick: AtomicU64::new(min_tick),
        })
    }

    /// The atomic for a call with `key`. `None` if there is a key, and the layout has no gene.
    #[inline(always)]
    pub(super) fn get_last_id(&self, key: Option<u64>) -> Option<&LastId> {
        let Some(key) = key else { return Some(&self.without_gene) };
        // The length is a power of two, or 0.
        self.by_gene.get(key as usize & self.by_gene.len().wrapping_sub(1)).map(|last| &**last)
    }

    #[inline(always)]
    pub(super) fn load_snapshot(&self, last_id: &LastId) -> Snapshot {
        // Acquire: they pair with `try_replace` and `raise_min_tick`, so a clock reading taken from
        // here on is no older than those that the two values came from.
        Snapshot { last_id: last_id.0.load(Acquire), min_tick: self.min_tick.load(Acquire) }
    }

    /// Tells the other genes that the clock has reached `tick`.
    #[inline(always)]
    pub(super) fn raise_min_tick(&self, seen: Snapshot, tick: u64) {
        if !self.by_gene.is_empty() && tick > seen.min_tick {
            // Release: pairs with `load_snapshot`.
            self.min_tick.fetch_max(tick, Release);
        }
    }

    /// Makes every later ID higher than `id`, by counting its whole tick as used.
    pub(super) fn raise_above(&self, id: u64, layout: &Layout) {
        let end_of_tick = layout.last_id_of(layout.time.read(id)).get();
        let raise = |last| (last != CLOSED && to_issued_id(last) < Some(id)).then_some(end_of_tick);
        for atomic in self.iter_atomics() {
            // Relaxed: like every write, it is a read-modify-write to a higher value.
            let _ = atomic.try_update(Relaxed, Relaxed, raise);
        }
    }

    /// Makes every later CAS fail, and returns the highest ID that was ever issued.
    pub(super) fn close(&self) -> Option<u64> {
        // Relaxed: a swap reads the latest value, and each CAS either precedes it or fails.
        self.iter_atomics().filter_map(|atomic| to_issued_id(atomic.swap(CLOSED, Relaxed))).max()
    }

    fn iter_atomics(&self) -> impl Iterator<Item = &AtomicU64> {
        std::iter::once(&self.without_gene.0).chain(self.by_gene.iter().map(|last| &last.0))
    }
}

impl LastId {
    #[inline(always)]
    pub(super) fn load_relaxed(&self) -> u64 {
        // Relaxed: a stale value fails the CAS, and no error is based on it.
        self.0.load(Relaxed)
    }

    /// The CAS for a `new` ID in the same tick as `old`.
    #[inline(always)]
    pub(super) fn try_increment(&self, old: u64, new: u64) -> bool {
        // Relaxed: as a read-modify-write, it continues the release sequence of the tick's first CAS.
        self.0.compare_exchange(old, new, Relaxed, Relaxed).is_ok()
    }

    /// The CAS for a `new` ID that may start a tick.
    #[inline(always)]
    pub(super) fn try_replace(&self, old: u64, new: u64) -> bool {
        // Release: pairs with `load_snapshot`. Relaxed on failure: the caller loads again.
        self.0.compare_exchange(old, new, Release, Relaxed).is_ok()
    }
}
