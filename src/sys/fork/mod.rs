//! Keeping the library usable in the child of a `fork`.
//!
//! A child gets a copy of its parent's memory and open files, but only one of its threads.
//!
//! | the danger | the defence |
//! |---|---|
//! | the child issues its parent's IDs | the [`generation`] changes, and every call compares it |
//! | a lock stays held by a thread that the child lacks | a fork waits for code in [`without_fork`], and for the lookup of a name |
//! | the child keeps its parent's connections and file locks alive | it closes every [`ParentOnly`] descriptor |

// Where nothing forks, nothing takes a `ForkLock` exclusively.
#![cfg_attr(not(unix), allow(dead_code))]

use std::{
    cell::Cell,
    sync::{
        Mutex, PoisonError,
        atomic::{
            AtomicBool, AtomicU64,
            Ordering::{Acquire, Relaxed, Release},
        },
    },
};

mod descriptors;
#[cfg_attr(not(all(tickflake_loom, feature = "__loom")), allow(unreachable_pub))]
pub(crate) mod lock;

pub(crate) use descriptors::ParentOnly;
use lock::ForkLock;

// Relaxed throughout: it changes only in a new child, while that has a single thread.
static FORKS: AtomicU64 = AtomicU64::new(0);

#[cfg(not(all(tickflake_loom, feature = "__loom")))]
static CRITICAL_SECTIONS: ForkLock = ForkLock(AtomicU64::new(0));
/// A lookup can be slow. With a lock of its own, a fork that waits for one delays no renewal.
#[cfg(not(all(tickflake_loom, feature = "__loom")))]
static LOOKUPS: ForkLock = ForkLock(AtomicU64::new(0));
#[cfg(all(tickflake_loom, feature = "__loom"))]
loom::lazy_static! {
    static ref CRITICAL_SECTIONS: ForkLock = ForkLock::default();
    static ref LOOKUPS: ForkLock = ForkLock::default();
}

thread_local! {
    /// Whether this thread is in [`without_fork`].
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
}

/// A number that is different in a child forked after [`watch`] was called.
#[inline]
pub(crate) fn generation() -> u64 {
    FORKS.load(Relaxed)
}

/// Starts to watch for forks, and returns whether that worked. It fails only if memory has run out.
pub(crate) fn try_watch() -> bool {
    // Not a `Once`, which a child could inherit half run. Threads that race here each register the
    // handlers, and running those twice does no harm.
    static IS_WATCHING: AtomicBool = AtomicBool::new(false);
    // Acquire and Release: whoever sees the flag also sees the C library's record of the handlers.
    if !IS_WATCHING.load(Acquire) && register_handlers() {
        IS_WATCHING.store(true, Release);
    }
    IS_WATCHING.load(Acquire)
}

/// Starts to watch for forks if it can, and returns the current [`generation`].
pub(crate) fn watch() -> u64 {
    try_watch();
    generation()
}

/// Runs `work` while no other thread can fork. Use it around code that takes a lock which a child
/// may need, in this crate or in another. A fork waits for `work`, so that must not wait for I/O.
pub(crate) fn without_fork<T>(work: impl FnOnce() -> T) -> T {
    struct Inside;
    impl Drop for Inside {
        fn drop(&mut self) {
            IS_INSIDE.set(false);
            CRITICAL_SECTIONS.unlock_shared();
        }
    }

    if IS_INSIDE.get() {
        return work();
    }
    watch();
    CRITICAL_SECTIONS.lock_shared();
    IS_INSIDE.set(true);
    let _inside = Inside;
    work()
}

/// Runs `look_up`, which calls the system's resolver, while no other thread can fork.
///
/// glibc's resolver has a lock that a child would inherit held. It takes that once more when the
/// calling thread ends, and when any later thread on the same stack ends. So the lookup gets a
/// thread and a stack of its own, and this waits for that thread to end.
#[cfg(feature = "__net")]
pub(crate) fn resolve_without_fork(look_up: impl FnOnce() + Send + 'static) -> std::io::Result<()> {
    /// glibc caches up to 40 MiB of stacks, and so never one of this size. It is only address space.
    const UNCACHED_STACK_BYTES: usize = 64 << 20;

    watch();
    LOOKUPS.lock_shared();
    let thread =
        super::spawn::spawn_with_stack(c"tickflake-dns", UNCACHED_STACK_BYTES, Box::new(look_up));
    let outcome = thread.map(super::JoinHandle::join);
    LOOKUPS.unlock_shared();
    outcome
}

/// A mutex that a child never inherits locked.
#[derive(Debug, Default)]
pub(crate) struct ForkSafe<T>(Mutex<T>);

impl<T> ForkSafe<T> {
    pub(crate) const fn new(value: T) -> ForkSafe<T> {
        ForkSafe(Mutex::new(value))
    }

    pub(crate) fn with<R>(&self, action: impl FnOnce(&mut T) -> R) -> R {
        without_fork(|| action(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner)))
    }
}

#[cfg(unix)]
fn register_handlers() -> bool {
    extern "C" fn before() {
        LOOKUPS.lock_exclusive(false);
        CRITICAL_SECTIONS.lock_exclusive(IS_INSIDE.get());
    }

    extern "C" fn in_parent() {
        CRITICAL_SECTIONS.unlock_exclusive();
        LOOKUPS.unlock_exclusive();
    }

    extern "C" fn in_child() {
        FORKS.fetch_add(1, Relaxed);
        descriptors::close_all();
        CRITICAL_SECTIONS.reset(IS_INSIDE.get());
        LOOKUPS.reset(false);
    }

    // The safe alternative is a `getpid` system call for every ID.
    #[allow(unsafe_code)]
    // SAFETY: the handlers neither allocate nor wait for a lock. They use atomics, and system calls
    // that are async-signal-safe.
    let code = unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
    code == 0
}

#[cfg(not(unix))]
fn register_handlers() -> bool {
    true
}
