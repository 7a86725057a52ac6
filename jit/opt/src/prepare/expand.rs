//! Computes the results of a loop within a loop in a nest of their own (scalar expansion).
//!
//! In a search for nearest neighbours, all distances are then one contraction, and the search only loads them.

use super::chunks;
use super::surroundings::Surroundings;
use updraft_analysis::{
    Attention, Context, Footprint, Variance, element_for, escapes, free_variables, has_effect, has_loop, is_adjacent,
    rereads, store,
};
use updraft_ir::{DeviceKind, Effect, For, Region, Stmt, Value};

/// The fewest trips of the two loops, and the fewest points, that pay for passing a result through memory.
const MIN_TRIPS: i64 = 16;
/// With this many points to a compute unit, a thread for each does as well, unless the loop is a long contraction.
const MANY_POINTS: i64 = 64;
/// The trips from which a contraction costs more than its result's way through memory.
const LONG_CONTRACTION: i64 = 48;

/// Tells whether any nest changed.
pub(super) fn expand(cx: &mut Context, body: &mut Region) -> bool {
    let task = body.clone();
    cx.target.kind == DeviceKind::Gpu && visit(cx, &task, body)
}

fn visit(cx: &mut Context, task: &Region, region: &mut Region) -> bool {
    let mut changed = false;
    for mut stmt in std::mem::take(&mut region.stmts) {
        match &mut stmt {
            Stmt::For(nest) if nest.parallel && Attention::of(cx, nest).is_some() => {}
            Stmt::For(nest) if nest.parallel => {
                let places = 0..chunks::levels(nest).pop().map_or(0, |outer| outer.body.stmts.len());
                let results = |place| {
                    let middle = find(cx, &chunks::levels(nest), place)?.0;
                    let span = cx.longest_span(middle.start, middle.end)?;
                    cx.peek(span)
                };
                if let Some(mut parts) =
                    places.clone().filter_map(results).max().and_then(|each| chunks::cut(cx, task, nest, each))
                {
                    visit(cx, task, &mut parts);
                    region.stmts.append(&mut parts.stmts);
                    changed = true;
                    continue;
                }
                for earlier in places.filter_map(|place| take_inner_loop(cx, nest, place)) {
                    region.stmts.extend(earlier);
                    changed = true;
                }
            }
            _ => stmt.regions_mut().iter_mut().for_each(|inner| changed |= visit(cx, task, inner)),
        }
        region.stmts.push(stmt);
    }
    changed
}

/// The loop at `place` inside the parallel `levels`, the loop in it that is worth a nest, and the loads that this needs.
fn find<'a>(cx: &mut Context, levels: &[&'a For], place: usize) -> Option<(&'a For, &'a For, Vec<Stmt>)> {
    let outer = *levels.last()?;
    let (before, [Stmt::For(middle), ..]) = outer.body.stmts.split_at(place) else { return None };
    let footprint = Footprint::of(&outer.body.stmts);
    let inner = first_loop(cx, &footprint, &middle.body)?;
    let is_stable_load =
        |effect: &Effect| matches!(*effect, Effect::Load(buffer) if !footprint.changes(&cx.function, buffer));
    let is_pure = !inner.body.any_effect(|effect| !is_stable_load(effect))
        && !inner.body.stmts.iter().any(has_loop)
        && !inner.body.escapes();
    let is_ordered = !middle.params.is_empty()
        || Footprint::of(&middle.body.stmts).written.iter().any(|&buffer| !cx.is_global(buffer));
    if !is_ordered || !is_pure || middle.body.escapes() || cx.as_int(middle.step) != Some(1) {
        return None;
    }
    let moved = up_to_loop(cx, &middle.body, Vec::new());
    let loads = inputs(cx, &footprint, before, middle, &moved)?;
    let mut has_trips = |count: &For, least: i64| {
        let trips = cx.trips(count);
        cx.reaches(trips, least)
    };
    (levels.iter().any(|level| has_trips(level, MIN_TRIPS))
        && has_trips(middle, MIN_TRIPS)
        && has_trips(inner, MIN_TRIPS))
    .then_some(())?;
    let pays =
        Surroundings::of(cx, levels).has_fewer_per_unit(cx, MANY_POINTS) || is_better_tiled(cx, levels, middle, inner);
    pays.then_some((middle, inner, loads))
}

/// Whether `inner` is a long contraction that threads would run badly by themselves. They do well if they fill the
/// device, each can keep its own operand in registers, and all read the same other one.
fn is_better_tiled(cx: &mut Context, levels: &[&For], middle: &For, inner: &For) -> bool {
    let [mut with_candidate, mut with_trip] =
        [middle, inner].map(|count| Variance::through(cx, [count.index], &middle.body));
    let (mut is_shared, mut is_broadcast) = (false, true);
    inner.body.walk_ops(|op| {
        if with_candidate.varies(cx, op.args[0]) && with_trip.varies(cx, op.args[0]) {
            let moves = |level: &&For| Variance::through(cx, [level.index], &level.body).varies(cx, op.args[0]);
            (is_shared, is_broadcast) =
                (is_shared || !levels.iter().all(moves), is_broadcast && !levels.last().is_some_and(moves));
        }
    });
    let (words, trips) = (rereads(&cx.function, middle, inner), cx.trips(inner));
    let is_busy = !Surroundings::of(cx, levels).has_fewer_per_unit(cx, cx.target.speeds.busy_threads.into());
    let in_registers =
        if is_broadcast && is_busy { i64::from((cx.target.registers / 2 + 1) / words.max(1)) } else { 0 };
    // Results that go to a row in memory anyway lose little on the way, and a thread for each row would scatter them.
    let mut fills_row = false;
    middle.body.walk_ops(|op| {
        fills_row |= matches!(op.effect, Effect::Store(row) if cx.is_global(row) && is_adjacent(cx, op.args[0], middle.index));
    });
    is_shared && words > 0 && (fills_row || cx.reaches(trips, LONG_CONTRACTION.max(in_registers + 1)))
}

/// Gives the nest that computes what the loop at `place` in the points of `nest` now loads.
fn take_inner_loop(cx: &mut Context, nest: &mut For, place: usize) -> Option<Vec<Stmt>> {
    let levels = chunks::levels(nest);
    let (middle, inner, loads) = find(cx, &levels, place)?;
    let (params, inits, results) = Default::default();
    let mut columns = For { params, inits, results, body: Region::default(), parallel: true, ..middle.clone() };
    let (index, length) = Surroundings::of(cx, &levels).number_trips(cx, middle)?;
    cx.explain(inner.loc, "its results are computed beforehand, in a nest of their own");

    let buffer_for = |&result: &Value| cx.add_scratch("results", element_for(cx.ty(result)), length);
    let kept: Vec<_> = inner.results.iter().map(buffer_for).collect();
    let stores = kept.iter().zip(&inner.results).map(|(&buffer, &result)| store(buffer, index, cx.widened(result)));
    let stores = stores.collect();
    columns.body.stmts = up_to_loop(cx, &middle.body, stores);
    let earlier = chunks::around(cx, &levels, [loads, vec![Stmt::For(columns)]].concat());
    let (fetch, counter) = (cx.fetch(kept, index, &inner.results), inner.index);
    nest.body.walk_mut(&mut |own| {
        if matches!(own, Stmt::For(count) if count.index == counter) {
            own.clone_from(&fetch);
        }
    });
    Some(earlier)
}

/// The first loop of `region`, if only loads come before it. It may lie under branches, as after `if (i == j) continue`.
fn first_loop<'a>(cx: &Context, footprint: &Footprint, region: &'a Region) -> Option<&'a For> {
    match region.stmts.iter().find(|stmt| !footprint.can_repeat(&cx.function, stmt))? {
        Stmt::For(inner) => Some(inner),
        Stmt::If(branch) => first_loop(cx, footprint, branch.arms.iter().find(|arm| arm.stmts.iter().any(has_loop))?),
        _ => None,
    }
}

/// What `region` does up to the end of its [first loop](first_loop), and then the statements `after`.
fn up_to_loop(cx: &mut Context, region: &Region, after: Vec<Stmt>) -> Vec<Stmt> {
    let (loads, rest) = region.stmts.split_at(region.stmts.iter().position(has_loop).expect("it has a loop"));
    let Stmt::If(branch) = &rest[0] else { return [loads, &rest[..1], &after].concat() };
    let is_second = !branch.arms[0].stmts.iter().any(has_loop);
    let test = if is_second { cx.not(branch.test) } else { branch.test };
    let inside = up_to_loop(cx, &branch.arms[usize::from(is_second)], after);
    [loads, &[Stmt::when(test, inside)]].concat()
}

/// The statements of `before` that can run again, if `moved` needs no others and nothing that `middle` carries.
fn inputs(cx: &Context, footprint: &Footprint, before: &[Stmt], middle: &For, moved: &[Stmt]) -> Option<Vec<Stmt>> {
    let (mut missing, mut loads) = (middle.params.to_vec(), Vec::new());
    let lacks = |stmt: &Stmt, missing: &[Value]| free_variables(cx, stmt).iter().any(|used| missing.contains(used));
    for stmt in before {
        // What follows a check or an exit may count on it.
        (!escapes(stmt) && !has_effect(stmt, |effect| matches!(effect, Effect::Check(_)))).then_some(())?;
        if footprint.can_repeat(&cx.function, stmt) && !lacks(stmt, &missing) {
            loads.push(stmt.clone());
        } else {
            missing.extend(stmt.results());
        }
    }
    (!moved.iter().any(|stmt| lacks(stmt, &missing))).then_some(loads)
}
