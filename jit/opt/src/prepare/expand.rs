//! Where points are few, computes the results of a loop within a loop in a nest of their own (scalar expansion).
//!
//! In a search for nearest neighbours, all distances are then one contraction, and the search only loads them.

use super::surroundings::Surroundings;
use crate::analysis::{Footprint, free_variables, has_effect, has_loop};
use crate::context::{Context, element_for, store};
use updraft_ir::{DeviceKind, Effect, For, Region, Stmt, Type};

/// The fewest trips of each of the three loops that pay for passing a result through memory.
const MIN_TRIPS: i64 = 16;
/// The most results that are kept in memory.
const MAX_RESULTS: i64 = 1 << 26;
/// With this many points to a compute unit, a thread for each does as well.
const MANY_POINTS: i64 = 64;

/// Tells whether any nest changed.
pub(super) fn expand(cx: &mut Context, region: &mut Region) -> bool {
    let mut changed = false;
    for mut stmt in std::mem::take(&mut region.stmts) {
        match &mut stmt {
            Stmt::For(outer) if outer.parallel => {
                let nest = take_inner_loop(cx, outer);
                changed |= nest.is_some();
                region.stmts.extend(nest.into_iter().flatten());
            }
            _ => stmt.regions_mut().iter_mut().for_each(|inner| changed |= expand(cx, inner)),
        }
        region.stmts.push(stmt);
    }
    changed
}

/// Gives the nest that computes what `outer` now loads.
fn take_inner_loop(cx: &mut Context, outer: &mut For) -> Option<Vec<Stmt>> {
    let footprint = Footprint::of(&outer.body.stmts);
    let first_work =
        |cx: &Context, stmts: &[Stmt]| stmts.iter().position(|stmt| !footprint.can_repeat(&cx.function, stmt));
    let place = first_work(cx, &outer.body.stmts)?;
    let Stmt::For(middle) = &outer.body.stmts[place] else { return None };
    let inner_place = first_work(cx, &middle.body.stmts)?;
    let stmt @ Stmt::For(inner) = &middle.body.stmts[inner_place] else { return None };
    let moved = &middle.body.stmts[..=inner_place];
    let is_pure = !has_effect(
        stmt,
        |effect| !matches!(*effect, Effect::Load(buffer) if !footprint.changes(&cx.function, buffer)),
    ) && !inner.body.stmts.iter().any(has_loop)
        && !middle.body.escapes()
        && !moved.iter().flat_map(|stmt| free_variables(cx, stmt)).any(|used| middle.params.contains(&used));
    let by_ones =
        [&*outer, middle].iter().all(|count| cx.as_int(count.step) == Some(1) && cx.ty(count.index) == Type::I32);
    if cx.target.kind != DeviceKind::Gpu || middle.params.is_empty() || !is_pure || !by_ones {
        return None;
    }
    let [rows, columns] = [&*outer, middle].map(|count| cx.span(count.start, count.end));
    let (each, around) = (cx.trips(inner), Surroundings::none(cx).within(cx, outer));
    let pays = around.has_fewer_per_unit(cx, MANY_POINTS) && cx.peek(each) >= Some(MIN_TRIPS);
    let [wide_rows, wide_columns] = [rows, columns].map(|extent| cx.convert(Type::I64, extent));
    let all = cx.mul(wide_rows, wide_columns);
    let fits = |cx: &mut Context| [rows, columns, all].iter().all(|&size| cx.within(size, MIN_TRIPS, MAX_RESULTS));
    (pays && cx.attempt(fits)).then_some(())?;
    cx.explain(inner.loc, "its results are computed beforehand, in a nest of their own");

    let [row, column] = [&*outer, middle].map(|count| cx.sub(count.index, count.start));
    let (first, length) = (cx.mul(row, columns), cx.mul(rows, columns));
    let index = cx.add(first, column);
    let kept: Vec<_> =
        inner.results.iter().map(|&result| cx.add_scratch("results", element_for(cx.ty(result)), length)).collect();
    let stores = kept.iter().zip(&inner.results).map(|(&buffer, &result)| store(buffer, index, cx.widened(result)));
    let (body, (params, inits, results)) =
        (Region::new(moved.iter().cloned().chain(stores).collect()), Default::default());
    let columns = Stmt::For(For { params, inits, results, body, parallel: true, ..middle.clone() });
    let nest = For { body: Region::new([&outer.body.stmts[..place], &[columns]].concat()), ..outer.clone() };
    let nest = cx.copy(&Region::new(vec![Stmt::For(nest)]), &[]).stmts;
    let fetch = cx.fetch(kept, index, &inner.results);
    outer.body.stmts[place].regions_mut()[0].stmts[inner_place] = fetch;
    Some(nest)
}
