//! From a key, an ID or an instant to the shard that holds its rows.
//!
//! | router | takes | gives |
//! |---|---|---|
//! | [`Modulo`] | a key | a [`Shard`]: a database and a table |
//! | [`Gene`] | a key, or an ID that was issued for it | a [`Shard`], the same for both |
//! | [`Calendar`] | an ID or an instant | a [`Shard`], by year and day of the month |
//! | [`Interval`] | an ID, an instant or a span | a [`Period`] of some days, months or years |
//! | [`Ring`] | a key | the name of a member |
//!
//! `route` takes a key, `route_id` an ID, `route_at` Unix milliseconds, and `plan` says what a new
//! configuration would move. Routers are immutable, `Send` and `Sync`, and a lookup allocates
//! only to report an error. Their answers are the same on every platform and in every release.
//!
//! ```
//! use tickflake::{Generator, Layout, route::Gene};
//!
//! let orders = Generator::builder().layout(Layout::GENE).node(1).build()?;
//! let router = Gene::new(Layout::GENE, 4, 16)?;
//!
//! let (user, order) = (189, orders.next_id_for(189)?);
//! assert_eq!(router.route(user).to_string(), "db3.table13");
//! assert_eq!(router.route_id(order)?, Some(router.route(user)));
//! # Ok::<(), tickflake::Error>(())
//! ```

mod calendar;
mod gene;
mod grid;
mod interval;
mod modulo;
mod plan;
mod ring;
mod zone;

pub use calendar::Calendar;
pub use gene::Gene;
pub use grid::Shard;
pub use interval::{Every, Interval, Period};
pub use modulo::Modulo;
pub use plan::{Move, Plan};
pub use ring::{Ring, RingBuilder};

/// Turns any bytes into a key whose bits are all evenly spread: XXH3-64, with no seed.
///
/// Use it for strings and UUIDs, and for numbers whose low bits are uneven. Hash a number as its
/// eight little-endian bytes to agree with [`Modulo::hashed`].
///
/// ```
/// use tickflake::route::{self, Modulo};
///
/// let router = Modulo::new(4, 16)?;
/// let by_name = router.route(route::key(b"user:189"));
/// let by_number = router.route(route::key(&189u64.to_le_bytes()));
/// assert_eq!(by_number, router.hashed().route(189));
/// # Ok::<(), tickflake::Error>(())
/// ```
#[inline]
pub fn key(bytes: &[u8]) -> u64 {
    xxhash_rust::xxh3::xxh3_64(bytes)
}

#[inline]
fn hash_number(number: u64) -> u64 {
    key(&number.to_le_bytes())
}

#[cfg(doctest)]
#[doc = include_str!("../../docs/sharding.md")]
struct ShardingPage;
