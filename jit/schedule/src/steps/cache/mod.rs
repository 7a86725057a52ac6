//! Passes the operands that a group's threads share through local memory, a strip of the inner loop at a time.
//!
//! A load qualifies if it varies with the loop and with only one of the two tiled axes.

pub(crate) mod broadcast;
mod strips;

pub(crate) use broadcast::Broadcast;
pub(crate) use strips::Cached;

use super::block::Side;
use super::peel::Interior;
use super::pipeline::await_copies;
use super::{Declined, Draft, Rewrite, require, tile};
use crate::nest::Nest;
use crate::text::Field;
use strips::Strips;
use updraft_analysis::{Context, Footprint, Poly, Strides, Variance, escapes, store};
use updraft_ir::{
    BinaryOp, Buffer, CompareOp, Effect, End, For, If, Op, Region, Space, Stmt, Substitution, Type, Value, ValueList,
};

const MAX_OPERANDS: usize = 6;
/// Keeps the rows of an array on different banks, and still aligned.
const PADDING: u32 = 4;

/// A load that is staged.
struct Operand {
    load: Op,
    global: Buffer,
    local: Buffer,
    /// Its index, in terms of the loop's counter and of `along`.
    index: Value,
    /// The counter of the axis that it varies with, and that counter's value at the tile's first point.
    along: Value,
    first: Value,
    extent: u32,
    /// Whether consecutive trips, rather than consecutive points, are adjacent in global memory.
    trips_adjacent: bool,
    /// The elements that a thread fetches at once.
    width: u32,
    /// Whether it is copied in the background.
    copy: bool,
    /// The greatest index to fetch from, if the strip may reach outside the array.
    last: Option<Value>,
}

/// The loop to stage, if any, and for each of its qualifying loads, the side that it varies with.
pub(crate) fn find<'a>(
    cx: &mut Context,
    nest: &Nest,
    region: &'a Region,
    sides: [Value; 2],
) -> Option<(&'a For, Vec<(&'a Op, usize)>)> {
    region.stmts.iter().find_map(|stmt| match stmt {
        Stmt::If(branch)
            if branch.results.is_empty()
                && !escapes(stmt)
                && branch.arms.iter().all(|arm| arm.end == End::default()) =>
        {
            branch.arms.iter().find_map(|arm| find(cx, nest, arm, sides))
        }
        Stmt::For(count)
            if cx.as_int(count.step) == Some(1)
                && cx.ty(count.index) == Type::I32
                && matches!(count.body.end, End::Yield(_)) =>
        {
            let footprint = Footprint::of(&nest.body.stmts);
            let mut with_data = Variance::of(nest.variables().into_iter().filter(|&variable| variable != count.index));
            let [mut with_trip, mut with_x, mut with_y] =
                [count.index, sides[0], sides[1]].map(|root| Variance::of([root]));
            let mut loads = Vec::new();
            count.body.walk_ops(|op| {
                let Effect::Load(buffer) = op.effect else { return };
                let (x, y) = (with_x.varies(cx, op.args[0]), with_y.varies(cx, op.args[0]));
                let stable = cx.is_global(buffer) && !footprint.changes(&cx.function, buffer);
                if stable && x != y && with_trip.varies(cx, op.args[0]) && !with_data.varies(cx, op.args[0]) {
                    loads.push((op, usize::from(y)));
                }
            });
            let both = [0, 1].iter().all(|side| loads.iter().any(|load| load.1 == *side));
            let only_reads = count.body.stmts.iter().all(|stmt| footprint.can_repeat(&cx.function, stmt));
            let fixed = [count.start, count.end]
                .into_iter()
                .all(|limit| cx.is_host(limit) || only_reads && slopes(cx, nest, limit).is_some())
                && !count.body.escapes();
            (both && fixed && loads.len() <= MAX_OPERANDS).then_some((count, loads))
        }
        _ => None,
    })
}

/// Whether consecutive values of `counter` give consecutive indices.
pub(crate) fn is_adjacent(cx: &mut Context, index: Value, counter: Value) -> bool {
    let (stride, rest) = cx.poly(index).split(counter);
    let mut variance = Variance::of([counter]);
    stride.as_constant() == Some(1) && !rest.atoms().any(|atom| variance.varies(cx, atom))
}

/// For a limit that moves by constant steps along the axes, whether it falls along each.
fn slopes(cx: &mut Context, nest: &Nest, limit: Value) -> Option<Vec<(Value, bool)>> {
    let poly = cx.exact(limit);
    let slope = |counter| Some((counter, poly.split(counter).0.as_constant()? < 0));
    let slopes: Vec<_> = nest.axes.iter().map(|axis| slope(axis.index)).collect::<Option<_>>()?;
    let affine = poly.atoms().all(|atom| cx.is_host(atom) || slopes.iter().any(|slope| slope.0 == atom));
    let moderate = Poly::constant(1 << 29);
    (affine && cx.prove(&moderate.plus(&poly)) && cx.prove(&moderate.minus(&poly))).then_some(slopes)
}

/// Gives a loop whose limits move the trips of all points of the `tile`. A point's carried values skip the others'.
fn widen(cx: &mut Context, nest: &Nest, count: &mut For, tile: &[(Value, [Value; 2])]) {
    let mut own_trip = cx.always();
    for (is_end, limit) in [(false, &mut count.start), (true, &mut count.end)] {
        let Some(slopes) = slopes(cx, nest, *limit).filter(|_| !cx.is_host(*limit)) else { continue };
        let inside = if is_end { cx.less(count.index, *limit) } else { cx.compare(CompareOp::Le, *limit, count.index) };
        let corner =
            tile.iter().map(|&(counter, ends)| (counter, ends[usize::from(slopes.contains(&(counter, !is_end)))]));
        (own_trip, *limit) = (cx.and(own_trip, inside), Substitution::of(corner).value(cx, *limit));
    }
    let mut stmts = std::mem::take(&mut count.body.stmts);
    let next = count.body.end.args();
    // Staged loads are safe on any trip, but others must stay under the test.
    let next: ValueList = if Footprint::of(&stmts).read.iter().any(|&buffer| cx.is_global(buffer)) {
        let (arms, results) =
            ([Region::yielding(stmts, next), Region::yielding(Vec::new(), &count.params)], cx.vars_like(next));
        stmts = vec![Stmt::If(If { test: own_trip, arms, results: results.clone() })];
        results
    } else {
        next.iter().zip(&count.params).map(|(&next, &kept)| cx.select(own_trip, next, kept)).collect()
    };
    count.body = Region::yielding(stmts, &next);
}

/// Keeps the operands that vary along one side of a tile in local memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Cache {
    /// The iterations of a strip.
    pub depth: u32,
    /// Whether strips are copied in the background, rather than through registers.
    pub copy: bool,
}

impl Default for Cache {
    fn default() -> Cache {
        Cache { depth: 8, copy: false }
    }
}

pub(crate) struct Staging {
    operands: Vec<Operand>,
    /// The loop's counter, as each point has it.
    counter: Value,
    /// Whether the loop's limits differ from point to point.
    moves: bool,
    strips: Strips,
    thread: Value,
    threads: u32,
    copy: bool,
}

impl Rewrite for Cache {
    type Found = Staging;

    fn fields(&mut self) -> Vec<Field<'_>> {
        vec![("depth", &mut self.depth), ("async", &mut self.copy)]
    }

    fn check(&self, cx: &mut Context, draft: &Draft) -> Result<Staging, Declined> {
        let (nest, block, [width, height, _]) = (&draft.nest, &draft.tiles().block, draft.tiles().group);
        let [x, y] = &block.sides[..] else { return Err("it has only one parallel loop") };
        let found = find(cx, nest, &nest.body, [x.axis.index, y.axis.index]);
        let (count, loads) = found.ok_or("no inner loop has operands to share along both parallel loops")?;
        let strips = Strips::new(cx, draft, count, self.depth, self.depth)?;
        let (thread, threads) = (tile::thread(cx, [width, height]), width * height);
        let moves = !cx.is_uniform(count.start) || !cx.is_uniform(count.end);
        let mut staging =
            Staging { operands: Vec::new(), counter: count.index, moves, strips, thread, threads, copy: self.copy };
        let checked = nest.body.any_effect(|effect| matches!(effect, Effect::Check(_)));
        let unconditional =
            !checked && !moves && nest.body.stmts.iter().any(|stmt| matches!(stmt, Stmt::For(top) if top == count));
        let mut bytes = 0;
        for (load, side) in loads.into_iter().map(|(load, side)| (load, &block.sides[side])) {
            let certain =
                unconditional && count.body.stmts.iter().any(|stmt| matches!(stmt, Stmt::Op(op) if op == load));
            let index = Substitution::of(block.others.iter().copied()).value(cx, load.args[0]);
            let operand = staging.operand(cx, load, index, side, count, certain && strips.even && !side.ragged)?;
            bytes += self.depth * (side.extent + PADDING) * cx.function.buffers[operand.local].element.bytes();
            staging.operands.push(operand);
        }
        require(2 * bytes <= cx.target.modest_local_memory(), "its strips do not fit in local memory").map(|()| staging)
    }

    fn rewrite(&self, cx: &mut Context, draft: &mut Draft, staging: Staging) {
        let (strips, tile) = (staging.strips, draft.tiles().block.tile(cx));
        let (is_active, mut body) = (Interior::active(cx, &draft.nest).meets(cx, &tile), draft.nest.body.clone());
        for operand in &staging.operands {
            cx.padded.insert(operand.local);
            let position = cx.sub(operand.along, operand.first);
            let position = cx.linear(&[(strips.row, operand.extent + PADDING), (position, 1)], 0);
            body.walk_mut(&mut |stmt| match stmt {
                Stmt::Op(op) if *op == operand.load => {
                    (op.effect, op.args[0]) = (Effect::Load(operand.local), position)
                }
                _ => {}
            });
        }
        body.walk_mut(&mut |stmt| match stmt {
            Stmt::For(own) if own.index == staging.counter && staging.moves => widen(cx, &draft.nest, own, &tile),
            _ => {}
        });
        let fetch = Box::new(move |cx: &mut Context, first, out: &mut Vec<Stmt>| staging.fetch(cx, first, out));
        (draft.nest.body, draft.cached) = (body, Some(Cached { strips, fetch, is_active }));
    }
}

impl Staging {
    fn operand(
        &self,
        cx: &mut Context,
        load: &Op,
        index: Value,
        side: &Side,
        count: &For,
        in_bounds: bool,
    ) -> Result<Operand, Declined> {
        let global = load.effect.reads().expect("a load");
        let data = cx.function.buffers[global].clone();
        let length = data.length.filter(|&length| cx.within(length, 4, i32::MAX.into())).ok_or("an operand is tiny")?;
        let (along, first, extent) = (side.axis.index, side.first, side.extent);
        let poly = cx.poly(index);
        let [trips_adjacent, points_adjacent] = [count.index, along].map(|counter| is_adjacent(cx, index, counter));
        let (fast, origin, run) =
            if trips_adjacent { (count.index, count.start, self.strips.depth) } else { (along, first, extent) };
        let base = poly.split(fast).1.plus(&cx.poly(origin));
        let widest = cx.widest_access(global).min(4).min(run).min(extent * self.strips.depth / self.threads).max(1);
        let packs = (trips_adjacent && cx.is_uniform(count.start) || points_adjacent && !trips_adjacent)
            && cx.attempt(|cx| {
                cx.is_poly_multiple(&Strides::default(), &base, widest)
                    && (in_bounds || cx.assume.multiple(&cx.function.values, length, widest))
            });
        // A copy cannot widen or scatter what it moves.
        let copy = self.copy && data.element.bytes() >= 4;
        let width = if packs && !(copy && trips_adjacent) { widest } else { 1 };
        if extent * self.strips.depth < self.threads || run / width > self.threads {
            return Err("its strips do not divide among the threads");
        }
        let local = cx.add_array(&data.name, Space::Local, data.element.ty(), self.strips.depth * (extent + PADDING));
        let last = (!in_bounds).then(|| cx.binary_imm(BinaryOp::Sub, length, width.into()));
        Ok(Operand {
            load: load.clone(),
            global,
            local,
            index,
            along,
            first,
            extent,
            trips_adjacent,
            width,
            copy,
            last,
        })
    }

    /// Appends what brings the strip that starts at `trip` to the local arrays.
    fn fetch(&self, cx: &mut Context, trip: Value, out: &mut Vec<Stmt>) {
        let mut stores = Vec::new();
        for operand in &self.operands {
            let (run, runs) = if operand.trips_adjacent {
                (self.strips.depth, operand.extent)
            } else {
                (operand.extent, self.strips.depth)
            };
            let (pitch, per_run) = (operand.extent + PADDING, run / operand.width);
            let (own_run, own_place) = cx.div_rem(self.thread, per_run);
            for first_run in (0..runs).step_by((self.threads / per_run) as usize) {
                let (slow, fast) = (cx.linear(&[(own_run, 1)], first_run), cx.linear(&[(own_place, operand.width)], 0));
                let (step, point) = if operand.trips_adjacent { (fast, slow) } else { (slow, fast) };
                let place = [(self.counter, cx.add(trip, step)), (operand.along, cx.add(operand.first, point))];
                let index = Substitution::of(place).value(cx, operand.index);
                let mut index = cx.canonical(index);
                if let Some(last) = operand.last {
                    index = cx.binary_imm(BinaryOp::Max, index, 0);
                    index = cx.binary(BinaryOp::Min, index, last);
                }
                let position = cx.linear(&[(step, pitch), (point, 1)], 0);
                if operand.copy {
                    let copy = Effect::Copy { to: operand.local, from: operand.global, count: operand.width as u8 };
                    out.push(Stmt::op(copy, &[position, index, cx.always()], &[]));
                    continue;
                }
                for (element, value) in (0..).zip(cx.load_many(out, operand.global, index, operand.width)) {
                    let offset = if operand.trips_adjacent { element * pitch } else { element };
                    stores.push(store(operand.local, cx.linear(&[(position, 1)], offset), value));
                }
            }
        }
        out.extend(stores);
        out.extend(self.operands.iter().any(|operand| operand.copy).then(await_copies).into_iter().flatten());
    }
}
