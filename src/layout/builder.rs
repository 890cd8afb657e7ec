//! Custom layouts, and the limits that every layout keeps.

use std::{fmt, ops::Range, time::Duration};

use super::{Layout, MAX_FIELDS, field::MAX_NAME_LEN};
use crate::{
    error::{Error, Quoted, err},
    time::millis,
};

/// A generator keeps a cache line for each gene: 512 KiB at this width.
const MAX_GENE_BITS: u32 = 12;

/// A lease covers whole ticks and lasts only seconds, so a tick cannot be much longer than this.
const MAX_TICK: Duration = Duration::from_secs(1);

/// Epochs that were probably given in seconds by mistake. As seconds these are the years 1973 to
/// 5138; as milliseconds, only 1970 to 1973.
pub(super) const EPOCH_IN_SECONDS: Range<u64> = 100_000_000..100_000_000_000;

/// Describes a [`Layout`] in code, within the limits of [a spec](Layout#spec-text).
///
/// Add the fields from the high bits to the low, starting with the time.
///
/// ```
/// use tickflake::Layout;
///
/// let fields = Layout::builder().time(42).node("region", 3).node("host", 8).sequence(10);
/// let layout = fields.epoch_unix_ms(1_735_689_600_000).build()?;
/// assert_eq!(layout, "time:42,region:3,host:8,sequence:10,epoch=2025-01-01T00:00:00Z".parse()?);
/// # Ok::<(), tickflake::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct LayoutBuilder {
    fields: Vec<(String, u32)>,
    /// The name of a node field that a spec would read as another kind of field.
    misnamed: Option<String>,
    epoch_ms: Option<u64>,
    tick: Option<Duration>,
}

impl Layout {
    /// Starts describing a layout. It needs a time field, a sequence field and an epoch.
    pub fn builder() -> LayoutBuilder {
        LayoutBuilder::default()
    }
}

impl LayoutBuilder {
    /// Adds the field that counts ticks since the epoch.
    pub fn time(self, bits: u32) -> LayoutBuilder {
        self.field("time", bits)
    }

    /// Adds a field that is part of the node, the number that tells generators apart. Its name is
    /// up to 24 characters of `a-z`, `0-9` and `_`.
    pub fn node(mut self, name: &str, bits: u32) -> LayoutBuilder {
        if matches!(name, "time" | "sequence" | "gene") {
            self.misnamed = Some(name.to_owned());
        }
        self.field(name, bits)
    }

    /// Adds the field that counts the IDs within a tick.
    pub fn sequence(self, bits: u32) -> LayoutBuilder {
        self.field("sequence", bits)
    }

    /// Adds a gene: a field that copies the low bits of another key, such as a user's ID, so that
    /// the ID and the key go to the same shard.
    pub fn gene(self, bits: u32) -> LayoutBuilder {
        self.field("gene", bits)
    }

    /// Sets the instant of tick 0.
    pub fn epoch_unix_ms(self, unix_ms: u64) -> LayoutBuilder {
        LayoutBuilder { epoch_ms: Some(unix_ms), ..self }
    }

    /// Sets the unit of the time field: whole milliseconds from 1 ms, the default, to 1 s.
    pub fn tick(self, tick: Duration) -> LayoutBuilder {
        LayoutBuilder { tick: Some(tick), ..self }
    }

    /// Checks the description, and makes the layout.
    ///
    /// # Errors
    ///
    /// If something is missing or past its limit, or the epoch looks like seconds.
    pub fn build(self) -> Result<Layout, Error> {
        if let Some(name) = self.misnamed {
            return Err(err!(InvalidLayout, "a part of the node cannot be called {name}"));
        }
        let widths = self.fields.iter().map(|(name, bits)| check_field(name, Some(*bits), bits));
        let widths = widths.collect::<Result<Vec<_>, _>>()?;
        let epoch_ms = self.epoch_ms.ok_or_else(|| {
            err!(InvalidLayout, "the layout has no epoch: set one with epoch_unix_ms")
        })?;
        let tick_ms = self.tick.map(|tick| check_tick(Some(tick), format_args!("{tick:?}")));
        assemble(&widths, check_epoch(epoch_ms)?, tick_ms.transpose()?)
    }

    fn field(mut self, name: &str, bits: u32) -> LayoutBuilder {
        self.fields.push((name.to_owned(), bits));
        self
    }
}

/// Checks one field. `given` is how its width was written, and `bits` is `None` if that is not a
/// number.
pub(super) fn check_field(
    name: &str,
    bits: Option<u32>,
    given: impl fmt::Display,
) -> Result<(&str, u8), Error> {
    let allowed = |c: char| matches!(c, 'a'..='z' | '0'..='9' | '_');
    if !(1..=MAX_NAME_LEN).contains(&name.len()) || !name.chars().all(allowed) {
        let name = Quoted(name);
        return Err(err!(
            InvalidLayout,
            "{name} is not a field name: use 1 to {MAX_NAME_LEN} of a-z, 0-9 and _"
        ));
    }
    let (min, max) = match name {
        // At least two bits, so that the generator has spare values for states that are not IDs.
        "time" => (2, 62),
        "gene" => (1, MAX_GENE_BITS),
        _ => (1, 62),
    };
    match bits {
        Some(bits) if (min..=max).contains(&bits) => Ok((name, bits as u8)),
        _ => Err(err!(InvalidLayout, "{name} cannot have {given} bits: use {min} to {max}")),
    }
}

pub(super) fn check_epoch(unix_ms: u64) -> Result<u64, Error> {
    if EPOCH_IN_SECONDS.contains(&unix_ms) {
        return Err(err!(
            InvalidLayout,
            "epoch {unix_ms} looks like seconds, but milliseconds are expected: write {unix_ms}000"
        ));
    }
    Ok(unix_ms)
}

/// Gives a tick in milliseconds. `given` is how it was written.
pub(super) fn check_tick(tick: Option<Duration>, given: impl fmt::Display) -> Result<u64, Error> {
    let valid = |tick: &Duration| {
        !tick.is_zero() && *tick <= MAX_TICK && tick.subsec_nanos().is_multiple_of(1_000_000)
    };
    tick.filter(valid).map(millis).ok_or_else(|| {
        err!(
            InvalidLayout,
            "{given} is not a tick: use whole milliseconds from 1ms to {MAX_TICK:?}"
        )
    })
}

/// Makes a layout of parts that have each been checked, if they fit together.
pub(super) fn assemble(
    widths: &[(&str, u8)],
    epoch_ms: u64,
    tick_ms: Option<u64>,
) -> Result<Layout, Error> {
    check_fields(widths)?;
    let layout = Layout::new(widths, epoch_ms, tick_ms.unwrap_or(1));
    let end = u128::from(epoch_ms) + (u128::from(layout.tick_ms) << layout.time.width);
    if end > i64::MAX as u128 {
        return Err(err!(
            InvalidLayout,
            "the layout's time ends at Unix millisecond {end}: the limit is {}",
            i64::MAX
        ));
    }
    Ok(layout)
}

fn check_fields(widths: &[(&str, u8)]) -> Result<(), Error> {
    let count = |wanted: &str| widths.iter().filter(|(name, _)| *name == wanted).count();
    let total: u64 = widths.iter().map(|&(_, width)| u64::from(width)).sum();
    let len = widths.len();

    if len > MAX_FIELDS {
        Err(err!(InvalidLayout, "the layout has {len} fields: the limit is {MAX_FIELDS}"))
    } else if !matches!(widths.first(), Some(("time", _))) {
        Err(err!(InvalidLayout, "the layout must start with its time field, as in time:41"))
    } else if count("sequence") == 0 {
        Err(err!(InvalidLayout, "the layout needs a sequence field, as in sequence:12"))
    } else if let Some((name, _)) = widths.iter().find(|(name, _)| count(name) > 1) {
        Err(err!(InvalidLayout, "the layout has more than one field called {name}"))
    } else if total > u64::BITS.into() {
        Err(err!(InvalidLayout, "the fields add up to {total} bits: the limit is 64"))
    } else {
        Ok(())
    }
}
