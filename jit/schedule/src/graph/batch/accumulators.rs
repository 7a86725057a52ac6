//! Gives each element that the steps of a sequential loop accumulate into to one thread, for a whole strip of steps.
//!
//! That serves a gradient that is summed over samples, and sums by index in a short array. The element stays in a
//! register and takes its terms in their order, and no step needs a barrier.

use updraft_analysis::{Context, Footprint, Variance, accesses, closure, free_variables, store, used_values};
use updraft_ir::{Buffer, CompareOp, Effect, For, Node, Op, Region, Stmt, Substitution, Type};
use updraft_opt::test_indices;

/// The most elements of an array whose threads all look at every update by index.
const MAX_ELEMENTS: u32 = 256;

/// Takes out of `late` what can be done for each element by itself, as loops over the elements. It is the part of the
/// steps of `count` that must keep their order.
pub(super) fn take(cx: &mut Context, count: &For, late: &mut Region, on_chip: &[Buffer]) -> Vec<For> {
    let can_fail = late.any_effect(|effect| matches!(effect, Effect::Check(_)));
    let mut loops = Vec::new();
    for array in Footprint::of(&late.stmts).buffers().into_iter().filter(|array| on_chip.contains(array)) {
        let (own, rest) = late.stmts.iter().cloned().partition(|it| Footprint::of([it]).buffers().contains(&array));
        let (own, rest): (Vec<Stmt>, _) = (own, Region { stmts: rest, end: late.end.clone() });
        let found = match &own[..] {
            [Stmt::For(elements @ For { parallel: true, .. })] => Some(elements.clone()),
            [Stmt::Op(load), Stmt::Op(update)] => by_index(cx, array, [load, update], &rest),
            _ => None,
        };
        let Some(mut elements) = found.filter(|it| is_apart(cx, count, it, &rest, can_fail)) else { continue };
        if can_fail {
            test_indices(cx, &mut elements.body);
        }
        loops.push(elements);
        *late = rest;
    }
    loops
}

/// An update by index as a loop over all the elements, of which one changes.
fn by_index(cx: &mut Context, array: Buffer, [load, update]: [&Op; 2], rest: &Region) -> Option<For> {
    let length = cx.function.constant_length(array).filter(|&length| length <= MAX_ELEMENTS)?;
    let (&[old], &[index, new]) = (&load.results[..], &update.args[..]) else { return None };
    let is_update = [&load.effect, &update.effect] == [&Effect::Load(array), &Effect::Store(array)];
    (is_update && load.args[0] == index && !used_values(cx, rest).contains(&old)).then_some(())?;
    let (element, mut stmts) = (cx.var(Type::I32), Vec::new());
    let (own, is_chosen) = (cx.load(&mut stmts, array, element), cx.compare(CompareOp::Eq, element, index));
    let new = Substitution::of([(old, own)]).value(cx, new);
    stmts.push(store(array, element, cx.select(is_chosen, new, own)));
    let range = [cx.int(0), cx.int(length), cx.int(1)];
    let elements = For { parallel: true, ..For::sequential(element, range, Region::new(stmts)) };
    cx.learn_counter(&elements);
    Some(elements)
}

/// Whether each iteration of `elements` changes the same elements in all steps of `count`, and the `rest` of a step
/// makes no difference to it. It would run even after a step has failed, if one `can_fail`.
fn is_apart(cx: &mut Context, count: &For, elements: &For, rest: &Region, can_fail: bool) -> bool {
    let (whole, own) = (Stmt::For(elements.clone()), Footprint::of(&elements.body.stmts));
    let ordered: Vec<_> = rest.stmts.iter().flat_map(|it| it.results().clone()).chain(count.params.clone()).collect();
    let mut per_step = Variance::inside(&Stmt::For(count.clone()));
    let mut is_fixed = |cx: &Context, value| {
        let mut variables = closure(cx, [value]).into_iter().filter(|&part| matches!(cx[part], Node::Var(_)));
        variables.all(|it| it == elements.index || !per_step.varies(cx, it))
    };
    let is_plain = |stmt: &Stmt| matches!(stmt, Stmt::Op(Op { effect: Effect::Load(_) | Effect::Store(_), .. }));
    let changed = own.buffers().into_iter().filter(|&buffer| own.changes(&cx.function, buffer));
    let ops: Vec<&Op> = changed.flat_map(|buffer| accesses(&elements.body, buffer)).collect();
    elements.params.is_empty()
        && elements.body.stmts.iter().all(is_plain)
        && !free_variables(cx, &whole).iter().any(|used| ordered.contains(used))
        && !own.conflicts(&cx.function, &Footprint::of(&rest.stmts))
        && [elements.start, elements.end].into_iter().chain(ops.iter().map(|op| op.args[0])).all(|it| is_fixed(cx, it))
        && (!can_fail || own.read.iter().all(|&buffer| cx.function.buffers[buffer].length.is_some()))
        && (!can_fail || cx.attempt(|cx| ops.iter().all(|op| cx.prove_in_bounds(op))))
}
