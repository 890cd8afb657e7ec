//! A lock-free Snowflake ID generator. Its IDs are 64 bits, ordered by time, and never issued twice.
//!
//! ```no_run
//! use tickflake::Generator;
//!
//! fn main() -> Result<(), tickflake::Error> {
//!     let ids = Generator::from_env()?; // leases a node from TICKFLAKE_STORE_URL
//!     for _ in 0..5 {
//!         println!("{}", ids.next_id()?);
//!     }
//!     ids.close()
//! }
//! ```
//!
//! # How it works
//!
//! An [`Id`] holds a millisecond, a *node* that distinguishes one generator from another, and a
//! sequence number, as its [`Layout`] divides the bits. A [`Generator`]'s state is one `AtomicU64`,
//! the last ID that it issued. A call computes the next ID and compare-and-swaps it in. The state
//! only increases, so no two threads get the same ID, and no ID is older than its call.
//!
//! If the clock goes back, a call waits up to 5 s for it to catch up, and returns an error if the
//! step is longer: see [`Regression`]. loom checks the shipped code's interleavings.
//!
//! One node is limited to 4,096 IDs a millisecond. Under more demand, a generator with a store
//! leases up to 32 nodes. `docs/benchmarks.md` compares it with mutexes and with other crates.
//!
//! # Many processes
//!
//! Two processes with the same node would issue the same IDs. So each generator leases its node
//! from a [`Store`] that they all reach, and a background thread renews the lease. On one host that
//! can be a directory, such as `file:///var/lib/app/ids`. The features `postgres`, `mysql`,
//! `kubernetes` and `redis` add stores on servers. If your processes already have numbers of their
//! own, you need no store:
//!
//! ```
//! let ids = tickflake::Generator::builder().node(7).build()?;
//! let parts = ids.layout().decode(ids.next_id()?)?;
//! assert_eq!(parts.node(), 7);
//! # Ok::<(), tickflake::Error>(())
//! ```
//!
//! # Other features
//!
//! [`TypedId`] keeps one table's IDs from being taken for another's, [`route`] takes keys and IDs to
//! their shards, and [`Backfill`] gives IDs to old rows. Other features, all off by default, add
//! public IDs, async calls, serde and database drivers.
//!
//! The manual is in this package's `docs/`. `docs/integrations.md` lists the features, and
//! `docs/deployment.md` has the conditions of the uniqueness guarantee.

#![cfg_attr(docsrs, feature(doc_cfg))]

// Each module imports only from the groups above its own.
mod error;
mod sys;
mod time;

mod id;
mod layout;
#[cfg(feature = "public-id")]
pub mod public_id;

mod clock;

pub mod route;

mod lease;

mod stores;

mod generator;

mod backfill;
mod loan;

mod config;
mod external;
pub mod prelude;

/// For the command line and the Python and Node packages, which are released with this crate. It may
/// change in any version.
#[doc(hidden)]
pub mod __private {
    #[cfg(feature = "backend")]
    pub use crate::stores::check_pool_name;
    #[cfg(feature = "__server")]
    pub use crate::stores::explain::mismatch;
    #[cfg(feature = "postgres")]
    pub use crate::stores::postgres::{
        generator::{Reservation, SqlGenerator},
        quote::{anonymous_block, literal},
        url::node::as_strict_as_node,
    };
    pub use crate::{
        config::{
            Config, LAYOUT_VARIABLE, POOL_VARIABLE, Place, STORE_VARIABLE, layout_or_variable,
        },
        error::without_password,
        generator::{build_unless, close_together},
        loan::Loan,
        stores::DEFAULT_POOL,
        time::{parse_duration, parse_zone},
    };
}

pub use backfill::Backfill;
pub use clock::{Clock, ManualClock, SystemClock, TickerClock};
pub use error::{Error, ErrorKind};
#[cfg(feature = "serde")]
pub use external::serde;
pub use generator::{Generator, GeneratorBuilder, Local, Regression, SequenceStart, Status};
pub use id::{Encoded, Encoding, Id, TypedId};
pub use layout::{Layout, LayoutBuilder, Parts};
#[cfg(feature = "kubernetes")]
pub use stores::kubernetes;
#[cfg(feature = "mysql")]
pub use stores::mysql;
#[cfg(feature = "postgres")]
pub use stores::postgres;
#[cfg(feature = "redis")]
pub use stores::redis;
pub use stores::{AnyStore, FileStore, Holder, PoolStatus, Store};
#[cfg(feature = "backend")]
pub use stores::{PoolStore, backend};
#[cfg(all(tickflake_loom, feature = "__loom"))]
#[doc(hidden)]
pub use sys::model;

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/deployment.md")]
#[doc = include_str!("../docs/migration.md")]
#[doc = include_str!("../docs/tutorial.md")]
struct ExamplesInTheManual;
