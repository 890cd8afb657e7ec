//! Running a step of `pool.lua`, and turning the refusals that several steps share into errors.

use std::{fmt, str::FromStr, time::Duration};

use redis::ToRedisArgs;

use super::RedisStore;
use crate::{
    error::{Error, Quoted, err},
    layout::Layout,
    lease::{check_ttl, pool_in_use},
    stores::{
        Settings,
        explain::{self, Server},
        redis::client::{Client, unexpected_reply},
        server::{MARGIN, check_name},
    },
    time::millis,
};

// A first line makes Redis refuse a script before it starts, on a read-only replica or when
// memory is full. Those who hold a node already may carry on in full memory.
pub(super) const FOR_NEWCOMERS: &str = concat!("#!lua\n", include_str!("pool.lua"));
pub(super) const FOR_HOLDERS: &str = concat!("#!lua flags=allow-oom\n", include_str!("pool.lua"));

pub(super) const KEY_PREFIX: &str = "tickflake:pool:";

/// A connection to a pool, with settings that have been checked.
pub(super) struct Pool {
    pub(super) store: RedisStore,
    /// Whether the next step fails if the pool is missing, rather than make it.
    pub(super) must_exist: bool,
    layout: Layout,
    pub(super) client: Client,
    second_client: Option<Client>,
}

impl Pool {
    pub(super) fn new(store: &RedisStore, layout: Layout) -> Result<Pool, Error> {
        let Settings { pool, ttl, .. } = &store.settings;
        check_name("pool", pool)?;
        let store = store.clone().ttl(Duration::from_millis(millis(check_ttl(*ttl)?)));
        let client = Client::new(&store.endpoint);
        Ok(Pool { client, second_client: None, store, must_exist: false, layout })
    }

    /// In a cluster, the records may be on another server than the pool, and a client keeps a
    /// connection to only one.
    pub(super) fn client_for_records(&mut self) -> &mut Client {
        match self.client.is_in_cluster() {
            true => self.second_client.get_or_insert_with(|| Client::new(&self.store.endpoint)),
            false => &mut self.client,
        }
    }

    pub(super) fn step(
        &mut self,
        script: &str,
        step: &str,
        args: impl ToRedisArgs,
    ) -> Result<Reply, Error> {
        let RedisStore { endpoint, settings: Settings { ttl, .. }, detect_loss } = &self.store;
        let mut request = redis::cmd("EVAL");
        request.arg(script).arg(1).arg(self.key());
        request.arg(step).arg(self.layout.to_string()).arg(millis(*ttl));
        request.arg(detect_loss).arg(self.must_exist).arg(endpoint.has_sentinels()).arg(args);

        let reply = Reply(self.client.run(&request, *ttl).map_err(|error| self.blame(error))?);
        let error = match reply.word() {
            "no-info" => err!(
                StoreDenied,
                "Redis denies INFO in scripts, which is how a restart or a failover is detected; \
                 add +info to the user's ACL rule. Turning `detect_loss` off avoids INFO, but IDs \
                 can then repeat"
            ),
            "bypass" => err!(
                InvalidConfig,
                "its other clients use Sentinel, and a client that bypasses it can repeat their \
                 IDs in a failover; use their redis+sentinel:// URL. If none uses Sentinel any \
                 more, run HDEL {} sentinel",
                Quoted(&self.key())
            ),
            "refused" => explain::missing("Redis", &self.siblings()),
            "mismatch" => {
                let (spec, ttl) = (reply.get::<String>(1)?, Duration::from_millis(reply.get(2)?));
                explain::mismatch((&spec, ttl), (self.layout, self.store.settings.ttl))
            }
            "damaged" => err!(
                StoreDamaged,
                "its {} entry is damaged, or from a newer release; upgrade tickflake, or delete \
                 the key {}",
                Quoted(&reply.get::<String>(1)?),
                Quoted(&self.key())
            ),
            _ => return Ok(reply),
        };
        Err(self.blame(error))
    }

    pub(super) fn delete(&mut self) -> Result<bool, Error> {
        let reply = self.step(FOR_HOLDERS, "delete", &[""; 0])?;
        if reply.word() != "in-use" {
            return Ok(reply.word() == "deleted");
        }
        let [wait, ttl] = [reply.get(2)?, reply.get(3)?].map(Duration::from_millis);
        let usual = pool_in_use(reply.get(1)?, wait);
        Err(self.explain(ttl + MARGIN, |server| server.or_clock(usual, wait, Duration::ZERO)))
    }

    /// Has `word` make an error that may have to say how to remove this pool by hand.
    pub(super) fn explain(&self, ttl: Duration, word: impl FnOnce(Server<'_>) -> Error) -> Error {
        let remove = format!("delete the key {}", Quoted(&self.key()));
        self.blame(word(Server { name: "Redis", remove: &remove, ttl }))
    }

    /// A clause that names the other pools. It is empty if there are none, or no quick way to tell.
    fn siblings(&mut self) -> String {
        let names = self.client.scan(KEY_PREFIX, explain::SIBLINGS_TIMEOUT).unwrap_or_default();
        explain::siblings(names, &self.store.settings.pool)
    }

    pub(super) fn blame(&self, error: Error) -> Error {
        error.context(self)
    }

    fn key(&self) -> String {
        format!("{KEY_PREFIX}{}", self.store.settings.pool)
    }
}

impl fmt::Display for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "pool {}", Quoted(&self.store.settings.pool))
    }
}

/// A word that says how a step went, then its values.
pub(super) struct Reply(pub(super) Vec<String>);

impl Reply {
    /// The words of one line of a reply.
    pub(super) fn of_line(line: &str) -> Reply {
        Reply(line.split(' ').map(str::to_owned).collect())
    }

    pub(super) fn word(&self) -> &str {
        self.0.first().map_or("", String::as_str)
    }

    pub(super) fn get<T: FromStr>(&self, index: usize) -> Result<T, Error> {
        self.0.get(index).and_then(|value| value.parse().ok()).ok_or_else(unexpected_reply)
    }
}
