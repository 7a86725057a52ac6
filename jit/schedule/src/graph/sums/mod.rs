//! Takes long float sums on the whole device, with the bits that adding in Java's order gives.
//!
//! The terms are cut into tiles. Their totals, added in any order, give a guess at where each tile starts. From its guess
//! a tile is made into one [summary](crate::steps::summary), and one group then follows the summaries from the
//! true start. It takes a tile again only if the sum comes nearer to a power of two in it than the guess was to the sum.

mod running;
mod terms;
mod tiles;

use super::nests::{Rows, inputs};
use crate::nest::Axis;
use terms::Sums;
use tiles::{Shape, Tiles};
use updraft_analysis::{Context, Footprint, free_variables};
use updraft_ir::{DeviceKind, Effect, FloatMode, For, Region, Stmt, Type, Value};

/// Below this many terms, one group is done before three kernels are.
const MIN_TERMS: i64 = 1 << 15;
/// With more sums than this to a compute unit, each keeps a part of the device busy as it is.
const MAX_ROWS: i64 = 4;
/// From this many sums on, neighbouring threads can take neighbouring sums.
const MIN_ROWS_ACROSS: i64 = 16;

/// Tells whether any loop changed.
pub(super) fn spread_sums(cx: &mut Context, region: &mut Region) -> bool {
    if cx.target.kind != DeviceKind::Gpu {
        return false;
    }
    let mut changed = false;
    for mut stmt in std::mem::take(&mut region.stmts) {
        let mut kernels = Vec::new();
        let replacement = visit(cx, &mut stmt, &Rows::default(), &mut kernels);
        if replacement.is_none() && !matches!(&stmt, Stmt::For(count) if count.parallel) {
            stmt.regions_mut().iter_mut().for_each(|inner| changed |= spread_sums(cx, inner));
        }
        changed |= !kernels.is_empty();
        region.stmts.extend(kernels);
        region.stmts.extend(replacement.unwrap_or(vec![stmt]));
    }
    changed
}

/// Appends the kernels for the sums in `stmt`. If it is itself their loop, gives the loads that replace it.
fn visit(cx: &mut Context, stmt: &mut Stmt, rows: &Rows, out: &mut Vec<Stmt>) -> Option<Vec<Stmt>> {
    let Stmt::For(count) = stmt else { return None };
    if !count.parallel {
        let is_alone = rows.axes.is_empty() && count.params.iter().any(|&param| cx.ty(param).is_float());
        let is_seen = is_alone && Sums::of(cx, count).is_none();
        return if is_seen { running::spread(cx, count, out) } else { spread(cx, count, rows, out) };
    }
    let is_axis = cx.ty(count.index) == Type::I32 && cx.is_uniform(count.start) && cx.is_uniform(count.end);
    (is_axis && count.threads().is_none()).then_some(())?;
    let mut rows = rows.clone();
    rows.axes.push(Axis { index: count.index, start: count.start, end: count.end });
    let outer = rows.earlier.len();
    for mut inner in std::mem::take(&mut count.body.stmts) {
        let replacement = visit(cx, &mut inner, &rows, out);
        rows.earlier.extend(replacement.unwrap_or(vec![inner]));
    }
    count.body.stmts = rows.earlier.split_off(outer);
    None
}

fn spread(cx: &mut Context, count: &For, rows: &Rows, out: &mut Vec<Stmt>) -> Option<Vec<Stmt>> {
    count.params.iter().any(|&param| cx.ty(param).is_float()).then_some(())?;
    let stmt = Stmt::For(count.clone());
    let can_go_first = !Footprint::of([&stmt]).conflicts(&cx.function, &Footprint::of(&rows.earlier))
        && (rows.axes.is_empty() || !count.body.any_effect(|effect| matches!(effect, Effect::Check(_))));
    let so_far = Footprint::of(rows.earlier.iter().chain([&stmt]));
    let earlier = inputs(cx, &rows.earlier, free_variables(cx, &stmt), &so_far).filter(|_| can_go_first)?;
    let rows = Rows { axes: rows.axes.clone(), earlier };
    let sums = Sums::of(cx, count).filter(|sums| sums.families.iter().all(|family| Tiles::fit(cx, family)))?;
    let (row_count, most_rows) = (rows.count(cx), MAX_ROWS * i64::from(cx.target.compute_units));
    let is_few = |cx: &mut Context| {
        let spans: Vec<Value> = rows.axes.iter().map(|axis| cx.span(axis.start, axis.end)).collect();
        spans.into_iter().chain([row_count]).all(|span| cx.within(span, 1, most_rows))
    };
    (cx.peek(row_count)? <= most_rows && cx.reaches(sums.trips, MIN_TERMS)).then_some(())?;
    cx.attempt(|cx| is_few(cx) && sums.can_spread(cx, row_count)).then_some(())?;

    let mut shapes = vec![Some(Shape::Groups)];
    if sums.can_recompute(cx) && rows.axes.last().is_some_and(|axis| sums.reads_along(cx, axis.index)) {
        shapes.insert(usize::from(cx.peek(row_count) < Some(MIN_ROWS_ACROSS)), Some(Shape::Threads));
    }
    // A loop that stays as it is may fuse or reorder other operations.
    shapes.extend((cx.options.floats == FloatMode::Exact).then_some(None));
    let shape = cx.choose(shapes)??;
    sums.levels().for_each(|level| cx.withdraw_notice(level.loc));
    cx.explain(count.loc, "its sums are taken in tiles on the whole device, and joined in Java's order");

    let (row, mut loads) = (rows.number(cx), Vec::new());
    for (family, terms) in sums.families.iter().zip(sums.terms(cx, &rows, out)) {
        let results = Tiles::new(cx, family, &terms, shape, count.loc).add_up(cx, out);
        for (member, &position) in (0..).zip(&family.positions) {
            let lane = cx.linear(&[(row_count, member), (row, 1)], 0);
            loads.push(Stmt::op(Effect::Load(results), &[lane], &[count.results[position]]));
        }
    }
    Some(loads)
}
