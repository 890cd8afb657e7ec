//! Which keys move when one router replaces another.

/// Which keys change their place between two routers. `T` is a [`Shard`](super::Shard), or the
/// name of a ring's member.
///
/// Shares are fractions of all keys, from 0 to 1. They are counted, not sampled, and rounded only
/// to fit an `f64`. The share of rows that moves is the same only if the rows are spread evenly
/// over the keys.
///
/// ```
/// use tickflake::route::Modulo;
///
/// let plan = Modulo::new(1, 2)?.plan(&Modulo::new(2, 2)?)?;
/// assert_eq!(plan.moved(), 0.5);
///
/// let first = plan.moves()[0];
/// assert_eq!(format!("{} to {}", first.from(), first.to()), "db0.table0 to db1.table0");
/// assert_eq!(first.share(), 0.25);
/// # Ok::<(), tickflake::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Plan<T> {
    moves: Vec<Move<T>>,
    moved: f64,
}

impl<T> Plan<T> {
    /// Takes every pair of old and new place once, with the number of keys that it has.
    pub(super) fn new(pairs: impl Iterator<Item = (T, T, u64)>) -> Plan<T>
    where
        T: Copy + Ord,
    {
        let (mut moves, mut moved, mut all) = (Vec::new(), 0, 0);
        for (from, to, keys) in pairs {
            all += keys;
            if from != to && keys > 0 {
                moved += keys;
                moves.push(Move { from, to, share: keys as f64 });
            }
        }
        for step in &mut moves {
            step.share /= all as f64;
        }
        moves.sort_unstable_by_key(|step| (step.from, step.to));
        Plan { moves, moved: moved as f64 / all as f64 }
    }

    /// Each pair of places that keys move between, sorted by source and then by destination.
    pub fn moves(&self) -> &[Move<T>] {
        &self.moves
    }

    /// The share of all keys that move.
    pub fn moved(&self) -> f64 {
        self.moved
    }
}

/// The keys that go from one place to another in a [`Plan`].
///
/// To carry it out, read the rows in `from`, and move those that the new router sends to `to`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Move<T> {
    from: T,
    to: T,
    share: f64,
}

impl<T: Copy> Move<T> {
    /// Where the old router puts these keys.
    pub fn from(&self) -> T {
        self.from
    }

    /// Where the new router puts them.
    pub fn to(&self) -> T {
        self.to
    }

    /// Their share of all keys, not of the source's.
    pub fn share(&self) -> f64 {
        self.share
    }
}
