//! Accepting connections, bounding their number and their idle time, and draining them.
//!
//! `axum::serve` has none of these limits, so this drives hyper itself.

use std::{pin::pin, rc::Rc, sync::Arc, time::Duration};

use axum::{Router, response::IntoResponse};
use hyper::{
    Request,
    body::Incoming,
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{rt::TokioIo, service::TowerToHyperService};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::watch,
    task,
    time::{self, Instant},
};

use super::{
    answer::Refusal,
    metrics::Counters,
    seats::{Seats, WaitingSince},
    system,
};
use crate::console;

/// The request line and the headers together, in bytes.
const MAX_HEAD: usize = 16 * 1024;

/// What a connection may buffer of pipelined requests, or of their answers.
const MAX_BUFFER: usize = 32 * 1024;

/// How long a client gets to finish once it has been refused, or the server is stopping.
const LAST_CHANCE: Duration = Duration::from_secs(2);

/// At the limit, a connection that has been idle this long is closed to make room for a new one. Any
/// sooner, its client is likely to be sending a request.
const EVICTABLE: Duration = Duration::from_secs(1);

/// At most this many connections over the limit wait for their one answer. The oldest gives way to a
/// new one, so that silent clients cannot keep a probe out.
const MAX_SURPLUS: usize = 64;

/// A failure to accept tends to last, so trying again at once would only spin.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub(super) connections: u32,
    pub(super) idle: Duration,
}

/// Serves until `stop` resolves, and then until the requests in flight have their answers.
pub(super) async fn serve(
    listener: TcpListener,
    router: Router,
    limits: Limits,
    counters: Arc<Counters>,
    mut stop: impl Future<Output = ()> + Unpin,
) {
    let (stopping, _) = watch::channel(());
    let (mut served, mut surplus) = (Seats::default(), Seats::default());
    let mut is_failing = false;
    loop {
        let accepted = tokio::select! {
            biased;
            () = &mut stop => break,
            Some(()) = served.closed() => {
                counters.connections_closed.add(1);
                continue;
            }
            Some(()) = surplus.closed() => continue,
            accepted = listener.accept() => accepted,
        };
        let was_failing = std::mem::replace(&mut is_failing, accepted.is_err());
        match accepted {
            Ok((stream, _)) => {
                let (router, is_full) =
                    (router.clone(), served.len() >= limits.connections as usize);
                if !is_full || served.evict(EVICTABLE) {
                    counters.connections_opened.add(1);
                    served.add(|since| {
                        answer(stream, router, limits.idle, since, stopping.subscribe())
                    });
                } else {
                    counters.connections_refused.add(1);
                    if surplus.len() >= MAX_SURPLUS {
                        surplus.evict(Duration::ZERO);
                    }
                    surplus.add(|_| answer_surplus(stream, router, limits.connections));
                }
                if is_full {
                    // Lets the evicted connection close, and the new one be read before it is evicted.
                    task::yield_now().await;
                }
            }
            Err(_) if was_failing => time::sleep(ACCEPT_PAUSE).await,
            Err(error) => console::warning(format_args!("cannot accept a connection: {error}")),
        }
    }
    drop(listener);
    stopping.send_replace(());
    while served.closed().await.is_some() {}
}

fn http() -> http1::Builder {
    let mut builder = http1::Builder::new();
    // A client may close its sending side and still wait for the answer. The idle limit takes the
    // place of hyper's timeout, which covers only the reading of a head.
    builder.half_close(true).header_read_timeout(None);
    builder.max_header_size(MAX_HEAD).max_buf_size(MAX_BUFFER);
    builder
}

async fn answer(
    stream: TcpStream,
    router: Router,
    mut idle: Duration,
    waiting_since: WaitingSince,
    mut stopping: watch::Receiver<()>,
) {
    // Without it the answers still arrive, only later.
    let _ = stream.set_nodelay(true);
    system::limit_unsent(&stream);

    let router = TowerToHyperService::new(router);
    let service = service_fn(|request| {
        let (answered, waiting_since) = (router.call(request), Rc::clone(&waiting_since));
        waiting_since.set(None);
        async move {
            let response = answered.await;
            waiting_since.set(Some(Instant::now()));
            response
        }
    });

    let mut connection = pin!(http().serve_connection(TokioIo::new(stream), service));
    loop {
        let since = waiting_since.get();
        tokio::select! {
            biased;
            // An error here means that the client broke off, which is not worth logging.
            _ = &mut connection => return,
            Ok(()) = stopping.changed() => {
                connection.as_mut().graceful_shutdown();
                idle = idle.min(LAST_CHANCE);
            }
            () = time::sleep_until(since.unwrap_or_else(Instant::now) + idle) => {
                if since.is_some() && since == waiting_since.get() {
                    return;
                }
            }
        }
    }
}

/// Answers one request on a connection over the limit: a probe or a scrape as usual, and any other
/// with 503. It reads the request first in any case, because closing a socket with unread bytes resets
/// the connection, and the client could lose the answer.
async fn answer_surplus(stream: TcpStream, router: Router, limit: u32) {
    let router = TowerToHyperService::new(router);
    let service = service_fn(|request: Request<Incoming>| async {
        if matches!(request.uri().path(), "/ready" | "/metrics") {
            return router.call(request).await;
        }
        let message = format!(
            "the limit of {limit} connections (--max-connections) is reached; retry later or on \
             another replica"
        );
        Ok(Refusal::unavailable("too_many_connections", message).into_response())
    });
    let connection = http().keep_alive(false).serve_connection(TokioIo::new(stream), service);
    let _ = time::timeout(LAST_CHANCE, connection).await;
}
