//! Makes the checks of a loop in a nest of their own, before it, if they only depend on what the loop leaves unchanged.
//!
//! No launch runs after one that has failed. So a loop that is cut into launches in another order than Java's could
//! miss the failure that Java would meet first, while one launch finds it.

use crate::arrays::move_accesses;
use updraft_analysis::{Context, Footprint};
use updraft_ir::{Buffer, BufferData, Effect, End, For, Region, Space, Stmt};
use updraft_opt::simplify::simplify_region;

/// Takes the checks out of `region`, and gives the statements that make them.
pub(super) fn take_checks(cx: &mut Context, region: &mut Region) -> Option<Vec<Stmt>> {
    if !region.any_effect(|effect| matches!(effect, Effect::Check(_))) {
        return Some(Vec::new());
    }
    let throws =
        |stmt: &Stmt| matches!(stmt, Stmt::If(branch) if branch.arms.iter().any(|arm| arm.end == End::Unreachable));
    (!region.any(&mut |stmt| throws(stmt)) && !region.any_effect(Effect::is_special)).then_some(())?;
    let (footprint, mut probe) = (Footprint::of(&region.stmts), cx.copy(&Region::new(region.stmts.clone()), &[]));
    probe.retain_ops(&mut |op| op.effect.writes().is_none());
    // The simplifier would give a value of its own to a private array that nothing writes any more.
    for array in footprint.written.iter().copied().filter(|&array| !cx.is_global(array)).collect::<Vec<_>>() {
        let unknown =
            cx.function.buffers.push(BufferData { space: Space::Global, ..cx.function.buffers[array].clone() });
        move_accesses(&mut probe, array, unknown, |index| index);
    }
    simplify_region(cx, &mut probe);
    let is_stable = |buffer: &Buffer| footprint.read.contains(buffer) && !footprint.changes(&cx.function, *buffer);
    Footprint::of(&probe.stmts).read.iter().all(is_stable).then_some(())?;
    probe.walk_mut(&mut |stmt| {
        if let Stmt::For(count) = stmt {
            count.parallel = is_free(cx, count);
        }
    });
    cx.learn_counters(&probe);
    region.retain_ops(&mut |op| !matches!(op.effect, Effect::Check(_)));
    Some(probe.stmts)
}

fn is_free(cx: &Context, count: &For) -> bool {
    let counts_by_ones = count.counts_by_ones(cx);
    counts_by_ones && count.params.is_empty() && !count.body.escapes()
}
