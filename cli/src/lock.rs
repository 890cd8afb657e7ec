//! `tickflake lock`

use std::{
    ffi::OsString,
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use tickflake::{
    Error, ErrorKind,
    redis::{Lock, LockGuard},
};

use crate::{
    args,
    console::{self, Quoted},
    failure::Failure,
    job::{self, Lease, POLL_INTERVAL, Signals},
    redis::RedisArg,
};

/// Run a command while holding a lock in Redis
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub(crate) struct Args {
    #[command(flatten)]
    redis: RedisArg,
    /// How long the lock stays held if this process dies. It is renewed while the command runs
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = args::duration)]
    ttl: Duration,
    /// How long to wait for the lock; 0 tries once
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = args::duration)]
    timeout: Duration,
    /// The exit status, from 0 to 255, if another process still holds the lock after --timeout
    #[arg(long, value_name = "N", default_value_t = 1)]
    conflict_exit_code: u8,
    /// The lock's name
    name: String,
    /// The program and its arguments. It is run directly, not through a shell
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

const AFTER_HELP: &str = "\
The command gets TICKFLAKE_FENCING_TOKEN, a number that is higher for each new holder of the lock.

Signals are forwarded to the command, and tickflake exits as the command does: with the same status,
or by the same signal. The status is 127 if the command is not found, and 126 if it cannot be
executed. If the lock is lost or cannot be renewed, the command gets SIGTERM, then it and all of its
descendants get SIGKILL, and the status is 1.

Examples:
  tickflake lock --redis redis://127.0.0.1 nightly-report -- ./report.sh --all
  tickflake lock --redis redis://127.0.0.1 --timeout 0 backup -- sh -c 'pg_dump shop > shop.sql'";

pub(crate) fn run(args: Args) -> Result<(), Failure> {
    let lock = Lock::new(args.redis.required()?, &args.name)?.ttl(args.ttl);
    let signals = Signals::intercept()?;
    let guard = acquire_lock(lock, &args, &signals)?;
    let variables = [("TICKFLAKE_FENCING_TOKEN".to_owned(), guard.fencing_token().to_string())];
    let lease = LockLease { guard, name: args.name, ttl: args.ttl };
    job::run_command(&args.command, &variables, signals, lease)
}

/// Waits on another thread, since `Lock::lock` cannot be cancelled when a signal arrives.
fn acquire_lock(lock: Lock, args: &Args, signals: &Signals) -> Result<LockGuard, Failure> {
    let ((sender, receiver), timeout) = (mpsc::channel(), args.timeout);
    thread::Builder::new()
        .spawn(move || drop(sender.send(lock.lock(timeout))))
        .map_err(|error| Failure::Other(format!("cannot start the lock's thread: {error}")))?;
    loop {
        let received = receiver.recv_timeout(POLL_INTERVAL);
        if let Some(signal) = signals.termination_signal() {
            return Err(Failure::Signal(signal));
        }
        match received {
            Ok(Err(error)) if error.kind() == ErrorKind::LockContended => {
                console::error(error);
                return Err(Failure::Status(args.conflict_exit_code));
            }
            Ok(result) => return Ok(result?),
            Err(RecvTimeoutError::Timeout) => {}
            // The thread has panicked, and the panic hook has printed the message.
            Err(RecvTimeoutError::Disconnected) => return Err(Failure::Status(1)),
        }
    }
}

struct LockLease {
    guard: LockGuard,
    name: String,
    ttl: Duration,
}

impl Lease for LockLease {
    // A loss is noticed only afterwards, so an immediate kill could not prevent an overlap either.
    const HAS_GRACE_PERIOD_AFTER_LOSS: bool = true;
    // A deployment script can start a service under the lock.
    const ALLOWS_DAEMONS: bool = true;

    fn name(&self) -> String {
        format!("lock {}", Quoted(&self.name))
    }

    fn usable_ttl(&self) -> Duration {
        self.ttl
    }

    fn check(&mut self) -> Result<Duration, Error> {
        // Read first, since it is also zero for a lock that has been deleted.
        let remaining = self.guard.time_left();
        self.guard.check().map(|()| remaining)
    }

    fn explain_expiry(&self) -> String {
        let ttl = self.ttl;
        format!(
            "Redis has not confirmed a renewal for {:.1?}. --ttl is {ttl:?}; use three times the \
             longest outage that the command must survive",
            ttl.saturating_sub(self.guard.time_left())
        )
    }

    fn release(self) -> Result<(), Error> {
        self.guard.release()
    }
}
