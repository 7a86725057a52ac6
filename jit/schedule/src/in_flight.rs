//! Unrolls the loops of a kernel whose author chose the grid, until enough loads are under way to keep memory busy.
//!
//! By Little's law that takes the bandwidth times the latency. Small groups and narrow elements need far more
//! unrolling than is usual, as when one subgroup walks a row of halves.

use crate::steps::unroll;
use updraft_analysis::{Context, Variance, has_loop};
use updraft_ir::{Builtin, Effect, For, Region, Stmt};

/// The factor for any loop, and the greatest for one that streams.
const USUAL: u32 = 4;
const MOST: u32 = 16;
/// The most groups that a compute unit holds.
const RESIDENT_GROUPS: u32 = 32;
/// A load takes about this many times as long when memory is busy.
const QUEUEING: u64 = 4;

/// Rewrites the `body` of a kernel whose groups have so many `threads`.
pub(crate) fn unroll(cx: &mut Context, body: &mut Region, threads: u32) {
    for mut stmt in std::mem::take(&mut body.stmts) {
        let mut own = Region::default();
        if let Stmt::For(count) = &stmt
            && let Some(factor) = factor(cx, count, threads)
        {
            unroll::unroll(cx, count.clone(), factor, &mut body.stmts);
            own.stmts.extend(body.stmts.pop());
        } else if stmt.any(&mut |inner| matches!(inner, Stmt::For(count) if factor(cx, count, threads).is_some())) {
            stmt.regions_mut().iter_mut().for_each(|inner| unroll(cx, inner, threads));
            body.stmts.push(stmt);
        } else {
            own.stmts.push(stmt);
        }
        unroll::innermost(cx, &mut own, USUAL);
        body.stmts.append(&mut own.stmts);
    }
}

/// The factor for a loop that only loads, some of it for its group alone, if the usual one is too small.
fn factor(cx: &mut Context, count: &For, threads: u32) -> Option<u32> {
    let is_plain = !count.body.stmts.iter().any(has_loop) && !count.body.escapes();
    (is_plain && !count.body.any_effect(|effect| !matches!(effect, Effect::Load(_)))).then_some(())?;
    let groups = [0, 1, 2].map(|side| cx.builtin(Builtin::GroupId(side)));
    let (mut by_group, mut by_trip, mut bytes) = (Variance::of(groups), Variance::of([count.index]), 0);
    let moves_with_group = by_group.varies(cx, count.start);
    count.body.walk_ops(|op| {
        let streams = (moves_with_group || by_group.varies(cx, op.args[0])) && by_trip.varies(cx, op.args[0]);
        let array = op.effect.reads().filter(|&array| streams && cx.is_global(array));
        bytes += array.map_or(0, |array| cx.function.buffers[array].element.bytes());
    });
    let (speeds, units) = (cx.target.speeds, u64::from(cx.target.compute_units));
    let on_the_way =
        u64::from(speeds.bandwidth) * 1000 * u64::from(speeds.memory_latency) / u64::from(speeds.clock_mhz);
    let resident = speeds.resident_threads.min(RESIDENT_GROUPS * threads);
    let wanted = (QUEUEING * on_the_way / units).checked_div(u64::from(resident * bytes))?;
    let trips = cx.trips(count);
    let fitting = 1 << cx.peek(trips)?.max(1).ilog2().min(MOST.ilog2());
    Some((wanted.min(MOST.into()) as u32).next_power_of_two().min(fitting)).filter(|&factor| factor > USUAL)
}
