//! Each rival, set up as its documentation suggests for speed, with the widest sequence it takes.

use std::{
    ops::Range,
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    thread,
    time::{Duration, UNIX_EPOCH},
};

use ferroid::{
    generator::{AtomicSnowflakeGenerator, BasicSnowflakeGenerator, Poll},
    id::{SnowflakeId, SnowflakeTwitterId},
    time::{CachedClock, DirectClock},
};
use tickflake::{Generator, GeneratorBuilder, Layout};

const EPOCH_MS: u64 = Layout::TWITTER.epoch_unix_ms();

pub fn generator(builder: GeneratorBuilder, layout: Layout) -> Generator {
    builder.layout(layout).node(0).build().unwrap()
}

pub fn tickflake(builder: GeneratorBuilder, layout: Layout) -> impl Fn() -> u64 + Sync {
    let ids = generator(builder, layout);
    move || ids.next_id().unwrap().get()
}

ferroid::define_snowflake_id!(
    Ferroid22, u64,
    reserved: 1,
    timestamp: 41,
    machine_id: 0,
    sequence: 22
);

/// ferroid on its exact clock.
pub fn ferroid_direct<I: SnowflakeId<Ty = u64> + Sync>() -> impl Fn() -> u64 + Sync {
    let ids = AtomicSnowflakeGenerator::<I, DirectClock>::new(0, DirectClock::default());
    move || ids.next_id(|_| thread::yield_now()).to_raw()
}

/// One thread's own generators, one for each of `nodes`, with no atomic between them. It uses each
/// until its tick is full, so the IDs are in no order.
pub fn ferroid_per_node(nodes: Range<u64>) -> impl FnMut() -> u64 {
    let new = |node| BasicSnowflakeGenerator::new(node, CachedClock::default());
    let generators: Vec<BasicSnowflakeGenerator<SnowflakeTwitterId, CachedClock>> =
        nodes.map(new).collect();
    let mut turn = 0;
    move || loop {
        match generators[turn].poll_id() {
            Poll::Ready { id } => break id.to_raw(),
            Poll::Pending { .. } => turn = (turn + 1) % generators.len(),
        }
    }
}

/// It takes `&mut self`, so threads share it through a mutex. Its other calls do not read the clock
/// for each ID, and so stamp old or future times.
pub fn rs_snowflake() -> impl Fn() -> u64 + Sync {
    let epoch = UNIX_EPOCH + Duration::from_millis(EPOCH_MS);
    let ids = Mutex::new(snowflake::SnowflakeIdGenerator::with_epoch(0, 0, epoch));
    move || ids.lock().unwrap().real_time_generate() as u64
}

/// 16 bits of sequence is its most. It borrows ticks rather than wait, so that is no handicap.
pub fn snowid() -> impl Fn() -> u64 + Sync {
    let config = snowid::SnowIDConfig::builder().node_bits(6).unwrap().build();
    let ids = snowid::SnowID::with_config(0, config).unwrap();
    move || ids.generate()
}

pub fn snowflake_me() -> snowflake_me::Snowflake {
    snowflake_me::Snowflake::builder()
        .bit_len_sequence(22)
        .bit_len_machine_id(0)
        .bit_len_data_center_id(0)
        .machine_id(&|| Ok(0))
        .data_center_id(&|| Ok(0))
        .finalize()
        .unwrap()
}

struct Snowdon22;

impl snowdon::Epoch for Snowdon22 {
    fn millis_since_unix() -> u64 {
        EPOCH_MS
    }
}

impl snowdon::Layout for Snowdon22 {
    fn construct_snowflake(timestamp: u64, sequence: u64) -> u64 {
        (timestamp << 22) | sequence
    }
    fn timestamp(id: u64) -> u64 {
        id >> 22
    }
    fn exceeds_timestamp(timestamp: u64) -> bool {
        timestamp >= 1 << 41
    }
    fn sequence_number(id: u64) -> u64 {
        id % (1 << 22)
    }
    fn exceeds_sequence_number(sequence: u64) -> bool {
        sequence >= 1 << 22
    }
    fn is_valid_snowflake(id: u64) -> bool {
        id < 1 << 63
    }
}

pub fn snowdon() -> impl Fn() -> u64 + Sync {
    let ids = snowdon::Generator::<Snowdon22, Snowdon22>::default();
    move || ids.generate().unwrap().into_inner()
}

/// Folded to 64 bits for the ledger.
pub fn uuid_v7() -> u64 {
    let (high, low) = uuid::Uuid::now_v7().as_u64_pair();
    high.rotate_left(32) ^ low
}

/// No time, no limits and no back-off: what one atomic word costs by itself.
pub fn bare_cas() -> impl Fn() -> u64 + Sync {
    let word = AtomicU64::new(0);
    // Relaxed: a counter guards no other data.
    move || word.try_update(Relaxed, Relaxed, |last| Some(last + 1)).unwrap()
}

/// The least that an exact clock can cost: one read of the CPU's counter for each CAS.
pub fn bare_counter_and_cas() -> impl Fn() -> u64 + Sync {
    let (counter, increment) = (quanta::Clock::new(), bare_cas());
    move || {
        assert!(counter.raw() > 0);
        increment()
    }
}

pub fn unbounded_layout() -> Layout {
    testkit::bench::baselines::UNBOUNDED_LAYOUT.parse().unwrap()
}
