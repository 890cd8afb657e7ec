//! The leases that the renewal thread holds: claiming, renewing, publishing and releasing them.

use std::{collections::BTreeSet, ops::Range, sync::Arc, time::Duration};

use super::{RegisterLease, checked::CheckedSession};
use crate::{
    clock::Source,
    error::{Error, ErrorKind},
    layout::Layout,
    lease::{Lease, LeaseSlots, RenewerControl},
    sys::{notice, sync::Instant},
};

/// A lease, and the token that keeps its node registered in this process.
pub(super) type RegisteredLease = (Lease, Arc<()>);

pub(super) struct HeldLeases {
    pub(super) session: CheckedSession,
    pub(super) clock: Source,
    pub(super) register_lease: RegisterLease,
    pub(super) table: LeaseTable,
}

/// The lease in each slot. The required nodes have the first slots, and extra nodes the rest.
pub(super) struct LeaseTable {
    pub(super) leases: Vec<Option<RegisteredLease>>,
    /// Nothing is published until all the required nodes have been held at once.
    pub(super) is_published: bool,
    pub(super) slots: LeaseSlots,
    pub(super) layout: Layout,
    pub(super) control: Arc<RenewerControl>,
}

impl HeldLeases {
    /// Claims up to `count` nodes, and starts no request after `timeout`. The leases are returned
    /// even with an error.
    pub(super) fn claim(
        &mut self,
        count: usize,
        timeout: Duration,
    ) -> (Vec<RegisteredLease>, Result<(), Error>) {
        let mut held_nodes = BTreeSet::from_iter(self.table.list_all().iter().map(|l| l.node));
        let (start, mut claimed, mut result) = (Instant::now(), Vec::new(), Ok(()));
        // Nodes that are fixed in this process. They stay leased meanwhile, so that others are granted.
        let (mut rejected, mut conflict) = (Vec::new(), None);
        while claimed.len() < count && result.is_ok() && start.elapsed() < timeout {
            let (missing_count, now_ms) = (count - claimed.len(), self.clock.read().ms());
            let granted = self.session.claim(missing_count, &mut held_nodes, now_ms);
            result = granted.map(|leases| {
                for lease in leases {
                    match (self.register_lease)(lease) {
                        Ok(registered) => claimed.push(registered),
                        Err(error) => conflict = Some(error).inspect(|_| rejected.push(lease)),
                    }
                }
            });
        }
        self.release_quietly(&rejected, 0);
        let is_full = |error: &Error| error.kind() == ErrorKind::NoFreeNode;
        (claimed, result.map_err(|error| conflict.filter(|_| is_full(&error)).unwrap_or(error)))
    }

    /// Renews `leases`, and withdraws those that the store no longer has.
    pub(super) fn renew(&mut self, leases: &[Lease]) -> Result<(), Error> {
        if leases.is_empty() {
            return Ok(());
        }
        let (table, mut failure) = (&mut self.table, None);
        let mut apply_renewal = |node, result: Result<Lease, Error>| match result {
            Ok(renewed) => table.update(renewed),
            Err(error) if error.ends_lease() => table.remove_lost(&[node], error),
            Err(error) => failure = Some(error),
        };
        match self.session.renew(leases, self.clock.read().ms(), &mut apply_renewal) {
            Err(error) if error.ends_lease() => {
                table.remove_lost(&Vec::from_iter(leases.iter().map(|lease| lease.node)), error);
            }
            result => result?,
        }
        failure.map_or(Ok(()), Err)
    }

    /// Releases `leases` without shortening them, so a call that is still using one needs no ordering.
    pub(super) fn release_whole(&mut self, leases: &[Lease]) {
        for lease in leases {
            self.table.remove(lease.node);
        }
        self.release_quietly(leases, u64::MAX);
    }

    /// If the store fails, the leases expire by themselves.
    pub(super) fn release_quietly(&mut self, leases: &[Lease], used_until_ms: u64) {
        if !leases.is_empty() {
            let _ = self.session.release(leases, used_until_ms);
        }
    }

    /// Call it only when no ID can be issued: before the first publication, or after closing.
    pub(super) fn release_all(&mut self, used_until_ms: u64) -> Result<(), Error> {
        let leases = self.table.list_all();
        self.table.leases.fill(None);
        self.session.release(&leases, used_until_ms)
    }
}

impl LeaseTable {
    pub(super) fn list(&self, slots: Range<usize>) -> Vec<Lease> {
        self.leases[slots].iter().flatten().map(|(lease, _)| *lease).collect()
    }

    pub(super) fn list_all(&self) -> Vec<Lease> {
        self.list(0..self.leases.len())
    }

    /// Puts each of `claimed` in the first empty slot.
    pub(super) fn insert(&mut self, claimed: Vec<RegisteredLease>) {
        let empty = Vec::from_iter((0..self.leases.len()).filter(|&i| self.leases[i].is_none()));
        for (index, lease) in empty.into_iter().zip(claimed) {
            self.leases[index] = Some(lease);
            self.publish_slot(index);
        }
    }

    pub(super) fn start_publishing(&mut self, slot_count: usize) {
        if !std::mem::replace(&mut self.is_published, true) {
            (0..slot_count).for_each(|index| self.publish_slot(index));
        }
    }

    fn update(&mut self, renewed: Lease) {
        if let Some(index) = self.find_slot(renewed.node) {
            self.leases[index].iter_mut().for_each(|(lease, _)| *lease = renewed);
            self.publish_slot(index);
        }
    }

    fn remove(&mut self, node: u64) -> bool {
        let Some(index) = self.find_slot(node) else { return false };
        self.leases[index] = None;
        self.publish_slot(index);
        true
    }

    /// Withdraws the nodes before it reports them, since another generator may have them already.
    fn remove_lost(&mut self, nodes: &[u64], cause: Error) {
        let lost_nodes = Vec::from_iter(nodes.iter().copied().filter(|&node| self.remove(node)));
        let cause = match lost_nodes[..] {
            [] => return,
            [node] => cause.context(format_args!("node {node} is lost")),
            _ => cause.context(format_args!("nodes {lost_nodes:?} are lost")),
        };
        self.control.report_lost_leases(cause.clone(), lost_nodes.len() as u64);
        notice::warn!("{cause}; claiming a node again");
    }

    fn publish_slot(&self, index: usize) {
        if self.is_published {
            let lease = self.leases[index].as_ref().map(|(lease, _)| *lease);
            self.slots.publish(index, lease, &self.layout);
        }
    }

    fn find_slot(&self, node: u64) -> Option<usize> {
        self.leases.iter().position(|held| held.as_ref().is_some_and(|(l, _)| l.node == node))
    }
}
