//! The main pool's records in Redis: the fields of one hash.

use std::time::Duration;

use super::script::{KEY_PREFIX, Pool};
use crate::{
    error::Error,
    stores::main_pool::{Key, Records, record},
};

const KEY: &str = "tickflake:main";
const PREFIX: &str = "tickflake 1 ";

/// ARGV: a field, and for a swap its old and its new value. It returns the value that it found. An
/// empty value is no field.
const SCRIPT: &str = "#!lua flags=allow-oom
local found = redis.call('HGET', KEYS[1], ARGV[1]) or ''
if found == ARGV[2] and ARGV[3] == '' then redis.call('HDEL', KEYS[1], ARGV[1])
elseif found == ARGV[2] then redis.call('HSET', KEYS[1], ARGV[1], ARGV[3]) end
return found";

/// How long the first member of a store looks for older pools. It is enough for millions of keys.
const SCAN_TIMEOUT: Duration = Duration::from_secs(2);

impl Pool {
    fn run_on_record(&mut self, key: Key<'_>, values: &[String]) -> Result<String, Error> {
        let mut request = redis::cmd("EVAL");
        request.arg(SCRIPT).arg(1).arg(KEY);
        match key {
            Key::Main => request.arg("main"),
            Key::Separate(pool) => request.arg(format!("separate:{pool}")),
        };
        let ttl = self.store.settings.ttl;
        self.client_for_records().run(request.arg(values), ttl).map_err(|error| self.blame(error))
    }
}

impl Records for Pool {
    fn get(&mut self, key: Key<'_>) -> Result<Option<String>, Error> {
        let found = Some(self.run_on_record(key, &[])?).filter(|found| !found.is_empty());
        let body = |found: String| found.strip_prefix(PREFIX).map(str::to_owned);
        found.map(|found| body(found).ok_or_else(record::damaged)).transpose()
    }

    fn swap(&mut self, key: Key<'_>, old: Option<&str>, new: Option<&str>) -> Result<bool, Error> {
        let values = [old, new].map(|body| body.map_or(String::new(), |b| format!("{PREFIX}{b}")));
        Ok(self.run_on_record(key, &values)? == values[0])
    }

    /// A server may deny `SCAN`, lack it, or have too many keys. It then shows no pools.
    fn pools(&mut self) -> Result<Vec<String>, Error> {
        Ok(Vec::from_iter(self.client.scan(KEY_PREFIX, SCAN_TIMEOUT).unwrap_or_default()))
    }
}
