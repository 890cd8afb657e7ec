//! Waiting without the GIL, while heeding Ctrl-C.
//!
//! The library's calls block, each within its own bound. So one that may take long gets a thread,
//! and the caller watches for signals meanwhile. If a signal raises, the call ends by itself.

use std::{
    cell::OnceCell,
    mem,
    sync::{Arc, Condvar, Mutex, PoisonError, Weak},
    thread,
    time::{Duration, Instant},
};

use pyo3::prelude::*;
use tickflake::{Error, ErrorKind};

use crate::{
    errors::{fail, raise},
    logging::Note,
};

/// How often to look for a signal. A person does not notice it.
const SIGNAL_POLL: Duration = Duration::from_millis(50);

/// A greenlet's first sleep. Later ones grow with the wait, so that many greenlets can share a hub.
const SHORTEST_SLEEP: Duration = Duration::from_millis(1);

thread_local! {
    /// Set on the threads that are started here.
    static CALLER: OnceCell<Weak<Inbox>> = const { OnceCell::new() };
}

/// What the work tells its caller. A channel would park the thread, which on macOS crashes a
/// forked child.
#[derive(Default)]
struct Inbox {
    news: Mutex<News>,
    arrived: Condvar,
}

#[derive(Default)]
struct News {
    notes: Vec<Note>,
    is_done: bool,
}

impl Inbox {
    fn tell(&self, add: impl FnOnce(&mut News)) {
        add(&mut self.news.lock().unwrap_or_else(PoisonError::into_inner));
        self.arrived.notify_one();
    }

    fn take(&self, patience: Duration) -> News {
        let news = self.news.lock().unwrap_or_else(PoisonError::into_inner);
        let is_empty = |news: &mut News| news.notes.is_empty() && !news.is_done;
        let waited = self.arrived.wait_timeout_while(news, patience, is_empty);
        mem::take(&mut waited.unwrap_or_else(PoisonError::into_inner).0)
    }
}

/// The work's view of its caller. Dropping it, even in a panic, ends the caller's wait.
pub(crate) struct Caller(Option<Weak<Inbox>>);

impl Caller {
    pub(crate) fn has_left(&self) -> bool {
        self.0.as_ref().is_some_and(|inbox| inbox.strong_count() == 0)
    }
}

impl Drop for Caller {
    fn drop(&mut self) {
        if let Some(inbox) = self.0.as_ref().and_then(Weak::upgrade) {
            inbox.tell(|news| news.is_done = true);
        }
    }
}

/// Runs `work` without the GIL. Unless it `is_brief`, a signal can end the wait, and other
/// greenlets run during it.
pub(crate) fn run<T: Send + 'static>(
    py: Python<'_>,
    is_brief: bool,
    work: impl FnOnce(&Caller) -> Result<T, Error> + Send + 'static,
) -> PyResult<T> {
    if is_brief {
        return py.detach(|| work(&Caller(None))).map_err(raise);
    }

    let green_sleep = py.import("tickflake._greenlets")?.call_method0("green_sleep")?;
    let patience = if green_sleep.is_none() { SIGNAL_POLL } else { Duration::ZERO };
    let (inbox, began) = (Arc::new(Inbox::default()), Instant::now());
    let address = Arc::downgrade(&inbox);
    let thread = thread::Builder::new().name("tickflake-wait".into()).spawn(move || {
        CALLER.with(|cell| _ = cell.set(address.clone()));
        work(&Caller(Some(address)))
    });
    let thread = thread.map_err(|error| {
        let message = format_args!(
            "cannot start a thread for this call: {error}; raise the limit on threads or memory"
        );
        fail(ErrorKind::StoreUnavailable, message)
    })?;
    loop {
        let news = py.detach(|| inbox.take(patience));
        news.notes.into_iter().try_for_each(|note| note.emit(py))?;
        if news.is_done {
            return thread.join().map_err(report_panic)?.map_err(raise);
        }
        py.check_signals()?;
        if !green_sleep.is_none() {
            let pause = (began.elapsed() / 8).clamp(SHORTEST_SLEEP, SIGNAL_POLL);
            green_sleep.call1((pause.as_secs_f64(),))?;
        }
    }
}

fn report_panic<Payload>(_: Payload) -> PyErr {
    let message =
        "this call's thread panicked, which is a bug in tickflake; stderr has the details";
    fail(ErrorKind::StoreUnavailable, message)
}

/// On a thread of [`run`]'s, hands a warning to the caller. Otherwise it gives the warning back.
///
/// That thread must not run a log handler, which might ask for an ID and so wait for that thread.
pub(crate) fn pass_to_caller(note: Note) -> Option<Note> {
    let Ok(Some(caller)) = CALLER.try_with(|cell| cell.get().cloned()) else { return Some(note) };
    if let Some(inbox) = caller.upgrade() {
        inbox.tell(|news| news.notes.push(note));
    }
    None
}
