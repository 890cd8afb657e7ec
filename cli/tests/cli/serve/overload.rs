//! More requests for IDs than the server has time or memory for.

use std::collections::BTreeSet;

use super::server::{Answer, Client, Server, head, wait_until, with_body};
use crate::support::Sandbox;

/// 256 IDs a second, so a line holds nine requests for as many.
const SLOW: &str = "--layout=time:41,node:10,sequence:8,epoch=1288834974657,tick=1s";

/// Turns automatic node scaling off, so that the layout limits the rate.
const ONE_NODE: &str = "--node-span=1";

fn crowd(server: &Server, clients: usize, request: &str) -> Vec<Client> {
    crowd_sending(server, clients, &head(request, ""))
}

fn crowd_sending(server: &Server, clients: usize, text: &str) -> Vec<Client> {
    super::server::allow_many_files();
    let mut clients = Vec::from_iter((0..clients).map(|_| server.connect()));
    clients.iter_mut().for_each(|client| client.send(text));
    clients
}

#[test]
fn what_fits_in_the_wait_is_served_and_the_rest_is_refused_first() {
    let sandbox = Sandbox::new();
    let server = Server::start(&sandbox, &[SLOW, "--ttl=1h", ONE_NODE]);
    let mut clients = crowd(&server, 32, "POST /ids?n=256");
    wait_until(|| server.metric("requests_refused_total") >= 16.0);
    // The refusals have not waited for the others to be served.
    assert!(server.metric("ids_issued_total") < 8.0 * 256.0);
    assert_eq!(server.ask("GET /ready").status, 200);

    let (served, refused): (Vec<Answer>, _) =
        clients.iter_mut().map(Client::answer).partition(|answer| answer.status == 200);
    assert!(served.len() >= 9 && served.iter().all(|answer| answer.ids().len() == 256));
    refused.iter().for_each(|answer| answer.refuses(503, "overloaded", "only 2432"));
    assert_eq!(server.metric("requests_refused_total"), refused.len() as f64);
    assert_eq!(server.ask("POST /ids?n=256").ids().len(), 256);
}

#[test]
fn a_batch_that_cannot_be_made_in_time_is_refused_unless_a_lead_covers_it() {
    let sandbox = Sandbox::new();
    let server = Server::start(&sandbox, &[SLOW, "--ttl=1h", ONE_NODE]);
    server.ask("POST /ids?n=10000").refuses(503, "overloaded", "only 2816");
    assert_eq!(server.metric("waits_total"), 0.0);
    let server = Server::start(&sandbox, &[SLOW, "--ttl=1h", ONE_NODE, "--max-lead=1m"]);
    assert_eq!(server.ask("POST /ids?n=10000").ids().len(), 10_000);
}

#[test]
fn a_busy_gene_holds_up_no_other() {
    let sandbox = Sandbox::new();
    let layout = "--layout=time:41,node:10,sequence:4,gene:2,epoch=1288834974657,tick=1s";
    let server = Server::start(&sandbox, &[layout, "--ttl=1h", ONE_NODE]);
    let _busy = crowd(&server, 2, "POST /ids?n=160&key=1");
    wait_until(|| server.metric("requests_refused_total") == 1.0);
    server.ask("POST /ids?key=5").refuses(503, "overloaded", "160 ahead");
    assert_eq!(server.ask("POST /ids?key=2").ids().len(), 1);
}

/// That a batch leaves them part of each tick is tested beside the handler, where no timing matters.
#[test]
fn small_requests_pass_a_line_of_batches_and_share_no_id_with_them() {
    let genes = "--layout=time:39,node:10,sequence:6,gene:2,epoch=1288834974657,tick=10ms";
    let keys = serde_json::json!({ "keys": vec![1; 3000] }).to_string();
    for (layout, batch, single, total) in [
        ("--layout=sonyflake", head("POST /ids?n=10000", ""), "POST /ids", 50_012),
        (genes, head("POST /ids?n=3000&key=1", ""), "POST /ids?key=1", 15_012),
        (genes, with_body("POST /ids", &keys), "POST /ids?key=1", 15_012),
    ] {
        let sandbox = Sandbox::new();
        let server = Server::start(&sandbox, &[layout, "--ttl=1h", ONE_NODE]);
        let mut client = server.connect();
        let mut batches = crowd_sending(&server, 5, &batch);
        wait_until(|| server.metric("waits_total") > 0.0);
        let singles = Vec::from_iter((0..12).map(|_| client.ask(single, "").ids()[0]));

        let batches = Vec::from_iter(batches.iter_mut().flat_map(|client| client.answer().ids()));
        assert!(singles.last() < batches.iter().max(), "behind {}", &batch[..20]);
        assert_eq!(BTreeSet::from_iter(batches.iter().chain(&singles)).len(), total);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn clients_that_do_not_read_cannot_use_up_the_memory() {
    /// How many answers fit in the server's memory for them.
    const FITTING: usize = (32 << 20) / 230_016;

    let sandbox = Sandbox::new();
    let flags = ["--idle-timeout=1h", "--layout=wide", "--max-connections=2000"];
    let server = Server::start(&sandbox, &flags);
    let count = |name| server.metric(name) as usize;
    let served = || count("ids_issued_total") / 10_000;
    let mut clients = crowd(&server, 1000, "POST /ids?n=10000");
    wait_until(|| served() + count("requests_refused_total") == 1000);
    // On a slow machine, requests run out of time before the memory is full.
    for more in served()..FITTING {
        clients.extend(crowd(&server, 1, "POST /ids?n=10000"));
        wait_until(|| served() > more);
    }

    server.ask("POST /ids?n=10000").refuses(503, "overloaded", "32 MiB");
    assert_eq!(server.ask("GET /ready").status, 200);
    assert_eq!(server.ask("POST /ids?n=100").ids().len(), 100);
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.child.id())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    let peak_kib: u64 = peak.trim_end_matches("kB").trim().parse().unwrap();
    let manifest = include_str!("../../../../examples/deploy/serve.yaml");
    assert!(manifest.contains("limits: {memory: 128Mi}"));
    assert!(peak_kib < 128 * 1024, "{peak}");

    // Reading an answer frees its memory, and so does going away.
    assert!(clients.iter_mut().any(|client| client.answer().status == 200));
    let _in_its_place = crowd(&server, 1, "POST /ids?n=10000");
    wait_until(|| served() > FITTING);
    server.ask("POST /ids?n=10000").refuses(503, "overloaded", "32 MiB");
    drop(clients);
    wait_until(|| server.ask("POST /ids?n=10000").status == 200);
}

#[test]
fn a_server_on_default_settings_claims_more_nodes_under_load() {
    let sandbox = Sandbox::new();
    let layout = "--layout=time:41,node:10,sequence:2,epoch=1288834974657,tick=50ms";
    let server = Server::start(&sandbox, &[layout]);
    assert_eq!(server.metric("nodes"), 1.0);
    wait_until(|| server.ask("POST /ids?n=40").ids().len() == 40 && server.metric("nodes") > 1.0);
}
