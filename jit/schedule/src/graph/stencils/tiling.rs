//! How overlapping tiles cover the grid, and where a thread's cells are.

use super::block::{Block, blocks_between};
use super::cuboid::{Cuboid, Point};
use super::model::{Halo, Stencil};
use crate::graph::flatten::all;
use std::array::from_fn;
use updraft_analysis::Context;
use updraft_ir::{BinaryOp, CompareOp, For, Region, Type, Value};

/// A group of threads for each tile.
#[derive(Clone, Copy)]
pub(super) struct Tiling {
    pub block: Block,
    pub threads: Point,
    /// The most iterations of the time loop that one launch takes.
    pub steps: i64,
    pub tiles: Point,
    /// The cells from one tile to the next, a multiple of the block's size.
    strides: Point,
    /// The cells that come before those that a tile stores.
    margins: Point,
}

impl Tiling {
    /// A tiling, if its tiles are larger than their halo. If they stream, each goes through the whole grid.
    pub fn new(stencil: &Stencil, block: Block, threads: Point, steps: i64, halo: &Halo) -> Option<Tiling> {
        let mut tiling = Tiling { block, threads, steps, tiles: [1; 3], strides: [0; 3], margins: [0; 3] };
        for axis in 0..3 {
            let (extent, wraps, side) = (stencil.extents[axis], stencil.wraps[axis], block.size[axis]);
            let (size, [low, high]) = (side * threads[axis], halo[axis]);
            if block.stream == Some(axis) {
                (low + high < extent).then_some(())?;
                (tiling.strides[axis], tiling.margins[axis]) = (extent, low);
                continue;
            }
            if !wraps && size >= extent {
                continue;
            }
            // Whole blocks are stored along a row, so that their stores can be wide.
            let margin = if wraps || axis == 2 { div_ceil(low, side) * side } else { low };
            let stride = (size - margin - high).div_euclid(side) * side;
            (stride > 0 && low + high < extent).then_some(())?;
            tiling.tiles[axis] = if wraps { div_ceil(extent, stride) } else { div_ceil(extent - size, stride) + 1 };
            (tiling.strides[axis], tiling.margins[axis]) = (stride, margin);
        }
        Some(tiling)
    }

    /// Cuts the axis along which tiles stream into this many parts, or a few less.
    pub fn in_parts(mut self, parts: i64) -> Tiling {
        if let Some(axis) = self.block.stream {
            let extent = self.strides[axis];
            self.strides[axis] = div_ceil(extent, parts.max(1));
            self.tiles[axis] = div_ceil(extent, self.strides[axis]);
        }
        self
    }

    /// The layers that a tile streams through, with those of its halo that come first.
    pub fn layers(&self) -> i64 {
        self.block.stream.map_or(1, |axis| self.strides[axis] + self.margins[axis])
    }

    /// The cells of all tiles, with their halos.
    pub fn cells(&self) -> i64 {
        self.tiles.iter().chain(&self.size()).product::<i64>() * self.layers()
    }

    /// The cells that a group holds at one time.
    pub fn size(&self) -> Point {
        from_fn(|axis| self.block.size[axis] * self.threads[axis])
    }
}

fn div_ceil(count: i64, size: i64) -> i64 {
    (count + size - 1).div_euclid(size)
}

/// Where the cells of one thread lie in the grid.
///
/// A tile that reaches past the end of an axis that does not wrap has cells that do not exist. They take coordinates of
/// cells that do, compute anything, and are never read by those.
pub(super) struct Position<'a> {
    stencil: &'a Stencil,
    tiling: &'a Tiling,
    tile: [Value; 3],
    thread: [Value; 3],
    /// The number of the thread's block along each axis, which may be outside the grid. Along a stream it is a variable.
    block: [Value; 3],
}

impl<'a> Position<'a> {
    pub fn new(cx: &mut Context, stencil: &'a Stencil, tiling: &'a Tiling, tile: Value, thread: Value) -> Self {
        let (tile, thread) = (digits(cx, tile, tiling.tiles), digits(cx, thread, tiling.threads));
        let block = from_fn(|axis| {
            if tiling.block.stream == Some(axis) {
                return cx.var(Type::I32);
            }
            let side = tiling.block.size[axis];
            let number = cx.linear(&[(tile[axis], (tiling.strides[axis] / side) as u32), (thread[axis], 1)], 0);
            cx.binary_imm(BinaryOp::Sub, number, if stencil.wraps[axis] { tiling.margins[axis] / side } else { 0 })
        });
        Position { stencil, tiling, tile, thread, block }
    }

    /// The loop over the layers of a stream, with no body. What it stores is up to `lag` layers behind what it loads.
    pub fn layers(&self, cx: &mut Context, axis: usize, lag: i64) -> For {
        let [first, end] = self.own_layers(cx, axis);
        let start = cx.binary_imm(BinaryOp::Sub, first, self.tiling.margins[axis]);
        let start = if self.stencil.wraps[axis] { start } else { cx.binary_imm(BinaryOp::Max, start, 0) };
        For::sequential(self.block[axis], [start, cx.binary_imm(BinaryOp::Add, end, lag), cx.int(1)], Region::default())
    }

    fn own_layers(&self, cx: &mut Context, axis: usize) -> [Value; 2] {
        let stride = self.tiling.strides[axis] as u32;
        let [first, next] = [0, stride].map(|offset| cx.linear(&[(self.tile[axis], stride)], offset));
        [first, cx.binary_imm(BinaryOp::Min, next, self.stencil.extents[axis])]
    }

    /// A size of blocks that are aligned along `axis`, the number of the one that holds `cell`, and its place there.
    fn aligned(&self, cx: &mut Context, axis: usize, cell: i64) -> (i64, Value, i64) {
        let (extent, side, block) = (self.stencil.extents[axis], self.tiling.block.size[axis], self.block[axis]);
        let streams = self.tiling.block.stream == Some(axis);
        if streams && !self.stencil.wraps[axis] {
            let layer = cx.binary_imm(BinaryOp::Add, block, cell);
            let layer = cx.binary_imm(BinaryOp::Max, layer, 0);
            return (1, cx.binary_imm(BinaryOp::Min, layer, extent - 1), 0);
        }
        if !self.stencil.wraps[axis] {
            return (side, cx.binary_imm(BinaryOp::Min, block, (extent - 1) / side), cell);
        }
        let (size, place) = if self.tiling.block.is_aligned[axis] && !streams { (side, cell) } else { (1, 0) };
        let around = div_ceil(self.tiling.margins[axis] - cell.min(0), extent) * extent;
        let number = cx.linear(&[(block, (side / size) as u32)], ((around + cell - place) / size) as u32);
        (size, cx.binary_imm(BinaryOp::URem, number, extent / size), place)
    }

    /// The coordinates of `cell`, or those of a cell near it if it is outside a grid with these `extents`.
    pub fn coordinates(&self, cx: &mut Context, cell: Point, extents: Point) -> [Value; 3] {
        from_fn(|axis| {
            let (size, number, place) = self.aligned(cx, axis, cell[axis]);
            let coordinate = cx.linear(&[(number, size as u32)], place as u32);
            let greatest = (self.stencil.extents[axis] - 1) / size * size + place;
            match extents[axis] - 1 {
                0 => cx.int(0),
                last if greatest > last => cx.binary_imm(BinaryOp::Min, coordinate, last),
                _ => coordinate,
            }
        })
    }

    /// Whether `cell` is among `cells`, if it exists.
    pub fn lies_in(&self, cx: &mut Context, cell: Point, cells: &Cuboid) -> Value {
        let mut tests = Vec::new();
        for (axis, cell) in cell.into_iter().enumerate() {
            let (size, number, place) = self.aligned(cx, axis, cell);
            let (first, last) = blocks_between(size, place, cells.low[axis], cells.high[axis]);
            let (_, most) = blocks_between(size, place, 0, self.stencil.extents[axis] - 1);
            let from_first = cx.binary_imm(BinaryOp::Sub, number, first);
            tests.push(match (first > 0, last < most) {
                _ if first > last => cx.constant(false),
                (false, false) => cx.always(),
                _ => cx.compare_imm(CompareOp::ULe, from_first, last - first),
            });
        }
        all(cx, &tests)
    }

    /// Whether `cell` is in a grid with these `extents`.
    pub fn exists(&self, cx: &mut Context, cell: Point, extents: Point) -> Value {
        let mut tests = vec![self.lies_in(cx, cell, &Cuboid::of(extents))];
        let straight = (0..3).filter(|&axis| !self.stencil.wraps[axis]);
        tests.extend(straight.map(|axis| self.is_before_end(cx, axis, cell[axis])));
        all(cx, &tests)
    }

    fn is_before_end(&self, cx: &mut Context, axis: usize, cell: i64) -> Value {
        let Tiling { block, tiles, strides, .. } = self.tiling;
        let extent = self.stencil.extents[axis];
        if block.stream == Some(axis) || (tiles[axis] - 1) * strides[axis] + self.tiling.size()[axis] <= extent {
            return cx.always();
        }
        cx.compare_imm(CompareOp::Le, self.block[axis], blocks_between(block.size[axis], cell, 0, extent - 1).1)
    }

    /// Whether this tile is the one that stores `cell`.
    pub fn owns(&self, cx: &mut Context, cell: Point) -> Value {
        let Tiling { block, tiles, strides, margins, .. } = self.tiling;
        let mut tests = Vec::new();
        for axis in 0..3 {
            tests.push(self.is_before_end(cx, axis, cell[axis]));
            if block.stream == Some(axis) {
                let ([first, end], layer) =
                    (self.own_layers(cx, axis), cx.binary_imm(BinaryOp::Add, self.block[axis], cell[axis]));
                tests.extend([cx.compare(CompareOp::Le, first, layer), cx.less(layer, end)]);
                continue;
            }
            if strides[axis] == 0 {
                continue;
            }
            let (first, last) =
                blocks_between(block.size[axis], cell[axis], margins[axis], margins[axis] + strides[axis] - 1);
            let early = cx.compare_imm(CompareOp::Lt, self.thread[axis], first);
            let ends = [(cx.not(early), 0), (cx.compare_imm(CompareOp::Le, self.thread[axis], last), tiles[axis] - 1)];
            for (is_inside, outermost) in ends {
                // At the grid's border there is no halo.
                let is_outermost = cx.compare_imm(CompareOp::Eq, self.tile[axis], outermost);
                tests.push(if self.stencil.wraps[axis] { is_inside } else { cx.or(is_inside, is_outermost) });
            }
        }
        all(cx, &tests)
    }
}

/// The coordinates of the point with this `number` in a box of these `sizes`.
fn digits(cx: &mut Context, number: Value, sizes: Point) -> [Value; 3] {
    from_fn(|axis| {
        let rest = cx.binary_imm(BinaryOp::UDiv, number, sizes[axis + 1..].iter().product());
        cx.binary_imm(BinaryOp::URem, rest, sizes[axis])
    })
}
