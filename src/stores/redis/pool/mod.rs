//! Leasing nodes from a pool. The rules are in `pool.lua`; this side only carries messages.

use std::{sync::Arc, time::Duration};

use super::client::{Client, Endpoint};
use crate::{
    error::Error,
    layout::Layout,
    lease::{LeaseRequest, Session},
    stores::{
        PoolStatus, Sealed, Settings, Store,
        main_pool::{self, Vetted},
        server::{DEFAULT_TTL, after_margin},
        settings::server_setters,
    },
};

mod records;
mod script;
mod session;
mod status;

use script::{FOR_HOLDERS, FOR_NEWCOMERS, KEY_PREFIX, Pool, Reply};
use session::RedisSession;

/// Enough to scan some tens of millions of keys.
const LIST_TIMEOUT: Duration = Duration::from_secs(60);

/// Leases nodes from Redis, to the processes of many hosts.
///
/// IDs stay unique among all who share the pool, even if Redis loses its data.
/// `docs/redis.md` gives the forms of URL, and what is assumed of Redis.
///
/// ```no_run
/// use tickflake::{Generator, redis::RedisStore};
///
/// let store = RedisStore::new("redis://127.0.0.1:6379")?;
/// let ids = Generator::builder().store(store).build()?;
/// println!("{}", ids.next_id()?);
/// # Ok::<(), tickflake::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct RedisStore {
    endpoint: Arc<Endpoint>,
    settings: Settings,
    detect_loss: bool,
}

impl RedisStore {
    /// A store at `url`. Nothing is contacted yet.
    ///
    /// # Errors
    ///
    /// If the URL is malformed.
    pub fn new(url: impl AsRef<str>) -> Result<RedisStore, Error> {
        Ok(RedisStore {
            endpoint: Arc::new(Endpoint::parse(url.as_ref())?),
            settings: Settings::with_ttl(DEFAULT_TTL),
            detect_loss: true,
        })
    }

    /// Whether to notice a restart or a failover, which needs the `INFO` command. On by default.
    ///
    /// Turn it off only if Redis never comes back with older data than it acknowledged. Otherwise
    /// **IDs can repeat**, for the pool's other clients too. A pool that vanished is still noticed.
    #[must_use]
    pub fn detect_loss(mut self, detect: bool) -> RedisStore {
        self.detect_loss = detect;
        self
    }

    fn make(&self, layout: Layout, step: &str) -> Result<bool, Error> {
        main_pool::create(&mut Pool::new(self, layout)?, &self.settings, |pool| {
            Ok(pool.step(FOR_NEWCOMERS, step, &[""; 0])?.word() == "created")
        })
    }
}

server_setters!(RedisStore, |store| &mut store.settings);

// The script ignores the layout in a `status` or a `delete`.
impl Store for RedisStore {
    fn create(&self, layout: Layout) -> Result<bool, Error> {
        self.make(layout, "create")
    }

    fn create_assuming_unused(&self, layout: Layout) -> Result<bool, Error> {
        self.make(layout, "create-unused")
    }

    fn status(&self) -> Result<Option<PoolStatus>, Error> {
        status::fetch(&mut Pool::new(self, Layout::default())?)
    }

    /// It scans every key of the database, on every primary of a cluster, for up to a minute. The
    /// ACL rule needs `+scan`.
    fn list(&self) -> Result<Vec<String>, Error> {
        let names = Client::new(&self.endpoint).scan(KEY_PREFIX, LIST_TIMEOUT);
        names.map(Vec::from_iter).map_err(|error| error.context("cannot list the pools"))
    }

    fn delete(&self) -> Result<bool, Error> {
        let mut pool = Pool::new(self, Layout::default())?;
        let existed = after_margin(|| pool.delete())?;
        Ok(main_pool::leave(&mut pool, &self.settings.pool)? || existed)
    }
}

impl Sealed for RedisStore {
    fn open(&self, terms: LeaseRequest) -> Result<Box<dyn Session>, Error> {
        let mut pool = Pool::new(self, terms.layout)?;
        pool.must_exist = self.settings.must_exist;
        Ok(Box::new(Vetted::new(RedisSession::new(pool, terms)?, &self.settings)))
    }
}
