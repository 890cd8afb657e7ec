//! The ways in which a rival is measured. Each checks the IDs that it timed.

use std::{
    hint::black_box,
    sync::{Mutex, OnceLock},
    thread,
    time::{Duration, Instant},
};

use testkit::bench::{
    load::{Ledger, race},
    rounds::{Trial, median},
};

/// Many time slices, so that threads without a core of their own all get turns.
const SUSTAINED: Duration = Duration::from_millis(100);

/// Calls between looks at the clock: enough to hide its cost.
const CHUNK: u64 = 4_096;

/// The size of a burst or a batch. It fits a 12-bit tick after a spread start.
pub const BATCH: usize = 2_000;

/// Each thread has `start` set it up, and then draws until all stop together. Returns millions of
/// IDs per second, and the slowest thread's IDs over the fastest one's.
fn flat_out<F: FnMut(&mut Ledger)>(
    threads: usize,
    length: Duration,
    start: impl Fn() -> F + Sync,
) -> (f64, f64) {
    let deadline = OnceLock::new();
    let (elapsed, counts) = race(threads, |ledger| {
        let deadline = *deadline.get_or_init(|| Instant::now() + length);
        let mut draw_chunk = start();
        while Instant::now() < deadline {
            draw_chunk(ledger);
        }
    });
    let (least, most) = (counts.iter().min().unwrap(), counts.iter().max().unwrap());
    (millions_per_second(counts.iter().sum(), elapsed), *least as f64 / *most as f64)
}

fn chunks_of(next_id: &impl Fn() -> u64) -> impl FnMut(&mut Ledger) {
    move |ledger| ledger.draw(CHUNK, next_id)
}

fn millions_per_second(count: u64, elapsed: Duration) -> f64 {
    count as f64 / elapsed.as_secs_f64() / 1e6
}

/// Millions of IDs per second from a shared generator.
pub fn shared<'a>(threads: usize, next_id: impl Fn() -> u64 + Sync + 'a) -> Trial<'a> {
    Box::new(move || flat_out(threads, SUSTAINED, || chunks_of(&next_id)).0)
}

/// Millions of IDs per second, with something of its own for each thread.
pub fn per_thread<'a, F: FnMut() -> u64>(
    threads: usize,
    start: impl Fn() -> F + Sync + 'a,
) -> Trial<'a> {
    /// As [`Ledger::draw`], for a handle that its caller owns.
    #[inline(never)]
    #[allow(clippy::redundant_closure, reason = "the shim for `&mut F` hinders inlining")]
    fn draw_chunk(ledger: &mut Ledger, next_id: &mut impl FnMut() -> u64) {
        ledger.record(CHUNK, || next_id());
    }
    let start = move || {
        let mut next_id = start();
        move |ledger: &mut Ledger| draw_chunk(ledger, &mut next_id)
    };
    Box::new(move || flat_out(threads, SUSTAINED, &start).0)
}

/// The slowest thread's share of the fastest one's IDs, over half a second.
pub fn fairness<'a>(threads: usize, next_id: impl Fn() -> u64 + Sync + 'a) -> Trial<'a> {
    Box::new(move || flat_out(threads, 5 * SUSTAINED, || chunks_of(&next_id)).1)
}

/// The 99.9th percentile of a call in microseconds, one clock reading included.
pub fn tail<'a>(threads: usize, next_id: impl Fn() -> u64 + Sync + 'a) -> Trial<'a> {
    Box::new(move || {
        let (deadline, all) = (OnceLock::new(), Mutex::new(Vec::new()));
        race(threads, |ledger| {
            let mut nanos = Vec::with_capacity(1 << 22);
            let mut last = Instant::now();
            let deadline = *deadline.get_or_init(|| last + SUSTAINED);
            while last < deadline {
                ledger.draw(1, &next_id);
                let now = Instant::now();
                nanos.push((now - last).as_nanos() as u32);
                last = now;
            }
            all.lock().unwrap().push(nanos);
        });
        let mut all = all.into_inner().unwrap().concat();
        let rank = all.len() * 999 / 1000;
        f64::from(*all.select_nth_unstable(rank).1) / 1e3
    })
}

/// Millions of IDs per second within bursts, each in a tick of its own.
pub fn bursts<'a>(next_id: impl Fn() -> u64 + 'a) -> Trial<'a> {
    Box::new(move || {
        let (mut ledger, mut total) = (Ledger::default(), Duration::ZERO);
        for _ in 0..50 {
            thread::sleep(Duration::from_millis(1));
            let start = Instant::now();
            ledger.draw(BATCH as u64, &next_id);
            total += start.elapsed();
        }
        millions_per_second(Ledger::audit([ledger])[0], total)
    })
}

/// Millions of IDs per second from `fill`, which reuses one buffer. Only that call is timed.
pub fn batches<'a, T: 'a>(
    mut fill: impl FnMut(&mut Vec<T>) + 'a,
    number: impl Fn(&T) -> u64 + 'a,
) -> Trial<'a> {
    Box::new(move || {
        let (mut ledger, mut total, mut buffer) = (Ledger::default(), Duration::ZERO, Vec::new());
        for _ in 0..5_000 {
            let start = Instant::now();
            fill(&mut buffer);
            total += start.elapsed();
            let mut ids = buffer.iter().map(&number);
            ledger.record(BATCH as u64, || ids.next().unwrap());
        }
        millions_per_second(Ledger::audit([ledger])[0], total)
    })
}

/// Millions of IDs per second from one thread over a second, and the cores that the process used.
pub fn saturation(next_id: impl Fn() -> u64 + Sync) -> Vec<f64> {
    // Past a rival's start-up work, such as starting a thread.
    flat_out(1, 3 * SUSTAINED, || chunks_of(&next_id));
    let (length, cpu) = (10 * SUSTAINED, cpu_time::ProcessTime::now());
    let rate = flat_out(1, length, || chunks_of(&next_id)).0;
    vec![rate, cpu.elapsed().as_secs_f64() / length.as_secs_f64()]
}

/// Millions of IDs per second from `fill` in a loop. Waiting and checking the IDs are timed too.
pub fn filling<'a>(threads: usize, ids: &'a tickflake::Generator) -> Trial<'a> {
    let start = move || {
        let mut buffer = vec![tickflake::Id::default(); CHUNK as usize];
        move |ledger: &mut Ledger| {
            ids.fill(&mut buffer).unwrap();
            let mut issued = buffer.iter();
            ledger.record(CHUNK, || issued.next().unwrap().get());
        }
    };
    Box::new(move || flat_out(threads, SUSTAINED, start).0)
}

/// Millions of IDs per second from one thread, whose call number `n` has the key `get_key(n)`.
pub fn measure_keyed_calls(ids: &tickflake::Generator, get_key: fn(u64) -> u64) -> Trial<'_> {
    let mut last_ids = [0; 128];
    Box::new(move || {
        let (start, mut call_count) = (Instant::now(), 0);
        while start.elapsed() < 2 * SUSTAINED {
            for key in (call_count..call_count + 256).map(get_key) {
                // IDs increase for each gene, and different genes cannot have the same ID.
                let id = ids.next_id_for(key).unwrap().get();
                assert!(
                    id % 128 == key % 128
                        && std::mem::replace(&mut last_ids[key as usize % 128], id) < id
                );
            }
            call_count += 256;
        }
        millions_per_second(call_count, start.elapsed())
    })
}

/// Long enough to reach the next tick.
const GAP: Duration = Duration::from_micros(1_100);

pub fn sleep() {
    thread::sleep(GAP);
}

/// Stays on the CPU, with little data of its own.
pub fn compute() {
    let (began, mut state) = (Instant::now(), 1u64);
    while began.elapsed() < GAP {
        (0..1000).for_each(|round| state = black_box(state.rotate_left(7) ^ round));
    }
}

/// Stays on the CPU, and fills its caches with 4 MiB of other data.
pub fn thrash() {
    static HEAP: Mutex<Vec<u64>> = Mutex::new(Vec::new());
    let mut heap = HEAP.lock().unwrap();
    heap.resize(1 << 19, 1);
    let began = Instant::now();
    while began.elapsed() < GAP {
        black_box(&mut *heap).iter_mut().step_by(8).for_each(|word| *word += 1);
    }
}

/// The median nanoseconds of a call that is the first of its tick, less those of the timer.
pub fn first_call<'a>(gap: fn(), next_id: impl Fn() -> u64 + 'a) -> Trial<'a> {
    Box::new(move || {
        let (mut ledger, mut nanos) = (Ledger::default(), Vec::new());
        for _ in 0..100 {
            gap();
            // The first reading only warms the timer, whose cost the next two then measure.
            let [_, before, start] = [(); 3].map(|()| Instant::now());
            let id = black_box(next_id());
            nanos.push(start.elapsed().saturating_sub(start - before).as_nanos() as f64);
            ledger.record(1, || id);
        }
        Ledger::audit([ledger]);
        median(nanos)
    })
}
