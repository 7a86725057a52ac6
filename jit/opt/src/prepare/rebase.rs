//! Counts a loop from zero by ones, if it has strides or moves along an array.
//!
//! Neighbouring points can then share it, as in `for (k = row * n; k < row * n + n; k += 2)`.

use updraft_analysis::{Context, Poly, free_variables};
use updraft_ir::{BinaryOp, End, For, Region, Stmt, Type, Value};

const MAX_STEP: i64 = 1 << 16;

/// Tells whether there were any such loops.
pub(super) fn rebase(cx: &mut Context, body: &mut Region) -> bool {
    let mut rebased = false;
    body.walk_mut(&mut |stmt| {
        let Stmt::For(count) = stmt else { return };
        rebased |= join_strides(cx, count).is_some() || even_out(cx, count).is_some();
        if cx.ty(count.index) == Type::I32
            && let Some(trips) = uniform_trips(cx, count).or_else(|| trips_by_argument(cx, count))
        {
            let index = cx.var(Type::I32);
            let moved = cx.mul(index, count.step);
            let old = [(std::mem::replace(&mut count.index, index), cx.add(count.start, moved))];
            cx.replace(&mut count.body, &old);
            (count.start, count.end, count.step) = (cx.int(0), trips, cx.int(1));
            cx.learn_counter(count);
            rebased = true;
        }
    });
    rebased
}

/// The trips of a loop that has a constant stride or moves, if they are always as many.
fn uniform_trips(cx: &mut Context, count: &For) -> Option<Value> {
    let Some(step @ 1..=MAX_STEP) = cx.as_int(count.step) else { return None };
    (step > 1 || !cx.is_uniform(count.start)).then_some(())?;
    let span = cx.exact(count.end).minus(&cx.exact(count.start));
    let fits = |cx: &mut Context| cx.prove(&span) && cx.prove(&Poly::constant(i64::from(i32::MAX) - step).minus(&span));
    (span.atoms().all(|atom| cx.is_uniform(atom)) && cx.attempt(fits)).then(|| {
        let span = span.build(cx, Type::I32);
        cx.div_ceil(span, step as u32)
    })
}

/// Gives the same trips to loops that start at different places within their stride, as the rows of a red-black sweep
/// do. Each trip then tests whether it is past the end.
fn even_out(cx: &mut Context, count: &mut For) -> Option<()> {
    let Some(step @ 2..=MAX_STEP) = cx.as_int(count.step) else { return None };
    let is_plain = cx.ty(count.index) == Type::I32 && count.params.is_empty() && count.body.end == End::default();
    (is_plain && uniform_trips(cx, count).is_none()).then_some(())?;
    let (start, end) = (cx.exact(count.start), cx.exact(count.end));
    let longest = cx.attempt_some(|cx| {
        let (span, room) = (end.minus(&start), Poly::constant(i64::from(i32::MAX) - 2 * step));
        let (least, most) = cx.least(&span).zip(cx.greatest(&span))?;
        let is_close = most.minus(&least).as_constant().is_some_and(|gap| gap <= step.into());
        (is_close && cx.prove(&most) && cx.prove(&room.minus(&most)) && cx.prove(&room.minus(&end))).then_some(most)
    })?;
    let (span, index) = (longest.build(cx, Type::I32), cx.var(Type::I32));
    let moved = cx.mul(index, count.step);
    let place = cx.add(count.start, moved);
    cx.replace(&mut count.body, &[(count.index, place)]);
    count.body.stmts = vec![Stmt::when(cx.less(place, count.end), std::mem::take(&mut count.body.stmts))];
    (count.index, count.start, count.end, count.step) = (index, cx.int(0), cx.div_ceil(span, step as u32), cx.int(1));
    cx.learn_counter(count);
    Some(())
}

/// The trips of a loop whose stride is an argument.
fn trips_by_argument(cx: &mut Context, count: &For) -> Option<Value> {
    let step = count.step;
    let is_argument = cx.is_uniform(step) && cx.as_const(step).is_none();
    let is_short = |cx: &mut Context| {
        let padded = cx.exact(count.end).minus(&cx.exact(count.start)).plus(&cx.exact(step));
        cx.prove_at_least(step, 1) && cx.prove(&Poly::constant(i32::MAX).minus(&padded))
    };
    (is_argument && cx.attempt(is_short)).then_some(())?;
    let span = cx.span(count.start, count.end);
    let padded = cx.add(span, step);
    let last = cx.binary_imm(BinaryOp::Sub, padded, 1);
    Some(cx.binary(BinaryOp::UDiv, last, step))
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
