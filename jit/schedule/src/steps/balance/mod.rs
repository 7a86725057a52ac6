//! Shares the entries of neighbouring sparse rows evenly among a group's threads, however long each row is.
//!
//! Where each row ends at the next one's start, a group's rows make one range. All threads compute its terms, a strip
//! at a time, and each row's owner takes its own in order. This is Greathouse and Daga's CSR-Stream (2014).

mod rows;

use super::coarsen::{Point, jam};
use super::pipeline::StripLoop;
use super::{Declined, Draft, Rewrite, require, unroll};
use crate::text::Field;
use rows::Range;
pub(crate) use rows::SparseRows;
use updraft_analysis::{Context, barrier, store};
use updraft_ir::{
    AtomicOp, BinaryOp, Buffer, Builtin, CompareOp, Effect, For, If, Op, Region, Space, Stmt, Target, Type, Value,
    ValueList,
};

/// A term is left out after this many, or the owners of rows of such a length would all read one bank.
const BANKS: u32 = Target::BANKS;
/// The terms that an owner loads before it needs the first.
const BATCH: u32 = 8;
/// From this many terms of one row in a strip, whole runs of them are worth code of their own.
const LONG_ROW: i64 = 128;

fn is_check(stmt: &Stmt) -> bool {
    matches!(stmt, Stmt::Op(Op { effect: Effect::Check(_), .. }))
}

/// Gives all the rows of a tile to all the threads of its group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Balance {
    /// The threads of a group, which are no fewer than its rows.
    pub threads: u32,
    /// The entries that a thread takes in each strip.
    pub repeat: u32,
}

impl Default for Balance {
    fn default() -> Balance {
        Balance { threads: 256, repeat: 1 }
    }
}

impl Balance {
    /// The entries that are under way at once.
    fn strip(&self) -> u32 {
        self.threads * self.repeat
    }
}

impl Rewrite for Balance {
    type Found = SparseRows;

    fn fields(&mut self) -> Vec<Field<'_>> {
        vec![("threads", &mut self.threads), ("repeat", &mut self.repeat)]
    }

    fn check(&self, cx: &mut Context, draft: &Draft) -> Result<SparseRows, Declined> {
        draft.require_plain_points(cx)?;
        let (side, has_entries) = (&draft.tiles().block.sides[0], (1..=64).contains(&self.repeat));
        let has_owners = side.extent <= self.threads && side.origin == side.axis.start;
        require(has_owners && has_entries, "its threads cannot each have one row and a few entries")?;
        SparseRows::find(cx, &draft.nest).ok_or("no table tells where its rows lie in one range")
    }

    fn rewrite(&self, cx: &mut Context, draft: &mut Draft, rows: SparseRows) {
        let (side, count, length) =
            (draft.tiles().block.sides[0].clone(), &rows.count, self.strip() * (BANKS + 1) / BANKS);
        let (axis, first_row, thread, mut out) = (side.axis, side.first, cx.builtin(Builtin::LocalId(0)), Vec::new());
        let rows_left = cx.sub(axis.end, first_row);
        let row_count = cx.binary_imm(BinaryOp::Min, rows_left, side.extent.into());
        let mut owner = [Point::new([(axis.index, cx.add(first_row, thread))], cx.less(thread, row_count))];
        jam(cx, &mut owner, &rows.before, &mut out);
        let Range { all: [low, high], own: [start, end, last] } =
            rows.range(cx, &mut out, axis.index, [first_row, row_count], (&mut owner[0], self.threads));

        // Where the starts do not rise, a row may lie outside the range.
        let [after_low, before_high] = [(low, start), (end, high)].map(|(a, b)| cx.compare(CompareOp::Le, a, b));
        let (is_inside, has_trips) = (cx.and(after_low, before_high), cx.less(start, end));
        let mut is_streamed = cx.and(is_inside, has_trips);
        let gaps = (rows.end != count.end).then(|| {
            let (is_cut_short, [from, to]) = (cx.less(end, last), [start, last].map(|limit| cx.sub(limit, low)));
            let skips = cx.and(after_low, is_cut_short);
            let skips = cx.and(owner[0].mask, skips);
            let gaps = Gaps::new(cx, &mut out, side.extent, skips, [from, to]);
            // Only starts that do not rise can make one row overlap another.
            let overlaps = gaps.any_holds(cx, &mut out, [to, from]);
            let is_clear = cx.not(overlaps);
            is_streamed = cx.and(is_streamed, is_clear);
            gaps
        });
        let cells = rows.terms.iter().map(|&term| cx.add_array("terms", Space::Local, cx.ty(term), length)).collect();
        let own = [start, end].map(|limit| {
            let limit = cx.select(is_streamed, limit, low);
            cx.sub(limit, low)
        });
        let strips = Strips { rows: &rows, plan: self, cells, low, span: cx.sub(high, low), gaps };
        let range = [cx.int(0), cx.div_ceil(strips.span, self.strip()), cx.int(1)];
        let (zero, one, inits) = (cx.int(0), cx.int(1), owner[0].get_all(cx, &count.inits));
        let flag = count.body.stmts.iter().any(is_check).then(|| cx.add_array("failed", Space::Local, Type::I32, 1));
        out.extend(flag.map(|flag| Stmt::when(cx.is_zero(thread), vec![store(flag, zero, zero)])));
        let inits = [&inits[..], &[cx.constant(false)]].concat();
        let mut streamed = cx.count(&mut out, range, &inits, |cx, out, strip, carried| {
            let (failed, carried) = carried.split_last().expect("the flag is carried");
            let fails = strips.compute(cx, out, strip, thread);
            out.push(barrier());
            strips.take(cx, out, strip, own, &owner[0], carried).into_iter().chain([cx.or(*failed, fails)]).collect()
        });
        draft.strip_loops.push(StripLoop::close(&mut out, range[1], false));

        // The owner of such a row runs it alone. So do all if an entry fails a check, which then throws as in Java.
        let (failed, mut is_done) = (streamed.pop().expect("the flag is carried"), is_streamed);
        if let Some(flag) = flag {
            let raise = Stmt::op(Effect::Atomic(AtomicOp::Combine(BinaryOp::Or), flag), &[zero, one], &[]);
            out.extend([Stmt::when(failed, vec![raise]), barrier()]);
            let raised = cx.load(&mut out, flag, zero);
            let is_clean = cx.is_zero(raised);
            is_done = cx.and(is_streamed, is_clean);
        }
        let is_left = cx.not(is_done);
        let is_left = cx.and(owner[0].mask, is_left);
        let alone = For { end: cx.select(is_left, count.end, count.start), ..count.clone() };
        let alone = owner[0].values.clone().copy_stmt(&mut cx.function, &Stmt::For(alone));
        let results: ValueList =
            streamed.iter().zip(alone.results()).map(|(&a, &b)| cx.select(is_done, a, b)).collect();
        out.push(alone);
        owner[0].define(&count.results, &results);
        jam(cx, &mut owner, &rows.after, &mut out);
        (draft.code, draft.group_size) = (Region::new(out), [self.threads, 1, 1]);
    }
}

/// A group's range of entries.
struct Strips<'a> {
    rows: &'a SparseRows,
    plan: &'a Balance,
    /// For each term, its values in a strip.
    cells: Vec<Buffer>,
    low: Value,
    span: Value,
    gaps: Option<Gaps>,
}

/// The parts of a group's range that belong to rows which skip their entries.
struct Gaps {
    limits: Buffer,
    count: Value,
}

impl Gaps {
    /// Appends the listing of the `gap` of each of so many `rows` that `skips`.
    fn new(cx: &mut Context, out: &mut Vec<Stmt>, rows: u32, skips: Value, gap: [Value; 2]) -> Gaps {
        let [limits, used] = [2 * rows, 1].map(|length| cx.add_array("gaps", Space::Local, Type::I32, length));
        let (zero, slot, thread) = (cx.int(0), cx.var(Type::I32), cx.builtin(Builtin::LocalId(0)));
        let mut listing =
            vec![Stmt::op(Effect::Atomic(AtomicOp::Combine(BinaryOp::Add), used), &[zero, cx.int(1)], &[slot])];
        listing.extend((0..).zip(gap).map(|(side, limit)| store(limits, cx.linear(&[(slot, 2)], side), limit)));
        let clearing = Stmt::when(cx.is_zero(thread), vec![store(used, zero, zero)]);
        out.extend([clearing, barrier(), Stmt::when(skips, listing), barrier()]);
        Gaps { limits, count: cx.load(out, used, zero) }
    }

    /// Appends the test whether one gap starts before `after` and ends after `before`.
    fn any_holds(&self, cx: &mut Context, out: &mut Vec<Stmt>, [after, before]: [Value; 2]) -> Value {
        let (range, none) = ([cx.int(0), self.count, cx.int(1)], cx.constant(false));
        cx.count(out, range, &[none], |cx, out, slot, any| {
            let [from, to] =
                [0, 1].map(|side| cx.linear(&[(slot, 2)], side)).map(|cell| cx.load(out, self.limits, cell));
            let [has_begun, goes_on] = [(from, after), (before, to)].map(|(a, b)| cx.compare(CompareOp::ULt, a, b));
            let covers = cx.and(has_begun, goes_on);
            [cx.or(any[0], covers)][..].into()
        })[0]
    }
}

fn cell(cx: &mut Context, offset: Value) -> Value {
    let skipped = cx.div_rem(offset, BANKS).0;
    cx.add(offset, skipped)
}

impl Strips<'_> {
    /// Appends the thread's trips of a strip, and the stores of their terms. Gives whether one would fail a check.
    fn compute(&self, cx: &mut Context, out: &mut Vec<Stmt>, strip: Value, thread: Value) -> Value {
        let offsets: Vec<Value> =
            (0..self.plan.repeat).map(|number| cx.linear(&[(thread, 1)], number * self.plan.threads)).collect();
        let (length, mut span) = (self.plan.strip(), self.span);
        if let Some(gaps) = &self.gaps {
            let ends = [0, length].map(|offset| cx.linear(&[(strip, length)], offset));
            let (is_skipped, none) = (gaps.any_holds(cx, out, ends), cx.int(0));
            span = cx.select(is_skipped, none, span);
        }
        let point = |&offset: &Value| {
            let distance = cx.linear(&[(strip, self.plan.strip()), (offset, 1)], 0);
            let exists = cx.compare(CompareOp::ULt, distance, span);
            Point::new([(self.rows.place, cx.add(self.low, distance))], exists)
        };
        let mut points: Vec<Point> = offsets.iter().map(point).collect();
        let mut fails = cx.constant(false);
        for stmt in &self.rows.trip.stmts {
            if !is_check(stmt) {
                jam(cx, &mut points, std::slice::from_ref(stmt), out);
                continue;
            }
            for point in &mut points {
                let passes = point.get(cx, stmt.args()[0]);
                let misses = cx.not(passes);
                let stops = cx.and(point.mask, misses);
                (fails, point.mask) = (cx.or(fails, stops), cx.and(point.mask, passes));
            }
        }
        for (point, offset) in points.iter_mut().zip(offsets) {
            let (cell, terms) = (cell(cx, offset), point.get_all(cx, &self.rows.terms));
            out.extend(self.cells.iter().zip(terms).map(|(&cells, term)| store(cells, cell, cx.widened(term))));
        }
        fails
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
        let (count, done) = (&self.rows.count, cx.linear(&[(strip, self.plan.strip())], 0));
        let [from, to] = own.map(|distance| cx.sub(distance, done));
        let (from, to) =
            (cx.binary_imm(BinaryOp::Max, from, 0), cx.binary_imm(BinaryOp::Min, to, self.plan.strip().into()));
        let step = |cx: &mut Context, out: &mut Vec<Stmt>, offset, cell, current: &[Value]| {
            let mut trip = owner.clone();
            trip.define(&[self.rows.place], &[cx.linear(&[(self.low, 1), (done, 1), (offset, 1)], 0)]);
            trip.define(&count.params, current);
            for (&term, &cells) in self.rows.terms.iter().zip(&self.cells) {
                let (stored, ty) = (cx.load(out, cells, cell), cx.ty(term));
                trip.define(&[term], &[cx.narrowed(stored, ty)]);
            }
            trip.get_all(cx, self.rows.trip.end.args())
        };
        let one_by_one = |cx: &mut Context, out: &mut Vec<Stmt>, [from, to]: [Value; 2], carried: &[Value]| {
            let (range, mut steps) = ([from, to, cx.int(1)], Region::default());
            let after = cx.count(&mut steps.stmts, range, carried, |cx, out, offset, current| {
                let cell = cell(cx, offset);
                step(cx, out, offset, cell, current)
            });
            unroll::innermost(cx, &mut steps, BATCH);
            out.extend(steps.stmts);
            after
        };
        // One long row can set the time of the whole launch. Its middle is taken in runs whose cells are adjacent.
        let length = cx.sub(to, from);
        let (is_short, runs) =
            (cx.compare_imm(CompareOp::Lt, length, LONG_ROW), [cx.div_ceil(from, BANKS), cx.div_rem(to, BANKS).0]);
        let [middle, end] = runs.map(|run| cx.linear(&[(run, BANKS)], 0));
        let head = [from, cx.select(is_short, to, middle)];
        let (before, range, mut long) = (one_by_one(cx, out, head, carried), [runs[0], runs[1], cx.int(1)], Vec::new());
        let between = cx.count(&mut long, range, &before, |cx, out, run, current| {
            (0..BANKS).fold(current.into(), |current: ValueList, place| {
                let [offset, cell] = [BANKS, BANKS + 1].map(|pitch| cx.linear(&[(run, pitch)], place));
                step(cx, out, offset, cell, &current)
            })
        });
        let (after, results) = (one_by_one(cx, &mut long, [end, to], &between), cx.vars_like(&before));
        let arms = [Region::yielding(Vec::new(), &before), Region::yielding(long, &after)];
        out.push(Stmt::If(If { test: is_short, arms, results: results.clone() }));
        results
    }
}
