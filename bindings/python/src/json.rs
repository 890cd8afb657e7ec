//! Keeping IDs exact in JSON.

use std::ops::RangeInclusive;

use pyo3::{prelude::*, types::PyBytes};

/// The integers that could be IDs, and that JavaScript cannot tell from their neighbours.
const ROUNDED: RangeInclusive<u64> = 1 << 53..=u64::MAX;

/// How many digits the lowest of those has.
const FEWEST_DIGITS: usize = 16;

/// `json`, with each integer that could be a rounded ID made a string. No other byte changes.
#[pyfunction]
pub(crate) fn quote_ids<'py>(py: Python<'py>, json: &[u8]) -> Bound<'py, PyBytes> {
    let (mut quoted, mut copied, mut at) = (Vec::with_capacity(json.len()), 0, 0);
    while let Some(rest @ [first, ..]) = json.get(at..) {
        let length = match first {
            b'"' => string_length(rest),
            b'-' | b'0'..=b'9' => number_length(rest),
            _ => 1,
        };
        if is_rounded(&rest[..length]) {
            for piece in [&json[copied..at], b"\"", &rest[..length], b"\""] {
                quoted.extend_from_slice(piece);
            }
            copied = at + length;
        }
        at += length;
    }
    quoted.extend_from_slice(&json[copied..]);
    PyBytes::new(py, &quoted)
}

fn string_length(text: &[u8]) -> usize {
    let mut at = 1;
    while let Some(byte) = text.get(at) {
        match byte {
            b'"' => return at + 1,
            b'\\' => at += 2,
            _ => at += 1,
        }
    }
    text.len()
}

fn number_length(text: &[u8]) -> usize {
    text.iter().take_while(|byte| byte.is_ascii_digit() || b"+-.eE".contains(byte)).count()
}

fn is_rounded(token: &[u8]) -> bool {
    token.len() >= FEWEST_DIGITS
        && token[0].is_ascii_digit()
        && str::from_utf8(token).is_ok_and(|text| text.parse().is_ok_and(|n| ROUNDED.contains(&n)))
}
