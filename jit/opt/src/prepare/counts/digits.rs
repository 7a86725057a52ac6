//! Gives a count to a loop that takes the digits off a number while it moves a cursor, as the writer of a varint does.
//!
//! The number has only so many digits. Trips past its last do nothing, and a scan can then find the cursor.

use crate::prepare::surroundings::is_long;
use updraft_analysis::{Context, Variance};
use updraft_ir::{BinaryOp, Block, End, For, If, Loop, Node, Region, Stmt, Substitution, Type, Value};

/// Counts such loops directly in a long one that carries the cursor. Tells whether there were any.
pub(super) fn count(cx: &mut Context, outer: &mut For) -> bool {
    let mut with_cursor = Variance::through(cx, outer.params.iter().copied(), &outer.body);
    let (mut changed, whole) = (false, outer.clone());
    for stmt in &mut outer.body.stmts {
        if let Stmt::Block(block) = stmt
            && let [Stmt::Loop(repeat)] = &block.body.stmts[..]
            && repeat.inits.iter().any(|&init| with_cursor.varies(cx, init))
            && let Some(body) = counted(cx, block, repeat)
            && is_long(cx, &whole)
        {
            (block.body, changed) = (body, true);
        }
    }
    changed
}

/// The body of `block`, which is `repeat`, as a counted loop.
fn counted(cx: &mut Context, block: &Block, repeat: &Loop) -> Option<Region> {
    let (Some((Stmt::If(If { test, arms: [leave, stay], .. }), rest)), End::Exit(again, next)) =
        (repeat.body.stmts.split_first(), &repeat.body.end)
    else {
        return None;
    };
    let step = Region::yielding(rest.to_vec(), next);
    let is_plain = matches!(leave.end, End::Exit(label, _) if label == block.label) && leave.stmts.is_empty();
    (is_plain && *stay == Region::default() && *again == repeat.label && !step.escapes()).then_some(())?;
    let trips = repeat.params.iter().zip(next).find_map(|(&number, &next)| digits(cx, number, next, *test))?;
    let (after, results) = (cx.vars_like(&repeat.params), cx.vars_like(&repeat.params));
    let arms = [Region::yielding(Vec::new(), &repeat.params), step];
    let body = Region::yielding(vec![Stmt::If(If { test: *test, arms, results: after.clone() })], &after);
    let (index, range) = (cx.var(Type::I32), [cx.int(0), cx.int(trips), cx.int(1)]);
    let mut at_end = Substitution::of(repeat.params.iter().copied().zip(results.iter().copied()));
    let given: Vec<Value> = leave.end.args().iter().map(|&arg| at_end.value(cx, arg)).collect();
    let (params, inits) = (repeat.params.clone(), repeat.inits.clone());
    let count = For { params, inits, results, loc: repeat.loc, ..For::sequential(index, range, body) };
    Some(Region::yielding(vec![Stmt::For(count)], &given))
}

/// The most trips until `stop` holds, if a `number` that becomes `next` loses a digit on each.
fn digits(cx: &mut Context, number: Value, next: Value, stop: Value) -> Option<u32> {
    let Node::Binary(op, whole, by) = cx[next] else { return None };
    let (ty, by) = (cx.ty(number), cx.as_int(by).filter(|_| whole == number)?);
    let (bits, ends): (u32, &[i64]) = match op {
        BinaryOp::UShr if (1..ty.bits().into()).contains(&by) => (by as u32, &[0]),
        BinaryOp::Shr if (1..ty.bits().into()).contains(&by) => (by as u32, &[0, -1]),
        BinaryOp::Div | BinaryOp::UDiv if by >= 2 => (by.ilog2(), &[0]),
        _ => return None,
    };
    let stops = |&end: &i64| {
        let end = cx.number(ty, end);
        Substitution::of([(number, end)]).value(cx, stop) == cx.always()
    };
    ends.iter().all(stops).then(|| ty.bits().div_ceil(bits))
}
