//! Shares out loops whose carried values are counts, integer sums or extremes, which no order can change.
//!
//! Each trip starts from the identity and passes its part to an atomic update of a cell. That is done outside all
//! parallel loops, and inside those that have too few points to fill the device; these are cut in three around it.

use super::surroundings::{Surroundings, is_long};
use updraft_analysis::{
    Context, Dependence, Footprint, element_for, flag_folded_by, folded_by, has_loop, has_parallel_loop, identity,
    store,
};
use updraft_ir::{
    AtomicOp, BinaryOp, Buffer, CompareOp, DeviceKind, Effect, FloatMode, For, Region, Stmt, Type, Value,
};

/// The points to a compute unit that fill it.
const ENOUGH_POINTS: i64 = 2048;
/// From this many trips on, a loop around parallel ones is better run by the device than by the host.
const TOO_MANY_LAUNCHES: i64 = 1 << 14;
/// The least work of a trip that pays for an atomic update which cannot be privatised.
const HEAVY_TRIP: i64 = 256;
/// The trips of a run, and the fewest runs, into which a light loop is cut so that several groups can share it.
const RUN: u32 = 4096;
const MANY_RUNS: i64 = 16;

/// Tells whether any loop changed.
pub(super) fn share_out(cx: &mut Context, region: &mut Region) -> bool {
    let mut changed = false;
    for mut stmt in std::mem::take(&mut region.stmts) {
        let replacement = match &stmt {
            Stmt::For(count) if !count.params.is_empty() => alone(cx, count),
            Stmt::For(count) if count.parallel => among_few_points(cx, count),
            _ => None,
        };
        if let Some(stmts) = replacement {
            region.stmts.extend(stmts);
            changed = true;
            continue;
        }
        if matches!(&stmt, Stmt::For(count) if count.parallel) {
            stmt.regions_mut()[0].walk_mut(&mut |inner| changed |= leave_to_schedules(cx, inner).is_some());
        } else {
            stmt.regions_mut().iter_mut().for_each(|inner| changed |= share_out(cx, inner));
        }
        region.stmts.push(stmt);
    }
    changed
}

/// The operation of each carried value, if its terms can be combined in any order.
fn combiners(cx: &mut Context, count: &For, may_round: bool) -> Option<Vec<BinaryOp>> {
    let operation = |position: usize| {
        let op = folded_by(cx, count, position).or_else(|| flag_folded_by(cx, count, position))?;
        (may_round || op != BinaryOp::Add || cx.ty(count.params[position]).is_int()).then_some(op)
    };
    (0..count.params.len()).map(operation).collect()
}

/// Cuts `count` into what fills cells with the values that it carries, a loop that carries nothing, and what fetches them.
pub(super) fn through_cells(cx: &mut Context, count: &For) -> Option<(Vec<Stmt>, For, Stmt)> {
    let (first, one, ops) = (cx.int(0), cx.int(1), combiners(cx, count, false)?);
    let cells = Cells::new(cx, count, ops, one, first);
    Some((cells.fill(cx, count), cells.updating(cx, count), cells.fetch(cx, count)))
}

/// The operation of each carried value, if the trips of `count` can run in any order.
fn operations(cx: &mut Context, count: &For, is_outermost: bool) -> Option<Vec<BinaryOp>> {
    let ops = combiners(cx, count, is_outermost && cx.options.floats == FloatMode::Fast)?;
    let is_free = |cx: &mut Context| {
        if count.parallel {
            cx.is_independent(count) || is_outermost && can_be_tested(cx, count)
        } else {
            cx.can_run_in_parallel(count)
        }
    };
    (count.runs_to_the_end() && is_free(cx)).then_some(ops)
}

/// Whether only the data can tell if the iterations of a `@Parallel` loop meet, which a later pass will then test.
fn can_be_tested(cx: &mut Context, count: &For) -> bool {
    let (footprint, own) = (Footprint::of(&count.body.stmts), cx.own_arrays(count));
    let mut shared = footprint.buffers().into_iter().filter(|it| footprint.written.contains(it) && !own.contains(it));
    cx.can_reorder(count)
        && !count.body.any_effect(|effect| !effect.is_access_or_check())
        && cx.attempt(|cx| {
            shared.all(|buffer| {
                if count.body.any_effect(|effect| matches!(effect, Effect::Atomic(_, it) if *it == buffer)) {
                    return cx.writes_in_any_order(count, &footprint, buffer);
                }
                !matches!(cx.conflicts(count, buffer), Dependence::Carried(_))
            })
        })
}

/// For a loop outside all parallel ones.
fn alone(cx: &mut Context, count: &For) -> Option<Vec<Stmt>> {
    let ops = operations(cx, count, true)?;
    // A short loop around parallel ones is better left to the host.
    let (trips, holds_nest) = (cx.trips(count), count.body.stmts.iter().any(has_parallel_loop));
    (count.parallel || is_long(cx, count) && (!holds_nest || cx.reaches(trips, TOO_MANY_LAUNCHES))).then_some(())?;
    let (first, one, top) = (cx.int(0), cx.int(1), Surroundings::none(cx));
    let cells = Cells::new(cx, count, ops, one, first);
    cells.buffers.iter().for_each(|&buffer| cx.function.buffers[buffer].reduce = true);
    Some([cells.fill(cx, count), vec![cells.shared(cx, count, top, 0)], vec![cells.fetch(cx, count)]].concat())
}

/// For a parallel loop that holds a heavy loop with such values, after nothing but loads.
fn among_few_points(cx: &mut Context, outer: &For) -> Option<Vec<Stmt>> {
    let footprint = Footprint::of(&outer.body.stmts);
    let position = outer.body.stmts.iter().position(|stmt| !footprint.can_repeat(&cx.function, stmt))?;
    let (before, [Stmt::For(count), after @ ..]) = outer.body.stmts.split_at(position) else { return None };
    let around = Surroundings::none(cx).within(cx, outer);
    let is_plain = cx.ty(outer.index) == Type::I32
        && !outer.body.escapes()
        && footprint.written.iter().all(|&buffer| cx.is_global(buffer));
    if cx.target.kind != DeviceKind::Gpu || count.params.is_empty() || !is_plain || !around.has_few_points(cx) {
        return None;
    }
    let ops = operations(cx, count, false)?;
    let in_runs = around.has_fewer_per_unit(cx, 1).then(|| in_runs(cx, count)).flatten();
    let count = in_runs.as_ref().unwrap_or(count);
    let each = cx.work(&count.body.stmts);
    // Cutting the outer loop is only as right as its promise, so one that visibly depends on itself is left whole.
    (cx.reaches(each, HEAVY_TRIP) && cx.is_independent(outer)).then_some(())?;
    let (point, points) = around.numbered(cx, 1)?;
    let cells = Cells::new(cx, count, ops, points, point);
    let parts = [
        cells.fill(cx, count),
        vec![cells.shared(cx, count, around, HEAVY_TRIP)],
        [&[cells.fetch(cx, count)], after].concat(),
    ];
    let nests = parts.map(|part| {
        let nest = For { body: Region::new([before, &part].concat()), ..outer.clone() };
        cx.copy(&Region::new(vec![Stmt::For(nest)]), &[]).stmts
    });
    Some(nests.concat())
}

/// A very long loop with no loop inside, as a loop over runs of its trips.
fn in_runs(cx: &mut Context, count: &For) -> Option<For> {
    let trips = cx.span(count.start, count.end);
    let is_plain = count.counts_by_ones(cx) && !count.body.stmts.iter().any(has_loop);
    (is_plain && cx.within(trips, MANY_RUNS * i64::from(RUN), 1 << 30)).then_some(())?;
    let (range, mut runs) = ([cx.int(0), cx.div_ceil(trips, RUN), cx.int(1)], Vec::new());
    cx.count(&mut runs, range, &count.inits, |cx, out, run, carried| {
        let offset = cx.linear(&[(run, RUN)], 0);
        let left = cx.sub(trips, offset);
        let range = [cx.int(0), cx.binary_imm(BinaryOp::Min, left, RUN.into()), cx.int(1)];
        cx.count(out, range, carried, |cx, out, within, carried| {
            let index = cx.linear(&[(count.start, 1), (offset, 1), (within, 1)], 0);
            cx.trip(out, count, index, carried, &[])
        })
    });
    let Some(Stmt::For(runs)) = runs.pop() else { return None };
    cx.learn_counters(&Region::new(vec![Stmt::For(runs.clone())]));
    Some(For { results: count.results.clone(), loc: count.loc, ..runs })
}

/// Gives an inner `@Parallel` loop the form in which a schedule can share its trips and combine their parts.
fn leave_to_schedules(cx: &mut Context, stmt: &mut Stmt) -> Option<()> {
    let Stmt::For(count @ For { parallel: true, .. }) = stmt else { return None };
    (!count.params.is_empty()).then_some(())?;
    let ops = operations(cx, count, false)?;
    let mut body = from_identity(cx, count, &ops);
    for ((part, &param), op) in body.end.args_mut().iter_mut().zip(&count.params).zip(ops) {
        *part = cx.binary(op, param, *part);
    }
    (count.body, count.parallel) = (body, false);
    Some(())
}

/// A trip that yields only its own part of each carried value.
fn from_identity(cx: &mut Context, count: &For, ops: &[BinaryOp]) -> Region {
    let neutral = count.params.iter().zip(ops).map(|(&param, &op)| {
        let ty = cx.ty(param);
        (param, identity(cx, op, ty))
    });
    let (pairs, mut body): (Vec<_>, _) = (neutral.collect(), count.body.clone());
    cx.replace(&mut body, &pairs);
    body
}

/// The elements of scratch memory that stand in for a loop's carried values.
struct Cells {
    buffers: Vec<Buffer>,
    ops: Vec<BinaryOp>,
    index: Value,
}

impl Cells {
    fn new(cx: &mut Context, count: &For, ops: Vec<BinaryOp>, length: Value, index: Value) -> Cells {
        if !ops.is_empty() {
            cx.explain(count.loc, "what it carries can be combined in any order, so it may run in parallel");
        }
        let cell = |&param: &Value| cx.add_scratch("total", element_for(cx.ty(param)), length);
        Cells { buffers: count.params.iter().map(cell).collect(), ops, index }
    }

    fn fill(&self, cx: &mut Context, count: &For) -> Vec<Stmt> {
        self.buffers.iter().zip(&count.inits).map(|(&cell, &init)| store(cell, self.index, cx.widened(init))).collect()
    }

    /// A statement that gives the loop's results their values.
    fn fetch(&self, cx: &mut Context, count: &For) -> Stmt {
        cx.fetch(self.buffers.iter().copied(), self.index, &count.results)
    }

    /// The loop as a parallel one. So is the loop that it passes its values through, while points are short and each
    /// would still have `least_work`.
    fn shared(&self, cx: &mut Context, count: &For, around: Surroundings, least_work: i64) -> Stmt {
        let (params, inits, results) = Default::default();
        let mut shared = For { params, inits, results, parallel: true, ..count.clone() };
        let around = around.within(cx, &shared);
        if let Some((Stmt::For(inner), before)) = count.body.stmts.split_last()
            && inner.inits == count.params
            && count.body.end.args() == &inner.results[..]
            && around.has_fewer_per_unit(cx, ENOUGH_POINTS)
            && before.iter().all(|stmt| Footprint::of(&count.body.stmts).can_repeat(&cx.function, stmt))
            && operations(cx, inner, false).as_ref() == Some(&self.ops)
            && let each = cx.work(&inner.body.stmts)
            && cx.reaches(each, least_work)
        {
            shared.body = Region::new([before, &[self.shared(cx, inner, around, least_work)]].concat());
            return Stmt::For(shared);
        }
        Stmt::For(For { parallel: true, ..self.updating(cx, count) })
    }

    /// The loop with an atomic update of a cell in the place of each value that it carries.
    fn updating(&self, cx: &mut Context, count: &For) -> For {
        let mut body = from_identity(cx, count, &self.ops);
        let parts = std::mem::take(&mut body.end);
        for ((&cell, &op), &part) in self.buffers.iter().zip(&self.ops).zip(parts.args()) {
            let ty = cx.ty(part);
            let neutral = identity(cx, op, ty);
            let [part, neutral] = [part, neutral].map(|value| cx.widened(value));
            let update = Stmt::op(Effect::Atomic(AtomicOp::Combine(op), cell), &[self.index, part], &[]);
            let is_privatised = cx.function.buffers[cell].reduce;
            let matters = if is_privatised { cx.always() } else { cx.compare(CompareOp::Ne, part, neutral) };
            body.stmts.push(Stmt::when(matters, vec![update]));
        }
        let (params, inits, results) = Default::default();
        For { params, inits, results, body, ..count.clone() }
    }
}
