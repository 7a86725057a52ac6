//! The cost model: ranks the schedules that suit a nest on a device.
//!
//! It asks what limits the nest: bytes moved, operands that could be shared, accesses that do not coalesce, or too few
//! points to fill the device. The first schedule answers that; the others are near misses that are worth timing.

mod cooperative;
mod cpu;

use crate::cost::profile::{Profile, Touch, is_near};
use crate::nest::Nest;
use crate::peephole::appends::holds_reservation;
use crate::plan::{Schedule, Streaming, Tiling};
use crate::steps::balance::SparseRows;
use crate::steps::bind::has_private_array;
use crate::steps::cache;
use crate::steps::cache::broadcast;
use crate::steps::cycles;
use crate::steps::peel::Interior;
use crate::steps::privatise::Privatised;
use crate::steps::tensorize;
use updraft_analysis::{Context, used_values};
use updraft_ir::{DeviceKind, Target};

const MAX_CANDIDATES: usize = 8;
/// The values that one thread's code may compute, which bounds compile time and the instruction cache.
const CODE_BUDGET: u32 = 6400;
/// The threads that a GPU's compute unit needs to hide latency.
const BUSY_THREADS: i64 = 512;
/// The fewest trips of an inner loop that are worth sharing among threads.
const LONG_LOOP: i64 = 16;
/// With fewer points than this to a compute unit, staged tiles leave most units idle.
const FEW_TO_STAGE: i64 = 48;
/// A point that computes this many values takes all the registers that a thread can have.
const HEAVY_POINT: u32 = 1500;
/// Below this many values, a point costs little beside its memory accesses.
const LIGHT_POINT: u32 = 64;

/// The greatest power of two in `1..=most` that does not exceed `n`.
fn floor(n: i64, most: u32) -> u32 {
    1 << n.clamp(1, most.max(1).into()).ilog2()
}

/// The least power of two in `1..=most` that covers `n`, or else `most`.
fn ceiling(n: i64, most: u32) -> u32 {
    (n.clamp(1, most.into()) as u32).next_power_of_two()
}

/// The schedules to consider, best first. All give the same bits.
pub(crate) fn rank(cx: &mut Context, nest: &Nest, profile: &Profile, privatised: &Privatised) -> Vec<Schedule> {
    let target = cx.target;
    let busy = i64::from(target.compute_units) * if target.kind == DeviceKind::Gpu { BUSY_THREADS } else { 256 };
    let affordable = if has_private_array(cx, nest) { 1 } else { floor((CODE_BUDGET / profile.size).into(), 64) };
    let mark = cx.assume.mark();
    let model = Model {
        target,
        profile,
        affordable,
        jam: floor(profile.points() / busy, affordable),
        border: Interior::find(cx, nest).has_border(),
        width: vector_width(cx, profile, |touch| profile.stride(touch, 0), profile.tiled[0]),
    };
    let mut ranked: Vec<Schedule> = Vec::new();
    if !privatised.is_empty() {
        ranked.extend(model.reducing(privatised).into_iter().map(Schedule::Tile));
    } else if let Some(plans) = tensorize::rank(cx, nest, profile) {
        ranked.extend(plans.into_iter().map(Schedule::Tensor));
    } else if target.kind == DeviceKind::Cpu {
        ranked.extend(model.on_cpu(cx, nest));
    } else if profile.trips == 0 && profile.size < HEAVY_POINT && nest.body.stmts.iter().any(holds_reservation) {
        ranked.extend(model.appending().into_iter().map(Schedule::Tile));
    } else if profile.trips == 0 {
        ranked.extend(model.gathering(cx).into_iter().chain(model.streaming()).map(Schedule::Tile));
    } else {
        ranked.extend(model.staged(cx, nest).into_iter().map(Schedule::Tile));
        let (spread, is_needed) = model.spread(cx, nest, profile.points() < busy / 2);
        let (spread, looping) = (
            spread.into_iter().map(Schedule::Spread),
            model
                .looping(broadcast::find(cx, nest).is_some(), cycles::may_occur(cx, &nest.body))
                .into_iter()
                .map(Schedule::Tile),
        );
        if is_needed && (ranked.is_empty() || profile.points() < FEW_TO_STAGE * i64::from(target.compute_units)) {
            ranked = spread.take(6).chain(ranked).chain(looping).collect()
        } else {
            ranked.extend(looping.take(6).chain(spread))
        }
        ranked.splice(..0, model.sparse(cx, nest).into_iter().map(Schedule::Stream));
    }
    cx.assume.retract(mark);
    let reorders = |schedule: &Schedule| matches!(schedule, Schedule::Spread(plan) if plan.reorder);
    let only_one = privatised.order_matters() || reorders(&ranked[0]);
    let mut distinct = vec![ranked[0]];
    for schedule in ranked {
        distinct.extend((!only_one && !distinct.contains(&schedule) && !reorders(&schedule)).then_some(schedule));
    }
    distinct.truncate(MAX_CANDIDATES);
    distinct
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

struct Model<'a> {
    target: &'a Target,
    profile: &'a Profile,
    /// The most points a thread may take for the size of its code, and also leaving enough threads.
    affordable: u32,
    jam: u32,
    border: bool,
    /// The points along `x` whose accesses pack.
    width: u32,
}

impl Model<'_> {
    /// A tiling whose group has about `threads`, with `across` of them along `x` if the extents allow.
    fn tiling(&self, threads: u32, across: u32, pack: [u32; 2], repeat: [u32; 2]) -> Tiling {
        let (mut pack, mut repeat) = (pack, repeat);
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
        Tiling { pack, repeat, interior: self.border, ..Tiling::plain([width, height]) }
    }

    /// `points` along `x`: in packs as far as they are aligned, and otherwise a group's width apart.
    fn along_x(&self, points: u32) -> (u32, u32) {
        let pack = self.width.min(points);
        (pack, points / pack)
    }

    /// For a GPU and no inner loop.
    fn streaming(&self) -> Vec<Tiling> {
        let profile = self.profile;
        let wide = self.jam.min(self.width.max(4));
        let (pack, repeat) = self.along_x(wide);
        let tall = |rows: u32| rows.min(self.jam / wide);
        let crossed = profile.share(|touch| is_near(profile.stride(touch, 1)) && profile.stride(touch, 0).abs() > 4);
        let mut ranked = Vec::new();
        if profile.size >= HEAVY_POINT {
            // Small groups waste the fewest registers, and squarish ones share the most neighbours.
            // A second copy for the interior would save a few selections and split subgroups.
            let shapes = [(128, 0), (128, 4), (64, 0), (128, 3), (256, 2), (64, 10), (256, 0)];
            let single =
                |(threads, resident)| Tiling { interior: false, resident, ..self.tiling(threads, 32, [1, 1], [1, 1]) };
            return shapes.map(single).into();
        } else if crossed > 0.0 {
            // Square blocks keep whole memory sectors in use in both directions.
            let rows = tall(4);
            ranked.extend(
                if pack > 1 { [4, 8] } else { [8, 4] }
                    .map(|across| self.tiling(256, across, [pack, rows], [repeat, 1])),
            );
            ranked.push(self.tiling(256, 8, [1, 1], [wide, rows]));
        } else if profile.reuse(1) > 0.2 {
            let rows = if profile.touches.len() > 16 { [4, 8, 2] } else { [2, 1, 4] };
            // Overlapping windows pay for adjacent points even where they cannot be packed.
            let (pack, repeat) = if profile.reuse(0) > 0.6 { (wide, 1) } else { (pack, repeat) };
            ranked.extend(rows.map(|rows| self.tiling(128, 32, [pack, tall(rows)], [repeat, 1])));
            ranked.push(Tiling { interior: false, ..ranked[0] });
            ranked.push(Tiling { interior: false, ..self.tiling(128, 32, [1, self.jam.min(2 * rows[0])], [1, 1]) });
            ranked.push(self.tiling(256, 256, [pack, tall(rows[0])], [repeat, 1]));
        }
        ranked.push(self.tiling(128, 128, [pack, 1], [repeat, 1]));
        ranked.push(self.tiling(128, 128, [pack.div_ceil(2), 1], [repeat.div_ceil(2), 1]));
        ranked.push(Tiling { interior: false, ..self.tiling(256, 32, [1, 1], [1, 1]) });
        ranked
    }

    /// For a GPU and points that each fill the gap to the next with fields that one access cannot store.
    fn gathering(&self, cx: &Context) -> Vec<Tiling> {
        let stores = || self.profile.touches.iter().filter(|touch| touch.is_store);
        let record_bytes = |touch: &Touch| {
            let fields = stores().filter(|other| other.buffer == touch.buffer).count() as u32;
            let bytes = fields * cx.function.buffers[touch.buffer].element.bytes();
            (self.profile.stride(touch, 0) == fields.into() && 16 % bytes != 0).then_some(bytes)
        };
        let Some(bytes) = stores().filter_map(record_bytes).max().filter(|_| self.jam > 1) else { return Vec::new() };
        let threads = floor((self.target.modest_local_memory() / 4 / bytes).into(), 256).max(32);
        let pack = floor((48 / bytes).into(), self.jam.min(self.width));
        let shapes = [(32, pack, 1), (threads, pack, 1), (32, (2 * pack).min(self.jam), 2)];
        let tiling = |(across, pack, fewer): (u32, u32, u32)| Tiling {
            gather: true,
            ..self.tiling((threads / fewer).max(32), across, [pack, 1], [1, 1])
        };
        shapes.map(tiling).into()
    }

    /// For a GPU and a nest that appends to a list. Each group makes one atomic and waits for it, so groups take many
    /// points, but not so many to a thread that too few threads are left to work meanwhile.
    fn appending(&self) -> Vec<Tiling> {
        let usual = if self.profile.size < LIGHT_POINT { 8 } else { 2 };
        let shapes = [(256, usual), (256, usual / 2), (512, usual), (128, usual), (256, usual * 2), (512, usual / 2)];
        let tiling = |(threads, points): (u32, u32)| {
            let (pack, repeat) = self.along_x(points.min(self.jam));
            // The smallest group is left all the registers it wants, in case the others spill.
            let resident = if threads > 128 { 1024 / threads } else { 0 };
            Tiling { interior: false, resident, ..self.tiling(threads, threads, [pack, 1], [repeat, 1]) }
        };
        shapes.map(tiling).into()
    }

    /// For a nest that ends in a reduction or a histogram.
    fn reducing(&self, privatised: &Privatised) -> Vec<Tiling> {
        let points =
            if self.profile.trips > 0 { 1 } else { self.affordable.min(if self.profile.size < 64 { 16 } else { 4 }) };
        let tilings = match self.target.kind {
            DeviceKind::Cpu if privatised.has_bins() => {
                [8, 4].map(|pack| self.tiling(1, 1, [points.min(pack), 1], [1, 1])).into()
            }
            DeviceKind::Cpu => vec![self.tiling(self.target.subgroup_size, 64, [1, 1], [points.min(8), 1])],
            DeviceKind::Gpu => {
                // Which thread takes which point must not depend on alignment, or the bits would.
                let pack = points.min(if privatised.order_matters() { 4 } else { self.width });
                let threads: &[u32] = if privatised.has_bins() { &[512, 1024, 256] } else { &[256, 512] };
                threads.iter().map(|&threads| self.tiling(threads, 128, [pack, 1], [points / pack, 1])).collect()
            }
        };
        tilings.into_iter().map(|tiling| Tiling { interior: false, unroll: 4, ..tiling }).collect()
    }

    /// For a GPU and sparse rows. A group's rows about fill a strip, if that leaves enough groups.
    fn sparse(&self, cx: &mut Context, nest: &Nest) -> Vec<Streaming> {
        let Some(rows) = SparseRows::find(cx, nest) else { return Vec::new() };
        let (points, units) = (self.profile.points(), i64::from(self.target.compute_units));
        let length = rows.entries(cx).map_or(self.profile.trips, |entries| entries / points).max(1);
        let plan = |(threads, repeat): (u32, u32)| {
            let (threads, repeat) = (threads.min(self.target.max_group_size), repeat.min(self.affordable));
            let rows = floor((i64::from(threads * repeat) / length).min(points / (2 * units)), threads);
            Streaming { rows, threads, repeat: ceiling(i64::from(rows) * length / i64::from(threads), repeat) }
        };
        [(256, 8), (128, 8), (256, 4)].map(plan).into()
    }

    /// For a GPU and a loop whose operands are shared along both axes.
    fn staged(&self, cx: &mut Context, nest: &Nest) -> Vec<Tiling> {
        let profile = self.profile;
        let &[x, y] = profile.tiled.as_slice() else { return Vec::new() };
        let found = cache::find(cx, nest, &nest.body, [nest.axes[x].index, nest.axes[y].index]);
        let Some((count, _)) = found.filter(|_| profile.trips >= LONG_LOOP && self.affordable > 1) else {
            return Vec::new();
        };
        let registers: u32 = count.params.iter().map(|&param| cx.ty(param).bits().div_ceil(32)).sum();
        let step_size = used_values(cx, &count.body)
            .iter()
            .filter(|&&value| cx.ty(value).is_float() && !cx[value].operands().is_empty())
            .count()
            .max(2) as u32;
        let shapes = [
            ([16, 16], [8, 8]),
            ([16, 8], [8, 8]),
            ([16, 16], [4, 8]),
            ([16, 8], [4, 8]),
            ([16, 16], [4, 4]),
            ([16, 8], [4, 4]),
            ([16, 8], [2, 2]),
        ];
        let tiling = |(group, points): ([u32; 2], [u32; 2])| {
            let (pack, block) = (points.map(|points| points.min(4)), points[0] * points[1]);
            let stage = floor((CODE_BUDGET / 2 / (block * step_size)).into(), 16).max(4);
            let resident = if block * registers <= 64 { 512 / (group[0] * group[1]) } else { 0 };
            Tiling {
                pack,
                repeat: [points[0] / pack[0], points[1] / pack[1]],
                stage,
                copy: self.target.async_copies,
                resident,
                ..Tiling::plain(group)
            }
        };
        let fits = |tiling: &Tiling| {
            tiling.points() * registers.max(1) <= self.target.registers.div_ceil(2)
                && tiling.points() * profile.size <= 2 * CODE_BUDGET
                && tiling.threads() <= self.target.max_group_size
                && (0..2).all(|side| i64::from(tiling.extent(side)) < 2 * profile.extent(side))
        };
        // A compute unit takes its tiles in turn, and small blocks spend more of their time on loads.
        let cost = |tiling: &Tiling| {
            let tiles: u64 =
                (0..2).map(|side| (profile.extent(side) as u64).div_ceil(tiling.extent(side).into())).product();
            let tiles = tiles * (profile.points() / profile.extent(0) / profile.extent(1)).max(1) as u64;
            let threads = tiles.div_ceil(self.target.compute_units.into()) * u64::from(tiling.threads());
            let loads: u32 = (0..2).map(|side| tiling.pack[side] * tiling.repeat[side]).sum();
            threads.max(256) * u64::from(tiling.points() * step_size + 2 * loads)
        };
        let mut ranked: Vec<Tiling> = shapes.into_iter().map(tiling).filter(fits).collect();
        ranked.sort_by_key(cost);
        ranked.truncate(4);
        let shallower =
            ranked.iter().take(2).map(|&tiling| Tiling { stage: (tiling.stage / 2).max(4), copy: false, ..tiling });
        ranked.extend(shallower.collect::<Vec<_>>());
        ranked
    }

    /// For a GPU and inner loops that each thread runs by itself. They may have operands to `broadcast`, or `cycle`.
    fn looping(&self, broadcast: bool, cycle: bool) -> Vec<Tiling> {
        let profile = self.profile;
        let threads = if profile.points() < i64::from(self.target.compute_units) * 1024 { 128 } else { 256 };
        // With no memory to stream, a compact subgroup has the most alike points, and so diverges least.
        let across = if profile.touches.iter().all(|touch| touch.count < 2.0) { 8 } else { 32 };
        let tiling = |pack, repeat, unroll| Tiling { unroll, ..self.tiling(threads, across, pack, repeat) };
        let mut ranked = Vec::new();
        if cycle {
            ranked.extend([8, 4].map(|unroll| Tiling { cycle, ..tiling([1, 1], [1, 1], unroll) }));
        } else if profile.reuse(1) > 0.2 {
            let mut shapes = [[4, 8], [8, 4], [16, 2], [2, 16]];
            shapes.sort_by(|&a, &b| profile.loads_per_point(a).total_cmp(&profile.loads_per_point(b)));
            let [best, second, ..] = shapes;
            let unroll = if profile.size > 32 { 1 } else { 4 };
            for [columns, rows] in [best, second, [best[0].min(8), best[1].min(4)]] {
                let rows = self.jam.min(rows);
                let columns = (self.jam / rows).min(columns);
                let adjacent = Tiling { unroll, ..self.tiling(128, 32, [columns, rows], [1, 1]) };
                let apart = Tiling { unroll, ..self.tiling(128, 32, [1, rows], [columns, 1]) };
                // Overlapping windows pay for adjacent points even where they cannot be packed.
                let is_packed = self.width >= columns.min(4);
                ranked.extend(if is_packed || profile.reuse(0) > 0.6 { Some(adjacent) } else { None });
                ranked.extend((!is_packed).then_some(apart));
            }
        } else if profile.reuse(0) > 0.2 {
            for (points, unroll) in [(4, 4), (8, 8), (2, 16)] {
                let points = self.jam.min(points).min(floor(512 / i64::from(profile.size), 8));
                let direct = tiling([points, 1], [1, 1], if self.jam == 1 { unroll.max(8) } else { unroll });
                // One group to a compute unit stages each strip once, and leaves no unit with more than its share.
                let share =
                    ceiling(profile.points() / i64::from(points * self.target.compute_units) + 1, 512).max(threads / 2);
                let staged =
                    Tiling { broadcast, unroll: direct.unroll, ..self.tiling(share, across, [points, 1], [1, 1]) };
                ranked.extend((broadcast && profile.trips >= 4 * i64::from(staged.threads())).then_some(staged));
                ranked.push(direct);
            }
        }
        let (pack, repeat) = self.along_x(self.affordable.min(if self.jam > 1 { 4 } else { 2 }));
        ranked.extend([8, 4, 16].map(|unroll| tiling([1, 1], [1, 1], unroll)));
        ranked.push(tiling([pack, 1], [repeat, 1], 4));
        ranked
    }
}
