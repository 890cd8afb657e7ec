//! Consistent hashing.

use std::{collections::HashMap, fmt};

use super::{Plan, hash_number};

mod builder;
mod points;

pub use builder::RingBuilder;
use points::{POSITIONS, Points, position};

/// A consistent-hash ring: named members that can come and go one at a time.
///
/// A new member takes keys from all the others, and no other key moves. The keys of a member that
/// leaves are spread over all the rest. A lookup takes constant time.
///
/// ```
/// use tickflake::route::{self, Ring};
///
/// let members = Ring::builder().member("db0", 1).member("db1", 2);
/// let ring = members.clone().build()?;
/// let home: &str = ring.route(route::key(b"user:189"));
///
/// let grown = members.member("db2", 1).build()?;
/// assert!([home, "db2"].contains(&grown.route(route::key(b"user:189"))));
/// # Ok::<(), tickflake::Error>(())
/// ```
///
/// A key's member is the same in every release. `docs/protocols.md` gives the rule, with vectors to
/// check a port against.
///
/// # Size
///
/// A point takes 16 bytes, so by default a member takes 64 KiB for each unit of weight. A ring has
/// at most 16,777,216 points. `clone` copies them all: share a ring by reference or in an `Arc`.
#[derive(Clone)]
pub struct Ring {
    names: Box<[Box<str>]>,
    points: Points,
}

impl Ring {
    /// Starts a ring with no members.
    pub fn builder() -> RingBuilder {
        RingBuilder::new()
    }

    /// The member that holds `key`. The ring hashes it, so counters and IDs spread evenly.
    #[inline]
    pub fn route(&self, key: u64) -> &str {
        &self.names[self.points.owner(position(hash_number(key)))]
    }

    /// Every member once, in the order of their points after `key`. To keep `n` copies of a row,
    /// take the first `n`.
    ///
    /// The first is [`route`](Ring::route)'s answer, and each of the others is where the key would
    /// go if those before it left.
    ///
    /// ```
    /// use tickflake::route::Ring;
    ///
    /// let ring = Ring::builder().member("a", 1).member("b", 1).member("c", 1).build()?;
    /// let copies: Vec<&str> = ring.replicas(189).take(2).collect();
    /// assert_eq!(copies[0], ring.route(189));
    /// assert_ne!(copies[0], copies[1]);
    /// # Ok::<(), tickflake::Error>(())
    /// ```
    pub fn replicas(&self, key: u64) -> impl Iterator<Item = &str> {
        // Stop once every member has been found. Otherwise the walk would go on round the whole
        // ring.
        let owners = self.points.owners(position(hash_number(key))).take(self.names.len());
        owners.map(|member| &*self.names[member])
    }

    /// Each member and its exact share of all keys, from 0 to 1, in the order of their names.
    pub fn shares(&self) -> impl ExactSizeIterator<Item = (&str, f64)> {
        let (mut held, mut start) = (vec![0; self.names.len()], 0);
        for (end, member) in self.points.arcs() {
            held[member] += end - start;
            start = end;
        }
        self.names.iter().zip(held).map(|(name, held)| (&**name, held as f64 / POSITIONS as f64))
    }

    /// What moves when `new` replaces this ring.
    ///
    /// ```
    /// use tickflake::route::Ring;
    ///
    /// let members = Ring::builder().member("a", 1).member("b", 1).member("c", 1);
    /// let (ring, grown) = (members.clone().build()?, members.member("d", 1).build()?);
    /// let plan = ring.plan(&grown);
    /// assert!(plan.moves().iter().all(|step| step.to() == "d"));
    /// assert!((plan.moved() - 0.25).abs() < 0.01);
    /// # Ok::<(), tickflake::Error>(())
    /// ```
    pub fn plan<'a>(&'a self, new: &'a Ring) -> Plan<&'a str> {
        let (mut old_arcs, mut new_arcs) =
            (self.points.arcs().peekable(), new.points.arcs().peekable());
        let (mut pairs, mut start) = (HashMap::new(), 0);
        while let (Some(&(old_end, from)), Some(&(new_end, to))) =
            (old_arcs.peek(), new_arcs.peek())
        {
            let end = old_end.min(new_end);
            *pairs.entry((from, to)).or_insert(0) += end - start;
            start = end;
            old_arcs.next_if(|_| old_end == end);
            new_arcs.next_if(|_| new_end == end);
        }
        let name =
            |((from, to), keys): ((usize, usize), u64)| (&*self.names[from], &*new.names[to], keys);
        Plan::new(pairs.into_iter().map(name))
    }
}

impl fmt::Debug for Ring {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ring")
            .field("members", &self.names)
            .field("points", &self.points.len())
            .finish()
    }
}
