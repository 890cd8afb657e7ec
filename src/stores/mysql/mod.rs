//! Leasing nodes from MySQL 8.0.26 or MariaDB 10.5, or later.
//!
//! ```no_run
//! use tickflake::{Generator, PoolStore, mysql::MysqlBackend};
//!
//! let backend = MysqlBackend::new("mysql://ids:PASSWORD@db:3306/shop")?;
//! let ids = Generator::builder().store(PoolStore::new(backend).pool("orders")).build()?;
//! # Ok::<(), tickflake::Error>(())
//! ```
//!
//! `docs/mysql.md`, in this package, has the URL's options, the user's privileges, and what is assumed
//! of the server.

use std::{sync::Arc, time::Instant};

use mysql_async::{Conn, prelude::Queryable};

use crate::{
    Error,
    backend::{Backend, Entry, Snapshot, Swap},
    error::err,
    lease::RETRY_INTERVAL,
    stores::net::{
        Connections,
        sql::{Creation, DEFAULT_TABLE},
    },
};

mod server;
mod signs;
mod table;
mod url;

use server::code;
use signs::{Pair, Signs, typed};
use table::Table;
use url::Endpoint;

// The server's numbers for errors.
const NO_SUCH_TABLE: u16 = 1146;
const LOCK_TIMEOUT: u16 = 1205;
const DEADLOCK: u16 = 1213;
const READ_ONLY: u16 = 1290;
const READ_ONLY_SESSION: u16 = 1792;
const NAMED_REPLICATION_CHANNELS: u16 = 3079;

const LOCK: &str = "DO GET_LOCK('tickflake', 1)";
const UNLOCK: &str = "DO RELEASE_LOCK('tickflake')";

/// Keeps pools in a table of MySQL or MariaDB.
///
/// Clones share their connections. [The module](self) has an example.
#[derive(Clone, Debug)]
pub struct MysqlBackend {
    connections: Arc<Connections<Endpoint>>,
    table: Table,
    creation: Creation,
}

impl MysqlBackend {
    /// A backend at `url`. Nothing is contacted yet.
    ///
    /// # Errors
    ///
    /// If the URL is malformed, or MySQL allows no table of the name that it gives.
    pub fn new(url: impl AsRef<str>) -> Result<MysqlBackend, Error> {
        let mut endpoint = Endpoint::parse(url.as_ref())?;
        let table = endpoint.table.take().unwrap_or_else(|| DEFAULT_TABLE.to_owned());
        let (table, connections) = (Table::new(table)?, Arc::new(Connections::new(endpoint)));
        Ok(MysqlBackend { connections, table, creation: Creation::new() })
    }

    /// The statement that makes the table, for a migration. Otherwise it is made on first use.
    ///
    /// ```
    /// let backend = tickflake::mysql::MysqlBackend::new("mysql://app@db/shop")?;
    /// assert!(backend.ddl().starts_with("CREATE TABLE IF NOT EXISTS `tickflake_pools`"));
    /// # Ok::<(), tickflake::Error>(())
    /// ```
    pub fn ddl(&self) -> String {
        self.table.create()
    }

    /// Runs `select`, having made the table ready if need be. The caller's deadline ends the loop.
    async fn look(&self, connection: &mut Conn, select: &str) -> Result<(Vec<Pair>, Signs), Error> {
        // Preparing the table changes the store's identity, so members take turns and only the first
        // does it. A second change would only make claims wait again, so the lock is not insisted on.
        let mut is_locked = false;
        let mut last_step = String::new();
        loop {
            let step = match Signs::after(connection, &self.table, select).await {
                Ok((pairs, signs)) => {
                    self.check(&signs)?;
                    if let Some(wait) = signs.too_young_for() {
                        tokio::time::sleep(wait).await;
                        continue;
                    }
                    match signs.preparation(&self.table) {
                        Some(step) if is_locked => step,
                        Some(_) => LOCK.to_owned(),
                        None if is_locked => UNLOCK.to_owned(),
                        None => return Ok((pairs, signs)),
                    }
                }
                Err(error) => match code(&error) {
                    Some(NO_SUCH_TABLE) if last_step != self.ddl() => {
                        self.creation.check_due(self.connections.server(), &self.table.quoted())?;
                        self.ddl()
                    }
                    Some(NAMED_REPLICATION_CHANNELS) => return Err(self.replica()),
                    _ => return Err(self.blame(error)),
                },
            };
            match connection.query_drop(&step).await {
                // Some clusters deny named locks.
                Err(error) if code(&error).is_some() && [LOCK, UNLOCK].contains(&&*step) => {}
                outcome => outcome.map_err(|error| self.blame(error))?,
            }
            is_locked = step == LOCK || (is_locked && step != UNLOCK);
            last_step = step;
        }
    }

    fn check(&self, signs: &Signs) -> Result<(), Error> {
        let (server, table) = (self.connections.server(), self.table.quoted());
        self.creation.note_table();
        if signs.is_replica || signs.is_read_only {
            Err(self.replica())
        } else if !signs.is_innodb {
            Err(err!(InvalidConfig, "on {server}, {table} must be a table with ENGINE = InnoDB"))
        } else {
            Ok(())
        }
    }

    /// Runs `work` at most once. After a deadlock the server has rolled it back in favour of a
    /// rival, so the outcome is that nothing was written, which is `T`'s default.
    fn write<T: Default + Send>(
        &self,
        deadline: Instant,
        work: impl AsyncFn(&mut Conn) -> mysql_async::Result<T> + Sync,
    ) -> Result<T, Error> {
        self.connections.once(deadline, async |link| {
            let outcome = match work(&mut link.client).await {
                Err(error) if code(&error) == Some(DEADLOCK) => Ok(T::default()),
                outcome => outcome.map_err(|error| self.blame(error)),
            };
            self.keep_if_locked(&mut link.client, outcome).await
        })?
    }

    /// Returns a lock's timeout as `Ok(Err(_))`, so that the connection is kept. A new one would only
    /// meet the same lock.
    async fn keep_if_locked<T>(
        &self,
        client: &mut Conn,
        outcome: Result<T, Error>,
    ) -> Result<Result<T, Error>, Error> {
        match outcome {
            // No other error of this backend has a retry time.
            Err(error) if error.retry_after().is_some() => {
                client.query_drop("ROLLBACK").await.map_err(|error| self.blame(error))?;
                // `look` may have taken it, and some servers deny the call.
                let _ = client.query_drop(UNLOCK).await;
                Ok(Err(error))
            }
            outcome => outcome.map(Ok),
        }
    }

    /// This counts as an outage, not as a wrong setting: in a failover, the name may soon lead to a primary.
    fn replica(&self) -> Error {
        err!(
            StoreUnavailable,
            "{} is a replica or is read-only; name the primary. To promote it, run STOP REPLICA, \
             RESET REPLICA ALL and SET GLOBAL read_only = 0",
            self.connections.server()
        )
    }

    fn blame(&self, error: mysql_async::Error) -> Error {
        match code(&error) {
            Some(READ_ONLY | READ_ONLY_SESSION) => self.replica().with_source(error),
            Some(LOCK_TIMEOUT) => err!(
                StoreUnavailable,
                "on {}, another session holds a lock on {} or its rows. If that is a backup, run it \
                 with --single-transaction",
                self.connections.server(),
                self.table.quoted()
            )
            .retry_in(RETRY_INTERVAL)
            .with_source(error),
            _ => self.connections.server().blame(error),
        }
    }
}

impl Backend for MysqlBackend {
    fn read(
        &self,
        pool: &str,
        keys: Option<&[&str]>,
        deadline: Instant,
    ) -> Result<Snapshot, Error> {
        let select = self.table.select(pool, keys);
        let (pairs, signs) = self.connections.repeatable(deadline, async |link| {
            let outcome = self.look(&mut link.client, &select).await;
            self.keep_if_locked(&mut link.client, outcome).await
        })??;
        let entries = pairs.iter().map(|(key, value)| Entry::new(text(key), text(value)));
        Ok(Snapshot::new(signs.identity(), entries).with_unix_ms(signs.now_ms))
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
        let statements = self.table.swap(pool, swaps);
        let written = self.write(deadline, async |client| {
            let (mut answers, mut rows) = (client.query_iter(&statements).await?, Vec::new());
            while !answers.is_empty() {
                rows.extend(answers.collect().await?);
            }
            // An error, which may be the commit's, comes only now.
            answers.drop_result().await?;
            typed::<Vec<u8>>(rows)
        })?;
        Ok(swaps
            .iter()
            .map(|swap| written.iter().any(|key| key == swap.key().as_bytes()))
            .collect())
    }

    fn pools(&self, deadline: Instant) -> Result<Vec<String>, Error> {
        self.connections.repeatable(deadline, async |link| {
            match link.client.query(self.table.select_pools()).await.and_then(typed::<Vec<u8>>) {
                Ok(names) => Ok(names.iter().map(|name| text(name)).collect()),
                Err(error) if code(&error) == Some(NO_SUCH_TABLE) => Ok(Vec::new()),
                Err(error) => Err(self.blame(error)),
            }
        })
    }

    fn remove(&self, pool: &str, old: &Entry, deadline: Instant) -> Result<bool, Error> {
        let statement = self.table.delete(pool, old.key(), old.value());
        self.write(deadline, async |client| {
            client.query_drop(&statement).await.map(|()| client.affected_rows() == 1)
        })
    }
}

/// Bytes that are not text come from somebody else, and the pool will call them damaged.
fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/mysql.md")]
struct MysqlPage;
