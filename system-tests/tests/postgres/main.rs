//! The `postgres` feature, on real servers.

#![cfg(unix)]

mod access;
mod copies;
mod faults;
mod pgbouncer;
mod schemas;
mod servers;
mod tables;

use testkit::postgres::PostgresServer;
use tickflake::postgres::PostgresBackend;

/// A server with a user who has no privilege beyond owning a database. The superuser has the
/// pools' tables on its path.
fn start(config: &str) -> PostgresServer {
    let server = PostgresServer::with_config(config);
    server.sql("CREATE USER ids PASSWORD 'hunter2/@'; ALTER DATABASE postgres OWNER TO ids");
    server.sql("ALTER USER test SET search_path = public, tickflake");
    server
}

fn url_at(port: u16) -> String {
    format!("postgres://ids:hunter2%2F%40@127.0.0.1:{port}/postgres")
}

fn backend(server: &PostgresServer) -> PostgresBackend {
    PostgresBackend::new(url_at(server.port())).unwrap()
}

/// Runs a statement that needs the members' databases to have no sessions.
fn with_members_out(server: &PostgresServer, statement: &str) {
    let end = "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE usename = 'ids'";
    server.sql(&format!("ALTER USER ids NOLOGIN; {end}; {statement}; ALTER USER ids LOGIN"));
}
