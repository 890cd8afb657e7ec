//! Blocking calls with deadlines, over an async client.

use std::{
    fmt,
    future::poll_fn,
    mem,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    pin::pin,
    process, thread,
    time::{Duration, Instant},
};

use tokio::{
    runtime::{Builder, Handle, Runtime},
    time::{timeout, timeout_at},
};

use super::Lifetime;
use crate::{
    Error, ErrorKind,
    error::err,
    sys::{
        fork::{ForkSafe, without_fork},
        with_signals_blocked,
    },
};

/// Enough for a few generators that share a backend. A burst opens more, and closes them after.
const MAX_IDLE: usize = 4;
/// Load balancers forget a quiet connection after a few minutes, and tell neither end.
const MAX_IDLE_TIME: Duration = Duration::from_secs(60);
/// How long closing a connection politely may take. It is not worth a long wait.
const GOODBYE_TIME: Duration = Duration::from_millis(250);

/// Something to connect to. `Display` names it in errors, and shows no secret.
pub(crate) trait Server: fmt::Display + Sync {
    type Connection: Send;

    /// What to add to the error when it accepts a connection, and then does not answer.
    const IF_SILENT: &str = "";

    async fn connect(&self) -> Result<Self::Connection, Error>;

    async fn close(connection: Self::Connection) {
        drop(connection);
    }

    /// Stops what a connection was doing when its time ran out, if hanging up does not.
    async fn abandon(&self, connection: Self::Connection) {
        drop(connection);
    }
}

/// A server's idle connections. A call takes one, or opens its own, so calls never queue.
pub(crate) struct Connections<S: Server> {
    server: S,
    idle: ForkSafe<Vec<Link<S::Connection>>>,
}

impl<S: Server> Connections<S> {
    pub(crate) fn new(server: S) -> Connections<S> {
        Connections { server, idle: ForkSafe::default() }
    }

    pub(crate) fn server(&self) -> &S {
        &self.server
    }

    /// Runs `work` at most once. An error closes the connection.
    pub(crate) fn once<T: Send>(
        &self,
        deadline: Instant,
        work: impl AsyncFn(&mut S::Connection) -> Result<T, Error> + Sync,
    ) -> Result<T, Error> {
        outside_runtime(|| {
            let link = self.take_idle(deadline).map_or_else(|| self.open(deadline), Ok)?;
            self.attempt(link, deadline, &work)
        })?
    }

    /// Runs `work`, and again on a new connection if an old one turns out to be broken.
    pub(crate) fn repeatable<T: Send>(
        &self,
        deadline: Instant,
        work: impl AsyncFn(&mut S::Connection) -> Result<T, Error> + Sync,
    ) -> Result<T, Error> {
        outside_runtime(|| {
            let may_be_broken = |error: &Error| {
                error.kind() == ErrorKind::StoreUnavailable && error.retry_after().is_none()
            };
            match self.take_idle(deadline).map(|link| self.attempt(link, deadline, &work)) {
                Some(Err(error)) if may_be_broken(&error) && Instant::now() < deadline => {}
                Some(outcome) => return outcome,
                None => {}
            }
            self.attempt(self.open(deadline)?, deadline, &work)
        })?
    }

    fn open(&self, deadline: Instant) -> Result<Link<S::Connection>, Error> {
        let runtime =
            without_fork(|| Builder::new_current_thread().enable_io().enable_time().build());
        let runtime = runtime.map_err(|error| {
            err!(StoreUnavailable, "cannot set up a connection: {error}").with_source(error)
        })?;
        let began = Instant::now();
        match self.run(&runtime, deadline, self.server.connect()) {
            Some(Ok(connection)) => {
                let (lifetime, process) = (Lifetime::begin(began.elapsed()), process::id());
                Ok(Link { connection, runtime, lifetime, idle_since: Instant::now(), process })
            }
            Some(Err(error)) => Err(error),
            None => Err(err!(StoreUnavailable, "{} does not answer in time", self.server)),
        }
    }

    fn attempt<T>(
        &self,
        mut link: Link<S::Connection>,
        deadline: Instant,
        work: &impl AsyncFn(&mut S::Connection) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let error = match self.run(&link.runtime, deadline, work(&mut link.connection)) {
            Some(Ok(value)) => {
                self.put_idle(link);
                return Ok(value);
            }
            Some(Err(error)) => {
                link.end(async |connection| drop(connection));
                error
            }
            None => {
                link.end(async |connection| self.server.abandon(connection).await);
                err!(StoreUnavailable, "{} does not answer in time{}", self.server, S::IF_SILENT)
            }
        };
        // Whatever broke this one has most likely broken the others.
        drop(self.with_idle(mem::take));
        Err(error)
    }

    /// `None` if the deadline comes first.
    fn run<T>(
        &self,
        runtime: &Runtime,
        deadline: Instant,
        call: impl Future<Output = Result<T, Error>>,
    ) -> Option<Result<T, Error>> {
        if Instant::now() >= deadline {
            return None;
        }
        let call = async { timeout_at(deadline.into(), between_forks(call)).await.ok() };
        // A client crate may panic at an answer that it does not expect.
        catch_unwind(AssertUnwindSafe(|| runtime.block_on(call))).unwrap_or_else(|_| {
            Some(Err(err!(StoreUnavailable, "{} gave an answer that cannot be read", self.server)))
        })
    }

    /// An idle connection, or its replacement if one is due.
    fn take_idle(&self, deadline: Instant) -> Option<Link<S::Connection>> {
        let mut link = self.with_idle(|idle| {
            idle.retain(|link| link.idle_since.elapsed() < MAX_IDLE_TIME);
            idle.pop()
        })?;
        if link.lifetime.is_over() {
            let now = Instant::now();
            match self
                .open(now + link.lifetime.time_to_replace(deadline.saturating_duration_since(now)))
            {
                Ok(new) => mem::replace(&mut link, new).end(S::close),
                Err(error) => link.lifetime.extend(&error),
            }
        }
        if Instant::now() >= deadline {
            // The call fails for lack of time, which is no fault of this connection's.
            self.put_idle(link);
            return None;
        }
        Some(link)
    }

    fn put_idle(&self, mut link: Link<S::Connection>) {
        link.idle_since = Instant::now();
        let spare = self.with_idle(|idle| {
            idle.push(link);
            (idle.len() > MAX_IDLE).then(|| idle.remove(0))
        });
        spare.into_iter().for_each(|link| link.end(S::close));
    }

    fn with_idle<T>(&self, action: impl FnOnce(&mut Vec<Link<S::Connection>>) -> T) -> T {
        self.idle.with(|idle| {
            // A forked child shares its parent's runtimes, and dropping one would disturb the parent.
            idle.extract_if(.., |link| link.process != process::id()).for_each(mem::forget);
            action(idle)
        })
    }
}

impl<S: Server> Drop for Connections<S> {
    fn drop(&mut self) {
        let mut idle = self.with_idle(mem::take);
        if !idle.is_empty() {
            let _ = outside_runtime(|| idle.drain(..).for_each(|link| link.end(S::close)));
        }
        // Any that are left had no thread to close them, and dropping a runtime here would panic.
        idle.into_iter().for_each(|link| link.runtime.shutdown_background());
    }
}

impl<S: Server> fmt::Debug for Connections<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.server.to_string())
    }
}

/// A connection with a runtime of its own. That has no thread, and takes the client's tasks with it
/// when it is dropped, so nothing of a call that timed out lingers.
struct Link<C> {
    connection: C,
    runtime: Runtime,
    lifetime: Lifetime,
    idle_since: Instant,
    process: u32,
}

impl<C> Link<C> {
    /// It ends inside the runtime, since a client may start a task as it is dropped.
    fn end(self, goodbye: impl AsyncFnOnce(C)) {
        let goodbye = between_forks(goodbye(self.connection));
        let _ = self.runtime.block_on(async { timeout(GOODBYE_TIME, goodbye).await });
        without_fork(|| drop(self.runtime));
    }
}

/// Runs the task that carries a client's traffic, for as long as its connection's runtime lasts.
#[cfg(any(feature = "kubernetes", feature = "postgres"))]
pub(crate) fn drive(task: impl Future + Send + 'static) {
    tokio::spawn(async { drop(between_forks(task).await) });
}

/// Client crates have process-wide caches and lazy statics, which a child must not inherit half
/// written. So a fork waits while `future` is being polled, though not while that waits for I/O.
async fn between_forks<F: Future>(future: F) -> F::Output {
    let mut future = pin!(future);
    poll_fn(|context| without_fork(|| future.as_mut().poll(context))).await
}

/// tokio panics if one runtime is run inside another, so then `action` gets a thread of its own.
fn outside_runtime<T: Send>(action: impl FnOnce() -> T + Send) -> Result<T, Error> {
    // Any other error means that the thread's locals are being destroyed, where tokio panics too.
    if Handle::try_current().is_err_and(|error| error.is_missing_context()) {
        return Ok(action());
    }
    #[allow(clippy::disallowed_methods, reason = "the thread is joined")]
    thread::scope(|scope| {
        match with_signals_blocked(|| thread::Builder::new().spawn_scoped(scope, action)) {
            Ok(thread) => Ok(thread.join().unwrap_or_else(|panic| resume_unwind(panic))),
            Err(error) => {
                Err(err!(StoreUnavailable, "cannot start a thread: {error}").with_source(error))
            }
        }
    })
}
