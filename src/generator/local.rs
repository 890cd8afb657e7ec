use std::{sync::Arc, time::Duration};

use super::{Generator, error::LOCAL_UNSUPPORTED, retry::WaitMode};
use crate::{clock::Ticker, error::Error, id::Id};

/// Past this, the cost of reserving a block is no longer measurable.
const MAX_BLOCK_SIZE: u64 = 16_384;

/// A block is at most this fraction of a sequence, so that a few idle handles cannot exhaust it.
const BLOCKS_PER_TICK: u64 = 16;

/// A handle for one thread, from [`Generator::local`], that issues most IDs without a CAS.
///
/// It reserves blocks of IDs that grow with demand, and drops what is left of one when the tick
/// changes, so its IDs keep up with the clock. They increase, but within a tick they are in no order
/// with those of other handles. The handle keeps its generator alive, as a clone does. It takes no
/// key, so it cannot be used with a gene layout.
///
/// ```
/// use std::{cell::RefCell, sync::LazyLock};
/// use tickflake::{Generator, Local};
///
/// static IDS: LazyLock<Generator> = LazyLock::new(|| Generator::builder().node(1).build().unwrap());
/// thread_local!(static LOCAL: RefCell<Local> = RefCell::new(IDS.local()));
///
/// let id = LOCAL.with_borrow_mut(Local::next_id)?;
/// assert!(id < LOCAL.with_borrow_mut(Local::next_id)?);
/// # Ok::<(), tickflake::Error>(())
/// ```
#[derive(Debug)]
pub struct Local {
    generator: Generator,
    /// Loading the time from here, and not through the generator, saves a third of a call on `TickerClock`.
    ticker: Option<Arc<Ticker>>,
    sequence_unit: u64,
    last_id: u64,
    /// The last ID of the block.
    block_end: u64,
    block_size: u64,
    /// The millisecond in which the block was last found usable, or 0 if the clock had not cached it.
    checked_ms: u64,
}

impl Local {
    pub(super) fn new(generator: Generator) -> Local {
        let (ticker, sequence_unit) =
            (generator.0.clock.get_ticker(), generator.0.transition.sequence_unit);
        Local {
            generator,
            ticker,
            sequence_unit,
            last_id: 0,
            block_end: 0,
            block_size: 0,
            checked_ms: 0,
        }
    }

    /// Issues an ID, waiting as [`Generator::next_id`] does.
    ///
    /// # Errors
    ///
    /// As for [`Generator::next_id`].
    #[inline(always)]
    pub fn next_id(&mut self) -> Result<Id, Error> {
        self.issue_id(WaitMode::Bounded)
    }

    /// Issues an ID without ever blocking.
    ///
    /// # Errors
    ///
    /// As for [`Generator::try_next_id`].
    #[inline(always)]
    pub fn try_next_id(&mut self) -> Result<Id, Error> {
        self.issue_id(WaitMode::Never)
    }

    #[inline(always)]
    fn issue_id(&mut self, mode: WaitMode) -> Result<Id, Error> {
        let cached_ms = match &self.ticker {
            Some(ticker) => ticker.load_time(),
            None => {
                std::hint::cold_path();
                self.generator.0.clock.get_cached_ms()
            }
        };
        if cached_ms == self.checked_ms && self.can_use_block() {
            return Ok(self.take_id());
        }
        self.refill_block(mode)?;
        Ok(Id::new(self.last_id))
    }

    #[inline(always)]
    fn can_use_block(&self) -> bool {
        self.last_id != self.block_end && self.generator.0.state.is_open()
    }

    #[inline(always)]
    fn take_id(&mut self) -> Id {
        self.last_id += self.sequence_unit;
        Id::new(self.last_id)
    }

    /// Moves `last_id` to the next ID, in a new block if necessary.
    #[cold]
    #[inline(never)]
    fn refill_block(&mut self, mode: WaitMode) -> Result<(), Error> {
        let inner = &*self.generator.0;
        let (transition, layout) = (&inner.transition, &inner.transition.layout);
        if layout.gene_count().is_some() {
            return Err(LOCAL_UNSUPPORTED.error(0, Duration::ZERO));
        }
        let id_count = if self.last_id == self.block_end { self.block_size.max(1) } else { 1 };
        let now_ms = inner.clock.read(id_count).ms();
        let checked_ms = if inner.clock.get_cached_ms() == now_ms { now_ms } else { 0 };
        let is_current = transition.is_current(self.last_id, now_ms);
        if is_current && self.can_use_block() {
            self.checked_ms = checked_ms;
            self.take_id();
            return Ok(());
        }

        let max_size = (layout.sequence.count() / BLOCKS_PER_TICK).clamp(1, MAX_BLOCK_SIZE);
        let size = if is_current { (2 * self.block_size).clamp(1, max_size) } else { 1 };
        let block = inner.reserve_range(None, size, mode)?;
        self.last_id = block.first_id;
        self.block_end = block.first_id + (block.count - 1) * transition.sequence_unit;
        // If the clock has moved on since `now_ms`, the next call comes here and checks the block again.
        (self.block_size, self.checked_ms) = (block.count, checked_ms);
        Ok(())
    }
}
