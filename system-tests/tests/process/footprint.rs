//! What a generator costs its process besides time.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    cell::Cell,
    fs,
};

use tickflake::{Encoding, Generator, Id};

use crate::worker::*;

pub(crate) fn an_idle_generator_never_wakes() {
    for (clock, threads) in [("system", 1), ("ticker", 2)] {
        let mut worker = Worker::ready(&mut command(&format!("node=1 clock={clock}"), None));
        // Twice, since the ticker must park again after it is woken.
        for _ in 0..2 {
            worker.ask(20_000).unwrap();
            let settled = (0..40).any(|_| {
                let before = context_switches(worker.pid());
                sleep_ms(300);
                before.len() == threads && before == context_switches(worker.pid())
            });
            assert!(settled, "{clock}: {:?}", context_switches(worker.pid()));
        }
    }
}

pub(crate) fn a_quiet_generator_wakes_no_thread_and_a_busy_one_does() {
    let mut worker = Worker::ready(&mut command("node=1 clock=ticker", None));
    let pid = worker.pid();
    let of_ticker = || context_switches(pid).remove(1);
    let task = fs::read_dir(format!("/proc/{pid}/task")).unwrap().nth(1).unwrap();
    let stat = task.unwrap().path().join("stat");
    testkit::wait_until("the thread has parked", || {
        let before = of_ticker();
        sleep_ms(50);
        fs::read_to_string(&stat).unwrap().contains("ticke) S") && before == of_ticker()
    });

    let parked = of_ticker();
    for _ in 0..50 {
        worker.ask(200).unwrap();
        sleep_ms(2);
    }
    assert_eq!(of_ticker(), parked);
    testkit::wait_until("a burst wakes it", || worker.ask(20_000).is_ok() && of_ticker() != parked);
}

pub(crate) fn a_process_that_cannot_start_a_thread_still_issues() {
    let mut worker = Worker::ready(&mut command("node=1 clock=ticker threads=none", None));
    assert_eq!(context_switches(worker.pid()).len(), 1, "it has started one");
    let mut ids = Vec::new();
    for _ in 0..3 {
        let before = wall_ms();
        let burst = worker.ask(5_000).unwrap();
        assert!(time_of(burst[0]) >= before);
        ids.extend(burst);
        sleep_ms(2);
    }
    assert_increasing(&ids);
}

/// Runs in the worker. It limits the address space, since a limit on threads would not bind root.
#[allow(unsafe_code)]
pub(crate) fn leave_no_room_for_a_thread() {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let size = status.lines().find_map(|line| line.strip_prefix("VmSize:")).unwrap();
    let kibibytes: u64 = size.trim_end_matches("kB").trim().parse().unwrap();
    // A thread's stack takes 2 MiB.
    let bytes = (kibibytes + 1536) * 1024;
    let limit = libc::rlimit { rlim_cur: bytes, rlim_max: bytes };
    // SAFETY: the pointer is to a live value.
    assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_AS, &limit) }, 0);
}

pub(crate) fn no_thread_is_left_after_close() {
    let directory = tempfile::tempdir().unwrap();
    for (store, thread_count) in [(None, 2), (Some(directory.path()), 4)] {
        let mut worker = Worker::ready(&mut command("node=1 clock=ticker", store));
        worker.ask(20_000).unwrap();
        assert_eq!(context_switches(worker.pid()).len(), thread_count);
        worker.ask("close").unwrap();
        // A thread stays in /proc for a moment after it has been joined.
        testkit::wait_until("only the main thread is left", || {
            context_switches(worker.pid()).len() == 1
        });
    }
}

pub(crate) fn no_thread_takes_a_signal_that_the_program_waits_for() {
    let directory = tempfile::tempdir().unwrap();
    let mut worker = Worker::ready(&mut command("clock=ticker", Some(directory.path())));
    assert_eq!(context_switches(worker.pid()).len(), 4, "the ticker, renewal and log threads");
    assert_eq!(worker.ask("sigwait"), Ok(vec![libc::SIGTERM as u64]));
}

/// Runs in the worker. The signal kills the process if any of its threads has it unblocked.
#[allow(unsafe_code)]
pub(crate) fn raise_and_wait_for_sigterm() -> u64 {
    let mut signal = 0;
    // SAFETY: all zeros are a valid `sigset_t`, and each pointer is to a live value.
    unsafe {
        let mut signals = std::mem::zeroed();
        libc::sigaddset(&mut signals, libc::SIGTERM);
        libc::pthread_sigmask(libc::SIG_BLOCK, &signals, std::ptr::null_mut());
        libc::kill(libc::getpid(), libc::SIGTERM);
        libc::sigwait(&signals, &mut signal);
    }
    signal as u64
}

/// The counters of each thread of a process.
fn context_switches(pid: u32) -> Vec<String> {
    let tasks = fs::read_dir(format!("/proc/{pid}/task")).unwrap();
    let statuses = tasks.flat_map(|task| fs::read_to_string(task?.path().join("status")));
    statuses
        .map(|status| status.lines().filter(|l| l.contains("ctxt_switches")).collect())
        .collect()
}

pub(crate) fn issuing_allocates_nothing() {
    let dir = tempfile::tempdir().unwrap();
    for (clock, dir) in [("system", None), ("ticker", None), ("system", Some(dir.path()))] {
        let mut worker = Worker::ready(&mut command(&format!("node=1 clock={clock}"), dir));
        assert_eq!(worker.ask("allocations"), Ok(vec![0]), "{clock}");
    }
}

/// Runs in the worker, over many ticks and through the waits between them.
pub(crate) fn allocations_while_issuing(ids: &Generator) -> Vec<u64> {
    let (mut local, mut batch) = (ids.local(), vec![Id::default(); 50_000]);
    let before = ALLOCATIONS.get();
    ids.fill(&mut batch).unwrap();
    for _ in 0..50_000 {
        assert_ne!(ids.next_id().unwrap(), local.next_id().unwrap());
    }
    assert_eq!(batch[0].encode(Encoding::Base62).len(), 11);
    let made = ALLOCATIONS.get() - before;
    vec![made]
}

thread_local!(static ALLOCATIONS: Cell<u64> = const { Cell::new(0) });

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[allow(unsafe_code)]
// SAFETY: both methods pass their arguments on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: as above.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}
