//! The shapes of tile that are worth trying.

use super::block::Block;
use super::cost::Model;
use super::cuboid::{Cuboid, Point};
use super::model::Stencil;
use super::tiling::Tiling;
use updraft_analysis::Context;

const STEPS: [i64; 16] = [1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 25, 32, 48, 64, 128];
/// A stream has code for each of its steps.
const MAX_STREAMED_STEPS: i64 = 8;
const THREADS: [i64; 14] = [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64, 96, 128, 256];
/// The most times that a cell may be computed, on average, even if the device is idle.
const MAX_REPEATS: i64 = 8;
const SIDES: [i64; 4] = [1, 2, 4, 8];
/// Tiles come first if they are estimated to be this much faster, and are tried if they are not this much slower.
const MARGIN: f64 = 1.15;

/// The tilings for `trips` iterations, best first. `None` leaves the nests alone.
pub(super) fn ranked(cx: &Context, stencil: &Stencil, trips: i64) -> Vec<Option<Tiling>> {
    let model = Model::new(cx, stencil, trips);
    let (untiled, mut all) = (model.untiled(), estimated(cx, &model, stencil, trips));
    all.retain(|(cycles, _)| *cycles < untiled * MARGIN);
    all.sort_by(|a, b| a.0.total_cmp(&b.0));
    let Some(&(least, best)) = all.first() else { return vec![None] };
    // With no loop, fusing saves a few loads at best, and the nests' own schedules often make up for that.
    if stencil.time.is_none() {
        return [None].into_iter().chain((least * MARGIN < untiled).then_some(Some(best))).collect();
    }
    let threads = |tiling: &Tiling| tiling.threads.iter().product::<i64>();
    let cells = |tiling: &Tiling| tiling.block.size.iter().product::<i64>();
    let is_alike = |other: &Tiling| other.block.stream == best.block.stream;
    let kinds: [&dyn Fn(&Tiling) -> bool; 6] = [
        &|other| !is_alike(other),
        &|other| is_alike(other) && cells(other) < cells(&best),
        &|other| is_alike(other) && cells(other) > cells(&best),
        &|other| is_alike(other) && (threads(other) >= 2 * threads(&best) || 2 * threads(other) <= threads(&best)),
        &|other| other.steps * 2 >= best.steps * 3,
        &|other| other.steps * 3 <= best.steps * 2,
    ];
    let mut picked: Vec<usize> = kinds.iter().filter_map(|differs| all.iter().position(|it| differs(&it.1))).collect();
    picked.retain(|&position| all[position].0 < 2.0 * least);
    picked.sort_unstable();
    picked.dedup();
    let mut ranked: Vec<_> = [0].iter().chain(&picked).map(|&position| Some(all[position].1)).collect();
    // Estimates are not so poor that nests which seem four times slower could win.
    if untiled < 4.0 * least {
        ranked.insert(if least * MARGIN < untiled { ranked.len() } else { 0 }, None);
    }
    ranked
}

/// Every tiling that fits the device, and its time.
fn estimated(cx: &Context, model: &Model, stencil: &Stencil, trips: i64) -> Vec<(f64, Tiling)> {
    let mut steps = STEPS.map(|steps| steps.min((trips / 2).max(1))).to_vec();
    steps.dedup();
    let halos = stencil.halos(steps[steps.len() - 1] as usize);
    // Blocks that stay take any number of steps with the same code.
    let mut kinds = vec![(None, 1, &steps[..])];
    if let Some(axis) = (0..2).find(|&axis| stencil.extents[axis] > 1) {
        let few = steps.chunks(1).filter(|steps| steps[0] <= MAX_STREAMED_STEPS);
        kinds.extend(few.map(|steps| (Some(axis), steps[0], steps)));
    }
    let mut tilings = Vec::new();
    for (stream, unrolled, steps) in kinds {
        let (code, mut groups) = (stencil.repeated(unrolled), boxes(stencil, stream, &THREADS));
        groups.retain(|group| {
            let threads = group.iter().product::<i64>();
            threads % 32 == 0 && threads <= cx.target.max_group_size.into() && group[2] >= stencil.extents[2].min(8)
        });
        for block in boxes(stencil, stream, &SIDES).into_iter().map(|size| Block::new(stencil, size, stream)) {
            let Some(needs) = model.needs(&code, block) else { continue };
            for (threads, resident) in groups.iter().filter_map(|&it| Some((it, model.resident(&needs, it)?))) {
                let tiling = |&steps: &i64| Tiling::new(stencil, block, threads, steps, &halos[steps as usize - 1]);
                for whole in steps.iter().map_while(tiling) {
                    let (units, tiles) = (i64::from(cx.target.compute_units), whole.tiles.iter().product::<i64>());
                    let queues = if stream.is_some() { &[1, resident, 2 * resident, 4 * resident][..] } else { &[1] };
                    let cuts = queues.iter().map(|queued| whole.in_parts(queued * units / tiles));
                    let cuts =
                        cuts.filter(|tiling| tiling.cells() <= MAX_REPEATS * stencil.extents.iter().product::<i64>());
                    tilings.extend(cuts.map(|tiling| (model.tiled(&needs, &tiling, resident), tiling)));
                }
            }
        }
    }
    tilings
}

/// The boxes with sides of these `lengths` that are not far larger than the grid, and are flat along a `stream`.
fn boxes(stencil: &Stencil, stream: Option<usize>, lengths: &[i64]) -> Vec<Point> {
    let fitting = [0, 1, 2].map(|axis| {
        let extent = if stream == Some(axis) { 1 } else { stencil.extents[axis] };
        lengths.partition_point(|&length| length < 2 * extent) as i64
    });
    Cuboid::of(fitting).points().map(|choice| choice.map(|position| lengths[position as usize])).collect()
}
