//! The main pool's records in a backend. The one that names the main pool is the only key of a pool
//! of its own, and a separate pool's mark is one of that pool's keys.

use std::time::Instant;

use super::{format, link::Link};
use crate::{
    error::Error,
    stores::{
        backend::Entry,
        main_pool::{Key, Records, record},
    },
};

/// No user's pool may have this name.
pub(super) const RECORD_POOL: &str = "(main pool)";

/// The pool and the key under which a record is kept.
pub(in crate::stores) fn place(key: Key<'_>) -> (&str, &'static str) {
    match key {
        Key::Main => (RECORD_POOL, "main"),
        Key::Separate(pool) => (pool, "separate"),
    }
}

impl Link {
    fn entry(&mut self, key: Key<'_>) -> Result<Option<Entry>, Error> {
        let (pool, key) = place(key);
        let snapshot = self.backend.read(pool, Some(&[key]), self.deadline());
        let entry = snapshot.map_err(|error| self.blame(error))?.get(key).cloned();
        self.has_answered = true;
        Ok(entry)
    }

    fn deadline(&self) -> Instant {
        Instant::now() + self.timeout
    }
}

impl Records for Link {
    fn get(&mut self, key: Key<'_>) -> Result<Option<String>, Error> {
        let body = |entry: Entry| format::body(entry.value()).map(str::to_owned);
        self.entry(key)?.map(|entry| body(entry).ok_or_else(record::damaged)).transpose()
    }

    fn swap(&mut self, key: Key<'_>, old: Option<&str>, new: Option<&str>) -> Result<bool, Error> {
        // The backend compares whole entries, which have a random part and perhaps a version.
        let entry = if old.is_some() { self.entry(key)? } else { None };
        if entry.as_ref().and_then(|entry| format::body(entry.value())) != old {
            return Ok(false);
        }
        let (pool, key) = place(key);
        match (&entry, new) {
            (_, Some(new)) => {
                let new = format::value(&new, self.random()?);
                self.backend.swap(pool, key, entry.as_ref(), &new, self.deadline())
            }
            (Some(entry), None) => self.backend.remove(pool, entry, self.deadline()),
            (None, None) => Ok(true),
        }
        .map_err(|error| self.blame(error))
    }

    fn pools(&mut self) -> Result<Vec<String>, Error> {
        self.list(self.deadline()).map_err(|error| self.blame(error))
    }
}
