//! Members of two pools in one store, neither of them separate. The pools have the same nodes, so
//! the ledger finds any moment at which both could issue.

use std::{sync::Arc, thread, time::Duration};

use testkit::simulation::{Events, assert_happened, over_seeds};

use super::{
    store::Client,
    world::{POOL, Shared, TTL_MS},
};
use crate::{
    ErrorKind,
    lease::{Lease, Nodes, Session, Terms},
    stores::{
        Settings,
        main_pool::Vetted,
        pool::{rules::Rules, session::PoolSession},
    },
};

const POOLS: [&str; 4] = [POOL, "rival", POOL, "rival"];

#[test]
fn two_pools_never_issue_at_once() {
    let events = over_seeds(400, run).unwrap();
    assert_happened(&events, &["claim", "renewal", "resumption", "refused", "put out"]);
    assert_happened(&events, &["pause", "swap lost", "late swap landed", "flush", "rollback"]);
    assert_happened(&events, &["both pools were main"]);
}

fn run(seed: u64) -> Result<Events, String> {
    let shared = Arc::new(Shared::new(seed, POOLS.len(), false));
    let has_claimed = thread::scope(|scope| {
        let start = |(actor, pool)| {
            let client = Client { shared: Arc::clone(&shared), actor };
            scope.spawn(move || {
                let _turn = client.shared.enter(actor);
                let mut has_claimed = false;
                while client.shared.next_turn(actor) {
                    has_claimed |= live(&client, pool);
                }
                has_claimed.then_some(pool)
            })
        };
        let actors = Vec::from_iter(POOLS.into_iter().enumerate().map(start));
        Vec::from_iter(actors.into_iter().filter_map(|actor| actor.join().unwrap()))
    });
    let mut world = shared.world();
    if has_claimed.iter().any(|&pool| pool != has_claimed[0]) {
        world.ledger.count("both pools were main");
    }
    world.ledger.verdict()
}

/// One process, until it crashes. It uses all of the time that it is granted. Returns whether it got any.
fn live(client: &Client, pool: &str) -> bool {
    let mut rng = client.shared.world().rng.fork();
    let layout = "time:41,sequence:2,epoch=0".parse().unwrap();
    let rules = Rules { layout, ttl_ms: TTL_MS, keys_can_vanish: false };
    let terms = Terms { layout, nodes: Nodes::new(0, 0, &[0..=0; 1]).unwrap(), lead_ms: 0 };
    let settings =
        Settings { pool: pool.to_owned(), ..Settings::with_ttl(Duration::from_millis(TTL_MS)) };
    let session = PoolSession::new(client.link_to(pool), rules, terms, false).unwrap();
    let (mut session, name) = (Vetted::new(session, &settings), rng.u64(..));

    let (mut held, mut has_claimed) = (None::<Lease>, false);
    while client.shared.next_turn(client.actor) && rng.u8(..40) > 0 {
        let now_ms = client.shared.world().now_ms;
        let mut granted = None;
        let outcome = match held {
            None => session.claim(1, now_ms).map(|leases| granted = Some(("claim", leases[0]))),
            Some(old) => session.renew(&[old], now_ms, &mut |_, outcome| match outcome {
                Ok(new) if new.start_ms > old.start_ms => granted = Some(("resumption", new)),
                Ok(new) => granted = Some(("renewal", new)),
                Err(_) => held = None,
            }),
        };
        let mut world = client.shared.world();
        if held.is_none() && granted.is_none() {
            // Or most of the run would be spent in the waits after losses.
            world.now_ms += rng.u64(..TTL_MS / 8);
        }
        let ledger = &mut world.ledger;
        if let Some((event, lease)) = granted {
            (held, has_claimed) = (Some(lease), true);
            ledger.count(event);
            ledger.grant(name, lease.node, lease.start_ms..lease.end_ms);
        }
        if let Some(error) = outcome.err().filter(|error| error.ends_lease()) {
            ledger.count(match (error.kind(), held.take()) {
                (ErrorKind::PoolMismatch, Some(_)) => "put out",
                (ErrorKind::PoolMismatch, None) => "refused",
                _ => "lease lost",
            });
        }
    }
    has_claimed
}
