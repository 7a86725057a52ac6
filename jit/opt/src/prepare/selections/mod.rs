//! Takes the order out of loops in which one trip decides a result: the last to set a variable or an element, the
//! one with the greatest value, or the first to leave.
//!
//! The loop only searches for that trip, as a maximum that can be taken in any order. The trip then runs again by
//! itself, which gives the result to the bit, with Java's handling of ties, NaNs and zeros.

mod best;
mod cells;
mod choices;
mod exits;
mod sentinels;
mod stores;

pub(super) use cells::{carry_best, carry_results};

use super::carried::update_outside_branch;
use super::slice::with_new_arrays;
use super::speculation::drop_passed_checks;
use super::surroundings::{Surroundings, is_long};
use choices::{carry_best_element, is_long_chain, search_for_choice};
use exits::first_exit;
use stores::last_stores;
use updraft_analysis::{Context, Footprint, free_variables};
use updraft_ir::{BinaryOp, Buffer, Effect, End, For, Region, Stmt, Value};

/// Brings searches for the best one step nearer to the form `if (a[i] < least) { least = a[i]; best = i; }`.
pub(super) fn plain_searches(cx: &mut Context, body: &mut Region) -> bool {
    sentinels::find_first_choices(cx, body) || best::carry_element(cx, body)
}

/// Tells whether any loop changed.
pub(super) fn search_and_replay(cx: &mut Context, body: &mut Region) -> bool {
    let top = Surroundings::none(cx);
    visit(cx, body, top, false)
}

/// Within a loop that is `wanted`, a choice must lose its order however short its own loop is.
fn visit(cx: &mut Context, region: &mut Region, around: Surroundings, wanted: bool) -> bool {
    let (mut changed, mut pending) = (false, std::mem::take(region));
    while !pending.stmts.is_empty() {
        let stmt = pending.stmts.remove(0);
        let Stmt::For(mut count) = stmt else {
            let (wanted, mut stmt) = (wanted && matches!(stmt, Stmt::If(_)), stmt);
            stmt.regions_mut().iter_mut().for_each(|inner| changed |= visit(cx, inner, around, wanted));
            region.stmts.push(stmt);
            continue;
        };
        let (mut after, mut results) = (Vec::new(), Vec::new());
        let can_search = count.counts_by_ones(cx);
        let is_shared = |cx: &mut Context, count: &For| count.parallel || around.is_top() && is_long(cx, count);
        if can_search && count.runs_to_the_end() {
            changed |= last_stores(cx, &mut count, [&mut region.stmts, &mut after], around, is_shared).is_some();
            let carries = !count.params.is_empty();
            let wanted = carries && (wanted || is_shared(cx, &count) || is_long_chain(cx, &count, around));
            let within = around.within(cx, &count);
            changed |= visit(cx, &mut count.body, within, wanted);
            for position in (0..count.body.stmts.len()).rev().filter(|_| wanted) {
                changed |= update_outside_branch(cx, &mut count.body, &count.params, position).is_some();
            }
            changed |= wanted && carry_best_element(cx, &mut count, &mut region.stmts).is_some();
            while wanted && search_for_choice(cx, &mut count, &mut after, &mut results).is_some() {
                changed = true;
            }
        } else if can_search && let Some(stmts) = first_exit(cx, &count, around) {
            region.stmts.extend(stmts);
            changed = true;
            continue;
        } else {
            let within = around.within(cx, &count);
            changed |= visit(cx, &mut count.body, within, false);
        }
        region.stmts.push(Stmt::For(count));
        region.stmts.append(&mut after);
        if !results.is_empty() {
            cx.replace(&mut pending, &results);
        }
    }
    region.end = pending.end;
    changed
}

/// Whether a trip can run again after the loop and find what it found before, and its number fits an `I32`.
fn can_replay(cx: &mut Context, count: &For) -> bool {
    let footprint = Footprint::of(&count.body.stmts);
    let span = cx.exact(count.end).minus(&cx.exact(count.start));
    !count.body.any_effect(Effect::is_special)
        && footprint.read.iter().all(|it| !footprint.changes(&cx.function, *it) || cx.own_arrays(count).contains(it))
        && !count.body.stmts.iter().flat_map(|stmt| free_variables(cx, stmt)).any(|used| count.params.contains(&used))
        && cx.attempt(|cx| cx.prove(&span.scaled(-1).offset(i32::MAX.into())))
}

/// The trip with this `number`, as if it were the first, with no effect but its stores to `kept`.
fn replay(cx: &mut Context, count: &For, number: Value, kept: &[Buffer]) -> Region {
    let (index, last) = (cx.add(count.start, number), cx.binary_imm(BinaryOp::Sub, count.end, 1));
    // This changes nothing, but shows later proofs the range of the trip's indices.
    let index = cx.binary(BinaryOp::Min, index, last);
    let index = cx.binary(BinaryOp::Max, index, count.start);
    let (mut trip, own) = (Region::default(), cx.own_arrays(count));
    trip.end = End::Yield(cx.trip(&mut trip.stmts, count, index, &count.inits, &[]));
    trip.retain_ops(&mut |op| match op.effect {
        Effect::Store(buffer) => kept.contains(&buffer) || own.contains(&buffer),
        _ => matches!(op.effect, Effect::Load(_) | Effect::Check(_)),
    });
    drop_passed_checks(&mut trip);
    trip.walk_mut(&mut |stmt| {
        if let Stmt::For(inner) = stmt {
            inner.parallel = false;
        }
    });
    with_new_arrays(cx, &mut trip, &own);
    trip
}

/// The loop with nothing carried and no effect that outlives an iteration. No statement may use what it carried.
fn bare(cx: &mut Context, count: &For) -> For {
    let (params, inits, results) = Default::default();
    let (mut body, own) = (Region::new(count.body.stmts.clone()), cx.own_arrays(count));
    body.retain_ops(&mut |op| op.effect.writes().map_or(op.effect.is_access_or_check(), |it| own.contains(&it)));
    drop_passed_checks(&mut body);
    with_new_arrays(cx, &mut body, &own);
    For { params, inits, results, body, ..count.clone() }
}

/// Makes the loop carry the greatest of `first` and of the `key` of each `eligible` trip, and gives the result.
fn carry_greatest(cx: &mut Context, count: &mut For, eligible: Value, key: Value, first: Value) -> Value {
    let (so_far, result, key) = (cx.var_like(key), cx.var_like(key), cx.select(eligible, key, first));
    let next = cx.binary(BinaryOp::Max, so_far, key);
    count.carry(first, so_far, next, result);
    result
}
