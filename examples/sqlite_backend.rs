//! A complete backend, which leases nodes from a SQLite file, and the checks to run on it.
//!
//! ```sh
//! cargo run -p tickflake-examples --example sqlite_backend --features sqlite
//! ```

use std::{
    path::PathBuf,
    time::{Duration, Instant},
};

use rusqlite::{Connection, Params};
use tickflake::{
    Error, ErrorKind, Generator, Layout, PoolStore, Store,
    backend::{self, Backend, Entry, Snapshot},
};

const TABLE: &str = "CREATE TABLE IF NOT EXISTS pools (
    pool TEXT, key TEXT, value TEXT NOT NULL, PRIMARY KEY (pool, key)
)";

#[derive(Debug)]
struct SqliteBackend {
    path: PathBuf,
}

impl SqliteBackend {
    /// A connection for each call is cheap here, and needs no repair after a failure.
    fn call<T>(
        &self,
        deadline: Instant,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, Error> {
        let outcome = Connection::open(&self.path).and_then(|connection| {
            connection.busy_timeout(deadline.saturating_duration_since(Instant::now()))?;
            connection.execute_batch(TABLE)?;
            work(&connection)
        });
        outcome.map_err(|cause| {
            let message = format!("cannot use {}: {cause}", self.path.display());
            Error::new(ErrorKind::StoreUnavailable, message).with_source(cause)
        })
    }

    /// One statement is atomic, and SQLite never sends it twice.
    fn change(&self, sql: &str, params: impl Params, deadline: Instant) -> Result<bool, Error> {
        self.call(deadline, |connection| Ok(connection.execute(sql, params)? == 1))
    }
}

impl Backend for SqliteBackend {
    fn read(
        &self,
        pool: &str,
        keys: Option<&[&str]>,
        deadline: Instant,
    ) -> Result<Snapshot, Error> {
        self.call(deadline, |connection| {
            // One statement sees one moment, so the order of the keys does not matter.
            let mut select = connection.prepare(
                "SELECT key, value FROM pools
                 WHERE pool = ?1 AND (?2 IS NULL OR key IN (SELECT value FROM json_each(?2)))",
            )?;
            let keys = keys.map(|keys| serde_json::json!(keys).to_string());
            let entries = select.query_map((pool, keys), |row| {
                Ok(Entry::new(row.get::<_, String>(0)?, row.get::<_, String>(1)?))
            })?;
            let entries = entries.collect::<Result<Vec<_>, _>>()?;

            // The identity must change when some writes are lost. SQLite syncs each commit, so it
            // loses writes only if the file is deleted, and that loses the whole pool. A constant
            // identity is therefore safe, as long as nobody restores a backup.
            //
            // The snapshot has no time, so the generators use their own clocks. On one host, those
            // are the same clock.
            Ok(Snapshot::new("sqlite", entries))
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
        let insert = "INSERT INTO pools VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING";
        let update = "UPDATE pools SET value = ?3 WHERE pool = ?1 AND key = ?2 AND value = ?4";
        match old {
            None => self.change(insert, (pool, key, new), deadline),
            Some(old) => self.change(update, (pool, key, new, old.value()), deadline),
        }
    }

    // The last two are optional. They let an operator list and delete pools.

    fn pools(&self, deadline: Instant) -> Result<Vec<String>, Error> {
        self.call(deadline, |connection| {
            connection
                .prepare("SELECT DISTINCT pool FROM pools")?
                .query_map((), |row| row.get(0))?
                .collect()
        })
    }

    fn remove(&self, pool: &str, old: &Entry, deadline: Instant) -> Result<bool, Error> {
        let delete = "DELETE FROM pools WHERE pool = ?1 AND key = ?2 AND value = ?3";
        self.change(delete, (pool, old.key(), old.value()), deadline)
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let dir = tempfile::tempdir()?;
    let sqlite = SqliteBackend { path: dir.path().join("ids.db") };

    backend::check(&sqlite)?;
    let has_lost_writes = backend::check_loss(&sqlite, |write| {
        write();
        std::fs::remove_file(&sqlite.path).expect("the file is there");
    })?;
    assert!(has_lost_writes);

    let store = PoolStore::new(sqlite).ttl(Duration::from_secs(5));
    store.create_assuming_unused(Layout::TWITTER)?;
    let first = Generator::builder().store(store.clone()).build()?;
    let second = Generator::builder().store(store).build()?;
    assert_ne!(first.status().node(), second.status().node());
    println!("{}\n{}", first.next_id()?, second.next_id()?);
    Ok(first.close().and(second.close())?)
}
