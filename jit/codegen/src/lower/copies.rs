//! Turns asynchronous copies into a load and a store where the target has no instruction for them.

use super::rewrite_ops;
use updraft_ir::{CodeFormat, Effect, Function, Op, Stmt, Target, ValueList};

pub fn lower(function: &mut Function, target: &Target) {
    let native = target.async_copies && matches!(target.format, CodeFormat::Ptx { sm: 80.. });
    let Function { body, values, buffers, .. } = function;
    rewrite_ops(body, &mut |op, out| match op.effect {
        Effect::Copy { to, from, count } if !native || buffers[to].element.bytes() * u32::from(count) < 4 => {
            let elements: ValueList = (0..count).map(|_| values.var(buffers[to].element.ty())).collect();
            let stored = std::iter::once(op.args[0]).chain(elements.iter().copied()).collect();
            let load = Op { effect: Effect::Load(from), args: op.args[1..2].into(), results: elements, loc: op.loc };
            let store = Op { effect: Effect::Store(to), args: stored, results: ValueList::new(), loc: op.loc };
            let copy = vec![Stmt::Op(load), Stmt::Op(store)];
            match values.as_const(op.args[2]) {
                Some(wanted) if wanted.is_true() => out.extend(copy),
                _ => out.push(Stmt::when(op.args[2], copy)),
            }
        }
        Effect::CommitCopies | Effect::AwaitCopies(_) if !native => {}
        _ => out.push(Stmt::Op(op)),
    });
}
