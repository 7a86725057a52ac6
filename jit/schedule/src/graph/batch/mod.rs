//! Gives each item of a batch a work-group, with its data in local memory (the intra-group version of Henriksen et al.,
//! "Incremental flattening for nested data parallelism", 2019).
//!
//! An item is an iteration of a parallel nest that has sequential loops around parallel ones, as a transform, a small
//! solve or a dynamic program has. A sequential loop around small nests is a batch of one, and so becomes one
//! persistent kernel. The alternative is always to leave the nest to the schedules that give a thread to each item.

mod accumulators;
mod alone;
mod barriers;
mod checks_first;
mod cluster;
mod columns;
mod contest;
mod counts;
mod distribute;
mod estimate;
mod flatten;
mod folds;
mod items;
mod layouts;
mod merging;
mod owners;
mod packing;
mod placement;
mod prefetch;
mod producer;
mod radix;
mod registers;
mod renaming;
mod roles;
mod running;
mod sliding;
mod staging;
mod starved;
mod table;
mod terms;
mod windows;

pub(super) use distribute::{Group, has_shuffles, provided, share_nest, shuffle};

use crate::Nest;
use crate::graph::nests::groups;
use crate::nest::Axis;
use crate::steps::Lockstep;
use crate::steps::cooperate;
use crate::steps::tile::{coordinates, points};
use alone::Alone;
use distribute::distribute;
use placement::Placed;
use roles::{Prefer, Role, role};
use table::Systolic;
use updraft_analysis::{
    Context, Footprint, Poly, Variance, accesses, element_for, escapes, has_effect, has_loop, has_parallel_loop, store,
};
use updraft_ir::{Buffer, DeviceKind, Effect, For, LANES, Region, Space, Stmt, Type, Value};
use updraft_opt::simplify::{simplify_region, unroll_small_loops};

/// An alternative that is estimated to take this many times as long as the best is not worth timing.
const HOPELESS: f64 = 4.0;
/// An array that all items read, and that is larger than this, is better shared by tiling across items.
const SHARED_BYTES: i64 = 64 << 10;
/// The fewest launches that a persistent kernel must save.
const MANY_LAUNCHES: f64 = 8.0;

/// The size of group that is worth timing however short its loops seem.
const WIDE_GROUP: u32 = 256;

/// The longest that one group should run on a device with a watchdog, in microseconds.
const WATCHED_MICROS: u32 = 100_000;
/// The parts of a thread's registers that the elements of a transform may fill: a quarter, or an eighth.
const RADIX_REGISTERS: [u32; 2] = [4, 8];

/// What rounds gain beyond their estimate, which does not count the levels' conflicts among banks.
const RADIX_GAIN: f64 = 1.5;

/// Gives what to put in the place of how many of the first statements of a region of the task.
type Finder = fn(&mut Context, &[Stmt], &Region) -> Option<(usize, Vec<Stmt>)>;

/// Cuts the large tables outside all parallel loops into tiles. Tells whether there were any.
pub(super) fn tile_tables(cx: &mut Context, body: &mut Region) -> bool {
    rewrite(cx, body, |cx, stmts, _| Some((1, table::in_tiles(cx, &stmts[0])?)))
}

/// Tells whether any loop changed.
pub(super) fn give_groups(cx: &mut Context, body: &mut Region) -> bool {
    let renamed = cx.target.kind == DeviceKind::Gpu && renaming::copy_what_is_read_ahead(cx, body, false);
    let find: Finder = |cx, stmts, task| {
        let joined = items::leading_batch(cx, stmts);
        joined.and_then(|(taken, batch)| Some((taken, in_groups(cx, batch, &stmts[..taken], task)?))).or_else(|| {
            match &stmts[0] {
                Stmt::For(count) if count.parallel => Some((
                    1,
                    in_groups(cx, count.clone(), &stmts[..1], task).or_else(|| staging::in_strips(cx, count))?,
                )),
                other => Some((1, in_one_group(cx, other, task, None)?)),
            }
        })
    };
    rewrite(cx, body, find) || renamed
}

fn rewrite(cx: &mut Context, body: &mut Region, find: Finder) -> bool {
    // Threads that race could disagree on a branch around a barrier.
    if cx.target.kind != DeviceKind::Gpu || cx.has_races {
        return false;
    }
    let mut grouped = body.clone();
    let exposed = placement::expose_task_arrays(cx, &mut grouped);
    let task = grouped.clone();
    let changed = visit(cx, &mut grouped, &task, find);
    if changed {
        placement::hide_unshared(&mut grouped, &exposed);
        *body = grouped;
    }
    changed
}

fn visit(cx: &mut Context, region: &mut Region, task: &Region, find: Finder) -> bool {
    let (mut place, mut changed) = (0, false);
    while let Some(first) = region.stmts.get(place) {
        let is_done = first.any(&mut |stmt| matches!(stmt, Stmt::For(count) if count.threads().is_some()));
        if let Some((taken, stmts)) =
            (has_loop(first) && !is_done).then(|| find(cx, &region.stmts[place..], task)).flatten()
        {
            let count = stmts.len();
            region.stmts.splice(place..place + taken, stmts);
            if let [before @ .., groups] = &mut region.stmts[..place + count.min(1)]
                && count > 0
                && let Some(absorbed) = producer::absorb(cx, before, groups)
            {
                region.stmts.remove(absorbed);
                place -= 1;
            }
            (place, changed) = (place + count, true);
            continue;
        }
        if !matches!(first, Stmt::For(count) if count.parallel) {
            region.stmts[place].regions_mut().iter_mut().for_each(|inner| changed |= visit(cx, inner, task, find));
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
    let items = cx.trips(&batch);
    let is_idle = phases > 0 && cx.peek(items).is_some_and(|items| starved::is_idle(cx, items as f64));
    (cx.ty(batch.index) == Type::I32 && (has_inner_loops || phases > 1 || is_idle)).then_some(())?;
    let (known, mark) = (cx.facts.depth(), cx.assume.mark());
    let mut nest = Nest::new(cx, Vec::new(), batch);
    let is_joined = written.len() > 1 || !matches!(&written[0], Stmt::For(count) if count.parallel);
    let found = Batch::new(cx, &mut nest, written, task).and_then(|batch| {
        let rival = if is_joined { batch.by_launches(cx, written) } else { batch.by_threads(cx) };
        batch.choose(cx, rival, !is_joined)
    });
    cx.facts.truncate(known);
    if found.is_none() {
        cx.assume.retract(mark);
    }
    found
}

/// A loop that another step has made small, as one group of at most so many `threads`.
pub(super) fn as_one_group(cx: &mut Context, stmt: &Stmt, threads: u32) -> Option<Vec<Stmt>> {
    in_one_group(cx, stmt, &Region::new(vec![Stmt::op(Effect::Launch(0), &[], &[])]), Some(threads))
}

/// A sequential statement as one group, if that is quicker than its launches or than one thread, or if its most `threads`
/// are given.
fn in_one_group(cx: &mut Context, stmt: &Stmt, task: &Region, threads: Option<u32>) -> Option<Vec<Stmt>> {
    let is_loop = matches!(stmt, Stmt::For(_) | Stmt::Loop(_) | Stmt::Block(_));
    let is_unknown = &mut |inner: &Stmt| matches!(inner, Stmt::For(it) if it.parallel && cx.longest_span(it.start, it.end).is_none() && roles::walked_array(cx, it).is_none());
    (is_loop && !escapes(stmt) && !stmt.any(is_unknown)).then_some(())?;
    // The group would get a copy of its own of an array that the one thread around it has filled.
    let own = Region::new(vec![stmt.clone()]);
    let is_borrowed = |&array: &Buffer| {
        cx.function.buffers[array].space == Space::Private && accesses(task, array).len() > accesses(&own, array).len()
    };
    (!Footprint::of([stmt]).buffers().iter().any(is_borrowed)).then_some(())?;
    let (zero, one) = (cx.int(0), cx.int(1));
    let cell = |&result: &Value| cx.add_scratch("variable", element_for(cx.ty(result)), one);
    let cells: Vec<Buffer> = stmt.results().iter().map(cell).collect();
    let mut body = vec![stmt.clone()];
    body.extend(cells.iter().zip(stmt.results()).map(|(&cell, &result)| store(cell, zero, cx.widened(result))));
    let mut body = cx.copy(&Region::new(body), &[]);
    let (written, mark) = (std::slice::from_ref(stmt), cx.assume.mark());
    simplify_region(cx, &mut body);
    let (known, mut loc) = (cx.facts.depth(), None);
    stmt.walk(&mut |inner| loc = loc.or(if let Stmt::For(count) = inner { count.loc } else { None }));
    let axes = vec![Axis { index: cx.var(Type::I32), start: zero, end: one }];
    let mut nest = Nest { prologue: Vec::new(), axes, body: cx.copy(&body, &[]), loc };
    let found = Batch::new(cx, &mut nest, written, task).and_then(|batch| {
        let rival = if has_parallel_loop(stmt) { batch.by_launches(cx, written) } else { batch.by_threads(cx) };
        let most_threads = batch.most_threads.min(threads.unwrap_or(u32::MAX).max(LANES));
        Batch { most_threads, ..batch }.choose(cx, if threads.is_some() { f64::INFINITY } else { rival }, false)
    });
    cx.facts.truncate(known);
    if found.is_none() {
        cx.assume.retract(mark);
    }
    Some([found?, vec![cx.fetch(cells, zero, stmt.results())]].concat())
}

fn is_used_elsewhere(buffer: Buffer, written: &[Stmt], task: &Region) -> bool {
    accesses(task, buffer).len() != accesses(&Region::new(written.to_vec()), buffer).len()
}

/// What an item gets.
enum Level {
    /// Whatever the schedules of its nests give it.
    AsItIs,
    /// A thread, with a better place for the item's arrays.
    Alone(Alone),
    /// A thread, which fills several rows of a table at once. Like the next, it names one of the item's forms.
    Thread(usize),
    /// A group of this many threads.
    Group(usize, u32),
    /// So many threads of a group, which it shares with its neighbouring [columns], of which there are so many in all.
    Columns(usize, u32, u32),
    /// A [cluster] of this many threads.
    Cluster(usize, u32),
    /// A share of every launch.
    Device,
}

/// A nest whose items could each have a group.
struct Batch<'a> {
    /// Its body is [marked](roles::mark).
    nest: &'a Nest,
    unmarked: Region,
    /// The item as marked in the nest, and then other ways to run it: with tables in the place of shared loops, or with
    /// the levels of a transform in rounds.
    forms: Vec<Placed>,
    /// The nests that must run before the first form, and before those that are made from it.
    prelude: Vec<Stmt>,
    /// The arrays that are also used outside the nest.
    lasting: Vec<Buffer>,
    /// The variable for an item's number, and an estimate of how many there are.
    number: Value,
    items: f64,
    most_threads: u32,
    /// Whether the nest's own schedules might share its loops too, and so do better than a thread for each item.
    is_plain: bool,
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
        let extent = |axis: &Axis| {
            cx.longest_span(axis.start, axis.end).and_then(|most| cx.peek(most)).map(|most| most.max(1) as f64)
        };
        let items = nest.axes.iter().map(extent).product::<Option<f64>>()?;
        let unmarked = nest.body.clone();
        let mut body = nest.body.clone();
        renaming::copy_what_is_read_ahead(cx, &mut body, true);
        cx.learn_own_arrays(&body);
        roles::mark(cx, &mut body, if starved::is_few(cx, items) { Prefer::Width } else { Prefer::Sharing });
        nest.body = body;
        let mut lasting = Footprint::of(written).buffers();
        let arguments: Vec<Buffer> = cx.function.global_buffers().take(cx.arguments.buffers.len()).collect();
        // A launch stands for the rest of a task that is seen in parts. Rows never leave the part that made them.
        let is_part = task.any_effect(|effect| matches!(effect, Effect::Launch(_)));
        lasting.retain(|buffer| {
            is_part && !cx.expanded.contains(buffer)
                || arguments.contains(buffer)
                || is_used_elsewhere(*buffer, written, task)
        });
        let is_plain = !has_phases(cx, &nest.body)
            && !registers::fills_own_rows(cx, &nest.body)
            && !strands_rows(cx, &Nest { body: unmarked.clone(), ..nest.clone() }, &lasting);
        (!is_plain
            || starved::needs_group(cx, nest, &unmarked, items) && !starved::is_in_one_kernel(task, &written[0]))
        .then_some(())?;
        let (number, count) = (cx.var(Type::I32), points(cx, &nest.axes));
        let mut forms = vec![Placed::new(cx, nest, [number, count], &lasting)?];
        let is_repeated = &mut |stmt: &Stmt| matches!(stmt, Stmt::For(it) if !it.parallel && has_parallel_loop(stmt));
        let rereads = items >= MANY_LAUNCHES || nest.body.any(is_repeated);
        let prelude = if rereads { layouts::turn_operands(cx, nest, &mut forms[0].body) } else { Vec::new() };
        if nest.body.any(is_repeated) {
            let mut other = Nest { body: unmarked.clone(), ..nest.clone() };
            roles::mark(cx, &mut other.body, Prefer::Tables);
            if tables(&other.body) > tables(&nest.body) {
                forms.extend(Placed::new(cx, &other, [number, count], &lasting));
            }
        }
        let most_threads = cx.target.max_group_size.min(1024);
        Some(Batch { nest, unmarked, forms, prelude, lasting, number, items, most_threads, is_plain })
    }

    /// The cycles that a thread for each item would take.
    fn by_threads(&self, cx: &mut Context) -> f64 {
        // A group would leave a search for the best few to one thread, where the nest's own schedules share it.
        let plain = Nest { body: self.unmarked.clone(), ..self.nest.clone() };
        if Lockstep::default().share(cx, &plain, 1).is_ok_and(|it| it.keeps_several && it.share > 0.9) {
            return 0.0;
        }
        estimate::by_threads(cx, &self.unmarked, self.fastest(), self.items, None)
    }

    /// The counter in which neighbouring items differ.
    fn fastest(&self) -> Value {
        self.nest.axes[self.nest.axes.len() - 1].index
    }

    /// The cycles that a launch for each nest of `written` would take.
    fn by_launches(&self, cx: &mut Context, written: &[Stmt]) -> f64 {
        if estimate::launches(cx, written) < MANY_LAUNCHES && !self.forms[0].has_windows {
            return 0.0;
        }
        let bytes = estimate::launches(cx, written) * self.items * f64::from(self.forms[0].bytes);
        cx.target.speeds.memory_cycles(bytes) + estimate::by_stages(cx, written, &self.nest.body, self.items, false)
    }

    /// The statements for the level that is chosen, unless that is the `rival`, which takes so many cycles.
    fn choose(mut self, cx: &mut Context, rival: f64, may_flatten: bool) -> Option<Vec<Stmt>> {
        let shares = shares_large_operand(cx, self.nest);
        let is_many = self.items >= f64::from(cx.target.compute_units * LANES / 2);
        let packed = if is_many { packing::widths(cx, self.nest, &self.forms[0], self.number) } else { Vec::new() };
        let sizes = packed.into_iter().chain((LANES.ilog2()..=self.most_threads.ilog2()).map(|bits| 1 << bits));
        let Placed { body, on_chip, bytes, .. } = &self.forms[0];
        let by_groups =
            |size| (estimate::by_groups(cx, body, on_chip, *bytes, size, self.items), Level::Group(0, size));
        let mut ranked: Vec<(f64, Level)> = sizes.filter(|_| !shares || may_flatten).map(by_groups).collect();
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        // A shared loop whose limits are loaded may be far longer than it is taken to be.
        let is_unbounded =
            &mut |it: &Stmt| matches!(it, Stmt::For(it) if it.parallel && cx.longest_span(it.start, it.end).is_none());
        let is_wide = |level: &Level| matches!(level, Level::Group(_, WIDE_GROUP));
        if let Some(place @ 2..) = ranked.iter().position(|it| is_wide(&it.1)).filter(|_| body.any(is_unbounded)) {
            ranked.swap(place, 2);
            ranked[2].0 = ranked[2].0.min(ranked[0].0 * HOPELESS / 2.0);
        }
        ranked.truncate(3);
        ranked.insert(0, (rival, Level::AsItIs));
        for (form, Placed { body, on_chip, bytes, .. }) in self.forms.iter().enumerate() {
            if may_flatten && !has_atomics(body) && has_systolic_table(cx, body, 1, on_chip) {
                let cycles = estimate::by_threads(cx, body, self.fastest(), self.items, Some(on_chip));
                ranked.push((cycles, Level::Thread(form)));
            }
            if form > 0 && has_systolic_table(cx, body, LANES, on_chip) {
                ranked.push((
                    estimate::by_groups(cx, body, on_chip, *bytes, LANES, self.items),
                    Level::Group(form, LANES),
                ));
            }
        }
        let first_in_rounds = self.forms.len();
        for registers in RADIX_REGISTERS.map(|part| (cx.target.registers + 1) / part) {
            if let Some((form, threads)) = radix::in_rounds(cx, &self.forms[0], registers)
                && !ranked.iter().any(|it| matches!(it.1, Level::Group(1.., size) if size == threads))
            {
                let cycles = estimate::by_groups(cx, &form.body, &form.on_chip, form.bytes, threads, self.items);
                if let Some(items) = columns::together(cx, self.nest, &form, threads) {
                    ranked.push((cycles / RADIX_GAIN, Level::Columns(self.forms.len(), threads, items)));
                }
                ranked.push((cycles / RADIX_GAIN, Level::Group(self.forms.len(), threads)));
                self.forms.push(form);
            }
        }
        if may_flatten {
            ranked.extend(alone::ways(cx, &self).into_iter().map(|(cycles, alone)| (cycles, Level::Alone(alone))));
        }
        let count = points(cx, &self.nest.axes);
        if cx.as_int(count) == Some(1)
            && rival.is_normal()
            && let Some((form, threads, cycles)) = cluster::form(cx, self.nest, [self.number, count])
        {
            ranked.push((cycles, Level::Cluster(self.forms.len(), threads)));
            self.forms.push(form);
        }
        // A display's driver ends a kernel that runs for long, and the launches that a group would replace are short.
        if cx.target.watchdog && !may_flatten {
            let longest = f64::from(cx.target.speeds.clock_mhz) * f64::from(WATCHED_MICROS);
            ranked.retain(|it| matches!(it.1, Level::AsItIs) || it.0 <= longest);
        }
        let is_few = self.items < f64::from(2 * cx.target.compute_units);
        let flat =
            (may_flatten && (shares || is_few)).then(|| flatten::over_the_device(cx, self.nest, self.number)).flatten();
        if let Some(flat) = &flat {
            ranked.push((estimate::by_stages(cx, flat, &self.nest.body, self.items, shares), Level::Device));
        } else if shares {
            return None;
        }
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        let best = ranked[0].0;
        // No estimate can tell how long a loop with loaded limits is, or how unequal that makes the items.
        let is_ragged =
            self.unmarked.any(&mut |it| matches!(it, Stmt::For(it) if it.parallel && cx.average_row(it).is_some()));
        let is_unsure = |level: &Level| match level {
            Level::Device => is_ragged,
            Level::AsItIs => self.is_plain,
            _ => false,
        };
        for (cycles, _) in ranked.iter_mut().filter(|it| is_unsure(&it.1)) {
            *cycles = cycles.min(best * HOPELESS);
        }
        ranked.retain(|it| it.0 <= best * if matches!(it.1, Level::Group(..)) { HOPELESS / 2.0 } else { HOPELESS });
        let (level, prelude) = (cx.choose(ranked)?.1, self.prelude.clone());
        let stmts = match level {
            Level::AsItIs => return None,
            Level::Alone(alone) => alone.build(cx, &self),
            Level::Thread(form) => vec![self.build_for_threads(cx, form)],
            Level::Group(form, threads) => {
                if form >= first_in_rounds {
                    cx.explain(self.nest.loc, "each thread takes several levels of the transform in its registers");
                } else {
                    terms::compute_together(cx, &mut self.forms[form]);
                    layouts::pad_rows(cx, &mut self.forms[form]);
                }
                vec![self.build(cx, form, threads, 1)]
            }
            Level::Columns(form, threads, items) => vec![self.build(cx, form, threads, items)],
            Level::Cluster(form, threads) => vec![self.build(cx, form, threads, 1)],
            Level::Device => {
                cx.explain(
                    self.nest.loc,
                    "its sequential loops move outside it, so that each step has the whole device",
                );
                return flat;
            }
        };
        let read = Footprint::of(&stmts).read;
        let is_needed = |fill: &Stmt| Footprint::of([fill]).written.iter().any(|copy| read.contains(copy));
        Some(prelude.into_iter().filter(is_needed).chain(stmts).collect())
    }

    /// The groups that give so many `threads` to each item, and take so many items `together`.
    fn build(mut self, cx: &mut Context, form: usize, threads: u32, together: u32) -> Stmt {
        let (nest, thread, mut placed) = (self.nest, cx.var(Type::I32), self.forms.swap_remove(form));
        cx.learn_range(thread, &Default::default(), &Poly::constant(threads - 1));
        registers::in_shared_loops(cx, &mut placed.body, threads);
        let (steady, group) = (prefetch::steady_arrays(cx, &placed.body, &placed.on_chip), Group { thread, threads });
        distribute(cx, &mut placed.body, group, &placed.on_chip);
        placed.settle(cx, Space::Local);
        unroll_short_loops(cx, &mut placed.body);
        owners::keep_in_registers(cx, &mut placed.body, group, &placed.on_chip);
        barriers::remove_needless(cx, &mut placed.body);
        simplify_region(cx, &mut placed.body);
        prefetch::load_steps_ahead(cx, &mut placed.body, &steady);
        let (shape, kilobytes) = (nest.shape(cx), placed.bytes.div_ceil(1024));
        if threads < LANES {
            cx.explain(
                nest.loc,
                format_args!("{shape} iterations each get {threads} lanes of a group, with {kilobytes} KB on chip"),
            );
            return self.in_subgroups(cx, placed.body, group);
        }
        let text = match cx.target.units_of_group(threads) {
            1 => format!("{shape} iterations each get a group of {threads} threads, with {kilobytes} KB on chip"),
            units => format!("its steps are one kernel, in a cluster of {units} compute units and {threads} threads"),
        };
        cx.explain(nest.loc, text);
        if together > 1 {
            return columns::interleave(cx, (nest, self.number), placed.body, (thread, threads), together);
        }
        cx.passed_through.insert(self.number, placed.whole);
        placed.body.stmts.insert(0, Stmt::op(Effect::Threads(threads), &[], &[thread]));
        self.over_items(cx, placed.body)
    }

    /// The loop over subgroups whose lanes run `body` for several items, each as a `group` of its own.
    fn in_subgroups(&self, cx: &mut Context, mut body: Region, group: Group) -> Stmt {
        let (count, each, mut out) = (points(cx, &self.nest.axes), LANES / group.threads, Vec::new());
        assert!(cx.assume.multiple(&cx.function.values, count, each), "only such widths are offered");
        let subgroups = cx.div_rem(count, each).0;
        groups(cx, &mut out, (subgroups, LANES), self.nest.loc, |cx, out, subgroup, lane| {
            let (slot, thread) = cx.div_rem(lane, group.threads);
            packing::share_subgroup(cx, &mut body, group.threads, slot);
            let number = cx.linear(&[(subgroup, each), (slot, 1)], 0);
            let pairs = [coordinates(cx, &self.nest.axes, number), vec![(self.number, number), (group.thread, thread)]];
            out.extend(cx.copy(&body, &pairs.concat()).stmts);
        });
        out.remove(0)
    }

    fn build_for_threads(mut self, cx: &mut Context, form: usize) -> Stmt {
        let mut placed = self.forms.swap_remove(form);
        table::fill_alone(cx, &mut placed.body, &placed.on_chip);
        placed.settle(cx, Space::Private);
        self.over_items(cx, placed.body)
    }

    /// The parallel loop whose iterations run `body` for one item each.
    fn over_items(&self, cx: &mut Context, mut body: Region) -> Stmt {
        let (nest, pairs) = (self.nest, coordinates(cx, &self.nest.axes, self.number));
        cx.replace(&mut body, &pairs);
        let range = [cx.int(0), points(cx, &nest.axes), cx.int(1)];
        Stmt::For(For { parallel: true, loc: nest.loc, ..For::sequential(self.number, range, body) })
    }
}

fn unroll_short_loops(cx: &mut Context, body: &mut Region) {
    simplify_region(cx, body);
    std::mem::swap(&mut cx.function.body, body);
    unroll_small_loops(&mut cx.function);
    std::mem::swap(&mut cx.function.body, body);
}

/// The number of tables in a marked `body`.
fn tables(body: &Region) -> usize {
    let mut count = 0;
    body.walk_ops(|op| count += usize::from(op.effect == Effect::Barrier));
    count
}

/// Whether the arrays of an item can no longer become private.
fn has_atomics(body: &Region) -> bool {
    body.any_effect(|effect| matches!(effect, Effect::Atomic(..)))
}

fn has_systolic_table(cx: &mut Context, body: &Region, lanes: u32, own: &[Buffer]) -> bool {
    body.any(
        &mut |stmt| matches!(role(cx, stmt), Role::Skewed(table) if Systolic::of(cx, &table, lanes, own).is_some()),
    )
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

/// Whether the schedules of `nest` would leave each thread to walk a row that stands for a private array. Neighbouring
/// threads would then be a whole row apart, which is worse than the array was.
fn strands_rows(cx: &mut Context, nest: &Nest, lasting: &[Buffer]) -> bool {
    let mut rows = Footprint::of(&nest.body.stmts).written;
    rows.retain(|buffer| cx.expanded.contains(buffer));
    !rows.is_empty()
        && (cooperate::loops(cx, &nest.body).is_err()
            || rows.iter().any(|row| !lasting.contains(row)) && nest.gets_thread_for_each(cx))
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
