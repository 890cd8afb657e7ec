//! What the library needs of the process that it runs in: forks, threads, atomics and the log.

pub(crate) mod channel;
pub(crate) mod fork;
#[cfg(all(tickflake_loom, feature = "__loom"))]
pub mod model;
pub(crate) mod notice;
pub(crate) mod sync;

mod spawn;

#[cfg(feature = "__async")]
pub(crate) use spawn::with_signals_blocked;
pub(crate) use spawn::{JoinHandle, spawn};
