//! Runs in parallel a loop that carries a state from each iteration to the next, as a filter or a scanner of text does.
//!
//! The loop is cut into runs, and a slice of it finds the state at the start of each. A state that soon forgets its
//! start is guessed, and each run is taken again until it starts as the one before it ends (after Maleki, Musuvathi
//! and Mytkowicz's rank convergence). States are compared by their bits, so the result is exact for any data.

use super::cursors::Cursors;
use super::states::{Kind, State, exact_total};
use super::{contests, has_check, in_parallel, renamed};
use crate::prepare::carried::carry_recurrences;
use crate::prepare::runs::{Runs, Table, differ, loads_come_first};
use crate::prepare::slice::slice;
use updraft_analysis::{Context, Footprint, has_loop, identity, store};
use updraft_ir::{
    AtomicOp, BinaryOp, Buffer, CompareOp, Effect, Element, For, If, Loop, Region, Stmt, Type, Value, ValueList,
};

/// The iterations of a run, and the fewest runs that pay.
const RUN: u32 = 256;
const MIN_RUNS: i64 = 32;
/// A state that is remembered for more runs than this is followed by one thread.
const MAX_ROUNDS: i64 = 32;
/// A short loop gives up sooner, since a round takes about as long as one thread does for this many runs.
const RUNS_TO_A_ROUND: i64 = 16;
const MIN_ROUNDS: i64 = 4;
/// The most iterations whose states are kept.
const MAX_KEPT: i64 = 1 << 29;

pub(super) fn solve(cx: &mut Context, count: &For) -> Option<Vec<Stmt>> {
    let mut out = Region::new(vec![Stmt::For(count.clone())]);
    if !count.body.stmts.iter().any(has_loop) {
        carry_recurrences(cx, &mut out);
    }
    let Some(Stmt::For(count)) = &out.stmts.pop() else { return None };
    let (mut out, footprint, trips) = (out.stmts, Footprint::of(&count.body.stmts), cx.trips(count));
    (footprint.written.iter().all(|&it| cx.is_global(it)) && cx.reaches(trips, MIN_RUNS * i64::from(RUN)))
        .then_some(())?;
    let (state, runs) = (State::find(cx, count)?, Runs::new(cx, count, RUN)?);
    let mut apart = footprint.buffers();
    apart.retain(|&buffer| footprint.written.contains(&buffer) && cx.trips_are_apart(count, buffer));
    let is_whole = state.count.params.len() == count.params.len() && apart.len() == footprint.written.len();
    apart.retain(|&buffer| loads_come_first(cx, &count.body, buffer));

    let entries = runs.most_and_one(cx);
    let solver =
        Solver { count, starts: Table::new(cx, "states", &state.count.params, entries), runs, state, stable: apart };
    match solver.state.kind {
        Kind::Forgetful | Kind::Contest | Kind::Walk(_) => solver.by_guessing(cx, &mut out)?,
        kind => solver.by_composing(cx, &mut out, kind)?,
    }
    let mut others = (0..count.params.len()).filter(|&it| !solver.state.count.params.contains(&count.params[it]));
    if !is_whole && footprint.written.is_empty() && others.all(|position| exact_total(cx, count, position).is_some()) {
        solver.reduce(cx, &mut out);
    } else if !is_whole {
        solver.take_out(cx, &mut out)?;
    } else if has_check(&count.body) || !footprint.written.is_empty() {
        solver.replay(cx, &mut out, |cx, out, index, state| cx.trip(out, count, index, state, &[]));
    }
    out.push(solver.starts.fetch(cx, solver.runs.count, &solver.state.count.results));
    cx.explain(count.loc, "the state at the start of each run of iterations is found first, so runs go in parallel");
    Some(out)
}

struct Solver<'a> {
    count: &'a For,
    state: State,
    runs: Runs,
    /// The state at the start of each run, and after the last.
    starts: Table,
    /// The arrays that the loop writes, but whose loads find what was there before it.
    stable: Vec<Buffer>,
}

impl Solver<'_> {
    /// Appends a run that only computes the state after it.
    fn advance(&self, cx: &mut Context, out: &mut Vec<Stmt>, run: Value, state: &[Value]) -> ValueList {
        self.runs
            .through(cx, out, run, state, |cx, out, index, state| cx.trip(out, &self.state.count, index, state, &[]))
    }

    /// Appends `stmts`, which then cannot throw or read out of bounds.
    fn harmless(&self, cx: &mut Context, out: &mut Vec<Stmt>, stmts: Vec<Stmt>) -> Option<()> {
        slice(cx, stmts, self.count, &[], &self.stable).map(|stmts| out.extend(stmts))
    }

    /// Appends all runs, each from its start, with `trip` for an iteration.
    fn replay(
        &self,
        cx: &mut Context,
        out: &mut Vec<Stmt>,
        trip: impl FnOnce(&mut Context, &mut Vec<Stmt>, Value, &[Value]) -> ValueList,
    ) {
        cx.each_in_parallel(out, self.runs.count, self.count.loc, |cx, out, run| {
            let state = self.starts.get(cx, out, run);
            self.runs.through(cx, out, run, &state, trip);
        });
    }

    /// Appends a loop over the runs that carries all other variables, which are totals. A later pass shares it out.
    fn reduce(&self, cx: &mut Context, out: &mut Vec<Stmt>) {
        let (count, own) = (self.count, &self.state.count.params);
        let others = |all: &[Value]| -> ValueList {
            count.params.iter().zip(all).filter(|(param, _)| !own.contains(param)).map(|(_, &it)| it).collect()
        };
        let range = [cx.int(0), self.runs.count, cx.int(1)];
        cx.count(out, range, &others(&count.inits), |cx, out, run, totals| {
            let (mut state, mut totals) = (self.starts.get(cx, out, run).into_iter(), totals.iter().copied());
            let next = |param| if own.contains(param) { state.next() } else { totals.next() };
            let all: ValueList = count.params.iter().filter_map(next).collect();
            others(&self.runs.through(cx, out, run, &all, |cx, out, index, all| cx.trip(out, count, index, all, &[])))
        });
        if let Some(Stmt::For(over_runs)) = out.last_mut() {
            (over_runs.results, over_runs.loc) = (others(&count.results), count.loc);
        }
    }

    /// What a run makes of one or two states tells what it makes of any.
    fn by_composing(&self, cx: &mut Context, out: &mut Vec<Stmt>, kind: Kind) -> Option<()> {
        let (init, loc) = (self.state.count.inits[0], self.count.loc);
        let ty = cx.ty(init);
        let probes = match kind {
            Kind::Total(op) => vec![identity(cx, op, ty)],
            _ => vec![cx.number(ty, 0), cx.number(ty, 1)],
        };
        let mut ends = Vec::new();
        for probe in probes {
            let (table, mut stmts) = (Table::new(cx, "ends", &[probe], self.runs.most), Vec::new());
            cx.each_in_parallel(&mut stmts, self.runs.count, loc, |cx, out, run| {
                // A slice gives up on a run that will throw, whose end must still be one that could occur.
                table.put(cx, out, run, &[probe]);
                let end = self.advance(cx, out, run, &[probe]);
                table.put(cx, out, run, &end);
            });
            self.harmless(cx, out, stmts)?;
            ends.push(table);
        }
        let range = [cx.int(0), self.runs.count, cx.int(1)];
        let last = cx.count(out, range, &[init], |cx, out, run, before| {
            let ends: Vec<Value> = ends.iter().map(|table| table.get(cx, out, run)[0]).collect();
            self.starts.put(cx, out, run, before);
            let after = if let Kind::Total(op) = kind {
                cx.binary(op, before[0], ends[0])
            } else {
                let slope = cx.sub(ends[1], ends[0]);
                let scaled = cx.mul(before[0], slope);
                cx.add(scaled, ends[0])
            };
            [after][..].into()
        });
        self.starts.put(cx, out, self.runs.count, &last);
        Some(())
    }

    fn by_guessing(&self, cx: &mut Context, out: &mut Vec<Stmt>) -> Option<()> {
        let (inits, loc, runs) = (&self.state.count.inits, self.count.loc, self.runs.count);
        let (zero, one, entries) = (cx.int(0), cx.int(1), self.runs.most_and_one(cx));
        // A run is stale until `ends` holds what it makes of its start. The place after the last is no run.
        let (ends, stale) = (Table::new(cx, "ends", inits, entries), cx.add_scratch("stale", Element::I32, entries));
        let first_stale = cx.add_scratch("first stale run", Element::I32, one);
        cx.function.buffers[first_stale].reduce = true;
        let places = cx.add(runs, one);
        cx.each_in_parallel(out, places, loc, |cx, out, run| {
            [&self.starts, &ends].iter().for_each(|table| table.put(cx, out, run, inits));
            out.push(store(stale, run, one));
        });
        if let Kind::Walk(cursors) = self.state.kind {
            let (mut guessing, later_runs) = (Vec::new(), cx.sub(runs, one));
            cx.each_in_parallel(&mut guessing, later_runs, loc, |cx, out, before| {
                let run = cx.add(before, one);
                let done = cx.linear(&[(run, RUN)], 0);
                let guess = cursors.guess(cx, out, &self.state.count, done);
                self.starts.put(cx, out, run, &guess);
            });
            self.harmless(cx, out, guessing)?;
        } else if self.state.kind == Kind::Contest {
            let mut guessing = Vec::new();
            contests::guess(cx, &mut guessing, &self.state.count, &self.runs, &self.starts);
            self.harmless(cx, out, guessing)?;
        }

        let (mut round, mut again) = (vec![store(first_stale, zero, runs)], Vec::new());
        cx.each_in_parallel(&mut again, runs, loc, |cx, out, run| {
            let (is_stale, mut stmts) = (cx.load(out, stale, run), Vec::new());
            let start = self.starts.get(cx, &mut stmts, run);
            let end = self.advance(cx, &mut stmts, run, &start);
            ends.put(cx, &mut stmts, run, &end);
            out.push(Stmt::when(cx.compare_imm(CompareOp::Ne, is_stale, 0), stmts));
        });
        self.harmless(cx, &mut round, again)?;
        round.push(store(stale, zero, zero));
        cx.each_in_parallel(&mut round, runs, loc, |cx, out, run| {
            let next = cx.add(run, one);
            let (end, start) = (ends.get(cx, out, run), self.starts.get(cx, out, next));
            let differs = differ(cx, &end, &start);
            self.starts.put(cx, out, next, &end);
            out.push(store(stale, next, cx.widened(differs)));
            let candidate = cx.select(differs, next, runs);
            out.push(Stmt::op(Effect::Atomic(AtomicOp::Combine(BinaryOp::Min), first_stale), &[zero, candidate], &[]));
        });
        let (first, number, label) =
            (cx.load(&mut round, first_stale, zero), cx.var(Type::I32), cx.function.new_label());
        let rounds = cx.binary_imm(BinaryOp::UDiv, runs, RUNS_TO_A_ROUND);
        let rounds = cx.binary_imm(BinaryOp::Max, rounds, MIN_ROUNDS);
        let rounds = cx.binary_imm(BinaryOp::Min, rounds, MAX_ROUNDS);
        let (is_open, has_time) = (cx.less(first, runs), cx.less(number, rounds));
        round.push(Stmt::exit_if(cx.and(is_open, has_time), label, &[cx.add(number, one)]));
        let (params, inits, results) = ([number][..].into(), [one][..].into(), ValueList::new());
        out.push(Stmt::Loop(Loop { label, params, inits, body: Region::new(round), results, parallel: false, loc }));

        let (first, mut in_order, mut rest) = (cx.load(out, first_stale, zero), Vec::new(), Vec::new());
        let first = cx.binary_imm(BinaryOp::Max, first, 0);
        let state = self.starts.get(cx, &mut in_order, first);
        let last = cx.count(&mut in_order, [first, runs, one], &state, |cx, out, run, state| {
            let (guess, was_stale) = (self.starts.get(cx, out, run), cx.load(out, stale, run));
            let (is_wrong, was_stale) = (differ(cx, state, &guess), cx.compare_imm(CompareOp::Ne, was_stale, 0));
            self.starts.put(cx, out, run, state);
            let (mut computed, mut known, results) = (Vec::new(), Vec::new(), cx.vars_like(state));
            let ends = [self.advance(cx, &mut computed, run, state), ends.get(cx, &mut known, run)];
            let arms = [Region::yielding(computed, &ends[0]), Region::yielding(known, &ends[1])];
            out.push(Stmt::If(If { test: cx.or(is_wrong, was_stale), arms, results: results.clone() }));
            results
        });
        self.starts.put(cx, &mut in_order, runs, &last);
        self.harmless(cx, &mut rest, in_order)?;
        let cause = match self.state.kind {
            Kind::Walk(Cursors::Lead) => "with this data, where each of its steps ends depends on all earlier ones",
            Kind::Walk(_) => "with this data, the arrays that it walks along are not sorted",
            Kind::Contest => "with this data, its comparison does not put the candidates in one order",
            _ => "with this data, the variables that it carries do not forget their earlier values",
        };
        let text = format!("{}: the loop runs on one thread, because {cause}.", cx.place(loc));
        rest.push(Stmt::op(Effect::Notice(text.into()), &[], &[]));
        out.push(Stmt::when(cx.less(first, runs), rest));
        Some(())
    }

    /// Keeps the state of every iteration, and appends the loop with loads in its place.
    fn take_out(&self, cx: &mut Context, out: &mut Vec<Stmt>) -> Option<()> {
        let (count, own) = (self.count, &self.state.count);
        let bound = cx.span_bound(count);
        cx.within(bound, 0, MAX_KEPT).then_some(())?;
        let (length, number) = (cx.convert(Type::I32, bound), cx.sub(count.index, count.start));
        let kept = Table::new(cx, "states", &own.params, length);
        if self.state.kind == Kind::Flag {
            cx.function.buffers[kept.columns[0]].element = Element::I8;
        }
        let (mut keeping, mut sliced) = (Vec::new(), Vec::new());
        self.replay(cx, &mut keeping, |cx, out, index, state| {
            // With its loads first, an iteration can start before the one before it ends.
            let (number, next) = (cx.sub(index, count.start), cx.trip(out, own, index, state, &[]));
            kept.put(cx, out, number, state);
            next
        });
        self.harmless(cx, &mut sliced, keeping)?;
        // The iterations after a run gives up may have checks that were proved from the range of the state.
        if sliced.iter().any(|stmt| stmt.any(&mut |inner| inner.regions().iter().any(Region::escapes))) {
            let mut stmts = Vec::new();
            kept.put(cx, &mut stmts, number, &own.inits);
            out.extend(renamed(cx, in_parallel(count, stmts)));
        }
        out.extend(sliced);

        let mut rest = count.clone();
        own.params.iter().for_each(|&param| rest.stop_carrying(param));
        rest.body.stmts.insert(0, kept.fetch(cx, number, &own.params));
        out.push(Stmt::For(rest));
        Some(())
    }
}
