//! Makes a kernel of a parallel loop whose iterations are work-groups.
//!
//! The body of such a loop starts with [`Effect::Threads`], and every thread of the group runs it.

use crate::steps::tile::Map;
use crate::{Kernel, as_written};
use updraft_analysis::Context;
use updraft_ir::{Builtin, Effect, For, Op, Region, Stmt, Value};
use updraft_opt::Threads;

/// The size of the groups that the iterations of `count` are, and the variable for a thread's number.
pub(crate) fn threads_of(count: &For) -> Option<(u32, Value)> {
    count.body.stmts.iter().find_map(|stmt| match stmt {
        Stmt::Op(Op { effect: Effect::Threads(size), results, .. }) => Some((*size, results[0])),
        _ => None,
    })
}

pub(super) fn kernel(cx: &mut Context, prologue: Vec<Stmt>, mut count: For) -> Kernel {
    let (size, thread) = threads_of(&count).expect("the loop's iterations are groups");
    count.body.retain_ops(&mut |op| !matches!(op.effect, Effect::Threads(_)));
    let tiles = [cx.span(count.start, count.end), cx.int(1), cx.int(1)];
    let map = Map::new(cx, tiles, None);
    let tile = map.tile(cx);
    let pairs = [(count.index, cx.add(count.start, tile[0])), (thread, cx.builtin(Builtin::LocalId(0)))];
    let mut stmts = cx.copy(&count.body, &pairs).stmts;
    // A group that takes several iterations uses the same local memory for each.
    stmts.extend((!map.direct[0]).then(updraft_analysis::barrier));
    let body = Region::new(prologue.into_iter().chain(map.wrap(cx, tile, stmts)).collect());
    as_written(cx, body, Threads { group_size: [size, 1, 1], groups: map.groups, dimensions: 1 })
}
