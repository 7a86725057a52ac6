//! Gives the host a limit for a parallel loop whose own is loaded, as in `rows = sizes.get(0)`.
//!
//! Schedules that share a point's inner loops need the number of points. A bounds check on the counter gives one: the
//! trip at the array's length throws, so no later one matters.

use updraft_analysis::{Context, has_loop};
use updraft_ir::{BinaryOp, CompareOp, Effect, End, For, Node, Op, Region, Stmt, Type};

/// The longest array whose length is taken. A trip past the loop's own limit does nothing, but is not free.
const MAX_LENGTH: i64 = 1 << 18;

/// Tells whether any loop changed.
pub(super) fn bound_by_arrays(cx: &mut Context, region: &mut Region) -> bool {
    let mut changed = false;
    for stmt in &mut region.stmts {
        match stmt {
            Stmt::For(count) if count.parallel => changed |= bound(cx, count).is_some(),
            _ => stmt.regions_mut().iter_mut().for_each(|inner| changed |= bound_by_arrays(cx, inner)),
        }
    }
    changed
}

fn bound(cx: &mut Context, count: &mut For) -> Option<()> {
    let is_plain =
        cx.ty(count.index) == Type::I32 && cx.as_int(count.start) == Some(0) && count.body.end == End::default();
    let shares_loops = count.body.stmts.iter().any(has_loop);
    (is_plain && shares_loops && cx.longest_span(count.start, count.end).is_none()).then_some(())?;
    let length = count.body.stmts.iter().find_map(|stmt| {
        let Stmt::Op(Op { effect: Effect::Check(_), args, .. }) = stmt else { return None };
        let Node::Compare(CompareOp::ULt, index, length) = cx[args[0]] else { return None };
        (index == count.index && cx.within(length, 0, MAX_LENGTH)).then_some(length)
    })?;
    let (index, exists) = (cx.var(Type::I32), cx.less(count.index, count.end));
    let guarded = Region::new(vec![Stmt::when(exists, std::mem::take(&mut count.body.stmts))]);
    count.body = cx.copy(&guarded, &[(count.index, index)]);
    (count.index, count.end) = (index, cx.binary_imm(BinaryOp::Add, length, 1));
    Some(())
}
