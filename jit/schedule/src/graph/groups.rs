//! Makes a kernel of a parallel loop whose iterations are work-groups.
//!
//! The body of such a loop starts with [`Effect::Threads`], and every thread of the group runs it.

use crate::steps::tile::Map;
use crate::{Kernel, as_written};
use updraft_analysis::Context;
use updraft_ir::{Builtin, Effect, For, Region, Stmt};
use updraft_opt::Threads;

/// The threads that should fit on a compute unit, so that some compute while others wait.
const BUSY_THREADS: u32 = 512;
/// How many values a loop carries if it holds a tile that leaves room for that many threads.
const TILE_VALUES: std::ops::RangeInclusive<usize> = 16..=32;

pub(super) fn kernel(cx: &mut Context, prologue: Vec<Stmt>, mut count: For) -> Kernel {
    let (size, thread) = count.threads().expect("the loop's iterations are groups");
    count.body.retain_ops(&mut |op| !matches!(op.effect, Effect::Threads(_)));
    let tiles = [cx.span(count.start, count.end), cx.int(1), cx.int(1)];
    let map = Map::new(cx, tiles, None);
    let tile = map.tile(cx);
    let pairs = [(count.index, cx.add(count.start, tile[0])), (thread, cx.builtin(Builtin::LocalId(0)))];
    let mut stmts = cx.copy(&count.body, &pairs).stmts;
    // A group that takes several iterations uses the same local memory for each.
    stmts.extend((!map.direct[0]).then(updraft_analysis::barrier));
    let body = Region::new(prologue.into_iter().chain(map.wrap(cx, tile, stmts)).collect());
    let resident_groups = (size == BUSY_THREADS / 2 && body.any(&mut waits_with_a_tile)).then_some(2);
    let kernel = as_written(cx, body, Threads { group_size: [size, 1, 1], groups: map.groups, dimensions: 1 });
    Kernel { resident_groups, loc: kernel.line().or(count.loc), ..kernel }
}

/// Whether `stmt` is a loop that holds a tile of sums across barriers. A driver gives such a kernel so many registers
/// that no other group can run while one waits.
fn waits_with_a_tile(stmt: &Stmt) -> bool {
    matches!(stmt, Stmt::For(count) if TILE_VALUES.contains(&count.params.len())
        && count.body.any_effect(|effect| *effect == Effect::Barrier))
}
