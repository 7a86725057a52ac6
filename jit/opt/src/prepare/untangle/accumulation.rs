//! Takes apart a long loop that only accumulates, as a sum of gradients over samples does.
//!
//! Nothing in it reads what an earlier iteration wrote, except to add to it. With the additions moved to the end of the
//! body, all the rest can be done beforehand for all iterations at once. Each sum keeps the order of its terms.

use super::{beforehand, distribution};
use crate::simplify::remove_dead_code_in;
use updraft_analysis::{Context, Footprint, escapes, free_variables, touches};
use updraft_ir::{Buffer, Effect, For, Region, Stmt};

/// The fewest iterations that pay for passing their results through memory.
const MIN_ITERATIONS: i64 = 256;
/// An iteration with this much work for each compute unit keeps the device busy by itself.
const AMPLE_WORK: i64 = 1 << 15;

pub(super) fn separate(cx: &mut Context, count: &For) -> Option<Vec<Stmt>> {
    let (trips, each) = (cx.trips(count), cx.work(&count.body.stmts));
    (cx.peek(trips)? >= MIN_ITERATIONS && cx.peek(each)? < AMPLE_WORK * i64::from(cx.target.compute_units))
        .then_some(())?;
    let (footprint, own) = (Footprint::of(&count.body.stmts), cx.own_arrays(count));
    let mut sums = footprint.buffers();
    sums.retain(|&it| footprint.written.contains(&it) && !own.contains(&it) && !cx.trips_are_apart(count, it));
    sums.iter().all(|&array| cx.updates(count, array).is_some()).then_some(())?;
    let reordered = with_sums_last(cx, count, &sums);
    let mut stmts = beforehand::split(cx, reordered.as_ref().unwrap_or(count))?;
    // Sums that stay in one loop would get one schedule, whatever their shapes.
    let Some(Stmt::For(adding)) = stmts.pop() else { unreachable!("the loop that remains comes last") };
    stmts
        .extend(cx.attempt_some(|cx| distribution::distribute(cx, &adding)).unwrap_or_else(|| vec![Stmt::For(adding)]));
    Some(stmts)
}

/// `count` with the updates of `sums`, and of what it carries, at the end of its body.
fn with_sums_last(cx: &mut Context, count: &For, sums: &[Buffer]) -> Option<For> {
    let is_sum = |effect: &Effect| effect.writes().is_some_and(|array| sums.contains(&array));
    let (mut tied, mut last) = (count.params.to_vec(), Vec::new());
    for (place, stmt) in count.body.stmts.iter().enumerate() {
        (!escapes(stmt)).then_some(())?;
        if !sums.iter().any(|&array| touches(stmt, array))
            && !free_variables(cx, stmt).iter().any(|it| tied.contains(it))
        {
            continue;
        }
        tied.extend(stmt.results());
        let mut own = Region::yielding(vec![stmt.clone()], stmt.results());
        own.retain_ops(&mut |op| matches!(op.effect, Effect::Load(_)) || is_sum(&op.effect));
        remove_dead_code_in(cx, &mut own);
        // What it reads must be the same at the end of the iteration.
        let later = Footprint::of(&count.body.stmts[place..]);
        let is_kept = |&array: &Buffer| sums.contains(&array) || !later.changes(&cx.function, array);
        Footprint::of(&own.stmts).read.iter().all(is_kept).then_some(())?;
        last.extend(own.stmts);
    }
    let last = cx.copy(&Region { stmts: last, end: count.body.end.clone() }, &[]);
    let mut body = count.body.clone();
    body.retain_ops(&mut |op| !is_sum(&op.effect));
    body = Region { stmts: [body.stmts, last.stmts].concat(), end: last.end };
    remove_dead_code_in(cx, &mut body);
    cx.learn_counters(&body);
    Some(For { body, ..count.clone() })
}
