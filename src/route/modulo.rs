//! Routing by a key's remainder.

use super::{Plan, Shard, grid::Grid, hash_number};
use crate::error::{Error, err};

/// With D databases of T tables, sends key `v` to database `v / T % D` and table `v % T`.
///
/// Doubling D moves half the rows, and each keeps its table number.
///
/// ```
/// use tickflake::route::Modulo;
///
/// let shard = Modulo::new(4, 16)?.route(189);
/// assert_eq!((shard.database(), shard.table()), (3, 13));
/// # Ok::<(), tickflake::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Modulo {
    grid: Grid,
    hashed: bool,
}

impl Modulo {
    /// A router on the raw key, over `databases` of `tables` each.
    ///
    /// # Errors
    ///
    /// If either is 0, or they make more than 16,777,216 shards.
    pub fn new(databases: u32, tables: u32) -> Result<Modulo, Error> {
        Ok(Modulo { grid: Grid::new(databases, tables)?, hashed: false })
    }

    /// Hashes each key first, as [`key`](super::key) of its eight little-endian bytes.
    ///
    /// This spreads keys whose low bits are uneven, such as IDs whose sequence is nearly always 0.
    #[must_use]
    pub fn hashed(self) -> Modulo {
        Modulo { hashed: true, ..self }
    }

    /// The shard of `key`.
    #[inline]
    pub fn route(&self, key: u64) -> Shard {
        self.grid.place(if self.hashed { hash_number(key) } else { key })
    }

    /// Every shard, in order.
    pub fn shards(&self) -> impl ExactSizeIterator<Item = Shard> + use<> {
        self.grid.shards()
    }

    /// What moves when `new` replaces this router.
    ///
    /// # Errors
    ///
    /// If only one of the two is [`hashed`](Modulo::hashed), or the least common multiple of their
    /// shard counts is above 4,194,304.
    pub fn plan(&self, new: &Modulo) -> Result<Plan<Shard>, Error> {
        if self.hashed != new.hashed {
            return Err(err!(
                InvalidConfig,
                "there is no exact plan between a raw and a hashed router: \
                 any row may move to any shard"
            ));
        }
        self.grid.plan(new.grid)
    }
}
