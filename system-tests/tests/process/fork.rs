//! A generator that a forked child inherits.

use std::{fs, panic};

use tickflake::{ErrorKind, Generator, Id, Layout};

use crate::worker::*;

pub(crate) fn a_child_gets_errors_and_leaves_the_lease_alone() {
    let dir = tempfile::tempdir().unwrap();
    for (clock, dir) in [("system", None), ("ticker", None), ("system", Some(dir.path()))] {
        let mut command = command(&format!("node=1 timeout=100 clock={clock}"), dir);
        let mut parent = Worker::ready(&mut command);
        let mut ids = parent.ask(10).unwrap();
        assert_eq!(parent.ask("fork"), Ok(vec![0]), "the child's checks failed");

        if dir.is_some() {
            assert_error(Worker::spawn(&mut command).reply(), "no_free_node", "");
        }
        ids.extend(parent.ask(10).unwrap());
        assert_increasing(&ids);
    }
}

/// Runs in the worker. Forks in the middle of a tick, and returns the child's wait status.
pub(crate) fn fork_with(ids: &Generator) -> Vec<u64> {
    // With ticks this long, the child still has the parent's tick and block to tempt it.
    let slow: Layout = "time:40,node:2,sequence:12,epoch=0,tick=200ms".parse().unwrap();
    let builder = Generator::builder().clock(tickflake::TickerClock::new());
    let mut local = builder.clone().layout(slow).node(0).build().unwrap().local();
    // Enough to make it busy, so that the child also inherits a published time.
    assert!((0..1000).map(|_| local.next_id().unwrap()).is_sorted());
    let dropped_in_child = builder.clone().layout(slow).node(0).build().unwrap();

    let in_child = move || {
        let forked = |result: Result<Id, tickflake::Error>| {
            assert_eq!(result.unwrap_err().kind(), ErrorKind::Forked);
        };
        forked(local.next_id());
        forked(dropped_in_child.try_next_id());
        forked(ids.next_id());
        assert!(!ids.status().is_ready());
        ids.close().unwrap();
        drop((local, dropped_in_child));

        // A new generator works, and has a ticker of its own.
        let fresh = builder.node(2).build().unwrap();
        assert_eq!(fs::read_dir("/proc/self/task").unwrap().count(), 2);
        let first = (0..20_000).map(|_| fresh.next_id().unwrap().get()).max().unwrap();
        assert!((0..1000).any(|_| {
            sleep_ms(5);
            time_of(fresh.next_id().unwrap().get()) > time_of(first)
        }));
        forked(ids.next_id());
    };

    vec![in_fork(in_child)]
}

pub(crate) fn children_of_one_parent_have_seeds_of_their_own() {
    let starts = Worker::ready(&mut command("node=1", None)).ask("siblings").unwrap();
    assert_eq!(starts.len(), 3);
    assert!(starts[0] != starts[1] && starts[1] != starts[2], "{starts:?}");
}

/// Runs in the worker. Returns the first ID of each of three children. They have one node, in
/// separate directories, and the tick is long enough for them to share it.
pub(crate) fn starts_of_siblings() -> Vec<u64> {
    let layout: Layout = "time:33,node:1,sequence:29,epoch=0,tick=1s".parse().unwrap();
    let dir = tempfile::tempdir().unwrap();
    let first_id = |child: u8| {
        let path = dir.path().join(child.to_string());
        let in_child = || {
            let store = tickflake::FileStore::new(path.with_extension("store"));
            let builder = Generator::builder().layout(layout).node(0);
            let ids = builder.store(store).build().unwrap();
            fs::write(&path, ids.next_id().unwrap().to_string()).unwrap();
        };
        assert_eq!(in_fork(in_child), 0);
        fs::read_to_string(path).unwrap().parse().unwrap()
    };
    (0..3).map(first_id).collect()
}

/// Runs `work` in a child that is killed if it hangs, and returns its wait status.
#[allow(unsafe_code)]
pub(crate) fn in_fork(work: impl FnOnce()) -> u64 {
    // SAFETY: the other threads run only the library, and glibc's allocator survives a fork. The
    // child leaves through `_exit`, and the status pointer is to a live value.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(60);
            libc::_exit(panic::catch_unwind(panic::AssertUnwindSafe(work)).is_err().into());
        }
        let mut status = -1;
        assert_eq!(libc::waitpid(child, &mut status, 0), child);
        status as u64
    }
}
