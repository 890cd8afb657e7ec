//! The text of a public ID: a prefix, `_`, and a 128-bit block in base62.

use std::{
    fmt,
    hash::{Hash, Hasher},
    marker::PhantomData,
    ops::Deref,
    str::FromStr,
};

use crate::{
    error::{Error, Quoted, err},
    id::BASE62,
};

pub(super) const MAX_PREFIX_LEN: usize = 32;

/// 62^21 < 2^128 < 62^22.
const DIGITS: usize = 22;

/// Ten digits are the most that fit a `u64`, whose arithmetic is faster than a `u128`'s.
const TEN_DIGITS: u128 = 62u128.pow(10);

/// Each byte's value as a digit, or `u8::MAX`. It is a table because the digits are random, so
/// branches on them would be mispredicted.
const VALUES: [u8; 256] = {
    let (mut values, mut digit) = ([u8::MAX; 256], 0);
    while digit < BASE62.len() {
        values[BASE62[digit] as usize] = digit as u8;
        digit += 1;
    }
    values
};

/// Gives the public IDs of a type their prefix, such as `ord` in `ord_1j2Jbk67NIJzGQazQjlsHX`.
///
/// ```
/// # use tickflake::public_id::{Prefix, PublicId};
/// # enum Order {}
/// impl Prefix for Order {
///     const PREFIX: &str = "ord";
/// }
/// # "".parse::<PublicId<Order>>().unwrap_err();
/// ```
///
/// A program that uses an invalid prefix does not build:
///
/// ```compile_fail,E0080
/// # use tickflake::public_id::{Prefix, PublicId};
/// # enum Order {}
/// impl Prefix for Order {
///     const PREFIX: &str = "Ord_";
/// }
/// # "".parse::<PublicId<Order>>().unwrap_err();
/// ```
pub trait Prefix {
    /// 1 to 32 characters of `a-z`, `0-9` and `_`, with no `_` at either end. Give each type its own,
    /// and never change it.
    const PREFIX: &'static str;
}

/// The text of a public ID, on the stack. It dereferences to `str`.
///
/// Where `T` has a [`Prefix`], it can be parsed and deserialized without the keys, so it can stand
/// in a request's path, query or body. That checks its shape only: whether it is genuine shows when
/// it is [revealed](super::TypedCodec::reveal).
///
/// A web framework answers text of the wrong shape by itself, usually with 400. To answer all bad
/// public IDs alike, take a `String` and parse it in the handler.
pub struct PublicId<T = ()> {
    bytes: [u8; MAX_PREFIX_LEN + 1 + DIGITS],
    /// The text ends where the array does, so that the digits have a fixed place.
    start: u8,
    of: PhantomData<fn() -> T>,
}

impl<T> PublicId<T> {
    /// The text.
    #[inline]
    pub fn as_str(&self) -> &str {
        // The prefix and the digits are ASCII, so this cannot fail.
        str::from_utf8(&self.bytes[usize::from(self.start)..]).unwrap_or_default()
    }

    /// The text for a valid `prefix` and the block 0.
    pub(super) fn blank(prefix: &str) -> PublicId<T> {
        let (mut bytes, start) = ([b'0'; _], MAX_PREFIX_LEN - prefix.len());
        bytes[start..MAX_PREFIX_LEN].copy_from_slice(prefix.as_bytes());
        bytes[MAX_PREFIX_LEN] = b'_';
        PublicId { bytes, start: start as u8, of: PhantomData }
    }

    /// The prefix, without the `_`.
    #[inline]
    pub(super) fn prefix(&self) -> &[u8] {
        &self.bytes[usize::from(self.start)..MAX_PREFIX_LEN]
    }

    #[inline]
    pub(super) fn with_block(mut self, block: u128) -> PublicId<T> {
        let (rest, low) = (block / TEN_DIGITS, block % TEN_DIGITS);
        let digits = &mut self.bytes[MAX_PREFIX_LEN + 1..];
        write_digits(&mut digits[..2], (rest / TEN_DIGITS) as u32);
        write_ten_digits(&mut digits[2..12], (rest % TEN_DIGITS) as u64);
        write_ten_digits(&mut digits[12..], low as u64);
        self
    }

    #[inline]
    pub(super) fn cast<U>(self) -> PublicId<U> {
        PublicId { bytes: self.bytes, start: self.start, of: PhantomData }
    }
}

/// `T`'s prefix, checked when the program is built.
pub(super) fn prefix_of<T: Prefix>() -> &'static str {
    const { assert!(is_prefix(T::PREFIX), "a prefix is 1 to 32 of a-z, 0-9 and inner _") };
    T::PREFIX
}

/// A `_` inside a prefix is unambiguous, since the digits have none and their number is fixed.
pub(super) const fn is_prefix(prefix: &str) -> bool {
    let mut rest = prefix.as_bytes();
    while let [b'a'..=b'z' | b'0'..=b'9' | b'_', tail @ ..] = rest {
        rest = tail;
    }
    rest.is_empty()
        && !matches!(prefix.as_bytes(), [b'_', ..] | [.., b'_'])
        && matches!(prefix.len(), 1..=MAX_PREFIX_LEN)
}

/// The 128-bit block that `text` encodes after `prefix`. No two texts give the same block.
#[inline]
pub(super) fn block(text: &str, prefix: &[u8]) -> Option<u128> {
    let digits = text.as_bytes().strip_prefix(prefix)?.strip_prefix(b"_")?;
    let digits: &[u8; DIGITS] = digits.try_into().ok()?;
    let rest = read_digits(&digits[..2])? * TEN_DIGITS + read_digits(&digits[2..12])?;
    rest.checked_mul(TEN_DIGITS)?.checked_add(read_digits(&digits[12..])?)
}

/// The one error for every text that is not a public ID, whatever is wrong with it.
#[cold]
pub(super) fn refuse(text: &str, prefix: &[u8]) -> Error {
    let (text, prefix) = (Quoted(text), prefix.escape_ascii());
    err!(InvalidInput, "{text} is not a valid public ID for the prefix {prefix}")
}

/// Writes two halves of five digits. Their divisions are 32-bit, and the CPU can overlap them.
#[inline]
fn write_ten_digits(digits: &mut [u8], value: u64) {
    const FIVE_DIGITS: u64 = 62u64.pow(5);
    write_digits(&mut digits[..5], (value / FIVE_DIGITS) as u32);
    write_digits(&mut digits[5..], (value % FIVE_DIGITS) as u32);
}

#[inline]
fn write_digits(digits: &mut [u8], mut value: u32) {
    for digit in digits.iter_mut().rev() {
        *digit = BASE62[(value % 62) as usize];
        value /= 62;
    }
}

/// Reads up to ten digits.
#[inline]
fn read_digits(digits: &[u8]) -> Option<u128> {
    let append = |value: u64, &byte: &u8| match VALUES[usize::from(byte)] {
        u8::MAX => None,
        digit => Some(value * 62 + u64::from(digit)),
    };
    digits.iter().try_fold(0, append).map(u128::from)
}

impl<T: Prefix> FromStr for PublicId<T> {
    type Err = Error;

    fn from_str(text: &str) -> Result<PublicId<T>, Error> {
        let mut public = PublicId::blank(prefix_of::<T>());
        block(text, public.prefix()).ok_or_else(|| refuse(text, public.prefix()))?;
        public.bytes[usize::from(public.start)..].copy_from_slice(text.as_bytes());
        Ok(public)
    }
}

impl<T> Deref for PublicId<T> {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        self.as_str()
    }
}

impl<T> AsRef<str> for PublicId<T> {
    fn as_ref(&self) -> &str {
        self.as_str()
    }
}

impl<T> fmt::Display for PublicId<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

// The rest are written out, since deriving them would require `T` to implement them too.

impl<T> fmt::Debug for PublicId<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.as_str(), f)
    }
}

impl<T> Clone for PublicId<T> {
    fn clone(&self) -> PublicId<T> {
        *self
    }
}

impl<T> Copy for PublicId<T> {}

/// Compares the texts. One ID has a different text under each key, so to tell whether two stand for
/// the same ID, reveal them first.
impl<T> PartialEq for PublicId<T> {
    fn eq(&self, other: &PublicId<T>) -> bool {
        self.as_str() == other.as_str()
    }
}

impl<T> Eq for PublicId<T> {}

impl<T> Hash for PublicId<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_str().hash(state);
    }
}
