//! Lets the whole device add a `@Reduce` total that each of a few points has to itself, such as the sum of a long row.
//!
//! Its loop is cut into runs of a fixed length. The runs of all points are added in parallel, and each point then adds
//! the totals of its runs, so the order depends on no schedule. Where points are many, they keep Java's order.

use super::runs::{Runs, Table};
use crate::simplify::{simplify_task, unroll_small_loops};
use rustc_hash::FxHashSet;
use updraft_analysis::{Context, Footprint, accesses, folded_by, has_loop, identity};
use updraft_ir::{BinaryOp, Buffer, Effect, For, Loop, Region, Space, Stmt, Type, Value, ValueList};

const RUN: u32 = 2048;
/// So many points to a compute unit keep it busy, if a team shares the terms of each.
const MANY_POINTS: i64 = 32;
/// The terms of one point, and those of all, from which a second launch pays.
const LONG: i64 = 1 << 14;
const MUCH: i64 = 1 << 20;

/// Takes `@Parallel` off the loops that go on from an earlier `total`. They need no notice, because threads share their
/// terms either way.
pub(super) fn unmark_loops(body: &mut Region, total: Buffer) {
    body.walk_mut(&mut |stmt| {
        if let Stmt::Loop(Loop { parallel, body, .. }) | Stmt::For(For { parallel, body, .. }) = stmt {
            *parallel &= !goes_on(body, total);
        }
    });
}

fn goes_on(body: &Region, total: Buffer) -> bool {
    let ops = accesses(body, total);
    ops.iter().any(|op| op.effect == Effect::Store(total)) && ops[0].effect == Effect::Load(total)
}

/// Turns the totals that are still in private memory into values, and tells whether there were any.
pub(super) fn add_in_runs(cx: &mut Context, body: &mut Region) -> bool {
    let totals = cx.function.buffers.iter().filter(|(_, data)| data.space == Space::Private && data.reduce);
    let totals: Vec<Buffer> = totals.map(|(buffer, _)| buffer).collect();
    if totals.is_empty() {
        return false;
    }
    // These loops have no other floats that could become carried values.
    let mut counters = FxHashSet::default();
    each_own_loop(cx, body, &mut Vec::new(), &mut |cx, count, axes| {
        let Footprint { read, written, .. } = Footprint::of(&count.body.stmts);
        let is_state = |it: &Buffer| written.contains(it) && !totals.contains(it);
        let is_free = !count.params.iter().any(|&param| cx.ty(param).is_float()) && !read.iter().any(is_state);
        if is_free && totals.iter().any(|&total| goes_on(&count.body, total)) && is_worth_cutting(cx, count, axes) {
            counters.insert(count.index);
        }
        None
    });
    totals.iter().for_each(|&total| cx.function.buffers[total].reduce = false);
    if counters.is_empty() {
        return true;
    }
    // An array of totals only becomes values once the loops that fill and read it are gone.
    std::mem::swap(&mut cx.function.body, body);
    unroll_small_loops(&mut cx.function);
    simplify_task(cx);
    std::mem::swap(&mut cx.function.body, body);
    each_own_loop(cx, body, &mut Vec::new(), &mut |cx, count, axes| {
        counters.contains(&count.index).then(|| in_runs(cx, count, axes)).flatten()
    });
    true
}

/// A counter's distance from its start, and how many values it takes.
type Axis = [Value; 2];

type Visitor<'a> = &'a mut dyn FnMut(&mut Context, &For, &[Axis]) -> Option<Vec<Stmt>>;

/// Lets `visit` replace each sequential loop that lies in a rectangular nest, which starts with a parallel loop.
fn each_own_loop(cx: &mut Context, region: &mut Region, axes: &mut Vec<Axis>, visit: Visitor) {
    for mut stmt in std::mem::take(&mut region.stmts) {
        match &mut stmt {
            Stmt::For(count) if count.parallel || !axes.is_empty() => {
                if count.counts_by_ones(cx) {
                    if !count.parallel
                        && let Some(stmts) = visit(cx, count, axes)
                    {
                        region.stmts.extend(stmts);
                        continue;
                    }
                    if cx.is_uniform(count.start) && cx.is_uniform(count.end) {
                        axes.push([cx.sub(count.index, count.start), cx.span(count.start, count.end)]);
                        each_own_loop(cx, &mut count.body, axes, visit);
                        axes.pop();
                    }
                }
            }
            Stmt::Loop(repeat) if repeat.parallel || !axes.is_empty() => {}
            _ => stmt.regions_mut().iter_mut().for_each(|inner| each_own_loop(cx, inner, axes, visit)),
        }
        region.stmts.push(stmt);
    }
}

fn points(cx: &mut Context, axes: &[Axis]) -> Value {
    axes.iter().fold(cx.constant(1_i64), |all, &[_, extent]| {
        let extent = cx.convert(Type::I64, extent);
        cx.times(all, extent)
    })
}

fn is_worth_cutting(cx: &mut Context, count: &For, axes: &[Axis]) -> bool {
    let (points, terms) = (points(cx, axes), cx.loop_work(count));
    let (all, many) = (cx.times(points, terms), MANY_POINTS * i64::from(cx.target.compute_units));
    cx.longest_span(count.start, count.end).is_some()
        && cx.reaches(terms, LONG)
        && cx.reaches(all, MUCH)
        && !cx.reaches(points, many)
}

fn in_runs(cx: &mut Context, count: &For, axes: &[Axis]) -> Option<Vec<Stmt>> {
    let ops: Vec<BinaryOp> = (0..count.params.len()).map(|at| folded_by(cx, count, at)).collect::<Option<_>>()?;
    (!ops.is_empty() && cx.is_independent(count)).then_some(())?;
    let runs = Runs::new(cx, count, if count.body.stmts.iter().any(has_loop) { 1 } else { RUN })?;
    let rows = points(cx, &[axes, &[[runs.most; 2]]].concat());
    // A product that has reached the limit of estimates is no longer exact.
    cx.within(rows, 0, 1 << 28).then_some(())?;
    let types: Vec<Type> = count.params.iter().map(|&param| cx.ty(param)).collect();
    let neutral: ValueList = ops.iter().zip(types).map(|(&op, ty)| identity(cx, op, ty)).collect();
    let rows = cx.convert(Type::I32, rows);
    let table = Table::new(cx, "totals", &neutral, rows);
    let first = axes.iter().chain(&[[cx.int(0), runs.most]]).fold(cx.int(0), |outer, &[place, extent]| {
        let before = cx.mul(outer, extent);
        cx.add(before, place)
    });

    cx.explain(count.loc, "its @Reduce total is added in runs, which go in parallel");
    let mut out = Vec::new();
    cx.each_in_parallel(&mut out, runs.count, count.loc, |cx, out, run| {
        let parts =
            runs.through(cx, out, run, &neutral, |cx, out, index, so_far| cx.trip(out, count, index, so_far, &[]));
        let row = cx.add(first, run);
        table.put(cx, out, row, &parts);
    });
    let range = [cx.int(0), runs.count, cx.int(1)];
    cx.count(&mut out, range, &count.inits, |cx, out, run, so_far| {
        let row = cx.add(first, run);
        let parts = table.get(cx, out, row);
        ops.iter().zip(so_far).zip(parts).map(|((&op, &total), part)| cx.binary(op, total, part)).collect()
    });
    if let Some(Stmt::For(over_runs)) = out.last_mut() {
        (over_runs.results, over_runs.loc) = (count.results.clone(), count.loc);
    }
    Some(out)
}
