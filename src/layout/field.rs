//! One field of a layout.

use crate::error::{Error, ErrorKind};

/// A run of bits within a `u64`, narrower than the whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Bits {
    pub(crate) shift: u8,
    pub(crate) width: u8,
}

impl Bits {
    pub(crate) const NONE: Bits = Bits { shift: 0, width: 0 };

    #[inline]
    pub(crate) const fn count(self) -> u64 {
        1 << self.width
    }

    #[inline]
    pub(crate) const fn max(self) -> u64 {
        self.count() - 1
    }

    #[inline]
    pub(crate) const fn mask(self) -> u64 {
        self.place(self.max())
    }

    #[inline]
    pub(crate) const fn read(self, raw: u64) -> u64 {
        (raw >> self.shift) & self.max()
    }

    /// Moves `value`, which must fit, into position.
    #[inline]
    pub(crate) const fn place(self, value: u64) -> u64 {
        value << self.shift
    }

    /// Shifts the upper part of `value` to leave these bits empty.
    #[inline]
    pub(crate) const fn open_gap(self, value: u64) -> u64 {
        let below = self.place(1) - 1;
        ((value & !below) << self.width) | (value & below)
    }

    /// Takes these bits out of `value`, and shifts the upper part down.
    #[inline]
    pub(crate) const fn close_gap(self, value: u64) -> u64 {
        let below = self.place(1) - 1;
        ((value >> self.width) & !below) | (value & below)
    }

    /// Returns `value` if it fits, and otherwise an error that calls the field `name`.
    #[inline]
    pub(crate) fn check(self, name: &str, value: u64, kind: ErrorKind) -> Result<u64, Error> {
        if value <= self.max() {
            Ok(value)
        } else {
            Err(self.create_overflow_error(name, value, kind))
        }
    }

    #[cold]
    fn create_overflow_error(self, name: &str, value: u64, kind: ErrorKind) -> Error {
        let (width, max) = (self.width, self.max());
        Error::new(
            kind,
            format_args!("{name} {value} does not fit in {width} bits: the highest is {max}"),
        )
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Role {
    Time,
    Sequence,
    Gene,
    Node,
}

pub(super) const MAX_NAME_LEN: usize = 24;

/// The name is inline so that a `Layout` can be both a constant and `Copy`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Field {
    name: [u8; MAX_NAME_LEN],
    name_len: u8,
    pub(super) role: Role,
    pub(super) bits: Bits,
}

impl Field {
    pub(super) const UNUSED: Field = Field::new("", Bits::NONE);

    pub(super) const fn new(name: &str, bits: Bits) -> Field {
        let role = match name.as_bytes() {
            b"time" => Role::Time,
            b"sequence" => Role::Sequence,
            b"gene" => Role::Gene,
            _ => Role::Node,
        };
        let mut padded = [0; MAX_NAME_LEN];
        padded.split_at_mut(name.len()).0.copy_from_slice(name.as_bytes());
        Field { name: padded, name_len: name.len() as u8, role, bits }
    }

    /// Compares bytes, which avoids the UTF-8 validation in [`name`](Field::name).
    #[inline]
    pub(super) fn has_name(&self, name: &str) -> bool {
        self.name.get(..usize::from(self.name_len)) == Some(name.as_bytes())
    }

    pub(super) fn name(&self) -> &str {
        // The bytes are a whole `str`, so this cannot fail.
        str::from_utf8(&self.name[..usize::from(self.name_len)]).unwrap_or_default()
    }
}
