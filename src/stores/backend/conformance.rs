//! Checks that a backend keeps the contract of its trait.

use std::{
    fmt::Display,
    panic::resume_unwind,
    sync::Barrier,
    thread,
    time::{Duration, Instant},
};

use super::{Backend, Entry, Snapshot, Swap};
use crate::{
    clock::Source,
    error::{Error, ErrorKind, err},
    stores::server::{self, MARGIN},
    time::millis,
};

/// More keys than most stores return in one page, to catch a backend that reads only the first.
const MANY_KEYS: usize = 260;
const RIVALS: usize = 6;
const RACES: usize = 24;

/// Fails unless a rule holds. The message states the rule, not what went wrong.
macro_rules! require {
    ($holds:expr, $($rule:tt)+) => {
        if !$holds {
            return Err(broken(format_args!($($rule)+)));
        }
    };
}

fn broken(rule: impl Display) -> Error {
    err!(StoreDamaged, "the backend breaks this rule: {rule}")
}

/// Tries `backend` against the rules of [`Backend`], in about a thousand calls.
///
/// It writes only to pools whose names start with `tickflake-check-`, and removes them if the backend
/// can. It cannot make the store fail, so also run [`check_loss`] for each way in which yours can.
///
/// ```
/// fn test(backend: impl tickflake::backend::Backend) {
///     tickflake::backend::check(&backend).unwrap();
/// }
/// ```
///
/// # Errors
///
/// The first rule that is broken, with the kind `StoreDamaged`, or the backend's own error.
pub fn check(backend: &dyn Backend) -> Result<(), Error> {
    let pool = Scratch::new(backend)?;
    let first = pool.read(None)?;
    require!(first.entries().is_empty(), "a pool that was never written has no keys");
    let checks = [swaps, batches, values, names, listing, races, removal];
    for (index, check) in checks.into_iter().enumerate() {
        pool.sibling(&format!("-{index}")).tidying(check)?;
    }

    let last = pool.read(Some(&["head"]))?;
    require!(
        last.identity() == first.identity(),
        "the identity stays the same while nothing is lost"
    );
    require!(
        last.unix_ms().is_some() == first.unix_ms().is_some(),
        "either every read has a time, or none does"
    );
    if let (Some(first_ms), Some(last_ms)) = (first.unix_ms(), last.unix_ms()) {
        let here_ms = Source::System.read().ms();
        let is_near = last_ms.abs_diff(here_ms) < 600_000;
        require!(is_near, "the time is in Unix milliseconds, such as {here_ms}, and not {last_ms}");
        require!(
            first_ms.saturating_sub(last_ms) <= millis(MARGIN),
            "the time never goes back by more than a second"
        );
    }
    Ok(())
}

/// Checks that `backend` makes a loss of writes detectable, as by changing its identity. Returns
/// whether `fault` really lost any.
///
/// `fault` is given a function that makes some writes. It should call that, and then make the store
/// lose them: for example, take a backup, call it, and restore the backup. The store must be in
/// service again when `fault` returns.
///
/// ```
/// # fn back_up() {}
/// # fn restore() {}
/// fn test(backend: impl tickflake::backend::Backend) {
///     let outcome = tickflake::backend::check_loss(&backend, |write| {
///         back_up();
///         write();
///         restore();
///     });
///     assert!(outcome.unwrap(), "the fault lost nothing");
/// }
/// ```
///
/// # Errors
///
/// As [`check`].
pub fn check_loss(
    backend: &dyn Backend,
    fault: impl FnOnce(&mut dyn FnMut()),
) -> Result<bool, Error> {
    Scratch::new(backend)?.tidying(|pool| {
        pool.insert("head", "1")?;
        pool.insert("node-0", "2")?;
        let mut written = Err(err!(InvalidConfig, "the fault must call the function that writes"));
        fault(&mut || {
            written = (|| {
                pool.swap("node-0", pool.get("node-0")?.as_ref(), "3")?;
                pool.insert("node-1", "4")?;
                pool.read(None)
            })();
        });
        let (before, after) = (written?, pool.read(None)?);

        let value = |seen: &Snapshot, key| seen.get(key).map(|entry| entry.value().to_owned());
        let keys = ["head", "node-0", "node-1"].into_iter();
        let lost = Vec::from_iter(keys.filter(|key| value(&before, key) != value(&after, key)));
        let have_vanished = lost.iter().all(|key| after.get(key).is_none());
        require!(
            lost.is_empty()
                || after.identity() != before.identity()
                || after.entries().is_empty()
                || (have_vanished && backend.keys_can_vanish()),
            "the identity changes when writes are lost, as those to {lost:?} were"
        );
        Ok(!lost.is_empty())
    })
}

fn swaps(pool: &Scratch<'_>) -> Result<(), Error> {
    let first = pool.insert("head", "first")?;
    require!(
        !pool.swap("head", None, "second")?,
        "a swap that expects no entry fails if the key is there"
    );
    require!(pool.has("head", "first")?, "a swap that fails changes nothing");
    require!(pool.swap("head", Some(&first), "third")?, "a swap from the current entry succeeds");
    require!(pool.has("head", "third")?, "a read shows the latest swap");
    require!(!pool.swap("head", Some(&first), "fourth")?, "a swap from an older entry fails");
    require!(pool.has("head", "third")?, "a swap that fails changes nothing");
    Ok(())
}

fn batches(pool: &Scratch<'_>) -> Result<(), Error> {
    let (current, stale) = (pool.insert("node-1", "a")?, pool.insert("node-2", "b")?);
    pool.swap("node-2", Some(&stale), "c")?;
    pool.insert("node-3", "d")?;
    let swaps = [
        Swap::new("node-4", None, "e"),
        Swap::new("node-3", None, "f"),
        Swap::new("node-2", Some(stale), "g"),
        Swap::new("node-1", Some(current), "h"),
    ];
    let outcomes = pool.backend.swap_many(&pool.name, &swaps, deadline())?;
    require!(outcomes == [true, false, false, true], "each of many swaps fares as it would alone");
    let expected = [("node-1", "h"), ("node-2", "c"), ("node-3", "d"), ("node-4", "e")];
    expected.into_iter().try_for_each(|(key, value)| pool.expect(key, value).map(drop))
}

fn values(pool: &Scratch<'_>) -> Result<(), Error> {
    let longest = String::from_iter((' '..='~').cycle().take(1024));
    let mut old = pool.insert("head", "a")?;
    for new in ["a ", "A ", &longest, "1", "01", "null"] {
        require!(pool.swap("head", Some(&old), new)?, "a swap from the current entry succeeds");
        let is_stale = !pool.swap("head", Some(&old), "stale")?;
        require!(is_stale, "values are compared exactly, so {new:?} is not {:?}", old.value());
        old = pool.expect("head", new)?;
    }
    Ok(())
}

fn names(pool: &Scratch<'_>) -> Result<(), Error> {
    let longest = "x".repeat(512 - pool.name.len() - 1);
    let (long_a, long_b) = (format!("{longest}a"), format!("{longest}b"));
    let ends = [
        "a",
        "A",
        "a ",
        "a/head",
        "a:node",
        "%",
        "*",
        "'\"`\\;--",
        "é",
        "e",
        "雪😀",
        &long_a,
        &long_b,
    ];
    let others = ends.map(|end| pool.sibling(end));
    let outcome = (|| {
        for (index, other) in others.iter().enumerate() {
            let is_empty = other.read(None)?.entries().is_empty();
            let is_apart = is_empty && other.swap("head", None, &index.to_string())?;
            require!(is_apart, "pools whose names differ have keys of their own");
        }
        for other in others.iter().chain([pool]) {
            let (found, wanted) =
                (other.read(None)?.entries().len(), usize::from(other.name != pool.name));
            require!(found == wanted, "a read has the keys of one pool only");
        }
        if let Some(names) = optional(pool.backend.pools(deadline()))? {
            require!(
                others.iter().all(|other| names.contains(&other.name)),
                "all pools are listed"
            );
        }
        Ok(())
    })();
    outcome.and(others.iter().try_for_each(Scratch::tidy))
}

fn listing(pool: &Scratch<'_>) -> Result<(), Error> {
    let longest = "a".repeat(32);
    for key in (1..MANY_KEYS).map(|node| format!("node-{node}")).chain([longest.clone()]) {
        require!(
            pool.swap(&key, None, &key)?,
            "a swap that expects no entry succeeds if there is none"
        );
    }
    let all = pool.read(None)?;
    let is_whole =
        all.entries().len() == MANY_KEYS && all.entries().iter().all(|e| e.key() == e.value());
    require!(is_whole, "a read of all keys gives each once, with its value");

    let some = pool.read(Some(&["node-1", "node-0", &longest]))?;
    let is_exact =
        some.entries().len() == 2 && some.get("node-1").and(some.get(&longest)).is_some();
    require!(is_exact, "a read of some keys gives those of them that are there, and no others");
    let is_usable = pool.swap("node-2", all.get("node-2"), "next")?;
    require!(is_usable, "an entry from a read of all keys can be swapped");
    Ok(())
}

fn races(pool: &Scratch<'_>) -> Result<(), Error> {
    for race in 0..RACES {
        // Each key is raced for when it is absent, and then when it is there.
        let key = &format!("node-{}", race / 2);
        let (old, start) = (pool.get(key)?, Barrier::new(RIVALS));
        let run = |rival| {
            let new = format!("{race} {rival}");
            start.wait();
            let has_won = pool.swap(key, old.as_ref(), &new)?;
            Ok(has_won.then_some(new))
        };
        #[allow(clippy::disallowed_methods, reason = "this runs in tests")]
        let winners: Result<Vec<_>, Error> = thread::scope(|scope| {
            let rivals = Vec::from_iter((0..RIVALS).map(|rival| scope.spawn(move || run(rival))));
            rivals
                .into_iter()
                .map(|rival| rival.join().unwrap_or_else(|p| resume_unwind(p)))
                .collect()
        });
        let winners = Vec::from_iter(winners?.into_iter().flatten());
        require!(
            winners.len() == 1,
            "exactly one of the swaps that race from the same entry succeeds, not {}",
            winners.len()
        );
        pool.expect(key, &winners[0])?;
    }
    Ok(())
}

fn removal(pool: &Scratch<'_>) -> Result<(), Error> {
    let first = pool.insert("head", "first")?;
    pool.swap("head", Some(&first), "second")?;
    let second = pool.expect("head", "second")?;
    let Some(is_removed) = optional(pool.remove(&first))? else { return Ok(()) };
    require!(!is_removed && pool.has("head", "second")?, "removing an older entry does nothing");
    require!(
        pool.remove(&second)? && pool.get("head")?.is_none(),
        "the current entry can be removed"
    );
    let stays_absent = !pool.swap("head", Some(&second), "third")? && pool.get("head")?.is_none();
    require!(stays_absent, "a swap from an entry fails if its key has gone");
    if let Some(names) = optional(pool.backend.pools(deadline()))? {
        require!(!names.contains(&pool.name), "a pool with no keys is not listed");
    }

    pool.insert("head", "fourth")?;
    let are_stale = !pool.swap("head", Some(&first), "fifth")? && !pool.remove(&second)?;
    require!(
        are_stale,
        "after a key is removed and made again, its earlier entries do not match it"
    );
    Ok(())
}

/// A pool that nobody else uses.
struct Scratch<'a> {
    backend: &'a dyn Backend,
    name: String,
}

impl<'a> Scratch<'a> {
    fn new(backend: &'a dyn Backend) -> Result<Scratch<'a>, Error> {
        Ok(Scratch { backend, name: format!("tickflake-check-{:032x}", server::random()?) })
    }

    fn sibling(&self, end: &str) -> Scratch<'a> {
        Scratch { backend: self.backend, name: format!("{}{end}", self.name) }
    }

    fn read(&self, keys: Option<&[&str]>) -> Result<Snapshot, Error> {
        self.backend.read(&self.name, keys, deadline())
    }

    fn swap(&self, key: &str, old: Option<&Entry>, new: &str) -> Result<bool, Error> {
        self.backend.swap(&self.name, key, old, new, deadline())
    }

    fn remove(&self, old: &Entry) -> Result<bool, Error> {
        self.backend.remove(&self.name, old, deadline())
    }

    fn get(&self, key: &str) -> Result<Option<Entry>, Error> {
        Ok(self.read(Some(&[key]))?.get(key).cloned())
    }

    fn has(&self, key: &str, value: &str) -> Result<bool, Error> {
        Ok(self.get(key)?.is_some_and(|entry| entry.value() == value))
    }

    fn expect(&self, key: &str, value: &str) -> Result<Entry, Error> {
        let entry = self.get(key)?.filter(|entry| entry.value() == value);
        entry.ok_or_else(|| broken("a read shows the latest swap, with its value unchanged"))
    }

    fn insert(&self, key: &str, value: &str) -> Result<Entry, Error> {
        require!(
            self.swap(key, None, value)?,
            "a swap that expects no entry succeeds if there is none"
        );
        self.expect(key, value)
    }

    /// Runs `check`, and then removes its keys.
    fn tidying<T>(&self, check: impl FnOnce(&Self) -> Result<T, Error>) -> Result<T, Error> {
        let (outcome, tidied) = (check(self), self.tidy());
        outcome.and_then(|value| tidied.map(|()| value))
    }

    fn tidy(&self) -> Result<(), Error> {
        self.read(None)?
            .entries()
            .iter()
            .try_for_each(|entry| optional(self.remove(entry)).map(drop))
    }
}

/// `None` for a call that the backend does not offer.
fn optional<T>(outcome: Result<T, Error>) -> Result<Option<T>, Error> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::Unsupported => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// Long enough for a machine under load.
fn deadline() -> Instant {
    Instant::now() + Duration::from_secs(30)
}
