//! The one protocol that runs over every [`Backend`].
//!
//! | file | job |
//! |---|---|
//! | `format` | the values that are stored |
//! | `rules` | from one read, the next write; no I/O |
//! | `link` | reads and swaps through the backend |
//! | `session` | the loop that takes the rules' steps, for a generator |
//! | `records` | where the records of the store's main pool go |
//! | `admin` | creating, inspecting and deleting |

use std::{fmt, panic::AssertUnwindSafe, sync::Arc, time::Instant};

use super::{
    PoolStatus, Sealed, Settings, Store,
    backend::Backend,
    main_pool::{self, Vetted},
    server,
    settings::server_setters,
};
use crate::lease::{LeaseRequest, Session, check_ttl};
use crate::{
    error::{Error, Quoted, err},
    layout::Layout,
    time::millis,
};

mod admin;
mod format;
#[cfg(feature = "postgres")]
pub(crate) mod in_sql;
mod link;
mod records;
mod rules;
mod session;
#[cfg(test)]
mod simulation;

use link::{Link, PATIENT};
use rules::Rules;
use session::PoolSession;

/// Leases nodes from a [`Backend`], to the processes of many hosts.
///
/// IDs stay unique among all who share the pool, even if the store loses its data. The
/// [`backend`](super::backend) module has the rules, and what they assume. Clones share the backend.
///
/// ```
/// use tickflake::{Error, Generator, PoolStore, backend::Backend};
///
/// fn order_ids(backend: impl Backend) -> Result<Generator, Error> {
///     Generator::builder().store(PoolStore::new(backend)).build()
/// }
/// ```
pub struct PoolStore {
    /// A panic in the backend counts as a call whose answer was lost, which the rules allow for.
    backend: AssertUnwindSafe<Arc<dyn Backend>>,
    settings: Settings,
}

impl PoolStore {
    /// A store in `backend`. Nothing is contacted yet.
    pub fn new(backend: impl Backend) -> PoolStore {
        let settings = Settings::with_ttl(server::DEFAULT_TTL);
        PoolStore { backend: AssertUnwindSafe(Arc::new(backend)), settings }
    }

    fn link(&self) -> Result<Link, Error> {
        let pool = &self.settings.pool;
        check_pool_name(pool)?;
        Ok(Link::new(Arc::clone(&self.backend), pool.clone(), Arc::new(server::random)))
    }

    fn rules(&self, layout: Layout) -> Result<Rules, Error> {
        let ttl_ms = millis(check_ttl(self.settings.ttl)?);
        Ok(Rules { layout, ttl_ms, keys_can_vanish: self.backend.keys_can_vanish() })
    }

    fn make(&self, layout: Layout, is_unused: bool) -> Result<bool, Error> {
        let rules = self.rules(layout)?;
        main_pool::create(&mut self.link()?, &self.settings, |link| {
            admin::create(link, rules, is_unused).map_err(|error| error.context(link))
        })
    }

    fn administer<T>(
        &self,
        action: impl FnOnce(&mut Link) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut link = self.link()?;
        action(&mut link).map_err(|error| error.context(&link))
    }
}

/// Refuses a name that some backend could not store.
pub fn check_pool_name(pool: &str) -> Result<(), Error> {
    server::check_name("pool", pool)?;
    if pool == records::RECORD_POOL {
        return Err(err!(
            InvalidConfig,
            "{pool:?} cannot name a pool: tickflake reserves that name"
        ));
    }
    if pool.contains(char::is_control) {
        let name = Quoted(pool);
        return Err(err!(InvalidConfig, "{name} cannot name a pool: it has a control character"));
    }
    Ok(())
}

server_setters!(PoolStore, |store| &mut store.settings);

impl Store for PoolStore {
    fn create(&self, layout: Layout) -> Result<bool, Error> {
        self.make(layout, false)
    }

    fn create_assuming_unused(&self, layout: Layout) -> Result<bool, Error> {
        self.make(layout, true)
    }

    fn status(&self) -> Result<Option<PoolStatus>, Error> {
        self.administer(|link| admin::status(link, self.settings.ttl))
    }

    fn list(&self) -> Result<Vec<String>, Error> {
        let names = self.link()?.list(Instant::now() + PATIENT);
        names.map_err(|error| error.context("cannot list the pools"))
    }

    fn delete(&self) -> Result<bool, Error> {
        let ttl = check_ttl(self.settings.ttl)?;
        let existed = self.administer(|link| server::after_margin(|| admin::delete(link, ttl)))?;
        // A database that issues IDs on a node of the pool is still using it.
        if self.status()?.is_some() {
            return Ok(existed);
        }
        Ok(main_pool::leave(&mut self.link()?, &self.settings.pool)? || existed)
    }
}

impl Sealed for PoolStore {
    fn open(&self, terms: LeaseRequest) -> Result<Box<dyn Session>, Error> {
        let (link, rules) = (self.link()?, self.rules(terms.layout)?);
        let session = PoolSession::new(link, rules, terms, self.settings.must_exist)?;
        Ok(Box::new(Vetted::new(session, &self.settings)))
    }
}

impl Clone for PoolStore {
    fn clone(&self) -> PoolStore {
        let backend = AssertUnwindSafe(Arc::clone(&self.backend));
        PoolStore { backend, settings: self.settings.clone() }
    }
}

impl fmt::Debug for PoolStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PoolStore")
            .field("backend", &self.backend.0)
            .field("settings", &self.settings)
            .finish()
    }
}
