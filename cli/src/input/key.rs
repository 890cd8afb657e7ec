//! Reading a value as a key, for `route` and `next`.

use tickflake::{Id, route};

use super::{Link, Values, refusal};
use crate::{console::Quoted, failure::Failure};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Hash {
    /// The key's bytes, exactly as given
    Text,
    /// An integer's eight little-endian bytes
    Number,
}

/// How the input must be read for keys that are hashed in this way.
pub(crate) fn values(hash: Option<Hash>) -> Values {
    if hash == Some(Hash::Text) { Values::Verbatim } else { Values::Pasted }
}

pub(crate) fn parse(text: &str, hash: Option<Hash>) -> Result<u64, Failure> {
    match hash {
        None => number(text),
        Some(Hash::Number) => Ok(route::key(&number(text)?.to_le_bytes())),
        Some(Hash::Text) if text.contains('\n') => {
            Err(Failure::Other(format!("{} is more than one line", Quoted(text))))
        }
        Some(Hash::Text) => Ok(route::key(text.as_bytes())),
    }
}

/// Reads a number, or a link or a mention that holds one.
pub(crate) fn id(text: &str) -> Result<Id, tickflake::Error> {
    text.parse().or_else(|error| Link::parse(text).ok_or(error)?.id.parse())
}

fn number(text: &str) -> Result<u64, Failure> {
    match id(text) {
        Ok(id) => Ok(id.get()),
        Err(error) if is_numeric(text) => Err(refusal(text, error)),
        Err(_) => Err(Failure::Other(format!(
            "{} is not an integer; to take keys as text, add --hash",
            Quoted(text)
        ))),
    }
}

/// Whether `text` is some kind of number, such as `-1` or `1.83E+18`. For those, the ID parser has
/// the more helpful error.
pub(crate) fn is_numeric(text: &str) -> bool {
    text.ends_with(|c: char| c.is_ascii_digit()) && text.replace(',', ".").parse::<f64>().is_ok()
}
