//! Recipes for a GPU and a loop whose operands are shared along both axes, as those of a matrix product are.

use super::{CODE_BUDGET, LONG_LOOP, Model, floor};
use crate::steps::cache::fragments;
use crate::steps::tensorize::{BLOCK, Contraction, Layout, NO_PRODUCT, lanes};
use crate::steps::{
    Cache, Coarsen, Declined, Pipeline, Predicate, Schedule, Tensorize, Tile, cache, fits_local_memory, predicate,
    require,
};
use updraft_analysis::{Context, used_values};
use updraft_ir::{STRIP_BYTES, Stmt, Type};

/// The threads of a group and the points of a thread.
const SHAPES: [([u32; 2], [u32; 2]); 10] = [
    ([16, 16], [8, 8]),
    ([16, 8], [8, 8]),
    ([16, 16], [4, 8]),
    ([16, 8], [4, 8]),
    ([16, 16], [4, 4]),
    ([16, 8], [4, 4]),
    ([16, 8], [2, 2]),
    ([8, 8], [2, 2]),
    ([16, 16], [1, 1]),
    ([8, 8], [1, 1]),
];

/// The iterations of a strip, and the strips, that keep a small block busy while the next ones come from memory.
const LONG_STRIP: u32 = 64;
const LONG_PIPELINE: u32 = 4;

/// A subgroup of 8 by 4 blocks reads the fewest operands, and its copies of 8 by 4 elements meet no bank twice.
const WEAVE: u32 = 8;
const RUN: u32 = 8;

/// The most terms of a product that is mostly an update of results in memory, as a blocked elimination's is.
const SHORT_UPDATE: i64 = 64;

/// Blocks in registers, and strips of their operands in local memory.
pub(super) fn cached(model: &Model, cx: &mut Context) -> Vec<Schedule> {
    let (Model { nest, profile, target, .. }, &[x, y]) = (*model, model.profile.tiled.first_chunk().unwrap_or(&[0; 2]));
    let found = cache::find_predicated(cx, nest, [nest.axes[x].index, nest.axes[y].index]);
    let Some((count, loads, is_in_branch)) = found.filter(|_| profile.trips >= LONG_LOOP && model.affordable > 1)
    else {
        return Vec::new();
    };
    let registers: u32 = count.params.iter().map(|&param| cx.ty(param).bits().div_ceil(32)).sum();
    let is_computed = |value: &_| cx.ty(*value).is_float() && !cx[*value].operands().is_empty();
    let step_size = used_values(cx, &count.body).into_iter().filter(is_computed).count().max(2) as u32;
    let has_branches = is_in_branch || predicate::has_plain_branch(cx, nest, &count.body);
    // Moving its results takes such a tile as long as computing them, so several must share a compute unit.
    let is_update = profile.trips <= SHORT_UPDATE && count.inits.iter().any(|&init| !cx.is_uniform(init));
    let operands = loads.iter().filter_map(|load| load.0.effect.reads());
    let widest = operands.map(|operand| cx.widest_access(operand)).min().unwrap_or(4).min(4);
    let is_masked = !nest.body.stmts.iter().any(|stmt| matches!(stmt, Stmt::For(_)));
    let fits = |&(group, points): &([u32; 2], [u32; 2])| {
        (!model.repeats_loops() || points == [1, 1])
            && points[0] * points[1] * registers.max(1) <= target.registers.div_ceil(if is_update { 8 } else { 2 })
            && points[0] * points[1] * profile.size <= 2 * CODE_BUDGET
            && group[0] * group[1] <= target.max_group_size
            && (0..2).all(|side| i64::from(group[side] * points[side]) < 2 * profile.extent(side))
    };
    // A compute unit takes its tiles in turn, and small blocks spend more of their time on loads.
    let cost = |&(group, points): &([u32; 2], [u32; 2])| {
        let extents = [0, 1].map(|side| profile.extent(side));
        let threads =
            rounds(model, extents, [0, 1].map(|side| group[side] * points[side])) * u64::from(group[0] * group[1]);
        // A single point has no wide loads, so two subgroups already keep local memory busy.
        let (least, fetches) = if points == [1, 1] { (64, 8) } else { (256, 2 * (points[0] + points[1])) };
        threads.max(least) * u64::from(points[0] * points[1] * step_size + fetches)
    };
    let mut shapes: Vec<_> = SHAPES.into_iter().filter(fits).collect();
    shapes.sort_by_key(cost);
    let schedule = |&(group, points): &([u32; 2], [u32; 2]), is_shallow: bool| {
        let (mut pack, block) = (points.map(|points| points.min(widest)), points[0] * points[1]);
        if is_update {
            // A subgroup then moves whole lines of results. Points with masks of their own have no wide accesses.
            pack[0] = pack[0].min(if is_masked { 1 } else { floor(4 / i64::from(registers.max(1)), 4) });
        }
        let depth = (floor((CODE_BUDGET / 2 / (block * step_size)).into(), 16) >> u32::from(is_shallow)).max(4);
        let tiles = model.tiles(group, pack, [points[0] / pack[0], points[1] / pack[1]]);
        let (copy, weave) = (target.async_copies && !is_shallow, if block > 1 { WEAVE } else { 0 });
        let cache = Cache { depth, copy, weave, run: if copy && block > 1 { RUN } else { 0 }, ..Cache::default() };
        // Few small blocks with long sums have nothing else to do while they wait for memory.
        let threads = profile.points() / i64::from(block * target.compute_units);
        let waits = block <= 4 && threads <= 256 && profile.trips >= i64::from(16 * LONG_STRIP);
        let cached = if waits && cache.copy && loads.len() == 2 {
            let pipeline = Pipeline { stages: LONG_PIPELINE, ahead: LONG_PIPELINE - 1, prefetch: false };
            tiles.with(Cache { depth: LONG_STRIP, ..cache }).with(pipeline)
        } else {
            tiles.with(cache).with(Pipeline::default())
        };
        let threads = if block * registers <= 64 { 512 } else { 256 };
        cached.with_if(has_branches, Predicate).resident(threads / (group[0] * group[1]))
    };
    let deep = shapes.iter().take(4).map(|shape| schedule(shape, false));
    deep.chain(shapes.iter().take(2).map(|shape| schedule(shape, true))).collect()
}

/// The subgroups of a group, and the packs of a thread along `x` and `y`.
const FRAGMENT_BLOCKS: [(u32, [u32; 2]); 6] =
    [(4, [8, 4]), (2, [8, 4]), (4, [8, 2]), (4, [4, 4]), (4, [4, 2]), (2, [2, 2])];

/// [`cached`], with tensor cores that multiply the strips of doubles or floats.
fn in_fragments(model: &Model, cx: &mut Context) -> Result<Vec<Schedule>, Declined> {
    let (Model { nest, profile, .. }, &[x, y]) = (*model, model.profile.tiled.first_chunk().ok_or(NO_PRODUCT)?);
    let sides = [nest.axes[x].index, nest.axes[y].index];
    let (count, loads) = cache::find(cx, nest, &nest.body, sides).ok_or(NO_PRODUCT)?;
    fragments::require_product(cx, nest, (count, &loads), sides)?;
    let (extents, depth) = ([0, 1].map(|side| profile.extent(side)), STRIP_BYTES * 8 / cx.ty(count.params[0]).bits());
    require(extents[0].min(extents[1]) >= LEAST && profile.trips >= depth.into(), "one of its three loops is short")?;
    let is_double = cx.ty(count.params[0]) == Type::F64;
    let group = |subgroups: u32| [fragments::SUBGROUP[0], subgroups * fragments::SUBGROUP[1]];
    let size = |&(subgroups, packs): &(u32, [u32; 2])| {
        [0, 1].map(|side| group(subgroups)[side] * fragments::PACK[side] * packs[side])
    };
    let mut shapes = FRAGMENT_BLOCKS.to_vec();
    shapes.retain(|(_, packs)| 2 * packs[0] * packs[1] * profile.size <= EPILOGUE_BUDGET);
    shapes.sort_by_key(|shape| {
        let [across, down] = size(shape);
        rounds(model, extents, [across, down]) * u64::from(across * down + 12 * (across + down))
    });
    let schedule = |(subgroups, packs): (u32, [u32; 2])| {
        let tiles = model.tiles(group(subgroups), fragments::PACK, packs);
        let cached = tiles.with(Cache { depth, copy: true, tensor: true, ..Cache::default() });
        cached.with(Pipeline { stages: 3, ahead: 2, prefetch: is_double })
    };
    Ok(shapes.into_iter().take(4).map(schedule).collect())
}

/// The tiles of this `size` that the busiest compute unit takes, given the `extents` along `x` and `y`.
fn rounds(model: &Model, extents: [i64; 2], size: [u32; 2]) -> u64 {
    let tiles: u64 = (0..2).map(|side| (extents[side] as u64).div_ceil(size[side].into())).product();
    let layers = (model.profile.points() / extents[0] / extents[1]).max(1) as u64;
    (tiles * layers).div_ceil(model.target.compute_units.into())
}

/// The fewest points along each axis, and iterations, that are worth a matrix operation.
const LEAST: i64 = 16;
const LEAST_DIRECT: i64 = 128;
/// The most values that a thread's copies of the rest of the nest may have together.
const EPILOGUE_BUDGET: u32 = 12_000;

/// The subgroups, their block and the most stages.
type Shape = ([u32; 2], [u32; 2], u32);

const FRAGMENT_SHAPES: [Shape; 6] = [
    ([2, 4], [64, 64], 4),
    ([4, 2], [64, 64], 4),
    ([2, 2], [64, 64], 3),
    ([4, 2], [32, 64], 3),
    ([2, 2], [32, 32], 4),
    ([2, 2], [16, 16], 4),
];
const DIRECT_SHAPES: [Shape; 4] =
    [([1, 16], [128, 16], 4), ([1, 8], [256, 16], 4), ([1, 8], [128, 16], 5), ([1, 4], [64, 16], 5)];
/// Copies do not run in the background there, so a third stage would gain nothing.
const WAVE_SHAPES: [Shape; 4] =
    [([2, 2], [64, 64], 2), ([2, 2], [64, 32], 2), ([2, 2], [32, 32], 2), ([2, 2], [16, 16], 2)];

/// Blocks on tensor cores. All the schedules add in the same order.
pub(super) fn on_tensor_cores(model: &Model, cx: &mut Context) -> Vec<Schedule> {
    let found = Contraction::find(cx, model.nest, model.nest.axes[model.profile.tiled[0]].index);
    let schedules = match found {
        Ok(contraction) => tensorizing(model, cx, &contraction),
        Err(reason) => in_fragments(model, cx).map_err(|own| if own == NO_PRODUCT { reason } else { own }),
    };
    schedules.unwrap_or_else(|reason| {
        if reason != NO_PRODUCT {
            cx.explain(model.nest.loc, format_args!("the product does not run on tensor cores, because {reason}"));
        }
        Vec::new()
    })
}

fn tensorizing(model: &Model, cx: &mut Context, contraction: &Contraction) -> Result<Vec<Schedule>, Declined> {
    let Model { nest, profile, target, .. } = *model;
    let extents = contraction.axes().map(|axis| {
        let span = cx.span(axis.start, axis.end);
        cx.peek(span).unwrap_or(0)
    });
    let (least, sums) = (extents[0].min(extents[1]), contraction.products.len() as u32);
    require(least.min(profile.trips) >= LEAST, "one of its three loops has fewer than 16 iterations")?;
    let size = |(subgroups, block, _): Shape| [0, 1].map(|side| subgroups[side] * block[side]);
    let fit = |shape @ (subgroups, block, deepest): Shape, direct: bool| {
        Tensorize { direct }.suits(target, (nest, contraction), subgroups, block)?;
        let (points, bytes) =
            (block[0] * block[1] / lanes(target), Layout { extents: size(shape), swizzled: direct }.bytes());
        let is_affordable =
            points * profile.size <= EPILOGUE_BUDGET && points * sums * subgroups[0] * subgroups[1] <= 1024;
        let stages = (2 + u32::from(direct)..=deepest).rfind(|stages| fits_local_memory(cx, stages * bytes));
        let stages = stages.filter(|_| block == [BLOCK; 2] || is_affordable).ok_or("it is too large for the device")?;
        Ok::<Shape, Declined>((subgroups, block, stages))
    };
    // The two kinds of tensor core may round differently, so the candidates are all of one.
    let direct = least >= LEAST_DIRECT && DIRECT_SHAPES.iter().any(|&shape| fit(shape, true).is_ok());
    let all: &[Shape] = if direct {
        &DIRECT_SHAPES
    } else if target.matrix_cores {
        &WAVE_SHAPES
    } else {
        &FRAGMENT_SHAPES
    };
    fit(all[all.len() - 1], direct)?;
    let mut shapes: Vec<Shape> = all.iter().filter_map(|&shape| fit(shape, direct).ok()).collect();
    // A round of tiles takes the longer of their products and their copies, which weigh the same at 128 by 128.
    shapes.sort_by_key(|&shape| {
        let [across, down] = size(shape);
        rounds(model, extents, [across, down]) * u64::from((across * down).max(72 * (across + down)))
    });
    let axes = contraction.axes().map(|own| nest.axes.iter().position(|axis| axis.index == own.index).unwrap_or(0));
    let axes = if profile.tiled == axes { [0; 2] } else { axes.map(|axis| axis as u32 + 1) };
    let schedule = |(subgroups, pack, stages): Shape| {
        let is_large = pack[0] * pack[1] * sums >= 4096 || subgroups[0] * subgroups[1] * lanes(target) > 256 || direct;
        let pipeline = Pipeline { stages, ahead: stages - 1 - u32::from(direct), prefetch: !direct };
        let tiles =
            Schedule::default().with(Coarsen { pack, repeat: [1; 2] }).with(Tile { axes, ..Tile::of(subgroups) });
        tiles.with(Tensorize { direct }).with(pipeline).resident(if is_large { 1 } else { 2 })
    };
    Ok(shapes.into_iter().take(4).map(schedule).collect())
}
