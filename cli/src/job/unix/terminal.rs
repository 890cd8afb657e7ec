//! The command's process group, and its access to the controlling terminal.
//!
//! The command normally leads a new process group, which one system call can kill. But only one
//! group can be in the terminal's foreground, and other processes may need it too.
//!
//! | on a terminal, this process is | the command's group |
//! |---|---|
//! | alone in its group | takes the foreground whenever this process's group gets it |
//! | the leader of a pipeline | takes it on demand, and returns it when a pager needs it |
//! | a member of another's group, as in a script | is that group, and this process leaves it |

use std::fs::{self, File};

use nix::{
    errno::Errno,
    libc::{SIGCONT, SIGINT, SIGQUIT, SIGTTIN, SIGWINCH},
    sys::signal::{Signal, killpg},
    unistd::{Pid, getpgid, getpgrp, getppid, setpgid, tcgetpgrp, tcsetpgrp},
};

use super::{
    signals::send_signal,
    tree::{self, ProcessGroup},
};

/// The process group in which the command starts.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum GroupMode {
    /// The group in which this process started.
    Inherited,
    /// A new group, which becomes the terminal's foreground group.
    Foreground,
    /// A new group, which does not.
    Background,
}

impl GroupMode {
    pub(super) const ALL: [GroupMode; 3] =
        [GroupMode::Inherited, GroupMode::Foreground, GroupMode::Background];

    pub(super) fn name(self) -> &'static str {
        match self {
            GroupMode::Inherited => "inherited",
            GroupMode::Foreground => "foreground",
            GroupMode::Background => "background",
        }
    }

    /// Call it in the command's process before `exec`, with SIGTTOU blocked.
    pub(super) fn enter_group(self) {
        if self != GroupMode::Inherited {
            let _ = setpgid(Pid::this(), Pid::this());
        }
        if self == GroupMode::Foreground
            && let Ok(terminal) = File::open("/dev/tty")
        {
            let _ = tcsetpgrp(terminal, Pid::this());
        }
    }

    /// Ensures that the calling process is not in the command's group, so that a signal to that
    /// group is not also forwarded. Returns the group if it is the command's own.
    pub(super) fn separate_from_command(self, command_pid: Pid) -> ProcessGroup {
        if self == GroupMode::Inherited {
            let _ = setpgid(Pid::this(), Pid::this());
            return ProcessGroup::default();
        }
        // The command's own call may not have run yet. If it has, this one changes nothing.
        let _ = setpgid(command_pid, command_pid);
        ProcessGroup::new(command_pid)
    }
}

pub(super) struct Terminal {
    file: File,
    /// The group in which this process started.
    caller_group: Pid,
    is_group_inherited: bool,
    is_in_pipeline: bool,
    /// Whether another process in `caller_group` uses the terminal, as a pager does.
    is_used_by_caller: bool,
    /// Whether the command is stopped because it used the terminal from the background.
    is_command_waiting: bool,
}

impl Terminal {
    /// Returns `None` if this process has no controlling terminal.
    pub(super) fn open() -> Option<Terminal> {
        let (file, caller_group) = (File::open("/dev/tty").ok()?, getpgrp());
        let is_leader = caller_group == Pid::this();
        let is_peer = |pid| pid != Pid::this() && getpgid(Some(pid)) == Ok(caller_group);
        Some(Terminal {
            is_in_pipeline: tree::list_children(getppid()).into_iter().any(is_peer),
            file,
            caller_group,
            // Without a group of their own, the descendants can be found only in `/proc`.
            is_group_inherited: !is_leader && tree::can_list_children(),
            is_used_by_caller: !is_leader,
            is_command_waiting: false,
        })
    }

    pub(super) fn group_mode(&self) -> GroupMode {
        if self.is_group_inherited {
            GroupMode::Inherited
        } else if !self.is_in_pipeline
            && !self.is_used_by_caller
            && self.is_foreground(self.caller_group)
        {
            GroupMode::Foreground
        } else {
            GroupMode::Background
        }
    }

    pub(super) fn record_command_request(&mut self) {
        self.is_command_waiting = true;
    }

    /// Passes the foreground on to the command. Call it regularly, since `fg` sends no signal to a
    /// job that the shell believes to be running.
    pub(super) fn update_foreground_group(&mut self, command_pid: Pid) {
        // A command that ignores SIGTTIN, as `timeout` does, shows no demand when its child stops.
        let is_eager = || !self.is_in_pipeline || is_ignoring_sigttin(command_pid);
        if (self.is_command_waiting || (!self.is_used_by_caller && is_eager()))
            && self.is_foreground(self.caller_group)
            && (self.is_group_inherited || tcsetpgrp(&self.file, command_pid).is_ok())
        {
            self.is_command_waiting = false;
            resume_group(command_pid);
        }
    }

    /// Handles SIGTTIN or SIGTTOU, which mean that another process of this group has been stopped
    /// for using the terminal.
    pub(super) fn yield_to_pipeline(&mut self, command_pid: Pid) {
        if !self.is_group_inherited && self.is_foreground(command_pid) {
            self.is_used_by_caller = true;
            self.move_caller_to_foreground();
        }
    }

    /// Forwards a signal to the command, or to its whole group if the terminal sent it.
    pub(super) fn forward_signal(&self, command_pid: Pid, signal: i32) {
        let is_from_terminal = matches!(signal, SIGINT | SIGQUIT | SIGWINCH)
            && !self.is_group_inherited
            && self.is_foreground(self.caller_group);
        if is_from_terminal {
            ProcessGroup::new(command_pid).send_signal(signal);
        } else {
            send_signal(command_pid, signal);
        }
        // The shell would send this itself, if it knew that the command is stopped.
        if self.is_command_waiting {
            send_signal(command_pid, SIGCONT);
        }
    }

    /// Takes the foreground back from the command, or from a group that it has left empty.
    pub(super) fn restore_foreground_group(self, command_pid: Pid) {
        if !self.is_group_inherited
            && let Ok(group) = tcgetpgrp(&self.file)
            && (group == command_pid || killpg(group, None) == Err(Errno::ESRCH))
        {
            self.move_caller_to_foreground();
        }
    }

    /// Also resumes any process in the pipeline that has used the terminal in the meantime.
    fn move_caller_to_foreground(&self) {
        if tcsetpgrp(&self.file, self.caller_group).is_ok() {
            let _ = killpg(self.caller_group, Signal::SIGCONT);
        }
    }

    fn is_foreground(&self, group: Pid) -> bool {
        tcgetpgrp(&self.file) == Ok(group)
    }
}

fn is_ignoring_sigttin(pid: Pid) -> bool {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = mask.and_then(|mask| u128::from_str_radix(mask.trim(), 16).ok());
    mask.is_some_and(|mask| (mask >> (SIGTTIN - 1)) & 1 == 1)
}

/// Resumes the command's process group, since the terminal stops a whole group at a time.
pub(super) fn resume_group(command_pid: Pid) {
    // A group outside this PID namespace has the ID 0, and cannot be signalled.
    if !getpgid(Some(command_pid)).is_ok_and(|id| ProcessGroup::new(id).send_signal(SIGCONT)) {
        tree::signal_trees(vec![command_pid], SIGCONT);
    }
}
