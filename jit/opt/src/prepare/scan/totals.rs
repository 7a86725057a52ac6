//! Recognises the variables of a loop that are running totals, which may start again now and then.

use crate::simplify::remove_dead_code_in;
use updraft_analysis::{Context, Total};
use updraft_ir::{BinaryOp, Effect, For, Region, Stmt};

/// What `count` carries, if all of it is totals and no term depends on one.
pub fn running_totals(cx: &mut Context, count: &For) -> Option<Vec<Total>> {
    let mut bare = Region::yielding(vec![Stmt::For(count.clone())], &count.results);
    bare.retain_ops(&mut |op| matches!(op.effect, Effect::Load(_)));
    remove_dead_code_in(cx, &mut bare);
    let [Stmt::For(bare)] = &bare.stmts[..] else { return None };
    let total = |position: usize| {
        let total = Total::of(cx, bare, position)?;
        let is_exact = !cx.ty(count.params[position]).is_float() || matches!(total.op, BinaryOp::Min | BinaryOp::Max);
        is_exact.then_some(total)
    };
    (0..count.params.len()).map(total).collect()
}
