//! The stores that grant leases, side by side.
//!
//! | folder or file | job |
//! |---|---|
//! | `file/` | a directory, for one host |
//! | `redis/` | Redis, with a protocol of its own in Lua, and the distributed lock |
//! | `postgres/`, `mysql/`, `kubernetes/` | one backend each |
//! | `backend/`, `pool/` | the open trait, and the one protocol that runs over it |
//! | `any`, `scheme` | the store that a URL names |
//! | `server`, `explain` | the limits and the messages that all stores on a server share |
//! | `choice`, `writes` | their defences against a copied pool and a copied member |
//! | `main_pool/` | the rule that a store has one pool, unless others are separate |
//! | `settings` | a pool's name and ttl |
//! | `net/` | URLs, connections and TLS |
//! | `status` | what an operator sees of a pool |

use std::{fmt::Debug, panic::RefUnwindSafe, sync::Arc};

use crate::{
    error::Error,
    layout::Layout,
    lease::{LeaseRequest, Session},
};

mod any;
#[cfg(feature = "backend")]
pub mod backend;
#[cfg(feature = "__server")]
mod choice;
#[cfg(feature = "__server")]
pub(crate) mod explain;
mod file;
#[cfg(feature = "kubernetes")]
pub mod kubernetes;
mod main_pool;
#[cfg(feature = "mysql")]
pub mod mysql;
#[cfg(feature = "__net")]
mod net;
#[cfg(feature = "backend")]
mod pool;
#[cfg(feature = "postgres")]
pub mod postgres;
#[cfg(feature = "redis")]
pub mod redis;
mod scheme;
#[cfg(feature = "__server")]
mod server;
mod settings;
mod status;
#[cfg(feature = "__server")]
mod writes;

pub use any::AnyStore;
pub use file::FileStore;
#[cfg(feature = "backend")]
pub use pool::{PoolStore, check_pool_name};
pub(crate) use settings::DEFAULT_POOL;
use settings::Settings;
pub use status::{Holder, PoolStatus};

/// Where generators lease their nodes, and the calls that administer its pools.
///
/// | store | leases from | feature |
/// |---|---|---|
/// | [`FileStore`] | a directory | |
/// | `RedisStore` | Redis | `redis` |
/// | `PoolStore` | PostgreSQL, MySQL, Kubernetes, or a backend of your own | `postgres`, `mysql`, `kubernetes`, `backend` |
/// | `AnyStore` | the server or the directory that a URL names | |
///
/// A `Box<dyn Store>` is a store too, for a choice that is made at run time. The trait is sealed: to
/// add a kind of store, implement `Backend`. All of these calls block, within a bound.
///
/// ```
/// use tickflake::{FileStore, Layout, Store};
///
/// # let dir = tempfile::tempdir().unwrap();
/// # let dir = dir.path();
/// let store: Box<dyn Store> = Box::new(FileStore::new(dir).pool("orders"));
/// assert!(store.create(Layout::TWITTER)?);
/// assert_eq!(store.list()?, ["orders"]);
/// assert!(store.delete()? && store.status()?.is_none());
/// # Ok::<(), tickflake::Error>(())
/// ```
pub trait Store: Sealed {
    /// Creates the pool unless it exists, and returns whether it did. It is safe to call at any time.
    ///
    /// A new pool on a server is indistinguishable from one whose data was lost. So it grants no lease
    /// for the ttl plus one second, until all earlier leases have expired. This call starts that wait,
    /// and [`PoolStatus::wait`] says how much of it is left.
    ///
    /// # Errors
    ///
    /// If a setting is out of range, the store fails, the pool exists with another layout or ttl, or
    /// the store has another main pool.
    fn create(&self, layout: Layout) -> Result<bool, Error>;

    /// Like [`create`](Store::create), but a new pool opens at once.
    ///
    /// The caller guarantees that no generator is using the pool, as in a database that a test has just
    /// made. If the store has in fact just lost the pool, IDs can repeat.
    ///
    /// # Errors
    ///
    /// As for `create`.
    fn create_assuming_unused(&self, layout: Layout) -> Result<bool, Error>;

    /// Who holds what, or `None` if the pool does not exist. It does not change the pool.
    ///
    /// # Errors
    ///
    /// If a setting is out of range, the store fails, or the pool is damaged.
    fn status(&self) -> Result<Option<PoolStatus>, Error>;

    /// The names of all the store's pools, in order.
    ///
    /// # Errors
    ///
    /// If the store fails, or cannot or may not list its pools.
    fn list(&self) -> Result<Vec<String>, Error>;

    /// Deletes the pool, whatever its layout and ttl, and returns whether it existed. If it was the
    /// store's main pool, another can take its place.
    ///
    /// # Errors
    ///
    /// [`PoolInUse`](crate::ErrorKind::PoolInUse) while a generator may still hold a node. After
    /// the store has lost data, that lasts one ttl. Also if a setting is out of range, the store
    /// fails, or the pool is damaged.
    fn delete(&self) -> Result<bool, Error>;
}

/// The part of `Store` that only this crate uses. A supertrait has to be `pub`, but it is not exported.
pub trait Sealed: Debug + Send + Sync + RefUnwindSafe + 'static {
    /// Checks the store's settings. It does no I/O: that is left to the renewal thread.
    fn open(&self, terms: LeaseRequest) -> Result<Box<dyn Session>, Error>;
}

/// Implements `Store` for a wrapper, by passing each call to the store that `$inner` gets from `$this`.
macro_rules! forward_store {
    ($type:ty, |$this:ident| $inner:expr) => {
        const _: () = {
            use $crate::{
                Error, Layout, PoolStatus, Store,
                lease::{LeaseRequest, Session},
                stores::Sealed,
            };

            fn inner($this: &$type) -> &dyn Store {
                $inner
            }

            impl Store for $type {
                fn create(&self, layout: Layout) -> Result<bool, Error> {
                    inner(self).create(layout)
                }

                fn create_assuming_unused(&self, layout: Layout) -> Result<bool, Error> {
                    inner(self).create_assuming_unused(layout)
                }

                fn status(&self) -> Result<Option<PoolStatus>, Error> {
                    inner(self).status()
                }

                fn list(&self) -> Result<Vec<String>, Error> {
                    inner(self).list()
                }

                fn delete(&self) -> Result<bool, Error> {
                    inner(self).delete()
                }
            }

            impl Sealed for $type {
                fn open(&self, terms: LeaseRequest) -> Result<Box<dyn Session>, Error> {
                    inner(self).open(terms)
                }
            }
        };
    };
}
pub(crate) use forward_store;

forward_store!(Box<dyn Store>, |boxed| &**boxed);
forward_store!(Arc<dyn Store>, |shared| &**shared);
