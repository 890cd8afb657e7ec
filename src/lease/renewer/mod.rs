//! The renewal thread, which does all of a generator's I/O.
//!
//! It works in rounds. A round renews the required leases, claims a node for each that is missing,
//! and reports the result. It then renews the extra nodes, and between rounds it claims more.

use std::{sync::Arc, time::Duration};

use super::{
    Lease, LeaseRequest, LeaseSlots, NodeLimits, RenewerControl, Session, control::Request,
};
use crate::{
    clock::Source,
    error::{Error, ErrorKind, err},
    sys::{notice, spawn, sync::Instant},
    time::{Human, UnixMs, jitter, millis},
};

mod checked;
mod extra;
mod held;

use checked::CheckedSession;
use held::{HeldLeases, LeaseTable, RegisteredLease};

/// Four fifths of a lease are then left at each renewal, and calls survive an outage that long.
const RENEWALS_PER_TTL: u32 = 5;

/// Short enough to recover promptly, and long enough not to overload a store that is failing.
pub(crate) const RETRY_INTERVAL: Duration = Duration::from_millis(200);

/// Registers a new lease's node in this process, or refuses it. It may move the lease's start later.
pub(crate) type RegisterLease = Box<dyn Fn(Lease) -> Result<RegisteredLease, Error> + Send>;

pub(crate) struct LeaseRenewer {
    held: HeldLeases,
    control: Arc<RenewerControl>,
    limits: NodeLimits,
    /// `limits.max`, or less while the store is too slow to renew that many nodes.
    max_node_count: usize,
    lead_ms: u64,
    /// What was last logged, so that a persistent problem is logged once.
    logged_error: Option<ErrorKind>,
    has_logged_skew: bool,
}

impl LeaseRenewer {
    pub(crate) fn new(
        session: Box<dyn Session>,
        LeaseRequest { layout, nodes, lead_ms }: LeaseRequest,
        limits: NodeLimits,
        clock: Source,
        slots: LeaseSlots,
        register_lease: RegisterLease,
    ) -> LeaseRenewer {
        let control = Arc::new(RenewerControl::new(session.ttl()));
        let (leases, shared) = (vec![None; limits.max], Arc::clone(&control));
        let table = LeaseTable { leases, is_published: false, slots, layout, control: shared };
        let session = CheckedSession { session, allowed: nodes };
        LeaseRenewer {
            held: HeldLeases { session, clock, register_lease, table },
            control,
            limits,
            max_node_count: limits.max,
            lead_ms,
            logged_error: None,
            has_logged_skew: false,
        }
    }

    /// Starts the thread, which fills the slots in the background.
    pub(crate) fn start(self) -> Result<Arc<RenewerControl>, Error> {
        let control = Arc::clone(&self.control);
        let thread = spawn(c"tickflake-renew", move || self.run())
            .map_err(|error| err!(StoreUnavailable, "cannot start the renewal thread: {error}"))?;
        control.set_thread(thread);
        Ok(control)
    }

    fn run(mut self) {
        notice::start_queueing();
        let used_until_ms = 'rounds: loop {
            let (delay, mut can_grow) = self.run_round();
            let round_end = Instant::now();
            if can_grow {
                self.renew_extra_nodes();
            }
            loop {
                let time_left = || delay.saturating_sub(round_end.elapsed());
                can_grow &= self.held.table.list_all().len() < self.max_node_count;
                match self.control.wait_for_request(time_left(), can_grow) {
                    Request::Grow => can_grow = self.grow(time_left()),
                    Request::Renew => break,
                    Request::Release { used_until_ms } => break 'rounds used_until_ms,
                }
            }
        };
        let result = self.held.release_all(used_until_ms);
        // Files and connections are closed, and warnings written, by the time `close` returns.
        self.held.session.close();
        notice::finish_queueing();
        self.control.report_release(result);
    }

    /// Renews and claims the required nodes. Returns the delay until the next round, and whether the
    /// generator may scale meanwhile.
    fn run_round(&mut self) -> (Duration, bool) {
        let (start, start_ms) = (Instant::now(), self.held.clock.read().ms());
        let renewed = self.held.renew(&self.list_required_leases());
        let is_issuing = renewed.is_ok()
            && self.held.table.is_published
            && !self.list_required_leases().is_empty();
        let latency = self.check_renewal_latency(start.elapsed());
        let claimed = renewed.and_then(|()| self.claim_required_nodes()).and(latency);
        let error = claimed.clone().and_then(|()| self.check_clock(start_ms)).err();

        // A generator can go on with some of its nodes, so a failed claim can wait for the next renewal.
        let is_failing = error.is_some() && !(is_issuing && claimed.is_err());
        let mut delay = self.get_renewal_interval();
        if let Some(error) = error.as_ref().filter(|_| is_failing) {
            let retry_after = error.retry_after().unwrap_or(jitter(RETRY_INTERVAL));
            delay = delay.min(retry_after).min(RETRY_INTERVAL);
        }

        let is_waiting_to_start = !self.held.table.is_published
            && matches!(
                error.as_ref().map(Error::kind),
                Some(ErrorKind::NoFreeNode | ErrorKind::LeaseNotStarted)
            );
        if is_waiting_to_start && !self.list_required_leases().is_empty() {
            // A partial first claim is released, or two builders could each hold half of their nodes
            // indefinitely. If this fails, so does the next round, which reports it.
            let _ = self.held.release_all(0);
            // Sometimes long enough for the other builder to claim all of its nodes.
            delay += jitter(4 * start.elapsed());
        }
        self.log_result(error.as_ref());
        let can_scale = error.is_none() && self.limits.max > self.limits.required;
        // A store that makes a new generator wait is working correctly.
        let is_counted = error.is_some() && !is_waiting_to_start;
        self.control.report_round(error, is_failing, is_counted);
        (delay, can_scale)
    }

    fn claim_required_nodes(&mut self) -> Result<(), Error> {
        let required_count = self.limits.required;
        let missing_count = required_count - self.list_required_leases().len();
        if missing_count > 0 {
            // Whatever took a required node may have taken the extra ones too.
            self.release_extra_nodes();
            let (claimed, result) = self.held.claim(missing_count, Duration::MAX);
            self.held.table.insert(claimed);
            result.map_err(|error| match self.list_required_leases().len() {
                0 => error,
                held_count => error.context(format_args!(
                    "node_span is {required_count}, but only {held_count} could be claimed"
                )),
            })?;
        }
        self.held.table.start_publishing(required_count);
        Ok(())
    }

    fn list_required_leases(&self) -> Vec<Lease> {
        self.held.table.list(0..self.limits.required)
    }

    fn get_renewal_interval(&self) -> Duration {
        self.control.ttl / RENEWALS_PER_TTL
    }

    /// A lease has to last through the renewal that grants it, one interval, and the next renewal.
    fn check_renewal_latency(&self, latency: Duration) -> Result<(), Error> {
        let ttl = self.control.ttl;
        if self.held.table.is_published && 2 * latency + self.get_renewal_interval() > ttl {
            let (latency, ttl) = (Human(latency), Human(ttl));
            return Err(err!(
                StoreUnavailable,
                "a renewal took {latency}, which is too slow for a ttl of {ttl}, so leases can \
                 expire between renewals; use a longer ttl"
            ));
        }
        Ok(())
    }

    /// Compares the leases of a round that started at `start_ms` with what this clock expects.
    fn check_clock(&mut self, start_ms: u64) -> Result<(), Error> {
        let end_ms = self.list_required_leases().iter().map(|lease| lease.end_ms).fold(0, u64::max);
        let (ttl_ms, now_ms) = (millis(self.control.ttl), self.held.clock.read().ms());

        // The lease was granted between the two readings, and each bounds the skew one way.
        let ahead_ms = (start_ms + ttl_ms).saturating_sub(end_ms);
        let behind_ms = end_ms.saturating_sub(now_ms + ttl_ms);
        let is_skewed = ahead_ms.max(behind_ms) > ttl_ms / 2;
        if !std::mem::replace(&mut self.has_logged_skew, is_skewed) && is_skewed {
            let skew = Human(Duration::from_millis(ahead_ms.max(behind_ms)));
            match ahead_ms > 0 {
                true => notice::warn!(
                    "this host's clock is {skew} ahead of the store's, which shortens each lease \
                     from its ttl of {} by {skew}; synchronise the two clocks",
                    Human(self.control.ttl)
                ),
                false => notice::warn!(
                    "the lease ends {skew} later than this host's clock expects, so its node may \
                     stay reserved until {}; synchronise this host's clock and the store's",
                    UnixMs(end_ms)
                ),
            }
        }

        let layout = &self.held.table.layout;
        if layout.tick_at(end_ms) <= layout.tick_at(start_ms + self.lead_ms) {
            let (end, now) = (UnixMs(end_ms), UnixMs(start_ms));
            return Err(err!(
                LeaseExpired,
                "the store grants time until {end}, but this clock already reads {now}; \
                 synchronise this host's clock and the store's"
            ));
        }
        Ok(())
    }

    /// Until the first leases are published, the builder reports errors instead.
    fn log_result(&mut self, error: Option<&Error>) {
        let kind = error.map(Error::kind);
        if self.held.table.is_published && std::mem::replace(&mut self.logged_error, kind) != kind {
            match error {
                Some(error) => notice::warn!("cannot renew the lease, will keep trying: {error}"),
                None => {
                    let message = "the lease is being renewed again".to_owned();
                    notice::send(log::Level::Info, module_path!(), message);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests;
