//! The socket between the supervisor and the watchdog. It closes when either of them dies.
//!
//! The supervisor sends the command's arguments once, and then deadlines. The watchdog sends
//! events. A deadline or an event is written in one call, and so is read in one.

use std::{
    ffi::{OsStr, OsString},
    io::{self, ErrorKind, Read, Write},
    net::Shutdown,
    os::unix::{ffi::OsStrExt, net::UnixStream, process::ExitStatusExt},
    process::ExitStatus,
    time::Duration,
};

use nix::unistd::Pid;

use crate::job::timing::Timestamp;

/// It applies only to arguments that exceed the socket's buffer, while the watchdog starts.
const WRITE_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) enum Event {
    /// The command's process exists, and is about to call `exec`.
    Started(Pid),
    /// `exec` failed with this `errno`.
    ExecFailed(i32),
    /// The command has exited or stopped.
    StatusChanged(ExitStatus),
}

pub(super) struct Channel(pub(super) UnixStream);

/// The supervisor's end.
impl Channel {
    /// The arguments do not go in the watchdog's own command line, where `pkill -f` would match
    /// them and kill both processes. No later call blocks, even if the watchdog is paused.
    pub(super) fn send_command(
        &mut self,
        argv: &[OsString],
        deadline: Timestamp,
    ) -> io::Result<()> {
        let bytes = argv.join(OsStr::new("\0"));
        self.0.set_write_timeout(Some(WRITE_TIMEOUT))?;
        self.0.write_all(&bytes.len().to_ne_bytes())?;
        self.0.write_all(bytes.as_bytes())?;
        self.send_deadline(deadline)?;
        self.0.set_nonblocking(true)
    }

    pub(super) fn send_deadline(&mut self, deadline: Timestamp) -> io::Result<()> {
        let fields = [deadline.monotonic_ms, deadline.unix_ms];
        self.0.write_all(fields.map(u64::to_ne_bytes).as_flattened())
    }

    pub(super) fn receive_event(&mut self) -> Option<Event> {
        let mut fields = [[0; 4]; 2];
        self.0.read_exact(fields.as_flattened_mut()).ok()?;
        Some(match fields.map(i32::from_ne_bytes) {
            [0, pid] => Event::Started(Pid::from_raw(pid)),
            [1, errno] => Event::ExecFailed(errno),
            [_, status] => Event::StatusChanged(ExitStatus::from_raw(status)),
        })
    }

    /// Makes the watchdog kill the job. Its events can still be received.
    pub(super) fn close(&self) {
        let _ = self.0.shutdown(Shutdown::Write);
    }
}

/// The watchdog's end.
impl Channel {
    pub(super) fn receive_command(&mut self) -> io::Result<(Vec<OsString>, Timestamp)> {
        let mut length = [0; size_of::<usize>()];
        self.0.read_exact(&mut length)?;
        let mut bytes = vec![0; usize::from_ne_bytes(length)];
        self.0.read_exact(&mut bytes)?;
        let argv = bytes.split(|&byte| byte == 0).map(|arg| OsStr::from_bytes(arg).to_owned());
        Ok((argv.collect(), self.read_deadline()?))
    }

    /// Returns `None` after `timeout`.
    pub(super) fn receive_deadline(&mut self, timeout: Duration) -> io::Result<Option<Timestamp>> {
        if !timeout.is_zero() {
            self.0.set_read_timeout(Some(timeout))?;
        }
        self.0.set_nonblocking(timeout.is_zero())?;
        match self.read_deadline() {
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
            result => result.map(Some),
        }
    }

    fn read_deadline(&mut self) -> io::Result<Timestamp> {
        let mut fields = [[0; 8]; 2];
        self.0.read_exact(fields.as_flattened_mut())?;
        let [monotonic_ms, unix_ms] = fields.map(u64::from_ne_bytes);
        Ok(Timestamp { monotonic_ms, unix_ms })
    }

    pub(super) fn send_event(&mut self, event: &Event) -> io::Result<()> {
        let fields = match *event {
            Event::Started(pid) => [0, pid.as_raw()],
            Event::ExecFailed(errno) => [1, errno],
            Event::StatusChanged(status) => [2, status.into_raw()],
        };
        self.0.write_all(fields.map(i32::to_ne_bytes).as_flattened())
    }
}
