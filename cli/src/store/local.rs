//! The user's own directory, which `next --local` leases from. Its name must never change: releases
//! that used different directories could hand out the same node.

use std::{
    env,
    io::{self, IsTerminal},
    path::PathBuf,
};

use tickflake::{
    __private::{Config, Place},
    Layout, Store,
};
use xxhash_rust::xxh3::xxh3_64;

use crate::{args, console, failure::Failure, redis};

/// The store for `next`. Someone who reads IDs off a terminal need not name one, but a script must:
/// it may run on other hosts too.
pub(crate) fn or_named(flags: Config, is_local: bool) -> Result<Config, Failure> {
    if is_local {
        return open(flags);
    }
    let is_by_hand = io::stdout().is_terminal() && args::variable(redis::URL_VARIABLE).is_none();
    if is_by_hand && flags.clone().or_env()?.place.is_none() {
        console::note(
            "these IDs are unique on this host only, for this user; use --store to share nodes",
        );
        return open(flags);
    }
    super::required(flags, "\nFor IDs that are unique only for this user on this host, add --local")
}

fn open(flags: Config) -> Result<Config, Failure> {
    let place = Some(Place::Directory(directory(flags.layout())?));
    let config = Config { place, ..flags }.or_env()?;
    // Create the pool first, to avoid the library's warning about a new pool. That warning is for
    // mistyped paths, and nobody typed this one.
    if !config.must_exist {
        config.store()?.create(config.layout()).map_err(|error| match error.kind() {
            tickflake::ErrorKind::StoreUnavailable => {
                Failure::Other(format!("{error}; name a writable directory with --state-dir"))
            }
            _ => error.into(),
        })?;
    }
    Ok(config)
}

/// The user's directory for `layout`. Each layout has its own, because a pool accepts only one.
fn directory(layout: Layout) -> Result<PathBuf, Failure> {
    let hash = xxh3_64(layout.to_string().as_bytes());
    Ok(user_state()?.join("tickflake").join(format!("layout-{hash:016x}")))
}

fn user_state() -> Result<PathBuf, Failure> {
    // A relative path would give each working directory a store of its own.
    let var = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let home = match cfg!(windows) {
        true => var("LOCALAPPDATA"),
        false => env::home_dir().filter(|home| home.is_absolute()).map(|h| h.join(".local/state")),
    };
    var("XDG_STATE_HOME").or(home).ok_or_else(|| {
        Failure::Other("there is no home directory; set XDG_STATE_HOME or use --state-dir".into())
    })
}
