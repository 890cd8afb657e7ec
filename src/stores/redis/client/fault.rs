//! Why an attempt failed, sorted by what to do about it.

use std::{fmt, io};

use redis::ServerError;

use super::{ACL_RULE, url::Address};
use crate::error::{Error, err};

pub(super) enum Fault {
    /// No answer came in time. The request may have run.
    Silent(Error),
    /// Another connection, another server or a later try may do better. The request may have run.
    Broken(Error),
    /// Another server may do better, but this one will not until somebody changes it.
    Unfit(Error),
    /// A cluster keeps the key elsewhere: for good, or for this request only.
    Redirected { to: Address, once: bool },
    /// The keys' slot is moving, and no node has all of them.
    Split,
    /// Asking again now would not help.
    Final(Error),
}

impl Fault {
    pub(super) fn silent(address: &Address) -> Fault {
        Fault::Silent(err!(StoreUnavailable, "Redis at {address} does not answer in time"))
    }

    pub(super) fn broken(address: &Address, why: impl fmt::Display) -> Fault {
        Fault::Broken(err!(StoreUnavailable, "cannot use Redis at {address}: {why}"))
    }

    pub(super) fn io(address: &Address, error: &io::Error) -> Fault {
        match error.kind() {
            io::ErrorKind::TimedOut | io::ErrorKind::WouldBlock => Fault::silent(address),
            _ => Fault::broken(address, error),
        }
    }

    /// Sorts an error that the server at `address` replied with.
    pub(super) fn refused(address: &Address, error: &ServerError) -> Fault {
        let (code, details) = (error.code(), error.details().unwrap_or_default());
        // What follows would be the script.
        let details = details.split(", with args beginning").next().unwrap_or_default();
        let said = format_args!("Redis at {address} says \"{code} {details}\"");
        // Inside a script, Redis 7.0 and later releases word a denial differently, under ERR.
        let is_denial = ["executing the script can't", "ACL failure"];
        let is_denial = is_denial.iter().any(|words| details.contains(words));

        Fault::Final(match code {
            "MOVED" | "ASK" => match redirection(address, details) {
                Some(to) => return Fault::Redirected { to, once: code == "ASK" },
                None => err!(StoreUnavailable, "{said}"),
            },
            "TRYAGAIN" => return Fault::Split,
            "NOAUTH" => {
                err!(StoreDenied, "Redis at {address} requires a password; put it in the URL")
            }
            // From our own scripts.
            "NOTIME" => err!(
                StoreDenied,
                "Redis at {address} denies TIME in scripts, and nothing works without it; the \
                 user needs the ACL rule {ACL_RULE}, and a service that allows it"
            ),
            _ if code == "NOPERM" && details.contains("sentinel") => {
                err!(StoreDenied, "{said}; the user needs the ACL rule {}", super::SENTINEL_RULE)
            }
            _ if code == "NOPERM" || is_denial => err!(
                StoreDenied,
                "{said}; the user needs the ACL rule {ACL_RULE}, with +select for a database \
                 other than 0, and +asking +cluster|slots in a cluster"
            ),
            _ if details.contains("DB index") || details.contains("SELECT is not allowed") => {
                err!(InvalidConfig, "{said}; name another database in the URL")
            }
            "WRONGTYPE" => err!(StoreDamaged, "{said}; something else is using the key"),
            "OOM" => err!(
                StoreUnavailable,
                "{said}; its memory is full, so free some or raise maxmemory"
            ),
            _ if details.contains("Error compiling script") => {
                err!(StoreUnavailable, "{said}; Redis 7.0 or later is needed")
            }
            _ => {
                let passes = ["LOADING", "BUSY", "CLUSTERDOWN", "MASTERDOWN", "NOREPLICAS"];
                let passes = passes.contains(&code) || details.contains("max number of clients");
                let error = err!(StoreUnavailable, "{said}");
                return if passes { Fault::Broken(error) } else { Fault::Unfit(error) };
            }
        })
    }

    /// Of several faults, the one to report is the one that waiting is least likely to cure.
    pub(super) fn gravity(&self) -> u8 {
        match self {
            Fault::Final(_) => 3,
            Fault::Unfit(_) => 2,
            Fault::Silent(_) => 1,
            Fault::Broken(_) | Fault::Redirected { .. } | Fault::Split => 0,
        }
    }

    pub(super) fn into_error(self) -> Error {
        match self {
            Fault::Silent(error)
            | Fault::Broken(error)
            | Fault::Unfit(error)
            | Fault::Final(error) => error,
            Fault::Redirected { to, .. } => {
                err!(StoreUnavailable, "the Redis cluster keeps redirecting, last to {to}")
            }
            Fault::Split => {
                err!(StoreUnavailable, "the Redis cluster is moving the key's slot; retry")
            }
        }
    }
}

/// Reads `SLOT HOST:PORT`. An empty host is the one that was asked.
fn redirection(from: &Address, details: &str) -> Option<Address> {
    let (host, port) = details.split_once(' ')?.1.rsplit_once(':')?;
    Some(from.peer(host, port.parse().ok()?))
}
