//! The points of a tile that one thread takes.

use super::Coarsen;
use super::coarsen::{Point, jam};
use super::peel::Interior;
use crate::nest::Axis;
use updraft_analysis::{Context, closure, has_loop};
use updraft_ir::{BinaryOp, CompareOp, Node, Region, Stmt, Substitution, Type, Value};

const EPILOGUE_POINTS: usize = 8;

/// One of the two tiled axes.
#[derive(Clone)]
pub(crate) struct Side {
    pub axis: Axis,
    /// The counter's value at the tile's first point.
    pub first: Value,
    /// The points of a tile.
    pub extent: u32,
    /// Whether some tile has points that are not the nest's.
    pub ragged: bool,
    /// Where the first tile starts: at the axis's start, or just before it, so that packs are aligned.
    pub origin: Value,
    pub span: Value,
    /// The distance from the origin to the tile.
    tile: Value,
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
    /// The axis along `x` or `y`, with that many `blocks` to a tile. If it `aligns`, packs start at multiples of their size.
    pub fn new(cx: &mut Context, axis: Axis, block: &Coarsen, side: usize, blocks: u32, aligns: bool) -> Side {
        let (pack, packs, stride) = (block.pack[side], block.repeat[side], blocks * block.pack[side]);
        let aligned = cx.as_int(axis.start).filter(|_| aligns).map(|start| start & !i64::from(pack - 1));
        let origin = aligned.map_or(axis.start, |start| cx.int(start));
        let (span, extent) = (cx.span(origin, axis.end), stride * packs);
        let (ragged, whole_packs) = (origin != axis.start || !divides(cx, span, extent), false);
        Side {
            axis,
            first: origin,
            extent,
            ragged,
            origin,
            span,
            tile: span,
            own: span,
            pack,
            packs,
            stride,
            whole_packs,
        }
    }

    /// Gives the points of a pack one test, if they all exist or all do not.
    pub fn test_by_packs(&mut self, cx: &mut Context) {
        self.whole_packs = self.origin == self.axis.start && divides(cx, self.span, self.pack);
    }

    pub fn enter(&mut self, cx: &mut Context, tile: Value, thread: Value) {
        self.tile = cx.linear(&[(tile, self.extent)], 0);
        self.first = cx.add(self.origin, self.tile);
        self.own = cx.linear(&[(self.tile, 1), (thread, self.pack)], 0);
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

/// Whether `span` can be taken to be a multiple of `size`.
pub(crate) fn divides(cx: &mut Context, span: Value, size: u32) -> bool {
    (size == 1 || !cx.options.generalise) && cx.assume.multiple(&cx.function.values, span, size)
}

/// The thread's block: the tiled axes, and the values of the others.
#[derive(Clone)]
pub(crate) struct Block {
    pub sides: Vec<Side>,
    pub others: Vec<(Value, Value)>,
}

impl Block {
    /// The block that another thread of the group has, given its place along `x` and `y`.
    pub fn of_thread(&self, cx: &mut Context, thread: [Value; 2]) -> Block {
        let mut block = self.clone();
        for (side, thread) in block.sides.iter_mut().zip(thread) {
            side.own = cx.linear(&[(side.tile, 1), (thread, side.pack)], 0);
        }
        block
    }

    /// Whether all points from this block's first to the last of `last` exist and lie in the `interior`.
    pub fn is_clear_up_to(&self, cx: &mut Context, last: &Block, interior: &Interior) -> Value {
        let (ends, whole) = self.ends_up_to(cx, last);
        let inside = interior.contains(cx, &ends);
        cx.and(whole, inside)
    }

    /// Each counter with its values at this block's first point and at the last of `last`, and whether both exist.
    pub fn ends_up_to(&self, cx: &mut Context, last: &Block) -> (Vec<(Value, [Value; 2])>, Value) {
        let [(lows, first_exists), (highs, last_exists)] = [self.numbered(cx, 0), last.numbered(cx, self.size() - 1)];
        let ends = lows.iter().zip(highs).map(|(&(counter, low), (_, high))| (counter, [low, high])).collect();
        (ends, cx.and(first_exists, last_exists))
    }

    pub fn size(&self) -> u32 {
        self.sides.iter().map(Side::points).product()
    }

    /// The counters at the point with this `number`, and whether it exists.
    pub fn point(&self, cx: &mut Context, mut number: Value) -> (Vec<(Value, Value)>, Value) {
        let (mut pairs, mut exists) = (self.others.clone(), cx.always());
        for side in &self.sides {
            let (rest, own) = cx.div_rem(number, side.points());
            let (counter, inside) = side.point(cx, own);
            pairs.push((side.axis.index, counter));
            (number, exists) = (rest, cx.and(exists, inside));
        }
        (pairs, exists)
    }

    pub fn numbered(&self, cx: &mut Context, number: u32) -> (Vec<(Value, Value)>, Value) {
        let number = cx.int(number);
        self.point(cx, number)
    }

    /// Each counter with its least and greatest value in the group's tile.
    pub fn tile(&self, cx: &mut Context) -> Vec<(Value, [Value; 2])> {
        let ends = |side: &Side| {
            let (left, extent) = (cx.sub(side.axis.end, side.first), cx.int(side.extent));
            let points = cx.binary(BinaryOp::Min, left, extent);
            let limit = cx.add(side.first, points);
            let ends = [cx.binary(BinaryOp::Max, side.first, side.axis.start), cx.binary_imm(BinaryOp::Sub, limit, 1)];
            (side.axis.index, ends)
        };
        self.sides.iter().map(ends).chain(self.others.iter().map(|&(counter, value)| (counter, [value; 2]))).collect()
    }

    /// The code of a whole block, without the tests and clamps that a point's place in the block decides.
    pub fn jam_whole(&self, cx: &mut Context, body: &Region) -> Region {
        let (known, mut pairs, mut anywhere) = (cx.facts.depth(), self.others.clone(), self.clone());
        for side in &mut anywhere.sides {
            let (first, reach) = (cx.var(Type::I32), (side.packs - 1) * side.stride + side.pack);
            let [start, end] = [side.axis.start, side.axis.end].map(|limit| cx.exact(limit));
            cx.learn_range(first, &start, &end.offset(-i128::from(reach)));
            pairs.push((first, cx.add(side.origin, side.own)));
            (side.origin, side.own) = (first, cx.int(0));
        }
        anywhere.others.clear();
        let mut code = anywhere.jam(cx, body, false);
        decide(cx, &mut code);
        cx.facts.truncate(known);
        cx.replace(&mut code, &pairs);
        code
    }

    pub fn jam(&self, cx: &mut Context, body: &Region, masked: bool) -> Region {
        self.jam_in_parts(cx, [&body.stmts, &[]], masked)
    }

    /// Masks the points that do not exist, and takes what follows the last loop for a few points at a time. For all at
    /// once it would need more registers than the loop does, and the driver would place the loop's worse.
    pub fn jam_product(&self, cx: &mut Context, body: &Region) -> Region {
        let end = body.stmts.iter().rposition(has_loop).map_or(body.stmts.len(), |last| last + 1);
        self.jam_in_parts(cx, body.stmts.split_at(end).into(), true)
    }

    fn jam_in_parts(&self, cx: &mut Context, [main, epilogue]: [&[Stmt]; 2], masked: bool) -> Region {
        let point = |number| {
            let (pairs, exists) = self.numbered(cx, number);
            Point::new(pairs, if masked { exists } else { cx.always() })
        };
        let (mut points, mut stmts): (Vec<Point>, _) = ((0..self.size()).map(point).collect(), Vec::new());
        jam(cx, &mut points, main, &mut stmts);
        points.chunks_mut(EPILOGUE_POINTS).for_each(|few| jam(cx, few, epilogue, &mut stmts));
        Region::new(stmts)
    }
}

/// Replaces the comparisons, minima and maxima of integers in `region` whose outcome the ranges of counters tell.
fn decide(cx: &mut Context, region: &mut Region) {
    let used = region.stmts.iter().flat_map(Stmt::args).chain(region.end.args().iter().copied());
    let mut decided = Substitution::default();
    for value in closure(cx, used.collect::<Vec<_>>()) {
        let rebuilt = decided.value(cx, value);
        let outcome = match cx[rebuilt] {
            _ if cx.is_uniform(rebuilt) => None,
            Node::Compare(_, a, _) if cx.ty(a) == Type::I32 => cx.is_known(rebuilt, true).then(|| cx.always()),
            Node::Binary(op @ (BinaryOp::Min | BinaryOp::Max), a, b) if cx.ty(a) == Type::I32 => {
                let (moving, limit) = if cx.is_uniform(a) { (b, a) } else { (a, b) };
                let (low, high) = if op == BinaryOp::Min { (moving, limit) } else { (limit, moving) };
                let is_inside = cx.compare(CompareOp::Le, low, high);
                cx.is_known(is_inside, true).then_some(moving)
            }
            _ => None,
        };
        decided.insert(value, outcome.unwrap_or(rebuilt));
    }
    region.end.args_mut().iter_mut().for_each(|arg| *arg = decided.value(cx, *arg));
    for stmt in &mut region.stmts {
        stmt.args_mut().into_iter().for_each(|arg| *arg = decided.value(cx, *arg));
        match stmt {
            Stmt::Op(op) if op.effect.reads().is_some() => op.args[0] = cx.canonical(op.args[0]),
            Stmt::For(count) => cx.learn_counter(count),
            _ => {}
        }
        let test = if let Stmt::If(branch) = stmt { Some(branch.test) } else { None };
        for (arm, inner) in stmt.regions_mut().iter_mut().enumerate() {
            let known = cx.facts.depth();
            test.into_iter().for_each(|test| cx.learn(test, arm == 0));
            decide(cx, inner);
            cx.facts.truncate(known);
        }
    }
}
