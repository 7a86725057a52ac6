//! Fills a table by skewing (Lamport's hyperplane method, 1974): each thread takes a row, a few columns behind the row
//! before.
//!
//! The loop over rows holds one or more loops over columns, its sweeps. Every element that the loop writes is only
//! touched near one column, so a sweep may run as soon as the earlier ones have passed. What a sweep carries stays in its
//! thread, and every element keeps the order of its operations.

use super::distribute::{Group, define, provided};
use super::roles::{exact_folds, iterations};
use updraft_analysis::{Context, Footprint, Poly, Variance, barrier, free_variables, has_effect, has_loop, identity};
use updraft_ir::{BinaryOp, Buffer, CompareOp, Effect, End, For, Region, Stmt, Substitution, Type, Value, ValueList};

/// The fewest rows and columns that make up for the threads that idle at the start and at the end.
const MIN_EXTENT: i64 = 16;
/// The farthest that two accesses to an element may be apart, in rows or in columns.
const MAX_DISTANCE: i128 = 8;

/// A loop over the rows of a table.
pub(super) struct Wavefront<'a> {
    pub rows: &'a For,
    /// Statements that give the same wherever in the row they run.
    pub inputs: Vec<&'a Stmt>,
    pub sweeps: Vec<Sweep<'a>>,
    /// How many columns back a later sweep may reach.
    pub skew: u32,
    folds: Vec<BinaryOp>,
}

/// A loop over columns, with what must happen just before its first column and just after its last.
pub(super) struct Sweep<'a> {
    pub before: Vec<&'a Stmt>,
    pub columns: &'a For,
    pub after: Vec<&'a Stmt>,
}

/// An access of a sweep to the element at `pitch * row + direction * column + rest`.
struct Access {
    sweep: usize,
    is_store: bool,
    pitch: Poly,
    rest: Poly,
    /// The first and the last column at which it may happen.
    columns: [Poly; 2],
}

impl<'a> Wavefront<'a> {
    /// The loop in the form that [`Wavefront::of`] takes best, if it is a table whose `marked` body has too little
    /// to share.
    pub fn prepare(cx: &mut Context, rows: &For, marked: &Region) -> Option<For> {
        let is_serial = |stmt: &Stmt| matches!(stmt, Stmt::For(columns) if !columns.parallel && !Footprint::of([stmt]).written.is_empty());
        (marked.stmts.iter().any(is_serial) && iterations(cx, rows) >= MIN_EXTENT).then_some(())?;
        let mut table = rows.clone();
        updraft_opt::carry_recurrences(cx, &mut table.body);
        [table, rows.clone()].into_iter().find(|rows| Wavefront::of(cx, rows).is_some())
    }

    pub fn of(cx: &mut Context, rows: &'a For) -> Option<Wavefront<'a>> {
        let counts_by_ones = |cx: &Context, count: &For| {
            let is_plain = cx.ty(count.index) == Type::I32 && cx.as_int(count.step) == Some(1);
            is_plain && matches!(count.body.end, End::Yield(_)) && !count.body.escapes()
        };
        let is_foreign = |effect: &Effect| {
            !matches!(effect, Effect::Load(_) | Effect::Store(_) | Effect::Check(_) | Effect::Barrier)
        };
        (counts_by_ones(cx, rows) && !rows.body.any_effect(is_foreign) && cx.throws_one_kind(rows)).then_some(())?;
        let footprint = Footprint::of(&rows.body.stmts);
        let (mut inputs, mut sweeps, mut waiting) = (Vec::new(), Vec::<Sweep>::new(), Vec::new());
        let mut late = rows.params.to_vec();
        for stmt in &rows.body.stmts {
            let only_reads = !has_effect(stmt, |effect| match *effect {
                Effect::Load(buffer) => footprint.changes(&cx.function, buffer),
                _ => !matches!(effect, Effect::Check(_)),
            });
            match stmt {
                Stmt::Op(op) if op.effect == Effect::Barrier => continue,
                _ if only_reads && !free_variables(cx, stmt).iter().any(|used| late.contains(used)) => {
                    inputs.push(stmt);
                    continue;
                }
                Stmt::For(columns) if counts_by_ones(cx, columns) && iterations(cx, columns) >= MIN_EXTENT => {
                    sweeps.push(Sweep { before: std::mem::take(&mut waiting), columns, after: Vec::new() });
                }
                _ if has_loop(stmt) => return None,
                _ => waiting.push(stmt),
            }
            late.extend(stmt.results());
        }
        sweeps.last_mut()?.after = waiting;
        let mut wavefront = Wavefront { rows, inputs, sweeps, skew: 0, folds: exact_folds(cx, rows)? };
        (wavefront.has_even_limits(cx) && wavefront.sweeps_are_apart(cx)).then_some(())?;
        for buffer in footprint.buffers().into_iter().filter(|buffer| footprint.written.contains(buffer)) {
            footprint.is_alone(&cx.function, buffer).then_some(())?;
            if wavefront.sweeps.len() > 1 || !cx.trips_are_apart(rows, buffer) {
                wavefront.skew = wavefront.skew.max(wavefront.reach(cx, buffer)?);
            }
        }
        Some(wavefront)
    }

    fn inside(&self) -> Variance {
        Variance::of_variables(&self.rows.params, std::slice::from_ref(&self.rows.body))
    }

    /// Whether the limits of each sweep move evenly with the row, so that the first and the last row have the extremes.
    fn has_even_limits(&self, cx: &mut Context) -> bool {
        let (mut inside, mut with_row) = (self.inside(), Variance::of([self.rows.index]));
        let bound = Poly::constant(1 << 30);
        self.sweeps.iter().flat_map(|sweep| [sweep.columns.start, sweep.columns.end]).all(|limit| {
            let (slope, rest) = cx.exact(limit).split(self.rows.index);
            let is_fixed = slope.as_constant() == Some(0);
            !inside.varies(cx, limit)
                && slope.as_constant().is_some()
                && rest.atoms().all(|atom| !with_row.varies(cx, atom))
                && (is_fixed || cx.prove_between(limit, &bound.scaled(-1), &bound))
        })
    }

    /// Whether a sweep needs no variable of another, but for the folds that are passed straight through all of them.
    fn sweeps_are_apart(&self, cx: &Context) -> bool {
        let Some(threaded) = self.threaded().filter(|_| self.sweeps.len() > 1) else { return self.sweeps.len() == 1 };
        let mut foreign = self.rows.params.to_vec();
        self.sweeps.iter().zip(threaded).all(|(sweep, positions)| {
            let mut columns = sweep.columns.clone();
            positions.iter().for_each(|&position| columns.inits[position] = columns.params[position]);
            let own = [Stmt::For(columns)];
            let stmts = || sweep.before.iter().copied().chain(&own).chain(sweep.after.iter().copied());
            let is_apart = stmts().flat_map(|stmt| free_variables(cx, stmt)).all(|used| !foreign.contains(&used));
            foreign.extend(stmts().flat_map(|stmt| stmt.results().clone()));
            is_apart
        })
    }

    /// For each sweep, the positions at which it carries the loop's own carried values, if all pass straight through.
    fn threaded(&self) -> Option<Vec<Vec<usize>>> {
        let (mut now, mut all) = (self.rows.params.clone(), Vec::new());
        for Sweep { columns, .. } in &self.sweeps {
            let positions = now.iter().map(|value| columns.inits.iter().position(|init| init == value));
            let positions: Vec<usize> = positions.collect::<Option<_>>()?;
            now = positions.iter().map(|&position| columns.results[position]).collect();
            all.push(positions);
        }
        (self.rows.body.end.args() == &now[..]).then_some(all)
    }

    /// The accesses to `buffer`, if all move along its rows by ones.
    fn accesses(&self, cx: &mut Context, buffer: Buffer) -> Option<Vec<Access>> {
        let (mut inside, mut with_row) = (self.inside(), Variance::of([self.rows.index]));
        let (mut found, mut direction) = (Vec::new(), None);
        for (number, sweep) in self.sweeps.iter().enumerate() {
            let [start, end] = [sweep.columns.start, sweep.columns.end].map(|limit| cx.exact(limit));
            let stmts: [Vec<&Stmt>; 3] =
                [sweep.columns.body.stmts.iter().collect(), sweep.before.clone(), sweep.after.clone()];
            for (stmts, column) in stmts.into_iter().zip([None, Some(start.offset(-1)), Some(end.clone())]) {
                let region = Region::new(stmts.into_iter().cloned().collect());
                for op in updraft_analysis::accesses(&region, buffer) {
                    let (stride, mut rest) = cx.poly(op.args[0]).split(sweep.columns.index);
                    let sign =
                        *direction.get_or_insert(stride.as_constant().filter(|sign| sign.abs() == 1).unwrap_or(1));
                    match &column {
                        Some(column) => rest = rest.minus(&column.scaled(sign)),
                        None => (stride == Poly::constant(sign)).then_some(())?,
                    }
                    let (pitch, rest) = rest.scaled(sign).split(self.rows.index);
                    let moves = |atom| inside.varies(cx, atom) || with_row.varies(cx, atom);
                    (!pitch.atoms().chain(rest.atoms()).any(moves)).then_some(())?;
                    let columns = column.clone().map_or([start.clone(), end.offset(-1)], |only| [only.clone(), only]);
                    found.push(Access { sweep: number, is_store: op.effect.writes().is_some(), pitch, rest, columns });
                }
            }
        }
        Some(found)
    }

    /// The most columns by which a later sweep touches an element of `buffer` sooner than an earlier one.
    fn reach(&self, cx: &mut Context, buffer: Buffer) -> Option<u32> {
        let accesses = self.accesses(cx, buffer)?;
        let (pitch, origin) = (accesses.first()?.pitch.clone(), accesses[0].rest.clone());
        // Each access as the row and the column that it names, relative to those of the first.
        let offset = |access: &Access| {
            let column = |row: i128| Some((row, access.rest.minus(&origin).minus(&pitch.scaled(row)).as_constant()?));
            let nearest = (-MAX_DISTANCE..=MAX_DISTANCE).filter_map(column).min_by_key(|it| (it.1.abs(), it.0.abs()));
            nearest.filter(|nearest| access.pitch == pitch && nearest.1.abs() <= MAX_DISTANCE)
        };
        let offsets: Vec<(i128, i128)> = accesses.iter().map(offset).collect::<Option<_>>()?;
        let has_rows = pitch != Poly::default();
        if has_rows {
            let width = if cx.prove(&pitch) { pitch.clone() } else { pitch.scaled(-1) };
            let mut with_row = Variance::of([self.rows.index]);
            let mut ends = |side: usize| -> Option<Vec<Poly>> {
                let end = |(access, offset): (&Access, &(i128, i128))| {
                    let column = access.columns[side].offset(offset.1);
                    let moves = column.atoms().any(|atom| with_row.varies(cx, atom));
                    if !moves {
                        Some(column)
                    } else if side == 0 {
                        cx.least(&column)
                    } else {
                        cx.greatest(&column)
                    }
                };
                accesses.iter().zip(&offsets).map(end).collect()
            };
            let (lows, highs) = (ends(0)?, ends(1)?);
            let is_one_row = |cx: &mut Context| {
                lows.iter().all(|low| highs.iter().all(|high| cx.prove(&width.minus(&high.minus(low)).offset(-1))))
            };
            cx.attempt(is_one_row).then_some(())?;
        }
        let mut reach = 0;
        for (early, early_at) in accesses.iter().zip(&offsets) {
            for (late, late_at) in accesses.iter().zip(&offsets) {
                let follows = !has_rows || (late_at.0, early.sweep) < (early_at.0, late.sweep);
                if follows && (early.is_store || late.is_store) {
                    reach = reach.max(late_at.1 - early_at.1);
                }
            }
        }
        Some(reach as u32)
    }

    /// The columns that a thread takes between two barriers. An odd lag keeps neighbours on different banks.
    pub fn chunk(&self, cx: &mut Context, threads: u32) -> u32 {
        let columns = iterations(cx, self.sweeps[0].columns);
        let chunk = (columns / i64::from(2 * threads * self.sweeps.len() as u32)).clamp(1, 4) as u32;
        chunk + (chunk + self.skew + 1) % 2
    }

    /// Appends the loop, for all threads of the group.
    pub fn run(&self, cx: &mut Context, out: &mut Vec<Stmt>, group: Group) {
        let rows = self.rows;
        let neutral = self.folds.iter().zip(&rows.params).map(|(&op, &param)| {
            let ty = cx.ty(param);
            identity(cx, op, ty)
        });
        let (neutral, span): (ValueList, _) = (neutral.collect(), cx.span(rows.start, rows.end));
        let range = [cx.int(0), cx.div_ceil(span, group.threads), cx.int(1)];
        let partials = cx.count(out, range, &neutral, |cx, out, strip, so_far| {
            let parts = self.run_strip(cx, out, group, strip, &neutral);
            let add = |(position, &op): (usize, &BinaryOp)| {
                parts.iter().fold(so_far[position], |sum, part| cx.binary(op, sum, part[position]))
            };
            self.folds.iter().enumerate().map(add).collect()
        });
        let totals = self.folds.iter().zip(partials).zip(&rows.inits).map(|((&op, partial), &init)| {
            let total = group.combine(cx, out, op, partial);
            cx.binary(op, init, total)
        });
        let totals: Vec<Value> = totals.collect();
        out.push(define(cx, &rows.results, &totals));
    }

    /// Appends one row for each thread, and gives what each of its sweeps adds to the folds.
    fn run_strip(
        &self,
        cx: &mut Context,
        out: &mut Vec<Stmt>,
        group: Group,
        strip: Value,
        neutral: &[Value],
    ) -> Vec<ValueList> {
        let (rows, chunk, count) = (self.rows, self.chunk(cx, group.threads), self.sweeps.len() as u32);
        let first = cx.linear(&[(rows.start, 1), (strip, group.threads)], 0);
        let left = cx.sub(rows.end, first);
        let active = cx.binary_imm(BinaryOp::Min, left, group.threads.into());
        let (row, exists) = (cx.add(first, group.thread), cx.less(group.thread, active));
        let last = cx.add(first, active);
        let last = cx.binary_imm(BinaryOp::Sub, last, 1);
        let [low, high] = [(BinaryOp::Min, 0), (BinaryOp::Max, 1)].map(|(op, side)| {
            let limits = self
                .sweeps
                .iter()
                .flat_map(|sweep| [[sweep.columns.start, sweep.columns.end][side], sweep.columns.start]);
            let corners = limits.flat_map(|limit| [first, last].map(|row| (limit, row)));
            let corners: Vec<Value> =
                corners.map(|(limit, row)| Substitution::of([(rows.index, row)]).value(cx, limit)).collect();
            corners.into_iter().reduce(|a, b| cx.binary(op, a, b)).expect("there is a sweep")
        });

        let given: Vec<Value> = self.inputs.iter().flat_map(|stmt| stmt.results().clone()).collect();
        let zeros: ValueList = given.iter().map(|&value| cx.zero_like(value)).collect();
        out.push(barrier());
        let loaded = provided(cx, out, exists, &zeros, |cx, out| {
            let inputs = Region::yielding(self.inputs.iter().copied().cloned().collect(), &given);
            let copy = cx.copy(&inputs, &[(rows.index, row)]);
            out.extend(copy.stmts);
            copy.end.args().into()
        });
        let mut known: Vec<(Value, Value)> = given.into_iter().zip(loaded).chain([(rows.index, row)]).collect();
        known.extend(rows.params.iter().copied().zip(neutral.iter().copied()));
        let threaded = self.threaded().filter(|_| count > 1);
        let mut lanes = Vec::new();
        for (number, sweep) in self.sweeps.iter().enumerate() {
            let passed = threaded.as_ref().map(|all| &all[number][..]);
            let gives = passed
                .map_or(rows.body.end.args().into(), |it| it.iter().map(|&at| sweep.columns.results[at]).collect());
            lanes.push(RunningSweep { sweep, known: known.clone(), gives, exists });
            // The next sweep starts from nothing too.
            known
                .extend(passed.into_iter().flatten().map(|&at| sweep.columns.results[at]).zip(neutral.iter().copied()));
        }

        // The statements before and after a sweep take the place of one more column at each end.
        let lag = chunk + self.skew;
        let width = cx.sub(high, low);
        let length = cx.linear(&[(width, 1), (active, lag * count)], 2);
        let range = [cx.int(0), cx.div_ceil(length, chunk), cx.int(1)];
        let states: Vec<ValueList> = lanes.iter().map(|lane| lane.initial(cx, neutral)).collect();
        let finished = cx.count(out, range, &states.concat(), |cx, out, step, mut state| {
            let mut next = ValueList::new();
            out.push(barrier());
            for ((number, lane), initial) in (0..).zip(&lanes).zip(&states) {
                let own = state.split_off(..initial.len()).expect("each sweep has its state");
                let (ahead, behind) = (
                    cx.linear(&[(low, 1), (step, chunk)], 0),
                    cx.linear(&[(group.thread, lag * count)], lag * number + 1),
                );
                let column = cx.sub(ahead, behind);
                next.extend(lane.advance(cx, out, own, column, chunk));
            }
            next
        });
        let mut finished = &finished[..];
        states.iter().map(|state| finished.split_off(..state.len()).expect("a state")[..neutral.len()].into()).collect()
    }
}

/// A sweep of one thread's row. Its state is what it gives to the folds, the variables of the statements before it, and
/// what it carries.
struct RunningSweep<'a> {
    sweep: &'a Sweep<'a>,
    known: Vec<(Value, Value)>,
    gives: ValueList,
    exists: Value,
}

impl RunningSweep<'_> {
    fn locals(&self) -> Vec<Value> {
        self.sweep.before.iter().flat_map(|stmt| stmt.results().clone()).collect()
    }

    fn initial(&self, cx: &mut Context, neutral: &[Value]) -> ValueList {
        let rest = self.locals().into_iter().chain(self.sweep.columns.params.clone()).map(|value| cx.zero_like(value));
        neutral.iter().copied().chain(rest).collect()
    }

    /// Appends `chunk` columns from `first` on, and gives the state after them.
    fn advance(&self, cx: &mut Context, out: &mut Vec<Stmt>, state: &[Value], first: Value, chunk: u32) -> ValueList {
        let (columns, locals, mut known) =
            (self.sweep.columns, self.locals(), Substitution::of(self.known.iter().copied()));
        let [start, end] = [columns.start, columns.end].map(|limit| known.value(cx, limit));
        let span = cx.span(start, end);
        let (given, own) = state.split_at(self.gives.len());
        let run =
            |cx: &mut Context, out: &mut Vec<Stmt>, stmts: &[&Stmt], results: &[Value], more: &[(Value, Value)]| {
                let copy = cx.copy(
                    &Region::yielding(stmts.iter().copied().cloned().collect(), results),
                    &[&self.known, more].concat(),
                );
                out.extend(copy.stmts);
                ValueList::from(copy.end.args())
            };
        let is_due = |cx: &mut Context, column: Value| {
            let (distance, chunk) = (cx.sub(column, first), cx.int(chunk));
            let is_due = cx.compare(CompareOp::ULt, distance, chunk);
            cx.and(self.exists, is_due)
        };
        let before = cx.binary_imm(BinaryOp::Sub, start, 1);
        let starts = is_due(cx, before);
        let own = provided(cx, out, starts, own, |cx, out| {
            run(cx, out, &self.sweep.before, &[&locals[..], &columns.inits].concat(), &[])
        });
        let mut pairs: Vec<(Value, Value)> = locals.iter().copied().zip(own.iter().copied()).collect();
        let (mut carried, none) = (ValueList::from(&own[locals.len()..]), cx.int(0));
        let visible = cx.select(self.exists, span, none);
        for offset in 0..chunk {
            let column = cx.linear(&[(first, 1)], offset);
            let number = cx.sub(column, start);
            let (exists, more) = (cx.compare(CompareOp::ULt, number, visible), [&self.known[..], &pairs].concat());
            carried = provided(cx, out, exists, &carried, |cx, out| cx.trip(out, columns, column, &carried, &more));
        }
        pairs.extend(columns.results.iter().copied().zip(carried.iter().copied()));
        let after = cx.add(start, span);
        let ends = is_due(cx, after);
        let given = provided(cx, out, ends, given, |cx, out| run(cx, out, &self.sweep.after, &self.gives, &pairs));
        [&given[..], &own[..locals.len()], &carried].concat().into()
    }
}
