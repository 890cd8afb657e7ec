//! What the renewal thread asks of a store. These types have to be `pub` since `Store` mentions them, but
//! they are not exported.

use std::{ops::RangeInclusive, time::Duration};

use super::Nodes;
use crate::{
    error::{Error, err},
    layout::Layout,
    time::{Human, UnixMs},
};

/// The sole right to a node for a half-open range of Unix milliseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lease {
    /// The node.
    pub node: u64,
    /// The first millisecond.
    pub start_ms: u64,
    /// The first millisecond past the range.
    pub end_ms: u64,
}

/// One generator's connection to a store, for all of its nodes. Only the renewal thread calls it.
///
/// `now_ms` is the generator's clock, read just before the call.
pub trait Session: Send {
    /// How far ahead a claim or a renewal reaches.
    fn ttl(&self) -> Duration;

    /// The longest that the protocol can make a claim wait for a node that nobody uses.
    fn longest_wait(&self) -> Duration;

    /// Takes from 1 to `count` more nodes, without waiting for any. Their leases start by `now_ms`
    /// plus the lead, and none is a node that the session holds. If it holds any, the new ones are
    /// as near to those as possible.
    ///
    /// A build goes on trying after an error that has a retry time.
    fn claim(&mut self, count: usize, now_ms: u64) -> Result<Vec<Lease>, Error>;

    /// Extends the `held` leases, and reports on each node as soon as its outcome is known. An error
    /// that is returned is about all the nodes.
    ///
    /// An error for which [`ends_lease`](Error::ends_lease) holds means that the session no longer
    /// has the node. After any other, the lease stands as it was.
    fn renew(
        &mut self,
        held: &[Lease],
        now_ms: u64,
        callback: RenewalCallback<'_>,
    ) -> Result<(), Error>;

    /// Releases leases. No ID has been or will be stamped from the end of each on. The session may
    /// claim again afterwards, the same nodes included.
    fn release(&mut self, used: &[Lease]) -> Result<(), Error>;

    /// The nodes that are leased or reserved at this moment, the session's own included.
    fn list_leased_nodes(&mut self, now_ms: u64) -> Result<Vec<u64>, Error>;
}

/// Takes a node, and its renewed lease or why it has none.
#[allow(unreachable_pub, reason = "the loom models use it")]
pub type RenewalCallback<'a> = &'a mut dyn FnMut(u64, Result<Lease, Error>);

impl Error {
    /// Whether a renewal that fails this way shows that the lease cannot be relied on.
    pub(crate) fn ends_lease(&self) -> bool {
        use crate::ErrorKind::{LeaseLost, PoolMismatch, PoolMissing, StoreDamaged};
        matches!(self.kind(), LeaseLost | PoolMismatch | PoolMissing | StoreDamaged)
    }
}

/// What a generator asks of a store.
#[derive(Clone, Debug)]
pub struct LeaseRequest {
    pub(crate) layout: Layout,
    pub(crate) nodes: Nodes,
    pub(crate) lead_ms: u64,
}

impl LeaseRequest {
    /// The layout's highest node. A claim takes it only if no other is free, because it is the one
    /// that a database issues IDs on by default.
    pub(crate) fn last_resort(&self) -> u64 {
        self.layout.node_count() - 1
    }

    /// The error for a claim that found every node held.
    pub(crate) fn no_free_node(&self) -> Error {
        /// A holder may close at any moment, so this is how often a claim looks again.
        const POLL_INTERVAL: Duration = Duration::from_millis(50);
        err!(
            NoFreeNode,
            "no node is free among {}; stop a holder, allow more nodes, or use more node bits",
            self.nodes
        )
        .retry_in(POLL_INTERVAL)
    }

    /// The error for a claim whose best free node cannot be used before `start_ms`.
    pub(crate) fn not_started(&self, node: u64, start_ms: u64, now_ms: u64) -> Error {
        let wait = Duration::from_millis(start_ms.saturating_sub(now_ms + self.lead_ms));
        err!(
            LeaseNotStarted,
            "node {node} is reserved until {}, {} ahead of this clock, by a lease that was not \
             shortened, as after a crash; wait, or allow other nodes",
            UnixMs(start_ms),
            Human(wait)
        )
        .retry_in(wait)
    }
}

/// The error for deleting a pool that has `held` holders, and a lease that lasts for `wait` more.
pub(crate) fn pool_in_use(held: u64, wait: Duration) -> Error {
    let shown = Human(wait);
    match held {
        0 => err!(PoolInUse, "an earlier lease may reach {shown} ahead; wait for that"),
        1 => err!(PoolInUse, "1 node is held, for up to {shown}; stop its holder"),
        _ => err!(PoolInUse, "{held} nodes are held, for up to {shown}; stop their holders"),
    }
    .retry_in(wait)
}

/// Refuses a lease too short to be renewed in time, or so long that a crash strands its node.
pub(crate) fn check_ttl(ttl: Duration) -> Result<Duration, Error> {
    const TTLS: RangeInclusive<Duration> = Duration::from_millis(100)..=Duration::from_secs(86_400);
    if TTLS.contains(&ttl) {
        return Ok(ttl);
    }
    let [ttl, min, max] = [ttl, *TTLS.start(), *TTLS.end()].map(Human);
    Err(err!(InvalidConfig, "a ttl of {ttl:#} is out of range: use {min} to {max}"))
}
