//! `tickflake serve`

use std::{
    io,
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use tickflake::{__private::Config, Generator};
use tokio::{
    net::TcpSocket,
    runtime,
    task::{JoinHandle, LocalSet},
};

use crate::{
    args, console,
    failure::Failure,
    issuer::{self, IssuerArgs},
    store,
};

// Each module imports only from the groups above its own.
mod answer;
mod metrics;
mod seats;
mod system;

mod connections;
mod query;
mod token;

mod admission;

mod routes;

use admission::Admission;
use connections::Limits;
use metrics::Counters;
use routes::Service;
use token::Tokens;

/// Serve IDs over HTTP
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The address to listen on. Any address other than loopback needs a token in TICKFLAKE_TOKEN
    #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:7471", value_parser = address)]
    listen: SocketAddr,
    /// Require no token, so that anybody who can reach the address gets IDs
    #[arg(long)]
    no_auth: bool,
    /// How many connections may be open at once
    #[arg(long, value_name = "N", default_value_t = 1024)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    max_connections: u32,
    /// How long a client may take to read a response and send its next request
    // The default is longer than a load balancer's usual 60 s, so that the balancer closes first.
    #[arg(long, value_name = "TIME", default_value = "75s", value_parser = idle_timeout)]
    idle_timeout: Duration,
    #[command(flatten)]
    issuer: IssuerArgs,
}

const EXAMPLES: &str = "\
Examples:
  tickflake serve --store postgres://ids@db/shop
  TICKFLAKE_TOKEN=$(cat token) tickflake serve --listen 0.0.0.0:7471 --state-dir /var/lib/ids
  curl -X POST 'http://127.0.0.1:7471/ids?n=100'

It also serves GET at /ids/ID, /ready, /metrics and /openapi.json.

TICKFLAKE_EXTRA_TOKEN is accepted as well as TICKFLAKE_TOKEN, so that the token can be rotated.
TICKFLAKE_METRICS_TOKEN is accepted for /metrics only.

Each server leases a node, a number that no other running generator has, from a pool in a store.
Give all replicas the same store.";

/// Connections that the system holds until they are accepted.
const BACKLOG: u32 = 1024;

fn address(text: &str) -> Result<SocketAddr, String> {
    let numeric = text.strip_prefix("localhost:").map(|port| format!("127.0.0.1:{port}"));
    let parsed = numeric.as_deref().unwrap_or(text).parse();
    parsed.map_err(|_| "write an IP address and a port, such as 127.0.0.1:7471 or [::]:7471".into())
}

fn idle_timeout(text: &str) -> Result<Duration, String> {
    let allowed = Duration::from_millis(100)..=Duration::from_secs(86_400);
    Some(args::duration(text)?)
        .filter(|time| allowed.contains(time))
        .ok_or("use 100ms to 1d".into())
}

pub(crate) fn run(args: Args) -> Result<(), Failure> {
    let tokens = Tokens::for_address(args.listen, args.no_auth)?;
    let config = store::required(args.issuer.flags(), "")?;
    // One thread is enough for most loads. For more, run more replicas.
    let runtime = runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|error| Failure::Other(format!("cannot start: {error}")))?;
    let served = console::without_blocking(|| {
        LocalSet::new().block_on(&runtime, serve(args, config, tokens))
    });
    // If a signal came during the claim, the claim's thread may have outlasted the wait for it.
    runtime.shutdown_background();
    served
}

async fn serve(args: Args, config: Config, tokens: Tokens) -> Result<(), Failure> {
    let Args { listen, issuer, .. } = args;
    let cannot_listen = |error| Failure::Other(format!("cannot listen on {listen}: {error}"));
    let signal = system::stop_signal();
    let signal =
        signal.map_err(|error| Failure::Other(format!("cannot watch for signals: {error}")))?;
    let mut stop = std::pin::pin!(signal);
    let limits =
        Limits { connections: system::make_room(args.max_connections), idle: args.idle_timeout };

    // Bind before claiming a node, so that a port in use fails at once. Listen only after the
    // claim, so that until then clients are refused and try another replica.
    let socket = bind(listen).map_err(cannot_listen)?;
    // The limits count only the configured nodes, since automatic scaling may not find more.
    let admission =
        Admission::new(issuer.layout(), issuer.node_span.unwrap_or(1), issuer.max_lead());
    let is_stopping = Arc::new(AtomicBool::new(false));
    let stop_claim = Arc::clone(&is_stopping);
    let mut claim = tokio::task::spawn_blocking(move || issuer.build(&config, &stop_claim));
    let generator = tokio::select! {
        biased;
        built = &mut claim => built.map_err(|error| Failure::Other(error.to_string()))??,
        () = &mut stop => {
            is_stopping.store(true, Relaxed);
            abandon(claim).await;
            return Ok(());
        }
    };

    let served = async {
        let listener = socket.listen(BACKLOG)?;
        console::note(format_args!("listening on http://{}", listener.local_addr()?));
        let counters = Arc::new(Counters::default());
        let router = routes::router(Service {
            generator: generator.clone(),
            admission,
            counters: Arc::clone(&counters),
            tokens,
            has_gene: generator.layout().gene_count().is_some(),
        });
        connections::serve(listener, router, limits, counters, stop).await;
        Ok(())
    };
    let served = served.await.map_err(cannot_listen);
    // This blocks, but no request is left for it to hold up.
    issuer::close(&generator);
    served
}

/// Waits while a claim that was told to stop gives its nodes back. A second signal ends the wait.
async fn abandon(claim: JoinHandle<Result<Generator, Failure>>) {
    let again = system::stop_signal();
    issuer::note_last_claim();
    let built = tokio::select! {
        biased;
        built = claim => built,
        Some(()) = async { again.ok()?.await; Some(()) } => return,
    };
    if let Ok(Ok(generator)) = built {
        issuer::close(&generator);
    }
}

fn bind(address: SocketAddr) -> io::Result<TcpSocket> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // Lets a restarted server bind the port at once. On Windows the same option would let any other
    // process take the port.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    Ok(socket)
}
