//! Holding a lock: renewing it, noticing its loss, and giving it back.

use std::{
    fmt,
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use super::{Lock, Ticket, Upkeep, locked};
use crate::{
    error::{Error, ErrorKind, err},
    lease::RETRY,
    sys::{fork, notice, spawn},
    time::Human,
};

/// How often a holder asks whether Redis still has its lock. A server that has restarted keeps
/// newcomers out for a second at least, which leaves time for one attempt on a dead connection.
const CHECK_EVERY: Duration = Duration::from_millis(300);

/// A held [`Lock`]. Dropping it releases the lock, which can block while Redis does not answer.
///
/// Once it reports the lock lost, it always will.
///
/// ```no_run
/// # fn process(batch: u32, fencing_token: u64) {}
/// let guard = tickflake::redis::Lock::new("redis://127.0.0.1:6379", "import")?.try_lock()?;
/// for batch in 0..100 {
///     guard.check()?;
///     process(batch, guard.fencing_token());
/// }
/// # Ok::<(), tickflake::Error>(())
/// ```
#[must_use = "the lock is released when the guard is dropped"]
pub struct LockGuard {
    hold: Arc<Hold>,
    fencing_token: u64,
    fork_generation: u64,
}

/// What a guard shares with its watchdog, the thread that checks and renews the lock.
struct Hold {
    lock: Lock,
    /// Locked for the whole of a request. `None` once the lock is given back.
    ticket: Mutex<Option<Ticket>>,
    /// Never locked across I/O.
    state: Mutex<State>,
    ended: Condvar,
}

struct State {
    /// When the lock expires. This is on the holder's own clock, so it learns of an expiry even
    /// when Redis is out of reach.
    expiry: Instant,
    /// Redis no longer has the token, or is about to be told to drop it.
    is_gone: bool,
    /// Why the latest renewal failed, if it did.
    trouble: Option<Error>,
}

impl LockGuard {
    pub(super) fn new(lock: Lock, ticket: Ticket, expiry: Instant) -> Result<LockGuard, Error> {
        let (fencing_token, fork_generation) = (ticket.fence, ticket.fork_generation);
        let state = Mutex::new(State { expiry, is_gone: false, trouble: None });
        let hold = Hold { lock, ticket: Mutex::new(Some(ticket)), state, ended: Condvar::new() };
        let guard = LockGuard { hold: Arc::new(hold), fencing_token, fork_generation };
        let hold = Arc::clone(&guard.hold);
        spawn(c"tickflake-watchdog", move || hold.watch())
            .map_err(|error| err!(StoreUnavailable, "cannot start the lock's thread: {error}"))?;
        Ok(guard)
    }

    /// A number above that of every earlier holder. The guarded resource should remember the
    /// highest that it has seen, and refuse a lower one.
    ///
    /// It is made from Redis's clock, so it goes on rising after Redis loses its data, unless the
    /// clock was set back as well. It is below 2^53.
    pub fn fencing_token(&self) -> u64 {
        self.fencing_token
    }

    /// Checks that the lock is still held, as far as is known. It does no I/O.
    ///
    /// # Errors
    ///
    /// [`LockLost`](ErrorKind::LockLost) if the lease ran out, or the lock was found to be gone.
    pub fn check(&self) -> Result<(), Error> {
        self.watch(Duration::ZERO)
    }

    /// Sleeps for `duration`, but returns at once if the lock is lost.
    ///
    /// # Errors
    ///
    /// As [`check`](LockGuard::check).
    pub fn watch(&self, duration: Duration) -> Result<(), Error> {
        self.own()?.wait(duration)
    }

    /// How long the lock lasts if it is not renewed again. Zero once it is lost.
    pub fn time_left(&self) -> Duration {
        self.own().map_or(Duration::ZERO, |hold| locked(&hold.state).time_left())
    }

    /// Renews the lock now, for a whole ttl.
    ///
    /// # Errors
    ///
    /// [`LockLost`](ErrorKind::LockLost) if it is too late. After any other error, the lock lasts as
    /// long as it did before.
    pub fn extend(&self) -> Result<(), Error> {
        self.own()?.keep(Upkeep::Extend)
    }

    /// Releases the lock. It never frees a later holder's.
    ///
    /// # Errors
    ///
    /// [`LockLost`](ErrorKind::LockLost) if the lock was lost first, so that another may have held
    /// it. After any other error it was held until now, as far as is known, and will run out.
    pub fn release(self) -> Result<(), Error> {
        self.own()?.release()
    }

    /// The shared state, or an error in a forked child. The child has no watchdog thread, and may
    /// have inherited a locked mutex.
    fn own(&self) -> Result<&Hold, Error> {
        if self.fork_generation == fork::generation() {
            return Ok(&self.hold);
        }
        Err(self.hold.lock.blame(err!(Forked, "it is held by this process's parent")))
    }
}

impl Drop for LockGuard {
    fn drop(&mut self) {
        if let Ok(Err(error)) = self.own().map(Hold::release) {
            log::warn!("cannot release {error}");
        }
    }
}

impl fmt::Debug for LockGuard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LockGuard")
            .field("lock", &self.hold.lock)
            .field("fencing_token", &self.fencing_token)
            .finish_non_exhaustive()
    }
}

impl Hold {
    /// The watchdog. It ends when the lock is lost or released.
    fn watch(&self) {
        notice::start_queueing();
        let (interval, mut is_failing) = (self.lock.ttl / 3, false);
        loop {
            let until_due = || match self.lock.auto_renew {
                true => locked(&self.state).time_left().saturating_sub(2 * interval),
                false => Duration::MAX,
            };
            let upkeep = || if until_due().is_zero() { Upkeep::Extend } else { Upkeep::Check };
            let pause = if is_failing { RETRY.min(interval / 4) } else { until_due() };
            match self.wait(pause.min(CHECK_EVERY)).and_then(|()| self.keep(upkeep())) {
                Ok(()) => is_failing = false,
                Err(error) if error.kind() == ErrorKind::LockLost => return,
                Err(error) => {
                    if !std::mem::replace(&mut is_failing, true) {
                        notice::warn!("will keep trying to renew {error}");
                    }
                }
            }
        }
    }

    fn wait(&self, duration: Duration) -> Result<(), Error> {
        let (began, mut state) = (Instant::now(), locked(&self.state));
        loop {
            self.check(&state)?;
            let nap = duration.saturating_sub(began.elapsed());
            if nap.is_zero() {
                return Ok(());
            }
            let nap = nap.min(state.time_left());
            (state, _) =
                self.ended.wait_timeout(state, nap).unwrap_or_else(PoisonError::into_inner);
        }
    }

    fn keep(&self, upkeep: Upkeep) -> Result<(), Error> {
        let mut ticket = locked(&self.ticket);
        self.wait(Duration::ZERO)?;
        let Some(ticket) = &mut *ticket else { return Err(self.gone()) };
        let expiry = self.lock.expiry();
        let outcome = self.lock.keep(ticket, upkeep);

        let mut state = locked(&self.state);
        state.trouble = outcome.clone().err();
        // If the lock expired while the request was under way, it stays lost even if Redis renewed
        // it, because the holder may have been told of the loss.
        self.check(&state)?;
        if outcome? {
            if upkeep == Upkeep::Extend {
                state.expiry = expiry;
            }
            return Ok(());
        }
        self.end(state);
        Err(self.gone())
    }

    /// Only the first call does anything.
    fn release(&self) -> Result<(), Error> {
        let state = locked(&self.state);
        let held = self.check(&state);
        self.end(state);

        let Some(mut ticket) = locked(&self.ticket).take() else { return Ok(()) };
        // Release it even if it has expired here, since Redis may keep it a little longer.
        let outcome = self.lock.release(&mut ticket);
        // The next holder gets a new token, so that a delayed copy of this request cannot release
        // its lock.
        if let Ok(next) = Ticket::new(ticket.client) {
            locked(&self.lock.spare).get_or_insert(next);
        }
        held?;
        if outcome? { Ok(()) } else { Err(self.gone()) }
    }

    fn end(&self, mut state: MutexGuard<'_, State>) {
        state.is_gone = true;
        self.ended.notify_all();
    }

    fn check(&self, state: &State) -> Result<(), Error> {
        let ttl = Human(self.lock.ttl);
        match &state.trouble {
            _ if !state.time_left().is_zero() => Ok(()),
            _ if state.is_gone => Err(self.gone()),
            Some(error) => Err(err!(LockLost, "{error}; so its lease of {ttl} ran out")),
            None => Err(self.lock.blame(err!(LockLost, "its lease of {ttl} ran out"))),
        }
    }

    fn gone(&self) -> Error {
        self.lock.blame(err!(LockLost, "it expired, was deleted, or Redis lost its data"))
    }
}

impl State {
    fn time_left(&self) -> Duration {
        match self.is_gone {
            true => Duration::ZERO,
            false => self.expiry.saturating_duration_since(Instant::now()),
        }
    }
}
