//! IDs for old rows, which carry the times when the rows were created.

use std::{collections::BTreeMap, fmt};

use crate::{
    clock::{self, Source},
    error::{Error, ErrorKind, err},
    generator::{Generator, compute_spread},
    id::Id,
    layout::Layout,
    stores::Store,
    time::UnixMs,
};

/// Gives old rows IDs that carry their creation times. The rows may come in any order.
///
/// ```
/// use tickflake::{Backfill, FileStore, Layout};
///
/// # let dir = tempfile::tempdir().unwrap();
/// # let dir = dir.path();
/// // The store of the live generators, and a node that none of them has had.
/// let mut backfill = Backfill::new(Layout::TWITTER, 1000, FileStore::new(dir))?;
///
/// let newer = backfill.id_at(1_600_000_000_000)?;
/// let older = backfill.id_at(1_500_000_000_000)?;
/// assert!(older < newer);
/// assert_eq!(Layout::TWITTER.decode(older)?.unix_ms(), 1_500_000_000_000);
/// assert_ne!(backfill.id_at(1_500_000_000_000)?, older);
///
/// // Other rows need another node.
/// assert!(Backfill::new(Layout::TWITTER, 1000, FileStore::new(dir)).is_err());
/// # Ok::<(), tickflake::Error>(())
/// ```
///
/// # Uniqueness
///
/// A backfill has a *cutoff*, the moment when it was made, and issues IDs only for ticks that have
/// ended by then. [`new`](Backfill::new) takes only a node that the store has never granted, and
/// leaves it recorded as used up to the cutoff. So no generator or other backfill of that pool has
/// issued the same IDs, or will. Generators may lease the node afterwards.
///
/// A store cannot know of IDs from generators that do not use it, and it forgets which nodes were
/// used if its pool is lost or deleted. In those cases, set the [`cutoff`](Backfill::cutoff) to the
/// time of the earliest such ID.
///
/// # Reruns
///
/// An ID depends only on the layout, the node, the tick, the gene, and how many rows with that tick
/// and gene came before. The same rows in the same order get the same IDs, in every release, so
/// break ties, as in `ORDER BY created_at, old_key`. A store cannot tell a rerun from a backfill of
/// other rows, so a rerun uses [`assuming_unused`](Backfill::assuming_unused). To resume a run, feed
/// it the rows that are already done as well, or those from the start of the last tick if they are
/// sorted.
///
/// # Memory
///
/// It keeps a count for each tick that has a row (each tick and gene, in a gene layout), of about 35
/// bytes. With sorted rows, [`forget_before`](Backfill::forget_before)
/// keeps that constant.
pub struct Backfill {
    layout: Layout,
    node: u64,
    cutoff_ms: u64,
    /// The first tick whose counts are still known.
    first_tick: u64,
    /// How many rows each tick and gene has had. The key is an ID with only those two fields set.
    rows: BTreeMap<u64, u64>,
}

impl Backfill {
    /// A backfill on a node that `store` has never granted. The cutoff is now.
    ///
    /// It leases the node for a moment, and so blocks as [`build`](crate::GeneratorBuilder::build)
    /// does.
    ///
    /// # Errors
    ///
    /// If a generator or a backfill has had the node, or it is the layout's highest, which is kept
    /// for IDs that a database issues. Also wherever `build` would fail.
    pub fn new(layout: Layout, node: u64, store: impl Store + Clone) -> Result<Backfill, Error> {
        let backfill = Backfill::assuming_unused(layout, node)?;
        let refuse = |reason: &str| {
            Err(err!(
                InvalidConfig,
                "node {node} {reason}, so a backfill on it could repeat IDs; choose another node, \
                 or use Backfill::assuming_unused to run the same rows again"
            ))
        };
        if node > 0 && node == layout.node_count() - 1 {
            return refuse("is kept for IDs that a database issues");
        }

        let ids = Generator::builder().layout(layout).node(node).store(store.clone()).build()?;
        let lease_start =
            ids.list_leases().first().map_or(u64::MAX, |lease| layout.tick_at(lease.start_ms));
        let pool = store.status()?.ok_or_else(|| {
            err!(PoolMissing, "the pool was deleted just as node {node} was claimed; try again")
        })?;
        // A lease starts where the node's previous one ended, or else at the pool's floor.
        if lease_start > layout.tick_from(pool.floor_ms) {
            return refuse("has been used by a generator or another backfill");
        }

        // One ID makes the store record the node as used up to this tick. Every later lease starts
        // after that, whatever its holder's clock says.
        let marker = layout.gene_count().map_or_else(|| ids.next_id(), |_| ids.next_id_for(0))?;
        ids.close()?;
        Ok(Backfill { cutoff_ms: layout.decode(marker)?.unix_ms(), ..backfill })
    }

    /// A backfill that asks no store, **assuming that the node has no other IDs from these rows'
    /// ticks**. The cutoff is now.
    ///
    /// Use it to run the same rows again, where there is no store, or with a
    /// [`cutoff`](Backfill::cutoff) from before the node was first used.
    ///
    /// # Errors
    ///
    /// If the node does not fit the layout.
    pub fn assuming_unused(layout: Layout, node: u64) -> Result<Backfill, Error> {
        let node = layout.check_node(node, ErrorKind::InvalidConfig)?;
        clock::check_target_has_clock()?;
        let cutoff_ms = Source::System.read().ms();
        Ok(Backfill { layout, node, cutoff_ms, first_tick: 0, rows: BTreeMap::new() })
    }

    /// Moves the cutoff back, such as to the time when the first live generator started. It never
    /// moves forward, since generators may use the node from the cutoff on.
    #[must_use]
    pub fn cutoff(mut self, unix_ms: u64) -> Backfill {
        self.cutoff_ms = self.cutoff_ms.min(unix_ms);
        self
    }

    /// The ID for a row that was created at `unix_ms`.
    ///
    /// # Errors
    ///
    /// If the time is before the epoch, past the cutoff or dropped by
    /// [`forget_before`](Backfill::forget_before), if its tick is full, or if the layout has a
    /// gene. A failed call uses up nothing.
    pub fn id_at(&mut self, unix_ms: u64) -> Result<Id, Error> {
        self.issue(unix_ms, None)
    }

    /// Like [`id_at`](Backfill::id_at), with the low bits of `key` as the gene.
    ///
    /// # Errors
    ///
    /// As for `id_at`, but here the layout must have a gene.
    pub fn id_at_for(&mut self, unix_ms: u64, key: u64) -> Result<Id, Error> {
        self.issue(unix_ms, Some(key))
    }

    /// Frees the counts of the ticks before the one that `unix_ms` is in. Rows from those ticks are
    /// refused from now on, since they could repeat an ID.
    pub fn forget_before(&mut self, unix_ms: u64) {
        let tick = self.layout.tick_at(unix_ms).min(self.layout.end_tick());
        self.first_tick = self.first_tick.max(tick);
        self.rows = self.rows.split_off(&self.layout.time.place(self.first_tick));
    }

    fn issue(&mut self, unix_ms: u64, key: Option<u64>) -> Result<Id, Error> {
        let layout = &self.layout;
        let gene = match (key, layout.gene_count()) {
            (None, None) => 0,
            (Some(key), Some(genes)) => key % genes,
            (None, Some(_)) => {
                return Err(err!(
                    InvalidConfig,
                    "the layout has a gene: use id_at_for, with a key"
                ));
            }
            (Some(_), None) => {
                return Err(err!(InvalidConfig, "the layout has no gene for a key: use id_at"));
            }
        };
        let tick = self.tick_at(unix_ms)?;

        let capacity = layout.sequence.count();
        let rows = self.rows.entry(layout.pack(tick, 0, 0, gene)).or_insert(0);
        if *rows == capacity {
            return Err(err!(
                SequenceExhausted,
                "the tick at {} is full, with {capacity} rows{}; give the rest to a backfill on \
                 another node, or move them to the ticks that follow",
                UnixMs(layout.start_of(tick)),
                if key.is_some() { " of one gene" } else { "" }
            ));
        }
        // Starting at a pseudo-random sequence number keeps `id % n` even at one row a tick.
        // Wrapping round to 0 keeps the rest of the tick's numbers usable.
        let sequence = (compute_spread(layout, tick, self.node) + *rows) % capacity;
        *rows += 1;
        Ok(Id::new(layout.pack(tick, self.node, sequence, gene)))
    }

    fn tick_at(&self, unix_ms: u64) -> Result<u64, Error> {
        let (layout, time) = (&self.layout, UnixMs(unix_ms));
        let tick = layout.checked_tick_at(unix_ms, layout.end_tick())?;
        if layout.start_of(tick + 1) > self.cutoff_ms {
            return Err(err!(
                TimeOutOfRange,
                "the tick of {time} does not end by the backfill's cutoff, {}, so a generator \
                 could issue the same ID; give this row a live ID",
                UnixMs(self.cutoff_ms)
            ));
        }
        if tick < self.first_tick {
            return Err(err!(
                InvalidInput,
                "{time} is out of order: the backfill has forgotten the ticks before {}",
                UnixMs(layout.start_of(self.first_tick))
            ));
        }
        Ok(tick)
    }
}

impl fmt::Debug for Backfill {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Backfill")
            .field("layout", &self.layout)
            .field("node", &self.node)
            .field("cutoff_ms", &self.cutoff_ms)
            .field("counts", &self.rows.len())
            .finish_non_exhaustive()
    }
}
