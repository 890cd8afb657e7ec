//! Which requests for IDs are served, and in what order, when there are more than the server can take.
//!
//! Batches wait in a line, where they use no memory, and are made one at a time. If all were made at
//! once they would share the layout's rate, and would all run out of time together.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use axum::body::Bytes;
use tickflake::Layout;
use tokio::sync::{Mutex, MutexGuard, OwnedSemaphorePermit, Semaphore};

use super::{
    answer::Refusal,
    query::{MAX_COUNT, Query},
};

/// The longest that a request may wait for all of its IDs. This also limits how long it can delay a
/// shutdown.
pub(super) const MAX_WAIT: Duration = Duration::from_secs(10);

/// A line holds this much work. It is under [`MAX_WAIT`], since a busy server misses some ticks.
const MAX_LINE: Duration = Duration::from_millis(9_500);

/// A batch that has used up a tick may sleep for about this long, since the runtime's timer is
/// coarse. So it gets fewer IDs a second from shorter ticks than the layout allows.
const BATCH_SLEEP: Duration = Duration::from_micros(2_500);

/// The memory for batches that are being made, or that clients have yet to read. It is a quarter of
/// the limit in the manual's manifest, which leaves the rest for connections and their sockets.
const MAX_UNREAD_MIB: usize = 32;

/// The answer with this many IDs is smaller than a connection's own buffers, so it is not counted.
pub(super) const FEW: usize = 100;

/// Likewise for a body of this many bytes.
const SMALL_BODY: usize = 2048;

/// What the most keys take while their IDs are made: each has a key, an ID and a place in the order.
const MAX_KEY_BYTES: usize = 3 * 8 * MAX_COUNT as usize;

pub(super) struct Admission {
    /// One for each gene, since each has a sequence of its own.
    lines: Vec<Line>,
    /// A request for at most this many IDs skips the line. They take a millisecond at most.
    quick: usize,
    part_len: usize,
    /// The most IDs that a line holds, and the most that a request with nobody ahead can get in time.
    max_shared: u64,
    max_alone: u64,
    per_second: f64,
    memory: Arc<Semaphore>,
}

#[derive(Default)]
struct Line {
    /// The IDs that its requests want. Only the server's one thread uses it.
    wanted: AtomicU64,
    /// It is granted in the order of asking.
    front: Mutex<()>,
}

/// A request's place in a line, which it leaves on drop.
struct Place<'a> {
    line: &'a Line,
    count: u64,
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.line.wanted.fetch_sub(self.count, Relaxed);
    }
}

/// The right to make a batch now.
pub(super) struct Turn<'a> {
    _front: Option<(Place<'a>, MutexGuard<'a, ()>)>,
    memory: Option<OwnedSemaphorePermit>,
}

impl Admission {
    /// For a generator that holds `nodes`, and may run `lead` ahead of the clock.
    pub(super) fn new(layout: Layout, nodes: u64, lead: Duration) -> Admission {
        let genes = layout.gene_count().unwrap_or(1);
        let per_second =
            (layout.max_ids_per_second() as f64 / genes as f64).max(1.0) * nodes as f64;
        let ids_in = |time: Duration| (per_second * time.as_secs_f64()) as u64;
        let share = layout.tick().div_duration_f64(BATCH_SLEEP).min(1.0);
        Admission {
            lines: (0..genes).map(|_| Line::default()).collect(),
            quick: ids_in(Duration::from_millis(1)).min(FEW as u64) as usize,
            part_len: ids_in(layout.tick() / 2).max(1) as usize,
            max_shared: ids_in(MAX_LINE.mul_f64(share)),
            max_alone: ids_in(lead.saturating_add(MAX_WAIT + layout.tick())),
            per_second: per_second * share,
            memory: Arc::new(Semaphore::new(MAX_UNREAD_MIB << 20)),
        }
    }

    /// How many IDs a batch may take before it yields. It is half a tick's, so that requests that skip
    /// the line find some left.
    pub(super) fn part_len(&self) -> usize {
        self.part_len
    }

    /// Waits for the request's turn, unless that would come too late.
    pub(super) async fn turn(&self, query: &Query) -> Result<Turn<'_>, Refusal> {
        if query.count() <= self.quick {
            return Ok(Turn { _front: None, memory: None });
        }
        let place = self.join(query)?;
        let front = place.line.front.lock().await;
        let memory = (query.count() > FEW).then(|| self.reserve(query.answer_len())).transpose()?;
        Ok(Turn { _front: Some((place, front)), memory })
    }

    /// The memory for a request's body, and for the keys in it. A key has at least two bytes there.
    pub(super) fn reserve_for_body(
        &self,
        len: usize,
    ) -> Result<Option<OwnedSemaphorePermit>, Refusal> {
        (len > SMALL_BODY).then(|| self.reserve(len + (12 * len).min(MAX_KEY_BYTES))).transpose()
    }

    /// The gene that a request wants the most IDs of, which decides how long it takes, and how many.
    fn fullest_gene(&self, query: &Query) -> (usize, u64) {
        let gene_of = |key: u64| (key % self.lines.len() as u64) as usize;
        match query {
            Query::Count { count, key } => (gene_of(key.unwrap_or(0)), *count as u64),
            Query::Keys(keys) => {
                let mut counts = vec![0; self.lines.len()];
                keys.iter().for_each(|&key| counts[gene_of(key)] += 1);
                counts.into_iter().enumerate().max_by_key(|&(_, count)| count).unwrap_or_default()
            }
        }
    }

    fn join(&self, query: &Query) -> Result<Place<'_>, Refusal> {
        let (gene, count) = self.fullest_gene(query);
        let line = &self.lines[gene];
        let ahead = line.wanted.load(Relaxed);
        let limit = if ahead == 0 { self.max_alone } else { self.max_shared };
        if ahead + count > limit {
            let refusal = overloaded(format!(
                "{count} IDs were requested with {ahead} ahead in the queue, but only {limit} can be \
                 issued within {MAX_WAIT:?}; request fewer, or retry later or on another replica"
            ));
            let until_empty = Duration::try_from_secs_f64(ahead as f64 / self.per_second);
            return Err(refusal.retry_in(until_empty.unwrap_or(MAX_WAIT).min(MAX_WAIT)));
        }
        line.wanted.fetch_add(count, Relaxed);
        Ok(Place { line, count })
    }

    /// This does not wait, because a client that is not reading may keep its memory for long.
    fn reserve(&self, bytes: usize) -> Result<OwnedSemaphorePermit, Refusal> {
        Arc::clone(&self.memory).try_acquire_many_owned(bytes as u32).map_err(|_| {
            overloaded(format!(
                "request bodies and unread responses have reached the limit of {MAX_UNREAD_MIB} MiB; \
                 request at most {FEW} IDs, or retry later or on another replica"
            ))
        })
    }
}

fn overloaded(message: String) -> Refusal {
    Refusal::unavailable("overloaded", message)
}

impl Turn<'_> {
    /// Lets the next request go. The memory stays reserved until the answer is sent or dropped.
    pub(super) fn finish(self, json: Vec<u8>) -> Bytes {
        match self.memory {
            Some(memory) => Bytes::from_owner(Unread { json, _memory: memory }),
            None => json.into(),
        }
    }
}

struct Unread {
    json: Vec<u8>,
    _memory: OwnedSemaphorePermit,
}

impl AsRef<[u8]> for Unread {
    fn as_ref(&self) -> &[u8] {
        &self.json
    }
}
