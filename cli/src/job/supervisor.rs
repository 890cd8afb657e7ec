//! Decides when the command must stop, and reports the cause.

use std::{
    ffi::OsString,
    fmt, io,
    process::ExitStatus,
    time::{Duration, Instant},
};

use tickflake::{Error, ErrorKind};

use super::{
    JobState, Lease, Signals,
    platform::{Job, get_exit_signal},
    timing::{TimeJump, Timestamp, to_millis},
};
use crate::{
    console::{self, Quoted},
    failure::Failure,
};

/// How long the command's orphans get to exit. It is Kubernetes's default grace period for a pod.
const ORPHAN_TIMEOUT: Duration = Duration::from_secs(30);

/// The grace period comes out of the ttl, so a longer one would only stop the command earlier.
const MAX_GRACE_PERIOD: Duration = Duration::from_secs(5);

/// Scheduling latency does not shrink with the ttl, so the margin is at least this if it fits.
const MIN_KILL_MARGIN: Duration = Duration::from_secs(1);

/// A shorter delay between two polls is ordinary scheduling latency.
const MIN_TIME_JUMP: Duration = Duration::from_millis(50);

/// Runs `argv` with `variables` added to its environment, and then releases `lease`.
pub(crate) fn run_command(
    argv: &[OsString],
    variables: &[(String, String)],
    signals: Signals,
    lease: impl Lease,
) -> Result<(), Failure> {
    // The command can fill the stderr pipe that it shares with this process, and a blocked write
    // must not delay the kill.
    console::without_blocking(|| {
        let mut supervisor = Supervisor::new(lease);
        let outcome = match supervisor.start_job(argv, variables, signals) {
            Ok(mut job) => {
                let outcome = supervisor.supervise(&mut job, argv);
                if !job.kill() {
                    return Err(abandon_lease(supervisor.lease));
                }
                outcome
            }
            Err(failure) => Err(failure),
        };
        match supervisor.lease.release() {
            Err(error) if !supervisor.has_failed => report_release_error(&error)?,
            _ => {}
        }
        convert_exit_status(outcome?)
    })
}

struct Supervisor<L> {
    lease: L,
    /// The longest time from SIGTERM to SIGKILL.
    grace_period: Duration,
    /// The time from SIGTERM to the lease's expiry, in an outage.
    stop_margin: Duration,
    /// The time from SIGKILL to the lease's expiry, which allows for scheduling latency.
    kill_margin: Duration,
    kill_deadline: Timestamp,
    /// The time until the lease expires, as of the latest check.
    remaining: Duration,
    /// The highest value of `remaining` since the latest time jump.
    peak_remaining: Duration,
    checked_at: Timestamp,
    time_jump: Option<TimeJump>,
    /// Whether the job has exited, so that a failure leaves nothing to stop.
    is_job_finished: bool,
    /// Whether a failure has been reported. Only the first is, since it causes the others.
    has_failed: bool,
}

impl<L: Lease> Supervisor<L> {
    fn new(lease: L) -> Supervisor<L> {
        let grace_period = (lease.usable_ttl() / 5).min(MAX_GRACE_PERIOD);
        let stop_margin = grace_period * 5 / 4;
        Supervisor {
            lease,
            grace_period,
            stop_margin,
            kill_margin: (stop_margin / 5).max(MIN_KILL_MARGIN.min(stop_margin / 2)),
            kill_deadline: Timestamp::default(),
            remaining: Duration::ZERO,
            peak_remaining: Duration::ZERO,
            checked_at: Timestamp::now(),
            time_jump: None,
            is_job_finished: false,
            has_failed: false,
        }
    }

    fn start_job(
        &mut self,
        argv: &[OsString],
        variables: &[(String, String)],
        signals: Signals,
    ) -> Result<Job, Failure> {
        self.check_lease()?;
        if self.remaining <= self.kill_margin {
            let cause = self.explain_expiry();
            return Err(Failure::Other(format!("{cause}. The command was not started")));
        }
        Job::start(argv, variables, signals, self.kill_deadline)
            .map_err(|error| Failure::Other(format!("cannot start the watchdog process: {error}")))
    }

    /// Returns at the moment when the job's remaining processes must be killed.
    fn supervise(&mut self, job: &mut Job, argv: &[OsString]) -> Result<ExitStatus, Failure> {
        let (mut grace_deadline, mut orphan_deadline) = (None, None);
        loop {
            // The job is polled first, so that the lease check covers all of a finished job's life.
            let state = job.poll();
            self.is_job_finished = matches!(state, JobState::Finished(_));
            let lease_error = self.check_lease().err();
            job.set_deadline(self.kill_deadline);

            if matches!(state, JobState::DeadlineExpired)
                || self.remaining <= self.kill_margin
                || self.kill_deadline.remaining().is_zero()
            {
                return Err(self.report_kill(self.explain_expiry()));
            }
            let exit_status = match state {
                JobState::Running | JobState::DeadlineExpired => None,
                JobState::CommandExited(status) | JobState::Finished(status) => Some(status),
                JobState::ExecFailed(error) => return Err(report_exec_error(argv, &error)),
                JobState::WatchdogDied(status) => {
                    return Err(self.report_kill(format_args!(
                        "the watchdog process, which enforces the expiry of {}, died ({status})",
                        self.lease.name()
                    )));
                }
            };
            let is_finished = self.is_job_finished
                || exit_status.is_some_and(|status| self.allows_daemons(job, status));

            match lease_error {
                Some(error) if !L::HAS_GRACE_PERIOD_AFTER_LOSS => {
                    return Err(self.report_kill(error));
                }
                Some(error) => self.report_stop(format_args!("lost {error}")),
                None if !is_finished && self.remaining <= self.compute_stop_threshold() => {
                    let (name, cause) = (self.lease.name(), self.lease.explain_expiry());
                    self.report_stop(format_args!("{name} is about to expire: {cause}"));
                }
                None => {}
            }

            let now = Instant::now();
            if self.has_failed {
                if is_finished || now >= *grace_deadline.get_or_insert(now + self.grace_period) {
                    return Err(Failure::Status(1));
                }
                job.terminate();
            } else if let Some(status) = exit_status {
                if is_finished {
                    job.detach();
                    return Ok(status);
                }
                if now >= *orphan_deadline.get_or_insert(now + ORPHAN_TIMEOUT) {
                    console::warning(format_args!(
                        "killing the processes that the command left running, since they did not \
                         exit within {ORPHAN_TIMEOUT:?} of SIGTERM"
                    ));
                    return Ok(status);
                }
                job.terminate();
            }
        }
    }

    fn allows_daemons(&self, job: &Job, status: ExitStatus) -> bool {
        let was_signalled = job.was_interrupted() || get_exit_signal(status).is_some();
        L::ALLOWS_DAEMONS && !was_signalled && !self.has_failed
    }

    /// Updates `remaining` and `kill_deadline`. After an error, both keep their values.
    fn check_lease(&mut self) -> Result<(), Error> {
        // Read before the lease, so that a pause between the two can only make the deadline early.
        let start = Timestamp::now();
        let result = self.lease.check();

        let jump_threshold = self.kill_margin.max(MIN_TIME_JUMP);
        let previous_check = std::mem::replace(&mut self.checked_at, Timestamp::now());
        match self.checked_at.find_time_jump(previous_check, jump_threshold) {
            Some(TimeJump::ClockStep(_)) if self.lease.expiry_unix_ms().is_none() => {}
            jump => self.time_jump = jump.or(self.time_jump),
        }

        let remaining = result?;
        if remaining + jump_threshold < self.remaining {
            self.peak_remaining = remaining;
            self.lease.request_renewal();
        }
        self.remaining = remaining;
        self.peak_remaining = self.peak_remaining.max(remaining);

        let margin_ms = to_millis(self.kill_margin);
        let monotonic_ms = (start.monotonic_ms + to_millis(remaining)).saturating_sub(margin_ms);
        self.kill_deadline = Timestamp {
            monotonic_ms: monotonic_ms.max(self.kill_deadline.monotonic_ms),
            unix_ms: self.lease.expiry_unix_ms().unwrap_or(u64::MAX).saturating_sub(margin_ms),
        };
        Ok(())
    }

    /// The value of `remaining` at which the command gets SIGTERM. After a time jump, the renewal
    /// gets half of the time that was left, since the store has not been asked yet.
    fn compute_stop_threshold(&self) -> Duration {
        self.stop_margin.min((self.peak_remaining + self.kill_margin) / 2)
    }

    /// Without a time jump, SIGTERM and its message would have come before the kill deadline.
    fn explain_expiry(&self) -> String {
        let cause = self.time_jump.map_or_else(|| self.lease.explain_expiry(), |j| j.to_string());
        format!("{} was not renewed in time: {cause}", self.lease.name())
    }

    fn report_stop(&mut self, cause: impl fmt::Display) {
        let delay = self.grace_period.min(self.kill_deadline.remaining());
        self.report_failure(
            cause,
            &format!("Stopping the command, and killing it after {delay:.1?}"),
        );
    }

    fn report_kill(&mut self, cause: impl fmt::Display) -> Failure {
        self.report_failure(cause, "The command was killed");
        Failure::Status(1)
    }

    fn report_failure(&mut self, cause: impl fmt::Display, action: &str) {
        if !std::mem::replace(&mut self.has_failed, true) {
            let outcome =
                if self.is_job_finished { "The command has already exited" } else { action };
            console::error(format_args!("{cause}. {outcome}"));
        }
    }
}

/// Leaves the lease to expire, because a release would let the next holder start at once.
fn abandon_lease(lease: impl Lease) -> Failure {
    let name = lease.name();
    std::mem::forget(lease);
    Failure::Other(format!(
        "cannot kill a process that the command started, so it may outlive {name}. Kill it, and do \
         not let the command switch to a user that tickflake cannot signal"
    ))
}

/// The exit statuses are those of a POSIX shell.
fn report_exec_error(argv: &[OsString], error: &io::Error) -> Failure {
    console::error(format_args!("cannot run {}: {error}", Quoted(&argv[0].to_string_lossy())));
    Failure::Status(if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 })
}

fn report_release_error(error: &Error) -> Result<(), Failure> {
    if error.kind() == ErrorKind::LockLost {
        return Err(Failure::Other(format!("while the command ran, lost {error}")));
    }
    console::warning(format_args!("the release failed, so the lease lasts for its ttl: {error}"));
    Ok(())
}

fn convert_exit_status(status: ExitStatus) -> Result<(), Failure> {
    match (get_exit_signal(status), status.code()) {
        (Some(signal), _) => Err(Failure::Signal(signal)),
        (None, Some(0)) => Ok(()),
        (None, code) => Err(Failure::Status(code.and_then(|c| c.try_into().ok()).unwrap_or(1))),
    }
}
