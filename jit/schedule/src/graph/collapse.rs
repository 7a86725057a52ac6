//! Makes one loop of two whose shape changes from launch to launch, as in the stages of an FFT.
//!
//! No tile suits both a million blocks of one point and one block of a million. The division that takes the counter
//! apart is by a value of the host's, and so becomes a multiplication.

use updraft_analysis::{Context, Footprint};
use updraft_ir::{BinaryOp, CompareOp, End, For, Region, Stmt, Type, Value};

/// The host's test for when one loop can do the work of the nest, and that loop.
pub(super) fn collapse(cx: &mut Context, outer: &For) -> Option<(Value, For)> {
    let (Stmt::For(inner), before) = outer.body.stmts.split_last()? else { return None };
    let footprint = Footprint::of(&outer.body.stmts);
    let is_plain = [outer, inner].iter().all(|count| count.counts_by_ones(cx) && count.body.end == End::default());
    (is_plain && before.iter().all(|stmt| footprint.can_repeat(&cx.function, stmt))).then_some(())?;
    let columns = cx.poly(inner.end).minus(&cx.poly(inner.start)).build(cx, Type::I32);
    let rows = cx.span(outer.start, outer.end);
    let is_unforeseen = cx.is_host(rows) && cx.is_host(columns) && cx.longest_span(inner.start, inner.end).is_none();
    (is_unforeseen && (inner.parallel || cx.can_overlap_trips(inner))).then_some(())?;

    let [wide_rows, wide_columns] = [rows, columns].map(|extent| {
        let wide = cx.convert(Type::I64, extent);
        cx.binary_imm(BinaryOp::And, wide, u32::MAX.into())
    });
    let points = cx.mul(wide_rows, wide_columns);
    let (zero, few) = (cx.int(0), cx.compare_imm(CompareOp::ULe, points, i32::MAX.into()));
    let has_columns = cx.less(zero, columns);
    let index = cx.var(Type::I32);
    let [row, column] = [BinaryOp::UDiv, BinaryOp::URem].map(|op| cx.binary(op, index, columns));
    // An end that has wrapped around leaves the inner loop with no trips.
    let (entered, inner_index) = (cx.less(inner.start, inner.end), cx.add(inner.start, column));
    let trip = cx.copy(&inner.body, &[(inner.index, inner_index)]);
    let (point, outer_index) = ([before, &[Stmt::when(entered, trip.stmts)]].concat(), cx.add(outer.start, row));
    let body = cx.copy(&Region::new(point), &[(outer.index, outer_index)]);
    let flat = For { index, start: zero, end: cx.convert(Type::I32, points), body, ..outer.clone() };
    Some((cx.and(few, has_columns), flat))
}
