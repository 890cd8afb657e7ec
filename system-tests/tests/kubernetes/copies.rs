//! Copies of etcd and of a member.

use std::time::Duration;

use system_tests::members::*;
use testkit::wait_until;
use tickflake::{AnyStore, Layout, Store};

use crate::Namespace;

pub(crate) fn a_twin_stops_the_holder(namespace: &Namespace<'_>) {
    let backend = namespace.backend();
    let url = namespace.url_of("tickflake");
    assert_a_twin_stops_the_holder(&url, |pool, node| renew_as_twin(&backend, pool, node));
}

pub(crate) fn after_a_restart_from_a_snapshot_newcomers_seldom_meet_a_holder(
    namespace: &Namespace<'_>,
) {
    let (server, url) = (namespace.server, namespace.url_of("tickflake"));
    // The holder of the first does not renew during the test, and that of the second does.
    let asleep = created(&url, "asleep", 3_600);
    let awake = asleep.clone().pool("awake").ttl(Duration::from_secs(120)).separate(true);
    awake.create_assuming_unused(Layout::TWITTER).unwrap();
    // If a claim took the first free node, the holder would get this one, and so would every newcomer.
    member(&asleep).build().unwrap().close().unwrap();
    server.kill();
    server.copy("data", "snapshot");
    server.restart();

    let [sleeper, renewer] = [&asleep, &awake].map(|store| member(store).build().unwrap());
    server.kill();
    server.copy("snapshot", "data");
    server.restart();
    let asleep = AnyStore::new(&url).unwrap().pool("asleep").ttl(Duration::from_secs(3_600));
    assert_eq!(held(&asleep), [0; 0], "the claim was lost, and nothing shows it");

    let visit = |_| member(&asleep).build().unwrap().status().node();
    let meetings = (0..20).map(visit).filter(|&node| node == sleeper.status().node()).count();
    assert!(meetings <= 3, "{meetings} of 20");

    // A holder that renews finds out, makes newcomers wait, and keeps its node.
    wait_until("the holder is back", || held(&awake) == renewer.status().nodes());
    assert!(!tickflake::Store::status(&awake).unwrap().unwrap().wait().is_zero());
    assert_eq!(renewer.status().leases_lost(), 0);
}
