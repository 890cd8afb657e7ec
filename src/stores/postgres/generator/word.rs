//! The value of a state sequence, and the SQL expressions that read it.
//!
//! A word has the tick in its high bits, and below it a count that `nextval` raises. Only the count's
//! lower half is used, so calls that find a tick full raise it without reaching the tick. These widths
//! are part of the stored format.

use crate::{Error, Layout};

/// It leaves 43 bits for the tick, which lasts 278 years even with ticks of a millisecond.
const MIN_COUNT_BITS: u32 = 20;

/// The IDs a millisecond that the states of a gene layout have between them. A session can hardly
/// insert more, and each state must be moved on in every tick.
const IDS_PER_MS: u64 = 1024;
const MAX_STATES: u64 = 128;

pub(super) struct Word<'a> {
    layout: &'a Layout,
    pub(super) count_bits: u32,
    /// A count that fits in this many bits is an ID's sequence number.
    pub(super) used_bits: u32,
    /// The node, in its place in an ID.
    node_bits: u64,
}

impl Word<'_> {
    pub(super) fn new(layout: &Layout, node: u64) -> Result<Word<'_>, Error> {
        let node_bits = layout.compose(layout.epoch_unix_ms(), node, 0, 0)?.get();
        // With the tick where an ID has it, the usual layouts need no shifting.
        let count_bits = match field(layout, "time").0 {
            shift @ MIN_COUNT_BITS..=24 => shift,
            _ => MIN_COUNT_BITS,
        };
        let used_bits = field(layout, "sequence").1.min(count_bits - 1);
        Ok(Word { layout, count_bits, used_bits, node_bits })
    }

    pub(super) fn if_gene<T>(&self, with: T, without: T) -> T {
        if self.layout.gene_count().is_some() { with } else { without }
    }

    pub(super) fn tick_length_ms(&self) -> u64 {
        self.layout.tick().as_millis() as u64
    }

    /// The first tick that the layout or the word has no room for.
    pub(super) fn end_tick(&self) -> u64 {
        let life_ms = self.layout.expiry_unix_ms() - self.layout.epoch_unix_ms();
        (life_ms / self.tick_length_ms()).min(1 << (63 - self.count_bits))
    }

    /// How many sequences hold a word. Genes that are this far apart share one.
    pub(super) fn state_count(&self) -> u64 {
        let wanted = (IDS_PER_MS * self.tick_length_ms()) >> self.used_bits;
        wanted.next_power_of_two().min(self.layout.gene_count().unwrap_or(1)).min(MAX_STATES)
    }

    /// The sequence for `key`. `%1$L` is an array of all their names, and `%2$L` the first.
    pub(super) fn state(&self) -> String {
        let of_key = format!("(%1$L::regclass[])[(key & {}) + 1]", self.state_count() - 1);
        self.if_gene(of_key, "%2$L".to_owned())
    }

    pub(super) fn present_tick(&self) -> String {
        let epoch_ms = self.layout.epoch_unix_ms();
        let since_epoch = format!("date_part('epoch', clock_timestamp()) * 1000 - {epoch_ms}");
        match self.tick_length_ms() {
            1 => format!("floor({since_epoch})::bigint"),
            length => format!("floor(({since_epoch}) / {length})::bigint"),
        }
    }

    /// Whether `word` is of the present tick, with a count that is in use. It is quicker than a
    /// comparison with `present_tick`, whose `date_part` parses the name of its unit on every call.
    pub(super) fn is_usable(&self) -> String {
        let (count, length) = (self.count_bits, self.tick_length_ms());
        let epoch_ms = self.layout.epoch_unix_ms();
        // A word that no call has set is negative, and its time may be out of `to_timestamp`'s range.
        let unused_bits = i64::MIN | ((1 << count) - (1 << self.used_bits));
        let tick_start = format!("(word >> {count}) * {length} + {epoch_ms}");
        format!(
            "word & ({unused_bits}) = 0 \
             AND date_bin('{length} ms', clock_timestamp(), to_timestamp({epoch_ms} / 1000::float8)) \
             = to_timestamp(({tick_start}) / 1000::float8)"
        )
    }

    /// How far below a tick's first word a state must be for `setval` to be safe.
    pub(super) fn gap(&self) -> u64 {
        1 << (self.count_bits - 2)
    }

    /// The bit that the count of a parked word has. No count that is in use has it.
    pub(super) fn parked_bit(&self) -> u64 {
        1 << (self.count_bits - 1)
    }

    /// A statement that parks `states`: it raises each to the last tick before `checkpoint_ms`, with a
    /// count that is not in use.
    pub(super) fn park(&self, states: &str) -> String {
        let (epoch_ms, length) = (self.layout.epoch_unix_ms(), self.tick_length_ms());
        let (count, end, bit) = (self.count_bits, self.end_tick(), self.parked_bit());
        format!(
            "PERFORM setval(one, parked) FROM unnest({states}::regclass[]) AS one,
          LATERAL (SELECT (least((checkpoint_ms - 1 - {epoch_ms}) / {length}, {end} - 1) << {count}) + {bit}) AS p (parked)
          WHERE checkpoint_ms > {epoch_ms} AND coalesce(pg_sequence_last_value(one) < parked, true);"
        )
    }

    /// Whether `word` is lower than the generator can have left it. A lone state keeps up with the
    /// checkpoint. One of several may lie idle, but not below where it was parked.
    pub(super) fn is_set_back(&self) -> String {
        let (epoch_ms, length) = (self.layout.epoch_unix_ms(), self.tick_length_ms());
        match self.state_count() {
            1 => {
                format!("word >> {} < (checkpoint_ms - {epoch_ms}) / {length} - 1", self.count_bits)
            }
            _ => format!("word < {}", self.parked_bit()),
        }
    }

    /// A statement that begins the tick in the other states too, if this one was busy in the tick
    /// before. That spares each of them a slow call.
    pub(super) fn open_other_states(&self) -> String {
        if self.state_count() == 1 {
            return String::new();
        }
        // This call has itself raised the count twice, so only a count above 2 shows other calls.
        let (count, gap, own, spread) = (self.count_bits, self.gap(), self.state(), self.spread());
        format!(
            "
        IF word > ((tick - 1) << {count}) + 2 THEN
          PERFORM setval(other, (tick << {count}){spread}) FROM unnest(%1$L::regclass[]) AS other
            WHERE other <> {own} AND pg_sequence_last_value(other) + {gap} <= tick << {count};
        END IF;"
        )
    }

    /// What to add to a new tick's word, so that a quiet table's IDs do not all end in zeros. As in the
    /// library, it is under a quarter of the sequence, and nothing after a busy tick.
    pub(super) fn spread(&self) -> String {
        let (count, mask) = (self.count_bits, ((1u64 << self.used_bits) - 1) / 4);
        if mask == 0 || field(self.layout, "sequence").0 != 0 {
            return String::new();
        }
        let half = 1u64 << (self.used_bits - 1);
        format!(
            " + CASE WHEN word < ((tick - 1) << {count}) + {half} THEN hashint8(tick) & {mask} ELSE 0 END"
        )
    }

    /// The ID of a word whose count is in use.
    pub(super) fn id(&self) -> String {
        let (count, time) = (self.count_bits, field(self.layout, "time").0);
        let (sequence, mask) = (field(self.layout, "sequence").0, (1u64 << self.used_bits) - 1);
        let mut terms = vec![match (count == time, sequence) {
            (true, 0) => "word".to_owned(),
            _ => format!("(word >> {count} << {time}) | (word & {mask} << {sequence})"),
        }];
        terms.push(self.node_bits.to_string());
        if let Some(genes) = self.layout.gene_count() {
            terms.push(format!("(key & {} << {})", genes - 1, field(self.layout, "gene").0));
        }
        terms.join(" | ")
    }
}

/// The shift and the width of a field.
fn field(layout: &Layout, name: &str) -> (u32, u32) {
    let mut widths =
        layout.fields().skip_while(|&(other, _)| other != name).map(|(_, width)| width);
    let width = widths.next().unwrap_or(0);
    (widths.sum(), width)
}
