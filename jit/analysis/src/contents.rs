//! What values are computed from, and what statements use, define and hold.

use crate::Context;
use crate::Variance;
use rustc_hash::FxHashSet;
use updraft_ir::{BinaryOp, Buffer, Effect, Node, Op, Region, Stmt, Value, Values};

/// Visits the values that `roots` are computed from, once each. The operands of one are skipped if `enter` is false.
pub fn walk_values(values: &Values, mut roots: Vec<Value>, mut enter: impl FnMut(Value) -> bool) {
    let mut seen = FxHashSet::default();
    roots.reverse();
    while let Some(value) = roots.pop() {
        if seen.insert(value) && enter(value) {
            roots.extend(values[value].operands());
        }
    }
}

/// The values that `roots` are computed from, themselves included, operands first.
pub fn closure(values: &Values, roots: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let mut all = Vec::new();
    walk_values(values, roots.into_iter().collect(), |value| {
        all.push(value);
        true
    });
    all.sort_unstable();
    all
}

/// The tests that all hold when `test` does, none of which is a conjunction.
pub fn conjuncts(values: &Values, test: Value) -> Vec<Value> {
    let mut parts = Vec::new();
    walk_values(values, vec![test], |part| {
        let is_conjunction = matches!(values[part], Node::Binary(BinaryOp::And, ..));
        parts.extend((!is_conjunction).then_some(part));
        is_conjunction
    });
    parts
}

/// Every value that `region` uses directly.
pub fn uses(region: &Region) -> Vec<Value> {
    let mut uses = Vec::new();
    region.walk_uses(&mut |value| uses.push(value));
    uses
}

/// Every value that `region` needs, operands first.
pub fn used_values(values: &Values, region: &Region) -> Vec<Value> {
    closure(values, uses(region))
}

/// The variables that `stmt` defines, at any depth.
pub fn defined(stmt: &Stmt) -> FxHashSet<Value> {
    let mut variables = FxHashSet::default();
    stmt.walk(&mut |inner| variables.extend(inner.params().iter().chain(inner.results())));
    variables
}

/// The variables that `stmt` uses and does not define, oldest first.
pub fn free_variables(values: &Values, stmt: &Stmt) -> Vec<Value> {
    let mut roots = stmt.args().to_vec();
    stmt.regions().iter().for_each(|region| region.walk_uses(&mut |value| roots.push(value)));
    let own = defined(stmt);
    let mut leaves = closure(values, roots);
    leaves.retain(|leaf| matches!(values[*leaf], Node::Var(_)) && !own.contains(leaf));
    leaves
}

/// Whether an operation at any depth of `stmt` passes `test`.
pub fn has_effect(stmt: &Stmt, mut test: impl FnMut(&Effect) -> bool) -> bool {
    stmt.any(&mut |inner| matches!(inner, Stmt::Op(op) if test(&op.effect)))
}

/// The operations on `buffer` at any depth of `region`, in order.
pub fn accesses(region: &Region, buffer: Buffer) -> Vec<&Op> {
    let mut ops = Vec::new();
    region.walk_ops(|op| ops.extend([op.effect.reads(), op.effect.writes()].contains(&Some(buffer)).then_some(op)));
    ops
}

/// Whether `stmt` reads or writes `buffer`, at any depth.
pub fn touches(stmt: &Stmt, buffer: Buffer) -> bool {
    has_effect(stmt, |effect| [effect.reads(), effect.writes()].contains(&Some(buffer)))
}

/// Whether `stmt` is a loop or holds one.
pub fn has_loop(stmt: &Stmt) -> bool {
    stmt.any(&mut |inner| matches!(inner, Stmt::For(_) | Stmt::Loop(_)))
}

/// Whether `region` always reaches a loop whose length data decides, so that two runs of it cannot keep in step.
pub fn diverges(values: &Values, region: &Region) -> bool {
    let mut with_data = Variance::of(region.stmts.iter().flat_map(|stmt| stmt.results().clone()));
    region.stmts.iter().any(|stmt| match stmt {
        Stmt::For(count) => {
            [count.start, count.end].iter().any(|&limit| with_data.varies(values, limit))
                || diverges(values, &count.body)
        }
        Stmt::Block(_) | Stmt::Loop(_) => has_loop(stmt),
        Stmt::If(_) | Stmt::Op(_) => false,
    })
}

/// Whether `stmt` is a parallel loop or holds one.
pub fn has_parallel_loop(stmt: &Stmt) -> bool {
    stmt.any(&mut |inner| matches!(inner, Stmt::For(count) if count.parallel))
}

/// Whether `stmt` is, or holds, a loop whose iterations are work-groups.
pub fn starts_groups(stmt: &Stmt) -> bool {
    has_effect(stmt, |effect| matches!(effect, Effect::Threads(_)))
}

/// Whether control can leave `stmt` for a label outside it.
pub fn escapes(stmt: &Stmt) -> bool {
    stmt.regions().iter().any(|region| region.escapes_past(stmt.label()))
}

/// Offers each operation at any depth to `replace`, with the statements before it. The operation stays, after whatever
/// is appended to those, unless `replace` gives true.
pub fn replace_ops(region: &mut Region, replace: &mut impl FnMut(&Op, &mut Vec<Stmt>) -> bool) {
    for mut stmt in std::mem::take(&mut region.stmts) {
        stmt.regions_mut().iter_mut().for_each(|inner| replace_ops(inner, replace));
        if !matches!(&stmt, Stmt::Op(op) if replace(op, &mut region.stmts)) {
            region.stmts.push(stmt);
        }
    }
}

/// Puts what `rewrite` gives in place of each statement that no parallel loop holds, and tells whether it gave any.
pub fn replace_outer_loops(
    cx: &mut Context,
    region: &mut Region,
    rewrite: &mut impl FnMut(&mut Context, &Stmt) -> Option<Vec<Stmt>>,
) -> bool {
    if ends_in_notice(region) {
        return false;
    }
    let mut changed = false;
    for mut stmt in std::mem::take(&mut region.stmts) {
        if let Some(stmts) = rewrite(cx, &stmt) {
            region.stmts.extend(stmts);
            changed = true;
            continue;
        }
        if !matches!(&stmt, Stmt::For(count) if count.parallel) {
            stmt.regions_mut().iter_mut().for_each(|inner| changed |= replace_outer_loops(cx, inner, rewrite));
        }
        region.stmts.push(stmt);
    }
    changed
}

/// Whether `region` stands in for a loop that failed its test. It is launched every time, so it must stay one kernel.
pub fn ends_in_notice(region: &Region) -> bool {
    matches!(region.stmts.last(), Some(Stmt::Op(Op { effect: Effect::Notice(_), .. })))
}
