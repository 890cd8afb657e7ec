//! Reading a URL, as libpq and the libraries on top of it write one.

use std::{
    path::{Path, PathBuf},
    sync::atomic::AtomicUsize,
    time::Duration,
};

use tokio_postgres::{
    Config,
    config::{ChannelBinding, SslMode, SslNegotiation},
};

use crate::{
    Error,
    error::err,
    stores::net::{
        socket::Address,
        url::{self, ESCAPES, Url, UrlOption},
    },
};

mod environment;
pub(crate) mod node;

/// Where Linux distributions put the server's socket. PostgreSQL's own default is `/tmp`.
const LINUX_SOCKETS: &str = "/var/run/postgresql";

const KNOWN: &str = "host, hostaddr, port, dbname, user, password, sslmode, sslrootcert, sslcert, \
    sslkey, sslcrl, sslnegotiation, channel_binding, connect_timeout, application_name, options, schema and table";

/// Options that cannot matter here. Connections last under a minute and all calls have deadlines, so
/// keep-alives are of no use. The table is looked for in every schema, so a search path is not needed.
const IGNORED: &str = "\
    clientencoding commandtimeout currentschema defaultqueryexecmode fallbackapplicationname \
    gssdelegation gsslib idleintransactionsessiontimeout insertreturning keepalives keepalivescount \
    keepalivesidle keepalivesinterval keepalivesretries krbsrvname loadbalancehosts locktimeout \
    maxprotocolversion minmessages pgbouncer poolhealthcheckperiod poolmaxconnidletime \
    poolmaxconnlifetime poolmaxconns poolminconns preparedstatementcachesize preparethreshold \
    querytimeout schemasearchpath searchpath serversidebinding sslcompression sslkeylogfile \
    sslsni statementtimeout supa tcpusertimeout template uselibpqcompat workaround";

/// Where the server is, and how to be let in.
#[derive(Default)]
pub(super) struct Endpoint {
    /// Never empty.
    pub(super) places: Vec<Place>,
    /// The index of the place to try first, if the last search ran out of time before it. Only a
    /// hint, so Relaxed.
    pub(super) resume_at: AtomicUsize,
    /// All but the hosts.
    pub(super) config: Config,
    pub(super) mode: Mode,
    pub(super) ca: Option<PathBuf>,
    pub(super) crl: Option<PathBuf>,
    pub(super) cert: Option<PathBuf>,
    pub(super) key: Option<PathBuf>,
    pub(super) connect_timeout: Option<Duration>,
    pub(super) schema: Option<String>,
    pub(super) table: Option<String>,
}

#[derive(Clone, Debug)]
pub(super) enum Place {
    /// With the name that the certificate must have, which differs from the host under `hostaddr`.
    Tcp(Address, String),
    Socket(PathBuf),
}

/// `sslmode`, as in libpq. The client crate knows only the first three.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Mode {
    Disable,
    #[default]
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

/// An endpoint whose options are still being read.
#[derive(Default)]
struct Draft {
    endpoint: Endpoint,
    mode: Option<Mode>,
    /// The URL says `no-verify`, which asks for no CA to be looked for.
    is_unverified: bool,
    hosts: Vec<(String, Option<u16>)>,
    ports: Vec<Option<u16>>,
    addresses: Vec<String>,
    /// libpq's `options`.
    settings: Vec<String>,
}

impl Endpoint {
    pub(super) fn parse(url: &str) -> Result<Endpoint, Error> {
        Endpoint::read(url, environment::variable)
            .map_err(|why| err!(InvalidConfig, "the PostgreSQL URL is invalid: {why}"))
    }

    fn read(text: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Endpoint, String> {
        let url = Url::parse(text, crate::stores::scheme::is_postgres_scheme, "postgres://")?;
        // libpq would take the rest of such a password for the host.
        if url.has_bare_at {
            return Err(ESCAPES.to_owned());
        }
        let (authority, database) = (url.hosts()?, Url::name(url.path)?);
        let parts = [("user", url.user), ("password", url.password), ("dbname", database)];
        let parts = parts.into_iter().filter(|(_, value)| !value.is_empty());
        let mut options = Vec::from_iter(parts.map(|(key, value)| UrlOption::new(key, value)));
        options.extend(url.options);

        environment::fill_in(&mut options, &authority, &variable)?;

        let mut draft = Draft::default();
        options.iter().try_for_each(|option| draft.set(option))?;
        if !draft.is_unverified || draft.mode > Some(Mode::Require) {
            environment::find_trust(&mut draft.endpoint, draft.mode, &variable);
        }
        draft.finish(authority)
    }
}

impl Draft {
    fn set(&mut self, option: &UrlOption) -> Result<(), String> {
        let (endpoint, value) = (&mut self.endpoint, option.value.as_str());
        let config = &mut endpoint.config;
        match (option.key.as_str(), option.word().as_str()) {
            ("user" | "username", _) => _ = config.user(value),
            ("password", _) => _ = config.password(value),
            ("dbname" | "database", _) => _ = config.dbname(value),
            ("applicationname", _) => _ = config.application_name(value),
            ("host", _) => {
                for host in value.split(',') {
                    // SQLAlchemy writes HOST:PORT here, but a directory or an IPv6 address has no port.
                    let is_bare = host.starts_with('/') || host.parse::<std::net::IpAddr>().is_ok();
                    let (host, port) =
                        if is_bare { (host, None) } else { url::host_and_port(host)? };
                    self.hosts.push((host.to_owned(), port));
                }
            }
            ("hostaddr", _) => self.addresses.extend(value.split(',').map(str::to_owned)),
            ("port", _) => {
                self.ports.extend(value.split(',').map(url::port).collect::<Result<Vec<_>, _>>()?);
            }
            ("unixsock", _) => {
                let (directory, port) = value.rsplit_once("/.s.PGSQL.").unwrap_or((value, ""));
                self.hosts.push((directory.to_owned(), url::port(port)?));
            }
            ("connecttimeout", _) => {
                let seconds: i32 = value.parse().map_err(|_| option.must_be("whole seconds"))?;
                endpoint.connect_timeout =
                    (seconds > 0).then(|| Duration::from_secs(seconds as u64));
            }
            // sqlx's `options[NAME]=VALUE` sets a variable of the application's own sessions.
            ("options", _) if option.has_subscript => {}
            ("options", _) => self.settings.push(value.to_owned()),
            ("schema", _) => endpoint.schema = Some(value.to_owned()),
            ("table", _) => endpoint.table = Some(value.to_owned()),
            ("targetsessionattrs", "any" | "readwrite" | "primary") => {}
            ("targetsessionattrs", _) => {
                return Err(
                    option.must_be("any, read-write or primary, since a pool needs the primary")
                );
            }
            _ => return self.set_security(option),
        }
        Ok(())
    }

    fn set_security(&mut self, option: &UrlOption) -> Result<(), String> {
        let (endpoint, path) = (&mut self.endpoint, || Some(PathBuf::from(&option.value)));
        let config = &mut endpoint.config;
        // Where several options speak of TLS, the strictest counts.
        let mut at_least = |mode| self.mode = self.mode.max(Some(mode));
        match (option.key.as_str(), option.word().as_str()) {
            ("sslmode" | "ssl", "disable") | ("ssl", "false" | "0") => at_least(Mode::Disable),
            ("sslmode" | "ssl", "allow" | "prefer") => at_least(Mode::Prefer),
            ("sslmode" | "ssl", "require") | ("ssl", "true" | "1") => at_least(Mode::Require),
            ("sslmode" | "ssl", "noverify") => {
                at_least(Mode::Require);
                self.is_unverified = true;
            }
            ("sslmode" | "ssl", "verifyca") => at_least(Mode::VerifyCa),
            ("sslmode" | "ssl", "verifyfull") | ("sslaccept", "strict") => {
                at_least(Mode::VerifyFull)
            }
            ("sslmode" | "ssl", _) => {
                return Err(
                    option.must_be("disable, allow, prefer, require, verify-ca or verify-full")
                );
            }
            ("requiressl", _) => {
                at_least(if option.flag()? { Mode::Require } else { Mode::Prefer })
            }
            ("sslrootcert" | "sslca", _) => endpoint.ca = path(),
            ("sslcrl", _) => endpoint.crl = path(),
            ("sslcert", _) => endpoint.cert = path(),
            ("sslkey", _) => endpoint.key = path(),
            ("sslnegotiation", "postgres") => _ = config.ssl_negotiation(SslNegotiation::Postgres),
            ("sslnegotiation", "direct") => _ = config.ssl_negotiation(SslNegotiation::Direct),
            ("channelbinding", "disable") => _ = config.channel_binding(ChannelBinding::Disable),
            ("channelbinding", "prefer") => _ = config.channel_binding(ChannelBinding::Prefer),
            ("channelbinding", "require") => _ = config.channel_binding(ChannelBinding::Require),

            // These values ask for nothing more than is done anyway.
            ("sslaccept", "acceptinvalidcerts")
            | ("gssencmode", "disable" | "prefer")
            | ("sslcertmode", "allow")
            | ("sslminprotocolversion", "tlsv1" | "tlsv1.1" | "tlsv1.2")
            | ("sslmaxprotocolversion", "tlsv1.3")
            | ("minprotocolversion", "3.0")
            | ("replication", "0" | "false" | "off" | "no") => {}
            _ if option.is_among(IGNORED) || option.is_applications_own() => {}

            ("sslidentity" | "sslpassword", _) => {
                return Err(option.unsupported("name unencrypted PEM files in sslcert and sslkey"));
            }
            ("sslcrldir", _) => return Err(option.unsupported("name one PEM file in sslcrl")),
            ("requireauth" | "requirepeer", _) => {
                return Err(option.unsupported("trust the server by sslmode=verify-full instead"));
            }
            ("passfile" | "scramclientkey" | "scramserverkey", _) => {
                return Err(option.unsupported("put the password in the URL or PGPASSWORD"));
            }
            ("oauthissuer" | "oauthclientid" | "oauthclientsecret" | "oauthscope", _) => {
                return Err(option.unsupported("log in with a password or a client certificate"));
            }
            ("service", _) => {
                return Err(option.unsupported("put the service's parameters in the URL"));
            }
            ("minprotocolversion", _) => {
                return Err(option.must_be("3.0, the only protocol version that is supported"));
            }
            _ if option.is_among(
                "sslaccept sslnegotiation channelbinding gssencmode sslcertmode \
                 sslminprotocolversion sslmaxprotocolversion replication",
            ) =>
            {
                return Err(option.unsupported_value("remove it"));
            }
            _ => return Err(option.unknown(KNOWN)),
        }
        Ok(())
    }

    fn finish(mut self, authority: Vec<(String, Option<u16>)>) -> Result<Endpoint, String> {
        self.endpoint.places = self.places(authority)?;
        let mut endpoint = self.endpoint;
        if endpoint.cert.is_some() != endpoint.key.is_some() {
            let hint = "if sslcert is the server's CA, as Prisma has it, write sslrootcert";
            return Err(format!("the options sslcert and sslkey go together; {hint}"));
        }
        if self.mode == Some(Mode::VerifyCa) && endpoint.ca.is_none() {
            return Err("sslmode=verify-ca needs sslrootcert".to_owned());
        }
        // Naming a CA asks for it to be checked. Any site has a certificate from the system's CAs, so
        // with those the name is checked too.
        endpoint.mode = match (self.mode, endpoint.ca.take_if(|ca| ca.as_os_str() == "system")) {
            (Some(Mode::Disable), _) => Mode::Disable,
            (_, Some(_)) => Mode::VerifyFull,
            (None, _) if endpoint.ca.is_some() => Mode::VerifyFull,
            (Some(mode), _) if endpoint.ca.is_some() => mode.max(Mode::VerifyCa),
            (mode, _) => mode.unwrap_or_default(),
        };
        if endpoint.crl.is_some() && endpoint.mode < Mode::VerifyCa {
            return Err("sslcrl has no effect unless sslmode is verify-ca or verify-full".into());
        }
        let config = &mut endpoint.config;
        config.ssl_mode(match endpoint.mode {
            Mode::Disable => SslMode::Disable,
            Mode::Prefer => SslMode::Prefer,
            _ => SslMode::Require,
        });
        if config.get_application_name().is_none() {
            config.application_name("tickflake");
        }
        if !self.settings.is_empty() {
            config.options(self.settings.join(" "));
        }
        Ok(endpoint)
    }

    /// As in libpq, the options `host` and `port` each replace that part of what the URL began with.
    fn places(&self, authority: Vec<(String, Option<u16>)>) -> Result<Vec<Place>, String> {
        let ports = match self.ports.is_empty() {
            true => authority.iter().map(|(_, port)| *port).collect(),
            false => self.ports.clone(),
        };
        let hosts = match self.hosts.is_empty() {
            true => authority.into_iter().map(|(host, _)| (host, None)).collect(),
            false => self.hosts.clone(),
        };
        let count = hosts.len().max(self.addresses.len()).max(1);
        if ![hosts.len(), self.addresses.len()].iter().all(|len| [0, count].contains(len))
            || ![0, 1, count].contains(&ports.len())
        {
            return Err(
                "host, hostaddr and port must each list the same number of servers".to_owned()
            );
        }
        let place = |index: usize| {
            let (host, own_port) = hosts.get(index).cloned().unwrap_or_default();
            let port =
                own_port.or(ports.get(index).or(ports.first()).copied().flatten()).unwrap_or(5432);
            let socket =
                |directory: &str| Place::Socket(format!("{directory}/.s.PGSQL.{port}").into());
            match self.addresses.get(index).filter(|ip| !ip.is_empty()).cloned() {
                Some(ip) if host.is_empty() => Place::Tcp(Address { host: ip.clone(), port }, ip),
                Some(ip) => Place::Tcp(Address { host: ip, port }, host),
                None if host.is_empty() && cfg!(windows) => {
                    Place::Tcp(Address { host: "localhost".into(), port }, "localhost".into())
                }
                None if host.is_empty() && Path::new(LINUX_SOCKETS).is_dir() => {
                    socket(LINUX_SOCKETS)
                }
                None if host.is_empty() => socket("/tmp"),
                None if host.starts_with('/') => socket(host.trim_end_matches('/')),
                None => Place::Tcp(Address { host: host.clone(), port }, host),
            }
        };
        Ok((0..count).map(place).collect())
    }
}

#[cfg(test)]
mod tests;
