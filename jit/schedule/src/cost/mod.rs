//! Estimates the time of a nest under a schedule.
//!
//! A kernel takes as long as the slowest of three things: moving its bytes, issuing its operations on the compute units
//! that have work, and one thread's own way through its chains of operations and its waits for memory. The estimate is
//! good to a small factor, which is enough to tell kinds of schedule apart. Timing does the rest.

use crate::steps::{Fuse, Schedule, Stage, Step, Tile, tensorize};
use crate::{Estimate, Kernel, Limit};
use rustc_hash::FxHashSet;
use updraft_analysis::{Axis, Context, Profile, Touch};
use updraft_ir::{Builtin, DeviceKind, Effect, End, If, Op, Region, STRIP_BYTES, Stmt, Target, Type};

/// How much sooner a load arrives if many threads want the same.
const CACHE_GAIN: f64 = 16.0;
/// The most loads that a thread has under way.
const LOADS_IN_FLIGHT: f64 = 64.0;

/// From this time on, the gap before a launch is nothing beside it.
const LONG_MICROS: f64 = 100.0;
/// The same for a kernel of which only a few groups fit on a compute unit, so that one more there costs much.
const LONG_TILES_MICROS: f64 = 30.0;
/// The same for a kernel that memory limits, if all of its groups run at once.
const LONG_WAVE_MICROS: f64 = 80.0;

/// What the steps of a schedule mean for its time.
#[derive(Default)]
struct Shape {
    /// The points of a block and the blocks of a tile, along `x` and `y`, and the layers of a tile.
    block: [f64; 2],
    tile: [f64; 3],
    /// The threads of a block.
    team: f64,
    /// Whether neighbouring threads take neighbouring iterations of the inner loops, rather than neighbouring blocks.
    along_loops: bool,
    /// The iterations of a point whose loads are under way together.
    in_flight: f64,
    is_cached: bool,
    stage: Option<Stage>,
    broadcasts: bool,
    is_coalesced: bool,
    is_fused: bool,
    is_transposed: bool,
    has_planes: bool,
    /// The subgroups' share of lanes that work on what is carried in order, if threads share loops.
    owners: Option<f64>,
    on_tensor_cores: bool,
    /// Whether they take cached floats or doubles, at about twice the rate of plain operations.
    has_fragments: bool,
}

impl Shape {
    fn of(cx: &Context, profile: &Profile, schedule: &Schedule) -> Shape {
        let mut shape = Shape { block: [1.0; 2], tile: [1.0; 3], team: 1.0, in_flight: 1.0, ..Shape::default() };
        for step in &schedule.0 {
            let blocks: f64 = shape.tile.iter().product();
            let owners = Some((blocks / f64::from(cx.target.subgroup_size)).min(1.0));
            match *step {
                Step::Fuse(_) => shape.is_fused = true,
                Step::Transpose(_) => shape.is_transposed = true,
                Step::Deinterleave(_) => shape.has_planes = true,
                Step::Coarsen(coarsen) => shape.block = coarsen.extents().map(f64::from),
                Step::Tile(tile) => shape.tile = tile.group.map(f64::from),
                Step::Cache(cache) => {
                    (shape.is_cached, shape.in_flight, shape.has_fragments) = (true, cache.depth.into(), cache.tensor)
                }
                Step::Broadcast(all) => (shape.broadcasts, shape.in_flight) = (true, all.unroll.into()),
                Step::Cooperate(team) => {
                    (shape.team, shape.in_flight) = (team.members.into(), team.strip().into());
                    (shape.along_loops, shape.owners) = (!team.across, owners.filter(|_| !team.reorder));
                }
                Step::Balance(all) => {
                    (shape.team, shape.in_flight) = (f64::from(all.threads) / blocks, f64::INFINITY);
                    (shape.along_loops, shape.owners) = (true, owners);
                }
                Step::Flatten(all) => {
                    // All the device's threads share the entries, however few the rows.
                    let threads = f64::from(cx.target.compute_units * cx.target.speeds.resident_threads);
                    (shape.team, shape.along_loops) = ((threads / profile.points() as f64).max(1.0), true);
                    (shape.tile[0], shape.in_flight) = (blocks / shape.team, f64::from(2 * all.repeat) * shape.team);
                }
                Step::Stage(stage) => shape.stage = Some(stage),
                Step::Lockstep(lanes) => {
                    (shape.team, shape.along_loops) = (updraft_ir::LANES.into(), true);
                    shape.in_flight = shape.team * f64::from(lanes.repeat);
                }
                Step::Tensorize(_) => {
                    shape.in_flight = STRIP_BYTES.into();
                    (shape.team, shape.is_cached, shape.on_tensor_cores) =
                        (tensorize::lanes(cx.target).into(), true, true);
                }
                Step::Unroll(unroll) => shape.in_flight *= f64::from(unroll.factor),
                Step::SkipCycles(skip) => shape.in_flight *= f64::from(skip.0.factor),
                Step::Coalesce(_) => shape.is_coalesced = true,
                Step::Predicate(_)
                | Step::WriteCombine(_)
                | Step::Filter(_)
                | Step::Throttle(_)
                | Step::Occupancy(_)
                | Step::Peel(_)
                | Step::Bind(_)
                | Step::Pipeline(_)
                | Step::Privatise(_) => {}
            }
        }
        shape
    }

    /// How often a point makes an access, given that its block shares those that do not vary in it.
    fn accesses(&self, profile: &Profile, touch: &Touch) -> f64 {
        let sharers = |side: usize| if profile.stride(touch, side) == 0 { self.block[side] } else { 1.0 };
        let is_wide = self.is_transposed && profile.stride(touch, 0) == 0 && profile.stride(touch, 1) != 0;
        touch.count / (sharers(0) * sharers(1)) / if is_wide { self.block[1].min(4.0) } else { 1.0 }
    }

    /// The elements between the accesses of neighbouring threads.
    fn stride(&self, profile: &Profile, touch: &Touch) -> f64 {
        let in_loop = touch.walk() != 0;
        match touch {
            _ if in_loop && (self.is_cached || self.has_planes) || touch.is_store && self.is_coalesced => 1.0,
            _ if in_loop && self.along_loops => touch.walk() as f64,
            _ if self.is_fused => touch.strides[touch.strides.len() - 1].abs() as f64,
            _ => profile.stride(touch, 0).abs() as f64,
        }
    }
}

/// The time of `nest`, whose `profile` this is, under a `schedule`.
pub(crate) fn estimate(cx: &mut Context, profile: &Profile, schedule: &Schedule) -> Estimate {
    let (shape, target, work) = (Shape::of(cx, profile, schedule), cx.target, &profile.work);
    let (speeds, points, lanes) = (target.speeds, profile.points() as f64, f64::from(target.subgroup_size));
    let [width, height] = [0, 1].map(|side| shape.block[side] * shape.tile[side]);
    let [columns, rows] = if shape.is_fused { [points, 1.0] } else { [0, 1].map(|side| profile.extent(side) as f64) };
    let groups = (columns / width).ceil() * (rows / height).ceil() * (points / columns / rows / shape.tile[2]).ceil();
    let (group_size, block) = (shape.team * shape.tile.iter().product::<f64>(), shape.block[0] * shape.block[1]);
    // The busiest compute unit decides, and lanes that a group leaves empty are lost.
    let groups_per_unit = (groups / f64::from(target.compute_units)).ceil();
    let points_per_unit = groups_per_unit * width * height * shape.tile[2] * (lanes / group_size).max(1.0);

    let (mut accesses, mut lines, mut waits) = (0.0, 0.0, 0.0_f64);
    // A thread's registers hold only so many loads.
    let in_flight = shape.in_flight.min(shape.team * (LOADS_IN_FLIGHT / profile.touches.len() as f64).max(1.0));
    let mut chunks = FxHashSet::default();
    for touch in &profile.touches {
        let bytes = cx.element_bytes(touch.buffer);
        if !chunks.insert((touch.buffer, touch.is_store, touch.index.div_euclid((16 / bytes).into()))) {
            // Neighbouring elements make one wide access.
            continue;
        }
        let count = shape.accesses(profile, touch);
        accesses += count;
        if let Some(length) = shape.stage.and_then(|stage| stage.seems_to_copy(cx, profile, touch.buffer)) {
            lines += length + count / lanes;
            continue;
        }
        lines += count
            * (shape.stride(profile, touch) * f64::from(bytes) / f64::from(Target::LINE_BYTES)).clamp(1.0 / lanes, 1.0);
        let rounds = (touch.count / in_flight).max(1.0);
        waits = waits.max(match touch.strides.iter().all(|&stride| stride == 0) {
            true if shape.broadcasts => 1.0,
            false if !shape.is_cached && touch.walk() != 0 => rounds,
            _ => 1.0 + rounds / CACHE_GAIN,
        });
    }
    // Terms that are added in order pass through local memory, to owners that may leave most of their lanes idle.
    let passing = shape.owners.map_or(0.0, |share| work.ordered * (2.0 + 1.0 / share));
    let (mut operations, mut chain) = (work.operations + accesses + passing, work.chain);
    if shape.on_tensor_cores {
        (operations, chain) =
            (profile.trips as f64 * f64::from(speeds.operations) / f64::from(speeds.matrix_operations), 0.0);
    } else if shape.has_fragments {
        (operations, chain) = (work.operations / 2.0, 0.0);
    } else if shape.is_cached {
        operations -= (0..2).map(|side| work.shared_along[side] * (1.0 - 1.0 / shape.block[side])).sum::<f64>();
    } else if shape.team > 1.0 {
        chain = chain / shape.team + shape.owners.map_or(0.0, |_| work.ordered_chain);
    }
    let alone = (operations * block / shape.team * 4.0 / f64::from(speeds.thread_quarters))
        .max(chain * f64::from(speeds.latency));
    // A team evens out what its members take.
    let alone = alone * (1.0 + (profile.skew - 1.0) / shape.team.sqrt());
    let at_once = speeds.groups_at_once(group_size);
    let latency = (groups_per_unit / at_once).max(1.0) * (alone + waits * f64::from(speeds.memory_latency));

    let clock = f64::from(speeds.clock_mhz);
    let is_scalar = target.kind == DeviceKind::Cpu && group_size == 1.0;
    let rate = if is_scalar { lanes * f64::from(speeds.thread_quarters) / 4.0 } else { speeds.operations.into() };
    let launch = f64::from(speeds.launch_nanos) / 1e3;
    let times = [
        (Limit::Launch, launch),
        (Limit::Latency, latency / clock),
        (Limit::Scatter, if target.kind == DeviceKind::Gpu { points_per_unit * lines / clock } else { 0.0 }),
        (Limit::Arithmetic, points_per_unit * operations / rate / clock),
        (Limit::Memory, bytes_moved(cx, profile, &shape) / (f64::from(speeds.bandwidth) * 1e3)),
    ];
    // The limits overlap, though not perfectly.
    let micros = launch + times[1..].iter().map(|time| time.1.powi(3)).sum::<f64>().cbrt();
    let (limit, _) = times.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).expect("there are limits");
    Estimate { micros, threads: groups * group_size, limit }
}

/// Each array is read and written at most once, except that stores far apart each move a whole sector.
fn bytes_moved(cx: &mut Context, profile: &Profile, shape: &Shape) -> f64 {
    let mut streams: Vec<_> = profile.touches.iter().map(|touch| (touch.buffer, touch.is_store)).collect();
    streams.sort_unstable();
    streams.dedup();
    let bytes = |(buffer, is_store)| {
        let (data, points) = (cx.function.buffers[buffer].clone(), profile.points() as f64);
        let (size, length) = (f64::from(data.element.bytes()), data.length.and_then(|length| cx.peek(length)));
        let own = profile.touches.iter().filter(|touch| (touch.buffer, touch.is_store) == (buffer, is_store));
        let spread = own
            .clone()
            .map(|touch| shape.stride(profile, touch))
            .fold(1.0, f64::max)
            .min(f64::from(Target::SECTOR_BYTES) / size);
        let elements = (points * own.map(|touch| touch.count).sum::<f64>()).min(length.unwrap_or(i64::MAX) as f64);
        elements * size * if is_store { spread.sqrt() } else { 1.0 }
    };
    streams.into_iter().map(bytes).sum()
}

impl Kernel {
    /// See [`Function::is_long`](updraft_ir::Function::is_long).
    pub fn is_long(&self) -> bool {
        let least = if self.resident_groups.is_some() { LONG_TILES_MICROS } else { LONG_MICROS };
        self.estimate.is_some_and(|it| match it.limit {
            Limit::Memory => self.is_one_wave && it.micros >= LONG_WAVE_MICROS,
            _ => it.micros >= least,
        })
    }

    /// The time of one launch. A kernel that no schedule made is taken as a nest with a point for each thread.
    pub fn estimate(&self, cx: &mut Context) -> Estimate {
        if let Some(estimate) = self.present_estimate.or(self.estimate) {
            return estimate;
        }
        let (mut axes, mut ids, guards) = (Vec::new(), Vec::new(), cx.assume.mark());
        let groups = (0..3).rev().map(|side| (Builtin::GroupId(side), self.groups[usize::from(side)]));
        let threads = [2, 1, 0].map(|side| (Builtin::LocalId(side), cx.int(self.group_size[usize::from(side)])));
        for (id, end) in groups.chain(threads) {
            let is_used = cx.as_int(end) != Some(1) || id == Builtin::LocalId(0);
            let axis = Axis { index: if is_used { cx.var(Type::I32) } else { cx.int(0) }, start: cx.int(0), end };
            ids.push((cx.builtin(id), axis.index));
            axes.extend(is_used.then_some(axis));
        }
        let mut body = cx.copy(&self.body, &ids);
        drop_slow_paths(&mut body);
        let profile = Profile::of(cx, &axes, &body, false);
        cx.assume.retract(guards);
        estimate(cx, &profile, &Schedule::default().with(Fuse).with(Tile::of([self.group_size.iter().product(), 1])))
    }
}

/// Empties each arm that searches or meets other threads for results which the other arm has at hand. It is there for
/// rare cases, such as a tile whose summary does not hold.
fn drop_slow_paths(body: &mut Region) {
    let is_slow = |stmt: &Stmt| matches!(stmt, Stmt::Loop(_) | Stmt::Op(Op { effect: Effect::Barrier, .. }));
    body.walk_mut(&mut |stmt| {
        if let Stmt::If(If { arms, results, .. }) = stmt
            && let Some(quick) = arms.iter().position(|arm| arm.stmts.is_empty() && !results.is_empty())
            && matches!(arms[quick].end, End::Yield(_))
            && arms[1 - quick].stmts.iter().any(is_slow)
        {
            arms[1 - quick] = arms[quick].clone();
        }
    });
}
