//! Brings independent loops outwards, whatever order the user wrote them in.
//!
//! A sequential loop that is provably independent becomes parallel. A sequential loop around a parallel one, whose
//! trips only accumulate into the same elements, moves inside it. A parallel loop around several nests is cut in
//! pieces. Each element keeps the order of its operations.

use crate::analysis::{Footprint, Variance, escapes, has_effect, has_loop, has_parallel_loop};
use crate::context::Context;
use updraft_ir::{Effect, For, Region, Space, Stmt, Type};

/// The fewest trips for which a sequential loop is worth an axis, inside a parallel loop and outside any.
const MIN_INNER_TRIPS: i64 = 17;
const MIN_OUTER_TRIPS: i64 = 1024;

/// Tells whether anything changed.
pub(super) fn expose_parallelism(cx: &mut Context, body: &mut Region) -> bool {
    let before = body.clone();
    visit(cx, body, false);
    *body != before
}

fn visit(cx: &mut Context, region: &mut Region, in_parallel: bool) {
    for mut stmt in std::mem::take(&mut region.stmts) {
        if let Stmt::For(count) = &mut stmt {
            promote(cx, count, if in_parallel { MIN_INNER_TRIPS } else { MIN_OUTER_TRIPS });
        }
        let inside = in_parallel || matches!(&stmt, Stmt::For(count) if count.parallel);
        stmt.regions_mut().iter_mut().for_each(|inner| visit(cx, inner, inside));
        match stmt {
            Stmt::For(count) if count.parallel => region.stmts.extend(distribute(cx, count)),
            Stmt::For(count) => region.stmts.push(Stmt::For(sink(cx, count))),
            other => region.stmts.push(other),
        }
    }
}

/// The first exception in Java's order is the one to report, so loops that can throw keep their order.
fn can_reorder(cx: &Context, count: &For) -> bool {
    let private =
        Footprint::of(&count.body.stmts).written.iter().any(|&b| cx.function.buffers[b].space != Space::Global);
    count.params.is_empty() && !private && !count.body.any_effect(|effect| matches!(effect, Effect::Check(_)))
}

fn promote(cx: &mut Context, count: &mut For, min_trips: i64) {
    if count.parallel || cx.as_int(count.step) != Some(1) || cx.ty(count.index) != Type::I32 || !can_reorder(cx, count)
    {
        return;
    }
    let span = cx.exact(count.end).minus(&cx.exact(count.start));
    let most = cx.greatest(&span).and_then(|most| most.eval(|atom| cx.peek(atom)));
    if most.is_some_and(|trips| (i128::from(min_trips)..i32::MAX.into()).contains(&trips)) && cx.is_independent(count) {
        count.parallel = true;
        cx.explain(count.loc, "its trips are independent, so it may run in parallel");
    }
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
        && can_reorder(cx, &outer)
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
