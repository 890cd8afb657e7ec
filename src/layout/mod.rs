use std::{fmt, time::Duration};

use crate::{
    error::{Error, err},
    time::UnixMs,
};

mod builder;
mod field;
mod parts;
mod presets;
mod range;
mod spec;

pub use builder::LayoutBuilder;
pub(crate) use field::Bits;
use field::{Field, Role};
pub use parts::Parts;

/// More than any known scheme uses, and few enough to keep `Layout` cheap to copy.
const MAX_FIELDS: usize = 8;

/// How the bits of an ID are divided, and what its time counts from.
///
/// Use a preset, parse a spec, or call [`builder`](Layout::builder). `Display` gives the spec back.
///
/// ```
/// use tickflake::{Id, Layout};
///
/// let parts = Layout::DISCORD.decode(Id::new(175928847299117063))?;
/// assert_eq!(parts.unix_ms(), 1462015105796);
/// assert_eq!(parts.field("worker"), Some(1));
///
/// let own: Layout = "time:42,region:3,host:8,sequence:10,epoch=2025-01-01T00:00:00Z".parse()?;
/// assert_eq!(own.node_count(), 2048);
/// assert_eq!(own.max_ids_per_second(), 1_024_000);
/// # Ok::<(), tickflake::Error>(())
/// ```
///
/// # Spec text
///
/// A spec is a preset's name, or a comma-separated list of at most 512 bytes:
///
/// | item | meaning |
/// |---|---|
/// | `time:BITS` | Ticks since the epoch. Required, first, and at least 2 bits. |
/// | `sequence:BITS` | Counts the IDs within a tick. Required. |
/// | `gene:BITS` | A copy of the low bits of another key, so that both go to one shard. At most 12 bits. |
/// | `NAME:BITS` | A part of the node, the number that tells generators apart. A name is up to 24 characters of `a-z`, `0-9` and `_`. |
/// | `epoch=…` | Unix milliseconds, or an RFC 3339 instant. Required. |
/// | `tick=…` | Whole milliseconds from `1ms`, the default, to `1s`. |
///
/// Fields run from the high bits to the low: at most 8 of them, and 64 bits in all. The node is
/// its fields joined in that order. A generator stops before the sign bit, so every ID it issues
/// fits a `BIGINT`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
// In this order, so that what a generator reads for each ID is in one cache line.
#[repr(C)]
pub struct Layout {
    pub(crate) epoch_ms: u64,
    pub(crate) tick_ms: u64,
    pub(crate) time: Bits,
    pub(crate) sequence: Bits,
    pub(crate) gene: Bits,
    /// The sequence and gene fields, lowest first. They are the gaps in the node, which has all
    /// other bits below the time.
    gaps: [Bits; 2],
    len: u8,
    fields: [Field; MAX_FIELDS],
}

impl Layout {
    /// Places `widths`, high bits first. The builder module checks them before they get here.
    const fn new(widths: &[(&str, u8)], epoch_ms: u64, tick_ms: u64) -> Layout {
        let mut layout = Layout {
            fields: [Field::UNUSED; MAX_FIELDS],
            len: widths.len() as u8,
            time: Bits::NONE,
            sequence: Bits::NONE,
            gene: Bits::NONE,
            gaps: [Bits::NONE; 2],
            epoch_ms,
            tick_ms,
        };
        let (mut index, mut shift) = (widths.len(), 0);
        while index > 0 {
            index -= 1;
            let (name, width) = widths[index];
            let field = Field::new(name, Bits { shift, width });
            match field.role {
                Role::Time => layout.time = field.bits,
                Role::Sequence => layout.sequence = field.bits,
                Role::Gene => layout.gene = field.bits,
                Role::Node => {}
            }
            layout.fields[index] = field;
            shift += width;
        }
        let Layout { sequence, gene, .. } = layout;
        layout.gaps = if gene.shift < sequence.shift { [gene, sequence] } else { [sequence, gene] };
        layout
    }

    /// Each field's name and width in bits, from the high bits to the low.
    pub fn fields(&self) -> impl ExactSizeIterator<Item = (&str, u32)> {
        self.all_fields().iter().map(|field| (field.name(), u32::from(field.bits.width)))
    }

    /// The instant of tick 0, in Unix milliseconds.
    pub const fn epoch_unix_ms(&self) -> u64 {
        self.epoch_ms
    }

    /// The first instant at which a generator can issue no more IDs, in Unix milliseconds.
    pub const fn expiry_unix_ms(&self) -> u64 {
        self.start_of(self.end_tick())
    }

    /// The unit of the time field.
    pub const fn tick(&self) -> Duration {
        Duration::from_millis(self.tick_ms)
    }

    /// How many nodes there are. They are numbered from 0.
    pub const fn node_count(&self) -> u64 {
        1 << self.node_width()
    }

    /// How many genes there are, if the layout has a gene field.
    pub const fn gene_count(&self) -> Option<u64> {
        if self.gene.width == 0 { None } else { Some(self.gene.count()) }
    }

    /// The most IDs that one node can issue in a second. In a gene layout, each gene has an equal
    /// share of them.
    pub const fn max_ids_per_second(&self) -> u64 {
        let per_tick = 1u128 << (self.sequence.width + self.gene.width);
        let per_second = per_tick * 1000 / self.tick_ms as u128;
        if per_second > u64::MAX as u128 { u64::MAX } else { per_second as u64 }
    }

    /// The first tick that overflows the time field or reaches the sign bit.
    pub(crate) const fn end_tick(&self) -> u64 {
        let below_sign = 63 - self.time.shift;
        1 << if self.time.width < below_sign { self.time.width } else { below_sign }
    }

    /// When `tick` begins. A layout in which this could overflow is refused.
    #[inline]
    pub(crate) const fn start_of(&self, tick: u64) -> u64 {
        self.epoch_ms + tick * self.tick_ms
    }

    /// The tick that `unix_ms` falls in, or 0 before the epoch.
    #[inline]
    pub(crate) const fn tick_at(&self, unix_ms: u64) -> u64 {
        let elapsed_ms = unix_ms.saturating_sub(self.epoch_ms);
        // Most layouts have a tick of 1 ms, and a division costs more than the rest of `compose`.
        if self.tick_ms <= 1 {
            return elapsed_ms;
        }
        // Without this hint, the compiler merges the two branches into one division.
        std::hint::cold_path();
        elapsed_ms / self.tick_ms
    }

    /// The first tick that begins at `unix_ms` or later.
    pub(crate) const fn tick_from(&self, unix_ms: u64) -> u64 {
        unix_ms.saturating_sub(self.epoch_ms).div_ceil(self.tick_ms)
    }

    /// The tick that `unix_ms` falls in, which must be one of the first `ticks`.
    #[inline]
    pub(crate) fn checked_tick_at(&self, unix_ms: u64, ticks: u64) -> Result<u64, Error> {
        let tick = self.tick_at(unix_ms);
        if unix_ms < self.epoch_ms || tick >= ticks {
            return Err(self.create_time_error(unix_ms, ticks));
        }
        Ok(tick)
    }

    #[cold]
    fn create_time_error(&self, unix_ms: u64, tick_count: u64) -> Error {
        let (time, epoch) = (UnixMs(unix_ms), UnixMs(self.epoch_ms));
        if unix_ms < self.epoch_ms {
            return err!(TimeOutOfRange, "{time} is before the layout's epoch, {epoch}");
        }
        let end = UnixMs(self.start_of(tick_count));
        err!(
            TimeOutOfRange,
            "{time} is too late for the layout, whose time runs out at {end}; \
             use more time bits, a longer tick or a later epoch"
        )
    }

    #[inline]
    pub(crate) const fn node_width(&self) -> u8 {
        self.time.shift - self.sequence.width - self.gene.width
    }

    /// The node fields' names and places within the joined node, lowest first.
    pub(crate) fn node_parts(&self) -> impl Iterator<Item = (&str, Bits)> {
        let fields = self.all_fields().iter().rev().filter(|field| field.role == Role::Node);
        fields.scan(0, |shift, field| {
            let in_node = Bits { shift: *shift, width: field.bits.width };
            *shift += in_node.width;
            Some((field.name(), in_node))
        })
    }

    /// Spreads `node` over its fields.
    #[inline]
    pub(crate) fn place_node(&self, node: u64) -> u64 {
        let [lower, upper] = self.gaps;
        upper.open_gap(lower.open_gap(node))
    }

    /// Joins the node fields of `raw`.
    #[inline]
    pub(crate) fn read_node(&self, raw: u64) -> u64 {
        let [lower, upper] = self.gaps;
        lower.close_gap(upper.close_gap(raw & (self.time.place(1) - 1)))
    }

    /// Whether a higher node makes a higher ID, whatever the sequence is.
    pub(crate) fn has_node_above_sequence(&self) -> bool {
        self.place_node(1) > self.sequence.mask()
    }

    /// What sets this layout apart from `other`, as in `a tick of 1ms, not a tick of 10ms`.
    pub(crate) fn difference(&self, other: &Layout) -> String {
        let parts = |layout: &Layout| {
            let fields: Vec<_> = layout.fields().map(|(name, w)| format!("{name}:{w}")).collect();
            [
                format!("the fields {}", fields.join(",")),
                format!("the epoch {}", UnixMs(layout.epoch_ms)),
                format!("a tick of {}ms", layout.tick_ms),
            ]
        };
        let differing = parts(self).into_iter().zip(parts(other)).filter(|(a, b)| a != b);
        let (ours, theirs): (Vec<_>, Vec<_>) = differing.unzip();
        format!("{}, not {}", ours.join(" and "), theirs.join(" and "))
    }

    #[inline]
    fn all_fields(&self) -> &[Field] {
        &self.fields[..usize::from(self.len)]
    }
}

/// [`Layout::TWITTER`].
impl Default for Layout {
    fn default() -> Layout {
        Layout::TWITTER
    }
}

impl fmt::Debug for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Layout({self})")
    }
}
