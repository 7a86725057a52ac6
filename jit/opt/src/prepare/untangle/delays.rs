//! Computes again what a variable only passes on from the iteration before, as `previous = x[i]` does, in place of
//! carrying it.

use super::states::needed_for;
use crate::prepare::speculation::{can_speculate, test_indices};
use updraft_analysis::{Context, Footprint, has_loop, used_values};
use updraft_ir::{BinaryOp, For, If, Region, Stmt, Value};

pub(super) fn recompute(cx: &mut Context, count: &For) -> Option<Vec<Stmt>> {
    let (footprint, mut rest, mut after) = (Footprint::of(&count.body.stmts), count.clone(), Vec::new());
    for (&param, &result) in count.params.iter().zip(&count.results) {
        let Some(slice) = needed_for(cx, count, &[result]).filter(|slice| slice.params[..] == [param]) else {
            continue;
        };
        let repeats = slice.body.stmts.iter().all(|stmt| !has_loop(stmt) && can_speculate(cx, &footprint, stmt));
        if repeats && !used_values(cx, &slice.body).contains(&param) {
            rest.stop_carrying(param);
            rest.body.stmts.insert(0, held_before(cx, &slice, count.index, param));
            after.push(held_before(cx, &slice, count.end, result));
        }
    }
    (!after.is_empty()).then_some(())?;
    cx.explain(count.loc, "what it passes on from one iteration to the next is computed again there");
    Some([vec![Stmt::For(rest)], after].concat())
}

/// A statement that gives `variable` what `slice` carries into the iteration with this `index`.
fn held_before(cx: &mut Context, slice: &For, index: Value, variable: Value) -> Stmt {
    let earlier = cx.binary_imm(BinaryOp::Sub, index, 1);
    let mut trip = cx.copy(&slice.body, &[(slice.index, earlier)]);
    // The iteration before may fail a check, and no longer stops this one.
    test_indices(cx, &mut trip);
    let arms = [trip, Region::yielding(Vec::new(), &slice.inits)];
    Stmt::If(If { test: cx.less(slice.start, index), arms, results: [variable][..].into() })
}
