use std::{
    hash::{BuildHasher, RandomState},
    ops::RangeBounds,
    process,
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    Generator, Inner,
    state::{AtomicState, IssuedIds},
    transition::Transition,
};
use crate::{
    clock::{self, Clock, Reading, Source},
    error::{Error, err},
    id::Id,
    layout::Layout,
    lease::{
        Lease, LeaseRequest, LeaseSlots,
        renewer::{LeaseRenewer, RegisterLease},
    },
    stores::Store,
    sys::{fork, sync::Mutex},
    time::{Human, UnixMs, millis},
};

mod nodes;
mod options;
mod registry;
mod startup;

use nodes::NodeSelection;
pub use options::{Regression, SequenceStart};
#[cfg(feature = "tokio")]
pub(super) use startup::Pending;
use startup::Startup;

/// What the default claim timeout adds to the longest wait that a store's protocol can impose.
const CLAIM_TIMEOUT_MARGIN: Duration = Duration::from_secs(2);

const YEAR_MS: u64 = 365 * 24 * 60 * 60 * 1000;

/// Like [`GeneratorBuilder::build`], but it releases what it has claimed and fails with `Closed`,
/// within about 5 seconds of `is_stopped` becoming true.
pub fn build_unless(
    builder: GeneratorBuilder,
    is_stopped: impl Fn() -> bool,
) -> Result<Generator, Error> {
    builder.start()?.wait_until_ready(is_stopped)
}

/// Forked children inherit the keys of their parent's `RandomState`, and would all get one number
/// from it. The process ID and the time distinguish them.
fn generate_seed() -> u64 {
    RandomState::new().hash_one((process::id(), Instant::now()))
}

/// Configures a [`Generator`]. Settings are checked by [`build`](GeneratorBuilder::build).
///
/// ```
/// use tickflake::{FileStore, Generator};
///
/// # let dir = tempfile::tempdir().unwrap();
/// # let dir = dir.path();
/// // A fixed datacenter, and whichever worker is free.
/// let ids = Generator::builder().field("datacenter", 3).store(FileStore::new(dir)).build()?;
/// assert_eq!(ids.layout().decode(ids.next_id()?)?.field("datacenter"), Some(3));
/// # Ok::<(), tickflake::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct GeneratorBuilder {
    layout: Layout,
    selection: NodeSelection,
    pub(crate) above: Option<Id>,
    store: Option<Arc<dyn Store>>,
    claim_timeout: Option<Duration>,
    on_regression: Regression,
    pub(crate) max_lead: Duration,
    sequence_start: SequenceStart,
    clock: Source,
}

impl GeneratorBuilder {
    /// The layout of the IDs. The default is [`Layout::TWITTER`].
    pub fn layout(mut self, layout: Layout) -> Self {
        self.layout = layout;
        self
    }

    /// The whole node. With a store, this is the one node to claim.
    ///
    /// Without a store, it is up to you that no other process has the same node, and that the
    /// clock is not set back across a restart. Generators within one process may share a fixed
    /// node. A node that is fixed in a process cannot be leased in it too, nor the reverse.
    pub fn node(mut self, node: u64) -> Self {
        self.selection.node = Some(node);
        self
    }

    /// One field of the node, such as `datacenter`. A store claims the fields that are left unset;
    /// without one, all must be set.
    pub fn field(mut self, name: impl Into<String>, value: u64) -> Self {
        self.selection.fields.insert(name.into(), value);
        self
    }

    /// Where to lease the node from. A thread then keeps the lease renewed.
    ///
    /// Unless `node` or `node_span` is set, that thread claims extra nodes while calls keep exhausting
    /// the sequence: up to 32 in all, and at most a 32nd of the allowed nodes. It releases them when
    /// the demand ends or the pool becomes crowded.
    pub fn store(mut self, store: impl Store) -> Self {
        self.store = Some(Arc::new(store));
        self
    }

    /// With a store, claims only among these nodes, leaving the others to another fleet.
    pub fn nodes(self, nodes: impl RangeBounds<u64>) -> Self {
        self.node_ranges([nodes])
    }

    /// Like [`nodes`](GeneratorBuilder::nodes), for several ranges, such as `[0..=31, 960..=1023]`.
    /// A later call of either replaces an earlier one.
    pub fn node_ranges(mut self, ranges: impl IntoIterator<Item = impl RangeBounds<u64>>) -> Self {
        let ranges = ranges.into_iter();
        let bounds = ranges.map(|range| (range.start_bound().cloned(), range.end_bound().cloned()));
        self.selection.ranges = Some(bounds.collect());
        self
    }

    /// Holds exactly this many nodes, from 1 to 256, which multiplies the layout's rate limit by as
    /// much. `node_span(1)` turns [automatic scaling](GeneratorBuilder::store) off.
    ///
    /// When a tick's sequence runs out, the generator moves to its next higher node in the same
    /// tick. So IDs still increase and still carry the true time, and at a low call rate only the
    /// lowest node is used. The layout's node must be above its sequence.
    ///
    /// With [`node(k)`](GeneratorBuilder::node), the nodes are `k` and those right after it.
    /// Without a store, `k` must be a multiple of `count`, so that two processes' nodes never
    /// partly overlap: hosts numbered 0, 1, 2 use their number times `count`.
    ///
    /// With no node set, a store grants any that are allowed. `build` gets them all or fails; if one is
    /// lost later, the generator goes on with the rest and claims another.
    ///
    /// ```
    /// // Up to 65 million IDs a second, on the classic layout.
    /// let ids = tickflake::Generator::builder().node(32).node_span(16).build()?;
    /// assert_eq!(ids.status().nodes(), Vec::from_iter(32..48));
    /// # Ok::<(), tickflake::Error>(())
    /// ```
    pub fn node_span(mut self, count: u64) -> Self {
        self.selection.span = Some(count);
        self
    }

    /// Never issues `id` or a lower one. Give it a table's `SELECT max(id)` when the process starts.
    ///
    /// A fixed node then survives a restart with the clock set back, and a changed epoch cannot go
    /// below the old rows. While the clock is behind `id`, calls treat that as a [`Regression`]. If
    /// it is behind by more than they would wait, and by more than 5 seconds, `build` fails.
    ///
    /// ```
    /// # let highest = tickflake::Id::new(809402089079287825);
    /// let ids = tickflake::Generator::builder().node(7).above(highest).build()?;
    /// assert!(ids.next_id()? > highest);
    /// # Ok::<(), tickflake::Error>(())
    /// ```
    pub fn above(mut self, id: impl Into<Id>) -> Self {
        self.above = Some(id.into());
        self
    }

    /// How long `build` waits for a node. The default is 2 seconds more than a crashed holder, or
    /// a store that lost its data, can make it wait. It starts again, once, when the store says how
    /// long that will be.
    ///
    /// By default, a store that cannot be reached at all fails the build at once, as a wrong
    /// address should. With a timeout set, the build waits for that too.
    pub fn claim_timeout(mut self, timeout: Duration) -> Self {
        self.claim_timeout = Some(timeout);
        self
    }

    /// What calls do when the clock goes back. The default is to wait for up to 5 seconds.
    pub fn on_regression(mut self, policy: Regression) -> Self {
        self.on_regression = policy;
        self
    }

    /// How far the time in IDs may run ahead of the clock. The default is not at all.
    ///
    /// A lead lets a burst exceed the layout's rate limit, and hides a small step back. It needs
    /// a store, or a restart could repeat the IDs that ran ahead. With one tick added, it may be at
    /// most half the store's ttl.
    pub fn max_lead(mut self, lead: Duration) -> Self {
        self.max_lead = lead;
        self
    }

    /// Where each tick's sequence starts. The default is [`SequenceStart::Spread`].
    pub fn sequence_start(mut self, start: SequenceStart) -> Self {
        self.sequence_start = start;
        self
    }

    /// The source of time. The default is [`SystemClock`](crate::SystemClock).
    pub fn clock(mut self, clock: impl Clock) -> Self {
        self.clock = clock.into_source();
        self
    }

    /// Makes a generator that is ready to issue.
    ///
    /// With a store, it blocks until a node is claimed. Without one, the process's first generator
    /// on a node sleeps until the end of the current tick, which a previous process may have used.
    ///
    /// # Errors
    ///
    /// If a setting is missing or out of range, the layout's time has run out or not begun, the
    /// store fails, or no node comes free within the claim timeout. Also if the clock is far behind
    /// [`above`](GeneratorBuilder::above).
    pub fn build(self) -> Result<Generator, Error> {
        build_unless(self, || false)
    }

    /// Does all of `build` that needs no waiting.
    pub(super) fn start(self) -> Result<Startup, Error> {
        let (layout, lead_ms) = (self.layout, millis(self.max_lead));
        let (limits, nodes) = self.selection.resolve(&layout)?;
        clock::check_target_has_clock()?;
        let now = self.clock.read();
        let tick = layout.checked_tick_at(now.ms(), layout.end_tick())?;
        self.check_above(now)?;
        if !fork::try_watch() {
            return Err(err!(
                Unsupported,
                "pthread_atfork is out of memory, and without it a forked child would repeat this \
                 generator's IDs"
            ));
        }

        let leases = LeaseSlots::new(limits.max);
        let ((ids, registry_token), control, default_timeout) = match &self.store {
            Some(store) => {
                let request = LeaseRequest { layout, nodes, lead_ms };
                let session = store.open(request.clone())?;
                self.check_lead(session.ttl())?;
                let timeout = session.longest_wait() + CLAIM_TIMEOUT_MARGIN;
                let register: RegisterLease = match self.clock.is_host_clock() {
                    true => Box::new(move |lease| registry::register_lease(&layout, lease)),
                    false => Box::new(|lease| Ok((lease, Arc::default()))),
                };
                let (clock, slots) = (self.clock.clone(), leases.clone());
                let renewer = LeaseRenewer::new(session, request, limits, clock, slots, register);
                ((IssuedIds::new(&layout, 0), Arc::default()), Some(renewer.start()?), timeout)
            }
            None => (self.use_fixed_nodes(&leases, limits.required, now)?, None, Duration::ZERO),
        };

        let clock = self.clock.open_reader();
        // The genes share the clock's allowance.
        let gene_count = layout.gene_count().unwrap_or(1);
        let ids_per_reading =
            (clock.get_max_ids_per_reading() / gene_count).clamp(1, layout.sequence.count());
        let seed = if self.clock.is_host_clock() { generate_seed() } else { 0 };
        let inner = Inner {
            clock,
            state: AtomicState::new(ids),
            wrap_mask: layout.sequence.place(ids_per_reading - 1),
            ids_per_reading,
            expiry_warning_tick: layout.tick_at(layout.expiry_unix_ms().saturating_sub(YEAR_MS)),
            leases,
            transition: Transition::new(layout, lead_ms, self.sequence_start, seed),
            control,
            registry_token: Mutex::new(Some(registry_token)),
            on_regression: self.on_regression,
            #[cfg(feature = "tokio")]
            wait_queues: (0..gene_count).map(|_| Default::default()).collect(),
            counters: Default::default(),
        };
        if tick >= inner.expiry_warning_tick {
            inner.counters.warn_of_expiry(&layout);
        }
        let (generator, timeout) = (Generator(Arc::new(inner)), self.store.and(self.claim_timeout));
        Ok(Startup::new(generator, limits.required, timeout, default_timeout, self.above))
    }

    /// Fills `slots` with leases that never end, and registers their nodes.
    fn use_fixed_nodes(
        &self,
        slots: &LeaseSlots,
        node_count: usize,
        now: Reading,
    ) -> Result<(Arc<IssuedIds>, Arc<()>), Error> {
        if !self.max_lead.is_zero() {
            return Err(err!(
                InvalidConfig,
                "a max_lead of {} needs a store: without one, a restart within that time would \
                 repeat IDs; set a store, or leave max_lead unset",
                Human(self.max_lead)
            ));
        }
        let first = self.selection.get_first_fixed_node(&self.layout, node_count as u64)?;
        let last = first + node_count as u64 - 1;
        for (index, node) in (first..=last).enumerate() {
            slots.publish(index, Some(Lease { node, start_ms: 0, end_ms: u64::MAX }), &self.layout);
        }
        match self.clock.is_host_clock() {
            true => registry::register_fixed_nodes(&self.layout, (first, last), now.ms()),
            false => Ok((IssuedIds::new(&self.layout, 0), Arc::default())),
        }
    }

    /// Refuses an `above` that is further ahead of the clock than a call would wait.
    fn check_above(&self, now: Reading) -> Result<(), Error> {
        let Some(above) = self.above else { return Ok(()) };
        let decoded = self.layout.decode(above).map_err(|error| {
            err!(InvalidConfig, "`above` is {above}, which does not fit the layout: {error}")
        });
        let above_ms = decoded?.unix_ms();
        let ahead = now.until(above_ms);
        let timeout = self.on_regression.get_max_wait().max(Regression::default().get_max_wait());
        if ahead.saturating_sub(self.max_lead) > timeout || above_ms >= self.layout.expiry_unix_ms()
        {
            return Err(err!(
                ClockRegression,
                "IDs must be above {above}, which decodes to {}, {} ahead of this clock; check the \
                 layout's epoch and the clock",
                UnixMs(above_ms),
                Human(ahead)
            ));
        }
        Ok(())
    }

    /// A lease is renewed when four fifths of it are left. A lead of half of it still leaves time for
    /// a slow renewal.
    fn check_lead(&self, ttl: Duration) -> Result<(), Error> {
        let (lead, tick, limit) = (self.max_lead, self.layout.tick(), ttl / 2);
        if lead.saturating_add(tick) > limit {
            let [lead, tick, limit] = [lead, tick, limit].map(Human);
            return Err(err!(
                InvalidConfig,
                "a max_lead of {lead:#} plus a tick of {tick} must be at most {limit:#}, half the \
                 store's ttl; shorten the lead, or lengthen the ttl"
            ));
        }
        Ok(())
    }
}
