//! A distributed lock. Its steps are in `lock.lua`.

use std::{
    fmt,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    thread,
    time::{Duration, Instant},
};

use super::{
    client::{Client, Endpoint},
    new_token,
};
use crate::{
    error::{Error, ErrorKind, Quoted, err},
    lease::check_ttl,
    stores::server::check_name,
    sys::fork,
    time::{Human, LONG_WAIT, jitter},
};

mod guard;
mod steps;

pub use guard::LockGuard;
use steps::{Attempt, Upkeep};

/// A server that has just started asks for a wait of up to 2 s. One that is still asking after this
/// long has started again.
const MAX_START_WAIT: Duration = Duration::from_secs(2);

/// The first and the longest pause between tries: short at first to get a briefly held lock soon,
/// then longer to spare Redis.
const BACKOFF: (Duration, Duration) = (Duration::from_millis(4), Duration::from_millis(200));

/// A lock that processes on many hosts can share.
///
/// It is a lease, and so **two may believe that they hold it**: a holder can be paused past its
/// ttl, and Redis can lose the lock in a failover or an eviction. Where that would do harm, have
/// the guarded resource check the [fencing token](LockGuard::fencing_token). The lock is neither
/// fair nor reentrant. `docs/redis.md` has more, and the forms of URL.
///
/// A holder keeps its lock when Redis restarts without its data: it reacquires the lock within a
/// second, and a server grants no free lock for 1 to 2 s after it has started and loaded its data.
/// That needs `INFO` in scripts.
///
/// ```no_run
/// use std::time::Duration;
/// use tickflake::redis::Lock;
///
/// # fn write_report(fencing_token: u64) {}
/// let lock = Lock::new("redis://127.0.0.1:6379", "nightly-report")?;
/// let guard = lock.lock(Duration::from_secs(10))?;
/// write_report(guard.fencing_token());
/// guard.release()?; // Dropping it releases too, but cannot say whether the lock was lost.
/// # Ok::<(), tickflake::Error>(())
/// ```
#[derive(Clone)]
pub struct Lock {
    endpoint: Arc<Endpoint>,
    name: String,
    ttl: Duration,
    auto_renew: bool,
    /// What the last attempt or guard left for the next attempt.
    spare: Arc<Mutex<Option<Ticket>>>,
}

/// A connection, and the random token that identifies one holder of the lock. No two guards get the
/// same token.
///
/// After a failed attempt the next one reuses the token, because the attempt may have taken the
/// lock although its reply was lost.
struct Ticket {
    client: Client,
    token: String,
    /// The fencing token of the last grant, and the run ID of the server that has it. Redis makes a
    /// new run ID each time it starts.
    fence: u64,
    run_id: String,
    fork_generation: u64,
}

impl Lock {
    /// The lock called `name` at `url`. Nothing is contacted yet.
    ///
    /// # Errors
    ///
    /// If the URL is malformed, or the name does not have 1 to 512 bytes.
    pub fn new(url: impl AsRef<str>, name: impl Into<String>) -> Result<Lock, Error> {
        let (endpoint, name) = (Arc::new(Endpoint::parse(url.as_ref())?), name.into());
        check_name("lock", &name)?;
        let ttl = Duration::from_secs(30);
        Ok(Lock { endpoint, name, ttl, auto_renew: true, spare: Arc::default() })
    }

    /// How long the lock lasts unless it is renewed: from 100 ms to a day, and 30 s by default.
    #[must_use]
    pub fn ttl(mut self, ttl: Duration) -> Lock {
        self.ttl = ttl;
        self
    }

    /// Whether the lock is renewed every third of the ttl while it is held. On by default.
    ///
    /// Without it the lock expires after one ttl unless it is extended by hand, so a holder that
    /// hangs cannot keep the others out for good.
    #[must_use]
    pub fn auto_renew(mut self, renew: bool) -> Lock {
        self.auto_renew = renew;
        self
    }

    /// Takes the lock if it is free. On a server that has just started, it first waits up to 2 s
    /// for an earlier holder to come back.
    ///
    /// # Errors
    ///
    /// [`LockContended`](ErrorKind::LockContended) if it is held, and
    /// [`StoreUnavailable`](ErrorKind::StoreUnavailable) if Redis does not answer within 3 s. Also
    /// if the ttl is out of range, or Redis denies access.
    pub fn try_lock(&self) -> Result<LockGuard, Error> {
        check_ttl(self.ttl)?;
        let spare = locked(&self.spare).take();
        // A child that kept its parent's token would take the parent's lock for its own.
        let mut ticket = match spare.filter(|spare| spare.fork_generation == fork::generation()) {
            Some(ticket) => ticket,
            None => Ticket::new(Client::new(&self.endpoint))?,
        };

        let began = Instant::now();
        let (outcome, expiry) = loop {
            let (may_wait, expiry) = (began.elapsed() < MAX_START_WAIT, self.expiry());
            match self.acquire(&mut ticket) {
                Ok(Attempt::Starting(wait)) if may_wait => thread::sleep(wait.min(MAX_START_WAIT)),
                outcome => break (outcome, expiry),
            }
        };
        let error = match outcome {
            Ok(Attempt::Held { left_ms }) => self.contended(left_ms),
            Ok(Attempt::Starting(wait)) => {
                let error =
                    err!(StoreUnavailable, "Redis has just restarted; retry in {}", Human(wait));
                self.blame(error.retry_in(wait))
            }
            Ok(Attempt::Granted) if Instant::now() < expiry => {
                return LockGuard::new(self.clone(), ticket, expiry);
            }
            Ok(Attempt::Granted) => {
                let ttl = Human(self.ttl);
                self.blame(err!(
                    StoreUnavailable,
                    "Redis took longer to answer than the `ttl` of {ttl}; use a longer `ttl`"
                ))
            }
            Err(error) => error,
        };
        *locked(&self.spare) = Some(ticket);
        Err(error)
    }

    /// Takes the lock, trying again at random intervals until `timeout` has passed.
    ///
    /// It keeps trying while Redis is unreachable, just as while the lock is held. A last try that
    /// gets no answer can take it up to 3 s past the timeout.
    ///
    /// # Errors
    ///
    /// As [`try_lock`](Lock::try_lock), for the last try.
    pub fn lock(&self, timeout: Duration) -> Result<LockGuard, Error> {
        let (began, mut backoff, mut announced) = (Instant::now(), BACKOFF.0, false);
        loop {
            let error = match self.try_lock() {
                Ok(guard) => return Ok(guard),
                Err(error) => error,
            };
            if !matches!(error.kind(), ErrorKind::LockContended | ErrorKind::StoreUnavailable) {
                return Err(error);
            }
            let waited = began.elapsed();
            let Some(left) = timeout.checked_sub(waited) else {
                return Err(error.context(format_args!("gave up after {}", Human(timeout))));
            };
            let pause = jitter(backoff).min(left);
            if waited + pause > LONG_WAIT && !std::mem::replace(&mut announced, true) {
                log::warn!("waiting up to {} more for {error}", Human(left));
            }
            thread::sleep(pause);
            backoff = (backoff * 2).min(BACKOFF.1);
        }
    }

    /// The end of a lease that is asked for now, allowing for Redis's clock to run 1% fast.
    fn expiry(&self) -> Instant {
        Instant::now() + (self.ttl - self.ttl / 100)
    }

    fn contended(&self, left_ms: i64) -> Error {
        self.blame(match u64::try_from(left_ms).map(Duration::from_millis) {
            Ok(left) => err!(LockContended, "it is held, for {} more unless renewed", Human(left))
                .retry_in(left),
            Err(_) => {
                err!(LockContended, "it is held, by a key that never expires; delete that key")
            }
        })
    }

    fn blame(&self, error: Error) -> Error {
        error.context(format_args!("lock {}", Quoted(&self.name)))
    }
}

impl fmt::Debug for Lock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lock")
            .field("endpoint", &self.endpoint)
            .field("name", &self.name)
            .field("ttl", &self.ttl)
            .field("auto_renew", &self.auto_renew)
            .finish_non_exhaustive()
    }
}

impl Ticket {
    fn new(client: Client) -> Result<Ticket, Error> {
        let (token, fork_generation) = (new_token()?, fork::watch());
        Ok(Ticket { client, token, fence: 0, run_id: String::new(), fork_generation })
    }
}

/// Locks `mutex`, ignoring poisoning. `sync::lock` does the same, but for the mutex type that loom
/// replaces.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
