//! The wait between making a generator and its first usable tick.

use std::time::Duration;

use crate::{
    error::{Error, ErrorKind, err},
    generator::{Generator, transition::Stall},
    id::Id,
    lease::Health,
    sys::sync::{self, Instant},
    time::{Human, LONG_WAIT},
};

/// How long a store has to answer at all, however short the claim timeout is.
const FIRST_ANSWER_TIMEOUT: Duration = Duration::from_secs(10);

/// How often the timeout is checked while the renewal thread reports nothing.
const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// What a new generator is waiting for.
pub(in crate::generator) enum Pending {
    Clock(Duration),
    /// The renewal thread's next round. It has done `round_count` so far.
    Round {
        round_count: u64,
    },
}

/// A generator that may not be ready yet.
pub(in crate::generator) struct Startup {
    generator: Generator,
    required_node_count: usize,
    claim_timeout: Duration,
    /// The user set the timeout, and so accepts that wait even for a store that is down.
    is_timeout_explicit: bool,
    above: Option<Id>,
    start: Instant,
    /// The default timeout is just longer than a new pool's wait. So it restarts, once, when the store
    /// reports such a wait, or else a slow first answer would fail the build.
    may_restart_timeout: bool,
    has_logged_failure: bool,
    has_logged_silence: bool,
    is_finished: bool,
}

impl Startup {
    pub(super) fn new(
        generator: Generator,
        required_node_count: usize,
        explicit_timeout: Option<Duration>,
        default_timeout: Duration,
        above: Option<Id>,
    ) -> Startup {
        Startup {
            generator,
            required_node_count,
            claim_timeout: explicit_timeout.unwrap_or(default_timeout),
            is_timeout_explicit: explicit_timeout.is_some(),
            above,
            start: Instant::now(),
            may_restart_timeout: explicit_timeout.is_none(),
            has_logged_failure: false,
            has_logged_silence: false,
            is_finished: false,
        }
    }

    /// Blocks until the generator is ready, or `is_stopped` returns true.
    pub(super) fn wait_until_ready(
        mut self,
        is_stopped: impl Fn() -> bool,
    ) -> Result<Generator, Error> {
        loop {
            let make_stop_error = || Err(err!(Closed, "stopped before a node was claimed"));
            match if is_stopped() { make_stop_error() } else { self.poll() } {
                Ok(Some(Pending::Clock(delay))) => sync::sleep(delay),
                // If many builders polled instead, they would take the CPU from the store.
                Ok(Some(Pending::Round { round_count })) => {
                    let control = self.generator.0.get_control();
                    control.inspect(|control| control.wait_for_round(round_count, POLL_INTERVAL));
                }
                Ok(None) => return Ok(self.finish()),
                Err(error) => {
                    // The process may exit on this error, so the release is awaited. Its own failure
                    // matters less than this error.
                    let _ = self.generator.close();
                    return Err(error);
                }
            }
        }
    }

    /// `None` when the generator is ready.
    pub(in crate::generator) fn poll(&mut self) -> Result<Option<Pending>, Error> {
        // Read before the health. If this thread is then delayed, an old error cannot time it out.
        let waited = self.start.elapsed();
        // Read before the leases. Otherwise this could wait for a round that has just published them.
        let health = self.generator.get_health();
        let has_all_nodes = self.generator.list_leases().len() >= self.required_node_count;
        match self.generator.0.check_readiness() {
            Ok(()) if has_all_nodes => Ok(None),
            // A new state skips the tick in which it was made, and a lease may start in the next tick.
            Err((Stall::Regressed { resume_ms } | Stall::LeaseNotStarted { resume_ms }, now))
                if has_all_nodes =>
            {
                let (tick, delay) = (self.generator.layout().tick(), now.until(resume_ms));
                let is_in_time = waited <= self.claim_timeout.saturating_add(2 * tick);
                // A longer delay means that the clock went back. The build succeeds, and each call
                // then follows the regression policy.
                Ok((delay <= tick && is_in_time).then_some(Pending::Clock(delay)))
            }
            Err(stall @ (Stall::LayoutExpired | Stall::Closed, _)) => {
                Err(self.generator.0.make_error(stall))
            }
            _ => {
                self.check_health(&health, waited)?;
                self.generator.request_renewal();
                Ok(Some(Pending::Round { round_count: health.round_count }))
            }
        }
    }

    /// Fails if the renewal thread reports an error that waiting cannot resolve, or reports nothing
    /// for too long.
    fn check_health(&mut self, health: &Health, waited: Duration) -> Result<(), Error> {
        if let Some(error) = health.error.clone().filter(|_| health.is_failing) {
            return self.check_claim_error(error, health.has_answered, waited);
        }
        let timeout = self.claim_timeout.saturating_add(FIRST_ANSWER_TIMEOUT);
        if waited > timeout {
            let timeout = Human(timeout);
            return Err(err!(
                StoreUnavailable,
                "no answer from the store in {timeout}; check that it is running"
            ));
        }
        let is_silent = health.round_count == 0 && waited > LONG_WAIT;
        if is_silent && !std::mem::replace(&mut self.has_logged_silence, true) {
            log::warn!("waiting up to {} for the first claim to finish", Human(timeout));
        }
        Ok(())
    }

    /// Returns a failed claim's error, unless a later claim may succeed in time.
    fn check_claim_error(
        &mut self,
        error: Error,
        has_answered: bool,
        mut waited: Duration,
    ) -> Result<(), Error> {
        // A store that has never answered is more likely a wrong address than a transient outage.
        let is_outage = error.kind() == ErrorKind::StoreUnavailable
            && (has_answered || self.is_timeout_explicit);
        let Some(delay) = error.retry_after().or(is_outage.then_some(Duration::ZERO)) else {
            return Err(error);
        };
        let is_delay_exact = error.kind() == ErrorKind::LeaseNotStarted;
        if is_delay_exact && std::mem::take(&mut self.may_restart_timeout) {
            (self.start, waited) = (Instant::now(), Duration::ZERO);
        }
        let (timeout, shown) = (self.claim_timeout, Human(self.claim_timeout));
        if waited > timeout {
            return Err(error.context(format_args!("no lease within the claim timeout of {shown}")));
        }
        if is_delay_exact && delay > timeout {
            return Err(
                error.context(format_args!("cannot wait past the claim timeout of {shown}"))
            );
        }
        if waited + delay > LONG_WAIT && !std::mem::replace(&mut self.has_logged_failure, true) {
            match is_delay_exact {
                true => log::warn!("waiting {} for a lease: {error}", Human(delay)),
                false => log::warn!("waiting up to {shown} for a lease: {error}"),
            }
        }
        Ok(())
    }

    pub(in crate::generator) fn finish(mut self) -> Generator {
        self.is_finished = true;
        // This comes last, since an `above` that is ahead of the clock would make every readiness
        // check report a regression.
        self.above.inspect(|&id| self.generator.raise_above(id));
        self.generator.clone()
    }
}

impl Drop for Startup {
    /// A cancelled build leaves the release to the renewal thread, so that cancelling never blocks.
    fn drop(&mut self) {
        if !self.is_finished {
            self.generator.0.start_closing();
        }
    }
}
