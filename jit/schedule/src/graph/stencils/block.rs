//! The block of cells that one thread keeps in registers, and what it exchanges with its neighbours.

use super::cuboid::{Cuboid, Point};
use super::model::{Stencil, Tap};
use std::array::from_fn;

/// A thread's cells.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Block {
    pub size: Point,
    /// For each axis, whether every block starts at a multiple of its size. Few of its cells can then be on a border.
    pub is_aligned: [bool; 3],
    /// The axis along which the block, one layer thick, moves through the grid. With none it stays where it is.
    pub stream: Option<usize>,
}

impl Block {
    pub fn new(stencil: &Stencil, size: Point, stream: Option<usize>) -> Block {
        Block {
            size,
            stream,
            is_aligned: from_fn(|axis| !stencil.wraps[axis] || stencil.extents[axis] % size[axis] == 0),
        }
    }

    /// Its cells, as they were this many layers ago.
    pub fn cells(&self, lag: i64) -> impl Iterator<Item = Point> + use<> {
        Cuboid::of(self.size).shifted(from_fn(|axis| if self.stream == Some(axis) { -lag } else { 0 })).points()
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
        let way: Point =
            from_fn(|axis| if self.stream == Some(axis) { 0 } else { place[axis].div_euclid(self.size[axis]) });
        (from_fn(|axis| place[axis] - way[axis] * self.size[axis]), way)
    }
}

/// The first and the last aligned block of this `size` whose `cell` lies between `low` and `high`.
pub(super) fn blocks_between(size: i64, cell: i64, low: i64, high: i64) -> (i64, i64) {
    ((low - cell + size - 1).div_euclid(size), (high - cell).div_euclid(size))
}
