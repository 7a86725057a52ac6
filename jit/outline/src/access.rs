//! Summarises what a task does to an array, which decides what the runtime copies.

use crate::Access;
use crate::intervals::{Interval, Intervals};
use rustc_hash::FxHashSet;
use updraft_analysis::{Context, Footprint, Poly, accesses, escapes};
use updraft_ir::{Buffer, Effect, For, Loop, Op, Region, Stmt};

pub(super) fn summarise(cx: &mut Context, body: &Region, buffer: Buffer) -> Access {
    let footprint = Footprint::of(&body.stmts);
    let (read, written) = (footprint.read.contains(&buffer), footprint.written.contains(&buffer));
    let data = &cx.function.buffers[buffer];
    let reduced = data.reduce && !data.goes_on && read && written && !is_reset_first(body, buffer);
    // A grid's kernel may run on no thread at all.
    let certain = written && data.alias_class.is_none() && cx.arguments.grid.is_none();
    let overwritten = certain && is_overwritten(cx, &body.stmts, buffer);
    let may_be_filled = certain && read && cx.options.finds_filled;
    let filled = overwritten || (may_be_filled && is_covered(cx, &body.stmts, buffer, &mut Vec::new()));
    Access { read, written, overwritten, filled, reduced }
}

/// The elements that each reduction may update, with its buffer's position. The task must still be as it was written:
/// later, an update in a loop cannot be told from other code that writes the same array.
pub(super) fn reduced_elements(cx: &mut Context) -> Vec<(usize, Interval)> {
    let buffers = cx.function.global_buffers().enumerate();
    let buffers: Vec<_> = buffers.filter(|&(_, buffer)| cx.function.buffers[buffer].reduce).collect();
    if buffers.is_empty() {
        return Vec::new();
    }
    let body = std::mem::take(&mut cx.function.body);
    let (mut intervals, mut in_loops, mut elements) = (Intervals::default(), FxHashSet::default(), Vec::new());
    body.walk(&mut |stmt| {
        if let Stmt::For(count) = stmt {
            intervals.set_counter(cx, count.index, count.start, count.end);
        }
        if let Stmt::For(For { body, .. }) | Stmt::Loop(Loop { body, .. }) = stmt {
            body.walk_ops(|op| _ = in_loops.insert(std::ptr::from_ref(op)));
        }
    });
    for (position, buffer) in buffers {
        let mut writes = accesses(&body, buffer);
        writes.retain(|op| op.effect.writes().is_some());
        if cx.arguments.grid.is_none() && writes.iter().any(|&op| in_loops.contains(&std::ptr::from_ref(op))) {
            writes.retain(|&op| in_loops.contains(&std::ptr::from_ref(op)));
        }
        elements.extend(writes.iter().map(|op| (position, intervals.of(cx, op.args[0]))));
    }
    cx.function.body = body;
    elements
}

/// Whether the task starts by storing to the only element of `buffer` that it uses.
fn is_reset_first(body: &Region, buffer: Buffer) -> bool {
    let uses = accesses(body, buffer);
    let is_first = |stmt: &Stmt| matches!(stmt, Stmt::Op(op) if op == uses[0] && op.effect == Effect::Store(buffer));
    body.stmts.iter().any(is_first) && uses.iter().all(|op| op.args[0] == uses[0].args[0])
}

/// Whether `stmts` store every element before they read any. They may do both in the first trip of a loop.
fn is_overwritten(cx: &mut Context, stmts: &[Stmt], buffer: Buffer) -> bool {
    let reads = |stmt: &Stmt| Footprint::of([stmt]).read.contains(&buffer);
    let (unread, rest) = stmts.split_at(stmts.iter().position(reads).unwrap_or(stmts.len()));
    if is_covered(cx, unread, buffer, &mut Vec::new()) {
        return true;
    }
    match rest.first().filter(|_| !unread.iter().any(escapes)) {
        Some(Stmt::Loop(Loop { body, .. })) => is_overwritten(cx, &body.stmts, buffer),
        Some(Stmt::For(count)) if !count.parallel && cx.as_int(count.step) == Some(1) => cx.attempt(|cx| {
            is_overwritten(cx, &count.body.stmts, buffer)
                && cx.as_int(count.start).is_some_and(|start| cx.prove_at_least(count.end, start + 1))
        }),
        _ => false,
    }
}

fn is_covered<'a>(cx: &mut Context, stmts: &'a [Stmt], buffer: Buffer, loops: &mut Vec<&'a For>) -> bool {
    stmts.iter().take_while(|stmt| !escapes(stmt)).any(|stmt| match stmt {
        Stmt::Op(op) if op.effect == Effect::Store(buffer) => cx.attempt(|cx| enumerates(cx, op, buffer, loops)),
        Stmt::For(count) if cx.as_int(count.start) == Some(0) && cx.as_int(count.step) == Some(1) => {
            loops.push(count);
            let covered = cx.is_uniform(count.end) && is_covered(cx, &count.body.stmts, buffer, loops);
            loops.pop();
            covered
        }
        _ => false,
    })
}

/// Whether the counters are the digits of the store's index, which then takes every value below the length.
fn enumerates(cx: &mut Context, store: &Op, buffer: Buffer, loops: &[&For]) -> bool {
    let equal = |cx: &mut Context, a: &Poly, b: &Poly| cx.attempt(|cx| cx.prove(&a.minus(b)) && cx.prove(&b.minus(a)));
    let (mut rest, mut weight, mut loops) = (cx.poly(store.args[0]), Poly::constant(1), loops.to_vec());
    while let Some(next) = loops.iter().position(|count| equal(cx, &rest.split(count.index).0, &weight)) {
        let count = loops.swap_remove(next);
        let Some(heavier) = weight.times(&cx.exact(count.end)).filter(|_| cx.prove_at_least(count.end, 1)) else {
            return false;
        };
        (rest, weight) = (rest.split(count.index).1, heavier);
    }
    let length = cx.function.buffers[buffer].length.map(|length| cx.exact(length));
    loops.is_empty() && rest == Poly::default() && length.is_some_and(|length| equal(cx, &weight, &length))
}
