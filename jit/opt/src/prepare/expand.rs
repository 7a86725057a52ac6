//! Where points are few, computes the results of a loop within a loop in a nest of their own (scalar expansion).
//!
//! In a search for nearest neighbours, all distances are then one contraction, and the search only loads them.

use super::surroundings::Surroundings;
use updraft_analysis::{Context, Footprint, element_for, escapes, free_variables, has_effect, has_loop, store};
use updraft_ir::{DeviceKind, Effect, For, Region, Stmt, Value};

/// The fewest trips of the two loops, and the fewest points, that pay for passing a result through memory.
const MIN_TRIPS: i64 = 16;
/// With this many points to a compute unit, a thread for each does as well.
const MANY_POINTS: i64 = 64;

/// Tells whether any nest changed.
pub(super) fn expand(cx: &mut Context, body: &mut Region) -> bool {
    let top = Surroundings::none(cx);
    cx.target.kind == DeviceKind::Gpu && visit(cx, body, top)
}

fn visit(cx: &mut Context, region: &mut Region, around: Surroundings) -> bool {
    let mut changed = false;
    for mut stmt in std::mem::take(&mut region.stmts) {
        match &mut stmt {
            Stmt::For(outer) if outer.parallel => {
                let within = around.within(cx, outer);
                for place in 0..outer.body.stmts.len() {
                    let nest = take_inner_loop(cx, outer, place, within);
                    changed |= nest.is_some();
                    region.stmts.extend(nest.into_iter().flatten());
                }
                // Only a loop that is all of the body can be cut in two afterwards.
                if let [Stmt::For(For { parallel: true, .. })] = outer.body.stmts[..] {
                    changed |= visit(cx, &mut outer.body, within);
                }
            }
            _ => stmt.regions_mut().iter_mut().for_each(|inner| changed |= visit(cx, inner, around)),
        }
        region.stmts.push(stmt);
    }
    changed
}

/// Gives the nest that computes what the loop at `place` in `outer` now loads.
fn take_inner_loop(cx: &mut Context, outer: &mut For, place: usize, within: Surroundings) -> Option<Vec<Stmt>> {
    let (before, [Stmt::For(middle), ..]) = outer.body.stmts.split_at(place) else { return None };
    let footprint = Footprint::of(&outer.body.stmts);
    let inner = first_loop(cx, &footprint, &middle.body)?.clone();
    let (stmt, moved) = (&Stmt::For(inner.clone()), &up_to_loop(cx, &middle.body, Vec::new()));
    let is_stable_load =
        |effect: &Effect| matches!(*effect, Effect::Load(buffer) if !footprint.changes(&cx.function, buffer));
    let is_pure = !has_effect(stmt, |effect| !is_stable_load(effect)) && !inner.body.stmts.iter().any(has_loop);
    if middle.params.is_empty() || !is_pure || middle.body.escapes() || cx.as_int(middle.step) != Some(1) {
        return None;
    }
    let loads = inputs(cx, &footprint, before, middle, moved)?;
    let is_wide = [&*outer, middle, &inner].into_iter().all(|count| {
        let trips = cx.trips(count);
        cx.reaches(trips, MIN_TRIPS)
    });
    (is_wide && within.has_fewer_per_unit(cx, MANY_POINTS)).then_some(())?;
    let (params, inits, results) = Default::default();
    let mut columns =
        For { params, inits, results, body: Region::new(moved.to_vec()), parallel: true, ..middle.clone() };
    let (index, length) = within.within(cx, &columns).numbered(cx, 1)?;
    cx.explain(inner.loc, "its results are computed beforehand, in a nest of their own");

    let buffer_for = |&result: &Value| cx.add_scratch("results", element_for(cx.ty(result)), length);
    let kept: Vec<_> = inner.results.iter().map(buffer_for).collect();
    let stores = kept.iter().zip(&inner.results).map(|(&buffer, &result)| store(buffer, index, cx.widened(result)));
    let stores = stores.collect();
    columns.body.stmts = up_to_loop(cx, &middle.body, stores);
    let nest = For { body: Region::new([loads, vec![Stmt::For(columns)]].concat()), ..outer.clone() };
    let nest = cx.copy(&Region::new(vec![Stmt::For(nest)]), &[]);
    cx.learn_counters(&nest);
    let fetch = cx.fetch(kept, index, &inner.results);
    outer.body.stmts[place].regions_mut()[0].walk_mut(&mut |own| {
        if own == stmt {
            *own = fetch.clone();
        }
    });
    Some(nest.stmts)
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
