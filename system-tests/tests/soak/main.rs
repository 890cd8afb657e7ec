//! Processes on one store issue IDs while everything that can go wrong does.
//!
//! It runs on Redis and on PostgreSQL. `SOAK_IDS` and `SOAK_SEED` change the run; `scripts/soak` sets
//! them for a long one. This binary is also the worker.

use std::{
    collections::BTreeMap,
    env,
    sync::{Arc, Mutex},
    thread,
    time::{Duration, Instant, SystemTime},
};

use fastrand::Rng;
use libtest_mimic::{Arguments, Failed, Trial};

mod ledger;
mod server;
mod worker;

use ledger::Ledger;
use server::Server;
use testkit::redis::RedisServer;
use tickflake::{AnyStore, Store};
use worker::{TTL, Worker};

/// Each worker's pool, and the `node_span` that each of its processes has in turn. With `None` it
/// scales automatically.
///
/// The small spans compete for 32 nodes, so a node that becomes free is taken at once. The span of 70
/// crowds the pool, so that extra nodes are released. The two pools have the same nodes, and either may
/// be the main one after a data loss.
const WORKERS: [(&str, &[Option<u64>]); 10] = [
    ("default", &[Some(1)]),
    ("default", &[Some(4)]),
    ("default", &[Some(8)]),
    ("default", &[Some(16)]),
    ("default", &[Some(16)]),
    ("default", &[None]),
    ("default", &[None]),
    ("default", &[None, Some(70)]),
    ("rival", &[Some(16), None]),
    ("rival", &[Some(20)]),
];

/// No run of faults keeps every worker from issuing for this long.
const STALL_LIMIT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    Kill,
    Close,
    Pause,
    StepClock,
    EmptyStore,
    RestoreOldData,
    PutCopyInPlace,
    ChangeSearchPath,
    RenewAsTwin,
}

/// One round, shuffled each time. A loss stops claims for seconds, so those are rare.
const ROUND: [(Fault, usize); 9] = [
    (Fault::Kill, 6),
    (Fault::Close, 6),
    (Fault::Pause, 10),
    (Fault::StepClock, 10),
    (Fault::EmptyStore, 1),
    (Fault::RestoreOldData, 1),
    (Fault::PutCopyInPlace, 1),
    (Fault::ChangeSearchPath, 1),
    (Fault::RenewAsTwin, 3),
];

fn main() {
    if let Some(url) = worker::requested() {
        return worker::main(&url);
    }
    let soaks = [
        Trial::test("soak_on_redis", || soak(RedisServer::start())),
        Trial::test("soak_on_postgres", || soak(server::start_postgres())),
    ];
    let soaks = soaks
        .map(|soak| soak.with_kind("needs its server and libfaketime").with_ignored_flag(true));
    let ledger = Trial::test("ledger_finds_every_overlap", ledger::finds_every_overlap);
    let tests = soaks.into_iter().chain([ledger]).collect();
    libtest_mimic::run(&Arguments::from_args(), tests).exit();
}

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |text| text.parse().expect(name))
}

fn soak(mut server: impl Server) -> Result<(), Failed> {
    let (goal, seed) = (setting("SOAK_IDS", 30_000_000), setting("SOAK_SEED", 1));
    let mut rng = Rng::with_seed(seed);
    let ledger = Arc::new(Mutex::new(Ledger::default()));
    let mut workers = WORKERS.map(|(pool, spans)| Worker::new(server.url(), pool, spans, &ledger));

    let (began, mut faults) = (Instant::now(), BTreeMap::new());
    let (mut issued, mut last_progress) = (0, began);
    // So that the run begins with the larger fleet.
    AnyStore::new(server.url())?.ttl(TTL).create(worker::layout())?;
    while issued < goal {
        outlast_the_leases(&mut server, &mut workers, &ledger)?;
        let mut round: Vec<_> = ROUND.iter().flat_map(|&(fault, n)| vec![fault; n]).collect();
        rng.shuffle(&mut round);
        server.back_up();
        for fault in round {
            thread::sleep(Duration::from_millis(rng.u64(100..700)));
            workers.iter_mut().for_each(Worker::tend);
            let worker = &mut workers[rng.usize(..WORKERS.len())];
            let mut has_happened = true;
            match fault {
                Fault::Kill => worker.kill(),
                Fault::Close => worker.close(),
                Fault::Pause => worker.pause(Duration::from_millis(rng.u64(..3_500))),
                Fault::StepClock => worker.set_clock_offset_ms(rng.i64(-1_500..1_500)),
                Fault::EmptyStore => server.empty(),
                Fault::RestoreOldData => server.restore(),
                Fault::PutCopyInPlace => has_happened = server.put_copy_in_place(),
                Fault::ChangeSearchPath => has_happened = server.change_search_path(),
                Fault::RenewAsTwin => has_happened = server.renew_as_twin(rng.u64(..40)),
            }
            *faults.entry(fault).or_insert(0) += u64::from(has_happened);

            let count = ledger.lock().unwrap().verdict()?;
            if count > issued {
                (issued, last_progress) = (count, Instant::now());
            } else if last_progress.elapsed() > STALL_LIMIT {
                return Err(format!("no ID for {STALL_LIMIT:?}").into());
            }
        }
    }

    drop(workers);
    let ledger = ledger.lock().unwrap();
    let (issued, runs, took) = (ledger.verdict()?, ledger.most_runs_held(), began.elapsed());
    println!("\nseed {seed}: {issued} IDs in {took:.0?}, no duplicate, at most {runs} runs held");
    println!("faults: {faults:?}; {} refusals of a second pool", ledger.refusals);
    println!("{} changes of a scaling generator's node count", ledger.scaling_count);
    match (ledger.refusals, ledger.scaling_count) {
        (0, _) => Err("no second pool was refused".into()),
        (_, 0) => Err("no generator scaled".into()),
        _ => Ok(()),
    }
}

/// Takes the store away from a worker that is issuing, for longer than its lease. A duplicate needs
/// luck to show. An ID past the end of every lease needs none, so even the shortest run would find one.
fn outlast_the_leases(
    server: &mut impl Server,
    workers: &mut [Worker],
    ledger: &Mutex<Ledger>,
) -> Result<(), Failed> {
    let now_ms = || SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64;
    let latest_ms = || ledger.lock().unwrap().latest_ms();
    workers.iter().for_each(|worker| worker.set_clock_offset_ms(0));
    // No clock was ever this far ahead.
    let soon_ms = now_ms() + 2_000;
    testkit::wait_until("a worker is issuing", || {
        workers.iter_mut().for_each(Worker::tend);
        latest_ms() > soon_ms
    });

    server.stop();
    let end_ms = now_ms() + TTL.as_millis() as u64;
    thread::sleep(TTL + Duration::from_secs(1));
    let late_ms = latest_ms().saturating_sub(end_ms);
    server.resume();
    if late_ms > 0 { Err(format!("an ID is {late_ms} ms past its lease").into()) } else { Ok(()) }
}
