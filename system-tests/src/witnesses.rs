//! Generators that go through a store's fault, and then show whether an ID could be repeated.
//!
//! Each has node 0 of a pool of its own.
//!
//! | pool | its holder | after the fault |
//! |---|---|---|
//! | `asleep` | does not renew during the test, as if it were cut off | a newcomer has to wait out its lease |
//! | `blind` | the same, on a backend that hides the signs of a loss | a newcomer repeats its IDs |
//! | `awake` | renews | it keeps its node |

use std::{
    collections::HashSet,
    sync::{Arc, Mutex},
    thread,
    time::{Duration, Instant},
};

use tickflake::{
    Error, ErrorKind, Generator, Layout, PoolStore, Store,
    backend::{Backend, Entry, Snapshot},
};

use crate::backends::eventually;

/// A tick has only four IDs, so two generators on one node soon meet.
const LAYOUT: &str = "time:41,node:10,sequence:2,epoch=1288834974657,tick=10ms";
const POOLS: [(&str, u64); 3] = [("asleep", 3_600), ("blind", 3_600), ("awake", 30)];

pub struct Witnesses {
    target: Arc<Mutex<Arc<dyn Backend>>>,
    stores: [PoolStore; 3],
    holders: Vec<Generator>,
}

impl Witnesses {
    /// Creates the pools, which is the state that a fault goes back to.
    pub fn create(backend: impl Backend) -> Witnesses {
        let target = Arc::new(Mutex::new(Arc::new(backend) as Arc<dyn Backend>));
        let stores = POOLS.map(|(pool, ttl)| {
            let route = Route { target: Arc::clone(&target), is_blind: pool == "blind" };
            PoolStore::new(route).pool(pool).separate(true).ttl(Duration::from_secs(ttl))
        });
        let witnesses = Witnesses { target, stores, holders: Vec::new() };
        witnesses.create_again();
        witnesses
    }

    pub fn create_again(&self) {
        assert!(self.stores.iter().all(|store| store.create_assuming_unused(layout()).unwrap()));
    }

    pub fn claim(&mut self) {
        self.holders = self.stores.iter().map(|store| claim(store).unwrap()).collect();
    }

    /// Goes to another server, as a failover does.
    pub fn move_to(&self, backend: impl Backend) {
        *self.target.lock().unwrap() = Arc::new(backend);
    }

    pub fn assert_no_duplicate(&self) {
        let refusal = claim(&self.stores[0]).unwrap_err();
        let lease_left = self.holders[0].status().lease_left().unwrap();
        match refusal.kind() {
            // The store has the holder's record still.
            ErrorKind::NoFreeNode => {}
            ErrorKind::LeaseNotStarted => {
                let wait = refusal.retry_after().unwrap();
                assert!(wait + Duration::from_secs(1) > lease_left, "{refusal}: {lease_left:?}");
            }
            _ => panic!("{refusal}"),
        }

        let is_held = || self.stores[2].status().ok()?.filter(|pool| pool.holders().len() == 1);
        eventually(is_held);
        assert!(claim(&self.stores[2]).is_err());
        self.holders[2].next_id().unwrap();
        assert_eq!(self.holders[2].status().leases_lost(), 0);
    }

    /// Shows that the fault was real: only the backend's signs stood between it and a duplicate.
    pub fn assert_duplicates_without_the_signs(&self) {
        let newcomer = claim(&self.stores[1]).unwrap();
        let take =
            |ids: &Generator| HashSet::<_>::from_iter((0..40).map(|_| ids.next_id().unwrap()));
        eventually(|| {
            let [old, new] = thread::scope(|scope| {
                [&self.holders[1], &newcomer]
                    .map(|ids| scope.spawn(|| take(ids)))
                    .map(|run| run.join().unwrap())
            });
            old.intersection(&new).next().copied()
        });
    }
}

fn layout() -> Layout {
    LAYOUT.parse().unwrap()
}

/// Tries until the store answers.
fn claim(store: &PoolStore) -> Result<Generator, Error> {
    let builder = Generator::builder().layout(layout()).store(store.clone()).node(0);
    let build = || builder.clone().claim_timeout(Duration::from_millis(1_200)).build();
    let is_outage = |error: &Error| error.kind() == ErrorKind::StoreUnavailable;
    eventually(|| Some(build()).filter(|outcome| !outcome.as_ref().is_err_and(is_outage)))
}

#[derive(Debug)]
struct Route {
    target: Arc<Mutex<Arc<dyn Backend>>>,
    is_blind: bool,
}

impl Route {
    fn backend(&self) -> Arc<dyn Backend> {
        Arc::clone(&self.target.lock().unwrap())
    }
}

impl Backend for Route {
    fn read(&self, pool: &str, keys: Option<&[&str]>, by: Instant) -> Result<Snapshot, Error> {
        let seen = self.backend().read(pool, keys, by)?;
        let identity = if self.is_blind { "" } else { seen.identity() };
        Ok(Snapshot::new(identity, seen.entries().to_vec()).with_unix_ms(seen.unix_ms().unwrap()))
    }

    fn swap(
        &self,
        pool: &str,
        key: &str,
        old: Option<&Entry>,
        new: &str,
        by: Instant,
    ) -> Result<bool, Error> {
        self.backend().swap(pool, key, old, new, by)
    }

    fn keys_can_vanish(&self) -> bool {
        !self.is_blind && self.backend().keys_can_vanish()
    }
}
