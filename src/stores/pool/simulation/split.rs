//! A pool that is copied while both copies stay in use, which no member can see.

use std::{collections::BTreeSet, sync::Arc};

use super::{
    store::Client,
    world::{Shared, TTL_MS},
};
use crate::{
    Layout,
    lease::{Lease, Nodes, Session, Terms},
    stores::pool::{admin, rules::Rules, session::PoolSession},
};

const RULES: Rules = Rules { layout: Layout::TWITTER, ttl_ms: TTL_MS, keys_can_vanish: false };

/// A store with no faults, and one actor.
fn side(seed: u64) -> Client {
    let client = Client { shared: Arc::new(Shared::new(seed, 1, false)), actor: 0 };
    client.shared.world().is_frozen = true;
    client
}

fn claim(side: &Client, count: usize) -> (PoolSession, Vec<Lease>) {
    let nodes = Nodes::new(0, 1023, &[0..=1023; 1]).unwrap();
    let terms = Terms { layout: RULES.layout, nodes, lead_ms: 0 };
    let mut session = PoolSession::new(side.link(), RULES, terms, false).unwrap();
    let leases = (0..20).find_map(|_| {
        let now_ms = side.shared.world().now_ms;
        session.claim(count, now_ms).inspect_err(|_| side.shared.world().now_ms += TTL_MS / 4).ok()
    });
    (session, leases.unwrap())
}

/// The nodes of a member that comes and goes.
fn visit(side: &Client, count: usize) -> Vec<u64> {
    let (mut session, leases) = claim(side, count);
    let unused = Vec::from_iter(leases.iter().map(|lease| Lease { end_ms: 0, ..*lease }));
    session.release(&unused).unwrap();
    leases.iter().map(|lease| lease.node).collect()
}

#[test]
fn a_newcomer_meets_a_holder_on_the_other_side_under_1_percent_of_the_time() {
    const VISITS: usize = 1_000;
    const LATE_HOLDERS: usize = 16;

    // The copy is a promoted replica, which shows as a loss, or a restored snapshot, which does not.
    for (seed, new_identity) in [(1, 1), (2, 0)] {
        let (old, new) = (side(seed), side(seed + 10));
        admin::create(&mut old.link(), RULES, true).unwrap();
        // The worst case: every free node that a newcomer would pick has a record on both sides.
        visit(&old, 128 + 4);
        let (_holder, early) = claim(&old, 4);
        let keys = old.shared.world().keys.clone();
        let mut copy = new.shared.world();
        (copy.keys, copy.identity, copy.now_ms) = (keys, new_identity, copy.now_ms + 2 * TTL_MS);
        drop(copy);

        let [on_old, on_new] = [&old, &new].map(|side| claim(side, LATE_HOLDERS));
        for (side, (_, others)) in [(&new, &on_old), (&old, &on_new)] {
            let picks = Vec::from_iter((0..VISITS).flat_map(|_| visit(side, 1)));
            let meetings = |held: &[Lease]| {
                picks.iter().filter(|&&node| held.iter().any(|lease| lease.node == node)).count()
            };
            assert_eq!(meetings(&early), 0, "seed {seed}: a node that was held at the split");
            let share = meetings(others) as f64 / (VISITS * LATE_HOLDERS) as f64;
            assert!(share < 0.01, "seed {seed}: a given holder is met {share} of the time");
            let distinct = BTreeSet::from_iter(&picks).len();
            assert!(distinct >= 125, "seed {seed}: only {distinct} nodes were picked");
            assert!(side.shared.world().keys.len() <= 1 + 128 + 4 + LATE_HOLDERS);
        }
    }
}
