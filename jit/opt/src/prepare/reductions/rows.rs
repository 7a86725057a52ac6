//! Makes updates of whole rows by index in Java's order, as in `table[token[i] * width + j] += gradient[i * width + j]`.
//!
//! A row has one record, so only the rows are sorted. Each element then runs its own iteration of the loop along the row,
//! once for each record of that row.

use super::Reduced;
use super::partition::Sorted;
use super::places::{MAX_BITS, Places};
use super::records::{Operands, Pairs, Records, each_with_key, inputs};
use crate::prepare::runs::Table;
use crate::prepare::surroundings::demote_all;
use crate::simplify::remove_dead_code_in;
use updraft_analysis::{
    Assignment, Context, Footprint, Poly, Updates, Variance, accesses, has_loop, store, uses, walk_values,
};
use updraft_ir::{
    BinaryOp, Buffer, CompareOp, Effect, Element, End, For, If, Loc, Region, Stmt, Substitution, Type, Value,
};

/// A shorter row is no saving.
const MIN_COLUMNS: i64 = 3;

/// Where the rows of an array lie. All are uniform.
#[derive(Clone, Copy, PartialEq)]
struct Shape {
    /// The distance between rows, and the part of a row's first index that no iteration changes.
    width: Value,
    offset: Value,
    columns: Value,
}

/// One assignment in a loop along a row.
struct Site {
    assignment: Assignment,
    /// That loop, without the array's loads.
    along: For,
    /// The index at its start.
    first: Value,
}

/// What a record makes of an element, which the region yields.
struct Step {
    region: Region,
    /// The variables for the element and for its column.
    old: Value,
    column: Value,
}

/// The loops along rows in which a loop makes all its updates of an array.
pub(super) struct Rows {
    array: Buffer,
    shape: Shape,
    sites: Vec<Site>,
}

impl Rows {
    pub fn find(cx: &mut Context, array: Buffer, updates: &Updates) -> Option<Rows> {
        let mut loops = Vec::new();
        updates.outline().walk(&mut |stmt| {
            if let Stmt::For(along) = stmt {
                loops.extend(along.body.stmts.iter().filter(|it| is_store(it, array)).map(|_| along));
            }
        });
        let (mut shapes, mut sites) = (Vec::new(), Vec::new());
        (loops.len() == updates.assignments.len()).then_some(())?;
        for (along, &assignment) in loops.into_iter().zip(&updates.assignments) {
            let mut inside = Variance::inside(&Stmt::For(along.clone()));
            let (stride, rest) = cx.poly(assignment.index).split(along.index);
            let own = along.body.stmts.iter().filter(|it| is_store(it, array)).count();
            let is_plain = [along.start, along.end].iter().all(|&limit| cx.is_uniform(limit))
                && along.counts_by_ones(cx)
                && along.body.end == End::default()
                && !along.body.escapes()
                && accesses(&along.body, array).len() == own;
            (is_plain && stride == Poly::constant(1) && !rest.atoms().any(|it| inside.varies(cx, it))).then_some(())?;
            let first = rest.plus(&cx.poly(along.start));
            let offset = first.filter(|term| term.iter().all(|&atom| cx.is_uniform(atom)));
            let width = common_factor(cx, &first.minus(&offset))?.build(cx, Type::I32);
            shapes.push(Shape { width, offset: offset.build(cx, Type::I32), columns: cx.span(along.start, along.end) });
            sites.push(Site { assignment, along: along.clone(), first: first.build(cx, Type::I32) });
        }
        let (shape, limit) = (shapes[0], 1 << MAX_BITS);
        let spare = cx.sub(shape.width, shape.columns);
        let are_apart = |cx: &mut Context| cx.within(shape.columns, MIN_COLUMNS, limit) && cx.within(spare, 0, limit);
        (shapes.iter().all(|&it| it == shape) && cx.attempt(are_apart)).then_some(Rows { array, shape, sites })
    }

    /// How many elements one record updates.
    pub fn columns(&self) -> Value {
        self.shape.columns
    }

    /// `outline` with a store after each loop along a row for each of its assignments, whose index is the row's number.
    /// `replace` appends what takes the place of the assignment with a number.
    pub fn outline(
        &self,
        cx: &mut Context,
        outline: &Region,
        replace: &mut dyn FnMut(&mut Context, &mut Vec<Stmt>, usize),
    ) -> Region {
        let mut region = Region { stmts: Vec::new(), end: outline.end.clone() };
        for mut stmt in outline.stmts.iter().cloned() {
            let mut after = Vec::new();
            match &mut stmt {
                Stmt::For(along)
                    if let Some(first) = self.sites.iter().position(|it| it.along.index == along.index) =>
                {
                    for inner in std::mem::take(&mut along.body.stmts) {
                        if is_store(&inner, self.array) {
                            let number = first + after.len();
                            replace(cx, &mut along.body.stmts, number);
                            let row = cx.binary(BinaryOp::UDiv, self.sites[number].first, self.shape.width);
                            after.push(store(self.array, row, self.sites[number].assignment.old));
                        } else {
                            along.body.stmts.push(inner);
                        }
                    }
                }
                _ => stmt.regions_mut().iter_mut().for_each(|inner| *inner = self.outline(cx, inner, replace)),
            }
            region.stmts.extend([stmt].into_iter().chain(after));
        }
        region
    }

    /// Rewrites the loop. `places` are those of the stores in [`Rows::outline`].
    pub fn update_in_order(
        &self,
        cx: &mut Context,
        reduced: &mut Reduced,
        updates: &Updates,
        places: Places,
    ) -> Option<()> {
        let (Shape { width, offset, columns }, array, loc) = (self.shape, self.array, reduced.count.loc);
        let remainder = cx.binary(BinaryOp::Rem, offset, width);
        let remainder = cx.add(remainder, width);
        let (phase, length) = (cx.binary(BinaryOp::URem, remainder, width), cx.function.buffers[array].length?);
        let first_end = cx.add(phase, columns);
        let room = cx.sub(length, first_end);
        let last = cx.binary(BinaryOp::UDiv, room, width);
        (cx.within(room, 0, i32::MAX.into()) && cx.within(last, 0, 1 << MAX_BITS)).then_some(())?;
        let rows = cx.binary_imm(BinaryOp::Add, last, 1);

        let (mut steps, mut kept) = (Vec::new(), Vec::new());
        for (site, &place) in self.sites.iter().zip(&places.of) {
            let (mut stmts, repeated) = (Vec::new(), site.repeated(cx, &reduced.count));
            steps.push(repeated.or_else(|| site.kept(cx, &mut stmts, (place, places.count), columns))?);
            kept.push(stmts);
        }
        // An index that overflows can come back to the middle of a row, unless the width divides 2^32.
        let bits = cx.binary_imm(BinaryOp::Sub, width, 1);
        let bits = cx.and(bits, width);
        let (is_power, zero, one) = (cx.is_zero(bits), cx.int(0), cx.int(1));
        let astray = (!cx.pin(is_power)?).then(|| cx.add_scratch("astray", Element::I32, one));
        let mut inside = Variance::inside(&Stmt::For(reduced.count.clone()));
        inside.add_variables(&places.head.iter().flat_map(|it| it.results().clone()).collect::<Vec<_>>());
        let kinds = steps.iter().zip(&self.sites).map(|(step, site)| {
            let mut inputs = step.inputs(cx, &mut inside);
            inputs.extend(astray.map(|_| site.first).filter(|first| !inputs.contains(first)));
            inputs
        });
        let kinds = kinds.collect();
        let mut operands = Operands::new(cx, kinds);
        let kind = (steps.len() > 1).then(|| operands.add_kind(cx));
        let outline = self.outline(cx, updates.outline(), &mut |_, out, number| out.append(&mut kept[number]));
        let records = Records::write(cx, reduced, (outline, array), places, &operands);
        let replay = Replay { steps, operands, kind, element: cx.function.buffers[array].element };

        cx.explain(loc, "its updates of rows are sorted by row, and each element then takes its own in order");
        let earlier = std::mem::take(&mut reduced.after);
        // An index that overflows may lie in a last row that is not whole.
        let keys = cx.add(rows, one);
        let (sorted, is_sparse) =
            (Sorted::new(cx, reduced, &records, (keys, None)), cx.peek(records.count) < cx.peek(rows));
        cx.each_in_parallel(&mut reduced.after, rows, loc, |cx, out, row| {
            cx.each_in_parallel(out, columns, loc, |cx, out, column| {
                let (range, first, mut stmts) = (sorted.places(cx, out, row), cx.mul(row, width), Vec::new());
                let index = cx.linear(&[(first, 1), (phase, 1), (column, 1)], 0);
                let old = cx.load(&mut stmts, array, index);
                let new = cx.count(&mut stmts, range, &[old], |cx, out, place, old| {
                    let record = sorted.read(cx, out, &records, place);
                    [replay.apply(cx, out, &record, column, old[0])][..].into()
                });
                stmts.push(store(array, index, new[0]));
                let is_wanted = if is_sparse { cx.less(range[0], range[1]) } else { cx.always() };
                out.push(Stmt::when(is_wanted, stmts));
            });
        });
        if let Some(astray) = astray {
            let mut stmts = vec![store(astray, zero, zero)];
            each_with_key(cx, &mut stmts, (records.keys, records.count), loc, |cx, out, place, _| {
                let record = records.read(cx, out, &records.columns, place);
                let first = replay.input(cx, &record, self.sites.iter().map(|site| site.first));
                let within = cx.binary(BinaryOp::URem, first, width);
                out.push(Stmt::when(cx.compare(CompareOp::Ne, within, phase), vec![store(astray, zero, one)]));
            });
            let flag = cx.load(&mut stmts, astray, zero);
            let arms = [Region::new(std::mem::take(&mut reduced.after)), self.one_by_one(cx, &records, &replay, loc)];
            stmts.push(Stmt::If(If { test: cx.is_zero(flag), arms, results: Default::default() }));
            reduced.after = stmts;
        }
        reduced.after.splice(..0, earlier);
        Some(())
    }

    /// Makes the recorded updates on one thread.
    fn one_by_one(&self, cx: &mut Context, records: &Records, replay: &Replay, loc: Option<Loc>) -> Region {
        let mut region = Region::default();
        each_with_key(cx, &mut region.stmts, (records.keys, records.count), loc, |cx, out, place, _| {
            let record = records.read(cx, out, &records.columns, place);
            let first = replay.input(cx, &record, self.sites.iter().map(|site| site.first));
            cx.each_in_parallel(out, self.shape.columns, loc, |cx, out, column| {
                let index = cx.add(first, column);
                let old = cx.load(out, self.array, index);
                let new = replay.apply(cx, out, &record, column, old);
                out.push(store(self.array, index, new));
            });
        });
        demote_all(&mut region);
        let text =
            format!("{}: the loop runs on one thread, because with this data, an index overflows.", cx.place(loc));
        region.stmts.push(Stmt::op(Effect::Notice(text.into()), &[], &[]));
        region
    }
}

impl Site {
    /// The assignment with the loads that it needs, if those find the same after the loop `around` it.
    fn repeated(&self, cx: &mut Context, around: &For) -> Option<Step> {
        let mut region = Region::yielding(self.along.body.stmts.clone(), &[self.assignment.new]);
        region.retain_ops(&mut |op| !matches!(op.effect, Effect::Store(_) | Effect::Check(_)));
        remove_dead_code_in(cx, &mut region);
        let whole = Footprint::of(&around.body.stmts);
        let repeats = |stmt: &Stmt| !has_loop(stmt) && whole.can_repeat(&cx.function, stmt);
        let are_shared = Footprint::of(&region.stmts).read.iter().all(|&buffer| cx.is_global(buffer));
        (are_shared && region.stmts.iter().all(repeats)).then_some(())?;
        let column = cx.var(Type::I32);
        let counter = cx.add(column, self.along.start);
        Some(Step { region: cx.copy(&region, &[(self.along.index, counter)]), old: self.assignment.old, column })
    }

    /// The assignment with loads of its operands, which `out` stores for the record at a place among so many.
    fn kept(
        &self,
        cx: &mut Context,
        out: &mut Vec<Stmt>,
        (place, count): (Value, Value),
        columns: Value,
    ) -> Option<Step> {
        let [wide, long] = [columns, count].map(|factor| cx.convert(Type::I64, factor));
        let all = cx.mul(wide, long);
        cx.within(all, 0, 1 << MAX_BITS).then_some(())?;
        let operands = inputs(cx, &mut Variance::inside(&Stmt::For(self.along.clone())), &self.assignment);
        let (length, first) = (cx.convert(Type::I32, all), cx.mul(place, columns));
        let (table, column) = (Table::new(cx, "operands", &operands, length), cx.var(Type::I32));
        cx.expanded.extend(&table.columns);
        let own = cx.sub(self.along.index, self.along.start);
        let [to, from] = [own, column].map(|column| cx.add(first, column));
        table.put(cx, out, to, &operands);
        let mut stmts = Vec::new();
        let loaded = table.get(cx, &mut stmts, from);
        let new = Substitution::of(operands.into_iter().zip(loaded)).value(cx, self.assignment.new);
        Some(Step { region: Region::yielding(stmts, &[new]), old: self.assignment.old, column })
    }
}

impl Step {
    /// The values that it takes from `inside` the loop around.
    fn inputs(&self, cx: &Context, inside: &mut Variance) -> Vec<Value> {
        let mut own = Variance::of_variables(&[self.old, self.column], std::slice::from_ref(&self.region));
        let mut found = Vec::new();
        walk_values(cx, uses(&self.region), |value| {
            let is_own = own.varies(cx, value);
            found.extend((!is_own && inside.varies(cx, value)).then_some(value));
            is_own
        });
        found
    }
}

/// What records do, by their kind.
struct Replay {
    steps: Vec<Step>,
    operands: Operands,
    kind: Option<Value>,
    element: Element,
}

impl Replay {
    /// The inputs of the kind with this number, each with its value in `record`.
    fn inputs(&self, cx: &mut Context, record: &Pairs, number: usize) -> Pairs {
        let mut known = Substitution::of(record.iter().copied());
        let given = self.operands.given[number].iter().filter(|it| Some(it.1) != self.kind);
        given.map(|&(input, variable)| (input, known.value(cx, variable))).collect()
    }

    fn is_of_kind(&self, cx: &mut Context, record: &Pairs, number: usize) -> Value {
        match record.iter().find(|it| Some(it.0) == self.kind) {
            Some(&(_, kind)) => cx.compare_imm(CompareOp::Eq, kind, number as i64),
            None => cx.always(),
        }
    }

    /// The value in `record` of an input, of which each kind has its own.
    fn input(&self, cx: &mut Context, record: &Pairs, of_kinds: impl Iterator<Item = Value>) -> Value {
        let none = cx.int(0);
        of_kinds.enumerate().fold(none, |other, (number, input)| {
            let own = Substitution::of(self.inputs(cx, record, number)).value(cx, input);
            let is_meant = self.is_of_kind(cx, record, number);
            cx.select(is_meant, own, other)
        })
    }

    /// Appends what `record` does in one column, and gives what it makes of `old`.
    fn apply(&self, cx: &mut Context, out: &mut Vec<Stmt>, record: &Pairs, column: Value, old: Value) -> Value {
        let mut region = Region::default();
        for (number, step) in self.steps.iter().enumerate() {
            let pairs = [self.inputs(cx, record, number), vec![(step.old, old), (step.column, column)]].concat();
            let own = cx.copy(&step.region, &pairs);
            region = if number == 0 {
                own
            } else {
                let (test, results) = (self.is_of_kind(cx, record, number), cx.vars_like(&[old]));
                Region::yielding(vec![Stmt::If(If { test, arms: [own, region], results: results.clone() })], &results)
            };
        }
        out.append(&mut region.stmts);
        cx.as_stored(self.element, region.end.args()[0])
    }
}

/// Moves before the innermost parallel loops in `count` the loads that all their iterations make, and that cannot fail.
pub(super) fn load_keys_first(cx: &mut Context, count: &mut For) {
    fn visit(cx: &mut Context, region: &mut Region, whole: &Footprint) {
        for mut stmt in std::mem::take(&mut region.stmts) {
            stmt.regions_mut().iter_mut().for_each(|inner| visit(cx, inner, whole));
            if let Stmt::For(along @ For { parallel: true, .. }) = &mut stmt {
                let mut inside = Variance::of_variables(&[along.index], std::slice::from_ref(&along.body));
                region.stmts.extend(along.body.stmts.extract_if(.., |stmt| {
                    let Stmt::Op(op) = &*stmt else { return false };
                    whole.can_repeat(&cx.function, stmt) && !inside.varies(cx, op.args[0]) && cx.prove_in_bounds(op)
                }));
            }
            region.stmts.push(stmt);
        }
    }
    let whole = Footprint::of(&count.body.stmts);
    visit(cx, &mut count.body, &whole);
}

fn is_store(stmt: &Stmt, array: Buffer) -> bool {
    matches!(stmt, Stmt::Op(op) if op.effect == Effect::Store(array))
}

/// The greatest uniform factor that all the terms of `poly` evidently have.
fn common_factor(cx: &Context, poly: &Poly) -> Option<Poly> {
    let mut atoms = poly.terms().first()?.0.to_vec();
    atoms.retain(|&atom| cx.is_uniform(atom));
    let mut number = 0;
    for (monomial, coefficient) in poly.terms() {
        let mut left = monomial.to_vec();
        atoms.retain(|atom| left.iter().position(|it| it == atom).map(|place| left.remove(place)).is_some());
        let mut other = coefficient.abs();
        while other != 0 {
            (number, other) = (other, number % other);
        }
    }
    Some(Poly::term(&atoms, number))
}
