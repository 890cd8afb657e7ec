//! A simulated process. It does what a renewal thread does, but in any order, and uses all of the time that
//! it is granted.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::{store::Client, world::TTL_MS};
use crate::{
    lease::{Lease, Nodes, Session, Terms},
    stores::pool::{rules::Rules, session::PoolSession},
};

#[derive(Clone)]
pub(super) struct Member {
    name: u64,
    session: PoolSession,
    leases: Vec<Lease>,
    skew_ms: i64,
    used_until_ms: u64,
    /// For a member restored from a snapshot, where each lease ended when the snapshot was taken.
    /// The time before that is the original's.
    inherited: BTreeMap<u64, u64>,
}

/// Starts processes, one after each crash. Some are restored from another's snapshot.
pub(super) fn run(client: &Client, rules: Rules) {
    let mut rng = client.shared.world().rng.fork();
    while client.shared.next_turn(client.actor) {
        let restored = rng.bool().then(|| Member::restore(client, &mut rng)).flatten();
        let mut member = restored.unwrap_or_else(|| Member::new(client, rules, &mut rng));
        while client.shared.next_turn(client.actor) && rng.u8(..40) > 0 {
            member.act(client, &mut rng);
        }
        client.shared.world().ledger.count("crash");
    }
}

impl Member {
    fn new(client: &Client, rules: Rules, rng: &mut Rng) -> Member {
        let nodes = Nodes::new(0, 1, &[0..=rng.u64(0..=1); 1]).unwrap();
        let terms = Terms { layout: rules.layout, nodes, lead_ms: 0 };
        Member {
            name: rng.u64(..),
            session: PoolSession::new(client.link(), rules, terms, false).unwrap(),
            leases: Vec::new(),
            skew_ms: rng.choice([-2_000, 0, 300, 10_000]).unwrap(),
            used_until_ms: 0,
            inherited: BTreeMap::new(),
        }
    }

    /// A snapshot whose leases have ended is promised to be safe through any fault. A newer one shares
    /// what is left of them with its twin, and is promised only that no more is shared.
    fn restore(client: &Client, rng: &mut Rng) -> Option<Member> {
        let mut world = client.shared.world();
        let mut copy = rng.choice(&world.snapshots)?.clone();
        let is_old = copy.leases.iter().all(|lease| lease.end_ms <= world.now_ms);
        if !is_old && world.loses_data() {
            return None;
        }
        world.ledger.count(if is_old { "old snapshot restored" } else { "new snapshot restored" });
        let writes = std::mem::take(&mut copy.session.link.writes);
        (copy.name, copy.session.link) = (rng.u64(..), client.link());
        copy.session.link.writes = writes;
        copy.inherited = copy.leases.iter().map(|lease| (lease.node, lease.end_ms)).collect();
        // It cannot know how much its twin has used, so it takes all of that for used.
        copy.used_until_ms = copy.leases.iter().map(|lease| lease.end_ms).fold(0, u64::max);
        Some(copy)
    }

    fn act(&mut self, client: &Client, rng: &mut Rng) {
        let now_ms = client.shared.world().now_ms.saturating_add_signed(self.skew_ms);
        match rng.u8(..32) {
            _ if self.leases.is_empty() => self.claim(client, rng.usize(1..=2), now_ms),
            0..4 => self.claim(client, 1, now_ms),
            4..7 => self.release(client, rng.u64(..TTL_MS).saturating_add(now_ms - 1_000)),
            7..9 => self.take_snapshot(client),
            9..12 => self.meet_unseen_rollback(client, now_ms),
            12..14 if self.leases.len() > 1 => self.release_extra_node(client, now_ms),
            14..18 => self.renew_first(client, 1, now_ms),
            _ => self.renew(client, now_ms),
        }
    }

    fn claim(&mut self, client: &Client, count: usize, now_ms: u64) {
        for lease in self.session.claim(count, now_ms).unwrap_or_default() {
            self.inherited.remove(&lease.node);
            self.hold(client, "claim", lease);
        }
    }

    fn renew(&mut self, client: &Client, now_ms: u64) {
        self.renew_first(client, self.leases.len(), now_ms);
    }

    /// A scaling generator stops renewing the extra nodes that it does not need.
    fn renew_first(&mut self, client: &Client, count: usize, now_ms: u64) {
        let (held, mut outcomes) = (self.leases[..count].to_vec(), Vec::new());
        let whole =
            self.session.renew(&held, now_ms, &mut |node, outcome| outcomes.push((node, outcome)));
        for (node, outcome) in outcomes {
            let old = self.leases.extract_if(.., |lease| lease.node == node).next().unwrap();
            match outcome {
                Ok(new) if new.start_ms > old.start_ms => self.hold(client, "resumption", new),
                Ok(new) => self.hold(client, "renewal", new),
                Err(_) => client.shared.world().ledger.count("lease lost"),
            }
        }
        if whole.is_err_and(|error| error.ends_lease()) {
            client.shared.world().ledger.count("twin stopped");
            self.leases.clear();
        }
    }

    fn release(&mut self, client: &Client, used_until_ms: u64) {
        self.used_until_ms = self.used_until_ms.max(used_until_ms);
        let mut used = std::mem::take(&mut self.leases);
        for lease in &mut used {
            lease.end_ms = lease.end_ms.min(self.used_until_ms);
            client.shared.world().ledger.give_back(self.name, lease.node, self.used_until_ms);
        }
        let _ = self.session.release(&used);
        client.shared.world().ledger.count("release");
    }

    /// A scaling generator checks the pool, and releases an extra node without shortening its lease.
    fn release_extra_node(&mut self, client: &Client, now_ms: u64) {
        let _ = self.session.list_leased_nodes(now_ms);
        let _ = self.session.release(self.leases.pop().as_slice());
        client.shared.world().ledger.count("extra node released");
    }

    fn take_snapshot(&mut self, client: &Client) {
        // From now on the original may not give back any of these leases, since a copy may be using them.
        let ends = self.leases.iter().map(|lease| lease.end_ms);
        self.used_until_ms = ends.fold(self.used_until_ms, u64::max);
        client.shared.world().snapshots.push(self.clone());
    }

    /// Old data comes back with no sign. Nothing is promised unless a holder that can tell is the
    /// first to look, so all else stands still until this one has renewed.
    fn meet_unseen_rollback(&mut self, client: &Client, now_ms: u64) {
        let end_ms = self.leases.iter().map(|lease| lease.end_ms).fold(0, u64::max);
        if client.shared.world().roll_back_unseen(end_ms) {
            self.renew(client, now_ms);
            client.shared.world().is_frozen = false;
        }
    }

    fn hold(&mut self, client: &Client, event: &'static str, lease: Lease) {
        self.leases.push(lease);
        let start_ms = lease.start_ms.max(self.inherited.get(&lease.node).copied().unwrap_or(0));
        let ledger = &mut client.shared.world().ledger;
        ledger.count(event);
        ledger.grant(self.name, lease.node, start_ms..lease.end_ms);
    }
}
