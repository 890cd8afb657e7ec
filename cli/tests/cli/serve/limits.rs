//! Clients that are too many, too slow or gone.

use super::server::{Server, allow_many_files, head, wait_until};
use crate::support::Sandbox;

#[test]
fn a_head_may_have_16_kib() {
    let sandbox = Sandbox::new();
    let server = Server::start(&sandbox, &[]);
    let status = |len: usize| {
        let padding = "x".repeat(len - head("GET /ready", "X: \r\n").len());
        server.connect().ask("GET /ready", &format!("X: {padding}\r\n")).status
    };
    assert_eq!([status(16 * 1024), status(16 * 1024 + 1)], [200, 431]);
}

#[test]
fn a_connection_over_the_limit_is_refused_until_one_closes() {
    let sandbox = Sandbox::new();
    let server = Server::start(&sandbox, &["--max-connections=2", "--idle-timeout=1h"]);
    let (_first, second) = (server.occupy(), server.occupy());
    server.ask("POST /ids").refuses(503, "too_many_connections", "2 connections");
    assert_eq!(server.ask("GET /ready").status, 200);
    let metrics = server.ask("GET /metrics");
    assert_eq!(
        ["connections", "connections_refused_total"].map(|name| metrics.metric(name)),
        [2.0, 3.0]
    );
    drop(second);
    wait_until(|| server.ask("POST /ids").status == 200);
}

#[test]
fn idle_connections_keep_out_neither_a_probe_nor_a_client() {
    allow_many_files();
    let sandbox = Sandbox::new();
    let server = Server::start(&sandbox, &["--idle-timeout=1h"]);
    let mut idle = Vec::from_iter((0..1200).map(|_| server.connect()));
    assert_eq!(server.ask("GET /ready").status, 200);
    assert!(server.metric("connections") >= 1000.0);

    // The connection that has been idle longest gives way, and no more than are needed.
    wait_until(|| server.ask("POST /ids").status == 200);
    assert!(idle[0].is_closed());
    assert_eq!(idle[1000].ask("POST /ids", "").ids().len(), 1);
}

#[test]
fn an_idle_connection_outlasts_a_load_balancers_minute() {
    let help = Sandbox::new().run(&["serve", "-h"]).ok();
    let flag = help.split_once("--idle-timeout").unwrap().1;
    let default = flag.split_once("[default: ").unwrap().1.split_once("s]").unwrap().0;
    assert!(default.parse::<u32>().unwrap() > 60);
}

/// Far more than a socket's buffers hold.
fn flood() -> String {
    head("POST /ids?n=10000", "").repeat(200)
}

#[test]
fn stalled_clients_hold_up_nobody() {
    let sandbox = Sandbox::new();
    let server = Server::start(&sandbox, &["--idle-timeout=1h"]);
    let mut stalled = [(); 3].map(|()| server.connect());
    stalled[0].send("POST /ids HTTP/1.1\r\nHo");
    stalled[1].send(&flood());
    wait_until(|| server.metric("ids_issued_total") > 0.0);
    assert_eq!(server.ask("POST /ids").ids().len(), 1);
    wait_until(|| server.metric("connections") == 4.0);
    drop(stalled);
    wait_until(|| server.metric("connections") == 1.0);
}

#[test]
fn stalled_clients_are_cut_off() {
    let sandbox = Sandbox::new();
    let server = Server::start(&sandbox, &["--idle-timeout=4s"]);
    let [mut silent, mut halfway, mut idle, mut deaf] = [(); 4].map(|()| server.connect());
    halfway.send("POST /ids HTTP/1.1\r\nHo");
    idle.ask("POST /ids", "").ids();
    deaf.send(&flood());
    assert!(silent.is_closed() && halfway.is_closed() && idle.is_closed());
    wait_until(|| server.metric("connections") == 1.0);
    assert!((10_000.0..2_000_000.0).contains(&server.metric("ids_issued_total")));
}

#[test]
fn clients_cannot_use_up_the_open_files() {
    let sandbox = Sandbox::new();
    let script =
        "ulimit -n 200; exec \"$0\" serve --listen=127.0.0.1:0 --state-dir=ids --idle-timeout=1h";
    let server =
        Server::spawn(&mut sandbox.program("sh", &["-c", script, env!("CARGO_BIN_EXE_tickflake")]));
    let mut clients = [(); 100].map(|()| server.occupy());
    server.ask("POST /ids").refuses(503, "too_many_connections", "100 connections");
    clients[99].send("{}");
    assert_eq!(clients[99].answer().ids().len(), 1);
}
