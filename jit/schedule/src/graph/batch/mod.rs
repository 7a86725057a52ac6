//! Gives each item of a batch a work-group, with its data in local memory (the intra-group version of Henriksen et al.,
//! "Incremental flattening for nested data parallelism", 2019).
//!
//! An item is an iteration of a parallel nest that has sequential loops around parallel ones, as a transform, a small
//! solve or a dynamic program has. A sequential loop around small nests is a batch of one, and so becomes one
//! persistent kernel. The alternative is always to leave the nest to the schedules that give a thread to each item.

mod barriers;
mod distribute;
mod estimate;
mod items;
mod placement;
mod roles;
mod wavefront;
mod windows;

use crate::Nest;
use crate::nest::Axis;
use crate::steps::tile::{coordinates, points};
use distribute::{Group, distribute};
use placement::Placed;
use roles::{Role, role};
use updraft_analysis::{
    Context, Footprint, Poly, Variance, accesses, element_for, escapes, has_effect, has_loop, has_parallel_loop, store,
};
use updraft_ir::{Buffer, DeviceKind, Effect, For, LANES, Region, Space, Stmt, Type, Value};
use updraft_opt::simplify::simplify_region;

/// An alternative that is estimated to take this many times as long as the best is not worth timing.
const HOPELESS: f64 = 4.0;
/// An array that all items read, and that is larger than this, is better shared by tiling across items.
const SHARED_BYTES: i64 = 64 << 10;
/// The fewest launches that a persistent kernel must save.
const MANY_LAUNCHES: f64 = 8.0;

/// Tells whether any loop changed.
pub(super) fn give_groups(cx: &mut Context, body: &mut Region) -> bool {
    if cx.target.kind != DeviceKind::Gpu || cx.options.races {
        return false;
    }
    let mut grouped = body.clone();
    let exposed = placement::expose_task_arrays(cx, &mut grouped);
    let task = grouped.clone();
    let changed = visit(cx, &mut grouped, &task);
    if changed {
        placement::hide_unshared(&mut grouped, &exposed);
        *body = grouped;
    }
    changed
}

fn visit(cx: &mut Context, region: &mut Region, task: &Region) -> bool {
    let (mut place, mut changed) = (0, false);
    while place < region.stmts.len() {
        let stmts = &region.stmts[place..];
        let is_done = stmts[0].any(&mut |stmt| matches!(stmt, Stmt::For(count) if count.threads().is_some()));
        let found = match &stmts[0] {
            _ if is_done || !has_loop(&stmts[0]) => None,
            first => items::leading_batch(cx, stmts)
                .and_then(|(taken, batch)| Some((taken, in_groups(cx, batch, &stmts[..taken], task)?)))
                .or_else(|| match first {
                    Stmt::For(count) if count.parallel => Some((1, in_groups(cx, count.clone(), &stmts[..1], task)?)),
                    _ => Some((1, in_one_group(cx, first, task)?)),
                }),
        };
        if let Some((taken, stmts)) = found {
            let count = stmts.len();
            region.stmts.splice(place..place + taken, stmts);
            (place, changed) = (place + count, true);
            continue;
        }
        if !matches!(&region.stmts[place], Stmt::For(count) if count.parallel) {
            region.stmts[place].regions_mut().iter_mut().for_each(|inner| changed |= visit(cx, inner, task));
        }
        place += 1;
    }
    changed
}

/// `batch`, which stands for the statements `written`, with a group for each item, if that is the choice.
fn in_groups(cx: &mut Context, batch: For, written: &[Stmt], task: &Region) -> Option<Vec<Stmt>> {
    let has_inner_loops =
        batch.body.stmts.iter().any(|stmt| stmt.regions().iter().any(|it| it.stmts.iter().any(has_loop)));
    let phases = batch.body.stmts.iter().filter(|stmt| has_loop(stmt)).count();
    (cx.ty(batch.index) == Type::I32 && (has_inner_loops || phases > 1)).then_some(())?;
    let (known, mark) = (cx.facts.depth(), cx.assume.mark());
    let mut nest = Nest::new(cx, Vec::new(), batch);
    let is_joined = written.len() > 1 || !matches!(&written[0], Stmt::For(count) if count.parallel);
    let found = Batch::new(cx, &mut nest, written, task).and_then(|batch| {
        let rival = if is_joined { batch.by_launches(cx, written) } else { batch.by_threads(cx) };
        batch.choose(cx, rival)
    });
    cx.facts.truncate(known);
    if found.is_none() {
        cx.assume.retract(mark);
    }
    Some(vec![found?])
}

/// A sequential statement as one group, if that is quicker than its launches, or than one thread.
fn in_one_group(cx: &mut Context, stmt: &Stmt, task: &Region) -> Option<Vec<Stmt>> {
    let is_loop = matches!(stmt, Stmt::For(_) | Stmt::Loop(_) | Stmt::Block(_));
    let is_unknown = &mut |inner: &Stmt| matches!(inner, Stmt::For(it) if cx.longest_span(it.start, it.end).is_none());
    (is_loop && !escapes(stmt) && !stmt.any(is_unknown)).then_some(())?;
    let (zero, one) = (cx.int(0), cx.int(1));
    let cell = |&result: &Value| cx.add_scratch("variable", element_for(cx.ty(result)), one);
    let cells: Vec<Buffer> = stmt.results().iter().map(cell).collect();
    let mut body = vec![stmt.clone()];
    body.extend(cells.iter().zip(stmt.results()).map(|(&cell, &result)| store(cell, zero, cx.widened(result))));
    let mut body = cx.copy(&Region::new(body), &[]);
    let (written, mark) = (std::slice::from_ref(stmt), cx.assume.mark());
    simplify_region(cx, &mut body);
    let (known, loc) = (cx.facts.depth(), if let Stmt::For(count) = stmt { count.loc } else { None });
    let axes = vec![Axis { index: cx.var(Type::I32), start: zero, end: one }];
    let mut nest = Nest { prologue: Vec::new(), axes, body: cx.copy(&body, &[]), loc };
    let found = Batch::new(cx, &mut nest, written, task).and_then(|batch| {
        let rival = if has_parallel_loop(stmt) { batch.by_launches(cx, written) } else { batch.by_threads(cx) };
        batch.choose(cx, rival)
    });
    cx.facts.truncate(known);
    if found.is_none() {
        cx.assume.retract(mark);
    }
    Some(vec![found?, cx.fetch(cells, zero, stmt.results())])
}

fn is_used_elsewhere(buffer: Buffer, written: &[Stmt], task: &Region) -> bool {
    accesses(task, buffer).len() != accesses(&Region::new(written.to_vec()), buffer).len()
}

/// A nest whose items could each have a group.
struct Batch<'a> {
    /// Its body is [marked](roles::mark).
    nest: &'a Nest,
    unmarked: Region,
    placed: Placed,
    /// The variable for an item's number, and an estimate of how many there are.
    number: Value,
    items: f64,
}

impl<'a> Batch<'a> {
    fn new(cx: &mut Context, nest: &'a mut Nest, written: &[Stmt], task: &Region) -> Option<Batch<'a>> {
        let is_foreign = |effect: &Effect| match *effect {
            Effect::Load(_) | Effect::Store(_) | Effect::Check(_) => false,
            Effect::Atomic(_, buffer) => cx.function.buffers[buffer].reduce,
            _ => true,
        };
        (!nest.body.any_effect(is_foreign) && (nest.axes.len() == 1 || nest.fits_one_counter(cx))).then_some(())?;
        nest.learn(cx);
        let unmarked = nest.body.clone();
        let mut body = nest.body.clone();
        roles::mark(cx, &mut body);
        nest.body = body;
        (has_phases(cx, &nest.body) && !shares_large_operand(cx, nest)).then_some(())?;
        let extent = |axis: &Axis| {
            cx.longest_span(axis.start, axis.end).and_then(|most| cx.peek(most)).map(|most| most.max(1) as f64)
        };
        let items = nest.axes.iter().map(extent).product::<Option<f64>>()?;
        let mut lasting = Footprint::of(written).buffers();
        let arguments: Vec<Buffer> = cx.function.global_buffers().take(cx.arguments.buffers.len()).collect();
        lasting.retain(|buffer| arguments.contains(buffer) || is_used_elsewhere(*buffer, written, task));
        let (number, count) = (cx.var(Type::I32), points(cx, &nest.axes));
        let placed = Placed::new(cx, nest, [number, count], &lasting)?;
        Some(Batch { nest, unmarked, placed, number, items })
    }

    /// The cycles that a thread for each item would take.
    fn by_threads(&self, cx: &mut Context) -> f64 {
        estimate::by_threads(cx, &self.unmarked, self.nest.axes[self.nest.axes.len() - 1].index, self.items)
    }

    /// The cycles that a launch for each nest of `written` would take.
    fn by_launches(&self, cx: &mut Context, written: &[Stmt]) -> f64 {
        let (launches, speeds) = (estimate::launches(cx, written), cx.target.speeds);
        if launches < MANY_LAUNCHES && !self.placed.has_windows {
            return 0.0;
        }
        let traffic = launches * self.items * f64::from(self.placed.bytes) / f64::from(speeds.bandwidth);
        let working = estimate::by_device(cx, &self.nest.body, self.items);
        (launches * f64::from(speeds.launch_nanos) + traffic) * f64::from(speeds.clock_mhz) / 1e3 + working
    }

    /// The loop over groups, unless the `rival`, which takes so many cycles, is the choice.
    fn choose(self, cx: &mut Context, rival: f64) -> Option<Stmt> {
        let sizes = std::iter::successors(Some(LANES), |size| Some(2 * size))
            .take_while(|&size| size <= cx.target.max_group_size.min(1024));
        let sizes: Vec<u32> = sizes.collect();
        let Placed { body, on_chip, bytes, .. } = &self.placed;
        let mut ranked: Vec<(f64, Option<u32>)> = sizes
            .into_iter()
            .map(|size| (estimate::by_groups(cx, body, on_chip, *bytes, size, self.items), Some(size)))
            .collect();
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        ranked.truncate(3);
        ranked.insert(ranked.partition_point(|it| it.0 < rival), (rival, None));
        let best = ranked[0].0;
        ranked.retain(|it| it.0 <= best * if it.1.is_some() { HOPELESS / 2.0 } else { HOPELESS });
        let threads = cx.choose(ranked)?.1?;
        Some(self.build(cx, threads))
    }

    fn build(mut self, cx: &mut Context, threads: u32) -> Stmt {
        let (nest, thread) = (self.nest, cx.var(Type::I32));
        cx.learn_range(thread, &Default::default(), &Poly::constant(threads - 1));
        distribute(cx, &mut self.placed.body, Group { thread, threads });
        self.placed.settle(cx);
        let (shape, kilobytes) = (nest.shape(cx), self.placed.bytes.div_ceil(1024));
        cx.explain(
            nest.loc,
            format_args!("{shape} iterations each get a group of {threads} threads, with {kilobytes} KB on chip"),
        );
        let (pairs, mut body) = (coordinates(cx, &nest.axes, self.number), self.placed.body);
        cx.replace(&mut body, &pairs);
        body.stmts.insert(0, Stmt::op(Effect::Threads(threads), &[], &[thread]));
        let range = [cx.int(0), points(cx, &nest.axes), cx.int(1)];
        Stmt::For(For { parallel: true, loc: nest.loc, ..For::sequential(self.number, range, body) })
    }
}

/// Whether an item is more than the few loops along a row that the schedules of one nest share among threads.
fn has_phases(cx: &mut Context, body: &Region) -> bool {
    const MANY_PHASES: usize = 5;
    let writes = |stmt: &Stmt| has_effect(stmt, |effect| effect.writes().is_some());
    let (mut phases, mut is_repeated) = (0, false);
    body.walk(&mut |stmt| match stmt {
        Stmt::For(count) if count.parallel => phases += usize::from(writes(stmt)),
        Stmt::For(_) | Stmt::Loop(_) => {
            is_repeated |= stmt.any(&mut |inner| matches!(inner, Stmt::For(it) if it.parallel) && writes(inner));
        }
        _ => {}
    });
    let mut is_table = |stmt: &Stmt| matches!(role(cx, stmt), Role::Skewed(_));
    phases >= MANY_PHASES
        || is_repeated
        || body.any(&mut is_table)
        || Footprint::of(&body.stmts)
            .buffers()
            .into_iter()
            .any(|buffer| cx.function.buffers[buffer].space == Space::Private && placement::is_shared(cx, body, buffer))
}

/// Whether every item walks the same large array in a loop within a shared loop, as the rows of a product do.
fn shares_large_operand(cx: &mut Context, nest: &Nest) -> bool {
    let mut per_item = Variance::through(cx, nest.axes.iter().map(|axis| axis.index), &nest.body);
    let (is_alone, mut shared) = (nest.axes.iter().all(|axis| cx.as_int(axis.end) == Some(1)), Vec::new());
    nest.body.walk(&mut |stmt| {
        let Stmt::For(count @ For { parallel: true, .. }) = stmt else { return };
        count.body.walk(&mut |inner| {
            let Stmt::For(terms @ For { parallel: false, .. }) = inner else { return };
            terms.body.walk_ops(|op| {
                let moves = |counter| Variance::of([counter]).varies(cx, op.args[0]);
                if let Effect::Load(buffer) = op.effect
                    && moves(count.index)
                    && moves(terms.index)
                    && !per_item.varies(cx, op.args[0])
                {
                    shared.push(buffer);
                }
            });
        });
    });
    !is_alone
        && shared.into_iter().any(|buffer| {
            let data = cx.function.buffers[buffer].clone();
            let length = data.length.and_then(|length| cx.peek(length)).unwrap_or(0);
            data.space == Space::Global && length * i64::from(data.element.bytes()) > SHARED_BYTES
        })
}
