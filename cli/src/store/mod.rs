//! Choosing the store that `next`, `serve` and `pool` use.

use std::{path::PathBuf, time::Duration};

use tickflake::{
    __private::{Config, Place, STORE_VARIABLE, without_password},
    Layout,
};

use crate::{args, failure::Failure, redis};

pub(crate) mod local;

#[derive(clap::Args)]
pub(crate) struct StoreArgs {
    /// The store to lease nodes from: a postgres://, mysql://, kubernetes://, redis:// or file://
    /// URL. To keep a password out of the arguments, set TICKFLAKE_STORE_URL instead
    #[arg(long, value_name = "URL", conflicts_with = "state_dir")]
    store: Option<String>,
    /// A directory to use as the store
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,
    /// Do not use Redis's INFO command, which is how a loss of data is detected. IDs can then
    /// repeat after a restart or a failover
    #[arg(long)]
    no_loss_detection: bool,
    /// The pool: a named set of nodes in the store. A store has one, unless others are --separate
    /// [default: TICKFLAKE_POOL, or else default]
    #[arg(long, value_name = "NAME", value_parser = pool_name)]
    pool: Option<String>,
    /// Use this pool beside the store's main one. Their IDs can be equal, so they must never meet,
    /// unless the pools' --nodes are apart
    #[arg(long)]
    separate: bool,
    /// How long a node's lease lasts unless it is renewed. All clients of a server need the same
    /// [default: TICKFLAKE_TTL, or else 15s, or 3s in a directory]
    #[arg(long, value_name = "TIME", value_parser = args::duration)]
    pub(crate) ttl: Option<Duration>,
}

/// Refuses a URL with a password as a pool's name, because names are stored and listed.
fn pool_name(name: &str) -> Result<String, &'static str> {
    (without_password(name) == name).then(|| name.to_owned()).ok_or("it is a URL")
}

impl StoreArgs {
    /// What the flags say. With no `layout`, it is the environment's.
    pub(crate) fn flags(&self, layout: Option<Layout>) -> Config {
        let url = self.store.clone().map(Place::Url);
        Config {
            place: self.state_dir.clone().map(Place::Directory).or(url),
            pool: self.pool.clone(),
            layout,
            ttl: self.ttl,
            must_exist: false,
            separate: self.separate,
            detect_loss: Some(!self.no_loss_detection),
        }
    }
}

/// Adds what the environment says, and fails unless that leaves a store. `or_else` tells of any
/// other way to name one.
pub(crate) fn required(flags: Config, or_else: &str) -> Result<Config, Failure> {
    let config = flags.or_env()?;
    if config.place.is_some() {
        return Ok(config);
    }
    let (note, url) = match args::variable(redis::URL_VARIABLE) {
        Some(_) => (" (only `lock` reads TICKFLAKE_REDIS_URL)", "\"$TICKFLAKE_REDIS_URL\""),
        None => ("", "postgres://USER:PASSWORD@HOST/DATABASE"),
    };
    Err(Failure::Usage(format!(
        "no store is named{note}. IDs are unique among the programs that share a store, so give \
         --store URL or --state-dir DIR, or add this line:\n    export {STORE_VARIABLE}={url}{or_else}"
    )))
}
