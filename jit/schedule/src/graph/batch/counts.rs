//! Lets the threads of a group count together, as an item's own histogram does, by making the updates atomic.

use super::roles::iterations;
use updraft_analysis::{Context, Footprint, Variance, has_loop};
use updraft_ir::{AtomicOp, BinaryOp, Effect, Element, For, Op, Stmt, Value, ValueList};

/// The fewest iterations that pay for atomic operations.
const MIN_ITERATIONS: i64 = 64;

/// The innermost loop `count` with atomic updates, if only updates of integers at irregular places order it.
pub(super) fn with_atomics(cx: &mut Context, count: &For) -> Option<For> {
    (!count.body.stmts.iter().any(has_loop) && iterations(cx, count) >= MIN_ITERATIONS).then_some(())?;
    let (footprint, mut atomic) = (Footprint::of(&count.body.stmts), count.clone());
    let mut inside = Variance::inside(&Stmt::For(count.clone()));
    let mut is_irregular = |cx: &mut Context, index: Value| {
        cx.poly(index).atoms().any(|atom| atom != count.index && inside.varies(cx, atom))
    };
    for buffer in
        footprint.buffers().into_iter().filter(|it| footprint.written.contains(it) && footprint.read.contains(it))
    {
        let is_word = cx.function.buffers[buffer].element == Element::I32;
        let Some(updates) = is_word.then(|| cx.updates(&atomic, buffer)).flatten() else { continue };
        let all = &updates.assignments;
        let terms = all.iter().map(|it| it.combiner(cx).map(|it| it.update).filter(|it| it.op != BinaryOp::Mul));
        let Some(terms) = terms.collect::<Option<Vec<_>>>().filter(|_| all.iter().any(|it| is_irregular(cx, it.index)))
        else {
            continue;
        };
        atomic.body = updates.rewritten(cx, |_, out, position| {
            let (update, assignment) = (terms[position], &all[position]);
            let (effect, args) =
                (Effect::Atomic(AtomicOp::Combine(update.op), buffer), [assignment.index, update.term]);
            out.push(Stmt::Op(Op { effect, args: args[..].into(), results: ValueList::new(), loc: assignment.loc }));
        });
    }
    (atomic != *count).then_some(atomic)
}
