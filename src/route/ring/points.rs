//! The points of a ring, and finding the one that follows a position.

/// How many positions a ring has. A count of them is exact as an `f64`, and so is a share.
pub(super) const POSITIONS: u64 = 1 << 32;

/// Points that a lookup compares at once. With one point per bucket on average, fewer than one
/// lookup in 200 has to go on, so the processor predicts the only branch.
const WINDOW: usize = 4;

/// The position of a key's or a point's hash.
#[inline]
pub(super) fn position(hash: u64) -> u32 {
    (hash >> 32) as u32
}

/// The position in the high 32 bits and the member's index in the low 32, so that points sort by
/// position and then by member.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Point(u64);

impl Point {
    #[inline]
    pub(super) fn new(position: u32, member: u32) -> Point {
        Point(u64::from(position) << 32 | u64::from(member))
    }

    #[inline]
    fn position(self) -> u32 {
        (self.0 >> 32) as u32
    }

    #[inline]
    fn member(self) -> usize {
        self.0 as u32 as usize
    }
}

#[derive(Clone)]
pub(super) struct Points {
    /// The points in order, followed by `WINDOW` extra points at the highest position, which belong
    /// to the first point's member. They end every search, and make a key past the last point wrap
    /// round to the first.
    sorted: Box<[Point]>,
    /// The ring is cut into equal buckets, as many as there are points. For each bucket, this is
    /// the number of points before it.
    buckets: Box<[u32]>,
    /// For each point, how many steps back its member's previous point is. A walk can tell from it
    /// whether it has met a member, without keeping a set.
    gaps: Box<[u32]>,
}

impl Points {
    /// There must be at least one point, and each must belong to one of `members`.
    pub(super) fn new(mut points: Vec<Point>, members: usize) -> Points {
        points.sort_unstable();
        let len = points.len();

        let mut buckets = Vec::with_capacity(len);
        for (index, point) in (0..).zip(&points) {
            buckets.resize(bucket(point.position(), len) + 1, index);
        }
        buckets.resize(len, len as u32);

        // The first lap finds each member's last point, which comes before its first.
        let (mut gaps, mut previous) = (vec![0; len], vec![0; members]);
        for lap in [0, len] {
            for (index, point) in points.iter().enumerate() {
                let step = (lap + index) as u32;
                gaps[index] = step - std::mem::replace(&mut previous[point.member()], step);
            }
        }

        points.reserve_exact(WINDOW);
        points.extend([Point::new(u32::MAX, points[0].member() as u32); WINDOW]);
        Points { sorted: points.into(), buckets: buckets.into(), gaps: gaps.into() }
    }

    pub(super) fn len(&self) -> usize {
        self.gaps.len()
    }

    /// The member of the first point at or after `position`.
    #[inline]
    pub(super) fn owner(&self, position: u32) -> usize {
        self.sorted[self.find(position)].member()
    }

    /// Each member once, in the order of their first points at or after `position`.
    pub(super) fn owners(&self, position: u32) -> impl Iterator<Item = usize> {
        let first = self.find(position);
        let lap = (first..self.len()).chain(0..first).zip(0..);
        lap.filter(|&(index, steps)| self.gaps[index] > steps)
            .map(|(index, _)| self.sorted[index].member())
    }

    /// The ring cut at its points, from position 0 up: where each arc ends, exclusively, and whose
    /// it is. The last one ends at [`POSITIONS`]. An arc may be empty.
    pub(super) fn arcs(&self) -> impl Iterator<Item = (u64, usize)> {
        let points = self.sorted[..=self.len()].iter();
        points.map(|point| (u64::from(point.position()) + 1, point.member()))
    }

    #[inline]
    fn find(&self, position: u32) -> usize {
        let lowest = Point::new(position, 0);
        let mut index = self.buckets[bucket(position, self.buckets.len())] as usize;
        loop {
            let window = &self.sorted[index..index + WINDOW];
            let before: usize = window.iter().map(|&point| usize::from(point < lowest)).sum();
            index += before;
            if before < WINDOW {
                return index;
            }
        }
    }
}

#[inline]
fn bucket(position: u32, buckets: usize) -> usize {
    ((u64::from(position) * buckets as u64) >> 32) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Hashes hardly ever tie, crowd one bucket or hit the ends, so these points are chosen to do
    /// all three.
    #[test]
    fn ties_crowds_and_the_ends_agree_with_a_plain_scan() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut crowded = || [0, 1 << 31, u32::MAX - 7][rng.usize(..3)] + rng.u32(..8);
        for len in (1..40).cycle().take(400) {
            let mut plain: Vec<_> = (0..len).map(|n| Point::new(crowded(), n % 5)).collect();
            let points = Points::new(plain.clone(), 5);
            plain.sort();
            for position in (0..20).map(|_| crowded()) {
                let (before, after): (Vec<Point>, Vec<Point>) =
                    plain.iter().partition(|point| point.position() < position);
                let mut owners = vec![];
                for point in after.iter().chain(&before) {
                    if !owners.contains(&point.member()) {
                        owners.push(point.member());
                    }
                }
                assert_eq!(points.owner(position), owners[0]);
                assert_eq!(points.owners(position).collect::<Vec<_>>(), owners);
                let arc = points.arcs().find(|&(end, _)| u64::from(position) < end);
                assert_eq!(arc.map(|(_, member)| member), Some(owners[0]));
            }
        }
    }
}
