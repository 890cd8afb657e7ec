//! Counting failed and delayed calls, and logging each cause once.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use crate::{
    clock::Reading,
    layout::Layout,
    time::{Human, UnixMs},
};

// Relaxed throughout, and hidden from loom: no ID depends on any of these.
#[derive(Debug, Default)]
pub(super) struct Counters {
    wait_count: AtomicU64,
    fault_count: AtomicU64,
    regression_count: AtomicU64,
    /// When the latest regression ends, so that all the calls that it stalls count it once.
    counted_resume_ms: AtomicU64,
    /// The same for the log, which only calls that may block write to.
    logged_resume_ms: AtomicU64,
    has_warned_of_expiry: AtomicBool,
}

impl Counters {
    pub(super) fn record_wait(&self) {
        self.wait_count.fetch_add(1, Relaxed);
    }

    pub(super) fn record_fault(&self) {
        self.fault_count.fetch_add(1, Relaxed);
    }

    pub(super) fn record_regression(&self, resume_ms: u64) {
        if self.counted_resume_ms.fetch_max(resume_ms, Relaxed) < resume_ms {
            self.regression_count.fetch_add(1, Relaxed);
        }
    }

    pub(super) fn warn_of_regression(&self, resume_ms: u64, now: Reading) {
        if self.logged_resume_ms.fetch_max(resume_ms, Relaxed) < resume_ms {
            let (step, time) = (Human(now.until(resume_ms)), UnixMs(now.ms()));
            log::warn!("the clock went back by {step}, to {time}; IDs resume when it catches up");
        }
    }

    #[cold]
    #[inline(never)]
    pub(super) fn warn_of_expiry(&self, layout: &Layout) {
        if !self.has_warned_of_expiry.swap(true, Relaxed) {
            let expiry = UnixMs(layout.expiry_unix_ms());
            log::warn!(
                "the layout {layout} expires within a year, at {expiry}; move to a layout with more \
                 time bits"
            );
        }
    }

    /// The numbers of waits, faults and regressions.
    pub(super) fn get_counts(&self) -> [u64; 3] {
        [&self.wait_count, &self.fault_count, &self.regression_count].map(|n| n.load(Relaxed))
    }
}
