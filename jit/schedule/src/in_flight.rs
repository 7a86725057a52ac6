//! Keeps enough loads under way for memory to be busy.
//!
//! By Little's law that takes the bandwidth times the latency. Small groups and narrow elements need far more
//! unrolling than is usual, as when one subgroup walks a row of halves, and few threads need more registers.

use crate::Kernel;
use crate::steps::unroll;
use updraft_analysis::{Context, Variance, has_effect, has_loop, used_values};
use updraft_ir::{Builtin, Effect, For, Region, Stmt};

/// The factor for any loop, and the greatest for one that streams.
const USUAL: u32 = 4;
const MOST: u32 = 16;
/// A load takes about this many times as long when memory is busy.
const QUEUEING: u64 = 4;

/// So many threads on a compute unit can each have as many registers as there may be, and a light kernel's can have 64.
const FEW_THREADS: i64 = 256;
const FEW_LIGHT_THREADS: i64 = 1024;
/// The most values in a light kernel.
const LIGHT: usize = 400;

/// Tells the driver if a kernel's whole grid leaves the device partly empty.
///
/// It would otherwise save registers for threads that do not exist, by waiting for each load before it starts the next.
pub fn allow_registers(cx: &mut Context, kernel: &mut Kernel) {
    let loads_much = |stmt: &Stmt| {
        let loads =
            |count: &For| count.body.stmts.iter().filter(|it| has_effect(it, |it| it.reads().is_some())).count();
        matches!(stmt, Stmt::For(count) if loads(count) >= USUAL as usize)
    };
    if kernel.resident_groups.is_some() || cx.options.generalise || !kernel.body.any(&mut { loads_much }) {
        return;
    }
    let groups = kernel.groups.iter().try_fold(1_i64, |all, &side| all.checked_mul(cx.peek(side)?));
    let Some(groups) = groups.and_then(|groups| u32::try_from(groups).ok()) else { return };
    let per_unit = groups.div_ceil(cx.target.compute_units).max(1);
    let threads = i64::from(per_unit) * i64::from(kernel.group_size.iter().product::<u32>());
    let most = if used_values(cx, &kernel.body).len() <= LIGHT { FEW_LIGHT_THREADS } else { FEW_THREADS };
    let fits = per_unit <= cx.target.speeds.resident_groups && (per_unit == 1 || threads <= most);
    kernel.resident_groups = fits.then_some(per_unit);
    kernel.is_one_wave = fits;
}

/// Unrolls the `body` of a kernel whose author chose the grid, and whose groups have so many `threads`.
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
        bytes += array.map_or(0, |array| cx.element_bytes(array));
    });
    let (speeds, units) = (cx.target.speeds, u64::from(cx.target.compute_units));
    let on_the_way =
        u64::from(speeds.bandwidth) * 1000 * u64::from(speeds.memory_latency) / u64::from(speeds.clock_mhz);
    let resident = speeds.resident_threads.min(speeds.resident_groups * threads);
    let wanted = (QUEUEING * on_the_way / units).checked_div(u64::from(resident * bytes))?;
    let trips = cx.trips(count);
    let fitting = 1 << cx.peek(trips)?.max(1).ilog2().min(MOST.ilog2());
    Some((wanted.min(MOST.into()) as u32).next_power_of_two().min(fitting)).filter(|&factor| factor > USUAL)
}
