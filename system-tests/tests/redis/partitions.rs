//! Sentinel and Cluster, with the primary on the smaller side of a cut.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use tickflake::{
    ErrorKind, Generator, Id, Layout, Store,
    redis::{Lock, LockGuard, RedisStore},
};

use crate::{
    network::{MAJORITY, MINORITY, Network, Reach},
    support::*,
    topology::{SYNC_AT_ONCE, cluster, form_cluster, is_replicating, restricted},
};
use testkit::{free_port, redis::RedisServer};

const TTL: Duration = secs(4);

/// So few IDs a second that two generators on one node cannot miss each other.
fn layout() -> Layout {
    "time:41,node:10,sequence:2,epoch=1288834974657,tick=100ms".parse().unwrap()
}

/// A generator that takes every ID that it can, until it is dropped.
struct Member {
    ids: Generator,
    issued: Arc<Mutex<Vec<Id>>>,
}

impl Member {
    /// It may claim only the nodes up to `last`, so that it meets any rival.
    fn join(store: &RedisStore, reach: Reach, last: u64) -> Member {
        let builder = member(store).layout(layout()).nodes(0..=last).claim_timeout(secs(40));
        let ids = reach.run(|| builder.build()).unwrap();
        let member = Member { ids: ids.clone(), issued: Arc::default() };
        let issued = Arc::downgrade(&member.issued);
        thread::spawn(move || {
            while let Some(issued) = issued.upgrade() {
                issued.lock().unwrap().extend(std::iter::from_fn(|| ids.try_next_id().ok()));
                thread::sleep(ms(30));
            }
        });
        member
    }

    fn issued(&self) -> Vec<Id> {
        self.issued.lock().unwrap().clone()
    }

    fn await_ids(&self) {
        let before = self.issued().len();
        wait_until("it issues IDs", || self.issued().len() > before + 20);
    }
}

/// A pool and a lock of their own, with a holder of each from before the cut.
struct Case {
    name: String,
    reach: Reach,
    holder: Member,
    guard: LockGuard,
}

impl Case {
    fn begin((label, url): &(&str, String), reach: Reach) -> Case {
        let name = format!("{label}, reaching {reach:?}");
        let store = store(url, &name);
        store.create_assuming_unused(layout()).unwrap();
        let lock = Lock::new(url, &name).unwrap().ttl(TTL);
        let guard = reach.run(|| lock.lock(secs(40))).unwrap();
        Case { holder: Member::join(&store, reach, 0), name, reach, guard }
    }

    /// After the failover. `url` is what a newcomer on the majority's side uses.
    fn check(&self, url: &str) {
        let Case { name, reach, holder, guard } = self;
        let last = u64::from(*reach != Reach::Minority);
        let newcomer = Member::join(&store(url, name), Reach::Majority, last);
        newcomer.await_ids();
        let theirs: HashSet<_> = newcomer.issued().into_iter().collect();
        let shared = holder.issued().iter().filter(|id| theirs.contains(id)).count();
        assert_eq!(shared, 0, "{name}: of {} IDs", theirs.len());

        if *reach == Reach::Minority {
            assert!(!holder.ids.status().is_ready(), "{name}");
            fails(guard.check(), ErrorKind::LockLost, &[]);
            let lock = Lock::new(url, name).unwrap();
            let successor = Reach::Majority.run(|| lock.lock(secs(40))).unwrap();
            assert!(successor.fencing_token() > guard.fencing_token(), "{name}");
        } else {
            holder.await_ids();
        }
    }
}

fn store(url: &str, pool: &str) -> RedisStore {
    RedisStore::new(url).unwrap().pool(pool).separate(true).ttl(TTL)
}

fn begin_cases(urls: &[(&str, String)]) -> Vec<Case> {
    let reaches = [Reach::Minority, Reach::Majority, Reach::Both];
    urls.iter().flat_map(|url| reaches.map(|reach| Case::begin(url, reach))).collect()
}

fn check_cases(cases: &[Case], url: &str) {
    thread::scope(|scope| cases.iter().for_each(|case| drop(scope.spawn(|| case.check(url)))));
}

/// Checks that nobody writes to the pools of `old`, which would still let them.
fn assert_abandoned(old: &RedisServer, cases: &[Case]) {
    let pools = || {
        let pool =
            |case: &Case| old.command(&["HGETALL", &format!("tickflake:pool:{}", case.name)]);
        cases.iter().map(pool).collect::<Vec<_>>()
    };
    let before = pools();
    assert!(before.iter().all(|pool| pool.contains("node:0")), "{before:?}");
    for case in cases.iter().filter(|case| case.reach != Reach::Minority) {
        await_renewal(&case.holder.ids, TTL);
    }
    assert_eq!(pools(), before);
    old.ok("SET still writable");
}

/// Checks that a latecomer who reaches only the old primary's side gets nothing.
fn assert_refused(url: &str, words: &[&str]) {
    let unavailable = ErrorKind::StoreUnavailable;
    let builder = member(&store(url, "late")).layout(layout()).claim_timeout(ms(0));
    fails(Reach::Minority.run(|| builder.build()), unavailable, words);
    fails(Reach::Minority.run(|| Lock::new(url, "late")?.try_lock()), unavailable, words);
}

#[test]
#[ignore = "needs redis-server, iproute2 and root"]
fn sentinels_majority_goes_on_and_nothing_is_granted_twice() {
    Network::isolate(|network| {
        // One replica stays with the old primary, so this setting does not stop it.
        let config = format!("{SYNC_AT_ONCE}\nmin-replicas-to-write 1");
        let old = network.server(MINORITY, &config);
        let follow = format!("{config}\nreplicaof {MINORITY} {}", old.port());
        let replicas = [MINORITY, MAJORITY, MAJORITY].map(|host| network.server(host, &follow));
        wait_until("they replicate", || replicas.iter().all(is_replicating));
        let watch = format!(
            "sentinel monitor main {MINORITY} {} 2\nsentinel failover-timeout main 3000",
            old.port()
        );
        let sentinels = [MINORITY, MAJORITY, MAJORITY].map(|host| network.server(host, &watch));
        wait_until("the Sentinels have met", || {
            let all = "slaves=3,sentinels=3";
            sentinels.iter().all(|sentinel| sentinel.command(&["INFO", "sentinel"]).contains(all))
        });

        let [near, far, farther] = sentinels.each_ref().map(RedisServer::address);
        let url = |hosts: &str| format!("redis+sentinel://{hosts}/main");
        let all = url(&format!("{near},{far},{farther}"));
        let urls = [
            ("the cut-off Sentinel", url(&near)),
            ("another Sentinel", url(&far)),
            ("every Sentinel", all.clone()),
        ];
        let cases = begin_cases(&urls);

        network.cut();
        for sentinel in &sentinels {
            sentinel.ok("SENTINEL SET main down-after-milliseconds 1500");
        }
        let names = |sentinel: &RedisServer, host| {
            sentinel.command(&["SENTINEL", "GET-MASTER-ADDR-BY-NAME", "main"]).starts_with(host)
        };
        wait_until("it fails over", || sentinels[1..].iter().all(|one| names(one, MAJORITY)));
        let is_writable = |server: &RedisServer| server.command(&["SET", "a", "key"]) == "OK";
        wait_until("the new primary has a replica", || replicas[1..].iter().any(is_writable));
        check_cases(&cases, &url(&far));

        // Whoever reaches both sides must now choose again, and the first in the URL is wrong.
        for server in replicas[1..].iter().chain(&sentinels) {
            server.command(&["CLIENT", "KILL", "TYPE", "normal"]);
        }
        assert_abandoned(&old, &cases);
        assert!(names(&sentinels[0], MINORITY));
        for (_, url) in [&urls[0], &urls[2]] {
            assert_refused(url, &["1 of the 3 Sentinels answered, and 2 must agree"]);
        }
        let _guard = Lock::new(url(&near), "late").unwrap().lock(secs(40)).unwrap();
        assert_eq!(old.command(&["EXISTS", "tickflake:{lock:late}"]), "0");

        // A Sentinel that has forgotten the others does not become a majority for those who knew.
        assert_eq!(sentinels[0].command(&["SENTINEL", "RESET", "main"]), "1");
        assert_abandoned(&old, &cases);
    });
}

#[test]
#[ignore = "needs redis-server, iproute2 and root"]
fn a_clusters_majority_goes_on_and_nothing_is_granted_twice() {
    Network::isolate(|network| {
        // A cut-off primary can notice the cut seconds after it is replaced. This one never does.
        let buses = [(); 4].map(|()| free_port());
        let nodes = [0, 1, 2, 3].map(|n| {
            let (host, bus) = (if n == 0 { MINORITY } else { MAJORITY }, buses[n]);
            let cluster = format!("cluster-enabled yes\ncluster-port {bus}\n{SYNC_AT_ONCE}");
            network.server(host, &format!("{cluster}\ncluster-announce-ip {host}"))
        });
        form_cluster(&nodes, &buses, 3);
        let urls = [("the old primary", nodes[0].url()), ("another node", nodes[1].url())];
        let cases = begin_cases(&urls);

        for node in &nodes {
            node.ok("CONFIG SET cluster-node-timeout 600000");
        }
        network.cut();
        nodes[3].ok("CLUSTER FAILOVER TAKEOVER");
        check_cases(&cases, &nodes[2].url());
        assert_abandoned(&nodes[0], &cases);
        assert!(nodes[0].command(&["ROLE"]).starts_with("master"));
        assert_refused(&nodes[0].url(), &["1 of the 3 primaries"]);
    });
}

#[test]
#[ignore = "needs redis-server"]
fn a_sentinel_with_two_names_has_one_vote() {
    let primary = RedisServer::start();
    let watch = format!("sentinel monitor main 127.0.0.1 {} 2", primary.port());
    let [first, mut second] = [(); 2].map(|()| RedisServer::with_config(&watch));
    wait_until("they have met", || first.command(&["INFO", "sentinel"]).contains("sentinels=2"));
    let hosts = format!("{},localhost:{},{}", first.address(), first.port(), second.address());
    let store = RedisStore::new(format!("redis+sentinel://{hosts}/main")).unwrap();
    store.status().unwrap();

    second.stop();
    fails(store.status(), ErrorKind::StoreUnavailable, &["1 of the", "SENTINEL RESET"]);
}

/// Checks that neither a member nor a lock gets anything at `url`, and that both name `grant`.
fn assert_needs(grant: &str, url: &str) {
    fails(member(&store(url, "narrow")).build(), ErrorKind::StoreDenied, &[grant]);
    fails(Lock::new(url, "narrow").unwrap().try_lock(), ErrorKind::StoreDenied, &[grant]);
}

#[test]
#[ignore = "needs redis-server"]
fn a_user_who_may_not_count_the_voters_is_refused() {
    let primary = RedisServer::start();
    let sentinel =
        RedisServer::with_config(&format!("sentinel monitor main 127.0.0.1 {} 1", primary.port()));
    let login = "sentinel_username=ids&sentinel_password=secret";
    let url = format!("redis+sentinel://{}/main?{login}", sentinel.address());
    let rule = "+sentinel|get-master-addr-by-name +sentinel|sentinels +sentinel|myid";
    for grant in rule.split(' ') {
        sentinel.ok(&format!("ACL SETUSER ids on >secret {rule} {}", grant.replace('+', "-")));
        assert_needs(grant, &url);
    }
    assert_eq!(primary.command(&["DBSIZE"]), "0");
    sentinel.ok(&format!("ACL SETUSER ids {rule}"));
    store(&url, "narrow").status().unwrap();

    let nodes = cluster();
    nodes.iter().for_each(|node| node.ok("ACL SETUSER ids -cluster|slots"));
    assert_needs("+cluster|slots", &restricted(&nodes[0]));
    assert_eq!(nodes[0].command(&["DBSIZE"]), "0");
}

#[test]
#[ignore = "needs redis-server"]
fn a_sentinel_that_knows_no_others_is_outvoted_by_the_rest_of_the_url() {
    let [old, new] = [(); 2].map(|()| RedisServer::start());
    let sentinels = [&old, &new, &new].map(|primary| {
        RedisServer::with_config(&format!("sentinel monitor main 127.0.0.1 {} 2", primary.port()))
    });
    let have_met = |one: &RedisServer| one.command(&["INFO", "sentinel"]).contains("sentinels=2");
    wait_until("two have met", || sentinels[1..].iter().all(have_met));
    let hosts = sentinels.each_ref().map(RedisServer::address).join(",");
    created(&format!("redis+sentinel://{hosts}/main"), TTL);
    assert_eq!([old, new].map(|server| server.command(&["DBSIZE"])), ["0", "2"]);
}
