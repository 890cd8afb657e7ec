//! Connecting, and wording what goes wrong.

use std::{fmt, fs};

use mysql_async::{
    ClientIdentity, Conn, DriverError, IoError, OptsBuilder, SslOpts, prelude::Queryable,
};

use super::{
    signs::typed,
    url::{Endpoint, SslMode},
};
use crate::{
    Error, ErrorKind,
    error::{Quoted, err},
    stores::net::{
        Server,
        sql::{IF_SILENT, root_cause},
        tls::{Remedies, crypto_provider},
    },
    sys::fork::ParentOnly,
};

/// Overrides each of the server's defaults that could change what a statement of ours means.
///
/// A wait for a lock ends after a second, since it would outlast our deadline and our hanging up.
/// Without the last setting, MySQL answers questions about a table from a cache that lasts a day.
const SESSION: &str = "SET NAMES utf8mb4; SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ; \
    SET autocommit = 1, completion_type = 0, time_zone = '+00:00', \
    sql_select_limit = 18446744073709551615, sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', \
    innodb_lock_wait_timeout = 1, lock_wait_timeout = 1 \
    /*!80003 , information_schema_stats_expiry = 0 */";

/// An older server hides from us that it is a replica. Only a server that is new enough runs one of
/// these comments, whatever version a proxy claims.
const IS_NEW_ENOUGH: &str = "SELECT FALSE /*!80026 OR TRUE */ /*M!100500 OR TRUE */, VERSION()";

/// When told to skip the name check, the client ignores only an error whose text has this word.
/// rustls's error does not, but it quotes the name that was asked for. So we ask for this name.
const ANY_NAME: &str = "NotValidForName";

const REMEDIES: Remedies = Remedies {
    ca: "ssl-ca",
    name: "give that name in ssl-name, or use ssl-mode=VERIFY_CA with ssl-ca",
    identity: "name one with ssl-cert and ssl-key",
    plain: "use ssl-mode=DISABLED",
};

pub(super) struct Connection {
    pub(super) client: Conn,
    _parent_only: Option<ParentOnly>,
}

impl Server for Endpoint {
    type Connection = Connection;

    const IF_SILENT: &str = IF_SILENT;

    async fn connect(&self) -> Result<Connection, Error> {
        let options = self.options().await?;
        let with = |tls: Option<SslOpts>| Conn::new(options.clone().ssl_opts(tls));
        let tls = self.tls()?;
        let connected = match (with(tls.clone()).await, self.mode()) {
            (
                Err(mysql_async::Error::Driver(DriverError::NoClientSslFlagFromServer)),
                SslMode::Preferred,
            ) => with(None).await,
            // Second, since some services pick the server by the name that is asked for. Without
            // `ssl-ca` the name is always checked: any site has a certificate from a public CA.
            (Err(error), SslMode::VerifyCa)
                if self.ca.is_some()
                    && root_cause(&error).to_string().contains("not valid for name") =>
            {
                let any_name = |tls: SslOpts| {
                    tls.with_danger_skip_domain_validation(true)
                        .with_danger_tls_hostname_override(Some(ANY_NAME))
                };
                with(tls.map(any_name)).await
            }
            (connected, _) => connected,
        };
        let mut client = connected.map_err(|error| self.blame(error))?;
        let _parent_only = mark(&client);
        let rows = client.query(IS_NEW_ENOUGH).await.and_then(typed::<(bool, String)>);
        if let [(false, version)] = &*rows.map_err(|error| self.blame(error))? {
            return Err(err!(
                InvalidConfig,
                "cannot use {self}: its version is {}; use MySQL 8.0.26 or MariaDB 10.5, or later",
                Quoted(version)
            ));
        }
        client.query_drop(SESSION).await.map_err(|error| self.blame(error))?;
        Ok(Connection { client, _parent_only })
    }

    async fn close(connection: Connection) {
        let _ = connection.client.disconnect().await;
    }
}

impl Endpoint {
    async fn options(&self) -> Result<OptsBuilder, Error> {
        let options = OptsBuilder::default()
            .socket(self.socket.as_ref())
            .prefer_socket(false)
            .user(Some(&self.user))
            .pass(Some(&self.password).filter(|password| !password.is_empty()))
            .enable_cleartext_plugin(self.allows_cleartext)
            .db_name(Some(&self.database))
            // Given, so that the client does not spend a round trip on asking for them.
            .max_allowed_packet(Some(16 << 20))
            .wait_timeout(Some(28_800));
        if self.socket.is_some() {
            return Ok(options);
        }
        let found = self.address.resolve_async().await.map_err(|error| self.blame(error.into()))?;
        let ips = Vec::from_iter(found.iter().map(|found| found.ip()));
        Ok(options
            .ip_or_hostname(&self.address.host)
            .tcp_port(self.address.port)
            .resolved_ips(Some(ips)))
    }

    /// Reads the files afresh, so that renewed certificates are picked up.
    fn tls(&self) -> Result<Option<SslOpts>, Error> {
        if self.mode() == SslMode::Disabled || self.socket.is_some() {
            return Ok(None);
        }
        // The client takes the process's provider. With none, it panics if two are compiled in.
        let _ = (*crypto_provider()).clone().install_default();

        let read = |path: &String| {
            fs::read(path).map_err(|error| {
                err!(InvalidConfig, "cannot read {path:?}: {error}").with_source(error)
            })
        };
        let mut tls = SslOpts::default()
            .with_danger_accept_invalid_certs(self.mode() < SslMode::VerifyCa)
            .with_danger_tls_hostname_override(self.name.clone());
        if let Some(ca) = &self.ca {
            tls = tls.with_root_certs(vec![read(ca)?.into()]).with_disable_built_in_roots(true);
        }
        if let (Some(cert), Some(key)) = (&self.cert, &self.key) {
            let identity = ClientIdentity::new(read(cert)?.into(), read(key)?.into());
            tls = tls.with_client_identity(Some(identity));
        }
        Ok(Some(tls))
    }

    /// Words an error of the client's, and sorts it by what can cure it.
    pub(super) fn blame(&self, error: mysql_async::Error) -> Error {
        use ErrorKind::{InvalidConfig, StoreDamaged, StoreDenied, StoreUnavailable};

        if let Some((kind, why)) = REMEDIES.explain(&error) {
            return Error::new(kind, format_args!("cannot use {self}: {why}")).with_source(error);
        }
        let (kind, advice) = match (code(&error), &error) {
            // The server does not tell such a user whether the database exists.
            (Some(1044), _) => (
                InvalidConfig,
                "; check the database's name, and that the user has privileges on it",
            ),
            (Some(1142 | 1143), _) => {
                (StoreDenied, "; the user needs SELECT, INSERT, UPDATE, DELETE and, once, CREATE")
            }
            // A wrong password, a host that is not allowed, a password that expired, a locked account.
            (Some(1045 | 1698 | 1130 | 1820 | 1862 | 3118 | 4151), _) => (StoreDenied, ""),
            (Some(3159), _) => (StoreDenied, "; set ssl-mode in the URL"),
            (Some(1049), _) => (InvalidConfig, "; check its name, or create the database"),
            (Some(1103), _) => (InvalidConfig, ""),
            (Some(1054 | 1364), _) => (StoreDamaged, "; something else is using the table"),
            (_, mysql_async::Error::Driver(DriverError::NoClientSslFlagFromServer)) => {
                (InvalidConfig, "; turn TLS on in the server, or change ssl-mode")
            }
            (_, mysql_async::Error::Io(IoError::Tls(_))) => {
                (InvalidConfig, "; check the files in ssl-ca, ssl-cert and ssl-key")
            }
            (_, mysql_async::Error::Driver(DriverError::CleartextPluginDisabled)) => (
                StoreDenied,
                "; to send the password itself, use TLS and enable-cleartext-plugin=true",
            ),
            (
                _,
                mysql_async::Error::Driver(
                    DriverError::UnknownAuthPlugin { .. } | DriverError::MysqlOldPasswordDisabled,
                ),
            ) => (
                StoreDenied,
                "; give the user caching_sha2_password, mysql_native_password, ed25519 or parsec",
            ),
            _ => (StoreUnavailable, ""),
        };
        let cause = root_cause(&error);
        Error::new(kind, format_args!("cannot use {self}: {cause}{advice}")).with_source(error)
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.socket {
            Some(socket) => write!(f, "MySQL at {socket}"),
            None => write!(f, "MySQL at {}", self.address),
        }
    }
}

/// The client neither takes a socket nor gives its own away, but its `Debug` output has the number.
#[cfg(unix)]
fn mark(client: &Conn) -> Option<ParentOnly> {
    let shown = format!("{client:?}");
    let (_, rest) = shown.split_once("Stream (endpoint=")?.1.split_once("fd: ")?;
    let digits = rest.trim_start_matches(|c: char| !c.is_ascii_digit());
    let number: std::os::fd::RawFd =
        digits.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()?;
    Some(ParentOnly::mark(&number))
}

#[cfg(not(unix))]
fn mark(_: &Conn) -> Option<ParentOnly> {
    None
}

/// The server's number for an error, if the server raised it.
pub(super) fn code(error: &mysql_async::Error) -> Option<u16> {
    match error {
        mysql_async::Error::Server(error) => Some(error.code),
        _ => None,
    }
}
