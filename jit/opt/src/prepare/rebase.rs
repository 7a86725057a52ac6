//! Counts a loop from zero by ones, if it has strides or moves along an array but always has the same number of trips.
//!
//! Neighbouring points can then share it, as in `for (k = row * n; k < row * n + n; k += 2)`.

use crate::analysis::{Poly, free_variables};
use crate::context::Context;
use updraft_ir::{BinaryOp, For, Region, Stmt, Type};

const MAX_STEP: i64 = 1 << 16;

/// Tells whether there were any such loops.
pub(super) fn rebase(cx: &mut Context, body: &mut Region) -> bool {
    let mut rebased = false;
    body.walk_mut(&mut |stmt| {
        let Stmt::For(count) = stmt else { return };
        rebased |= join_strides(cx, count).is_some();
        rebased |= count_trips(cx, count).is_some();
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

/// Counts the trips of a loop whose stride is an argument, which could otherwise be neither unrolled nor shared.
fn count_trips(cx: &mut Context, count: &mut For) -> Option<()> {
    let step = count.step;
    let is_argument = cx.is_uniform(step) && cx.as_const(step).is_none() && cx.ty(step) == Type::I32;
    let is_short = |cx: &mut Context| {
        let padded = cx.exact(count.end).minus(&cx.exact(count.start)).plus(&cx.exact(step));
        cx.prove_at_least(step, 1) && cx.prove(&Poly::constant(i32::MAX).minus(&padded))
    };
    (is_argument && cx.attempt(is_short)).then_some(())?;
    let (index, span) = (cx.var(Type::I32), cx.span(count.start, count.end));
    let (moved, padded) = (cx.mul(index, step), cx.add(span, step));
    let old = [(std::mem::replace(&mut count.index, index), cx.add(count.start, moved))];
    cx.replace(&mut count.body, &old);
    let last = cx.binary_imm(BinaryOp::Sub, padded, 1);
    (count.start, count.end, count.step) = (cx.int(0), cx.binary(BinaryOp::UDiv, last, step), cx.int(1));
    cx.learn_counter(count);
    Some(())
}

/// Makes one loop of `for (id in 0..threads) for (i = id; i < n; i += threads)`, the grid-stride idiom.
fn join_strides(cx: &mut Context, outer: &mut For) -> Option<()> {
    let [Stmt::For(inner)] = &outer.body.stmts[..] else { return None };
    let sees_thread = |stmt: &Stmt| free_variables(cx, stmt).contains(&outer.index);
    let is_idiom = outer.parallel
        && cx.as_int(outer.start) == Some(0)
        && (inner.start, inner.step) == (outer.index, outer.end)
        && cx.is_uniform(inner.end)
        && outer.params.is_empty()
        && inner.params.is_empty()
        && !inner.body.stmts.iter().any(sees_thread);
    is_idiom.then_some(())?;
    let joined = For { start: outer.start, step: outer.step, parallel: true, ..inner.clone() };
    cx.attempt(|cx| cx.prove_at_least(outer.end, 1) && cx.can_overlap_trips(&joined)).then(|| *outer = joined)
}
