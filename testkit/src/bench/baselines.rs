//! The classic synchronized Snowflake algorithm, behind either mutex, and the fastest peer.

use std::{thread, time::SystemTime};

pub use ferroid::id::SnowflakeTwitterId;
use ferroid::{generator::AtomicSnowflakeGenerator, id::SnowflakeId, time::CachedClock};

/// A layout whose sequence is so wide that no generator reaches its end, which leaves only the cost
/// of a call.
pub const UNBOUNDED_LAYOUT: &str = "time:41,sequence:22,epoch=1288834974657";

const EPOCH_MS: u64 = 1_288_834_974_657;

struct Classic<const SEQUENCE_BITS: u32> {
    last_ms: u64,
    sequence: u64,
}

impl<const SEQUENCE_BITS: u32> Classic<SEQUENCE_BITS> {
    const NEW: Self = Classic { last_ms: 0, sequence: 0 };

    #[inline]
    fn next_id(&mut self) -> u64 {
        let now_ms = || SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64;
        let mut now = now_ms();
        assert!(now >= self.last_ms, "the clock went back");
        if now == self.last_ms {
            self.sequence = (self.sequence + 1) % (1 << SEQUENCE_BITS);
            while self.sequence == 0 && now <= self.last_ms {
                now = now_ms();
            }
        } else {
            self.sequence = 0;
        }
        self.last_ms = now;
        ((now - EPOCH_MS) << 22) | self.sequence
    }
}

/// ferroid on its cached clock. Yielding on a lost CAS is several times faster for it than spinning.
pub fn ferroid_cached<I: SnowflakeId<Ty = u64> + Sync>() -> impl Fn() -> u64 + Sync {
    let ids = AtomicSnowflakeGenerator::<I, CachedClock>::new(0, CachedClock::default());
    move || ids.next_id(|_| thread::yield_now()).to_raw()
}

pub fn std_mutex<const SEQUENCE_BITS: u32>() -> impl Fn() -> u64 + Sync {
    let state = std::sync::Mutex::new(Classic::<SEQUENCE_BITS>::NEW);
    move || state.lock().unwrap().next_id()
}

pub fn parking_lot_mutex<const SEQUENCE_BITS: u32>() -> impl Fn() -> u64 + Sync {
    let state = parking_lot::Mutex::new(Classic::<SEQUENCE_BITS>::NEW);
    move || state.lock().next_id()
}
