//! Rust, Python, Node, Java and SQL write one table while they are killed and the database crashes.
//! `examples/every_writer/run` builds and runs it.
//!
//! A primary key would hide a duplicate by refusing it, and a crash by losing it. So each writer
//! also logs every ID as soon as it has it, and the duplicates are counted in those logs.

mod tally;
mod writer;

use std::{
    env, fs,
    os::unix::process::{CommandExt, ExitStatusExt},
    path::Path,
    process::{Child, Command, ExitCode, Stdio},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use signal_hook::consts::{SIGINT, SIGKILL, SIGTERM};
use testkit::{postgres::PostgresServer, succeed, wait_until};
use tickflake::{AnyStore, Layout, Store};

use crate::tally::Tally;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const WRITERS: [&str; 5] = ["rust", "python", "node", "java", "sql"];
const JAVA: usize = 3;
const SQL: usize = 4;

/// It is short, so that writers are soon back after a crash. Each writer names the same.
const TTL: Duration = Duration::from_secs(2);

const TABLE: &str = "
    CREATE TABLE orders (id bigint PRIMARY KEY DEFAULT tickflake_next_id(), writer text NOT NULL);

    -- The server's log keeps what a rollback or a crash takes out of a table.
    CREATE FUNCTION log_id() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN RAISE LOG ''issued %'', NEW.id; RETURN NEW; END';
    CREATE TRIGGER log_id BEFORE INSERT ON orders
        FOR EACH ROW WHEN (NEW.writer = 'sql') EXECUTE FUNCTION log_id();";

fn main() -> Result<ExitCode> {
    let kills: usize = match env::args().nth(1).as_deref() {
        Some("write") => return writer::run(),
        Some(kills) => kills.parse().map_err(|_| format!("{kills:?} is not a number of kills"))?,
        None => 12,
    };
    let is_stopped = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, Arc::clone(&is_stopped))?;
    }

    let logs = tempfile::tempdir()?;
    let quiet = "log_error_verbosity = terse\nlog_min_error_statement = panic";
    let database = PostgresServer::with_config(quiet);
    AnyStore::new(database.url())?.ttl(TTL).create_assuming_unused(Layout::default())?;
    database.sql(&succeed(Command::new("tickflake").args(["sql", "postgres", "--node", "1023"])));
    database.sql(TABLE);

    let start = |name| Writer::start(name, &database, logs.path());
    let mut writers = WRITERS.into_iter().map(start).collect::<Result<Vec<_>>>()?;
    let mut crashes = 0;
    for round in 0..=kills {
        let before = WRITERS.map(|name| rows_of(&database, name));
        // Relaxed: the flag publishes nothing else.
        wait_until("every writer has added rows", || {
            // `tickflake run` ends its command if a crash outlasts the lease. Start it again, as
            // systemd or Kubernetes would.
            if writers[JAVA].has_lost_its_lease() {
                println!("restarting the java writer, whose lease could not be renewed");
                writers[JAVA] = start("java").expect("it has started before");
            }
            let has_added = |(name, rows)| rows_of(&database, name) > rows + 2_000;
            is_stopped.load(Relaxed) || WRITERS.into_iter().zip(before).all(has_added)
        });
        if round == kills || is_stopped.load(Relaxed) {
            break;
        }

        let victim = &mut writers[round % WRITERS.len()];
        println!("killing the {} writer", victim.name);
        assert!(victim.has_lost_its_lease() || victim.kill()? == Some(SIGKILL), "it had ended");
        *victim = start(victim.name)?;
        if round % 3 == 1 {
            println!("crashing PostgreSQL");
            database.stop("immediate");
            database.resume();
            crashes += 1;
            // The others connect again by themselves, but psql does not.
            writers[SQL] = start("sql")?;
        }
    }
    drop(writers);
    assert_eq!(database.log().matches("automatic recovery in progress").count(), crashes);

    let mut tally = Tally::default();
    for entry in fs::read_dir(logs.path())? {
        let path = entry?.path();
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        tally.add_log(&name, &fs::read_to_string(&path)?, "")?;
    }
    tally.add_log("sql", &database.log(), "LOG:  issued ")?;
    tally.add_rows(&database.sql("SELECT writer, id FROM orders"))?;
    println!("\n{tally}");
    Ok(if tally.is_sound() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn rows_of(database: &PostgresServer, writer: &str) -> u64 {
    let count = database.sql(&format!("SELECT count(*) FROM orders WHERE writer = '{writer}'"));
    count.parse().expect("a count is a number")
}

/// A program and the workers that it forks. It is killed on drop.
struct Writer {
    name: &'static str,
    process: Option<Child>,
}

impl Writer {
    fn start(name: &'static str, database: &PostgresServer, logs: &Path) -> Result<Writer> {
        let here = Path::new(env!("CARGO_MANIFEST_DIR")).join("every_writer");
        let (mut command, argument) = match name {
            "rust" => (Command::new(env::current_exe()?), "write".into()),
            "python" => (Command::new("python"), here.join("writer.py")),
            "node" => (Command::new("node"), here.join("writer.mjs")),
            "java" => {
                let mut run = Command::new("tickflake");
                run.args(["run", "--nodes=1012-1023", "--claim-timeout=60s"]);
                run.args([&format!("--ttl={TTL:?}"), "--", "java"]);
                let url = format!("jdbc:postgresql://127.0.0.1:{}/postgres", database.port());
                run.env("JDBC_URL", url + "?user=test");
                (run, "HutoolWriter".into())
            }
            _ => {
                let mut psql = database.tool("psql");
                psql.stdin(fs::File::open(here.join("writer.sql"))?).stderr(Stdio::null());
                (psql, database.url().into())
            }
        };
        command.arg(argument).env("TICKFLAKE_STORE_URL", database.url()).env("LOGS", logs);
        command.env_remove("TICKFLAKE_POOL").env_remove("TICKFLAKE_LAYOUT");
        let process = command.stdout(Stdio::null()).process_group(0).spawn()?;
        Ok(Writer { name, process: Some(process) })
    }

    /// Whether this is the Java writer, and `tickflake run` has given up.
    fn has_lost_its_lease(&mut self) -> bool {
        let has_failed = |run: &mut Child| {
            run.try_wait().is_ok_and(|end| end.is_some_and(|end| end.code() == Some(1)))
        };
        self.name == "java" && self.process.take_if(has_failed).is_some()
    }

    /// Returns the signal that ended it.
    fn kill(&mut self) -> Result<Option<i32>> {
        let Some(mut process) = self.process.take() else { return Ok(None) };
        let script = format!("kill -KILL -{}", process.id());
        Command::new("sh").args(["-c", &script]).output()?;
        Ok(process.wait()?.signal())
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        let _ = self.kill();
    }
}
