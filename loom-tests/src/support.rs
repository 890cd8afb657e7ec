use std::{
    cell::Cell,
    collections::VecDeque,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use loom::thread::{self, JoinHandle};
use tickflake::{
    Error, ErrorKind, Generator, GeneratorBuilder, Id, Layout, ManualClock, PoolStatus, Regression,
    SequenceStart, Status, Store,
    model::{Lease, LeaseRequest, RenewalCallback, Sealed, Session, request_renewal},
};

/// Where every model's clock starts.
pub const T: u64 = 100;

// Layouts without their time field, which `builder` adds.
pub const TWO_PER_TICK: &str = "node:2,sequence:1,epoch=0";
pub const EIGHT_PER_TICK: &str = "node:2,sequence:3,epoch=0";

thread_local! {
    /// The width of the time field. Loom runs all of a model's threads on the test's own.
    static TIME_BITS: Cell<u8> = const { Cell::new(0) };
}

/// Explores every execution, or those within `LOOM_MAX_PREEMPTIONS` if it is set.
pub fn model(body: impl Fn() + Send + Sync + 'static) {
    explore(&loom::model::Builder::new(), body);
}

/// Explores every execution with at most `preemptions`, for models too large to exhaust.
/// `LOOM_MAX_PREEMPTIONS` lowers the bound by at least one.
pub fn bounded_model(preemptions: usize, body: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    let lowered_bound = builder.preemption_bound.map(|bound| bound.min(preemptions - 1));
    builder.preemption_bound = lowered_bound.or(Some(preemptions));
    builder.max_branches = 10_000;
    explore(&builder, body);
}

/// Checks a model twice, since a tick can begin on two paths. With 41 bits of time, most ticks
/// start in `try_start_tick`. With 20 the layout is in its last year, and so every tick starts in the
/// general loop.
fn explore(builder: &loom::model::Builder, body: impl Fn() + Send + Sync + 'static) {
    let body = Arc::new(body);
    for bits in [41, 20] {
        TIME_BITS.set(bits);
        let body = Arc::clone(&body);
        builder.check(move || body());
    }
}

/// A builder that refuses on regression, and its clock.
pub fn builder(spec: &str) -> (GeneratorBuilder, ManualClock) {
    let clock = ManualClock::new(T);
    let builder = Generator::builder()
        .layout(format!("time:{},{spec}", TIME_BITS.get()).parse::<Layout>().unwrap())
        .on_regression(Regression::Refuse)
        .sequence_start(SequenceStart::Zero)
        .clock(clock.clone());
    (builder, clock)
}

pub fn fixed(spec: &str) -> (Generator, ManualClock) {
    let (builder, clock) = builder(spec);
    (builder.node(1).build().unwrap(), clock)
}

/// Runs `work` on a clone of `shared`, in a thread.
pub fn spawn<S: Clone + 'static, R: 'static>(
    shared: &S,
    work: impl FnOnce(S) -> R + 'static,
) -> JoinHandle<R> {
    let shared = shared.clone();
    thread::spawn(move || work(shared))
}

pub fn take(ids: &Generator, count: usize) -> Vec<Id> {
    (0..count).map(|_| ids.try_next_id().unwrap()).collect()
}

/// Checks that each thread's IDs increase and that none is shared. Returns them all, in order.
pub fn merge(threads: impl IntoIterator<Item = Vec<Id>>) -> Vec<Id> {
    let increasing = |ids: &[Id]| ids.is_sorted_by(|a, b| a < b);
    let mut all = Vec::new();
    for ids in threads {
        assert!(increasing(&ids), "out of order: {ids:?}");
        all.extend(ids);
    }
    all.sort();
    assert!(increasing(&all), "duplicate: {all:?}");
    all
}

pub fn time_of(ids: &Generator, id: Id) -> u64 {
    ids.layout().decode(id).unwrap().unix_ms()
}

/// The time and the node of an ID.
pub fn place_of(ids: &Generator, id: Id) -> (u64, u64) {
    (time_of(ids, id), ids.layout().decode(id).unwrap().node())
}

/// The ID of a call, or `None` if the call failed in one of the `allowed` ways.
#[track_caller]
pub fn unless(allowed: &[ErrorKind], outcome: Result<Id, Error>) -> Option<Id> {
    outcome.inspect_err(|error| assert!(allowed.contains(&error.kind()), "{error}")).ok()
}

/// A store that gives set answers to the real renewal thread. Its own lock is hidden from loom, so it
/// orders nothing that the shipped code does not.
#[derive(Clone, Debug, Default)]
pub struct Script(Arc<Mutex<Record>>);

#[derive(Debug, Default)]
struct Record {
    /// What claims get, in turn. One with the node and start of a held lease is its renewal.
    leases: VecDeque<Lease>,
    /// The nodes whose next renewal fails.
    lost: Vec<u64>,
    releases: Vec<u64>,
}

impl Script {
    pub fn new(leases: &[(u64, u64, u64)]) -> Script {
        let lease = |&(node, start_ms, end_ms)| Lease { node, start_ms, end_ms };
        let record = Record { leases: leases.iter().map(lease).collect(), ..Record::default() };
        Script(Arc::new(Mutex::new(record)))
    }

    /// Builds a generator on this store. Only what happens afterwards is explored.
    pub fn build(&self, builder: GeneratorBuilder) -> Generator {
        loom::stop_exploring();
        let ids = builder.store(self.clone()).build().unwrap();
        loom::explore();
        ids
    }

    /// Has the renewal thread's next round find that `node` is lost.
    pub fn lose(&self, node: u64) {
        self.0.lock().unwrap().lost.push(node);
    }

    fn renewal_of(&self, held: Lease) -> Result<Lease, Error> {
        let Record { leases, lost, .. } = &mut *self.0.lock().unwrap();
        if let Some(index) = lost.iter().position(|&node| node == held.node) {
            lost.remove(index);
            return Err(Error::new(ErrorKind::LeaseLost, "as scripted"));
        }
        let renews = |next: &mut Lease| (next.node, next.start_ms) == (held.node, held.start_ms);
        Ok(leases.pop_front_if(renews).unwrap_or(held))
    }

    pub fn count_unclaimed(&self) -> usize {
        self.0.lock().unwrap().leases.len()
    }

    /// The end that each release reported.
    pub fn releases(&self) -> Vec<u64> {
        self.0.lock().unwrap().releases.clone()
    }
}

/// A script has no pools to administer.
impl Store for Script {
    fn create(&self, _: Layout) -> Result<bool, Error> {
        Err(Error::new(ErrorKind::Unsupported, "as scripted"))
    }

    fn create_assuming_unused(&self, _: Layout) -> Result<bool, Error> {
        Err(Error::new(ErrorKind::Unsupported, "as scripted"))
    }

    fn status(&self) -> Result<Option<PoolStatus>, Error> {
        Err(Error::new(ErrorKind::Unsupported, "as scripted"))
    }

    fn list(&self) -> Result<Vec<String>, Error> {
        Err(Error::new(ErrorKind::Unsupported, "as scripted"))
    }

    fn delete(&self) -> Result<bool, Error> {
        Err(Error::new(ErrorKind::Unsupported, "as scripted"))
    }
}

impl Sealed for Script {
    fn open(&self, _: LeaseRequest) -> Result<Box<dyn Session>, Error> {
        Ok(Box::new(self.clone()))
    }
}

impl Session for Script {
    /// Too long to come up, so the renewal thread acts only when a renewal is requested.
    fn ttl(&self) -> Duration {
        Duration::from_secs(3600)
    }

    fn longest_wait(&self) -> Duration {
        self.ttl()
    }

    fn claim(&mut self, _: usize, _: u64) -> Result<Vec<Lease>, Error> {
        let lease = self.0.lock().unwrap().leases.pop_front();
        Ok(vec![lease.ok_or_else(|| Error::new(ErrorKind::NoFreeNode, "as scripted"))?])
    }

    fn renew(
        &mut self,
        held: &[Lease],
        _: u64,
        callback: RenewalCallback<'_>,
    ) -> Result<(), Error> {
        held.iter().for_each(|&lease| callback(lease.node, self.renewal_of(lease)));
        Ok(())
    }

    fn release(&mut self, used: &[Lease]) -> Result<(), Error> {
        self.0.lock().unwrap().releases.extend(used.iter().map(|lease| lease.end_ms));
        Ok(())
    }

    fn list_leased_nodes(&mut self, _: u64) -> Result<Vec<u64>, Error> {
        Ok(Vec::new())
    }
}

/// Whether any execution of a model reached a point. A model that cannot reach it proves nothing.
#[derive(Clone, Default)]
pub struct Witness(Arc<AtomicBool>);

impl Witness {
    pub fn note(&self, happened: bool) {
        self.0.fetch_or(happened, Relaxed);
    }

    #[track_caller]
    pub fn assert(&self, what: &str) {
        assert!(self.0.load(Relaxed), "in no execution {what}");
    }
}

/// Lets the renewal thread run until `is_so` holds. It is not part of the race, and is not explored.
#[track_caller]
pub fn settle(ids: &Generator, mut is_so: impl FnMut(&Status) -> bool) {
    loom::stop_exploring();
    let settled = (0..50).any(|_| {
        request_renewal(ids);
        thread::yield_now();
        is_so(&ids.status())
    });
    assert!(settled, "{:?}", ids.status());
}
