//! Moves out of a short loop a branch that all its trips take alike (loop unswitching).
//!
//! Unrolled as it is, the loop would have a branch for each trip, and each would wait for its own loads.

use updraft_analysis::{Context, Variance, has_loop, used_values};
use updraft_ir::{Effect, For, If, Region, Stmt};

const MAX_TRIPS: i64 = 16;
/// The most values around the branch, which both copies of the loop get.
const MAX_REST: usize = 64;

/// Tells whether any loop changed.
pub(super) fn unswitch(cx: &mut Context, body: &mut Region) -> bool {
    let mut changed = false;
    body.walk_mut(&mut |stmt| {
        if let Stmt::For(count @ For { parallel: false, .. }) = stmt
            && let Some(branch) = as_branch(cx, count)
        {
            (*stmt, changed) = (Stmt::If(branch), true);
        }
    });
    changed
}

fn as_branch(cx: &mut Context, count: &For) -> Option<If> {
    let trips = cx.as_int(count.end)?.checked_sub(cx.as_int(count.start)?)?;
    let is_plain = count.runs_to_the_end() && !count.body.any_effect(Effect::is_convergent);
    ((2..=MAX_TRIPS).contains(&trips) && is_plain).then_some(())?;
    let (whole, loads) = (Stmt::For(count.clone()), |arm: &Region| arm.any_effect(|it| it.reads().is_some()));
    let mut inside = Variance::inside(&whole);
    let (place, test) = count.body.stmts.iter().enumerate().find_map(|(place, stmt)| match stmt {
        Stmt::If(If { test, arms, .. }) if arms.iter().all(loads) && !inside.varies(cx, *test) => Some((place, *test)),
        _ => None,
    })?;
    let mut rest = count.body.clone();
    rest.stmts.remove(place);
    (!cx.is_uniform(test) && !rest.stmts.iter().any(has_loop) && used_values(cx, &rest).len() <= MAX_REST)
        .then_some(())?;
    let alone = Region::yielding(vec![whole], &count.results);
    let arms = [true, false].map(|outcome| {
        let known = [(test, cx.constant(outcome))];
        cx.copy(&alone, &known)
    });
    Some(If { test, arms, results: count.results.clone() })
}
