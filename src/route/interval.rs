//! Routing to a new shard every so many days, months or years.

use std::{fmt, ops::Range};

use jiff::{SignedDuration, civil::Date};

use super::zone::Zone;
use crate::{
    error::{Error, err},
    id::Id,
    layout::Layout,
    time::{UnixMs, check_span},
};

const DEFAULT_START: Date = Date::constant(1970, 1, 1);

/// The length of an [`Interval`]'s periods.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Every {
    /// So many calendar days, however many hours each has.
    Days(u32),
    /// So many calendar months.
    Months(u32),
    /// So many calendar years.
    Years(u32),
}

/// Cuts time into periods of a fixed number of days, months or years, with one shard for each.
///
/// ```
/// use tickflake::{Id, Layout, route::{Every, Interval}};
///
/// let router = Interval::new(Layout::TWITTER, Every::Months(1))?.zone("Asia/Shanghai")?;
/// let period = router.route_id(Id::new(1593572310593806338))?;
/// assert_eq!(period.to_string(), "2022-11");
/// assert_eq!(format!("orders_{}{:02}", period.year(), period.month()), "orders_202211");
/// # Ok::<(), tickflake::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Interval {
    layout: Layout,
    schedule: Schedule,
    zone: Zone,
}

impl Interval {
    /// A router for the IDs of `layout`, in UTC, whose first period begins on 1970-01-01.
    ///
    /// # Errors
    ///
    /// If the length is 0.
    pub fn new(layout: Layout, every: Every) -> Result<Interval, Error> {
        if let Every::Days(0) | Every::Months(0) | Every::Years(0) = every {
            return Err(err!(InvalidConfig, "an interval cannot be 0 long: the least is 1 day"));
        }
        Ok(Interval { layout, schedule: Schedule { start: DEFAULT_START, every }, zone: Zone::UTC })
    }

    /// Begins the first period on this date. Earlier instants have no shard.
    ///
    /// Periods of months or years begin on the same day of the month, or on the last day of a
    /// month that is too short for it.
    ///
    /// # Errors
    ///
    /// If there is no such date in the years 1 to 9999.
    pub fn start(self, year: u32, month: u32, day: u32) -> Result<Interval, Error> {
        let start = match (year.try_into(), month.try_into(), day.try_into()) {
            (Ok(year @ 1..), Ok(month), Ok(day)) => Date::new(year, month, day).ok(),
            _ => None,
        };
        let start = start.ok_or_else(|| {
            err!(
                InvalidConfig,
                "{year:04}-{month:02}-{day:02} is not a date in the years 1 to 9999"
            )
        })?;
        Ok(Interval { schedule: Schedule { start, ..self.schedule }, ..self })
    }

    /// Begins each day at midnight in an IANA zone such as `Asia/Shanghai`, or at a fixed offset
    /// such as `+08:00`.
    ///
    /// # Errors
    ///
    /// If `name` is neither an offset nor in the system's time zone database.
    pub fn zone(self, name: &str) -> Result<Interval, Error> {
        Ok(Interval { zone: Zone::named(name)?, ..self })
    }

    /// The period of an instant.
    ///
    /// # Errors
    ///
    /// If it is before the start, or past the year 9999.
    pub fn route_at(&self, unix_ms: u64) -> Result<Period, Error> {
        let index = self.index_of(self.zone.date(unix_ms)?, unix_ms)?;
        Ok(self.schedule.period(index))
    }

    /// The period of the instant that `id` decodes to.
    ///
    /// # Errors
    ///
    /// If the ID has more bits than the layout, or is from before the start or past the year 9999.
    pub fn route_id(&self, id: Id) -> Result<Period, Error> {
        self.route_at(self.layout.decode(id)?.unix_ms())
    }

    /// The periods that a half-open span of Unix milliseconds touches, in order.
    ///
    /// As in [`Layout::id_range`], a tick that the span covers in part counts whole, and any part
    /// of the span before the start or past the year 9999 is left out.
    ///
    /// ```
    /// use tickflake::{Layout, route::{Every, Interval}};
    ///
    /// let router = Interval::new(Layout::TWITTER, Every::Days(2))?.start(2014, 5, 21)?;
    /// let (may_22, may_25) = (1_400_716_800_000, 1_400_976_000_000);
    /// let names: Vec<_> = router.route_span(may_22..may_25)?.map(|p| p.to_string()).collect();
    /// assert_eq!(names, ["2014-05-21", "2014-05-23"]);
    /// # Ok::<(), tickflake::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the span is empty, or lies wholly before the start or past the year 9999.
    pub fn route_span(
        &self,
        unix_ms: Range<u64>,
    ) -> Result<impl ExactSizeIterator<Item = Period> + DoubleEndedIterator + use<>, Error> {
        check_span(&unix_ms)?;
        let into_tick = unix_ms.start.saturating_sub(self.layout.epoch_ms) % self.layout.tick_ms;
        let (first, last) = self.zone.dates(unix_ms.start - into_tick, unix_ms.end - 1)?;
        let schedule = self.schedule;
        let indexes =
            schedule.index_of(first).unwrap_or(0)..self.index_of(last, unix_ms.end - 1)? + 1;
        Ok(indexes.map(move |index| schedule.period(index)))
    }

    fn index_of(&self, date: Date, unix_ms: u64) -> Result<u32, Error> {
        self.schedule.index_of(date).ok_or_else(|| {
            let (time, start) = (UnixMs(unix_ms), self.schedule.start);
            err!(TimeOutOfRange, "{time} is before the first period, which begins on {start}")
        })
    }
}

/// The calendar arithmetic. It works on dates alone, so daylight saving time cannot upset it.
#[derive(Clone, Copy, Debug)]
struct Schedule {
    start: Date,
    every: Every,
}

impl Schedule {
    /// The period that holds `date`, unless that is before the start.
    fn index_of(self, date: Date) -> Option<u32> {
        let months = || {
            let begun = date.day() >= self.start.day().min(date.days_in_month());
            u32::try_from(month_number(date) - month_number(self.start) - i32::from(!begun)).ok()
        };
        Some(match self.every {
            Every::Days(n) => {
                u32::try_from(date.duration_since(self.start).as_hours() / 24).ok()? / n
            }
            Every::Months(n) => months()? / n,
            Every::Years(n) => months()? / 12 / n,
        })
    }

    /// `index` must be no more than what `index_of` gave for some date, so nothing can overflow.
    fn period(self, index: u32) -> Period {
        let first_day = match self.every {
            Every::Days(n) => {
                self.start.saturating_add(SignedDuration::from_hours(i64::from(index * n) * 24))
            }
            Every::Months(n) => self.months_on(index * n),
            Every::Years(n) => self.months_on(index * n * 12),
        };
        let precision = match (self.every, self.start.month(), self.start.day()) {
            (Every::Years(_), 1, 1) => Precision::Year,
            (Every::Years(_) | Every::Months(_), _, 1) => Precision::Month,
            _ => Precision::Day,
        };
        Period { index, first_day, precision }
    }

    fn months_on(self, months: u32) -> Date {
        self.start.saturating_add(jiff::Span::new().months(i64::from(months)))
    }
}

fn month_number(date: Date) -> i32 {
    i32::from(date.year()) * 12 + i32::from(date.month())
}

/// One shard of an [`Interval`].
///
/// It is displayed as its first day: `2024` if the periods are whole calendar years, `2024-09` if
/// they are whole calendar months, and otherwise `2024-09-12`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Period {
    index: u32,
    first_day: Date,
    precision: Precision,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Precision {
    Year,
    Month,
    Day,
}

impl Period {
    /// How many periods came before it.
    pub fn index(self) -> u32 {
        self.index
    }

    /// The year of its first day.
    pub fn year(self) -> u32 {
        self.first_day.year().unsigned_abs().into()
    }

    /// The month of its first day, from 1.
    pub fn month(self) -> u32 {
        self.first_day.month().unsigned_abs().into()
    }

    /// Its first day's number in the month, from 1.
    pub fn day(self) -> u32 {
        self.first_day.day().unsigned_abs().into()
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (year, month, day) = (self.year(), self.month(), self.day());
        match self.precision {
            Precision::Year => write!(f, "{year:04}"),
            Precision::Month => write!(f, "{year:04}-{month:02}"),
            Precision::Day => write!(f, "{year:04}-{month:02}-{day:02}"),
        }
    }
}
