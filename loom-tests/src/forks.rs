//! The lock that keeps other threads out of their critical sections during a fork.

use std::sync::Arc;

use loom::cell::UnsafeCell;
use tickflake::model::ForkLock;

use crate::support::*;

/// loom fails the model if the fork's read of the cell is not ordered with the write.
#[test]
fn a_fork_never_copies_half_a_critical_section() {
    let (early, late) = (Witness::default(), Witness::default());
    let witnesses = [early.clone(), late.clone()];
    model(move || {
        #[allow(
            clippy::arc_with_non_send_sync,
            reason = "loom's threads share one of the system's"
        )]
        let shared = Arc::new((ForkLock::default(), UnsafeCell::new(0)));
        let worker = spawn(&shared, |shared| {
            shared.0.lock_shared();
            // SAFETY: loom checks that nothing else touches the cell meanwhile.
            shared.1.with_mut(|cell| unsafe { *cell = 1 });
            shared.0.unlock_shared();
        });
        shared.0.lock_exclusive(false);
        // SAFETY: as above.
        let copied: usize = shared.1.with(|cell| unsafe { *cell });
        shared.0.unlock_exclusive();
        worker.join().unwrap();
        witnesses[copied].note(true);
    });
    early.assert("did the fork come first");
    late.assert("did the fork come second");
}
