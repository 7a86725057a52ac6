//! Cuts a copy of a nest down to what a test or a scan needs (Weiser's program slicing).
//!
//! A slice changes none of the task's arrays and never throws. An iteration that would load out of bounds stops there,
//! as it will in the loop itself.

use super::checks::prove_away;
use crate::simplify::{remove_dead_code_in, simplify_region};
use updraft_analysis::{Context, Footprint, escapes, has_effect, replace_ops};
use updraft_ir::{Block, Buffer, CompareOp, Effect, End, For, If, Label, Op, Region, Space, Stmt, Value};

/// A copy of `stmts` with variables of its own, and with new arrays in the place of those in `own`.
pub(super) fn with_own_arrays(cx: &mut Context, stmts: Vec<Stmt>, own: &[Buffer]) -> Vec<Stmt> {
    let mut copy = cx.copy(&Region::new(stmts), &[]);
    with_new_arrays(cx, &mut copy, own);
    copy.stmts
}

/// Puts new arrays in the place of those in `own`.
pub(super) fn with_new_arrays(cx: &mut Context, region: &mut Region, own: &[Buffer]) {
    for &array in own {
        let fresh = cx.function.buffers.push(cx.function.buffers[array].clone());
        region.walk_mut(&mut |stmt| {
            if let Stmt::Op(op) = stmt {
                op.effect.map_buffers(|buffer| if buffer == array { fresh } else { buffer });
            }
        });
    }
}

/// Reduces `stmts`, which are `nest` with operations on new buffers added, to those operations and what they need.
///
/// There is no slice if that needs an array which the nest changes, other than those that are `stable`.
pub(super) fn slice(
    cx: &mut Context,
    stmts: Vec<Stmt>,
    nest: &For,
    own: &[Buffer],
    stable: &[Buffer],
) -> Option<Vec<Stmt>> {
    let pruned = pruned(cx, stmts, nest, own, stable)?;
    Some(kept_in_bounds(cx, &pruned))
}

/// The first half of [`slice`], whose accesses may be out of bounds.
pub(super) fn pruned(
    cx: &mut Context,
    stmts: Vec<Stmt>,
    nest: &For,
    own: &[Buffer],
    stable: &[Buffer],
) -> Option<Region> {
    let mut original = Footprint::of(&nest.body.stmts);
    original.written.retain(|buffer| !own.contains(buffer));
    let mut region = Region::new(with_own_arrays(cx, stmts, own));
    replace_ops(&mut region, &mut |op, out| match op.effect {
        Effect::Store(buffer) => original.written.contains(&buffer),
        Effect::Atomic(_, buffer) if original.written.contains(&buffer) => {
            out.extend(op.results.first().map(|&old| Stmt::op(Effect::Load(buffer), &op.args[..1], &[old])));
            true
        }
        _ => matches!(op.effect, Effect::Check(_) | Effect::Print(_)),
    });
    region = in_iterations(cx, region, &mut |_, _, _, _| false, &mut |_| Vec::new());
    prune(cx, &mut region, &original);
    drop_own_arrays(cx, &mut region, &original);
    original.written.retain(|buffer| !stable.contains(buffer));
    let needed = Footprint::of(&region.stmts);
    (!needed.read.iter().any(|&buffer| original.changes(&cx.function, buffer))).then_some(region)
}

/// The second half, which ends an iteration of the innermost parallel loop before such an access.
pub(super) fn kept_in_bounds(cx: &mut Context, region: &Region) -> Vec<Stmt> {
    let region = cx.copy(region, &[]);
    cx.learn_counters(&region);
    let stay_in_bounds = &mut |cx: &mut Context, op: &Op, out: &mut Vec<Stmt>, label: Label| {
        if let Some(length) = op.effect.buffer().and_then(|it| cx.function.buffers[it].length) {
            let is_inside = cx.compare(CompareOp::ULt, op.args[0], length);
            if !cx.is_known(is_inside, true) {
                out.push(leave_if(cx.not(is_inside), Vec::new(), label));
            }
        }
        false
    };
    let mut region = in_iterations(cx, region, stay_in_bounds, &mut |_| Vec::new());
    // The branch around an access may show that it is in bounds.
    prove_away(cx, &mut region);
    region.stmts
}

/// Removes what nothing needs, loops that might never end included.
fn prune(cx: &mut Context, region: &mut Region, original: &Footprint) {
    // Simplified by itself, the slice would seem to be the only user of the private arrays that it shares.
    let mut shared = Footprint::of(&region.stmts).buffers();
    shared
        .retain(|&buffer| cx.function.buffers[buffer].space == Space::Private && original.buffers().contains(&buffer));
    shared.iter().for_each(|&buffer| cx.function.buffers[buffer].space = Space::Global);
    simplify_region(cx, region);
    while remove_idle(region) {
        simplify_region(cx, region);
    }
    shared.iter().for_each(|&buffer| cx.function.buffers[buffer].space = Space::Private);
}

/// Removes the work on an iteration's own arrays if they only feed each other, as the rows of a table do.
fn drop_own_arrays(cx: &mut Context, region: &mut Region, original: &Footprint) {
    let mut own = Footprint::of(&region.stmts).buffers();
    own.retain(|&it| cx.function.buffers[it].space == Space::Private && !original.buffers().contains(&it));
    if own.is_empty() {
        return;
    }
    let mut without = region.clone();
    without.retain_ops(&mut |op| !matches!(op.effect, Effect::Store(array) if own.contains(&array)));
    remove_dead_code_in(cx, &mut without);
    if !Footprint::of(&without.stmts).buffers().iter().any(|it| own.contains(it)) {
        prune(cx, &mut without, original);
        *region = without;
    }
}

fn remove_idle(region: &mut Region) -> bool {
    let is_idle = |stmt: &Stmt| {
        stmt.results().is_empty() && !escapes(stmt) && !has_effect(stmt, |effect| !matches!(effect, Effect::Load(_)))
    };
    let removed = region.stmts.extract_if(.., |stmt| is_idle(stmt)).count();
    let inner = region.stmts.iter_mut().flat_map(Stmt::regions_mut);
    inner.fold(removed > 0, |changed, inner| remove_idle(inner) | changed)
}

/// Is given an operation, the statements before it, and the label that ends its iteration of the innermost parallel
/// loop. It tells whether it has appended a substitute.
pub(super) type Rewriter<'a> = dyn FnMut(&mut Context, &Op, &mut Vec<Stmt>, Label) -> bool + 'a;

/// Offers each operation to `rewrite`. Where control could not go on before, it runs `on_throw` and ends the iteration.
pub(super) fn in_iterations(
    cx: &mut Context,
    body: Region,
    rewrite: &mut Rewriter,
    on_throw: &mut dyn FnMut(&mut Context) -> Vec<Stmt>,
) -> Region {
    fn visit(
        cx: &mut Context,
        region: &mut Region,
        label: Label,
        rewrite: &mut Rewriter,
        on_throw: &mut dyn FnMut(&mut Context) -> Vec<Stmt>,
    ) {
        for mut stmt in std::mem::take(&mut region.stmts) {
            match &mut stmt {
                Stmt::Op(op) if rewrite(cx, op, &mut region.stmts, label) => continue,
                Stmt::For(count) if count.parallel && count.params.is_empty() && !count.body.escapes() => {
                    count.body = in_iterations(cx, std::mem::take(&mut count.body), rewrite, on_throw);
                }
                _ => stmt.regions_mut().iter_mut().for_each(|inner| visit(cx, inner, label, rewrite, on_throw)),
            }
            region.stmts.push(stmt);
        }
        // After a loop that only leaves by its exits, it stays unreachable.
        if region.end == End::Unreachable && !matches!(region.stmts.last(), Some(Stmt::Loop(_))) {
            region.stmts.extend(on_throw(cx));
            region.end = End::Exit(label, Default::default());
        }
    }
    let (mut body, label) = (body, cx.function.new_label());
    visit(cx, &mut body, label, rewrite, on_throw);
    if body.escapes() {
        Region::new(vec![Stmt::Block(Block { label, body, results: Default::default() })])
    } else {
        body
    }
}

/// `nest` with what `edit` makes of the loop in it that has this counter.
pub(super) fn with_loop(nest: &For, counter: Value, edit: impl FnOnce(For) -> Stmt) -> Vec<Stmt> {
    let (mut region, mut edit) = (Region::new(vec![Stmt::For(nest.clone())]), Some(edit));
    region.walk_mut(&mut |stmt| {
        if let Stmt::For(count) = stmt
            && let Some(edit) = edit.take_if(|_| count.index == counter)
        {
            *stmt = edit(count.clone());
        }
    });
    region.stmts
}

/// Runs `stmts` and then leaves by `label`, if `test` holds.
pub(super) fn leave_if(test: Value, stmts: Vec<Stmt>, label: Label) -> Stmt {
    let arms = [Region { stmts, end: End::Exit(label, Default::default()) }, Region::default()];
    Stmt::If(If { test, arms, results: Default::default() })
}
