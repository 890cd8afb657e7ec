//! IDs that are safe to show, such as `ord_1j2Jbk67NIJzGQazQjlsHX`.
//!
//! An ID tells anyone its time, its node and roughly how many came before it. A public ID is the
//! same ID encrypted under your key, and tells nothing. Store the ID, and show the public one.
//!
//! It is **not access control**: whoever has a link can use it, so you must still check who is
//! asking.
//!
//! ```
//! use tickflake::TypedId;
//! use tickflake::public_id::{Keys, Prefix, PublicId, TypedCodec};
//!
//! enum Order {}
//! impl Prefix for Order {
//!     const PREFIX: &str = "ord";
//! }
//!
//! let keys: Keys = "000102030405060708090a0b0c0d0e0f".parse()?;
//! let orders = TypedCodec::<Order>::new(&keys);
//!
//! let id = TypedId::new(809402089079287825);
//! assert_eq!(orders.conceal(id).as_str(), "ord_1j2Jbk67NIJzGQazQjlsHX");
//!
//! let from_url: PublicId<Order> = "ord_1j2Jbk67NIJzGQazQjlsHX".parse()?;
//! assert_eq!(orders.reveal(&from_url)?, id);
//! # Ok::<(), tickflake::Error>(())
//! ```
//!
//! [`Codec`] does the same for a plain [`Id`](crate::Id), with a prefix that is chosen at run time.
//! `docs/protocols.md`, in this package, has the format and its test vectors.

mod codec;
mod keys;
mod text;

pub use codec::{Codec, TypedCodec};
pub use keys::Keys;
pub use text::{Prefix, PublicId};

#[cfg(all(doctest, feature = "serde"))]
#[doc = include_str!("../../docs/public-ids.md")]
struct PublicIdsPage;
