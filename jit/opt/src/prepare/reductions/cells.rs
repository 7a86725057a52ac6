//! Unrolls the short loops that walk a small `@Reduce` array, as in `moments[3 * i + j] += x[i] * x[j]`.
//!
//! Each update then names one element, which a thread can add up in a register.

use crate::simplify::unroll_fully;
use updraft_analysis::{Context, Footprint, Variance, accesses, used_values};
use updraft_ir::{Block, Buffer, For, Region, Stmt};

/// The most updates that the loops may become, and the most values in all their copies.
const MAX_CELLS: usize = 64;
const MAX_SIZE: usize = 4000;

/// Leaves `count` as it is unless all updates of some array come to name one element each.
pub(super) fn unroll(cx: &mut Context, count: &mut For) {
    for array in Footprint::of(&count.body.stmts).buffers() {
        let is_fixed = |cx: &Context, count: &For| {
            let mut inside = Variance::inside(&Stmt::For(count.clone()));
            accesses(&count.body, array).iter().all(|op| !inside.varies(cx, op.args[0]))
        };
        if cx.function.buffers[array].reduce && !is_fixed(cx, count) {
            let (mut unrolled, mut cells) = (count.clone(), MAX_CELLS);
            let fits = visit(cx, &mut unrolled.body, array, &mut cells).is_some();
            if fits && used_values(cx, &unrolled.body).len() <= MAX_SIZE && is_fixed(cx, &unrolled) {
                *count = unrolled;
            }
        }
    }
}

/// Unrolls the loops whose counters are in the indices of `array`, outer ones first, while there are `cells` left.
fn visit(cx: &mut Context, region: &mut Region, array: Buffer, cells: &mut usize) -> Option<()> {
    for stmt in &mut region.stmts {
        if let Stmt::For(count) = stmt
            && let mut with_counter = Variance::of([count.index])
            && accesses(&count.body, array).iter().any(|op| with_counter.varies(cx, op.args[0]))
        {
            (cx.as_int(count.end)?.checked_sub(cx.as_int(count.start)?)? <= *cells as i64).then_some(())?;
            let (stmts, carried) = unroll_fully(&mut cx.function, count)?;
            let (label, body) = (cx.function.new_label(), Region::yielding(stmts, &carried));
            *stmt = Stmt::Block(Block { label, body, results: count.results.clone() });
        }
        if matches!(stmt, Stmt::Op(op) if op.effect.writes() == Some(array)) {
            *cells = cells.checked_sub(1)?;
        }
        stmt.regions_mut().iter_mut().try_for_each(|inner| visit(cx, inner, array, cells))?;
    }
    Some(())
}
