//! Turns `a[k] = a[k] op term` in a parallel loop into one atomic update, which schedules then privatise.
//!
//! That is done for a `@Reduce` result, and for integer counts in one element or at an index that comes from data:
//! there the order cannot be seen, and leaving the update as a load and a store would race. A long sequential loop
//! that nothing else ties to its order becomes parallel that way.

use super::surroundings::is_long;
use crate::simplify::simplify_region;
use updraft_analysis::{Context, Footprint, Poly, Update, Variance, has_parallel_loop, identity, used_values};
use updraft_ir::{
    AtomicOp, BinaryOp, Buffer, CompareOp, Effect, Element, End, For, If, Node, Op, Region, Space, Stmt, Value,
};

pub(super) fn recognise(cx: &mut Context, region: &mut Region) {
    for stmt in &mut region.stmts {
        match stmt {
            Stmt::For(count) if count.parallel => convert_all(cx, count),
            Stmt::For(count) if let Some(counting) = as_parallel_count(cx, count) => *count = counting,
            _ => stmt.regions_mut().iter_mut().for_each(|inner| recognise(cx, inner)),
        }
    }
}

fn convert_all(cx: &mut Context, count: &mut For) {
    convert_each(cx, count, Counts::Binned);
    // A count in one element breaks the loop's promise, so the rest of such a loop is not taken on trust.
    let mut hopeful = count.clone();
    convert_each(cx, &mut hopeful, Counts::All);
    if hopeful != *count && cx.is_independent(&hopeful) {
        *count = hopeful;
    }
}

/// Which integer counts become atomic without `@Reduce`.
#[derive(Clone, Copy, PartialEq)]
enum Counts {
    /// Those whose index comes from data.
    Binned,
    All,
}

fn convert_each(cx: &mut Context, count: &mut For, counts: Counts) {
    let footprint = Footprint::of(&count.body.stmts);
    for buffer in footprint.buffers() {
        let is_loaded = count.body.any_effect(|effect| *effect == Effect::Load(buffer));
        if is_loaded
            && footprint.written.contains(&buffer)
            && footprint.is_alone(&cx.function, buffer)
            && cx.is_global(buffer)
        {
            let converted = convert(cx, count, buffer, counts).or_else(|| {
                let simpler = without_rereads(cx, count, buffer)?;
                convert(cx, &simpler, buffer, counts)
            });
            if let Some(body) = converted {
                count.body = body;
            }
        }
    }
}

/// A sequential loop as a parallel one, if it is long and only integer counts stand in the way.
fn as_parallel_count(cx: &mut Context, count: &For) -> Option<For> {
    let rounds = |effect: &Effect| effect.writes().is_some_and(|buffer| cx.function.buffers[buffer].reduce);
    if !count.params.is_empty() || count.body.stmts.iter().any(has_parallel_loop) || count.body.any_effect(rounds) {
        return None;
    }
    let mut counting = count.clone();
    convert_all(cx, &mut counting);
    (counting != *count && cx.can_run_in_parallel(&counting) && is_long(cx, count)).then(|| {
        cx.explain(count.loc, "it only counts, so it may run in parallel");
        For { parallel: true, ..counting }
    })
}

/// The loop with one load of a `@Reduce` result where it has several, as `x > r[0] ? x : r[0]` does.
fn without_rereads(cx: &mut Context, count: &For, buffer: Buffer) -> Option<For> {
    // Simplified by itself, the body would seem to be the only user of a private array.
    let buffers = Footprint::of(&count.body.stmts).buffers();
    buffers.iter().all(|&used| cx.function.buffers[used].space != Space::Private).then_some(())?;
    // The simplifier leaves the accesses to such a result alone.
    std::mem::take(&mut cx.function.buffers[buffer].reduce).then(|| {
        let mut simpler = count.clone();
        simplify_region(cx, &mut simpler.body);
        cx.function.buffers[buffer].reduce = true;
        simpler
    })
}

/// The loop's body with all accesses to `buffer` rewritten, if they can be.
fn convert(cx: &mut Context, count: &For, buffer: Buffer, counts: Counts) -> Option<Region> {
    let (mut body, mut updates) = (count.body.clone(), Vec::new());
    rewrite(cx, &mut body, buffer, &mut None, &mut updates)?;
    let mut inside = Variance::inside(&Stmt::For(count.clone()));
    let mut counters = vec![count.index];
    body.walk(&mut |stmt| counters.extend(if let Stmt::For(inner) = stmt { Some(inner.index) } else { None }));
    let data = cx.function.buffers[buffer].clone();
    let used = used_values(cx, &body);
    let mut seen = false;
    count.body.walk_ops(|op| seen |= op.effect == Effect::Load(buffer) && used.contains(&op.results[0]));
    let is_exact = |op| matches!(data.element, Element::I32 | Element::I64) && op != BinaryOp::Mul;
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
            return (data.reduce || counts == Counts::All && is_exact(op))
                && alone
                && !narrow_extreme
                && last.is_some_and(|last| cx.prove_between(index, &Poly::default(), &last));
        }
        let from_data = cx.poly(index).atoms().any(|atom| inside.varies(cx, atom) && !counters.contains(&atom));
        from_data && is_exact(op)
    });
    allowed.then_some(body)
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
                let update = Update::of(cx, old, op.args[1]).or_else(|| selected_extreme(cx, old, op.args[1]))?;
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

/// The update that `if (x > a[k]) a[k] = x` makes, or the same for a minimum.
fn as_extreme(cx: &mut Context, branch: &If, buffer: Buffer, (old, index): (Value, Value)) -> Option<Op> {
    let taken = 1 - branch.arms.iter().position(|arm| *arm == Region::default())?;
    let test = if taken == 0 { branch.test } else { cx.not(branch.test) };
    let Region { stmts, end: End::Yield(_) } = &branch.arms[taken] else { return None };
    let [Stmt::Op(store)] = &stmts[..] else { return None };
    (store.effect == Effect::Store(buffer) && store.args[0] == index).then_some(())?;
    let Update { op, term } = extreme(cx, test, old, store.args[1])?;
    Some(Op { effect: Effect::Atomic(AtomicOp::Combine(op), buffer), args: [index, term][..].into(), ..store.clone() })
}

/// The update that `x > old ? x : old` makes, or the same for a minimum.
fn selected_extreme(cx: &mut Context, old: Value, new: Value) -> Option<Update> {
    match cx[new] {
        Node::Select(test, term, kept) if kept == old => extreme(cx, test, old, term),
        _ => None,
    }
}

/// The update that taking `term` in place of `old` makes, if `test` compares the two. Such a test passes over a NaN.
fn extreme(cx: &mut Context, test: Value, old: Value, term: Value) -> Option<Update> {
    let op = match cx[test] {
        Node::Compare(CompareOp::Lt | CompareOp::Le, low, high) if (low, high) == (old, term) => BinaryOp::Max,
        Node::Compare(CompareOp::Lt | CompareOp::Le, low, high) if (low, high) == (term, old) => BinaryOp::Min,
        _ => return None,
    };
    let ty = cx.ty(term);
    let (is_number, neutral) = (cx.compare(CompareOp::Eq, term, term), identity(cx, op, ty));
    Some(Update { op, term: cx.select(is_number, term, neutral) })
}
