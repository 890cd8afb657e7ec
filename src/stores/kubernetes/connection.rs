//! Carrying requests to the API server, many at once.
//!
//! The API server speaks HTTP/2, so one connection does. A proxy in front of it may speak only
//! HTTP/1.1, and then each request that finds the connection busy opens another.

use std::{
    error::Error as StdError,
    io,
    sync::{Arc, Mutex, PoisonError},
};

use http_body_util::{BodyExt, Full, Limited};
use hyper::{
    Request, Response,
    body::Bytes,
    client::conn::{http1, http2},
    header::HOST,
};
use hyper_util::rt::TokioIo;
use rustls::pki_types::ServerName;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::cluster::Cluster;
use crate::{
    Error,
    error::err,
    stores::net::{
        Server, drive, socket,
        tls::{Remedies, Settings},
    },
    sys::fork::ParentOnly,
};

/// Room for a list of 65,536 Leases, at up to 4 KiB each.
const MAX_ANSWER_BYTES: usize = 256 << 20;

const REMEDIES: Remedies = Remedies {
    ca: "?ca=FILE",
    name: "use that name as the host",
    identity: "connect to the API server directly, since only tokens are supported",
    plain: "check the port",
};

type Cause = Box<dyn StdError + Send + Sync>;

/// The wire that is kept open, unless a request over HTTP/1.1 is using it.
pub(super) struct Connection(Mutex<Option<Wire>>);

struct Wire {
    sender: Sender,
    parent_only: Arc<ParentOnly>,
}

enum Sender {
    Http1(http1::SendRequest<Full<Bytes>>),
    Http2(http2::SendRequest<Full<Bytes>>),
}

/// Runs HTTP/2's tasks.
#[derive(Clone)]
struct Executor;

impl<F: Future + Send + 'static> hyper::rt::Executor<F> for Executor {
    fn execute(&self, task: F) {
        drive(task);
    }
}

impl Server for Cluster {
    type Connection = Connection;

    async fn connect(&self) -> Result<Connection, Error> {
        Ok(Connection(Mutex::new(Some(self.open().await?))))
    }
}

impl Cluster {
    /// Sends `request`, and once more on a new wire if the kept one turns out to be closed. Also
    /// returns whether it was sent twice.
    pub(super) async fn send(
        &self,
        connection: &Connection,
        request: Request<Full<Bytes>>,
    ) -> Result<(Response<Bytes>, bool), Error> {
        let kept = connection.borrow();
        let is_repeat = kept.is_some();
        if let Some(mut wire) = kept
            && let Ok(response) = wire.exchange(request.clone()).await
        {
            connection.keep(wire, false);
            return Ok((response, false));
        }
        let mut wire = self.open().await?;
        let response = wire.exchange(request).await.map_err(|cause| self.broken(cause))?;
        connection.keep(wire, true);
        Ok((response, is_repeat))
    }

    async fn open(&self) -> Result<Wire, Error> {
        let host = &self.address.host;
        let name = ServerName::try_from(host.clone())
            .map_err(|_| err!(InvalidConfig, "{host:?} is not a host's name or address"))?;
        let mut tls = Settings { ca: self.ca.as_deref(), ..Settings::default() }.load()?;
        tls.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        let open = async {
            let (stream, mark) = self.reach().await?;
            let stream = TlsConnector::from(Arc::new(tls)).connect(name, stream).await?;
            let sender = if stream.get_ref().1.alpn_protocol() == Some(b"h2") {
                let (sender, driver) = http2::handshake(Executor, TokioIo::new(stream)).await?;
                drive(driver);
                Sender::Http2(sender)
            } else {
                let (sender, driver) = http1::handshake(TokioIo::new(stream)).await?;
                drive(driver);
                Sender::Http1(sender)
            };
            Ok::<_, Cause>(Wire { sender, parent_only: Arc::new(mark) })
        };
        open.await.map_err(|cause| self.broken(cause))
    }

    async fn reach(&self) -> io::Result<(TcpStream, ParentOnly)> {
        let mut outcome = Err(io::Error::other("the name has no address"));
        for address in self.address.resolve_async().await? {
            outcome = socket::connect_async(address).await;
            if outcome.is_ok() {
                break;
            }
        }
        outcome
    }

    pub(super) fn broken(&self, cause: impl Into<Cause>) -> Error {
        let cause = cause.into();
        match REMEDIES.explain(&*cause) {
            Some((kind, why)) => Error::new(kind, format_args!("cannot use {self}: {why}")),
            None => err!(StoreUnavailable, "cannot use {self}: {cause}"),
        }
        .with_source(cause)
    }
}

impl Connection {
    fn borrow(&self) -> Option<Wire> {
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        match kept.as_ref()? {
            Wire { sender: Sender::Http2(sender), parent_only } if !sender.is_closed() => {
                Some(Wire {
                    sender: Sender::Http2(sender.clone()),
                    parent_only: parent_only.clone(),
                })
            }
            Wire { sender: Sender::Http1(sender), .. } if !sender.is_closed() => kept.take(),
            _ => None,
        }
    }

    fn keep(&self, wire: Wire, is_new: bool) {
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if is_new || kept.is_none() {
            *kept = Some(wire);
        }
    }
}

impl Wire {
    async fn exchange(
        &mut self,
        mut request: Request<Full<Bytes>>,
    ) -> Result<Response<Bytes>, Cause> {
        let response = match &mut self.sender {
            Sender::Http2(sender) => sender.send_request(request).await?,
            Sender::Http1(sender) => {
                // HTTP/1.1 has the host in a header, and only the path in the first line.
                let uri = std::mem::take(request.uri_mut());
                let host = uri.authority().map_or("", |host| host.as_str());
                request.headers_mut().insert(HOST, host.parse()?);
                *request.uri_mut() =
                    uri.path_and_query().map_or("/", |path| path.as_str()).parse()?;
                sender.ready().await?;
                sender.send_request(request).await?
            }
        };
        let (head, body) = response.into_parts();
        let body = Limited::new(body, MAX_ANSWER_BYTES).collect().await?.to_bytes();
        Ok(Response::from_parts(head, body))
    }
}
