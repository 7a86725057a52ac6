//! Turns a parallel loop that takes its counter apart, as `row = i / n` and `column = i % n` do, into a nest.
//!
//! The divisions disappear, and the indices become affine, which every schedule needs.

use updraft_analysis::{Context, Guard, Poly, used_values};
use updraft_ir::{BinaryOp, For, Node, Region, Stmt, Type, Value};

/// Below this many columns, a division by a constant is cheaper than a short axis.
const MIN_COLUMNS: i64 = 8;

/// Tells whether any loop changed.
pub(super) fn delinearise(cx: &mut Context, body: &mut Region) -> bool {
    let mut changed = false;
    body.walk_mut(&mut |stmt| {
        if let Stmt::For(count) = stmt {
            while count.parallel && count.params.is_empty() && split(cx, count).is_some() {
                changed = true;
            }
        }
    });
    changed
}

fn split(cx: &mut Context, count: &mut For) -> Option<()> {
    if cx.as_int(count.start) != Some(0)
        || cx.ty(count.index) != Type::I32
        || !cx.is_uniform(count.end)
        || count.body.escapes()
    {
        return None;
    }
    let divisors = used_values(cx, &count.body).into_iter().filter_map(|value| match cx[value] {
        Node::Binary(BinaryOp::Div | BinaryOp::Rem, a, b) if a == count.index && cx.is_uniform(b) => Some(b),
        _ => None,
    });
    let divisors: Vec<Value> = divisors.collect();
    let columns = divisors.into_iter().max_by_key(|&divisor| cx.peek(divisor))?;
    let left_over = cx.binary(BinaryOp::Rem, count.end, columns);
    let divides = |cx: &mut Context| {
        let whole_rows = Guard::NonNegative(Poly::atom(left_over).scaled(-1));
        cx.within(columns, MIN_COLUMNS, i32::MAX.into()) && cx.assume.assume(&cx.function.values, whole_rows)
    };
    cx.attempt(divides).then_some(())?;

    let (row, column) = (cx.var(Type::I32), cx.var(Type::I32));
    let first = cx.mul(row, columns);
    let parts = [BinaryOp::Div, BinaryOp::Rem].map(|op| cx.binary(op, count.index, columns));
    let pairs = [(count.index, cx.add(first, column)), (parts[0], row), (parts[1], column)];
    let inner = For { index: column, end: columns, body: cx.copy(&count.body, &pairs), ..count.clone() };
    count.body = Region::new(vec![Stmt::For(inner)]);
    (count.index, count.end) = (row, cx.binary(BinaryOp::Div, count.end, columns));
    Some(())
}
