//! Leasing nodes from Kubernetes, in `Lease` objects.
//!
//! ```no_run
//! use tickflake::{Generator, PoolStore, kubernetes::KubernetesBackend};
//!
//! let backend = KubernetesBackend::new("kubernetes://")?;
//! let ids = Generator::builder().store(PoolStore::new(backend).pool("orders")).build()?;
//! # Ok::<(), tickflake::Error>(())
//! ```
//!
//! That URL is the pod's own namespace and service account. `docs/kubernetes.md`, in this package,
//! has the other URLs, the Role, and what is assumed of the cluster.

use std::{sync::Arc, time::Instant};

use futures_util::future::try_join_all;
use hyper::{Method, StatusCode};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use crate::{
    Error, ErrorKind,
    backend::{Backend, Entry, Snapshot, Swap},
    error::err,
    stores::net::Connections,
};

mod client;
mod cluster;
mod connection;
mod lease;

use client::Answer;
use cluster::Cluster;
use connection::Connection;
use lease::{POOL_LABEL, Version};

/// The identity never changes. Restarts lose no writes, and a Lease that is deleted or restored counts
/// as a key that has vanished.
const IDENTITY: &str = "kubernetes";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-');

/// Keeps pools in the `Lease` objects of a Kubernetes namespace.
///
/// Clones share their connections. [The module](self) has an example.
#[derive(Clone, Debug)]
pub struct KubernetesBackend {
    connections: Arc<Connections<Cluster>>,
}

impl KubernetesBackend {
    /// A backend at `url`. Nothing is contacted yet.
    ///
    /// # Errors
    ///
    /// If the URL is malformed, or has no host and this process is not in a pod.
    pub fn new(url: impl AsRef<str>) -> Result<KubernetesBackend, Error> {
        let cluster = Cluster::parse(url.as_ref())?;
        Ok(KubernetesBackend { connections: Arc::new(Connections::new(cluster)) })
    }

    /// Asks about the namespace's Leases, with `rest` added to their path.
    ///
    /// No request names a `resourceVersion` to read at, which makes every answer current.
    async fn ask(
        &self,
        connection: &Connection,
        method: Method,
        rest: &str,
        body: Option<&Value>,
    ) -> Result<Answer, Error> {
        let cluster = self.connections.server();
        let path =
            format!("/apis/coordination.k8s.io/v1/namespaces/{}/leases{rest}", cluster.namespace);
        cluster.ask(connection, method, &path, body).await
    }

    /// The Leases that `selector` picks, and the date of the answer.
    async fn list(
        &self,
        connection: &Connection,
        selector: &str,
    ) -> Result<(Vec<Value>, Option<u64>), Error> {
        let query = format!("?labelSelector={}", utf8_percent_encode(selector, ESCAPED));
        let mut answer = self.ask(connection, Method::GET, &query, None).await?;
        match answer.body.get_mut("items").map(Value::take) {
            Some(Value::Array(leases)) => Ok((leases, answer.date)),
            _ => Err(self.strange("a list of Leases")),
        }
    }

    /// The Leases of `keys`, and the date of the last answer. The last key is read after the others.
    async fn get(
        &self,
        connection: &Connection,
        pool: &str,
        keys: &[&str],
    ) -> Result<(Vec<Value>, Option<u64>), Error> {
        let (mut leases, mut date) = (Vec::new(), None);
        let get =
            async |key: &&str| self.ask(connection, Method::GET, &path_of(pool, key), None).await;
        let (others, last) = keys.split_at(keys.len().saturating_sub(1));
        let mut answers = try_join_all(others.iter().map(get)).await?;
        answers.extend(try_join_all(last.iter().map(get)).await?);
        for answer in answers {
            date = answer.date;
            if !answer.is_absent() {
                Version::of_object(&answer.body).ok_or_else(|| self.strange("a Lease"))?;
                leases.push(answer.body);
            }
        }
        Ok((leases, date))
    }

    /// The Lease for a key that is absent, made if need be. `None` if a rival got there first.
    ///
    /// The value cannot go in at once, because it is stored with a `uid` that the server picks.
    async fn vacancy(
        &self,
        connection: &Connection,
        pool: &str,
        key: &str,
    ) -> Result<Option<Value>, Error> {
        let answer = self.ask(connection, Method::POST, "", Some(&lease::empty(pool, key))).await?;
        if answer.status.is_success() {
            return Ok(Some(answer.body));
        }
        let (mut leases, _) = self.get(connection, pool, &[key]).await?;
        Ok(leases.pop().filter(|lease| lease::contents(lease).is_none()))
    }

    /// A namespace that does not exist lists no Leases, like an empty one. Only a write, here a dry
    /// run, tells them apart.
    async fn check_namespace(&self, connection: &Connection, pool: &str) -> Result<(), Error> {
        let lease = lease::empty(pool, "head");
        match self.ask(connection, Method::POST, "?dryRun=All", Some(&lease)).await {
            Err(error) if error.kind() == ErrorKind::InvalidConfig => Err(error),
            _ => Ok(()),
        }
    }

    async fn write(&self, connection: &Connection, pool: &str, swap: &Swap) -> Result<bool, Error> {
        let key = swap.key();
        let vacancy;
        let old = match swap.old() {
            Some(old) => Version::of_entry(old),
            None => {
                vacancy = self.vacancy(connection, pool, key).await?;
                vacancy.as_ref().and_then(Version::of_object)
            }
        };
        let Some(old) = old else { return Ok(false) };
        let lease = lease::filled(pool, key, &old, swap.value());
        let answer = self.ask(connection, Method::PUT, &path_of(pool, key), Some(&lease)).await?;
        Ok(answer.status == StatusCode::OK)
    }

    fn strange(&self, expected: &str) -> Error {
        err!(StoreUnavailable, "{} does not answer with {expected}", self.connections.server())
    }
}

impl Backend for KubernetesBackend {
    fn read(
        &self,
        pool: &str,
        keys: Option<&[&str]>,
        deadline: Instant,
    ) -> Result<Snapshot, Error> {
        let selector = format!("{POOL_LABEL}={}", lease::digest(pool));
        let (leases, date) =
            self.connections.repeatable(deadline, async |connection| match keys {
                None => {
                    let (leases, date) = self.list(connection, &selector).await?;
                    if leases.is_empty() {
                        self.check_namespace(connection, pool).await?;
                    }
                    Ok((leases, date))
                }
                // Only the time is wanted, and no key has this name.
                Some([]) => self.get(connection, pool, &["x.x"]).await,
                Some(keys) => self.get(connection, pool, keys).await,
            })?;
        let date = date.ok_or_else(|| self.strange("a Date header"))?;
        let entries = leases.iter().filter_map(lease::contents).filter(|(name, _)| *name == pool);
        // The header drops the fraction of a second, so the middle of that second is closest.
        Ok(Snapshot::new(IDENTITY, entries.map(|(_, entry)| entry)).with_unix_ms(date * 1000 + 500))
    }

    fn swap(
        &self,
        pool: &str,
        key: &str,
        old: Option<&Entry>,
        new: &str,
        deadline: Instant,
    ) -> Result<bool, Error> {
        Ok(self.swap_many(pool, &[Swap::new(key, old.cloned(), new)], deadline)? == [true])
    }

    fn swap_many(&self, pool: &str, swaps: &[Swap], deadline: Instant) -> Result<Vec<bool>, Error> {
        self.connections.once(deadline, async |connection| {
            try_join_all(swaps.iter().map(|swap| self.write(connection, pool, swap))).await
        })
    }

    fn keys_can_vanish(&self) -> bool {
        true
    }

    fn pools(&self, deadline: Instant) -> Result<Vec<String>, Error> {
        let (leases, _) = self
            .connections
            .repeatable(deadline, async |link| self.list(link, POOL_LABEL).await)?;
        Ok(leases.iter().filter_map(lease::contents).map(|(pool, _)| pool.to_owned()).collect())
    }

    fn remove(&self, pool: &str, old: &Entry, deadline: Instant) -> Result<bool, Error> {
        let Some(version) = Version::of_entry(old) else { return Ok(false) };
        let (path, body) = (path_of(pool, old.key()), version.deletion());
        self.connections.once(deadline, async |connection| {
            Ok(self.ask(connection, Method::DELETE, &path, Some(&body)).await?.status.is_success())
        })
    }
}

fn path_of(pool: &str, key: &str) -> String {
    format!("/{}", utf8_percent_encode(&lease::name(pool, key), ESCAPED))
}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/kubernetes.md")]
struct KubernetesPage;
