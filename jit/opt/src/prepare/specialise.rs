//! Fixes the few uniform values whose exact value is worth a variant of the kernel.

use crate::analysis::{has_loop, has_parallel_loop};
use crate::context::Context;
use updraft_ir::{Node, Region, Stmt, Value};

/// The most trips for which an inner loop is made constant, so that it can be unrolled.
const SMALL_TRIP_COUNT: i64 = 16;

/// Decides the uniform branches that hold loops, and fixes small inner trip counts. Tells whether anything changed.
pub(super) fn specialise(cx: &mut Context, body: &mut Region) -> bool {
    let mut wanted: Vec<Value> = Vec::new();
    find(cx, body, &mut wanted);
    let pinned = wanted.into_iter().filter_map(|value| {
        let constant = cx.assume.pin(&cx.function.values, value)?;
        Some((value, cx.constant(constant)))
    });
    let pinned: Vec<_> = pinned.filter(|(value, constant)| value != constant).collect();
    cx.replace(body, &pinned);
    !pinned.is_empty()
}

fn find(cx: &mut Context, region: &Region, wanted: &mut Vec<Value>) {
    for stmt in &region.stmts {
        match stmt {
            Stmt::If(branch) if cx.is_uniform(branch.test) && has_loop(stmt) && !cx.options.generalise => {
                wanted.push(branch.test);
            }
            Stmt::For(count) if !has_parallel_loop(stmt) && !cx.options.generalise => {
                // The limits may move with an outer counter, as a window's do, while their distance stays.
                let span = cx.poly(count.end).minus(&cx.poly(count.start));
                if span.eval(|atom| cx.peek(atom)).is_some_and(|trips| (1..=SMALL_TRIP_COUNT.into()).contains(&trips)) {
                    wanted.extend(span.atoms().filter(|&atom| !matches!(cx[atom], Node::Const(_))));
                }
            }
            _ => {}
        }
        stmt.regions().iter().for_each(|inner| find(cx, inner, wanted));
    }
}
