//! What a backend reads and writes.

/// Keys of a pool, with the store's identity and time, from [`Backend::read`](super::Backend::read).
///
/// ```
/// use tickflake::backend::{Entry, Snapshot};
///
/// let snapshot = Snapshot::new("boot 7", [Entry::new("head", "text")]).with_unix_ms(1_800_000_000_000);
/// assert_eq!(snapshot.get("head").map(Entry::value), Some("text"));
/// ```
#[derive(Clone, Debug)]
pub struct Snapshot {
    identity: String,
    entries: Vec<Entry>,
    unix_ms: Option<u64>,
}

impl Snapshot {
    /// The `entries` that were found, in any order.
    ///
    /// `identity` is any text that is the same for all clients, and **changes to something new
    /// whenever acknowledged writes may have been lost or rolled back**. A needless change only
    /// makes claims wait. A store that never loses a write, or only ever loses a whole pool at
    /// once, gives a constant.
    pub fn new(identity: impl Into<String>, entries: impl IntoIterator<Item = Entry>) -> Snapshot {
        let entries = entries.into_iter().collect();
        Snapshot { identity: identity.into(), entries, unix_ms: None }
    }

    /// Adds the store's time, in Unix milliseconds. It must never fall more than a second below an
    /// earlier reading.
    ///
    /// Without it, each client uses its own clock. Then a wrong clock can strand a node, and after
    /// data loss IDs are unique only if the clients' clocks agree to within a second.
    #[must_use]
    pub fn with_unix_ms(mut self, unix_ms: u64) -> Snapshot {
        self.unix_ms = Some(unix_ms);
        self
    }

    /// The store's identity.
    pub fn identity(&self) -> &str {
        &self.identity
    }

    /// The store's time in Unix milliseconds, if it has a clock.
    pub fn unix_ms(&self) -> Option<u64> {
        self.unix_ms
    }

    /// The keys that were found.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// The entry for `key`, if it was found.
    pub fn get(&self, key: &str) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.key == key)
    }
}

/// A key with its value, as it was read.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Entry {
    key: String,
    value: String,
    version: Option<String>,
}

impl Entry {
    /// An entry with no version, for a store that compares values.
    pub fn new(key: impl Into<String>, value: impl Into<String>) -> Entry {
        Entry { key: key.into(), value: value.into(), version: None }
    }

    /// Adds what the store compares instead of the value, such as a revision or an ETag. It comes
    /// back untouched in [`swap`](super::Backend::swap) and [`remove`](super::Backend::remove).
    ///
    /// A key must never have one version with two values, even after data loss or a removal. So a
    /// counter that starts again will not do.
    #[must_use]
    pub fn with_version(mut self, version: impl Into<String>) -> Entry {
        self.version = Some(version.into());
        self
    }

    /// The key.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The value.
    pub fn value(&self) -> &str {
        &self.value
    }

    /// The version, if the backend gave one.
    pub fn version(&self) -> Option<&str> {
        self.version.as_deref()
    }
}

/// One write of a [`Backend::swap_many`](super::Backend::swap_many).
#[derive(Clone, Debug)]
pub struct Swap {
    key: String,
    old: Option<Entry>,
    value: String,
}

impl Swap {
    /// Sets `key` to `value` if it is still as `old` was read, or is still absent if `old` is `None`.
    pub fn new(key: impl Into<String>, old: Option<Entry>, value: impl Into<String>) -> Swap {
        Swap { key: key.into(), old, value: value.into() }
    }

    /// The key.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The key's entry as it was read, or `None` if it was absent.
    pub fn old(&self) -> Option<&Entry> {
        self.old.as_ref()
    }

    /// The value to write.
    pub fn value(&self) -> &str {
        &self.value
    }
}
