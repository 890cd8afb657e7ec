//! The calls that wait on tokio's timer.
//!
//! A call for one ID takes it in the poll that completes the call, so dropping the call loses nothing.

use std::time::Duration;

use tokio::{task::coop::consume_budget, time::sleep};

use super::{Generator, GeneratorBuilder, builder::Pending, issue::IdRange, retry::WaitMode};
use crate::{error::Error, id::Id, sys::sync::Instant};

mod queue;

pub(super) use queue::WaitQueue;

/// One ID in this many consumes a unit of the task's budget. tokio then has a loop that never waits
/// yield once in 8,192 IDs at most, whereas a unit for each ID would cost more than the ID.
const IDS_PER_BUDGET_UNIT: u64 = 64;

/// How long to sleep between polls of the renewal thread: longer as the wait goes on.
fn compute_poll_interval(waited: Duration) -> Duration {
    (waited / 4).clamp(Duration::from_millis(1), Duration::from_millis(100))
}

impl Generator {
    /// Like [`next_id`](Generator::next_id), but it waits without blocking the thread.
    ///
    /// Calls that have to wait are served in order, in one queue for each gene. A loop of calls that
    /// never have to wait still yields to other tasks. It is safe to cancel: a dropped call has
    /// consumed no ID.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<(), tickflake::Error> {
    /// let ids = tickflake::Generator::builder().node(7).build_async().await?;
    /// assert!(ids.next_id_async().await? < ids.next_id_async().await?);
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Errors
    ///
    /// As for `next_id`. Its timeouts count from the last time that the call's queue moved.
    ///
    /// # Panics
    ///
    /// If the call has to wait, and is made outside a runtime that has its timer enabled.
    #[inline(always)]
    pub fn next_id_async(&self) -> impl Future<Output = Result<Id, Error>> {
        self.issue_id_async(None)
    }

    /// Like [`next_id_for`](Generator::next_id_for), but it waits as
    /// [`next_id_async`](Generator::next_id_async) does.
    ///
    /// # Errors
    ///
    /// As for `next_id_for`.
    ///
    /// # Panics
    ///
    /// As for `next_id_async`.
    #[inline(always)]
    pub fn next_id_for_async(&self, key: u64) -> impl Future<Output = Result<Id, Error>> {
        self.issue_id_async(Some(key))
    }

    /// Like [`fill`](Generator::fill), but it waits as [`next_id_async`](Generator::next_id_async)
    /// does. If it is dropped, the IDs that it has taken are never issued again.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<(), tickflake::Error> {
    /// # let ids = tickflake::Generator::builder().node(7).build_async().await?;
    /// let mut batch = vec![tickflake::Id::default(); 10_000];
    /// ids.fill_async(&mut batch).await?;
    /// assert!(batch.is_sorted());
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Errors
    ///
    /// As for `fill`.
    ///
    /// # Panics
    ///
    /// As for `next_id_async`.
    pub async fn fill_async(&self, buffer: &mut [Id]) -> Result<(), Error> {
        self.fill_buffer_async(None, buffer).await
    }

    /// Like [`fill_for`](Generator::fill_for), but it waits as
    /// [`fill_async`](Generator::fill_async) does.
    ///
    /// # Errors
    ///
    /// As for `fill_for`.
    ///
    /// # Panics
    ///
    /// As for [`next_id_async`](Generator::next_id_async).
    pub async fn fill_for_async(&self, key: u64, buffer: &mut [Id]) -> Result<(), Error> {
        self.fill_buffer_async(Some(key), buffer).await
    }

    /// Like [`close`](Generator::close), but it waits for the store without blocking the thread.
    ///
    /// The generator is closed when the future is first polled. If the future is dropped after
    /// that, the renewal thread still releases the nodes.
    ///
    /// # Errors
    ///
    /// As for `close`.
    ///
    /// # Panics
    ///
    /// As for [`next_id_async`](Generator::next_id_async).
    pub async fn close_async(&self) -> Result<(), Error> {
        let start = Instant::now();
        let Some(control) = self.0.start_closing() else { return Ok(()) };
        while control.is_release_pending(&start) {
            sleep(compute_poll_interval(start.elapsed())).await;
        }
        control.wait_for_release(&start)
    }

    #[inline(always)]
    async fn issue_id_async(&self, key: Option<u64>) -> Result<Id, Error> {
        let inner = &*self.0;
        let budget_mask = (IDS_PER_BUDGET_UNIT - 1).wrapping_mul(inner.transition.sequence_unit);
        if let Some(id) = inner.try_increment(key, inner.wrap_mask & budget_mask) {
            return Ok(id);
        }
        std::hint::cold_path();
        consume_budget().await;
        if let Some(id) = inner.try_increment(key, inner.wrap_mask) {
            return Ok(id);
        }
        if self.get_queue(key).is_empty()
            && let Some(id) = inner.try_start_tick(key)
        {
            return Ok(id);
        }
        // Boxed, so that the futures of the calls that never come here are small.
        Ok(Id::new(Box::pin(self.reserve_range_async(key, 1)).await?.first_id))
    }

    async fn fill_buffer_async(
        &self,
        key: Option<u64>,
        mut buffer: &mut [Id],
    ) -> Result<(), Error> {
        self.0.get_last_id(key)?;
        while !buffer.is_empty() {
            consume_budget().await;
            let range = self.reserve_range_async(key, buffer.len() as u64).await?;
            buffer = range.write_ids(buffer, self.0.transition.sequence_unit);
        }
        Ok(())
    }

    /// Takes from 1 to `count` IDs.
    async fn reserve_range_async(&self, key: Option<u64>, count: u64) -> Result<IdRange, Error> {
        let (inner, queue) = (&*self.0, self.get_queue(key));
        // A closed generator fails at once. A forked child must not wait for its parent's tasks.
        if !inner.state.is_open() {
            return inner.reserve_range(key, count, WaitMode::Never);
        }
        if queue.is_empty()
            && let Ok(range) =
                inner.try_reserve_range(inner.get_last_id(key)?, key, count, WaitMode::Bounded)
        {
            return Ok(range);
        }
        queue.reserve_range(inner, key, count).await
    }

    fn get_queue(&self, key: Option<u64>) -> &WaitQueue {
        let queues = &self.0.wait_queues;
        &queues[key.unwrap_or(0) as usize & (queues.len() - 1)]
    }
}

impl GeneratorBuilder {
    /// Like [`build`](GeneratorBuilder::build), but it waits without blocking the thread.
    ///
    /// It is safe to cancel: the renewal thread releases whatever was claimed.
    ///
    /// With a store, dropping the last clone blocks until the store answers, so call
    /// [`close_async`](Generator::close_async) first.
    ///
    /// # Errors
    ///
    /// As for `build`.
    ///
    /// # Panics
    ///
    /// If it is called outside a runtime that has its timer enabled.
    pub async fn build_async(self) -> Result<Generator, Error> {
        let (mut startup, start) = (self.start()?, Instant::now());
        while let Some(pending) = startup.poll()? {
            sleep(match pending {
                Pending::Clock(delay) => delay,
                Pending::Round { .. } => compute_poll_interval(start.elapsed()),
            })
            .await;
        }
        Ok(startup.finish())
    }
}
