//! Runs a strip of a table's rows in one group, with a barrier after every few columns.
//!
//! The statements before a sweep take the place of a column before its first, and those after it of one past its last.

use super::{Sweep, Table};
use crate::graph::batch::distribute::{Group, define, provided};
use crate::graph::batch::roles::iterations;
use updraft_analysis::{Context, barrier, store};
use updraft_ir::{BinaryOp, Buffer, CompareOp, If, Region, Space, Stmt, Substitution, Value, ValueList};

/// The part of a table that a group fills at once.
pub(super) struct Strip {
    /// Its first row, and how many it has.
    pub first: Value,
    pub rows: Value,
    /// The column at which its first sweep starts. Each later sweep starts the table's skew further back.
    pub origin: Value,
    /// The columns that a sweep takes between two barriers, and how many times it does so.
    pub chunk: u32,
    pub chunks: Value,
}

impl Table<'_> {
    /// The columns that a thread takes between two barriers. An odd lag keeps neighbours on different banks.
    pub fn chunk(&self, cx: &mut Context, threads: u32) -> u32 {
        let columns = iterations(cx, self.sweeps[0].columns);
        let chunk = (columns / i64::from(2 * threads * self.sweeps.len() as u32)).clamp(1, 4) as u32;
        chunk + (chunk + self.skew + 1) % 2
    }

    /// Appends the whole loop, for all threads of the group.
    pub fn run(&self, cx: &mut Context, out: &mut Vec<Stmt>, group: Group) {
        let (rows, chunk, count) = (self.rows, self.chunk(cx, group.threads), self.sweeps.len() as u32);
        let span = cx.span(rows.start, rows.end);
        let range = [cx.int(0), cx.div_ceil(span, group.threads), cx.int(1)];
        let totals = cx.count(out, range, &rows.inits, |cx, out, strip, so_far| {
            let first = cx.linear(&[(rows.start, 1), (strip, group.threads)], 0);
            let left = cx.sub(rows.end, first);
            let active = cx.binary_imm(BinaryOp::Min, left, group.threads.into());
            let (origin, width) = self.extent(cx, first, active, chunk);
            let strip = Strip { first, rows: active, origin, chunk, chunks: cx.div_ceil(width, chunk) };
            let initial = self.initial_states(cx);
            let states = self.run_strip(cx, out, group.thread, &strip, false, &initial);

            let cells = |&param: &Value| cx.add_array("part", Space::Local, cx.ty(param), group.threads * count);
            let cells: Vec<Buffer> = rows.params.iter().map(cells).collect();
            out.push(barrier());
            for (number, state) in (0..).zip(&states) {
                let place = cx.linear(&[(group.thread, count)], number);
                out.extend(cells.iter().zip(state).map(|(&cell, &part)| store(cell, place, cx.widened(part))));
            }
            out.push(barrier());
            let parts = cx.linear(&[(active, count)], 0);
            self.join_parts(cx, out, &cells, parts, so_far)
        });
        out.push(define(cx, &rows.results, &totals));
    }

    /// Appends the loop that joins the first so many `parts` in `cells` to the totals `so_far`.
    pub(super) fn join_parts(
        &self,
        cx: &mut Context,
        out: &mut Vec<Stmt>,
        cells: &[Buffer],
        parts: Value,
        so_far: &[Value],
    ) -> ValueList {
        let range = [cx.int(0), parts, cx.int(1)];
        cx.count(out, range, so_far, |cx, out, place, so_far| {
            let part = cx.vars_like(so_far);
            out.push(cx.fetch(cells.iter().copied(), place, &part));
            self.totals.join(cx, so_far, &part)
        })
    }

    /// The origin of so many `rows` from `first` on, and the columns that each sweep must then take to get to its end.
    pub(super) fn extent(&self, cx: &mut Context, first: Value, rows: Value, chunk: u32) -> (Value, Value) {
        let last = cx.add(first, rows);
        let last = cx.binary_imm(BinaryOp::Sub, last, 1);
        let limits = self.sweeps.iter().flat_map(|sweep| [sweep.columns.start, sweep.columns.end]);
        let corners = limits.flat_map(|limit| [first, last].map(|row| (limit, row)));
        let corners: Vec<Value> =
            corners.map(|(limit, row)| Substitution::of([(self.rows.index, row)]).value(cx, limit)).collect();
        let starts = corners.chunks(2).step_by(2).flatten();
        let low = starts.copied().reduce(|a, b| cx.binary(BinaryOp::Min, a, b)).expect("there is a sweep");
        let high = corners.into_iter().fold(low, |a, b| cx.binary(BinaryOp::Max, a, b));
        // A whole chunk comes before the first column, so that without skew no chunk lies across it.
        let (origin, width) = (cx.binary_imm(BinaryOp::Sub, low, chunk.into()), cx.sub(high, low));
        (origin, cx.linear(&[(width, 1), (rows, self.skew * self.sweeps.len() as u32)], chunk + 1))
    }

    /// The state of each sweep before it starts: its part of the totals, the variables of the statements before it, and
    /// what it carries.
    pub(super) fn initial_states(&self, cx: &mut Context) -> Vec<ValueList> {
        let neutral = self.totals.neutral(cx, self.rows);
        let state = |sweep: &Sweep| {
            let rest = sweep.locals().into_iter().chain(sweep.columns.params.clone()).map(|it| cx.zero_like(it));
            neutral.iter().copied().chain(rest).collect()
        };
        self.sweeps.iter().map(state).collect()
    }

    /// Appends the loads of what is the same all along a `row`, if that `exists`, and gives its sweeps.
    pub(super) fn start_row(
        &self,
        cx: &mut Context,
        out: &mut Vec<Stmt>,
        row: Value,
        exists: Value,
    ) -> Vec<Running<'_>> {
        let given: Vec<Value> = self.inputs.iter().flat_map(|stmt| stmt.results().clone()).collect();
        let zeros: ValueList = given.iter().map(|&value| cx.zero_like(value)).collect();
        let loaded =
            provided(cx, out, exists, &zeros, |cx, out| run(cx, out, &self.inputs, &given, &[(self.rows.index, row)]));
        let neutral = self.totals.neutral(cx, self.rows);
        let mut known: Vec<(Value, Value)> = given.into_iter().zip(loaded).chain([(self.rows.index, row)]).collect();
        known.extend(self.rows.params.iter().copied().zip(neutral.iter().copied()));
        let mut running = Vec::new();
        for (number, sweep) in self.sweeps.iter().enumerate() {
            let own = |positions: &Vec<usize>| positions.iter().map(|&at| sweep.columns.results[at]).collect();
            let gives: ValueList = self.totals.threaded.get(number).map_or(self.rows.body.end.args().into(), own);
            running.push(Running { sweep, known: known.clone(), gives: gives.clone() });
            // The next sweep starts from nothing too.
            known.extend(gives.into_iter().zip(neutral.iter().copied()));
        }
        running
    }

    /// Appends a strip, in which each `thread` has a row, and gives the `states` after it. If it `is_cut`, it has only
    /// some of the columns.
    pub(super) fn run_strip(
        &self,
        cx: &mut Context,
        out: &mut Vec<Stmt>,
        thread: Value,
        strip: &Strip,
        is_cut: bool,
        states: &[ValueList],
    ) -> Vec<ValueList> {
        let (row, exists, count) = (cx.add(strip.first, thread), cx.less(thread, strip.rows), self.sweeps.len() as u32);
        out.push(barrier());
        let running = self.start_row(cx, out, row, exists);
        let steps = cx.linear(&[(strip.chunks, 1), (strip.rows, count)], 0);
        let range = [cx.int(1), steps, cx.int(1)];
        let finished = cx.count(out, range, &states.concat(), |cx, out, step, state| {
            let mut next = ValueList::new();
            out.push(barrier());
            for ((number, running), state) in (0..).zip(&running).zip(like(states, state)) {
                let (place, ahead) = (cx.linear(&[(thread, count)], number), cx.binary_imm(BinaryOp::Sub, step, 1));
                let (chunk, behind) = (cx.sub(ahead, place), cx.linear(&[(place, self.skew)], 0));
                let column = cx.linear(&[(strip.origin, 1), (chunk, strip.chunk)], 0);
                let column = cx.sub(column, behind);
                let is_inside = if is_cut { cx.compare(CompareOp::ULt, chunk, strip.chunks) } else { cx.always() };
                let exists = cx.and(exists, is_inside);
                next.extend(running.advance(cx, out, &state, exists, column, strip.chunk));
            }
            next
        });
        like(states, &finished)
    }
}

/// Cuts `all` into lists as long as the `models`.
pub(super) fn like(models: &[ValueList], mut all: &[Value]) -> Vec<ValueList> {
    models.iter().map(|model| all.split_off(..model.len()).expect("there are as many").into()).collect()
}

/// Appends a copy of `stmts`, and gives its `results`.
fn run(
    cx: &mut Context,
    out: &mut Vec<Stmt>,
    stmts: &[&Stmt],
    results: &[Value],
    known: &[(Value, Value)],
) -> ValueList {
    let copy = cx.copy(&Region::yielding(stmts.iter().copied().cloned().collect(), results), known);
    out.extend(copy.stmts);
    copy.end.args().into()
}

impl Sweep<'_> {
    fn locals(&self) -> Vec<Value> {
        self.before.iter().flat_map(|stmt| stmt.results().clone()).collect()
    }
}

/// A sweep of one thread's row.
pub(super) struct Running<'a> {
    sweep: &'a Sweep<'a>,
    known: Vec<(Value, Value)>,
    /// Its part of the totals.
    gives: ValueList,
}

impl Running<'_> {
    /// Appends `chunk` columns from `first` on, for a row that `exists`, and gives the state after them.
    pub fn advance(
        &self,
        cx: &mut Context,
        out: &mut Vec<Stmt>,
        state: &[Value],
        exists: Value,
        first: Value,
        chunk: u32,
    ) -> ValueList {
        let [start, span] = self.limits(cx);
        let (number, is_inner) = (cx.sub(first, start), self.is_inner(cx, first, chunk));

        let mut inner = Vec::new();
        let inside = self.cells(cx, &mut inner, state, first, chunk);
        let mut edge = Vec::new();
        let (distance, reach) = (cx.linear(&[(number, 1)], chunk), cx.linear(&[(span, 1)], chunk + 1));
        let is_near = cx.compare(CompareOp::ULt, distance, reach);
        let is_edge = cx.and(exists, is_near);
        let at_edge =
            provided(cx, &mut edge, is_edge, state, |cx, out| self.edge(cx, out, state, [start, span], first, chunk));
        let arms = [Region::yielding(inner, &inside), Region::yielding(edge, &at_edge)];
        let (test, results) = (cx.and(exists, is_inner), cx.vars_like(state));
        out.push(Stmt::If(If { test, arms, results: results.clone() }));
        results
    }

    /// The sweep's first column, and how many it has.
    fn limits(&self, cx: &mut Context) -> [Value; 2] {
        let mut known = Substitution::of(self.known.iter().copied());
        let [start, end] = [self.sweep.columns.start, self.sweep.columns.end].map(|limit| known.value(cx, limit));
        [start, cx.span(start, end)]
    }

    /// Whether `chunk` columns from `first` on lie within the sweep's limits.
    pub fn is_inner(&self, cx: &mut Context, first: Value, chunk: u32) -> Value {
        let [start, span] = self.limits(cx);
        let (number, whole) = (cx.sub(first, start), cx.binary_imm(BinaryOp::Sub, span, i64::from(chunk) - 1));
        let whole = cx.binary_imm(BinaryOp::Max, whole, 0);
        cx.compare(CompareOp::ULt, number, whole)
    }

    /// [`Running::advance`] for a chunk that is known to lie within the sweep's limits.
    pub fn cells(&self, cx: &mut Context, out: &mut Vec<Stmt>, state: &[Value], first: Value, chunk: u32) -> ValueList {
        let (kept, carried) = state.split_at(self.gives.len() + self.sweep.locals().len());
        let known = self.with_locals(&kept[self.gives.len()..]);
        let carried = (0..chunk).fold(ValueList::from(carried), |carried, offset| {
            let column = cx.linear(&[(first, 1)], offset);
            cx.trip(out, self.sweep.columns, column, &carried, &known)
        });
        [kept, &carried].concat().into()
    }

    fn with_locals(&self, values: &[Value]) -> Vec<(Value, Value)> {
        self.known.iter().copied().chain(self.sweep.locals().into_iter().zip(values.iter().copied())).collect()
    }

    /// [`Running::advance`] for a chunk that reaches past the `span` columns from `start` on.
    fn edge(
        &self,
        cx: &mut Context,
        out: &mut Vec<Stmt>,
        state: &[Value],
        [start, span]: [Value; 2],
        first: Value,
        chunk: u32,
    ) -> ValueList {
        let (columns, locals, (given, own)) =
            (self.sweep.columns, self.sweep.locals(), state.split_at(self.gives.len()));
        let (end, past) = (cx.add(start, span), cx.linear(&[(first, 1)], chunk));
        let starts = cx.less(first, start);
        let own = provided(cx, out, starts, own, |cx, out| {
            run(cx, out, &self.sweep.before, &[&locals[..], &columns.inits].concat(), &self.known)
        });
        let mut known = self.with_locals(&own);
        let range = [cx.binary(BinaryOp::Max, first, start), cx.binary(BinaryOp::Min, past, end), cx.int(1)];
        let carried = if chunk == 1 {
            own[locals.len()..].into()
        } else {
            cx.count(out, range, &own[locals.len()..], |cx, out, column, carried| {
                cx.trip(out, columns, column, carried, &known)
            })
        };
        known.extend(columns.results.iter().copied().zip(carried.iter().copied()));
        let ends = cx.less(end, past);
        let given = provided(cx, out, ends, given, |cx, out| run(cx, out, &self.sweep.after, &self.gives, &known));
        [&given[..], &own[..locals.len()], &carried].concat().into()
    }
}
