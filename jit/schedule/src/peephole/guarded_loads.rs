//! Gives adjacent bytes that are each loaded under a test one wide load, for when all the tests hold.
//!
//! Code that pads a message or a record to its end reads `i < length ? data[start + i] : 0` for every byte.

use rustc_hash::{FxHashMap, FxHashSet};
use updraft_analysis::{Context, Strides, free_variables, used_values, uses};
use updraft_ir::{Buffer, CompareOp, Effect, End, If, Node, Op, Region, Stmt, Value, ValueList};

/// Joins the runs among the statements of `region` itself.
pub(super) fn join(cx: &mut Context, strides: &Strides, region: &mut Region) {
    let mut first = 0;
    while first < region.stmts.len() {
        let widths = guarded_load(&region.stmts[first]).map_or(0, |(_, buffer, _)| match cx.widest_access(buffer) {
            widest @ 8.. => widest.ilog2(),
            _ => 0,
        });
        if let Some(width) =
            (2..=widths).rev().map(|log| 1 << log).find(|&it| is_run(cx, strides, &region.stmts[first..], it))
        {
            replace(cx, region, first, width);
        }
        first += 1;
    }
}

/// The branch, the array and the index, if all that `stmt` does is to load one element under a test.
fn guarded_load(stmt: &Stmt) -> Option<(&If, Buffer, Value)> {
    let Stmt::If(branch @ If { arms: [taken, other], .. }) = stmt else { return None };
    let [Stmt::Op(Op { effect: Effect::Load(buffer), args, results, .. })] = &taken.stmts[..] else { return None };
    let yields = branch.arms.iter().all(|arm| matches!(arm.end, End::Yield(_)));
    (yields && other.stmts.is_empty() && results.len() == 1).then_some((branch, *buffer, args[0]))
}

/// Whether `stmts` start with guarded loads of `width` aligned elements in order, none of which needs another.
fn is_run(cx: &mut Context, strides: &Strides, stmts: &[Stmt], width: usize) -> bool {
    let Some(run) = stmts.get(..width) else { return false };
    let Some(loads) = run.iter().map(guarded_load).collect::<Option<Vec<_>>>() else { return false };
    let (_, buffer, first) = loads[0];
    let results: Vec<Value> = run.iter().flat_map(|stmt| stmt.results().clone()).collect();
    let start = cx.poly(first);
    cx.is_global(buffer)
        && (0..).zip(&loads).all(|(offset, load)| load.1 == buffer && cx.poly(load.2) == start.offset(offset))
        && run.iter().flat_map(|stmt| free_variables(cx, stmt)).all(|used| !results.contains(&used))
        && cx.is_multiple(strides, first, width as u32)
}

fn replace(cx: &mut Context, region: &mut Region, first: usize, width: usize) {
    let run = region.stmts[first..first + width].to_vec();
    let loads: Vec<_> = run.iter().filter_map(guarded_load).collect();
    let mut rest = Region { stmts: region.stmts.split_off(first).split_off(width), end: region.end.clone() };
    let words = assembled(cx, run.iter().flat_map(|stmt| stmt.results().clone()).collect(), &rest);
    let (mut wide, mut pairs) = (Vec::new(), Vec::new());
    for (element, (branch, ..)) in cx.load_many(&mut wide, loads[0].1, loads[0].2, width as u32).into_iter().zip(&loads)
    {
        let mut taken = Region { stmts: Vec::new(), end: branch.arms[0].end.clone() };
        cx.replace(&mut taken, &[(branch.arms[0].stmts[0].results()[0], element)]);
        pairs.extend(branch.results.iter().copied().zip(taken.end.args().iter().copied()));
    }
    let mut whole = Region::yielding(wide, &words);
    cx.replace(&mut whole, &pairs);
    let (tests, results) = (loads.iter().map(|load| load.0.test).collect::<Vec<_>>(), cx.vars_like(&words));
    let test = all_hold(cx, &tests);
    cx.replace(&mut rest, &words.iter().copied().zip(results.clone()).collect::<Vec<_>>());
    region.stmts.push(Stmt::If(If { test, arms: [whole, Region::yielding(run.clone(), &words)], results }));
    region.stmts.append(&mut rest.stmts);
    region.end = rest.end;
}

/// What `rest` needs of `parts`, once it has put them together as far as nothing else is involved.
fn assembled(cx: &Context, parts: Vec<Value>, rest: &Region) -> ValueList {
    let (all, mut users) = (used_values(cx, rest), FxHashMap::<Value, u32>::default());
    all.iter()
        .flat_map(|&value| cx[value].operands())
        .chain(uses(rest))
        .for_each(|used| *users.entry(used).or_default() += 1);
    let mut pieces: FxHashSet<Value> = parts.into_iter().collect();
    for &value in &all {
        let mut operands = cx[value].operands().to_vec();
        operands.retain(|operand| cx.as_const(*operand).is_none());
        if !operands.is_empty() && operands.iter().all(|operand| pieces.contains(operand) && users[operand] == 1) {
            pieces.retain(|piece| !operands.contains(piece));
            pieces.insert(value);
        }
    }
    all.into_iter().filter(|value| pieces.contains(value)).collect()
}

/// Whether all `tests` hold. Of comparisons of consecutive numbers with one limit the last decides, unless they wrap.
fn all_hold(cx: &mut Context, tests: &[Value]) -> Value {
    let last = tests[tests.len() - 1];
    if let (Node::Compare(CompareOp::Lt, low, limit), Node::Compare(_, high, _)) = (cx[tests[0]], cx[last])
        && cx.ty(low).is_int()
        && (0..).zip(tests).all(|(offset, &test)| {
            let Node::Compare(CompareOp::Lt, own, same) = cx[test] else { return false };
            same == limit && cx.poly(own) == cx.poly(low).offset(offset)
        })
    {
        let rises = cx.less(low, high);
        return cx.and(rises, last);
    }
    tests.iter().fold(cx.always(), |all, &test| cx.and(all, test))
}
