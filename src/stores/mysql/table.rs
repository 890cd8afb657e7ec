//! The table, and the statements that use it.
//!
//! Statements go as text, because a prepared one costs more round trips and ties a proxy's client
//! to one session. Users' text is in them only as hexadecimal, or as a quoted name.

use crate::{Error, backend::Swap, error::err};

const MAX_NAME_CHARS: usize = 64;

#[derive(Clone, Debug)]
pub(super) struct Table {
    name: String,
}

impl Table {
    pub(super) fn new(name: String) -> Result<Table, Error> {
        let length = name.chars().count();
        let is_allowed = |c: char| !c.is_control() && c <= '\u{ffff}';
        if !(1..=MAX_NAME_CHARS).contains(&length) {
            return Err(err!(
                InvalidConfig,
                "a table's name has 1 to {MAX_NAME_CHARS} characters, not {length}"
            ));
        }
        if name.ends_with(' ') || !name.chars().all(is_allowed) {
            return Err(err!(
                InvalidConfig,
                "{name:?} cannot name a table: it ends with a space, or has a control character \
                 or one above U+FFFF"
            ));
        }
        Ok(Table { name })
    }

    /// The name as it stands in a statement.
    pub(super) fn quoted(&self) -> String {
        format!("`{}`", self.name.replace('`', "``"))
    }

    /// Picks this table's row of `information_schema.tables`.
    pub(super) fn in_catalog(&self) -> String {
        format!("table_schema = DATABASE() AND table_name = _utf8mb4 {}", literal(&self.name))
    }

    /// Bytes, because the collations of text ignore case or trailing spaces.
    pub(super) fn create(&self) -> String {
        format!(
            "CREATE TABLE IF NOT EXISTS {} (
    pool VARBINARY(512) NOT NULL,
    name VARBINARY(255) NOT NULL,
    value VARBINARY(1024) NOT NULL,
    mark BIGINT NOT NULL AUTO_INCREMENT,
    PRIMARY KEY (pool, name),
    KEY (mark)
) ENGINE = InnoDB COMMENT = 'tickflake pools, format 1';\n",
            self.quoted()
        )
    }

    pub(super) fn select(&self, pool: &str, keys: Option<&[&str]>) -> String {
        let some = keys.map_or(String::new(), |keys| {
            let keys: String = keys.iter().map(|key| literal(key) + ", ").collect();
            // SQL has no empty list, and no key is empty.
            format!(" AND name IN ({keys}'')")
        });
        format!("SELECT name, value FROM {} WHERE pool = {}{some}", self.quoted(), literal(pool))
    }

    /// Rows with no pool are the backend's own.
    pub(super) fn select_pools(&self) -> String {
        format!("SELECT DISTINCT pool FROM {} WHERE pool <> ''", self.quoted())
    }

    /// It does nothing if the key exists. It gives `mark` a value, so the table's counter stays as it is.
    pub(super) fn insert(&self, pool: &str, key: &str, value: &str) -> String {
        let [pool, key, value] = [pool, key, value].map(literal);
        let table = self.quoted();
        format!(
            "INSERT INTO {table} (pool, name, value, mark) VALUES ({pool}, {key}, {value}, 1) \
             ON DUPLICATE KEY UPDATE mark = mark"
        )
    }

    /// One transaction, sent as one request. Its only rows are the keys that were written, which it
    /// can tell since no value is written twice.
    pub(super) fn swap(&self, pool: &str, swaps: &[Swap]) -> String {
        let (mut statements, mut written) = (String::from("BEGIN; "), String::from("FALSE"));
        // In order, so that two members never wait for each other's rows.
        let mut swaps = Vec::from_iter(swaps);
        swaps.sort_by_key(|swap| swap.key());
        for swap in swaps {
            let (table, key, new) = (self.quoted(), swap.key(), swap.value());
            statements += &match swap.old().map(|old| only_if(pool, key, old.value())) {
                Some(condition) => {
                    format!("UPDATE {table} SET value = {} {condition}; ", literal(new))
                }
                None => self.insert(pool, key, new) + "; ",
            };
            written += &format!(" OR (name = {} AND value = {})", literal(key), literal(new));
        }
        let (table, pool) = (self.quoted(), literal(pool));
        format!("{statements}SELECT name FROM {table} WHERE pool = {pool} AND ({written}); COMMIT")
    }

    pub(super) fn delete(&self, pool: &str, key: &str, old: &str) -> String {
        format!("DELETE FROM {} {}", self.quoted(), only_if(pool, key, old))
    }
}

fn only_if(pool: &str, key: &str, value: &str) -> String {
    let [pool, key, value] = [pool, key, value].map(literal);
    format!("WHERE pool = {pool} AND name = {key} AND value = {value}")
}

/// It means the same bytes in every character set and SQL mode.
fn literal(text: &str) -> String {
    format!("X'{}'", text.bytes().map(|byte| format!("{byte:02x}")).collect::<String>())
}
