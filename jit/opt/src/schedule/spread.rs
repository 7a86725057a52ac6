//! Spread: shares the inner loops of each point, or row, among several threads.
//!
//! All that a trip does without its carried values is done by the lanes, a strip of trips at a time, so neighbouring
//! threads touch neighbouring elements. A carried value whose order cannot be seen is combined across the lanes at
//! the end. For the others, the lanes leave their terms in local memory, and one thread for each row, its owner, takes
//! them in Java's order. The owners are neighbours, so that a subgroup advances many rows at once.

use super::combine::Team;
use super::jam::{Point, jam};
use super::map::{self, Map};
use super::nest::Nest;
use super::plan::Spreading;
use super::tile::has_private_array;
use super::{Kernel, OuterAxis, keep, unroll};
use crate::analysis::{Footprint, Update, Variance, escapes, has_effect, has_loop};
use crate::context::{Context, barrier, store};
use updraft_ir::{
    BinaryOp, Buffer, Builtin, CompareOp, Effect, FloatMode, For, If, Region, Space, Stmt, Substitution, Type, Value,
    ValueList,
};

/// Keeps the owners on different banks, and their terms aligned.
const PADDING: u32 = 4;
const MAX_TERMS: usize = 8;

/// How a loop's carried values are computed once its trips are spread. Both lists hold positions among them.
#[derive(Default)]
pub(super) struct Carried {
    pub unordered: Vec<(usize, Update)>,
    pub ordered: Vec<usize>,
    /// What the ordered values need from each trip.
    pub terms: Vec<Value>,
}

impl Carried {
    pub fn of(cx: &mut Context, count: &For, reorder: bool) -> Carried {
        let (mut carried, next) = (Carried::default(), count.body.end.args());
        let mut with_any = Variance::of(count.params.iter().copied());
        for (position, &param) in count.params.iter().enumerate() {
            let mut with_this = Variance::of([param]);
            let alone = (0..next.len()).all(|other| other == position || !with_this.varies(cx, next[other]));
            match Update::of(cx, param, next[position]) {
                Some(update) if alone && (reorder || update.is_exact(cx)) && !with_any.varies(cx, update.term) => {
                    carried.unordered.push((position, update))
                }
                _ => carried.ordered.push(position),
            }
        }
        let mut pending: Vec<Value> = carried.ordered.iter().map(|&position| next[position]).collect();
        let mut seen = rustc_hash::FxHashSet::default();
        while let Some(value) = pending.pop() {
            if !seen.insert(value) || cx.is_uniform(value) || value == count.index {
            } else if with_any.varies(cx, value) {
                pending.extend(cx[value].operands());
            } else {
                carried.terms.push(value);
            }
        }
        carried
    }
}

/// The loops of `region` to spread, or why there is one that cannot be.
pub(super) fn loops<'a>(cx: &mut Context, region: &'a Region) -> Result<Vec<&'a For>, &'static str> {
    let mut found = Vec::new();
    for stmt in &region.stmts {
        match stmt {
            Stmt::For(count) => found.push(check_loop(cx, count).map(|()| count)?),
            Stmt::If(branch) if has_loop(stmt) && branch.results.is_empty() && !escapes(stmt) => {
                for arm in &branch.arms {
                    found.extend(loops(cx, arm)?);
                }
            }
            _ if has_loop(stmt) => return Err("an inner loop is not counted, or can be left early"),
            _ if changes_memory(stmt) && !stmt.results().is_empty() => {
                return Err("a result depends on a store or an atomic operation");
            }
            _ => {}
        }
    }
    Ok(found)
}

fn changes_memory(stmt: &Stmt) -> bool {
    has_effect(stmt, |effect| !matches!(effect, Effect::Load(_) | Effect::Check(_)))
}

fn check_loop(cx: &mut Context, count: &For) -> Result<(), &'static str> {
    if cx.as_int(count.step) != Some(1) || cx.ty(count.index) != Type::I32 {
        return Err("an inner loop does not count by ones");
    }
    unroll::can_overlap(cx, count)?;
    if Carried::of(cx, count, false).terms.len() > MAX_TERMS { Err("an inner loop carries too much") } else { Ok(()) }
}

pub(super) fn spread(cx: &mut Context, nest: &Nest, plan: &Spreading) -> Result<Kernel, &'static str> {
    let threads = plan.rows * plan.lanes;
    if threads > cx.target.max_group_size || plan.pack * plan.repeat > 256 {
        return Err("it is too large for the device");
    }
    if has_private_array(cx, nest) || loops(cx, &nest.body)?.is_empty() || !nest.fits_one_counter(cx) {
        return Err("it has private arrays, no inner loop, or a size that the host cannot tell");
    }
    let mut body = keep::align_starts(cx, &nest.body, plan.pack);
    let slot = cx.var(Type::I32);
    if plan.keep {
        keep::rows_in_registers(cx, nest, &mut body, plan, slot)?;
    }
    let rows = map::points(cx, &nest.axes);
    let tiles = [cx.div_ceil(rows, plan.rows), cx.int(1), cx.int(1)];
    let map = Map::new(cx, tiles, None);
    if !map.direct[0] {
        return Err("it has too many rows");
    }
    let (thread, group) = (cx.builtin(Builtin::LocalId(0)), map.tile(cx)[0]);
    let (slow, fast) = cx.div_rem(thread, if plan.across { plan.rows } else { plan.lanes });
    let (row, lane) = if plan.across { (fast, slow) } else { (slow, fast) };
    let number = cx.linear(&[(group, plan.rows), (row, 1)], 0);
    let even = !cx.options.generalise && cx.assume.multiple(&cx.function.values, rows, plan.rows);
    let exists = if even { cx.always() } else { cx.compare(CompareOp::ULt, number, rows) };
    let mut spreader = Spreader {
        plan,
        team: Team { row, rows: plan.rows, lane, lanes: plan.lanes },
        thread,
        slot,
        point: Point::new(map::coordinates(cx, &nest.axes, number), exists),
        unsynchronised: Footprint::default(),
        out: nest.prologue.clone(),
    };
    spreader.region(cx, &body);
    let local = Footprint::of(&spreader.out)
        .written
        .into_iter()
        .filter(|&buffer| cx.function.buffers[buffer].space == Space::Local);
    let bytes = local
        .map(|buffer| cx.function.constant_length(buffer).unwrap_or(0) * cx.function.buffers[buffer].element.bytes());
    if bytes.sum::<u32>() > cx.target.local_memory - 1024 {
        return Err("its terms do not fit in local memory");
    }
    Ok(Kernel {
        body: Region::new(spreader.out),
        group_size: [threads, 1, 1],
        groups: map.groups,
        dimensions: 1,
        resident_groups: Some(plan.resident).filter(|&groups| groups > 0),
        outer: (nest.axes.len() == 1).then(|| OuterAxis {
            dimension: 0,
            origin: nest.axes[0].start,
            trips_per_group: plan.rows,
        }),
    })
}

struct Spreader<'a> {
    plan: &'a Spreading,
    team: Team,
    thread: Value,
    /// Stands for a trip's number among its lane's, in the indices of rows that are kept in registers.
    slot: Value,
    /// The thread's row. Its lanes all hold the same values.
    point: Point,
    /// What was touched since the last barrier.
    unsynchronised: Footprint,
    out: Vec<Stmt>,
}

/// The trips of a spread loop.
#[derive(Clone, Copy)]
struct Trips {
    /// Where the first strip starts, which is `skipped` trips before the loop does.
    origin: Value,
    skipped: u32,
    /// The distance from the origin to the loop's end.
    span: Value,
    /// The greatest of 1, a pack and a strip that is known to divide the span.
    granule: u32,
}

impl Spreader<'_> {
    fn region(&mut self, cx: &mut Context, region: &Region) {
        for stmt in &region.stmts {
            let mask = self.point.mask;
            if let Stmt::If(branch) = stmt
                && has_loop(stmt)
            {
                let test = self.point.get(cx, branch.test);
                for (test, arm) in [test, cx.not(test)].into_iter().zip(&branch.arms) {
                    self.point.mask = cx.and(mask, test);
                    self.region(cx, arm);
                }
            } else {
                self.synchronise(cx, stmt);
                if matches!(stmt, Stmt::For(_)) {
                    self.spread_loop(cx, stmt);
                } else {
                    let is_leader = if changes_memory(stmt) { cx.is_zero(self.team.lane) } else { mask };
                    self.point.mask = cx.and(mask, is_leader);
                    jam(cx, std::slice::from_mut(&mut self.point), std::slice::from_ref(stmt), &mut self.out);
                }
            }
            self.point.mask = mask;
        }
    }

    /// Adds a barrier if `stmt` could meet what another lane did before it.
    fn synchronise(&mut self, cx: &Context, stmt: &Stmt) {
        let mut touched = Footprint::of([stmt]);
        touched.read.retain(|&buffer| cx.is_global(buffer));
        touched.written.retain(|&buffer| cx.is_global(buffer));
        if self.unsynchronised.conflicts(&cx.function, &touched) {
            self.out.push(barrier());
            self.unsynchronised = Footprint::default();
        }
        self.unsynchronised.add(stmt);
    }

    fn spread_loop(&mut self, cx: &mut Context, stmt: &Stmt) {
        let Stmt::For(count) = self.point.values.clone().copy_stmt(&mut cx.function, stmt) else {
            unreachable!("a copy of a loop")
        };
        let carried = Carried::of(cx, &count, self.plan.reorder && cx.options.floats == FloatMode::Fast);
        let (trips, strip) = (self.trips(cx, &count), self.plan.strip());
        let mut out = std::mem::take(&mut self.out);
        let owners = (!carried.ordered.is_empty()).then(|| self.owners(cx, &mut out, &carried, trips));
        let strips = match &owners {
            _ if self.plan.keep => cx.int(1),
            // Owners bring barriers, so all rows take as many strips as the longest.
            Some(_) if !cx.is_host(trips.span) => {
                let team = Team::whole_group(cx, self.thread, self.plan.rows * self.plan.lanes);
                let own = cx.div_ceil(trips.span, strip);
                team.combine(cx, &mut out, BinaryOp::Max, own)
            }
            _ => cx.div_ceil(trips.span, strip),
        };
        let mut inits = count.inits.clone();
        carried.unordered.iter().for_each(|&(position, update)| inits[position] = update.identity(cx));
        carried.ordered.iter().for_each(|&position| inits[position] = self.to_owner(cx, &mut out, inits[position]));
        let run_strip = |cx: &mut Context, out: &mut Vec<Stmt>, number: Value, values: &[Value]| {
            let mut values = ValueList::from(values);
            let half = cx.div_rem(number, 2).1;
            for (mut point, exists, offset) in self.run_lanes(cx, out, &count, trips, number) {
                for &(position, update @ Update { op, term }) in &carried.unordered {
                    let (term, neutral) = (point.get(cx, term), update.identity(cx));
                    let term = cx.select(exists, term, neutral);
                    values[position] = cx.binary(op, values[position], term);
                }
                for (&term, &cells) in carried.terms.iter().zip(owners.iter().flat_map(|owners| &owners.cells)) {
                    let (term, cell) = (point.get(cx, term), self.cell(cx, half, self.team.row, offset));
                    out.push(store(cells, cell, cx.widened(term)));
                }
            }
            if let Some(owners) = &owners {
                out.push(barrier());
                self.take_terms(cx, out, &count, &carried, owners, number, &mut values);
            }
            values
        };
        let range = [cx.int(0), strips, cx.int(1)];
        let mut results = if self.plan.keep {
            run_strip(cx, &mut out, range[0], &inits)
        } else {
            cx.count(&mut out, range, &inits, run_strip)
        };
        for &(position, update) in &carried.unordered {
            let total = self.team.combine(cx, &mut out, update.op, results[position]);
            results[position] = cx.binary(update.op, count.inits[position], total);
        }
        let is_owner = self.is_owner(cx);
        for &position in &carried.ordered {
            results[position] = self.pass(cx, &mut out, results[position], (is_owner, self.thread), self.team.row);
        }
        self.point.define(stmt.results(), &results);
        self.out = out;
    }

    fn trips(&self, cx: &mut Context, count: &For) -> Trips {
        let skipped = cx.as_int(count.start).map_or(0, |start| start.rem_euclid(self.plan.strip().into()));
        let skipped = if self.plan.keep { skipped } else { 0 };
        let origin = cx.binary_imm(BinaryOp::Sub, count.start, skipped);
        let mut span = cx.span(origin, count.end);
        if !cx.is_host(span) {
            let zero = cx.int(0);
            span = cx.select(self.point.mask, span, zero);
        }
        let divides = |size: &u32| !cx.options.generalise && cx.assume.multiple(&cx.function.values, span, *size);
        let granule = [self.plan.strip(), self.plan.pack].into_iter().find(divides).unwrap_or(1);
        Trips { origin, skipped: skipped as u32, span, granule }
    }

    /// Appends the lane's trips of a strip. Gives for each its values, whether it exists, and its place in the strip.
    fn run_lanes(
        &self,
        cx: &mut Context,
        out: &mut Vec<Stmt>,
        count: &For,
        trips: Trips,
        strip: Value,
    ) -> Vec<(Point, Value, Value)> {
        let Spreading { lanes, pack, repeat, .. } = *self.plan;
        let (mut points, mut places) = (Vec::new(), Vec::new());
        for number in 0..pack * repeat {
            let first = number / pack * lanes * pack;
            let offset = cx.linear(&[(self.team.lane, pack)], first + number % pack);
            let [distance, pack_distance] = [number % pack, 0]
                .map(|within| cx.linear(&[(strip, self.plan.strip()), (self.team.lane, pack)], first + within));
            let mut exists = match trips.granule {
                granule if granule == self.plan.strip() => cx.always(),
                granule => {
                    cx.compare(CompareOp::ULt, if granule == pack { pack_distance } else { distance }, trips.span)
                }
            };
            if first < trips.skipped {
                let skipped = cx.int(trips.skipped);
                let started = cx.compare(
                    CompareOp::Le,
                    skipped,
                    if trips.skipped.is_multiple_of(pack) { pack_distance } else { distance },
                );
                exists = cx.and(exists, started);
            }
            let pairs = [(count.index, cx.add(trips.origin, distance)), (self.slot, cx.int(number))];
            points.push(Point::new(pairs, cx.and(self.point.mask, exists)));
            places.push((exists, offset));
        }
        jam(cx, &mut points, &count.body.stmts, out);
        points.into_iter().zip(places).map(|(point, (exists, offset))| (point, exists, offset)).collect()
    }
}

/// What the owners need to take a loop's terms.
struct Owners {
    /// An array for each term.
    cells: Vec<Buffer>,
    /// The trips of the owner's row.
    trips: Trips,
}

impl Spreader<'_> {
    fn owners(&self, cx: &mut Context, out: &mut Vec<Stmt>, carried: &Carried, trips: Trips) -> Owners {
        let length = if self.plan.keep { 1 } else { 2 } * self.plan.rows * (self.plan.strip() + PADDING);
        let cells =
            carried.terms.iter().map(|&term| cx.add_array("terms", Space::Local, cx.ty(term), length)).collect();
        let [origin, span] = [trips.origin, trips.span].map(|value| self.to_owner(cx, out, value));
        Owners { cells, trips: Trips { origin, span, ..trips } }
    }

    /// Where a term lies. Strips alternate between two halves, so that one barrier a strip is enough.
    fn cell(&self, cx: &mut Context, half: Value, row: Value, offset: Value) -> Value {
        let (rows, pitch) = (self.plan.rows, self.plan.strip() + PADDING);
        let (by_row, by_trip) = if self.plan.across { (1, rows) } else { (pitch, 1) };
        cx.linear(&[(row, by_row), (half, rows * pitch), (offset, by_trip)], 0)
    }

    fn is_owner(&self, cx: &mut Context) -> Value {
        cx.compare_imm(CompareOp::Lt, self.thread, self.plan.rows.into())
    }

    /// Gives each owner what `value` is in its row.
    fn to_owner(&self, cx: &mut Context, out: &mut Vec<Stmt>, value: Value) -> Value {
        let (is_leader, row) = (cx.is_zero(self.team.lane), cx.div_rem(self.thread, self.plan.rows).1);
        if cx.is_host(value) { value } else { self.pass(cx, out, value, (is_leader, self.team.row), row) }
    }

    /// Has the threads that pass a test put `value` in the cell of a row, and gives what is in the cell of `row`.
    fn pass(
        &self,
        cx: &mut Context,
        out: &mut Vec<Stmt>,
        value: Value,
        (test, own_row): (Value, Value),
        row: Value,
    ) -> Value {
        let ty = cx.ty(value);
        let cells = cx.add_array("row", Space::Local, ty, self.plan.rows);
        out.extend([Stmt::when(test, vec![store(cells, own_row, cx.widened(value))]), barrier()]);
        let stored = cx.load(out, cells, row);
        cx.narrowed(stored, ty)
    }

    /// Has each owner advance its ordered `values` over the terms of a strip.
    #[allow(clippy::too_many_arguments)]
    fn take_terms(
        &self,
        cx: &mut Context,
        out: &mut Vec<Stmt>,
        count: &For,
        carried: &Carried,
        owners: &Owners,
        strip: Value,
        values: &mut ValueList,
    ) {
        let (width, trips, half) = (self.plan.strip(), owners.trips, cx.div_rem(strip, 2).1);
        let done = cx.linear(&[(strip, width)], 0);
        let left = cx.sub(trips.span, done);
        let end = if trips.granule == width { cx.int(width) } else { cx.binary_imm(BinaryOp::Min, left, width.into()) };
        let before: ValueList = carried.ordered.iter().map(|&position| values[position]).collect();
        let (range, mut stmts) = ([cx.int(trips.skipped), end, cx.int(1)], Vec::new());
        let after = cx.count(&mut stmts, range, &before, |cx, out, offset, current| {
            let mut trip = Substitution::of(
                carried.ordered.iter().map(|&position| count.params[position]).zip(current.iter().copied()),
            );
            trip.insert(count.index, cx.linear(&[(trips.origin, 1), (done, 1), (offset, 1)], 0));
            let cell = self.cell(cx, half, self.thread, offset);
            for (&term, &cells) in carried.terms.iter().zip(&owners.cells) {
                let (stored, ty) = (cx.load(out, cells, cell), cx.ty(term));
                trip.insert(term, cx.narrowed(stored, ty));
            }
            carried.ordered.iter().map(|&position| trip.value(cx, count.body.end.args()[position])).collect()
        });
        let mut taken = Region::yielding(stmts, &after);
        unroll::innermost(cx, &mut taken, width.min((64 / carried.terms.len().max(1) as u32).next_power_of_two()));
        let results = cx.vars_like(&before);
        carried.ordered.iter().zip(&results).for_each(|(&position, &result)| values[position] = result);
        out.push(Stmt::If(If {
            test: self.is_owner(cx),
            arms: [taken, Region::yielding(Vec::new(), &before)],
            results,
        }));
    }
}
