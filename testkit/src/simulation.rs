//! What the simulations of the two lease protocols share: seeds, counts of events, and the ledger
//! that finds two members on one node at one time.

use std::{collections::BTreeMap, env, ops::Range};

/// How often each kind of thing happened.
pub type Events = BTreeMap<&'static str, u64>;

/// All that was granted in one run, and what else happened in it.
#[derive(Debug, Default)]
pub struct Ledger {
    grants: Vec<Grant>,
    events: Events,
    violation: Option<String>,
}

#[derive(Debug)]
struct Grant {
    member: u64,
    node: u64,
    time: Range<u64>,
}

impl Ledger {
    pub fn count(&mut self, event: &'static str) {
        *self.events.entry(event).or_default() += 1;
    }

    /// Notes that `member` may stamp IDs on `node` throughout `time`, and checks that nobody else may.
    pub fn grant(&mut self, member: u64, node: u64, time: Range<u64>) {
        let new = Grant { member, node, time };
        let overlaps = |old: &&Grant| {
            let (start, end) = (old.time.start.max(new.time.start), old.time.end.min(new.time.end));
            old.member != member && old.node == node && start < end
        };
        if let Some(old) = self.grants.iter().find(overlaps) {
            self.fail(format!("{new:?} overlaps {old:?}"));
        }
        self.grants.push(new);
    }

    /// Notes that `member` has stamped nothing on `node` from `used_until` on.
    pub fn give_back(&mut self, member: u64, node: u64, used_until: u64) {
        for grant in
            self.grants.iter_mut().filter(|grant| (grant.member, grant.node) == (member, node))
        {
            grant.time.end = grant.time.end.min(used_until);
        }
    }

    /// Every stretch of time that was granted, and not given back.
    pub fn times(&self) -> impl Iterator<Item = &Range<u64>> {
        self.grants.iter().map(|grant| &grant.time).filter(|time| !time.is_empty())
    }

    pub fn fail(&mut self, why: String) {
        self.violation.get_or_insert(why);
    }

    /// The events, or the first thing that went wrong.
    pub fn verdict(&self) -> Result<Events, String> {
        self.violation.clone().map_or_else(|| Ok(self.events.clone()), Err)
    }
}

/// Adds up the events of `runs` seeds, or of `SIMULATION_RUNS`. It stops at the first that fails.
pub fn over_seeds(
    runs: u64,
    mut run: impl FnMut(u64) -> Result<Events, String>,
) -> Result<Events, String> {
    let runs = env::var("SIMULATION_RUNS").map_or(runs, |runs| runs.parse().unwrap());
    let mut all = Events::new();
    for seed in 0..runs {
        for (event, count) in run(seed).map_err(|why| format!("seed {seed}: {why}"))? {
            *all.entry(event).or_default() += count;
        }
    }
    println!("{runs} runs: {all:?}");
    Ok(all)
}

/// A simulation in which a fault never happens proves nothing about that fault.
#[track_caller]
pub fn assert_happened(events: &Events, wanted: &[&str]) {
    for event in wanted {
        assert!(
            events.get(event).is_some_and(|&count| count >= 5),
            "too few of {event}: {events:?}"
        );
    }
}
