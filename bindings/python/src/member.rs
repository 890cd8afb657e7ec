//! A generator's claim in one process.
//!
//! A forked child finds its parent's member, whose generator refuses to issue there. It hangs a
//! member of its own on the end, so the one in use is always the last of a short chain. That needs
//! no hook at the fork, which uwsgi would not run, and no lock on the way to an ID.

use std::{
    process,
    sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak},
    time::Instant,
};

use pyo3::prelude::*;
use tickflake::{Error, ErrorKind, Generator};

use crate::{
    settings::Settings,
    wait::{self, Caller},
};

/// It is locked only by a thread that is attached to the interpreter, or after the interpreter has
/// ended. A fork waits for such threads, so a child never finds it locked.
static MEMBERS: Mutex<Vec<Weak<Member>>> = Mutex::new(Vec::new());

pub(crate) struct Member {
    pid: u32,
    /// `None` if it was closed before it had claimed.
    generator: OnceLock<Option<Generator>>,
    /// Held during a claim. It keeps the latest failure, for the threads that queued behind that.
    turn: Mutex<Option<(Instant, Error)>>,
    /// Set only while attached, for the same reason as `MEMBERS`.
    child: OnceLock<Arc<Member>>,
}

impl Member {
    pub(crate) fn new(_: Python<'_>) -> Arc<Member> {
        let (generator, turn, child) = Default::default();
        let member = Arc::new(Member { pid: process::id(), generator, turn, child });
        let mut members = lock(&MEMBERS);
        members.retain(|member| member.strong_count() > 0);
        members.push(Arc::downgrade(&member));
        member
    }

    /// The generator that is most likely this process's. If it is not, it refuses every call.
    #[inline]
    pub(crate) fn latest(self: &Arc<Member>) -> Option<&Generator> {
        self.last().generator.get()?.as_ref()
    }

    /// This process's member.
    pub(crate) fn here(self: &Arc<Member>, py: Python<'_>) -> &Arc<Member> {
        let last = self.last();
        if last.pid == process::id() { last } else { last.child.get_or_init(|| Member::new(py)) }
    }

    #[inline]
    fn last(mut self: &Arc<Member>) -> &Arc<Member> {
        while let Some(child) = self.child.get() {
            self = child;
        }
        self
    }

    /// The generator, which the first call builds.
    pub(crate) fn claimed(
        self: &Arc<Member>,
        py: Python<'_>,
        settings: &Settings,
    ) -> PyResult<&Generator> {
        if self.generator.get().is_none() {
            if settings.pool.is_none() {
                py.import("tickflake._process")?.call_method0("refuse_fixed_node_in_worker")?;
            }
            py.import("tickflake._exit")?.call_method0("watch")?;
            py.import("tickflake._greenlets")?.call_method0("start_relay")?;
            let (member, settings) = (Arc::clone(self), settings.clone());
            wait::run(py, false, move |caller| member.claim(&settings, caller))?;
        }
        self.generator.get().and_then(Option::as_ref).ok_or_else(closed)
    }

    fn claim(&self, settings: &Settings, caller: &Caller) -> Result<(), Error> {
        let queued = Instant::now();
        let mut failure = lock(&self.turn);
        match &*failure {
            _ if self.generator.get().is_some() || caller.has_left() => return Ok(()),
            // Otherwise the last of a hundred threads would sit through a hundred timeouts.
            Some((ended, error)) if *ended > queued => return Err(error.clone()),
            _ => {}
        }
        let built = match settings.build(|| caller.has_left()) {
            // Nobody reads this outcome, and the next in the queue may still want a node.
            Err(_) if caller.has_left() => return Ok(()),
            built => built.inspect_err(|error| *failure = Some((Instant::now(), error.clone())))?,
        };
        // If the member was closed meanwhile, this drops the generator, which gives its nodes back.
        let _ = self.generator.set(Some(built));
        Ok(())
    }

    /// It blocks until the nodes are given back.
    pub(crate) fn close(&self) -> Result<(), Error> {
        self.last_claim().map_or(Ok(()), Generator::close)
    }

    /// The generator, if it has been built. None will be after this.
    fn last_claim(&self) -> Option<&Generator> {
        self.generator.get_or_init(|| None).as_ref()
    }
}

pub(crate) fn closed() -> PyErr {
    crate::errors::fail(ErrorKind::Closed, "the generator is closed; create a new Generator")
}

/// Closes all of this process's generators.
#[pyfunction]
pub(crate) fn release_all(py: Python<'_>) {
    let members = own_members();
    py.detach(|| close_together(&members));
}

/// Has the nodes given back once the interpreter has ended. With `atexit`, a handler that ran later
/// would get no ID.
pub(crate) fn release_at_exit() {
    extern "C" fn release() {
        close_together(&own_members());
    }

    // It fails only if 32 others are registered, and the leases then run out by themselves.
    #[allow(unsafe_code)]
    // SAFETY: a module is initialised while attached, and `release` calls nothing of Python's.
    let _ = unsafe { pyo3::ffi::Py_AtExit(Some(release)) };
}

/// The same for a process that exits without ending its interpreter, as uwsgi's master does.
#[pyfunction]
pub(crate) fn release_at_c_exit() {
    /// Its children inherit the handler, which would there run before Python's own.
    static PID: OnceLock<u32> = OnceLock::new();

    extern "C" fn release() {
        if PID.get() == Some(&process::id()) {
            close_together(&own_members());
        }
    }

    if PID.set(process::id()).is_ok() {
        #[allow(unsafe_code)]
        // SAFETY: Python never unloads a module, so `release` is still there at the exit.
        let _ = unsafe { libc::atexit(release) };
    }
}

fn own_members() -> Vec<Arc<Member>> {
    let members = lock(&MEMBERS);
    members.iter().filter_map(Weak::upgrade).filter(|member| member.pid == process::id()).collect()
}

fn close_together(members: &[Arc<Member>]) {
    tickflake::__private::close_together(members.iter().filter_map(|member| member.last_claim()));
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
