//! Finding and signalling the command's descendants, in time proportional to their number.

use std::{collections::HashSet, fs, io, process, sync::LazyLock};

use nix::{errno::Errno, libc::SIGKILL, sys::signal::killpg, unistd::Pid};

use super::signals::send_signal;

/// The command's own process group, for as long as it has one.
#[derive(Clone, Copy, Default)]
pub(super) struct ProcessGroup(Option<Pid>);

impl ProcessGroup {
    pub(super) fn new(leader_pid: Pid) -> ProcessGroup {
        ProcessGroup(Some(leader_pid))
    }

    /// Forgets the group once it is empty, since the kernel can then reuse its ID.
    pub(super) fn refresh(&mut self) {
        self.0.take_if(|&mut group| killpg(group, None) == Err(Errno::ESRCH));
    }

    pub(super) fn exists(self) -> bool {
        self.0.is_some()
    }

    /// The argument for `kill(2)`. It is never -1, which would mean every process.
    pub(super) fn kill_target(self) -> Option<Pid> {
        self.0.filter(|group| group.as_raw() > 1).map(|group| Pid::from_raw(-group.as_raw()))
    }

    pub(super) fn send_signal(self, signal: i32) -> bool {
        self.kill_target().is_some_and(|target| send_signal(target, signal))
    }
}

/// Makes the orphans among this process's descendants its children. Only Linux can.
pub(super) fn become_subreaper() -> io::Result<()> {
    #[cfg(target_os = "linux")]
    nix::sys::prctl::set_child_subreaper(true)?;
    Ok(())
}

/// It needs Linux's `/proc`, mounted for this PID namespace: another's has different process IDs.
pub(super) fn can_list_children() -> bool {
    static IS_SUPPORTED: LazyLock<bool> = LazyLock::new(|| {
        let pid = process::id().to_string();
        fs::read_link("/proc/self").is_ok_and(|target| target.as_os_str() == pid.as_str())
            && fs::exists("/proc/thread-self/children").unwrap_or(false)
    });
    *IS_SUPPORTED
}

/// The list can miss a child while another is exiting.
pub(super) fn list_children(parent: Pid) -> Vec<Pid> {
    let mut children = Vec::new();
    if can_list_children() {
        for thread in fs::read_dir(format!("/proc/{parent}/task")).into_iter().flatten().flatten() {
            let pids = fs::read_to_string(thread.path().join("children")).unwrap_or_default();
            children.extend(pids.split_whitespace().flat_map(str::parse).map(Pid::from_raw));
        }
    }
    children
}

/// Signals `roots` and their descendants. A process whose parent dies meanwhile moves to the
/// subreaper, where the next call finds it.
pub(super) fn signal_trees(roots: Vec<Pid>, signal: i32) {
    let (mut level, mut visited) = (roots, HashSet::new());
    while !level.is_empty() {
        // A whole level is signalled before `/proc` is read again, which is much slower.
        for &pid in &level {
            if signal == SIGKILL {
                // If the process leads a group, one call kills the whole group.
                ProcessGroup::new(pid).send_signal(signal);
            }
            send_signal(pid, signal);
        }
        level =
            level.into_iter().flat_map(list_children).filter(|&pid| visited.insert(pid)).collect();
    }
}
