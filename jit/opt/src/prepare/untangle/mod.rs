//! Takes apart a long sequential loop that no other pass could run in parallel, and that would get one thread.
//!
//! Each rewrite leaves simpler loops, on which those passes and this one then run again.

mod beforehand;
mod cursors;
mod distances;
mod distribution;
mod keyed;
mod pairs;
mod recurrence;
mod states;

use super::interchange::sink_into_short_loop;
use super::surroundings::is_long;
use updraft_analysis::{Context, has_parallel_loop, replace_outer_loops};
use updraft_ir::{DeviceKind, Effect, End, For, Region, Stmt, Type};

/// Gives what stands for a loop, and defines its results.
type Rewrite = fn(&mut Context, &For) -> Option<Vec<Stmt>>;

/// A core is faster in order than with the extra passes over memory that most of them take.
const FOR_GPUS: &[Rewrite] = &[
    sink_into_short_loop,
    pairs::gather,
    beforehand::split,
    distribution::distribute,
    recurrence::solve,
    keyed::partition,
];
const FOR_CPUS: &[Rewrite] = &[pairs::gather, beforehand::split];

/// Tells whether any loop changed.
pub(super) fn untangle(cx: &mut Context, region: &mut Region) -> bool {
    replace_outer_loops(cx, region, &mut |cx, stmt| {
        let (Stmt::For(count), false) = (stmt, has_parallel_loop(stmt)) else { return None };
        rewritten(cx, count).inspect(|_| cx.withdraw_notice(count.loc))
    })
}

fn rewritten(cx: &mut Context, count: &For) -> Option<Vec<Stmt>> {
    let is_special = |effect: &Effect| !matches!(effect, Effect::Load(_) | Effect::Store(_) | Effect::Check(_));
    (is_plain(cx, count) && !count.body.any_effect(is_special) && cx.throws_one_kind(count)).then_some(())?;
    let is_gpu = cx.target.kind == DeviceKind::Gpu;
    let for_long_loops = if !is_long(cx, count) {
        &[]
    } else if is_gpu {
        FOR_GPUS
    } else {
        FOR_CPUS
    };
    let for_all: &[Rewrite] = if is_gpu { &[distances::separate] } else { &[] };
    for_all.iter().chain(for_long_loops).find_map(|rewrite| {
        let mut stmts = None;
        cx.attempt(|cx| {
            stmts = rewrite(cx, count);
            stmts.is_some()
        });
        stmts
    })
}

/// Whether a loop counts by ones, to its end.
fn is_plain(cx: &Context, count: &For) -> bool {
    cx.as_int(count.step) == Some(1)
        && cx.ty(count.index) == Type::I32
        && matches!(count.body.end, End::Yield(_))
        && !count.body.escapes()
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
