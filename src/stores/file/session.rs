//! One generator's claims, renewals and releases in a directory.

use std::{collections::BTreeMap, time::Duration};

use super::{create::retry_if_deleted, directory::Directory, node::NodeFile, origin::Origin};
use crate::{
    error::{Error, err},
    lease::{Lease, LeaseRequest, RETRY_INTERVAL, RenewalCallback, Session},
    stores::main_pool::Member,
    sys::notice,
    time::millis,
};

pub(super) struct FileSession {
    dir: Directory,
    ttl: Duration,
    must_exist: bool,
    terms: LeaseRequest,
    has_joined: bool,
    held: BTreeMap<u64, NodeFile>,
    /// The nodes whose files were deleted while this session held them, and that it has not yet
    /// claimed again.
    deleted: Vec<u64>,
    /// After a deletion, other holders may be using nodes that look free. Their leases end by this
    /// time, so only the `deleted` nodes are claimed before it.
    floor_ms: u64,
}

impl FileSession {
    pub(super) fn new(
        dir: Directory,
        ttl: Duration,
        must_exist: bool,
        terms: LeaseRequest,
    ) -> Self {
        let (has_joined, held, deleted, floor_ms) = Default::default();
        FileSession { dir, ttl, must_exist, terms, has_joined, held, deleted, floor_ms }
    }

    fn join_pool(&mut self) -> Result<(), Error> {
        let Self { dir, terms, .. } = self;
        if self.must_exist && dir.lacks_pool() {
            let remedy = match self.has_joined {
                // After a ttl, every lease that was deleted with the pool has ended.
                true => {
                    "mount its volume again or, if it was deleted, wait out the ttl and run \
                     `tickflake pool create`"
                }
                false => {
                    "check the path and that its volume is mounted, or, if no generator uses it \
                     yet, run `tickflake pool create`"
                }
            };
            let hint = dir.siblings_hint();
            return Err(err!(
                PoolMissing,
                "{dir} has no pool{hint}, and `must_exist` is set; {remedy}"
            ));
        }
        if dir.join_pool(terms.layout)? {
            notice::warn!(
                "made a new pool in {dir}{}; its IDs can equal those of any other directory, so \
                 check the path if this one should have existed",
                dir.siblings_hint()
            );
        }
        if !std::mem::replace(&mut self.has_joined, true)
            && terms.nodes.len() == terms.layout.node_count()
            && let Some(name) = dir.private_file_system()
        {
            notice::warn!(
                "{dir} is on {name}, which other containers probably do not share; containers with \
                 separate directories can take the same node and issue the same IDs, so mount a \
                 shared volume, give each its own `nodes`, or use a store on a server"
            );
        }
        Ok(())
    }

    /// The allowed nodes, in the order in which to try them.
    ///
    /// Those that have a file come first, which keeps the files few, unless the files may have been
    /// copied. The rest follow from a random one on, so that two directories are
    /// unlikely to lease the same node.
    fn candidates(&self) -> Result<impl Iterator<Item = u64> + use<>, Error> {
        let (allowed, last) = (self.terms.nodes.clone(), self.terms.last_resort());
        let origin = Origin::load(&self.dir);
        let mut used = if origin.may_be_copy { Vec::new() } else { self.dir.nodes()? };
        used.retain(|&node| allowed.contains(node));
        let last_resort = allowed.contains(last).then_some(last);

        let random = origin.get_claim_seed();
        let (len, known) = (allowed.len(), used.clone());
        let rest = (0..len).filter_map(move |index| allowed.nth((random % len + index) % len));
        let rest = rest.filter(move |node| known.binary_search(node).is_err());
        Ok(used.into_iter().chain(rest).filter(move |&node| node != last).chain(last_resort))
    }

    fn claim_one(&mut self, now_ms: u64) -> Result<Lease, Error> {
        self.join_pool()?;
        let own = self.deleted.clone().into_iter().map(|node| (node, 0));
        let floor_ms = self.floor_ms;
        let mut soonest = None;
        let first_node = self.held.keys().next();
        let neighbors =
            first_node.into_iter().flat_map(|&node| self.terms.nodes.iter_neighbors(node));
        let neighbors = Vec::from_iter(neighbors.filter(|&node| node != self.terms.last_resort()));
        let candidates = neighbors.into_iter().chain(self.candidates()?);
        for (node, floor_ms) in own.chain(candidates.map(|node| (node, floor_ms))) {
            if self.held.contains_key(&node) {
                continue;
            }
            let path = self.dir.node_path(node);
            let Some(mut file) = NodeFile::try_lock(&path, node)? else { continue };
            let start_ms = file.end_ms().max(floor_ms);
            if start_ms <= now_ms + self.terms.lead_ms {
                // The pool may have been deleted since this claim began.
                self.dir.join_pool(self.terms.layout)?;
                let end_ms = now_ms + millis(self.ttl);
                file.set_end(end_ms)?;
                self.held.insert(node, file);
                self.deleted.retain(|&deleted| deleted != node);
                return Ok(Lease { node, start_ms, end_ms });
            }
            soonest = soonest.into_iter().chain([(start_ms, node)]).min();
            // No other node can start before `floor_ms`, so stop: looking at a node creates its
            // file.
            if start_ms == floor_ms {
                break;
            }
        }
        let error = match soonest {
            Some((start_ms, node)) => self.terms.not_started(node, start_ms, now_ms),
            None => self.terms.no_free_node(),
        };
        Err(error.context(&self.dir))
    }

    fn renew_one(&mut self, held: Lease, now_ms: u64) -> Result<Lease, Error> {
        let reach_ms = now_ms + millis(self.ttl);
        let renewed = Lease { end_ms: reach_ms.max(held.end_ms), ..held };
        let outcome = match self.held.get_mut(&held.node) {
            Some(file) if file.is_in_place()? => file.set_end(renewed.end_ms),
            _ => {
                self.deleted.push(held.node);
                self.floor_ms = reach_ms;
                let path = self.dir.node_path(held.node);
                Err(err!(LeaseLost, "{} was deleted or replaced", path.display()))
            }
        };
        if outcome.as_ref().is_err_and(Error::ends_lease) {
            self.held.remove(&held.node);
        }
        outcome.map(|()| renewed)
    }

    fn release_one(&mut self, used: &Lease) -> Result<(), Error> {
        let end_ms = used.end_ms.max(used.start_ms);
        self.held.remove(&used.node).map_or(Ok(()), |mut file| file.set_end(end_ms))
    }
}

impl Session for FileSession {
    fn ttl(&self) -> Duration {
        self.ttl
    }

    fn longest_wait(&self) -> Duration {
        self.ttl
    }

    fn claim(&mut self, _: usize, now_ms: u64) -> Result<Vec<Lease>, Error> {
        // Only a renewal sets `floor_ms`, and extra nodes are claimed between renewals.
        if let Some((node, file)) = self.held.first_key_value()
            && !file.is_in_place()?
        {
            let error = err!(StoreUnavailable, "the file of node {node} was deleted; claim again");
            return Err(error.context(&self.dir).retry_in(RETRY_INTERVAL));
        }
        Ok(vec![retry_if_deleted(|| self.claim_one(now_ms))?])
    }

    fn renew(
        &mut self,
        held: &[Lease],
        now_ms: u64,
        report: RenewalCallback<'_>,
    ) -> Result<(), Error> {
        for &lease in held {
            report(lease.node, self.renew_one(lease, now_ms));
        }
        Ok(())
    }

    fn release(&mut self, used: &[Lease]) -> Result<(), Error> {
        let outcomes = Vec::from_iter(used.iter().map(|lease| self.release_one(lease)));
        outcomes.into_iter().collect()
    }

    fn list_leased_nodes(&mut self, _: u64) -> Result<Vec<u64>, Error> {
        Ok(super::admin::holders(&self.dir)?.iter().map(|holder| holder.node).collect())
    }
}

impl Member for FileSession {
    type Records = Directory;

    fn records(&mut self) -> &mut Directory {
        &mut self.dir
    }
}
