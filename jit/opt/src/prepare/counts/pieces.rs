//! Gives a count to a loop that takes an array piece by piece, and finds where each piece ends by looking along it, as a
//! splitter of words, of lines or of runs of equal keys does.
//!
//! The counted loop visits every place, and takes a step where the cursor stands. It can then be cut into runs.

use super::merges::counted_search;
use crate::prepare::surroundings::is_long;
use updraft_analysis::{Context, Footprint, Variance, escapes, has_effect};
use updraft_ir::{BinaryOp, Block, CompareOp, End, For, If, Loop, Node, Region, Stmt, Type, Value};

/// Wrong starts soon fall into step with the true one only if pieces of fixed lengths are short.
const MAX_LEAP: i64 = 8;
const MAX_DEPTH: u32 = 16;

/// Appends a counted loop that takes the steps of `repeat`, and a copy for any that remain. `repeat` then only leaves.
pub(super) fn count(cx: &mut Context, repeat: &mut Loop, out: &mut Vec<Stmt>) -> Option<()> {
    let mut body = repeat.body.clone();
    body.walk_mut(&mut |stmt| {
        if let Stmt::Block(block) = stmt
            && let Some((counted, check)) = counted_search(cx, block)
        {
            block.body = Region { stmts: [counted.stmts, vec![check]].concat(), end: counted.end };
        }
    });
    let (End::Exit(again, next), [first, rest @ ..]) = (&body.end, &body.stmts[..]) else { return None };
    let Node::Compare(CompareOp::Le, limit, cursor) = cx[exit_test(first)?] else { return None };
    let slot = repeat.params.iter().position(|&param| param == cursor)?;
    let mut inside = Variance::of_variables(&repeat.params, std::slice::from_ref(&repeat.body));
    let follows = |cx: &Context, value: Value| is_near(cx, &body, [cursor, limit], value, MAX_DEPTH);
    let is_plain =
        *again == repeat.label && repeat.results.is_empty() && cx.ty(cursor) == Type::I32 && !inside.varies(cx, limit);
    (is_plain && follows(cx, next[slot]) && !Footprint::of(rest).read.is_empty()).then_some(())?;

    // A step that comes to the end of the array midway is not taken, but left for the copy.
    let (label, never, mut parked) = (cx.function.new_label(), cx.int(i32::MAX), repeat.params.clone());
    parked[slot] = limit;
    parked.push(cursor);
    let mut step = Region::yielding(rest.to_vec(), &[&next[..], &[never]].concat());
    for (place, stmt) in step.stmts.iter_mut().enumerate().filter(|(_, stmt)| escapes(stmt)) {
        let test = exit_test(stmt)?;
        let Node::Compare(CompareOp::Le | CompareOp::Eq, end, found) = cx[test] else { return None };
        let is_harmless = !rest[..place].iter().any(|it| has_effect(it, |it| it.is_special() || it.writes().is_some()));
        (end == limit && follows(cx, found) && is_harmless).then_some(())?;
        *stmt = Stmt::exit_if(test, label, &parked);
    }
    let (index, [stepped, after]) = (cx.var(Type::I32), [(); 2].map(|()| cx.vars_like(&parked)));
    let step = Stmt::Block(Block { label, body: step, results: stepped.clone() });
    let waiting = [&repeat.params[..], &[never]].concat();
    let arms = [Region::yielding(vec![step], &stepped), Region::yielding(Vec::new(), &waiting)];
    let branch = Stmt::If(If { test: cx.compare(CompareOp::Le, cursor, index), arms, results: after.clone() });
    let (&left_at, next) = after.split_last()?;
    let plain = For::sequential(index, [repeat.inits[slot], limit, cx.int(1)], Region::yielding(vec![branch], next));
    let (params, inits, mut reached) = (repeat.params.clone(), repeat.inits.clone(), cx.vars_like(&repeat.params));
    let mut count = For { params, inits, results: reached.clone(), loc: repeat.loc, ..plain };
    let [so_far, in_all] = [Type::I32; 2].map(|ty| cx.var(ty));
    count.carry(never, so_far, cx.binary(BinaryOp::Min, so_far, left_at), in_all);
    reached[slot] = cx.binary(BinaryOp::Min, reached[slot], in_all);

    is_long(cx, &For { body: Region::default(), ..count.clone() }).then_some(())?;
    let counted = cx.copy(&Region::yielding(vec![Stmt::For(count)], &reached), &[]);
    // Under a branch, what remains does not seem to be long.
    let rest = Stmt::Loop(Loop { inits: counted.end.args().into(), ..repeat.clone() });
    let pairs: Vec<_> = repeat.params.iter().copied().zip(counted.end.args().iter().copied()).collect();
    let (test, leave) = (cx.less(pairs[slot].1, limit), cx.copy(&first.regions()[0], &pairs));
    let arms = [cx.copy(&Region { stmts: vec![rest], end: End::Unreachable }, &[]), Region::default()];
    out.extend(counted.stmts);
    out.push(Stmt::If(If { test, arms, results: Default::default() }));
    (repeat.body, repeat.params, repeat.inits) = (leave, Default::default(), Default::default());
    Some(())
}

/// The test of `if (test) exit`.
fn exit_test(stmt: &Stmt) -> Option<Value> {
    let Stmt::If(If { test, arms: [Region { end: End::Exit(..), .. }, other], .. }) = stmt else { return None };
    (*other == Region::default()).then_some(*test)
}

/// Whether `value` is the cursor or its limit, the two `ends`, or lies a few places or a search after one.
fn is_near(cx: &Context, body: &Region, ends: [Value; 2], value: Value, depth: u32) -> bool {
    let near = |part: Value| depth > 0 && is_near(cx, body, ends, part, depth - 1);
    match cx[value] {
        _ if ends.contains(&value) || cx.as_int(value) == Some(i32::MAX.into()) => true,
        Node::Binary(BinaryOp::Add, a, b) => {
            [[a, b], [b, a]].into_iter().any(|[base, leap]| is_short(cx, leap) && near(base))
        }
        Node::Binary(BinaryOp::Min | BinaryOp::Max, a, b) | Node::Select(_, a, b) => near(a) && near(b),
        _ => body.any(&mut |stmt| match (stmt, stmt.results().iter().position(|&result| result == value)) {
            (Stmt::For(search), _) => search.index == value && search.counts_by_ones(cx) && near(search.start),
            (Stmt::If(_) | Stmt::Block(_), Some(place)) => {
                let mut given: Vec<&End> =
                    stmt.regions().iter().map(|it| &it.end).filter(|it| matches!(it, End::Yield(_))).collect();
                stmt.walk(&mut |inner| {
                    let exits = inner.regions().iter().map(|it| &it.end);
                    given.extend(exits.filter(|it| matches!(it, End::Exit(to, _) if Some(*to) == stmt.label())));
                });
                given.into_iter().all(|end| near(end.args()[place]))
            }
            _ => false,
        }),
    }
}

fn is_short(cx: &Context, leap: Value) -> bool {
    match cx[leap] {
        Node::Select(_, a, b) => is_short(cx, a) && is_short(cx, b),
        Node::Convert(_, test) => cx.ty(test) == Type::Bool,
        _ => cx.as_int(leap).is_some_and(|leap| (0..=MAX_LEAP).contains(&leap)),
    }
}
