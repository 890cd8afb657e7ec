//! Generators on Leases.

use std::{collections::BTreeSet, thread};

use tickflake::{ErrorKind, Generator, Layout, PoolStore, Store, backend};

use crate::Namespace;
use system_tests::{backends::*, witnesses::Witnesses};

pub(crate) fn the_backend_conforms_and_serves_a_span(namespace: &Namespace<'_>) {
    backend::check(&namespace.admin_backend()).unwrap();
    assert_serves_a_span(namespace.backend(), namespace.admin_backend());

    // A member may not delete, and its attempt does not make the pool wait.
    let store = PoolStore::new(namespace.backend());
    store.create_assuming_unused(Layout::TWITTER).unwrap();
    assert_refusal(&store.delete().unwrap_err(), ErrorKind::StoreDenied, "needs delete");
    assert!(store.status().unwrap().unwrap().wait().is_zero());
}

pub(crate) fn a_crowd_takes_turns_with_the_head(namespace: &Namespace<'_>) {
    let store = PoolStore::new(namespace.backend());
    store.create_assuming_unused(Layout::TWITTER).unwrap();
    let build =
        || Generator::builder().store(store.clone()).claim_timeout(PATIENCE).build().unwrap();
    let crowd =
        thread::scope(|scope| [(); 24].map(|()| scope.spawn(build)).map(|b| b.join().unwrap()));
    assert_eq!(BTreeSet::from_iter(crowd.iter().map(|ids| ids.status().node().unwrap())).len(), 24);
}

pub(crate) fn no_duplicate_when_a_nodes_lease_is_deleted(namespace: &Namespace<'_>) {
    let mut witnesses = Witnesses::create(namespace.backend());
    witnesses.claim();
    let leases = namespace.find(|key| key == "node-0");
    assert_eq!(leases.len(), 3);
    leases.iter().for_each(|lease| namespace.delete(lease));
    witnesses.assert_no_duplicate();
    witnesses.assert_duplicates_without_the_signs();
}

pub(crate) fn no_duplicate_when_all_leases_are_deleted_and_restored(namespace: &Namespace<'_>) {
    let mut witnesses = Witnesses::create(namespace.backend());
    let backup = namespace.find(|_| true);
    witnesses.claim();
    namespace.find(|_| true).iter().for_each(|lease| namespace.delete(lease));
    // The holder that is awake would race with the restore for its own pool's Leases.
    let is_asleep =
        |lease: &&serde_json::Value| lease["metadata"]["annotations"]["tickflake/pool"] == "asleep";
    namespace.restore(backup.iter().find(is_asleep).unwrap());
    witnesses.assert_no_duplicate();
}
