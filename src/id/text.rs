//! The text forms of an ID.

use std::{fmt, ops::Deref, str::FromStr};

use super::Id;
use crate::error::{Error, Quoted, err};

/// A way to write an [`Id`] as text.
///
/// All but decimal have a fixed width, and sort bytewise as the numbers do.
///
/// ```
/// use tickflake::{Encoding, Id};
///
/// let id = Id::new(809402089079287825);
/// assert_eq!(id.encode(Encoding::Base32).as_str(), "0PEWJX5G0FC0H");
/// assert_eq!(Id::parse("0pewjx5g0fc0h", Encoding::Base32)?, id);
/// # Ok::<(), tickflake::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Encoding {
    /// Up to 20 digits, as `Display` writes them.
    #[default]
    Decimal,
    /// 16 characters of `0-9a-f`. Read in either case, with or without `0x` and leading zeros.
    Hex,
    /// 13 characters of Crockford's base32, as TSID writes them. Read in either case, with `I`
    /// and `L` for `1`, `O` for `0`, and hyphens between the digits.
    Base32,
    /// 11 characters of `0-9A-Za-z`. Read with or without leading zeros.
    Base62,
}

const HEX: &[u8; 16] = b"0123456789abcdef";
const BASE32: &[u8; 32] = b"0123456789ABCDEFGHJKMNPQRSTVWXYZ";
pub(crate) const BASE62: &[u8; 62] =
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

/// The length of the longest form: `u64::MAX` in decimal.
const MAX_LEN: usize = 20;

impl Encoding {
    const ALL: [Encoding; 4] =
        [Encoding::Decimal, Encoding::Hex, Encoding::Base32, Encoding::Base62];

    /// The name, the radix, and the length of the highest ID.
    #[inline]
    const fn traits(self) -> (&'static str, u64, usize) {
        match self {
            Encoding::Decimal => ("decimal", 10, MAX_LEN),
            Encoding::Hex => ("hex", 16, 16),
            Encoding::Base32 => ("base32", 32, 13),
            Encoding::Base62 => ("base62", 62, 11),
        }
    }

    /// The value of `byte` as a digit, or [`INVALID_DIGIT`].
    #[inline]
    fn get_digit_value(self, byte: u8) -> u8 {
        const TABLES: &[[u8; 256]; 4] = &[
            build_digit_table(b"0123456789"),
            build_digit_table(HEX),
            build_digit_table(BASE32),
            build_digit_table(BASE62),
        ];
        TABLES[self as usize][usize::from(byte)]
    }

    /// Reads `text` if it has exactly the form that `encode` writes, in any accepted letter case.
    #[inline]
    fn parse_fixed_width<const WIDTH: usize>(self, text: &str) -> Option<Id> {
        let (_, radix, _) = self.traits();
        let digits = <&[u8; WIDTH]>::try_from(text.as_bytes()).ok()?;
        let digits = digits.map(|byte| self.get_digit_value(byte));
        if digits.iter().fold(0, |bits, digit| bits | digit) == INVALID_DIGIT {
            return None;
        }
        // In every fixed-width form, only the last digit can overflow 64 bits.
        let (&last, leading) = digits.split_last()?;
        let value = leading.iter().fold(0, |value, &digit| value * radix + u64::from(digit));
        value.checked_mul(radix)?.checked_add(last.into()).map(Id)
    }
}

/// All bits are set, so a bitwise OR of digit values equals it only if one of them is invalid.
const INVALID_DIGIT: u8 = u8::MAX;

/// Maps each byte to its index in `alphabet`. A letter that is missing from `alphabet` has the value
/// of its other case.
const fn build_digit_table(alphabet: &[u8]) -> [u8; 256] {
    let (mut table, mut index) = ([INVALID_DIGIT; 256], 0);
    while index < alphabet.len() {
        let byte = alphabet[index];
        table[byte as usize] = index as u8;
        let other_case = (byte ^ 0x20) as usize;
        if byte.is_ascii_alphabetic() && table[other_case] == INVALID_DIGIT {
            table[other_case] = index as u8;
        }
        index += 1;
    }
    // Crockford's base32 reads these letters as the digits that they resemble.
    if alphabet.len() == BASE32.len() {
        [table[b'O' as usize], table[b'o' as usize]] = [0; 2];
        [table[b'I' as usize], table[b'i' as usize]] = [1; 2];
        [table[b'L' as usize], table[b'l' as usize]] = [1; 2];
    }
    table
}

/// Writes `decimal`, `hex`, `base32` or `base62`.
impl fmt::Display for Encoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.traits().0)
    }
}

/// Reads what `Display` writes, in any letter case.
impl FromStr for Encoding {
    type Err = Error;

    fn from_str(name: &str) -> Result<Encoding, Error> {
        let is_named = |encoding: &Encoding| encoding.traits().0.eq_ignore_ascii_case(name.trim());
        Encoding::ALL.into_iter().find(is_named).ok_or_else(|| {
            let name = Quoted(name);
            err!(InvalidConfig, "{name} is not an encoding: use decimal, hex, base32 or base62")
        })
    }
}

/// The text of an ID, on the stack. It dereferences to `str`; see [`Encoding`] for an example.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Encoded {
    /// Padded with `0` before `start`, so that equal texts are equal values.
    digits: [u8; MAX_LEN],
    start: u8,
}

impl Encoded {
    /// The radix is a constant so that the divisions become multiplications.
    #[inline]
    fn fixed<const RADIX: usize>(mut value: u64, alphabet: &[u8; RADIX], width: usize) -> Encoded {
        let (mut digits, start) = ([b'0'; MAX_LEN], MAX_LEN - width);
        for digit in digits[start..].iter_mut().rev() {
            *digit = alphabet[(value % RADIX as u64) as usize];
            value /= RADIX as u64;
        }
        Encoded { digits, start: start as u8 }
    }

    /// Decimal is the most used form, so it is written eight digits at a time.
    #[inline]
    fn decimal(value: u64) -> Encoded {
        const EIGHT: u64 = 100_000_000;
        let mut digits = [0; MAX_LEN];
        digits[..4].copy_from_slice(&eight_digits(value / EIGHT / EIGHT)[4..]);
        digits[4..12].copy_from_slice(&eight_digits(value / EIGHT % EIGHT));
        digits[12..].copy_from_slice(&eight_digits(value % EIGHT));
        Encoded { digits, start: (MAX_LEN - 1) as u8 - value.max(1).ilog10() as u8 }
    }

    /// The text.
    #[inline]
    pub fn as_str(&self) -> &str {
        // Every alphabet is ASCII, so this cannot fail.
        str::from_utf8(self.as_bytes()).unwrap_or_default()
    }

    /// The text's bytes.
    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        &self.digits[usize::from(self.start)..]
    }
}

impl Deref for Encoded {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        self.as_str()
    }
}

impl AsRef<str> for Encoded {
    fn as_ref(&self) -> &str {
        self.as_str()
    }
}

impl fmt::Display for Encoded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Debug for Encoded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.as_str(), f)
    }
}

impl Id {
    /// Writes the ID as text, without allocating.
    #[inline]
    pub fn encode(self, encoding: Encoding) -> Encoded {
        let (_, _, width) = encoding.traits();
        match encoding {
            Encoding::Decimal => Encoded::decimal(self.0),
            Encoding::Hex => Encoded::fixed(self.0, HEX, width),
            Encoding::Base32 => Encoded::fixed(self.0, BASE32, width),
            Encoding::Base62 => Encoded::fixed(self.0, BASE62, width),
        }
    }

    /// Reads what [`encode`](Id::encode) wrote.
    ///
    /// # Errors
    ///
    /// If the text has a wrong length or a character that the encoding does not use, or its value
    /// exceeds 64 bits.
    #[inline]
    pub fn parse(text: &str, encoding: Encoding) -> Result<Id, Error> {
        let canonical = match encoding {
            // The standard parser would also take a `+`, and any number of leading zeros.
            Encoding::Decimal if text.len() > MAX_LEN || text.starts_with('+') => None,
            Encoding::Decimal => text.parse().ok().map(Id),
            Encoding::Hex => encoding.parse_fixed_width::<16>(text),
            Encoding::Base32 => encoding.parse_fixed_width::<13>(text),
            Encoding::Base62 => encoding.parse_fixed_width::<11>(text),
        };
        canonical.map_or_else(|| Id::parse_any_form(text, encoding), Ok)
    }

    /// Reads the forms with a prefix, hyphens or fewer digits, and explains why other text is invalid.
    fn parse_any_form(text: &str, encoding: Encoding) -> Result<Id, Error> {
        let refuse = |why: fmt::Arguments<'_>| {
            err!(InvalidInput, "{} is not a {encoding} ID: {why}", Quoted(text))
        };
        let (_, radix, width) = encoding.traits();
        let digits = match (encoding, text.split_at_checked(2)) {
            (Encoding::Hex, Some(("0x" | "0X", digits))) => digits,
            _ => text,
        };

        // Crockford's base32 lets a single hyphen stand between any two digits.
        let has_groups = encoding == Encoding::Base32
            && digits.len() < 2 * width
            && !digits.split('-').any(str::is_empty);
        let mut digits = digits.chars().filter(|&c| !(has_groups && c == '-'));

        let (mut value, mut len) = (Some(0u64), 0);
        for c in digits.by_ref().take(width) {
            let digit =
                u8::try_from(c).map_or(INVALID_DIGIT, |byte| encoding.get_digit_value(byte));
            if digit == INVALID_DIGIT {
                return Err(if is_scientific(text) {
                    refuse(format_args!(
                        "its digits were lost to scientific notation; export the column as text"
                    ))
                } else {
                    refuse(format_args!("{c:?} is not a {encoding} digit"))
                });
            }
            value = value.and_then(|value| value.checked_mul(radix)?.checked_add(digit.into()));
            len += 1;
        }

        match len {
            0 => Err(refuse(format_args!("it has no digits"))),
            _ if digits.next().is_some() => {
                Err(refuse(format_args!("the limit is {width} digits")))
            }
            len if len < width && encoding == Encoding::Base32 => {
                Err(refuse(format_args!("it has {len} digits, not {width}")))
            }
            _ => value.map(Id).ok_or_else(|| {
                refuse(format_args!("the highest is {}", Id(u64::MAX).encode(encoding)))
            }),
        }
    }
}

/// The eight digits of a number below 10^8. One `u64` is treated as several lanes, and each step
/// splits all of them at once: into two lanes of four digits, then four of two, then eight of one.
#[inline]
fn eight_digits(value: u64) -> [u8; 8] {
    let fours = (value / 10_000) | ((value % 10_000) << 32);
    // 10486 / 2^20 divides by 100 exactly below 10,000, as 103 / 2^10 does by 10 below 100.
    let high = ((fours * 10_486) >> 20) & 0x0000_007f_0000_007f;
    let twos = high | ((fours - high * 100) << 16);
    let high = ((twos * 103) >> 10) & 0x000f_000f_000f_000f;
    let ones = high | ((twos - high * 10) << 8);
    (ones | u64::from_le_bytes([b'0'; 8])).to_le_bytes()
}

/// Whether `text` is how a spreadsheet shows a long number, such as `1.83E+18` or `1,83E+18`.
fn is_scientific(text: &str) -> bool {
    text.len() <= 2 * MAX_LEN
        && text.contains(['e', 'E'])
        && text.replace(',', ".").parse::<f64>().is_ok()
}
