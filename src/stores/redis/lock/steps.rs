//! The requests that run the steps of `lock.lua`.

use std::time::Duration;

use redis::Cmd;

use super::{Lock, Ticket};
use crate::{error::Error, stores::redis::client::unexpected_reply, time::millis};

// When Redis's memory is full, nobody new gets the lock, but `allow-oom` lets its holder renew and
// release it.
const FOR_NEWCOMERS: &str = concat!("#!lua\n", include_str!("lock.lua"));
const FOR_HOLDERS: &str = concat!("#!lua flags=allow-oom\n", include_str!("lock.lua"));

/// What came of asking for the lock.
pub(super) enum Attempt {
    /// The ticket has the fencing token.
    Granted,
    /// `left_ms` is negative if the holder's key never expires.
    Held { left_ms: i64 },
    /// The server has just started, and grants nothing for this much longer.
    Starting(Duration),
}

/// What a holder asks of Redis.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Upkeep {
    /// Only whether it still has the lock.
    Check,
    /// To keep the lock for a whole ttl from now.
    Extend,
}

impl Lock {
    pub(super) fn acquire(&self, ticket: &mut Ticket) -> Result<Attempt, Error> {
        let keys = self.keys();
        let request = |step, keys| self.request(FOR_NEWCOMERS, step, keys, &ticket.token);
        let (client, ttl) = (&mut ticket.client, self.ttl);
        let mut run = || -> Result<(String, i64, String), Error> {
            if let Some(reply) = client.run_unless_split(&request("acquire", &keys), ttl)? {
                return Ok(reply);
            }
            // A cluster is moving the two keys, so use one at a time. The fencing token is valid if
            // the lock is held both before and after it is drawn.
            let (word, number, run_id) = client.run(&request("acquire", &keys[..1]), ttl)?;
            if word != "granted" {
                return Ok((word, number, run_id));
            }
            let fence = client.run(&request("fence", &keys[1..]), ttl)?;
            let is_held = client.run(&request("extend", &keys[..1]), ttl)?;
            Ok(if is_held { (word, fence, run_id) } else { ("held".to_owned(), 0, run_id) })
        };
        let (word, number, run_id) = run().map_err(|error| self.blame(error))?;
        match (word.as_str(), u64::try_from(number)) {
            ("granted", Ok(fence)) => {
                (ticket.fence, ticket.run_id) = (fence, run_id);
                Ok(Attempt::Granted)
            }
            ("held", _) => Ok(Attempt::Held { left_ms: number }),
            ("starting", Ok(wait_ms)) => Ok(Attempt::Starting(Duration::from_millis(wait_ms))),
            _ => Err(self.blame(unexpected_reply())),
        }
    }

    /// Returns whether the ticket still holds the lock, having taken it back if a restart lost it.
    pub(super) fn keep(&self, ticket: &mut Ticket, upkeep: Upkeep) -> Result<bool, Error> {
        let (keys, step) = (self.keys(), if upkeep == Upkeep::Check { "check" } else { "extend" });
        let request = self.request(FOR_HOLDERS, step, &keys[..1], &ticket.token);
        if ticket.client.run(&request, self.ttl).map_err(|error| self.blame(error))? {
            return Ok(true);
        }
        let mut request = self.request(FOR_HOLDERS, "resume", &keys, &ticket.token);
        request.arg(ticket.fence).arg(&ticket.run_id);
        let resumed = ticket.client.run_unless_split::<Option<String>>(&request, self.ttl);
        let resumed = resumed.map_err(|error| self.blame(error))?.flatten();
        Ok(resumed.map(|run_id| ticket.run_id = run_id).is_some())
    }

    /// Returns whether the ticket still held the lock.
    pub(super) fn release(&self, ticket: &mut Ticket) -> Result<bool, Error> {
        let keys = self.keys();
        let request = |keys| self.request(FOR_HOLDERS, "release", keys, &ticket.token);
        let outcome = ticket.client.run_unless_split(&request(&keys), self.ttl).transpose();
        let outcome = outcome.unwrap_or_else(|| ticket.client.run(&request(&keys[..1]), self.ttl));
        outcome.map_err(|error| self.blame(error))
    }

    /// The lock and its history. The braces keep both in one slot of a cluster, whatever the name.
    fn keys(&self) -> [String; 2] {
        ["", ":history"].map(|suffix| format!("tickflake:{{lock:{}}}{suffix}", self.name))
    }

    fn request(&self, script: &str, step: &str, keys: &[String], token: &str) -> Cmd {
        let mut request = redis::cmd("EVAL");
        request.arg(script).arg(keys.len()).arg(keys).arg(step).arg(token).arg(millis(self.ttl));
        request
    }
}
