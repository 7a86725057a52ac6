//! Runs in parallel a long loop that uses its float sums as they grow, as a cumulative sum does.
//!
//! A slice with nothing but the sums finds each one's exact value at the start of every tile. The loop itself then takes
//! all tiles at once.

use super::MIN_TERMS;
use super::terms::Sums;
use super::tiles::{Shape, Tiles};
use crate::graph::nests::Rows;
use updraft_analysis::{Context, Footprint, has_loop};
use updraft_ir::{BinaryOp, Effect, FloatMode, For, Region, Stmt};
use updraft_opt::simplify::remove_dead_code_in;

/// Appends the kernels for a loop outside all parallel ones, and gives the loads of its results.
pub(super) fn spread(cx: &mut Context, count: &For, out: &mut Vec<Stmt>) -> Option<Vec<Stmt>> {
    let (footprint, span) = (Footprint::of(&count.body.stmts), cx.span(count.start, count.end));
    // Contracted in one copy of the loop and not in the other, a sum would not arrive where its next tile starts.
    (cx.options.floats == FloatMode::Exact && cx.is_uniform(span) && !count.body.any_effect(Effect::is_special))
        .then_some(())?;
    let mut slice = Region::yielding(vec![Stmt::For(count.clone())], &count.results);
    slice.retain_ops(&mut |op| !matches!(op.effect, Effect::Store(_)));
    remove_dead_code_in(cx, &mut slice);
    let reads_stores = Footprint::of(&slice.stmts).read.iter().any(|&it| footprint.changes(&cx.function, it));
    let slice = cx.copy(&slice, &[]);
    cx.learn_counters(&slice);
    let [Stmt::For(slice)] = &slice.stmts[..] else { return None };
    (!reads_stores && !footprint.written.is_empty() && !slice.body.stmts.iter().any(has_loop)).then_some(())?;
    let (sums, rows) = (Sums::of(cx, slice)?, Rows::default());
    let [family] = &sums.families[..] else { return None };
    let (one, is_plain) = (cx.int(1), family.is_ordered && family.steps().is_power_of_two() && Tiles::fit(cx, family));
    (is_plain && cx.reaches(sums.trips, MIN_TERMS)).then_some(())?;
    cx.attempt(|cx| sums.can_spread(cx, one) && cx.can_run_in_parallel(count)).then_some(())?;
    cx.withdraw_notice(count.loc);
    cx.explain(count.loc, "its running sums are found at the start of each tile, so tiles go in parallel");

    let terms = sums.terms(cx, &rows, out).remove(0);
    let tiles = Tiles::new(cx, family, &terms, Shape::Groups, count.loc);
    let (starts, length) = (tiles.find_starts(cx, out), tiles.length() / family.steps());
    let (members, all) = (family.positions.len() as u32, cx.div_ceil(span, length));
    let mut unchecked = count.clone();
    unchecked.body.retain_ops(&mut |op| !matches!(op.effect, Effect::Check(_)));
    cx.each_in_parallel(out, all, count.loc, |cx, out, tile| {
        let start = |member| {
            let cell = cx.linear(&[(tile, members)], member);
            cx.load(out, starts, cell)
        };
        let inits: Vec<_> = (0..members).map(start).collect();
        let before = cx.linear(&[(tile, length)], 0);
        let (left, first) = (cx.sub(span, before), cx.add(count.start, before));
        let range = [cx.int(0), cx.binary_imm(BinaryOp::Min, left, length.into()), one];
        cx.count(out, range, &inits, |cx, out, within, so_far| {
            let index = cx.add(first, within);
            cx.trip(out, &unchecked, index, so_far, &[])
        });
    });
    let load = |(member, &result)| Stmt::op(Effect::Load(starts), &[cx.linear(&[(all, members)], member)], &[result]);
    Some((0..).zip(&count.results).map(load).collect())
}
