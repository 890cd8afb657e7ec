//! A bounded channel that a forked child can wait on.
//!
//! The standard library's channels park the thread. On macOS that uses a dispatch semaphore, which
//! crashes the child of a `fork`. A `Mutex` and a `Condvar` work everywhere.

use std::{
    collections::VecDeque,
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, mpsc::RecvTimeoutError},
    time::Duration,
};

pub(crate) struct Sender<T>(Arc<Shared<T>>);

pub(crate) struct Receiver<T>(Arc<Shared<T>>);

struct Shared<T> {
    capacity: usize,
    queue: Mutex<Queue<T>>,
    changed: Condvar,
}

struct Queue<T> {
    items: VecDeque<T>,
    has_sender: bool,
}

pub(crate) fn bounded<T>(capacity: usize) -> (Sender<T>, Receiver<T>) {
    let queue = Mutex::new(Queue { items: VecDeque::new(), has_sender: true });
    let shared = Arc::new(Shared { capacity, queue, changed: Condvar::new() });
    (Sender(Arc::clone(&shared)), Receiver(shared))
}

impl<T> Shared<T> {
    fn lock(&self) -> MutexGuard<'_, Queue<T>> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T> Sender<T> {
    /// Drops `item` if the channel is full.
    pub(crate) fn send(&self, item: T) {
        let mut queue = self.0.lock();
        if queue.items.len() < self.0.capacity {
            queue.items.push_back(item);
            self.0.changed.notify_one();
        }
    }
}

impl<T> Drop for Sender<T> {
    fn drop(&mut self) {
        self.0.lock().has_sender = false;
        self.0.changed.notify_one();
    }
}

impl<T> Receiver<T> {
    pub(crate) fn recv_timeout(&self, timeout: Duration) -> Result<T, RecvTimeoutError> {
        let is_pending = |queue: &mut Queue<T>| queue.items.is_empty() && queue.has_sender;
        let woken = self.0.changed.wait_timeout_while(self.0.lock(), timeout, is_pending);
        let (mut queue, _) = woken.unwrap_or_else(PoisonError::into_inner);
        queue.items.pop_front().ok_or(match queue.has_sender {
            true => RecvTimeoutError::Timeout,
            false => RecvTimeoutError::Disconnected,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_times_out_drops_what_does_not_fit_and_ends_with_its_sender() {
        let (sender, receiver) = bounded(2);
        assert_eq!(receiver.recv_timeout(Duration::ZERO), Err(RecvTimeoutError::Timeout));
        (1..=3).for_each(|item| sender.send(item));
        let next = || receiver.recv_timeout(Duration::MAX);
        assert_eq!([next(), next()], [Ok(1), Ok(2)]);

        std::thread::spawn(move || sender.send(4));
        assert_eq!([next(), next()], [Ok(4), Err(RecvTimeoutError::Disconnected)]);
    }
}
