//! Takes the iterations of a very short parallel loop one after another, where each can fill the device by itself.
//!
//! An inner loop whose limits are loaded cannot be an axis beside the outer one, and one with a running total would get
//! no more than a group.

use super::scan::running_totals;
use updraft_analysis::{Context, Footprint, Variance, has_loop, has_parallel_loop};
use updraft_ir::{DeviceKind, For, Region, Stmt};

/// The trips of an item's loop that take about as long as the launches of one turn.
const TRIPS_TO_A_TURN: i64 = 1 << 15;
/// The work of a nest that keeps the whole device busy for longer than a launch takes.
const WIDE_NEST: i64 = 1 << 22;

pub(super) const TAKE_TURNS: &str = "its few iterations take turns, so that each has the whole device";

/// Tells whether any loop changed.
pub(super) fn take_in_turn(cx: &mut Context, region: &mut Region) -> bool {
    let mut changed = false;
    for stmt in region.stmts.iter_mut().filter(|stmt| has_parallel_loop(stmt)) {
        match stmt {
            Stmt::For(count) if count.parallel => {
                if has_wide_items(cx, count) && cx.choose(vec![true, false]) == Some(true) {
                    cx.explain(count.loc, TAKE_TURNS);
                    (count.parallel, changed) = (false, true);
                }
            }
            _ => stmt.regions_mut().iter_mut().for_each(|inner| changed |= take_in_turn(cx, inner)),
        }
    }
    changed
}

/// The number of iterations of a parallel loop, if they are so few that a group for each leaves most of a GPU idle.
pub(super) fn few_items(cx: &mut Context, outer: &For) -> Option<i64> {
    let (units, trips) = (i64::from(cx.target.compute_units), cx.span(outer.start, outer.end));
    cx.peek(trips).filter(|&items| cx.target.kind == DeviceKind::Gpu && (1..=units / 4).contains(&items))
}

/// Whether a loop in each of so many `items` takes longer than the launches do with which they would take turns.
pub(super) fn outlasts_turns(cx: &mut Context, inner: &For, items: i64) -> bool {
    let trips = cx.trips(inner);
    cx.peek(trips) >= Some(items.max(2) * TRIPS_TO_A_TURN)
}

/// Whether the few iterations of `outer` should take turns, because its `parts` are nests that take long for a group.
pub(super) fn have_wide_nests(cx: &mut Context, outer: &For, parts: &[&Stmt]) -> bool {
    let is_wide = |cx: &mut Context, stmt: &Stmt| {
        let Stmt::For(nest @ For { parallel: true, .. }) = stmt else { return !has_loop(stmt) };
        let work = cx.loop_work(nest);
        cx.reaches(work, WIDE_NEST)
    };
    let are_wide = few_items(cx, outer).is_some()
        && parts.iter().any(|part| has_loop(part))
        && parts.iter().all(|part| is_wide(cx, part));
    are_wide.then(|| cx.explain(outer.loc, TAKE_TURNS)).is_some()
}

fn has_wide_items(cx: &mut Context, outer: &For) -> bool {
    let Some(items) = few_items(cx, outer) else { return false };
    let wide = i64::from(cx.target.compute_units * cx.target.speeds.busy_threads) / 2;
    let mut with_data = Variance::of_variables(&[], std::slice::from_ref(&outer.body));
    let is_long_scan = |stmt: &Stmt| {
        let Stmt::For(inner) = stmt else { return false };
        outlasts_turns(cx, inner, items)
            && !inner.params.is_empty()
            && !Footprint::of([stmt]).written.is_empty()
            && running_totals(cx, inner).is_some()
            && cx.is_independent(inner)
    };
    let mut loops = outer.body.stmts.iter().filter(|stmt| has_loop(stmt)).peekable();
    if loops.peek().is_some() && loops.all(is_long_scan) {
        return true;
    }
    outer.body.any(&mut |stmt| {
        let Stmt::For(inner @ For { parallel: true, .. }) = stmt else { return false };
        // Its limits are taken to share the longest array that it walks among the items.
        let mut longest = 0;
        inner.body.walk_ops(|op| {
            let walked = op.effect.reads().filter(|_| op.args[0] == inner.index);
            longest = walked.and_then(|it| cx.peek(cx.function.buffers[it].length?)).unwrap_or(0).max(longest);
        });
        with_data.varies(cx, inner.end) && longest / items >= wide
    })
}
