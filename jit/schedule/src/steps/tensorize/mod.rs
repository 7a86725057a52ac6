//! Computes a contraction of bytes or 16-bit floats on tensor cores, with the rest of the nest fused in.
//!
//! A subgroup keeps a block of sums in its registers. Strips of both factors are copied to local memory a few ahead,
//! and each step's fragments are loaded during the step before, across strips too, as in NVIDIA's CUTLASS. Hopper's
//! tensor cores need no fragments: they multiply one strip in the background while the next is awaited. On AMD's matrix
//! cores, a whole wave takes the place of a subgroup.

mod contraction;
mod operand;

use crate::Kernel;
use crate::cost::profile::Profile;
use crate::nest::Nest;
use crate::plan::TensorTiling;
use crate::steps::coarsen::{Point, jam};
use crate::steps::tensorize::contraction::Contraction;
use crate::steps::tensorize::operand::{Operand, STEPS};
use crate::steps::tile::{self, Map};
use updraft_analysis::{Context, barrier};
use updraft_ir::{
    BinaryOp, Builtin, CodeFormat, CompareOp, Effect, LANES, Region, Space, Stmt, SubgroupOp, Target, Value, ValueList,
    WAVE_LANES,
};

/// The points along each axis that one load of fragments covers.
const BLOCK: u32 = 16;
/// The fewest points along each axis, and trips, that are worth a matrix operation.
const LEAST: i64 = 16;
const LEAST_DIRECT: i64 = 128;
/// The most values that a thread's copies of the rest of the nest may have together.
const CODE_BUDGET: u32 = 12_000;

/// The subgroups, their block and the most stages, for each kind of tensor core.
const FRAGMENT_SHAPES: [([u32; 2], [u32; 2], u32); 6] = [
    ([2, 4], [64, 64], 4),
    ([4, 2], [64, 64], 4),
    ([2, 2], [64, 64], 3),
    ([4, 2], [32, 64], 3),
    ([2, 2], [32, 32], 4),
    ([2, 2], [16, 16], 4),
];
const DIRECT_SHAPES: [([u32; 2], [u32; 2], u32); 4] =
    [([1, 16], [128, 16], 4), ([1, 8], [256, 16], 4), ([1, 8], [128, 16], 5), ([1, 4], [64, 16], 5)];
/// Copies do not run in the background there, so a third stage would gain nothing.
const WAVE_SHAPES: [([u32; 2], [u32; 2], u32); 4] =
    [([2, 2], [64, 64], 2), ([2, 2], [64, 32], 2), ([2, 2], [32, 32], 2), ([2, 2], [16, 16], 2)];

/// The threads that share a block.
fn lanes(target: &Target) -> u32 {
    if target.matrix_cores { WAVE_LANES } else { LANES }
}

/// The tilings for a nest that should run on tensor cores, best first. All add in the same order.
pub(crate) fn rank(cx: &mut Context, nest: &Nest, profile: &Profile) -> Option<Vec<TensorTiling>> {
    let in_waves = cx.target.matrix_cores;
    if !(in_waves || matches!(cx.target.format, CodeFormat::Ptx { sm: 80.. })) || profile.trips < LEAST {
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
    // The two kinds of tensor core may round differently, so the candidates are all of one.
    let fitting = |direct, shapes: &[([u32; 2], [u32; 2], u32)]| -> Vec<TensorTiling> {
        let fit = |&(subgroups, block, deepest): &([u32; 2], [u32; 2], u32)| {
            let mut depths = (2..=deepest).rev().map(|stages| TensorTiling { subgroups, block, stages, direct });
            let affordable =
                block == [BLOCK; 2] || block[0] * block[1] / lanes(cx.target) * profile.size <= CODE_BUDGET;
            depths.find(|plan| affordable && objection(cx.target, nest, plan).is_none())
        };
        shapes.iter().filter_map(fit).collect()
    };
    let mut ranked = fitting(true, if width.min(height) >= LEAST_DIRECT { &DIRECT_SHAPES } else { &[] });
    if ranked.is_empty() {
        ranked = fitting(false, if in_waves { &WAVE_SHAPES } else { &FRAGMENT_SHAPES });
    }
    // A round of tiles takes the longer of their products and their copies, which weigh the same at 128 by 128.
    let cost = |plan: &TensorTiling| {
        let [across, down] = [0, 1].map(|side| u64::from(plan.extent(side)));
        let tiles = (width as u64).div_ceil(across) * (height as u64).div_ceil(down);
        let rounds =
            (tiles * (profile.points() / (width * height)).max(1) as u64).div_ceil(cx.target.compute_units.into());
        rounds * (across * down).max(72 * (across + down))
    };
    ranked.sort_by_key(cost);
    ranked.truncate(4);
    (!ranked.is_empty()).then_some(ranked)
}

fn local_bytes(plan: &TensorTiling) -> u32 {
    plan.stages * (operand::strip_bytes(plan, 0) + operand::strip_bytes(plan, 1))
}

fn objection(target: &Target, nest: &Nest, plan: &TensorTiling) -> Option<&'static str> {
    let ([across, down], [columns, rows]) = (plan.subgroups, plan.block);
    let threads = across * down * lanes(target);
    if threads > target.max_group_size.min(512) || columns * rows > 4096 || local_bytes(plan) > target.local_memory {
        return Some("it is too large for the device");
    }
    if plan.direct && target.format != (CodeFormat::Ptx { sm: 90 }) {
        return Some("the device's tensor cores do not read local memory");
    }
    if (plan.direct || target.matrix_cores) && nest.body.any_effect(|effect| matches!(effect, Effect::Check(_))) {
        return Some("a thread that fails a check would be missed by the others");
    }
    let even = |side| plan.block[side] >= BLOCK && (threads / 8..=threads).contains(&plan.extent(side));
    let by_fours = across == 1 && down >= 4 && rows == BLOCK && columns >= 64 && plan.stages > 2;
    (!even(0) || !even(1) || plan.direct && !by_fours).then_some("its tiles do not divide among the threads")
}

/// The kernel for the nest. Those that must run before it join `gathers`.
pub(crate) fn contract(
    cx: &mut Context,
    nest: &Nest,
    profile: &Profile,
    plan: &TensorTiling,
    gathers: &mut Vec<Kernel>,
) -> Result<Kernel, &'static str> {
    let contraction =
        Contraction::find(cx, nest, profile).ok_or("it is no product of bytes, or with fast math of 16-bit floats")?;
    objection(cx.target, nest, plan).map_or(Ok(()), Err)?;
    let threads = plan.subgroups[0] * plan.subgroups[1] * lanes(cx.target);
    let element = cx.function.buffers[contraction.factors[0].buffer].element;
    let local = cx.function.add_array("strips", Space::Local, element, local_bytes(plan) / element.bytes());
    let mut first = Vec::new();
    let [columns, rows] = [0, 1].map(|side| Operand::new(cx, nest, &contraction, plan, side, local, &mut first));
    let operands = [columns?, rows?];
    gathers.append(&mut first);

    let spans = contraction.factors.map(|factor| cx.span(factor.axis.start, factor.axis.end));
    let tiles = [
        cx.div_ceil(spans[0], plan.extent(0)),
        cx.div_ceil(spans[1], plan.extent(1)),
        tile::points(cx, &contraction.batch),
    ];
    let map = Map::new(cx, tiles, None);
    let (tile, thread) = (map.tile(cx), cx.builtin(Builtin::LocalId(0)));
    let (subgroup, lane) = cx.div_rem(thread, lanes(cx.target));
    let (down, across) = cx.div_rem(subgroup, plan.subgroups[0]);
    let product = Product {
        first: [0, 1]
            .map(|side| cx.linear(&[(contraction.factors[side].axis.start, 1), (tile[side], plan.extent(side))], 0)),
        own: [cx.linear(&[(across, plan.block[0])], 0), cx.linear(&[(down, plan.block[1])], 0)],
        ragged: [0, 1].map(|side| {
            cx.options.generalise || !cx.assume.multiple(&cx.function.values, spans[side], plan.extent(side))
        }),
        batch: tile::coordinates(cx, &contraction.batch, tile[2]),
        contraction,
        plan,
        operands,
        threads,
    };
    let mut stmts = Vec::new();
    let sums =
        if plan.direct { product.accumulate_directly(cx, &mut stmts) } else { product.accumulate(cx, &mut stmts) };
    product.finish(cx, &mut stmts, lane, &sums);
    stmts.extend(map.direct.contains(&false).then(barrier));
    Ok(Kernel {
        body: Region::new(nest.prologue.iter().cloned().chain(map.wrap(cx, tile, stmts)).collect()),
        groups: map.groups,
        dimensions: nest.axes.len().min(3) as u8,
        resident_groups: Some(if plan.block[0] * plan.block[1] == 4096 || threads > 256 || plan.direct {
            1
        } else {
            2
        }),
        ..Kernel::single_group(cx, Vec::new(), threads)
    })
}

fn commit() -> Stmt {
    Stmt::op(Effect::CommitCopies, &[], &[])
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

    /// Loads the fragments of a step: those of the columns, and then those of the rows.
    fn load(&self, cx: &mut Context, out: &mut Vec<Stmt>, stage: Value, step: u32) -> ValueList {
        let mut words = ValueList::new();
        for side in 0..2 {
            for offset in (0..self.plan.block[side]).step_by(BLOCK as usize) {
                let first = cx.linear(&[(self.own[side], 1)], offset);
                words.extend(if cx.target.matrix_cores {
                    self.operands[side].load_for_wave(cx, out, [stage, first], step)
                } else {
                    self.operands[side].load(cx, out, [stage, first], step, side == 1)
                });
            }
        }
        words
    }

    fn multiply(&self, cx: &mut Context, out: &mut Vec<Stmt>, words: &[Value], sums: &mut [Value]) {
        let input = self.contraction.input;
        // The words of a lane for 16 points.
        let (op, share) =
            if cx.target.matrix_cores { (SubgroupOp::Mfma(input), 2) } else { (SubgroupOp::Mma(input), 4) };
        let (columns, rows) = words.split_at((self.plan.block[0] / BLOCK) as usize * share);
        let pairs = rows.chunks(share).flat_map(|a| columns.chunks(2).map(move |b| (a, b)));
        for ((a, b), sums) in pairs.zip(sums.chunks_mut(4)) {
            let results = cx.vars_like(sums);
            out.push(Stmt::op(Effect::Subgroup(op), &[a, b, sums].concat(), &results));
            sums.copy_from_slice(&results);
        }
    }

    fn next_stage(&self, cx: &mut Context, stage: Value) -> Value {
        let (zero, above) = (cx.int(0), cx.linear(&[(stage, 1)], 1));
        let wraps = cx.compare_imm(CompareOp::Eq, above, self.plan.stages.into());
        cx.select(wraps, zero, above)
    }

    /// Starts to copy the first `ahead` strips, a batch for each, and gives the number of all.
    fn start_copies(&self, cx: &mut Context, out: &mut Vec<Stmt>, ahead: u32) -> Value {
        let trips = cx.span(self.contraction.count.start, self.contraction.count.end);
        let strips = cx.div_ceil(trips, operand::depth(&self.contraction));
        for strip in 0..ahead {
            let strip = cx.int(strip);
            out.extend(self.fetch(cx, strip, strip, strips).into_iter().chain([commit()]));
        }
        strips
    }

    /// [`Product::accumulate`] with no fragments. One product is always under way, so two stages are in use.
    fn accumulate_directly(&self, cx: &mut Context, out: &mut Vec<Stmt>) -> ValueList {
        let ([columns, rows], ahead) = (&self.operands, self.plan.stages - 2);
        let (zero, one, strips) = (cx.int(0), cx.int(1), self.start_copies(cx, out, ahead));
        let top = cx.binary_imm(BinaryOp::And, self.own[1], -64);
        let (input, transposed) = (self.contraction.input, [rows.transposed, columns.transposed]);
        let start = Effect::Subgroup(SubgroupOp::StartProduct { from: rows.local, input, transposed });

        let mut inits = ValueList::from([zero, cx.int(ahead)].as_slice());
        inits.resize(2 + self.plan.block[0] as usize / 2, cx.zero_like(self.contraction.count.params[0]));
        let results = cx.count(out, [zero, strips, one], &inits, |cx, out, strip, carried| {
            let (stage, free, sums) = (carried[0], carried[1], cx.vars_like(&carried[2..]));
            let factors = [rows.strip(cx, stage, top), columns.strip(cx, stage, zero)];
            out.extend([Stmt::op(Effect::AwaitCopies(ahead as u8 - 1), &[], &[]), barrier()]);
            out.push(Stmt::op(start.clone(), &[&factors, &carried[2..]].concat(), &sums));
            let wanted = cx.linear(&[(strip, 1)], ahead);
            out.extend(self.fetch(cx, wanted, free, strips));
            out.extend([commit(), Stmt::op(Effect::Subgroup(SubgroupOp::AwaitProducts(1)), &[], &[])]);
            [stage, free].map(|stage| self.next_stage(cx, stage)).into_iter().chain(sums).collect()
        });
        let sums = cx.vars_like(&results[2..]);
        out.push(Stmt::op(Effect::Subgroup(SubgroupOp::AwaitProducts(0)), &results[2..], &sums));
        sums
    }

    /// Appends the loop over the strips, and gives this lane's sums.
    fn accumulate(&self, cx: &mut Context, out: &mut Vec<Stmt>) -> ValueList {
        let (count, stages) = (self.contraction.count, self.plan.stages);
        let (zero, one, strips) = (cx.int(0), cx.int(1), self.start_copies(cx, out, stages - 1));
        let next_has_arrived = [Stmt::op(Effect::AwaitCopies(stages as u8 - 2), &[], &[]), barrier()];
        out.extend(next_has_arrived.clone());

        let sum_count = (self.plan.block[0] * self.plan.block[1] / lanes(cx.target)) as usize;
        let mut inits = ValueList::from_elem(cx.zero_like(count.params[0]), sum_count);
        inits.extend([zero, cx.int(stages - 1)]);
        inits.extend(self.load(cx, out, zero, 0));
        let mut results = cx.count(out, [zero, strips, one], &inits, |cx, out, strip, carried| {
            let (mut sums, mut words) =
                (ValueList::from(&carried[..sum_count]), ValueList::from(&carried[sum_count + 2..]));
            let (stage, free) = (carried[sum_count], carried[sum_count + 1]);
            let (ahead, next) = (cx.linear(&[(strip, 1)], stages - 1), self.next_stage(cx, stage));
            let copies = self.fetch(cx, ahead, free, strips);
            let mut batches = copies.chunks(copies.len().div_ceil(STEPS as usize - 1));
            for step in 1..=STEPS {
                if step == STEPS {
                    out.push(commit());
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
        let (in_waves, share) = (cx.target.matrix_cores, self.plan.block[0] * BLOCK / lanes(cx.target));
        let (row, column) = cx.div_rem(lane, if in_waves { 16 } else { 4 });
        for (top, sums) in (0..).step_by(BLOCK as usize).zip(sums.chunks(share as usize)) {
            let point = |cell: u32| {
                let (mut pairs, mut exists) = (self.batch.clone(), cx.always());
                let places = if in_waves {
                    [((column, 1), cell / 4 * 16), ((row, 4), top + cell % 4)]
                } else {
                    [((column, 2), cell / 4 * 8 + cell % 2), ((row, 1), top + cell / 2 % 2 * 8)]
                };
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
