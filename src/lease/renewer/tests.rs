//! The renewal thread's handling of answers that a real store gives rarely, or never.

use std::{collections::VecDeque, sync::Mutex};

use super::*;
use crate::{
    ErrorKind::*,
    ManualClock,
    lease::{Nodes, RenewalCallback},
};

const NOW_MS: u64 = 100;
const LEAD_MS: u64 = 5;
const TTL_MS: u64 = 10_000;

#[derive(Clone, Copy)]
enum Answer {
    Grant(u64, u64, u64),
    Fail(ErrorKind),
    Panic,
}
use Answer::*;

#[derive(Default)]
struct Script {
    /// Claims and renewals take these in turn.
    answers: VecDeque<Answer>,
    /// Occupancy checks take these in turn, and then find an empty pool.
    leased_counts: VecDeque<u64>,
    /// The node and the end of each released lease.
    releases: Vec<(u64, u64)>,
}

struct ScriptedSession(Arc<Mutex<Script>>);

impl Session for ScriptedSession {
    fn ttl(&self) -> Duration {
        Duration::from_millis(TTL_MS)
    }

    fn longest_wait(&self) -> Duration {
        self.ttl()
    }

    fn claim(&mut self, _: usize, _: u64) -> Result<Vec<Lease>, Error> {
        Ok(vec![self.take_answer()?])
    }

    fn renew(
        &mut self,
        held: &[Lease],
        _: u64,
        callback: RenewalCallback<'_>,
    ) -> Result<(), Error> {
        held.iter().for_each(|lease| callback(lease.node, self.take_answer()));
        Ok(())
    }

    fn release(&mut self, used: &[Lease]) -> Result<(), Error> {
        self.0.lock().unwrap().releases.extend(used.iter().map(|lease| (lease.node, lease.end_ms)));
        Ok(())
    }

    fn list_leased_nodes(&mut self, _: u64) -> Result<Vec<u64>, Error> {
        Ok((0..self.0.lock().unwrap().leased_counts.pop_front().unwrap_or(0)).collect())
    }
}

impl ScriptedSession {
    fn take_answer(&mut self) -> Result<Lease, Error> {
        let answer = self.0.lock().unwrap().answers.pop_front();
        match answer {
            Some(Grant(node, start_ms, end_ms)) => Ok(Lease { node, start_ms, end_ms }),
            Some(Fail(kind)) => Err(Error::new(kind, kind)),
            Some(Panic) => panic!("as scripted"),
            None => Err(err!(StoreDenied, "the script has ended")),
        }
    }
}

/// A renewer that may claim nodes 0 to 127 of 256. Node 9 is fixed in its process.
struct Fixture {
    renewer: LeaseRenewer,
    script: Arc<Mutex<Script>>,
    clock: ManualClock,
}

impl Fixture {
    fn new(limits: NodeLimits, answers: &[Answer]) -> Fixture {
        let layout = "time:20,node:8,sequence:3,epoch=0".parse().unwrap();
        let nodes = Nodes::new(0, 255, &[0..=127; 1]).unwrap();
        let request = LeaseRequest { layout, nodes, lead_ms: LEAD_MS };
        let script = Script { answers: answers.to_vec().into(), ..Script::default() };
        let (script, clock) = (Arc::new(Mutex::new(script)), ManualClock::new(NOW_MS));
        let register = Box::new(|lease: Lease| match lease.node {
            9 => Err(err!(InvalidConfig, "node 9 is fixed")),
            _ => Ok((lease, Arc::default())),
        });
        let (session, source) = (ScriptedSession(script.clone()), Source::Manual(clock.clone()));
        let slots = LeaseSlots::new(limits.max);
        let renewer =
            LeaseRenewer::new(Box::new(session), request, limits, source, slots, register);
        Fixture { renewer, script, clock }
    }

    fn with_nodes(node_count: usize, answers: &[Answer]) -> Fixture {
        Fixture::new(NodeLimits::exact(node_count), answers)
    }

    /// A renewer that has grown from node 0 to nodes 0 to 3, all leased for one ttl.
    fn with_extra_nodes() -> Fixture {
        let answers = [0, 1, 2, 3].map(|node| Grant(node, 0, NOW_MS + TTL_MS));
        let mut fixture = Fixture::new(NodeLimits::automatic(128), &answers);
        fixture.run_round();
        assert!(fixture.renewer.grow(Duration::MAX));
        assert_eq!(fixture.list_nodes(), [0, 1, 2, 3]);
        fixture
    }

    /// What is published after one more round, and what is reported.
    fn run_round(&mut self) -> (Vec<(u64, u64, u64)>, Option<ErrorKind>) {
        self.renewer.run_round();
        (self.list_leases(), self.renewer.control.get_health().error.map(|error| error.kind()))
    }

    fn list_leases(&self) -> Vec<(u64, u64, u64)> {
        let table = &self.renewer.held.table;
        table
            .slots
            .list_leases(&table.layout)
            .iter()
            .map(|l| (l.node, l.start_ms, l.end_ms))
            .collect()
    }

    fn list_nodes(&self) -> Vec<u64> {
        self.list_leases().iter().map(|lease| lease.0).collect()
    }

    fn get_releases(&self) -> Vec<(u64, u64)> {
        self.script.lock().unwrap().releases.clone()
    }

    fn get_message(&self) -> String {
        self.renewer.control.get_health().error.unwrap().to_string()
    }
}

#[test]
fn only_an_adjacent_renewal_keeps_the_old_start() {
    for (start_ms, expected) in [(200, 90), (201, 201)] {
        let mut fixture = Fixture::with_nodes(1, &[Grant(1, 90, 200), Grant(1, start_ms, 300)]);
        fixture.run_round();
        assert_eq!(fixture.run_round(), (vec![(1, expected, 300)], None));
    }
}

#[test]
fn a_lease_must_reach_past_the_lead() {
    let get_error = |end_ms| Fixture::with_nodes(1, &[Grant(1, 0, end_ms)]).run_round().1;
    assert_eq!(get_error(NOW_MS + LEAD_MS + 1), None);
    assert_eq!(get_error(NOW_MS + LEAD_MS), Some(LeaseExpired));
}

#[test]
fn a_node_that_was_not_requested_is_never_used() {
    let answers = [Grant(256, 0, 200), Grant(128, 0, 200), Grant(1, 0, 200), Grant(2, 0, 300)];
    let mut fixture = Fixture::with_nodes(1, &answers);
    assert_eq!(
        [(); 2].map(|()| fixture.run_round()),
        [(); 2].map(|()| (vec![], Some(StoreDamaged)))
    );
    assert_eq!(fixture.get_releases(), [(256, 0), (128, 0)]);
    assert_eq!(fixture.run_round(), (vec![(1, 0, 200)], None));
    assert_eq!(fixture.run_round().0, []);
    assert_eq!(fixture.renewer.control.get_health().leases_lost, 1);

    let mut fixture = Fixture::with_nodes(2, &[Grant(1, 0, 200), Grant(1, 0, 200)]);
    assert_eq!(fixture.run_round(), (vec![], Some(StoreDamaged)));
}

#[test]
fn a_node_that_is_fixed_in_the_process_is_skipped_or_refused() {
    let mut fixture = Fixture::with_nodes(1, &[Grant(9, 0, 200), Grant(1, 0, 200)]);
    assert_eq!(fixture.run_round(), (vec![(1, 0, 200)], None));
    assert_eq!(fixture.get_releases(), [(9, 0)]);

    let mut fixture = Fixture::with_nodes(1, &[Grant(9, 0, 200), Fail(NoFreeNode)]);
    assert_eq!(fixture.run_round(), (vec![], Some(InvalidConfig)));
}

#[test]
fn a_panic_is_an_outage() {
    let mut fixture = Fixture::with_nodes(1, &[Panic, Grant(1, 0, 200), Panic, Grant(1, 0, 300)]);
    assert_eq!(fixture.run_round(), (vec![], Some(StoreUnavailable)));
    fixture.run_round();
    assert_eq!(fixture.run_round(), (vec![(1, 0, 200)], Some(StoreUnavailable)));
    assert_eq!(fixture.run_round(), (vec![(1, 0, 300)], None));
}

#[test]
fn a_lost_lease_is_withdrawn_and_only_the_current_cause_is_reported() {
    for kind in [LeaseLost, PoolMismatch, PoolMissing, StoreDamaged] {
        let answers = [Grant(1, 0, 200), Fail(kind), Fail(NoFreeNode), Grant(2, 0, 300)];
        let mut fixture = Fixture::with_nodes(1, &answers);
        fixture.run_round();
        assert_eq!(fixture.run_round(), (vec![], Some(NoFreeNode)));
        assert_eq!(fixture.get_message(), "no_free_node");
        assert_eq!(fixture.run_round(), (vec![(2, 0, 300)], None));
        assert_eq!(fixture.renewer.control.get_health().leases_lost, 1);
    }
}

#[test]
fn a_first_claim_is_complete_or_released() {
    let answers = [Grant(0, 0, 200), Fail(NoFreeNode), Grant(2, 0, 200), Grant(1, 0, 200)];
    let mut fixture = Fixture::with_nodes(2, &answers);
    assert_eq!(fixture.run_round(), (vec![], Some(NoFreeNode)));
    assert_eq!(fixture.get_releases(), [(0, 0)]);
    assert_eq!(fixture.run_round(), (vec![(2, 0, 200), (1, 0, 200)], None));
    assert_eq!(fixture.renewer.control.get_health().error_count, 0, "waiting to start is no error");
}

#[test]
fn a_running_generator_continues_with_the_nodes_that_are_left() {
    let first = [Grant(0, 0, 200), Grant(1, 0, 200)];
    let second = [Fail(LeaseLost), Grant(1, 0, 300), Fail(NoFreeNode)];
    let mut fixture = Fixture::with_nodes(2, &[&first[..], &second].concat());
    fixture.run_round();
    assert_eq!(fixture.run_round(), (vec![(1, 0, 300)], Some(NoFreeNode)));
    assert!(!fixture.renewer.control.get_health().is_failing && fixture.get_releases().is_empty());
}

#[test]
fn a_node_that_cannot_be_renewed_does_not_starve_the_next() {
    let answers = [Grant(0, 0, 200), Grant(1, 0, 200), Fail(StoreUnavailable), Grant(1, 0, 300)];
    let mut fixture = Fixture::with_nodes(2, &answers);
    fixture.run_round();
    assert_eq!(fixture.run_round(), (vec![(0, 0, 200), (1, 0, 300)], Some(StoreUnavailable)));
}

#[test]
fn a_failed_growth_keeps_what_it_got_and_reports_no_error() {
    let answers = [Grant(0, 0, 200), Grant(1, 0, 200), Fail(StoreUnavailable)];
    let mut fixture = Fixture::new(NodeLimits::automatic(128), &answers);
    fixture.run_round();
    assert!(!fixture.renewer.grow(Duration::MAX));
    let health = fixture.renewer.control.get_health();
    assert_eq!((fixture.list_nodes(), health.error_count), (vec![0, 1], 0));
    assert!(health.error.is_none() && !health.is_failing);
}

#[test]
fn nodes_that_crowd_the_pool_are_released_unused() {
    let answers = [0, 1, 2, 3].map(|node| Grant(node, 0, 200));
    let mut fixture = Fixture::new(NodeLimits::automatic(128), &answers);
    fixture.run_round();
    fixture.script.lock().unwrap().leased_counts.extend([64, 1, 97]);
    assert!(!fixture.renewer.grow(Duration::MAX) && fixture.get_releases().is_empty());
    assert!(!fixture.renewer.grow(Duration::MAX));
    assert_eq!(
        (fixture.list_nodes(), fixture.get_releases()),
        (vec![0], vec![(1, 0), (2, 0), (3, 0)])
    );
}

#[test]
fn extra_nodes_are_renewed_while_they_are_used_and_then_released_whole() {
    let mut fixture = Fixture::with_extra_nodes();
    let end_ms = NOW_MS + TTL_MS + 1;
    fixture.script.lock().unwrap().answers.extend([1, 2, 3].map(|node| Grant(node, 0, end_ms)));
    fixture.renewer.control.record_node_use(1);
    fixture.renewer.renew_extra_nodes();
    assert_eq!(fixture.list_leases()[1..], [1, 2, 3].map(|node| (node, 0, end_ms)));

    fixture.script.lock().unwrap().answers.push_back(Panic);
    fixture.renewer.renew_extra_nodes();
    assert_eq!(fixture.script.lock().unwrap().answers.len(), 1, "an unused node was renewed");
    assert_eq!(fixture.list_nodes(), [0, 1, 2, 3]);

    fixture.clock.set(end_ms - TTL_MS / 5);
    fixture.renewer.renew_extra_nodes();
    assert_eq!(fixture.list_nodes(), [0]);
    assert_eq!(fixture.get_releases(), [1, 2, 3].map(|node| (node, end_ms)));
}

#[test]
fn extra_nodes_are_released_despite_demand_when_the_pool_is_crowded() {
    let mut fixture = Fixture::with_extra_nodes();
    fixture.script.lock().unwrap().leased_counts.push_back(97);
    fixture.renewer.control.record_node_use(3);
    fixture.renewer.renew_extra_nodes();
    assert_eq!(fixture.list_nodes(), [0]);
    assert_eq!(fixture.get_releases(), [1, 2, 3].map(|node| (node, NOW_MS + TTL_MS)));
}

#[test]
fn losing_the_required_node_withdraws_the_extra_ones() {
    let mut fixture = Fixture::with_extra_nodes();
    fixture.script.lock().unwrap().answers.extend([Fail(LeaseLost), Grant(70, 0, 300)]);
    assert_eq!(fixture.run_round(), (vec![(70, 0, 300)], None));
}
