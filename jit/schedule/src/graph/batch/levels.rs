//! Estimates the time of a batch with a thread, a group or the whole device for each item, and chooses.

use super::alone::{self, Alone};
use super::placement::{self, Placed};
use super::roles::{self, Prefer, Role, role};
use super::table::Systolic;
use super::{cluster, columns, estimate, flatten, layouts, packing, radix, registers, renaming, starved, terms};
use crate::Nest;
use crate::nest::Axis;
use crate::steps::tile::points;
use crate::steps::{Lockstep, cooperate};
use updraft_analysis::{Context, Footprint, Variance, accesses, has_effect, has_parallel_loop};
use updraft_ir::{Buffer, Effect, For, LANES, Region, Space, Stmt, Type, Value};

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
pub(super) struct Batch<'a> {
    /// Its body is [marked](roles::mark).
    pub nest: &'a Nest,
    pub unmarked: Region,
    /// The item as marked in the nest, and then other ways to run it: with tables in the place of shared loops, or with
    /// the levels of a transform in rounds.
    pub forms: Vec<Placed>,
    /// The nests that must run before the first form, and before those that are made from it.
    pub prelude: Vec<Stmt>,
    /// The arrays that are also used outside the nest.
    pub lasting: Vec<Buffer>,
    /// The variable for an item's number, and an estimate of how many there are.
    pub number: Value,
    pub items: f64,
    pub most_threads: u32,
    /// Whether the nest's own schedules might share its loops too, and so do better than a thread for each item.
    pub is_plain: bool,
}

impl<'a> Batch<'a> {
    pub fn new(cx: &mut Context, nest: &'a mut Nest, written: &[Stmt], task: &Region) -> Option<Batch<'a>> {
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
    pub fn by_threads(&self, cx: &mut Context) -> f64 {
        // A group would leave a search for the best few to one thread, where the nest's own schedules share it.
        let plain = Nest { body: self.unmarked.clone(), ..self.nest.clone() };
        if Lockstep::default().share(cx, &plain, 1).is_ok_and(|it| it.keeps_several && it.share > 0.9) {
            return 0.0;
        }
        estimate::by_threads(cx, &self.unmarked, self.fastest(), self.items, None)
    }

    /// The counter in which neighbouring items differ.
    pub fn fastest(&self) -> Value {
        self.nest.axes[self.nest.axes.len() - 1].index
    }

    /// The cycles that a launch for each nest of `written` would take.
    pub fn by_launches(&self, cx: &mut Context, written: &[Stmt]) -> f64 {
        if estimate::launches(cx, written) < MANY_LAUNCHES && !self.forms[0].has_windows {
            return 0.0;
        }
        let bytes = estimate::launches(cx, written) * self.items * f64::from(self.forms[0].bytes);
        cx.target.speeds.memory_cycles(bytes) + estimate::by_stages(cx, written, &self.nest.body, self.items, false)
    }

    /// Whether the nest's own schedules would give its few items no more than a subgroup each.
    fn is_left_to_few_threads(&self, cx: &mut Context) -> bool {
        starved::is_few(cx, self.items) && cooperate::loops(cx, &self.unmarked).is_err()
    }

    /// The sizes of group that are worth timing, each with its cycles.
    fn best_groups(&self, cx: &mut Context) -> Vec<(f64, Level)> {
        let is_many = self.items >= f64::from(cx.target.compute_units * LANES / 2);
        let packed = if is_many { packing::widths(cx, self.nest, &self.forms[0], self.number) } else { Vec::new() };
        let sizes = packed.into_iter().chain((LANES.ilog2()..=self.most_threads.ilog2()).map(|bits| 1 << bits));
        let Placed { body, on_chip, bytes, .. } = &self.forms[0];
        let by_groups =
            |size| (estimate::by_groups(cx, body, on_chip, *bytes, size, self.items), Level::Group(0, size));
        let mut ranked: Vec<(f64, Level)> = sizes.map(by_groups).collect();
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
        ranked
    }

    /// Adds the forms that take several levels of a transform in registers, and their levels to those `ranked`.
    fn add_rounds(&mut self, cx: &mut Context, ranked: &mut Vec<(f64, Level)>) {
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
    }

    /// The statements for the level that is chosen, unless that is the `rival`, which takes so many cycles.
    pub fn choose(mut self, cx: &mut Context, rival: f64, may_flatten: bool) -> Option<Vec<Stmt>> {
        let shares = shares_large_operand(cx, self.nest);
        let mut ranked = if shares && !may_flatten { Vec::new() } else { self.best_groups(cx) };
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
        self.add_rounds(cx, &mut ranked);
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
        } else if shares && !(may_flatten && self.is_left_to_few_threads(cx)) {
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
}

/// The number of tables in a marked `body`.
fn tables(body: &Region) -> usize {
    let mut count = 0;
    body.walk_ops(|op| count += usize::from(op.effect == Effect::Barrier));
    count
}

/// Whether the arrays of an item can no longer become private.
pub(super) fn has_atomics(body: &Region) -> bool {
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
            .any(|buffer| cx.is_private(buffer) && placement::is_shared(cx, body, buffer))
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

fn is_used_elsewhere(buffer: Buffer, written: &[Stmt], task: &Region) -> bool {
    accesses(task, buffer).len() != accesses(&Region::new(written.to_vec()), buffer).len()
}
