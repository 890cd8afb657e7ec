//! The three paths that issue an ID. Each reads the time, computes an ID, and compare-and-swaps it in.
//!
//! | path | time | handles |
//! |---|---|---|
//! | `try_increment`, inlined into the caller | cached | the next ID within a tick: nearly every call at a high rate |
//! | `try_start_tick` | a reading | a tick's first ID on the lowest node: nearly every call at a low rate |
//! | `try_reserve_range` | a reading | everything, in a loop around `compute_next_id` |

use std::hint::cold_path;

use super::{
    Inner,
    retry::{Retry, WaitMode},
    state::LastId,
    transition::{Snapshot, Stall},
};
use crate::{clock::Reading, error::Error, id::Id, sys::sync};

/// How long the loser of a CAS spins, about a microsecond. The winner has the cache line to itself
/// meanwhile, which gains far more than the delay costs.
const BACKOFF_SPINS: u32 = 64;

/// IDs from one tick and node, with consecutive sequence numbers.
#[derive(Clone, Copy, Debug)]
pub(super) struct IdRange {
    pub(super) first_id: u64,
    pub(super) count: u64,
}

/// A stall, and the reading that confirmed it.
pub(super) type TimedStall = (Stall, Reading);

impl Inner {
    #[inline(always)]
    pub(super) fn issue_id(&self, key: Option<u64>, mode: WaitMode) -> Result<Id, Error> {
        // Separate branches, since merging the fast paths into one `Option` adds a jump and a test to
        // every call.
        if let Some(id) = self.try_increment(key, self.wrap_mask) {
            return Ok(id);
        }
        cold_path();
        if let Some(id) = self.try_start_tick(key) {
            return Ok(id);
        }
        Ok(Id::new(self.reserve_range(key, 1, mode)?.first_id))
    }

    /// Takes the next ID of the current tick, unless the sequence bits in `wrap_mask` wrap.
    #[inline(always)]
    pub(super) fn try_increment(&self, key: Option<u64>, wrap_mask: u64) -> Option<Id> {
        // The clock comes first, to keep it out of the interval between the load and the CAS.
        let cached_ms = self.clock.get_cached_ms();
        let last_id = self.state.ids.get_last_id(key)?;
        let old = last_id.load_relaxed();
        let new = self.transition.increment_id(old, wrap_mask, cached_ms)?;
        if !(self.state.is_open() && last_id.try_increment(old, new)) {
            cold_path();
            back_off();
            return None;
        }
        Some(Id::new(new))
    }

    /// Starts the clock's tick on the lowest node, or continues it if it has started.
    ///
    /// Under 1,000 IDs a second, every call is the first of its tick and finds the CPU's caches cold.
    /// Each cache line of code or data then costs more than all the arithmetic, so this is kept short.
    #[inline(never)]
    pub(super) fn try_start_tick(&self, key: Option<u64>) -> Option<Id> {
        let (transition, ids) = (&self.transition, &*self.state.ids);
        let last_id = ids.get_last_id(key).filter(|_| self.state.is_open())?;
        let now_ms = self.clock.read(self.ids_per_reading).ms();
        let (seen, tick) = (ids.load_snapshot(last_id), transition.layout.tick_at(now_ms));
        // The ticks of `UNUSED` and `CLOSED` are above every tick of a lease.
        let new = if tick > transition.get_tick(seen.last_id) {
            if !(seen.min_tick..self.expiry_warning_tick).contains(&tick) {
                cold_path();
                return None;
            }
            ids.raise_min_tick(seen, tick);
            let gene_bits = transition.get_gene_bits(key);
            transition.start_tick(seen.last_id, tick, self.leases.get_lowest(), gene_bits)?
        } else {
            cold_path();
            transition.increment_id(seen.last_id, transition.sequence_mask, now_ms)?
        };
        last_id.try_replace(seen.last_id, new).then_some(Id::new(new))
    }

    /// Takes from 1 to `requested_count` IDs, and sleeps through stalls if `mode` allows it.
    #[inline(never)]
    pub(super) fn reserve_range(
        &self,
        key: Option<u64>,
        requested_count: u64,
        mode: WaitMode,
    ) -> Result<IdRange, Error> {
        let (last_id, mut retry) = (self.get_last_id(key)?, Retry::default());
        loop {
            match self.try_reserve_range(last_id, key, requested_count, mode) {
                Ok(range) => return Ok(range),
                Err(stall) if mode == WaitMode::Never => return Err(self.fail_call(stall)),
                Err(stall) => sync::sleep(retry.get_next_delay(self, stall)?),
            }
        }
    }

    /// The atomic for `key`, or an error if the layout needs a key and has none, or the reverse.
    pub(super) fn get_last_id(&self, key: Option<u64>) -> Result<&LastId, Error> {
        let is_valid = key.is_some() == self.transition.layout.gene_count().is_some();
        self.state.ids.get_last_id(key).filter(|_| is_valid).ok_or_else(|| self.make_key_error())
    }

    /// Takes from 1 to `requested_count` IDs, or says why it cannot. It is lock-free.
    #[inline(always)]
    pub(super) fn try_reserve_range(
        &self,
        last_id: &LastId,
        key: Option<u64>,
        requested_count: u64,
        mode: WaitMode,
    ) -> Result<IdRange, TimedStall> {
        let (transition, layout) = (&self.transition, &self.transition.layout);
        let gene_bits = transition.get_gene_bits(key);
        loop {
            // As no IDs: a batch gains nothing from a cached time, and other calls are counted already.
            let now_ms = self.clock.read(0).ms();
            let seen = self.state.ids.load_snapshot(last_id);
            let Ok(first_id) = self.compute_next_id(seen, gene_bits, now_ms) else {
                self.confirm_stall(seen, gene_bits)
                    .or_else(|stall| self.handle_exhaustion(stall))?;
                continue;
            };
            let count = requested_count.min(transition.count_remaining_ids(first_id));
            let new = first_id + (count - 1) * transition.sequence_unit;
            if !last_id.try_replace(seen.last_id, new) {
                back_off();
                continue;
            }
            let tick = layout.tick_at(now_ms);
            self.state.ids.raise_min_tick(seen, tick);
            if let Some(control) = &self.control {
                control.record_node_use(layout.read_node(first_id));
            }
            if tick >= self.expiry_warning_tick && mode == WaitMode::Bounded {
                self.counters.warn_of_expiry(layout);
            }
            return Ok(IdRange { first_id, count });
        }
    }

    /// Whether a call could get an ID, at worst in the next tick. It changes nothing.
    pub(super) fn check_readiness(&self) -> Result<(), TimedStall> {
        let ids = &*self.state.ids;
        let last_id = ids.get_last_id(self.transition.layout.gene_count().map(|_| 0));
        match last_id.map(|last_id| self.confirm_stall(ids.load_snapshot(last_id), 0)) {
            Some(Err(stall)) if !matches!(stall.0, Stall::Exhausted { .. }) => Err(stall),
            _ => Ok(()),
        }
    }

    #[inline(always)]
    fn compute_next_id(&self, seen: Snapshot, gene_bits: u64, now_ms: u64) -> Result<u64, Stall> {
        if !self.state.is_open() {
            return Err(Stall::Closed);
        }
        self.transition.compute_next_id(seen, self.leases.iter(), gene_bits, now_ms)
    }

    /// Computes again, with a reading that is taken after `seen` was loaded. Only such a reading
    /// proves a stall: an earlier one may be old just because this thread was preempted after it.
    #[cold]
    #[inline(never)]
    fn confirm_stall(&self, seen: Snapshot, gene_bits: u64) -> Result<(), TimedStall> {
        let now = self.clock.read_uncached();
        self.compute_next_id(seen, gene_bits, now.ms()).map(drop).map_err(|stall| (stall, now))
    }

    /// Ends an exhausted tick on an auto-advancing clock, or records it as demand for more nodes.
    #[cold]
    fn handle_exhaustion(&self, stall: TimedStall) -> Result<(), TimedStall> {
        if let Stall::Exhausted { resume_ms } = stall.0 {
            if self.clock.as_manual().is_some_and(|clock| clock.try_auto_advance(resume_ms)) {
                return Ok(());
            }
            if let Some(control) = self.get_control() {
                control.record_exhaustion(self.transition.layout.tick_at(resume_ms));
            }
        }
        Err(stall)
    }
}

#[cold]
#[inline(never)]
fn back_off() {
    sync::spin(BACKOFF_SPINS);
}
