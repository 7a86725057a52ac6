//! Recognises the variables of a loop that are running totals, which may start again now and then.

use crate::simplify::remove_dead_code_in;
use updraft_analysis::{Context, Variance, folded_by, free_variables};
use updraft_ir::{BinaryOp, Effect, For, Node, Region, Stmt, Value};

/// Deeper expressions are not followed.
const MAX_DEPTH: u32 = 16;

/// A variable that each iteration combines with a term, exactly, or else sets to one.
pub(super) struct Total {
    pub op: BinaryOp,
    /// The `Bool` that says that an iteration sets it, if any does.
    pub restarts: Option<Value>,
}

/// What `count` carries, if all of it is totals and no term depends on one.
pub(super) fn of(cx: &mut Context, count: &For) -> Option<Vec<Total>> {
    let mut bare = Region::yielding(vec![Stmt::For(count.clone())], &count.results);
    bare.retain_ops(&mut |op| matches!(op.effect, Effect::Load(_)));
    remove_dead_code_in(cx, &mut bare);
    let [Stmt::For(bare)] = &bare.stmts[..] else { return None };
    let total = |position: usize| {
        let total = match folded_by(cx, bare, position) {
            Some(op) => Total { op, restarts: None },
            None => segmented(cx, bare, position)?,
        };
        let is_exact = !cx.ty(count.params[position]).is_float() || matches!(total.op, BinaryOp::Min | BinaryOp::Max);
        is_exact.then_some(total)
    };
    (0..count.params.len()).map(total).collect()
}

/// A total such as `starts ? x : total + x`, or the last of some values.
fn segmented(cx: &mut Context, count: &For, position: usize) -> Option<Total> {
    let (param, next) = (count.params[position], count.body.end.args());
    let (mut with_own, mut op) = (Variance::of([param]), None);
    let is_unseen = !count.body.stmts.iter().any(|stmt| free_variables(cx, stmt).contains(&param))
        && (0..next.len()).all(|other| other == position || !with_own.varies(cx, next[other]));
    let restarts = restarts(cx, &mut with_own, param, next[position], &mut op, MAX_DEPTH).filter(|_| is_unseen)?;
    // A run that does not set such a value gives the identity, which must leave it as it is.
    let keeps = if cx.ty(param).is_float() { BinaryOp::Max } else { BinaryOp::Or };
    Some(Total { op: op.unwrap_or(keeps), restarts: Some(restarts) })
}

/// When `value` owes nothing to `param`. Otherwise it is `param`, combined with terms by `op`.
fn restarts(
    cx: &mut Context,
    with_param: &mut Variance,
    param: Value,
    value: Value,
    op: &mut Option<BinaryOp>,
    depth: u32,
) -> Option<Value> {
    use BinaryOp::*;
    if value == param || !with_param.varies(cx, value) {
        return Some(cx.constant(value != param));
    }
    let depth = depth.checked_sub(1)?;
    match cx[value] {
        Node::Select(test, a, b) if !with_param.varies(cx, test) => {
            let (a, b) =
                (restarts(cx, with_param, param, a, op, depth)?, restarts(cx, with_param, param, b, op, depth)?);
            Some(cx.select(test, a, b))
        }
        Node::Binary(own @ (Add | Sub | And | Or | Xor | Min | Max), a, b) => {
            let (link, term) = if own != Sub && with_param.varies(cx, b) { (b, a) } else { (a, b) };
            let own = if own == Sub { Add } else { own };
            (*op.get_or_insert(own) == own && !with_param.varies(cx, term)).then_some(())?;
            restarts(cx, with_param, param, link, op, depth)
        }
        _ => None,
    }
}
