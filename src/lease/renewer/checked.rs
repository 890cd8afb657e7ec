//! Validating a session's answers, since a user's own backend may be behind it.

use std::{
    collections::BTreeSet,
    panic::{self, AssertUnwindSafe},
};

use crate::{
    error::{Error, err},
    lease::{Lease, Nodes, RenewalCallback, Session, scaling::Occupancy},
};

/// Turns a panic, or a lease that was not requested, into an error.
pub(super) struct CheckedSession {
    pub(super) session: Box<dyn Session>,
    pub(super) allowed: Nodes,
}

impl CheckedSession {
    /// Claims from 1 to `count` nodes that are not among `held_nodes`, and adds them to that set.
    pub(super) fn claim(
        &mut self,
        count: usize,
        held_nodes: &mut BTreeSet<u64>,
        now_ms: u64,
    ) -> Result<Vec<Lease>, Error> {
        let leases = catch_panic(|| self.session.claim(count, now_ms))?;
        if !(1..=count).contains(&leases.len()) {
            return Err(err!(StoreDamaged, "the store granted {} nodes for {count}", leases.len()));
        }
        if let Some(Lease { node, .. }) = leases.iter().find(|l| !held_nodes.insert(l.node)) {
            return Err(err!(StoreDamaged, "the store granted node {node} a second time"));
        }
        if let Some(Lease { node, .. }) = leases.iter().find(|l| !self.allowed.contains(l.node)) {
            // If this fails too, the leases expire by themselves.
            let _ = self.release(&leases, 0);
            let allowed = &self.allowed;
            return Err(err!(StoreDamaged, "the store granted node {node}, outside {allowed}"));
        }
        Ok(leases)
    }

    pub(super) fn renew(
        &mut self,
        held: &[Lease],
        now_ms: u64,
        callback: RenewalCallback<'_>,
    ) -> Result<(), Error> {
        let mut check_renewal = |node, result: Result<Lease, Error>| {
            if let Some(old) = held.iter().find(|lease| lease.node == node) {
                callback(node, result.and_then(|renewed| merge_renewal(*old, renewed)));
            }
        };
        catch_panic(|| self.session.renew(held, now_ms, &mut check_renewal))
    }

    /// No ID has been or will be stamped at `used_until_ms` or later.
    pub(super) fn release(&mut self, held: &[Lease], used_until_ms: u64) -> Result<(), Error> {
        let truncate = |lease: &Lease| Lease { end_ms: lease.end_ms.min(used_until_ms), ..*lease };
        catch_panic(|| self.session.release(&Vec::from_iter(held.iter().map(truncate))))
    }

    pub(super) fn read_occupancy(&mut self, now_ms: u64) -> Result<Occupancy, Error> {
        let leased_nodes = catch_panic(|| self.session.list_leased_nodes(now_ms))?;
        let leased_count = leased_nodes.iter().filter(|&&node| self.allowed.contains(node)).count();
        Ok(Occupancy { leased_count: leased_count as u64, allowed_count: self.allowed.len() })
    }

    pub(super) fn close(self) {
        let _ = panic::catch_unwind(AssertUnwindSafe(|| drop(self.session)));
    }
}

/// A store that lost its data resumes a lease at its old end, which the clock has yet to reach. So a
/// renewal that adjoins the old lease keeps the old start.
fn merge_renewal(old: Lease, renewed: Lease) -> Result<Lease, Error> {
    if renewed.node != old.node {
        return Err(err!(StoreDamaged, "the store renewed node {} instead", renewed.node));
    }
    let is_adjacent = renewed.start_ms <= old.end_ms;
    Ok(if is_adjacent { Lease { start_ms: old.start_ms, ..renewed } } else { renewed })
}

/// A call that panics counts as one whose answer was lost, which every protocol has to tolerate.
fn catch_panic<T>(call: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    // The panic hook has shown the message. It is omitted here, since it could contain a secret.
    panic::catch_unwind(AssertUnwindSafe(call))
        .unwrap_or_else(|_| Err(err!(StoreUnavailable, "the store's code panicked")))
}
