//! Finds parallel loops with few iterations, each of which makes many updates by index in a row of its own.
//!
//! Such iterations never meet, but each would make its updates alone. They are better treated as if they did meet.

use super::is_irregular;
use crate::prepare::fission::cut_out;
use crate::prepare::surroundings::Surroundings;
use updraft_analysis::{Context, Footprint, accesses, has_parallel_loop, replace_outer_loops};
use updraft_ir::{Buffer, DeviceKind, For, Region, Stmt};

/// The fewest updates of an iteration that take one thread longer than a sort takes them all.
const MANY_UPDATES: i64 = 1 << 10;
/// A group can count in integers by itself. From this many updates on, it is too slow if most compute units have none.
const MANY_COUNTS: i64 = 1 << 17;

/// Whether the iterations of `count` are too few for their updates of `array`.
pub(super) fn are_few(cx: &mut Context, count: &For, array: Buffer) -> bool {
    let is_flat = count.parallel && !count.body.stmts.iter().any(has_parallel_loop);
    is_flat
        && count.body.any(&mut |it| matches!(it, Stmt::For(inner) if scatters(cx, inner, array)))
        && is_starved(cx, count, &count.body.stmts, array)
}

/// Whether all that `inner` does to `array` is to update elements that its data chooses.
fn scatters(cx: &mut Context, inner: &For, array: Buffer) -> bool {
    cx.updates(inner, array).is_some_and(|updates| is_irregular(cx, inner, &updates.assignments))
}

fn is_starved(cx: &mut Context, count: &For, updating: &[Stmt], array: Buffer) -> bool {
    let (within, work) = (Surroundings::of(cx, &[count]), cx.work(updating));
    cx.target.kind == DeviceKind::Gpu
        && if cx.function.buffers[array].element.ty().is_int() {
            cx.reaches(work, MANY_COUNTS) && within.has_fewer_per_unit(cx, 1)
        } else {
            cx.reaches(work, MANY_UPDATES) && within.has_few_points(cx)
        }
}

/// Gives a nest of its own to each such loop of updates, if its iteration also clears or reads the row. Tells whether
/// there were any.
pub(in crate::prepare) fn isolate(cx: &mut Context, body: &mut Region) -> bool {
    replace_outer_loops(cx, body, &mut |cx, stmt| {
        let Stmt::For(count @ For { parallel: true, .. }) = stmt else { return None };
        let place = count.body.stmts.iter().position(|inner| only_updates(cx, count, inner))?;
        cx.is_independent(count).then(|| cut_out(cx, count, place)).flatten()
    })
}

/// Whether `stmt` is a long loop that updates by index an array which the rest of `count` uses in other ways.
fn only_updates(cx: &mut Context, count: &For, stmt: &Stmt) -> bool {
    let (Stmt::For(inner), false) = (stmt, has_parallel_loop(stmt)) else { return false };
    let footprint = Footprint::of([stmt]);
    footprint.buffers().into_iter().filter(|array| footprint.written.contains(array)).any(|array| {
        cx.is_global(array)
            && accesses(&inner.body, array).len() < accesses(&count.body, array).len()
            && scatters(cx, inner, array)
            && is_starved(cx, count, std::slice::from_ref(stmt), array)
    })
}
