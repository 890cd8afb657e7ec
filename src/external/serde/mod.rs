//! Serde support, and adapters that choose another form for one field.
//!
//! | type | written as | read from |
//! |---|---|---|
//! | [`Id`], in JSON and other readable formats | a decimal string, as JavaScript rounds large numbers | a string or an integer, never a float |
//! | [`TypedId`], in those | the same | a string only |
//! | either, in binary formats | a `u64` | a `u64` |
//! | [`Layout`](crate::Layout) | its spec | a spec, or a preset's name |
//! | [`Regression`](crate::Regression) | `refuse` or `wait:5s` | the same, or `wait` |
//! | [`SequenceStart`](crate::SequenceStart), [`Encoding`] | its name | its name, in any letter case |
//!
//! Each adapter is for an `Id`, and has modules `option` for an `Option<Id>`, `typed` for a
//! `TypedId` and `typed::option`. A typed ID whose top bit is set is an error in every form.
//!
//! ```
//! use tickflake::{Id, TypedId};
//!
//! #[derive(serde::Serialize, serde::Deserialize)]
//! struct Order {
//!     id: Id,
//!     #[serde(with = "tickflake::serde::number::typed")]
//!     first: TypedId<Order>,
//!     #[serde(with = "tickflake::serde::base32::option", default)]
//!     coupon: Option<Id>,
//! }
//!
//! let order = Order { id: Id::new(8), first: TypedId::new(7), coupon: Some(Id::new(32)) };
//! let json = serde_json::to_string(&order)?;
//! assert_eq!(json, r#"{"id":"8","first":7,"coupon":"0000000000010"}"#);
//! # Ok::<(), serde_json::Error>(())
//! ```

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

mod impls;

use crate::{
    external::serde::impls::{STRICT, Text},
    id::{Encoding, Id, TypedId},
};

/// Defines an adapter's two functions and its modules, from a text encoding, or from how it writes
/// and reads an `Id`.
macro_rules! adapter {
    ($encoding:ident, $expecting:literal) => {
        adapter!(|id, to| to.serialize_str(&id.encode(Encoding::$encoding)), |from| {
            let parse = |text: &str| Id::parse(text, Encoding::$encoding);
            from.deserialize_str(Text { expecting: $expecting, parse })
        });
    };
    (|$id:ident, $to:ident| $write:expr, |$from:ident| $read:expr $(,)?) => {
        use super::*;

        functions!([] Id, |$id, $to| $write, |$from| $read);
        option!(Id);

        /// The same, for a [`TypedId`].
        pub mod typed {
            use super::*;

            functions!(
                [T] TypedId<T>,
                |id, to| {
                    super::serialize(&id.untyped().fit_signed().map_err(ser::Error::custom)?, to)
                },
                |from| {
                    let id = super::deserialize(from)?;
                    Ok(id.fit_signed().map_err(de::Error::custom)?.into())
                }
            );
            option!(TypedId<T>);
        }
    };
}

/// Defines the two functions that `#[serde(with)]` calls. The brackets hold a type parameter, if any.
macro_rules! functions {
    ([$($T:ident)?] $field:ty, |$id:ident, $to:ident| $write:expr, |$from:ident| $read:expr) => {
        /// Writes the field.
        ///
        /// # Errors
        ///
        /// If the serializer fails, or the ID could not be read back in this form.
        pub fn serialize<S: Serializer, $($T)?>($id: &$field, $to: S) -> Result<S::Ok, S::Error> {
            $write
        }

        /// Reads the field.
        ///
        /// # Errors
        ///
        /// If it holds something that is not an ID in this form.
        pub fn deserialize<'de, D: Deserializer<'de>, $($T)?>($from: D) -> Result<$field, D::Error> {
            $read
        }
    };
}

/// Defines `option` in a module, from that module's two functions.
macro_rules! option {
    ($id:ident $(<$T:ident>)?) => {
        /// The same, for an `Option`. Add `#[serde(default)]` if the field may be missing.
        pub mod option {
            use super::*;

            struct Adapted $(<$T>)? ($id $(<$T>)?);

            impl $(<$T>)? Serialize for Adapted $(<$T>)? {
                fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                    super::serialize(&self.0, serializer)
                }
            }

            impl<'de, $($T)?> Deserialize<'de> for Adapted $(<$T>)? {
                fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                    super::deserialize(deserializer).map(Adapted)
                }
            }

            functions!(
                [$($T)?] Option<$id $(<$T>)?>,
                |id, to| id.map(Adapted).serialize(to),
                |from| Ok(Option::deserialize(from)?.map(|Adapted(id)| id))
            );
        }
    };
}

/// An ID as a decimal string in every format, for input from clients.
///
/// It refuses a number, which JavaScript may have rounded, and an ID that a `BIGINT` cannot hold.
pub mod string {
    adapter!(
        |id, to| {
            let id = id.fit_signed().map_err(ser::Error::custom)?;
            to.serialize_str(&id.encode(Encoding::Decimal))
        },
        |from| from.deserialize_str(STRICT),
    );
}

/// An ID as a number in every format. JavaScript reads it exactly only in a 53-bit layout.
///
/// It is read from a number or a decimal string, but not from a float.
pub mod number {
    adapter!(|id, to| to.serialize_u64(id.get()), |from| Id::deserialize(from));
}

/// An ID as 16 characters of [hex](Encoding::Hex) in every format.
pub mod hex {
    adapter!(Hex, "an ID, as 16 characters of hex");
}

/// An ID as 13 characters of [base32](Encoding::Base32) in every format.
pub mod base32 {
    adapter!(Base32, "an ID, as 13 characters of base32");
}

/// An ID as 11 characters of [base62](Encoding::Base62) in every format.
pub mod base62 {
    adapter!(Base62, "an ID, as 11 characters of base62");
}

#[cfg(all(doctest, feature = "sqlx09-postgres", feature = "tokio"))]
#[doc = include_str!("../../../docs/integrations.md")]
struct IntegrationsPage;
