//! Seeded random walks of the transition, checked against what it guarantees.

use std::collections::HashSet;

use fastrand::Rng;

use super::*;
use crate::{Id, clock::UNKNOWN_MS, lease::Lease};

fn generate_transition(rng: &mut Rng) -> Transition {
    let mut fields = vec![format!("sequence:{}", rng.u8(1..=4)), "gene:1".into()];
    fields.truncate(rng.usize(1..=2));
    let node: &[&str] = if rng.bool() { &["node:2"] } else { &["rack:1", "host:1"] };
    fields.extend(node.iter().map(|&field| field.into()));
    rng.shuffle(&mut fields);
    let (fields, epoch, tick) = (fields.join(","), rng.u64(..50), rng.u64(1..=4));
    let layout = format!("time:7,{fields},epoch={epoch},tick={tick}ms").parse().unwrap();
    let lead_ms = if rng.bool() { 0 } else { rng.u64(..10) };
    let start = if rng.bool() { SequenceStart::Spread } else { SequenceStart::Zero };
    Transition::new(layout, lead_ms, start, rng.u64(..))
}

/// One step of a walk.
struct Step {
    seed: u64,
    transition: Transition,
    state: Snapshot,
    leases: Vec<Lease>,
    now_ms: u64,
}

impl Step {
    fn compute_at(&self, now_ms: u64) -> Result<u64, Stall> {
        let layout = &self.transition.layout;
        let leases = self.leases.iter().map(|&lease| PackedLease::new(lease, layout));
        self.transition.compute_next_id(self.state, leases, layout.gene.mask(), now_ms)
    }

    /// The nodes that have a lease at `unix_ms`.
    fn list_nodes_at(&self, unix_ms: u64) -> impl Iterator<Item = u64> {
        let is_live = move |lease: &&Lease| (lease.start_ms..lease.end_ms).contains(&unix_ms);
        self.leases.iter().filter(is_live).map(|lease| lease.node)
    }
}

/// Calls `check` at each step of many walks, in which the clock and the leases change at random.
fn run_walks(mut check: impl FnMut(&Step, Result<u64, Stall>)) {
    for seed in 0..400 {
        let mut rng = Rng::with_seed(seed);
        let transition = generate_transition(&mut rng);
        let (layout, slot_count) = (transition.layout, rng.usize(1..=3));
        let state = Snapshot { last_id: UNUSED, min_tick: 0 };
        let mut step = Step { seed, transition, state, leases: vec![], now_ms: layout.epoch_ms };
        for _ in 0..600 {
            step.now_ms = match rng.u8(..40) {
                0 => step.now_ms.saturating_sub(rng.u64(..12)),
                1 => step.now_ms + rng.u64(..20),
                2..10 => step.now_ms + 1,
                _ => step.now_ms,
            };
            let tick = layout.tick_at(step.now_ms);
            if rng.u8(..15) == 0 {
                let start = (tick + rng.u64(..8)).saturating_sub(5);
                let [start_ms, end_ms] = [start, start + rng.u64(1..30)]
                    .map(|tick| layout.start_of(tick.min(layout.end_tick())));
                step.leases.insert(0, Lease { node: rng.u64(..4), start_ms, end_ms });
                step.leases.truncate(slot_count);
            }
            let result = step.compute_at(step.now_ms);
            check(&step, result);
            if let Ok(id) = result {
                let remaining_count = step.transition.count_remaining_ids(id);
                let skipped_count = if rng.bool() { 0 } else { rng.u64(..remaining_count) };
                step.state.last_id = id + skipped_count * step.transition.sequence_unit;
                step.state.min_tick = step.state.min_tick.max(tick);
            }
        }
    }
}

#[test]
fn ids_increase_and_stay_within_every_limit() {
    let mut move_count = 0;
    run_walks(|step, result| {
        let (Step { seed, transition, state, now_ms, .. }, Ok(id)) = (step, result) else { return };
        let (layout, last_id) = (&transition.layout, state.last_id);
        let parts = layout.decode(Id::new(id)).unwrap();
        assert!(to_issued_id(last_id) < Some(id), "seed {seed}");
        assert_eq!(parts.gene(), layout.gene_count().map(|_| 1), "seed {seed}");

        let tick = transition.get_tick(id);
        assert!(tick >= layout.tick_at(*now_ms).max(state.min_tick), "seed {seed}");
        assert!(parts.unix_ms() <= now_ms + transition.lead_ms, "seed {seed}");

        let (nodes, last_node) = (step.list_nodes_at(parts.unix_ms()), layout.read_node(last_id));
        if tick != transition.get_tick(last_id) {
            assert_eq!(nodes.min(), Some(parts.node()), "seed {seed}");
        } else if parts.node() != last_node {
            let remaining_count = transition.count_remaining_ids(last_id);
            assert_eq!((remaining_count, parts.sequence()), (1, 0), "seed {seed}");
            let is_next = nodes.filter(|&node| node > last_node).min() == Some(parts.node());
            assert!(is_next || !layout.has_node_above_sequence(), "seed {seed}");
            move_count += 1;
        }
    });
    assert!(move_count > 1000, "only {move_count} moves to another node");
}

#[test]
fn a_tick_is_exhausted_only_when_every_higher_node_is_used() {
    run_walks(|step @ Step { seed, transition, state, .. }, result| {
        let layout = &transition.layout;
        if matches!(result, Err(Stall::Exhausted { .. })) && layout.has_node_above_sequence() {
            let mut nodes = step.list_nodes_at(layout.start_of(transition.get_tick(state.last_id)));
            assert!(nodes.all(|node| node <= layout.read_node(state.last_id)), "seed {seed}");
        }
    });
}

#[test]
fn starting_a_tick_on_the_lowest_node_agrees_with_the_general_rule() {
    let mut start_count = 0;
    run_walks(|Step { seed, transition, state, leases, now_ms }, result| {
        let (layout, tick) = (&transition.layout, transition.layout.tick_at(*now_ms));
        let lowest = leases.iter().min_by_key(|lease| lease.node);
        let lowest = lowest.map(|&lease| PackedLease::new(lease, layout)).unwrap_or_default();
        if tick > transition.get_tick(state.last_id)
            && tick >= state.min_tick
            && let Some(id) = transition.start_tick(state.last_id, tick, lowest, layout.gene.mask())
        {
            assert_eq!(Ok(id), result, "seed {seed}");
            start_count += 1;
        }
    });
    assert!(start_count > 500, "only {start_count} ticks were started");
}

#[test]
fn incrementing_agrees_with_the_general_rule_within_a_tick_and_node() {
    run_walks(|Step { seed, transition, state, now_ms, .. }, result| {
        let get_prefix = |id| (transition.get_tick(id), transition.layout.read_node(id));
        let increment = |id, ms| transition.increment_id(id, transition.sequence_mask, ms);
        let expected = result.ok().filter(|&id| get_prefix(id) == get_prefix(state.last_id));
        assert_eq!(increment(state.last_id, *now_ms), expected, "seed {seed}");
        assert_eq!([UNUSED, CLOSED].map(|id| increment(id, *now_ms)), [None; 2], "seed {seed}");
        assert_eq!(increment(state.last_id, UNKNOWN_MS), None, "seed {seed}");
    });
}

#[test]
fn a_stall_ends_exactly_at_its_resume_time() {
    let mut seen = HashSet::new();
    run_walks(|step @ Step { seed, .. }, result| {
        let Err(stall) = result else { return };
        seen.insert(std::mem::discriminant(&stall));
        if let Stall::Exhausted { resume_ms }
        | Stall::Regressed { resume_ms }
        | Stall::LeaseNotStarted { resume_ms } = stall
        {
            assert!(resume_ms > step.now_ms, "seed {seed}");
            assert!(step.compute_at(resume_ms - 1).is_err(), "seed {seed}");
            assert_ne!(step.compute_at(resume_ms), Err(stall), "seed {seed}");
        }
    });
    assert_eq!(seen.len(), 5, "the walks must reach every stall but Closed");
}

#[test]
fn a_closed_state_gives_no_id() {
    let transition = Transition::new(Layout::TWITTER, 0, SequenceStart::Zero, 0);
    let lease =
        PackedLease::new(Lease { node: 0, start_ms: 0, end_ms: u64::MAX }, &Layout::TWITTER);
    let state = Snapshot { last_id: CLOSED, min_tick: 0 };
    let result = transition.compute_next_id(state, [lease].into_iter(), 0, 1_800_000_000_000);
    assert_eq!(result, Err(Stall::Closed));
}
