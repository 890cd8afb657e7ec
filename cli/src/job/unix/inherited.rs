//! The signal state and descriptors that this process inherited, which the command must get too.

use std::{
    fs::{self, File},
    os::fd::{AsRawFd, RawFd},
    sync::OnceLock,
};

use nix::{
    libc::{self, SIGCHLD, SIGPIPE},
    sys::signal::SigSet,
};

use super::signals::{is_ignored, set_ignored};

struct InitialState {
    signal_mask: SigSet,
    /// Whether each signal was ignored. This process changes the disposition of no others.
    dispositions: [(i32, bool); 2],
    /// Whether descriptors 0, 1 and 2 were closed.
    is_closed: [bool; 3],
}

static INITIAL_STATE: OnceLock<InitialState> = OnceLock::new();

/// The loader calls it before Rust's runtime starts. That runtime ignores SIGPIPE, and opens
/// `/dev/null` on each closed standard descriptor.
#[allow(unsafe_code)]
#[used]
// SAFETY: the section holds pointers to C functions, and this one needs nothing of the runtime.
#[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__mod_init_func"))]
#[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = ".init_array"))]
static CONSTRUCTOR: extern "C" fn() = record_initial_state;

extern "C" fn record_initial_state() {
    let _ = INITIAL_STATE.set(InitialState {
        signal_mask: SigSet::thread_get_mask().unwrap_or(SigSet::empty()),
        dispositions: [SIGPIPE, SIGCHLD].map(|signal| (signal, is_ignored(signal))),
        is_closed: [0, 1, 2].map(|descriptor| get_descriptor_flags(descriptor).is_none()),
    });
}

/// Blocks every signal in this thread, and in the threads that it starts.
pub(super) fn block_signals() {
    let _ = SigSet::all().thread_block();
    // With SIGCHLD ignored, the kernel would discard each child's exit status.
    set_ignored(SIGCHLD, false);
}

/// Call it in a child process right before `exec`. It is async-signal-safe.
#[allow(unsafe_code)]
pub(super) fn restore_initial_state() {
    let Some(state) = INITIAL_STATE.get() else { return };
    for (signal, is_ignored) in state.dispositions {
        set_ignored(signal, is_ignored);
    }
    for (descriptor, is_closed) in (0..).zip(state.is_closed) {
        if is_closed {
            // SAFETY: no object owns a standard descriptor.
            unsafe { libc::close(descriptor) };
        }
    }
    let _ = state.signal_mask.thread_set_mask();
}

/// Replaces each inherited descriptor except stderr with `/dev/null`. When the command closes a
/// pipe or a socket, its peer then sees that at once.
#[allow(unsafe_code)]
pub(super) fn release_descriptors() {
    let Ok(null) = File::options().read(true).write(true).open("/dev/null") else { return };
    let entries = fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    for descriptor in entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()) {
        // This program opens all of its own descriptors with FD_CLOEXEC.
        if descriptor != libc::STDERR_FILENO && get_descriptor_flags(descriptor) == Some(0) {
            // SAFETY: no object owns an inherited descriptor, and its number stays open.
            unsafe { libc::dup2(null.as_raw_fd(), descriptor) };
        }
    }
}

#[allow(unsafe_code)]
fn get_descriptor_flags(descriptor: RawFd) -> Option<i32> {
    // SAFETY: `F_GETFD` changes nothing, and fails for a closed descriptor.
    Some(unsafe { libc::fcntl(descriptor, libc::F_GETFD) }).filter(|&flags| flags >= 0)
}
