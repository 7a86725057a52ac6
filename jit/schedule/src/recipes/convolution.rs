//! The recipe for a GPU and a bank of filters: a contraction whose points along one axis also share a window.

use super::{CODE_BUDGET, Model, SMALL_GROUP, floor};
use crate::steps::{
    Coarsen, Deinterleave, Predicate, Schedule, Tile, Transpose, Unroll, deinterleave, predicate, transpose,
};
use updraft_analysis::{Context, Touch, has_loop};

/// The fewest loads of a point for each of the two operands.
const MANY_TAPS: f64 = 16.0;
/// In a row of this many points, a block that its end cuts off matters little.
const LONG_ROW: i64 = 512;
/// The points of a block, and the most of them along `x`.
const BLOCKS: [(u32, u32); 4] = [(64, 8), (32, 4), (32, 8), (16, 4)];

/// How often each element must be read to repay a copy of its array.
const MANY_READS: f64 = 16.0;

/// Blocks in registers that read both operands straight from the first-level cache. No block reaches past a row.
pub(super) fn filters(model: &Model, cx: &mut Context) -> Vec<Schedule> {
    let Model { nest, profile, target, .. } = *model;
    let is_shared_along = |side: usize| {
        let is_shared = |touch: &Touch| profile.stride(touch, side) == 0 && profile.stride(touch, 1 - side) != 0;
        profile.accesses(|touch| !touch.is_store && is_shared(touch)) >= MANY_TAPS
    };
    let is_deep = nest.body.stmts.iter().any(|stmt| stmt.regions().iter().any(|body| body.stmts.iter().any(has_loop)));
    let is_product = !is_deep && profile.touches.iter().filter(|touch| touch.count > 1.0).count() <= 2;
    if profile.trips == 0 || is_product || model.affordable == 1 || !(0..2).all(is_shared_along) {
        return Vec::new();
    }
    let predicates = predicate::has_plain_branch(cx, nest, &nest.body);
    let transposes =
        profile.points() / profile.extent(1) >= 1024 && !transpose::find(cx, nest, &profile.tiled).is_empty();
    // The greatest power of two up to `most` that leaves nothing over along a side, or as good as nothing.
    let even = |extent: i64, most: u32| if extent >= LONG_ROW { most } else { floor(extent & -extent, most) };
    let words = profile.touches.iter().map(|touch| cx.element_bytes(touch.buffer) / 4).max().unwrap_or(1);
    let suits = |&(points, _): &(u32, u32)| {
        let busy = i64::from(target.compute_units * target.speeds.busy_threads) / 2;
        points * words <= target.registers.div_ceil(4)
            && points * profile.size <= 2 * CODE_BUDGET
            && (points == BLOCKS[3].0 || profile.points() / i64::from(points) >= busy)
    };
    let schedule = |(points, most): (u32, u32)| {
        let across = |most: u32| {
            let (plain, divisors) = (even(profile.extent(0), most), 3..=2 * most);
            let divisors = divisors.filter(|&divisor| profile.extent(0) % i64::from(divisor) == 0 && divisor <= 16);
            divisors.min_by_key(|divisor| divisor.abs_diff(most)).filter(|_| plain < 4).unwrap_or(plain)
        };
        let rows = even(profile.extent(1), floor((points / across(most)).into(), 16));
        let pack = [across(most).max(even(profile.extent(0), (points / rows).min(16))), rows];
        let blocks = [0, 1].map(|side| profile.extent(side) / i64::from(pack[side]));
        let (threads, layers) = (2 * SMALL_GROUP, profile.points() / profile.extent(0) / profile.extent(1));
        let (width, height) = (even(blocks[0], 8), even(blocks[1], 8 / even(blocks[0], 2)));
        let depth = floor(layers, (threads / (width * height)).min(SMALL_GROUP));
        let group = [floor(blocks[0], threads / (height * depth)).max(width), height, depth];
        let tiles = Schedule::default().with(Coarsen { pack, repeat: [1; 2] }).with(Tile { group, ..Tile::default() });
        let unrolls = profile.size <= 64 && profile.touches.len() <= 8;
        tiles.with_if(predicates, Predicate).with_if(transposes, Transpose).with_if(unrolls, Unroll { factor: 4 })
    };
    BLOCKS.into_iter().filter(suits).map(schedule).collect()
}

/// For a window that slides over records, and so reads each many times with a line for every lane.
pub(super) fn over_records(model: &Model, cx: &mut Context) -> Vec<Schedule> {
    let Model { nest, profile, target, .. } = *model;
    let is_scattered = |touch: &Touch| profile.stride(touch, 0) >= 8 && profile.stride(touch, 1) != 0;
    if profile.accesses(is_scattered) < MANY_TAPS || profile.extent(0) < target.subgroup_size.into() {
        return Vec::new();
    }
    let found = deinterleave::find(cx, nest, profile.tiled[0]);
    let repays = |records: &deinterleave::Records| {
        let reads = profile.points() as f64 * profile.accesses(|it| it.buffer == records.buffer && is_scattered(it));
        let length = cx.function.buffers[records.buffer].length.and_then(|length| cx.peek(length));
        length.is_some_and(|length| reads >= MANY_READS * length as f64)
    };
    if found.is_empty() || !found.iter().all(repays) {
        return Vec::new();
    }
    let schedule = |rows| model.peeled(128, 32, [1, model.jam.min(rows)], [1, 1]).with(Deinterleave);
    [(4, 4), (2, 8)].map(|(rows, factor)| schedule(rows).with(Unroll { factor })).into()
}
