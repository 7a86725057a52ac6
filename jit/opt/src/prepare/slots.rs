//! Separates the updates of an array so short that its elements have become variables, as in `counts[x & 3]++`.
//!
//! Such an update picks one variable by the index and gives the result back to it, so each seems to depend on all.

use super::surroundings::is_long;
use crate::simplify::unroll_fully;
use updraft_analysis::{Context, closure, replace_outer_loops, used_values};
use updraft_ir::{CompareOp, For, Node, Region, Stmt, Substitution, Value};

/// The most trips of a loop over such an array.
const MAX_SLOTS: i64 = 4;

/// Tells whether any loop changed.
pub(super) fn separate(cx: &mut Context, region: &mut Region) -> bool {
    replace_outer_loops(cx, region, &mut |cx, stmt| {
        let Stmt::For(count @ For { params, .. }) = stmt else { return None };
        (params.len() > 1).then_some(())?;
        let mut separated = count.clone();
        separate_in(cx, &mut separated.body);
        (separated != *count && (count.parallel || is_long(cx, count))).then(|| vec![Stmt::For(separated)])
    })
}

fn separate_in(cx: &mut Context, region: &mut Region) {
    for stmt in &mut region.stmts {
        if let Stmt::For(count) = &*stmt
            && walks_slots(cx, count)
            && let Some((stmts, last)) = unroll_fully(&mut cx.function, count)
        {
            *stmt = cx.define(&count.results, Region::yielding(stmts, &last));
        }
        stmt.regions_mut().iter_mut().for_each(|inner| separate_in(cx, inner));
    }
    region.end.args_mut().iter_mut().for_each(|next| *next = under_own_index(cx, *next));
}

/// Whether the counter of a short loop picks among the variables that it carries.
fn walks_slots(cx: &Context, count: &For) -> bool {
    count.params.len() > 1
        && cx.as_int(count.start) == Some(0)
        && cx.as_int(count.end).is_some_and(|end| end <= MAX_SLOTS)
        && used_values(cx, &count.body).into_iter().any(|test| as_slot(cx, test).is_some_and(|it| it.0 == count.index))
}

/// `index == slot ? updated : kept`, where `updated` no longer asks what the index is.
fn under_own_index(cx: &mut Context, next: Value) -> Value {
    let Node::Select(test, updated, kept) = cx[next] else { return next };
    let Some((index, slot)) = as_slot(cx, test) else { return next };
    let mut answers = Vec::new();
    for other in closure(cx, [updated]) {
        if let Some((_, other_slot)) = as_slot(cx, other).filter(|it| it.0 == index) {
            answers.push((other, cx.constant(other_slot == slot)));
        }
    }
    let (updated, kept) = (Substitution::of(answers).value(cx, updated), under_own_index(cx, kept));
    cx.select(test, updated, kept)
}

/// The index and the constant of a test `index == constant`.
fn as_slot(cx: &Context, test: Value) -> Option<(Value, i64)> {
    let Node::Compare(CompareOp::Eq, index, slot) = cx[test] else { return None };
    Some((index, cx.as_int(slot)?))
}
