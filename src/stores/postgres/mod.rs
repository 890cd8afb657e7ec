//! Leasing nodes from PostgreSQL 13 or later, directly or through pgbouncer.
//!
//! ```no_run
//! use tickflake::{Generator, PoolStore, postgres::PostgresBackend};
//!
//! let backend = PostgresBackend::new("postgres://ids:PASSWORD@db:5432/shop")?;
//! let ids = Generator::builder().store(PoolStore::new(backend).pool("orders")).build()?;
//! # Ok::<(), tickflake::Error>(())
//! ```
//!
//! `docs/postgres.md`, in this package, has the URL's options, the user's privileges, and what is
//! assumed of the server.

use std::{sync::Arc, time::Instant};

use tokio_postgres::{
    Client, Row,
    error::SqlState,
    types::{ToSql, Type},
};

use crate::{
    Error,
    backend::{Backend, Entry, Snapshot, Swap},
    error::err,
    stores::{
        net::{
            Connections,
            sql::{Creation, DEFAULT_TABLE},
        },
        pool::in_sql,
    },
    sys::fork::ForkSafe,
};

pub(crate) mod generator;
pub(crate) mod quote;
mod schema;
mod server;
mod tables;
pub(crate) mod url;

use schema::{OWN_SCHEMA, Survey};
use server::Connection;
use tables::Tables;
use url::Endpoint;

/// What a statement gets when a rival makes the same table or row at the same moment.
const BEATEN: [SqlState; 6] = [
    SqlState::UNIQUE_VIOLATION,
    SqlState::DUPLICATE_SCHEMA,
    SqlState::DUPLICATE_TABLE,
    SqlState::DUPLICATE_OBJECT,
    SqlState::T_R_SERIALIZATION_FAILURE,
    SqlState::T_R_DEADLOCK_DETECTED,
];

type Parameter<'a> = (&'a (dyn ToSql + Sync), Type);

/// Keeps pools in a table of PostgreSQL.
///
/// Clones share their connections. [The module](self) has an example.
#[derive(Clone, Debug)]
pub struct PostgresBackend {
    connections: Arc<Connections<Endpoint>>,
    table: String,
    /// As the URL names them, which may be without a schema.
    named: Tables,
    /// The schema in which this backend first found the tables.
    schema: Arc<ForkSafe<Option<String>>>,
    creation: Creation,
}

impl PostgresBackend {
    /// A backend at `url`. Nothing is contacted yet.
    ///
    /// # Errors
    ///
    /// If the URL is malformed, or its `table` is no name of 1 to 57 bytes.
    pub fn new(url: impl AsRef<str>) -> Result<PostgresBackend, Error> {
        let mut endpoint = Endpoint::parse(url.as_ref())?;
        let table = endpoint.table.take().unwrap_or_else(|| DEFAULT_TABLE.to_owned());
        let named = Tables::new(endpoint.schema.as_deref(), &table)?;
        let schema = Arc::new(ForkSafe::new(None));
        let connections = Arc::new(Connections::new(endpoint));
        Ok(PostgresBackend { connections, table, named, schema, creation: Creation::new() })
    }

    /// A statement that makes the tables unless they exist, for a migration. Otherwise they are made
    /// on first use.
    ///
    /// ```
    /// let backend = tickflake::postgres::PostgresBackend::new("postgres://app@db/shop")?;
    /// assert!(backend.ddl().contains("tickflake_pools"));
    /// # Ok::<(), tickflake::Error>(())
    /// ```
    pub fn ddl(&self) -> String {
        schema::ddl(self.server().schema.as_deref(), &self.table)
    }

    fn server(&self) -> &Endpoint {
        self.connections.server()
    }

    /// The tables to use, or `None` if none have been found yet. Once they are, it never changes.
    async fn find_tables(&self, client: &Client) -> Result<Option<Tables>, Error> {
        let mut schema = self.schema.with(|schema| schema.clone());
        if schema.is_none()
            && let Some(found) = Survey::of(client, self.server(), &self.table).await?.choose()?
        {
            schema = self.schema.with(|own| Some(own.get_or_insert_with(|| found.into()).clone()));
        }
        schema.map(|schema| Tables::new(Some(&schema), &self.table)).transpose()
    }

    /// Makes the tables where this backend had them, if it ever did.
    async fn make_tables(&self, client: &Client) -> Result<(), Error> {
        let (server, own) = (self.server(), self.schema.with(|schema| schema.clone()));
        self.creation.check_due(server, &self.named.pools)?;
        // Each statement must see what the last holder of the lock made.
        let begin =
            format!("BEGIN ISOLATION LEVEL READ COMMITTED; SELECT {}", schema::lock_creation());
        client.batch_execute(&begin).await.map_err(|error| server.blame(error))?;
        if let Some(own) = &own {
            Survey::of(client, server, &self.table).await?.check_not_moved(own)?;
        }
        let ddl = schema::ddl(own.as_deref().or(server.schema.as_deref()), &self.table);
        self.unless_beaten(client.batch_execute(&ddl).await)?;
        client.batch_execute("COMMIT").await.map_err(|error| server.blame(error))
    }

    /// Reads, having made the tables and their token if need be.
    async fn look(
        &self,
        client: &Client,
        pool: &str,
        keys: Option<&[&str]>,
    ) -> Result<Snapshot, Error> {
        // The tables, the token, and then the answer, with one turn to spare for a lost race.
        for _ in 0..4 {
            let Some(tables) = self.find_tables(client).await? else {
                self.make_tables(client).await?;
                continue;
            };
            let names = [&*tables.pools, &tables.token, pool];
            let mut parameters = texts(&names);
            parameters.extend(keys.as_ref().map(|keys| (keys as _, Type::TEXT_ARRAY)));
            match client.query_typed_one(&tables.select(keys.is_some()), &parameters).await {
                Ok(row) => match self.snapshot(&row, pool, &tables)? {
                    Some(snapshot) => return Ok(snapshot),
                    None => {
                        let renewed =
                            client.execute_typed(&tables.renew_token(), &parameters[..1]).await;
                        self.unless_beaten(renewed)?;
                    }
                },
                Err(error) if is_missing_table(&error) => self.make_tables(client).await?,
                Err(error) => return Err(self.server().blame(error)),
            }
        }
        Err(err!(
            StoreUnavailable,
            "on {}, the row in {} vanishes as soon as it is written; look for a trigger or a job that \
             empties it",
            self.server(),
            self.named.token
        ))
    }

    /// `None` if the token has to be made or replaced first.
    fn snapshot(
        &self,
        row: &Row,
        pool: &str,
        Tables { pools, token, .. }: &Tables,
    ) -> Result<Option<Snapshot>, Error> {
        let server = self.server();
        self.creation.note_table();
        let columns = || {
            let (keys, values) = (row.try_get::<_, Vec<&str>>(0)?, row.try_get::<_, Vec<&str>>(1)?);
            let stored = keys.iter().zip(values).map(|(&key, value)| Entry::new(key, value));
            let guards: Vec<&[u8]> = row.try_get(6)?;
            let guarded = guards.into_iter().filter_map(|guard| reserved(guard, pool));
            let entries = stored.chain(guarded.filter(|entry| !keys.contains(&entry.key())));
            let (identity, now_ms): (Option<&str>, i64) = (row.try_get(2)?, row.try_get(3)?);
            // A read-only session cannot make a token, and sees every pool as lost. It grants
            // nothing, since its writes fail.
            let identity = identity.or(row.try_get::<_, bool>(4)?.then_some("no token"));
            let snapshot = identity.map(|identity| Snapshot::new(identity, entries));
            let snapshot = snapshot.map(|snapshot| snapshot.with_unix_ms(now_ms.cast_unsigned()));
            Ok((snapshot, row.try_get(5)?, row.try_get(7)?))
        };
        let (snapshot, shows_losses, is_in_public): (_, bool, bool) =
            columns().map_err(|error| server.blame(error))?;
        // A restored dump, a hand-written migration or an older member can make that table at any
        // time. Its members wait for a ttl, and by then this one's lease must have run out.
        if is_in_public
            && server.schema.as_deref() != Some(OWN_SCHEMA)
            && self.schema.with(|schema| schema.as_deref() == Some(OWN_SCHEMA))
        {
            return Err(schema::several_schemas(server, &["public", OWN_SCHEMA]));
        }
        if !shows_losses {
            return Err(err!(
                InvalidConfig,
                "on {server}, {pools} must be a plain table and {token} an unlogged one, or data \
                 loss would go undetected"
            ));
        }
        Ok(snapshot)
    }

    /// Runs a statement that changes rows, and returns their keys.
    fn write(
        &self,
        statement: fn(&Tables) -> String,
        parameters: &[Parameter<'_>],
        deadline: Instant,
    ) -> Result<Vec<String>, Error> {
        self.connections.once(deadline, async |Connection { client, .. }| {
            let tables = self.find_tables(client).await?;
            let statement = statement(tables.as_ref().unwrap_or(&self.named));
            let keys = client.query_typed(&statement, parameters).await.and_then(first_column);
            Ok(self.unless_beaten(keys)?.unwrap_or_default())
        })
    }

    fn unless_beaten<T>(
        &self,
        outcome: Result<T, tokio_postgres::Error>,
    ) -> Result<Option<T>, Error> {
        match outcome {
            Ok(value) => Ok(Some(value)),
            Err(error) if error.code().is_some_and(|code| BEATEN.contains(code)) => Ok(None),
            Err(error) => Err(self.server().blame(error)),
        }
    }
}

impl Backend for PostgresBackend {
    fn read(
        &self,
        pool: &str,
        keys: Option<&[&str]>,
        deadline: Instant,
    ) -> Result<Snapshot, Error> {
        self.connections.repeatable(deadline, async |Connection { client, .. }| {
            self.look(client, pool, keys).await
        })
    }

    fn swap(
        &self,
        pool: &str,
        key: &str,
        old: Option<&Entry>,
        new: &str,
        deadline: Instant,
    ) -> Result<bool, Error> {
        Ok(self.swap_many(pool, &[Swap::new(key, old.cloned(), new)], deadline)? == [true])
    }

    fn swap_many(&self, pool: &str, swaps: &[Swap], deadline: Instant) -> Result<Vec<bool>, Error> {
        let keys = Vec::from_iter(swaps.iter().map(Swap::key));
        let before = Vec::from_iter(swaps.iter().map(|swap| swap.old().map(Entry::value)));
        let after = Vec::from_iter(swaps.iter().map(Swap::value));
        let array = Type::TEXT_ARRAY;
        let parameters: [Parameter<'_>; 4] = [
            (&pool, Type::TEXT),
            (&keys, array.clone()),
            (&before, array.clone()),
            (&after, array),
        ];
        let written = self.write(Tables::swap, &parameters, deadline)?;
        Ok(keys.iter().map(|key| written.iter().any(|done| done == key)).collect())
    }

    fn pools(&self, deadline: Instant) -> Result<Vec<String>, Error> {
        self.connections.repeatable(deadline, async |Connection { client, .. }| {
            let Some(tables) = self.find_tables(client).await? else { return Ok(Vec::new()) };
            let names = client.query_typed(&tables.select_pools(), &texts(&[&tables.pools])).await;
            match names.and_then(first_column) {
                Err(error) if is_missing_table(&error) => Ok(Vec::new()),
                names => names.map_err(|error| self.server().blame(error)),
            }
        })
    }

    fn remove(&self, pool: &str, old: &Entry, deadline: Instant) -> Result<bool, Error> {
        Ok(self.write(Tables::delete, &texts(&[pool, old.key(), old.value()]), deadline)?.len()
            == 1)
    }
}

/// The key for the node that a trigger reserves in `pool`.
fn reserved(arguments: &[u8], pool: &str) -> Option<Entry> {
    let mut arguments = str::from_utf8(arguments).ok()?.split('\0');
    let (their_pool, node, layout) = (arguments.next()?, arguments.next()?, arguments.next()?);
    (their_pool == pool).then(|| Entry::new(in_sql::reserved_key(node), layout))
}

fn is_missing_table(error: &tokio_postgres::Error) -> bool {
    error.code() == Some(&SqlState::UNDEFINED_TABLE)
}

fn first_column(rows: Vec<Row>) -> Result<Vec<String>, tokio_postgres::Error> {
    rows.iter().map(|row| row.try_get(0)).collect()
}

fn texts<'a>(values: &'a [&str]) -> Vec<Parameter<'a>> {
    values.iter().map(|value| (value as _, Type::TEXT)).collect()
}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/postgres.md")]
struct PostgresPage;
