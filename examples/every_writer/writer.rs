//! The Rust writer.

use std::{env, fs::File, io::Write, process::ExitCode, thread, time::Duration};

use tickflake::{AnyStore, Generator, Id};
use tokio_postgres::NoTls;

use crate::{Result, TTL};

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn run() -> Result<ExitCode> {
    let url = env::var("TICKFLAKE_STORE_URL")?;
    let mut log = File::create_new(format!("{}/rust.{}", env::var("LOGS")?, std::process::id()))?;
    // With few nodes, those of killed writers are soon used again. 1023 is the database's own.
    let builder = Generator::builder().store(AnyStore::new(&url)?.ttl(TTL)).nodes(1012..=1023);
    let ids = builder.claim_timeout(Duration::from_secs(60)).build()?;
    loop {
        // The database is down, or the lease has yet to be renewed.
        if write(&url, &ids, &mut log).await.is_err() {
            thread::sleep(Duration::from_millis(100));
        }
    }
}

async fn write(url: &str, ids: &Generator, log: &mut File) -> Result<()> {
    let (database, connection) = tokio_postgres::connect(url, NoTls).await?;
    tokio::spawn(connection);
    loop {
        let mut batch = [Id::default(); 200];
        ids.fill(&mut batch)?;
        log.write_all(batch.map(|id| format!("{id}\n")).concat().as_bytes())?;
        let batch = batch.into_iter().map(|id| Ok(id.try_into()?)).collect::<Result<Vec<i64>>>()?;
        database
            .execute("INSERT INTO orders SELECT unnest($1::bigint[]), 'rust'", &[&batch])
            .await?;
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}
