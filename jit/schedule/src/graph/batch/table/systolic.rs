//! Fills a table in registers, as a systolic array does (Kung and Leiserson, 1978).
//!
//! Each lane takes a few rows. The elements of the row above [stream](super::streams) through them one after another, and a
//! shuffle then hands them to the next lane. Only the first lane touches memory, and nothing waits at a barrier. With
//! one lane this is unroll-and-jam: a thread that has the whole item passes over its arrays once for every few rows.

use super::Table;
use super::streams::{Registers, Stream, Window, redirect};
use super::strip::Running;
use crate::graph::batch::checks_first::take_checks;
use crate::graph::batch::distribute::{define, has_shuffles, provided, shuffle};
use crate::graph::batch::estimate::instructions;
use crate::graph::batch::roles::{Role, iterations, role, unmark};
use updraft_analysis::{Context, barrier, store, used_values};
use updraft_ir::{BinaryOp, Buffer, CompareOp, Effect, For, If, LANES, Region, Stmt, Substitution, Value, ValueList};

/// The most rows of a lane, and the most values in the code of all of them.
const MAX_ROWS: u32 = 12;
const MAX_SIZE: usize = 900;
/// With several steps in one iteration, a window moves on by renaming and not by copying.
const UNROLLED_STEPS: u32 = 2;
/// Keeps the number of a step from overflowing.
const MAX_COLUMN: i64 = 1 << 30;

/// How a table is dealt to lanes.
pub(in crate::graph::batch) struct Systolic {
    /// The table's checks, which must have passed before it starts: its rows would not fail in Java's order.
    pub checks: Vec<Stmt>,
    unchecked: For,
    lanes: u32,
    /// The most rows of a lane, and whether a lane always has all of them or none.
    rows: u32,
    is_even: bool,
    /// The steps in one iteration of the inner loop.
    pub unrolled: u32,
    /// An estimate of what each lane issues.
    pub instructions: f64,
}

/// Rewrites the marked `body` of an item for one thread, whose `own` arrays are to be private.
pub(in crate::graph::batch) fn fill_alone(cx: &mut Context, body: &mut Region, own: &[Buffer]) {
    for mut stmt in std::mem::take(&mut body.stmts) {
        if let Role::Skewed(table) = role(cx, &stmt)
            && let Some(systolic) = Systolic::of(cx, &table, 1, own)
        {
            let lane = cx.int(0);
            body.stmts.extend(systolic.checks.iter().cloned());
            systolic.run(cx, &mut body.stmts, lane);
            continue;
        }
        stmt.regions_mut().iter_mut().for_each(|inner| fill_alone(cx, inner, own));
        body.stmts.push(stmt);
    }
    body.retain_ops(&mut |op| op.effect != Effect::Barrier);
    unmark(body);
}

impl Systolic {
    /// The best way for so many `lanes`, if they are one thread or one subgroup. No other item uses the `own` arrays.
    pub fn of(cx: &mut Context, table: &Table, lanes: u32, own: &[Buffer]) -> Option<Systolic> {
        (lanes == 1 || lanes == LANES && has_shuffles(cx)).then_some(())?;
        let mut region = Region::new(vec![Stmt::For(table.rows.clone())]);
        region.retain_ops(&mut |op| op.effect != Effect::Barrier);
        unmark(&mut region);
        // The user's parallel loop may throw at any of its checks that fail.
        let is_marked = !region.any_effect(|effect| cx.is_unmarked_check(effect));
        let checks = take_checks(cx, &mut region).or(is_marked.then(Vec::new))?;
        let Some(Stmt::For(unchecked)) = region.stmts.pop() else { unreachable!("only checks were taken out") };
        let table = Table::of(cx, &unchecked)?;
        let streams = Stream::all(&table, own)?;
        let mut limits = table.sweeps.iter().flat_map(|sweep| [sweep.columns.start, sweep.columns.end]);
        // A loaded limit of a sweep that touches an array is within a few columns of that array's indices.
        let is_modest = |limit| !cx.is_uniform(limit) || cx.within(limit, -MAX_COLUMN, MAX_COLUMN);
        (!streams.is_empty() && limits.all(is_modest)).then_some(())?;

        let words = |cx: &Context, stream: &Stream| cx.function.buffers[stream.layout.buffer].element.ty().bits() / 32;
        let (mut held, mut lag, mut cell, mut columns) = (0, 0, 0.0, 0);
        let streamed: Vec<Buffer> = table.layouts.iter().filter(|it| !it.has_rows()).map(|it| it.buffer).collect();
        for ((number, sweep), state) in table.sweeps.iter().enumerate().zip(table.initial_states(cx)) {
            let ahead = lag_of(&streams, number);
            held += streams.iter().map(|it| (it.reach(number)[0] + ahead) * words(cx, it)).sum::<u32>();
            held += state.iter().map(|&it| cx.ty(it).bits().div_ceil(32)).sum::<u32>();
            (lag, columns) = (lag + ahead, iterations(cx, sweep.columns).max(columns));
            cell += instructions(cx, &sweep.columns.body, sweep.columns, &streamed);
        }
        let inputs = table.inputs.iter().flat_map(|stmt| stmt.results());
        held += inputs.map(|&it| cx.ty(it).bits().div_ceil(32)).sum::<u32>();
        let most =
            (cx.target.registers / 2 / held.max(1)).min((MAX_SIZE / used_values(cx, &unchecked.body).len()) as u32);

        let speeds = cx.target.speeds;
        let exchange = if lanes == 1 { 2 * speeds.spilled_access } else { 3 * speeds.near_access };
        let exchange: u32 = streams.iter().filter(|it| !it.is_new).map(|it| exchange * words(cx, it)).sum();
        let (span, count) = (cx.span(unchecked.start, unchecked.end), iterations(cx, &unchecked).max(1) as u64);
        let is_fixed = cx.is_uniform(span) && !cx.options.generalise;
        let time = |rows: u32| {
            let is_even = rows == 1 || is_fixed && count.is_multiple_of(rows.into());
            let strips = count.div_ceil((lanes * rows).into()) as f64;
            let each = if is_even { f64::from(rows) } else { (count as f64 / strips / f64::from(lanes)).ceil() };
            let steps = columns as f64 + f64::from(lanes) * (1.0 + each * f64::from(lag));
            // A row that may be missing costs a branch, across which nothing overlaps.
            (strips * steps * (each * (cell + if is_even { 0.0 } else { 3.0 }) + f64::from(exchange)), rows, is_even)
        };
        let (mut instructions, rows, is_even) =
            (1..=most.clamp(1, MAX_ROWS)).map(time).min_by(|a, b| a.0.total_cmp(&b.0))?;
        let mut probe = Region::new(checks.clone());
        unmark(&mut probe);
        instructions += self::instructions(cx, &probe, &unchecked, &[]) / f64::from(lanes);
        (rows > 1 || lanes > 1).then(|| Systolic {
            checks,
            unchecked: unchecked.clone(),
            lanes,
            rows,
            is_even,
            unrolled: UNROLLED_STEPS,
            instructions,
        })
    }

    /// The rows that the lanes take at once.
    pub fn height(&self) -> u32 {
        self.lanes * self.rows
    }

    /// Appends the whole loop, for all lanes.
    pub fn run(&self, cx: &mut Context, out: &mut Vec<Stmt>, lane: Value) {
        let table = Table::of(cx, &self.unchecked).expect("it was found to be one");
        let arrays: Vec<Buffer> = table.layouts.iter().map(|layout| layout.buffer).collect();
        let (rows, streams) = (table.rows, Stream::all(&table, &arrays).expect("they were found before"));
        let (span, most) = (cx.span(rows.start, rows.end), self.height());
        let is_even = self.is_even && (self.rows == 1 || cx.assume.multiple(&cx.function.values, span, self.rows));
        let place = if self.lanes == 1 { "its thread" } else { "each lane of a subgroup" };
        cx.explain(rows.loc, format_args!("the table is filled in registers, {} rows at a time in {place}", self.rows));
        let range = [cx.int(0), cx.div_ceil(span, most), cx.int(1)];
        let totals = cx.count(out, range, &rows.inits, |cx, out, strip, so_far| {
            let first = cx.linear(&[(rows.start, 1), (strip, most)], 0);
            let left = cx.sub(rows.end, first);
            let count = cx.binary_imm(BinaryOp::Min, left, most.into());
            out.push(barrier());
            let array = Array::new(cx, out, &table, &streams, (self, is_even), [first, count, lane]);
            array.run(cx, out, self.unrolled);
            let part = array.totals(cx, out);
            table.totals.join(cx, so_far, &part)
        });
        out.push(define(cx, &rows.results, &totals));
    }
}

/// The columns by which a sweep stays behind the one before.
fn lag_of(streams: &[Stream], sweep: usize) -> u32 {
    streams.iter().map(|stream| stream.reach(sweep)[1]).max().unwrap_or(0)
}

/// One sweep of one of a lane's rows.
struct Stage<'a> {
    running: Running<'a>,
    state: Registers,
    windows: Vec<Window>,
    /// The columns by which it is behind the position that the first lane loads.
    lag: Value,
}

struct Row<'a> {
    index: Value,
    exists: Value,
    stages: Vec<Stage<'a>>,
}

/// The lanes at work on a strip of rows.
struct Array<'a> {
    table: &'a Table<'a>,
    streams: &'a [Stream<'a>],
    lanes: u32,
    lane: Value,
    /// The strip's first row, how many it has, and the lanes that have any.
    first: Value,
    count: Value,
    busy: Value,
    /// The columns by which a row is behind the one before in its lane, and the steps that an element takes through all.
    row_lag: u32,
    delay: Value,
    rows: Vec<Row<'a>>,
    /// The element of each stream that is on its way from one sweep to the next.
    passing: Registers,
    /// For each stream, the first position that the strip touches, and the one past the last.
    ranges: Vec<[Value; 2]>,
}

impl<'a> Array<'a> {
    fn new(
        cx: &mut Context,
        out: &mut Vec<Stmt>,
        table: &'a Table<'a>,
        streams: &'a [Stream<'a>],
        (plan, is_even): (&Systolic, bool),
        [first, count, lane]: [Value; 3],
    ) -> Array<'a> {
        let each = if is_even { cx.int(plan.rows) } else { cx.div_ceil(count, plan.lanes) };
        let last = cx.binary_imm(BinaryOp::Sub, count, 1);
        let last_lane = if plan.lanes == 1 { cx.int(0) } else { cx.binary(BinaryOp::UDiv, last, each) };
        // A lane that has no rows repeats the last that has, if nobody can tell, and so needs no branch.
        let is_held = |buffer: Buffer| table.layouts.iter().any(|it| it.buffer == buffer && !it.has_rows());
        let is_seen =
            |effect: &Effect| matches!(effect, Effect::Check(_)) || effect.writes().is_some_and(|it| !is_held(it));
        let repeats = plan.lanes == 1 || !table.rows.body.any_effect(is_seen);
        let place = if repeats { cx.binary(BinaryOp::Min, lane, last_lane) } else { lane };
        let skipped = cx.mul(place, each);
        let lags: Vec<u32> = (0..table.sweeps.len()).map(|sweep| lag_of(streams, sweep)).collect();
        let (busy, row_lag, initial) = (cx.linear(&[(last_lane, 1)], 1), lags.iter().sum(), table.initial_states(cx));
        let (left, mut lag) = (cx.sub(count, skipped), cx.linear(&[(place, 1), (skipped, row_lag)], 0));
        let own = cx.binary(BinaryOp::Min, left, each);
        let row = |number: u32| {
            let (index, needed) =
                (cx.linear(&[(first, 1), (skipped, 1)], number), cx.int(if is_even { 0 } else { number }));
            let exists = if repeats && (is_even || number == 0) { cx.always() } else { cx.less(needed, own) };
            let sweeps = table.start_row(cx, out, index, exists);
            let stage = |(sweep, running): (usize, Running<'a>)| {
                let window = |stream: &Stream| {
                    let [behind, ahead] = stream.reach(sweep);
                    Window::new(
                        cx,
                        out,
                        stream,
                        [behind, if stream.is_new && sweep == 0 { ahead } else { lags[sweep] }],
                    )
                };
                let windows = streams.iter().map(window).collect();
                lag = cx.linear(&[(lag, 1)], lags[sweep]);
                Stage { running, state: Registers::new(cx, out, &initial[sweep]), windows, lag }
            };
            Row { index, exists, stages: sweeps.into_iter().enumerate().map(stage).collect() }
        };
        let rows = (0..plan.rows).map(row).collect();
        let zero = |stream: &Stream| {
            let ty = cx.function.buffers[stream.layout.buffer].element.ty();
            cx.number(ty, 0)
        };
        let zeros: Vec<Value> = streams.iter().map(zero).collect();
        let range = |stream: &Stream| {
            let mut columns = stream.layout.columns(cx, table.rows.index, [first, count]);
            if !stream.layout.has_rows() {
                // An access under a branch may name an element that does not exist.
                let (zero, length) =
                    (cx.int(0), cx.function.buffers[stream.layout.buffer].length.expect("it is on the chip"));
                let origin = stream.layout.index(cx, zero, zero);
                let low = if stream.layout.direction > 0 { cx.sub(zero, origin) } else { cx.sub(origin, length) };
                let low = cx.linear(&[(low, 1)], u32::from(stream.layout.direction < 0));
                let high = cx.add(low, length);
                columns = [cx.binary(BinaryOp::Max, columns[0], low), cx.binary(BinaryOp::Min, columns[1], high)];
            }
            columns.map(|column| cx.binary_imm(BinaryOp::Sub, column, stream.shift as i64))
        };
        let ranges = streams.iter().map(range).collect();
        let (delay, passing) = (cx.linear(&[(busy, 1), (count, row_lag)], 0), Registers::new(cx, out, &zeros));
        Array { table, streams, lanes: plan.lanes, lane, first, count, busy, row_lag, delay, rows, passing, ranges }
    }

    /// Appends the steps. In those of the middle loop every sweep is within its limits, so that nothing is tested.
    fn run(&self, cx: &mut Context, out: &mut Vec<Stmt>, unrolled: u32) {
        let (last, mut starts, mut ends) = (cx.binary_imm(BinaryOp::Sub, self.count, 1), Vec::new(), Vec::new());
        // The steps at which the first and the last row reach their limits, but for the lag of their lanes.
        for number in [cx.int(0), last] {
            let mut known = Substitution::of([(self.table.rows.index, cx.add(self.first, number))]);
            for sweep in &self.table.sweeps {
                let [start, end] = [sweep.columns.start, sweep.columns.end].map(|limit| known.value(cx, limit));
                starts.push(cx.linear(&[(start, 1), (number, self.row_lag)], 0));
                ends.push(cx.linear(&[(end, 1), (number, self.row_lag)], 0));
            }
        }
        let late = |cx: &mut Context, step: Value| cx.linear(&[(step, 1), (self.busy, 1)], self.row_lag);
        let early: Vec<Value> = starts.iter().map(|&start| cx.binary_imm(BinaryOp::Sub, start, 1)).collect();
        let first = extreme(cx, BinaryOp::Min, early.into_iter().chain(self.ranges.iter().map(|range| range[0])));
        let all = extreme(cx, BinaryOp::Max, starts.iter().chain(&ends).copied());
        let (mut past, started) = (late(cx, all), extreme(cx, BinaryOp::Max, starts));
        let (mut low, mut high) = (late(cx, started), extreme(cx, BinaryOp::Min, ends));
        for (_, &range) in self.streams.iter().zip(&self.ranges).filter(|(stream, _)| !stream.layout.has_rows()) {
            let [arrives, is_stored] = range.map(|position| cx.add(position, self.delay));
            (low, high) = (cx.binary(BinaryOp::Max, low, arrives), cx.binary(BinaryOp::Min, high, range[1]));
            past = cx.binary(BinaryOp::Max, past, is_stored);
        }
        let (zero, one, span) = (cx.int(0), cx.int(1), cx.span(low, high));
        let rounds = cx.div_rem(span, unrolled).0;
        let high = cx.linear(&[(low, 1), (rounds, unrolled)], 0);
        cx.each(out, [first, low, one], |cx, out, step| self.step(cx, out, step, false));
        cx.each(out, [zero, rounds, one], |cx, out, round| {
            for copy in 0..unrolled {
                let step = cx.linear(&[(low, 1), (round, unrolled)], copy);
                self.step(cx, out, step, true);
            }
        });
        cx.each(out, [high, past, one], |cx, out, step| self.step(cx, out, step, false));
    }

    /// Appends the step in which the first lane loads the elements at `position`.
    fn step(&self, cx: &mut Context, out: &mut Vec<Stmt>, position: Value, is_steady: bool) {
        // The first lane is handed what leaves the last, so that one thread makes all accesses to a shared row.
        let (is_first, mut passing) = (cx.is_zero(self.lane), self.passing.get(cx, out));
        let source = cx.select(is_first, self.busy, self.lane);
        let source = cx.binary_imm(BinaryOp::Sub, source, 1);
        for (element, _) in passing.iter_mut().zip(self.streams).filter(|it| self.lanes > 1 && !it.1.is_new) {
            *element = shuffle(cx, out, *element, source);
        }
        // What no row of the strip stores to is loaded by all lanes, since a branch would hold up every step.
        let is_above = |stream: &Stream| stream.layout.has_rows() && !stream.is_new;
        for (number, _) in self.streams.iter().enumerate().filter(|it| is_above(it.1)) {
            let element = self.load(cx, out, number, self.first, position, is_steady);
            passing[number] = cx.select(is_first, element, passing[number]);
        }
        let passing = provided(cx, out, is_first, &passing, |cx, out| {
            let exchange = |(number, (stream, &element)): (usize, (&Stream, &Value))| {
                if stream.layout.has_rows() {
                    return element;
                }
                let finished = cx.sub(position, self.delay);
                let (index, test) = self.element(cx, number, self.first, finished, is_steady);
                out.push(Stmt::when(test, vec![store(stream.layout.buffer, index, element)]));
                self.load(cx, out, number, self.first, position, is_steady)
            };
            self.streams.iter().zip(&passing).enumerate().map(exchange).collect()
        });
        self.passing.set(cx, out, &passing);
        // A row only exists if the one before does, and so can use what that has loaded.
        let all_rows = |cx: &mut Context, is_inner: bool| {
            self.rows.iter().rev().fold(Vec::new(), |later, row| {
                let mut stmts = Vec::new();
                self.advance(cx, &mut stmts, row, position, is_inner);
                vec![Stmt::when(row.exists, [stmts, later].concat())]
            })
        };
        let is_inner = |stage: &Stage| {
            let column = cx.sub(position, stage.lag);
            stage.running.is_inner(cx, column, 1)
        };
        let mut tests: Vec<Value> = self.rows.iter().flat_map(|row| &row.stages).map(is_inner).collect();
        tests.dedup();
        match tests[..] {
            // One branch for all rows saves a selection for everything that each of them holds.
            [test] if !is_steady && self.rows.len() > 1 => {
                let arms = [true, false].map(|is_inner| Region::new(all_rows(cx, is_inner)));
                out.push(Stmt::If(If { test, arms, results: ValueList::new() }));
            }
            _ => out.extend(all_rows(cx, is_steady)),
        }
    }

    fn advance(&self, cx: &mut Context, out: &mut Vec<Stmt>, row: &Row, position: Value, is_steady: bool) {
        let mut passing = self.passing.get(cx, out);
        for (sweep, stage) in row.stages.iter().enumerate() {
            let column = cx.sub(position, stage.lag);
            for (number, window) in stage.windows.iter().enumerate() {
                if self.streams[number].is_new && sweep == 0 {
                    let newest = cx.linear(&[(column, 1)], window.ahead);
                    passing[number] = self.load(cx, out, number, row.index, newest, is_steady);
                }
                window.take(cx, out, passing[number]);
            }
            let (state, mut code, always) = (stage.state.get(cx, out), Region::default(), cx.always());
            let state = if is_steady {
                stage.running.cells(cx, &mut code.stmts, &state, column, 1)
            } else {
                stage.running.advance(cx, &mut code.stmts, &state, always, column, 1)
            };
            redirect(cx, &mut code, sweep, self.streams, &stage.windows);
            out.extend(code.stmts);
            stage.state.set(cx, out, &state);
            passing = stage.windows.iter().map(|window| window.pass(cx, out)).collect();
        }
        // The next row sees each row of an array one further up. Nothing is passed in the place of a new one.
        let seen = self.streams.iter().enumerate().map(|(number, stream)| match stream.is_new {
            true => cx.zero_like(passing[number]),
            false => passing[number + usize::from(stream.layout.has_rows())],
        });
        let seen: ValueList = seen.collect();
        self.passing.set(cx, out, &seen);
    }

    /// The index of an element of a stream, and whether the strip may touch it.
    fn element(&self, cx: &mut Context, number: usize, row: Value, position: Value, is_steady: bool) -> (Value, Value) {
        let (stream, [low, high]) = (&self.streams[number], self.ranges[number]);
        let (index, has_started) = (stream.index(cx, row, position), cx.compare(CompareOp::Le, low, position));
        let is_before_end = cx.less(position, high);
        let is_inside = cx.and(has_started, is_before_end);
        if !stream.layout.has_rows() {
            return (index, if is_steady { cx.always() } else { is_inside });
        }
        let length = cx.function.buffers[stream.layout.buffer].length.expect("a task's arrays have a length");
        let exists = cx.compare(CompareOp::ULt, index, length);
        (index, cx.and(is_inside, exists))
    }

    fn load(
        &self,
        cx: &mut Context,
        out: &mut Vec<Stmt>,
        number: usize,
        row: Value,
        position: Value,
        is_steady: bool,
    ) -> Value {
        let (buffer, (index, test)) =
            (self.streams[number].layout.buffer, self.element(cx, number, row, position, is_steady));
        let ty = cx.function.buffers[buffer].element.ty();
        let zero = cx.number(ty, 0);
        provided(cx, out, test, &[zero], |cx, out| cx.load_many(out, buffer, index, 1))[0]
    }

    /// Appends the joining of the sweeps' parts of the totals, in the order of their rows.
    fn totals(&self, cx: &mut Context, out: &mut Vec<Stmt>) -> ValueList {
        let (totals, count) = (&self.table.totals, self.table.rows.params.len());
        let mut part = totals.neutral(cx, self.table.rows);
        for stage in self.rows.iter().flat_map(|row| &row.stages) {
            let state = stage.state.get(cx, out);
            part = totals.join(cx, &part, &state[..count]);
        }
        let (is_busy, neutral) = (cx.less(self.lane, self.busy), totals.neutral(cx, self.table.rows));
        part = part.into_iter().zip(neutral).map(|(own, neutral)| cx.select(is_busy, own, neutral)).collect();
        for level in 0..self.lanes.ilog2() {
            let later = cx.linear(&[(self.lane, 1)], 1 << level);
            let other: ValueList = part.iter().map(|&value| shuffle(cx, out, value, later)).collect();
            part = totals.join(cx, &part, &other);
        }
        let first = cx.int(0);
        part.into_iter().map(|value| if self.lanes > 1 { shuffle(cx, out, value, first) } else { value }).collect()
    }
}

fn extreme(cx: &mut Context, op: BinaryOp, values: impl IntoIterator<Item = Value>) -> Value {
    values.into_iter().reduce(|a, b| cx.binary(op, a, b)).expect("a table has a sweep")
}
