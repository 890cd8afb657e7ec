//! Replaces the OS's wall clock and the CPU's counter in unit tests and loom models.

use std::cell::RefCell;

use super::{ManualClock, Reading};

thread_local! {
    /// loom runs all of a model's threads on one OS thread, so they share this.
    static CLOCK: RefCell<Option<ManualClock>> = const { RefCell::new(None) };
}

/// The wall clock and the counter follow `clock` on this OS thread, until the result is dropped.
#[allow(unreachable_pub, reason = "the loom models use it")]
pub fn simulate_host_clock(clock: &ManualClock) -> impl Drop + use<> {
    struct Guard;
    impl Drop for Guard {
        fn drop(&mut self) {
            CLOCK.take();
        }
    }
    CLOCK.set(Some(clock.clone()));
    Guard
}

pub(super) fn is_active() -> bool {
    CLOCK.with_borrow(Option::is_some)
}

pub(super) fn read_clock() -> Option<Reading> {
    CLOCK.with_borrow(|clock| clock.as_ref().map(ManualClock::read))
}
