//! The ways to share a nest's inner loops among the threads of a GPU.

use super::{BUSY_THREADS, CODE_BUDGET, LONG_LOOP, Model, ceiling, floor, vector_width};
use crate::context::Context;
use crate::schedule::keep;
use crate::schedule::nest::Nest;
use crate::schedule::plan::{Leaping, Spreading};
use crate::schedule::profile::is_near;
use crate::schedule::spread::{self, Carried};
use crate::schedule::tile::has_private_array;
use updraft_ir::FloatMode;

/// The latency of an operation, and what a compute unit gets from memory in a cycle.
const STEP_CYCLES: i64 = 7;
const BYTES_PER_CYCLE: f64 = 11.5;
/// The fewest terms for which leaps pay if they keep their sign, and whatever their signs.
const LONG_SUM: i64 = 1024;
const LONG_MIXED_SUM: i64 = 1 << 14;
/// How much faster a sum that leaps is.
const LEAP_GAIN: i64 = 4;

impl Model<'_> {
    /// For a GPU and inner loops that threads could share. Also tells whether one point to a thread would do badly.
    pub(super) fn spread(&self, cx: &mut Context, nest: &Nest, few_points: bool) -> (Vec<Spreading>, bool) {
        let profile = self.profile;
        let loops = match spread::loops(cx, &nest.body) {
            Ok(loops)
                if profile.trips >= LONG_LOOP
                    && !loops.is_empty()
                    && !has_private_array(cx, nest)
                    && nest.fits_one_counter(cx) =>
            {
                loops
            }
            Ok(_) => return (Vec::new(), false),
            Err(reason) => {
                cx.explain(nest.loc, format_args!("inner loops are not spread, because {reason}"));
                return (Vec::new(), false);
            }
        };
        let may_reorder = cx.options.floats == FloatMode::Fast;
        let mut terms = |reorder| {
            loops
                .iter()
                .map(|count| Carried::of(cx, count, reorder))
                .filter(|carried| !carried.ordered.is_empty())
                .map(|carried| carried.words.max(1) << u32::from(carried.is_seen))
                .sum::<u32>()
        };
        let reorder = may_reorder && terms(true) < terms(false);
        let terms = terms(reorder);
        let steps: u32 = loops.iter().map(|count| Carried::of(cx, count, reorder).steps).sum();
        let leaping = loops.iter().filter_map(|count| Carried::of(cx, count, reorder).leaps_from()).min();
        let leaping = leaping.filter(|_| profile.trips >= LONG_SUM && !reorder);
        let leap = match leaping {
            Some(_) if profile.trips >= LONG_MIXED_SUM => Leaping::Always,
            Some(Leaping::OneSigned) => Leaping::OneSigned,
            _ => Leaping::Never,
        };
        let last = nest.axes.len() - 1;
        let along_rows = profile.share(|touch| is_near(touch.loop_stride) && touch.strides[last].abs() > 4);
        let across = profile.share(|touch| is_near(touch.strides[last]) && touch.loop_stride.abs() > 4) > along_rows;
        let per_lane = floor((CODE_BUDGET / 4 / profile.size).into(), 16);
        let pack = if across {
            1
        } else {
            vector_width(cx, profile, |touch| touch.loop_stride, usize::MAX)
                .min(per_lane)
                .min(floor(profile.trips / 32, 16))
        };
        let units = i64::from(self.target.compute_units);
        let plan = |rows: u32, threads: u32, per_lane: u32| {
            let lanes = floor(profile.trips / i64::from(pack), threads.min(self.target.max_group_size) / rows);
            let room = if terms == 0 {
                per_lane
            } else {
                self.target.local_memory.min(48 * 1024) / (8 * terms * rows * lanes)
            };
            let repeat = floor(profile.trips / i64::from(lanes * pack), per_lane.min(room) / pack);
            // Left alone, a long computation takes so many registers that too few groups overlap their phases.
            let resident = if profile.size > 64 { 1024 / (rows * lanes).max(32) } else { 0 };
            Spreading { pack, repeat, across, reorder, resident, ..Spreading::plain(rows, lanes) }
        };
        let mut ranked = Vec::new();
        let kept = keep::find_rows(cx, nest, &nest.body).len() as u32;
        if kept > 0 && !across && self.keeping_pays(cx, terms, steps, leap) {
            let longest = ceiling(profile.trips, 1 << 20);
            for (rows, per_lane) in if terms > 0 { [(1, 32), (1, 64), (1, 16)] } else { [(1, 16), (1, 32), (1, 8)] } {
                let per_lane = floor((CODE_BUDGET / profile.size).into(), per_lane).min(longest / 8).max(pack);
                let lanes = longest / per_lane;
                let rows = (rows * 128 / lanes).clamp(1, 32);
                let fits = rows * lanes <= self.target.max_group_size
                    && 4 * terms * rows * longest <= self.target.modest_local_memory();
                ranked.extend(fits.then_some(Spreading {
                    pack,
                    repeat: per_lane / pack,
                    keep: true,
                    leap,
                    reorder,
                    ..Spreading::plain(rows, lanes)
                }));
            }
        }
        if let Some(&first) = ranked.first().filter(|_| leaping.is_some()) {
            let other = if leap == Leaping::Never { Leaping::Always } else { Leaping::Never };
            ranked.insert(1, Spreading { leap: other, ..first });
        }
        // With few rows, the time is that of one row's sum.
        let mut leapers = Vec::new();
        if leaping.is_some() && !across && profile.points() < 16 * units {
            leapers.extend([(256, 32), (128, 32), (512, 16)].map(|(lanes, run): (u32, u32)| {
                let run = floor((CODE_BUDGET / 2 / profile.size).into(), run).max(pack);
                let room = self.target.modest_local_memory() / (10 * terms * run);
                let lanes = ceiling(profile.trips / i64::from(run), floor(room.into(), lanes));
                let leap = if leap == Leaping::Never { Leaping::Always } else { leap };
                Spreading {
                    pack,
                    repeat: run / pack,
                    leap,
                    ..Spreading::plain(1, lanes.min(self.target.max_group_size))
                }
            }));
            if leap != Leaping::Never && profile.points() < 8 * units {
                ranked.append(&mut leapers);
            }
        }
        if terms > 0 || across {
            let shapes = [32, 16, 8, 4, 1]
                .into_iter()
                .flat_map(|rows| [(rows, 256, per_lane), (rows, 512, per_lane.div_ceil(2).max(pack))]);
            let mut plans: Vec<Spreading> =
                shapes.map(|(rows, threads, per_lane)| plan(rows, threads, per_lane)).collect();
            plans.sort_by(|a, b| self.spread_cost(a, terms).total_cmp(&self.spread_cost(b, terms)));
            plans.dedup();
            // Where no layout coalesces, neighbouring rows at least share the loads that do not depend on the row.
            let turned = (along_rows < 0.2).then(|| Spreading { across: !across, ..plan(32, 256, per_lane) });
            if steps > 2 && !loops.iter().any(|count| Carried::of(cx, count, reorder).is_seen) {
                // A long chain sets the pace, so its owners do nothing else, and no strip should wait for them.
                let per_unit = (profile.points() as u32).div_ceil(plans[0].rows * self.target.compute_units);
                let apart = |(threads, per_lane): (u32, u32)| Spreading {
                    apart: 1,
                    across: along_rows < 0.2,
                    resident: per_unit.min(1152 / (threads + self.target.subgroup_size)),
                    ..plan(plans[0].rows, threads, per_lane)
                };
                ranked.extend([(128, 2 * per_lane), (256, per_lane), (128, per_lane)].map(apart));
            }
            ranked.extend(
                plans
                    .iter()
                    .copied()
                    .take(2)
                    .chain(leapers.into_iter().take(1))
                    .chain(turned)
                    .chain(plans.iter().copied().skip(2).take(2)),
            );
        } else {
            let lanes = floor(units * 4 * BUSY_THREADS / profile.points(), 256).max(floor(profile.trips / 8, 32));
            ranked.extend(
                [lanes, (lanes * 4).min(256), (lanes / 4).max(2)].map(|lanes| plan(256 / lanes, 256, per_lane)),
            );
        }
        (ranked, along_rows > 0.2 || few_points)
    }

    /// Whether the few rows that fit on chip, each waiting for its chain of `steps`, beat reading every row again.
    fn keeping_pays(&self, cx: &Context, terms: u32, steps: u32, leap: Leaping) -> bool {
        let trips = self.profile.trips;
        let cycles = trips * i64::from(steps) * STEP_CYCLES / if leap == Leaping::Never { 1 } else { LEAP_GAIN };
        let resident =
            (i64::from(self.target.local_memory) * 2 / 3 / (4 * i64::from(terms.max(1)) * trips)).clamp(1, 64);
        let bytes = self
            .profile
            .touches
            .iter()
            .map(|touch| touch.count * f64::from(cx.function.buffers[touch.buffer].element.bytes()));
        (cycles / resident) as f64 * BYTES_PER_CYCLE < bytes.sum()
    }

    /// The time of a plan whose owners take `terms` 32-bit words a trip, as a multiple of the best possible.
    fn spread_cost(&self, plan: &Spreading, terms: u32) -> f64 {
        let threads = plan.rows * plan.lanes;
        let local_bytes = 8 * terms * plan.rows * plan.strip() + 2048;
        let by_threads = if plan.resident > 0 { plan.resident } else { 2048 / threads };
        let resident = f64::from(by_threads.min(self.target.local_memory / local_bytes).clamp(1, 32));
        let per_unit = (self.profile.points() as f64 / f64::from(plan.rows * self.target.compute_units)).max(1e-3);
        // The last wave of groups takes as long as a full one.
        let at_once = resident.min(per_unit.ceil());
        let waves = (per_unit / at_once).ceil() * at_once / per_unit;
        let starved = (2.0 * BUSY_THREADS as f64 / (at_once * f64::from(threads))).max(1.0).sqrt();
        // An owners' subgroup issues every step, however few rows it has.
        let idle_owners = 0.02 * f64::from(terms) * f64::from(self.target.subgroup_size) / f64::from(plan.rows);
        let run = if plan.across { plan.rows } else { plan.lanes * plan.pack };
        // A strip has a fixed cost, and a row's last is half empty.
        let strips =
            1.0 + 1.0 / f64::from(plan.pack * plan.repeat) + f64::from(plan.strip()) / (2 * self.profile.trips) as f64;
        waves * starved * strips * (1.0 + idle_owners) * (1.0 + 2.0 / f64::from(run))
    }
}
