//! Counts a loop on a `long` with an `int`, as the other passes prefer. Indices are `int`s too, and then affine in it.
//!
//! A loop that walks through memory with more trips than an `int` can count becomes several, one after the other. Their
//! number is fixed by a guard.

use updraft_analysis::{Context, Variance};
use updraft_ir::{BinaryOp, For, Region, Stmt, Type, Value};

/// The trips of each piece of a loop that must be cut. Very long memory is cut into arrays of this length too, so that a
/// piece that walks along it stays in one of them.
const PIECE_TRIPS: i64 = 1 << 30;
const MAX_PIECES: i64 = 128;
const MAX_STEP: i64 = 1 << 20;
/// No sum or difference of limits below this overflows.
const MAX_LIMIT: i64 = 1 << 60;

/// Tells whether there were any such loops.
pub(super) fn count_with_ints(cx: &mut Context, region: &mut Region) -> bool {
    let mut changed = false;
    for mut stmt in std::mem::take(&mut region.stmts) {
        stmt.regions_mut().iter_mut().for_each(|inner| changed |= count_with_ints(cx, inner));
        let pieces = if let Stmt::For(count) = &stmt { pieces(cx, count) } else { None };
        changed |= pieces.is_some();
        region.stmts.extend(pieces.unwrap_or_else(|| vec![stmt]));
    }
    changed
}

fn pieces(cx: &mut Context, count: &For) -> Option<Vec<Stmt>> {
    let Some(step @ 1..=MAX_STEP) = cx.as_int(count.step) else { return None };
    let limits = [count.start, count.end];
    (cx.ty(count.index) == Type::I64 && limits.iter().all(|&it| cx.is_uniform(it))).then_some(())?;
    let span = cx.sub(count.end, count.start);
    let padded = cx.binary_imm(BinaryOp::Add, span, step - 1);
    let trips = cx.binary_imm(BinaryOp::Div, padded, step);
    let present = cx.peek(trips)?;
    let (number, longest) = match present <= i32::MAX.into() {
        true => (1, i32::MAX.into()),
        false => ((present - 1) / PIECE_TRIPS + 1, PIECE_TRIPS),
    };
    let holds = (number == 1 && count.parallel || number <= MAX_PIECES && walks_memory(cx, count))
        && limits.iter().all(|&limit| cx.within(limit, -MAX_LIMIT, MAX_LIMIT))
        && cx.within(trips, (number - 1) * longest, number * longest);
    holds.then_some(())?;

    let mut stmts = Vec::new();
    let mut carried = count.inits.clone();
    for piece in 0..number {
        let is_last = piece == number - 1;
        let rest = cx.binary_imm(BinaryOp::Sub, trips, piece * longest);
        let end = if is_last { cx.convert(Type::I32, rest) } else { cx.int(longest) };
        let (index, params) = (cx.var(Type::I32), cx.vars_like(&count.params));
        let results = if is_last { count.results.clone() } else { cx.vars_like(&count.results) };
        let counters = [Type::I64, Type::I32].map(|ty| counter(cx, count, ty, index, piece * longest));
        let renamed = count.params.iter().copied().zip(params.iter().copied()).chain(counters);
        let body = cx.copy(&count.body, &renamed.collect::<Vec<_>>());
        let inits = std::mem::replace(&mut carried, results.clone());
        let plain = For::sequential(index, [cx.int(0), end, cx.int(1)], body);
        let piece = For { params, inits, results, parallel: count.parallel, loc: count.loc, ..plain };
        cx.learn_counter(&piece);
        stmts.push(Stmt::For(piece));
    }
    Some(stmts)
}

/// The counter of `count` as a `ty`, and what that is after `index + skipped` trips.
fn counter(cx: &mut Context, count: &For, ty: Type, index: Value, skipped: i64) -> (Value, Value) {
    let skipped = cx.number(Type::I64, skipped);
    let [old, start, step, index, skipped] =
        [count.index, count.start, count.step, index, skipped].map(|value| cx.convert(ty, value));
    let trip = cx.add(index, skipped);
    let moved = cx.mul(trip, step);
    (old, cx.add(start, moved))
}

fn walks_memory(cx: &Context, count: &For) -> bool {
    let (mut counted, mut found) = (Variance::of([count.index]), false);
    count.body.walk_ops(|op| {
        let is_global = op.effect.reads().into_iter().chain(op.effect.writes()).any(|buffer| cx.is_global(buffer));
        found |= is_global && op.args.first().is_some_and(|&index| counted.varies(cx, index));
    });
    found
}
