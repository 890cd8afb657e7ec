//! Generators on a pool.

use std::{error::Error as _, io, thread, time::Duration};

use tickflake::{ErrorKind::*, Generator, Layout, Store};

use crate::{TTL, created, held, member, memory::Memory, store};
use system_tests::backends::*;
use testkit::warnings::warnings;

const YEAR_MS: i64 = 365 * 86_400_000;

#[test]
fn a_renewal_costs_the_same_however_many_members_there_are() {
    let memory = Memory::default();
    let _others = member(&created(&memory, "p")).node_span(200).build().unwrap();
    let own = Memory::default();
    own.state().values = memory.state().values.clone();
    let _ids = member(&store(&own, "p")).build().unwrap();

    let calls = || Vec::from_iter(own.state().calls.iter().map(|(_, call)| call.clone()));
    eventually(|| (calls().len() >= 17).then_some(()));
    // The other reads of one key are of the main pool's record.
    let grant = ["read 2", "swap", "read 1"];
    let claim = [&["read 1", "read all"][..], &grant, &["read 1"], &grant].concat();
    let renewal = [&grant[..], &["read 1"]].concat();
    assert_eq!(calls()[..17], [claim, renewal.clone(), renewal].concat());
}

#[test]
fn a_new_pools_first_wait_is_no_error() {
    let store = store(&Memory::default(), "p").ttl(Duration::from_millis(500));
    assert_eq!(member(&store).build().unwrap().status().store_errors(), 0);
}

#[test]
fn a_slow_first_answer_does_not_use_up_the_wait_for_a_new_pool() {
    let memory = Memory::default();
    // The default claim timeout has 2 s to spare.
    memory.state().delay = Duration::from_secs(4);
    thread::scope(|scope| {
        let build = scope.spawn(|| Generator::builder().store(store(&memory, "p")).build());
        eventually(|| (!memory.state().calls.is_empty()).then_some(()));
        memory.state().delay = Duration::ZERO;
        build.join().unwrap().unwrap().next_id().unwrap();
    });
}

#[test]
fn a_span_that_is_starting_rides_out_an_outage() {
    let memory = Memory::default();
    let store = created(&memory, "p");
    // The span is half written when the store goes away.
    memory.state().calls_until_down = Some(10);
    thread::scope(|scope| {
        let build = scope.spawn(|| member(&store).node_span(16).build());
        eventually(|| memory.state().is_down.then_some(()));
        thread::sleep(Duration::from_secs(1));
        memory.state().is_down = false;
        let ids = build.join().unwrap().unwrap();
        assert_eq!(held(&store), ids.status().nodes(), "no node is left behind");
    });
}

#[test]
fn a_store_too_slow_for_the_ttl_is_reported() {
    warnings(&[]);
    let memory = Memory::default();
    // No other test has this ttl, so none that is held up can log the same words.
    let store = store(&memory, "p").ttl(Duration::from_millis(4_100));
    store.create_assuming_unused(Layout::TWITTER).unwrap();
    let ids = member(&store).node_span(8).build().unwrap();
    memory.state().delay = TTL / 20;
    let error = eventually(|| ids.status().last_store_error().cloned());
    assert_refusal(&error, StoreUnavailable, "too slow for a ttl of 4.1s");
    eventually(|| (warnings(&["too slow for a ttl of 4.1s"]) == 1).then_some(()));
    memory.state().delay = Duration::ZERO;
}

#[test]
fn a_vast_layout_and_a_store_with_no_clock_work_too() {
    let (memory, layout) = (Memory::default(), "time:32,node:30,sequence:1,epoch=0,tick=1s");
    let layout: Layout = layout.parse().unwrap();
    memory.state().has_no_clock = true;
    memory.state().keys_can_vanish = true;
    let store = store(&memory, "p");
    store.create_assuming_unused(layout).unwrap();
    let ids = member(&store).layout(layout).node_span(3).build().unwrap();
    assert_eq!(held(&store), ids.status().nodes());
}

#[test]
fn two_spans_that_do_not_both_fit_do_not_starve_each_other() {
    let store = created(&Memory::default(), "p");
    let run = || {
        member(&store).nodes(0..24).node_span(16).claim_timeout(PATIENCE).build().unwrap().close()
    };
    thread::scope(|scope| {
        [(); 2].map(|()| scope.spawn(run)).map(|run| run.join().unwrap().unwrap())
    });
    let _most = member(&store).nodes(0..24).node_span(16).build().unwrap();
    let refusal = member(&store).nodes(0..24).node_span(9).claim_timeout(Duration::ZERO).build();
    assert_refusal(&refusal.unwrap_err(), NoFreeNode, "node_span is 9, but only");
}

#[test]
fn a_mistyped_pool_is_refused() {
    let memory = Memory::default();
    created(&memory, "orders");
    let typo = store(&memory, "order");
    let refusal = member(&typo.clone().must_exist(true)).build().unwrap_err();
    assert_refusal(&refusal, PoolMissing, r#"does not exist in the store (which has "orders")"#);
    assert_eq!(typo.list().unwrap(), ["orders"]);
    assert_refusal(&member(&typo).build().unwrap_err(), PoolMismatch, r#"main pool is "orders""#);
}

#[test]
fn a_holder_brings_back_a_lost_pool_and_takes_it_from_a_stranger() {
    let (memory, ttl) = (Memory::default(), Duration::from_secs(10));
    let store = store(&memory, "lost").ttl(ttl).must_exist(true);
    store.create_assuming_unused(Layout::TWITTER).unwrap();
    let ids = member(&store).node(7).build().unwrap();
    memory.state().values.clear();
    eventually(|| (held(&store) == [7]).then_some(()));

    let stranger = store.clone().ttl(2 * ttl).must_exist(false);
    eventually(|| {
        memory.state().values.clear();
        let refusal = member(&stranger).claim_timeout(Duration::ZERO).build().unwrap_err();
        (refusal.kind() == LeaseNotStarted).then_some(())
    });
    eventually(|| (held(&store) == [7]).then_some(()));
    assert_refusal(&member(&stranger).build().unwrap_err(), PoolMismatch, "`ttl` is 10s, not 20s");
    assert!(ids.next_id().is_ok() && ids.status().leases_lost() == 0);
}

#[test]
fn a_holder_stops_when_it_finds_that_its_node_was_given_away() {
    let memory = Memory::default();
    warnings(&[]);
    let store = created(&memory, "taken");
    let backup = memory.state().values.clone();
    let ids = member(&store).node(7).build().unwrap();

    // The rollback does not show in the identity, which breaks the backend's contract.
    let copy = Memory::default();
    copy.state().values = backup;
    let _successor = member(&crate::store(&copy, "taken")).node(7).build().unwrap();
    memory.state().values = copy.state().values.clone();

    eventually(|| (ids.status().leases_lost() == 1).then_some(()));
    thread::sleep(Duration::from_millis(5));
    assert_refusal(&ids.try_next_id().unwrap_err(), LeaseExpired, "IDs start or resume in");
    eventually(|| (warnings(&["node 7", "leased the node to another"]) == 1).then_some(()));
    eventually(|| (warnings(&[r#""taken" has forgotten a lease"#]) == 1).then_some(()));
    eventually(|| ids.try_next_id().ok());
}

#[test]
fn errors_carry_the_backends_cause() {
    let memory = Memory::default();
    let store = created(&memory, "p");
    memory.state().is_down = true;
    for error in [member(&store).build().unwrap_err(), store.status().unwrap_err()] {
        assert_refusal(&error, StoreUnavailable, r#"pool "p": the memory is down"#);
        assert!(error.source().is_some_and(|cause| cause.is::<io::Error>()));
    }
}

#[test]
fn a_wrong_clock_is_named() {
    let memory = Memory::default();
    memory.state().clock_ahead_ms = YEAR_MS;
    let store = created(&memory, "p");
    assert_refusal(
        &member(&store).build().unwrap_err(),
        LeaseNotStarted,
        "the store's clock is 36",
    );
    memory.state().clock_ahead_ms = 0;
    assert_refusal(&member(&store).build().unwrap_err(), LeaseNotStarted, "clock has gone back");
    assert_refusal(&store.delete().unwrap_err(), PoolInUse, "clock has gone back");
}

#[test]
fn bad_settings_and_damage_are_named() {
    let memory = Memory::default();
    let build = |store| Generator::builder().store(store).build().unwrap_err();
    assert_refusal(&build(store(&memory, "")), InvalidConfig, "1 to 512 bytes");
    assert_refusal(&build(store(&memory, "(main pool)")), InvalidConfig, "tickflake reserves");
    assert_refusal(&build(store(&memory, "a\n")), InvalidConfig, "control character");
    assert_refusal(&build(store(&memory, "p").ttl(TTL / 1000)), InvalidConfig, "100ms");

    let store = created(&memory, "p");
    let wide = member(&store).layout(Layout::JS53).build().unwrap_err();
    assert_refusal(&wide, PoolMismatch, "datacenter:5");
    memory.state().values.insert(("p".into(), "later-key".into()), "anything".into());
    member(&store).build().unwrap();
    memory.state().values.insert(("p".into(), "node-1024".into()), "tickflake 2 x".into());
    assert_refusal(&build(store.clone()), StoreDamaged, r#""node-1024" key is damaged"#);
    memory.state().values.insert(("(main pool)".into(), "main".into()), "tickflake 2 x".into());
    assert_refusal(&build(store), StoreDamaged, "the record of the store's main pool is damaged");
}
