//! The bearer tokens.

use std::{env, net::SocketAddr};

use axum::http::{HeaderMap, StatusCode, header::AUTHORIZATION};
use subtle::ConstantTimeEq;

use super::{answer::Refusal, system};
use crate::failure::Failure;

const MAIN: &str = "TICKFLAKE_TOKEN";
/// As good as the main one, so that clients can move from one to the other.
const EXTRA: &str = "TICKFLAKE_EXTRA_TOKEN";
const METRICS: &str = "TICKFLAKE_METRICS_TOKEN";

/// It has no `Debug`, so that it cannot be printed.
pub(super) struct Tokens {
    /// Those that allow every request. If there are none, no request needs a token.
    full: Vec<Vec<u8>>,
    metrics: Option<Vec<u8>>,
}

impl Tokens {
    /// The tokens from the environment. The main one is required unless the address is loopback or
    /// `no_auth` is set.
    pub(super) fn for_address(address: SocketAddr, no_auth: bool) -> Result<Tokens, Failure> {
        let (main, extra, metrics) = (read(MAIN)?, read(EXTRA)?, read(METRICS)?);
        let problem = match main {
            None if extra.is_some() => format!("{EXTRA} is set, so set {MAIN} too"),
            None if metrics.is_some() => format!("{METRICS} is set, so set {MAIN} too"),
            None if !no_auth && !system::is_loopback(address) => format!(
                "{address} is open to other hosts: set {MAIN} to a secret, or add --no-auth"
            ),
            Some(_) if no_auth => format!("{MAIN} is set, so omit --no-auth"),
            Some(_) if metrics.is_some() && (metrics == main || metrics == extra) => {
                format!(
                    "{METRICS} must differ from the other tokens, or it would also authorize \
                     requests for IDs"
                )
            }
            _ => return Ok(Tokens { full: main.into_iter().chain(extra).collect(), metrics }),
        };
        Err(Failure::Usage(problem))
    }

    pub(super) fn check(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        if self.full.is_empty() || self.full.iter().any(|token| is_sent(token, headers)) {
            return Ok(());
        }
        let message = "send the server's token in the header Authorization: Bearer TOKEN";
        Err(Refusal::new(StatusCode::UNAUTHORIZED, "unauthorized", message))
    }

    pub(super) fn check_for_metrics(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        match &self.metrics {
            Some(token) if is_sent(token, headers) => Ok(()),
            _ => self.check(headers),
        }
    }
}

fn read(variable: &str) -> Result<Option<Vec<u8>>, Failure> {
    let Some(value) = env::var_os(variable) else { return Ok(None) };
    // A secret that was read from a file often ends in a line break.
    let problem = match value.as_encoded_bytes().trim_ascii() {
        // It is likely a secret that failed to load.
        [] => "is empty",
        token if token.len() > 4096 || !token.iter().all(u8::is_ascii_graphic) => {
            "must be at most 4096 printable ASCII characters, with no space"
        }
        token => return Ok(Some(token.to_vec())),
    };
    Err(Failure::Usage(format!("{variable} {problem}")))
}

fn is_sent(token: &[u8], headers: &HeaderMap) -> bool {
    let value = headers.get(AUTHORIZATION).map_or(&[][..], |value| value.as_bytes());
    let (scheme, given) = value.split_at_checked("Bearer ".len()).unwrap_or_default();
    // The comparison takes constant time, so timing reveals at most the token's length.
    scheme.eq_ignore_ascii_case(b"Bearer ") && given.trim_ascii().ct_eq(token).into()
}
