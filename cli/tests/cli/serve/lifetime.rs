//! Waiting for IDs, losing the lease, and stopping.

use std::{
    io::{BufRead, BufReader},
    net::TcpStream,
};

use super::server::{Server, command, head, store, wait_until};
use crate::support::Sandbox;
use testkit::{redis::RedisServer, signal};

/// Two IDs a second, so that a request stays in flight.
const SLOW: &str = "--layout=time:41,node:10,sequence:1,epoch=1288834974657,tick=1s";

#[test]
fn sigterm_finishes_the_requests_in_flight_and_frees_the_node() {
    let sandbox = Sandbox::new();
    let flags = [SLOW, "--node=5", "--ttl=1h", "--idle-timeout=1h"];
    let mut server = Server::start(&sandbox, &flags);
    let [mut waiting, mut halfway, mut idle] = [(); 3].map(|()| server.connect());
    halfway.send("POST /ids HTTP/1.1\r\nHo");
    waiting.send(&head("POST /ids?n=9", ""));
    // These are answered while the one thread has a request that waits.
    wait_until(|| idle.ask("GET /metrics", "").metric("waits_total") > 0.0);
    assert_eq!(server.metric("ids_issued_total"), 0.0);

    signal(server.child.id(), "TERM");
    wait_until(|| TcpStream::connect(&server.address).is_err());
    let ids = waiting.answer().ids();
    assert!(ids.len() == 9 && idle.is_closed() && halfway.is_closed());
    assert!(server.child.wait().unwrap().success());

    let next = ["next", SLOW, "--store", &store(&sandbox), "--node=5", "--claim-timeout=30s"];
    let next = sandbox.run(&next).ok();
    assert!(next.trim().parse::<u64>().unwrap() > ids[8]);
}

#[test]
fn a_request_waits_past_the_idle_limit_but_not_past_its_own() {
    let sandbox = Sandbox::new();
    let server = Server::start(&sandbox, &[SLOW, "--ttl=1h", "--idle-timeout=2s"]);
    server.occupy().answer().refuses(503, "timeout", "10s");
    assert_eq!(server.metric("requests_refused_total"), 1.0);
}

#[test]
fn a_signal_ends_the_wait_for_a_node() {
    let sandbox = Sandbox::new();
    let _holder = Server::start(&sandbox, &["--node=5"]);
    let mut child = command(&sandbox, &["--node=5", "--claim-timeout=1h"]).spawn().unwrap();
    let mut said = BufReader::new(child.stderr.take().unwrap()).lines();
    assert!(said.any(|line| line.unwrap().contains("waiting")));
    signal(child.id(), "INT");
    assert!(child.wait().unwrap().success());
}

#[test]
#[ignore = "needs redis-server"]
fn it_answers_503_while_the_lease_is_gone_and_recovers() {
    let (sandbox, mut redis) = (Sandbox::new(), RedisServer::start());
    let server =
        Server::start(&sandbox, &["--store", &redis.url(), "--ttl=2s", "--claim-timeout=60s"]);
    let before = server.ask("POST /ids").ids();

    redis.stop();
    wait_until(|| server.ask("GET /ready").status == 503);
    server.ask("GET /ready").refuses(503, "not_ready", "");
    server.ask("POST /ids").refuses(503, "lease_expired", "lease");
    let metrics = server.ask("GET /metrics");
    let gauges = ["ready", "nodes", "last_store_error{kind=\"store_unavailable\"}"];
    assert_eq!(gauges.map(|name| metrics.metric(name)), [0.0, 0.0, 1.0]);
    assert!(metrics.metric("store_errors_total") > 0.0 && metrics.metric("faults_total") > 0.0);

    redis.restart();
    wait_until(|| server.ask("GET /ready").status == 200);
    assert!(server.ask("POST /ids").ids() > before);
}
