//! Counts a loop from zero if it moves along an array but always has the same number of trips.
//!
//! Neighbouring points can then share it, as in `for (k = row * n; k < row * n + n; k++)`.

use crate::analysis::Poly;
use crate::context::Context;
use updraft_ir::{Region, Stmt, Type};

/// Tells whether there were any such loops.
pub(super) fn rebase(cx: &mut Context, body: &mut Region) -> bool {
    let mut rebased = false;
    body.walk_mut(&mut |stmt| {
        let Stmt::For(count) = stmt else { return };
        if cx.is_uniform(count.start) || cx.ty(count.index) != Type::I32 || cx.as_int(count.step) != Some(1) {
            return;
        }
        let span = cx.exact(count.end).minus(&cx.exact(count.start));
        if span.atoms().all(|atom| cx.is_uniform(atom))
            && cx.attempt(|cx| cx.prove(&span) && cx.prove(&Poly::constant(i32::MAX).minus(&span)))
        {
            let (index, start) = (cx.var(Type::I32), count.start);
            let old = [(std::mem::replace(&mut count.index, index), cx.add(start, index))];
            cx.replace(&mut count.body, &old);
            (count.start, count.end, rebased) = (cx.int(0), span.build(cx, Type::I32), true);
            cx.learn_counter(count);
        }
    });
    rebased
}
