//! A job on a platform without signals or process groups. Only the command itself is killed.

use std::{
    ffi::OsString,
    io,
    process::{Child, Command, ExitStatus},
    sync::LazyLock,
    thread,
    time::{Duration, Instant},
};

use super::{JobState, POLL_INTERVAL, timing::Timestamp};
use crate::failure::Failure;

pub(crate) struct Signals;

impl Signals {
    pub(crate) fn intercept() -> Result<Signals, Failure> {
        Ok(Signals)
    }

    pub(crate) fn termination_signal(&self) -> Option<i32> {
        None
    }
}

pub(super) struct Job {
    command: Option<Child>,
    spawn_error: Option<io::Error>,
}

impl Job {
    pub(super) fn start(
        argv: &[OsString],
        variables: &[(String, String)],
        _signals: Signals,
        _deadline: Timestamp,
    ) -> io::Result<Job> {
        Ok(match Command::new(&argv[0]).args(&argv[1..]).envs(variables.iter().cloned()).spawn() {
            Ok(command) => Job { command: Some(command), spawn_error: None },
            Err(error) => Job { command: None, spawn_error: Some(error) },
        })
    }

    pub(super) fn poll(&mut self) -> JobState {
        if let Some(error) = self.spawn_error.take() {
            return JobState::ExecFailed(error);
        }
        thread::sleep(POLL_INTERVAL);
        let status = self.command.as_mut().and_then(|command| command.try_wait().ok()?);
        status.map_or(JobState::Running, JobState::Finished)
    }

    pub(super) fn set_deadline(&mut self, _deadline: Timestamp) {}

    pub(super) fn was_interrupted(&self) -> bool {
        false
    }

    /// Kills the command, since there is no SIGTERM.
    pub(super) fn terminate(&mut self) {
        self.kill();
    }

    pub(super) fn detach(&mut self) {}

    pub(super) fn kill(&mut self) -> bool {
        self.command.as_mut().is_none_or(|command| command.kill().is_ok() && command.wait().is_ok())
    }
}

pub(super) fn get_exit_signal(_status: ExitStatus) -> Option<i32> {
    None
}

pub(super) fn read_monotonic_clock() -> Duration {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    ORIGIN.elapsed()
}
