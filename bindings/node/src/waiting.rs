//! Waiting for the next tick. A single call blocks the event loop, so it goes before any batch.

use std::{
    sync::{Arc, Mutex},
    thread,
};

use tickflake::{Error, Generator, Id};

thread_local! {
    /// Held while this thread waits for one ID. Its batches would otherwise take all of each new
    /// tick, whenever their threads woke first.
    static RIGHT_OF_WAY: Arc<Mutex<()>> = Arc::default();
}

#[inline(always)]
pub(crate) fn try_one(ids: &Generator, key: Option<u64>) -> Result<Id, Error> {
    match key {
        None => ids.try_next_id(),
        Some(key) => ids.try_next_id_for(key),
    }
}

/// The library's `next_id` would wait longer for a clock or a lease than an event loop can.
#[cold]
pub(crate) fn within_a_tick(ids: &Generator, key: Option<u64>) -> Result<Id, Error> {
    let right_of_way = RIGHT_OF_WAY.with(Arc::clone);
    let _held = right_of_way.lock();
    // Only the sleeps that it asks for count, so a pause of the process does not fail the call.
    let mut left = ids.layout().tick();
    loop {
        let error = match try_one(ids, key) {
            Ok(id) => return Ok(id),
            Err(error) => error,
        };
        let wait = error.retry_after().filter(|&wait| !wait.is_zero() && wait <= left);
        let wait = wait.ok_or(error)?;
        left -= wait;
        thread::sleep(wait);
    }
}

/// Fills a batch on another thread, in pieces, and gives way before each.
pub(crate) struct Batcher {
    ids: Generator,
    /// Half of a tick's IDs, so that a piece that is under way leaves some of the next tick.
    piece: usize,
    right_of_way: Arc<Mutex<()>>,
}

impl Batcher {
    /// It gives way to the thread that makes it.
    pub(crate) fn new(ids: Generator) -> Batcher {
        let width =
            ids.layout().fields().find(|&(name, _)| name == "sequence").map_or(0, |field| field.1);
        let piece = 1 << width.saturating_sub(1).min(usize::BITS - 1);
        Batcher { ids, piece, right_of_way: RIGHT_OF_WAY.with(Arc::clone) }
    }

    pub(crate) fn fill(&self, key: Option<u64>, buffer: &mut [Id]) -> Result<(), Error> {
        buffer.chunks_mut(self.piece).try_for_each(|piece| {
            drop(self.right_of_way.lock());
            match key {
                None => self.ids.fill(piece),
                Some(key) => self.ids.fill_for(key, piece),
            }
        })
    }

    /// The genes take turns, so that no gene's share of a tick goes unused while another waits.
    pub(crate) fn fill_for_keys(&self, keys: &[u64], buffer: &mut [Id]) -> Result<(), Error> {
        let genes = self.ids.layout().gene_count().unwrap_or(1);
        let mut places = vec![Vec::new(); genes as usize];
        for (at, key) in keys.iter().enumerate() {
            places[(key % genes) as usize].push(at);
        }
        let mut queues: Vec<_> = places.iter().map(|places| places.chunks(self.piece)).collect();
        let mut taken = Vec::new();
        while !queues.is_empty() {
            for piece in queues.iter_mut().filter_map(Iterator::next) {
                taken.resize(piece.len(), Id::default());
                self.fill(Some(keys[piece[0]]), &mut taken)?;
                piece.iter().zip(&taken).for_each(|(&at, &id)| buffer[at] = id);
            }
            queues.retain(|queue| queue.len() > 0);
        }
        Ok(())
    }
}
