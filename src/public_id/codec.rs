//! From an ID to its public form, and back.

use std::{fmt, marker::PhantomData};

use sha2::{Digest, Sha256};

use super::{
    Keys, Prefix, PublicId,
    text::{self, MAX_PREFIX_LEN, prefix_of},
};
use crate::{
    error::{Error, Quoted, err},
    id::{Id, TypedId},
};

/// Conceals and reveals the IDs of one prefix. Neither allocates, except for an error.
///
/// ```
/// use tickflake::{Id, public_id::Codec};
///
/// let orders = Codec::new("ord", &"000102030405060708090a0b0c0d0e0f".parse()?)?;
/// let id = Id::new(809402089079287825);
/// assert_eq!(orders.conceal(id).as_str(), "ord_1j2Jbk67NIJzGQazQjlsHX");
/// assert_eq!(orders.reveal("ord_1j2Jbk67NIJzGQazQjlsHX")?, id);
/// assert!(orders.reveal("ord_1j2Jbk67NIJzGQazQjlsHY").is_err());
/// # Ok::<(), tickflake::Error>(())
/// ```
#[derive(Clone)]
pub struct Codec {
    keys: Keys,
    /// The prefix, and zeros where the digits go.
    blank: PublicId,
    /// A hash of the prefix, which is the low half of every plaintext. A forged block decrypts to
    /// it with a chance of 1 in 2^64.
    check: u64,
}

impl Codec {
    /// A codec for `prefix`, which says what kind of thing the IDs stand for.
    ///
    /// # Errors
    ///
    /// If the prefix is not 1 to 32 characters of `a-z`, `0-9` and `_`, or has `_` at either end.
    pub fn new(prefix: &str, keys: &Keys) -> Result<Codec, Error> {
        if !text::is_prefix(prefix) {
            let prefix = Quoted(prefix);
            return Err(err!(
                InvalidConfig,
                "{prefix} is not a prefix: use 1 to {MAX_PREFIX_LEN} of a-z, 0-9 and _, with no _ at \
                 either end"
            ));
        }
        Ok(Codec::with_valid(prefix, keys))
    }

    fn with_valid(prefix: &str, keys: &Keys) -> Codec {
        let [a, b, c, d, e, f, g, h, ..] = Sha256::digest(prefix).0;
        let check = u64::from_be_bytes([a, b, c, d, e, f, g, h]);
        Codec { keys: keys.clone(), blank: PublicId::blank(prefix), check }
    }

    /// The public form of `id` under the first key. It is the same every time.
    #[inline]
    pub fn conceal(&self, id: Id) -> PublicId {
        let plain = u128::from(id.get()) << 64 | u128::from(self.check);
        self.blank.with_block(self.keys.encrypt(plain))
    }

    /// The ID that `text` stands for under any of the keys.
    ///
    /// # Errors
    ///
    /// If a character was changed, the prefix differs or the key is unknown. The error does not say
    /// which.
    #[inline]
    pub fn reveal(&self, text: &str) -> Result<Id, Error> {
        let prefix = self.blank.prefix();
        let plain = text::block(text, prefix)
            .and_then(|secret| self.keys.decrypt(secret).find(|&plain| plain as u64 == self.check));
        plain.map(|plain| Id::new((plain >> 64) as u64)).ok_or_else(|| text::refuse(text, prefix))
    }
}

impl fmt::Debug for Codec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = String::from_utf8_lossy(self.blank.prefix());
        f.debug_struct("Codec").field("prefix", &prefix).field("keys", &self.keys).finish()
    }
}

/// A [`Codec`] for the typed IDs of a `T`, with `T`'s [`Prefix`]. [The module](super) has an example.
///
/// It takes no other type's IDs:
///
/// ```compile_fail,E0308
/// # use tickflake::{TypedId, public_id::{Keys, Prefix, TypedCodec}};
/// # enum User {} enum Order {}
/// # impl Prefix for Order { const PREFIX: &str = "ord"; }
/// # let keys = Keys::new([[7; 16]]).unwrap();
/// TypedCodec::<Order>::new(&keys).conceal(TypedId::<User>::new(1));
/// ```
/// ```
/// # use tickflake::{TypedId, public_id::{Keys, Prefix, TypedCodec}};
/// # enum User {} enum Order {}
/// # impl Prefix for Order { const PREFIX: &str = "ord"; }
/// # let keys = Keys::new([[7; 16]]).unwrap();
/// TypedCodec::<Order>::new(&keys).conceal(TypedId::<Order>::new(1));
/// ```
pub struct TypedCodec<T> {
    codec: Codec,
    of: PhantomData<fn() -> T>,
}

impl<T: Prefix> TypedCodec<T> {
    /// A codec with these keys. Make it once and keep it, since this hashes the prefix.
    pub fn new(keys: &Keys) -> TypedCodec<T> {
        TypedCodec { codec: Codec::with_valid(prefix_of::<T>(), keys), of: PhantomData }
    }

    /// The public form of `id` under the first key. It is the same every time.
    #[inline]
    pub fn conceal(&self, id: TypedId<T>) -> PublicId<T> {
        self.codec.conceal(id.untyped()).cast()
    }

    /// The ID that `public` stands for under any of the keys.
    ///
    /// # Errors
    ///
    /// As for [`Codec::reveal`].
    #[inline]
    pub fn reveal(&self, public: &PublicId<T>) -> Result<TypedId<T>, Error> {
        self.codec.reveal(public).map(TypedId::from)
    }
}

impl<T> Clone for TypedCodec<T> {
    fn clone(&self) -> TypedCodec<T> {
        TypedCodec { codec: self.codec.clone(), of: PhantomData }
    }
}

impl<T> fmt::Debug for TypedCodec<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TypedCodec").field(&self.codec).finish()
    }
}
