//! Boxes of cells. Every grid has three axes, of which the last is the one along which memory runs.

use std::array::from_fn;

pub(super) type Point = [i64; 3];

/// The cells from `low` to `high`, both included. It is never empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Cuboid {
    pub low: Point,
    pub high: Point,
}

impl Cuboid {
    pub fn of(extents: Point) -> Cuboid {
        Cuboid { low: [0; 3], high: extents.map(|extent| extent - 1) }
    }

    pub fn volume(&self) -> i64 {
        (0..3).map(|axis| self.high[axis] - self.low[axis] + 1).product()
    }

    pub fn is_flat(&self, axis: usize) -> bool {
        self.low[axis] == self.high[axis]
    }

    /// Its cells, in the order of memory.
    pub fn points(self) -> impl Iterator<Item = Point> {
        let along = move |axis: usize| self.low[axis]..=self.high[axis];
        along(0).flat_map(move |z| along(1).flat_map(move |y| along(2).map(move |x| [z, y, x])))
    }

    pub fn shifted(&self, offset: Point) -> Cuboid {
        let shift = |corner: Point| from_fn(|axis| corner[axis] + offset[axis]);
        Cuboid { low: shift(self.low), high: shift(self.high) }
    }

    pub fn meets(&self, other: &Cuboid) -> bool {
        (0..3).all(|axis| self.low[axis] <= other.high[axis] && other.low[axis] <= self.high[axis])
    }

    /// The cells before `at` along `axis`, and the others.
    pub fn split(&self, axis: usize, at: i64) -> [Cuboid; 2] {
        let mut halves = [*self; 2];
        (halves[0].high[axis], halves[1].low[axis]) = (at - 1, at);
        halves
    }

    /// Whether each of its cells is in one of `others`.
    pub fn is_covered_by(&self, others: &[Cuboid]) -> bool {
        let Some(other) = others.iter().find(|other| other.meets(self)) else { return false };
        let cuts = (0..3).flat_map(|axis| [(axis, other.low[axis]), (axis, other.high[axis] + 1)]);
        let cut = cuts.into_iter().find(|&(axis, at)| self.low[axis] < at && at <= self.high[axis]);
        cut.is_none_or(|(axis, at)| self.split(axis, at).iter().all(|half| half.is_covered_by(others)))
    }

    /// The box that two disjoint ones make together, if they make one.
    fn joined(&self, other: &Cuboid) -> Option<Cuboid> {
        let hull = Cuboid {
            low: from_fn(|axis| self.low[axis].min(other.low[axis])),
            high: from_fn(|axis| self.high[axis].max(other.high[axis])),
        };
        (hull.volume() == self.volume() + other.volume()).then_some(hull)
    }
}

/// Joins disjoint boxes that have the same label, where they make a box. The largest comes first.
pub(super) fn join<T: PartialEq>(labelled: impl IntoIterator<Item = (Cuboid, T)>) -> Vec<(Cuboid, T)> {
    let mut joined: Vec<(Cuboid, T)> = Vec::new();
    for (mut cuboid, label) in labelled {
        let partner = |joined: &[(Cuboid, T)], cuboid: Cuboid| {
            let mut alike = joined.iter().enumerate().filter(|(_, other)| other.1 == label);
            alike.find_map(|(position, other)| Some((position, other.0.joined(&cuboid)?)))
        };
        while let Some((position, both)) = partner(&joined, cuboid) {
            joined.swap_remove(position);
            cuboid = both;
        }
        joined.push((cuboid, label));
    }
    joined.sort_by_key(|(cuboid, _)| -cuboid.volume());
    joined
}
