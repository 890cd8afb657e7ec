//! The `mysql` feature, on MariaDB or, with `TICKFLAKE_TEST_MYSQL`, on MySQL proper.

#![cfg(unix)]

mod access;
mod copies;
mod faults;
mod servers;
mod table;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use testkit::mysql::MysqlServer;
use tickflake::mysql::MysqlBackend;

/// Adds a user who has only the rights that the manual lists.
fn add_user(server: &MysqlServer) {
    let manual = include_str!("../../../docs/mysql.md");
    let grant = manual.lines().find(|line| line.starts_with("GRANT ")).unwrap();
    server.sql(&format!(
        "CREATE USER ids IDENTIFIED BY 'hunter2/@'; {}",
        grant.replace("shop.", "test.")
    ));
}

fn url(server: &MysqlServer) -> String {
    url_at(server.port())
}

fn url_at(port: u16) -> String {
    format!("mysql://ids:hunter2%2F%40@127.0.0.1:{port}/test")
}

fn backend(server: &MysqlServer) -> MysqlBackend {
    MysqlBackend::new(url(server)).unwrap()
}

fn backend_on(server: &MysqlServer, table: &str) -> MysqlBackend {
    let table = utf8_percent_encode(table, NON_ALPHANUMERIC);
    MysqlBackend::new(format!("{}?table={table}", url(server))).unwrap()
}

fn start(options: &[&str]) -> MysqlServer {
    let server = MysqlServer::with_options(options);
    add_user(&server);
    server
}
