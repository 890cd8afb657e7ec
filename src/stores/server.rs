//! What the stores on a server have in common, whichever protocol they speak.

use std::{thread, time::Duration};

use crate::error::{Error, Quoted, err};

pub(crate) const DEFAULT_TTL: Duration = Duration::from_secs(15);

/// How far a server's clock may fall below an earlier reading. `pool.lua` has its own copy.
pub(crate) const MARGIN: Duration = Duration::from_secs(1);

/// Refuses a name that is empty, which is usually an unset variable, or too long for a key.
pub(crate) fn check_name(what: &str, name: &str) -> Result<(), Error> {
    const MAX_BYTES: usize = 512;
    if (1..=MAX_BYTES).contains(&name.len()) {
        return Ok(());
    }
    Err(err!(InvalidConfig, "{} cannot name a {what}: use 1 to {MAX_BYTES} bytes", Quoted(name)))
}

/// Enough bits to tell one owner from all others.
pub(crate) fn random() -> Result<u128, Error> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes)
        .map_err(|error| err!(StoreUnavailable, "the system gives no random numbers: {error}"))?;
    Ok(u128::from_le_bytes(bytes))
}

/// Tries to `delete` a pool, and once more if only the margin after its last lease is in the way.
pub(crate) fn after_margin(mut delete: impl FnMut() -> Result<bool, Error>) -> Result<bool, Error> {
    let outcome = delete();
    match outcome.as_ref().err().and_then(Error::retry_after) {
        // Rounded up, for a clock that has whole seconds.
        Some(wait) if wait <= 2 * MARGIN => {
            thread::sleep(Duration::from_secs(wait.as_secs() + 1));
            delete()
        }
        _ => outcome,
    }
}
