//! Lets a statement run where the tests and checks before it have not been made.

use updraft_analysis::{Context, Footprint, escapes, has_effect, replace_ops};
use updraft_ir::{CompareOp, Effect, If, Op, Region, Space, Stmt};

/// Whether `stmt` does nothing but give results, which nothing in `whole` changes, and soon ends whatever it is given.
/// It then only needs [`test_indices`].
pub fn can_speculate(cx: &mut Context, whole: &Footprint, stmt: &Stmt) -> bool {
    let is_steady = |effect: &Effect| {
        let Effect::Load(buffer) = *effect else { return false };
        let data = &cx.function.buffers[buffer];
        matches!(data.space, Space::Global | Space::Constant(_))
            && data.length.is_some()
            && !whole.changes(&cx.function, buffer)
    };
    !has_effect(stmt, |effect| !is_steady(effect))
        && !escapes(stmt)
        && !stmt.any(&mut |inner| match inner {
            Stmt::Op(op) => op.results.len() != 1,
            Stmt::For(count) => cx.longest_span(count.start, count.end).is_none(),
            Stmt::Loop(_) => true,
            _ => false,
        })
}

/// Gives zero for each load of `region` whose element does not exist.
pub fn test_indices(cx: &mut Context, region: &mut Region) {
    replace_ops(region, &mut |op, out| {
        let Effect::Load(buffer) = op.effect else { return false };
        let length = cx.function.buffers[buffer].length.expect("only such loads are speculated");
        let test = cx.compare(CompareOp::ULt, op.args[0], length);
        !cx.is_known(test, true) && {
            let mut stmts = Vec::new();
            let element = cx.load(&mut stmts, buffer, op.args[0]);
            let arms = [Region::yielding(stmts, &[element]), Region::yielding(Vec::new(), &[cx.zero_like(element)])];
            out.push(Stmt::If(If { test, arms, results: op.results.clone() }));
            true
        }
    });
}

/// Removes the checks from a copy of statements that have passed them. Those in a loop that can be left early stay: a
/// load with no check may be made for a trip that the loop never comes to.
pub(super) fn drop_passed_checks(region: &mut Region) {
    region.stmts.retain(|stmt| !matches!(stmt, Stmt::Op(Op { effect: Effect::Check(_), .. })));
    for stmt in region.stmts.iter_mut().filter(|stmt| !matches!(stmt, Stmt::For(search) if search.body.escapes())) {
        stmt.regions_mut().iter_mut().for_each(drop_passed_checks);
    }
}
