//! Creating, inspecting and deleting pools.

use std::{process, sync::Arc, time::Duration};

use tickflake::{ErrorKind::*, Generator, Layout, PoolStore, Store};

use crate::{
    TTL, created, held, member,
    memory::{Memory, Minimal},
    store,
};
use system_tests::backends::*;

#[test]
fn a_pool_goes_through_its_life() {
    for keys_can_vanish in [false, true] {
        let memory = Memory::default();
        memory.state().keys_can_vanish = keys_can_vanish;
        assert_serves_a_span(memory.clone(), memory.clone());
        assert!(memory.state().values.is_empty() && !store(&memory, "span").delete().unwrap());
    }
}

#[test]
fn a_store_that_is_chosen_at_run_time_shows_its_holders() {
    let memory = Memory::default();
    let store: Arc<dyn Store> = Arc::new(store(&memory, "p"));
    assert!(store.status().unwrap().is_none() && memory.state().values.is_empty());
    assert!(
        store.create_assuming_unused(Layout::TWITTER).unwrap()
            && !store.create_assuming_unused(Layout::TWITTER).unwrap()
    );
    assert_refusal(
        &store.create_assuming_unused(Layout::JS53).unwrap_err(),
        PoolMismatch,
        "; set `layout` to time:41,datacenter:5",
    );

    memory.state().clock_ahead_ms = 1_000;
    let _ids = Generator::builder().store(Arc::clone(&store)).node(9).build().unwrap();
    let status = store.status().unwrap().unwrap();
    assert_eq!(
        (status.layout(), status.ttl(), status.wait()),
        (Layout::TWITTER, TTL, Duration::ZERO)
    );
    let [holder] = status.holders() else { panic!("{status:?}") };
    assert_eq!((holder.node(), holder.pid()), (9, process::id()));
    assert!(!holder.host().is_empty() && holder.time_left() <= TTL && holder.clock_skew_ms() < 0);
}

#[test]
fn after_a_loss_a_pool_is_neither_created_nor_deleted_at_once() {
    let memory = Memory::default();
    let store = created(&memory, "p");
    member(&store).build().unwrap().close().unwrap();
    let before = memory.state().values.clone();

    memory.state().identity += 1;
    assert!(store.status().unwrap().unwrap().wait() > TTL && memory.state().values == before);
    assert_refusal(&store.delete().unwrap_err(), PoolInUse, "an earlier lease may reach");

    // A record shows that the pool has had members.
    memory.state().values.retain(|(_, key), _| key != "head");
    assert!(!store.create_assuming_unused(Layout::TWITTER).unwrap());
    assert!(!store.status().unwrap().unwrap().wait().is_zero() && held(&store).is_empty());
}

#[test]
fn a_backend_with_only_the_two_calls_says_what_it_cannot_do() {
    let store = PoolStore::new(Minimal(Memory::default()));
    store.create_assuming_unused(Layout::TWITTER).unwrap();
    assert_refusal(&store.list().unwrap_err(), Unsupported, "cannot list");
    assert_refusal(&store.delete().unwrap_err(), Unsupported, "cannot delete");
    member(&store).claim_timeout(Duration::from_secs(1)).build().unwrap();
}

/// The steps of "Changing the ttl of a live pool" in the manual.
#[test]
fn a_fleet_moves_to_another_ttl_without_stopping() {
    let (memory, mut all) = (Memory::default(), Vec::new());
    let (old, new) = (created(&memory, "old"), store(&memory, "new").ttl(2 * TTL).separate(true));
    assert_refusal(&member(&old.clone().ttl(2 * TTL)).build().unwrap_err(), PoolMismatch, "ttl");
    new.create_assuming_unused(Layout::TWITTER).unwrap();

    // Four nodes stand for all, and the first member has one that the new pool will use.
    let mut running = member(&old).node(3).build().unwrap();
    let mut roll_out = |next: tickflake::GeneratorBuilder| {
        let next = next.node_span(2).build().unwrap();
        all.extend((0..20_000).flat_map(|_| [&running, &next].map(|ids| ids.next_id().unwrap())));
        running = next;
    };
    roll_out(member(&old).nodes(0..2));
    assert_refusal(&old.delete().unwrap_err(), PoolInUse, "held");
    roll_out(member(&new).nodes(2..4));
    assert!(old.delete().unwrap());
    roll_out(member(&new.separate(false)).nodes(0..4));

    assert_eq!(std::collections::HashSet::<_>::from_iter(&all).len(), 120_000);
}
