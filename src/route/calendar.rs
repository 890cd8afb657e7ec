//! Routing by year and day of the month.

use super::{Shard, grid::Grid, zone::Zone};
use crate::{error::Error, id::Id, layout::Layout};

/// With D databases of T tables, sends a date to database `year % D` and table
/// `day of the month % T`.
///
/// With 31 tables, each day of the month has its own. With more, some tables stay empty.
///
/// ```
/// use tickflake::{Layout, route::Calendar};
///
/// let router = Calendar::new(Layout::TWITTER, 3, 3)?;
/// let unix_ms = 1_726_099_200_000; // 2024-09-12T00:00:00Z
/// assert_eq!(router.route_at(unix_ms)?.to_string(), "db2.table0");
///
/// let id = Layout::TWITTER.compose(unix_ms, 7, 0, None)?;
/// assert_eq!(router.route_id(id)?, router.route_at(unix_ms)?);
/// # Ok::<(), tickflake::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Calendar {
    layout: Layout,
    grid: Grid,
    zone: Zone,
}

impl Calendar {
    /// A router for the IDs of `layout`, over `databases` of `tables` each, in UTC.
    ///
    /// # Errors
    ///
    /// If either is 0, or they make more than 16,777,216 shards.
    pub fn new(layout: Layout, databases: u32, tables: u32) -> Result<Calendar, Error> {
        Ok(Calendar { layout, grid: Grid::new(databases, tables)?, zone: Zone::UTC })
    }

    /// Begins each day at midnight in an IANA zone such as `Asia/Shanghai`, or at a fixed offset
    /// such as `+08:00`.
    ///
    /// # Errors
    ///
    /// If `name` is neither an offset nor in the system's time zone database.
    pub fn zone(self, name: &str) -> Result<Calendar, Error> {
        Ok(Calendar { zone: Zone::named(name)?, ..self })
    }

    /// The shard of an instant.
    ///
    /// # Errors
    ///
    /// If it is past the year 9999.
    pub fn route_at(&self, unix_ms: u64) -> Result<Shard, Error> {
        let date = self.zone.date(unix_ms)?;
        let (year, day) = (date.year().unsigned_abs(), date.day().unsigned_abs());
        Ok(self.grid.place_apart(year.into(), day.into()))
    }

    /// The shard of the instant that `id` decodes to.
    ///
    /// # Errors
    ///
    /// If the ID has more bits than the layout, or is from past the year 9999.
    pub fn route_id(&self, id: Id) -> Result<Shard, Error> {
        self.route_at(self.layout.decode(id)?.unix_ms())
    }

    /// Every shard, in order.
    pub fn shards(&self) -> impl ExactSizeIterator<Item = Shard> + use<> {
        self.grid.shards()
    }
}
