//! The stores, and how each is lost, copied and re-pointed.

use system_tests::members::{renew_as_twin, renew_as_twin_on_redis};
use testkit::{postgres::PostgresServer, redis::RedisServer};
use tickflake::postgres::PostgresBackend;

pub(crate) trait Server {
    fn url(&self) -> String;
    /// Answers nobody until it is resumed.
    fn stop(&mut self);
    fn resume(&mut self);
    fn back_up(&mut self);
    fn empty(&mut self);
    /// Crashes, and starts again from the last backup.
    fn restore(&mut self);

    // These return whether the fault happened.

    /// Swaps in the copy that was made with the last backup, with no restart.
    fn put_copy_in_place(&mut self) -> bool {
        false
    }
    fn change_search_path(&mut self) -> bool {
        false
    }
    fn renew_as_twin(&mut self, node: u64) -> bool;
}

impl Server for RedisServer {
    fn url(&self) -> String {
        RedisServer::url(self)
    }

    fn stop(&mut self) {
        self.pause();
    }

    fn resume(&mut self) {
        RedisServer::resume(self);
    }

    fn back_up(&mut self) {
        self.save();
    }

    fn empty(&mut self) {
        self.flush();
    }

    fn restore(&mut self) {
        self.restart();
    }

    fn renew_as_twin(&mut self, node: u64) -> bool {
        renew_as_twin_on_redis(self, "default", node)
    }
}

/// The workers use the database `shop`, which can be dropped and renamed.
pub(crate) fn start_postgres() -> PostgresServer {
    let server = PostgresServer::start();
    let tables = PostgresBackend::new(server.url()).unwrap().ddl();
    server.sql(&format!("CREATE DATABASE shop;\n\\c shop\n{tables}"));
    server
}

/// Runs statements that need `shop` to have no sessions.
fn with_workers_out(server: &PostgresServer, statements: &str) {
    server.sql(&format!(
        "ALTER DATABASE shop ALLOW_CONNECTIONS false;
         SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = 'shop';
         {statements}; ALTER DATABASE shop ALLOW_CONNECTIONS true"
    ));
}

impl Server for PostgresServer {
    fn url(&self) -> String {
        PostgresServer::url(self).strip_suffix("postgres").unwrap().to_owned() + "shop"
    }

    fn stop(&mut self) {
        PostgresServer::stop(self, "fast");
    }

    fn resume(&mut self) {
        PostgresServer::resume(self);
    }

    fn back_up(&mut self) {
        with_workers_out(self, "DROP DATABASE IF EXISTS snap; CREATE DATABASE snap TEMPLATE shop");
        self.stop();
        self.copy("data", "backup");
        self.resume();
    }

    fn empty(&mut self) {
        self.sql("\\c shop\nTRUNCATE tickflake.tickflake_pools");
    }

    fn restore(&mut self) {
        PostgresServer::stop(self, "immediate");
        self.copy("backup", "data");
        self.resume();
    }

    fn put_copy_in_place(&mut self) -> bool {
        with_workers_out(self, "DROP DATABASE shop; ALTER DATABASE snap RENAME TO shop");
        true
    }

    fn change_search_path(&mut self) -> bool {
        let schema = format!("s{}", fastrand::u32(..));
        self.sql(&format!(
            "\\c shop\nCREATE SCHEMA {schema}; ALTER DATABASE shop SET search_path = {schema};
             SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'tickflake'"
        ));
        true
    }

    fn renew_as_twin(&mut self, node: u64) -> bool {
        renew_as_twin(&PostgresBackend::new(Server::url(self)).unwrap(), "default", node)
    }
}
