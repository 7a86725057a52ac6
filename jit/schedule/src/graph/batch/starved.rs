//! Decides when items without phases get a group all the same, because the schedules of their nest would leave most of the
//! device idle.
//!
//! A team cannot follow a loop that data ends, as in Newton's method, and leaves a running total to one thread. The lanes
//! of a subgroup can do both, but are few.

use super::estimate::instructions;
use super::roles::{Role, iterations, role};
use super::staging;
use super::terms::Terms;
use crate::Nest;
use crate::steps::{Lockstep, cooperate};
use updraft_analysis::{Context, ends_in_notice, has_parallel_loop};
use updraft_ir::{For, LANES, Region, Stmt};

/// An item with fewer innermost iterations than this ends about as soon as it starts.
const MIN_WORK: i64 = 256;
/// The part of an item's work that lanes must share to be of use.
const MIN_SHARE: f64 = 0.5;
/// A loop with this many iterations keeps a group busy.
const LONG_LOOP: i64 = 256;

/// Whether a thread for each of so many `items` leaves the device idle.
pub(super) fn is_idle(cx: &Context, items: f64) -> bool {
    2.0 * items < f64::from(cx.target.compute_units * cx.target.speeds.busy_threads)
}

/// Whether even a subgroup for each does.
pub(super) fn is_few(cx: &Context, items: f64) -> bool {
    items * f64::from(LANES) < f64::from(cx.target.compute_units * cx.target.speeds.busy_threads)
}

/// Whether the lanes of a subgroup can share most of the work of each point.
pub(super) fn suits_lanes(cx: &mut Context, nest: &Nest) -> bool {
    super::has_shuffles(cx) && Lockstep::default().share(cx, nest, 1).is_ok_and(|it| it.share > MIN_SHARE)
}

/// Whether a group can share more of the marked `nest` than its schedules can of the `unmarked` body.
pub(super) fn needs_group(cx: &mut Context, nest: &Nest, unmarked: &Region, items: f64) -> bool {
    let work = cx.work(&unmarked.stmts);
    if !is_idle(cx, items) || cx.peek(work) < Some(MIN_WORK) {
        return false;
    }
    let Ok(by_teams) = cooperate::loops(cx, unmarked) else {
        let (is_shared, plain) = (is_mostly_shared(cx, &nest.body), Nest { body: unmarked.clone(), ..nest.clone() });
        if !is_shared && !has_heavy_terms(cx, &nest.body) {
            return false;
        }
        // Staging lets every lane follow a recurrence, where a group would leave it to one thread.
        return is_shared && is_few(cx, items)
            || !suits_lanes(cx, &plain) && (is_shared || !staging::has_rows_to_stage(cx, nest, unmarked));
    };
    let is_beyond_teams = &mut |stmt: &Stmt| match stmt {
        Stmt::For(count) if count.parallel && !count.params.is_empty() => {
            !by_teams.iter().any(|shared| keeps_team_busy(cx, shared, count))
                || matches!(role(cx, stmt), Role::Shared(_, folds) if !folds.running.is_empty())
        }
        _ => false,
    };
    nest.body.any(is_beyond_teams) && is_few(cx, items)
}

/// Whether most of the work of a marked `body` lies in the loops that a group shares.
fn is_mostly_shared(cx: &mut Context, body: &Region) -> bool {
    let mut rest = body.clone();
    rest.walk_mut(&mut |stmt| {
        if let Stmt::For(count @ For { parallel: true, .. }) = stmt {
            *stmt = Stmt::when(cx.less(count.start, count.end), Vec::new());
        }
    });
    let [all, alone] = [body, &rest].map(|region| cx.work(&region.stmts));
    cx.peek(alone).zip(cx.peek(all)).is_some_and(|(alone, all)| 2 * alone < all)
}

/// Whether some sequential loop mostly computes what no earlier step changes.
fn has_heavy_terms(cx: &mut Context, body: &Region) -> bool {
    body.any(&mut |stmt| {
        let Stmt::For(count) = stmt else { return false };
        Terms::of(cx, count, &[]).is_some_and(|terms| terms.saved > 2.0 * instructions(cx, &terms.late, count, &[]))
    })
}

/// Whether a team that takes the iterations of the loop `shared` does the work of `count` on many threads. One that shares
/// a short loop around a long one leaves each long one to a single thread.
fn keeps_team_busy(cx: &mut Context, shared: &For, count: &For) -> bool {
    shared.index == count.index
        || shared.body.any(&mut |stmt| matches!(stmt, Stmt::For(inner) if inner.index == count.index))
            && (iterations(cx, shared) >= LANES.into() || iterations(cx, count) < LONG_LOOP)
}

/// Whether `stmt` lies in code of the `task` that a kernel of its own would cut into many launches: a sequential loop
/// with no nest, or the stand-in for a loop that fails its test.
pub(super) fn is_in_one_kernel(task: &Region, stmt: &Stmt) -> bool {
    task.any(&mut |outer| {
        let is_serial = matches!(outer, Stmt::For(_) | Stmt::Loop(_)) && !has_parallel_loop(outer);
        outer.regions().iter().any(|inner| (is_serial || ends_in_notice(inner)) && inner.any(&mut |it| it == stmt))
    })
}
