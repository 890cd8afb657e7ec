//! The public calls that issue no live IDs, each beside its nearest standard alternative, as a
//! Markdown table.
//!
//! Each call is timed on one value, repeatedly, and on a million different values. An argument
//! selects the rows whose name contains it.

use std::{
    collections::{HashMap, HashSet},
    fmt::{Debug, Write},
    hint::black_box,
    time::{Duration, Instant, SystemTime},
};

use cpu_time::ThreadTime;
use jiff::{Timestamp, tz::TimeZone};
use serde::{Deserialize, Serialize};
use testkit::bench::rounds::{Rounds, Trial};
use tickflake::{
    Backfill, Encoding, Id, Layout, TypedId,
    public_id::{Codec, Keys},
    route::{self, Calendar, Every, Gene, Interval, Modulo, Ring},
};

const VALUE_COUNT: usize = 1_000_000;
const ROUND_COUNT: usize = 5;

/// How long one round repeats a call on a single value.
const SINGLE_VALUE_DURATION: Duration = Duration::from_millis(3);

const EPOCH_MS: u64 = Layout::TWITTER.epoch_unix_ms();
const FIRST_UNIX_MS: u64 = 1_600_000_000_000;
const YEAR_MS: u64 = 365 * 86_400_000;

fn main() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut create_id = |_| {
        let unix_ms = FIRST_UNIX_MS + rng.u64(..3 * YEAR_MS);
        Layout::TWITTER.compose(unix_ms, rng.u64(..1024), rng.u64(..4096), None).unwrap()
    };
    let ids = Vec::from_iter((0..VALUE_COUNT).map(&mut create_id));
    let times = Vec::from_iter(ids.iter().map(|&id| extract_unix_ms(id)));

    println!("| call | alternative | ns, one value | speedup | ns each, a million | speedup |");
    println!("|---|---|--:|--:|--:|--:|");
    compare_layout_calls(&ids, &times);
    compare_text_forms(&ids);
    compare_serde(&ids);
    compare_routers(&ids);
    compare_public_ids(&ids);
    compare_backfills(times);
    println!("\nMedians of {ROUND_COUNT} interleaved rounds, in CPU time. A speedup is the");
    println!("alternative's time divided by tickflake's, so below 1 the alternative is faster.");
}

fn extract_unix_ms(id: Id) -> u64 {
    (id.get() >> 22) + EPOCH_MS
}

fn to_system_time(unix_ms: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_millis(unix_ms)
}

fn compare_layout_calls(ids: &[Id], times: &[u64]) {
    const SHIFTS: &str = "constant shifts, unchecked";
    // A program reads its layout from its configuration, so the compiler cannot see it.
    let layout = black_box(Layout::TWITTER);
    compare_equal(
        ["`decode`: time, node and sequence", SHIFTS],
        ids,
        |&id| layout.decode(id).map(|p| (p.unix_ms(), p.node(), p.sequence())).unwrap(),
        |&id| (extract_unix_ms(id), (id.get() >> 12) & 1023, id.get() & 4095),
    );
    compare_equal(
        ["`decode`: `system_time`", SHIFTS],
        ids,
        |&id| layout.decode(id).unwrap().system_time().unwrap(),
        |&id| to_system_time(extract_unix_ms(id)),
    );
    let fields = HashMap::from([("datacenter", (17, 31)), ("worker", (12, 31))]);
    compare_equal(
        ["`decode`: `field(\"worker\")`", "a `HashMap` of shifts"],
        ids,
        |&id| layout.decode(id).unwrap().field(black_box("worker")),
        |&id| fields.get(black_box("worker")).map(|(shift, mask)| (id.get() >> shift) & mask),
    );
    compare_equal(
        ["`compose`", SHIFTS],
        times,
        |&unix_ms| layout.compose(unix_ms, unix_ms & 1023, unix_ms & 4095, None).unwrap().get(),
        |&unix_ms| ((unix_ms - EPOCH_MS) << 22) | ((unix_ms & 1023) << 12) | (unix_ms & 4095),
    );

    let shift_range = |start_ms: u64, end_ms: u64| {
        Id::new((start_ms - EPOCH_MS) << 22)..=Id::new(((end_ms - EPOCH_MS) << 22) - 1)
    };
    compare_equal(
        ["`id_range`", SHIFTS],
        times,
        |&unix_ms| layout.id_range(unix_ms..unix_ms + 1000).unwrap(),
        |&unix_ms| shift_range(unix_ms, unix_ms + 1000),
    );
    let to_unix_ms =
        |time: SystemTime| time.duration_since(SystemTime::UNIX_EPOCH).unwrap().as_millis() as u64;
    compare_equal(
        ["`id_range_between`", SHIFTS],
        &Vec::from_iter(times.iter().map(|&ms| (to_system_time(ms), to_system_time(ms + 1000)))),
        |&(start, end)| layout.id_range_between(start, end).unwrap(),
        |&(start, end)| shift_range(to_unix_ms(start), to_unix_ms(end)),
    );
}

fn compare_text_forms(ids: &[Id]) {
    compare_equal(["`to_string`", "`u64::to_string`"], ids, Id::to_string, |id| {
        id.get().to_string()
    });
    // The standard library has no base32 or base62, so those are compared with its hex.
    for encoding in [Encoding::Decimal, Encoding::Hex, Encoding::Base32, Encoding::Base62] {
        let (radix, radix_name) =
            if encoding == Encoding::Decimal { (10, "decimal") } else { (16, "hex") };
        let write_standard = |id: Id, text: &mut String| match radix {
            10 => write!(text, "{}", id.get()).unwrap(),
            _ => write!(text, "{:016x}", id.get()).unwrap(),
        };
        let mut buffer = String::new();
        compare_calls(
            [&format!("`encode`, {encoding}"), &format!("`write!` of a `u64`, {radix_name}")],
            ids,
            |id| black_box(id.encode(encoding).as_str()).len(),
            |&id| {
                buffer.clear();
                write_standard(id, &mut buffer);
                black_box(buffer.as_str()).len()
            },
        );

        let texts = Vec::from_iter(ids.iter().map(|&id| {
            let mut standard_text = String::new();
            write_standard(id, &mut standard_text);
            (id.encode(encoding).to_string(), standard_text)
        }));
        compare_equal(
            [&format!("`parse`, {encoding}"), &format!("`u64::from_str_radix`, {radix_name}")],
            &texts,
            |(text, _)| Id::parse(text, encoding).unwrap().get(),
            |(_, text)| match radix {
                10 => text.parse().unwrap(),
                _ => u64::from_str_radix(text, 16).unwrap(),
            },
        );
    }
}

#[derive(Serialize, Deserialize, PartialEq, Debug)]
struct Base62Id(#[serde(with = "tickflake::serde::base62")] Id);

fn compare_serde(ids: &[Id]) {
    compare_json("`Id`", ids, |id| id);
    compare_json("`TypedId`", ids, TypedId::<()>::from);
    compare_json("`serde::base62`", ids, Base62Id);
}

/// Compares a JSON array of `T` with one of plain numbers.
fn compare_json<T>(type_name: &str, ids: &[Id], convert: impl Fn(Id) -> T)
where
    T: Serialize + for<'de> Deserialize<'de> + PartialEq,
{
    const ALTERNATIVE: &str = "`u64`, as a JSON number";
    let values = Vec::from_iter(ids.iter().map(|&id| convert(id)));
    let numbers = Vec::from_iter(ids.iter().map(|id| id.get()));
    let write_values = |count: usize| serde_json::to_string(&values[..count]).unwrap();
    let write_numbers = |count: usize| serde_json::to_string(&numbers[..count]).unwrap();
    print_row([&format!("{type_name} to JSON"), ALTERNATIVE], write_values, write_numbers);

    let [value_texts, number_texts] =
        [[1, VALUE_COUNT].map(write_values), [1, VALUE_COUNT].map(write_numbers)];
    let read_values = |count: usize| {
        serde_json::from_str::<Vec<T>>(&value_texts[usize::from(count > 1)]).unwrap()
    };
    assert!(read_values(VALUE_COUNT) == values, "{type_name} does not round-trip");
    print_row([&format!("{type_name} from JSON"), ALTERNATIVE], read_values, |count| {
        serde_json::from_str::<Vec<u64>>(&number_texts[usize::from(count > 1)]).unwrap()
    });
}

fn compare_routers(ids: &[Id]) {
    const ARITHMETIC: &str = "`/` and `%`";
    let (database_count, table_count) = black_box((4, 16));
    let divide = |key: u64| {
        let (databases, tables) = (u64::from(database_count), u64::from(table_count));
        ((key / tables % databases) as u32, (key % tables) as u32)
    };
    let split = |shard: route::Shard| (shard.database(), shard.table());
    let modulo = Modulo::new(database_count, table_count).unwrap();
    compare_equal(
        ["`Modulo::route`", ARITHMETIC],
        ids,
        |id| split(modulo.route(id.get())),
        |id| divide(id.get()),
    );
    let gene = Gene::new(black_box(Layout::GENE), database_count, table_count).unwrap();
    compare_equal(
        ["`Gene::route_id`", ARITHMETIC],
        ids,
        |&id| split(gene.route_id(id).unwrap().unwrap()),
        |id| divide(id.get() & 127),
    );
    let hasher = std::hash::RandomState::new();
    compare_calls(
        ["`route::key`", "`DefaultHasher`"],
        ids,
        |id| route::key(&id.to_be_bytes()),
        |id| std::hash::BuildHasher::hash_one(&hasher, id.to_be_bytes()),
    );

    const ZONE_NAME: &str = "America/New_York";
    let zone = TimeZone::get(ZONE_NAME).unwrap();
    let to_date = |id: Id| {
        let date =
            zone.to_datetime(Timestamp::from_millisecond(extract_unix_ms(id) as i64).unwrap());
        (date.year() as u32, date.month() as u32, date.day() as u32)
    };
    let calendar = Calendar::new(Layout::TWITTER, database_count, table_count).unwrap();
    let calendar = calendar.zone(ZONE_NAME).unwrap();
    compare_equal(
        ["`Calendar::route_id`", "jiff's date in the zone"],
        ids,
        |&id| split(calendar.route_id(id).unwrap()),
        |&id| {
            let (year, _, day) = to_date(id);
            (year % database_count, day % table_count)
        },
    );
    let months = Interval::new(Layout::TWITTER, Every::Months(1)).unwrap().zone(ZONE_NAME).unwrap();
    compare_equal(
        ["`Interval::route_id`", "jiff's date in the zone"],
        ids,
        |&id| months.route_id(id).map(|period| (period.year(), period.month())).unwrap(),
        |&id| {
            let (year, month, _) = to_date(id);
            (year, month)
        },
    );

    let names = Vec::from_iter((0..10).map(|index| format!("db{index}")));
    let ring = names.iter().fold(Ring::builder(), |ring, name| ring.member(name, 1));
    let ring = ring.build().unwrap();
    let mut peer_ring = hashring::HashRing::new();
    let points = names.iter().flat_map(|name| (0..4096).map(move |point| (name, point)));
    peer_ring.batch_add(points.collect());
    compare_calls(
        ["`Ring::route`, 10 members", "hashring, as many points"],
        ids,
        |id| ring.route(id.get()).len(),
        |id| peer_ring.get(&id.get()).map(|(name, _)| name.len()),
    );
}

fn compare_public_ids(ids: &[Id]) {
    const ALTERNATIVE: &str = "sqids, no blocklist";
    if !is_selected("`conceal` `reveal`") {
        return;
    }
    let codec = Codec::new("ord", &Keys::new([[1; 16]]).unwrap()).unwrap();
    let sqids = sqids::Sqids::builder().blocklist(HashSet::new()).build().unwrap();
    let encode_sqid = |id: &Id| sqids.encode(&[id.get()]).unwrap();
    compare_calls(
        ["`conceal`", ALTERNATIVE],
        ids,
        |&id| black_box(codec.conceal(id).as_str()).len(),
        encode_sqid,
    );
    compare_equal(
        ["`reveal`", ALTERNATIVE],
        &Vec::from_iter(ids.iter().map(|id| (codec.conceal(*id).to_string(), encode_sqid(id)))),
        |(text, _)| codec.reveal(text).unwrap().get(),
        |(_, text)| sqids.decode(text)[0],
    );
}

fn compare_backfills(mut times: Vec<u64>) {
    let compare = |name: &str, times: &[u64]| {
        let run_backfill = |count: usize| {
            let mut backfill = Backfill::assuming_unused(Layout::TWITTER, 7).unwrap();
            Vec::from_iter(times[..count].iter().map(|&unix_ms| backfill.id_at(unix_ms).unwrap()))
        };
        assert_eq!(HashSet::<Id>::from_iter(run_backfill(VALUE_COUNT)).len(), VALUE_COUNT);
        print_row([name, "a `HashMap` of counts"], run_backfill, |count| {
            let mut row_counts = HashMap::<u64, u64>::new();
            Vec::from_iter(times[..count].iter().map(|&unix_ms| {
                let row_count = row_counts.entry(unix_ms).or_default();
                *row_count += 1;
                ((unix_ms - EPOCH_MS) << 22) | (7 << 12) | (*row_count - 1)
            }))
        });
    };
    compare("a new `Backfill`, random order", &times);
    times.sort_unstable();
    compare("a new `Backfill`, sorted", &times);
}

/// Like [`compare_calls`], after checking that both calls return the same for every input.
fn compare_equal<I, O: PartialEq + Debug>(
    names: [&str; 2],
    inputs: &[I],
    call: impl Fn(&I) -> O,
    alternative: impl Fn(&I) -> O,
) {
    if is_selected(names[0]) {
        inputs.iter().for_each(|input| assert_eq!(call(input), alternative(input), "{names:?}"));
        compare_calls(names, inputs, call, alternative);
    }
}

/// Prints the row of two calls that take one input at a time.
fn compare_calls<I, A, B>(
    names: [&str; 2],
    inputs: &[I],
    mut call: impl FnMut(&I) -> A,
    mut alternative: impl FnMut(&I) -> B,
) {
    print_row(
        names,
        |count| inputs[..count].iter().for_each(|input| drop(black_box(call(black_box(input))))),
        |count| {
            inputs[..count].iter().for_each(|input| drop(black_box(alternative(black_box(input)))))
        },
    );
}

/// Times two functions that each process the given number of values, and prints their row.
fn print_row<A, B>(
    [name, alternative_name]: [&str; 2],
    mut process: impl FnMut(usize) -> A,
    mut process_alternative: impl FnMut(usize) -> B,
) {
    if !is_selected(name) {
        return;
    }
    let cells = [1, VALUE_COUNT].map(|count| {
        let trials = vec![
            (name, create_trial(count, &mut process)),
            (alternative_name, create_trial(count, &mut process_alternative)),
        ];
        let rounds = Rounds::run(ROUND_COUNT, trials);
        format!("{:.1} | {:.2}", rounds.median(name), rounds.ratio(alternative_name, name))
    });
    println!("| {name} | {alternative_name} | {} |", cells.join(" | "));
}

/// A trial whose figure is nanoseconds of CPU time per value.
fn create_trial<O>(value_count: usize, process: &mut impl FnMut(usize) -> O) -> Trial<'_> {
    // A single value is repeated in batches, to hide the cost of reading the clock.
    let batch_size = if value_count == 1 { 1000 } else { 1 };
    Box::new(move || {
        let (started, started_cpu, mut call_count) = (Instant::now(), ThreadTime::now(), 0);
        while call_count == 0 || started.elapsed() < SINGLE_VALUE_DURATION {
            for _ in 0..batch_size {
                black_box(process(black_box(value_count)));
            }
            call_count += batch_size;
        }
        started_cpu.elapsed().as_nanos() as f64 / (call_count * value_count) as f64
    })
}

fn is_selected(name: &str) -> bool {
    std::env::args().skip(1).find(|arg| !arg.starts_with('-')).is_none_or(|arg| name.contains(&arg))
}
