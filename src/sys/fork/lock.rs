//! Keeping threads out of their critical sections while another forks.
//!
//! It is a readers-writer lock in one atomic. The standard library's cannot be used, because a child
//! has to reset it, and because every wait here needs a timeout.

use std::{
    sync::atomic::Ordering::{Acquire, Relaxed, Release},
    time::Duration,
};

use crate::sys::sync::{self, AtomicU64};

/// What a fork adds to the atomic. The bits below it count the threads that hold the shared lock.
const FORK: u64 = 1 << 32;

const POLL_INTERVAL: Duration = Duration::from_micros(100);

/// About three seconds, after which either side proceeds regardless. A holder could be waiting for
/// the thread that forks, as when a logger needs an interpreter's lock.
const MAX_POLLS: u32 = 20_000;

/// Critical sections share this lock, and a fork takes it exclusively.
#[derive(Debug, Default)]
pub struct ForkLock(pub(super) AtomicU64);

impl ForkLock {
    /// Waits until no fork is in progress, and then delays forks until `unlock_shared`.
    pub fn lock_shared(&self) {
        let add_holder = |state| (state < FORK).then_some(state + 1);
        // Acquire: pairs with `unlock_exclusive`, so nothing that follows is before that fork.
        if !wait_until(|| self.0.try_update(Acquire, Relaxed, add_holder).is_ok()) {
            // Relaxed: there is no end of a fork to pair with.
            self.0.fetch_add(1, Relaxed);
        }
    }

    /// Undoes `lock_shared`.
    pub fn unlock_shared(&self) {
        // Release: pairs with `lock_exclusive`, so the fork copies the whole critical section.
        self.0.fetch_sub(1, Release);
    }

    /// Admits no more holders, and waits until all but the calling thread have unlocked.
    pub fn lock_exclusive(&self, is_holder: bool) {
        // Relaxed: all writes to the atomic form one order, so a later `lock_shared` sees this one.
        self.0.fetch_add(FORK, Relaxed);
        // Acquire: pairs with `unlock_shared`.
        wait_until(|| self.0.load(Acquire) % FORK == u64::from(is_holder));
    }

    /// Undoes `lock_exclusive`, in the parent.
    pub fn unlock_exclusive(&self) {
        // Release: pairs with `lock_shared`.
        self.0.fetch_sub(FORK, Release);
    }

    /// Forgets all other threads, in the child.
    pub(super) fn reset(&self, is_holder: bool) {
        // Relaxed: the child has one thread.
        self.0.store(is_holder.into(), Relaxed);
    }
}

/// Returns whether `condition` became true in time.
fn wait_until(condition: impl Fn() -> bool) -> bool {
    (0..MAX_POLLS).any(|_| {
        condition() || {
            sync::sleep(POLL_INTERVAL);
            false
        }
    })
}
