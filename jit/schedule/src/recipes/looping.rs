//! The recipe for a GPU and inner loops that each thread runs by itself.

use super::{Model, ceiling, floor};
use crate::steps::cache::broadcast;
use crate::steps::coarsen::may_fail_out_of_order;
use crate::steps::{Broadcast, Pipeline, Predicate, Schedule, SkipCycles, Unroll, chase, cycles, predicate};
use updraft_analysis::{Context, Variance, diverges, has_loop};
use updraft_ir::Stmt;

/// In a row of this many points, the blocks at its two ends matter little.
const LONG_ROW: i64 = 1024;
/// A point with more values than this takes too many registers for several to search at once.
const SHORT_SEARCH: u32 = 100;

/// A point with more values than this hides much of the time of its loads by itself.
const LONG_TRIP: u32 = 64;

pub(super) fn thread_for_each(model: &Model, cx: &mut Context) -> Vec<Schedule> {
    let (profile, units) = (model.profile, model.target.compute_units);
    if profile.trips == 0 {
        return Vec::new();
    }
    let threads = if profile.points() < i64::from(units) * 1024 { 128 } else { 256 };
    // With no memory to stream, a compact subgroup has the most alike points, and so diverges least.
    let across = if profile.touches.iter().all(|touch| touch.count < 2.0) { 8 } else { 32 };
    let unrolled = |pack, repeat, factor| model.peeled(threads, across, pack, repeat).with(Unroll { factor });
    let mut ranked = Vec::new();
    if only_searches(model, cx) {
        // No loop is counted, so there is nothing to unroll.
        let shapes = [(threads, 2), (threads / 2, 2), (threads, 4), (threads, 1)];
        return shapes.map(|(threads, points)| model.flat(threads, threads, [1, 1], [model.jam.min(points), 1])).into();
    }
    if cycles::may_occur(cx, &model.nest.body) {
        let plain = model.peeled(threads, across, [1, 1], [1, 1]);
        ranked.extend([8, 4].map(|factor| plain.clone().with(SkipCycles(Unroll { factor }))));
    } else if diverges(cx, &model.nest.body) && !keeps_in_step(model, cx) || model.repeats_loops() {
        // The points of a block would run one after another, and share nothing.
    } else if profile.reuse(1) > 0.2 {
        ranked.extend(predicated(model, cx).into_iter().chain(sharing_along_both(model)));
    } else if profile.reuse(0) > 0.2 {
        let trips = broadcast::find(cx, model.nest).map(|(count, _)| cx.trips(count)).and_then(|trips| cx.peek(trips));
        let shares_operands =
            trips.is_some_and(|trips| 4 * trips >= profile.trips) && !model.nest.has_private_array(cx);
        let (most, mut shapes) = (model.jam.min(floor(512 / i64::from(profile.size), 8)), [(4, 4), (8, 8), (2, 16)]);
        // However long a body is, one that waits for the loads that all points share gains from a second point.
        let is_fed = 5.0 * profile.accesses(|touch| profile.stride(touch, 0) == 0) > profile.work.operations;
        if most == 1 && model.jam > 1 && is_fed {
            ranked.push(model.peeled(128, across, [1, 1], [2, 1]).with(Unroll { factor: 2 }));
        }
        // A light loop is bound by its loads, of which the largest block shares most.
        shapes.swap(0, usize::from(most == 8));
        for (points, unroll) in shapes {
            let points = most.min(points);
            let unroll = if model.jam == 1 { unroll.max(8) } else { unroll };
            // One group to a compute unit fetches each strip once, and leaves no unit with more than its share.
            let share = ceiling(profile.points() / i64::from(points * units) + 1, 512).max(threads / 2);
            let cached =
                model.flat(share, across, [points, 1], [1, 1]).with(Broadcast { unroll }).with(Pipeline::default());
            let strip = ceiling(profile.points() / i64::from(points), share);
            ranked.extend((shares_operands && strip > 1 && profile.trips >= 4 * i64::from(strip)).then_some(cached));
            ranked.push(unrolled([points, 1], [1, 1], unroll));
        }
    }
    let (pack, repeat) = model.along_x(model.affordable.min(if model.jam > 1 { 4 } else { 2 }));
    // A subgroup takes the most batches of any of its lanes and then the most single trips, so batches must be short.
    let factors = match shortest_rows(model, cx) {
        Some(..16) => [2, 4, 1],
        Some(16..32) => [4, 2, 8],
        // Rows of unknown length may be short, and many copies of a long trip take the registers of other threads.
        None if profile.size > LONG_TRIP && has_loaded_limits(model, cx) => [2, 1, 4],
        _ => [8, 4, 16],
    };
    ranked.extend(factors.map(|factor| unrolled([1, 1], [1, 1], factor)));
    ranked.push(unrolled([pack, 1], [repeat, 1], 4));
    ranked
}

/// Whether there are points to spare, whose loops are all short searches that can run in step.
fn only_searches(model: &Model, cx: &Context) -> bool {
    let stmts = &model.nest.body.stmts;
    model.jam > 1
        && model.profile.size <= SHORT_SEARCH
        && !may_fail_out_of_order(cx, stmts)
        && stmts.iter().all(|stmt| !has_loop(stmt) || chase::is_chase(cx, stmt))
}

/// The least average length of the sparse rows that inner loops walk.
fn shortest_rows(model: &Model, cx: &mut Context) -> Option<i64> {
    let mut averages = Vec::new();
    model
        .nest
        .body
        .walk(&mut |stmt| averages.extend(if let Stmt::For(count) = stmt { cx.average_row(count) } else { None }));
    averages.into_iter().filter_map(|average| cx.peek(average)).filter(|&average| average > 1).min()
}

/// Whether nothing bounds the trips of some innermost counted loop.
fn has_loaded_limits(model: &Model, cx: &mut Context) -> bool {
    model.nest.body.any(&mut |stmt| {
        matches!(stmt, Stmt::For(it) if !it.body.stmts.iter().any(has_loop) && !cx.is_host(it.end) && cx.longest_span(it.start, it.end).is_none())
    })
}

/// Whether all points of a block make the same trips, although data may say how many.
fn keeps_in_step(model: &Model, cx: &Context) -> bool {
    let Model { nest, profile, .. } = *model;
    let mut with_block = Variance::through(cx, profile.tiled.iter().map(|&axis| nest.axes[axis].index), &nest.body);
    !nest.body.any(&mut |stmt| match stmt {
        Stmt::For(count) => [count.start, count.end].iter().any(|&limit| with_block.varies(cx, limit)),
        _ => matches!(stmt, Stmt::Loop(_) | Stmt::Block(_)),
    })
}

/// For tests at the borders of short rows, where few blocks would lie in the interior.
fn predicated(model: &Model, cx: &mut Context) -> Vec<Schedule> {
    let is_short = (0..2).any(|side| model.profile.extent(side) < LONG_ROW);
    if !model.border || !is_short || model.jam < 16 || !predicate::has_plain_branch(cx, model.nest, &model.nest.body) {
        return Vec::new();
    }
    // Without its branches a point has less code, so its block can be larger.
    let shapes = [[8, 8], [4, 8], [8, 4]].into_iter().filter(|[columns, rows]| columns * rows <= 2 * model.jam);
    shapes.map(|pack| model.stacked(128, 32, pack, [1, 1]).with(Predicate)).collect()
}

/// Blocks with the fewest loads to a point.
fn sharing_along_both(model: &Model) -> Vec<Schedule> {
    let (profile, mut shapes, mut ranked) = (model.profile, [[4, 8], [8, 4], [16, 2], [2, 16]], Vec::new());
    shapes.sort_by(|&a, &b| profile.loads_per_point(a).total_cmp(&profile.loads_per_point(b)));
    let [best, second, ..] = shapes;
    for [columns, rows] in [best, second, [best[0].min(8), best[1].min(4)]] {
        let rows = model.jam.min(rows);
        let columns = (model.jam / rows).min(columns);
        // Overlapping windows pay for adjacent points even where they cannot be packed.
        let is_packed = model.width >= columns.min(4);
        ranked.extend((is_packed || profile.reuse(0) > 0.6).then(|| model.peeled(128, 32, [columns, rows], [1, 1])));
        ranked.extend((!is_packed).then(|| model.peeled(128, 32, [1, rows], [columns, 1])));
    }
    ranked.into_iter().map(|schedule| schedule.with_if(profile.size <= 32, Unroll { factor: 4 })).collect()
}
