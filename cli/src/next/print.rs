//! Issuing IDs to standard output.

use std::io::{self, Write};

use tickflake::{Encoding, Error, ErrorKind, Generator, Id};

use super::signals;
use crate::{
    console::Progress,
    failure::Failure,
    input::{self, Input, Values},
};

/// A write of at most `PIPE_BUF` bytes reaches a pipe whole or not at all. So neither a kill nor
/// another writer can cut a line, which would leave what looks like another ID.
const ATOMIC_WRITE: usize = if cfg!(target_os = "linux") { 4096 } else { 512 };

/// The IDs in one write, at 20 digits and a newline each.
const LINES_PER_WRITE: usize = ATOMIC_WRITE / 21;

/// A batch about fills a pipe. Its writes come back to back, so the reader is woken less often.
const MAX_BATCH: u64 = 16 * LINES_PER_WRITE as u64;

/// A batch of mixed keys lasts as long as its fullest gene needs. In one of this many ticks, that
/// gene is only a little above the average.
const TICKS_PER_MIXED_BATCH: u64 = 64;
const MAX_MIXED_BATCH: u64 = 1 << 18;

/// The IDs to print. The first number is how many.
pub(super) enum Wanted {
    Plain(u64),
    ForKey(u64, u64),
    Roots(u64),
    /// `issued` has the IDs of the first keys already.
    ForKeys {
        keys: Vec<u64>,
        issued: Vec<Id>,
    },
}

impl Wanted {
    fn count(&self) -> u64 {
        match self {
            Wanted::Plain(count) | Wanted::ForKey(count, _) | Wanted::Roots(count) => *count,
            Wanted::ForKeys { keys, .. } => keys.len() as u64,
        }
    }

    fn batch_len(&self, generator: &Generator) -> u64 {
        let (layout, nodes) = (generator.layout(), generator.status().nodes().len() as u64);
        let per_second = layout.max_ids_per_second().saturating_mul(nodes);
        let len = match self {
            // At most 10 ms of IDs, so that output appears steadily even with a slow layout.
            Wanted::Plain(_) | Wanted::ForKey(..) => {
                (per_second / layout.gene_count().unwrap_or(1) / 100).min(MAX_BATCH)
            }
            Wanted::Roots(_) | Wanted::ForKeys { .. } => {
                let batch_ms = TICKS_PER_MIXED_BATCH * layout.tick().as_millis() as u64;
                (per_second.saturating_mul(batch_ms) / 1000).min(MAX_MIXED_BATCH)
            }
        };
        len.min(self.count()).max(1)
    }

    /// Fills `batch` with the IDs that follow the first `done`.
    fn fill(&self, generator: &Generator, done: u64, batch: &mut [Id]) -> Result<(), Error> {
        match self {
            Wanted::Plain(_) => generator.fill(batch),
            Wanted::ForKey(_, key) => generator.fill_for(*key, batch),
            Wanted::Roots(_) => {
                let keys = Vec::from_iter(batch.iter().map(|_| generator.root_key()));
                generator.fill_for_keys(&keys, batch)
            }
            Wanted::ForKeys { keys, issued } => {
                let keys = &keys[done as usize..][..batch.len()];
                let issued = issued.get(done as usize..).unwrap_or_default();
                let ready = issued.len().min(batch.len());
                batch[..ready].copy_from_slice(&issued[..ready]);
                generator.fill_for_keys(&keys[ready..], &mut batch[ready..])
            }
        }
    }
}

/// Only a signal closes the generator this early, and its watcher then ends the process.
pub(super) fn unless_closed<T>(outcome: Result<T, Error>) -> Result<T, Error> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::Closed => signals::await_the_end(),
        outcome => outcome,
    }
}

/// Prints the table on standard input, with one of the `requested` IDs added to each row.
pub(super) fn print_rows(
    generator: &Generator,
    requested: &Wanted,
    format: Encoding,
) -> Result<(), Failure> {
    let table = Input { args: &[], values: Values::Pasted, column: None, is_exact: true };
    table.add_id_column(None, &mut input::output(), |_| {
        let mut id = [Id::default()];
        unless_closed(requested.fill(generator, 0, &mut id)).map_err(input::abort_reading)?;
        Ok(id[0].encode(format).to_string())
    })
}

pub(super) fn ids(generator: &Generator, wanted: &Wanted, format: Encoding) -> Result<(), Failure> {
    let (count, batch_len) = (wanted.count(), wanted.batch_len(generator));
    let progress = Progress::new(Some(count));
    let mut out = io::stdout().lock();
    let mut batch = vec![Id::default(); batch_len as usize];
    let mut writes = vec![Vec::new(); batch.len().div_ceil(LINES_PER_WRITE)];
    let mut done = 0;
    while done < count {
        let batch = &mut batch[..(count - done).min(batch_len) as usize];
        if let Err(error) = wanted.fill(generator, done, batch) {
            drop(progress);
            return Ok(unless_closed(Err(error))?);
        }
        for (ids, text) in batch.chunks(LINES_PER_WRITE).zip(&mut writes) {
            for id in ids {
                text.extend_from_slice(id.encode(format).as_bytes());
                text.push(b'\n');
            }
        }
        for text in &mut writes {
            out.write_all(text)?;
            text.clear();
        }
        done += batch.len() as u64;
        progress.set(done);
    }
    Ok(out.flush()?)
}
