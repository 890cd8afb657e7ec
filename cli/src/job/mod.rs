//! Runs a command for as long as a lease is held, on a node (`run`) or on a lock (`lock`).
//!
//! 1. While the lease is held, the command's signals, terminal, descriptors and exit status are
//!    what they would be without this wrapper.
//! 2. If the lease cannot be renewed, the command and its descendants are killed before it expires.
//!    The time that this takes does not depend on the number of processes on the host.
//!
//! | module | responsibility |
//! |---|---|
//! | `supervisor` | deciding when to stop the command, and reporting the cause |
//! | `timing` | the kill deadline, and detecting pauses and clock steps |
//! | `unix`, `portable` | starting, signalling and killing the command |

use std::{io, process::ExitStatus, time::Duration};

use tickflake::Error;

#[cfg(not(unix))]
mod portable;
mod supervisor;
mod timing;
#[cfg(unix)]
mod unix;

#[cfg(not(unix))]
use portable as platform;
#[cfg(unix)]
use unix as platform;
#[cfg(unix)]
pub(crate) use unix::{raise_fatal_signal, watchdog};
pub(crate) use {platform::Signals, supervisor::run_command};

/// The longest delay before a change of the lease or of the command is noticed.
pub(crate) const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// What must be held while the command runs. Another thread renews it, and only `release` blocks.
pub(crate) trait Lease {
    /// Whether the command still gets SIGTERM and a grace period once `check` has failed.
    const HAS_GRACE_PERIOD_AFTER_LOSS: bool;
    /// Whether processes may outlive a command that exits without having been signalled.
    const ALLOWS_DAEMONS: bool;

    /// The lease's name in messages, such as "the lease on node 5".
    fn name(&self) -> String;

    /// The time that `check` returns right after a renewal.
    fn usable_ttl(&self) -> Duration;

    /// Returns the time until the lease expires unless it is renewed. An error is permanent.
    fn check(&mut self) -> Result<Duration, Error>;

    /// The Unix time in milliseconds at which the lease expires, if it depends on the wall clock.
    fn expiry_unix_ms(&self) -> Option<u64> {
        None
    }

    /// Requests a renewal ahead of schedule.
    fn request_renewal(&self) {}

    /// Says why the lease is about to expire, and what to do about it.
    fn explain_expiry(&self) -> String;

    fn release(self) -> Result<(), Error>;
}

/// The state of a job, which is the command and all of its descendants.
#[cfg_attr(not(unix), expect(dead_code, reason = "only Unix has a watchdog and tracks orphans"))]
enum JobState {
    Running,
    /// The command has exited, and some of its descendants may be running.
    CommandExited(ExitStatus),
    /// The command and all of its descendants have exited.
    Finished(ExitStatus),
    ExecFailed(io::Error),
    /// The watchdog has killed the job, because the deadline passed.
    DeadlineExpired,
    WatchdogDied(ExitStatus),
}
