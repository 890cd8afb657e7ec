//! Reaching a server: URLs, sockets, TLS and connections. It knows nothing of pools.

#[cfg(feature = "__async")]
mod connections;
mod lifetime;
// Each store uses its own part of these three.
#[cfg_attr(not(all(feature = "postgres", feature = "redis")), allow(dead_code))]
pub(crate) mod socket;
#[cfg_attr(not(all(feature = "postgres", feature = "redis")), allow(dead_code))]
pub(crate) mod tls;
#[cfg_attr(not(all(feature = "postgres", feature = "redis")), allow(dead_code))]
pub(crate) mod url;

#[cfg(any(feature = "mysql", feature = "postgres"))]
pub(crate) mod sql;

#[cfg(any(feature = "kubernetes", feature = "postgres"))]
pub(crate) use connections::drive;
#[cfg(feature = "__async")]
pub(crate) use connections::{Connections, Server};
pub(crate) use lifetime::Lifetime;
