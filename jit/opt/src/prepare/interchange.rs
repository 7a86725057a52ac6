//! Brings independent loops outwards, whatever order the user wrote them in.
//!
//! A sequential loop that is provably independent becomes parallel. A sequential loop around a parallel one, whose
//! trips only accumulate into the same elements, moves inside it. A parallel loop around several nests is cut in
//! pieces. Each element keeps the order of its operations.

use crate::analysis::{Footprint, Variance, escapes, has_effect, has_loop, has_parallel_loop};
use crate::context::Context;
use updraft_ir::{CompareOp, Effect, For, Region, Stmt};

/// The fewest trips for which a sequential loop inside a parallel one is worth an axis.
const MIN_INNER_TRIPS: i64 = 17;
/// The same for shorter loops, directly inside each other, together.
const MIN_BLOCK_TRIPS: i64 = 64;
/// The same for a loop with a reduction, whose tiles are wide.
const MIN_REDUCING_TRIPS: i64 = 128;
/// The least work for which a loop outside all parallel ones is worth a kernel.
const MIN_OUTER_WORK: i64 = 1024;

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Outside,
    InParallel,
    /// In a short loop that was only made parallel together with this one.
    InBlock,
}

/// Tells whether anything changed.
pub(super) fn expose_parallelism(cx: &mut Context, body: &mut Region) -> bool {
    let before = body.clone();
    visit(cx, body, Place::Outside);
    *body != before
}

fn visit(cx: &mut Context, region: &mut Region, place: Place) {
    for mut stmt in std::mem::take(&mut region.stmts) {
        let inside = match &mut stmt {
            Stmt::For(count) if count.parallel => Place::InParallel,
            Stmt::For(count) if let Some(inside) = promotion(cx, count, place) => {
                count.parallel = true;
                cx.explain(count.loc, "its trips are independent, so it may run in parallel");
                inside
            }
            _ if place == Place::InBlock => Place::InParallel,
            _ => place,
        };
        stmt.regions_mut().iter_mut().for_each(|inner| visit(cx, inner, inside));
        match stmt {
            Stmt::For(count) if count.parallel => region.stmts.extend(distribute(cx, count)),
            Stmt::For(count) => region.stmts.push(Stmt::For(sink(cx, count))),
            other => region.stmts.push(other),
        }
    }
}

/// The place of the body of a sequential loop, if the loop can run in parallel and that pays.
fn promotion(cx: &mut Context, count: &For, place: Place) -> Option<Place> {
    let mut inside = None;
    cx.attempt(|cx| {
        let is_free = count.params.is_empty() && cx.longest_span(count.start, count.end).is_some();
        is_free && cx.can_run_in_parallel(count) && {
            inside = paying_place(cx, count, place);
            true
        }
    });
    inside
}

fn paying_place(cx: &mut Context, count: &For, place: Place) -> Option<Place> {
    let trips = cx.trips(count);
    let only_loop = match count.body.stmts.split_last() {
        Some((Stmt::For(inner), before)) if !before.iter().any(has_loop) => Some(inner),
        _ => None,
    };
    let pays = if place == Place::Outside {
        // With few trips, loops side by side in the body would each do better with the whole device to themselves.
        let holds_nests = only_loop.is_none() && count.body.stmts.iter().any(has_parallel_loop);
        let work = if holds_nests { trips } else { cx.loop_work(count) };
        cx.reaches(work, MIN_OUTER_WORK)
    } else if count.body.any_effect(|effect| matches!(effect, Effect::Atomic(..))) {
        // The bits of a `@Reduce` follow from this choice, so earlier arguments must have no say in it.
        let is_short = cx.compare_imm(CompareOp::Lt, trips, MIN_REDUCING_TRIPS);
        cx.pin(is_short) == Some(false)
    } else {
        place == Place::InBlock || cx.reaches(trips, MIN_INNER_TRIPS)
    };
    if pays {
        return Some(Place::InParallel);
    }
    let inner = only_loop.filter(|inner| place == Place::InParallel && inner.params.is_empty())?;
    let inner_trips = cx.trips(inner);
    let both = cx.times(trips, inner_trips);
    let is_block = cx.peek(inner_trips) < Some(MIN_INNER_TRIPS) && cx.peek(both) >= Some(MIN_BLOCK_TRIPS);
    let reduces = count.body.any_effect(|effect| matches!(effect, Effect::Atomic(..)));
    (is_block && !reduces && cx.can_run_in_parallel(inner)).then_some(Place::InBlock)
}

/// Moves a sequential loop inside the parallel loops that it holds, as far as that is legal.
fn sink(cx: &mut Context, mut outer: For) -> For {
    let Some((Stmt::For(inner), before)) = outer.body.stmts.split_last() else { return outer };
    let footprint = Footprint::of(&outer.body.stmts);
    let mut per_trip = Variance::through(cx, [outer.index], &outer.body);
    let mut same_elements = true;
    inner.body.walk_ops(|op| {
        let touched = op.effect.reads().or(op.effect.writes());
        let changing = touched.is_some_and(|buffer| footprint.changes(&cx.function, buffer));
        same_elements &= !changing || !per_trip.varies(cx, op.args[0]);
    });
    let mut local = Variance::of(before.iter().flat_map(|stmt| stmt.results().clone()).chain([outer.index]));
    let legal = inner.parallel
        && same_elements
        && outer.params.is_empty()
        && cx.can_reorder(&outer)
        && !outer.body.escapes()
        && before.iter().all(|stmt| footprint.can_repeat(&cx.function, stmt))
        && ![inner.start, inner.end].iter().any(|&limit| local.varies(cx, limit))
        && cx.is_independent(inner);
    if !legal {
        return outer;
    }
    let Some(Stmt::For(mut inner)) = outer.body.stmts.pop() else { unreachable!("matched above") };
    cx.explain(outer.loc, "moved inside the parallel loop that it holds");
    outer.body.stmts.append(&mut inner.body.stmts);
    inner.body = Region::new(vec![Stmt::For(sink(cx, outer))]);
    inner
}

/// Gives each nest in a parallel loop its own copy of the loop, unless values pass between them.
fn distribute(cx: &mut Context, count: For) -> Vec<Stmt> {
    let stmts = &count.body.stmts;
    let footprint = Footprint::of(stmts);
    let is_deep =
        |stmt: &Stmt| matches!(stmt, Stmt::For(inner) if inner.parallel && inner.body.stmts.iter().any(has_loop));
    let repeatable: Vec<bool> = stmts.iter().map(|stmt| footprint.can_repeat(&cx.function, stmt)).collect();
    let work = || stmts.iter().zip(&repeatable).filter(|(_, repeatable)| !**repeatable).map(|(stmt, _)| stmt);
    let separable = |stmt: &Stmt| {
        stmt.results().is_empty()
            && has_parallel_loop(stmt)
            && !escapes(stmt)
            && !has_effect(stmt, |effect| matches!(effect, Effect::Check(_)))
    };
    let private = footprint.written.iter().any(|&buffer| !cx.is_global(buffer));
    if private || work().count() < 2 || !work().any(is_deep) || !work().all(separable) {
        return vec![Stmt::For(count)];
    }
    let pieces: Vec<Stmt> = (0..stmts.len())
        .filter(|&position| !repeatable[position])
        .map(|position| {
            let kept = (0..=position).filter(|&other| other == position || repeatable[other]);
            Stmt::For(For { body: Region::new(kept.map(|other| stmts[other].clone()).collect()), ..count.clone() })
        })
        .collect();
    pieces.into_iter().flat_map(|piece| cx.copy(&Region::new(vec![piece]), &[]).stmts).collect()
}
