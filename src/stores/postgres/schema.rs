//! Which schema has the tables, and where new ones go.
//!
//! A session's `search_path` does not decide which table is used. It changes with `ALTER DATABASE`,
//! and behind a pooler it is whatever another client left. Following it would make a second pool.

use tokio_postgres::{Client, types::Type};

use super::{
    quote::{anonymous_block, literal},
    tables::TOKEN_SUFFIX,
    url::Endpoint,
};
use crate::{Error, error::err};

/// Migration tools, scripts that reset sequences, and default grants usually keep to `public`.
pub(super) const OWN_SCHEMA: &str = "tickflake";

/// Statements that take every grant off the relations in `made`. They need a variable `command`.
pub(super) const REVOKE_DEFAULTS: &str = include_str!("revoke_defaults.sql");

/// A call that makes sessions take turns to make tables, since two could otherwise do so in two schemas.
pub(super) fn lock_creation() -> String {
    format!("pg_advisory_xact_lock({})", i64::from_be_bytes(*b"tickflak"))
}

/// An expression for whether the user may make objects in our schema, or else make that schema.
pub(super) fn may_use_own_schema() -> String {
    // The default search path starts with the user's name, so the schema would draw in all the later
    // tables of a user who has that name.
    format!(
        "coalesce(has_schema_privilege(to_regnamespace('{OWN_SCHEMA}'), 'CREATE'), \
         has_database_privilege(current_database(), 'CREATE') AND current_user <> '{OWN_SCHEMA}')"
    )
}

/// An expression for the schemas that have `table` and fit `named`, the best first. Both are
/// expressions too.
///
/// To name the default schema, as Prisma's URLs do, is not to ask for pools of one's own. So if that
/// schema has none, ours fits too.
fn schemas_with(table: &str, named: &str) -> String {
    format!(
        "ARRAY(SELECT nspname::text FROM pg_catalog.pg_class AS c JOIN pg_catalog.pg_namespace AS n ON n.oid = relnamespace
      WHERE relname = {table}::name AND relkind IN ('r', 'p', 'v', 'm', 'f') AND relpersistence <> 't'
        AND ({named} IS NULL OR nspname = {named} OR nspname = '{OWN_SCHEMA}' AND {named} IN ('public', current_schema()))
      ORDER BY nspname = '{OWN_SCHEMA}', nspname)"
    )
}

/// The variables of [`find_or_make_tables`]. It sets `pools` and `token` to the tables' full names.
pub(super) fn declare_tables(schema: Option<&str>, table: &str) -> String {
    let (schema, table) = (literal(schema), literal(Some(table)));
    format!(
        "  pools_schema text := {schema};\n  pools_name text := {table};\n  pools text;\n  token text;\n"
    )
}

/// The PL/pgSQL with which members, migrations and the generator's script all make the tables.
pub(super) fn find_or_make_tables() -> String {
    format!(
        include_str!("make_tables.sql"),
        lock_creation = lock_creation(),
        schemas = schemas_with("pools_name", "pools_schema"),
        may_use_own_schema = may_use_own_schema(),
        own_schema = OWN_SCHEMA,
        token_suffix = TOKEN_SUFFIX,
        revoke_defaults = REVOKE_DEFAULTS,
    )
}

/// One statement that makes the tables, unless they exist.
pub(super) fn ddl(schema: Option<&str>, table: &str) -> String {
    let (variables, statements) = (declare_tables(schema, table), find_or_make_tables());
    anonymous_block(&format!("DECLARE\n{variables}BEGIN\n{statements}END\n"))
}

/// The schemas that have the pools' table, and that the URL allows.
pub(super) struct Survey<'a> {
    server: &'a Endpoint,
    schemas: Vec<String>,
}

impl<'a> Survey<'a> {
    pub(super) async fn of(
        client: &Client,
        server: &'a Endpoint,
        table: &str,
    ) -> Result<Survey<'a>, Error> {
        let select = format!("SELECT {}", schemas_with("$1", "$2"));
        let parameters = [(&table as _, Type::TEXT), (&server.schema as _, Type::TEXT)];
        let row = client.query_typed_one(&select, &parameters).await;
        let schemas = row.and_then(|row| row.try_get(0)).map_err(|error| server.blame(error))?;
        Ok(Survey { server, schemas })
    }

    /// The schema whose table is to be used, or `None` if there is no table yet.
    pub(super) fn choose(&self) -> Result<Option<&str>, Error> {
        if self.server.schema.is_none() && self.schemas.len() > 1 {
            return Err(several_schemas(self.server, &self.schemas));
        }
        Ok(self.schemas.first().map(String::as_str))
    }

    /// Fails if the table has left the schema `own`, which this member has used so far, for another.
    pub(super) fn check_not_moved(&self, own: &str) -> Result<(), Error> {
        let Survey { server, schemas } = self;
        if schemas.is_empty() || schemas.iter().any(|schema| schema == own) {
            return Ok(());
        }
        Err(err!(
            StoreUnavailable,
            "on {server}, the pools are gone from the schema {own:?}, and {schemas:?} has some. If \
             they were moved there, restart this client; if not, restore them"
        ))
    }
}

pub(super) fn several_schemas(server: &Endpoint, schemas: &[impl std::fmt::Debug]) -> Error {
    err!(
        InvalidConfig,
        "on {server}, the schemas {schemas:?} each have pools, whose clients would repeat each \
         other's IDs; drop the unused table, or name one with ?schema=NAME"
    )
}
