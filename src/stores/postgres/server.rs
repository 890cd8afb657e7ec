//! Connecting to the primary, and wording what goes wrong.

use std::{
    fmt, io,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use tokio::{
    io::{AsyncRead, AsyncWrite},
    time::timeout,
};
use tokio_postgres::{
    Client, SimpleQueryMessage,
    config::SslMode,
    error::SqlState,
    tls::{MakeTlsConnect, TlsConnect},
};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::url::{Endpoint, Mode, Place};
use crate::{
    Error, ErrorKind,
    error::err,
    stores::net::{
        Server, drive,
        socket::{self, Address},
        sql::{IF_SILENT, root_cause},
        tls::{Remedies, Settings},
    },
    sys::fork::ParentOnly,
};

/// How long one of several servers gets to accept a connection, and to let us in. A server that has
/// gone silent would otherwise take all of a call's time from the next.
const PATIENCE: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(3)];

const REMEDIES: Remedies = Remedies {
    ca: "sslrootcert",
    name: "use that name as the host, or use sslmode=verify-ca",
    identity: "name one with sslcert and sslkey",
    plain: "use sslmode=disable",
};

pub(super) struct Connection {
    pub(super) client: Client,
    /// With the host resolved, so that a cancellation reaches the same server.
    place: Place,
    _parent_only: ParentOnly,
}

/// If the caller's deadline cuts a search short, this has the next begin with the following server.
struct Bookmark<'a>(&'a AtomicUsize, usize);

impl Drop for Bookmark<'_> {
    fn drop(&mut self) {
        self.0.store(self.1, Relaxed);
    }
}

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

impl Server for Endpoint {
    type Connection = Connection;

    const IF_SILENT: &str = IF_SILENT;

    /// Takes the first server that accepts writes. A read-only session of a primary comes second,
    /// since it can still show a pool's status.
    async fn connect(&self) -> Result<Connection, Error> {
        let (mut read_only, mut failure) = (None, None::<Error>);
        let (first, count) = (self.resume_at.swap(0, Relaxed), self.places.len());
        for (turn, index) in (first..count).chain(0..first).enumerate() {
            let if_cut_short = Bookmark(&self.resume_at, (index + 1) % count);
            let places = self.resolve(&self.places[index]).await;
            let places = places.inspect_err(|error| failure = Some(error.clone()));
            let mut places = places.unwrap_or_default().into_iter().peekable();
            let mut found = None;
            while found.is_none()
                && let Some(place) = places.next()
            {
                let is_last = turn + 1 == count && places.peek().is_none();
                match self.log_in_within(place, is_last).await {
                    Ok((connection, true)) => found = Some(connection),
                    Ok((connection, false)) => read_only = read_only.or(Some(connection)),
                    // A wrong password says more than another server's being down.
                    Err(error) => failure = failure.filter(is_lasting).or(Some(error)),
                }
            }
            std::mem::forget(if_cut_short);
            if let Some(connection) = found {
                return Ok(connection);
            }
        }
        read_only.ok_or_else(|| failure.unwrap_or_else(|| self.standby()))
    }

    async fn close(connection: Connection) {
        drop(connection.client);
        // The driver says goodbye once the client is gone.
        tokio::task::yield_now().await;
    }

    /// A statement that waits for a lock does not notice that its client has gone. Without this, a
    /// member's retries would use up the server's connections.
    async fn abandon(&self, Connection { client, place, .. }: Connection) {
        if let (Ok((stream, _mark)), Ok(tls)) = (open(&place).await, self.tls(&place)) {
            let _ = client.cancel_token().cancel_query_raw(stream, tls).await;
        }
    }
}

impl Endpoint {
    /// One place for each address that the host has.
    async fn resolve(&self, place: &Place) -> Result<Vec<Place>, Error> {
        let Place::Tcp(address, name) = place else { return Ok(vec![place.clone()]) };
        let found = address.resolve_async().await.map_err(|error| self.unreachable(error))?;
        let address = |ip: std::net::IpAddr| Address { host: ip.to_string(), port: address.port };
        Ok(found.iter().map(|found| Place::Tcp(address(found.ip()), name.clone())).collect())
    }

    /// The last server gets all the time that is left, unless `connect_timeout` says otherwise.
    async fn log_in_within(
        &self,
        place: Place,
        is_last: bool,
    ) -> Result<(Connection, bool), Error> {
        let usual = if is_last { [Duration::MAX; 2] } else { PATIENCE };
        let [to_connect, to_log_in] = self.connect_timeout.map_or(usual, |given| [given; 2]);
        let late = |_| err!(StoreUnavailable, "{self} does not answer in time");
        let log_in = async {
            let opened = timeout(to_connect, open(&place)).await.map_err(late)?;
            self.log_in(opened.map_err(|error| self.unreachable(error))?, place).await
        };
        timeout(to_log_in, log_in).await.map_err(late)?
    }

    /// Also returns whether the session can write, as far as that matters to the choice of server.
    async fn log_in(
        &self,
        (stream, _parent_only): (Box<dyn Stream>, ParentOnly),
        place: Place,
    ) -> Result<(Connection, bool), Error> {
        let (tls, mut config) = (self.tls(&place)?, self.config.clone());
        if matches!(place, Place::Socket(_)) {
            config.ssl_mode(SslMode::Disable);
        }
        let (client, driver) =
            config.connect_raw(stream, tls).await.map_err(|error| self.blame(error))?;
        drive(driver);

        let mut can_write = true;
        if self.places.len() > 1 {
            let ask = "SELECT pg_is_in_recovery(), current_setting('transaction_read_only')";
            for message in client.simple_query(ask).await.map_err(|error| self.blame(error))? {
                let SimpleQueryMessage::Row(row) = message else { continue };
                if row.try_get(0).ok() != Some(Some("f")) {
                    return Err(self.standby());
                }
                can_write = row.try_get(1).ok() == Some(Some("off"));
            }
        }
        Ok((Connection { client, place, _parent_only }, can_write))
    }

    fn tls(
        &self,
        place: &Place,
    ) -> Result<impl TlsConnect<Box<dyn Stream>, Stream: Send> + use<>, Error> {
        let (mode, name) = match place {
            Place::Tcp(_, name) => (self.mode, name.as_str()),
            Place::Socket(_) => (Mode::Disable, ""),
        };
        let is_on = mode != Mode::Disable;
        let settings = Settings {
            ca: self.ca.as_deref().filter(|_| is_on),
            revoked: self.crl.as_deref(),
            identity: self.cert.as_deref().zip(self.key.as_deref()).filter(|_| is_on),
            accepts_any_name: mode < Mode::VerifyFull,
            accepts_any_certificate: mode < Mode::VerifyCa,
        };
        let mut config = settings.load()?;
        // A server refuses `sslnegotiation=direct` without it.
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        MakeTlsConnect::<Box<dyn Stream>>::make_tls_connect(
            &mut MakeRustlsConnect::new(config),
            name,
        )
        .map_err(|error| err!(InvalidConfig, "cannot set up TLS: {error}"))
    }

    /// This counts as an outage, not as a wrong setting: in a failover, the name may soon lead to a primary.
    pub(super) fn standby(&self) -> Error {
        err!(StoreUnavailable, "{self} is a standby or is read-only; name the primary")
    }

    fn unreachable(&self, error: io::Error) -> Error {
        err!(StoreUnavailable, "cannot use {self}: {error}").with_source(error)
    }

    /// Words an error of the client's, and sorts it by what can cure it.
    pub(super) fn blame(&self, error: tokio_postgres::Error) -> Error {
        use ErrorKind::{InvalidConfig, StoreDamaged, StoreDenied, StoreUnavailable};

        if let Some((kind, why)) = REMEDIES.explain(&error) {
            return Error::new(kind, format_args!("cannot use {self}: {why}")).with_source(error);
        }
        let cause = root_cause(&error);
        // The server's details are left out: they can quote a row.
        let said =
            error.as_db_error().map_or_else(|| cause.to_string(), |db| db.message().to_owned());
        let (kind, advice) = match error.code().cloned() {
            // A standby cannot even plan a query of an unlogged table.
            Some(SqlState::READ_ONLY_SQL_TRANSACTION | SqlState::FEATURE_NOT_SUPPORTED) => {
                return self.standby().with_source(error);
            }
            Some(SqlState::INSUFFICIENT_PRIVILEGE) if said.ends_with(" pg_database") => (
                StoreDenied,
                "; without it, a copy of the database that is put in its place would go undetected. \
                 The user needs GRANT SELECT ON pg_catalog.pg_database",
            ),
            Some(SqlState::INSUFFICIENT_PRIVILEGE) if said.contains("for database") => {
                (StoreDenied, "; the user needs CONNECT")
            }
            Some(SqlState::INSUFFICIENT_PRIVILEGE) if said.contains("for schema") => (
                StoreDenied,
                "; the user needs USAGE on it and, until the tables exist, CREATE on their schema",
            ),
            Some(SqlState::INSUFFICIENT_PRIVILEGE) => (
                StoreDenied,
                "; the user needs SELECT, INSERT, UPDATE and DELETE on both tables and, until they \
                 exist, CREATE on their schema",
            ),
            Some(SqlState::INVALID_PASSWORD | SqlState::INVALID_AUTHORIZATION_SPECIFICATION) => {
                (StoreDenied, "")
            }
            // pgbouncer has this one code for everything.
            Some(SqlState::PROTOCOL_VIOLATION) if said.contains("authentication failed") => {
                (StoreDenied, "")
            }
            Some(SqlState::PROTOCOL_VIOLATION) if said.starts_with("no such database") => {
                (InvalidConfig, "; check its name, or add the database to the pooler")
            }
            Some(SqlState::PROTOCOL_VIOLATION) if said.starts_with("unsupported startup") => {
                (InvalidConfig, "; remove the option `options` from the URL")
            }
            Some(SqlState::INVALID_CATALOG_NAME) => {
                (InvalidConfig, "; check its name, or create the database")
            }
            Some(SqlState::INVALID_SCHEMA_NAME) => {
                (InvalidConfig, "; create a schema, or name another with ?schema=NAME")
            }
            Some(SqlState::UNTRANSLATABLE_CHARACTER) => (InvalidConfig, "; use another name"),
            Some(SqlState::UNDEFINED_COLUMN) => {
                (StoreDamaged, "; something else is using the table")
            }
            // The client tells these two apart by their text only.
            None if said == "password missing" => {
                (StoreDenied, "; put it in the URL or in PGPASSWORD, since .pgpass is not read")
            }
            None if said == "server does not support TLS" => (InvalidConfig, "; change sslmode"),
            _ => (StoreUnavailable, ""),
        };
        Error::new(kind, format_args!("cannot use {self}: {said}{advice}")).with_source(error)
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let places = self.places.iter().map(|place| match place {
            Place::Tcp(address, _) => address.to_string(),
            Place::Socket(path) => path.display().to_string(),
        });
        write!(f, "PostgreSQL at {}", Vec::from_iter(places).join(", "))
    }
}

fn is_lasting(error: &Error) -> bool {
    error.kind() != ErrorKind::StoreUnavailable
}

async fn open(place: &Place) -> io::Result<(Box<dyn Stream>, ParentOnly)> {
    match place {
        Place::Tcp(address, _) => {
            let ip = address.host.parse().map_err(io::Error::other)?;
            let (stream, mark) =
                socket::connect_async(std::net::SocketAddr::new(ip, address.port)).await?;
            Ok((Box::new(stream), mark))
        }
        #[cfg(unix)]
        Place::Socket(path) => {
            let socket = tokio::net::UnixSocket::new_stream()?;
            let mark = ParentOnly::mark(&socket);
            Ok((Box::new(socket.connect(path).await?), mark))
        }
        #[cfg(not(unix))]
        Place::Socket(_) => Err(io::ErrorKind::Unsupported.into()),
    }
}
