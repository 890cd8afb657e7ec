//! The open connections, and which of them gives way when there are too many.

use std::{cell::Cell, collections::HashMap, rc::Rc, time::Duration};

use tokio::{
    task::{AbortHandle, Id, JoinSet},
    time::Instant,
};

/// When the server began waiting for a client. It is `None` while a handler runs, because handlers
/// have their own time limit.
pub(super) type WaitingSince = Rc<Cell<Option<Instant>>>;

/// Each connection's task.
#[derive(Default)]
pub(super) struct Seats {
    tasks: JoinSet<()>,
    taken: HashMap<Id, (WaitingSince, AbortHandle)>,
}

impl Seats {
    pub(super) fn len(&self) -> usize {
        self.taken.len()
    }

    pub(super) fn add<F>(&mut self, connection: impl FnOnce(WaitingSince) -> F)
    where
        F: Future<Output = ()> + 'static,
    {
        let since = Rc::new(Cell::new(Some(Instant::now())));
        let task = self.tasks.spawn_local(connection(Rc::clone(&since)));
        self.taken.insert(task.id(), (since, task));
    }

    /// Closes the connection that has kept the server waiting longest, if that is at least `idle`.
    /// Returns whether it did.
    pub(super) fn evict(&mut self, idle: Duration) -> bool {
        let waiting = self.taken.iter().filter_map(|(&id, (since, _))| Some((since.get()?, id)));
        let longest = waiting.min_by_key(|&(since, _)| since);
        let longest = longest.filter(|(since, _)| since.elapsed() >= idle);
        longest.and_then(|(_, id)| self.taken.remove(&id)).map(|(_, task)| task.abort()).is_some()
    }

    /// Waits until a connection has closed. `None` if none is open.
    pub(super) async fn closed(&mut self) -> Option<()> {
        let ended = self.tasks.join_next_with_id().await?;
        self.taken.remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
        Some(())
    }
}
