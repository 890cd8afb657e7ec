//! Reading a URL.

use std::{
    collections::HashSet,
    fmt,
    path::PathBuf,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

pub(super) use crate::stores::net::socket::Address;
use crate::{
    error::{Error, err},
    stores::net::url::{Url, UrlOption},
};

const SCHEMES: &str = "redis://, rediss://, redis+sentinel:// or rediss+sentinel://, or the same \
    with valkey for redis";

const KNOWN: &str = "db; ca, cert, key, tls_name and ssl_cert_reqs with rediss; and \
    sentinel_username and sentinel_password with +sentinel";

/// Options about the application's own connections.
const IGNORED: &str = "\
    clientname decoderesponses family healthcheckinterval protocol retryonerror retryontimeout \
    socketconnecttimeout socketkeepalive socketreadsize";

/// Where Redis is, and how to be let in.
pub(in crate::stores::redis) struct Endpoint {
    /// Servers, or Sentinels if there is a `sentinel`. Never empty.
    pub(super) hosts: Vec<Address>,
    pub(super) login: Login,
    pub(super) database: u32,
    pub(super) sentinel: Option<Sentinel>,
    pub(super) tls: Option<TlsOptions>,
    /// Relaxed, since it guards no data.
    answered: AtomicBool,
}

#[derive(Default)]
pub(super) struct Login {
    pub(super) username: Option<String>,
    pub(super) password: Option<String>,
}

pub(super) struct Sentinel {
    pub(super) service: String,
    pub(super) login: Login,
}

#[derive(Default)]
pub(super) struct TlsOptions {
    pub(super) ca: Option<PathBuf>,
    pub(super) cert: Option<PathBuf>,
    pub(super) key: Option<PathBuf>,
    /// The name that certificates must have, if not that of the host connected to.
    pub(super) name: Option<String>,
    pub(super) trusts_anyone: bool,
}

impl Endpoint {
    pub(in crate::stores::redis) fn parse(url: &str) -> Result<Endpoint, Error> {
        Endpoint::read(url).map_err(|why| err!(InvalidConfig, "the Redis URL is invalid: {why}"))
    }

    fn read(text: &str) -> Result<Endpoint, String> {
        let is_scheme = |scheme: &str| {
            let name = scheme.strip_suffix("+sentinel").unwrap_or(scheme);
            ["redis", "rediss", "valkey", "valkeys"].contains(&name)
        };
        let url = Url::parse(text, is_scheme, SCHEMES)?;
        let has_sentinel = url.scheme.ends_with("+sentinel");
        let has_tls = url.scheme.starts_with("rediss") || url.scheme.starts_with("valkeys");
        let (service, database) = match has_sentinel {
            true => url.path.split_once('/').unwrap_or((url.path, "")),
            false => ("", url.path),
        };

        let default_port = if has_sentinel { 26379 } else { 6379 };
        let address = |(host, port): (String, Option<u16>)| {
            let is_name = host.chars().all(|c| c.is_ascii_alphanumeric() || "-._:".contains(c));
            (is_name && !host.is_empty())
                .then(|| Address { host, port: port.unwrap_or(default_port) })
        };
        let hosts: Option<Vec<_>> = url.hosts()?.into_iter().map(address).collect();
        let mut endpoint = Endpoint {
            hosts: hosts
                .filter(|hosts| !hosts.is_empty())
                .ok_or("a server must be HOST or HOST:PORT")?,
            login: Login { username: unless_empty(url.user), password: unless_empty(url.password) },
            database: if database.is_empty() { 0 } else { parse_database(database)? },
            sentinel: unless_empty(Url::name(service)?)
                .map(|service| Sentinel { service, login: Login::default() }),
            tls: has_tls.then(TlsOptions::default),
            answered: false.into(),
        };
        if has_sentinel {
            // Each may be counted as a voter.
            let mut seen = HashSet::new();
            endpoint.hosts.retain(|host| seen.insert(host.clone()));
        }
        let in_path = endpoint.database;
        Err(if has_sentinel && endpoint.sentinel.is_none() {
            "the Sentinels must be followed by /SERVICE, the primary's name"
        } else {
            url.options.iter().try_for_each(|option| endpoint.set(option))?;
            match &endpoint.tls {
                _ if !database.is_empty() && endpoint.database != in_path => {
                    "the path and the option db name different databases"
                }
                Some(tls) if tls.cert.is_some() != tls.key.is_some() => {
                    "the options cert and key go together"
                }
                _ => return Ok(endpoint),
            }
        }
        .to_owned())
    }

    pub(in crate::stores::redis) fn has_sentinels(&self) -> bool {
        self.sentinel.is_some()
    }

    /// Whether Redis has been seen at this URL, so that a failure to reach it is likely to pass.
    pub(super) fn has_answered(&self) -> bool {
        self.answered.load(Relaxed)
    }

    pub(super) fn note_answer(&self) {
        self.answered.store(true, Relaxed);
    }

    fn set(&mut self, option: &UrlOption) -> Result<(), String> {
        let value = unless_empty(option.value.clone());
        match (option.key.as_str(), &mut self.tls, &mut self.sentinel) {
            ("db", ..) => self.database = parse_database(&option.value)?,
            ("tlsname", Some(tls), _) => tls.name = value,
            ("ca" | "sslcacerts", Some(tls), _) => tls.ca = value.map(PathBuf::from),
            ("cert" | "sslcertfile", Some(tls), _) => tls.cert = value.map(PathBuf::from),
            ("key" | "sslkeyfile", Some(tls), _) => tls.key = value.map(PathBuf::from),
            ("sslcertreqs", Some(tls), _) => {
                tls.trusts_anyone = match option.word().trim_start_matches("cert") {
                    "none" => true,
                    "required" | "optional" => false,
                    _ => return Err(option.must_be("required or none")),
                };
            }
            ("sentinelusername", _, Some(sentinel)) => sentinel.login.username = value,
            ("sentinelpassword", _, Some(sentinel)) => sentinel.login.password = value,
            _ if option.is_among(IGNORED) || option.is_applications_own() => {}
            _ => return Err(option.unknown(KNOWN)),
        }
        Ok(())
    }
}

impl Address {
    /// A cluster node that the server here named. It leaves the host out if that is its own.
    pub(super) fn peer(&self, host: &str, port: u16) -> Address {
        Address { host: if host.is_empty() { &self.host } else { host }.to_owned(), port }
    }
}

/// Leaves the logins out.
impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Endpoint")
            .field("hosts", &self.hosts)
            .field("service", &self.sentinel.as_ref().map(|sentinel| &sentinel.service))
            .field("database", &self.database)
            .field("tls", &self.tls.is_some())
            .finish_non_exhaustive()
    }
}

fn parse_database(text: &str) -> Result<u32, &'static str> {
    text.parse().map_err(|_| "the database must be a number")
}

fn unless_empty(text: String) -> Option<String> {
    Some(text).filter(|text| !text.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hosts(endpoint: &Endpoint) -> Vec<String> {
        endpoint.hosts.iter().map(Address::to_string).collect()
    }

    #[test]
    fn every_part_is_read() {
        let url = "rediss+sentinel://app:p%2Fw:@x@a,[::1]:7/main/3?ca=/a%20b&sentinel_password=s";
        let endpoint = Endpoint::parse(url).unwrap();
        assert_eq!(hosts(&endpoint), ["a:26379", "[::1]:7"]);
        assert_eq!(endpoint.login.username.as_deref(), Some("app"));
        assert_eq!(endpoint.login.password.as_deref(), Some("p/w:@x"));
        assert_eq!(endpoint.database, 3);
        assert_eq!(endpoint.tls.unwrap().ca, Some("/a b".into()));
        let sentinel = endpoint.sentinel.unwrap();
        assert_eq!((&*sentinel.service, sentinel.login.password.as_deref()), ("main", Some("s")));
    }

    #[test]
    fn a_host_is_enough() {
        let endpoint = Endpoint::parse("redis://localhost/\n").unwrap();
        assert_eq!((hosts(&endpoint), endpoint.database), (vec!["localhost:6379".to_owned()], 0));
        assert!(endpoint.tls.is_none() && endpoint.login.password.is_none());
    }
}
