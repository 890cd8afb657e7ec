//! What a server says of itself and of the others.

use std::collections::HashMap;

use redis::{FromRedisValue, Value};

use super::{
    Fault,
    link::{Budget, Link},
    unexpected_reply,
    url::{Address, Sentinel},
};
use crate::error::{Quoted, err};

#[derive(PartialEq, Eq)]
pub(super) enum Mode {
    Single,
    Cluster,
    Sentinel,
}

/// One voter's answer.
pub(super) struct View {
    pub(super) address: Address,
    /// The same at each of the voter's addresses.
    pub(super) id: String,
    /// All who have a vote, as far as this one knows.
    pub(super) voters: Vec<Address>,
    pub(super) primaries: Vec<Address>,
}

impl View {
    pub(super) fn has_vote(&self) -> bool {
        self.voters.contains(&self.address)
    }
}

/// Asked with HELLO, which needs no permission, so that a single server logs no denial.
pub(super) fn mode(link: &mut Link, budget: Budget) -> Result<Mode, Fault> {
    let hello = link.exchange(redis::cmd("HELLO").arg(2), budget)?;
    let says = |word: &str| items(&hello).contains(&Value::BulkString(word.into()));
    match &hello {
        Value::ServerError(error) if error.details().is_none_or(|why| !why.contains("unknown")) => {
            Err(Fault::refused(&link.address, error))
        }
        _ if says("cluster") => Ok(Mode::Cluster),
        _ if says("sentinel") => Ok(Mode::Sentinel),
        // Some proxies do not know the command.
        _ => Ok(Mode::Single),
    }
}

pub(super) fn sentinel_id(link: &mut Link, budget: Budget) -> Result<String, Fault> {
    match link.exchange(redis::cmd("SENTINEL").arg("MYID"), budget)? {
        Value::ServerError(error) if mode(link, budget)? == Mode::Sentinel => {
            Err(Fault::refused(&link.address, &error))
        }
        Value::ServerError(_) => Err(Fault::Final(err!(
            InvalidConfig,
            "{} is a Redis server, not a Sentinel; name the Sentinels, or use redis://",
            link.address
        ))),
        id => decode(id),
    }
}

pub(super) fn sentinel_view(
    link: &mut Link,
    id: &str,
    sentinel: &Sentinel,
    budget: Budget,
) -> Result<View, Fault> {
    let mut ask = |what| link.call(redis::cmd("SENTINEL").arg(what).arg(&sentinel.service), budget);
    let Some((host, port)) = decode(ask("get-master-addr-by-name")?)? else {
        let (address, service) = (&link.address, Quoted(&sentinel.service));
        let error = err!(
            StoreUnavailable,
            "the Sentinel at {address} knows no service {service}; check the URL's path"
        );
        return Err(Fault::Unfit(error));
    };
    let peers: Vec<HashMap<String, String>> = decode(ask("SENTINELS")?)?;
    let address = |peer: &HashMap<String, String>| {
        Some(link.address.peer(peer.get("ip")?, peer.get("port")?.parse().ok()?))
    };
    let voters = peers.iter().map(address).chain([Some(link.address.clone())]);
    let voters = voters.collect::<Option<_>>().ok_or_else(|| Fault::Final(unexpected_reply()))?;
    let (address, id) = (link.address.clone(), id.to_owned());
    Ok(View { address, id, voters, primaries: vec![Address { host, port }] })
}

pub(super) fn cluster_view(link: &mut Link, id: &str, budget: Budget) -> Result<View, Fault> {
    let (primaries, _) = cluster_nodes(link, budget)?;
    let (address, id) = (link.address.clone(), id.to_owned());
    Ok(View { address, id, voters: primaries.clone(), primaries })
}

/// The primaries that have slots, and their replicas.
pub(super) fn cluster_nodes(
    link: &mut Link,
    budget: Budget,
) -> Result<(Vec<Address>, Vec<Address>), Fault> {
    let slots = link.call(redis::cmd("CLUSTER").arg("SLOTS"), budget)?;
    let address = |node| match items(node) {
        [host, Value::Int(port), ..] => {
            let host = String::from_redis_value_ref(host).unwrap_or_default();
            Some(link.address.peer(&host, u16::try_from(*port).ok()?))
        }
        _ => None,
    };
    let (mut primaries, mut replicas) = (Vec::new(), Vec::new());
    for range in items(&slots) {
        let mut nodes = items(range).iter().filter_map(address);
        if let Some(primary) = nodes.next().filter(|primary| !primaries.contains(primary)) {
            primaries.push(primary);
            replicas.extend(nodes);
        }
    }
    Ok((primaries, replicas))
}

pub(super) fn decode<T: FromRedisValue>(reply: Value) -> Result<T, Fault> {
    T::from_redis_value(reply).map_err(|_| Fault::Final(unexpected_reply()))
}

fn items(value: &Value) -> &[Value] {
    value.as_sequence().unwrap_or_default()
}
