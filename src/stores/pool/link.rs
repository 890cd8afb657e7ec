//! Reading and writing one pool through its backend.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::Arc,
    time::{Duration, Instant},
};

use xxhash_rust::xxh3::xxh3_128;

use super::{
    format::{self, HEAD_KEY, Head, MAX_TIME_MS, Slot, node_key},
    records::RECORD_POOL,
    rules::View,
};
use crate::{
    clock::Source,
    error::{Error, ErrorKind, Quoted, err},
    layout::Layout,
    lease::RETRY_INTERVAL,
    stores::{
        backend::{Backend, Entry, Swap},
        explain,
        writes::Writes,
    },
    time::jitter,
};

/// How long a call may take when no lease is waiting on it. It allows for a crowd that connects at
/// once.
pub(super) const PATIENT: Duration = Duration::from_secs(10);

/// Where random numbers come from. A seeded generator would not do, since a twin would share its state.
pub(super) type Random = Arc<dyn Fn() -> Result<u128, Error> + Send + Sync>;

#[derive(Clone)]
pub(super) struct Link {
    pub(super) backend: Arc<dyn Backend>,
    pool: String,
    /// How long each call to the backend may take.
    pub(super) timeout: Duration,
    pub(super) has_answered: bool,
    pub(super) writes: Writes,
    random: Random,
}

/// What one read found, with the entries that a swap is compared against.
pub(super) struct Reading {
    pub(super) head: Option<(Entry, Head)>,
    pub(super) slots: BTreeMap<u64, (Entry, Slot)>,
    /// The nodes that the store keeps for itself, with its layout. Only a read of all keys has them.
    pub(super) reserved: BTreeMap<u64, Layout>,
    pub(super) now_ms: u64,
    /// This host's clock minus the store's.
    pub(super) clock_skew_ms: i64,
    /// A fresh random number.
    pub(super) random: u128,
    identity: u128,
    /// The nodes whose slots are this member's own writes.
    own: BTreeSet<u64>,
}

impl Reading {
    /// How long it is until `unix_ms`, by the store's clock.
    pub(super) fn until(&self, unix_ms: u64) -> Duration {
        Duration::from_millis(unix_ms.saturating_sub(self.now_ms))
    }

    pub(super) fn view(&self, node: u64) -> View<'_> {
        let (slot, is_own_write) =
            (self.slots.get(&node).map(|(_, slot)| slot), self.own.contains(&node));
        View { node, slot, is_own_write, ..self.view_of_head() }
    }

    pub(super) fn view_of_head(&self) -> View<'_> {
        let (Reading { identity, now_ms, random, .. }, head) = (self, self.head.as_ref());
        let (identity, now_ms, random) = (*identity, *now_ms, *random);
        View {
            node: 0,
            slot: None,
            is_own_write: false,
            head: head.map(|(_, head)| head),
            identity,
            now_ms,
            random,
        }
    }
}

impl Link {
    pub(super) fn new(backend: Arc<dyn Backend>, pool: String, random: Random) -> Link {
        let writes = Writes::default();
        Link { backend, pool, timeout: PATIENT, has_answered: false, writes, random }
    }

    pub(super) fn random(&self) -> Result<u128, Error> {
        (self.random)()
    }

    pub(super) fn read_head(&mut self) -> Result<Reading, Error> {
        self.read(Some(&[HEAD_KEY]))
    }

    /// The head comes last, as a [`View`] needs.
    pub(super) fn read_nodes(&mut self, nodes: &[u64]) -> Result<Reading, Error> {
        let keys = Vec::from_iter(nodes.iter().copied().map(node_key));
        self.read(Some(&Vec::from_iter(keys.iter().map(String::as_str).chain([HEAD_KEY]))))
    }

    /// The keys may be read in any order. So use this only to choose nodes, and read them again before
    /// granting.
    pub(super) fn read_all(&mut self) -> Result<Reading, Error> {
        self.read(None)
    }

    pub(super) fn swap_head(&self, seen: &Reading, head: &Head) -> Result<bool, Error> {
        let (old, new) =
            (seen.head.as_ref().map(|(entry, _)| entry), format::value(head, self.random()?));
        self.backend.swap(&self.pool, HEAD_KEY, old, &new, Instant::now() + self.timeout)
    }

    /// Returns those of `slots` that were written.
    pub(super) fn swap_slots(
        &mut self,
        seen: &Reading,
        slots: Vec<(u64, Slot)>,
    ) -> Result<Vec<(u64, Slot)>, Error> {
        if slots.is_empty() {
            return Ok(slots);
        }
        let is_grant = |slot: &Slot| slot.record().is_some_and(|record| record.owner.is_some());
        let mut swaps = Vec::new();
        for (node, slot) in &slots {
            let new = format::value(slot, self.random()?);
            if is_grant(slot) {
                self.writes.sending(*node, &new);
            }
            let old = seen.slots.get(node).map(|(entry, _)| entry.clone());
            swaps.push(Swap::new(node_key(*node), old, new));
        }
        let outcomes = self.backend.swap_many(&self.pool, &swaps, Instant::now() + self.timeout)?;
        let mut written = Vec::new();
        for ((node, slot), has_landed) in slots.into_iter().zip(outcomes) {
            if is_grant(&slot) {
                self.writes.answered(node, has_landed);
            }
            written.extend(has_landed.then_some((node, slot)));
        }
        Ok(written)
    }

    pub(super) fn remove(&self, entry: &Entry) -> Result<bool, Error> {
        self.backend.remove(&self.pool, entry, Instant::now() + self.timeout)
    }

    /// A clause that names the other pools. It is empty if there are none, or no quick way to tell.
    pub(super) fn siblings(&self) -> String {
        let names = self.list(Instant::now() + explain::SIBLINGS_TIMEOUT);
        explain::siblings(names.unwrap_or_default(), &self.pool)
    }

    /// The names of the store's pools, in order.
    pub(super) fn list(&self, deadline: Instant) -> Result<Vec<String>, Error> {
        let names = BTreeSet::from_iter(self.backend.pools(deadline)?);
        Ok(names.into_iter().filter(|name| name != RECORD_POOL).collect())
    }

    /// Names the pool. A store that has answered before is at the right address, and worth a wait.
    pub(super) fn blame(&self, error: Error) -> Error {
        let is_outage = error.kind() == ErrorKind::StoreUnavailable && self.has_answered;
        let retry = error.retry_after().unwrap_or(jitter(RETRY_INTERVAL));
        if is_outage { error.retry_in(retry) } else { error }.context(self)
    }

    fn read(&mut self, keys: Option<&[&str]>) -> Result<Reading, Error> {
        let snapshot = self.backend.read(&self.pool, keys, Instant::now() + self.timeout)?;
        self.has_answered = true;
        let here_ms = Source::System.read().ms();
        let now_ms = snapshot.unix_ms().unwrap_or(here_ms);
        if now_ms > MAX_TIME_MS / 2 {
            return Err(err!(
                StoreDamaged,
                "the store's time, {now_ms}, is not in Unix milliseconds; correct its clock or the \
                 backend"
            ));
        }

        let (mut head, mut slots, mut own) = (None, BTreeMap::new(), BTreeSet::new());
        let mut reserved = BTreeMap::new();
        for entry in snapshot.entries() {
            if entry.key() == HEAD_KEY {
                head = Some(parse(entry, Head::parse)?);
            } else if let Some(node) = format::node_of(entry.key()) {
                slots.insert(node, parse(entry, Slot::parse)?);
                own.extend(
                    self.writes.of(node).iter().any(|own| own == entry.value()).then_some(node),
                );
            } else if let Some(node) = format::reserved_node_of(entry.key()) {
                reserved.insert(node, parse(entry, |text| text.parse().ok())?.1);
            }
        }
        let clock_skew_ms = here_ms.wrapping_sub(now_ms).cast_signed();
        let (identity, random) = (xxh3_128(snapshot.identity().as_bytes()), self.random()?);
        Ok(Reading { head, slots, reserved, now_ms, clock_skew_ms, random, identity, own })
    }
}

impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "pool {}", Quoted(&self.pool))
    }
}

fn parse<T>(entry: &Entry, parse: fn(&str) -> Option<T>) -> Result<(Entry, T), Error> {
    // Removing only this key could hand its node to a second holder.
    let parsed = parse(entry.value()).ok_or_else(|| {
        err!(
            StoreDamaged,
            "its {} key is damaged, or from a newer release; upgrade tickflake, or remove all of \
             the pool's keys at once",
            Quoted(entry.key())
        )
    })?;
    Ok((entry.clone(), parsed))
}
