//! What a pool stores, and its text. `docs/protocols.md` describes the format.

use std::fmt::{self, Display};

use crate::layout::Layout;

pub(crate) const PREFIX: &str = "tickflake 1 ";

pub(crate) const HEAD_KEY: &str = "head";

/// The longest name that DNS allows, which also keeps a value within a backend's limit.
const MAX_HOST_LEN: usize = 253;

pub(crate) fn node_key(node: u64) -> String {
    format!("node-{node}")
}

/// `None` for any other key, which a later release may have added.
pub(super) fn node_of(key: &str) -> Option<u64> {
    key.strip_prefix("node-")?.parse().ok()
}

/// A read of the whole pool has this key if the store itself issues IDs on `node`. Its value is the
/// layout.
#[cfg(feature = "postgres")]
pub(crate) fn reserved_key(node: impl Display) -> String {
    format!("reserved-{node}")
}

pub(super) fn reserved_node_of(key: &str) -> Option<u64> {
    key.strip_prefix("reserved-")?.parse().ok()
}

/// What holds for a whole pool.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Head {
    /// Random, and new after every loss. A slot of another generation counts as absent.
    pub(super) generation: u128,
    /// A hash of the store's identity when the generation began.
    pub(super) identity: u128,
    pub(super) ttl_ms: u64,
    /// Every lease of an earlier generation has ended by this time. `None` until that is known.
    pub(super) floor_ms: Option<u64>,
    pub(super) granted: Granted,
    pub(super) layout: Layout,
}

/// The nodes that a generation may have granted. It is kept only where keys can vanish.
///
/// Nodes that are 1,024 apart share a bit, so a node may be listed needlessly.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Granted([u128; 8]);

impl Granted {
    pub(super) const BITS: u64 = 1024;

    pub(super) fn may_have(&self, node: u64) -> bool {
        self.with(node) == *self
    }

    pub(super) fn covers(&self, other: &Granted) -> bool {
        self.0.iter().zip(other.0).all(|(ours, theirs)| theirs & !ours == 0)
    }

    pub(super) fn with(mut self, node: u64) -> Granted {
        self.0[(node / 128 % 8) as usize] |= 1 << (node % 128);
        self
    }
}

/// What is stored under a node's key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Slot {
    Record(Record),
    /// It stands in for a record that may have vanished, and which has ended by the floor.
    Vacancy {
        generation: u128,
        floor_ms: Option<u64>,
    },
}

/// A node's latest lease.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Record {
    pub(super) generation: u128,
    pub(super) start_ms: u64,
    pub(super) end_ms: u64,
    /// `None` once the lease is released.
    pub(super) owner: Option<Owner>,
}

/// A generator. Only the token matters to the rules; the rest is for a pool's status.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Owner {
    pub(super) token: u128,
    pub(super) clock_skew_ms: i64,
    pub(super) pid: u32,
    pub(super) host: String,
}

/// The value to store. The random `write` makes it differ from every other.
pub(super) fn value(body: &impl Display, write: u128) -> String {
    format!("{PREFIX}{body} write={write:x}")
}

/// What was given to [`value`].
pub(super) fn body(value: &str) -> Option<&str> {
    Some(value.strip_prefix(PREFIX)?.rsplit_once(" write=")?.0)
}

impl Display for Head {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Head { generation, identity, ttl_ms, floor_ms, granted, layout } = self;
        let (floor, granted) = (or_dash(*floor_ms), granted.0.map(|bits| format!("{bits:x}")));
        write!(f, "generation={generation:x} identity={identity:x} ttl={ttl_ms} floor={floor}")?;
        write!(f, " granted={} layout={layout}", granted.join(","))
    }
}

impl Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Slot::Vacancy { generation, floor_ms } => {
                write!(f, "generation={generation:x} floor={}", or_dash(*floor_ms))
            }
            Slot::Record(Record { generation, start_ms, end_ms, owner }) => {
                write!(f, "generation={generation:x} start={start_ms} end={end_ms}")?;
                let Some(Owner { token, clock_skew_ms, pid, host }) = owner else { return Ok(()) };
                let shown = |c: char| if c.is_ascii_graphic() { c } else { '?' };
                let host: String = host.chars().take(MAX_HOST_LEN).map(shown).collect();
                write!(f, " owner={token:x} skew={clock_skew_ms} pid={pid} host={host}")
            }
        }
    }
}

impl Head {
    pub(super) fn parse(value: &str) -> Option<Head> {
        let mut fields = Fields::of(value)?;
        let head = Head {
            generation: hex(fields.take("generation")?)?,
            identity: hex(fields.take("identity")?)?,
            ttl_ms: time(fields.take("ttl")?)?,
            floor_ms: floor(fields.take("floor")?)?,
            granted: {
                let words = fields.take("granted")?.split(',').map(hex);
                Granted(words.collect::<Option<Vec<_>>>()?.try_into().ok()?)
            },
            layout: fields.take("layout")?.parse().ok()?,
        };
        fields.finish(head)
    }
}

impl Slot {
    pub(super) fn parse(value: &str) -> Option<Slot> {
        let mut fields = Fields::of(value)?;
        let generation = hex(fields.take("generation")?)?;
        if let Some(text) = fields.take("floor") {
            return fields.finish(Slot::Vacancy { generation, floor_ms: floor(text)? });
        }
        let (start_ms, end_ms) = (time(fields.take("start")?)?, time(fields.take("end")?)?);
        let owner = match fields.take("owner") {
            Some(token) => Some(Owner {
                token: hex(token)?,
                clock_skew_ms: fields.take("skew")?.parse().ok()?,
                pid: fields.take("pid")?.parse().ok()?,
                host: fields.take("host")?.to_owned(),
            }),
            None => None,
        };
        fields.finish(Slot::Record(Record { generation, start_ms, end_ms, owner }))
    }

    pub(super) fn generation(&self) -> u128 {
        match self {
            Slot::Record(Record { generation, .. }) | Slot::Vacancy { generation, .. } => {
                *generation
            }
        }
    }
}

/// The `name=value` words of a value that are still to be read.
struct Fields<'a>(&'a str);

impl<'a> Fields<'a> {
    fn of(value: &'a str) -> Option<Fields<'a>> {
        value.strip_prefix(PREFIX).map(Fields)
    }

    /// The next word's value, if it has this name.
    fn take(&mut self, name: &str) -> Option<&'a str> {
        let (value, rest) = self.0.strip_prefix(name)?.strip_prefix('=')?.split_once(' ')?;
        self.0 = rest;
        Some(value)
    }

    /// The last word shows that the value was not cut short.
    fn finish<T>(self, parsed: T) -> Option<T> {
        hex(self.0.strip_prefix("write=")?).map(|_| parsed)
    }
}

fn hex(text: &str) -> Option<u128> {
    u128::from_str_radix(text, 16).ok()
}

/// No time is so late that adding another to it overflows.
pub(super) const MAX_TIME_MS: u64 = 1 << 62;

fn time(text: &str) -> Option<u64> {
    text.parse().ok().filter(|&ms| ms <= MAX_TIME_MS)
}

fn floor(text: &str) -> Option<Option<u64>> {
    if text == "-" { Some(None) } else { time(text).map(Some) }
}

fn or_dash(floor_ms: Option<u64>) -> String {
    floor_ms.map_or("-".to_owned(), |ms| ms.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The values in the manual's section on the format.
    fn documented() -> Vec<&'static str> {
        let manual = include_str!("../../../docs/protocols.md");
        let values = manual.lines().filter(|line| line.starts_with(PREFIX));
        values.filter(|line| line.contains(" generation=")).collect()
    }

    fn head() -> Head {
        let (floor_ms, granted) = (Some(1_800_000_000_000), Granted::default().with(7).with(1152));
        let layout = Layout::TWITTER;
        Head { generation: 0x5e1f, identity: 0xc0de, ttl_ms: 15_000, floor_ms, granted, layout }
    }

    fn held_by(host: &str) -> Record {
        let owner = Some(Owner { token: 0xabc, clock_skew_ms: -3, pid: 42, host: host.to_owned() });
        Record { generation: 0x5e1f, start_ms: 1_800_000_000_000, end_ms: 1_800_000_075_000, owner }
    }

    #[test]
    fn format_1_is_written_and_read_as_documented() {
        let slots = [
            Slot::Record(held_by("web-1")),
            Slot::Record(Record { end_ms: 1_800_000_061_234, owner: None, ..held_by("") }),
            Slot::Vacancy { generation: 0x5e1f, floor_ms: None },
        ];
        let documented = documented();
        assert_eq!(documented.len(), 1 + slots.len());
        assert_eq!(value(&head(), 0xf0), documented[0]);
        assert_eq!(Head::parse(documented[0]), Some(head()));
        for ((slot, text), write) in slots.into_iter().zip(&documented[1..]).zip(0xf1..) {
            assert_eq!(value(&slot, write), *text);
            assert_eq!(Slot::parse(text), Some(slot));
        }
    }

    #[test]
    fn a_value_that_is_cut_short_or_of_a_later_format_is_not_read() {
        let is_read = |text: &str| Head::parse(text).is_some() || Slot::parse(text).is_some();
        for text in documented() {
            let last_field = text.rfind('=').unwrap();
            assert!((0..=last_field).all(|len| !is_read(&text[..len])), "{text}");
            assert!(is_read(text) && !is_read(&text.replace("tickflake 1", "tickflake 2")));
        }
    }

    #[test]
    fn the_longest_values_are_within_a_backends_limit() {
        let fields = ('a'..='f').map(|letter| format!("{}:1,", letter.to_string().repeat(24)));
        let spec = format!("time:41,{}sequence:12,epoch=1288834974657", String::from_iter(fields));
        let (generation, identity, layout) = (u128::MAX, u128::MAX, spec.parse().unwrap());
        let head = Head { generation, identity, granted: Granted([!0; 8]), layout, ..head() };
        let record = Slot::Record(held_by(&"é \n".repeat(500)));
        for text in [value(&head, u128::MAX), value(&record, u128::MAX)] {
            assert!(text.len() <= 1024 && text.bytes().all(|byte| (b' '..=b'~').contains(&byte)));
        }
        assert!(Slot::parse(&value(&record, 1)).is_some());
    }
}
