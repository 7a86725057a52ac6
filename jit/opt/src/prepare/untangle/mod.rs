//! Takes apart a long sequential loop that no other pass could run in parallel, and that would get one thread.
//!
//! Each rewrite leaves simpler loops, on which those passes and this one then run again.

mod accumulation;
mod beforehand;
mod contests;
mod cursors;
mod delays;
mod distances;
mod distribution;
mod generators;
mod keyed;
mod pairs;
mod recurrence;
mod residuals;
mod states;
mod worklists;

pub(super) use keyed::is_crowded;

use super::few_items::{TAKE_TURNS, few_items, outlasts_turns};
use super::interchange::sink_into_short_loop;
use super::reductions::find_beforehand;
use super::surroundings::is_long;
use updraft_analysis::{Context, has_loop, has_parallel_loop, replace_outer_loops};
use updraft_ir::{DeviceKind, Effect, For, Region, Stmt};

/// Gives what stands for a loop, and defines its results.
type Rewrite = fn(&mut Context, &For) -> Option<Vec<Stmt>>;

/// A core is faster in order than with the extra passes over memory that most of them take.
const FOR_GPUS: &[Rewrite] = &[
    generators::jump_ahead,
    sink_into_short_loop,
    pairs::gather,
    distances::compact_from_copy,
    beforehand::split,
    distribution::distribute,
    delays::recompute,
    recurrence::solve,
    keyed::partition,
    find_beforehand,
    residuals::combine_afterwards,
];
const FOR_CPUS: &[Rewrite] = &[pairs::gather, beforehand::split, delays::recompute];

/// The iterations that may take turns. If a guess fails, they take that many times as long as side by side.
const TURNS: std::ops::RangeInclusive<i64> = 2..=8;

/// Tells whether any loop changed.
pub(super) fn untangle(cx: &mut Context, region: &mut Region) -> bool {
    let shared = worklists::share_levels(cx, region);
    shared
        | replace_outer_loops(cx, region, &mut |cx, stmt| {
            if let Stmt::For(items @ For { parallel: true, .. }) = stmt {
                return in_turn(cx, items);
            }
            let Stmt::For(count) = stmt else { return None };
            rewritten(cx, count, has_parallel_loop(stmt)).inspect(|_| cx.withdraw_notice(count.loc))
        })
}

/// A very short parallel loop as a sequential one, if its very long recurrences can then each have the whole device.
fn in_turn(cx: &mut Context, items: &For) -> Option<Vec<Stmt>> {
    let is_simple = items.params.is_empty()
        && !items.body.escapes()
        && !items.body.any_effect(|effect| effect.is_special() || effect.writes().is_some_and(|it| !cx.is_global(it)));
    let few = few_items(cx, items).filter(|few| is_simple && TURNS.contains(few))?;
    let (mut body, mut changed) = (Region::default(), false);
    let is_done = cx.attempt(|cx| {
        items.body.stmts.iter().all(|stmt| {
            let stmts = match stmt {
                Stmt::For(count) if !has_parallel_loop(stmt) => {
                    let suits = outlasts_turns(cx, count, few) && is_plain(cx, count) && cx.throws_one_kind(count);
                    suits.then(|| recurrence::solve(cx, count)).flatten().inspect(|_| changed = true)
                }
                Stmt::For(For { parallel: true, .. }) => Some(vec![stmt.clone()]),
                _ => (!has_loop(stmt)).then(|| vec![stmt.clone()]),
            };
            stmts.map(|stmts| body.stmts.extend(stmts)).is_some()
        })
    });
    (is_done && changed && cx.choose(vec![true, false])?).then(|| {
        cx.explain(items.loc, TAKE_TURNS);
        vec![Stmt::For(For { body, parallel: false, ..items.clone() })]
    })
}

fn rewritten(cx: &mut Context, count: &For, holds_nest: bool) -> Option<Vec<Stmt>> {
    (is_plain(cx, count) && !count.body.any_effect(Effect::is_special) && cx.throws_one_kind(count)).then_some(())?;
    let is_gpu = cx.target.kind == DeviceKind::Gpu;
    if holds_nest {
        // Each iteration would be a few launches.
        return is_gpu.then(|| cx.attempt_some(|cx| accumulation::separate(cx, count))).flatten();
    }
    let for_long_loops = if !is_long(cx, count) {
        &[]
    } else if is_gpu {
        FOR_GPUS
    } else {
        FOR_CPUS
    };
    let for_all: &[Rewrite] = if is_gpu { &[distances::separate] } else { &[] };
    for_all.iter().chain(for_long_loops).find_map(|rewrite| cx.attempt_some(|cx| rewrite(cx, count)))
}

/// Whether a loop counts by ones, to its end.
fn is_plain(cx: &Context, count: &For) -> bool {
    count.counts_by_ones(cx) && count.runs_to_the_end()
}

/// A parallel loop over the iterations of `count`, with another body.
fn in_parallel(count: &For, stmts: Vec<Stmt>) -> Stmt {
    let sequential = For::sequential(count.index, [count.start, count.end, count.step], Region::new(stmts));
    Stmt::For(For { parallel: true, loc: count.loc, ..sequential })
}

/// A copy of `stmt` with variables of its own.
fn renamed(cx: &mut Context, stmt: Stmt) -> Vec<Stmt> {
    cx.copy(&Region::new(vec![stmt]), &[]).stmts
}

fn has_check(region: &Region) -> bool {
    region.any_effect(|effect| matches!(effect, Effect::Check(_)))
}
