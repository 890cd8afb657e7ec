//! What the SQL backends share.

use std::{
    error::Error as StdError,
    fmt::Display,
    sync::Arc,
    time::{Duration, Instant},
};

use crate::{Error, error::err, sys::fork::ForkSafe, time::Human};

pub(crate) const DEFAULT_TABLE: &str = "tickflake_pools";

pub(crate) const IF_SILENT: &str =
    "; it is down or overloaded, or another session has locked the pools' table or its rows";

/// A dump drops a table and then creates it, and would fail if a member did so in between.
const PAUSE_AFTER_DROP: Duration = Duration::from_secs(2);

/// From when a missing table may be made, or `None` if it was there at the last read. Clones share it.
#[derive(Clone, Debug)]
pub(crate) struct Creation(Arc<ForkSafe<Option<Instant>>>);

impl Creation {
    pub(crate) fn new() -> Creation {
        Creation(Arc::new(ForkSafe::new(Some(Instant::now()))))
    }

    pub(crate) fn note_table(&self) {
        self.0.with(|from| *from = None);
    }

    /// Fails if `table` has only just been dropped.
    pub(crate) fn check_due(&self, server: &impl Display, table: &str) -> Result<(), Error> {
        let now = Instant::now();
        let due = self.0.with(|from| *from.get_or_insert(now + PAUSE_AFTER_DROP));
        if now < due {
            let error = err!(
                StoreUnavailable,
                "on {server}, {table} has been dropped; it is created again in {}, unless it is \
                 restored first",
                Human(due - now)
            );
            return Err(error.retry_in(due - now));
        }
        Ok(())
    }
}

/// The outer layers of a client's error only repeat this, or say which step failed.
pub(crate) fn root_cause<'a>(
    mut error: &'a (dyn StdError + 'static),
) -> &'a (dyn StdError + 'static) {
    while let Some(deeper) = error.source() {
        error = deeper;
    }
    error
}
