//! Hands the tiles of a nest to the groups of a grid.

use super::block::{Block, Side};
use super::{Declined, Draft, Rewrite, require};
use crate::nest::{Axis, Nest};
use crate::text::Field;
use crate::{Kernel, OuterAxis};
use updraft_analysis::Context;
use updraft_ir::{BinaryOp, Builtin, CompareOp, DeviceKind, For, Region, Stmt, Value};

/// The groups for each compute unit, when only the device knows how many tiles there are.
const GROUPS_PER_UNIT: u32 = 16;

/// Gives each group a tile: a box of blocks along `x` and `y`, and of single points along all the other axes together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Tile {
    /// The blocks of a tile.
    pub group: [u32; 3],
    /// Which parallel loops are `x` and `y`, with 1 for the outermost. Zeros pick those with the most adjacent accesses.
    pub axes: [u32; 2],
    /// Whether the first tile starts early, if that aligns the packs along `x`.
    pub align: bool,
}

impl Default for Tile {
    fn default() -> Tile {
        Tile::of([64, 1])
    }
}

impl Tile {
    pub fn of([width, height]: [u32; 2]) -> Tile {
        Tile { group: [width, height, 1], axes: [0; 2], align: false }
    }
}

/// The tiles of a nest, and one of them.
pub(crate) struct Tiles {
    pub group: [u32; 3],
    pub map: Map,
    /// The tile's number along each dimension.
    pub place: [Value; 3],
    /// The block whose place in the tile is the thread's in its group, and whether its layer exists.
    pub block: Block,
    pub has_layer: Value,
    pub outer: Option<OuterAxis>,
}

impl Tiles {
    /// The counter of the only `axis` for this `thread` and whether it exists, if points are dealt to the tiles in turn.
    pub fn deal(&mut self, cx: &mut Context, axis: Axis, thread: Value) -> (Vec<(Value, Value)>, Value) {
        let (before, span) = (cx.mul(thread, self.map.tiles[0]), cx.span(axis.start, axis.end));
        let offset = cx.add(before, self.place[0]);
        self.outer = None;
        (vec![(axis.index, cx.add(axis.start, offset))], cx.compare(CompareOp::ULt, offset, span))
    }

    /// Gives each tile of a single axis to several groups, if that is what it takes to fill the device. Gives the
    /// group's number among them, and how many they are.
    pub fn share(&mut self, cx: &mut Context) -> [Value; 2] {
        let ([count, one, _], wanted) = (self.map.tiles, cx.int(cx.target.compute_units * GROUPS_PER_UNIT));
        if self.map.groups[0] != count && cx.is_host(count) {
            return [cx.int(0), one];
        }
        let some = cx.binary(BinaryOp::Max, count, one);
        let spare = cx.binary(BinaryOp::UDiv, wanted, some);
        let sharers = cx.binary(BinaryOp::Max, spare, one);
        self.map = Map::new(cx, [count, one, sharers], None);
        (self.place[2], self.outer) = (self.map.tile(cx)[2], None);
        [self.place[2], sharers]
    }
}

impl Rewrite for Tile {
    /// The positions of `x` and, if there is one, `y`.
    type Found = Vec<usize>;

    fn fields(&mut self) -> Vec<Field<'_>> {
        let [x, y] = &mut self.axes;
        vec![("group", &mut self.group), ("x", x), ("y", y), ("align", &mut self.align)]
    }

    fn check(&self, cx: &mut Context, draft: &Draft) -> Result<Vec<usize>, Declined> {
        let blocks: u64 = self.group.iter().map(|&blocks| u64::from(blocks)).product();
        require(
            blocks <= cx.target.max_group_size.into() && self.group[2] <= 64,
            "its groups are too large for the device",
        )?;
        let [x, y] = self.axes.map(|axis| axis as usize);
        if [x, y] == [0; 2] {
            return Ok(draft.sides.clone());
        }
        require(x != y && x > 0 && x.max(y) <= draft.nest.axes.len(), "it does not have those parallel loops")?;
        Ok([x, y].into_iter().filter_map(|axis| axis.checked_sub(1)).collect())
    }

    fn rewrite(&self, cx: &mut Context, draft: &mut Draft, tiled: Vec<usize>) {
        let axes = &draft.nest.axes;
        let others: Vec<Axis> = (0..axes.len()).filter(|axis| !tiled.contains(axis)).map(|axis| axes[axis]).collect();
        let height = if tiled.len() > 1 { self.group[1] } else { 1 };
        let group @ [_, _, depth] = [self.group[0], height, if others.is_empty() { 1 } else { self.group[2] }];
        let side = |(side, &axis): (usize, &usize)| {
            Side::new(cx, axes[axis], &draft.block, side, group[side], self.align && side == 0)
        };
        let (mut sides, layers): (Vec<Side>, _) = (tiled.iter().enumerate().map(side).collect(), points(cx, &others));
        let mut tiles = [cx.int(1), cx.int(1), cx.div_ceil(layers, depth)];
        sides.iter().zip(&mut tiles).for_each(|(side, tiles)| *tiles = cx.div_ceil(side.span, side.extent));
        let map = Map::new(cx, tiles, draft.privatised.group_limit(cx, group.iter().product()).or(draft.group_limit));
        let place = map.tile(cx);
        let own =
            [0, 1, 2].map(|side| if group[side] > 1 { cx.builtin(Builtin::LocalId(side as u8)) } else { cx.int(0) });
        sides.iter_mut().enumerate().for_each(|(dimension, side)| side.enter(cx, place[dimension], own[dimension]));
        let outer = match tiled.iter().position(|&axis| axis == 0) {
            Some(dimension) => Some((dimension, sides[dimension].origin, sides[dimension].extent)),
            None => (others.len() == 1).then(|| (2, others[0].start, depth)),
        };
        let outer = outer.filter(|outer| map.direct[outer.0]).map(|(dimension, origin, trips_per_group)| OuterAxis {
            dimension: dimension as u8,
            origin,
            trips_per_group,
        });
        let layer = cx.linear(&[(place[2], depth), (own[2], 1)], 0);
        let has_layer = if depth == 1 { cx.always() } else { cx.compare(CompareOp::ULt, layer, layers) };
        let block = Block { sides, others: coordinates(cx, &others, layer) };
        draft.tiles = Some(Tiles { group, map, place, block, has_layer, outer });
    }
}

/// A grid, and which tiles each of its groups takes.
pub(crate) struct Map {
    pub groups: [Value; 3],
    tiles: [Value; 3],
    /// For each dimension, whether a group takes exactly one tile.
    pub direct: [bool; 3],
    /// How the groups that share the tiles are arranged, and the group's place among them.
    shape: [Value; 3],
    ids: [Value; 3],
}

impl Map {
    /// A grid for `tiles`. With a `limit` it has at least one group and at most that many, each taking several tiles.
    pub fn new(cx: &mut Context, tiles: [Value; 3], limit: Option<u32>) -> Map {
        if !tiles.iter().all(|&tiles| cx.is_host(tiles)) {
            return Map::blind(cx, tiles, limit.unwrap_or(cx.target.compute_units * GROUPS_PER_UNIT));
        }
        let ids = [0, 1, 2].map(|dimension| cx.builtin(Builtin::GroupId(dimension)));
        let (mut groups, mut direct) = (tiles, [true; 3]);
        let mut room = limit.map(|limit| cx.int(limit));
        for (dimension, tiles) in tiles.into_iter().enumerate() {
            let most = cx.target.max_groups[dimension].min(i32::MAX as u32);
            let fits = most == i32::MAX as u32 || cx.host_within(tiles, 0, most.into());
            if cx.as_int(tiles) == Some(1) || fits && limit.is_none() {
                continue;
            }
            let wanted = cx.binary_imm(BinaryOp::Min, tiles, most.into());
            let allowed = room.map_or(wanted, |room| cx.binary(BinaryOp::Min, wanted, room));
            groups[dimension] = cx.binary_imm(BinaryOp::Max, allowed, 1);
            direct[dimension] = false;
            room = room.map(|room| cx.binary(BinaryOp::UDiv, room, groups[dimension]));
        }
        Map { groups, tiles, direct, ids, shape: groups }
    }

    /// A row of `count` groups, which find a shape for themselves once they know how many tiles there are.
    fn blind(cx: &mut Context, tiles: [Value; 3], count: u32) -> Map {
        let direct = tiles.map(|tiles| cx.as_int(tiles) == Some(1));
        let (mut room, mut number) = (cx.int(count), cx.builtin(Builtin::GroupId(0)));
        let (groups, mut ids, mut shape) = ([room, cx.int(1), cx.int(1)], [cx.int(0); 3], [cx.int(1); 3]);
        let mut sides = (0..3).filter(|&dimension| !direct[dimension]).peekable();
        while let Some(dimension) = sides.next() {
            if sides.peek().is_some() {
                let allowed = cx.binary(BinaryOp::Min, tiles[dimension], room);
                shape[dimension] = cx.binary_imm(BinaryOp::Max, allowed, 1);
                ids[dimension] = cx.binary(BinaryOp::URem, number, shape[dimension]);
                [room, number] = [room, number].map(|whole| cx.binary(BinaryOp::UDiv, whole, shape[dimension]));
            } else {
                (shape[dimension], ids[dimension]) = (room, number);
            }
        }
        Map { groups, tiles, direct, ids, shape }
    }

    /// The tile that the group is at, by dimension.
    pub fn tile(&self, cx: &mut Context) -> [Value; 3] {
        [0, 1, 2].map(|dimension| match self.direct[dimension] {
            true if cx.as_int(self.tiles[dimension]) == Some(1) => cx.int(0),
            true => cx.builtin(Builtin::GroupId(dimension as u8)),
            false => cx.var_like(self.tiles[dimension]),
        })
    }

    /// Runs `stmts`, which use `tile`, for each of the group's tiles.
    pub fn wrap(&self, cx: &mut Context, tile: [Value; 3], mut stmts: Vec<Stmt>) -> Vec<Stmt> {
        for dimension in (0..3).filter(|&dimension| !self.direct[dimension]) {
            let (tiles, groups, group) = (self.tiles[dimension], self.shape[dimension], self.ids[dimension]);
            // A core prefetches best along one long run, and a GPU's groups do best side by side.
            let [start, end, step] = if cx.target.kind == DeviceKind::Cpu {
                let share = cx.binary(BinaryOp::UDiv, tiles, groups);
                let share = cx.linear(&[(share, 1)], 1);
                let start = cx.mul(group, share);
                let limit = cx.add(start, share);
                [start, cx.binary(BinaryOp::Min, limit, tiles), cx.int(1)]
            } else {
                [group, tiles, groups]
            };
            // Groups that are left over from a blind grid's last row take nothing.
            let is_used = if self.shape == self.groups { cx.always() } else { cx.less(group, groups) };
            let end = cx.select(is_used, end, start);
            stmts = vec![Stmt::For(For::sequential(tile[dimension], [start, end, step], Region::new(stmts)))];
        }
        stmts
    }
}

/// The number of points of several axes together.
pub(crate) fn points(cx: &mut Context, axes: &[Axis]) -> Value {
    let one = cx.int(1);
    axes.iter().fold(one, |points, axis| {
        let span = cx.span(axis.start, axis.end);
        cx.mul(points, span)
    })
}

/// The number of the point that the counters of `axes` stand for. [`coordinates`] undoes it.
pub(crate) fn number(cx: &mut Context, axes: &[Axis]) -> Value {
    axes.iter().fold(cx.int(0), |number, axis| {
        let (span, offset) = (cx.span(axis.start, axis.end), cx.sub(axis.index, axis.start));
        let before = cx.mul(number, span);
        cx.add(before, offset)
    })
}

/// A kernel that prepares something for `nest`, with a thread for each of so many `tasks`. `work` gets a task's number.
pub(crate) fn helper_kernel(
    cx: &mut Context,
    nest: &Nest,
    tasks: Value,
    work: impl FnOnce(&mut Context, Value) -> Vec<Stmt>,
) -> Kernel {
    const THREADS: u32 = 256;
    let threads = THREADS.min(cx.target.max_group_size);
    let tiles = [cx.div_ceil(tasks, threads), cx.int(1), cx.int(1)];
    let map = Map::new(cx, tiles, None);
    let (tile, thread) = (map.tile(cx), cx.builtin(Builtin::LocalId(0)));
    let task = cx.linear(&[(tile[0], threads), (thread, 1)], 0);
    let stmts = vec![Stmt::when(cx.less(task, tasks), work(cx, task))];
    let body = Region::new([nest.prologue.clone(), map.wrap(cx, tile, stmts)].concat());
    Kernel { body, groups: map.groups, ..Kernel::single_group(cx, Vec::new(), threads) }
}

/// Each axis's counter and its value at the point with this `number`. The last axis moves fastest.
pub(crate) fn coordinates(cx: &mut Context, axes: &[Axis], mut number: Value) -> Vec<(Value, Value)> {
    let mut pairs = Vec::new();
    for (position, axis) in axes.iter().enumerate().rev() {
        let span = cx.span(axis.start, axis.end);
        let offset = if position == 0 { number } else { cx.binary(BinaryOp::URem, number, span) };
        number = cx.binary(BinaryOp::UDiv, number, span);
        pairs.push((axis.index, cx.add(axis.start, offset)));
    }
    pairs
}

/// The thread's number in a group of this width and height.
pub(crate) fn thread(cx: &mut Context, group: [u32; 2]) -> Value {
    let [column, line] =
        [0, 1].map(|side| if group[side] > 1 { cx.builtin(Builtin::LocalId(side as u8)) } else { cx.int(0) });
    cx.linear(&[(column, 1), (line, group[0])], 0)
}
