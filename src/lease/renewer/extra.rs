//! Claiming, renewing and releasing extra nodes, as `scaling` decides.
//!
//! An extra node is an ordinary lease. A failed claim or renewal is no error: the generator still
//! has its required node. A lost lease is reported like any other, since IDs may have repeated.

use std::time::Duration;

use super::LeaseRenewer;
use crate::{
    error::Error,
    lease::{
        Lease,
        scaling::{Occupancy, compute_growth, compute_retained_count},
    },
    sys::sync::Instant,
    time::millis,
};

impl LeaseRenewer {
    /// Claims more nodes within about `timeout`. Returns whether it got all that it asked for.
    pub(super) fn grow(&mut self, timeout: Duration) -> bool {
        let Ok(pool) = self.read_occupancy() else { return false };
        let count = compute_growth(self.held.table.list_all().len(), self.max_node_count, pool);
        let (claimed, _) = self.held.claim(count, timeout);
        // Other generators may have grown at the same time. Unused leases can be freed at once.
        if claimed.is_empty() || self.read_occupancy().is_ok_and(Occupancy::is_crowded) {
            self.held.release_quietly(&Vec::from_iter(claimed.iter().map(|(lease, _)| *lease)), 0);
            return false;
        }
        let is_complete = claimed.len() == count;
        self.held.table.insert(claimed);
        self.control.demand.reset_exhaustion();
        is_complete
    }

    /// Renews the extra nodes that were needed since the previous call. The others stay usable, in
    /// case the demand returns, and are released shortly before their leases end.
    pub(super) fn renew_extra_nodes(&mut self) {
        let (start, interval) = (Instant::now(), self.get_renewal_interval());
        let highest_used_node = self.control.demand.take_highest_used_node();
        let (held, mut extra) = (self.held.table.list_all(), self.list_extra_leases());
        let used_count = held.iter().filter(|lease| lease.node <= highest_used_node).count();
        let mut retained_count = compute_retained_count(used_count, self.max_node_count) - 1;

        // The check comes before each renewal, so a new generator waits for at most one ttl.
        match (!extra.is_empty()).then(|| self.read_occupancy()) {
            Some(Ok(pool)) if pool.is_crowded() => return self.release_extra_nodes(),
            Some(Ok(_)) => {}
            _ => retained_count = 0,
        }
        let now_ms = self.held.clock.read().ms();
        extra.retain(|lease| lease.end_ms > now_ms);
        extra.truncate(retained_count);
        let _ = self.held.renew(&extra);

        let release_by_ms = now_ms + 3 * millis(interval) / 2;
        let mut ending = self.list_extra_leases();
        ending.retain(|lease| lease.end_ms <= release_by_ms);
        self.held.release_whole(&ending);

        // On a slow store, many nodes would delay the renewal of the required one.
        self.max_node_count = match start.elapsed() > interval {
            true => (held.len() / 2).max(1),
            false => self.limits.max.min(2 * self.max_node_count),
        };
    }

    pub(super) fn release_extra_nodes(&mut self) {
        self.held.release_whole(&self.list_extra_leases());
    }

    fn list_extra_leases(&self) -> Vec<Lease> {
        self.held.table.list(self.limits.required..self.limits.max)
    }

    fn read_occupancy(&mut self) -> Result<Occupancy, Error> {
        self.held.session.read_occupancy(self.held.clock.read().ms())
    }
}
