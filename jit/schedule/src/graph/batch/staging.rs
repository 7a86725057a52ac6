//! Gives each item a lane, and passes the rows that the items of a subgroup walk through local memory.
//!
//! A recurrence along a row, as in a tridiagonal solve or a recursive filter, cannot be shared, and neighbouring lanes
//! are then a whole row apart. So the subgroup copies a strip of all its rows together, in whole lines, while it works
//! on the strip before. Results go back the same way.

use super::checks_first::take_checks;
use super::distribute::{define, provided};
use super::roles::{iterations, unmark};
use super::sliding::slide_windows;
use super::starved;
use crate::Nest;
use crate::arrays::interleave_on_chip;
use crate::graph::flatten::tentatively;
use crate::graph::nests::{Rows, groups};
use crate::nest::computed_variables;
use crate::steps::tile::{coordinates, points};
use crate::steps::{cache, cooperate};
use updraft_analysis::{
    Context, Footprint, Poly, Variance, accesses, barrier, escapes, has_loop, is_near, replace_ops, store, used_values,
};
use updraft_ir::{
    BinaryOp, Buffer, Effect, Element, End, For, If, LANES, Op, Region, Space, Stmt, Substitution, Type, Value,
    ValueList,
};

/// The fewest iterations of a loop that pay for starting its copies.
const MIN_ITERATIONS: i64 = 32;
/// The most values in the unrolled code of a strip.
const MAX_SIZE: usize = 2400;

/// The iterations of a strip, and whether private arrays lie in local memory too.
#[derive(Clone, Copy)]
struct Shape {
    strip: u32,
    keeps_arrays: bool,
}

/// What stands for the parallel loop `batch`, if its rows are worth staging and that is the choice.
pub(super) fn in_strips(cx: &mut Context, batch: &For) -> Option<Vec<Stmt>> {
    (cx.ty(batch.index) == Type::I32 && batch.body.stmts.iter().any(has_loop)).then_some(())?;
    tentatively(cx, |cx| {
        (!batch.body.any_effect(Effect::is_special) && has_walk(cx, &batch.body)).then_some(())?;
        let mut nest = Nest::new(cx, Vec::new(), batch.clone());
        nest.learn(cx);
        (nest.fits_one_counter(cx) && cooperate::loops(cx, &nest.body).is_err()).then_some(())?;
        // Pairs of rows are better off in tiles, which load each row once for many pairs.
        let sides = nest.axes.last_chunk().map(|sides: &[_; 2]| sides.map(|axis| axis.index));
        sides.is_none_or(|sides| cache::find_predicated(cx, &nest, sides).is_none()).then_some(())?;
        let count = points(cx, &nest.axes);
        let items = cx.peek(count).filter(|&items| items >= LANES.into() && cx.within(count, 0, 1 << 30))?;
        (!starved::is_few(cx, items as f64) || !starved::suits_lanes(cx, &nest)).then_some(())?;
        let checks = take_checks(cx, &mut nest.body)?;
        unmark(&mut nest.body);
        carry_neighbours(cx, &mut nest.body);
        slide_windows(cx, &mut nest.body, true);

        // With so few, each subgroup waits for its own loads, however well they coalesce.
        let is_few = items <= i64::from(cx.target.compute_units * cx.target.speeds.busy_threads / 4);
        let stager = Stager::new(cx, &nest, is_few);
        let shapes = stager.shapes(cx)?;
        let shape = cx.choose(shapes.into_iter().map(Some).chain([None]).collect())??;
        let text = format!(
            "iterations each get a thread, whose rows pass through local memory {} elements at a time",
            shape.strip
        );
        let extents = nest.shape(cx);
        cx.explain(nest.loc, format_args!("{extents} {text}"));
        let rows = Rows { axes: nest.axes.clone(), earlier: Vec::new() };
        let mut out = if checks.is_empty() { checks } else { rows.around(cx, checks, nest.loc) };
        stager.build(cx, &mut out, shape);
        Some(out)
    })
}

/// Whether the items of `nest`, whose `body` this is, walk rows that only staging can help with.
pub(super) fn has_rows_to_stage(cx: &mut Context, nest: &Nest, body: &Region) -> bool {
    let nest = Nest { body: body.clone(), ..nest.clone() };
    has_walk(cx, body)
        && cooperate::loops(cx, body).is_err()
        && !Stager::new(cx, &nest, false).all_walks(cx, &body.stmts).is_empty()
}

/// A quick test: a long loop carries something or stores, and has no loop inside.
fn has_walk(cx: &mut Context, body: &Region) -> bool {
    body.any(&mut |stmt| {
        matches!(stmt, Stmt::For(it) if !it.parallel && !it.body.stmts.iter().any(has_loop) && iterations(cx, it) >= MIN_ITERATIONS)
    })
}

fn carry_neighbours(cx: &mut Context, region: &mut Region) {
    updraft_opt::carry_recurrences(cx, region);
    region.stmts.iter_mut().flat_map(Stmt::regions_mut).for_each(|inner| carry_neighbours(cx, inner));
}

/// An access that every iteration of a loop makes, to elements that follow from the item and the counter.
struct Walk {
    op: Op,
    buffer: Buffer,
    /// Whether the elements of one item are adjacent. Otherwise those of neighbouring items are.
    is_along: bool,
}

struct Stager<'a> {
    nest: &'a Nest,
    is_few: bool,
    /// Tells what an item computes for itself, and also what differs between items.
    computed: Variance,
    per_item: Variance,
    /// The first item of the subgroup, the thread's lane, and whether that has an item.
    first: Value,
    lane: Value,
    exists: Value,
    /// The local arrays so far, each with its elements and its number of strips. Every loop uses them anew.
    tiles: Vec<(Element, u32, Buffer)>,
}

impl<'a> Stager<'a> {
    fn new(cx: &mut Context, nest: &'a Nest, is_few: bool) -> Stager<'a> {
        let variables = computed_variables(&nest.body);
        let per_item = Variance::of(variables.iter().copied().chain(nest.axes.iter().map(|axis| axis.index)));
        let [first, lane] = [0; 2].map(|_| cx.var(Type::I32));
        let exists = cx.always();
        Stager { nest, is_few, computed: Variance::of(variables), per_item, first, lane, exists, tiles: Vec::new() }
    }

    /// Whether all items take the same way through `stmt`, as far as it decides that itself.
    fn is_common(&self, cx: &Context, stmt: &Stmt) -> bool {
        let deciding = match stmt {
            Stmt::For(count) => vec![count.start, count.end, count.step],
            Stmt::If(branch) => vec![branch.test],
            _ => return false,
        };
        let mut per_item = self.per_item.clone();
        let yields = stmt.regions().iter().all(|inner| matches!(inner.end, End::Yield(_)));
        yields && !escapes(stmt) && !deciding.into_iter().any(|value| per_item.varies(cx, value))
    }

    /// The walks of each loop in `stmts` that all items run together.
    fn all_walks(&self, cx: &mut Context, stmts: &[Stmt]) -> Vec<Vec<Walk>> {
        let mut all = Vec::new();
        for stmt in stmts.iter().filter(|stmt| has_loop(stmt)) {
            if self.is_common(cx, stmt) {
                all.extend(Some(self.walks(cx, stmt)).filter(|walks| !walks.is_empty()));
                stmt.regions().iter().for_each(|inner| all.extend(self.all_walks(cx, &inner.stmts)));
            }
        }
        all
    }

    fn walks(&self, cx: &mut Context, stmt: &Stmt) -> Vec<Walk> {
        let Stmt::For(count) = stmt else { return Vec::new() };
        let is_plain = count.counts_by_ones(cx);
        if !is_plain || count.body.stmts.iter().any(has_loop) || iterations(cx, count) < MIN_ITERATIONS {
            return Vec::new();
        }
        let (footprint, mut computed) = (Footprint::of([stmt]), self.computed.clone());
        let walk = |stmt: &Stmt| {
            let Stmt::Op(op @ Op { effect: Effect::Load(buffer) | Effect::Store(buffer), .. }) = stmt else {
                return None;
            };
            let is_wide = cx.element_bytes(*buffer) >= 4;
            (cx.is_global(*buffer) && is_wide && !computed.varies(cx, op.args[0])).then_some(())?;
            // An array that changes is only touched at one element, by a load and then a store at most.
            let ops = accesses(&count.body, *buffer);
            let is_at_top = |op: &Op| count.body.stmts.iter().any(|it| matches!(it, Stmt::Op(own) if own == op));
            let is_update = matches!(ops[..], [load, store] if load.effect.writes().is_none()
                && load.args[0] == store.args[0] && is_at_top(load) && is_at_top(store));
            let is_orderly = footprint.is_alone(&cx.function, *buffer) && (ops.len() == 1 || is_update);
            (is_orderly || !footprint.changes(&cx.function, *buffer)).then_some(())?;
            let index = cx.poly(op.args[0]);
            let [along, across] = [count.index, self.nest.axes[self.nest.axes.len() - 1].index].map(|counter| {
                let (stride, rest) = index.split(counter);
                let is_linear =
                    !stride.atoms().chain(rest.atoms()).any(|atom| Variance::of([counter]).varies(cx, atom));
                stride.eval(|atom| cx.peek(atom)).filter(|_| is_linear).map(|stride| stride as i64)
            });
            let (along, across) = (along?, across?);
            let is_along = index.split(count.index).0.as_constant().is_some_and(|it| it.abs() == 1) && across.abs() > 4;
            let is_ahead = self.is_few && along != 0 && is_near(across) && !footprint.changes(&cx.function, *buffer);
            (is_along || is_ahead).then(|| Walk { op: op.clone(), buffer: *buffer, is_along })
        };
        count.body.stmts.iter().filter_map(walk).collect()
    }

    fn private_arrays(&self, cx: &Context) -> Vec<(Buffer, u32)> {
        let arrays = Footprint::of(&self.nest.body.stmts).buffers().into_iter();
        let arrays = arrays.filter(|&array| cx.is_private(array));
        arrays.filter_map(|array| Some((array, cx.function.constant_length(array)?))).collect()
    }

    /// The shapes that fit, best first, if there is anything to stage.
    fn shapes(&self, cx: &mut Context) -> Option<Vec<Shape>> {
        let loops = self.all_walks(cx, &self.nest.body.stmts);
        let bytes = |buffer: Buffer| cx.element_bytes(buffer);
        let widest = loops.iter().flatten().map(|walk| bytes(walk.buffer)).max()?;
        // Loops may need different tiles, so those of the loads and those of the stores are counted apart.
        let most = |is_store: bool| {
            let own = |walks: &Vec<Walk>| walks.iter().filter(|it| it.op.effect.writes().is_some() == is_store).count();
            loops.iter().map(own).max().unwrap_or(0) as u32
        };
        let kinds = if loops
            .iter()
            .flatten()
            .all(|walk| cx.function.buffers[walk.buffer].element == cx.function.buffers[loops[0][0].buffer].element)
        {
            1
        } else {
            4
        };
        let tiles = kinds * (2 * most(false) + most(true));
        let private: u32 = self.private_arrays(cx).iter().map(|&(array, length)| length * bytes(array)).sum();
        let [short, long] = [64 / widest, 128 / widest];
        let mut shapes = vec![Shape { strip: short, keeps_arrays: true }, Shape { strip: long, keeps_arrays: false }];
        shapes.insert(
            if self.is_few { 0 } else { 1 },
            Shape { strip: if self.is_few { LANES } else { short }, keeps_arrays: false },
        );
        // A compute unit needs a few subgroups at once, if there are so many.
        let room = cx.target.local_memory / if self.is_few { 2 } else { 3 };
        shapes.retain(|shape| {
            let arrays = if shape.keeps_arrays { private } else { 0 };
            (arrays > 0) == shape.keeps_arrays
                && LANES.saturating_mul(tiles * (shape.strip + 1) * widest + arrays) <= room
        });
        shapes.dedup_by_key(|shape| (shape.strip, shape.keeps_arrays));
        (!shapes.is_empty()).then_some(shapes)
    }

    fn build(mut self, cx: &mut Context, out: &mut Vec<Stmt>, shape: Shape) {
        let count = points(cx, &self.nest.axes);
        let subgroups = cx.div_ceil(count, LANES);
        groups(cx, out, (subgroups, LANES), self.nest.loc, |cx, out, group, lane| {
            cx.learn_range(lane, &Poly::default(), &Poly::constant(LANES - 1));
            (self.first, self.lane) = (cx.linear(&[(group, LANES)], 0), lane);
            self.exists = self.has_item(cx, lane);
            let mut body = self.nest.body.clone();
            self.region(cx, &mut body, shape.strip);
            for (array, _) in self.private_arrays(cx).into_iter().filter(|_| shape.keeps_arrays) {
                interleave_on_chip(cx, &mut body, array, (lane, LANES));
            }
            let number = cx.add(self.first, lane);
            let pairs = coordinates(cx, &self.nest.axes, number);
            cx.replace(&mut body, &pairs);
            out.extend(body.stmts);
        });
    }

    fn has_item(&self, cx: &mut Context, lane: Value) -> Value {
        let (count, number) = (points(cx, &self.nest.axes), cx.add(self.first, lane));
        let is_whole = cx.is_known_multiple(count, LANES);
        if is_whole { cx.always() } else { cx.less(number, count) }
    }

    fn region(&mut self, cx: &mut Context, region: &mut Region, strip: u32) {
        for mut stmt in std::mem::take(&mut region.stmts) {
            if self.all_walks(cx, std::slice::from_ref(&stmt)).is_empty() {
                let zeros: ValueList = stmt.results().iter().map(|&result| cx.zero_like(result)).collect();
                let own = cx.copy(&Region::yielding(vec![stmt.clone()], stmt.results()), &[]);
                let arms = [own, Region::yielding(Vec::new(), &zeros)];
                region.stmts.push(Stmt::If(If { test: self.exists, arms, results: stmt.results().clone() }));
                continue;
            }
            match (self.walks(cx, &stmt), &mut stmt) {
                (walks, Stmt::For(count)) if !walks.is_empty() => {
                    self.stage(cx, &mut region.stmts, count, &walks, strip)
                }
                _ => {
                    stmt.regions_mut().iter_mut().for_each(|inner| self.region(cx, inner, strip));
                    region.stmts.push(stmt);
                }
            }
        }
    }

    /// A local array for each of the `walks`, with room for two strips if it loads.
    fn tiles_for(&mut self, cx: &mut Context, walks: &[Walk], strip: u32) -> Vec<Buffer> {
        let mut taken = Vec::new();
        for walk in walks {
            let kind =
                (cx.function.buffers[walk.buffer].element, if walk.op.effect.writes().is_some() { 1 } else { 2 });
            let free =
                self.tiles.iter().find(|tile| (tile.0, tile.1) == kind && !taken.contains(&tile.2)).map(|tile| tile.2);
            taken.push(free.unwrap_or_else(|| {
                let tile = cx.function.add_array("strip", Space::Local, kind.0, kind.1 * LANES * (strip + 1));
                self.tiles.push((kind.0, kind.1, tile));
                tile
            }));
        }
        taken
    }

    fn stage(&mut self, cx: &mut Context, out: &mut Vec<Stmt>, count: &For, walks: &[Walk], strip: u32) {
        let tiles = self.tiles_for(cx, walks, strip);
        let strips = Strips { stager: self, count, walks, tiles, strip, span: cx.span(count.start, count.end) };
        let range = [cx.int(0), cx.div_ceil(strips.span, strip), cx.int(1)];
        out.push(barrier());
        strips.transfer(cx, out, range[0], false);
        let results = cx.count(out, range, &count.inits, |cx, out, number, carried| {
            let next = cx.linear(&[(number, 1)], 1);
            strips.transfer(cx, out, next, false);
            out.extend([Stmt::op(Effect::AwaitCopies(1), &[], &[]), barrier()]);
            let carried =
                provided(cx, out, strips.stager.exists, carried, |cx, out| strips.run(cx, out, number, carried));
            out.push(barrier());
            strips.transfer(cx, out, number, true);
            carried
        });
        out.extend([Stmt::op(Effect::AwaitCopies(0), &[], &[]), barrier(), define(cx, &count.results, &results)]);
    }
}

/// A loop, cut into strips.
struct Strips<'a> {
    stager: &'a Stager<'a>,
    count: &'a For,
    walks: &'a [Walk],
    tiles: Vec<Buffer>,
    strip: u32,
    span: Value,
}

impl Strips<'_> {
    /// The place in a tile of a lane's element for a step of the strip with this `number`. The rows' odd pitch keeps the
    /// lanes on different banks.
    fn place(&self, cx: &mut Context, is_store: bool, number: Value, lane: Value, step: Value) -> Value {
        let half = cx.binary_imm(BinaryOp::And, number, (!is_store).into());
        let place = cx.linear(&[(half, LANES * (self.strip + 1)), (lane, self.strip + 1), (step, 1)], 0);
        cx.canonical(place)
    }

    /// Appends the copies that bring a strip in, or the stores that take it back.
    fn transfer(&self, cx: &mut Context, out: &mut Vec<Stmt>, number: Value, is_back: bool) {
        let Stager { nest, first, lane, .. } = *self.stager;
        let (row, column) = cx.div_rem(lane, self.strip);
        let walks = self.walks.iter().zip(&self.tiles).filter(|(walk, _)| walk.op.effect.writes().is_some() == is_back);
        let (mut loads, mut stores) = (Vec::new(), Vec::new());
        for ((walk, &tile), part) in walks.flat_map(|walk| (0..self.strip).map(move |part| (walk, part))) {
            let (owner, step) = if walk.is_along {
                (cx.linear(&[(row, 1)], part * (LANES / self.strip)), column)
            } else {
                (lane, cx.int(part))
            };
            let (item, trip) = (cx.add(first, owner), cx.linear(&[(number, self.strip), (step, 1)], 0));
            let mut pairs = coordinates(cx, &nest.axes, item);
            pairs.push((self.count.index, cx.add(self.count.start, trip)));
            let index = Substitution::of(pairs).value(cx, walk.op.args[0]);
            let (index, place) = (cx.canonical(index), self.place(cx, is_back, number, owner, step));
            let tests = [self.stager.has_item(cx, owner), cx.less(trip, self.span)];
            let exists = cx.and(tests[0], tests[1]);
            if is_back {
                let element = cx.load(&mut loads, tile, place);
                stores.push(Stmt::when(exists, vec![store(walk.buffer, index, element)]));
            } else {
                loads.push(Stmt::op(
                    Effect::Copy { to: tile, from: walk.buffer, count: 1 },
                    &[place, index, exists],
                    &[],
                ));
            }
        }
        out.extend(loads.into_iter().chain(stores).chain((!is_back).then(|| Stmt::op(Effect::CommitCopies, &[], &[]))));
    }

    /// Appends the iterations of one strip, and gives what they carry on.
    fn run(&self, cx: &mut Context, out: &mut Vec<Stmt>, number: Value, carried: &[Value]) -> ValueList {
        let (step, done) = (cx.var(Type::I32), cx.linear(&[(number, self.strip)], 0));
        let mut trip = For { index: step, ..self.count.clone() };
        replace_ops(&mut trip.body, &mut |op, out| {
            let Some(walk) = self.walks.iter().position(|walk| walk.op == *op) else { return false };
            let mut moved = op.clone();
            moved.effect.map_buffers(|_| self.tiles[walk]);
            moved.args[0] = self.place(cx, op.effect.writes().is_some(), number, self.stager.lane, step);
            out.push(Stmt::Op(moved));
            true
        });
        let counter = cx.linear(&[(self.count.start, 1), (done, 1), (step, 1)], 0);
        cx.replace(&mut trip.body, &[(self.count.index, counter)]);
        let (left, whole) = (cx.sub(self.span, done), cx.int(self.strip));
        let (mut unrolled, mut partial) = (Vec::new(), Vec::new());
        let range = [cx.int(0), cx.binary(BinaryOp::Min, left, whole), cx.int(1)];
        let last =
            cx.count(&mut partial, range, carried, |cx, out, step, carried| cx.trip(out, &trip, step, carried, &[]));
        if self.strip as usize * used_values(cx, &trip.body).len() > MAX_SIZE {
            out.extend(partial);
            return last;
        }
        let all = (0..self.strip).fold(ValueList::from(carried), |carried, step| {
            let step = cx.int(step);
            cx.trip(&mut unrolled, &trip, step, &carried, &[])
        });
        let (arms, results) =
            ([Region::yielding(partial, &last), Region::yielding(unrolled, &all)], cx.vars_like(carried));
        out.push(Stmt::If(If { test: cx.less(left, whole), arms, results: results.clone() }));
        results
    }
}
