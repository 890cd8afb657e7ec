//! Routing by the bits that an ID shares with its key.

use super::{Plan, Shard, grid::Grid};
use crate::{
    error::{Error, err},
    id::Id,
    layout::Layout,
};

/// Sends a key, and every ID that was [issued for it](crate::Generator::next_id_for), to one shard.
///
/// With D databases of T tables, gene `g` is in database `g / T % D` and table `g % T`. The gene is
/// the key's low bits, copied into the ID. [`Modulo`](super::Modulo) puts the key in the same
/// place, so rows that it has sharded need not move.
///
/// ```
/// use tickflake::{Generator, Layout, route::Gene};
///
/// let order = Generator::builder().layout(Layout::GENE).node(1).build()?.next_id_for(189)?;
///
/// let router = Gene::new(Layout::GENE, 1, 16)?;
/// assert_eq!(router.route(189).table(), 13);
/// assert_eq!(router.route_id(order)?, Some(router.route(189)));
/// # Ok::<(), tickflake::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gene {
    layout: Layout,
    grid: Grid,
    cut_over: Id,
}

impl Gene {
    /// A router for the IDs of `layout`, over `databases` of `tables` each.
    ///
    /// # Errors
    ///
    /// If the layout has no gene, or the number of shards does not divide the number of genes.
    pub fn new(layout: Layout, databases: u32, tables: u32) -> Result<Gene, Error> {
        let Some(genes) = layout.gene_count() else {
            return Err(err!(
                InvalidConfig,
                "the layout {layout} has no gene to route by; use the preset `gene`, \
                 or a spec with a `gene` field"
            ));
        };
        let grid = Grid::new(databases, tables)?;
        if !genes.is_multiple_of(grid.len().into()) {
            return Err(err!(
                InvalidConfig,
                "{grid} is {} shards, which does not divide the layout's {genes} genes; \
                 use a power of two up to {genes}",
                grid.len()
            ));
        }
        Ok(Gene { layout, grid, cut_over: Id::new(0) })
    }

    /// Marks the IDs below `first` as issued without a gene. Their bits do not tell their shard, so
    /// [`route_id`](Gene::route_id) gives `None` for them.
    ///
    /// ```
    /// use tickflake::{Id, Layout, route::Gene};
    ///
    /// let router = Gene::new(Layout::GENE, 4, 16)?.cut_over(Id::new(1_000_000));
    /// assert_eq!(router.route_id(Id::new(999_999))?, None);
    /// assert!(router.route_id(Id::new(1_000_000))?.is_some());
    /// # Ok::<(), tickflake::Error>(())
    /// ```
    #[must_use]
    pub fn cut_over(self, first: Id) -> Gene {
        Gene { cut_over: first, ..self }
    }

    /// The shard of `key`, which is the number given to `next_id_for`.
    #[inline]
    pub fn route(&self, key: u64) -> Shard {
        // The shard count divides the gene count, so the bits above the gene play no part.
        self.grid.place(key)
    }

    /// The shard of the key that `id` was issued for, or `None` below the
    /// [`cut_over`](Gene::cut_over).
    ///
    /// # Errors
    ///
    /// If the ID has more bits than the layout.
    #[inline]
    pub fn route_id(&self, id: Id) -> Result<Option<Shard>, Error> {
        if id < self.cut_over {
            return Ok(None);
        }
        Ok(self.layout.decode(id)?.gene().map(|gene| self.grid.place(gene)))
    }

    /// Every shard, in order.
    pub fn shards(&self) -> impl ExactSizeIterator<Item = Shard> + use<> {
        self.grid.shards()
    }

    /// What moves when `new` replaces this router.
    ///
    /// # Errors
    ///
    /// If the two layouts keep the gene in different bits, so that `new` would misread old IDs.
    pub fn plan(&self, new: &Gene) -> Result<Plan<Shard>, Error> {
        if self.layout.gene != new.layout.gene {
            return Err(err!(
                InvalidConfig,
                "the layouts {} and {} keep the gene in different bits: \
                 moving rows cannot change the IDs they have",
                self.layout,
                new.layout
            ));
        }
        self.grid.plan(new.grid)
    }
}
