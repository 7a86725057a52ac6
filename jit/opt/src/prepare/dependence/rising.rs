//! A cheap test that is enough: each iteration keeps to a range of indices that ends before the next one's starts.
//!
//! That holds for the rows of a sparse matrix, whose offsets rise, and for a sorted list of places.

use super::slice::{kept_in_bounds, pruned, with_loop};
use super::{Flag, Suspect};
use updraft_analysis::{Context, Footprint, Poly, Variance, defined};
use updraft_ir::{BinaryOp, Buffer, CompareOp, Effect, End, For, Op, Region, Stmt, Type, Value};

/// Statements that set `flag` unless the ranges rise.
pub(super) fn test(cx: &mut Context, nest: &For, own: &[Buffer], suspect: &Suspect, flag: Flag) -> Option<Vec<Stmt>> {
    let count = &suspect.count;
    let is_alone = Footprint::of(&count.body.stmts).is_alone(&cx.function, suspect.buffer);
    (is_alone && count.body.end == End::default()).then_some(())?;
    let mut ends = [Vec::new(), Vec::new()];
    for op in &suspect.doubt.ops {
        ends[0].push(extreme(cx, count, op.args[0], false)?);
        ends[1].push(extreme(cx, count, op.args[0], true)?);
    }
    let [low, high] = [(0, BinaryOp::Min), (1, BinaryOp::Max)].map(|(side, op)| {
        ends[side].iter().copied().reduce(|a, b| cx.binary(op, a, b)).expect("a suspect has accesses")
    });
    let range = Region::yielding(with_all_starts(cx, count, &suspect.doubt.ops), &[low, high]);
    let compared = with_loop(nest, count.index, |count| {
        let next = cx.binary_imm(BinaryOp::Add, count.index, 1);
        let [this, next_one] = [count.index, next].map(|index| cx.copy(&range, &[(count.index, index)]));
        let (&[low, high], &[next_low, _]) = (this.end.args(), next_one.end.args()) else { unreachable!("two ends") };
        // An empty range ends just before it starts. One that is not within an int's may wrap around.
        let limit = cx.binary_imm(BinaryOp::Add, high, 1);
        let is_valid = [cx.compare(CompareOp::ULe, low, limit), cx.compare_imm(CompareOp::ULe, limit, i32::MAX.into())];
        let (is_valid, overlaps) = (cx.and(is_valid[0], is_valid[1]), cx.less(next_low, limit));
        let mut body = this.stmts;
        body.push(Stmt::when(cx.not(is_valid), vec![flag.set(cx)]));
        let ahead = [next_one.stmts, vec![Stmt::when(overlaps, vec![flag.set(cx)])]].concat();
        body.push(Stmt::when(cx.less(next, count.end), ahead));
        Stmt::For(For { body: Region::new(body), ..count })
    });
    let mut test = pruned(cx, compared, nest, own, &[])?;
    drop_order(cx, &mut test, flag);
    Some(kept_in_bounds(cx, &test))
}

/// The body of `count`, where the start of a range is loaded even if the range is empty. The zero that stands for it
/// otherwise would not rise.
fn with_all_starts(cx: &mut Context, count: &For, ops: &[Op]) -> Vec<Stmt> {
    let mut stmts = count.body.stmts.clone();
    let Some((Stmt::For(inner), head)) = stmts.split_last_mut() else { return stmts };
    let has_trip = cx.less(inner.start, inner.end);
    let mut is_safe = |stmt: &Stmt| match stmt {
        Stmt::Op(op) => matches!(op.effect, Effect::Load(_)) && !ops.contains(op) && cx.prove_in_bounds(op),
        Stmt::If(branch) => branch.arms.iter().all(|arm| matches!(arm.end, End::Yield(_))),
        _ => false,
    };
    let only_checks = |stmt: &Stmt| matches!(stmt, Stmt::If(it) if it.test == has_trip && it.results.is_empty() && it.arms[1] == Region::default());
    if head.iter().all(|stmt| only_checks(stmt) || !stmt.any(&mut |inner| !is_safe(inner))) {
        for stmt in head.iter_mut().filter(|stmt| !only_checks(stmt)) {
            if let Stmt::If(branch) = stmt
                && branch.test == has_trip
            {
                branch.test = cx.always();
            }
        }
    }
    stmts
}

/// Makes the loops of a `test` parallel that only set its flag.
pub(super) fn drop_order(cx: &Context, test: &mut Region, flag: Flag) {
    test.walk_mut(&mut |stmt| {
        if let Stmt::For(it) = stmt {
            let is_plain = cx.as_int(it.step) == Some(1) && it.params.is_empty() && !it.body.escapes();
            it.parallel |= is_plain && Footprint::of(&it.body.stmts).written.iter().all(|&buffer| buffer == flag.0);
        }
    });
}

/// The least or the greatest value of `index` in an iteration, as an `I64` that is known outside the inner loops.
fn extreme(cx: &mut Context, count: &For, index: Value, is_greatest: bool) -> Option<Value> {
    let (mut poly, mut loops) = (cx.poly(index), Vec::new());
    count.body.walk(&mut |stmt| loops.extend(if let Stmt::For(inner) = stmt { Some(inner) } else { None }));
    for inner in loops.into_iter().rev() {
        let (stride, rest) = poly.split(inner.index);
        if stride != Poly::default() {
            (stride.atoms().all(|atom| cx.is_uniform(atom)) && cx.prove(&stride)).then_some(())?;
            let limit = if is_greatest { cx.exact(inner.end).offset(-1) } else { cx.exact(inner.start) };
            poly = stride.times(&limit)?.plus(&rest);
        }
    }
    let hidden =
        count.body.stmts.iter().flat_map(|stmt| defined(stmt).into_iter().filter(|it| !stmt.results().contains(it)));
    let mut hidden = Variance::of(hidden);
    let is_known =
        poly.terms().iter().all(|term| term.0.len() <= 2) && poly.atoms().all(|atom| !hidden.varies(cx, atom));
    is_known.then(|| poly.build(cx, Type::I64))
}
