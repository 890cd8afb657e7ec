//! The messages of pools on a server, which are the same for Redis and for a backend.
//!
//! `store` is what the sentence calls the server.

use std::{collections::BTreeSet, fmt::Display, time::Duration};

use super::{choice::Refusal, main_pool::explain_layout_mismatch, server::MARGIN};
use crate::{
    error::{Error, ErrorKind, Quoted, err},
    layout::Layout,
    lease::LeaseRequest,
    sys::notice,
    time::Human,
};

/// How long to look for a pool's siblings, which are only a hint in a message.
pub(crate) const SIBLINGS_TIMEOUT: Duration = Duration::from_millis(250);

/// A clause that names the pools besides `own`. It is empty if there are none.
pub(crate) fn siblings(names: impl IntoIterator<Item = String>, own: &str) -> String {
    const SHOWN: usize = 10;
    let names: BTreeSet<_> = names.into_iter().filter(|name| name != own).collect();
    let shown = Vec::from_iter(names.iter().take(SHOWN).map(|name| Quoted(name).to_string()));
    match names.len() {
        0 => String::new(),
        1..=SHOWN => format!(" (which has {})", shown.join(", ")),
        all => format!(" (which has {} and {} more)", shown.join(", "), all - SHOWN),
    }
}

pub(crate) fn warn_of_forgotten_lease(pool: &impl Display, likely_cause: &str) {
    notice::warn!(
        "{pool} has forgotten a lease, probably because {likely_cause}. New claims now wait for \
         one ttl, but IDs may already have been repeated: check those issued since then"
    );
}

pub(crate) fn missing(store: &str, siblings: &str) -> Error {
    err!(
        PoolMissing,
        "it does not exist in {store}{siblings}, and `must_exist` is set; check `pool` and the \
         URL, or run `tickflake pool create`"
    )
}

/// Names the first setting in which a pool differs from the caller. The pool's layout is text, since
/// a later release may have written it.
pub fn mismatch((spec, pool_ttl): (&str, Duration), (layout, ttl): (Layout, Duration)) -> Error {
    if spec.parse().ok() != Some(layout) {
        return explain_layout_mismatch(spec, layout);
    }
    let (expected, actual) = (Human(pool_ttl), Human(ttl));
    err!(
        PoolMismatch,
        "the pool's `ttl` is {expected:#}, not {actual:#}; set `ttl` (--ttl or TICKFLAKE_TTL) to \
         {expected:#}"
    )
}

pub(crate) fn lost() -> Error {
    err!(LeaseLost, "the lease was not renewed in time")
}

pub(crate) fn taken() -> Error {
    err!(
        LeaseLost,
        "the store lost the record of this lease, and leased the node to another client"
    )
}

pub(crate) fn twin() -> Error {
    err!(
        LeaseLost,
        "a cloned process, restored from a memory snapshot, has renewed this lease, so both may \
         have issued the same IDs; close the generator before taking a snapshot"
    )
}

/// A server, as the messages about its pool speak of it.
pub(super) struct Server<'a> {
    pub(super) name: &'a str,
    /// How to remove the pool by hand.
    pub(super) remove: &'a str,
    pub(super) ttl: Duration,
}

impl Server<'_> {
    /// Why a claim got no node, when the server's clock read `server_ms` and this host's `now_ms`.
    pub(super) fn refusal(
        &self,
        refusal: Refusal,
        terms: &LeaseRequest,
        server_ms: u64,
        now_ms: u64,
    ) -> Error {
        let until = |unix_ms: u64| Duration::from_millis(unix_ms.saturating_sub(server_ms));
        let latest_ms = now_ms + terms.lead_ms;
        let (usual, until_ms) = match refusal {
            Refusal::Held { end_ms } => (terms.no_free_node(), end_ms),
            Refusal::Waiting { floor_ms } => (self.after_loss(until(floor_ms)), floor_ms),
            Refusal::Early { node, start_ms } => {
                // By this clock or by the server's, whichever is in the way.
                let by_server_ms = server_ms.saturating_sub(terms.lead_ms);
                let now_ms = if start_ms > latest_ms { now_ms } else { by_server_ms };
                (terms.not_started(node, start_ms, now_ms), start_ms)
            }
        };
        let skew = Duration::from_millis(server_ms.saturating_sub(latest_ms));
        self.or_clock(usual, until(until_ms), skew)
    }

    fn after_loss(&self, wait: Duration) -> Error {
        err!(
            LeaseNotStarted,
            "IDs start or resume in {}. When it is new, or after a restart, failover or reset of \
             {}, a pool waits for its `ttl` ({}) plus {}, so that all earlier leases expire",
            Human(wait),
            self.name,
            Human(self.ttl),
            Human(MARGIN)
        )
        .retry_in(wait)
    }

    /// Returns `usual`, unless only a wrong clock can explain it. Then it blames that clock.
    ///
    /// The obstacle lasts for `wait` more. The server's clock is `skew` ahead of the latest time that
    /// the caller can put in an ID.
    pub(super) fn or_clock(&self, usual: Error, wait: Duration, skew: Duration) -> Error {
        let Server { name, remove, ttl } = *self;
        // A running member may have a lease that reaches far ahead, so it has to stop first.
        let remedy = format!(
            "stop every client and then {remove}, which is safe unless a client's clock was ahead too"
        );
        let (kind, retry) = (usual.kind(), usual.retry_after().unwrap_or_default());
        if wait > ttl + 2 * MARGIN {
            let wait = wait.max(retry);
            let cause = format_args!("{name}'s clock has gone back since the pool was written");
            let message = format!("{cause}; wait {}, or {remedy}", Human(wait));
            Error::new(kind, message).retry_in(wait)
        } else if kind == ErrorKind::LeaseNotStarted && skew > ttl + MARGIN {
            err!(
                LeaseNotStarted,
                "{name}'s clock is {} ahead of this host's, and so is every lease that it grants; \
                 correct the wrong clock. If that is {name}'s, {remedy}",
                Human(skew)
            )
            .retry_in(retry.max(skew))
        } else {
            usual
        }
    }
}
