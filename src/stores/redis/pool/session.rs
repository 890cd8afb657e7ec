//! One generator's claims, renewals and releases. Each is one request, whatever the span.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use super::{FOR_HOLDERS, FOR_NEWCOMERS, Pool, Reply};
use crate::{
    error::{Error, err},
    lease::{Lease, RETRY, Report, Session, Terms},
    stores::{
        choice::{self, Rank, Refusal},
        explain,
        main_pool::Member,
        redis::{client::unexpected_reply, new_token},
        server::{self, MARGIN},
        writes::Writes,
    },
    time::{jitter, millis},
};

/// How many times a claim may be beaten to its nodes before it rests.
const MAX_CHOICES: usize = 4;

/// A node, and the lease on it or the reason for none.
type Outcome = (u64, Result<Lease, Error>);

pub(super) struct RedisSession {
    pool: Pool,
    terms: Terms,
    token: String,
    writes: Writes,
    held: BTreeSet<u64>,
    /// The nodes that a claim has asked for with no reply, best first. It may have got some.
    asked: Vec<Lease>,
    /// The process ID and the host's name, for the pool's status.
    holder: String,
}

impl RedisSession {
    pub(super) fn new(pool: Pool, terms: Terms) -> Result<RedisSession, Error> {
        let holder = format!("{} {}", std::process::id(), gethostname::gethostname().display());
        let (token, (writes, held, asked)) = (new_token()?, Default::default());
        Ok(RedisSession { pool, terms, token, writes, held, asked, holder })
    }

    /// Runs a step on `leases`, of which a claim takes `wanted`. The write is remembered for every
    /// node, until the reply says which were granted.
    fn send(
        &mut self,
        step: &str,
        wanted: usize,
        leases: &[Lease],
        now_ms: u64,
    ) -> Result<Reply, Error> {
        let write = new_token()?;
        let describe = |&Lease { node, start_ms, end_ms }: &Lease| {
            self.writes.sending(node, &write);
            format!("{node} {start_ms} {end_ms} {}", self.writes.of(node).join(" "))
        };
        let leases = Vec::from_iter(leases.iter().map(describe));
        let script = if step == "claim" { FOR_NEWCOMERS } else { FOR_HOLDERS };
        let args = (&self.token, write, now_ms, &self.holder, self.terms.lead_ms, wanted, leases);
        self.pool.step(script, step, args)
    }

    /// Reads what became of each node, and notes it.
    fn outcomes(&mut self, reply: &Reply) -> Result<Vec<Outcome>, Error> {
        if reply.word() != "answered" {
            return Err(unexpected_reply());
        }
        let read = |line: &String| {
            let line = Reply::of_line(line);
            let node = line.get(0)?;
            let outcome = match &*line.get::<String>(1)? {
                "granted" => Ok(Lease { node, start_ms: line.get(2)?, end_ms: line.get(3)? }),
                "taken" => Err(self.pool.blame(explain::taken())),
                _ => Err(self.pool.blame(explain::lost())),
            };
            Ok((node, outcome))
        };
        let outcomes = reply.0.iter().skip(1).map(read).collect::<Result<Vec<_>, Error>>()?;
        for (node, outcome) in &outcomes {
            match outcome {
                Ok(_) => {
                    self.writes.answered(*node, true);
                    self.held.insert(*node);
                }
                Err(_) => self.forget(*node),
            }
        }
        Ok(outcomes)
    }

    fn forget(&mut self, node: u64) {
        self.held.remove(&node);
        self.writes.forget(node);
    }

    /// Picks nodes from the script's description of the pool, or says why none can be had.
    fn choose(&mut self, count: usize, reply: &Reply, now_ms: u64) -> Result<Vec<Lease>, Error> {
        let (redis_ms, text): (u64, String) = (reply.get(1)?, reply.get(2)?);
        let mut lines = text.lines().map(Reply::of_line);
        let verdict = |line: &Reply| Ok::<(String, u64), Error>((line.get(1)?, line.get(2)?));
        let on_the_rest = verdict(&lines.next().ok_or_else(unexpected_reply)?)?;
        let recorded = lines.map(|line| Ok((line.get::<u64>(0)?, verdict(&line)?)));
        let recorded = recorded.collect::<Result<BTreeMap<_, _>, Error>>()?;

        let judge = |node| {
            let (verdict, ms) = recorded.get(&node).unwrap_or(&on_the_rest);
            match verdict.as_str() {
                _ if self.held.contains(&node) => Err(Refusal::Held { end_ms: 0 }),
                "free" if recorded.contains_key(&node) => Ok(Rank::Recorded),
                "free" => Ok(Rank::Unused),
                "abandoned" => Ok(Rank::unreleased(*ms, redis_ms)),
                "waiting" => Err(Refusal::Waiting { floor_ms: *ms }),
                "early" => Err(Refusal::Early { node, start_ms: *ms }),
                _ => Err(Refusal::Held { end_ms: *ms }),
            }
        };
        let held_node = self.held.first().copied();
        match choice::choose(count, held_node, &self.terms, &recorded, judge, server::random()?) {
            Ok(chosen) => Ok(chosen.into_iter().map(|(_, node)| unused(node)).collect()),
            Err(refusal) => Err(self.pool.explain(self.ttl(), |server| {
                server.refusal(refusal, &self.terms, redis_ms, now_ms)
            })),
        }
    }

    fn extend(&mut self, held: &[Lease], now_ms: u64, report: Report<'_>) -> Result<(), Error> {
        let mut reply = self.send("renew", 0, held, now_ms)?;
        if reply.word() == "behind" {
            reply = self.send("distrust", 0, held, now_ms)?;
            let cause = "older data was put back, as by SWAPDB or RESTORE";
            explain::warn_of_forgotten_lease(&self.pool, cause);
        }
        if reply.word() == "twin" {
            // The twin is using every node, so none is released.
            (self.held, self.writes) = Default::default();
            self.token = new_token().unwrap_or(std::mem::take(&mut self.token));
            return Err(self.pool.blame(explain::twin()));
        }
        self.outcomes(&reply)?.into_iter().for_each(|(node, outcome)| report(node, outcome));
        Ok(())
    }
}

impl Session for RedisSession {
    fn ttl(&self) -> Duration {
        self.pool.store.settings.ttl
    }

    fn longest_wait(&self) -> Duration {
        self.ttl() + MARGIN
    }

    /// With no nodes to ask for, the first request only gets a description of the pool.
    fn claim(&mut self, count: usize, now_ms: u64) -> Result<Vec<Lease>, Error> {
        let began = Instant::now();
        for _ in 0..=MAX_CHOICES {
            let reply = self.send("claim", count, &self.asked.clone(), now_ms)?;
            // A mistyped name has been caught by now. A pool that vanishes later has been lost.
            self.pool.must_exist = false;
            let is_granted = reply.word() != "nodes";
            let outcomes = if is_granted { self.outcomes(&reply)? } else { Vec::new() };
            let refused = self.asked.drain(..).filter(|lease| !self.held.contains(&lease.node));
            refused.for_each(|lease| self.writes.forget(lease.node));
            if is_granted {
                return outcomes.into_iter().map(|(_, lease)| lease).collect();
            }
            self.asked = self.choose(count, &reply, now_ms + millis(began.elapsed()))?;
        }
        self.asked.clear();
        let error = err!(StoreUnavailable, "other members kept claiming the same nodes first");
        Err(self.pool.blame(error.retry_in(jitter(RETRY))))
    }

    fn renew(&mut self, held: &[Lease], now_ms: u64, report: Report<'_>) -> Result<(), Error> {
        let outcome = self.extend(held, now_ms, report);
        if outcome.as_ref().is_err_and(Error::ends_lease) {
            held.iter().for_each(|lease| self.forget(lease.node));
        }
        outcome
    }

    fn release(&mut self, used: &[Lease]) -> Result<(), Error> {
        let leases = Vec::from_iter(self.asked.drain(..).chain(used.iter().copied()));
        let outcome =
            if leases.is_empty() { Ok(()) } else { self.send("release", 0, &leases, 0).map(drop) };
        leases.iter().for_each(|lease| self.forget(lease.node));
        outcome
    }

    /// A claim of no nodes gets a description of the pool, with a line for each node's verdict.
    fn list_leased_nodes(&mut self, now_ms: u64) -> Result<Vec<u64>, Error> {
        let description: String = self.send("claim", 0, &[], now_ms)?.get(2)?;
        let is_leased =
            |line: &Reply| line.get::<String>(1).is_ok_and(|v| v == "held" || v == "early");
        description
            .lines()
            .skip(1)
            .map(Reply::of_line)
            .filter(is_leased)
            .map(|line| line.get(0))
            .collect()
    }
}

impl Member for RedisSession {
    type Records = Pool;

    fn records(&mut self) -> &mut Pool {
        &mut self.pool
    }
}

fn unused(node: u64) -> Lease {
    Lease { node, start_ms: 0, end_ms: 0 }
}
