//! One pool to a store.
//!
//! Two pools hand out the same nodes. So one record names the store's *main pool*, and any other
//! pool is refused unless its members say that it is *separate*. The rule is the same in every
//! store, which only has to keep [`Records`].
//!
//! | file | job |
//! |---|---|
//! | this one | who may write which record |
//! | `record` | the records' text |
//! | `session` | when a member looks at them |

use super::Settings;
use crate::{
    error::{Error, ErrorKind, Quoted, err},
    layout::Layout,
    lease::RETRY_INTERVAL,
};

pub(super) mod record;
mod session;

use record::{Main, SEPARATE};
pub(super) use session::{Member, Vetted};

/// How many times to try when another member changes the record first.
const MAX_ROUNDS: usize = 8;

/// Which record is meant.
#[derive(Clone, Copy, Debug)]
pub(super) enum Key<'a> {
    /// The one that names the main pool.
    Main,
    /// The one that marks this pool as separate.
    Separate(&'a str),
}

/// Where a store keeps the records. Each is one line of printable ASCII.
pub(super) trait Records {
    /// Whether a new pool grants nothing for a ttl, which gives holders time to put a lost record
    /// back.
    const WAITS_AFTER_LOSS: bool = true;

    fn get(&mut self, key: Key<'_>) -> Result<Option<String>, Error>;

    /// Replaces the record if it is still `old`, and returns whether it did. `None` is no record.
    fn swap(&mut self, key: Key<'_>, old: Option<&str>, new: Option<&str>) -> Result<bool, Error>;

    /// The names of the store's pools.
    fn pools(&mut self) -> Result<Vec<String>, Error>;
}

/// How far the caller has got, which decides what it may write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Standing {
    /// It has no lease, and its pool may not exist yet.
    Arriving,
    /// Its pool has just granted it a lease, which it has not used.
    Granted,
    /// It has been using a lease. So its pool was the main one, whatever the store has lost since.
    Holding,
}

/// Makes sure that the records allow the pool in `settings`, and writes any that is missing.
/// Returns the main pool's record, if this call wrote it.
fn join<R: Records>(
    records: &mut R,
    settings: &Settings,
    standing: Standing,
) -> Result<Option<String>, Error> {
    let pool = &*settings.pool;
    if settings.separate {
        if records.get(Key::Separate(pool))?.is_none() {
            records.swap(Key::Separate(pool), None, Some(SEPARATE))?;
        }
        return Ok(None);
    }

    let ours = Main::new(pool, standing != Standing::Arriving || !R::WAITS_AFTER_LOSS);
    for _ in 0..MAX_ROUNDS {
        let old = records.get(Key::Main)?;
        match old.as_deref().map(Main::parse).transpose()? {
            Some(main) if main.is(pool) && (main.is_settled || !ours.is_settled) => {
                return Ok(None);
            }
            Some(main) if main.is(pool) => {}
            // Another pool's member came first after a loss, and has not been granted anything yet.
            Some(main) if !main.is_settled && standing == Standing::Holding => {}
            Some(main) => return Err(refusal(&main, pool, standing)),
            None if standing == Standing::Arriving => check_unrecorded(records, pool)?,
            None => {}
        }
        let new = ours.to_string();
        if records.swap(Key::Main, old.as_deref(), Some(&new))? {
            return Ok(Some(new));
        }
    }
    let error = err!(StoreUnavailable, "other clients kept writing the main pool's record; retry");
    Err(error.retry_in(RETRY_INTERVAL))
}

/// Has `make` create the pool in `settings`, if the records allow that pool.
pub(super) fn create<R: Records>(
    records: &mut R,
    settings: &Settings,
    make: impl FnOnce(&mut R) -> Result<bool, Error>,
) -> Result<bool, Error> {
    // A separate pool stays separate even if the store has no main pool. Only a client that leases
    // from it without `separate` promotes it, which is the last step of a migration between pools.
    let is_marked_separate = !settings.separate
        && records.get(Key::Main)?.is_none()
        && records.get(Key::Separate(&settings.pool))?.is_some();
    let written = match is_marked_separate {
        true => check_unrecorded(records, &settings.pool).map(|()| None)?,
        false => join(records, settings, Standing::Arriving)?,
    };
    make(records).inspect_err(|_| withdraw(records, written))
}

/// Takes back the record that was `written` for a pool which then could not be made or joined. If
/// that fails too, deleting the pool removes it.
fn withdraw(records: &mut impl Records, written: Option<String>) {
    if written.is_some() {
        let _ = records.swap(Key::Main, written.as_deref(), None);
    }
}

/// Removes the records of a pool that has been deleted. Returns whether there were any.
pub(super) fn leave(records: &mut impl Records, pool: &str) -> Result<bool, Error> {
    let mark = records.get(Key::Separate(pool))?;
    let main = records.get(Key::Main)?;
    let main = main.filter(|text| Main::parse(text).is_ok_and(|main| main.is(pool)));
    let mut has_removed = false;
    for (key, old) in [(Key::Separate(pool), mark), (Key::Main, main)] {
        has_removed |= old.is_some() && records.swap(key, old.as_deref(), None)?;
    }
    Ok(has_removed)
}

/// A store may have pools but no record: it was lost, or they are older than the rule. Then only
/// one of those pools can become the main one.
fn check_unrecorded(records: &mut impl Records, pool: &str) -> Result<(), Error> {
    let pools = match records.pools() {
        Err(error) if matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::StoreDenied) => {
            return Ok(());
        }
        pools => pools?,
    };
    let mut is_unmarked = |pool| records.get(Key::Separate(pool)).map(|mark| mark.is_none());
    if pools.iter().any(|name| name == pool) && is_unmarked(pool)? {
        return Ok(());
    }
    for other in &pools {
        if is_unmarked(other)? {
            return Err(mismatch(other, pool));
        }
    }
    Ok(())
}

fn refusal(main: &Main, pool: &str, standing: Standing) -> Error {
    let error = mismatch(&main.name(), pool);
    match standing {
        Standing::Holding => {
            error.context("another pool was created after a data loss in the store")
        }
        _ if main.is_settled => error,
        _ => err!(
            PoolMismatch,
            "{error}. That pool has granted no lease yet, so if the store has just lost its data, \
             retry once this pool's running clients have renewed their leases"
        ),
    }
}

pub(super) fn mismatch(main: &str, pool: &str) -> Error {
    let (main, pool) = (Quoted(main), Quoted(pool));
    err!(
        PoolMismatch,
        "the store's main pool is {main}, and a second pool, {pool}, would repeat its IDs; set \
         `pool` to {main}. If their IDs are never stored together, or their nodes are disjoint, \
         set `separate` (--separate). If nothing uses {main} any more, remove it with `tickflake \
         pool delete`"
    )
}

/// The error for a client whose `layout` is not its pool's. `pool_spec` is text, since a later
/// release may have written it.
pub(super) fn explain_layout_mismatch(pool_spec: &str, layout: Layout) -> Error {
    let cause = match pool_spec.parse::<Layout>() {
        Ok(expected) => format!("has {}; set `layout` to {expected}", expected.difference(&layout)),
        Err(_) => format!("is {}, not {layout}; upgrade tickflake to read it", Quoted(pool_spec)),
    };
    err!(
        PoolMismatch,
        "the pool's `layout` {cause}. For a second layout, use another pool and set `separate` \
         (--pool NAME --separate)"
    )
}
