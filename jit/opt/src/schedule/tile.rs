//! Gives each group a tile of a nest, and each thread a block of the tile.

use super::broadcast::Broadcast;
use super::interior::Interior;
use super::jam::{Point, jam};
use super::map::{self, Map};
use super::nest::{Axis, Nest};
use super::plan::Tiling;
use super::privatise::Privatised;
use super::profile::Profile;
use super::stage::Staging;
use super::{Kernel, OuterAxis, cycle, unroll};
use crate::analysis::Footprint;
use crate::context::Context;
use updraft_ir::{BinaryOp, Builtin, CompareOp, If, Region, Space, Stmt, Value};

const MAX_POINTS: u32 = 256;
/// The most values for which blocks at the border are jammed too.
const MAX_MASKED_SIZE: u32 = 400;

/// One of the two tiled axes.
pub(super) struct Side {
    pub axis: Axis,
    /// The counter's value at the tile's first point.
    pub first: Value,
    /// The points of a tile.
    pub extent: u32,
    /// Whether some tile has points that are not the nest's.
    pub ragged: bool,
    /// Where the first tile starts: at the axis's start, or just before it, so that packs are aligned.
    origin: Value,
    span: Value,
    /// The distance from the origin to the thread's first point.
    own: Value,
    pack: u32,
    packs: u32,
    /// The distance between a thread's packs.
    stride: u32,
    /// Whether the points of a pack all exist or all do not.
    whole_packs: bool,
}

impl Side {
    fn new(cx: &mut Context, axis: Axis, tiling: &Tiling, dimension: usize) -> Side {
        let (pack, extent) = (tiling.pack[dimension], tiling.extent(dimension));
        let aligned = cx.as_int(axis.start).filter(|_| dimension == 0).map(|start| start & !i64::from(pack - 1));
        let origin = aligned.map_or(axis.start, |start| cx.int(start));
        let span = cx.span(origin, axis.end);
        let mut divides = |size| {
            origin == axis.start
                && (size == 1 || !cx.options.generalise)
                && cx.assume.multiple(&cx.function.values, span, size)
        };
        let (ragged, whole_packs) = (!divides(extent), (tiling.stage > 0 || tiling.broadcast) && divides(pack));
        let (packs, stride) = (tiling.repeat[dimension], tiling.group[dimension] * pack);
        Side { axis, first: origin, extent, ragged, origin, span, own: span, pack, packs, stride, whole_packs }
    }

    fn enter(&mut self, cx: &mut Context, tile: Value, thread: Value) {
        self.first = cx.linear(&[(self.origin, 1), (tile, self.extent)], 0);
        self.own = cx.linear(&[(tile, self.extent), (thread, self.pack)], 0);
    }

    fn points(&self) -> u32 {
        self.pack * self.packs
    }

    /// The counter's value at the thread's point with this `number`, and whether that point is the nest's.
    fn point(&self, cx: &mut Context, number: Value) -> (Value, Value) {
        let (pack, within) = cx.div_rem(number, self.pack);
        let pack_offset = cx.linear(&[(self.own, 1), (pack, self.stride)], 0);
        let offset = cx.add(pack_offset, within);
        let counter = cx.add(self.origin, offset);
        if !self.ragged {
            return (counter, cx.always());
        }
        let below = cx.compare(CompareOp::ULt, if self.whole_packs { pack_offset } else { offset }, self.span);
        let above =
            if self.origin == self.axis.start { below } else { cx.compare(CompareOp::Le, self.axis.start, counter) };
        (counter, cx.and(below, above))
    }
}

/// The thread's block: the tiled axes, and the values of the others.
struct Block {
    sides: Vec<Side>,
    others: Vec<(Value, Value)>,
}

impl Block {
    fn size(&self) -> u32 {
        self.sides.iter().map(Side::points).product()
    }

    /// The counters at the point with this `number`, and whether it exists.
    fn point(&self, cx: &mut Context, mut number: Value) -> (Vec<(Value, Value)>, Value) {
        let (mut pairs, mut exists) = (self.others.clone(), cx.always());
        for side in &self.sides {
            let (rest, own) = cx.div_rem(number, side.points());
            let (counter, inside) = side.point(cx, own);
            pairs.push((side.axis.index, counter));
            (number, exists) = (rest, cx.and(exists, inside));
        }
        (pairs, exists)
    }

    fn numbered(&self, cx: &mut Context, number: u32) -> (Vec<(Value, Value)>, Value) {
        let number = cx.int(number);
        self.point(cx, number)
    }

    /// Each counter with its least and greatest value in the group's tile.
    fn tile(&self, cx: &mut Context) -> Vec<(Value, [Value; 2])> {
        let ends = |side: &Side| {
            let (left, extent) = (cx.sub(side.axis.end, side.first), cx.int(side.extent));
            let points = cx.binary(BinaryOp::Min, left, extent);
            let limit = cx.add(side.first, points);
            let ends = [cx.binary(BinaryOp::Max, side.first, side.axis.start), cx.binary_imm(BinaryOp::Sub, limit, 1)];
            (side.axis.index, ends)
        };
        self.sides.iter().map(ends).chain(self.others.iter().map(|&(counter, value)| (counter, [value; 2]))).collect()
    }

    fn jam(&self, cx: &mut Context, body: &Region, masked: bool) -> Region {
        let point = |number| {
            let (pairs, exists) = self.numbered(cx, number);
            Point::new(pairs, if masked { exists } else { cx.always() })
        };
        let (mut points, mut stmts): (Vec<Point>, _) = ((0..self.size()).map(point).collect(), Vec::new());
        jam(cx, &mut points, &body.stmts, &mut stmts);
        Region::new(stmts)
    }

    /// Jams the points if all of them are in the interior, and otherwise masks them or takes them one by one.
    fn run(&self, cx: &mut Context, nest: &Nest, profile: &Profile, tiling: &Tiling) -> Vec<Stmt> {
        let interior = if tiling.interior { Interior::find(cx, nest) } else { Interior::everywhere(nest) };
        let [(lows, first_exists), (highs, last_exists)] = [0, self.size() - 1].map(|number| self.numbered(cx, number));
        let ends: Vec<_> = lows.iter().zip(highs).map(|(&(counter, low), (_, high))| (counter, [low, high])).collect();
        let (whole, inside) = (cx.and(first_exists, last_exists), interior.contains(cx, &ends));
        let mut together = self.jam(cx, &interior.body, false);
        let rewrite = if tiling.cycle { cycle::unroll_and_watch } else { unroll::unroll };
        unroll::innermost_by(cx, &mut together, tiling.unroll, rewrite);
        let (test, mut singly) = (cx.and(whole, inside), Vec::new());
        let has_rest = test != cx.always() && (self.size() > 1 || interior.has_border());
        if has_rest && profile.trips == 0 && profile.size * self.size() <= MAX_MASKED_SIZE {
            singly = self.jam(cx, &nest.body, true).stmts;
        } else if has_rest {
            let range = [0, self.size(), 1].map(|limit| cx.int(limit));
            cx.each(&mut singly, range, |cx, out, number| {
                let (pairs, exists) = self.point(cx, number);
                out.push(Stmt::when(exists, cx.copy(&nest.body, &pairs).stmts));
            });
        }
        vec![Stmt::If(If { test, arms: [together, Region::new(singly)], results: Default::default() })]
    }
}

pub(super) fn tile(
    cx: &mut Context,
    nest: &Nest,
    profile: &Profile,
    tiling: &Tiling,
    privatised: &Privatised,
) -> Result<Kernel, &'static str> {
    let mut tiling = *tiling;
    if profile.tiled.len() == 1 {
        (tiling.group[1], tiling.pack[1], tiling.repeat[1]) = (1, 1, 1);
    }
    if tiling.threads() > cx.target.max_group_size
        || tiling.pack.iter().chain(&tiling.repeat).map(|n| n.ilog2()).sum::<u32>() > MAX_POINTS.ilog2()
    {
        return Err("it is too large for the device");
    }
    if (tiling.points() > 1 || tiling.broadcast) && has_private_array(cx, nest) {
        return Err("each point has an array of its own");
    }
    let others: Vec<Axis> =
        (0..nest.axes.len()).filter(|axis| !profile.tiled.contains(axis)).map(|axis| nest.axes[axis]).collect();
    let mut sides: Vec<Side> = profile
        .tiled
        .iter()
        .enumerate()
        .map(|(dimension, &axis)| Side::new(cx, nest.axes[axis], &tiling, dimension))
        .collect();
    let mut tiles = [cx.int(1), cx.int(1), map::points(cx, &others)];
    sides.iter().zip(&mut tiles).for_each(|(side, tiles)| *tiles = cx.div_ceil(side.span, side.extent));
    let map = Map::new(cx, tiles, privatised.group_limit(cx, tiling.threads()));
    let tile = map.tile(cx);
    for (dimension, side) in sides.iter_mut().enumerate() {
        let thread =
            if tiling.group[dimension] == 1 { cx.int(0) } else { cx.builtin(Builtin::LocalId(dimension as u8)) };
        side.enter(cx, tile[dimension], thread);
    }
    let outer = match profile.tiled.iter().position(|&axis| axis == 0) {
        Some(dimension) => Some((dimension, sides[dimension].origin, sides[dimension].extent)),
        None => (others.len() == 1).then(|| (2, others[0].start, 1)),
    };
    let outer = outer.filter(|outer| map.direct[outer.0]).map(|(dimension, origin, trips_per_group)| OuterAxis {
        dimension: dimension as u8,
        origin,
        trips_per_group,
    });
    let block = Block { sides, others: map::coordinates(cx, &others, tile[2]) };
    let stmts = if tiling.stage > 0 {
        let mut body = nest.body.clone();
        let (active, tile) = (Interior::active(cx, nest), block.tile(cx));
        let staging = Staging::redirect_loads(cx, nest, &mut body, &block.sides, &tile, &tiling)?;
        let jammed = block.jam(cx, &body, true);
        vec![Stmt::when(active.meets(cx, &tile), staging.fill_strips(cx, jammed))]
    } else if tiling.broadcast {
        let mut body = nest.body.clone();
        let broadcast = Broadcast::redirect_loads(cx, nest, &mut body, &tiling)?;
        let (jammed, thread) = (block.jam(cx, &body, true), map::thread(cx, tiling.group));
        broadcast.fill_strips(cx, jammed, thread)
    } else {
        block.run(cx, nest, profile, &tiling)
    };
    Ok(Kernel {
        body: Region::new(nest.prologue.iter().cloned().chain(map.wrap(cx, tile, stmts)).collect()),
        group_size: [tiling.group[0], tiling.group[1], 1],
        groups: map.groups,
        dimensions: nest.axes.len().min(3) as u8,
        resident_groups: Some(tiling.resident).filter(|&groups| groups > 0),
        outer,
    })
}

pub(super) fn has_private_array(cx: &Context, nest: &Nest) -> bool {
    Footprint::of(&nest.body.stmts).written.iter().any(|&buffer| cx.function.buffers[buffer].space == Space::Private)
}
