//! The private items that the models in `loom-tests/` need. No other build has this module.

use std::sync::Arc;

use crate::{Clock, Generator, clock::Ticker};
pub use crate::{
    clock::simulation::simulate_host_clock,
    lease::session::{Lease, LeaseRequest, RenewalCallback, Session},
    stores::Sealed,
    sys::fork::lock::ForkLock,
};

/// Starts a renewal, as the renewal thread's timer would. loom has no timers.
pub fn request_renewal(ids: &Generator) {
    ids.request_renewal();
}

/// `TickerClock`, with a thread that the model starts.
#[derive(Clone, Debug)]
pub struct ModelTicker(Arc<Ticker>);

#[allow(missing_docs, clippy::new_without_default, reason = "each forwards to `Ticker`")]
impl ModelTicker {
    pub fn new() -> ModelTicker {
        ModelTicker(Ticker::new())
    }

    pub fn to_clock(&self) -> impl Clock + use<> {
        Arc::clone(&self.0)
    }

    pub fn run(&self) {
        self.0.run();
    }

    pub fn stop(&self) {
        self.0.stop();
    }

    pub fn get_published_ms(&self) -> Option<u64> {
        self.0.get_published_ms()
    }
}
