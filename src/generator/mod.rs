//! Issuing IDs.
//!
//! | file | job |
//! |---|---|
//! | `state` | the atomics, and every compare-and-swap |
//! | `transition` | pure: from the state, the time and the leases to an ID, or a reason to wait |
//! | `issue` | the three paths that combine those two |
//! | `retry` | how long a call waits |
//! | `batch`, `local`, `asynchronous`, `typed` | the other forms of a call |
//! | `error`, `counters`, `status` | reporting |
//! | `builder` | settings, node selection and startup |

use std::{cell::Cell, fmt, sync::Arc};

use crossbeam_utils::CachePadded;

use crate::{
    clock::{ClockReader, Reading},
    error::Error,
    id::Id,
    layout::Layout,
    lease::{Health, Lease, LeaseSlots, RenewerControl},
    sys::sync::{Instant, Mutex, lock},
};

#[cfg(feature = "tokio")]
mod asynchronous;
mod batch;
mod builder;
mod counters;
mod error;
mod issue;
mod local;
mod retry;
mod state;
mod status;
mod transition;
mod typed;

pub use builder::{GeneratorBuilder, Regression, SequenceStart, build_unless};
use counters::Counters;
pub use local::Local;
use retry::WaitMode;
use state::AtomicState;
pub use status::Status;
pub(crate) use transition::compute_spread;
use transition::{Transition, hash_tick};

/// Issues IDs that never repeat and always increase. Clones share everything.
///
/// Issuing is lock-free: the common call is one compare-and-swap, with no lock, allocation or
/// system call. A call sleeps only where its documentation says so, and never without a bound.
///
/// ```
/// use tickflake::Generator;
///
/// let ids = Generator::builder().node(7).build()?;
///
/// let theirs = ids.clone();
/// let first = std::thread::spawn(move || theirs.next_id()).join().unwrap()?;
/// assert!(first < ids.next_id()?);
/// # Ok::<(), tickflake::Error>(())
/// ```
#[derive(Clone)]
pub struct Generator(Arc<Inner>);

/// What a generator's clones share.
#[derive(Debug)]
// In this order, so that the fast paths touch few cache lines. The alignment keeps them apart from
// the reference count, which each clone writes to.
#[repr(C, align(64))]
struct Inner {
    clock: ClockReader,
    state: AtomicState,
    /// When these bits of the sequence wrap to 0, a call has to take a reading of the clock.
    wrap_mask: u64,
    /// How many IDs that is.
    ids_per_reading: u64,
    /// From this tick on, the layout expires within a year.
    expiry_warning_tick: u64,
    leases: LeaseSlots,
    transition: Transition,
    /// `None` if the nodes are fixed.
    control: Option<Arc<RenewerControl>>,
    /// Keeps fixed nodes registered in this process until the generator is closed.
    registry_token: Mutex<Option<Arc<()>>>,
    on_regression: Regression,
    /// One for each gene, or one in a layout without genes.
    #[cfg(feature = "tokio")]
    wait_queues: Box<[asynchronous::WaitQueue]>,
    counters: CachePadded<Counters>,
}

impl Generator {
    /// Starts configuring a generator. It needs a node or a store.
    pub fn builder() -> GeneratorBuilder {
        GeneratorBuilder::default()
    }

    /// Issues an ID, sleeping if it must.
    ///
    /// | when | it waits | for at most |
    /// |---|---|---|
    /// | the tick is exhausted | for the next | a tick and 1 s, or the [`Regression`] bound if longer |
    /// | the clock went back | for it to catch up | the [`Regression`] bound |
    /// | the lease has expired | for a renewal, unless the store is failing | 1 s |
    ///
    /// # Errors
    ///
    /// If such a wait would not help, the layout has expired or has a gene, or the generator is
    /// closed or was inherited through `fork`. A failed call consumes no ID.
    #[inline(always)]
    pub fn next_id(&self) -> Result<Id, Error> {
        self.0.issue_id(None, WaitMode::Bounded)
    }

    /// Issues an ID without ever blocking.
    ///
    /// ```
    /// # let ids = tickflake::Generator::builder().node(1).build()?;
    /// match ids.try_next_id() {
    ///     Ok(id) => println!("{id}"),
    ///     Err(error) => println!("try again in {:?}: {error}", error.retry_after()),
    /// }
    /// # Ok::<(), tickflake::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Wherever [`next_id`](Generator::next_id) would fail or wait. In the second case the error
    /// has a [`retry_after`](Error::retry_after).
    #[inline(always)]
    pub fn try_next_id(&self) -> Result<Id, Error> {
        self.0.issue_id(None, WaitMode::Never)
    }

    /// Issues an ID whose gene is the low bits of `key`, waiting as [`next_id`](Generator::next_id)
    /// does. Each gene has a sequence of its own, so IDs increase per gene.
    ///
    /// ```
    /// use tickflake::{Generator, Layout};
    ///
    /// let orders = Generator::builder().layout(Layout::GENE).node(1).build()?;
    /// let order = orders.next_id_for(189)?;
    /// assert_eq!(Layout::GENE.decode(order)?.gene(), Some(189 % 128));
    /// # Ok::<(), tickflake::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for `next_id`, but here the layout must have a gene.
    #[inline]
    pub fn next_id_for(&self, key: u64) -> Result<Id, Error> {
        self.0.issue_id(Some(key), WaitMode::Bounded)
    }

    /// Like [`next_id_for`](Generator::next_id_for), without ever blocking.
    ///
    /// # Errors
    ///
    /// As for [`try_next_id`](Generator::try_next_id), but here the layout must have a gene.
    #[inline]
    pub fn try_next_id_for(&self, key: u64) -> Result<Id, Error> {
        self.0.issue_id(Some(key), WaitMode::Never)
    }

    /// A key for a row that belongs to no other, such as a user. Each call gives another, so such
    /// rows spread evenly over the genes. It is not an ID, and is not secret.
    ///
    /// If the gene is the layout's lowest field, the row's ID is then the key for the rows that
    /// belong to it. In other layouts, their key is that ID's [`gene`](crate::Parts::gene).
    ///
    /// ```
    /// use tickflake::{Generator, Layout};
    ///
    /// let ids = Generator::builder().layout(Layout::GENE).node(1).build()?;
    /// let user = ids.next_id_for(ids.root_key())?;
    /// let order = ids.next_id_for(user.get())?;
    /// assert_eq!(Layout::GENE.decode(order)?.gene(), Layout::GENE.decode(user)?.gene());
    /// # Ok::<(), tickflake::Error>(())
    /// ```
    pub fn root_key(&self) -> u64 {
        thread_local!(static CALL_COUNT: Cell<u64> = const { Cell::new(0) });
        // Without the time and the seed, every thread's first row would get the same gene.
        let call_count = CALL_COUNT.replace(CALL_COUNT.get().wrapping_add(1));
        hash_tick(self.0.clock.read(0).ms(), call_count ^ self.0.transition.seed)
    }

    /// A handle that lets one thread issue IDs without contending with others.
    pub fn local(&self) -> Local {
        Local::new(self.clone())
    }

    /// The layout of this generator's IDs.
    pub fn layout(&self) -> Layout {
        self.0.transition.layout
    }

    /// Readiness, the nodes, the lease and the error counts. It does no I/O, and consumes no ID.
    pub fn status(&self) -> Status {
        Status::new(self)
    }

    /// Stops this generator and its clones, releases the rest of its leases, and ends its threads.
    ///
    /// Dropping the last clone does the same, so this is for a generator in a `static`, or to see
    /// the result. It blocks for at most 5 seconds. Closing again, or in a forked child, does
    /// nothing.
    ///
    /// # Errors
    ///
    /// If the store could not be told. The generator is closed all the same, and its nodes become
    /// free when their leases expire.
    pub fn close(&self) -> Result<(), Error> {
        self.0.close()
    }
}

/// For `Backfill`, and for the lease that `tickflake run` holds.
impl Generator {
    pub(crate) fn list_leases(&self) -> Vec<Lease> {
        self.0.leases.list_leases(&self.0.transition.layout)
    }

    pub(crate) fn read_clock(&self) -> Reading {
        self.0.clock.read_uncached()
    }

    pub(crate) fn get_control(&self) -> Option<&RenewerControl> {
        self.0.get_control()
    }

    pub(crate) fn get_health(&self) -> Health {
        self.get_control().map(RenewerControl::get_health).unwrap_or_default()
    }

    pub(crate) fn request_renewal(&self) {
        self.get_control().and_then(RenewerControl::request_renewal);
    }

    /// Counts `id`'s whole tick as used.
    pub(crate) fn raise_above(&self, id: Id) {
        self.0.state.ids.raise_above(id.get(), &self.0.transition.layout);
    }
}

/// Closes `generators` concurrently, so that a store that is down delays an exit only once. A node
/// that is not released becomes free when its lease expires.
pub fn close_together<'a>(generators: impl IntoIterator<Item = &'a Generator>) {
    let start = Instant::now();
    for control in Vec::from_iter(generators.into_iter().filter_map(|ids| ids.0.start_closing())) {
        let _ = control.wait_for_release(&start);
    }
}

impl Inner {
    /// `None` also in a forked child, which has no renewal thread, and may have inherited a locked
    /// mutex.
    fn get_control(&self) -> Option<&RenewerControl> {
        self.control.as_deref().filter(|_| !self.state.is_inherited())
    }

    /// Stops issuing. Returns where to wait for the release, if this call requested one.
    fn start_closing(&self) -> Option<&RenewerControl> {
        if !self.state.mark_closed() {
            return None;
        }
        self.clock.close();
        lock(&self.registry_token).take();
        // Fixed nodes need no release, and other generators may share their last IDs.
        let control = self.get_control()?;
        let last_tick = self.state.ids.close().map(|id| self.transition.get_tick(id));
        control
            .request_release(last_tick.map_or(0, |tick| self.transition.layout.start_of(tick + 1)));
        Some(control)
    }

    fn close(&self) -> Result<(), Error> {
        self.start_closing().map_or(Ok(()), |control| control.wait_for_release(&Instant::now()))
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        if self.control.is_some()
            && let Err(error) = self.close()
        {
            log::warn!("cannot release the lease: {error}");
        }
    }
}

impl fmt::Debug for Generator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Generator")
            .field("layout", &self.layout())
            .field("status", &self.status())
            .finish_non_exhaustive()
    }
}
