//! The flag that names a Redis.

use crate::{args, failure::Failure};

pub(crate) const URL_VARIABLE: &str = "TICKFLAKE_REDIS_URL";

// clap neither parses the URL nor reads the variable, because its errors and help would then show
// the password.
#[derive(clap::Args)]
pub(crate) struct RedisArg {
    /// The Redis to use, such as redis://HOST:6379. To keep a password out of the arguments, set
    /// TICKFLAKE_REDIS_URL instead
    #[arg(long, value_name = "URL")]
    pub(crate) redis: Option<String>,
}

impl RedisArg {
    /// The flag, or else the variable.
    pub(crate) fn required(&self) -> Result<String, Failure> {
        let missing = || Failure::Usage(format!("give --redis URL, or set {URL_VARIABLE}"));
        self.redis.clone().or_else(|| args::variable(URL_VARIABLE)).ok_or_else(missing)
    }
}
