//! Turns `a[k] = a[k] op term` in a parallel loop into one atomic update, which schedules then privatise.
//!
//! That is done for a `@Reduce` result, and for integer counts whose index comes from data: there the order cannot
//! be seen, and leaving the update as a load and a store would race.

use crate::analysis::{Footprint, Poly, Update, Variance, identity, used_values};
use crate::context::Context;
use updraft_ir::{AtomicOp, BinaryOp, Buffer, CompareOp, Effect, Element, End, For, If, Node, Op, Region, Stmt, Value};

pub(super) fn recognise(cx: &mut Context, region: &mut Region) {
    for stmt in &mut region.stmts {
        if !matches!(stmt, Stmt::For(count) if count.parallel) {
            stmt.regions_mut().iter_mut().for_each(|inner| recognise(cx, inner));
            continue;
        }
        let (mut inside, footprint) = (Variance::inside(stmt), Footprint::of([&*stmt]));
        let buffers = footprint.buffers();
        for &buffer in &buffers {
            let updated = footprint.read.contains(&buffer) && footprint.written.contains(&buffer);
            let alone = buffers.iter().all(|&other| other == buffer || !cx.function.may_alias(other, buffer));
            if let Stmt::For(count) = stmt
                && updated
                && alone
                && cx.is_global(buffer)
            {
                convert(cx, count, &mut inside, buffer);
            }
        }
    }
}

/// Rewrites all accesses to `buffer` in the loop, or none.
fn convert(cx: &mut Context, count: &mut For, inside: &mut Variance, buffer: Buffer) {
    let mut body = count.body.clone();
    let mut updates = Vec::new();
    if rewrite(cx, &mut body, buffer, &mut None, &mut updates).is_none() {
        return;
    }
    let mut counters = vec![count.index];
    body.walk(&mut |stmt| counters.extend(if let Stmt::For(inner) = stmt { Some(inner.index) } else { None }));
    let data = cx.function.buffers[buffer].clone();
    let used = used_values(cx, &body);
    let mut seen = false;
    count.body.walk_ops(|op| seen |= op.effect == Effect::Load(buffer) && used.contains(&op.results[0]));
    let allowed = updates.iter().all(|&(index, op)| {
        let same_element = |other: Value| other == index || cx.as_const(other).and(cx.as_const(index)).is_none();
        if seen || updates.iter().any(|other| same_element(other.0) && other.1 != op) {
            return false;
        }
        if !inside.varies(cx, index) {
            let last = data.length.map(|length| cx.exact(length).offset(-1));
            let narrow_extreme = data.element.bytes() < 4 && matches!(op, BinaryOp::Min | BinaryOp::Max);
            let alone =
                updates.iter().all(|other| other.0 == index || cx.as_const(other.0).and(cx.as_const(index)).is_some());
            return data.reduce
                && alone
                && !narrow_extreme
                && last.is_some_and(|last| cx.prove_between(index, &Poly::default(), &last));
        }
        let from_data = cx.poly(index).atoms().any(|atom| inside.varies(cx, atom) && !counters.contains(&atom));
        from_data && matches!(data.element, Element::I32 | Element::I64) && op != BinaryOp::Mul
    });
    if allowed {
        count.body = body;
    }
}

/// Pairs each store with the load just before it, and notes its index and operation.
fn rewrite(
    cx: &mut Context,
    region: &mut Region,
    buffer: Buffer,
    loaded: &mut Option<(Value, Value)>,
    updates: &mut Vec<(Value, BinaryOp)>,
) -> Option<()> {
    for mut stmt in std::mem::take(&mut region.stmts) {
        match &mut stmt {
            Stmt::Op(op) if op.effect == Effect::Load(buffer) => {
                *loaded = Some((op.results[0], op.args[0]));
                continue;
            }
            Stmt::Op(op) if op.effect == Effect::Store(buffer) => {
                let (old, index) = loaded.take().filter(|&(_, index)| index == op.args[0])?;
                let update = Update::of(cx, old, op.args[1])?;
                updates.push((index, update.op));
                op.effect = Effect::Atomic(AtomicOp::Combine(update.op), buffer);
                op.args[1] = update.term;
            }
            Stmt::Op(op) if op.effect.writes() == Some(buffer) => return None,
            Stmt::If(branch) if let Some(atomic) = loaded.and_then(|loaded| as_extreme(cx, branch, buffer, loaded)) => {
                let Effect::Atomic(AtomicOp::Combine(op), _) = atomic.effect else { unreachable!("an update") };
                updates.push((atomic.args[0], op));
                (stmt, *loaded) = (Stmt::Op(atomic), None);
            }
            Stmt::If(branch) => {
                let mut pending = [*loaded; 2];
                for (arm, pending) in branch.arms.iter_mut().zip(&mut pending) {
                    rewrite(cx, arm, buffer, pending, updates)?;
                }
                *loaded = loaded.filter(|_| pending == [*loaded; 2]);
            }
            other => {
                let before = updates.len();
                other.regions_mut().iter_mut().try_for_each(|inner| rewrite(cx, inner, buffer, &mut None, updates))?;
                *loaded = loaded.filter(|_| updates.len() == before);
            }
        }
        region.stmts.push(stmt);
    }
    Some(())
}

/// The update that `if (x > a[k]) a[k] = x` makes, or the same for a minimum. Such a test passes over a NaN.
fn as_extreme(cx: &mut Context, branch: &If, buffer: Buffer, (old, index): (Value, Value)) -> Option<Op> {
    let taken = 1 - branch.arms.iter().position(|arm| *arm == Region::default())?;
    let test = if taken == 0 { branch.test } else { cx.not(branch.test) };
    let (Region { stmts, end: End::Yield(_) }, Node::Compare(CompareOp::Lt | CompareOp::Le, low, high)) =
        (&branch.arms[taken], cx[test])
    else {
        return None;
    };
    let [Stmt::Op(store)] = &stmts[..] else { return None };
    let (op, term) = if low == old { (BinaryOp::Max, high) } else { (high == old).then_some((BinaryOp::Min, low))? };
    (store.effect == Effect::Store(buffer) && store.args[..] == [index, term]).then(|| {
        let ty = cx.ty(term);
        let (is_number, neutral) = (cx.compare(CompareOp::Eq, term, term), identity(cx, op, ty));
        let args = [index, cx.select(is_number, term, neutral)][..].into();
        Op { effect: Effect::Atomic(AtomicOp::Combine(op), buffer), args, ..store.clone() }
    })
}
