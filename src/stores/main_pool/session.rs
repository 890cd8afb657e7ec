//! A member's session, with the main pool's rule around it.
//!
//! A lease is used only after three steps: the pool grants it, the record names that pool, and the
//! pool still has the lease. The last shows that nothing was lost between the first two. Another
//! pool can then take the place only after a later loss, and it waits until this lease has ended.

use std::{ops::Range, time::Duration};

use super::{Records, Standing, join, withdraw};
use crate::{
    error::{Error, ErrorKind, err},
    lease::{Lease, RETRY, Report, Session},
    stores::Settings,
};

/// How often a member that waits for a node looks at the record. It is only to fail early.
const LOOK_EVERY_MS: u64 = 1_000;

/// A session that can also reach its store's records.
pub(in crate::stores) trait Member: Session {
    type Records: Records;

    fn records(&mut self) -> &mut Self::Records;
}

/// Passes on only the leases of a pool that is the main one, or is separate.
#[derive(Clone)]
pub(in crate::stores) struct Vetted<M> {
    member: M,
    settings: Settings,
    /// The times at which a claim need not look at the record first.
    last_look_covers: Range<u64>,
    /// Whether a claim may make the pool. With `must_exist`, only a server's former holder does.
    may_make_pool: bool,
}

impl<M: Member> Vetted<M> {
    pub(in crate::stores) fn new(member: M, settings: &Settings) -> Vetted<M> {
        let may_make_pool = !settings.must_exist;
        Vetted { member, settings: settings.clone(), last_look_covers: 0..0, may_make_pool }
    }

    fn join(&mut self, standing: Standing) -> Result<Option<String>, Error> {
        join(self.member.records(), &self.settings, standing)
    }

    /// Whether the pool still has the leases that were just granted on `unused`.
    fn still_has(&mut self, unused: &[Lease], now_ms: u64) -> Result<bool, Error> {
        if !M::Records::WAITS_AFTER_LOSS {
            return Ok(true);
        }
        let mut kept = 0;
        match self
            .member
            .renew(unused, now_ms, &mut |_, outcome| kept += usize::from(outcome.is_ok()))
        {
            Err(error) if !error.ends_lease() => Err(error),
            _ => Ok(kept == unused.len()),
        }
    }
}

impl<M: Member> Session for Vetted<M> {
    fn ttl(&self) -> Duration {
        self.member.ttl()
    }

    fn longest_wait(&self) -> Duration {
        self.member.longest_wait()
    }

    fn claim(&mut self, count: usize, now_ms: u64) -> Result<Vec<Lease>, Error> {
        let mut written = None;
        if self.may_make_pool && !self.last_look_covers.contains(&now_ms) {
            written = self.join(Standing::Arriving)?;
            self.last_look_covers = now_ms..now_ms + LOOK_EVERY_MS;
        }
        let leases = self.member.claim(count, now_ms).inspect_err(|error| {
            if !matches!(error.kind(), ErrorKind::LeaseNotStarted | ErrorKind::NoFreeNode) {
                withdraw(self.member.records(), written);
                self.last_look_covers = 0..0;
            }
        })?;
        self.may_make_pool |= M::Records::WAITS_AFTER_LOSS;

        // The check below must fail after a loss, and a lease that ends at 0 is never resumed.
        let unused = Vec::from_iter(leases.iter().map(|&lease| Lease { end_ms: 0, ..lease }));
        let error = match self.join(Standing::Granted).and_then(|_| self.still_has(&unused, now_ms))
        {
            Ok(true) => return Ok(leases),
            Ok(false) => err!(StoreUnavailable, "the store lost a new lease").retry_in(RETRY),
            Err(error) => error,
        };
        // If this fails too, the leases run out by themselves.
        let _ = self.member.release(&unused);
        self.last_look_covers = 0..0;
        Err(error)
    }

    fn renew(&mut self, held: &[Lease], now_ms: u64, report: Report<'_>) -> Result<(), Error> {
        // After a loss, a lease is resumed from its old end. That is a new grant, which has to go
        // through all three steps. Any other renewal shows that nothing was lost.
        let old = |node| held.iter().copied().find(|lease| lease.node == node);
        let is_resumed = |new: &Lease| old(new.node).is_some_and(|old| old.end_ms <= new.start_ms);
        let mut renewed = Vec::new();
        self.member.renew(held, now_ms, &mut |node, outcome| {
            renewed.extend(outcome.as_ref().ok());
            if !outcome.as_ref().is_ok_and(is_resumed) {
                report(node, outcome);
            }
        })?;
        if renewed.is_empty() {
            return Ok(());
        }

        let resumed = Vec::from_iter(renewed.iter().copied().filter(is_resumed));
        let outcome = match self.join(Standing::Holding) {
            // In a cluster, the record's server may be down while the pool's is not.
            Err(error) if resumed.is_empty() && !error.ends_lease() => Ok(()),
            Err(error) => Err(error),
            Ok(_) if resumed.is_empty() => Ok(()),
            Ok(_) => {
                let again = Vec::from_iter(resumed.iter().filter_map(|lease| old(lease.node)));
                self.member.renew(&again, now_ms, &mut |node, outcome| {
                    // This renewal may follow a second loss. The first ends before any wait that
                    // began with that loss, so it is the one to pass on.
                    let first = resumed.iter().find(|lease| lease.node == node);
                    report(node, outcome.map(|second| first.copied().unwrap_or(second)));
                })
            }
        };
        if outcome.as_ref().is_err_and(Error::ends_lease) {
            let _ = self.member.release(&renewed);
        }
        outcome
    }

    fn release(&mut self, used: &[Lease]) -> Result<(), Error> {
        self.member.release(used)
    }

    fn list_leased_nodes(&mut self, now_ms: u64) -> Result<Vec<u64>, Error> {
        self.member.list_leased_nodes(now_ms)
    }
}
