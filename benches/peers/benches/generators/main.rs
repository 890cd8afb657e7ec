//! tickflake against its peers and the mutex baselines, in interleaved rounds.
//!
//! It prints Markdown. Arguments pick sections by name; `--chart FILE` also draws the first one.

use std::{env, process::Command, time::Instant};

use ferroid::id::SnowflakeTwitterId;
use tickflake::{FileStore, Generator, Id, Layout, TickerClock};

mod asynchronous;
mod chart;
mod classic;
mod costs;
mod rivals;
mod table;
mod trials;

use rivals::{Ferroid22, generator, tickflake, unbounded_layout};
use table::{header, row, threads_label};
use testkit::bench::baselines::{ferroid_cached, parking_lot_mutex, std_mutex};
use testkit::bench::load::thread_counts;
use testkit::bench::rounds::{Rounds, Trial, median};
use trials::*;

const DEFAULT: &str = "tickflake";
const TICKER: &str = "tickflake, TickerClock";
const LOCAL: &str = "tickflake, local handles";
const TICKER_LOCAL: &str = "tickflake, TickerClock, local handles";
const FERROID: &str = "ferroid, CachedClock";
const FERROID_DIRECT: &str = "ferroid, DirectClock";
const STD_MUTEX: &str = "std Mutex";
const PARKING_LOT: &str = "parking_lot Mutex";
const MUTEXES: [&str; 2] = [STD_MUTEX, PARKING_LOT];
const EXACT_PEERS: [&str; 4] = ["snowid", "snowflake_me", "snowdon", FERROID_DIRECT];

const ROUNDS: usize = 15;

const SECTIONS: [(&str, fn()); 12] = [
    ("classic", classic::run),
    ("floors", costs::against_the_floors),
    ("first", costs::of_a_ticks_first_call),
    ("throughput", throughput),
    ("contention", contention),
    ("bursts", within_one_tick),
    ("batches", in_batches),
    ("ceiling", at_the_ceiling),
    ("genes", with_genes),
    ("async", asynchronous::measure_calls_without_waiting),
    ("backlog", asynchronous::measure_latency_beside_a_backlog),
    ("startup", startup),
];

fn main() {
    let args: Vec<_> = env::args().collect();
    if let [_, flag, job] = &args[..]
        && flag == "--fresh"
    {
        let figures: Vec<_> = fresh_job(job).iter().map(f64::to_string).collect();
        return print!("{}", figures.join(" "));
    }
    let directory = tempfile::tempdir().unwrap();
    // SAFETY: no other thread has been started.
    unsafe {
        env::set_var("TICKFLAKE_STORE_URL", format!("file://{}", directory.path().display()))
    };
    let is_picked = |name: &str| args.iter().any(|arg| arg == name);
    let all = !SECTIONS.iter().any(|(name, _)| is_picked(name));
    SECTIONS.iter().filter(|(name, _)| all || is_picked(name)).for_each(|(_, run)| run());
}

/// The ratio to whichever of `rivals` does best.
fn lead(rounds: &Rounds, name: &str, rivals: &[&str]) -> f64 {
    rivals.iter().map(|rival| rounds.ratio(name, rival)).fold(f64::MAX, f64::min)
}

fn throughput() {
    let layout = unbounded_layout();
    let locals = |ids: Generator| {
        move || {
            let mut local = ids.local();
            move || local.next_id().unwrap().get()
        }
    };
    let mut names = Vec::new();
    let mut measure = |threads| {
        let ticking = Generator::builder().clock(TickerClock::new());
        let snowflake_me = rivals::snowflake_me();
        let trials = vec![
            (LOCAL, per_thread(threads, locals(generator(Generator::builder(), layout)))),
            (TICKER_LOCAL, per_thread(threads, locals(generator(ticking.clone(), layout)))),
            (DEFAULT, shared(threads, tickflake(Generator::builder(), layout))),
            (TICKER, shared(threads, tickflake(ticking, layout))),
            (FERROID, shared(threads, ferroid_cached::<Ferroid22>())),
            (FERROID_DIRECT, shared(threads, rivals::ferroid_direct::<Ferroid22>())),
            (EXACT_PEERS[0], shared(threads, rivals::snowid())),
            (EXACT_PEERS[1], shared(threads, move || snowflake_me.next_id().unwrap().as_u64())),
            (EXACT_PEERS[2], shared(threads, rivals::snowdon())),
            (STD_MUTEX, shared(threads, std_mutex::<22>())),
            (PARKING_LOT, shared(threads, parking_lot_mutex::<22>())),
            ("uuid v7", shared(threads, rivals::uuid_v7)),
        ];
        names = trials.iter().map(|(name, _)| *name).collect();
        Rounds::run(ROUNDS, trials)
    };
    let labels: Vec<_> = thread_counts().into_iter().map(threads_label).collect();
    let results: Vec<_> = thread_counts().into_iter().map(&mut measure).collect();

    header("M IDs/s, 22-bit sequence", &labels);
    for name in &names {
        row(name, 1, results.iter().map(|rounds| rounds.median(name)));
    }
    header("ratio", &labels);
    for (label, name, rivals) in [
        ("tickflake / the fastest exact peer", DEFAULT, &EXACT_PEERS[..]),
        ("tickflake / the faster mutex", DEFAULT, &MUTEXES),
        ("tickflake / ferroid's CachedClock", DEFAULT, &[FERROID]),
        ("TickerClock / ferroid's CachedClock", TICKER, &[FERROID]),
        ("local handles on TickerClock / ferroid's CachedClock", TICKER_LOCAL, &[FERROID]),
    ] {
        row(label, 2, results.iter().map(|rounds| lead(rounds, name, rivals)));
    }
}

/// The same trial for tickflake, ferroid and both mutexes. A macro, since their types differ.
macro_rules! main_rivals {
    ($layout:expr, $ferroid:ty, $bits:literal, |$rival:ident| $trial:expr) => {
        main_rivals!(@each $rival, $trial;
            DEFAULT => tickflake(Generator::builder(), $layout),
            FERROID => ferroid_cached::<$ferroid>(),
            STD_MUTEX => std_mutex::<$bits>(),
            PARKING_LOT => parking_lot_mutex::<$bits>())
    };
    (@each $rival:ident, $trial:expr; $($name:expr => $make:expr),+) => {
        vec![$(($name, { let $rival = $make; $trial })),+]
    };
}
const MAIN_RIVALS: [&str; 4] = [DEFAULT, FERROID, STD_MUTEX, PARKING_LOT];

fn contention() {
    let layout = unbounded_layout();
    let (mut labels, mut results) = (Vec::new(), Vec::new());
    for threads in thread_counts().into_iter().skip(1) {
        let label = threads_label(threads);
        labels.push(format!("p99.9 in µs, {label}"));
        labels.extend(["/ std Mutex".to_owned(), format!("slowest / fastest of {label}")]);
        let tails = Rounds::run(ROUNDS, main_rivals!(layout, Ferroid22, 22, |r| tail(threads, r)));
        let shares = Rounds::run(5, main_rivals!(layout, Ferroid22, 22, |r| fairness(threads, r)));
        results.push((tails, shares));
    }
    header("contended calls", labels);
    for name in MAIN_RIVALS {
        let figures = |(tails, shares): &(Rounds, Rounds)| {
            [tails.median(name), tails.ratio(name, STD_MUTEX), shares.median(name)]
        };
        row(name, 2, results.iter().flat_map(figures));
    }
}

fn within_one_tick() {
    let trials = main_rivals!(Layout::TWITTER, SnowflakeTwitterId, 12, |rival| bursts(rival));
    let rounds = Rounds::run(ROUNDS, trials);
    header("bursts of 2,000, default layout", ["ns per ID", "/ the faster mutex"]);
    for name in MAIN_RIVALS {
        row(name, 1, [1e3 / rounds.median(name), lead(&rounds, name, &MUTEXES)]);
    }
}

fn in_batches() {
    const NAMES: [&str; 2] = ["tickflake `fill`", "snowflake_me `next_ids_into`"];
    let ours = generator(Generator::builder(), unbounded_layout());
    let theirs = rivals::snowflake_me();
    let fill = |buffer: &mut Vec<Id>| {
        buffer.resize(BATCH, Id::default());
        ours.fill(buffer).unwrap();
    };
    let refill = |buffer: &mut Vec<snowflake_me::SnowflakeId>| {
        buffer.clear();
        theirs.next_ids_into(BATCH, buffer).unwrap();
    };
    let trials = [batches(fill, |id| id.get()), batches(refill, |id| id.as_u64())];
    let rounds = Rounds::run(ROUNDS, NAMES.into_iter().zip(trials).collect());
    header("batches of 2,000", ["ns per ID", "/ snowflake_me"]);
    for name in NAMES {
        row(name, 2, [1e3 / rounds.median(name), rounds.ratio(name, NAMES[1])]);
    }
}

/// Each trial has a process of its own, since ferroid's thread would count against the others.
fn at_the_ceiling() {
    let mut cores = [const { Vec::new() }; MAIN_RIVALS.len()];
    let trials = MAIN_RIVALS.into_iter().zip(&mut cores).map(|(name, cores)| {
        let trial = move || {
            let figures = in_fresh_process(name);
            cores.push(figures[1]);
            figures[0]
        };
        (name, Box::new(trial) as Trial<'_>)
    });
    let rounds = Rounds::run(7, trials.collect());
    let ceiling = Layout::TWITTER.max_ids_per_second() as f64 / 1e6;
    header("one thread, one node", ["% of 4.096 M IDs/s", "cores used"]);
    for (name, cores) in MAIN_RIVALS.into_iter().zip(cores) {
        row(name, 2, [100.0 * rounds.median(name) / ceiling, median(cores)]);
    }
}

fn with_genes() {
    const NAMES: [&str; 3] = ["one key", "keys in turn", "random keys"];
    let directory = tempfile::tempdir().unwrap();
    let builder = Generator::builder().layout(Layout::GENE).store(FileStore::new(directory.path()));
    let generators = [builder.clone().build().unwrap(), builder.node_span(1).build().unwrap()];
    let key_functions: [fn(u64) -> u64; 3] = [|_| 189, |turn| turn, |_| fastrand::u64(..)];

    header("one thread, `gene` preset", ["M IDs/s", "with `node_span(1)`", "ratio"]);
    for (name, get_key) in NAMES.into_iter().zip(key_functions) {
        let trials = generators.each_ref().map(|ids| measure_keyed_calls(ids, get_key));
        let rounds = Rounds::run(7, ["default", "one node"].into_iter().zip(trials).collect());
        let ratio = rounds.ratio("default", "one node");
        row(name, 3, [rounds.median("default"), rounds.median("one node"), ratio]);
    }
}

fn startup() {
    let millis: Vec<_> = (0..200).map(|_| in_fresh_process("build")[0]).collect();
    header("200 fresh processes", ["median, ms", "worst, ms"]);
    let worst = millis.iter().copied().fold(0.0, f64::max);
    row("`build()` with a fixed node", 2, [median(millis), worst]);
}

/// The figures of [`fresh_job`], run by a copy of this program.
fn in_fresh_process(job: &str) -> Vec<f64> {
    let child = Command::new(env::current_exe().unwrap()).args(["--fresh", job]).output().unwrap();
    assert!(child.status.success(), "{}", String::from_utf8_lossy(&child.stderr));
    String::from_utf8(child.stdout).unwrap().split(' ').map(|n| n.parse().unwrap()).collect()
}

fn fresh_job(job: &str) -> Vec<f64> {
    match job {
        "build" => {
            let start = Instant::now();
            let _ids = Generator::builder().node(1).build().unwrap();
            vec![start.elapsed().as_secs_f64() * 1e3]
        }
        DEFAULT => saturation(tickflake(Generator::builder(), Layout::TWITTER)),
        FERROID => saturation(ferroid_cached::<SnowflakeTwitterId>()),
        STD_MUTEX => saturation(std_mutex::<12>()),
        PARKING_LOT => saturation(parking_lot_mutex::<12>()),
        _ => panic!("unknown job {job}"),
    }
}
