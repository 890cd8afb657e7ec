//! Receiving and sending signals. They are plain numbers, since nix has no real-time signals.

use std::{
    mem::MaybeUninit,
    ptr,
    sync::{
        Arc, OnceLock,
        mpsc::{self, Receiver},
    },
    thread,
    time::Duration,
};

use nix::{
    libc::{self, SIGHUP, SIGINT, SIGQUIT, SIGTERM},
    sys::signal::SigSet,
    unistd::Pid,
};

use super::inherited;
use crate::failure::Failure;

const TERMINATION_SIGNALS: [i32; 4] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM];

/// A queue of every signal that this process receives.
pub(crate) struct Signals {
    queue: Receiver<i32>,
    termination_signal: Arc<OnceLock<i32>>,
}

impl Signals {
    /// Call it before any thread starts, so that all of them inherit the signal mask. Call it
    /// before waiting for a lease too, since a container's first process ignores default actions.
    pub(crate) fn intercept() -> Result<Signals, Failure> {
        inherited::block_signals();
        let (sender, queue) = mpsc::channel();
        let termination_signal = Arc::new(OnceLock::new());
        let signals = Signals { queue, termination_signal: Arc::clone(&termination_signal) };
        let receive_signals = move || {
            loop {
                let Some(signal) = wait_for_signal() else { continue };
                if TERMINATION_SIGNALS.contains(&signal) && !is_ignored(signal) {
                    termination_signal.get_or_init(|| signal);
                }
                let _ = sender.send(signal);
            }
        };
        thread::Builder::new()
            .spawn(receive_signals)
            .map_err(|error| Failure::Other(format!("cannot start the signal thread: {error}")))?;
        Ok(signals)
    }

    /// The first signal that has asked this process to exit, if any.
    pub(crate) fn termination_signal(&self) -> Option<i32> {
        self.termination_signal.get().copied()
    }

    pub(super) fn receive(&self, timeout: Duration) -> Option<i32> {
        self.queue.recv_timeout(timeout).ok()
    }
}

#[allow(unsafe_code)]
fn wait_for_signal() -> Option<i32> {
    let mut signal = 0;
    // SAFETY: the set is initialised, and `signal` is valid for a write.
    (unsafe { libc::sigwait(SigSet::all().as_ref(), &mut signal) } == 0).then_some(signal)
}

/// Like `kill(2)`, a negative `pid` is a process group. Returns whether the signal was sent.
#[allow(unsafe_code)]
pub(super) fn send_signal(pid: Pid, signal: i32) -> bool {
    // SAFETY: `kill` takes no pointers.
    unsafe { libc::kill(pid.as_raw(), signal) == 0 }
}

#[allow(unsafe_code)]
pub(super) fn is_ignored(signal: i32) -> bool {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: a null new action only queries, and all zeros is a valid `sigaction`.
    unsafe {
        libc::sigaction(signal, ptr::null(), action.as_mut_ptr());
        action.assume_init().sa_sigaction == libc::SIG_IGN
    }
}

/// Ignores `signal`, or restores its default action. It is async-signal-safe.
#[allow(unsafe_code)]
pub(super) fn set_ignored(signal: i32, is_ignored: bool) {
    // SAFETY: neither disposition runs any code in this process.
    unsafe { libc::signal(signal, if is_ignored { libc::SIG_IGN } else { libc::SIG_DFL }) };
}

/// Kills this process with `signal`. It returns in a container's first process, which is immune.
#[allow(unsafe_code)]
pub(crate) fn raise_fatal_signal(signal: i32) {
    // A core dump of this process could overwrite the command's.
    cfg_select! {
        target_os = "linux" => { let _ = nix::sys::prctl::set_dumpable(false); }
        _ => {
            use rustix::process::{Resource, Rlimit, setrlimit};
            let _ = setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
        }
    }
    set_ignored(signal, false);
    let mut set = *SigSet::empty().as_ref();
    // SAFETY: the set is initialised, and the default action runs no code in this process.
    unsafe {
        libc::sigaddset(&mut set, signal);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, ptr::null_mut());
        libc::raise(signal);
    }
}
