//! Telling IDs that were rounded on their way here from real ones that end in zeros.
//!
//! A spreadsheet keeps 15 digits, and JavaScript prints a double with up to 17. Both pad them with
//! zeros. One such number proves nothing, since 1 real ID in 256 looks the same, so the evidence of
//! several is added up. It is counted in factors of 5: a real ID's low bits may all be 0, and then
//! it ends in a 0 one time in 5, not in 10.

use std::collections::HashSet;

const SPREADSHEET_DIGITS: usize = 15;
const DOUBLE_DIGITS: usize = 17;

/// Every integer below this is a double.
pub(super) const EXACT_BELOW: u64 = 1 << f64::MANTISSA_DIGITS;

/// Below this, JavaScript only clears a low bit or two, and real IDs can all look like that.
const PADDED_FROM: u64 = 4 * EXACT_BELOW;

/// The evidence that is enough anywhere in an input: 5^18 is 4 * 10^12.
const PROOF: u32 = 18;

/// The evidence that is enough if no ID in the input is intact: three IDs from JavaScript, or two
/// from a spreadsheet. It can be less, since chance gets one try in each input, not one in each line.
const PROOF_IF_NONE_IS_INTACT: u32 = 6;

/// An ID with this many low bits that are 0 may be the first of a round time, as those from `range`
/// are. That is enough to make it end in zeros, so they are no evidence.
const ROUND_BITS: u32 = 8;

/// How many values are remembered in order to know a repeat.
const MAX_SEEN: usize = 1024;

/// What a value says about the input.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Look {
    /// It is not a number that is long enough to be rounded.
    Short,
    /// Rounding would have changed it.
    Intact,
    /// Rounding could have made it. At most one real ID in 5^`evidence` looks so.
    Rounded { id: u64, evidence: u32 },
}

impl Look {
    pub(super) fn of(value: &str) -> Look {
        let is_long = value.len() > SPREADSHEET_DIGITS && !value.starts_with(['0', '+']);
        let Some(Ok(id)) = is_long.then(|| value.parse::<u64>()) else { return Look::Short };
        let zeros = value.len() - value.trim_end_matches('0').len();
        let (dropped, double) = (value.len() - SPREADSHEET_DIGITS, id as f64);
        // This spares most values the cost of printing a double.
        let may_be_double = id >= PADDED_FROM && value.len() - zeros <= DOUBLE_DIGITS;
        let evidence = if zeros >= dropped {
            dropped as u32
        } else if !may_be_double || double.to_string() != value {
            return Look::Intact;
        } else if double as u128 == u128::from(id) {
            0
        } else {
            ((double.next_up() - double) as u64).ilog10().max(1)
        };
        Look::Rounded { id, evidence: if id.trailing_zeros() < ROUND_BITS { evidence } else { 0 } }
    }

    pub(super) fn is_rounded(self) -> bool {
        matches!(self, Look::Rounded { .. })
    }
}

/// The evidence so far.
#[derive(Default)]
pub(super) struct Rounding {
    /// Each ID that looks rounded adds its evidence, and each intact one takes 1 away.
    balance: u32,
    /// The IDs that are in the balance. A repeat adds nothing, since a join repeats keys.
    seen: HashSet<u64>,
    /// All evidence, with that of repeats, since rounding makes the IDs of a batch equal.
    total: u32,
    has_seen_intact: bool,
    is_proven: bool,
}

impl Rounding {
    pub(super) fn add(&mut self, look: Look) {
        match look {
            Look::Short => return,
            Look::Intact => {
                (self.balance, self.has_seen_intact) = (self.balance.saturating_sub(1), true);
            }
            Look::Rounded { id, evidence } => {
                self.total = self.total.saturating_add(evidence);
                if !self.is_proven && self.seen.insert(id) {
                    self.balance += evidence;
                }
            }
        }
        self.is_proven |= self.balance >= PROOF;
        if self.balance == 0 || self.seen.len() == MAX_SEEN {
            self.seen.clear();
        }
    }

    /// Whether the values up to `last` must wait for later ones to be judged.
    pub(super) fn is_in_doubt(&self, last: Look) -> bool {
        !self.is_proven && (self.balance > 0 || last.is_rounded())
    }

    /// Judges by what there is, since no more values can be waited for.
    pub(super) fn conclude(&mut self) {
        self.is_proven |= !self.has_seen_intact && self.total >= PROOF_IF_NONE_IS_INTACT;
    }

    pub(super) fn refuses(&self, look: Look) -> bool {
        self.is_proven && look.is_rounded()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_refused(ids: impl Iterator<Item = u64>) -> bool {
        let mut rounding = Rounding::default();
        ids.for_each(|id| rounding.add(Look::of(&id.to_string())));
        rounding.conclude();
        rounding.is_proven
    }

    /// The low bits are random, all 0, or a machine's number that makes zeros as likely as can be.
    #[test]
    fn real_ids_of_any_length_are_not_refused_by_chance() {
        let mut rng = fastrand::Rng::with_seed(1);
        for bits in 51..=64 {
            for (mask, low) in [(0, 0), (0xfff, 0), (0xffff, 4), (0xffff, 8), (0xffff, 16)] {
                let mut id = || rng.u64(1 << (bits - 1)..=u64::MAX >> (64 - bits)) & !mask | low;
                assert!(!is_refused((0..10_000).map(|_| id())), "{bits} bits, ending in {low}");
            }
        }
    }

    #[test]
    fn ids_that_were_padded_with_zeros_are_refused() {
        let mut rng = fastrand::Rng::with_seed(1);
        for bits in 51..=63 {
            let ids = [(); 200].map(|()| rng.u64(1 << (bits - 1)..1 << bits) as f64);
            let printed = ids.map(|id| id.to_string().parse().unwrap());
            let saved = ids.map(|id| format!("{id:.14e}").parse::<f64>().unwrap().to_string());
            assert_eq!(is_refused(printed.into_iter()), bits > 55, "{bits} bits");
            assert!(is_refused(saved.iter().map(|id| id.parse().unwrap())), "{bits} bits");
        }
    }
}
