//! What libpq takes from variables and from the home directory. A member is never less strict
//! about its server than `psql` would be with the same URL.

use std::{env, path::PathBuf};

use super::{Endpoint, Mode};
use crate::stores::net::url::UrlOption;

/// The variables that say how to log in and whom to trust, and the option that each stands in for.
/// One that asks for a check that we cannot make is refused, as its option is.
const LOGIN: [(&str, &str); 13] = [
    ("PGPASSWORD", "password"),
    ("PGSSLMODE", "sslmode"),
    ("PGSSLCERT", "sslcert"),
    ("PGSSLKEY", "sslkey"),
    ("PGCHANNELBINDING", "channelbinding"),
    ("PGSSLNEGOTIATION", "sslnegotiation"),
    ("PGSSLCERTMODE", "sslcertmode"),
    ("PGSSLCRLDIR", "sslcrldir"),
    ("PGSSLMINPROTOCOLVERSION", "sslminprotocolversion"),
    ("PGMINPROTOCOLVERSION", "minprotocolversion"),
    ("PGGSSENCMODE", "gssencmode"),
    ("PGREQUIREAUTH", "requireauth"),
    ("PGREQUIREPEER", "requirepeer"),
];

/// The variables that say where to go. They count only if the URL has no host, so that one URL
/// with a host leads every member to the same pool.
const PLACE: [(&str, &str); 4] =
    [("PGHOST", "host"), ("PGHOSTADDR", "hostaddr"), ("PGPORT", "port"), ("PGDATABASE", "dbname")];

/// The variable with the directory that has libpq's own, and the name of that.
const HOME: (&str, &str) =
    if cfg!(windows) { ("APPDATA", "postgresql") } else { ("HOME", ".postgresql") };

/// A variable that is set and not empty. Like libpq, this finds the home directory without `HOME`.
pub(super) fn variable(name: &str) -> Option<String> {
    let value = if name == "HOME" { env::home_dir()?.into() } else { env::var_os(name)? };
    value.into_string().ok().filter(|value| !value.is_empty())
}

/// Adds the options that the URL leaves to variables.
pub(super) fn fill_in(
    options: &mut Vec<UrlOption>,
    authority: &[(String, Option<u16>)],
    variable: impl Fn(&str) -> Option<String>,
) -> Result<(), String> {
    let has = |keys: &str| options.iter().any(|option| option.is_among(keys));
    // `postgres://:5433` and `?host=` name no host.
    let has_host = authority.iter().any(|(host, _)| !host.is_empty())
        || options
            .iter()
            .any(|option| option.is_among("host hostaddr unixsock") && !option.value.is_empty());
    let has_port = authority.iter().any(|(_, port)| port.is_some());
    if variable("PGSERVICE").is_some() && !(has_host && has("sslmode")) {
        let why = "PGSERVICE is set, and its file is not read; put the service's host and sslmode \
                   in the URL";
        return Err(why.to_owned());
    }
    // A URL with a host but no database ignores PGUSER, since the user's name would choose one.
    let user = (!has_host || has("dbname database")).then_some(("PGUSER", "user"));
    let places = PLACE.into_iter().filter(|&(_, key)| !(has_host || has_port && key == "port"));
    let read = |(name, key): (&str, &str)| {
        let value = variable(name).filter(|_| !has(key))?;
        Some(UrlOption::new(name, value).with_key(key))
    };
    let mut added = Vec::from_iter(LOGIN.into_iter().chain(places).chain(user).filter_map(read));

    let is_required = variable("PGREQUIRESSL").is_some_and(|value| value.starts_with('1'));
    if is_required && !has("sslmode") && variable("PGSSLMODE").is_none() {
        added.push(UrlOption::new("sslmode", "require".to_owned()));
    }
    // A variable never makes a connection less safe than the URL alone would, and a URL with only
    // a CA gets the strictest mode.
    let is_weaker = |option: &UrlOption| {
        has("sslrootcert sslca") || ["disable", "allow", "prefer"].contains(&&*option.word())
    };
    added.retain(|option| option.key != "sslmode" || !is_weaker(option));
    options.extend(added);
    Ok(())
}

/// Finds the CA and the revocation list, where the URL names none.
///
/// Under a `mode` that allows a connection without TLS, libpq falls back to that when a certificate
/// is refused, so a CA that it finds would protect nothing.
pub(super) fn find_trust(
    endpoint: &mut Endpoint,
    mode: Option<Mode>,
    variable: impl Fn(&str) -> Option<String>,
) {
    let find = |name: &str, file: &str| {
        let usual = || Some(PathBuf::from(variable(HOME.0)?).join(HOME.1).join(file));
        variable(name).map(PathBuf::from).or_else(|| usual().filter(|path| path.exists()))
    };
    if endpoint.ca.is_none() {
        let counts = |ca: &PathBuf| mode >= Some(Mode::Require) || ca.as_os_str() == "system";
        endpoint.ca = find("PGSSLROOTCERT", "root.crt").filter(counts);
    }
    let has_own_ca = endpoint.ca.as_ref().is_some_and(|ca| ca.as_os_str() != "system");
    if endpoint.crl.is_none() && has_own_ca && mode != Some(Mode::Disable) {
        endpoint.crl = find("PGSSLCRL", "root.crl");
    }
}
