//! Running a generator on several threads, and checking that no ID came twice.

use std::{
    num::NonZero,
    ops::Range,
    sync::Barrier,
    thread,
    time::{Duration, Instant},
};

/// 1 and 2, the machine's cores, and four times that to show oversubscription.
pub fn thread_counts() -> Vec<usize> {
    let cores = thread::available_parallelism().map_or(1, NonZero::get);
    let mut counts = vec![1, 2, 8, cores, 4 * cores];
    counts.sort();
    counts.dedup();
    counts
}

/// Every ID that one thread got, as runs of consecutive numbers. Recording one costs a comparison.
pub struct Ledger {
    runs: Vec<Range<u64>>,
    open: Range<u64>,
}

impl Default for Ledger {
    fn default() -> Ledger {
        Ledger { runs: Vec::with_capacity(1 << 20), open: 0..0 }
    }
}

impl Ledger {
    /// Calls a shared generator `count` times, as a user's function that loops over one would.
    #[inline(never)]
    #[allow(clippy::redundant_closure, reason = "the shim for `&F` hinders inlining")]
    pub fn draw(&mut self, count: u64, next_id: &impl Fn() -> u64) {
        self.record(count, || next_id());
    }

    /// Calls `next_id` `count` times.
    #[inline(always)]
    pub fn record(&mut self, count: u64, mut next_id: impl FnMut() -> u64) {
        let mut open = self.open.clone();
        for _ in 0..count {
            let id = next_id();
            if id != open.end {
                self.start_run(open);
                open = id..id;
            }
            open.end = id.wrapping_add(1);
        }
        self.open = open;
    }

    #[cold]
    #[inline(never)]
    fn start_run(&mut self, finished: Range<u64>) {
        self.runs.push(finished);
    }

    /// How many IDs each ledger has. Panics if any ID is in them twice.
    pub fn audit(ledgers: impl IntoIterator<Item = Ledger>) -> Vec<u64> {
        let (mut all, mut counts) = (Vec::new(), Vec::new());
        for Ledger { mut runs, open } in ledgers {
            runs.push(open);
            counts.push(runs.iter().map(|run| run.end - run.start).sum());
            all.extend(runs.into_iter().filter(|run| !run.is_empty()));
        }
        all.sort_by_key(|run| run.start);
        assert!(all.windows(2).all(|pair| pair[0].end <= pair[1].start), "an ID came twice");
        counts
    }
}

/// Runs `work` on `threads` threads at once, and audits their ledgers.
///
/// Returns the time from the first start to the last finish, and each thread's number of IDs.
pub fn race(threads: usize, work: impl Fn(&mut Ledger) + Sync) -> (Duration, Vec<u64>) {
    let barrier = Barrier::new(threads);
    let run = || {
        let mut ledger = Ledger::default();
        barrier.wait();
        let start = Instant::now();
        work(&mut ledger);
        ((start, Instant::now()), ledger)
    };
    let ((starts, ends), ledgers): ((Vec<_>, Vec<_>), Vec<_>) = thread::scope(|scope| {
        let handles: Vec<_> = (0..threads).map(|_| scope.spawn(run)).collect();
        handles.into_iter().map(|handle| handle.join().unwrap()).unzip()
    });
    (*ends.iter().max().unwrap() - *starts.iter().min().unwrap(), Ledger::audit(ledgers))
}
