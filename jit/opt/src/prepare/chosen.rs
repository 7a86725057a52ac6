//! Spells out that the iteration which a loop chooses, as a search for a pivot does, lies within the loop's limits.
//!
//! Clamping it to them changes nothing, but every later proof then sees the range of the indices that it leads to.

use updraft_analysis::{Context, Variance};
use updraft_ir::{BinaryOp, CompareOp, End, For, Node, Region, Stmt, Value};

/// Tells whether there were any such choices.
pub(super) fn clamp(cx: &mut Context, region: &mut Region) -> bool {
    visit(cx, region, false)
}

/// In a parallel loop it only takes the searches whose start moves. The others choose bins, which other passes look for.
fn visit(cx: &mut Context, region: &mut Region, in_parallel: bool) -> bool {
    let mut changed = false;
    for place in 0..region.stmts.len() {
        let is_inside = in_parallel || matches!(&region.stmts[place], Stmt::For(count) if count.parallel);
        region.stmts[place].regions_mut().iter_mut().for_each(|inner| changed |= visit(cx, inner, is_inside));
        let Stmt::For(count) = &region.stmts[place] else { continue };
        if count.parallel || in_parallel && cx.is_uniform(count.start) {
            continue;
        }
        let count = count.clone();
        for (position, &result) in count.results.iter().enumerate() {
            if is_choice(cx, &count, position)
                && is_in_an_index(cx, region, result)
                && let Some(clamped) = clamped(cx, &count, position)
            {
                cx.replace(region, &[(result, clamped)]);
                changed = true;
            }
        }
    }
    changed
}

fn is_choice(cx: &Context, count: &For, position: usize) -> bool {
    let (End::Yield(next), param) = (&count.body.end, count.params[position]) else { return false };
    matches!(cx[next[position]], Node::Select(_, a, b) if [[a, b], [b, a]].contains(&[count.index, param]))
}

fn is_in_an_index(cx: &Context, region: &Region, variable: Value) -> bool {
    let mut with_it = Variance::of([variable]);
    region
        .any(&mut |stmt| matches!(stmt, Stmt::Op(op) if op.effect.writes().is_some() && with_it.varies(cx, op.args[0])))
}

fn clamped(cx: &mut Context, count: &For, position: usize) -> Option<Value> {
    let first = count.inits[position];
    let tests = [cx.compare(CompareOp::Le, first, count.start), cx.less(first, count.end)];
    cx.attempt(|cx| tests.into_iter().all(|test| cx.is_known(test, true))).then(|| {
        let last = cx.binary_imm(BinaryOp::Sub, count.end, 1);
        let below = cx.binary(BinaryOp::Min, count.results[position], last);
        cx.binary(BinaryOp::Max, below, first)
    })
}
