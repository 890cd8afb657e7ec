//! The two tables, and the statements that use them.
//!
//! Each statement stands alone, with no name and no session behind it, so it works through a pooler.
//! Users' text is in it only as a parameter, a literal or a quoted name.

use super::quote::{check_name, identifier, literal};
use crate::Error;

pub(super) const TOKEN_SUFFIX: &str = "_token";

/// What the name of a trigger that reserves a node starts with. Its arguments are the pool, the node
/// and the layout, and a fourth if the pool is separate. Each is followed by a zero byte.
pub(super) const GUARD_PREFIX: &str = "tickflake_reserves_";

/// The names are quoted.
#[derive(Clone, Debug)]
pub(super) struct Tables {
    pub(super) pools: String,
    /// One random row. The table is unlogged, so a crash or a promotion empties it.
    pub(super) token: String,
    /// The first table's name without its schema, as a string literal.
    name: String,
}

impl Tables {
    pub(super) fn new(schema: Option<&str>, name: &str) -> Result<Tables, Error> {
        schema.map_or(Ok(()), |schema| check_name("schema", schema, ""))?;
        check_name("table", name, TOKEN_SUFFIX)?;
        let schema = schema.map_or(String::new(), |schema| identifier(schema) + ".");
        let [pools, token] =
            ["", TOKEN_SUFFIX].map(|end| schema.clone() + &identifier(&format!("{name}{end}")));
        Ok(Tables { pools, token, name: literal(Some(name)) })
    }

    /// It takes the two tables' names, the pool, and perhaps its keys. One statement sees one moment,
    /// and comes from one server.
    ///
    /// The third column is the store's identity. Members of every release must compute it alike, or
    /// each would take the others' writes for a loss. The last is whether `public` has a table of this
    /// name.
    pub(super) fn select(&self, has_keys: bool) -> String {
        let (Tables { pools, token, name }, is_stale) = (self, is_stale());
        let (only, guards) = match has_keys {
            true => ("AND name = ANY($4)", "'{}'::bytea[]".to_owned()),
            false => ("", format!("ARRAY(SELECT tgargs {})", from_guards("$1"))),
        };
        format!(
            "SELECT COALESCE(array_agg(name), '{{}}'), COALESCE(array_agg(value), '{{}}'), \
                 (SELECT token::text FROM {token} AS t WHERE NOT {is_stale}) \
                     || ' ' || pg_relation_filenode($1::regclass) \
                     || ' ' || (extract(epoch FROM pg_postmaster_start_time()) * 1e6)::bigint, \
                 floor(extract(epoch FROM clock_timestamp()) * 1e3)::bigint, \
                 current_setting('transaction_read_only')::boolean, \
                 pg_relation_filenode($1::regclass) IS NOT NULL \
                     AND (SELECT relpersistence = 'u' FROM pg_class WHERE oid = $2::regclass), \
                 {guards}, \
                 EXISTS (SELECT FROM pg_catalog.pg_class WHERE relname = {name} AND relkind = 'r' \
                     AND relnamespace = to_regnamespace('public')) \
             FROM {pools} WHERE pool = $3 {only}"
        )
    }

    /// It takes the first table's name.
    pub(super) fn select_pools(&self) -> String {
        format!("SELECT pool FROM {} UNION {}", self.pools, select_guarded_pools("$1"))
    }

    /// Makes the token, or replaces one that is stale. It takes the first table's name.
    ///
    /// It names the key, so it fails while a dump is being restored, which adds keys last.
    pub(super) fn renew_token(&self) -> String {
        format!(
            "INSERT INTO {} AS t DEFAULT VALUES \
             ON CONFLICT (single) DO UPDATE SET token = DEFAULT WHERE {}",
            self.token,
            is_stale()
        )
    }

    /// It takes the pool, and arrays of the keys, their old values and their new ones. It returns the
    /// keys that were written.
    pub(super) fn swap(&self) -> String {
        let pools = &self.pools;
        format!(
            "WITH swaps AS (SELECT * FROM unnest($2, $3, $4) AS s (name, before, after)), \
             updated AS (UPDATE {pools} AS p SET value = s.after FROM swaps AS s \
                 WHERE p.pool = $1 AND p.name = s.name AND p.value = s.before RETURNING p.name), \
             inserted AS (INSERT INTO {pools} (pool, name, value) \
                 SELECT $1, name, after FROM swaps WHERE before IS NULL ORDER BY name \
                 ON CONFLICT (pool, name) DO NOTHING RETURNING name) \
             SELECT name FROM updated UNION ALL SELECT name FROM inserted"
        )
    }

    pub(super) fn delete(&self) -> String {
        format!(
            "DELETE FROM {} WHERE pool = $1 AND name = $2 AND value = $3 RETURNING name",
            self.pools
        )
    }
}

/// A query for the pools in which a trigger reserves a node. `table` is an expression for the name.
///
/// It leaves out separate ones. After a `TRUNCATE` they have no row that says so, and would be taken
/// for the main pool.
pub(super) fn select_guarded_pools(table: &str) -> String {
    format!(
        "SELECT convert_from(substr(tgargs, 1, position(decode('00', 'hex') IN tgargs) - 1), \
         getdatabaseencoding()) {} AND tgnargs = 3",
        from_guards(table)
    )
}

fn from_guards(table: &str) -> String {
    format!(
        "FROM pg_catalog.pg_trigger \
         WHERE tgrelid = {table}::regclass AND starts_with(tgname, '{GUARD_PREFIX}')"
    )
}

/// Whether the token `t` is older than the catalogue's row for the database, or for the type of the
/// table `$1`. Those rows are written when either is copied or renamed, which can put old records in
/// place with no other sign. Ages are counted in transactions, modulo 2^32.
fn is_stale() -> String {
    let [token, row_type, database] =
        ["t", "y", "d"].map(|row| format!("(age({row}.xmin)::bigint & 4294967295)"));
    format!(
        "({token} > ANY (SELECT {row_type} FROM pg_catalog.pg_type AS y, pg_catalog.pg_class AS c \
             WHERE c.oid = $1::regclass AND y.oid = c.reltype \
         UNION ALL SELECT {database} FROM pg_catalog.pg_database AS d \
             WHERE datname = current_database()))"
    )
}
