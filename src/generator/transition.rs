//! Which ID comes next. Nothing here reads a clock or writes to shared memory.

use std::hint::cold_path;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::SequenceStart;
use crate::{layout::Layout, lease::PackedLease};

// The state holds the last ID issued, or one of these. Both have the sign bit, which no ID has, and
// a full sequence, so the fast paths need no test of their own to reject them.
pub(super) const UNUSED: u64 = !(1 << 62);
pub(super) const CLOSED: u64 = u64::MAX;

/// The ID that a state value holds, if any.
#[inline]
pub(super) fn to_issued_id(state: u64) -> Option<u64> {
    (state < 1 << 63).then_some(state)
}

/// The state, as one call has loaded it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Snapshot {
    pub(super) last_id: u64,
    pub(super) min_tick: u64,
}

/// Why no ID can be issued. At `resume_ms` the cause ends by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stall {
    Exhausted { resume_ms: u64 },
    Regressed { resume_ms: u64 },
    LeaseNotStarted { resume_ms: u64 },
    LeaseExpired,
    LayoutExpired,
    Closed,
}

/// The settings that determine the next ID, and values derived from them.
#[derive(Debug)]
// In this order, so that the fast paths touch few cache lines.
#[repr(C)]
pub(super) struct Transition {
    /// What the next sequence number adds to an ID.
    pub(super) sequence_unit: u64,
    /// When tick 0 may first be used: the epoch minus the lead, wrapping.
    first_use_ms: u64,
    /// How long a tick may be used: its length plus the lead.
    use_window_ms: u64,
    pub(super) sequence_mask: u64,
    /// The bits of a tick's first sequence number that are pseudo-random.
    spread_mask: u64,
    /// Mixed into each tick's first sequence number. Two generators that were given the same node by
    /// mistake then rarely issue the same ID at a low call rate.
    pub(super) seed: u64,
    pub(super) layout: Layout,
    lead_ms: u64,
}

impl Transition {
    pub(super) fn new(layout: Layout, lead_ms: u64, start: SequenceStart, seed: u64) -> Transition {
        Transition {
            sequence_unit: layout.sequence.place(1),
            first_use_ms: layout.epoch_ms.wrapping_sub(lead_ms),
            use_window_ms: layout.tick_ms + lead_ms,
            sequence_mask: layout.sequence.mask(),
            spread_mask: if start == SequenceStart::Spread { get_spread_mask(&layout) } else { 0 },
            seed,
            layout,
            lead_ms,
        }
    }

    /// The ID after `last_id` in the same tick and node, if that tick is current and the sequence
    /// bits in `wrap_mask` do not wrap to 0.
    ///
    /// It checks no lease, because the call that started the tick checked it for the whole tick.
    #[inline(always)]
    pub(super) fn increment_id(&self, last_id: u64, wrap_mask: u64, now_ms: u64) -> Option<u64> {
        let next_id = last_id.wrapping_add(self.sequence_unit);
        if next_id & wrap_mask == 0 || !self.is_current(last_id, now_ms) {
            cold_path();
            return None;
        }
        Some(next_id)
    }

    /// Whether `id`'s tick has neither ended, nor is further ahead than the lead allows.
    #[inline(always)]
    pub(super) fn is_current(&self, id: u64, now_ms: u64) -> bool {
        let tick_offset_ms = self.get_tick(id).wrapping_mul(self.layout.tick_ms);
        now_ms.wrapping_sub(self.first_use_ms).wrapping_sub(tick_offset_ms) < self.use_window_ms
    }

    /// The first ID of `tick` on `lease`'s node, if the lease contains that tick. The tick must be
    /// later than `last_id`'s.
    #[inline(always)]
    pub(super) fn start_tick(
        &self,
        last_id: u64,
        tick: u64,
        lease: PackedLease,
        gene_bits: u64,
    ) -> Option<u64> {
        let layout = &self.layout;
        if !lease.contains_tick(tick, layout) {
            cold_path();
            return None;
        }
        // If the previous tick used over half of its sequence, this one may need all of its own. A
        // spread start and a few IDs never reach that far.
        let is_high_rate = self.get_tick(last_id) + 1 == tick
            && last_id & self.sequence_mask > self.sequence_mask / 2;
        let node_bits = lease.get_node_bits(layout);
        let sequence = match is_high_rate {
            true => 0,
            false => hash_tick(tick, layout.read_node(node_bits) ^ self.seed) & self.spread_mask,
        };
        Some(layout.time.place(tick) | node_bits | gene_bits | sequence)
    }

    /// The ID that follows `state`: the next in its sequence, or else the first on the next node in
    /// its tick, or else the first of a new tick.
    #[inline(always)]
    pub(super) fn compute_next_id(
        &self,
        Snapshot { last_id, min_tick }: Snapshot,
        leases: impl Iterator<Item = PackedLease> + Clone,
        gene_bits: u64,
        now_ms: u64,
    ) -> Result<u64, Stall> {
        if last_id == CLOSED {
            return Err(Stall::Closed);
        }
        let (layout, last_tick) = (&self.layout, to_issued_id(last_id).map(|id| self.get_tick(id)));
        let latest_tick = min_tick.max(last_tick.unwrap_or(0));
        let mut tick = layout.tick_at(now_ms);

        // The clock is not past the latest tick that was used, so that tick may have IDs left.
        if tick <= latest_tick {
            if let Some(resume_ms) = self.get_resume_ms(latest_tick, now_ms) {
                return Err(Stall::Regressed { resume_ms });
            }
            if let Some(next_id) = self
                .increment_id(last_id, self.sequence_mask, now_ms)
                .or_else(|| self.move_to_next_node(last_id, leases.clone(), gene_bits, now_ms))
            {
                return Ok(next_id);
            }
            tick = min_tick.max(last_tick.map_or(0, |last_tick| last_tick + 1));
            let resume_ms = self.get_resume_ms(tick, now_ms);
            if let Some(resume_ms) = resume_ms.filter(|_| tick < layout.end_tick()) {
                return Err(Stall::Exhausted { resume_ms });
            }
        }
        if tick >= layout.end_tick() {
            return Err(Stall::LayoutExpired);
        }

        // The lowest node among the leases that can be used soonest. With a lead, that may be a lease
        // that starts after `tick`.
        let (tick, lease) = leases
            .map(|lease| (tick.max(lease.start_tick), lease))
            .filter(|&(tick, lease)| lease.contains_tick(tick, layout))
            .min_by_key(|&(tick, lease)| (tick, lease.get_node_bits(layout)))
            .ok_or(Stall::LeaseExpired)?;
        match self.get_resume_ms(tick, now_ms) {
            Some(resume_ms) => Err(Stall::LeaseNotStarted { resume_ms }),
            None => self.start_tick(last_id, tick, lease, gene_bits).ok_or(Stall::LeaseExpired),
        }
    }

    /// The first ID of the next node in the tick of `last_id`, whose sequence is full.
    fn move_to_next_node(
        &self,
        last_id: u64,
        leases: impl Iterator<Item = PackedLease>,
        gene_bits: u64,
        now_ms: u64,
    ) -> Option<u64> {
        let (layout, tick) = (&self.layout, self.get_tick(last_id));
        let usable = leases.filter(|lease| lease.contains_tick(tick, layout));
        let ids =
            usable.map(|lease| layout.time.place(tick) | lease.get_node_bits(layout) | gene_bits);
        // Where the node is below the sequence, a higher node does not make a higher ID.
        ids.filter(|&id| id > last_id).min().filter(|_| self.is_current(last_id, now_ms))
    }

    /// When `tick` may first be used, if that is after `now_ms`.
    #[inline]
    fn get_resume_ms(&self, tick: u64, now_ms: u64) -> Option<u64> {
        Some(self.layout.start_of(tick).saturating_sub(self.lead_ms)).filter(|&ms| ms > now_ms)
    }

    /// How many IDs its tick and node have from `id` on.
    #[inline]
    pub(super) fn count_remaining_ids(&self, id: u64) -> u64 {
        ((!id & self.sequence_mask) >> self.layout.sequence.shift) + 1
    }

    /// The low bits of `key`, in the gene's position.
    #[inline(always)]
    pub(super) fn get_gene_bits(&self, key: Option<u64>) -> u64 {
        self.layout.gene.place(key.unwrap_or(0) & self.layout.gene.max())
    }

    #[inline(always)]
    pub(super) fn get_tick(&self, id: u64) -> u64 {
        id >> self.layout.time.shift
    }
}

/// A pseudo-random sequence number in the lowest quarter of the range, or 0 if the sequence is not
/// the lowest field.
///
/// Backfilled IDs, and those on a `ManualClock`, depend on it, so it may never change.
pub(crate) fn compute_spread(layout: &Layout, tick: u64, salt: u64) -> u64 {
    hash_tick(tick, salt) & get_spread_mask(layout)
}

#[inline(always)]
pub(super) fn hash_tick(tick: u64, salt: u64) -> u64 {
    xxh3_64_with_seed(&tick.to_le_bytes(), salt)
}

fn get_spread_mask(layout: &Layout) -> u64 {
    if layout.sequence.shift == 0 { layout.sequence.max() / 4 } else { 0 }
}

#[cfg(test)]
mod tests;
