//! The shipped sessions on a simulated store, under seeded faults.
//!
//! Each member is a thread, but only one runs at a time, and the seed picks which. So a run can be
//! repeated, and a member can be paused between any two things that the store does for it.
//! `SIMULATION_RUNS` sets the number of seeds, and `scripts/plant-bugs pool` shows that they find bugs.

use std::{sync::Arc, thread, time::Duration};

use testkit::simulation::{Events, assert_happened, over_seeds};

use super::{admin, rules::Rules};

mod member;
mod rivals;
mod split;
mod store;
mod world;

use store::Client;
use world::{Shared, TTL_MS};

const MEMBERS: usize = 4;

#[test]
fn leases_never_overlap_in_a_store_that_shows_its_losses() {
    simulate(false, &["rollback", "unseen rollback", "new snapshot restored"]);
}

#[test]
fn leases_never_overlap_in_a_store_whose_keys_vanish() {
    simulate(true, &["key vanished"]);
}

#[test]
fn a_seed_repeats_its_run() {
    assert_eq!(run(7, true), run(7, true));
}

fn simulate(keys_can_vanish: bool, faults: &[&str]) {
    let events = over_seeds(250, |seed| run(seed, keys_can_vanish)).unwrap();
    assert_happened(
        &events,
        &["claim", "renewal", "resumption", "release", "lease lost", "deletion"],
    );
    assert_happened(&events, &["crash", "pause", "swap lost", "late swap landed", "flush"]);
    assert_happened(&events, &["old snapshot restored", "twin stopped", "extra node released"]);
    assert_happened(&events, faults);
}

fn run(seed: u64, keys_can_vanish: bool) -> Result<Events, String> {
    let shared = Arc::new(Shared::new(seed, MEMBERS + 1, keys_can_vanish));
    let layout = "time:41,node:1,sequence:2,epoch=0".parse().unwrap();
    let rules = Rules { layout, ttl_ms: TTL_MS, keys_can_vanish };
    thread::scope(|scope| {
        for actor in 0..=MEMBERS {
            let client = Client { shared: Arc::clone(&shared), actor };
            scope.spawn(move || {
                let _turn = client.shared.enter(actor);
                if actor < MEMBERS { member::run(&client, rules) } else { operator(&client) }
            });
        }
    });
    let mut world = shared.world();
    // They lead back to the world, which would never be freed.
    world.snapshots.clear();
    world.ledger.verdict()
}

/// Now and then tries to delete the pool, whoever is using it.
fn operator(client: &Client) {
    let mut rng = client.shared.world().rng.fork();
    let rarity = rng.choice([2, 20, 2_000]).unwrap();
    while client.shared.next_turn(client.actor) {
        if rng.u32(..rarity) == 0 {
            let _ = admin::delete(&mut client.link(), Duration::from_millis(TTL_MS));
        }
    }
}
