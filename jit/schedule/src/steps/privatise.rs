//! Keeps contended updates close to the threads that make them.
//!
//! Updates of one element accumulate in a register, and updates of a small array in local memory. A fixed
//! number of groups walks the whole nest, and each passes on its total once. Where the order could change the bits of
//! a `@Reduce`, a second kernel adds the groups' totals in a fixed order.

use crate::Kernel;
use crate::nest::Nest;
use crate::replace_updates;
use crate::steps::bins::{self, Bins};
use crate::steps::team::Team;
use crate::steps::tile;
use crate::steps::unroll;
use updraft_analysis::{Context, Footprint, Poly, accesses, has_loop, identity, store};
use updraft_ir::{
    AtomicOp, BinaryOp, Buffer, Builtin, CompareOp, DeviceKind, Effect, Element, Op, Region, Space, Stmt, Value,
};

/// So many atomic updates of global memory take a few microseconds, however contended they are.
const FEW_UPDATES: i64 = 1 << 14;
/// The threads that fill a GPU's compute unit.
const THREADS_PER_UNIT: u32 = 2048;
/// A group whose order matters cannot take its tiles backwards. Many brief ones let a launch start from the cached end.
const WAVES: u32 = 16;
/// A few groups to a core even out their progress.
const GROUPS_PER_CORE: u32 = 4;

#[derive(Clone, Copy, PartialEq)]
struct Accumulator {
    buffer: Buffer,
    index: Value,
    op: BinaryOp,
    /// Whether the totals go to a second kernel, rather than to an atomic operation.
    ordered: bool,
}

/// The updates of a nest that can be privatised.
#[derive(Default)]
pub(crate) struct Privatised {
    accumulators: Vec<Accumulator>,
    bins: Vec<Bins>,
    reads_arrays: bool,
    has_loops: bool,
}

impl Privatised {
    pub fn find(cx: &mut Context, nest: &Nest) -> Privatised {
        let (mut found, mut per_point) = (Privatised::default(), nest.per_point());
        let buffers = Footprint::of(nest.prologue.iter().chain(&nest.body.stmts)).buffers();
        found.reads_arrays = nest.body.any_effect(|effect| matches!(*effect, Effect::Load(from) if cx.is_global(from)));
        found.has_loops = nest.body.stmts.iter().any(has_loop);
        for &buffer in &buffers {
            let as_update = |op: &Op| match op.effect {
                Effect::Atomic(AtomicOp::Combine(how), _) if op.results.is_empty() => Some((op.args[0], how)),
                _ => None,
            };
            let updates: Option<Vec<_>> = accesses(&nest.body, buffer).into_iter().map(as_update).collect();
            let data = cx.function.buffers[buffer].clone();
            let alone = buffers.iter().all(|&other| other == buffer || !cx.function.may_alias(other, buffer));
            let (Some(updates @ [(_, op), ..]), Some(length), true) = (updates.as_deref(), data.length, alone) else {
                continue;
            };
            let (last, same_op) = (cx.exact(length).offset(-1), updates.iter().all(|update| update.1 == *op));
            let is_fixed = |&(index, _): &(Value, BinaryOp)| {
                !per_point.varies(cx, index) && cx.prove_between(index, &Poly::default(), &last)
            };
            if (same_op || data.reduce) && updates.iter().all(is_fixed) {
                for &(index, op) in updates {
                    let exact = matches!(data.element, Element::I32 | Element::I64) && op != BinaryOp::Mul;
                    let accumulator = Accumulator { buffer, index, op, ordered: data.reduce && !exact };
                    found.accumulators.extend((!found.accumulators.contains(&accumulator)).then_some(accumulator));
                }
            } else if same_op && !is_seldom_updated(cx, nest, buffer) {
                found.bins.extend(Bins::new(cx, buffer, *op, &found.bins));
            }
        }
        found
    }

    pub fn is_empty(&self) -> bool {
        self.accumulators.is_empty() && self.bins.is_empty()
    }

    pub fn has_bins(&self) -> bool {
        !self.bins.is_empty()
    }

    /// The most threads of a group that can each have bins of their own, and so need no atomic operations.
    pub fn most_owners(&self, cx: &Context) -> u32 {
        bins::most_owners(cx, &self.bins)
    }

    /// Whether the result's bits depend on the schedule, which then must not depend on past runs or on timings.
    pub fn order_matters(&self) -> bool {
        self.accumulators.iter().any(|accumulator| accumulator.ordered)
    }

    /// The most groups of `threads` to launch, if they are to be few.
    pub fn group_limit(&self, cx: &Context, threads: u32) -> Option<u32> {
        // A grid that may take long has to be cut, which needs more groups than run at once.
        let waves = if cx.target.watchdog || self.has_loops && !self.has_bins() { WAVES } else { 1 };
        let per_unit = match cx.target.kind {
            DeviceKind::Cpu => waves * GROUPS_PER_CORE,
            DeviceKind::Gpu if self.order_matters() && self.reads_arrays && !self.has_bins() => {
                WAVES * (THREADS_PER_UNIT / threads).clamp(1, 8)
            }
            DeviceKind::Gpu => waves * (THREADS_PER_UNIT / threads).clamp(1, if self.has_bins() { 4 } else { 16 }),
        };
        (!self.is_empty()).then_some(cx.target.compute_units * per_unit)
    }

    /// Rewrites the nest's kernel, and adds the second one if it is needed.
    pub fn apply(&self, cx: &mut Context, nest: &Nest, mut kernel: Kernel) -> Vec<Kernel> {
        if self.is_empty() {
            return vec![kernel];
        }
        let [width, height, _] = kernel.group_size;
        let thread = tile::thread(cx, [width, height]);
        let team = Team::whole_group(cx, thread, width * height);
        for bins in &self.bins {
            bins.privatise(cx, &team, bins::copies(cx, &self.bins, team.members), &mut kernel);
        }
        let most_groups = self.group_limit(cx, width * height).expect("there are updates");
        let totals: Vec<_> = self
            .accumulators
            .iter()
            .filter_map(|&accumulator| accumulator.privatise(cx, &team, &mut kernel, most_groups))
            .collect();
        cx.explain(
            nest.loc,
            format_args!("privatised {} reductions and {} histograms", self.accumulators.len(), self.bins.len()),
        );
        let second = (!totals.is_empty()).then(|| add_totals(cx, nest, &totals));
        [kernel].into_iter().chain(second).collect()
    }
}

/// Whether the nest's few points each update `buffer` after their loops, which another schedule can then share.
fn is_seldom_updated(cx: &mut Context, nest: &Nest, buffer: Buffer) -> bool {
    let mut loops = nest.body.stmts.iter().filter(|stmt| has_loop(stmt)).peekable();
    let points = tile::points(cx, &nest.axes);
    loops.peek().is_some()
        && loops.all(|stmt| !Footprint::of([stmt]).written.contains(&buffer))
        && cx.peek(points).is_some_and(|points| points <= FEW_UPDATES)
}

impl Accumulator {
    /// Gives the scratch buffer that takes the groups' totals and their number, if a second kernel is to add them.
    fn privatise(
        self,
        cx: &mut Context,
        team: &Team,
        kernel: &mut Kernel,
        most_groups: u32,
    ) -> Option<(Accumulator, Buffer, Value)> {
        let (ty, zero) = (cx.function.buffers[self.buffer].element.ty(), cx.int(0));
        let (register, element) = (cx.add_array("total", Space::Private, ty, 1), cx.canonical(self.index));
        replace_updates(cx, &mut kernel.body, &mut |cx, out, op| {
            let mine = op.effect.writes() == Some(self.buffer) && cx.canonical(op.args[0]) == element;
            if mine {
                cx.update(out, register, zero, self.op, op.args[1]);
            }
            mine
        });
        let stmts = &mut kernel.body.stmts;
        stmts.insert(0, store(register, zero, identity(cx, self.op, ty)));
        let own = cx.load(stmts, register, zero);
        let (total, leader) = (team.combine(cx, stmts, self.op, own), cx.is_zero(team.member));
        if !self.ordered {
            let flush = Stmt::op(Effect::Atomic(AtomicOp::Combine(self.op), self.buffer), &[self.index, total], &[]);
            stmts.push(Stmt::when(leader, vec![flush]));
            return None;
        }
        let (mut group, mut groups) = (zero, cx.int(1));
        for (dimension, count) in (0..).zip(kernel.groups) {
            let id = cx.builtin(Builtin::GroupId(dimension));
            let before = cx.mul(id, groups);
            (group, groups) = (cx.add(group, before), cx.mul(groups, count));
        }
        // Where a loop of the host moves the nest's limits, the number of groups differs from launch to launch.
        let room = if cx.is_uniform(groups) { groups } else { cx.int(most_groups) };
        let totals = cx.add_scratch("totals", Element::of(ty), room);
        stmts.push(Stmt::when(leader, vec![store(totals, group, total)]));
        Some((self, totals, groups))
    }
}

fn add_totals(cx: &mut Context, nest: &Nest, totals: &[(Accumulator, Buffer, Value)]) -> Kernel {
    let threads = if cx.target.kind == DeviceKind::Gpu { cx.target.max_group_size.min(1024) } else { 1 };
    let (mut all, thread) = (nest.prologue.clone(), cx.builtin(Builtin::LocalId(0)));
    let (team, group) = (Team::whole_group(cx, thread, threads), cx.builtin(Builtin::GroupId(0)));
    // Each total gets a group of its own, unless two may go to one element.
    let are_apart = totals.len() > 1
        && totals.iter().all(|(total, ..)| cx.as_int(total.index).is_some())
        && (0..totals.len()).all(|at| {
            totals[..at].iter().all(|it| (it.0.buffer, it.0.index) != (totals[at].0.buffer, totals[at].0.index))
        });
    for (number, &(Accumulator { buffer, index, op, .. }, totals, groups)) in (0..).zip(totals) {
        let mut stmts = Vec::new();
        let data = cx.function.buffers[totals].clone();
        let (range, neutral) = ([thread, groups, cx.int(threads)], identity(cx, op, data.element.ty()));
        let own = cx.count(&mut stmts, range, &[neutral], |cx, out, group, sum| {
            let total = cx.load(out, totals, group);
            [cx.binary(op, sum[0], total)][..].into()
        });
        let (total, mut finish) = (team.combine(cx, &mut stmts, op, own[0]), Vec::new());
        cx.update(&mut finish, buffer, index, op, total);
        stmts.push(Stmt::when(cx.is_zero(thread), finish));
        let is_own = if are_apart { cx.compare_imm(CompareOp::Eq, group, number) } else { cx.always() };
        all.push(Stmt::when(is_own, stmts));
    }
    let (mut body, one) = (Region::new(all), cx.int(1));
    unroll::innermost(cx, &mut body, 8);
    let groups = [if are_apart { cx.int(totals.len() as u32) } else { one }, one, one];
    Kernel { groups, ..Kernel::single_group(cx, body.stmts, threads) }
}
