//! Counts in integers what a loop counts in floats, as in `histogram[key[i]]++`.
//!
//! Where every update adds the same term, only their number can be seen. Each element then takes all of its own at
//! once if no sum on the way is rounded, and otherwise one by one.

use super::table::Table;
use super::{Reduced, as_atomics, is_irregular, may_meet};
use crate::prepare::surroundings::is_long;
use updraft_analysis::{Assignment, Context, Updates, store};
use updraft_ir::{BinaryOp, Buffer, CompareOp, Effect, Element, For, If, Node, Region, Stmt, Type, UnaryOp, Value};

/// With more elements than this to an update, the passes over the table would take longer than the updates.
const MAX_SPARSENESS: i64 = 8;

/// For updates of floats that all add the same whole number.
pub(super) fn as_counts(cx: &mut Context, reduced: &mut Reduced, array: Buffer, updates: &Updates) -> Option<()> {
    let (count, all) = (reduced.count.clone(), &updates.assignments);
    let term = term_of(cx, &all[0]).filter(|&term| cx.ty(term).is_float() && cx.is_uniform(term))?;
    let is_whole = is_whole(cx, term);
    (all.iter().all(|it| term_of(cx, it) == Some(term)) && is_irregular(cx, &count, all) && cx.pin(is_whole)?)
        .then_some(())?;
    (is_long(cx, &count) && may_meet(cx, &count, array, all)).then_some(())?;
    let outline = For { body: updates.outline().clone(), ..count.clone() };
    let positions = cx.positions(&outline, &|op| op.effect == Effect::Store(array));
    (positions.are_distinct && cx.is_below(positions.estimate, i32::BITS - 1)).then_some(())?;
    let (length, most) =
        (cx.function.buffers[array].length?, cx.binary_imm(BinaryOp::Mul, positions.count, MAX_SPARSENESS));
    let length = cx.convert(Type::I64, length);
    let is_dense = cx.less(length, most);
    cx.pin(is_dense)?.then_some(())?;

    let (table, zero, one) = (Table::new(cx, array, Element::I32, None)?, cx.int(0), cx.int(1));
    table.each(cx, &mut reduced.before, |_, out, _, place| out.push(store(table.buffer, place, zero)));
    reduced.count.body = updates
        .rewritten(cx, |cx, out, position| cx.update(out, table.buffer, all[position].index, BinaryOp::Add, one));
    table.each(cx, &mut reduced.after, |cx, out, index, place| {
        let (times, old) = (cx.load(out, table.buffer, place), cx.load(out, array, index));
        let new = added(cx, out, old, term, times);
        out.push(store(array, index, new));
    });
    // An iteration that has a row of the table to itself needs no atomic operations.
    let counting = cx.updates(&reduced.count, table.buffer)?;
    if as_atomics(cx, reduced, table.buffer, &counting).is_none() {
        (count.parallel && cx.trips_are_apart(&reduced.count, table.buffer)).then_some(())?;
    }
    cx.explain(count.loc, "it adds the same number each time, so its updates are counted in integers");
    Some(())
}

fn term_of(cx: &mut Context, assignment: &Assignment) -> Option<Value> {
    match cx[assignment.new] {
        Node::Binary(BinaryOp::Add, old, term) | Node::Binary(BinaryOp::Add, term, old) if old == assignment.old => {
            Some(term)
        }
        Node::Binary(BinaryOp::Sub, old, term) if old == assignment.old => Some(cx.unary(UnaryOp::Neg, term)),
        _ => None,
    }
}

fn is_whole(cx: &mut Context, number: Value) -> Value {
    let nearest = cx.unary(UnaryOp::Rint, number);
    cx.compare(CompareOp::Eq, nearest, number)
}

/// What `old` becomes when the whole number `term` is added to it so many `times`.
fn added(cx: &mut Context, out: &mut Vec<Stmt>, old: Value, term: Value, times: Value) -> Value {
    let (ty, range, mut steps) = (cx.ty(old), [cx.int(0), times, cx.int(1)], Vec::new());
    let (factor, digits) =
        (cx.convert(ty, times), if ty == Type::F32 { f32::MANTISSA_DIGITS } else { f64::MANTISSA_DIGITS });
    let all = cx.mul(factor, term);
    let [start, distance] = [old, all].map(|it| cx.unary(UnaryOp::Abs, it));
    let farthest = cx.add(start, distance);
    let tests = [cx.compare_imm(CompareOp::Lt, farthest, 1 << digits), is_whole(cx, old), cx.less(range[0], times)];
    let test = tests.into_iter().reduce(|a, b| cx.and(a, b)).expect("there are three");
    let one_by_one = cx.count(&mut steps, range, &[old], |cx, _, _, sum| [cx.add(sum[0], term)][..].into());
    let (arms, new) =
        ([Region::yielding(Vec::new(), &[cx.add(old, all)]), Region::yielding(steps, &one_by_one)], cx.var(ty));
    out.push(Stmt::If(If { test, arms, results: [new][..].into() }));
    new
}
