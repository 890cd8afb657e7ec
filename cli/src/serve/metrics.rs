//! `GET /metrics`, in Prometheus's text format.

use std::{
    fmt::Display,
    sync::atomic::{AtomicU64, Ordering},
};

use tickflake::Status;

pub(super) const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

#[derive(Default)]
pub(super) struct Counters {
    pub(super) ids_issued: Counter,
    pub(super) requests_refused: Counter,
    pub(super) connections_opened: Counter,
    pub(super) connections_closed: Counter,
    pub(super) connections_refused: Counter,
}

/// Only the server's one thread uses it, so no ordering is needed.
#[derive(Default)]
pub(super) struct Counter(AtomicU64);

impl Counter {
    pub(super) fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Ordering::Relaxed);
    }

    fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

impl Counters {
    pub(super) fn connections(&self) -> u64 {
        self.connections_opened.get() - self.connections_closed.get()
    }
}

pub(super) fn render(counters: &Counters, status: &Status) -> String {
    let lease_left = status.lease_left().unwrap_or_default().as_secs_f64();
    let store_error = status.last_store_error().map(|error| error.kind());
    [
        plain("ids_issued_total", "IDs that were issued.", counters.ids_issued.get()),
        plain("ready", "Whether a request would get an ID.", u8::from(status.is_ready())),
        labelled("node_held", "1 for each node that is held.", "node", status.nodes()),
        plain("nodes", "How many nodes are held.", status.nodes().len()),
        plain(
            "lease_left_seconds",
            "How long IDs could still be issued if the store stopped answering.",
            lease_left,
        ),
        labelled(
            "last_store_error",
            "1 while the store is failing, with the kind of error.",
            "kind",
            store_error.as_slice(),
        ),
        plain("store_errors_total", "Claims and renewals that failed.", status.store_errors()),
        plain("leases_lost_total", "Nodes that were lost while held.", status.leases_lost()),
        plain("waits_total", "Times that the generator waited.", status.waits()),
        plain("faults_total", "Times that the generator refused an ID.", status.faults()),
        plain("regressions_total", "Times that the clock moved backward.", status.regressions()),
        plain(
            "requests_refused_total",
            "Requests for IDs that were refused for overload, or timed out.",
            counters.requests_refused.get(),
        ),
        plain("connections", "Connections that are open.", counters.connections()),
        plain(
            "connections_refused_total",
            "Connections over the limit.",
            counters.connections_refused.get(),
        ),
    ]
    .concat()
}

fn plain(name: &str, help: &str, value: impl Display) -> String {
    format!("{}tickflake_{name} {value}\n", heading(name, help))
}

/// The values are numbers and `snake_case` words, which need no escaping.
fn labelled(name: &str, help: &str, label: &str, values: &[impl Display]) -> String {
    let samples = values.iter().map(|value| format!("tickflake_{name}{{{label}=\"{value}\"}} 1\n"));
    [heading(name, help)].into_iter().chain(samples).collect()
}

fn heading(name: &str, help: &str) -> String {
    let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
    format!("# HELP tickflake_{name} {help}\n# TYPE tickflake_{name} {kind}\n")
}
