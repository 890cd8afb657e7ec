//! A backend in memory, which can be given a flaw.

use std::{
    collections::BTreeMap,
    io,
    sync::{Arc, Mutex, MutexGuard},
    thread,
    time::{Duration, Instant, SystemTime},
};

use tickflake::{
    Error, ErrorKind,
    backend::{Backend, Entry, Snapshot},
};

/// By pool and key.
pub(crate) type Values = BTreeMap<(String, String), String>;

#[derive(Clone, Debug, Default)]
pub(crate) struct Memory(Arc<Mutex<State>>);

#[derive(Debug, Default)]
pub(crate) struct State {
    pub(crate) values: Values,
    pub(crate) identity: u64,
    pub(crate) clock_ahead_ms: i64,
    pub(crate) has_no_clock: bool,
    pub(crate) keys_can_vanish: bool,
    pub(crate) is_down: bool,
    pub(crate) calls_until_down: Option<u32>,
    /// How long each call takes.
    pub(crate) delay: std::time::Duration,
    pub(crate) flaw: Option<Flaw>,
    /// Each call's pool, and what it asked for.
    pub(crate) calls: Vec<(String, String)>,
    /// What a lagging replica would show.
    earlier: Values,
}

/// Mistakes that are easy to make in a backend.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Flaw {
    SwapsBlindly,
    ComparesThenWrites,
    RevivesRemovedKeys,
    RemovesBlindly,
    ReadsFromAReplica,
    ReadsOnePage,
    IgnoresCaseOfPools,
    MatchesPoolsByPrefix,
    IgnoresTrailingSpaces,
    CutsLongValues,
    CountsSeconds,
    ChangesIdentityOnEachRead,
}

impl Memory {
    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    fn has(&self, flaw: Flaw) -> bool {
        self.state().flaw == Some(flaw)
    }

    /// Notes a call, and returns the name that the pool is stored under.
    fn call(&self, pool: &str, what: String) -> Result<String, Error> {
        let mut state = self.state();
        state.calls.push((pool.to_owned(), what));
        state.is_down |= state.calls_until_down == Some(0);
        state.calls_until_down = state.calls_until_down.and_then(|calls| calls.checked_sub(1));
        let delay = state.delay;
        drop(state);
        std::thread::sleep(delay);
        if self.state().is_down {
            let cause = io::Error::from(io::ErrorKind::ConnectionReset);
            return Err(
                Error::new(ErrorKind::StoreUnavailable, "the memory is down").with_source(cause)
            );
        }
        Ok(if self.has(Flaw::IgnoresCaseOfPools) { pool.to_lowercase() } else { pool.to_owned() })
    }
}

impl Backend for Memory {
    fn read(&self, pool: &str, keys: Option<&[&str]>, _: Instant) -> Result<Snapshot, Error> {
        let pool = self.call(
            pool,
            keys.map_or("read all".to_owned(), |keys| format!("read {}", keys.len())),
        )?;
        let mut state = self.state();
        let flaw = state.flaw;
        let values =
            if flaw == Some(Flaw::ReadsFromAReplica) { &state.earlier } else { &state.values };
        let is_wanted = |(name, key): &(String, String)| {
            let is_in_pool = *name == pool
                || (flaw == Some(Flaw::MatchesPoolsByPrefix) && name.starts_with(&pool));
            is_in_pool && keys.is_none_or(|keys| keys.contains(&key.as_str()))
        };
        let found = values.iter().filter(|(place, _)| is_wanted(place));
        let page = if flaw == Some(Flaw::ReadsOnePage) { 100 } else { usize::MAX };
        let entries: Vec<_> =
            found.take(page).map(|((_, key), value)| Entry::new(key, value)).collect();

        state.identity += u64::from(flaw == Some(Flaw::ChangesIdentityOnEachRead));
        let snapshot = Snapshot::new(state.identity.to_string(), entries);
        let now_ms = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64;
        let time = now_ms.saturating_add_signed(state.clock_ahead_ms);
        let time = if flaw == Some(Flaw::CountsSeconds) { time / 1000 } else { time };
        Ok(if state.has_no_clock { snapshot } else { snapshot.with_unix_ms(time) })
    }

    fn swap(
        &self,
        pool: &str,
        key: &str,
        old: Option<&Entry>,
        new: &str,
        _: Instant,
    ) -> Result<bool, Error> {
        let place = (self.call(pool, "swap".to_owned())?, key.to_owned());
        let mut state = self.state();
        let (found, old) = (state.values.get(&place).map(String::as_str), old.map(Entry::value));
        let is_same = match state.flaw {
            Some(Flaw::SwapsBlindly) => true,
            Some(Flaw::RevivesRemovedKeys) => found == old || found.is_none(),
            Some(Flaw::IgnoresTrailingSpaces) => found.map(str::trim_end) == old.map(str::trim_end),
            _ => found == old,
        };
        if state.flaw == Some(Flaw::ComparesThenWrites) {
            drop(state);
            thread::sleep(Duration::from_millis(2));
            state = self.state();
        }
        if is_same {
            let len = if state.flaw == Some(Flaw::CutsLongValues) {
                new.len().min(255)
            } else {
                new.len()
            };
            if state.flaw == Some(Flaw::ReadsFromAReplica) {
                state.earlier = state.values.clone();
            }
            state.values.insert(place, new[..len].to_owned());
        }
        Ok(is_same)
    }

    fn keys_can_vanish(&self) -> bool {
        self.state().keys_can_vanish
    }

    fn pools(&self, _: Instant) -> Result<Vec<String>, Error> {
        Ok(self.state().values.keys().map(|(pool, _)| pool.clone()).collect())
    }

    fn remove(&self, pool: &str, old: &Entry, _: Instant) -> Result<bool, Error> {
        let place = (self.call(pool, "remove".to_owned())?, old.key().to_owned());
        let mut state = self.state();
        let is_same = state.values.get(&place).is_some_and(|value| value == old.value());
        Ok((is_same || state.flaw == Some(Flaw::RemovesBlindly))
            && state.values.remove(&place).is_some())
    }
}

/// Only the two calls that a backend must have.
#[derive(Debug)]
pub(crate) struct Minimal(pub(crate) Memory);

impl Backend for Minimal {
    fn read(&self, pool: &str, keys: Option<&[&str]>, by: Instant) -> Result<Snapshot, Error> {
        self.0.read(pool, keys, by)
    }

    fn swap(
        &self,
        pool: &str,
        key: &str,
        old: Option<&Entry>,
        new: &str,
        by: Instant,
    ) -> Result<bool, Error> {
        self.0.swap(pool, key, old, new, by)
    }
}
