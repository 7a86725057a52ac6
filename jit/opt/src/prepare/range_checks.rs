//! Takes bounds checks out of a loop that walks from a loaded place, as in `table[token * width + j]`.
//!
//! The host cannot prove those. But an index that rises evenly is in bounds throughout if it is on the first trip and
//! on the last. In place of the last, the first trip that would fail is checked, so the exception is the same.

use rustc_hash::FxHashSet;
use updraft_analysis::{Context, Poly, Variance, closure, has_effect, has_parallel_loop};
use updraft_ir::{BinaryOp, CompareOp, Effect, For, Node, Op, Region, Stmt, Substitution, Type, Value};

/// With fewer trips than this, two trips' checks are no saving.
const MIN_TRIPS: i64 = 4;

/// Tells whether any loop lost its checks.
pub(super) fn check_at_ends(cx: &mut Context, body: &mut Region) -> bool {
    visit(cx, body, &mut FxHashSet::default())
}

fn visit(cx: &mut Context, region: &mut Region, loaded: &mut FxHashSet<Value>) -> bool {
    let mut changed = false;
    for mut stmt in std::mem::take(&mut region.stmts) {
        if has_effect(&stmt, |effect| matches!(effect, Effect::Load(_))) {
            loaded.extend(stmt.results());
        }
        // The host knows no more of what a thread of the user's grid carries through a loop without a count.
        if let Stmt::Loop(repeat) = &stmt
            && cx.arguments.grid.is_some()
            && !has_parallel_loop(&stmt)
        {
            loaded.extend(repeat.params.iter().copied());
        }
        stmt.regions_mut().iter_mut().for_each(|inner| changed |= visit(cx, inner, loaded));
        if let Stmt::For(count @ For { parallel: false, .. }) = &mut stmt
            && let Some(checks) = take_checks(cx, count, loaded)
        {
            region.stmts.push(checks);
            changed = true;
        }
        region.stmts.push(stmt);
    }
    changed
}

fn as_check(stmt: &Stmt) -> Option<&Op> {
    if let Stmt::Op(op @ Op { effect: Effect::Check(_), .. }) = stmt { Some(op) } else { None }
}

/// Removes all checks of `count`, and gives what must come before it instead.
fn take_checks(cx: &mut Context, count: &mut For, loaded: &FxHashSet<Value>) -> Option<Stmt> {
    let checks: Vec<Op> = count.body.stmts.iter().filter_map(as_check).cloned().collect();
    // Nothing else may be seen to happen before a later trip fails, and every trip must come to every check.
    let mut is_seen = |stmt: &Stmt| match stmt {
        Stmt::Op(op) => !matches!(op.effect, Effect::Load(_) | Effect::Store(_)),
        _ => matches!(stmt, Stmt::Loop(_)),
    };
    let is_plain = count.body.stmts.iter().all(|stmt| as_check(stmt).is_some() || !stmt.any(&mut is_seen))
        && count.runs_to_the_end();
    let span = cx.span(count.start, count.end);
    let is_loaded =
        closure(cx, checks.iter().map(|check| check.args[0]).chain([span])).iter().any(|part| loaded.contains(part));
    let counts = count.counts_by_ones(cx);
    (!checks.is_empty() && is_plain && is_loaded && counts && cx.peek(span).is_none_or(|trips| trips >= MIN_TRIPS))
        .then_some(())?;

    let mut passed = cx.binary_imm(BinaryOp::Sub, span, 1);
    for check in &checks {
        let own = trips_in_bounds(cx, count, check)?;
        let is_sooner = cx.compare(CompareOp::ULt, own, passed);
        passed = cx.select(is_sooner, own, passed);
    }
    count.body.stmts.retain(|stmt| as_check(stmt).is_none());
    let checks = Region::new(checks.into_iter().map(Stmt::Op).collect());
    let trips = [count.start, cx.add(count.start, passed)].map(|trip| cx.copy(&checks, &[(count.index, trip)]).stmts);
    let entered = cx.less(count.start, count.end);
    Some(Stmt::when(if cx.is_known(entered, true) { cx.always() } else { entered }, trips.concat()))
}

/// The trips before the first that fails `check`, unsigned, given that the first trip passes it.
fn trips_in_bounds(cx: &mut Context, count: &For, check: &Op) -> Option<Value> {
    let Node::Compare(CompareOp::ULt, index, length) = cx[check.args[0]] else { return None };
    let mut with_data = Variance::of_variables(&count.params, std::slice::from_ref(&count.body));
    let mut with_trip = Variance::of([count.index]);
    let (stride, rest) = cx.poly(index).split(count.index);
    let is_even = cx.ty(index) == Type::I32
        && !check.args.iter().any(|&arg| with_data.varies(cx, arg))
        && !rest.atoms().chain([length]).any(|atom| with_trip.varies(cx, atom))
        && stride.atoms().all(|atom| cx.is_uniform(atom))
        && stride != Poly::default();
    let stride = is_even.then(|| stride.build(cx, Type::I32))?;
    // With these signs, the first index past the end has not wrapped around to a small one.
    cx.attempt(|cx| cx.within(stride, 1, i32::MAX.into()) && cx.within(length, 0, i32::MAX.into())).then_some(())?;
    let first = Substitution::of([(count.index, count.start)]).value(cx, index);
    let room = cx.sub(length, first);
    let room = cx.linear(&[(room, 1), (stride, 1)], 0);
    let rounded_up = cx.binary_imm(BinaryOp::Sub, room, 1);
    Some(cx.binary(BinaryOp::UDiv, rounded_up, stride))
}
