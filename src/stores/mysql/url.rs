//! Reading a URL, as MySQL's drivers and the libraries on top of them write one.

use crate::{
    Error,
    error::err,
    stores::net::{
        socket::Address,
        url::{Url, UrlOption},
    },
};

const KNOWN: &str =
    "ssl-mode, ssl-ca, ssl-name, ssl-cert, ssl-key, socket, enable-cleartext-plugin and table";

/// Options about the application's own sessions and data types.
const IGNORED: &str = "\
    binaryprefix characterencoding clientfoundrows columnswithalias compress datestrings \
    foundrows initcommand interpolateparams loc localinfile maxallowedpacket multiplestatements \
    multistatements parsetime prefersocket programname servertimezone sqlmode supportbignumbers \
    useunicode waittimeout";

/// Where the server is, and how to be let in.
#[derive(Default)]
pub(super) struct Endpoint {
    pub(super) address: Address,
    pub(super) socket: Option<String>,
    pub(super) user: String,
    pub(super) password: String,
    pub(super) database: String,
    /// Whether the server may ask for the password itself, as it does with cloud providers' tokens.
    pub(super) allows_cleartext: bool,
    mode: Option<SslMode>,
    pub(super) ca: Option<String>,
    pub(super) cert: Option<String>,
    pub(super) key: Option<String>,
    /// What the certificate must be valid for, if not the host.
    pub(super) name: Option<String>,
    pub(super) table: Option<String>,
}

/// As in the `mysql` client.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum SslMode {
    Disabled,
    Preferred,
    Required,
    VerifyCa,
    VerifyIdentity,
}

impl Endpoint {
    pub(super) fn parse(url: &str) -> Result<Endpoint, Error> {
        Endpoint::read(url).map_err(|why| err!(InvalidConfig, "the MySQL URL is invalid: {why}"))
    }

    fn read(text: &str) -> Result<Endpoint, String> {
        let url = Url::parse(text, crate::stores::scheme::is_mysql_scheme, "mysql://")?;
        let mut hosts = url.hosts()?;
        let (host, port) = hosts.pop().unwrap_or_default();
        let mut endpoint = Endpoint {
            socket: host.starts_with('/').then(|| host.clone()),
            address: Address { host, port: port.unwrap_or(3306) },
            database: Url::name(url.path)?,
            user: url.user,
            password: url.password,
            ..Endpoint::default()
        };
        url.options.iter().try_for_each(|option| endpoint.set(option))?;

        let has_place = endpoint.socket.is_some() || !endpoint.address.host.is_empty();
        Err(if !has_place || endpoint.user.is_empty() || endpoint.database.is_empty() {
            "it needs a user, a host and a database, as in mysql://USER:PASSWORD@HOST/DATABASE"
        } else if !hosts.is_empty() {
            "it must name one host, which is the primary"
        } else if endpoint.cert.is_some() != endpoint.key.is_some() {
            "the options ssl-cert and ssl-key go together; if sslcert is the server's CA, as Prisma \
             has it, write ssl-ca"
        } else if endpoint.ca.is_some() && endpoint.mode() < SslMode::VerifyCa {
            "ssl-ca has no effect unless ssl-mode is VERIFY_CA or VERIFY_IDENTITY"
        } else {
            return Ok(endpoint);
        }
        .to_owned())
    }

    fn set(&mut self, option: &UrlOption) -> Result<(), String> {
        use SslMode::*;

        let value = || Some(option.value.clone());
        // Where several options speak of TLS, the strictest counts.
        let mut at_least = |mode| self.mode = self.mode.max(mode);
        match (option.key.as_str(), option.word().as_str()) {
            ("sslmode", "disabled" | "disable") | ("tls" | "ssl", "false") => {
                at_least(Some(Disabled))
            }
            ("sslmode" | "tls", "preferred" | "prefer") => at_least(Some(Preferred)),
            ("sslmode", "required" | "require")
            | ("tls", "skipverify")
            | ("sslaccept", "acceptinvalidcerts")
            | ("ssl", r#"{"rejectunauthorized":false}"#) => at_least(Some(Required)),
            ("sslmode", "verifyca") => at_least(Some(VerifyCa)),
            ("sslmode", "verifyidentity" | "verifyfull")
            | ("sslaccept", "strict")
            | ("tls" | "ssl", "true" | r#"{"rejectunauthorized":true}"#) => {
                at_least(Some(VerifyIdentity))
            }
            ("sslmode", _) => {
                return Err(
                    option.must_be("DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY")
                );
            }
            ("sslaccept" | "tls" | "ssl", _) => {
                return Err(option.unsupported_value("use ssl-mode and ssl-ca"));
            }
            ("sslverifycert", _) => at_least(option.flag()?.then_some(VerifyCa)),
            ("sslverifyidentity" | "sslcheckhostname", _) => {
                // PyMySQL still checks the CA that is named.
                at_least(Some(if option.flag()? { VerifyIdentity } else { VerifyCa }));
            }
            ("ssldisabled", _) => at_least(option.flag()?.then_some(Disabled)),
            ("sslca", _) => self.ca = value(),
            ("sslcert", _) => self.cert = value(),
            ("sslkey", _) => self.key = value(),
            ("sslname", _) => self.name = value(),
            ("sslidentity" | "sslpassword", _) => {
                return Err(
                    option.unsupported("name unencrypted PEM files in ssl-cert and ssl-key")
                );
            }
            ("enablecleartextplugin" | "allowcleartextpasswords", _) => {
                self.allows_cleartext = option.flag()?
            }
            ("allownativepasswords", "true") => {}
            ("socket" | "unixsocket" | "socketpath", _) => {
                // Prisma allows parentheses around the path.
                self.socket = Some(option.value.trim_matches(['(', ')']).to_owned());
            }
            ("table", _) => self.table = value(),
            _ if option.is_among(IGNORED) || option.is_applications_own() => {}
            _ => return Err(option.unknown(KNOWN)),
        }
        Ok(())
    }

    pub(super) fn mode(&self) -> SslMode {
        self.mode.unwrap_or(match (&self.ca, &self.cert) {
            (Some(_), _) => SslMode::VerifyIdentity,
            (None, Some(_)) => SslMode::Required,
            (None, None) => SslMode::Preferred,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::{SslMode::*, *};

    #[test]
    fn every_part_is_read() {
        let url =
            "MySQL://a%20b:p%2Fw:@+@[::1]:7/d%C3%A9/?sslMode=verify_identity&ssl_ca=/a+b&table=t\n";
        let endpoint = Endpoint::parse(url).unwrap();
        assert_eq!(endpoint.to_string(), "MySQL at [::1]:7");
        assert_eq!((&*endpoint.user, &*endpoint.password), ("a b", "p/w:@+"));
        assert_eq!((&*endpoint.database, endpoint.table.as_deref()), ("dé", Some("t")));
        assert_eq!((endpoint.mode(), endpoint.ca.as_deref()), (VerifyIdentity, Some("/a+b")));
    }

    #[test]
    fn other_libraries_urls_keep_their_meaning() {
        for (url, place, mode) in [
            ("mysql2://a@db/shop?reconnect=true&pool=5&encoding=utf8mb4", "db:3306", Preferred),
            ("mysql://a@db/shop?parseTime=true&loc=Local&tls=true", "db:3306", VerifyIdentity),
            ("mysql://a@db/shop?sslaccept=strict&connection_limit=1", "db:3306", VerifyIdentity),
            (r#"mysql://a@db/shop?ssl={"rejectUnauthorized":true}"#, "db:3306", VerifyIdentity),
            ("mysql+pymysql://a@db/shop?ssl_ca=/ca&ssl_check_hostname=false", "db:3306", VerifyCa),
            ("mysql://a@db/shop?sslaccept=accept_invalid_certs", "db:3306", Required),
            ("mysql+pymysql://a@db/shop?ssl_cert=/cert&ssl_key=/key", "db:3306", Required),
            ("mysql+mysqldb://a@/shop?unix_socket=/cloudsql/p:i", "/cloudsql/p:i", Preferred),
            ("mysql://a@%2Frun%2Fmy.sock/shop", "/run/my.sock", Preferred),
        ] {
            let endpoint = Endpoint::parse(url).unwrap();
            assert_eq!(
                (endpoint.to_string(), endpoint.mode()),
                (format!("MySQL at {place}"), mode)
            );
        }
    }
}
