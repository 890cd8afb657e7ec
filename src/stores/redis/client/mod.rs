//! Getting a script to the primary that has its keys.
//!
//! A request may be sent more than once, and a copy that was given up on may still run later.
//! Every script is written to bear that.

use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, Instant},
};

use redis::{Cmd, FromRedisValue, Value};

use crate::{
    error::{Error, err},
    lease::RETRY_INTERVAL,
    stores::net::Lifetime,
    sys::notice,
    time::Human,
};

mod fault;
mod jury;
mod link;
mod scan;
mod topology;
mod url;

use fault::Fault;
use jury::Jury;
use link::{Budget, Link};
use topology::Mode;
use url::Address;
pub(super) use url::Endpoint;

/// All that pools and locks need on a single server.
const ACL_RULE: &str = "~tickflake:* +eval +time +info +hget +hmget +hgetall +hset +hdel +del +get +set +pexpire +pttl";

/// All that they need on a Sentinel.
const SENTINEL_RULE: &str = "+sentinel|get-master-addr-by-name +sentinel|sentinels +sentinel|myid";

/// The most that a request takes, with all its attempts. Closing a generator waits for longer.
/// Replacing an old connection first can add as much again.
const TIMEOUT: Duration = Duration::from_secs(3);

/// The least and the most that a first attempt waits for a reply. Each later one waits twice as long.
const PATIENCE: (Duration, Duration) = (Duration::from_millis(25), Duration::from_millis(500));

/// Enough for a moved slot that is moving again; more means that the nodes disagree.
const MAX_REDIRECTS: usize = 4;

pub(super) struct Client {
    endpoint: Arc<Endpoint>,
    /// The URL's hosts and the cluster nodes heard of since, with the next to try in front.
    hosts: VecDeque<Address>,
    /// Who says which server is the primary. `None` for a single server, or a cluster with one primary.
    jury: Option<Jury>,
    /// The connection to the primary.
    server: Option<Link>,
    /// The log has been told that Redis is silent, and it has not answered since.
    announced: bool,
}

impl Client {
    /// It connects on first use.
    pub(super) fn new(endpoint: &Arc<Endpoint>) -> Client {
        Client {
            endpoint: Arc::clone(endpoint),
            hosts: endpoint.hosts.clone().into(),
            jury: endpoint.has_sentinels().then(|| Jury::new(endpoint, &endpoint.hosts)),
            server: None,
            announced: false,
        }
    }

    /// Whether it has found a cluster with several primaries.
    pub(super) fn is_in_cluster(&self) -> bool {
        self.jury.is_some() && !self.endpoint.has_sentinels()
    }

    /// Runs `request` for the holder of a lease of `ttl`, who cannot wait long on a dead link.
    pub(super) fn run<T: FromRedisValue>(
        &mut self,
        request: &Cmd,
        ttl: Duration,
    ) -> Result<T, Error> {
        self.run_unless_split(request, ttl)?.ok_or_else(|| Fault::Split.into_error())
    }

    /// As [`run`](Client::run), but `None` if the keys' slot is moving and no node has them all.
    pub(super) fn run_unless_split<T: FromRedisValue>(
        &mut self,
        request: &Cmd,
        ttl: Duration,
    ) -> Result<Option<T>, Error> {
        self.retry(ttl / 8, |client, budget| match client.attempt(request, budget) {
            Err(Fault::Split) => Ok(None),
            outcome => topology::decode(outcome?).map(Some),
        })
    }

    fn retry<T>(
        &mut self,
        patience: Duration,
        attempt: impl Fn(&mut Client, Budget) -> Result<T, Fault>,
    ) -> Result<T, Error> {
        let patience = patience.clamp(PATIENCE.0, PATIENCE.1);
        self.replace_old_link();
        let mut budget = Budget { deadline: Instant::now() + TIMEOUT, patience };
        // Each host gets a try, and a link that went stale while idle does not use one up.
        let mut tries = self.hosts.len() + usize::from(self.server.is_some());
        loop {
            let fault = match attempt(self, budget) {
                Ok(reply) => {
                    self.announced = false;
                    return Ok(reply);
                }
                Err(fault) => fault,
            };
            match &fault {
                Fault::Silent(error) => {
                    budget.patience = TIMEOUT.min(2 * budget.patience);
                    if budget.patience > PATIENCE.1 && !std::mem::replace(&mut self.announced, true)
                    {
                        notice::warn!("{error}; trying for up to {} in all", Human(TIMEOUT));
                    }
                }
                Fault::Final(_) => tries = 0,
                _ => tries -= 1,
            }
            self.server = None;
            self.hosts.rotate_left(1);
            if tries == 0 || Instant::now() >= budget.deadline {
                let may_pass = self.endpoint.has_answered()
                    && !matches!(fault, Fault::Unfit(_) | Fault::Final(_));
                let error = fault.into_error();
                return Err(if may_pass { error.retry_in(RETRY_INTERVAL) } else { error });
            }
        }
    }

    fn replace_old_link(&mut self) {
        let Some(mut old) = self.server.take_if(|link| link.lifetime.is_over()) else { return };
        let budget = Budget {
            deadline: Instant::now() + old.lifetime.time_to_replace(TIMEOUT),
            patience: PATIENCE.1,
        };
        self.server = Some(self.connect(&old.address, budget).unwrap_or_else(|fault| {
            old.lifetime.extend(&fault.into_error());
            old
        }));
    }

    fn attempt(&mut self, request: &Cmd, budget: Budget) -> Result<Value, Fault> {
        let mut address = self.entrance(budget)?;
        let mut outcome = self.link_to(&address, budget)?.call(request, budget);
        for _ in 0..MAX_REDIRECTS {
            outcome = match outcome {
                Err(Fault::Redirected { to, once: false }) => {
                    self.confirm(&to, budget)?;
                    address = to;
                    self.link_to(&address, budget)?.call(request, budget)
                }
                // The node that takes a slot over may have none yet, and so not count as a primary.
                Err(Fault::Redirected { to, once: true }) => {
                    let mut link = self.connect(&to, budget)?;
                    link.call(&redis::cmd("ASKING"), budget)?;
                    link.call(request, budget)
                }
                _ => break,
            };
        }
        let reply = outcome?;
        self.confirm(&address, budget)?;
        Ok(reply)
    }

    /// The server to send a request to first.
    fn entrance(&mut self, budget: Budget) -> Result<Address, Fault> {
        if let Some(server) = &self.server {
            return Ok(server.address.clone());
        }
        let host = self.hosts[0].clone();
        if !self.endpoint.has_sentinels() {
            // This is what finds out whether there is a cluster.
            self.link_to(&host, budget)?;
        }
        let Some(jury) = &mut self.jury else { return Ok(host) };
        let elected = jury.elect(budget)?;
        self.server.take_if(|server| server.address != elected);
        Ok(elected)
    }

    fn confirm(&mut self, server: &Address, budget: Budget) -> Result<(), Fault> {
        self.jury.as_mut().map_or(Ok(()), |jury| jury.confirm(server, budget))
    }

    fn link_to(&mut self, address: &Address, budget: Budget) -> Result<&mut Link, Fault> {
        let link = match self.server.take() {
            Some(link) if link.address == *address => link,
            _ => self.connect(address, budget)?,
        };
        Ok(self.server.insert(link))
    }

    fn connect(&mut self, address: &Address, budget: Budget) -> Result<Link, Fault> {
        // Sentinels have named this server. If it is dead, they are about to replace it.
        if self.endpoint.has_sentinels() {
            self.endpoint.note_answer();
        }
        let began = Instant::now();
        let mut link = Link::open(address, self.endpoint.tls.as_ref(), budget)?;
        let greeted = self.greet(&mut link, budget);
        if link.has_answered {
            self.endpoint.note_answer();
        }
        link.lifetime = Lifetime::begin(began.elapsed());
        greeted.map(|()| link)
    }

    fn greet(&mut self, link: &mut Link, budget: Budget) -> Result<(), Fault> {
        let mode = match link.log_in(&self.endpoint.login, budget) {
            Ok(()) if self.endpoint.has_sentinels() => Mode::Single,
            Ok(()) => topology::mode(link, budget)?,
            // A Sentinel rejects the password that is meant for its servers.
            Err(Fault::Final(_)) if matches!(topology::mode(link, budget), Ok(Mode::Sentinel)) => {
                Mode::Sentinel
            }
            Err(fault) => return Err(fault),
        };
        let address = &link.address;
        match mode {
            Mode::Cluster => self.learn_cluster(link, budget)?,
            Mode::Sentinel => {
                return Err(Fault::Final(err!(
                    InvalidConfig,
                    "{address} is a Sentinel, not a server; use redis+sentinel://{address}/SERVICE"
                )));
            }
            Mode::Single if !self.endpoint.has_sentinels() && self.endpoint.hosts.len() > 1 => {
                return Err(Fault::Final(err!(
                    InvalidConfig,
                    "the URL lists several servers, but {address} is in no cluster, so each could \
                     grant the same node or lock; name one, or use redis+sentinel://"
                )));
            }
            Mode::Single => {}
        }
        if self.endpoint.database != 0 {
            link.call(redis::cmd("SELECT").arg(self.endpoint.database), budget)?;
        }
        Ok(())
    }

    /// Learns whom to ask when this node is gone, and who has a vote.
    fn learn_cluster(&mut self, link: &mut Link, budget: Budget) -> Result<(), Fault> {
        let (primaries, replicas) = topology::cluster_nodes(link, budget)?;
        let nodes = [&primaries[..], &replicas].concat();
        self.hosts.retain(|host| self.endpoint.hosts.contains(host) || nodes.contains(host));
        for node in nodes {
            if !self.hosts.contains(&node) {
                self.hosts.push_back(node);
            }
        }
        match &mut self.jury {
            Some(jury) => jury.admit(&primaries),
            None if primaries.len() > 1 => self.jury = Some(Jury::new(&self.endpoint, &primaries)),
            None => {}
        }
        Ok(())
    }
}

pub(super) fn unexpected_reply() -> Error {
    err!(StoreDamaged, "Redis gave a reply that this release does not understand")
}
