//! A job on Unix: this process starts a watchdog process, which starts the command.
//!
//! On Linux both are subreapers. So every process that the command starts remains a descendant of
//! both, and whichever of the two survives can kill them all.
//!
//! | module | responsibility |
//! |---|---|
//! | `watchdog` | the command's parent, which kills the job at the deadline or if this process dies |
//! | `protocol` | the messages between this process and the watchdog |
//! | `priority` | the watchdog's scheduling policy |
//! | `signals` | receiving signals, and sending them |
//! | `terminal` | the command's process group, and which group is in the foreground |
//! | `inherited` | the signal state and descriptors that the command must inherit unchanged |
//! | `tree` | finding and signalling the command's descendants |

use std::{
    collections::HashSet,
    ffi::OsString,
    io,
    os::unix::process::ExitStatusExt,
    process::ExitStatus,
    thread,
    time::{Duration, Instant},
};

use nix::{
    libc::{self, SIGCHLD, SIGCONT, SIGKILL, SIGTERM, SIGTSTP, SIGTTIN, SIGTTOU},
    unistd::Pid,
};
use rustix::process::{WaitOptions, wait};

use super::{JobState, POLL_INTERVAL, timing::Timestamp};
use crate::console;

mod inherited;
#[cfg(target_os = "linux")]
mod priority;
mod protocol;
mod signals;
mod terminal;
mod tree;
pub(crate) mod watchdog;

use protocol::{Channel, Event};
use signals::send_signal;
pub(crate) use signals::{Signals, raise_fatal_signal};
use terminal::{GroupMode, Terminal};
use tree::{ProcessGroup, list_children};

/// How long a process gets to die of SIGKILL. It can be slow to free a large heap or to leave a
/// system call, and another user's process never gets the signal.
const KILL_TIMEOUT: Duration = Duration::from_secs(5);

/// The delay between two rounds of SIGKILL, and between polls while the command is starting.
const RETRY_INTERVAL: Duration = Duration::from_millis(2);

pub(super) struct Job {
    signals: Signals,
    terminal: Option<Terminal>,
    group_mode: GroupMode,
    channel: Channel,
    sent_deadline: Timestamp,
    watchdog_pid: Pid,
    watchdog_status: Option<ExitStatus>,
    /// `None` before the command has started, and after it has exited.
    command_pid: Option<Pid>,
    command_status: Option<ExitStatus>,
    command_group: ProcessGroup,
    exec_errno: Option<i32>,
    /// Children that a shell left to this process with `exec`. They are not part of the job.
    preexisting_children: Vec<Pid>,
    /// The running processes that `terminate` has signalled.
    terminated_pids: HashSet<Pid>,
    is_detached: bool,
}

impl Job {
    /// The watchdog kills the job at `deadline`, or as soon as this process dies.
    pub(super) fn start(
        argv: &[OsString],
        variables: &[(String, String)],
        signals: Signals,
        deadline: Timestamp,
    ) -> io::Result<Job> {
        tree::become_subreaper()?;
        let preexisting_children = list_children(Pid::this());
        let terminal = Terminal::open();
        let group_mode = terminal.as_ref().map_or(GroupMode::Background, Terminal::group_mode);
        let (watchdog_pid, mut channel) = watchdog::spawn(variables, group_mode)?;
        channel.send_command(argv, deadline)?;
        inherited::release_descriptors();
        Ok(Job {
            signals,
            terminal,
            group_mode,
            channel,
            sent_deadline: deadline,
            watchdog_pid,
            watchdog_status: None,
            command_pid: None,
            command_status: None,
            command_group: ProcessGroup::default(),
            exec_errno: None,
            preexisting_children,
            terminated_pids: HashSet::new(),
            is_detached: false,
        })
    }

    /// Waits up to `POLL_INTERVAL` for a signal to forward, and returns the job's state.
    pub(super) fn poll(&mut self) -> JobState {
        // Signals stay queued until there is a command to forward them to.
        let signal = if self.command_pid.is_some() || self.command_status.is_some() {
            self.signals.receive(POLL_INTERVAL)
        } else {
            thread::sleep(RETRY_INTERVAL);
            None
        };
        self.update();
        if let Some(signal) = signal {
            self.handle_signal(signal);
        }
        if let (Some(terminal), Some(command_pid)) = (&mut self.terminal, self.command_pid) {
            terminal.update_foreground_group(command_pid);
        }

        match (self.exec_errno, self.watchdog_status, self.command_status) {
            (Some(errno), ..) => JobState::ExecFailed(io::Error::from_raw_os_error(errno)),
            (_, None, None) => JobState::Running,
            (_, None, Some(status)) => JobState::CommandExited(status),
            (_, Some(watchdog), Some(status)) if watchdog.success() => JobState::Finished(status),
            (_, Some(watchdog), _) if watchdog.code() == Some(watchdog::EXIT_EXPIRED.into()) => {
                JobState::DeadlineExpired
            }
            (_, Some(watchdog), _) => JobState::WatchdogDied(watchdog),
        }
    }

    pub(super) fn set_deadline(&mut self, deadline: Timestamp) {
        // If the write fails, the earlier deadline applies until the next call.
        if deadline != self.sent_deadline && self.channel.send_deadline(deadline).is_ok() {
            self.sent_deadline = deadline;
        }
    }

    /// Whether this process has received a signal that asks it to exit.
    pub(super) fn was_interrupted(&self) -> bool {
        self.signals.termination_signal().is_some()
    }

    /// Sends SIGTERM to the command and to each orphan that has not had it yet. Their children are
    /// theirs to stop. Call it repeatedly, since each exit can leave new orphans.
    pub(super) fn terminate(&mut self) {
        let targets = HashSet::from_iter(self.list_signal_targets());
        for &pid in targets.difference(&self.terminated_pids) {
            send_signal(pid, SIGTERM);
            // A stopped process would not handle SIGTERM.
            send_signal(pid, SIGCONT);
        }
        // A listing can miss a process while another exits, so it does not prove an exit.
        self.terminated_pids.retain(|&pid| send_signal(pid, 0));
        self.terminated_pids.extend(targets);
    }

    /// Lets the remaining descendants of a command that has exited run on, unsupervised.
    pub(super) fn detach(&mut self) {
        self.is_detached = true;
        if self.watchdog_status.is_none() {
            send_signal(self.watchdog_pid, SIGKILL);
        }
    }

    /// Kills the job's remaining processes. Returns whether all of them are dead.
    pub(super) fn kill(&mut self) -> bool {
        // The watchdog then kills them too, in case this process is paused or killed meanwhile.
        self.channel.close();
        let start = Instant::now();
        loop {
            if !self.is_detached {
                self.command_group.send_signal(SIGKILL);
                tree::signal_trees(self.list_top_level_processes(), SIGKILL);
                if !tree::can_list_children() && std::process::id() == 1 {
                    // This is the whole PID namespace, which ends with this process in any case.
                    send_signal(Pid::from_raw(-1), SIGKILL);
                }
            }
            self.update();
            let is_empty =
                || !self.command_group.exists() && self.list_top_level_processes().is_empty();
            if let Some(status) = self.watchdog_status
                && (self.is_detached || is_empty())
            {
                return status.code() != Some(watchdog::EXIT_KILL_FAILED.into());
            }
            if start.elapsed() > KILL_TIMEOUT {
                return false;
            }
            thread::sleep(RETRY_INTERVAL);
        }
    }

    /// The command and its orphans. They become this process's children if the watchdog is killed.
    fn list_top_level_processes(&self) -> Vec<Pid> {
        match self.watchdog_status {
            None => list_children(self.watchdog_pid),
            Some(status) if status.success() => Vec::new(),
            Some(_) => {
                let mut children = list_children(Pid::this());
                children.retain(|pid| !self.preexisting_children.contains(pid));
                children
            }
        }
    }

    /// Arguments for `kill(2)`. Where orphans cannot be listed, the process group stands for them.
    fn list_signal_targets(&self) -> Vec<Pid> {
        if tree::can_list_children() {
            return self.list_top_level_processes();
        }
        Vec::from_iter(self.command_pid.or(self.command_group.kill_target()))
    }

    fn handle_signal(&mut self, signal: i32) {
        match (signal, self.command_pid, &mut self.terminal) {
            (SIGCHLD, ..) => {}
            (SIGTSTP, ..) => report_refused_suspension(),
            (SIGTTIN | SIGTTOU, Some(pid), Some(terminal)) => terminal.yield_to_pipeline(pid),
            (SIGTTIN | SIGTTOU, ..) => {}
            (_, Some(pid), Some(terminal)) => terminal.forward_signal(pid, signal),
            (_, Some(pid), None) => _ = send_signal(pid, signal),
            (_, None, _) => {
                for pid in self.list_signal_targets() {
                    send_signal(pid, signal);
                }
            }
        }
    }

    fn update(&mut self) {
        // Reaped first, so that every event of a watchdog that has exited is then read.
        self.reap_children();
        while let Some(event) = self.channel.receive_event() {
            match event {
                Event::Started(pid) => {
                    self.command_pid = Some(pid);
                    self.command_group = self.group_mode.separate_from_command(pid);
                }
                Event::ExecFailed(errno) => self.exec_errno = Some(errno),
                Event::StatusChanged(status) => self.handle_command_status(status),
            }
        }
        self.command_group.refresh();
    }

    fn handle_command_status(&mut self, status: ExitStatus) {
        let Some(pid) = self.command_pid else { return };
        match (status.stopped_signal(), &mut self.terminal) {
            (Some(SIGTSTP), _) => {
                report_refused_suspension();
                terminal::resume_group(pid);
            }
            (Some(SIGTTIN | SIGTTOU), Some(terminal)) => terminal.record_command_request(),
            (Some(_), _) => {}
            (None, _) => {
                (self.command_pid, self.command_status) = (None, Some(status));
                self.restore_terminal(pid);
            }
        }
    }

    fn restore_terminal(&mut self, command_pid: Pid) {
        if let Some(terminal) = self.terminal.take() {
            terminal.restore_foreground_group(command_pid);
        }
    }

    /// Reaps any child, as the first process of a PID namespace must.
    fn reap_children(&mut self) {
        while let Some((pid, status)) = wait_for_child(WaitOptions::NOHANG) {
            let is_watchdog = pid == self.watchdog_pid && self.watchdog_status.is_none();
            match (is_watchdog, status.stopped_signal()) {
                (true, Some(_)) => _ = send_signal(pid, SIGCONT),
                (true, None) => self.watchdog_status = Some(status),
                (false, Some(_)) => {}
                (false, None) => self.preexisting_children.retain(|&child| child != pid),
            }
        }
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        if let Some(pid) = self.command_pid {
            self.restore_terminal(pid);
        }
    }
}

/// Returns a child that has exited or stopped. It uses rustix, because nix's `waitpid` loses the
/// status of a process that a real-time signal has killed.
fn wait_for_child(options: WaitOptions) -> Option<(Pid, ExitStatus)> {
    let (pid, status) =
        rustix::io::retry_on_intr(|| wait(options | WaitOptions::UNTRACED)).ok()??;
    Some((Pid::from_raw(pid.as_raw_pid()), ExitStatus::from_raw(status.as_raw())))
}

fn report_refused_suspension() {
    console::note("ignoring SIGTSTP (Ctrl-Z), since a suspended job cannot renew its lease");
}

pub(super) fn get_exit_signal(status: ExitStatus) -> Option<i32> {
    status.signal()
}

/// Unlike an `Instant`, the reading can be sent to another process.
#[allow(unsafe_code)]
pub(super) fn read_monotonic_clock() -> Duration {
    let mut time = std::mem::MaybeUninit::<libc::timespec>::zeroed();
    // SAFETY: the pointer is valid for a write, and all zeros is a valid `timespec`.
    let time = unsafe {
        libc::clock_gettime(libc::CLOCK_MONOTONIC, time.as_mut_ptr());
        time.assume_init()
    };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}
