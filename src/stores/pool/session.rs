//! One generator's claims, renewals and releases: a loop that does what the rules say.
//!
//! All the nodes of a span go through each step together, so they cost as many calls as one does.

use std::{collections::BTreeMap, ops::Range, time::Duration};

use super::{
    format::{Head, Owner, Slot},
    link::{Link, PATIENT, Reading},
    rules::{self, Held, Rules, Step, View, Write},
};
use crate::{
    error::{Error, ErrorKind, err},
    lease::{Lease, Report, Session, Terms},
    stores::{
        choice::{self, Rank, Refusal},
        explain,
        main_pool::Member,
        server::MARGIN,
    },
    sys::notice,
    time::millis,
};

/// A grant takes five steps at most. The rest are for swaps that a rival wins.
const MAX_STEPS: usize = 12;

/// How many times a claim may be beaten to its nodes before it rests.
const MAX_CHOICES: usize = 4;

/// How long a refused claim is answered from memory, since each new try reads the whole pool.
const REFUSAL_LIFE: Duration = Duration::from_millis(500);

/// The shortest timeout for a call to the store. Closing waits for two of these and a little more.
const BRISK: Duration = Duration::from_secs(2);

pub(super) const REMOVE_KEYS: &str = "remove all of the pool's keys with the store's own tools";

#[derive(Clone)]
pub(super) struct PoolSession {
    pub(super) link: Link,
    rules: Rules,
    terms: Terms,
    owner: Owner,
    must_exist: bool,
    /// Once this is true, a missing pool means lost data, not a mistyped name.
    has_seen_pool: bool,
    /// The generation that granted each node that is held.
    generations: BTreeMap<u64, u128>,
    /// A generation that has forgotten a lease, until it is known to have ended.
    distrusted: Option<u128>,
    /// The latest refusal of a claim, and the times at which it still stands.
    refused: Option<(Error, Range<u64>)>,
}

/// The writes that one read calls for.
#[derive(Default)]
struct Plan {
    head: Option<Head>,
    slots: Vec<(u64, Slot)>,
}

impl Plan {
    fn add(&mut self, node: u64, write: Write) {
        match write {
            // The highest floor covers every node's lease.
            Write::Head(head) => {
                self.head = self.head.take().into_iter().chain([head]).max_by_key(|h| h.floor_ms);
            }
            Write::Vacancy(slot) => self.slots.push((node, slot)),
            Write::Grant { head, record } => {
                if let Some(head) = head {
                    let head = self.head.get_or_insert(head);
                    head.granted = head.granted.with(node);
                }
                self.slots.push((node, Slot::Record(record)));
            }
        }
    }
}

impl PoolSession {
    pub(super) fn new(
        link: Link,
        rules: Rules,
        terms: Terms,
        must_exist: bool,
    ) -> Result<PoolSession, Error> {
        let (pid, host) = (std::process::id(), gethostname::gethostname().display().to_string());
        let owner = Owner { token: link.random()?, clock_skew_ms: 0, pid, host };
        let (has_seen_pool, generations, distrusted, refused) = Default::default();
        Ok(PoolSession {
            link,
            rules,
            terms,
            owner,
            must_exist,
            has_seen_pool,
            generations,
            distrusted,
            refused,
        })
    }

    /// Takes the steps that `decide` gives, until each node is refused or has a confirmed grant.
    fn pursue(
        &mut self,
        mut nodes: Vec<u64>,
        now_ms: u64,
        decide: impl Fn(&View<'_>, &Owner) -> Step,
        report: Report<'_>,
    ) -> Result<(), Error> {
        for _ in 0..MAX_STEPS {
            self.end_distrusted_generation()?;
            if nodes.is_empty() {
                return Ok(());
            }
            let seen = self.link.read_nodes(&nodes)?;
            self.has_seen_pool |= seen.head.is_some();
            self.owner.clock_skew_ms = seen.clock_skew_ms;

            let mut plan = Plan::default();
            for node in std::mem::take(&mut nodes) {
                let refusal = match decide(&seen.view(node), &self.owner) {
                    Step::Twin => return Err(self.leave_to_twin()),
                    Step::Lost => Some(explain::lost()),
                    Step::Mismatch => Some(self.rules.mismatch(&seen)),
                    Step::Refuse(refusal) => Some(self.word(refusal, &seen, now_ms)),
                    Step::Distrust { generation, is_taken } => {
                        self.distrusted = Some(generation);
                        is_taken.then(explain::taken)
                    }
                    Step::Write(write) => {
                        plan.add(node, write);
                        None
                    }
                };
                match refusal {
                    None => nodes.push(node),
                    Some(error) => {
                        self.forget(node);
                        report(node, Err(error.context(&self.link)));
                    }
                }
            }
            if self.distrusted.is_some() {
                explain::warn_of_forgotten_lease(&self.link, "older data was put back");
                continue;
            }
            for lease in self.carry_out(&seen, plan)? {
                nodes.retain(|&node| node != lease.node);
                report(lease.node, Ok(lease));
            }
        }
        if nodes.is_empty() { Ok(()) } else { Err(contended()) }
    }

    /// Writes the head and then the slots. Returns the grants that a further read confirms.
    fn carry_out(&mut self, seen: &Reading, plan: Plan) -> Result<Vec<Lease>, Error> {
        if let Some(head) = &plan.head {
            if !self.link.swap_head(seen, head)? {
                return Ok(Vec::new());
            }
            if seen.head.is_none() && self.has_seen_pool {
                notice::warn!("{} is gone from the store; making it again", self.link);
            }
        }
        let written = self.link.swap_slots(seen, plan.slots)?;
        let mut grants =
            Vec::from_iter(written.iter().filter_map(|(n, s)| Some((*n, s.record()?))));
        if !grants.is_empty() {
            let after = self.link.read_head()?;
            grants.retain(|(_, record)| rules::confirms(&after.view_of_head(), record));
        }
        self.generations.extend(grants.iter().map(|(node, record)| (*node, record.generation)));
        Ok(grants.into_iter().map(|(node, record)| record.lease(node)).collect())
    }

    fn forget(&mut self, node: u64) {
        self.generations.remove(&node);
        self.link.writes.forget(node);
    }

    /// Gives up every node without releasing it, since the twin is using them all.
    fn leave_to_twin(&mut self) -> Error {
        (self.generations, self.link.writes) = Default::default();
        // The old token would be safe too, but the pool's status would show two members as one.
        self.owner.token = self.link.random().unwrap_or(self.owner.token);
        explain::twin()
    }

    fn end_distrusted_generation(&mut self) -> Result<(), Error> {
        let Some(generation) = self.distrusted else { return Ok(()) };
        let seen = self.link.read_head()?;
        let view = seen.view_of_head();
        let is_current = view.head.is_some_and(|head| head.generation == generation);
        if is_current && !self.link.swap_head(&seen, &self.rules.new_head(&view))? {
            return Err(contended());
        }
        self.distrusted = None;
        Ok(())
    }

    fn search(&mut self, count: usize, now_ms: u64) -> Result<Vec<Lease>, Error> {
        self.end_distrusted_generation()?;
        let (rules, latest_ms) = (self.rules, now_ms + self.terms.lead_ms);
        for _ in 0..MAX_CHOICES {
            let all = self.link.read_all()?;
            self.has_seen_pool |= all.head.is_some();
            if self.must_exist && !self.has_seen_pool {
                return Err(explain::missing("the store", &self.link.siblings()));
            }
            if !rules.agree_with(&all.view_of_head()) {
                return Err(rules.mismatch(&all));
            }

            self.check_reserved(&all, count)?;

            let is_taken =
                |node| self.generations.contains_key(&node) || all.reserved.contains_key(&node);
            let judge = |node| match is_taken(node) {
                true => Err(Refusal::Held { end_ms: 0 }),
                false => rules.rank(&all.view(node), &self.owner, latest_ms),
            };
            let held_node = self.generations.keys().next().copied();
            let chosen =
                choice::choose(count, held_node, &self.terms, &all.slots, judge, all.random);
            let mut chosen = chosen.map_err(|refusal| self.refuse(refusal, &all, now_ms))?;
            chosen.truncate(count);
            let decide = |view: &View<'_>, owner: &Owner| {
                let step = rules.claim(view, owner, latest_ms);
                // Another member is partway through claiming this node. Writing a vacancy would make
                // it wait a ttl.
                let is_rivals = rules::waits_out_vacancy(view, &step)
                    && !chosen.contains(&(Rank::Vanished, view.node));
                if is_rivals { Step::Refuse(Refusal::Held { end_ms: view.now_ms }) } else { step }
            };

            let (nodes, mut leases) = (chosen.iter().map(|&(_, node)| node).collect(), Vec::new());
            let pursued = self.pursue(nodes, now_ms, decide, &mut |_, lease| leases.extend(lease));
            if !leases.is_empty() {
                return Ok(leases);
            }
            pursued?;
        }
        Err(contended())
    }

    /// Fails at once if waiting cannot help, because the database keeps a node that is needed.
    fn check_reserved(&self, all: &Reading, count: usize) -> Result<(), Error> {
        self.rules.check_reserved_layout(all)?;
        let allowed = &self.terms.nodes;
        let kept = Vec::from_iter(all.reserved.keys().filter(|&&node| allowed.contains(node)));
        match kept.first() {
            Some(node)
                if (kept.len() + count) as u64 > allowed.len() && self.generations.is_empty() =>
            {
                Err(err!(
                    InvalidConfig,
                    "the database issues IDs on node {node} itself, which leaves too few of {allowed}; \
                 allow other nodes"
                ))
            }
            _ => Ok(()),
        }
    }

    /// Says why a claim got no node, and remembers that for a moment.
    fn refuse(&mut self, refusal: Refusal, seen: &Reading, now_ms: u64) -> Error {
        let error = self.word(refusal, seen, now_ms);
        let life = match error.retry_after() {
            Some(wait) if error.kind() == ErrorKind::LeaseNotStarted => wait.min(REFUSAL_LIFE),
            _ => REFUSAL_LIFE,
        };
        self.refused = Some((error.clone(), now_ms..now_ms + millis(life)));
        error
    }

    fn word(&self, refusal: Refusal, seen: &Reading, now_ms: u64) -> Error {
        let server = explain::Server { name: "the store", remove: REMOVE_KEYS, ttl: self.ttl() };
        server.refusal(refusal, &self.terms, seen.now_ms, now_ms)
    }

    /// Gives back the records that are still this member's, with the ends in `used_until_ms`.
    fn give_back(&mut self, used_until_ms: &BTreeMap<u64, u64>) -> Result<(), Error> {
        let mut nodes = Vec::from_iter(used_until_ms.keys().copied());
        // A swap can lose to a late copy of this session's own renewal.
        for _ in 0..MAX_STEPS {
            if nodes.is_empty() {
                return Ok(());
            }
            let seen = self.link.read_nodes(&nodes)?;
            let release = |&node: &u64| {
                Some((node, Slot::Record(rules::release(&seen.view(node), used_until_ms[&node])?)))
            };
            let slots = Vec::from_iter(nodes.iter().filter_map(release));
            nodes = slots.iter().map(|&(node, _)| node).collect();
            let released = self.link.swap_slots(&seen, slots)?;
            nodes.retain(|node| released.iter().all(|(done, _)| done != node));
        }
        Err(contended())
    }

    /// While a lease is running out, a dead connection has to be found in time to make another.
    fn set_timeout(&mut self) {
        let brisk = (self.ttl() / 5).clamp(BRISK, PATIENT);
        self.link.timeout = if self.generations.is_empty() { PATIENT } else { brisk };
    }
}

impl Session for PoolSession {
    fn ttl(&self) -> Duration {
        Duration::from_millis(self.rules.ttl_ms)
    }

    fn longest_wait(&self) -> Duration {
        self.ttl() + MARGIN
    }

    fn claim(&mut self, count: usize, now_ms: u64) -> Result<Vec<Lease>, Error> {
        self.set_timeout();
        let outcome = match &self.refused {
            Some((error, times)) if times.contains(&now_ms) => Err(error.clone()),
            _ => self.search(count, now_ms),
        };
        outcome.map_err(|error| self.link.blame(error))
    }

    fn renew(&mut self, leases: &[Lease], now_ms: u64, report: Report<'_>) -> Result<(), Error> {
        self.set_timeout();
        let held = |&Lease { node, end_ms, .. }: &Lease| {
            (node, Held { generation: self.generations.get(&node).copied(), end_ms })
        };
        let (rules, held) = (self.rules, BTreeMap::from_iter(leases.iter().map(held)));
        let decide = |view: &View<'_>, owner: &Owner| rules.renew(view, owner, held[&view.node]);
        let outcome = self.pursue(held.keys().copied().collect(), now_ms, decide, report);
        if outcome.as_ref().is_err_and(Error::ends_lease) {
            leases.iter().for_each(|lease| self.forget(lease.node));
        }
        outcome.map_err(|error| self.link.blame(error))
    }

    fn release(&mut self, used: &[Lease]) -> Result<(), Error> {
        // A claim whose answer was lost may have got a node, of which nothing was used.
        let strays = self.link.writes.nodes().filter(|node| !self.generations.contains_key(node));
        let used = used.iter().map(|lease| (lease.node, lease.end_ms));
        let used_until_ms = BTreeMap::from_iter(strays.map(|node| (node, 0)).chain(used));
        (self.refused, self.link.timeout) = (None, BRISK);
        // Once more, since one lost answer would otherwise strand every node for a ttl.
        let outcome = self.give_back(&used_until_ms).or_else(|_| self.give_back(&used_until_ms));
        used_until_ms.keys().for_each(|&node| self.forget(node));
        outcome.map_err(|error| self.link.blame(error))
    }

    fn list_leased_nodes(&mut self, _: u64) -> Result<Vec<u64>, Error> {
        self.set_timeout();
        let all = self.link.read_all()?;
        let is_leased = |slot: &Slot| slot.record().is_none_or(|record| record.end_ms > all.now_ms);
        let leased = all.slots.iter().filter(|(_, (_, slot))| is_leased(slot));
        Ok(leased.map(|(node, _)| node).chain(all.reserved.keys()).copied().collect())
    }
}

impl Member for PoolSession {
    type Records = Link;

    fn records(&mut self) -> &mut Link {
        &mut self.link
    }
}

pub(super) fn contended() -> Error {
    err!(StoreUnavailable, "other members kept writing to it at the same time; try again")
}
