//! Creating, inspecting and deleting a pool.

use std::time::Duration;

use super::{
    format::{Granted, Head, Record},
    link::{Link, Reading},
    rules::{Rules, Settled},
    session::{REMOVE_KEYS, contended},
};
use crate::{
    error::Error,
    lease::pool_in_use,
    stores::{Holder, PoolStatus, explain, server::MARGIN},
    time::millis,
};

/// Each of these takes four rounds at most. The rest are for swaps that a member wins.
const MAX_ROUNDS: usize = 8;

/// Takes the two steps that follow a loss. If the operator says that the pool `is_unused`, there is no
/// forgotten lease to wait for, and the floor is now.
pub(super) fn create(link: &mut Link, rules: Rules, is_unused: bool) -> Result<bool, Error> {
    // If any key is left, the pool has had members, and gets the usual wait.
    let all = link.read_all()?;
    rules.check_reserved_layout(&all)?;
    let is_new = all.head.is_none() && all.slots.is_empty();
    let mut made = None;
    for _ in 0..MAX_ROUNDS {
        let seen = link.read_head()?;
        let view = seen.view_of_head();
        if rules.settled(&view).is_some() {
            return Ok(made.is_some());
        }
        let Some(mut head) = rules.settle(&view) else {
            return Err(rules.mismatch(&seen));
        };
        if is_unused && made == Some(head.generation) {
            head.floor_ms = Some(seen.now_ms);
        }
        if link.swap_head(&seen, &head)? && seen.head.is_none() && is_new {
            made = made.or(Some(head.generation));
        }
    }
    Err(contended())
}

/// It writes nothing, so that looking at a pool does not start its wait.
pub(super) fn status(link: &mut Link, ttl: Duration) -> Result<Option<PoolStatus>, Error> {
    let all = link.read_all()?;
    let view = all.view_of_head();
    let (clock_skew_ms, reserved) = (all.clock_skew_ms, all.reserved.keys().copied().collect());
    let Some(head) = view.head else {
        // The database may be the pool's only user so far.
        let (wait, holders) = (ttl + MARGIN, Vec::new());
        let status = |&layout| PoolStatus {
            layout,
            ttl,
            wait,
            floor_ms: 0,
            clock_skew_ms,
            holders,
            reserved,
        };
        return Ok(all.reserved.values().next().map(status));
    };
    let holder = |(node, record): (u64, &Record)| {
        let owner = record.owner.clone().filter(|_| all.now_ms < record.end_ms)?;
        let (time_left, clock_skew_ms) = (all.until(record.end_ms), owner.clock_skew_ms);
        Some(Holder { node, time_left, clock_skew_ms, pid: owner.pid, host: owner.host })
    };
    let (floor_ms, holders) = match view.settled() {
        Some(Settled { floor_ms, .. }) => {
            let current = records(&all).filter(|(_, record)| record.generation == head.generation);
            (floor_ms, current.filter_map(holder).collect())
        }
        None => (Rules::of(head).floor_after(&view), Vec::new()),
    };
    let (layout, ttl) = (head.layout, Duration::from_millis(head.ttl_ms));
    Ok(Some(PoolStatus {
        layout,
        ttl,
        wait: all.until(floor_ms),
        floor_ms,
        clock_skew_ms,
        holders,
        reserved,
    }))
}

/// A backend cannot remove all keys at once. So this first puts up a fence: a generation with no floor,
/// in which nothing can be granted. Then it checks once more that no lease is live, and removes the
/// keys. If it stops halfway, or a member arrives, the pool just counts as lost.
pub(super) fn delete(link: &mut Link, ttl: Duration) -> Result<bool, Error> {
    let mut can_remove = false;
    // The generation that this call began, and the head that it replaced.
    let mut fence: Option<(u128, Head)> = None;
    for _ in 0..MAX_ROUNDS {
        // The head is read second, so no slot is of a later generation.
        let (all, seen) = (link.read_all()?, link.read_head()?);
        let view = seen.view_of_head();
        let Some((entry, head)) = &seen.head else {
            check_idle(&all, 0, ttl)?;
            remove_slots(link, &all)?;
            return Ok(!all.slots.is_empty());
        };

        let (rules, ttl) = (Rules::of(head), Duration::from_millis(head.ttl_ms));
        let is_fenced = fence.as_ref().is_some_and(|(generation, old)| {
            (head.generation, head.identity) == (*generation, view.identity)
                && has_all_slots(&all, old)
        });
        if let Some(Settled { floor_ms, .. }) = view.settled() {
            check_idle(&all, floor_ms, ttl)?;
            if can_remove {
                let new = rules.new_head(&view);
                fence = link.swap_head(&seen, &new)?.then(|| (new.generation, head.clone()));
            } else if link.swap_head(&seen, head)? {
                // A trial of the right to remove keys, made before the fence has done any harm. It
                // removes nothing, since the swap above has made `entry` stale.
                link.remove(entry)?;
                can_remove = true;
            }
        } else if is_fenced {
            check_idle(&all, 0, ttl)?;
            remove_slots(link, &all)?;
            if link.remove(entry)? {
                return Ok(true);
            }
        } else if let Some(head) = rules.settle(&view) {
            // Leases may have been forgotten, and the floor will say for how long.
            link.swap_head(&seen, &head)?;
        }
    }
    Err(contended())
}

/// Whether no slot of a node that `head` granted has vanished.
fn has_all_slots(all: &Reading, head: &Head) -> bool {
    // Where nodes share a bit, one node's slot would stand for another's.
    if head.layout.node_count() > Granted::BITS {
        return head.granted == Granted::default();
    }
    let known = all
        .slots
        .iter()
        .filter(|(_, (_, slot))| slot.generation() == head.generation && slot.end_ms().is_some());
    known.fold(Granted::default(), |nodes, (&node, _)| nodes.with(node)).covers(&head.granted)
}

/// Fails until a margin after every lease has ended, so that a pool which is created next starts later
/// than them all. A released lease counts too, since its holder may have run ahead of the clock.
fn check_idle(all: &Reading, floor_ms: u64, ttl: Duration) -> Result<(), Error> {
    let ends = all.slots.values().filter_map(|(_, slot)| slot.end_ms());
    let wait = all.until(ends.fold(floor_ms, u64::max) + millis(MARGIN));
    if wait.is_zero() {
        return Ok(());
    }
    let held =
        records(all).filter(|(_, record)| record.owner.is_some() && all.now_ms < record.end_ms);
    let usual = pool_in_use(held.count() as u64, wait);
    let server = explain::Server { name: "the store", remove: REMOVE_KEYS, ttl: ttl + MARGIN };
    Err(server.or_clock(usual, wait, Duration::ZERO))
}

/// A slot that has changed meanwhile is a new member's, and stays.
fn remove_slots(link: &Link, all: &Reading) -> Result<(), Error> {
    all.slots.values().try_for_each(|(entry, _)| link.remove(entry).map(drop))
}

fn records(all: &Reading) -> impl Iterator<Item = (u64, &Record)> {
    all.slots.iter().filter_map(|(&node, (_, slot))| Some((node, slot.record()?)))
}

impl Rules {
    /// The terms that a pool has, for a caller who claims no node.
    fn of(head: &Head) -> Rules {
        Rules { layout: head.layout, ttl_ms: head.ttl_ms, keys_can_vanish: false }
    }

    /// A database that issues IDs fixes the pool's layout, even while the pool has no head.
    pub(super) fn check_reserved_layout(&self, all: &Reading) -> Result<(), Error> {
        let ttl = Duration::from_millis(self.ttl_ms);
        match all.reserved.values().find(|&&layout| layout != self.layout) {
            Some(theirs) => Err(explain::mismatch((&theirs.to_string(), ttl), (self.layout, ttl))),
            None => Ok(()),
        }
    }

    pub(super) fn mismatch(&self, seen: &Reading) -> Error {
        let theirs = seen.view_of_head().head.map_or(*self, Rules::of);
        let [their_ttl, ttl] = [theirs.ttl_ms, self.ttl_ms].map(Duration::from_millis);
        explain::mismatch((&theirs.layout.to_string(), their_ttl), (self.layout, ttl))
    }
}
