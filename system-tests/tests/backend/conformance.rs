//! The checks pass a sound backend, and name what is wrong with a flawed one.

use tickflake::{
    ErrorKind::{InvalidConfig, StoreDamaged},
    backend::{check, check_loss},
};

use crate::memory::{Flaw::*, Memory, Minimal, State};
use system_tests::backends::assert_refusal;

#[test]
fn a_sound_backend_passes_and_is_left_empty() {
    let memory = Memory::default();
    check(&memory).unwrap();
    assert!(memory.state().values.is_empty() && memory.state().calls.len() > 500);
    memory.state().has_no_clock = true;
    check(&Minimal(memory)).unwrap();
}

#[test]
fn each_flaw_is_named() {
    for (flaw, rule) in [
        (SwapsBlindly, "fails if the key is there"),
        (ComparesThenWrites, "one of the swaps"),
        (RevivesRemovedKeys, "if its key has gone"),
        (RemovesBlindly, "removing an older entry"),
        (ReadsFromAReplica, "shows the latest swap"),
        (ReadsOnePage, "a read of all keys"),
        (IgnoresCaseOfPools, "keys of their own"),
        (MatchesPoolsByPrefix, "one pool only"),
        (IgnoresTrailingSpaces, "compared exactly"),
        (CutsLongValues, "its value unchanged"),
        (CountsSeconds, "Unix milliseconds"),
        (ChangesIdentityOnEachRead, "the identity stays"),
    ] {
        let memory = Memory::default();
        memory.state().flaw = Some(flaw);
        assert_refusal(&check(&memory).unwrap_err(), StoreDamaged, rule);
    }
}

#[test]
fn a_loss_must_show() {
    let restore = |then: fn(&mut State)| {
        let memory = Memory::default();
        check_loss(&memory, |write| {
            let backup = memory.state().values.clone();
            write();
            let mut state = memory.state();
            state.values = backup;
            then(&mut state);
        })
    };
    assert!(restore(|state| state.identity += 1).unwrap());
    assert!(restore(|state| state.values.clear()).unwrap());
    assert_refusal(&restore(|_| {}).unwrap_err(), StoreDamaged, "the identity changes");
    // An older value is no key that vanished.
    assert!(restore(|state| state.keys_can_vanish = true).is_err());

    let memory = Memory::default();
    assert!(!check_loss(&memory, |write| write()).unwrap());
    assert_refusal(&check_loss(&memory, |_| {}).unwrap_err(), InvalidConfig, "must call");
}
