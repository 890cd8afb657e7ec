//! The primitives that loom replaces, so that its models drive the shipped code.

use std::sync::PoisonError;

pub(crate) use imp::*;

#[cfg(not(all(tickflake_loom, feature = "__loom")))]
mod imp {
    #[cfg(not(unix))]
    pub(crate) use std::thread;
    pub(crate) use std::{
        sync::{
            Condvar, Mutex, MutexGuard,
            atomic::{AtomicBool, AtomicU64},
        },
        thread::sleep,
        time::Instant,
    };

    pub(crate) const IS_MODEL: bool = false;

    #[inline]
    pub(crate) fn spin(spin_count: u32) {
        for _ in 0..spin_count {
            std::hint::spin_loop();
        }
    }
}

#[cfg(all(tickflake_loom, feature = "__loom"))]
mod imp {
    use std::{cell::Cell, time::Duration};

    pub(crate) use loom::{
        sync::{
            Condvar, Mutex, MutexGuard,
            atomic::{AtomicBool, AtomicU64},
        },
        thread,
    };

    pub(crate) const IS_MODEL: bool = true;

    /// A lost CAS means that another thread has made progress, so the model need not yield to one.
    pub(crate) fn spin(_spin_count: u32) {}

    pub(crate) fn sleep(_: Duration) {
        thread::yield_now();
    }

    /// Advances each time it is read, so that a wait ends after the same few rounds in every run.
    #[derive(Debug)]
    pub(crate) struct Instant(Cell<Duration>);

    impl Instant {
        pub(crate) fn now() -> Instant {
            Instant(Cell::default())
        }

        pub(crate) fn elapsed(&self) -> Duration {
            self.0.replace(self.0.get() + Duration::from_millis(250))
        }
    }
}

/// Locks `mutex`, poisoned or not: no critical section in this crate can leave its data half done.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
