//! Recipes: short generators of schedules.
//!
//! Each answers one thing that can limit a nest: bytes moved, operands that could be shared, accesses that do not
//! coalesce, or too few points to fill the device. It gives nothing for a nest that it does not suit, and otherwise its
//! favourite and then some near misses that are worth timing.

mod contraction;
mod convolution;
mod cooperative;
mod cpu;
mod irregular;
mod looping;
mod random;
mod reduction;
mod streaming;

pub(crate) use random::random;

use crate::nest::Nest;
use crate::steps::peel::Interior;
use crate::steps::privatise::Privatised;
use crate::steps::{Bind, Coarsen, Occupancy, Peel, Schedule, Step, Tile};
use updraft_analysis::{Context, Profile, Touch};
use updraft_ir::{DeviceKind, Stmt, Target};

type Recipe = fn(&Model, &mut Context) -> Vec<Schedule>;

/// The recipes for a GPU. The earlier wins if two are estimated about alike.
const FOR_GPUS: &[Recipe] = &[
    contraction::on_tensor_cores,
    cooperative::sparse_rows,
    cooperative::ragged_rows,
    contraction::cached,
    irregular::in_lockstep,
    irregular::staged,
    convolution::filters,
    convolution::over_records,
    irregular::filtered,
    looping::thread_for_each,
    irregular::perhaps_filtered,
    cooperative::teams,
    streaming::appending,
    streaming::interleaved,
    streaming::elementwise,
];
const FOR_CPUS: &[Recipe] = &[cpu::vectors];
/// Contended updates cost more than all else.
const FOR_REDUCTIONS: &[Recipe] = &[reduction::privatising, irregular::in_lockstep];

/// The values that one thread's code may compute, which bounds compile time and the instruction cache.
const CODE_BUDGET: u32 = 6400;
/// The fewest iterations of an inner loop that are worth sharing among threads.
const LONG_LOOP: i64 = 16;
/// The fewest threads in a group on a GPU, where there are points enough. Every GPU allows as many along `z`.
const SMALL_GROUP: u32 = 64;

/// The schedules of each recipe that suits the nest. At least one does.
pub(crate) fn propose(cx: &mut Context, nest: &Nest, profile: &Profile, privatised: &Privatised) -> Vec<Vec<Schedule>> {
    let (target, mark) = (cx.target, cx.assume.mark());
    let busy = i64::from(target.compute_units * target.speeds.busy_threads);
    let affordable = if nest.has_private_array(cx) { 1 } else { floor((CODE_BUDGET / profile.size).into(), 64) };
    // A row that starts at a loaded place has no known alignment.
    let is_placed = target.kind == DeviceKind::Cpu || cx.is_host(nest.axes[profile.tiled[0]].start);
    let model = Model {
        target,
        nest,
        profile,
        privatised,
        affordable,
        jam: floor(profile.points() / busy, affordable),
        border: Interior::find(cx, nest).has_border(),
        width: if is_placed {
            vector_width(cx, profile, |touch| profile.stride(touch, 0), profile.tiled[0])
        } else {
            1
        },
        start: cx.as_int(nest.axes[profile.tiled[0]].start).unwrap_or(0),
    };
    let recipes = match target.kind {
        _ if !privatised.is_empty() => FOR_REDUCTIONS,
        DeviceKind::Gpu => FOR_GPUS,
        DeviceKind::Cpu => FOR_CPUS,
    };
    let proposals = recipes.iter().map(|recipe| recipe(&model, cx)).filter(|schedules| !schedules.is_empty()).collect();
    cx.assume.retract(mark);
    proposals
}

/// The greatest power of two in `1..=most` that does not exceed `n`.
fn floor(n: i64, most: u32) -> u32 {
    1 << n.clamp(1, most.max(1).into()).ilog2()
}

/// The least power of two in `1..=most` that covers `n`, or else `most`.
fn ceiling(n: i64, most: u32) -> u32 {
    (n.clamp(1, most.into()) as u32).next_power_of_two()
}

/// The adjacent steps that fill 16 bytes of the narrowest array, or 1 if packs along `stride` would not be aligned.
fn vector_width(cx: &Context, profile: &Profile, stride: impl Fn(&Touch) -> i64, skipped_axis: usize) -> u32 {
    let width = |touch: &Touch| {
        let others = touch.strides.iter().enumerate().filter(|(axis, _)| *axis != skipped_axis);
        let alignment = others.map(|(_, stride)| stride.trailing_zeros()).min().unwrap_or(4).min(4);
        let per_step = if (1..16).contains(&stride(touch)) { stride(touch).trailing_zeros() } else { 4 };
        (cx.widest_access(touch.buffer).min(1 << alignment) >> per_step).max(1)
    };
    profile.touches.iter().map(width).max().unwrap_or(1)
}

/// What every recipe wants to know.
#[derive(Clone, Copy)]
struct Model<'a> {
    target: &'a Target,
    nest: &'a Nest,
    profile: &'a Profile,
    privatised: &'a Privatised,
    /// The most points a thread may take for the size of its code, and also leaving enough threads.
    affordable: u32,
    jam: u32,
    border: bool,
    /// The points along `x` whose accesses pack, and where that axis starts.
    width: u32,
    start: i64,
}

impl Model<'_> {
    /// Whether a point may repeat a counted loop until data ends that. The points of a block would take turns at it.
    fn repeats_loops(&self) -> bool {
        let is_counted = &mut |stmt: &Stmt| matches!(stmt, Stmt::For(_));
        self.nest.body.any(&mut |stmt| matches!(stmt, Stmt::Loop(repeat) if repeat.body.any(is_counted)))
    }

    /// A thread for each block, in groups of this shape.
    fn tiles(&self, group: [u32; 2], pack: [u32; 2], repeat: [u32; 2]) -> Schedule {
        let (block, tile) =
            (Coarsen { pack, repeat }, Tile { align: self.start % i64::from(pack[0]) != 0, ..Tile::of(group) });
        Schedule::default().with_if(block != Coarsen::default(), block).with(tile).with(Bind)
    }

    /// [`Model::tiles`] for groups of about `threads`, with `across` of them along `x` if the extents allow.
    fn flat(&self, threads: u32, across: u32, mut pack: [u32; 2], mut repeat: [u32; 2]) -> Schedule {
        for side in 0..2 {
            pack[side] = floor(self.profile.extent(side), pack[side]);
            repeat[side] = floor(self.profile.extent(side) / i64::from(pack[side] * across), repeat[side]);
        }
        let needed =
            |side: usize| (self.profile.extent(side) as u64).div_ceil((pack[side] * repeat[side]).into()) as i64;
        let threads = threads.min(floor(self.target.max_group_size.into(), 1024));
        let mut across = ceiling(needed(0), across.min(threads));
        // A narrower group wastes fewer threads past the end of a row.
        while across > self.target.subgroup_size / 2
            && (needed(0) as u64).next_multiple_of(across.into()) as i64 * 8 > needed(0) * 9
        {
            across /= 2;
        }
        let height = ceiling(needed(1), threads / across);
        let width = ceiling(needed(0), threads / height);
        self.tiles([width, height], pack, repeat)
    }

    /// [`Model::flat`] for threads that never meet. A small tile would leave most of a subgroup idle, so it gets layers.
    fn stacked(&self, threads: u32, across: u32, pack: [u32; 2], repeat: [u32; 2]) -> Schedule {
        let mut schedule = self.flat(threads, across, pack, repeat);
        for step in schedule.0.iter_mut().filter(|_| self.target.kind == DeviceKind::Gpu && self.nest.axes.len() > 2) {
            if let Step::Tile(Tile { group: [width, height, depth], .. }) = step {
                *depth = (SMALL_GROUP.min(self.target.max_group_size) / (*width * *height)).max(1);
            }
        }
        schedule
    }

    /// [`Model::stacked`], with code of its own for the interior.
    fn peeled(&self, threads: u32, across: u32, pack: [u32; 2], repeat: [u32; 2]) -> Schedule {
        self.stacked(threads, across, pack, repeat).with_if(self.border, Peel)
    }

    /// `points` along `x`: in packs as far as they are aligned, and otherwise a group's width apart.
    fn along_x(&self, points: u32) -> (u32, u32) {
        let pack = self.width.min(points);
        (pack, points / pack)
    }
}

impl Schedule {
    /// Asks for so many resident `groups`, unless that is zero.
    fn resident(self, groups: u32) -> Schedule {
        self.with_if(groups > 0, Occupancy { groups: groups.min(32) })
    }
}
