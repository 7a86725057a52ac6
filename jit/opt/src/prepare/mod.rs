//! Rewrites of a whole task that come before it is cut into kernels.

mod accumulate;
mod carried;
mod checks;
mod delinearise;
mod dependence;
mod floats;
mod fuse;
mod grid;
mod interchange;
mod rebase;
mod reductions;
mod specialise;
mod winners;

pub(crate) use grid::Threads;

use crate::Error;
use crate::context::Context;
use crate::simplify::unroll_small_loops;

/// Brings a task into the form that outlining expects: every loop that is marked parallel can run so.
///
/// Gives the user's grid if the whole task is one kernel, which each of its threads runs.
pub(crate) fn prepare(cx: &mut Context) -> Result<Option<Threads>, Error> {
    if !cx.options.checks {
        checks::drop_implicit(cx);
    }
    cx.simplify_task();
    let grid = grid::bind(cx)?;
    if cx.options.sanitize {
        if !grid.implied_loops {
            // Only for its notices: a carried variable or a `break` is a dependence that no access shows.
            let mut copy = cx.function.body.clone();
            reductions::recognise(cx, &mut copy);
            dependence::demote_dependent_loops(cx, &mut copy);
        }
        return Ok(grid.threads);
    }
    let ambient = cx.facts.len();
    let refresh = |cx: &mut Context, changed: bool| {
        if changed {
            cx.simplify_task();
        }
        cx.facts.truncate(ambient);
        cx.edit_body(|cx, body| {
            *body = cx.copy(body, &[]);
            cx.learn_counters(body);
        });
    };
    // A decided branch can expose a counted loop, and a counted loop can expose more branches.
    for _ in 0..3 {
        if !cx.edit_body(specialise::specialise) {
            break;
        }
        cx.simplify_task();
    }
    refresh(cx, false);
    cx.edit_body(delinearise::delinearise);
    refresh(cx, false);
    // A loop is only counted once it is known not to overflow, and its range then decides the checks inside it.
    for _ in 0..3 {
        if !cx.edit_body(checks::prove_away) {
            break;
        }
        refresh(cx, true);
    }
    let rebased = cx.edit_body(rebase::rebase);
    refresh(cx, rebased);
    if grid.threads.is_none() {
        cx.edit_body(reductions::recognise);
        for take_out_order in [winners::search_and_replay, accumulate::share_out] {
            if cx.edit_body(take_out_order) {
                refresh(cx, true);
            }
        }
        if !grid.implied_loops {
            cx.edit_body(dependence::demote_dependent_loops);
        }
        let fused = cx.edit_body(fuse::fuse);
        refresh(cx, fused);
        let interchanged = cx.edit_body(interchange::expose_parallelism);
        refresh(cx, interchanged);
    }
    if unroll_small_loops(&mut cx.function) | cx.edit_body(specialise::unroll_rereading_loops) {
        refresh(cx, true);
        let proved = cx.edit_body(checks::prove_away);
        refresh(cx, proved);
    }
    let separated = cx.edit_body(carried::separate);
    refresh(cx, separated);
    cx.edit_body(floats::relax);
    cx.edit_body(checks::drop_signs);
    refresh(cx, false);
    Ok(grid.threads)
}
