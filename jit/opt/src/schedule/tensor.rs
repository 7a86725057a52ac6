//! Tensor: computes a contraction of bytes or 16-bit floats on tensor cores, with the rest of the nest fused in.
//!
//! A subgroup keeps a block of sums in its registers. Strips of both factors are copied to local memory a few ahead,
//! and each step's fragments are loaded during the step before, across strips too, as in NVIDIA's CUTLASS.

use super::Kernel;
use super::contraction::Contraction;
use super::jam::{Point, jam};
use super::map::{self, Map};
use super::nest::Nest;
use super::operand::{self, Operand, STEPS};
use super::plan::TensorTiling;
use super::profile::Profile;
use crate::context::{Context, barrier};
use updraft_ir::{Builtin, CodeFormat, CompareOp, Effect, LANES, Region, Stmt, SubgroupOp, Value, ValueList};

/// The points along each axis that one load of fragments covers.
const BLOCK: u32 = 16;
/// The fewest points along each axis, and trips, that are worth a matrix operation.
const LEAST: i64 = 16;
/// The most values that a thread's copies of the rest of the nest may have together.
const CODE_BUDGET: u32 = 12_000;

/// The tilings for a nest that should run on tensor cores, best first. All add in the same order.
pub(super) fn rank(cx: &mut Context, nest: &Nest, profile: &Profile) -> Option<Vec<TensorTiling>> {
    if !matches!(cx.target.format, CodeFormat::Ptx { sm: 80.. }) || profile.trips < LEAST {
        return None;
    }
    let factors = Contraction::find(cx, nest, profile)?.factors;
    let [width, height] = factors.map(|factor| {
        let span = cx.span(factor.axis.start, factor.axis.end);
        cx.peek(span).unwrap_or(0)
    });
    if width.min(height) < LEAST {
        return None;
    }
    let shapes = [
        ([4, 2], [64, 64]),
        ([2, 4], [64, 64]),
        ([2, 2], [64, 64]),
        ([4, 2], [32, 64]),
        ([2, 2], [32, 32]),
        ([2, 2], [16, 16]),
    ];
    let plans = shapes.into_iter().filter_map(|(subgroups, block)| {
        let deepest = if subgroups == [2, 2] && block == [64, 64] || block == [32, 64] { 3 } else { 4 };
        let mut depths = (2..=deepest).rev().map(|stages| TensorTiling { subgroups, block, stages });
        let affordable = block == [16, 16] || block[0] * block[1] / LANES * profile.size <= CODE_BUDGET;
        depths.find(|plan| affordable && local_bytes(plan) <= cx.target.local_memory)
    });
    // A round of tiles takes the longer of their products and their copies, which weigh the same at 128 by 128.
    let cost = |plan: &TensorTiling| {
        let [across, down] = [0, 1].map(|side| u64::from(plan.extent(side)));
        let tiles = (width as u64).div_ceil(across) * (height as u64).div_ceil(down);
        let rounds =
            (tiles * (profile.points() / (width * height)).max(1) as u64).div_ceil(cx.target.compute_units.into());
        rounds * (across * down).max(72 * (across + down))
    };
    let mut ranked: Vec<TensorTiling> = plans.collect();
    ranked.sort_by_key(cost);
    ranked.truncate(4);
    (!ranked.is_empty()).then_some(ranked)
}

fn local_bytes(plan: &TensorTiling) -> u32 {
    plan.stages * (operand::strip_bytes(plan.extent(0)) + operand::strip_bytes(plan.extent(1)))
}

/// The kernel for the nest. Those that must run before it join `gathers`.
pub(super) fn contract(
    cx: &mut Context,
    nest: &Nest,
    profile: &Profile,
    plan: &TensorTiling,
    gathers: &mut Vec<Kernel>,
) -> Result<Kernel, &'static str> {
    let contraction =
        Contraction::find(cx, nest, profile).ok_or("it is no product of bytes, or with fast math of 16-bit floats")?;
    let threads = plan.subgroups[0] * plan.subgroups[1] * LANES;
    let even = |side| plan.block[side] >= BLOCK && plan.extent(side) * 8 >= threads && plan.extent(side) <= 8 * threads;
    if !(even(0) && even(1)) || plan.block[0] * plan.block[1] > 4096 {
        return Err("its tiles do not divide among the threads");
    }
    if threads > cx.target.max_group_size.min(512) || local_bytes(plan) > cx.target.local_memory {
        return Err("it is too large for the device");
    }
    let mut first = Vec::new();
    let [columns, rows] = [0, 1].map(|side| {
        Operand::new(cx, nest, &contraction, contraction.factors[side], [plan.extent(side), plan.stages], &mut first)
    });
    let operands = [columns?, rows?];
    gathers.append(&mut first);

    let spans = contraction.factors.map(|factor| cx.span(factor.axis.start, factor.axis.end));
    let tiles = [
        cx.div_ceil(spans[0], plan.extent(0)),
        cx.div_ceil(spans[1], plan.extent(1)),
        map::points(cx, &contraction.batch),
    ];
    let map = Map::new(cx, tiles, None);
    let (tile, thread) = (map.tile(cx), cx.builtin(Builtin::LocalId(0)));
    let (subgroup, lane) = cx.div_rem(thread, LANES);
    let (down, across) = cx.div_rem(subgroup, plan.subgroups[0]);
    let product = Product {
        first: [0, 1]
            .map(|side| cx.linear(&[(contraction.factors[side].axis.start, 1), (tile[side], plan.extent(side))], 0)),
        own: [cx.linear(&[(across, plan.block[0])], 0), cx.linear(&[(down, plan.block[1])], 0)],
        ragged: [0, 1].map(|side| {
            cx.options.generalise || !cx.assume.multiple(&cx.function.values, spans[side], plan.extent(side))
        }),
        batch: map::coordinates(cx, &contraction.batch, tile[2]),
        contraction,
        plan,
        operands,
        threads,
    };
    let mut stmts = Vec::new();
    let sums = product.accumulate(cx, &mut stmts);
    product.finish(cx, &mut stmts, lane, &sums);
    stmts.extend(map.direct.contains(&false).then(barrier));
    Ok(Kernel {
        body: Region::new(nest.prologue.iter().cloned().chain(map.wrap(cx, tile, stmts)).collect()),
        groups: map.groups,
        dimensions: nest.axes.len().min(3) as u8,
        resident_groups: Some(if plan.block[0] * plan.block[1] == 4096 { 1 } else { 2 }),
        ..Kernel::single_group(cx, Vec::new(), threads)
    })
}

/// One tile. Pairs are for the columns and then the rows.
struct Product<'a> {
    contraction: Contraction<'a>,
    plan: &'a TensorTiling,
    operands: [Operand; 2],
    threads: u32,
    /// The counters at the tile's first point, and the distances from there to the subgroup's.
    first: [Value; 2],
    own: [Value; 2],
    ragged: [bool; 2],
    batch: Vec<(Value, Value)>,
}

impl Product<'_> {
    fn fetch(&self, cx: &mut Context, strip: Value, stage: Value, strips: Value) -> Vec<Stmt> {
        let trip = cx.linear(&[(self.contraction.count.start, 1), (strip, operand::depth(&self.contraction))], 0);
        let wanted = cx.less(strip, strips);
        let copies = |side: usize| {
            self.operands[side].fetch(
                cx,
                self.threads,
                [self.first[side], trip],
                &self.batch,
                [stage, wanted],
                self.ragged[side],
            )
        };
        (0..2).flat_map(copies).collect()
    }

    /// Loads the fragments of a step: two words for every 8 columns, then four for every 16 rows.
    fn load(&self, cx: &mut Context, out: &mut Vec<Stmt>, stage: Value, step: u32) -> ValueList {
        let mut words = ValueList::new();
        for side in 0..2 {
            for offset in (0..self.plan.block[side]).step_by(BLOCK as usize) {
                let first = cx.linear(&[(self.own[side], 1)], offset);
                words.extend(self.operands[side].load(cx, out, [stage, first], step, side == 1));
            }
        }
        words
    }

    fn multiply(&self, cx: &mut Context, out: &mut Vec<Stmt>, words: &[Value], sums: &mut [Value]) {
        let (columns, rows) = words.split_at(self.plan.block[0] as usize / 4);
        let pairs = rows.chunks(4).flat_map(|a| columns.chunks(2).map(move |b| (a, b)));
        for ((a, b), sums) in pairs.zip(sums.chunks_mut(4)) {
            let results = cx.vars_like(sums);
            out.push(Stmt::op(
                Effect::Subgroup(SubgroupOp::Mma(self.contraction.input)),
                &[a, b, sums].concat(),
                &results,
            ));
            sums.copy_from_slice(&results);
        }
    }

    /// Appends the loop over the strips, and gives this lane's sums.
    fn accumulate(&self, cx: &mut Context, out: &mut Vec<Stmt>) -> ValueList {
        let (count, stages) = (self.contraction.count, self.plan.stages);
        let (zero, one, trips) = (cx.int(0), cx.int(1), cx.span(count.start, count.end));
        let strips = cx.div_ceil(trips, operand::depth(&self.contraction));
        let commit = Stmt::op(Effect::CommitCopies, &[], &[]);
        let next_has_arrived = [Stmt::op(Effect::AwaitCopies(stages as u8 - 2), &[], &[]), barrier()];
        for strip in 0..stages - 1 {
            let strip = cx.int(strip);
            out.extend(self.fetch(cx, strip, strip, strips).into_iter().chain([commit.clone()]));
        }
        out.extend(next_has_arrived.clone());

        let sum_count = (self.plan.block[0] * self.plan.block[1] / LANES) as usize;
        let mut inits = ValueList::from_elem(cx.zero_like(count.params[0]), sum_count);
        inits.extend([zero, cx.int(stages - 1)]);
        inits.extend(self.load(cx, out, zero, 0));
        let mut results = cx.count(out, [zero, strips, one], &inits, |cx, out, strip, carried| {
            let (mut sums, mut words) =
                (ValueList::from(&carried[..sum_count]), ValueList::from(&carried[sum_count + 2..]));
            let (stage, free) = (carried[sum_count], carried[sum_count + 1]);
            let (ahead, above) = (cx.linear(&[(strip, 1)], stages - 1), cx.linear(&[(stage, 1)], 1));
            let wraps = cx.compare_imm(CompareOp::Eq, above, stages.into());
            let next = cx.select(wraps, zero, above);
            let copies = self.fetch(cx, ahead, free, strips);
            let mut batches = copies.chunks(copies.len().div_ceil(STEPS as usize - 1));
            for step in 1..=STEPS {
                if step == STEPS {
                    out.push(commit.clone());
                    out.extend(next_has_arrived.clone());
                }
                let following = self.load(cx, out, if step == STEPS { next } else { stage }, step % STEPS);
                out.extend(batches.next().into_iter().flatten().cloned());
                self.multiply(cx, out, &words, &mut sums);
                words = following;
            }
            sums.into_iter().chain([next, stage]).chain(words).collect()
        });
        results.truncate(sum_count);
        results
    }

    /// Appends the rest of the nest for each of the lane's points, 16 rows at a time.
    fn finish(&self, cx: &mut Context, out: &mut Vec<Stmt>, lane: Value, sums: &[Value]) {
        let Contraction { before, count, after, factors, .. } = self.contraction;
        let (row, pair) = cx.div_rem(lane, 4);
        for (top, sums) in (0..).step_by(BLOCK as usize).zip(sums.chunks(self.plan.block[0] as usize / 2)) {
            let point = |cell: u32| {
                let (mut pairs, mut exists) = (self.batch.clone(), cx.always());
                let places = [((pair, 2), cell / 4 * 8 + cell % 2), ((row, 1), top + cell / 2 % 2 * 8)];
                for (side, (own, offset)) in places.into_iter().enumerate() {
                    let counter = cx.linear(&[(self.first[side], 1), (self.own[side], 1), own], offset);
                    pairs.push((factors[side].axis.index, counter));
                    if self.ragged[side] {
                        let [done, span] =
                            [counter, factors[side].axis.end].map(|end| cx.sub(end, factors[side].axis.start));
                        let inside = cx.less(done, span);
                        exists = cx.and(exists, inside);
                    }
                }
                Point::new(pairs, exists)
            };
            let mut points: Vec<Point> = (0..sums.len() as u32).map(point).collect();
            jam(cx, &mut points, before, out);
            for (point, &sum) in points.iter_mut().zip(sums) {
                let start = point.get(cx, count.inits[0]);
                let total = if start == cx.zero_like(start) { sum } else { cx.add(start, sum) };
                point.define(&count.results, &[total]);
            }
            jam(cx, &mut points, after, out);
        }
    }
}
