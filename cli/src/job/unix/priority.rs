//! Getting the watchdog scheduled on time, when hundreds of busy processes share its CPU.

use std::{env, mem};

use nix::libc;

/// The shortest time slice that Linux accepts.
const TIME_SLICE_NS: u64 = 100_000;

/// Gives the calling thread real-time priority, which needs `CAP_SYS_NICE`. Without that it asks
/// for a short time slice, which makes Linux 6.12 and later run it sooner after it wakes.
#[allow(unsafe_code)]
pub(super) fn reduce_scheduling_latency() {
    // systemd's `SystemCallFilter=~@resources` answers `sched_setattr` by killing the process.
    // SAFETY: this option takes no pointers.
    if env::var_os("INVOCATION_ID").is_some() && unsafe { libc::prctl(libc::PR_GET_SECCOMP) } != 0 {
        return;
    }
    let time_shared = libc::sched_attr {
        size: mem::size_of::<libc::sched_attr>() as u32,
        sched_policy: libc::SCHED_OTHER as u32,
        // Threads that start later keep the default policy.
        sched_flags: libc::SCHED_FLAG_RESET_ON_FORK as u64,
        sched_nice: rustix::process::getpriority_process(None).unwrap_or_default(),
        sched_priority: 0,
        sched_runtime: TIME_SLICE_NS,
        sched_deadline: 0,
        sched_period: 0,
    };
    let real_time = libc::sched_attr {
        sched_policy: libc::SCHED_FIFO as u32,
        sched_priority: 1,
        ..time_shared
    };
    for attributes in [real_time, time_shared] {
        // SAFETY: the pointer is valid for the `size` bytes that the kernel reads.
        if unsafe { libc::syscall(libc::SYS_sched_setattr, 0, &raw const attributes, 0) } == 0 {
            return;
        }
    }
}
