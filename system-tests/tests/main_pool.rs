//! One pool to a store, and what else every store has in common, on each of them.

#![cfg(unix)]

use std::{collections::BTreeSet, fs, sync::Barrier, thread, time::Duration};

use system_tests::{
    backends::{assert_refusal, value},
    members::{held, member},
};
use testkit::{
    PATIENCE, kubernetes::ApiServer, mysql::MysqlServer, postgres::PostgresServer,
    redis::RedisServer, succeed, wait_until,
};
use tickflake::{
    AnyStore, ErrorKind::*, Layout, Store, backend::Backend, kubernetes::KubernetesBackend,
    mysql::MysqlBackend, postgres::PostgresBackend,
};

/// Long enough for a holder to resume after a loss, even on a busy machine.
const TTL: Duration = Duration::from_secs(5);

/// A store, and a way to lose all that it has.
struct Place<'a> {
    url: String,
    empty: &'a dyn Fn(),
}

impl Place<'_> {
    fn pool(&self, name: &str) -> AnyStore {
        AnyStore::new(&self.url).unwrap().pool(name).ttl(TTL)
    }

    fn created(&self, name: &str) -> AnyStore {
        assert!(self.pool(name).create_assuming_unused(Layout::TWITTER).unwrap());
        self.pool(name)
    }

    #[track_caller]
    fn assert_refuses(&self, name: &str, main: &str) {
        let words = format!("main pool is {main:?}, and a second pool, {name:?},");
        let store = self.pool(name);
        for error in [
            member(&store).build().unwrap_err(),
            store.create(Layout::TWITTER).unwrap_err(),
            store.create_assuming_unused(Layout::TWITTER).unwrap_err(),
        ] {
            assert_refusal(&error, PoolMismatch, &words);
            assert_refusal(&error, PoolMismatch, "separate");
        }
    }

    fn released(&self, line: &str) -> String {
        succeed(
            testkit::released_0_1_1()
                .args(line.split(' '))
                .args(["--ttl=5s", "--store", &self.url]),
        )
    }

    /// `records` gives the text of the main pool's record, and of the mark of the pool `audit`.
    fn check(&self, records: impl Fn() -> [String; 2]) {
        self.a_second_pool_must_be_separate(records);
        (self.empty)();
        self.of_several_names_at_once_one_gets_ids();
        (self.empty)();
        self.pools_of_release_0_1_1_have_no_record();
        (self.empty)();
        self.the_highest_node_is_taken_last();
    }

    fn a_second_pool_must_be_separate(&self, records: impl Fn() -> [String; 2]) {
        // It comes first, and still does not take the place.
        let audit = self.pool("audit").separate(true);
        assert!(audit.create_assuming_unused(Layout::TWITTER).unwrap());
        // Creating it again without `separate` does not make it the main pool either.
        assert!(!self.pool("audit").create(Layout::TWITTER).unwrap());
        assert!(!self.pool("audit").create_assuming_unused(Layout::TWITTER).unwrap());
        let orders = self.created("orders é");
        self.assert_refuses("default", "orders é");
        self.assert_refuses("audit", "orders é");
        assert_eq!(orders.list().unwrap(), ["audit", "orders é"]);

        for store in [&orders, &audit] {
            member(store).build().unwrap().next_id().unwrap();
        }
        let [main, mark] = records();
        assert!(main.starts_with("tickflake 1 main=orders%20%C3%A9 state=settled"), "{main}");
        assert!(mark.starts_with("tickflake 1 separate"), "{mark}");

        wait_until("it is deleted", || orders.delete().is_ok());
        member(&self.created("default")).build().unwrap();
        self.assert_refuses("orders é", "default");
    }

    fn of_several_names_at_once_one_gets_ids(&self) {
        let (stores, start) = (["a", "b", "c", "d"].map(|name| self.pool(name)), Barrier::new(4));
        let mut kinds = thread::scope(|scope| {
            let arrive = |store| {
                start.wait();
                member(store).claim_timeout(PATIENCE).build().err().map(|error| error.kind())
            };
            let arrivals = stores.each_ref().map(|store| scope.spawn(move || arrive(store)));
            arrivals.map(|arrival| arrival.join().unwrap())
        });
        kinds.sort_by_key(Option::is_some);
        assert_eq!(kinds, [None, Some(PoolMismatch), Some(PoolMismatch), Some(PoolMismatch)]);
        assert_eq!(stores[0].list().unwrap().len(), 1);
    }

    fn pools_of_release_0_1_1_have_no_record(&self) {
        self.released("pool create --pool orders");
        self.assert_refuses("default", "orders");

        // Neither a pool that is marked as separate nor a member that fails takes the place.
        self.pool("audit").separate(true).create(Layout::TWITTER).unwrap();
        self.assert_refuses("audit", "orders");

        // That release knows no rule. Of its two pools, the first to get a new member is the main one.
        self.released("pool create --pool users");
        let wrong = member(&self.pool("orders")).layout(Layout::WIDE).build().unwrap_err();
        assert_refusal(&wrong, PoolMismatch, "node:4");
        member(&self.pool("users")).build().unwrap();
        self.assert_refuses("orders", "users");
        member(&self.pool("orders").separate(true)).build().unwrap();
        for pool in ["users", "orders"] {
            assert_eq!(self.released(&format!("next --pool {pool}")).lines().count(), 1);
        }
    }

    fn the_highest_node_is_taken_last(&self) {
        let store = self.created("default");
        // Even once it has a record, which makes any other node a favourite.
        member(&store).node(1023).build().unwrap();
        let claim = || member(&store).nodes(1016..).build().unwrap();
        let holders = [(); 8].map(|()| claim());
        let nodes = holders.each_ref().map(|ids| ids.status().node().unwrap());
        assert_eq!((nodes[7], BTreeSet::from(nodes).len()), (1023, 8), "{nodes:?}");
    }

    /// For a server, where a new pool waits.
    fn check_losses(&self) {
        (self.empty)();
        let (orders, audit) = (self.created("orders"), self.pool("audit").separate(true));
        audit.create_assuming_unused(Layout::TWITTER).unwrap();
        let holders = [&orders, &audit].map(|store| member(store).build().unwrap());

        // The stranger has to get there before the holder's next renewal.
        wait_until("a stranger takes the place", || {
            (self.empty)();
            self.pool("stranger").create(Layout::TWITTER).is_ok()
        });
        let stranger = member(&self.pool("stranger")).claim_timeout(PATIENCE).build();
        assert_refusal(&stranger.unwrap_err(), PoolMismatch, "main pool is \"orders\"");
        for (store, ids) in [&orders, &audit].into_iter().zip(&holders) {
            wait_until("the holder resumes", || held(store) == ids.status().nodes());
        }

        // As a deploy hook would.
        wait_until("the pool is created before its holder renews", || {
            (self.empty)();
            orders.create(Layout::TWITTER).unwrap()
        });
        assert!(orders.status().unwrap().unwrap().wait() > TTL / 2);
        let node = holders[0].status().node().unwrap();
        let newcomer = member(&orders).node(node).claim_timeout(Duration::ZERO).build();
        // Which of the two depends on whether the holder has renewed by now.
        assert!([LeaseNotStarted, NoFreeNode].contains(&newcomer.unwrap_err().kind()));
    }
}

fn records_in(backend: &impl Backend) -> [String; 2] {
    [("(main pool)", "main"), ("audit", "separate")]
        .map(|(pool, key)| value(backend, pool, key).unwrap())
}

/// Removes every key, one at a time.
fn empty(backend: &impl Backend) {
    let deadline = system_tests::backends::deadline;
    for pool in BTreeSet::from_iter(backend.pools(deadline()).unwrap()) {
        for entry in backend.read(&pool, None, deadline()).unwrap().entries() {
            backend.remove(&pool, entry, deadline()).unwrap();
        }
    }
}

#[test]
#[ignore = "needs Git's history"]
fn in_a_directory() {
    let dir = tempfile::tempdir().unwrap();
    let dir = dir.path().join("ids");
    let empty = || fs::remove_dir_all(&dir).unwrap();
    let read = |name| fs::read_to_string(dir.join(name)).unwrap();
    let place = Place { url: format!("file://{}", dir.display()), empty: &empty };
    place.check(|| ["main-pool", "pool-audit/separate-pool"].map(read));
}

#[test]
#[ignore = "needs Git's history and redis-server"]
fn on_redis() {
    let server = RedisServer::start();
    let place = Place { url: server.url(), empty: &|| server.flush() };
    let read = |field| server.command(&["HGET", "tickflake:main", field]);
    place.check(|| ["main", "separate:audit"].map(read));
    place.check_losses();

    // The record needs no listing.
    server.flush();
    server.ok("ACL SETUSER default -scan");
    for server in [&server, &RedisServer::with_config("rename-command SCAN \"\"")] {
        let place = Place { url: server.url(), empty: &|| {} };
        place.created("orders");
        place.assert_refuses("default", "orders");
    }
}

#[test]
#[ignore = "needs Git's history and postgresql"]
fn on_postgres() {
    let server = PostgresServer::start();
    let backend = PostgresBackend::new(server.url()).unwrap();
    let empty =
        || drop(server.sql("SET search_path = tickflake, public; TRUNCATE tickflake_pools"));
    let place = Place { url: server.url(), empty: &empty };
    place.check(|| records_in(&backend));
    place.check_losses();
}

#[test]
#[ignore = "needs Git's history and mariadb"]
fn on_mysql() {
    let server = MysqlServer::start();
    let backend = MysqlBackend::new(server.url()).unwrap();
    let empty = || drop(server.sql("DELETE FROM test.tickflake_pools"));
    let place = Place { url: server.url(), empty: &empty };
    place.check(|| records_in(&backend));
    place.check_losses();
}

#[test]
#[ignore = "needs Git's history, kube-apiserver and etcd"]
fn on_api_server() {
    let server = ApiServer::start();
    server.create_namespace("ids");
    let url = server.url("ids", "admin-token");
    let backend = KubernetesBackend::new(&url).unwrap();
    Place { url, empty: &|| empty(&backend) }.check(|| records_in(&backend));
}
