//! The pool's format, for the generator in PostgreSQL, which reads and writes it in SQL.

use std::fmt::Display;

use super::format::{self, Record, Slot};
pub(crate) use super::format::{HEAD_KEY, PREFIX, node_key, reserved_key};
pub(in crate::stores) use super::records::place;

/// What the key of a node is, less the number.
pub(crate) fn node_key_prefix() -> String {
    node_key(0).replace('0', "")
}

/// An expression for a field of the value `of`. It is `NULL` if there is no such field.
pub(crate) fn text(of: &str, field: &str) -> String {
    format!("substring({of} FROM ' {field}=([^ ]*)')")
}

/// As [`text`], and `NULL` for a dash too.
pub(crate) fn number(of: &str, field: &str) -> String {
    format!("substring({of} FROM ' {field}=([0-9]+)')::bigint")
}

/// The value that stores `body`, up to the random digits that it must end with.
pub(crate) fn value_without_write(body: &impl Display) -> String {
    format::value(body, 0).trim_end_matches('0').to_owned()
}

/// The value of a lease that was given back, for SQL's `format`. Its arguments are the generation, the
/// lease's end, and the random `write`.
pub(crate) fn released_record() -> String {
    let record = Record { generation: 1, start_ms: 2, end_ms: 2, owner: None };
    let sample = format::value(&Slot::Record(record), 3);
    (1..=3).fold(sample, |text, n| text.replace(&format!("={n}"), &format!("=%{n}$s")))
}
