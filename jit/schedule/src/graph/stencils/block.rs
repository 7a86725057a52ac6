//! The block of cells that one thread keeps in registers, and what it exchanges with its neighbours.

use super::cuboid::{Cuboid, Point};
use super::model::{Stencil, Tap, Version};
use std::array::from_fn;
use std::collections::BTreeSet;
use std::ops::Range;

/// A thread's cells.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Block {
    pub size: Point,
    /// For each axis, whether every block starts at a multiple of its size. Few of its cells can then be on a border.
    pub is_aligned: [bool; 3],
}

/// Updates that need only one barrier, which comes before them.
pub(super) struct Phase {
    pub updates: Range<usize>,
    /// The cells that they read from other threads, each with the way to that thread.
    pub fetched: BTreeSet<(Version, Point, Point)>,
}

impl Phase {
    /// The cells that each thread gives to others.
    pub fn published(&self) -> BTreeSet<(Version, Point)> {
        self.fetched.iter().map(|&(version, cell, _)| (version, cell)).collect()
    }
}

impl Block {
    pub fn new(stencil: &Stencil, size: Point) -> Block {
        Block { size, is_aligned: from_fn(|axis| !stencil.wraps[axis] || stencil.extents[axis] % size[axis] == 0) }
    }

    pub fn cells(&self) -> impl Iterator<Item = Point> + use<> {
        Cuboid::of(self.size).points()
    }

    /// Whether this cell of some block is among `cells`.
    pub fn may_lie_in(&self, cell: Point, cells: &Cuboid) -> bool {
        (0..3).all(|axis| {
            let (first, last) = blocks_between(self.size[axis], cell[axis], cells.low[axis], cells.high[axis]);
            !self.is_aligned[axis] || first <= last
        })
    }

    /// The cell that `tap` reads for `cell`, and the way to the thread that has it.
    pub fn target(&self, cell: Point, tap: &Tap) -> (Point, Point) {
        let place: Point = from_fn(|axis| cell[axis] + tap.offset[axis]);
        (
            from_fn(|axis| place[axis].rem_euclid(self.size[axis])),
            from_fn(|axis| place[axis].div_euclid(self.size[axis])),
        )
    }

    /// The phases of a step.
    pub fn phases(&self, stencil: &Stencil) -> Vec<Phase> {
        let mut phases = vec![Phase { updates: 0..0, fetched: BTreeSet::new() }];
        for (number, update) in stencil.updates.iter().enumerate() {
            let mut fetched = BTreeSet::new();
            for (cells, tap) in update.taps() {
                let targets = self.cells().filter(|&cell| self.may_lie_in(cell, cells)).map(|it| self.target(it, tap));
                fetched.extend(targets.filter(|(_, way)| *way != [0; 3]).map(|(cell, way)| (tap.version, cell, way)));
            }
            let last = phases.last_mut().expect("there is a first phase");
            if fetched.iter().all(|&(version, ..)| version < stencil.made_by(last.updates.start)) {
                last.updates.end += 1;
                last.fetched.append(&mut fetched);
            } else {
                phases.push(Phase { updates: number..number + 1, fetched });
            }
        }
        phases
    }
}

/// The first and the last aligned block of this `size` whose `cell` lies between `low` and `high`.
pub(super) fn blocks_between(size: i64, cell: i64, low: i64, high: i64) -> (i64, i64) {
    ((low - cell + size - 1).div_euclid(size), (high - cell).div_euclid(size))
}
