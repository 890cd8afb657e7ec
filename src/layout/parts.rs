//! Taking IDs apart and putting them together.

use std::{
    fmt,
    time::{Duration, SystemTime},
};

use super::{Bits, Layout};
use crate::{
    error::{Error, ErrorKind, err},
    id::Id,
    time::UnixMs,
};

/// The fields of one ID, from [`Layout::decode`].
///
/// ```
/// use tickflake::{Id, Layout};
///
/// let parts = Layout::INSTAGRAM.decode(Id::new(11637205501278089))?;
/// assert_eq!((parts.unix_ms(), parts.node(), parts.sequence()), (1315607284721, 1341, 905));
/// # Ok::<(), tickflake::Error>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Parts {
    layout: Layout,
    raw: u64,
}

impl Parts {
    /// The start of the ID's tick, in Unix milliseconds.
    #[inline]
    pub fn unix_ms(&self) -> u64 {
        self.layout.start_of(self.layout.time.read(self.raw))
    }

    /// The start of the ID's tick.
    ///
    /// # Errors
    ///
    /// If the platform's `SystemTime` does not reach that far, as past the year 30828 on Windows.
    #[inline]
    pub fn system_time(&self) -> Result<SystemTime, Error> {
        let unix_ms = self.unix_ms();
        SystemTime::UNIX_EPOCH.checked_add(Duration::from_millis(unix_ms)).ok_or_else(move || {
            err!(TimeOutOfRange, "{} is too late for this platform's SystemTime", UnixMs(unix_ms))
        })
    }

    /// The node: all its fields, joined.
    #[inline]
    pub fn node(&self) -> u64 {
        self.layout.read_node(self.raw)
    }

    /// The ID's number within its tick.
    #[inline]
    pub fn sequence(&self) -> u64 {
        self.layout.sequence.read(self.raw)
    }

    /// The gene, if the layout has one.
    #[inline]
    pub fn gene(&self) -> Option<u64> {
        self.layout.gene_count().map(|_| self.layout.gene.read(self.raw))
    }

    /// The value of the field called `name`, if the layout has one. `time` is in ticks.
    #[inline]
    pub fn field(&self, name: &str) -> Option<u64> {
        let field = self.layout.all_fields().iter().find(|field| field.has_name(name))?;
        Some(field.bits.read(self.raw))
    }
}

impl fmt::Debug for Parts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts = f.debug_struct("Parts");
        parts.field("unix_ms", &self.unix_ms());
        for field in self.layout.all_fields().iter().skip(1) {
            parts.field(field.name(), &field.bits.read(self.raw));
        }
        parts.finish()
    }
}

impl Layout {
    /// Takes an ID apart.
    ///
    /// # Errors
    ///
    /// If the ID has more bits than the layout.
    #[inline]
    pub fn decode(&self, id: Id) -> Result<Parts, Error> {
        if id.get() >> self.time.shift > self.time.max() {
            return Err(self.too_wide(id));
        }
        Ok(Parts { layout: *self, raw: id.get() })
    }

    #[cold]
    fn too_wide(&self, id: Id) -> Error {
        let (bits, max) = (self.time.shift + self.time.width, self.last_id_of(self.time.max()));
        err!(InvalidInput, "ID {id} does not fit the layout's {bits} bits: the highest is {max}")
    }

    /// Puts an ID together, rounding the time down to its tick. Nothing checks that it is unique.
    ///
    /// `gene` is a number or an `Option`; without a gene field it must be `None` or 0.
    ///
    /// ```
    /// let id = tickflake::Layout::DISCORD.compose(1462015105796, 32, 7, None)?;
    /// assert_eq!(id.get(), 175928847299117063);
    /// # Ok::<(), tickflake::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If a value does not fit its field, or a gene layout is given no gene.
    #[inline]
    pub fn compose(
        &self,
        unix_ms: u64,
        node: u64,
        sequence: u64,
        gene: impl Into<Option<u64>>,
    ) -> Result<Id, Error> {
        let kind = ErrorKind::InvalidInput;
        let gene = match (gene.into(), self.gene_count()) {
            (None, Some(_)) => return Err(err!(InvalidInput, "the layout needs a gene")),
            (gene, _) => self.gene.check("gene", gene.unwrap_or(0), kind)?,
        };
        let tick = self.checked_tick_at(unix_ms, self.time.count())?;
        let node = self.check_node(node, kind)?;
        let sequence = self.sequence.check("sequence", sequence, kind)?;
        Ok(Id::new(self.pack(tick, node, sequence, gene)))
    }

    #[inline]
    pub(crate) fn check_node(&self, node: u64, kind: ErrorKind) -> Result<u64, Error> {
        Bits { shift: 0, width: self.node_width() }.check("node", node, kind)
    }

    /// Joins values that are known to fit.
    #[inline]
    pub(crate) fn pack(&self, tick: u64, node: u64, sequence: u64, gene: u64) -> u64 {
        self.time.place(tick)
            | self.place_node(node)
            | self.sequence.place(sequence)
            | self.gene.place(gene)
    }

    /// The highest ID that any node can have in `tick`.
    #[inline]
    pub(crate) fn last_id_of(&self, tick: u64) -> Id {
        Id::new(self.time.place(tick) | (self.time.place(1) - 1))
    }
}
