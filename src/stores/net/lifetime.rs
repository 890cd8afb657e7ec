//! When a connection is due to be replaced.
//!
//! A connection stays with the server that it reached, even after the server's name has moved to a
//! new primary. Replacing it now and then is how a member follows.

use std::time::{Duration, Instant};

use crate::{error::Error, sys::notice, time::jitter};

/// With the next renewal after it, that is within a minute for any ttl up to 75 s.
const LONGEST: Duration = Duration::from_secs(45);

/// How soon a replacement that failed is tried again.
const RETRY: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub(crate) struct Lifetime {
    end: Instant,
    has_warned: bool,
    took_to_open: Duration,
}

impl Lifetime {
    /// Of random length, so that members that started together do not reconnect together.
    pub(crate) fn begin(took_to_open: Duration) -> Lifetime {
        Lifetime { end: Instant::now() + jitter(LONGEST), has_warned: false, took_to_open }
    }

    /// How long opening the replacement may take, when the call that waits for it has `time_left`.
    /// Half is kept for that call, unless the server is so far away that half cannot be enough.
    pub(crate) fn time_to_replace(&self, time_left: Duration) -> Duration {
        (time_left / 2).max(2 * self.took_to_open).min(time_left)
    }

    pub(crate) fn is_over(&self) -> bool {
        Instant::now() >= self.end
    }

    /// Keeps a connection that could not be replaced. A password that has expired since, or a
    /// name server that is down, should not stop a generator whose connection works.
    pub(crate) fn extend(&mut self, cause: &Error) {
        self.end = Instant::now() + RETRY;
        if !std::mem::replace(&mut self.has_warned, true) {
            notice::warn!(
                "cannot open a new connection, so this client keeps its old one and cannot follow \
                 the store to a new address; retrying every {RETRY:?}: {cause}"
            );
        }
    }
}
