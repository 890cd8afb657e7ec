//! Runs the `tickflake` binary as a user would.

mod support;

mod backfill;
mod decode;
#[cfg(unix)]
mod image;
mod input;
mod keys;
mod layout;
#[cfg(unix)]
mod lock;
#[cfg(unix)]
mod mistakes;
mod next;
#[cfg(unix)]
mod pool;
mod public;
mod range;
mod rounding;
mod route;
#[cfg(target_os = "linux")]
mod run;
#[cfg(all(unix, feature = "serve"))]
mod serve;
mod sql;
#[cfg(unix)]
mod sql_ids;
#[cfg(unix)]
mod sql_servers;
#[cfg(unix)]
mod stopping;
#[cfg(unix)]
mod stores;
mod tables;
#[cfg(unix)]
mod urls;
mod usage;
