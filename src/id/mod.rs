use std::{fmt, str::FromStr};

use crate::error::{Error, err};

mod text;
mod typed;

#[cfg(feature = "public-id")]
pub(crate) use text::BASE62;
pub use text::{Encoded, Encoding};
pub use typed::TypedId;

/// A Snowflake ID: 64 bits that sort by the time they were issued.
///
/// An `Id` does not know its [`Layout`](crate::Layout); ask the layout to take it apart.
///
/// ```
/// use tickflake::Id;
///
/// let id: Id = "175928847299117063".parse()?;
/// assert_eq!(id, Id::new(175928847299117063));
/// assert_eq!(i64::try_from(id)?, 175928847299117063);
/// # Ok::<(), tickflake::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(
    feature = "diesel2",
    derive(diesel::expression::AsExpression, diesel::deserialize::FromSqlRow)
)]
#[cfg_attr(feature = "diesel2", diesel(sql_type = diesel::sql_types::BigInt))]
#[repr(transparent)]
pub struct Id(pub(crate) u64);

impl Id {
    /// Wraps a number.
    #[inline]
    pub const fn new(raw: u64) -> Id {
        Id(raw)
    }

    /// The number.
    #[inline]
    pub const fn get(self) -> u64 {
        self.0
    }

    /// The big-endian bytes, which sort as the IDs do.
    #[inline]
    pub const fn to_be_bytes(self) -> [u8; 8] {
        self.0.to_be_bytes()
    }

    /// Reads what [`to_be_bytes`](Id::to_be_bytes) wrote.
    #[inline]
    pub const fn from_be_bytes(bytes: [u8; 8]) -> Id {
        Id(u64::from_be_bytes(bytes))
    }

    /// Passes the ID through if a `BIGINT` can hold it.
    #[inline]
    pub(crate) fn fit_signed(self) -> Result<Id, Error> {
        i64::try_from(self).map(|_| self)
    }
}

impl From<u64> for Id {
    #[inline]
    fn from(raw: u64) -> Id {
        Id(raw)
    }
}

impl From<Id> for u64 {
    #[inline]
    fn from(id: Id) -> u64 {
        id.0
    }
}

/// Fails for a negative number.
impl TryFrom<i64> for Id {
    type Error = Error;

    #[inline]
    fn try_from(signed: i64) -> Result<Id, Error> {
        u64::try_from(signed)
            .map(Id)
            .map_err(|_| err!(InvalidInput, "{signed} is not an ID: the lowest ID is 0"))
    }
}

/// Fails if the top bit is set, which it never is in an ID from a generator.
impl TryFrom<Id> for i64 {
    type Error = Error;

    #[inline]
    fn try_from(id: Id) -> Result<i64, Error> {
        i64::try_from(id.0).map_err(|_| {
            err!(InvalidInput, "ID {id} does not fit a signed integer: the limit is {}", i64::MAX)
        })
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// As for a `u64`. `{:016x}` is [`Encoding::Hex`].
impl fmt::LowerHex for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::UpperHex for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for Id {
    type Err = Error;

    #[inline]
    fn from_str(text: &str) -> Result<Id, Error> {
        Id::parse(text, Encoding::Decimal)
    }
}
