//! Lets a count go on past its cap, in a loop that appends only while there is room: `if (test && n < cap) out[n++] = x`.
//!
//! Below the cap the two counts are equal, and from there on neither lets a store through. The free one is a running total.

use super::running_totals;
use crate::prepare::surroundings::is_long;
use updraft_analysis::{
    Context, Footprint, Variance, conjuncts, escapes, has_effect, replace_outer_loops, used_values,
};
use updraft_ir::{BinaryOp, CompareOp, Effect, End, For, Node, Region, Stmt, Substitution, Type, Value};

/// Tells whether any loop changed.
pub(in crate::prepare) fn lift_caps(cx: &mut Context, region: &mut Region) -> bool {
    replace_outer_loops(cx, region, &mut |cx, stmt| {
        let count = match stmt {
            Stmt::For(count) => count.clone(),
            _ => without_exit(cx, stmt)?,
        };
        cx.attempt_some(|cx| lift(cx, count))
    })
}

/// A loop that ends once it is full, as one that goes on and stores nothing more.
fn without_exit(cx: &mut Context, stmt: &Stmt) -> Option<For> {
    let Stmt::Block(block) = stmt else { return None };
    let [Stmt::For(count)] = &block.body.stmts[..] else { return None };
    let (Stmt::If(leave), rest) = count.body.stmts.split_first()? else { return None };
    let ([cursor], [next]) = (&count.params[..], count.body.end.args()) else { return None };
    let gives = |values: &[Value], own: &[Value]| values == own || block.results.is_empty();
    let is_exit = leave.arms[0].stmts.is_empty()
        && matches!(&leave.arms[0].end, End::Exit(label, values) if *label == block.label && gives(values, &count.params))
        && leave.arms[1] == Region::default()
        && matches!(&block.body.end, End::Yield(values) if gives(values, &count.results))
        && matches!(count.body.end, End::Yield(_));
    is_exit.then_some(())?;
    let (has_room, mut body) = (cx.not(leave.test), Vec::new());
    for stmt in rest {
        let is_load = |effect: &Effect| matches!(effect, Effect::Load(_));
        (!escapes(stmt) && !stmt.any(&mut |it| matches!(it, Stmt::Loop(_)))).then_some(())?;
        let must_wait = has_effect(stmt, |effect| !is_load(effect));
        (!must_wait || stmt.results().is_empty() && matches!(stmt, Stmt::If(_))).then_some(())?;
        body.push(if must_wait { Stmt::when(has_room, vec![stmt.clone()]) } else { stmt.clone() });
    }
    let body = Region::yielding(body, &[cx.select(has_room, *next, *cursor)]);
    let results = if block.results.is_empty() { count.results.clone() } else { block.results.clone() };
    Some(For { body, results, ..count.clone() })
}

fn lift(cx: &mut Context, mut count: For) -> Option<Vec<Stmt>> {
    let (&[first], &[result]) = (&count.inits[..], &count.results[..]) else { return None };
    (cx.ty(first) == Type::I32 && !count.body.escapes()).then_some(())?;
    let (mut cursors, mut trips) = (Vec::new(), cx.constant(1_i64));
    let innermost = follow(cx, &count, &mut cursors, &mut trips)?;
    let as_cap = |test: Value| match cx[test] {
        Node::Compare(CompareOp::Lt, low, cap) if low == innermost && cx.is_uniform(cap) => Some((test, cap)),
        _ => None,
    };
    let (has_room, cap) = used_values(cx, &count.body).into_iter().find_map(as_cap)?;
    let gap = cx.sub(cap, first);
    let is_modest = cx.within(first, 0, 1) && cx.within(cap, 1, i32::MAX.into()) && cx.within(gap, 0, i32::MAX.into());
    (is_modest && cx.within(trips, 0, (1 << 30) - 1) && is_long(cx, &count)).then_some(())?;
    free(cx, &mut count.body, &Cap { cursors, innermost, has_room })?;
    // What the loop writes must not decide what it counts, since the stores end at the cap.
    let footprint = Footprint::of(&count.body.stmts);
    footprint.read.iter().all(|&buffer| !footprint.changes(&cx.function, buffer)).then_some(())?;
    count.results = [cx.var(Type::I32)][..].into();
    running_totals(cx, &count)?;
    let capped = cx.binary(BinaryOp::Min, count.results[0], cap);
    Some(vec![Stmt::For(count), cx.define(&[result], Region::yielding(Vec::new(), &[capped]))])
}

/// Gives the count's variable in the innermost of the loops that only hand it on, and multiplies `trips` by theirs.
fn follow(cx: &mut Context, count: &For, cursors: &mut Vec<Value>, trips: &mut Value) -> Option<Value> {
    let span = cx.span_bound(count);
    *trips = cx.times(*trips, span);
    cursors.extend(&count.params);
    match count.body.stmts.last() {
        Some(Stmt::For(inner)) if inner.inits == count.params && count.body.end.args() == &inner.results[..] => {
            follow(cx, inner, cursors, trips)
        }
        _ => count.params.first().copied(),
    }
}

struct Cap {
    /// The count's variable in each loop.
    cursors: Vec<Value>,
    innermost: Value,
    /// The test of the innermost against the cap.
    has_room: Value,
}

/// Takes the cap out of the count's steps in `region`, unless a step is not by one or the count is seen with no room.
fn free(cx: &mut Context, region: &mut Region, cap: &Cap) -> Option<()> {
    let mut with_count = Variance::of(cap.cursors.iter().copied());
    let last = region.stmts.len().saturating_sub(1);
    for (place, stmt) in region.stmts.iter_mut().enumerate() {
        let seen = match stmt {
            Stmt::If(branch) if conjuncts(cx, branch.test).contains(&cap.has_room) => {
                (branch.results.is_empty() && branch.arms[1].stmts.is_empty()).then_some(())?;
                continue;
            }
            Stmt::For(inner) if inner.params.iter().any(|it| cap.cursors.contains(it)) => {
                [inner.start, inner.end, inner.step][..].into()
            }
            _ => stmt.args(),
        };
        (!seen.iter().any(|&value| with_count.varies(cx, value))).then_some(())?;
        let gives_count = stmt.any(&mut |it| {
            it.regions().iter().flat_map(|inner| inner.end.args()).any(|&value| with_count.varies(cx, value))
        });
        // Only the end of the region may take the count from a statement, and it gives that on as it is.
        let is_given_on = place == last && stmt.results().len() == 1 && region.end.args() == &stmt.results()[..];
        let is_structured = matches!(stmt, Stmt::If(_)) || stmt.params().iter().any(|it| cap.cursors.contains(it));
        (!gives_count || is_given_on && is_structured).then_some(())?;
        stmt.regions_mut().iter_mut().try_for_each(|inner| free(cx, inner, cap))?;
    }
    for next in region.end.args_mut() {
        if !with_count.varies(cx, *next) {
            continue;
        }
        let [with_room, when_full] = [true, false].map(|room| {
            let room = cx.constant(room);
            Substitution::of([(cap.has_room, room)]).value(cx, *next)
        });
        (when_full == cap.innermost && steps_by_one(cx, cap.innermost, with_room)).then_some(())?;
        *next = with_room;
    }
    Some(())
}

/// Whether `next` is `count` or one more, by tests that do not see it.
fn steps_by_one(cx: &Context, count: Value, next: Value) -> bool {
    let is_blind = |test| !Variance::of([count]).varies(cx, test);
    match cx[next] {
        Node::Select(test, a, b) => is_blind(test) && steps_by_one(cx, count, a) && steps_by_one(cx, count, b),
        _ => matches!(cx.split_offset(next), (Some(base), 0 | 1) if base == count),
    }
}
