//! The text of the records. Each store puts its format's version in front.

use std::fmt;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use xxhash_rust::xxh3::xxh3_128;

use crate::error::{Error, err};

/// The record that marks a pool as separate.
pub(in crate::stores) const SEPARATE: &str = "separate";

/// An escaped name is cut here, to keep the record within a backend's 1,024 bytes.
const MAX_NAME_LEN: usize = 600;

/// The record that names the main pool.
#[derive(Debug, PartialEq, Eq)]
pub(in crate::stores) struct Main {
    escaped: String,
    /// Whether the pool has granted a lease. Until then, the holders of a pool that the store has
    /// lost can take the place back.
    pub(super) is_settled: bool,
}

impl Main {
    pub(in crate::stores) fn new(pool: &str, is_settled: bool) -> Main {
        const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
        let mut escaped = utf8_percent_encode(pool, ESCAPED).to_string();
        if escaped.len() > MAX_NAME_LEN {
            escaped = format!("{}~{:032x}", &escaped[..MAX_NAME_LEN], xxh3_128(pool.as_bytes()));
        }
        Main { escaped, is_settled }
    }

    pub(super) fn parse(text: &str) -> Result<Main, Error> {
        let (escaped, is_settled) = match text.strip_prefix("main=").and_then(|t| t.split_once(' '))
        {
            Some((name, "state=settled")) => (name.to_owned(), true),
            Some((name, "state=new")) => (name.to_owned(), false),
            _ => return Err(damaged()),
        };
        Ok(Main { escaped, is_settled })
    }

    pub(super) fn is(&self, pool: &str) -> bool {
        self.escaped == Main::new(pool, self.is_settled).escaped
    }

    /// The pool's name, for a message. A very long one has lost its end.
    pub(super) fn name(&self) -> String {
        percent_decode_str(&self.escaped).decode_utf8_lossy().into_owned()
    }
}

impl fmt::Display for Main {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "main={} state={}", self.escaped, if self.is_settled { "settled" } else { "new" })
    }
}

pub(in crate::stores) fn damaged() -> Error {
    err!(
        StoreDamaged,
        "the record of the store's main pool is damaged, or from a newer release; upgrade \
         tickflake, or remove that record with the store's own tools"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_1_is_written_and_read() {
        let records = [
            ("orders", true, "main=orders state=settled"),
            ("Shop_2-a", false, "main=Shop_2-a state=new"),
            ("é ~%'", true, "main=%C3%A9%20%7E%25%27 state=settled"),
        ];
        for (pool, is_settled, text) in records {
            assert_eq!(Main::new(pool, is_settled).to_string(), text);
            let read = Main::parse(text).unwrap();
            assert_eq!((read.name(), read.is_settled), (pool.to_owned(), is_settled));
        }
        assert!(Main::parse("main=orders state=later").is_err());
    }

    #[test]
    fn the_longest_names_fit_and_are_told_apart() {
        let [one, other] = ["a", "b"].map(|end| "é".repeat(255) + end);
        let main = Main::new(&one, true);
        assert!(main.to_string().len() < 700 && main.is(&one) && !main.is(&other));
    }
}
