//! The test of legality: whether nests are a [`Stencil`].
//!
//! For each store it finds the iteration that writes a given cell, and then where that iteration's loads lie from the
//! cell. All that is read of the written arrays must lie at constant offsets, but for a few pieces along the borders.

use super::cuboid::{Cuboid, Point, join};
use super::layout::{Layout, strides};
use super::model::{Changes, Field, Source, Stencil, Tap, Update, Version};
use super::pieces::{constants, pieces};
use crate::graph::flatten::{Access, Flat, all, clamped, flatten, loads_for};
use rustc_hash::{FxHashMap, FxHashSet};
use std::array::from_fn;
use updraft_analysis::{Context, Footprint, Poly, Variance};
use updraft_ir::{BinaryOp, Buffer, CompareOp, Node, Region, Stmt, Substitution, Type, UnaryOp, Value};

use updraft_opt::drop_signs;

const MAX_UPDATES: usize = 128;

/// The stencil that `stmts` are, in a loop with the counter `time` or in none.
pub(super) fn recognise(cx: &mut Context, stmts: &[Stmt], time: Option<Value>) -> Option<Stencil> {
    let (Flat { accesses, failures, limits }, footprint) = (flatten(cx, stmts)?, Footprint::of(stmts));
    // A nest that moves with the time, as one along the diagonals of a table does, leaves most of the grid alone.
    let moves = |[start, end]: &[Value; 2]| [start, end].iter().any(|&&limit| Variance::of(time).varies(cx, limit));
    (!limits.values().any(moves)).then_some(())?;
    let mut written = footprint.buffers();
    written.retain(|buffer| footprint.written.contains(buffer) && cx.is_global(*buffer));
    let is_plain = |&buffer: &Buffer| footprint.is_alone(&cx.function, buffer) && !cx.function.buffers[buffer].reduce;
    let is_shared = |access: &Access| cx.is_global(access.buffer) || !footprint.written.contains(&access.buffer);
    (written.iter().all(is_plain) && accesses.iter().all(is_shared)).then_some(())?;
    written.retain(|&buffer| !time.is_some_and(|time| is_record(cx, &accesses, buffer, time)));
    let fields = fields(cx, &accesses, &written)?;
    let extents: Point = from_fn(|axis| fields.iter().map(|field| field.layout.extents[axis]).max().unwrap_or(1));
    let axes: [Value; 3] = from_fn(|_| cx.var(Type::I32));
    let first_reads = vec![usize::MAX; fields.len()];
    (0..3).for_each(|axis| cx.learn_range(axes[axis], &Poly::default(), &Poly::constant(extents[axis] - 1)));
    let stencil = Stencil { axes, time, extents, wraps: [false; 3], fields, updates: Vec::new() };
    let mut reader =
        Reader { accesses: &accesses, stencil, positions: Vec::new(), variables: FxHashMap::default(), first_reads };
    failures.iter().try_for_each(|(counters, tests)| reader.never_holds(cx, &limits, counters, tests))?;
    for (position, store) in accesses.iter().enumerate().filter(|(_, access)| access.is_store) {
        // A probe belongs to the cell that it reads.
        let loads = loads_for(cx, &accesses, &[store.value]).into_iter().map(|(_, load)| load);
        let anchor = [store].into_iter().chain(loads).find(|access| written.contains(&access.buffer))?;
        reader
            .fields_of(anchor.buffer)
            .into_iter()
            .try_for_each(|field| reader.add_update(cx, position, anchor, field))?;
    }
    for field in 0..reader.stencil.fields.len() {
        reader.stencil.fields[field].renewed_by = reader.renewed_by(cx, field);
    }
    Some(reader.stencil)
}

/// Whether `buffer` is only written, outside the nests, and never twice at one index.
fn is_record(cx: &mut Context, accesses: &[Access], buffer: Buffer, time: Value) -> bool {
    let mut indices = Vec::new();
    for access in accesses.iter().filter(|access| access.buffer == buffer) {
        if !access.is_store || !access.counters.is_empty() {
            return false;
        }
        indices.push(cx.poly(access.index));
    }
    let Some((step, rest)) = indices.first().map(|first| first.split(time)) else { return false };
    let gaps = indices.iter().map(|index| index.minus(&indices[0]).as_constant()).collect::<Option<Vec<_>>>();
    let places = step.as_constant().filter(|&step| step > 0).zip(gaps);
    let places = places.map(|(step, gaps)| gaps.iter().map(|gap| gap.rem_euclid(step)).collect::<FxHashSet<_>>());
    rest.atoms().all(|atom| cx.is_uniform(atom)) && places.is_some_and(|places| places.len() == indices.len())
}

/// `value` with unsigned divisions where they are the same. That is quick to prove here, and slow for each cell of a tile.
fn without_signs(cx: &mut Context, value: Value) -> Value {
    let mut region = Region::yielding(Vec::new(), &[value]);
    drop_signs(cx, &mut region);
    region.end.args()[0]
}

/// An array whose accesses show no layout, as one that is only copied, takes that of another as long.
fn fields(cx: &mut Context, accesses: &[Access], written: &[Buffer]) -> Option<Vec<Field>> {
    let rank = accesses.iter().map(|access| access.counters.len()).max().filter(|rank| (1..=3).contains(rank))?;
    let layouts: Vec<_> = written.iter().map(|&buffer| Layout::of(cx, accesses, buffer, rank)).collect();
    let mut fields = Vec::new();
    for (&buffer, own) in written.iter().zip(&layouts) {
        let length = cx.peek(cx.function.buffers[buffer].length?)?;
        let layout = own.as_ref().or_else(|| layouts.iter().flatten().find(|other| other.length() == length))?;
        fields.extend(layout.bases.iter().map(|&base| Field {
            buffer,
            layout: layout.clone(),
            base,
            renewed_by: None,
        }));
    }
    Some(fields)
}

struct Reader<'a> {
    accesses: &'a [Access],
    stencil: Stencil,
    /// The position of each update among the accesses.
    positions: Vec<usize>,
    /// The position of the first load of each field.
    first_reads: Vec<usize>,
    /// A variable for each load and index, so that updates that compute the same have the same values.
    variables: FxHashMap<(usize, Value), Value>,
}

impl Reader<'_> {
    fn fields_of(&self, buffer: Buffer) -> Vec<usize> {
        (0..self.stencil.fields.len()).filter(|&field| self.stencil.fields[field].buffer == buffer).collect()
    }

    /// Proves that `tests` do not all hold in any iteration of these `counters`.
    fn never_holds(
        &self,
        cx: &mut Context,
        limits: &FxHashMap<Value, [Value; 2]>,
        counters: &[Value],
        tests: &[Value],
    ) -> Option<()> {
        let mut iterations = Cuboid::of([1; 3]);
        for (axis, counter) in (0..3).zip(counters) {
            let [start, end] = limits[counter].map(|limit| cx.as_int(limit));
            (iterations.low[axis], iterations.high[axis]) = (start?, start?.max(end? - 1));
        }
        let mut as_axes = Substitution::of(counters.iter().copied().zip(self.stencil.axes));
        self.restrict(cx, vec![iterations], tests, &mut as_axes).0.is_empty().then_some(())
    }

    /// Adds the store at `position`, as far as its `anchor` names cells of `field`.
    fn add_update(&mut self, cx: &mut Context, position: usize, anchor: &Access, field: usize) -> Option<()> {
        let (store, Field { layout, base, .. }) = (&self.accesses[position], &self.stencil.fields[field]);
        let (element, whole) = (layout.index(cx, *base, self.stencil.axes), Cuboid::of(layout.extents));
        let (mut counters, is_written) = self.iteration(cx, anchor, element, whole)?;
        let tests: Vec<Value> = [is_written].iter().chain(&store.tests).copied().collect();
        let (cells, left) = self.restrict(cx, vec![whole], &tests, &mut Substitution::of(counters.clone()));
        if cells.is_empty() {
            return Some(());
        }
        counters.iter_mut().for_each(|(_, value)| *value = self.plainer(cx, *value, &cells));
        let (test, mut at_cell, mut inputs) = (all(cx, &left), Substitution::of(counters), Vec::new());
        for (place, load) in loads_for(cx, self.accesses, &[test, store.value]) {
            let gap = cx.poly(load.index).minus(&cx.poly(anchor.index)).as_constant();
            let index = match gap.and_then(|gap| i32::try_from(gap).ok()) {
                Some(gap) => cx.binary_imm(BinaryOp::Add, element, gap.into()),
                None => at_cell.value(cx, load.index),
            };
            let source = match self.fields_of(load.buffer).first() {
                Some(&first) => {
                    let (cells, _) = self.restrict(cx, cells.clone(), &load.tests, &mut at_cell.clone());
                    Source::Taps(self.taps(cx, place, first, index, cells)?)
                }
                None => self.table(cx, load.buffer, index, &inputs)?,
            };
            let variable = *self.variables.entry((place, index)).or_insert_with(|| cx.var_like(load.value));
            at_cell.insert(load.value, variable);
            inputs.push((variable, source));
        }
        let [test, value] = [test, store.value].map(|value| at_cell.value(cx, value));
        let test = without_signs(cx, test);
        let (previous, probe) =
            (self.stencil.last_of(field), (!anchor.is_store).then_some((store.buffer, store.index)));
        self.stencil.updates.push(Update {
            field,
            previous,
            cells,
            test,
            value,
            inputs,
            probe,
            nest: store.nest,
            delay: 0,
        });
        self.positions.push(position);
        (self.positions.len() <= MAX_UPDATES).then_some(())
    }

    /// The only values of the counters at which `store` can write `element`, and whether it does if they are in range.
    fn iteration(
        &self,
        cx: &mut Context,
        store: &Access,
        element: Value,
        whole: Cuboid,
    ) -> Option<(Vec<(Value, Value)>, Value)> {
        let mut rest = cx.poly(store.index);
        let strides = strides(&rest, &store.counters)?;
        let Some((&(innermost, step), outer)) = strides.split_last() else {
            return Some((Vec::new(), cx.compare(CompareOp::Eq, element, store.index)));
        };
        let (mut left, mut counters) = (element, Vec::new());
        for &(counter, stride) in outer {
            // What the inner counters add stays between two multiples of the stride, so this counter is a digit.
            rest = rest.split(counter).1;
            let first = i64::try_from(cx.least(&rest)?.as_constant()?).ok()?.div_euclid(stride);
            rest = rest.offset((-first * stride).into());
            cx.prove(&Poly::constant(stride - 1).minus(&rest)).then_some(())?;
            let digit = cx.binary_imm(BinaryOp::Div, left, stride);
            let parts = [cx.binary_imm(BinaryOp::Sub, digit, first), cx.binary_imm(BinaryOp::Rem, left, stride)];
            let [digit, remainder] = parts.map(|part| self.plainer(cx, part, &[whole]));
            counters.push((counter, digit));
            left = remainder;
        }
        let rest = rest.split(innermost).1.build(cx, Type::I32);
        let loaded = self.accesses.iter().filter(|it| !it.is_store && !it.counters.is_empty()).map(|load| load.value);
        let most = Poly::constant(i64::from(i32::MAX) / step);
        let fits = step == 1 || cx.prove_between(innermost, &most.scaled(-1), &most);
        (fits && !Variance::of(loaded.chain([innermost])).varies(cx, rest)).then_some(())?;
        let rest = Substitution::of(counters.clone()).value(cx, rest);
        let distance = cx.sub(left, rest);
        let ops = match step.count_ones() {
            1 => [(BinaryOp::Shr, step.ilog2().into()), (BinaryOp::And, step - 1)],
            _ => [(BinaryOp::Div, step), (BinaryOp::Rem, step)],
        };
        let [trip, between] = ops.map(|(op, operand)| cx.binary_imm(op, distance, operand));
        counters.push((innermost, trip));
        Some((counters, cx.is_zero(between)))
    }

    /// The part of `cells` where `tests` may all hold, and the tests that it does not decide.
    fn restrict(
        &self,
        cx: &mut Context,
        mut cells: Vec<Cuboid>,
        tests: &[Value],
        at_cell: &mut Substitution,
    ) -> (Vec<Cuboid>, Vec<Value>) {
        let (mut pending, mut left): (Vec<Value>, _) = (tests.iter().rev().copied().collect(), Vec::new());
        while let Some(test) = pending.pop() {
            let root = at_cell.value(cx, test);
            if let Some(found) = pieces(cx, self.stencil.axes, cells.clone(), &[root]) {
                let holding = found.into_iter().filter(|(_, truth)| truth[0].constant == 1);
                cells = join(holding.map(|(cells, _)| (cells, ()))).into_iter().map(|(cells, ())| cells).collect();
                continue;
            }
            match cx[test] {
                Node::Binary(BinaryOp::And, a, b) => pending.extend([b, a]),
                Node::Unary(UnaryOp::Not, either) if let Node::Binary(BinaryOp::Or, a, b) = cx[either] => {
                    pending.extend([cx.not(b), cx.not(a)]);
                }
                _ => left.push(test),
            }
        }
        (cells, left)
    }

    /// An affine function that equals `value` on `cells`, if there is one.
    fn plainer(&self, cx: &mut Context, value: Value, cells: &[Cuboid]) -> Value {
        let found = pieces(cx, self.stencil.axes, cells.iter().copied(), &[value]).unwrap_or_default();
        let Some(form) = found.first().map(|(_, forms)| forms[0]) else { return value };
        if found.iter().any(|(cells, forms)| forms[0].plus(-1, form).as_constant(cells) != Some(0)) {
            return value;
        }
        let terms = (0..3).map(|axis| Poly::term(&[self.stencil.axes[axis]], form.factors[axis].into()));
        terms.fold(Poly::constant(form.constant), |sum, term| sum.plus(&term)).build(cx, Type::I32)
    }

    /// Cells that the store leaves out, and those of halos, load from tables too, and at any index.
    fn table(&self, cx: &mut Context, buffer: Buffer, index: Value, inputs: &[(Value, Source)]) -> Option<Source> {
        let changes = match Variance::of(inputs.iter().map(|input| input.0)).varies(cx, index) {
            true => Changes::WithData,
            false if Variance::of(self.stencil.time).varies(cx, index) => Changes::WithTime,
            false => Changes::Never,
        };
        let length = cx.function.buffers[buffer].length?;
        let found = pieces(cx, self.stencil.axes, [Cuboid::of(self.stencil.extents)], &[index]);
        let is_inside = found.is_some_and(|found| {
            let ranges = found.iter().map(|(cells, forms)| forms[0].range(cells));
            let (least, most) = ranges.fold((0, 0), |(least, most), range| (range.0.min(least), range.1.max(most)));
            least == 0 && cx.within(length, most + 1, i32::MAX.into())
        });
        Some(Source::Table { buffer, index: if is_inside { index } else { clamped(cx, buffer, index)? }, changes })
    }

    /// Where the load at `position` reads for each of `cells`, in the array whose fields start with `first`.
    fn taps(
        &mut self,
        cx: &mut Context,
        position: usize,
        first: usize,
        index: Value,
        cells: Vec<Cuboid>,
    ) -> Option<Vec<(Cuboid, Tap)>> {
        let (layout, axes) = (self.stencil.fields[first].layout.clone(), self.stencil.axes);
        // The load has no check, so it does not happen where it would be out of bounds.
        let is_inside = cx.compare_imm(CompareOp::ULt, index, layout.length());
        let (cells, _) = self.restrict(cx, cells, &[is_inside], &mut Substitution::default());
        let (base, place) = layout.place(cx, index);
        let roots: Vec<Value> = (0..3).map(|axis| cx.sub(place[axis], axes[axis])).chain([base]).collect();
        let mut reads = Vec::new();
        for (cells, numbers) in constants(cx, axes, cells, &roots)? {
            let field = first + layout.bases.iter().position(|&base| base == numbers[3])?;
            reads.push((cells, field, from_fn(|axis| numbers[axis])));
        }
        let mut taps = Vec::new();
        for &(cells, field, offset) in &reads {
            let read = reads.iter().filter(|other| other.1 == field).map(|other| other.0.shifted(other.2));
            self.first_reads[field] = self.first_reads[field].min(position);
            let version = self.version_read(position, field, &read.collect::<Vec<_>>());
            taps.push((cells, Tap { version, offset: self.shortest(offset) }));
        }
        Some(join(taps))
    }

    /// The oldest version of `field` whose cells in `read` are what the load at `position` finds.
    fn version_read(&self, position: usize, field: usize, read: &[Cuboid]) -> Version {
        let changes = |(update, &at): (&Update, &usize)| {
            at < position && update.field == field && update.cells.iter().any(|a| read.iter().any(|b| a.meets(b)))
        };
        let update = self.stencil.updates.iter().zip(&self.positions).rposition(changes);
        update.map_or(field, |update| self.stencil.made_by(update))
    }

    /// The same offset, the other way round the grid where that is shorter.
    fn shortest(&mut self, offset: Point) -> Point {
        from_fn(|axis| {
            let (straight, extent) = (offset[axis], self.stencil.extents[axis]);
            let wraps = 2 * straight.abs() > extent;
            self.stencil.wraps[axis] |= wraps;
            if wraps { straight - straight.signum() * extent } else { straight }
        })
    }

    /// See [`Field::renewed_by`].
    fn renewed_by(&self, cx: &mut Context, field: usize) -> Option<Vec<usize>> {
        let (Stencil { updates, time, .. }, first_read) = (&self.stencil, self.first_reads[field]);
        let is_fixed = |&number: &usize| {
            let changing = updates[number].inputs.iter().map(|input| input.0).chain(*time);
            self.positions[number] < first_read && !Variance::of(changing).varies(cx, updates[number].test)
        };
        let own =
            (0..updates.len()).filter(|&number| updates[number].field == field && updates[number].probe.is_none());
        let (fixed, others): (Vec<usize>, Vec<usize>) = own.partition(is_fixed);
        let certain = fixed.iter().map(|&number| &updates[number]).filter(|update| update.test == cx.always());
        let written: Vec<Cuboid> = certain.flat_map(|update| update.cells.clone()).collect();
        let mut rest = others.iter().flat_map(|&number| &updates[number].cells);
        rest.all(|cells| cells.is_covered_by(&written)).then_some(fixed)
    }
}
