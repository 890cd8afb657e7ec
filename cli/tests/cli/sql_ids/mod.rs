//! IDs that PostgreSQL issues itself, on real servers.

use std::{
    io::{BufRead, BufReader, Seek, Write},
    process::{Child, Command, Stdio},
    thread,
};

use testkit::{postgres::PostgresServer, wall_clock::WallClock};
use tickflake::{Id, Layout, Parts};

use crate::{sql::sql, support::Ran};

mod faults;
mod issuing;
mod main_pool;
mod pool;
mod recipes;
mod rights;
mod scripts;
mod upgrade;

/// So few IDs a second that every tick is full, and any tick that is used twice shows.
const SLOW: &str = "time:41,node:10,sequence:2,epoch=1288834974657,tick=10ms";

/// A server whose database belongs to `shop`, a user with no other right.
struct Shop {
    server: PostgresServer,
}

impl Shop {
    fn start() -> Shop {
        Shop::on(PostgresServer::start())
    }

    fn on_clock(clock: &WallClock) -> Shop {
        Shop::on(PostgresServer::on_clock(clock))
    }

    fn on(server: PostgresServer) -> Shop {
        server.sql("CREATE USER shop PASSWORD 'shop'; ALTER DATABASE postgres OWNER TO shop");
        Shop { server }
    }

    fn url(&self) -> String {
        url_at(self.server.port())
    }

    fn run(&self, script: &str) -> Ran {
        run_at(&self.url(), script)
    }

    #[track_caller]
    fn query(&self, script: &str) -> String {
        self.run(script).ok().trim_end().to_owned()
    }

    fn try_install(&self, options: &str) -> Ran {
        self.run(&sql(&format!("postgres {options}"), &[]).ok())
    }

    #[track_caller]
    fn install(&self, options: &str) {
        self.try_install(options).ok();
    }

    /// Runs the script of release 0.1.1.
    fn try_install_released(&self, options: &str) -> Ran {
        let script =
            testkit::released_0_1_1().args(["sql", "postgres"]).args(options.split(' ')).output();
        self.run(&Ran::from(script.unwrap()).ok())
    }

    /// The full name of the one sequence whose name has this ending.
    #[track_caller]
    fn sequence(&self, ending: &str) -> String {
        self.query(&format!(
            "SELECT (SELECT oid::regclass FROM pg_class WHERE relkind = 'S' AND relname ~ '_{ending}$')"
        ))
    }

    /// Runs a script as another user, who has the same password.
    fn run_as(&self, user: &str, script: &str) -> Ran {
        run_at(&self.url().replace("//shop", &format!("//{user}")), script)
    }

    #[track_caller]
    fn take(&self, count: usize) -> Vec<u64> {
        ids(&self.query(&select(count)))
    }
}

fn url_at(port: u16) -> String {
    format!("postgres://shop:shop@127.0.0.1:{port}/postgres")
}

fn select(count: usize) -> String {
    format!("SELECT tickflake_next_id() FROM generate_series(1, {count});")
}

fn psql(url: &str) -> Command {
    let mut psql = Command::new("psql");
    psql.args(["-XqAt", "-vON_ERROR_STOP=1", url]).env("PGCLIENTENCODING", "UTF8");
    psql
}

fn run_at(url: &str, script: &str) -> Ran {
    let mut input = tempfile::tempfile().unwrap();
    input.write_all(script.as_bytes()).and_then(|()| input.rewind()).unwrap();
    psql(url).stdin(input).output().unwrap().into()
}

/// Runs a script in several sessions at once, and returns each one's IDs.
fn at_once(url: &str, sessions: usize, script: &str) -> Vec<Vec<u64>> {
    thread::scope(|scope| {
        let spawn = |_| scope.spawn(|| ids(&run_at(url, script).ok()));
        let threads = Vec::from_iter((0..sessions).map(spawn));
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

/// A session that stays open between statements, until it is dropped.
struct Session(Child);

impl Session {
    fn open(shop: &Shop) -> Session {
        Session(psql(&shop.url()).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap())
    }

    fn query(&mut self, script: &str) -> String {
        writeln!(self.0.stdin.as_ref().unwrap(), "{script}\n\\echo done").unwrap();
        let lines = BufReader::new(self.0.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        Vec::from_iter(lines.take_while(|line| line != "done")).join("\n")
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn ids(lines: &str) -> Vec<u64> {
    lines.lines().map(|line| line.parse().unwrap()).collect()
}

fn parts(spec: &str, id: u64) -> Parts {
    spec.parse::<Layout>().unwrap().decode(Id::new(id)).unwrap()
}

fn rises(ids: &[u64]) -> bool {
    ids.is_sorted_by(|a, b| a < b)
}

fn duplicates(mut ids: Vec<u64>) -> usize {
    ids.sort_unstable();
    ids.windows(2).filter(|pair| pair[0] == pair[1]).count()
}
