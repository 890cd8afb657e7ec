//! Finding keys by the start of their names.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use redis::Value;

use super::{
    Client, Fault, TIMEOUT,
    link::{Budget, Link},
    topology::{self, Mode},
};
use crate::{
    error::{Error, ErrorKind, err},
    time::Human,
};

/// How many keys Redis looks at for one reply, which takes it about a millisecond.
const PAGE: usize = 2000;

impl Client {
    /// What follows `prefix` in the hashes' names, on every primary. It has no wildcard in it.
    pub(in crate::stores::redis) fn scan(
        &mut self,
        prefix: &str,
        limit: Duration,
    ) -> Result<BTreeSet<String>, Error> {
        let began = Instant::now();
        let mut names = BTreeSet::new();
        // A cursor means nothing to another server, so each scan keeps to one link.
        for mut link in self.retry(TIMEOUT, Client::primaries)? {
            let mut cursor = 0;
            loop {
                let (next, keys) = page(&mut link, prefix, cursor).map_err(Fault::into_error)?;
                let name =
                    |key: &[u8]| Some(str::from_utf8(key).ok()?.strip_prefix(prefix)?.into());
                names.extend(keys.iter().filter_map(|key| name(key)));
                cursor = next;
                if cursor == 0 {
                    break;
                }
                if began.elapsed() > limit {
                    let limit = Human(limit);
                    return Err(err!(
                        Unsupported,
                        "scanning the keys in Redis timed out after {limit}"
                    ));
                }
            }
        }
        Ok(names)
    }

    fn primaries(&mut self, budget: Budget) -> Result<Vec<Link>, Fault> {
        let address = self.entrance(budget)?;
        let mut link = self.connect(&address, budget)?;
        if topology::mode(&mut link, budget)? != Mode::Cluster {
            return Ok(vec![link]);
        }
        let (primaries, _) = topology::cluster_nodes(&mut link, budget)?;
        primaries.iter().map(|address| self.connect(address, budget)).collect()
    }
}

fn page(link: &mut Link, prefix: &str, cursor: u64) -> Result<(u64, Vec<Vec<u8>>), Fault> {
    let mut scan = redis::cmd("SCAN");
    scan.arg(cursor).arg("MATCH").arg(format!("{prefix}*"));
    scan.arg("COUNT").arg(PAGE).arg("TYPE").arg("hash");
    match link.exchange(&scan, Budget { deadline: Instant::now() + TIMEOUT, patience: TIMEOUT })? {
        Value::ServerError(error) => Err(match Fault::refused(&link.address, &error) {
            Fault::Final(error) if error.kind() == ErrorKind::StoreDenied => Fault::Final(err!(
                StoreDenied,
                "Redis at {} denies SCAN; add +scan to the user's ACL rule",
                link.address
            )),
            fault => fault,
        }),
        reply => topology::decode(reply),
    }
}
