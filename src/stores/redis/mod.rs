//! Leased nodes and a distributed lock, on Redis 7.0 or later, or Valkey.
//!
//! [`RedisStore`] leases nodes, and [`Lock`] is the lock. `docs/redis.md`, in this package, has the
//! URLs for TLS, Sentinel and Cluster, the ACL rule, and what is assumed of the servers.

use crate::{error::Error, stores::server};

mod client;
mod lock;
mod pool;

pub use lock::{Lock, LockGuard};
pub use pool::RedisStore;

/// A random text, which tells one owner from all others.
fn new_token() -> Result<String, Error> {
    server::random().map(|bits| format!("{bits:032x}"))
}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/redis.md")]
struct RedisPage;
