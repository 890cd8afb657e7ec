//! A lease that is not checked until the renewal thread has a node again, as after a pause.

use std::{fs, thread, time::Duration};

use testkit::{redis::RedisServer, wait_until};
use tickflake::{
    __private::ExternalLease, AnyStore, ErrorKind, FileStore, Generator, Layout, Store,
};

const TTL: Duration = Duration::from_secs(3);

fn claim_node_5(store: impl Store) -> ExternalLease {
    ExternalLease::claim(Generator::builder().store(store).node(5), || false).unwrap()
}

fn wait_for_new_lease(store: &impl Store, lease: &ExternalLease) {
    wait_until("the renewal thread has the node again", || {
        let status = store.status().ok().flatten();
        status.is_some_and(|status| status.holders().len() == 1) && lease.renewal_error().is_none()
    });
}

#[test]
fn a_lost_node_that_is_claimed_again_is_still_reported_as_lost() {
    let directory = tempfile::tempdir().unwrap();
    let store = FileStore::new(directory.path().join("ids")).ttl(TTL);
    let mut lease = claim_node_5(store.clone());
    fs::rename(directory.path().join("ids"), directory.path().join("moved")).unwrap();
    wait_for_new_lease(&store, &lease);
    assert_eq!(lease.check().unwrap_err().kind(), ErrorKind::LeaseLost);
}

#[test]
#[ignore = "needs redis-server"]
fn a_lease_that_resumes_after_a_gap_is_reported_as_lost() {
    let mut server = RedisServer::start();
    let store = AnyStore::new(server.url()).unwrap().ttl(TTL);
    store.create_assuming_unused(Layout::TWITTER).unwrap();
    let mut lease = claim_node_5(store.clone());
    server.stop();
    thread::sleep(TTL + Duration::from_secs(2));
    server.restart();
    wait_for_new_lease(&store, &lease);
    assert_eq!(lease.check().unwrap_err().kind(), ErrorKind::LeaseLost);
}

#[test]
fn a_dropped_lease_keeps_its_node_until_it_expires() {
    let directory = tempfile::tempdir().unwrap();
    let store = FileStore::new(directory.path()).ttl(Duration::from_secs(600));
    claim_node_5(store.clone()).release().unwrap();
    drop(claim_node_5(store.clone()));
    let next = Generator::builder().store(store).node(5).claim_timeout(Duration::ZERO);
    assert_eq!(next.build().unwrap_err().kind(), ErrorKind::LeaseNotStarted);
}
