//! Summarises what a task does to an array, which decides what the runtime copies.

use crate::Access;
use updraft_analysis::{Context, Footprint, Poly, accesses, escapes};
use updraft_ir::{Buffer, Effect, For, Op, Region, Stmt};

pub(super) fn summarise(cx: &mut Context, body: &Region, buffer: Buffer) -> Access {
    let footprint = Footprint::of(&body.stmts);
    let (read, written) = (footprint.read.contains(&buffer), footprint.written.contains(&buffer));
    let data = &cx.function.buffers[buffer];
    let reduced = data.reduce && read && written && !is_reset_first(body, buffer);
    // A grid's kernel may run on no thread at all.
    let certain = written && !read && data.alias_class.is_none() && cx.arguments.grid.is_none();
    Access { read, written, overwritten: certain && is_covered(cx, body, buffer, &mut Vec::new()), reduced }
}

/// Whether the task starts by storing to the only element of `buffer` that it uses.
fn is_reset_first(body: &Region, buffer: Buffer) -> bool {
    let uses = accesses(body, buffer);
    let is_first = |stmt: &Stmt| matches!(stmt, Stmt::Op(op) if op == uses[0] && op.effect == Effect::Store(buffer));
    body.stmts.iter().any(is_first) && uses.iter().all(|op| op.args[0] == uses[0].args[0])
}

fn is_covered<'a>(cx: &mut Context, region: &'a Region, buffer: Buffer, loops: &mut Vec<&'a For>) -> bool {
    region.stmts.iter().take_while(|stmt| !escapes(stmt)).any(|stmt| match stmt {
        Stmt::Op(op) if op.effect == Effect::Store(buffer) => cx.attempt(|cx| enumerates(cx, op, buffer, loops)),
        Stmt::For(count) if cx.as_int(count.start) == Some(0) && cx.as_int(count.step) == Some(1) => {
            loops.push(count);
            let covered = cx.is_uniform(count.end) && is_covered(cx, &count.body, buffer, loops);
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
