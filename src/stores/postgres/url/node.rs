//! Node's `pg` reads the same URLs as libpq, but verifies the server wherever it uses TLS.

use crate::stores::{net::url::Url, scheme::is_postgres_scheme};

/// `url`, with an option added if `pg` would be stricter with it than libpq is. The URLs of other
/// stores, and those that do not parse, stay as they are.
///
/// `variable` is `PGSSLMODE`, as `process.env` has it.
pub fn as_strict_as_node(url: &str, variable: Option<&str>) -> String {
    let parsed = Url::parse(url, is_postgres_scheme, "");
    let Some(mode) = parsed.ok().and_then(|parsed| mode(&parsed, variable)) else {
        return url.to_owned();
    };
    // Of several modes, the strictest counts.
    format!("{}{}sslmode={mode}", url.trim(), if url.contains('?') { '&' } else { '?' })
}

/// The `sslmode` that does what `pg` 8 would do, or `None` if it checks nothing that libpq does not.
fn mode(url: &Url<'_>, variable: Option<&str>) -> Option<&'static str> {
    let word = |key: &str| Some(url.options.iter().rfind(|option| option.key == key)?.word());
    // Only Prisma knows this option, so the URL is not for `pg`.
    if word("sslaccept").is_some() {
        return None;
    }
    let is_like_libpq = word("uselibpqcompat").is_some_and(|word| word == "true");
    let verifies = match (word("sslmode").as_deref(), word("ssl").as_deref()) {
        (Some("prefer"), _) if is_like_libpq => return Some("require"),
        (Some("require" | "verifyca"), _) => !is_like_libpq,
        (Some(mode), _) => !["disable", "noverify"].contains(&mode),
        _ if url.options.iter().any(|option| option.is_among("sslcert sslkey sslrootcert")) => true,
        (None, Some(ssl)) => !["0", "false", "disable", "noverify"].contains(&ssl),
        (None, None) => {
            word("sslnegotiation").is_some_and(|word| word == "direct")
                || matches!(variable, Some("prefer" | "require" | "verify-ca" | "verify-full"))
        }
    };
    verifies.then_some("verify-full")
}
