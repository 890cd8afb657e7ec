//! The protocol: from what one read showed, the next thing to write. Nothing here does I/O.
//!
//! `docs/protocols.md` lists the rules.

use super::format::{Head, Owner, Record, Slot};
use crate::{
    layout::Layout,
    lease::Lease,
    stores::{
        choice::{Rank, Refusal},
        server::MARGIN,
    },
    time::millis,
};

/// One member's settings, and the protocol's decisions under them.
#[derive(Clone, Copy, Debug)]
pub(super) struct Rules {
    pub(super) layout: Layout,
    pub(super) ttl_ms: u64,
    pub(super) keys_can_vanish: bool,
}

/// What one read showed of a pool and one of its nodes.
///
/// The order of reading matters: the slot, then the head, then the identity and the time. A slot read
/// after the head could be of a newer generation, and would then be overwritten as if it were old.
#[derive(Clone, Copy, Debug)]
pub(super) struct View<'a> {
    pub(super) node: u64,
    pub(super) slot: Option<&'a Slot>,
    /// Whether the slot is a grant that this very member wrote, and not a copy of it.
    pub(super) is_own_write: bool,
    pub(super) head: Option<&'a Head>,
    pub(super) identity: u128,
    pub(super) now_ms: u64,
    /// The generation to begin, if one is needed.
    pub(super) random: u128,
}

/// A lease that the caller has, and the generation that granted it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Held {
    pub(super) generation: Option<u128>,
    pub(super) end_ms: u64,
}

/// What to do about one node.
#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "the large one is the common one")]
pub(super) enum Step {
    Write(Write),
    /// The store has forgotten the caller's lease without showing it, so this generation must end.
    /// Then look again, unless the node has been given to another.
    Distrust {
        generation: u128,
        is_taken: bool,
    },
    /// The node cannot be claimed yet.
    Refuse(Refusal),
    /// The pool has another layout or ttl.
    Mismatch,
    /// The caller's lease ran out, and cannot be resumed.
    Lost,
    /// A copy of the caller has renewed its lease.
    Twin,
}

/// Every write is a swap against what the view showed.
#[derive(Clone, Debug)]
pub(super) enum Write {
    /// Write this head, and look again.
    Head(Head),
    /// Write this slot, which grants nothing, and look again.
    Vacancy(Slot),
    /// Write the head if there is one, then the record, and then [confirm](confirms).
    Grant { head: Option<Head>, record: Record },
}

/// A head that can be relied on.
#[derive(Clone, Copy, Debug)]
pub(super) struct Settled<'a> {
    pub(super) head: &'a Head,
    pub(super) floor_ms: u64,
}

impl Rules {
    /// The head, if it can be relied on and has these terms.
    pub(super) fn settled<'a>(&self, view: &View<'a>) -> Option<Settled<'a>> {
        view.settled().filter(|_| self.agree_with(view))
    }

    /// The next head to write, towards one that is [`settled`](Rules::settled). `None` if the pool
    /// has other terms.
    pub(super) fn settle(&self, view: &View<'_>) -> Option<Head> {
        self.agree_with(view).then(|| match view.head {
            // Only a time that was read after the new head is later than every forgotten grant.
            Some(head) if head.identity == view.identity => {
                Head { floor_ms: Some(self.floor_after(view)), ..head.clone() }
            }
            _ => self.new_head(view),
        })
    }

    /// How good the view's node is to [`claim`](Rules::claim).
    pub(super) fn rank(
        &self,
        view: &View<'_>,
        caller: &Owner,
        latest_ms: u64,
    ) -> Result<Rank, Refusal> {
        // A record of an earlier generation grants nothing, but still shows who had the node.
        Ok(match (self.claim(view, caller, latest_ms), view.slot.and_then(Slot::record)) {
            (Step::Refuse(refusal), _) => return Err(refusal),
            (step, _) if waits_out_vacancy(view, &step) => Rank::Vanished,
            _ if view.is_own_write => Rank::Own,
            (_, Some(old)) if old.owner.is_some() => Rank::unreleased(old.end_ms, view.now_ms),
            _ if view.slot.is_some() => Rank::Recorded,
            _ => Rank::Unused,
        })
    }

    /// Takes the view's node for `caller`, who cannot use a lease that starts after `latest_ms`.
    pub(super) fn claim(&self, view: &View<'_>, caller: &Owner, latest_ms: u64) -> Step {
        let Some(Settled { head, floor_ms }) = self.settled(view) else {
            return self.settle(view).map_or(Step::Mismatch, set_head);
        };
        let (node, now_ms) = (view.node, view.now_ms);
        let slot = view.slot_of(head);
        let start_ms = match slot {
            // An earlier claim got through, although its answer did not.
            Some(Slot::Record(own)) if view.is_own_write && own.start_ms <= latest_ms => {
                return self.grant(view, head, caller, own.start_ms, own.end_ms);
            }
            _ if now_ms < floor_ms => return Step::Refuse(Refusal::Waiting { floor_ms }),
            Some(&Slot::Record(Record { owner: Some(_), end_ms, .. })) if now_ms < end_ms => {
                return Step::Refuse(Refusal::Held { end_ms });
            }
            Some(Slot::Record(record)) => record.end_ms.max(floor_ms),
            // A vacancy has a floor as a pool has, and for the same reasons.
            Some(&Slot::Vacancy { floor_ms: Some(start_ms), .. }) if now_ms < start_ms => {
                return Step::Refuse(Refusal::Early { node, start_ms });
            }
            Some(&Slot::Vacancy { floor_ms: Some(start_ms), .. }) => start_ms,
            _ if head.granted.may_have(node) => {
                let floor_ms = view.slot.map(|_| self.floor_after(view));
                return set_vacancy(head, floor_ms);
            }
            _ => floor_ms,
        };
        if start_ms > latest_ms || start_ms >= now_ms + self.ttl_ms {
            return Step::Refuse(Refusal::Early { node, start_ms });
        }
        self.grant(view, head, caller, start_ms, start_ms)
    }

    /// Extends the lease that `caller` has on the view's node.
    pub(super) fn renew(&self, view: &View<'_>, caller: &Owner, held: Held) -> Step {
        let foreign = view.slot.and_then(Slot::record).filter(|_| !view.is_own_write);
        // A record that ends after the caller's lease means that another member has had the node, even
        // if it is of an earlier generation.
        let successor = foreign.filter(|old| old.end_ms > held.end_ms);
        if successor.is_some_and(|record| record.has_token_of(caller)) {
            return Step::Twin;
        }

        // A lease this far from its end has had no successor, even by a clock that fell back.
        let may_resume = view.now_ms + millis(MARGIN) < held.end_ms;
        let has_granted =
            view.head.and_then(|head| head.floor_ms).is_some_and(|ms| ms <= view.now_ms);
        if may_resume && !has_granted && !self.agree_with(view) {
            // After a loss, a member with another layout or ttl made the pool again. It has granted
            // nothing yet, so a holder puts its own settings back.
            return set_head(self.new_head(view));
        }

        let Some(Settled { head, floor_ms }) = self.settled(view) else {
            // After a clock has gone back, the usual floor would not cover the caller's own lease.
            let cover =
                |head: Head| Head { floor_ms: head.floor_ms.map(|ms| ms.max(held.end_ms)), ..head };
            return self.settle(view).map_or(Step::Mismatch, |head| set_head(cover(head)));
        };
        let record = view.slot_of(head).and_then(Slot::record);
        let own = record.filter(|record| record.has_token_of(caller));
        let known_until_ms = match (own, record) {
            (Some(own), _) => own.end_ms,
            (None, Some(other)) => other.start_ms,
            // The head remembers a node whose record has vanished.
            (None, None)
                if held.generation == Some(head.generation) && head.granted.may_have(view.node) =>
            {
                !0
            }
            (None, None) => 0,
        };
        if known_until_ms.max(floor_ms) < held.end_ms {
            let is_taken = own.is_none() && record.is_some();
            return Step::Distrust { generation: head.generation, is_taken };
        }
        match (own, record) {
            (Some(own), _) if view.is_own_write => {
                self.grant(view, head, caller, own.start_ms, own.end_ms)
            }
            (None, None) if may_resume && successor.is_none() => {
                self.grant(view, head, caller, held.end_ms, held.end_ms)
            }
            _ => Step::Lost,
        }
    }

    /// A lease from `start_ms`, until `end_ms` or a ttl from now, whichever is later.
    fn grant(&self, view: &View<'_>, head: &Head, to: &Owner, start_ms: u64, end_ms: u64) -> Step {
        let generation = head.generation;
        if self.keys_can_vanish && view.slot.is_none() {
            // A write to an absent key could land late, after a successor's record had vanished.
            return set_vacancy(head, None);
        }
        let is_first = self.keys_can_vanish && !head.granted.may_have(view.node);
        let head = is_first.then(|| Head { granted: head.granted.with(view.node), ..head.clone() });
        let end_ms = end_ms.max(view.now_ms + self.ttl_ms);
        let record = Record { generation, start_ms, end_ms, owner: Some(to.clone()) };
        Step::Write(Write::Grant { head, record })
    }

    /// The first step after a loss.
    pub(super) fn new_head(&self, view: &View<'_>) -> Head {
        let (Rules { layout, ttl_ms, .. }, granted) = (*self, Default::default());
        let (generation, identity) = (view.random, view.identity);
        Head { generation, identity, ttl_ms, floor_ms: None, granted, layout }
    }

    /// Whatever was granted before this view has ended by then.
    pub(super) fn floor_after(&self, view: &View<'_>) -> u64 {
        view.now_ms + self.ttl_ms + millis(MARGIN)
    }

    pub(super) fn agree_with(&self, view: &View<'_>) -> bool {
        view.head.is_none_or(|head| head.layout == self.layout && head.ttl_ms == self.ttl_ms)
    }
}

fn set_head(head: Head) -> Step {
    Step::Write(Write::Head(head))
}

fn set_vacancy(head: &Head, floor_ms: Option<u64>) -> Step {
    Step::Write(Write::Vacancy(Slot::Vacancy { generation: head.generation, floor_ms }))
}

/// Whether `step` of a claim begins the wait for a node whose record has vanished.
pub(super) fn waits_out_vacancy(view: &View<'_>, step: &Step) -> bool {
    matches!(step, Step::Write(Write::Vacancy(_)))
        && view.head.is_some_and(|head| head.granted.may_have(view.node))
}

/// Whether `record` may be used, given a view from after it was written.
///
/// If the store lost the record, or it landed after a loss, no floor is sure to cover it.
pub(super) fn confirms(view: &View<'_>, record: &Record) -> bool {
    view.settled().is_some_and(|settled| settled.head.generation == record.generation)
}

/// The record that gives the view's node back, if it is still as the caller left it.
pub(super) fn release(view: &View<'_>, used_until_ms: u64) -> Option<Record> {
    let own = view.slot?.record().filter(|_| view.is_own_write)?;
    Some(Record { end_ms: own.start_ms.max(used_until_ms), owner: None, ..*own })
}

impl<'a> View<'a> {
    /// `None` if writes may have been lost, and the floor for that is not yet known.
    pub(super) fn settled(&self) -> Option<Settled<'a>> {
        let head = self.head.filter(|head| head.identity == self.identity)?;
        Some(Settled { head, floor_ms: head.floor_ms? })
    }

    /// A slot of another generation may have been rolled back, so it counts as absent.
    pub(super) fn slot_of(&self, head: &Head) -> Option<&'a Slot> {
        self.slot.filter(|slot| slot.generation() == head.generation)
    }
}

impl Slot {
    pub(super) fn record(&self) -> Option<&Record> {
        match self {
            Slot::Record(record) => Some(record),
            Slot::Vacancy { .. } => None,
        }
    }

    /// When every lease on the node has ended, if that is known.
    pub(super) fn end_ms(&self) -> Option<u64> {
        match self {
            Slot::Record(record) => Some(record.end_ms),
            Slot::Vacancy { floor_ms, .. } => *floor_ms,
        }
    }
}

impl Record {
    pub(super) fn lease(&self, node: u64) -> Lease {
        Lease { node, start_ms: self.start_ms, end_ms: self.end_ms }
    }

    fn has_token_of(&self, caller: &Owner) -> bool {
        self.owner.as_ref().is_some_and(|owner| owner.token == caller.token)
    }
}
