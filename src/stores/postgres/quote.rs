//! Putting users' text into a script.

use crate::{Error, error::err};

/// The server cuts a longer name short.
const MAX_NAME_BYTES: usize = 63;

/// Refuses a name that the server would not keep as it is, once `suffix` is added.
pub(super) fn check_name(what: &str, name: &str, suffix: &str) -> Result<(), Error> {
    let max_bytes = MAX_NAME_BYTES - suffix.len();
    match name.len() {
        len if len == 0 || len > max_bytes => {
            Err(err!(InvalidConfig, "a {what}'s name has 1 to {max_bytes} bytes, not {len}"))
        }
        _ if name.contains(char::is_control) => {
            Err(err!(InvalidConfig, "{name:?} cannot name a {what}: it has a control character"))
        }
        _ => Ok(()),
    }
}

pub(super) fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// A string that reads the same whatever `standard_conforming_strings` is.
pub fn literal(text: Option<&str>) -> String {
    let Some(text) = text else { return "NULL".to_owned() };
    let escape = if text.contains('\\') { "E" } else { "" };
    format!("{escape}'{}'", text.replace('\\', r"\\").replace('\'', "''"))
}

/// A `DO` statement, with a quoting tag that `body` does not contain.
pub fn anonymous_block(body: &str) -> String {
    let mut tag = "$tickflake".to_owned();
    while body.contains(&tag) {
        tag.push('_');
    }
    format!("DO {tag}$\n{body}{tag}$;\n")
}
