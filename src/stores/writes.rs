//! Telling a member's own records from those of its *twin*.
//!
//! A twin is a second copy of a running member, restored from a memory snapshot. It has the same
//! token, so the token cannot tell the two apart. But each write carries fresh random bits from the
//! operating system, and a member remembers which writes were its own.

use std::collections::BTreeMap;

/// How many of a node's writes are remembered through an outage.
const REMEMBERED: usize = 32;

/// For each node, the writes that its record may show: the last that is known to have landed, and
/// any since then that got no answer.
#[derive(Clone, Debug, Default)]
pub(super) struct Writes(BTreeMap<u64, Vec<String>>);

impl Writes {
    /// Call it before the write is sent, since no answer may come.
    pub(super) fn sending(&mut self, node: u64, write: &str) {
        let writes = self.0.entry(node).or_default();
        if writes.len() == REMEMBERED {
            // Those from the start and the end of an outage are the likeliest to have landed.
            // Forgetting one that did only makes the member claim a node again.
            writes.remove(REMEMBERED / 2);
        }
        writes.push(write.to_owned());
    }

    /// The answer to the node's latest write has come.
    pub(super) fn answered(&mut self, node: u64, has_landed: bool) {
        let Some(writes) = self.0.get_mut(&node) else { return };
        let latest = writes.pop();
        if has_landed {
            *writes = Vec::from_iter(latest);
        } else if writes.is_empty() {
            self.forget(node);
        }
    }

    pub(super) fn of(&self, node: u64) -> &[String] {
        self.0.get(&node).map_or(&[], Vec::as_slice)
    }

    /// The nodes whose records may be this member's.
    #[cfg(feature = "backend")]
    pub(super) fn nodes(&self) -> impl Iterator<Item = u64> {
        self.0.keys().copied()
    }

    pub(super) fn forget(&mut self, node: u64) {
        self.0.remove(&node);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_outage_keeps_its_first_and_last_writes_until_one_is_answered() {
        let mut writes = Writes::default();
        (0..1_000).for_each(|write| writes.sending(7, &write.to_string()));
        writes.answered(7, false);
        let kept = writes.of(7);
        assert_eq!((kept.len(), &*kept[0], &*kept[1], &*kept[30]), (31, "0", "1", "998"));

        writes.sending(7, "last");
        writes.answered(7, true);
        assert_eq!(writes.of(7), ["last"]);
    }
}
