use std::{fmt, str::FromStr, sync::Arc};

use aes::{
    Aes128,
    cipher::{BlockCipherDecrypt, BlockCipherEncrypt, KeyInit},
};

use crate::error::{Error, err};

/// An invalid public ID is tried with every key, so this limits how long it takes to refuse one.
const MAX_KEYS: usize = 64;

/// The secret keys of public IDs. `conceal` uses the first, and `reveal` tries each in turn.
///
/// As text, each is 32 hex digits, with commas between. No key ever shows in `Debug` or an error.
///
/// ```
/// use tickflake::public_id::Keys;
///
/// let keys: Keys = "2b7e151628aed2a6abf7158809cf4f3c,000102030405060708090a0b0c0d0e0f".parse()?;
/// assert_eq!(format!("{keys:?}"), "Keys { count: 2, .. }");
/// # Ok::<(), tickflake::Error>(())
/// ```
#[derive(Clone)]
pub struct Keys {
    /// Never empty.
    ciphers: Arc<[Aes128]>,
}

impl Keys {
    /// Takes keys as bytes. The first is the one that `conceal` uses.
    ///
    /// # Errors
    ///
    /// If there is none, or more than 64.
    pub fn new(keys: impl IntoIterator<Item = [u8; 16]>) -> Result<Keys, Error> {
        let keys = keys.into_iter().take(MAX_KEYS + 1);
        let ciphers: Arc<[_]> = keys.map(|key| Aes128::new(&key.into())).collect();
        match ciphers.len() {
            0 => Err(err!(InvalidConfig, "there is no key: public IDs need at least one")),
            1..=MAX_KEYS => Ok(Keys { ciphers }),
            _ => Err(err!(InvalidConfig, "there are too many keys: the limit is {MAX_KEYS}")),
        }
    }

    #[inline]
    pub(super) fn encrypt(&self, plain: u128) -> u128 {
        let mut block = plain.to_be_bytes().into();
        self.ciphers[0].encrypt_block(&mut block);
        u128::from_be_bytes(block.into())
    }

    /// `secret` decrypted with each key in turn.
    #[inline]
    pub(super) fn decrypt(&self, secret: u128) -> impl Iterator<Item = u128> {
        self.ciphers.iter().map(move |cipher| {
            let mut block = secret.to_be_bytes().into();
            cipher.decrypt_block(&mut block);
            u128::from_be_bytes(block.into())
        })
    }
}

/// Reads hex in either letter case. Spaces around a key and a comma at the end do not matter.
impl FromStr for Keys {
    type Err = Error;

    fn from_str(text: &str) -> Result<Keys, Error> {
        let keys = text.trim().split_terminator(',').take(MAX_KEYS + 1).zip(1..);
        let keys = keys.map(|(hex, place)| parse_key(hex.trim(), place));
        Keys::new(keys.collect::<Result<Vec<_>, _>>()?)
    }
}

fn parse_key(hex: &str, place: usize) -> Result<[u8; 16], Error> {
    let refuse = |why: fmt::Arguments<'_>| {
        err!(InvalidConfig, "key {place} {why}: write 32 hex digits for each, with commas between")
    };
    if hex.len() != 32 {
        return Err(refuse(format_args!("is {} bytes long", hex.len())));
    }
    // `from_str_radix` would accept a leading `+`.
    let key = u128::from_str_radix(hex, 16).ok().filter(|_| !hex.starts_with('+'));
    key.map(u128::to_be_bytes).ok_or_else(|| refuse(format_args!("is not hex")))
}

impl fmt::Debug for Keys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Keys").field("count", &self.ciphers.len()).finish_non_exhaustive()
    }
}
