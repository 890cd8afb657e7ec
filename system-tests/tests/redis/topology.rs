//! Sentinel and Cluster.

use tickflake::{
    ErrorKind, Store,
    redis::{Lock, RedisStore},
};

use crate::{access::documented_rule, support::*};
use testkit::{free_port, redis::RedisServer};

pub(crate) const SYNC_AT_ONCE: &str = "repl-diskless-sync-delay 0";

pub(crate) fn is_replicating(replica: &RedisServer) -> bool {
    replica.command(&["ROLE"]).lines().any(|line| line == "connected")
}

/// A primary, its replica, and a Sentinel that knows both.
fn watched_pair() -> [RedisServer; 3] {
    let primary = RedisServer::with_config(SYNC_AT_ONCE);
    let replica = RedisServer::with_config(&format!("replicaof 127.0.0.1 {}", primary.port()));
    wait_until("it replicates", || is_replicating(&replica));
    let sentinel = RedisServer::with_config(&format!(
        "sentinel monitor main 127.0.0.1 {} 1\nsentinel down-after-milliseconds main 60000",
        primary.port()
    ));
    [primary, replica, sentinel]
}

#[test]
#[ignore = "needs redis-server"]
fn sentinel_leads_away_from_a_replaced_primary_that_still_answers() {
    let [_primary, replica, sentinel] = watched_pair();
    let hosts = format!("127.0.0.1:{},127.0.0.1:{}", free_port(), sentinel.port());
    let url = format!("redis+sentinel://{hosts}/main");
    let ids = member(&created(&url, secs(6))).node(7).build().unwrap();
    let lock = Lock::new(&url, "job").unwrap();
    let fence = lock.try_lock().unwrap().fencing_token();

    wait_until("it fails over", || sentinel.command(&["SENTINEL", "FAILOVER", "main"]) == "OK");
    let promoted = RedisStore::new(replica.url()).unwrap();
    wait_until("the holder follows", || {
        ids.next_id().unwrap();
        replica.command(&["ROLE"]).starts_with("master") && held(&promoted) == [7]
    });
    // It came before the old primary was told, in time to resume.
    assert!(!promoted.status().unwrap().unwrap().wait().is_zero());

    let guard = lock.try_lock().unwrap();
    assert!(guard.fencing_token() > fence);
    assert_eq!(replica.command(&["EXISTS", "tickflake:{lock:job}"]), "1");
}

#[test]
#[ignore = "needs redis-server"]
fn sentinel_replaces_a_dead_primary_and_has_its_own_password() {
    let [mut primary, replica, sentinel] = watched_pair();
    let rule = "+sentinel|get-master-addr-by-name +sentinel|sentinels +sentinel|myid";
    sentinel.ok(&format!("ACL SETUSER ids on >secret {rule}"));
    let url = |rest: &str| format!("redis+sentinel://127.0.0.1:{}/{rest}", sentinel.port());
    let status = |rest| RedisStore::new(url(rest))?.status();
    fails(status("other"), ErrorKind::StoreUnavailable, &["no service \"other\""]);
    fails(status("main?sentinel_username=ids&sentinel_password=no"), ErrorKind::StoreDenied, &[]);

    let store = created(&url("main/2?sentinel_username=ids&sentinel_password=secret"), secs(2));
    let ids = member(&store).build().unwrap();
    let before = ids.next_id().unwrap();
    let knows_replica = || sentinel.command(&["SENTINEL", "REPLICAS", "main"]).contains("\nok\n");
    wait_until("the Sentinel knows the replica", knows_replica);
    sentinel.ok("SENTINEL SET main down-after-milliseconds 1500 failover-timeout 3000");
    primary.stop();

    await_renewal(&ids, secs(2));
    wait_until("it issues again", || ids.next_id().is_ok_and(|after| after > before));
    assert!(replica.command(&["ROLE"]).starts_with("master"));
}

#[test]
#[ignore = "needs redis-server"]
fn a_sentinel_and_a_server_are_not_mistaken_for_each_other() {
    let [primary, _replica, sentinel] = watched_pair();
    let refused = |url: String, words: &[&str]| {
        let error = fails(RedisStore::new(url).unwrap().status(), ErrorKind::InvalidConfig, words);
        assert!(error.to_string().len() < 200, "{error}");
    };
    let advice = format!("redis+sentinel://{}/SERVICE", sentinel.address());
    refused(sentinel.url(), &[&advice]);
    refused(format!("redis://:secret@{}", sentinel.address()), &[&advice]);
    refused(format!("redis+sentinel://{}/main", primary.address()), &["not a Sentinel"]);
}

#[test]
#[ignore = "needs redis-server"]
fn a_member_that_bypasses_the_others_sentinels_is_refused() {
    let [primary, _replica, sentinel] = watched_pair();
    let direct = created(&primary.url(), secs(15));
    member(&direct).build().unwrap();

    let watched = created(&format!("redis+sentinel://{}/main", sentinel.address()), secs(15));
    let _watched = member(&watched).build().unwrap();
    fails(member(&direct).build(), ErrorKind::InvalidConfig, &["redis+sentinel://"]);
    assert_eq!(held(&direct).len(), 1);
}

#[test]
#[ignore = "needs redis-server"]
fn a_writable_replica_grants_nothing() {
    let primary = RedisServer::with_config(SYNC_AT_ONCE);
    created(&primary.url(), secs(15));
    let config = format!("replicaof 127.0.0.1 {}\nreplica-read-only no", primary.port());
    let replica = RedisServer::with_config(&config);
    wait_until("it replicates", || is_replicating(&replica));
    let store = RedisStore::new(replica.url()).unwrap();
    fails(member(&store).build(), ErrorKind::StoreUnavailable, &["replica"]);
}

/// Two primaries, of which the first has every slot, and a replica of that one.
pub(crate) fn cluster() -> [RedisServer; 3] {
    let buses = [(); 3].map(|()| free_port());
    let nodes = buses.map(|bus| {
        RedisServer::with_config(&format!(
            "cluster-enabled yes\ncluster-port {bus}\n{SYNC_AT_ONCE}"
        ))
    });
    form_cluster(&nodes, &buses, 2);
    for node in &nodes {
        node.ok(&format!(
            "ACL SETUSER ids on >secret {} +asking +cluster|slots",
            documented_rule()
        ));
    }
    nodes
}

/// Makes primaries of the first few, and replicas of the first of the rest. It has nearly all slots.
pub(crate) fn form_cluster(nodes: &[RedisServer], buses: &[u16], primaries: usize) {
    nodes[0].ok(&format!("CLUSTER ADDSLOTSRANGE {primaries} 16383 0 0"));
    for (n, node) in nodes.iter().enumerate() {
        node.ok(&format!("CLUSTER SET-CONFIG-EPOCH {}", n + 1));
        if (1..primaries).contains(&n) {
            node.ok(&format!("CLUSTER ADDSLOTS {n}"));
        }
    }
    for (n, to) in nodes.iter().enumerate() {
        for from in &nodes[..n] {
            from.ok(&format!("CLUSTER MEET {} {} {}", to.host(), to.port(), buses[n]));
        }
    }
    let is_up =
        |node: &RedisServer| node.command(&["CLUSTER", "INFO"]).contains("cluster_state:ok");
    wait_until("the cluster is up", || nodes.iter().all(is_up));
    for replica in &nodes[primaries..] {
        replica.ok(&format!("CLUSTER REPLICATE {}", id(&nodes[0])));
        wait_until("it replicates", || is_replicating(replica));
    }
}

/// The URL for the user that has only what the manual asks for.
pub(crate) fn restricted(node: &RedisServer) -> String {
    format!("redis://ids:secret@127.0.0.1:{}", node.port())
}

pub(crate) fn id(node: &RedisServer) -> String {
    node.command(&["CLUSTER", "MYID"])
}

#[test]
#[ignore = "needs redis-server"]
fn a_cluster_is_followed_through_redirections_and_a_moving_slot() {
    let [owner, other, replica] = cluster();
    let store = created(&restricted(&other), secs(6));
    let ids = member(&store).node(7).build().unwrap();
    assert_eq!(owner.command(&["DBSIZE"]), "2");
    assert_eq!(held(&RedisStore::new(replica.url()).unwrap()), [7]);
    let seeds = format!("redis://127.0.0.1:{},127.0.0.1:{}", free_port(), other.port());
    for name in ["job", "}", "{}", "a}{b", "{a} b"] {
        Lock::new(&seeds, name).unwrap().try_lock().unwrap().release().unwrap();
    }

    let key = "tickflake:pool:default";
    let slot = owner.command(&["CLUSTER", "KEYSLOT", key]);
    other.ok(&format!("CLUSTER SETSLOT {slot} IMPORTING {}", id(&owner)));
    owner.ok(&format!("CLUSTER SETSLOT {slot} MIGRATING {}", id(&other)));
    owner.ok(&format!("MIGRATE 127.0.0.1 {} {key} 0 10000", other.port()));
    assert!(owner.command(&["HLEN", key]).starts_with("ASK"));
    await_renewal(&ids, secs(6));

    for node in [&other, &owner] {
        node.ok(&format!("CLUSTER SETSLOT {slot} NODE {}", id(&other)));
    }
    await_renewal(&ids, secs(6));
    assert_eq!((held(&store), ids.status().store_errors()), (vec![7], 0));
}

#[test]
#[ignore = "needs redis-server"]
fn a_lock_works_at_every_stage_of_its_slots_move() {
    let [owner, other, _replica] = cluster();
    let lock = Lock::new(restricted(&owner), "job").unwrap();
    let mut last_fence = 0;
    let mut take = || {
        let guard = lock.try_lock().unwrap();
        assert!(std::mem::replace(&mut last_fence, guard.fencing_token()) < last_fence);
        fails(lock.try_lock(), ErrorKind::LockContended, &[]);
        guard.extend().unwrap();
        guard
    };
    let (key, history) = ("tickflake:{lock:job}", "tickflake:{lock:job}:history");
    let before = take();
    // Only the history can keep the fence rising from here.
    owner.command(&["HSET", history, "fence", "9000000000000001"]);

    let slot = owner.command(&["CLUSTER", "KEYSLOT", key]);
    other.ok(&format!("CLUSTER SETSLOT {slot} IMPORTING {}", id(&owner)));
    owner.ok(&format!("CLUSTER SETSLOT {slot} MIGRATING {}", id(&other)));
    owner.ok(&format!("MIGRATE 127.0.0.1 {} {key} 0 10000", other.port()));
    assert!(owner.command(&["EXISTS", key, history]).starts_with("TRYAGAIN"));
    before.extend().unwrap();
    before.release().unwrap();
    assert_eq!(take().fencing_token(), 9_000_000_000_000_002);

    owner.ok(&format!("MIGRATE 127.0.0.1 {} {history} 0 10000", other.port()));
    let during = take();
    for node in [&other, &owner] {
        node.ok(&format!("CLUSTER SETSLOT {slot} NODE {}", id(&other)));
    }
    during.release().unwrap();
    take().release().unwrap();
}

#[test]
#[ignore = "needs redis-server"]
fn a_cluster_is_followed_when_the_only_node_in_the_url_dies() {
    let [mut owner, _other, replica] = cluster();
    let ids = member(&created(&restricted(&owner), secs(6))).node(7).build().unwrap();
    owner.stop();
    replica.ok("CLUSTER FAILOVER TAKEOVER");

    let promoted = RedisStore::new(replica.url()).unwrap();
    await_renewal(&ids, secs(6));
    assert_eq!(held(&promoted), [7]);
    ids.next_id().unwrap();
}

#[test]
#[ignore = "needs redis-server"]
fn a_list_of_independent_servers_is_refused() {
    let [first, second] = [(); 2].map(|()| RedisServer::start());
    let lock = Lock::new(format!("{},127.0.0.1:{}", first.url(), second.port()), "job").unwrap();
    fails(lock.try_lock(), ErrorKind::InvalidConfig, &["in no cluster"]);
}

#[test]
#[ignore = "needs redis-server"]
fn a_first_replica_counts_as_a_loss_that_holders_ride_out() {
    let primary = RedisServer::with_config(SYNC_AT_ONCE);
    let store = created(&primary.url(), secs(10));
    let ids = member(&store).build().unwrap();
    let _replica = RedisServer::with_config(&format!("replicaof 127.0.0.1 {}", primary.port()));
    wait_until("claims wait", || !store.status().unwrap().unwrap().wait().is_zero());
    wait_until("the holder resumes", || {
        ids.try_next_id().map(|_| held(&store) == ids.status().nodes()).unwrap()
    });
}
