//! The simulated store as one actor sees it: the least that the trait allows.

use std::{collections::BTreeSet, fmt, sync::Arc, time::Instant};

use super::world::{POOL, Shared, Write};
use crate::{
    error::{Error, err},
    stores::{
        backend::{Backend, Entry, Snapshot},
        pool::link::Link,
    },
};

#[derive(Clone)]
pub(super) struct Client {
    pub(super) shared: Arc<Shared>,
    pub(super) actor: usize,
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "actor {}", self.actor)
    }
}

impl Client {
    /// The world stands in for the operating system's random numbers, which a snapshot does not copy.
    pub(super) fn link_to(&self, pool: &str) -> Link {
        let shared = Arc::clone(&self.shared);
        let random = move || Ok(shared.world().rng.u128(..));
        Link::new(Arc::new(self.clone()), pool.to_owned(), Arc::new(random))
    }

    pub(super) fn link(&self) -> Link {
        self.link_to(POOL)
    }

    /// Lets other actors and faults come first.
    fn pause(&self) -> Result<(), Error> {
        self.shared.next_turn(self.actor).then_some(()).ok_or_else(no_answer)
    }

    fn write(&self, key: &str, old: Option<&Entry>, new: Option<&str>) -> Result<bool, Error> {
        self.pause()?;
        let (old, new) = (old.map(|old| old.value().to_owned()), new.map(str::to_owned));
        let answer = self.shared.world().send(Write { key: key.to_owned(), old, new });
        answer.ok_or_else(no_answer)
    }
}

impl Backend for Client {
    fn read(&self, pool: &str, keys: Option<&[&str]>, _: Instant) -> Result<Snapshot, Error> {
        let mut order = Vec::from_iter(keys.unwrap_or_default().iter().map(|&key| key.to_owned()));
        let mut world = self.shared.world();
        if keys.is_none() {
            let usual = ["head", "node-0", "node-1"].map(str::to_owned);
            let own = world.keys.keys().filter_map(|key| key.strip_prefix(&prefix(pool)));
            let own = own.filter(|key| !key.contains('/')).map(str::to_owned);
            order = BTreeSet::from_iter(own.chain(usual)).into_iter().collect();
        }
        // Only the last of the keys that are named has its place.
        let unordered = order.len().saturating_sub(usize::from(keys.is_some()));
        world.rng.shuffle(&mut order[..unordered]);
        drop(world);

        let mut entries = Vec::new();
        for key in &order {
            self.pause()?;
            let value = self.shared.world().keys.get(&(prefix(pool) + key)).cloned();
            entries.extend(value.map(|value| Entry::new(key, value)));
        }
        self.pause()?;
        let mut world = self.shared.world();
        Ok(Snapshot::new(world.identity.to_string(), entries).with_unix_ms(world.read_clock()))
    }

    fn swap(
        &self,
        pool: &str,
        key: &str,
        old: Option<&Entry>,
        new: &str,
        _: Instant,
    ) -> Result<bool, Error> {
        self.write(&(prefix(pool) + key), old, Some(new))
    }

    fn keys_can_vanish(&self) -> bool {
        self.shared.world().keys_can_vanish
    }

    fn remove(&self, pool: &str, old: &Entry, _: Instant) -> Result<bool, Error> {
        self.write(&(prefix(pool) + old.key()), Some(old), None)
    }
}

fn prefix(pool: &str) -> String {
    if pool == POOL { String::new() } else { format!("{pool}/") }
}

fn no_answer() -> Error {
    err!(StoreUnavailable, "no answer")
}
