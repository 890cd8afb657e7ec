use std::time::Duration;

use super::Generator;
use crate::error::Error;

/// A generator's health, from [`Generator::status`](crate::Generator::status).
///
/// ```
/// let ids = tickflake::Generator::builder().node(7).build()?;
///
/// let status = ids.status();
/// assert!(status.is_ready());
/// assert_eq!((status.node(), status.lease_left()), (Some(7), None));
/// # Ok::<(), tickflake::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Status {
    ready: bool,
    nodes: Vec<u64>,
    lease_left: Option<Duration>,
    last_store_error: Option<Error>,
    store_errors: u64,
    leases_lost: u64,
    waits: u64,
    faults: u64,
    regressions: u64,
}

impl Status {
    pub(super) fn new(generator: &Generator) -> Status {
        // First, so that a status that reports a lost node does not list it too.
        let health = generator.get_health();
        let (inner, now, mut leases) =
            (&*generator.0, generator.read_clock(), generator.list_leases());
        let is_fixed = inner.control.is_none();
        leases.retain(|lease| inner.state.is_open() && (is_fixed || now.ms() < lease.end_ms));
        leases.sort_unstable_by_key(|lease| lease.node);
        let end_ms = leases.iter().map(|lease| lease.end_ms).fold(0, u64::max);
        let [waits, faults, regressions] = inner.counters.get_counts();
        Status {
            ready: inner.check_readiness().is_ok(),
            nodes: leases.iter().map(|lease| lease.node).collect(),
            lease_left: inner.get_control().map(|_| now.until(end_ms)),
            last_store_error: health.error,
            store_errors: health.error_count,
            leases_lost: health.leases_lost,
            waits,
            faults,
            regressions,
        }
    }

    /// Whether a call would get an ID, at worst in the next tick. Use it for a readiness probe.
    pub fn is_ready(&self) -> bool {
        self.ready
    }

    /// The lowest of the generator's nodes, which IDs carry until a tick's sequence is exhausted.
    /// `None` if the generator is closed, or its lease has expired or is lost.
    pub fn node(&self) -> Option<u64> {
        self.nodes.first().copied()
    }

    /// All the nodes that the generator holds, in ascending order.
    pub fn nodes(&self) -> &[u64] {
        &self.nodes
    }

    /// How long IDs could be issued if the store never answered again. `None` without a store.
    pub fn lease_left(&self) -> Option<Duration> {
        self.lease_left
    }

    /// Why the latest claim or renewal failed, or why a node was lost. `None` again after a success.
    pub fn last_store_error(&self) -> Option<&Error> {
        self.last_store_error.as_ref()
    }

    /// How many claims and renewals have failed.
    pub fn store_errors(&self) -> u64 {
        self.store_errors
    }

    /// How many times the store has shown that a node was no longer this generator's.
    pub fn leases_lost(&self) -> u64 {
        self.leases_lost
    }

    /// How many times a call has had to sleep.
    pub fn waits(&self) -> u64 {
        self.waits
    }

    /// How many calls have been refused an ID.
    pub fn faults(&self) -> u64 {
        self.faults
    }

    /// How many times the clock was found to have gone back.
    pub fn regressions(&self) -> u64 {
        self.regressions
    }
}
