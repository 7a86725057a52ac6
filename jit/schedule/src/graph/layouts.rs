//! Transposes a matrix for as long as a sequential loop works on its columns, as Gram and Schmidt's method does.
//!
//! A column's elements each lie in a line of their own, which the device moves whole. Two passes over the matrix, before
//! the loop and after it, make them neighbours. Every element keeps its operations.

use super::nests::divide;
use updraft_analysis::{Context, Footprint, Poly, escapes, has_parallel_loop, starts_groups, store};
use updraft_ir::{Buffer, DeviceKind, Effect, For, Op, Region, Stmt, Type, Value};

/// The fewest steps that repay the two passes.
const MIN_STEPS: i64 = 32;
/// The shortest rows that put a column's elements on different lines, and the shortest columns for which that shows.
const MIN_SIDES: [i64; 2] = [256, 16];
/// The most elements of a copy.
const MAX_ELEMENTS: i64 = 1 << 26;
/// With more columns than this to a compute unit, threads that walk down them side by side fill the device.
const FEW_COLUMNS: i64 = 16;

/// Tells whether any loop changed.
pub(super) fn transpose(cx: &mut Context, region: &mut Region) -> bool {
    if cx.target.kind != DeviceKind::Gpu || cx.has_races {
        return false;
    }
    let mut changed = false;
    for mut stmt in std::mem::take(&mut region.stmts) {
        let (mut after, footprint) = (Vec::new(), Footprint::of([&stmt]));
        let steps = steps(cx, &stmt);
        for buffer in footprint.buffers().into_iter().filter(|_| steps >= MIN_STEPS) {
            let mark = cx.assume.mark();
            let found =
                footprint.is_alone(&cx.function, buffer).then(|| Matrix::of(cx, &stmt, buffer, steps)).flatten();
            let Some(matrix) = found.and_then(|matrix| cx.choose(vec![Some(matrix), None]).flatten()) else {
                cx.assume.retract(mark);
                continue;
            };
            let copy = matrix.redirect(cx, &mut stmt);
            matrix.transfer(cx, &mut region.stmts, &stmt, copy, false);
            if footprint.written.contains(&buffer) {
                matrix.transfer(cx, &mut after, &stmt, copy, true);
            }
            changed = true;
        }
        if steps < MIN_STEPS && !matches!(&stmt, Stmt::For(count) if count.parallel) {
            stmt.regions_mut().iter_mut().for_each(|inner| changed |= transpose(cx, inner));
        }
        region.stmts.push(stmt);
        region.stmts.extend(after);
    }
    changed
}

/// The trips of a sequential loop around nests, or zero for any other statement.
fn steps(cx: &mut Context, stmt: &Stmt) -> i64 {
    match stmt {
        Stmt::For(count) if !count.parallel && has_parallel_loop(stmt) && !starts_groups(stmt) && !escapes(stmt) => {
            cx.learn_counters(&Region::new(vec![stmt.clone()]));
            trips(cx, count)
        }
        _ => 0,
    }
}

fn trips(cx: &mut Context, count: &For) -> i64 {
    let trips = cx.trips(count);
    cx.peek(trips).unwrap_or(0)
}

/// An access, and the loops of a step around it.
type Visit<'a> = (&'a Op, Vec<&'a For>);

fn visits<'a>(region: &'a Region, buffer: Buffer, around: &mut Vec<&'a For>, found: &mut Vec<Visit<'a>>) {
    for stmt in &region.stmts {
        let outer = around.len();
        match stmt {
            Stmt::Op(op) if op.effect.buffer() == Some(buffer) => found.push((op, around.clone())),
            Stmt::For(count) => around.push(count),
            _ => {}
        }
        stmt.regions().iter().for_each(|inner| visits(inner, buffer, around, found));
        around.truncate(outer);
    }
}

/// The start of an array, seen as rows.
struct Matrix {
    buffer: Buffer,
    rows: Poly,
    /// One term, whose atoms are uniform.
    pitch: Poly,
}

impl Matrix {
    /// The matrix that a loop of so many `steps` would rather have transposed.
    fn of(cx: &mut Context, stmt: &Stmt, buffer: Buffer, steps: i64) -> Option<Matrix> {
        let data = &cx.function.buffers[buffer];
        let (length, mut all) = (data.length.filter(|_| cx.is_global(buffer) && !data.reduce)?, Vec::new());
        visits(&stmt.regions()[0], buffer, &mut Vec::new(), &mut all);
        let is_plain = |(op, _): &Visit| matches!(op.effect, Effect::Load(_) | Effect::Store(_));
        all.iter().all(is_plain).then_some(())?;
        let mut strides = all.iter().flat_map(|(op, around)| around.iter().map(|count| (op.args[0], count.index)));
        let pitch = strides.find_map(|(index, counter)| {
            let stride = cx.poly(index).split(counter).0;
            let is_term = stride.terms().len() == 1 && stride.atoms().all(|atom| cx.is_uniform(atom));
            (is_term && now(cx, &stride)? >= MIN_SIDES[1]).then_some(stride)
        })?;
        let places: Vec<[Poly; 2]> =
            all.iter().map(|(op, _)| divide(&cx.poly(op.args[0]), &pitch)).collect::<Option<_>>()?;
        let gain: i64 = all.iter().zip(&places).map(|((_, around), place)| gain(cx, around, place)).sum();
        (gain >= MIN_SIDES[0]).then_some(())?;

        let lasts: Vec<Poly> = places.iter().map(|[row, _]| cx.greatest(row)).collect::<Option<_>>()?;
        let rows = lasts.into_iter().max_by_key(|last| now(cx, last))?.offset(1);
        let (size, length) = (rows.times(&pitch)?, cx.exact(length));
        (now(cx, &rows)? >= MIN_SIDES[0] && gain.saturating_mul(steps) >= now(cx, &size)?).then_some(())?;
        let margins = places.iter().flatten().zip([&rows, &pitch].into_iter().cycle());
        let margins = margins.flat_map(|(place, side)| [place.clone(), side.minus(place).offset(-1)]);
        let sizes = [rows.offset(-1), pitch.offset(-1), length.minus(&size), Poly::constant(MAX_ELEMENTS).minus(&size)];
        let fits = sizes.into_iter().chain(margins).all(|margin| cx.prove(&margin));
        fits.then_some(Matrix { buffer, rows, pitch })
    }

    /// Makes the accesses of `stmt` name a new, transposed copy, which it gives.
    fn redirect(&self, cx: &mut Context, stmt: &mut Stmt) -> Buffer {
        let ([rows, pitch], data) = (self.sides(cx), cx.function.buffers[self.buffer].clone());
        let size = cx.mul(rows, pitch);
        let copy = cx.add_scratch(&data.name, data.element, size);
        stmt.regions_mut()[0].walk_mut(&mut |inner| {
            if let Stmt::Op(op) = inner
                && op.effect.buffer() == Some(self.buffer)
            {
                let place = divide(&cx.poly(op.args[0]), &self.pitch).expect("it was divided before");
                let [row, column] = place.map(|place| place.build(cx, Type::I32));
                op.effect.map_buffers(|_| copy);
                op.args[0] = cell(cx, column, rows, row);
            }
        });
        copy
    }

    /// Appends the nest that fills the `copy` for a loop, or that stores it back.
    fn transfer(&self, cx: &mut Context, out: &mut Vec<Stmt>, stmt: &Stmt, copy: Buffer, is_back: bool) {
        let ([rows, pitch], loc) = (self.sides(cx), if let Stmt::For(count) = stmt { count.loc } else { None });
        let name = cx.function.buffers[self.buffer].name.clone();
        cx.explain(loc, format_args!("it works on a transposed copy of `{name}`"));
        cx.each_in_parallel(out, rows, loc, |cx, out, row| {
            cx.each_in_parallel(out, pitch, loc, |cx, out, column| {
                let mut ends = [(self.buffer, cell(cx, row, pitch, column)), (copy, cell(cx, column, rows, row))];
                ends.rotate_left(is_back.into());
                let element = cx.load(out, ends[0].0, ends[0].1);
                out.push(store(ends[1].0, ends[1].1, element));
            })
        });
    }

    fn sides(&self, cx: &mut Context) -> [Value; 2] {
        [&self.rows, &self.pitch].map(|side| side.build(cx, Type::I32))
    }
}

fn cell(cx: &mut Context, line: Value, length: Value, place: Value) -> Value {
    let before = cx.mul(line, length);
    cx.add(before, place)
}

fn now(cx: &mut Context, poly: &Poly) -> Option<i64> {
    poly.eval(|atom| cx.peek(atom)).and_then(|value| value.try_into().ok())
}

/// How many more elements of a walk lie side by side once the matrix is transposed, for an access at some row and column.
fn gain(cx: &mut Context, around: &[&For], place: &[Poly; 2]) -> i64 {
    let mover = |place: &Poly| around.iter().rev().copied().find(|count| place.atoms().any(|atom| atom == count.index));
    let few = FEW_COLUMNS * i64::from(cx.target.compute_units);
    match [mover(&place[0]), mover(&place[1])] {
        [None, None] => 0,
        [Some(down), None] => trips(cx, down),
        [Some(down), Some(along)] if down.parallel == along.parallel => 0,
        [Some(down), Some(along)] if along.parallel && trips(cx, along) <= few => trips(cx, down),
        [Some(down), Some(along)] => -trips(cx, down).saturating_mul(trips(cx, along)),
        [None, Some(along)] => -trips(cx, along),
    }
}
