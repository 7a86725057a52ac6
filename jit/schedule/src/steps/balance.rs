//! Shares the entries of neighbouring sparse rows evenly among a group's threads, however long each row is.
//!
//! Where each row ends at the next one's start, a group's rows make one range. All threads compute its terms, a strip
//! at a time, and each row's owner takes its own in order. This is Greathouse and Daga's CSR-Stream (2014).

use crate::Kernel;
use crate::OuterAxis;
use crate::Reversible;
use crate::nest::Nest;
use crate::plan::Streaming;
use crate::steps::bind::has_private_array;
use crate::steps::coarsen::{Point, jam};
use crate::steps::tile::Map;
use crate::steps::unroll;
use updraft_analysis::{Context, Footprint, Variance, barrier, defined, has_loop, store, uses, walk_values};
use updraft_ir::{
    BinaryOp, Buffer, Builtin, CompareOp, Effect, For, Op, Region, Space, Stmt, Substitution, Type, Value, ValueList,
};

const MAX_TERMS: usize = 4;
/// A term is left out after this many, or the owners of rows of such a length would all read one bank.
const BANKS: u32 = 32;
/// The terms that an owner loads before it needs the first.
const BATCH: u32 = 8;

/// A nest of one axis, whose first loop runs from `starts[row]` to `starts[row + 1]`.
pub(crate) struct SparseRows<'a> {
    before: &'a [Stmt],
    count: &'a For,
    after: &'a [Stmt],
    /// The load of a row's start.
    start: &'a Op,
    /// What the carried values need from a trip, which is the same whichever row it belongs to.
    terms: Vec<Value>,
}

impl<'a> SparseRows<'a> {
    pub fn find(cx: &mut Context, nest: &'a Nest) -> Option<SparseRows<'a>> {
        let (before, rest) = nest.body.stmts.split_at(nest.body.stmts.iter().position(has_loop)?);
        let ([axis], (Stmt::For(count), after)) = (&nest.axes[..], rest.split_first()?) else { return None };
        let [start, end] = [count.start, count.end].map(|limit| {
            before.iter().find_map(|stmt| match stmt {
                Stmt::Op(op) if op.results[..] == [limit] => Some(op),
                _ => None,
            })
        });
        let (start, end, next_row) = (start?, end?, cx.linear(&[(axis.index, 1)], 1));
        let next_start = Substitution::of([(axis.index, next_row)]).value(cx, start.args[0]);
        let footprint = Footprint::of(&nest.body.stmts);
        let only_reads = |stmt: &Stmt| footprint.can_repeat(&cx.function, stmt);
        let is_check = |stmt: &Stmt| matches!(stmt, Stmt::Op(Op { effect: Effect::Check(_), .. }));
        let is_plain =
            before.iter().all(only_reads) && count.body.stmts.iter().all(|it| is_check(it) || only_reads(it));
        (is_plain
            && start.effect == end.effect
            && cx.poly(next_start) == cx.poly(end.args[0])
            && !Variance::of(nest.variables()).varies(cx, start.args[0])
            && cx.as_int(count.step) == Some(1)
            && cx.ty(count.index) == Type::I32
            && !has_private_array(cx, nest)
            && unroll::can_overlap(cx, count).is_ok())
        .then_some(())?;

        let own = before.iter().flat_map(defined).chain(count.params.iter().copied()).chain([axis.index]);
        let (mut per_row, mut terms) = (Variance::of(own), Vec::new());
        let work = Region::new(count.body.stmts.clone());
        walk_values(cx, count.body.end.args().to_vec(), |value| {
            let varies = per_row.varies(cx, value);
            terms.extend((!varies && !cx.is_uniform(value) && value != count.index).then_some(value));
            varies
        });
        let is_shared = !uses(&work).into_iter().any(|value| per_row.varies(cx, value));
        (is_shared && (1..=MAX_TERMS).contains(&terms.len())).then_some(SparseRows {
            before,
            count,
            after,
            start,
            terms,
        })
    }

    /// The entries of all rows together, going by an array that the loop walks.
    pub fn entries(&self, cx: &mut Context) -> Option<i64> {
        let length = self.count.body.stmts.iter().find_map(|stmt| match stmt {
            Stmt::Op(Op { effect: Effect::Load(buffer), args, .. }) if args[0] == self.count.index => {
                cx.function.buffers[*buffer].length
            }
            _ => None,
        });
        cx.peek(length?)
    }

    /// Appends the loads of the limits of the `rows`, which give an empty range if the first is negative.
    fn range(&self, cx: &mut Context, out: &mut Vec<Stmt>, counter: Value, rows: [Value; 2]) -> [Value; 2] {
        let [low, high] = rows.map(|row| {
            let index = Substitution::of([(counter, row)]).value(cx, self.start.args[0]);
            cx.load(out, self.start.effect.reads().expect("a load"), index)
        });
        let (is_negative, high) = (cx.compare_imm(CompareOp::Lt, low, 0), cx.binary(BinaryOp::Max, low, high));
        [low, cx.select(is_negative, low, high)]
    }
}

pub(crate) fn stream(cx: &mut Context, nest: &Nest, plan: &Streaming) -> Result<Kernel, &'static str> {
    let rows = SparseRows::find(cx, nest).ok_or("its rows do not follow each other in one range")?;
    let (axis, count, length) = (nest.axes[0], rows.count, 2 * plan.strip() * (BANKS + 1) / BANKS + 1);
    let bytes: u32 = rows.terms.iter().map(|&term| length * cx.ty(term).bits_type().bits() / 8).sum();
    if plan.rows > plan.threads || plan.threads > cx.target.max_group_size || bytes > cx.target.modest_local_memory() {
        return Err("it is too large for the device");
    }
    let span = cx.span(axis.start, axis.end);
    let tiles = [cx.div_ceil(span, plan.rows), cx.int(1), cx.int(1)];
    let map = Map::new(cx, tiles, None);
    if !map.direct[0] {
        return Err("it has too many rows");
    }
    let (thread, group, mut out) = (cx.builtin(Builtin::LocalId(0)), map.tile(cx)[0], nest.prologue.clone());
    let first_row = cx.linear(&[(axis.start, 1), (group, plan.rows)], 0);
    let rows_left = cx.sub(axis.end, first_row);
    let row_count = cx.binary_imm(BinaryOp::Min, rows_left, plan.rows.into());
    let own_rows = [first_row, cx.add(first_row, row_count)];
    let [low, high] = rows.range(cx, &mut out, axis.index, own_rows);
    let mut owner = [Point::new([(axis.index, cx.add(first_row, thread))], cx.less(thread, row_count))];
    jam(cx, &mut owner, rows.before, &mut out);

    // Where the starts do not rise, a row may lie outside the range. Its owner then runs it alone.
    let [start, end] = [count.start, count.end].map(|limit| owner[0].get(cx, limit));
    let [after_low, before_high] = [(low, start), (end, high)].map(|(a, b)| cx.compare(CompareOp::Le, a, b));
    let (is_inside, has_trips) = (cx.and(after_low, before_high), cx.less(start, end));
    let is_streamed = cx.and(is_inside, has_trips);
    let alone = For { end: cx.select(is_streamed, start, end), results: cx.vars_like(&count.results), ..count.clone() };
    let alone = owner[0].values.clone().copy_stmt(&mut cx.function, &Stmt::For(alone));
    let inits = alone.results().clone();
    out.push(alone);

    let cells = rows.terms.iter().map(|&term| cx.add_array("terms", Space::Local, cx.ty(term), length)).collect();
    let own = [start, end].map(|limit| {
        let limit = cx.select(is_streamed, limit, low);
        cx.sub(limit, low)
    });
    let strips = Strips { rows: &rows, plan, cells, low, span: cx.sub(high, low) };
    let range = [cx.int(0), cx.div_ceil(strips.span, plan.strip()), cx.int(1)];
    let results = cx.count(&mut out, range, &inits, |cx, out, strip, carried| {
        strips.compute(cx, out, strip, thread);
        out.push(barrier());
        strips.take(cx, out, strip, own, &owner[0], carried)
    });
    owner[0].define(&count.results, &results);
    jam(cx, &mut owner, rows.after, &mut out);
    let outer = Some(OuterAxis { dimension: 0, origin: axis.start, trips_per_group: plan.rows });
    Ok(Kernel {
        groups: map.groups,
        outer,
        reversible: Reversible::Groups,
        ..Kernel::single_group(cx, out, plan.threads)
    })
}

/// A group's range of entries.
struct Strips<'a> {
    rows: &'a SparseRows<'a>,
    plan: &'a Streaming,
    /// For each term, its values in two strips: the threads fill one while slower owners read the other.
    cells: Vec<Buffer>,
    low: Value,
    span: Value,
}

impl Strips<'_> {
    fn cell(&self, cx: &mut Context, strip: Value, offset: Value) -> Value {
        let half = cx.div_rem(strip, 2).1;
        let place = cx.linear(&[(half, self.plan.strip()), (offset, 1)], 0);
        let skipped = cx.div_rem(place, BANKS).0;
        cx.add(place, skipped)
    }

    /// Appends the thread's trips of a strip, and the stores of their terms.
    fn compute(&self, cx: &mut Context, out: &mut Vec<Stmt>, strip: Value, thread: Value) {
        let offsets: Vec<Value> =
            (0..self.plan.repeat).map(|number| cx.linear(&[(thread, 1)], number * self.plan.threads)).collect();
        let point = |&offset: &Value| {
            let distance = cx.linear(&[(strip, self.plan.strip()), (offset, 1)], 0);
            let exists = cx.compare(CompareOp::ULt, distance, self.span);
            Point::new([(self.rows.count.index, cx.add(self.low, distance))], exists)
        };
        let mut points: Vec<Point> = offsets.iter().map(point).collect();
        jam(cx, &mut points, &self.rows.count.body.stmts, out);
        for (point, offset) in points.iter_mut().zip(offsets) {
            let (cell, terms) = (self.cell(cx, strip, offset), point.get_all(cx, &self.rows.terms));
            out.extend(self.cells.iter().zip(terms).map(|(&cells, term)| store(cells, cell, cx.widened(term))));
        }
    }

    /// Appends the owner's steps through the part of a strip between its `own` distances from the range's start.
    fn take(
        &self,
        cx: &mut Context,
        out: &mut Vec<Stmt>,
        strip: Value,
        own: [Value; 2],
        owner: &Point,
        carried: &[Value],
    ) -> ValueList {
        let (count, done) = (self.rows.count, cx.linear(&[(strip, self.plan.strip())], 0));
        let [from, to] = own.map(|distance| cx.sub(distance, done));
        let range = [
            cx.binary_imm(BinaryOp::Max, from, 0),
            cx.binary_imm(BinaryOp::Min, to, self.plan.strip().into()),
            cx.int(1),
        ];
        let mut steps = Region::default();
        let after = cx.count(&mut steps.stmts, range, carried, |cx, out, offset, current| {
            let (mut trip, cell) = (owner.clone(), self.cell(cx, strip, offset));
            trip.define(&[count.index], &[cx.linear(&[(self.low, 1), (done, 1), (offset, 1)], 0)]);
            trip.define(&count.params, current);
            for (&term, &cells) in self.rows.terms.iter().zip(&self.cells) {
                let (stored, ty) = (cx.load(out, cells, cell), cx.ty(term));
                trip.define(&[term], &[cx.narrowed(stored, ty)]);
            }
            trip.get_all(cx, count.body.end.args())
        });
        unroll::innermost(cx, &mut steps, BATCH);
        out.extend(steps.stmts);
        after
    }
}
