//! Splitting a store's URL into its parts. A general parser will not do, since these URLs can have
//! several hosts, or none.
//!
//! A refusal quotes nothing but an option's name: in a URL that does not parse, any other part may
//! be a piece of the password.

use percent_encoding::percent_decode_str;

use crate::stores::scheme::{MAX_URL_LEN, POOL_IS_A_SETTING};

pub(crate) const ESCAPES: &str =
    "in a password or an option, write / as %2F, ? as %3F, # as %23, @ as %40";

/// Options that applications' URLs have for their own connection pools, caches, timeouts and
/// sessions. None of them bears on which server is used, or on whether it is trusted.
const APPLICATIONS_OWN: &str = "\
    advisorylocks asyncfallback atomicrequests autocommit charset checkouttimeout collation \
    connectionlimit connectionretries connecttimeout connhealthchecks connmaxage databasetasks \
    disableserversidecursors encoding idletimeout isolationlevel keepalive maxage \
    maxconnectionlifetime maxconnections maxidleconnectionlifetime migrationspaths minconnections \
    pool pooltimeout preparedstatements readtimeout reapingfrequency reconnect retrydeadline \
    sockettimeout statementcachecapacity statementcachesize statementlimit strict timeout timezone \
    variables writetimeout";

/// `SCHEME://USER:PASSWORD@HOST:PORT,HOST:PORT/PATH?NAME=VALUE&NAME=VALUE`
pub(crate) struct Url<'a> {
    /// In lower case.
    pub(crate) scheme: String,
    /// These two are empty if they are absent.
    pub(crate) user: String,
    pub(crate) password: String,
    /// Whether the password has an `@` that is not escaped.
    pub(crate) has_bare_at: bool,
    hosts: &'a str,
    /// Still escaped, and without the slashes at either end.
    pub(crate) path: &'a str,
    pub(crate) options: Vec<UrlOption>,
}

pub(crate) struct UrlOption {
    /// The name in lower case, and without `-`, `_` or a `[KEY]`, since drivers spell it in all
    /// those ways: `ssl-mode`, `ssl_mode`, `sslMode`.
    pub(crate) key: String,
    pub(crate) value: String,
    /// Whether the name has a `[KEY]`.
    pub(crate) has_subscript: bool,
    /// How a message calls it.
    shown: String,
}

impl<'a> Url<'a> {
    /// The scheme must pass `is_scheme`, and `usual` is the one that a refusal names.
    pub(crate) fn parse(
        text: &'a str,
        is_scheme: impl Fn(&str) -> bool,
        usual: &str,
    ) -> Result<Url<'a>, String> {
        if text.len() > MAX_URL_LEN {
            return Err(format!("it has {} bytes, over {MAX_URL_LEN}", text.len()));
        }
        let (scheme, rest) = text.trim().split_once("://").unwrap_or_default();
        let scheme = scheme.to_ascii_lowercase();
        if !is_scheme(&scheme) {
            return Err(format!("it must start with {usual}"));
        }
        let (place, query) = split(rest, '?');
        let (authority, path) = split(place, '/');
        let (login, hosts) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (user, password) = split(login, ':');
        let pairs = query.split('&').filter(|pair| !pair.is_empty()).map(|pair| split(pair, '='));

        // These characters probably belong to a password that was not escaped. Messages show hosts
        // and paths, and would then show a piece of it.
        if path.contains(['@', '#']) || pairs.clone().any(|(name, _)| name.contains('@')) {
            return Err(ESCAPES.to_owned());
        }
        if hosts.contains(['=', ';', '&']) {
            return Err("options start with ? and are separated by &".to_owned());
        }

        let (mut options, mut follows_password) = (Vec::new(), false);
        for (name, value) in pairs {
            let mut option = UrlOption::new(&decode(name)?, decode(value)?);
            // Its name may be a piece of a password that has an `&` or a `?` in it.
            if follows_password {
                option.shown = "the one after the password (in that, write & as %26)".to_owned();
            } else if query.contains('@') {
                option.shown = format!("an option ({ESCAPES})");
            }
            if option.names_a_pool() {
                return Err(option.unsupported(POOL_IS_A_SETTING));
            }
            follows_password = option.key.ends_with("password") || option.key.ends_with("secret");
            options.push(option);
        }
        let (has_bare_at, path) = (password.contains('@'), path.trim_matches('/'));
        let (user, password) = (decode(user)?, decode(password)?);
        Ok(Url { scheme, user, password, has_bare_at, hosts, path, options })
    }

    /// Each host, with its port if it has one.
    pub(crate) fn hosts(&self) -> Result<Vec<(String, Option<u16>)>, String> {
        let hosts = self.hosts.split(',').filter(|_| !self.hosts.is_empty());
        hosts
            .map(|host| host_and_port(host).and_then(|(host, port)| Ok((decode(host)?, port))))
            .collect()
    }

    /// The path as the name of a database or a service.
    pub(crate) fn name(path: &str) -> Result<String, String> {
        if path.contains(['=', ';', '&']) {
            // Most likely options, and so perhaps a password that messages would go on to show.
            return Err(
                "options start with ?; in a name, write & as %26, = as %3D, ; as %3B".into()
            );
        }
        decode(path)
    }
}

impl UrlOption {
    pub(crate) fn new(name: &str, value: String) -> UrlOption {
        let key = split(name, '[').0.to_ascii_lowercase().replace(['-', '_'], "");
        let is_word =
            name.len() <= 64 && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '.');
        let shown = if is_word { format!("the option {name:?}") } else { "an option".to_owned() };
        UrlOption { key, value, has_subscript: name.contains('['), shown }
    }

    pub(crate) fn with_key(self, key: &str) -> UrlOption {
        UrlOption { key: key.to_owned(), ..self }
    }

    /// The value as a key is written, for comparing it with known words.
    pub(crate) fn word(&self) -> String {
        self.value.to_ascii_lowercase().replace(['-', '_', ' '], "")
    }

    /// Whether the value says yes or no.
    pub(crate) fn flag(&self) -> Result<bool, String> {
        match self.word().as_str() {
            "1" | "true" | "yes" | "on" => Ok(true),
            "0" | "false" | "no" | "off" => Ok(false),
            _ => Err(self.must_be("true or false")),
        }
    }

    /// Whether it is one of `keys`, which are split by spaces.
    pub(crate) fn is_among(&self, keys: &str) -> bool {
        keys.split(' ').any(|key| key == self.key)
    }

    /// Rails writes `pool=5` and Django `pool=true`, for their connections. Any other value is
    /// meant for us, and ignoring it would put the member in the wrong pool.
    fn names_a_pool(&self) -> bool {
        let is_size = self.value.bytes().all(|byte| byte.is_ascii_digit());
        self.key == "pool" && !self.has_subscript && !is_size && self.flag().is_err()
    }

    pub(crate) fn is_applications_own(&self) -> bool {
        self.is_among(APPLICATIONS_OWN)
    }

    pub(crate) fn must_be(&self, allowed: &str) -> String {
        format!("{} must be {allowed}", self.shown)
    }

    pub(crate) fn unsupported(&self, advice: &str) -> String {
        format!("{} is not supported; {advice}", self.shown)
    }

    #[cfg(any(feature = "mysql", feature = "postgres"))]
    pub(crate) fn unsupported_value(&self, advice: &str) -> String {
        format!("{} is not supported with that value; {advice}", self.shown)
    }

    /// An option that is not known is never ignored, since it could be meant to protect something.
    pub(crate) fn unknown(&self, known: &str) -> String {
        let shown = self.shown.trim_start_matches("the option ");
        format!("it has an unknown option, {shown}; the only options that take effect are {known}")
    }
}

/// Splits `HOST`, `HOST:PORT`, `[IPV6]` or `[IPV6]:PORT`.
pub(crate) fn host_and_port(text: &str) -> Result<(&str, Option<u16>), String> {
    let (host, rest) = match text.strip_prefix('[') {
        Some(ipv6) => split(ipv6, ']'),
        None => text.split_at(text.find(':').unwrap_or(text.len())),
    };
    Ok((host, port(rest.strip_prefix(':').unwrap_or(rest))?))
}

/// `None` if `text` is empty.
pub(crate) fn port(text: &str) -> Result<Option<u16>, String> {
    match text.parse() {
        _ if text.is_empty() => Ok(None),
        Ok(port @ 1..) => Ok(Some(port)),
        _ => Err(format!("it has a bad port: write HOST:PORT, with 1 to 65535; {ESCAPES}")),
    }
}

fn split(text: &str, separator: char) -> (&str, &str) {
    text.split_once(separator).unwrap_or((text, ""))
}

/// Undoes percent-encoding. Unlike in a form, `+` stays as it is.
fn decode(text: &str) -> Result<String, String> {
    match percent_decode_str(text).decode_utf8() {
        Ok(text) => Ok(text.into_owned()),
        Err(_) => Err("a %XX escape in it is not UTF-8; write % itself as %25".to_owned()),
    }
}
