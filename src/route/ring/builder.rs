//! Checking a ring's members, and placing their points.

use super::{
    Ring,
    points::{Point, Points, position},
};
use crate::{
    error::{Error, Quoted, err},
    route::key,
};

/// A member's share has a standard deviation of 1/sqrt(points), here 1.6%. A member with 10% more
/// than the mean is then over six deviations out. With half as many points, about 1 in 2,000 rings
/// of 100 members would have one.
const DEFAULT_VIRTUAL_NODES: u32 = 4096;

/// 256 MiB, at 16 bytes each.
const MAX_POINTS: u128 = 1 << 24;

/// Fits any host name, and bounds the hashing that a build does.
const MAX_NAME_LEN: usize = 512;

/// Collects the members of a [`Ring`]. Their order makes no difference.
#[derive(Clone, Debug)]
#[must_use]
pub struct RingBuilder {
    virtual_nodes: u32,
    members: Vec<(String, u32)>,
}

impl RingBuilder {
    pub(super) fn new() -> RingBuilder {
        RingBuilder { virtual_nodes: DEFAULT_VIRTUAL_NODES, members: Vec::new() }
    }

    /// How many points a member gets for each unit of weight. The default is 4,096.
    ///
    /// More points balance better, and take 16 bytes each. Changing the number moves keys.
    pub fn virtual_nodes(mut self, per_weight: u32) -> RingBuilder {
        self.virtual_nodes = per_weight;
        self
    }

    /// Adds a member, whose share of the keys is in proportion to `weight`.
    ///
    /// The name decides which keys those are, so choose one that stays the same when the member's
    /// address changes.
    pub fn member(mut self, name: impl Into<String>, weight: u32) -> RingBuilder {
        self.members.push((name.into(), weight));
        self
    }

    /// Places the members.
    ///
    /// # Errors
    ///
    /// If there is no member; if a name is empty, longer than 512 bytes or given twice; if a weight
    /// or `virtual_nodes` is 0; or if the ring would have more than 16,777,216 points.
    pub fn build(mut self) -> Result<Ring, Error> {
        // Indexes then follow the names, which settles ties between points the same way everywhere.
        self.members.sort_unstable();
        self.check_members()?;
        let mut points = Vec::with_capacity(self.count_points()?);
        for (member, (name, weight)) in (0..).zip(&self.members) {
            let mut label = [name.as_bytes(), &[0; 4]].concat();
            points.extend((0..weight * self.virtual_nodes).map(|number| {
                label[name.len()..].copy_from_slice(&number.to_le_bytes());
                Point::new(position(key(&label)), member)
            }));
        }
        let points = Points::new(points, self.members.len());
        Ok(Ring { names: self.members.into_iter().map(|(name, _)| name.into()).collect(), points })
    }

    fn check_members(&self) -> Result<(), Error> {
        if self.members.is_empty() {
            return Err(err!(InvalidConfig, "the ring is empty: it needs at least one member"));
        }
        for (name, weight) in &self.members {
            let member = Quoted(name);
            if name.is_empty() || name.len() > MAX_NAME_LEN {
                return Err(err!(
                    InvalidConfig,
                    "ring member {member} needs a name of 1 to {MAX_NAME_LEN} bytes"
                ));
            }
            if *weight == 0 {
                return Err(err!(
                    InvalidConfig,
                    "ring member {member} has weight 0: give it at least 1, or leave it out"
                ));
            }
        }
        match self.members.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            Some(pair) => Err(err!(InvalidConfig, "duplicate ring member {}", Quoted(&pair[0].0))),
            None => Ok(()),
        }
    }

    fn count_points(&self) -> Result<usize, Error> {
        let weight: u128 = self.members.iter().map(|&(_, weight)| u128::from(weight)).sum();
        let per_weight = self.virtual_nodes;
        match weight * u128::from(per_weight) {
            0 => Err(err!(InvalidConfig, "a ring cannot have 0 virtual nodes: the least is 1")),
            points @ ..=MAX_POINTS => Ok(points as usize),
            points => Err(err!(
                InvalidConfig,
                "a total weight of {weight} at {per_weight} virtual nodes is {points} points: \
                 the limit is {MAX_POINTS}; use smaller weights or fewer virtual nodes"
            )),
        }
    }
}
