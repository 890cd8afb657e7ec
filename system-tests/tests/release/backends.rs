//! Both versions on PostgreSQL, MySQL and Kubernetes.

use std::time::Duration;

use system_tests::backends::value;
use testkit::{kubernetes::ApiServer, mysql::MysqlServer, postgres::PostgresServer};
use tickflake::{
    AnyStore, Store, backend::Backend, kubernetes::KubernetesBackend, mysql::MysqlBackend,
    postgres::PostgresBackend,
};

use crate::{Shared, TTL, layout, output, released};

/// A version that took the other's pool for a lost one would begin a new generation.
fn share_without_a_loss(url: &str, backend: impl Backend) {
    let generation =
        |pool| value(&backend, pool, "head").unwrap().split(' ').nth(2).unwrap().to_owned();
    let store = Shared::pool(url);
    let first = generation("default");
    crate::one_node_passes_between_the_versions(&store);
    // The member that was killed there would be a sixth holder.
    let today = AnyStore::new(url).unwrap();
    testkit::wait_until("no node is held", || {
        today.status().unwrap().unwrap().holders().is_empty()
    });
    crate::members_of_both_versions_hold_their_own_nodes(&store, || {
        let status = output(&mut released(&format!("pool status --store {url}")));
        assert!(status.contains("held    5 of"), "{status}");
        assert_eq!(today.status().unwrap().unwrap().wait(), Duration::ZERO);
    });
    assert_eq!(generation("default"), first);

    assert!(today.pool("newer").separate(true).ttl(TTL).create_assuming_unused(layout()).unwrap());
    let first = generation("newer");
    store.old("--pool newer --separate --must-exist").take(1);
    assert_eq!(generation("newer"), first);
    let listed = output(&mut released(&format!("pool list --store {url}")));
    assert_eq!(listed, "default\nnewer\n");
}

#[test]
#[ignore = "needs Git's history and postgresql"]
fn both_versions_share_postgres() {
    let server = PostgresServer::start();
    share_without_a_loss(&server.url(), PostgresBackend::new(server.url()).unwrap());
}

#[test]
#[ignore = "needs Git's history and mariadb"]
fn both_versions_share_mysql() {
    let server = MysqlServer::start();
    share_without_a_loss(&server.url(), MysqlBackend::new(server.url()).unwrap());
}

#[test]
#[ignore = "needs Git's history, kube-apiserver and etcd"]
fn both_versions_share_leases_on_api_server() {
    let server = ApiServer::start();
    server.create_namespace("ids");
    let url = server.url("ids", "admin-token");
    share_without_a_loss(&url, KubernetesBackend::new(&url).unwrap());
}
