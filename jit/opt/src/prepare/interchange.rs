//! Brings independent loops outwards, whatever order the user wrote them in.
//!
//! A sequential loop that is provably independent becomes parallel. A sequential loop around a parallel one, whose
//! trips only accumulate into the same elements, moves inside it. Loops are cut where that lets them
//! move. Each element keeps the order of its operations.

use super::fission;
use super::surroundings::Surroundings;
use crate::simplify::trips;
use updraft_analysis::{Context, Footprint, Variance, ends_in_notice, has_loop, has_parallel_loop};
use updraft_ir::{BinaryOp, DeviceKind, Effect, For, Region, Stmt, Type, Value};

/// The fewest trips for which a sequential loop inside a parallel one is worth an axis.
const MIN_INNER_TRIPS: i64 = 17;
/// The same for shorter loops, directly inside each other, together.
const MIN_BLOCK_TRIPS: i64 = 64;
/// The same for a loop with a reduction, whose tiles are wide.
const MIN_REDUCING_TRIPS: i64 = 128;
/// However short a loop is, trips with this much work each are worth an axis if points are few.
const MIN_HEAVY_TRIP: i64 = 4096;
/// The least work for which a loop outside all parallel ones is worth a kernel.
const MIN_OUTER_WORK: i64 = 1024;
/// The same for the trips of a loop that is launched for each of many strides.
const MIN_STRIDED_TRIPS: i64 = 512;
/// The points to a compute unit that keep it busy without another axis.
const MANY_POINTS: i64 = 1024;

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Outside,
    InParallel,
    /// In a short loop that was only made parallel together with this one.
    InBlock,
    /// In a branch on data that each of many points takes or not. Another axis would only repeat the test.
    Selected,
}

/// Tells whether anything changed.
pub(super) fn expose_parallelism(cx: &mut Context, body: &mut Region) -> bool {
    let before = body.clone();
    let top = Surroundings::none(cx);
    visit(cx, body, Place::Outside, top);
    *body != before
}

/// Only makes parallel the independent loops that no parallel loop holds, and that hold none.
pub(super) fn promote_outer_loops(cx: &mut Context, region: &mut Region) {
    for stmt in &mut region.stmts {
        let holds_nest = has_parallel_loop(stmt);
        match stmt {
            Stmt::For(count) if count.parallel => {}
            Stmt::For(count) if !holds_nest && !cx.is_uniform(count.step) => {
                if promote_strided(cx, count).is_none() {
                    promote_outer_loops(cx, &mut count.body);
                }
            }
            Stmt::For(count) if !holds_nest && promotion(cx, count, Place::Outside, None).is_some() => {
                promote(cx, count)
            }
            _ => stmt.regions_mut().iter_mut().for_each(|inner| promote_outer_loops(cx, inner)),
        }
    }
}

/// Makes an independent loop parallel whose stride the loops around it decide, as in a sieve, if it is long for any.
fn promote_strided(cx: &mut Context, count: &mut For) -> Option<()> {
    let is_plain = cx.ty(count.index) == Type::I32 && count.params.is_empty();
    (is_plain && cx.target.kind == DeviceKind::Gpu).then_some(())?;
    let zero = cx.int(0);
    let (span, stride) = (cx.longest_span(count.start, count.end)?, cx.longest_span(zero, count.step)?);
    let fewest = cx.binary(BinaryOp::Div, span, stride);
    let is_legal = |cx: &mut Context| cx.prove_at_least(count.start, 0) && cx.can_overlap_trips(count);
    (cx.reaches(fewest, MIN_STRIDED_TRIPS) && cx.attempt(is_legal)).then_some(())?;
    let (trips, number) = (trips(cx, count.start, count.end, count.step), cx.var(Type::I32));
    let moved = cx.mul(number, count.step);
    let old = [(std::mem::replace(&mut count.index, number), cx.add(count.start, moved))];
    cx.replace(&mut count.body, &old);
    (count.start, count.end, count.step) = (zero, trips, cx.int(1));
    cx.learn_counter(count);
    promote(cx, count);
    Some(())
}

/// Makes an independent loop parallel ahead of the others, if the parallel loops `around` it have few points.
pub(super) fn promote_if_starved(cx: &mut Context, count: &mut For, around: Surroundings) {
    let is_starved = !count.parallel && !around.is_top() && around.has_few_points(cx);
    if is_starved && promotion(cx, count, Place::InParallel, Some(around)).is_some() {
        promote(cx, count);
    }
}

fn promote(cx: &mut Context, count: &mut For) {
    count.parallel = true;
    cx.explain(count.loc, "its iterations are independent, so it may run in parallel");
}

fn visit(cx: &mut Context, region: &mut Region, place: Place, around: Surroundings) {
    if ends_in_notice(region) {
        return;
    }
    let mut loaded = Vec::new();
    for mut stmt in std::mem::take(&mut region.stmts) {
        let inside = match &mut stmt {
            Stmt::For(count) if count.parallel => Place::InParallel,
            _ if place == Place::Selected => place,
            Stmt::If(branch) if place != Place::Outside && is_selective(cx, branch.test, &loaded, around) => {
                Place::Selected
            }
            Stmt::For(count) if let Some(inside) = promotion(cx, count, place, Some(around)) => {
                promote(cx, count);
                inside
            }
            _ if place == Place::InBlock => Place::InParallel,
            _ => place,
        };
        let within = if let Stmt::For(count) = &stmt { around.within(cx, count) } else { around };
        stmt.regions_mut().iter_mut().for_each(|inner| visit(cx, inner, inside, within));
        loaded.extend(stmt.results());
        match stmt {
            Stmt::For(count) if count.parallel => region.stmts.extend(fission::distribute(cx, count, within)),
            Stmt::For(count) => region.stmts.extend(sink_with_or_without_head(cx, count, around)),
            other => region.stmts.push(other),
        }
    }
}

fn is_selective(cx: &mut Context, test: Value, loaded: &[Value], around: Surroundings) -> bool {
    Variance::of(loaded.iter().copied()).varies(cx, test) && !around.has_fewer_per_unit(cx, MANY_POINTS)
}

/// The place of the body of a sequential loop, if the loop can run in parallel and that pays.
fn promotion(cx: &mut Context, count: &For, place: Place, around: Option<Surroundings>) -> Option<Place> {
    let mut inside = None;
    cx.attempt(|cx| {
        let is_free = count.params.is_empty() && cx.longest_span(count.start, count.end).is_some();
        let is_legal = is_free && cx.can_run_in_parallel(count);
        inside = is_legal.then(|| paying_place(cx, count, place, around)).flatten();
        is_legal
    });
    inside
}

fn paying_place(cx: &mut Context, count: &For, place: Place, around: Option<Surroundings>) -> Option<Place> {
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
        cx.reaches(trips, MIN_REDUCING_TRIPS)
    } else {
        let is_starved = |cx: &mut Context| {
            let each = cx.work(&count.body.stmts);
            cx.reaches(each, MIN_HEAVY_TRIP) && around.is_some_and(|it| it.has_fewer_per_unit(cx, MANY_POINTS))
        };
        place == Place::InBlock
            || cx.reaches(trips, MIN_INNER_TRIPS)
            || cx.target.kind == DeviceKind::Gpu && is_starved(cx)
    };
    if pays {
        return Some(Place::InParallel);
    }
    let inner = only_loop.filter(|inner| place == Place::InParallel && inner.params.is_empty())?;
    let inner_trips = cx.trips(inner);
    let both = cx.times(trips, inner_trips);
    let is_block = !cx.reaches(inner_trips, MIN_INNER_TRIPS) && cx.reaches(both, MIN_BLOCK_TRIPS);
    let reduces = count.body.any_effect(|effect| matches!(effect, Effect::Atomic(..)));
    (is_block && !reduces && cx.can_run_in_parallel(inner)).then_some(Place::InBlock)
}

/// [Sinks](sink) a loop. If that takes cutting off the start of its body, the start gets a loop of its own.
fn sink_with_or_without_head(cx: &mut Context, count: For, around: Surroundings) -> Vec<Stmt> {
    if cx.can_reorder(&count)
        && let Some([mut head, rest]) = fission::split_off_head(cx, &count, around)
        && let rest @ For { parallel: true, .. } = sink(cx, rest)
    {
        if head.params.is_empty() && cx.attempt(|cx| cx.can_run_in_parallel(&head)) {
            promote(cx, &mut head);
        }
        return vec![Stmt::For(head), Stmt::For(rest)];
    }
    vec![Stmt::For(sink(cx, count))]
}

/// [Sinks](sink) a long loop into an independent one that is too short to be parallel by itself, as in column sums.
pub(super) fn sink_into_short_loop(cx: &mut Context, outer: &For) -> Option<Vec<Stmt>> {
    let mut outer = outer.clone();
    let Some(Stmt::For(inner)) = outer.body.stmts.last_mut() else { return None };
    (inner.params.is_empty() && cx.longest_span(inner.start, inner.end).is_some()).then_some(())?;
    inner.parallel = cx.can_run_in_parallel(inner);
    Some(sink(cx, outer)).filter(|turned| turned.parallel).map(|turned| vec![Stmt::For(turned)])
}

/// Whether `inner` is independent once `outer`, and the statements `before` it there, are inside it.
fn stays_independent(cx: &mut Context, outer: &For, inner: &For, before: &[Stmt]) -> bool {
    let sunk = For { body: Region::new([before, &inner.body.stmts].concat()), ..outer.clone() };
    let turned = For { body: Region::new(vec![Stmt::For(sunk)]), ..inner.clone() };
    let turned = cx.copy(&Region::new(vec![Stmt::For(turned)]), &[]);
    cx.learn_counters(&turned);
    matches!(&turned.stmts[0], Stmt::For(turned) if cx.is_independent(turned))
}

/// Moves a sequential loop inside the parallel loops that it holds, as far as that is legal.
fn sink(cx: &mut Context, mut outer: For) -> For {
    let Some((Stmt::For(inner), before)) = outer.body.stmts.split_last() else { return outer };
    let footprint = Footprint::of(&outer.body.stmts);
    let mut per_trip = Variance::through(cx, [outer.index], &outer.body);
    let mut same_elements = true;
    inner.body.walk_ops(|op| {
        let touched = op.effect.buffer();
        let changing = touched.is_some_and(|buffer| footprint.changes(&cx.function, buffer));
        same_elements &= !changing || !per_trip.varies(cx, op.args[0]);
    });
    let mut local = Variance::of(before.iter().flat_map(|stmt| stmt.results().clone()).chain([outer.index]));
    let is_check = |stmt: &Stmt| stmt.checked().is_some();
    let has_trip = cx.less(inner.start, inner.end);
    let legal = inner.parallel
        && same_elements
        && outer.params.is_empty()
        && cx.can_reorder(&outer)
        && !outer.body.escapes()
        && before.iter().all(|stmt| is_check(stmt) || footprint.can_repeat(&cx.function, stmt))
        && ![inner.start, inner.end].iter().any(|&limit| local.varies(cx, limit))
        && (!before.iter().any(is_check) || cx.is_known(has_trip, true))
        && cx.is_independent(inner);
    // A branch or a limit may keep iterations apart within each outer iteration only, as in a red-black sweep.
    let steers =
        &mut |stmt: &Stmt| !matches!(stmt, Stmt::Op(_)) && stmt.args().iter().any(|&arg| per_trip.varies(cx, arg));
    if !legal || inner.body.any(steers) && !stays_independent(cx, &outer, inner, before) {
        return outer;
    }
    let Some(Stmt::For(mut inner)) = outer.body.stmts.pop() else { unreachable!("matched above") };
    cx.explain(outer.loc, "moved inside the parallel loop that it holds");
    outer.body.stmts.append(&mut inner.body.stmts);
    inner.body = Region::new(vec![Stmt::For(sink(cx, outer))]);
    inner
}
