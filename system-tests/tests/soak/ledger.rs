//! Finding duplicates among billions of IDs in bounded memory.
//!
//! Workers report runs of consecutive IDs. Only the last minute's are kept, and a run from before
//! that fails the test, so nothing goes unchecked.

use std::{collections::BTreeMap, ops::Range};

use libtest_mimic::Failed;
use tickflake::Id;

use crate::worker::layout;

/// Far beyond any pause and clock offset that the test imposes.
const HORIZON_MS: u64 = 60_000;

#[derive(Default)]
pub(crate) struct Ledger {
    /// The end of each run, by its start.
    runs: BTreeMap<u64, u64>,
    forgotten_below: u64,
    most_runs_held: usize,
    issued: u64,
    failure: Option<String>,
    /// How often a worker was told that the store has another main pool.
    pub(crate) refusals: u64,
    pub(crate) scaling_count: u64,
}

impl Ledger {
    pub(crate) fn record(&mut self, run: Range<u64>) {
        let nearest = self.runs.range(..run.end).next_back();
        if let Some((&start, _)) = nearest.filter(|&(_, &end)| end > run.start) {
            let id = Id::new(start.max(run.start));
            self.fail(format!("duplicate: {id} is {:?}", layout().decode(id)));
        } else if run.start < self.forgotten_below {
            self.fail(format!("{} is too old to be checked", run.start));
        }
        self.runs.insert(run.start, run.end);
        self.issued += run.end - run.start;
        self.most_runs_held = self.most_runs_held.max(self.runs.len());

        let horizon = run.start.saturating_sub(HORIZON_MS * ids_per_ms());
        while let Some(oldest) = self.runs.first_entry().filter(|run| *run.get() < horizon) {
            self.forgotten_below = oldest.remove();
        }
    }

    pub(crate) fn fail(&mut self, why: String) {
        self.failure.get_or_insert(why);
    }

    /// How many IDs there have been, if all is well.
    pub(crate) fn verdict(&self) -> Result<u64, String> {
        self.failure.clone().map_or(Ok(self.issued), Err)
    }

    /// The time in the highest ID so far.
    pub(crate) fn latest_ms(&self) -> u64 {
        let highest = self.runs.last_key_value().map_or(0, |(&start, _)| start);
        layout().decode(Id::new(highest)).unwrap().unix_ms()
    }

    pub(crate) fn most_runs_held(&self) -> usize {
        self.most_runs_held
    }
}

fn ids_per_ms() -> u64 {
    layout().node_count() * layout().max_ids_per_second() / 1000
}

pub(crate) fn finds_every_overlap() -> Result<(), Failed> {
    let verdict = |runs: &[Range<u64>]| {
        let mut ledger = Ledger::default();
        runs.iter().for_each(|run| ledger.record(run.clone()));
        ledger.verdict()
    };
    assert_eq!(verdict(&[10..20, 30..40, 20..30, 0..10]), Ok(40));
    for overlapping in [5..11, 19..25, 10..20, 12..13, 0..50] {
        assert!(verdict(&[10..20, overlapping]).unwrap_err().starts_with("duplicate"));
    }
    let late = 2 * HORIZON_MS * ids_per_ms();
    assert!(verdict(&[10..20, late..late + 1, 10..11]).unwrap_err().contains("too old"));
    Ok(())
}
