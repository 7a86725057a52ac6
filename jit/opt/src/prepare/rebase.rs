//! Counts a loop from zero by ones, if it has strides or moves along an array but always has the same number of trips.
//!
//! Neighbouring points can then share it, as in `for (k = row * n; k < row * n + n; k += 2)`.

use crate::analysis::Poly;
use crate::context::Context;
use updraft_ir::{Region, Stmt, Type};

const MAX_STEP: i64 = 1 << 16;

/// Tells whether there were any such loops.
pub(super) fn rebase(cx: &mut Context, body: &mut Region) -> bool {
    let mut rebased = false;
    body.walk_mut(&mut |stmt| {
        let Stmt::For(count) = stmt else { return };
        let Some(step @ 1..=MAX_STEP) = cx.as_int(count.step) else { return };
        if cx.is_uniform(count.start) && step == 1 || cx.ty(count.index) != Type::I32 {
            return;
        }
        let span = cx.exact(count.end).minus(&cx.exact(count.start));
        if span.atoms().all(|atom| cx.is_uniform(atom))
            && cx.attempt(|cx| cx.prove(&span) && cx.prove(&Poly::constant(i64::from(i32::MAX) - step).minus(&span)))
        {
            let (index, start) = (cx.var(Type::I32), count.start);
            let old = [(std::mem::replace(&mut count.index, index), cx.linear(&[(start, 1), (index, step as u32)], 0))];
            cx.replace(&mut count.body, &old);
            let span = span.build(cx, Type::I32);
            (count.start, count.end, count.step) = (cx.int(0), cx.div_ceil(span, step as u32), cx.int(1));
            rebased = true;
            cx.learn_counter(count);
        }
    });
    rebased
}
