//! Asking a majority which server is the primary.
//!
//! A replaced primary goes on granting until it is told, and whoever is cut off with it goes on
//! naming it. So a server is used only once a majority has named it, and a reply only if a majority
//! still names it afterwards. Two majorities share a voter, whose view only moves forward, so every
//! reply that counts from the old primary came before the first request to the new one.
//!
//! The voters are a service's Sentinels, or a cluster's primaries.

use std::{collections::VecDeque, sync::Arc};

use super::{
    Fault,
    link::{Budget, Link},
    topology::{self, View},
    url::{Address, Endpoint},
};
use crate::error::{Error, err};

pub(super) struct Jury {
    endpoint: Arc<Endpoint>,
    /// In the order of asking. One that fails goes to the back, so it delays only one round.
    voters: VecDeque<Voter>,
    /// How many Sentinels the last majority knew of. One that restarts may know of no others.
    sentinels: usize,
}

struct Voter {
    address: Address,
    /// With the voter's ID, which is the same at each of its addresses.
    link: Option<(Link, String)>,
}

impl Jury {
    pub(super) fn new(endpoint: &Arc<Endpoint>, voters: &[Address]) -> Jury {
        let mut jury = Jury { endpoint: Arc::clone(endpoint), voters: [].into(), sentinels: 0 };
        jury.admit(voters);
        jury
    }

    /// Adds the voters that are new, to be asked last.
    pub(super) fn admit(&mut self, addresses: &[Address]) {
        for address in addresses {
            if self.voters.iter().all(|voter| voter.address != *address) {
                self.voters.push_back(Voter { address: address.clone(), link: None });
            }
        }
    }

    /// A server that a majority names as a primary.
    pub(super) fn elect(&mut self, budget: Budget) -> Result<Address, Fault> {
        self.poll(None, budget)
    }

    /// Checks that a majority names `server` as a primary.
    pub(super) fn confirm(&mut self, server: &Address, budget: Budget) -> Result<(), Fault> {
        self.poll(Some(server), budget).map(drop)
    }

    /// Asks one voter after another, until a majority agrees.
    fn poll(&mut self, wanted: Option<&Address>, budget: Budget) -> Result<Address, Fault> {
        let (mut views, mut faults) = (Vec::<View>::new(), Vec::new());
        let mut asked = Vec::new();
        while let Some(next) = self.voters.iter().position(|v| !asked.contains(&v.address)) {
            asked.push(self.voters[next].address.clone());
            match self.voters[next].ask(&self.endpoint, budget) {
                Ok(view) => {
                    self.admit(&view.voters);
                    // A Sentinel can have two addresses, and a primary can have been demoted.
                    if view.has_vote() && views.iter().all(|seen| seen.id != view.id) {
                        views.push(view);
                    }
                }
                Err(fault) => {
                    faults.push(fault);
                    self.voters.make_contiguous()[next..].rotate_left(1);
                }
            }
            // A Sentinel that has just started knows of no others, though the URL may name some.
            let (size, given) = (self.size(&views), self.endpoint.hosts.len());
            let is_first = self.endpoint.has_sentinels() && self.sentinels == 0;
            let is_premature = is_first && size < given && asked.len() < given;
            if let Some(primary) = winner(&views, size, wanted).filter(|_| !is_premature) {
                self.adopt(&views);
                return Ok(primary);
            }
        }
        Err(self.no_majority(&views, faults, wanted))
    }

    fn size(&self, views: &[View]) -> usize {
        views.iter().map(|view| view.voters.len()).fold(self.sentinels.max(views.len()), usize::max)
    }

    /// Forgets the voters that a majority no longer lists.
    fn adopt(&mut self, views: &[View]) {
        let Endpoint { hosts, sentinel, .. } = &*self.endpoint;
        self.voters.retain(|Voter { address, .. }| {
            let is_given = sentinel.is_some() && hosts.contains(address);
            is_given || views.iter().any(|view| view.voters.contains(address))
        });
        if sentinel.is_some() {
            self.sentinels = views.iter().map(|view| view.voters.len()).max().unwrap_or(0);
        }
    }

    fn no_majority(&self, views: &[View], faults: Vec<Fault>, wanted: Option<&Address>) -> Fault {
        let is_silent = faults.iter().any(|fault| matches!(fault, Fault::Silent(_)));
        let worst = faults.into_iter().max_by_key(Fault::gravity);
        let size = self.size(views);
        let (voters, remedy) = match self.endpoint.sentinel {
            Some(_) => {
                let remedy = "; if some are permanently gone, remove them from the URL and run \
                              SENTINEL RESET on the others, one at a time";
                ("Sentinels", remedy)
            }
            None => ("primaries of the cluster", ""),
        };

        if let Some(server) = wanted.filter(|_| winner(views, size, None).is_some()) {
            let why = format_args!("no majority of the {size} {voters} names it as a primary");
            return Fault::broken(server, why);
        }
        let (answered, needed) = (views.len(), size / 2 + 1);
        let explain = |cause: Error| {
            let shortfall = format_args!("{answered} of the {size} {voters} answered");
            let what = format!("{shortfall}, and {needed} must agree on the primary: {cause}");
            Error::new(cause.kind(), format_args!("{what}{remedy}"))
        };
        match worst {
            Some(fault) if views.is_empty() => fault,
            Some(fault) if is_silent => Fault::Silent(explain(fault.into_error())),
            Some(Fault::Final(cause)) => Fault::Final(explain(cause)),
            Some(fault) => Fault::Broken(explain(fault.into_error())),
            None => Fault::Broken(explain(err!(StoreUnavailable, "a failover may be under way"))),
        }
    }
}

/// A server that more than half of `size` voters name. Of several, one that has just answered.
fn winner(views: &[View], size: usize, wanted: Option<&Address>) -> Option<Address> {
    let votes = |server| views.iter().filter(|view| view.primaries.contains(server)).count();
    let named = views.iter().flat_map(|view| &view.primaries);
    let mut candidates = views.iter().map(|view| &view.address).chain(named);
    candidates
        .find(|&server| wanted.is_none_or(|wanted| wanted == server) && votes(server) > size / 2)
        .cloned()
}

impl Voter {
    fn ask(&mut self, endpoint: &Endpoint, budget: Budget) -> Result<View, Fault> {
        let was_connected = self.link.is_some();
        let (mut link, id) = match self.link.take() {
            Some(kept) => kept,
            None => self.connect(endpoint, budget)?,
        };
        let outcome = match &endpoint.sentinel {
            Some(sentinel) => topology::sentinel_view(&mut link, &id, sentinel, budget),
            None => topology::cluster_view(&mut link, &id, budget),
        };
        match outcome {
            Ok(_) => self.link = Some((link, id)),
            // The link may only have gone stale while it was idle.
            Err(Fault::Broken(_) | Fault::Final(_)) if was_connected => {
                return self.ask(endpoint, budget);
            }
            Err(_) => {}
        }
        outcome
    }

    fn connect(&self, to: &Endpoint, budget: Budget) -> Result<(Link, String), Fault> {
        let mut link = Link::open(&self.address, to.tls.as_ref(), budget)?;
        let Some(sentinel) = &to.sentinel else {
            return link.log_in(&to.login, budget).map(|()| (link, self.address.to_string()));
        };
        link.log_in(&sentinel.login, budget)?;
        let id = topology::sentinel_id(&mut link, budget)?;
        Ok((link, id))
    }
}
