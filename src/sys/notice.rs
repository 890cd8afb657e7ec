//! Logging from a thread that must not block.
//!
//! The application's logger may block, as on a full pipe, and a renewal that waits for it loses its
//! lease. So a thread that renews has its messages written by another.

use std::{cell::RefCell, time::Duration};

use super::{
    JoinHandle,
    channel::{self, Sender},
};

/// How many messages may queue for a blocked logger. Later ones are dropped.
const QUEUE_CAPACITY: usize = 64;

/// Ample for a logger that works, and little to add to `close` for one that does not.
const FLUSH_TIMEOUT: Duration = Duration::from_millis(250);

type Job = Box<dyn FnOnce() + Send>;

enum Route {
    Direct,
    /// The first message starts the writer thread, since most threads never have one.
    Queued(Option<(Sender<Job>, Option<JoinHandle>)>),
}

thread_local! {
    static ROUTE: RefCell<Route> = const { RefCell::new(Route::Direct) };
}

/// From now on, this thread's messages never wait for the logger.
pub(crate) fn start_queueing() {
    ROUTE.set(Route::Queued(None));
}

/// Waits until this thread's messages are written and the writer has ended, unless the logger blocks.
pub(crate) fn finish_queueing() {
    let Route::Queued(Some((queue, writer))) = ROUTE.replace(Route::Queued(None)) else { return };
    let (sender, flushed) = channel::bounded(1);
    queue.send(Box::new(move || sender.send(())));
    drop(queue);
    if flushed.recv_timeout(FLUSH_TIMEOUT).is_ok() {
        writer.into_iter().for_each(JoinHandle::join);
    }
}

pub(crate) fn send(level: log::Level, target: &'static str, message: String) {
    if level > log::max_level() {
        return;
    }
    let mut job: Option<Job> =
        Some(Box::new(move || log::log!(target: target, level, "{message}")));
    // This fails only while the thread's locals are being destroyed.
    let _ = ROUTE.try_with(|route| {
        if let Route::Queued(writer) = &mut *route.borrow_mut()
            && let Some(job) = job.take()
        {
            writer.get_or_insert_with(start_writer).0.send(job);
        }
    });
    if let Some(job) = job {
        job();
    }
}

/// The thread ends when the sender is dropped. If it cannot start, messages are dropped.
fn start_writer() -> (Sender<Job>, Option<JoinHandle>) {
    let (queue, jobs) = channel::bounded::<Job>(QUEUE_CAPACITY);
    let write_messages = move || {
        while let Ok(job) = jobs.recv_timeout(Duration::MAX) {
            job();
        }
    };
    (queue, super::spawn(c"tickflake-log", write_messages).ok())
}

/// Like `log::warn!`, but it does not block a thread that has called [`start_queueing`].
macro_rules! warning {
    ($($message:tt)+) => {
        $crate::sys::notice::send(log::Level::Warn, module_path!(), format!($($message)+))
    };
}
pub(crate) use warning as warn;
