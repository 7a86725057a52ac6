//! Keeps the part of an array that an item works on in local memory: it is copied in first, and back at the end.

use crate::arrays::move_accesses;
use crate::nest::Axis;
use crate::steps::tile::points;
use updraft_analysis::{Context, Footprint, Poly, Variance, accesses, store};
use updraft_ir::{Buffer, CompareOp, Effect, For, Op, Region, Stmt, Type, Value};

/// The tests of the branches around an access, each with its outcome.
type Tests = Vec<(Value, bool)>;
/// A part of an index, with the tests that keep it within bounds.
type Guarded = (Poly, Tests);

/// A box of elements, at `base + pitch * row + column`.
pub(super) struct Window {
    pub buffer: Buffer,
    base: Poly,
    pitch: Poly,
    /// The first row and column, and how many there are. All are uniform.
    first: [Poly; 2],
    extents: [Poly; 2],
    /// Constants that the extents do not exceed.
    room: [u32; 2],
    /// The row and the column of each access, in order.
    subscripts: Vec<[Poly; 2]>,
}

impl Window {
    /// The smallest window that holds all that an item touches of `buffer`, if it has at most `most` elements.
    pub fn of(cx: &mut Context, body: &Region, buffer: Buffer, most: u32) -> Option<Window> {
        let ops = accesses(body, buffer);
        let is_plain =
            ops.iter().all(|op| matches!(op.effect, Effect::Load(_) | Effect::Store(_) | Effect::Atomic(..)));
        (is_plain && Footprint::of(&body.stmts).is_alone(&cx.function, buffer)).then_some(())?;
        let mut inside = Variance::of_variables(&[], std::slice::from_ref(body));
        let indices: Vec<Poly> = ops.iter().map(|op| cx.poly(op.args[0])).collect();
        let base = indices.first()?.filter(|term| {
            term.iter().all(|&atom| !inside.varies(cx, atom)) && term.iter().any(|&atom| !cx.is_uniform(atom))
        });
        let mut tests = Vec::new();
        tests_of_accesses(body, buffer, &mut Vec::new(), &mut tests);
        let offsets: Vec<Guarded> = indices.iter().map(|index| index.minus(&base)).zip(tests).collect();
        let mut pitches = vec![Poly::default()];
        for (atoms, coefficient) in offsets.iter().flat_map(|offset| offset.0.terms()) {
            let uniform: Vec<Value> = atoms.iter().copied().filter(|&atom| cx.is_uniform(atom)).collect();
            let pitch = Poly::term(&uniform, coefficient.abs());
            pitches.extend((uniform.len() < atoms.len() && !pitches.contains(&pitch)).then_some(pitch));
        }
        // The levels of a transform have many constant strides, of which only the least wide one can be a pitch.
        let numbers: Vec<i128> = pitches.iter().skip(1).filter_map(Poly::as_constant).collect();
        let least = numbers.iter().copied().filter(|&pitch| pitch > 16).min();
        pitches.retain(|pitch| pitch.as_constant().is_none_or(|pitch| pitch == 0 || Some(pitch) == least));
        let mark = cx.assume.mark();
        let sizes = pitches.into_iter().filter_map(|pitch| {
            let size = Window::with_pitch(cx, buffer, &base, &offsets, &pitch, most)?.length();
            Some((size, pitch))
        });
        let best = sizes.min_by_key(|(size, _)| *size);
        cx.assume.retract(mark);
        Window::with_pitch(cx, buffer, &base, &offsets, &best?.1, most)
    }

    fn with_pitch(
        cx: &mut Context,
        buffer: Buffer,
        base: &Poly,
        offsets: &[Guarded],
        pitch: &Poly,
        most: u32,
    ) -> Option<Window> {
        let subscripts: Vec<[Poly; 2]> = offsets.iter().map(|offset| split(&offset.0, pitch)).collect::<Option<_>>()?;
        let [rows, columns] = [0, 1].map(|side| {
            let guarded = |(pair, (_, tests)): (&[Poly; 2], &Guarded)| (pair[side].clone(), tests.clone());
            let all: Vec<Guarded> = subscripts.iter().zip(offsets).map(guarded).collect();
            let first = least_of(cx, &all, 1)?;
            let last = least_of(cx, &all, -1)?.scaled(-1);
            let extent = last.minus(&first).offset(1);
            let now = u32::try_from(extent.eval(|atom| cx.peek(atom))?).ok().filter(|now| (1..=most).contains(now))?;
            let room = if extent.as_constant().is_some() { now } else { now.next_multiple_of(8) };
            (cx.prove(&extent) && cx.prove(&Poly::constant(room).minus(&extent))).then_some((first, extent, room))
        });
        let (rows, columns) = (rows?, columns?);
        // No element may have two places.
        let is_one_to_one = *pitch == Poly::default() || cx.prove(&pitch.minus(&columns.1));
        (is_one_to_one && (2..=most).contains(&rows.2.checked_mul(columns.2)?)).then(|| Window {
            buffer,
            base: base.clone(),
            pitch: pitch.clone(),
            first: [rows.0, columns.0],
            extents: [rows.1, columns.1],
            room: [rows.2, columns.2],
            subscripts,
        })
    }

    /// Whether the windows of all points of `axes` are apart. Storing one back also stores what its item left alone.
    pub fn is_exclusive(&self, cx: &mut Context, axes: &[Axis]) -> bool {
        let mut probe = self.transfer(cx, self.buffer, true);
        probe.regions_mut()[0].retain_ops(&mut |op| op.effect != Effect::Load(self.buffer));
        axes.iter().rev().all(|axis| {
            let (step, span) = (cx.int(1), cx.span(axis.start, axis.end));
            let count = For::sequential(axis.index, [axis.start, axis.end, step], Region::new(vec![probe.clone()]));
            let is_apart = span == step || cx.trips_are_apart(&count, self.buffer);
            probe = Stmt::For(count);
            is_apart
        })
    }

    /// Whether the windows of all points of `axes`, which are [apart](Window::is_exclusive), hold every element.
    pub fn covers_array(&self, cx: &mut Context, axes: &[Axis]) -> bool {
        let count = points(cx, axes);
        let all = self.extents.iter().try_fold(cx.exact(count), |all, extent| all.times(extent));
        let Some((all, length)) = all.zip(cx.function.buffers[self.buffer].length) else { return false };
        let spare = all.minus(&cx.exact(length));
        let may_leave =
            |cx: &mut Context| self.transfer(cx, self.buffer, true).any(&mut |it| matches!(it, Stmt::If(_)));
        cx.attempt(|cx| cx.prove(&spare) && !may_leave(cx))
    }

    pub fn length(&self) -> u32 {
        self.room[0] * self.room[1]
    }

    /// Makes the accesses of `body` name `copy` instead.
    pub fn redirect(&self, cx: &mut Context, body: &mut Region, copy: Buffer) {
        let mut subscripts = self.subscripts.iter();
        body.walk_mut(&mut |stmt| {
            if let Stmt::Op(op) = stmt
                && op.effect.buffer() == Some(self.buffer)
            {
                let [row, column] = subscripts.next().expect("the body is the one that the window was found in");
                let place = row.minus(&self.first[0]).scaled(self.room[1].into()).plus(&column.minus(&self.first[1]));
                op.args[0] = place.build(cx, Type::I32);
                op.effect.map_buffers(|_| copy);
            }
        });
    }

    /// The parallel loops that fill `copy`, or that store it back.
    pub fn transfer(&self, cx: &mut Context, copy: Buffer, is_back: bool) -> Stmt {
        let counters = self.room.map(|room| if room > 1 { cx.var(Type::I32) } else { cx.int(0) });
        let sides = [1, 0].into_iter().filter(|&side| self.room[side] > 1);
        let [row, column] = [0, 1].map(|side| cx.poly(counters[side]).plus(&self.first[side]));
        let index = self.base.plus(&self.pitch.times(&row).expect("a pitch is one term")).plus(&column);
        let (index, place) =
            (index.build(cx, Type::I32), cx.linear(&[(counters[0], self.room[1]), (counters[1], 1)], 0));
        let [(from, source), (to, target)] =
            if is_back { [(copy, place), (self.buffer, index)] } else { [(self.buffer, index), (copy, place)] };
        let mut stmts = Vec::new();
        let element = cx.load(&mut stmts, from, source);
        stmts.push(store(to, target, element));
        let (zero, one) = (cx.int(0), cx.int(1));
        let limits = self.extents.each_ref().map(|extent| extent.build(cx, Type::I32));
        for side in sides.clone() {
            cx.learn_range(counters[side], &Poly::default(), &self.extents[side].offset(-1));
        }
        let length = cx.function.buffers[self.buffer].length.expect("a task's arrays have a length");
        let exists = cx.compare(CompareOp::ULt, index, length);
        let mut stmt = Stmt::when(if cx.is_known(exists, true) { cx.always() } else { exists }, stmts);
        for side in sides {
            let body = match stmt {
                Stmt::If(branch) if branch.test == cx.always() => branch.arms[0].clone(),
                other => Region::new(vec![other]),
            };
            stmt =
                Stmt::For(For { parallel: true, ..For::sequential(counters[side], [zero, limits[side], one], body) });
        }
        stmt
    }
}

/// An item's part of an array whose rows were private arrays, which the item so keeps to whatever its indices are.
pub(super) struct Row {
    buffer: Buffer,
    start: Poly,
    pub length: u32,
}

impl Row {
    /// The row of each point of `axes`, if `buffer` has one for each.
    pub fn of(cx: &mut Context, axes: &[Axis], body: &Region, buffer: Buffer) -> Option<Row> {
        (cx.expanded.contains(&buffer) && axes.iter().all(|axis| cx.as_int(axis.start) == Some(0))).then_some(())?;
        let (total, count) = (cx.function.buffers[buffer].length?, points(cx, axes));
        let (total, count) = (cx.peek(total)?, cx.peek(count)?);
        let is_counter = |atom: &Value| axes.iter().any(|axis| axis.index == *atom);
        let start_of = |op: &Op| cx.poly(op.args[0]).filter(|term| term.iter().any(is_counter));
        let starts: Vec<Poly> = accesses(body, buffer).into_iter().map(start_of).collect();
        let start = starts.first()?.clone();
        let length = u32::try_from(start.split(axes.last()?.index).0.as_constant()?).ok()?;
        let is_row = length > 1 && i64::from(length) * count == total && start.divided(length.into()).is_some();
        (is_row && starts.iter().all(|own| *own == start)).then_some(Row { buffer, start, length })
    }

    /// Makes the accesses of `body` name `array` instead.
    pub fn redirect(&self, cx: &mut Context, body: &mut Region, array: Buffer) {
        move_accesses(body, self.buffer, array, |index| cx.poly(index).minus(&self.start).build(cx, Type::I32));
    }
}

/// An offset as a number of rows and the rest. With no pitch there is one row.
pub(super) fn split(offset: &Poly, pitch: &Poly) -> Option<[Poly; 2]> {
    let Some((factors, size)) = pitch.terms().first() else { return Some([Poly::default(), offset.clone()]) };
    let divisible = factors.iter().fold(offset.clone(), |quotient, &atom| quotient.split(atom).0);
    let rows = divisible.terms().iter().fold(Poly::default(), |rows, (atoms, coefficient)| {
        let is_whole = atoms.is_empty() || coefficient % size == 0;
        // Rounding to the nearest keeps the constant of `(i + 1) * 64 + j - 1` with the column that it moves.
        rows.plus(&Poly::term(atoms, if is_whole { (coefficient + (size - 1) / 2).div_euclid(*size) } else { 0 }))
    });
    Some([rows.clone(), offset.minus(&rows.times(pitch)?)])
}

/// Appends to `found` the tests that lead to each access of `buffer`, after those `around` the region.
fn tests_of_accesses(region: &Region, buffer: Buffer, around: &mut Tests, found: &mut Vec<Tests>) {
    let mut checks = Vec::new();
    for stmt in &region.stmts {
        match stmt {
            Stmt::Op(Op { effect: Effect::Check(_), args, .. }) => checks.push((args[0], true)),
            // Nothing but its check bounds the key of a count.
            Stmt::Op(Op { effect: Effect::Atomic(_, to), .. }) if *to == buffer => {
                found.push([&around[..], &checks].concat())
            }
            Stmt::Op(op) if op.effect.buffer() == Some(buffer) => found.push(around.clone()),
            _ => {}
        }
        for (arm, inner) in stmt.regions().iter().enumerate() {
            let depth = around.len();
            around.extend(if let Stmt::If(branch) = stmt { Some((branch.test, arm == 0)) } else { None });
            tests_of_accesses(inner, buffer, around, found);
            around.truncate(depth);
        }
    }
}

/// A uniform polynomial that none of `polys`, times a `sign`, is ever below.
fn least_of(cx: &mut Context, polys: &[Guarded], sign: i128) -> Option<Poly> {
    // Unrolled code has many that differ only in their constants, and the least of those speaks for all.
    let mut lowest: Vec<(Poly, &Tests, i128)> = Vec::new();
    for (poly, tests) in polys {
        let (rest, constant) = (poly.offset(-poly.constant_term()).scaled(sign), poly.constant_term() * sign);
        match lowest.iter_mut().find(|known| (&known.0, known.1) == (&rest, tests)) {
            Some(known) => known.2 = known.2.min(constant),
            None => lowest.push((rest, tests, constant)),
        }
    }
    let least = |(rest, tests, constant): &(Poly, &Tests, i128)| {
        let known = cx.facts.depth();
        tests.iter().for_each(|&(test, outcome)| cx.learn(test, outcome));
        let least = cx.least(&rest.offset(*constant));
        cx.facts.truncate(known);
        least
    };
    let bounds: Vec<Poly> = lowest.iter().map(least).collect::<Option<_>>()?;
    let least = bounds.iter().min_by_key(|bound| bound.eval(|atom| cx.peek(atom)))?.clone();
    bounds.iter().all(|bound| cx.prove(&bound.minus(&least))).then_some(least)
}
