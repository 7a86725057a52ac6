//! Gives a count to long loops that data ends, so that the passes that need one can take them apart.

mod digits;
mod merges;
mod pieces;

pub(super) use merges::{moves_by_one, reach};

use updraft_analysis::{Context, has_parallel_loop};
use updraft_ir::{DeviceKind, Region, Stmt};

/// Tells whether any loop changed.
pub(super) fn count_steps(cx: &mut Context, region: &mut Region) -> bool {
    let mut changed = false;
    if cx.target.kind != DeviceKind::Gpu || cx.arguments.grid.is_some() {
        return false;
    }
    for mut stmt in std::mem::take(&mut region.stmts) {
        let is_sequential = !has_parallel_loop(&stmt);
        match &mut stmt {
            Stmt::For(count) if count.parallel => {}
            Stmt::Loop(repeat) if is_sequential => {
                let mut rewrites = [merges::merge, pieces::count].into_iter();
                changed |= rewrites.any(|count| cx.attempt(|cx| count(cx, repeat, &mut region.stmts).is_some()))
                    || count_steps(cx, &mut repeat.body)
            }
            other => {
                if let Stmt::For(count) = other {
                    changed |= is_sequential && (merges::count_searches(cx, count) | digits::count(cx, count));
                }
                other.regions_mut().iter_mut().for_each(|inner| changed |= count_steps(cx, inner));
            }
        }
        region.stmts.push(stmt);
    }
    changed
}
