//! A grid of databases with the same number of tables each, which the modulo, gene and calendar
//! routers share.

use std::fmt;

use super::Plan;
use crate::error::{Error, err};

/// Far more tables than anyone runs, and few enough to list.
const MAX_SHARDS: u32 = 1 << 24;

/// Keeps a plan within 96 MiB.
const MAX_CYCLE: u64 = 1 << 22;

/// One table of one database, both numbered from 0. It shows as `db2.table0`.
///
/// ```
/// let shard = tickflake::route::Modulo::new(4, 16)?.route(189);
/// assert_eq!(format!("shop_{}.orders_{}", shard.database(), shard.table()), "shop_3.orders_13");
/// # Ok::<(), tickflake::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Shard {
    database: u32,
    table: u32,
}

impl Shard {
    /// The number of the database.
    #[inline]
    pub const fn database(self) -> u32 {
        self.database
    }

    /// The number of the table within its database.
    #[inline]
    pub const fn table(self) -> u32 {
        self.table
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "db{}.table{}", self.database, self.table)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Grid {
    databases: u32,
    tables: u32,
}

impl Grid {
    pub(super) fn new(databases: u32, tables: u32) -> Result<Grid, Error> {
        let grid = Grid { databases, tables };
        match u64::from(databases) * u64::from(tables) {
            0 => Err(err!(InvalidConfig, "{grid} has no shard: it needs at least 1x1")),
            shards if shards > u64::from(MAX_SHARDS) => {
                Err(err!(InvalidConfig, "{grid} is {shards} shards: the limit is {MAX_SHARDS}"))
            }
            _ => Ok(grid),
        }
    }

    #[inline]
    pub(super) fn len(self) -> u32 {
        self.databases * self.tables
    }

    /// Database `value / tables % databases`, table `value % tables`.
    #[inline]
    pub(super) fn place(self, value: u64) -> Shard {
        self.nth((value % u64::from(self.len())) as u32)
    }

    /// Picks the database by one value, and the table by another.
    pub(super) fn place_apart(self, database: u32, table: u32) -> Shard {
        Shard { database: database % self.databases, table: table % self.tables }
    }

    pub(super) fn shards(self) -> impl ExactSizeIterator<Item = Shard> {
        (0..self.len()).map(move |index| self.nth(index))
    }

    #[inline]
    fn nth(self, index: u32) -> Shard {
        Shard { database: index / self.tables, table: index % self.tables }
    }

    /// Both placements repeat after the least common multiple of the shard counts, and within one
    /// such cycle no two values make the same move.
    pub(super) fn plan(self, new: Grid) -> Result<Plan<Shard>, Error> {
        let cycle = lcm(self.len().into(), new.len().into());
        if cycle > MAX_CYCLE {
            return Err(err!(
                InvalidConfig,
                "a plan from {self} to {new} has {cycle} pairs of shards: the limit is \
                 {MAX_CYCLE}; choose shard counts with a larger common factor"
            ));
        }
        Ok(Plan::new((0..cycle).map(|value| (self.place(value), new.place(value), 1))))
    }
}

impl fmt::Display for Grid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}", self.databases, self.tables)
    }
}

fn lcm(a: u64, b: u64) -> u64 {
    let (mut gcd, mut rest) = (a, b);
    while rest != 0 {
        (gcd, rest) = (rest, gcd % rest);
    }
    a / gcd * b
}
