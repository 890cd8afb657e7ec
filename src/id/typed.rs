//! IDs whose type says what they identify.

use std::{
    any,
    cmp::Ordering,
    fmt,
    hash::{Hash, Hasher},
    marker::PhantomData,
    str::FromStr,
};

use super::{Encoded, Encoding, Id};
use crate::error::Error;

/// The [`Id`] of a `T`, which cannot be passed for the ID of anything else.
///
/// `T` is any type, and needs no traits: the row's own struct will do. A typed ID is 8 bytes, and
/// has the methods, conversions and integrations of an `Id`.
///
/// ```
/// use tickflake::{Generator, TypedId};
///
/// struct Order { id: OrderId, buyer: UserId }
/// type OrderId = TypedId<Order>;
///
/// enum User {}
/// type UserId = TypedId<User>;
///
/// let ids = Generator::builder().node(1).build()?;
/// let order = Order { id: ids.next_typed()?, buyer: "809402089079287825".parse()? };
/// assert_eq!(ids.layout().decode(order.id.untyped())?.node(), 1);
/// # Ok::<(), tickflake::Error>(())
/// ```
///
/// It is stricter than an `Id` about what it reads, since that often comes from a client. It
/// refuses a number that a `BIGINT` cannot hold, and in JSON it takes only a string.
///
/// # Mixing them does not compile
///
/// ```
/// # use tickflake::TypedId;
/// # enum User {} enum Order {}
/// fn cancel(order: TypedId<Order>) {}
///
/// let (order, user) = (TypedId::<Order>::new(1), TypedId::<User>::new(1));
/// cancel(order);
/// cancel(order.into());
/// assert!(order == order);
/// cancel(user.untyped().into()); // On purpose, in two steps.
/// ```
///
/// One cannot be passed for another:
///
/// ```compile_fail,E0308
/// # use tickflake::TypedId;
/// # enum User {} enum Order {}
/// # fn cancel(order: TypedId<Order>) {}
/// # let (order, user) = (TypedId::<Order>::new(1), TypedId::<User>::new(1));
/// cancel(user);
/// ```
///
/// Nor converted in one step:
///
/// ```compile_fail,E0277
/// # use tickflake::TypedId;
/// # enum User {} enum Order {}
/// # fn cancel(order: TypedId<Order>) {}
/// # let (order, user) = (TypedId::<Order>::new(1), TypedId::<User>::new(1));
/// cancel(user.into());
/// ```
///
/// Nor compared:
///
/// ```compile_fail,E0308
/// # use tickflake::TypedId;
/// # enum User {} enum Order {}
/// # let (order, user) = (TypedId::<Order>::new(1), TypedId::<User>::new(1));
/// assert!(order == user);
/// ```
#[cfg_attr(
    feature = "diesel2",
    derive(diesel::expression::AsExpression, diesel::deserialize::FromSqlRow)
)]
#[cfg_attr(feature = "diesel2", diesel(sql_type = diesel::sql_types::BigInt))]
#[repr(transparent)]
pub struct TypedId<T> {
    pub(crate) id: Id,
    /// `fn() -> T` and not `T`, so that the ID is `Send` and `Sync` whatever `T` is.
    of: PhantomData<fn() -> T>,
}

impl<T> TypedId<T> {
    /// Wraps a number.
    #[inline]
    pub const fn new(raw: u64) -> TypedId<T> {
        TypedId { id: Id::new(raw), of: PhantomData }
    }

    /// The number.
    #[inline]
    pub const fn get(self) -> u64 {
        self.id.get()
    }

    /// The same ID without its type, as a [`Layout`](crate::Layout) or a route takes it.
    #[inline]
    pub const fn untyped(self) -> Id {
        self.id
    }

    /// The big-endian bytes, which sort as the IDs do.
    #[inline]
    pub const fn to_be_bytes(self) -> [u8; 8] {
        self.id.to_be_bytes()
    }

    /// Reads what [`to_be_bytes`](TypedId::to_be_bytes) wrote.
    #[inline]
    pub const fn from_be_bytes(bytes: [u8; 8]) -> TypedId<T> {
        TypedId::new(u64::from_be_bytes(bytes))
    }

    /// Writes the ID as text, without allocating.
    #[inline]
    pub fn encode(self, encoding: Encoding) -> Encoded {
        self.id.encode(encoding)
    }

    /// Reads what [`encode`](TypedId::encode) wrote.
    ///
    /// # Errors
    ///
    /// As for [`Id::parse`], and if the top bit is set, which it never is in an ID from a generator.
    pub fn parse(text: &str, encoding: Encoding) -> Result<TypedId<T>, Error> {
        Id::parse(text, encoding)?.fit_signed().map(TypedId::from)
    }
}

impl<T> From<Id> for TypedId<T> {
    #[inline]
    fn from(id: Id) -> TypedId<T> {
        TypedId::new(id.get())
    }
}

impl<T> From<TypedId<T>> for Id {
    #[inline]
    fn from(typed: TypedId<T>) -> Id {
        typed.id
    }
}

impl<T> From<u64> for TypedId<T> {
    #[inline]
    fn from(raw: u64) -> TypedId<T> {
        TypedId::new(raw)
    }
}

impl<T> From<TypedId<T>> for u64 {
    #[inline]
    fn from(typed: TypedId<T>) -> u64 {
        typed.get()
    }
}

/// Fails for a negative number.
impl<T> TryFrom<i64> for TypedId<T> {
    type Error = Error;

    #[inline]
    fn try_from(signed: i64) -> Result<TypedId<T>, Error> {
        Id::try_from(signed).map(TypedId::from)
    }
}

/// Fails if the top bit is set, which it never is in an ID from a generator.
impl<T> TryFrom<TypedId<T>> for i64 {
    type Error = Error;

    #[inline]
    fn try_from(typed: TypedId<T>) -> Result<i64, Error> {
        typed.id.try_into()
    }
}

impl<T> FromStr for TypedId<T> {
    type Err = Error;

    fn from_str(text: &str) -> Result<TypedId<T>, Error> {
        TypedId::parse(text, Encoding::Decimal)
    }
}

impl<T> fmt::Display for TypedId<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.id.fmt(f)
    }
}

impl<T> fmt::LowerHex for TypedId<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.id.fmt(f)
    }
}

impl<T> fmt::UpperHex for TypedId<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.id.fmt(f)
    }
}

// The rest are written out, since deriving them would require `T` to implement them too.

impl<T> fmt::Debug for TypedId<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "TypedId<{}>({})", any::type_name::<T>(), self.id)
    }
}

impl<T> Clone for TypedId<T> {
    fn clone(&self) -> TypedId<T> {
        *self
    }
}

impl<T> Copy for TypedId<T> {}

impl<T> Default for TypedId<T> {
    fn default() -> TypedId<T> {
        Id::default().into()
    }
}

impl<T> PartialEq for TypedId<T> {
    fn eq(&self, other: &TypedId<T>) -> bool {
        self.id == other.id
    }
}

impl<T> Eq for TypedId<T> {}

impl<T> PartialOrd for TypedId<T> {
    fn partial_cmp(&self, other: &TypedId<T>) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> Ord for TypedId<T> {
    fn cmp(&self, other: &TypedId<T>) -> Ordering {
        self.id.cmp(&other.id)
    }
}

impl<T> Hash for TypedId<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id.hash(state);
    }
}
