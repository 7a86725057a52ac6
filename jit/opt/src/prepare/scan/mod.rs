//! Runs a long loop in parallel whose iterations see running totals, as a prefix sum or a filter does.
//!
//! It is the reduce-then-scan method. A slice of the loop finds what each run of iterations adds to the totals. A short
//! loop, which may be scanned in turn, gives the totals before each run. The runs then go in parallel, each in order.

mod appends;
mod totals;

pub use appends::only_appends;
pub use totals::running_totals;

use super::carried::carry_recurrences;
use super::slice::slice;
use super::surroundings::is_long;
use updraft_analysis::{
    Context, Footprint, Total, accesses, element_for, has_effect, has_loop, has_parallel_loop, identity, store,
};
use updraft_ir::{BinaryOp, Buffer, DeviceKind, Effect, End, For, Region, Space, Stmt, Type, Value, ValueList};

/// The iterations of a run that a group can share, or that a core takes.
const LONG_RUN: u32 = 1024;
/// Those of a run that one thread of a GPU takes by itself.
const SHORT_RUN: u32 = 32;
/// The most iterations of a loop that is scanned.
const MAX_ITERATIONS: i64 = i32::MAX as i64 - LONG_RUN as i64;

/// Tells whether any loop changed.
pub(super) fn scan(cx: &mut Context, region: &mut Region) -> bool {
    let mut changed = false;
    for mut stmt in std::mem::take(&mut region.stmts) {
        if let Stmt::For(count) = &stmt
            && let Some(stmts) = scanned(cx, count)
        {
            region.stmts.extend(stmts);
            changed = true;
            continue;
        }
        if !matches!(&stmt, Stmt::For(count) if count.parallel && count.params.is_empty()) {
            stmt.regions_mut().iter_mut().for_each(|inner| changed |= scan(cx, inner));
        }
        region.stmts.push(stmt);
    }
    changed
}

/// Makes a variable of the total that a long loop keeps in an array of integers, as in `o[i + 1] = o[i] + x[i]`.
pub(super) fn carry_totals(cx: &mut Context, region: &mut Region) -> bool {
    let mut changed = false;
    for mut stmt in std::mem::take(&mut region.stmts) {
        let mut alone = Region::new(vec![stmt.clone()]);
        if matches!(&stmt, Stmt::For(count) if !count.body.stmts.iter().any(has_loop)) {
            carry_recurrences(cx, &mut alone);
        }
        if let [_, .., Stmt::For(count)] = &alone.stmts[..]
            && running_totals(cx, count).is_some()
            && is_long(cx, count)
        {
            region.stmts.append(&mut alone.stmts);
            changed = true;
            continue;
        }
        if !matches!(&stmt, Stmt::For(count) if count.parallel) {
            stmt.regions_mut().iter_mut().for_each(|inner| changed |= carry_totals(cx, inner));
        }
        region.stmts.push(stmt);
    }
    changed
}

fn scanned(cx: &mut Context, count: &For) -> Option<Vec<Stmt>> {
    let is_plain = cx.as_int(count.step) == Some(1)
        && cx.ty(count.index) == Type::I32
        && !count.params.is_empty()
        && matches!(count.body.end, End::Yield(_))
        && !count.body.escapes()
        && !count.body.any_effect(|effect| !matches!(effect, Effect::Load(_) | Effect::Store(_) | Effect::Check(_)))
        && count.body.any_effect(|effect| effect.writes().is_some())
        && !count.body.stmts.iter().any(has_parallel_loop);
    let totals = is_plain.then(|| running_totals(cx, count)).flatten()?;
    let mut stmts = None;
    cx.attempt(|cx| {
        stmts = Scanner::new(cx, count, totals).and_then(|scanner| scanner.build(cx));
        stmts.is_some()
    });
    stmts
}

struct Scanner<'a> {
    count: &'a For,
    totals: Vec<Total>,
    /// The arrays that the loop writes, but whose loads find what was there before it.
    stable: Vec<Buffer>,
    run: u32,
    iterations: Value,
    runs: Value,
    /// A uniform number that `runs` does not exceed.
    most_runs: Value,
}

impl<'a> Scanner<'a> {
    fn new(cx: &mut Context, count: &'a For, totals: Vec<Total>) -> Option<Self> {
        let (footprint, bound) = (Footprint::of(&count.body.stmts), cx.span_bound(count));
        (cx.within(bound, 0, MAX_ITERATIONS) && is_long(cx, count)).then_some(())?;
        let (mut stable, mut appends) = (Vec::new(), false);
        for buffer in footprint.buffers().into_iter().filter(|buffer| footprint.written.contains(buffer)) {
            (cx.function.buffers[buffer].space == Space::Global).then_some(())?;
            if footprint.is_alone(&cx.function, buffer) && only_appends(cx, count, &totals, buffer) {
                appends = true;
            } else {
                cx.trips_are_apart(count, buffer).then_some(())?;
                stable.extend(loads_come_first(count, buffer).then_some(buffer));
            }
        }
        let run = if count.body.stmts.iter().any(has_loop) {
            1
        } else if cx.target.kind == DeviceKind::Gpu && (appends || totals.iter().any(|total| total.restarts.is_some()))
        {
            SHORT_RUN
        } else {
            LONG_RUN
        };
        let (iterations, most) = (cx.span(count.start, count.end), cx.convert(Type::I32, bound));
        let [runs, most_runs] = [iterations, most].map(|iterations| cx.div_ceil(iterations, run));
        Some(Scanner { count, totals, stable, run, iterations, runs, most_runs })
    }

    fn build(&self, cx: &mut Context) -> Option<Vec<Stmt>> {
        let count = self.count;
        // What is carried through a run: a part of each total, and for some whether they start again in it.
        let mut neutral: ValueList = self
            .totals
            .iter()
            .zip(&count.params)
            .map(|(total, &param)| {
                let ty = cx.ty(param);
                identity(cx, total.op, ty)
            })
            .collect();
        neutral.extend(self.totals.iter().filter_map(|total| total.restarts).map(|_| cx.constant(false)));
        let tables: Vec<Buffer> =
            neutral.iter().map(|&it| cx.add_scratch("totals", element_for(cx.ty(it)), self.most_runs)).collect();
        let put = |cx: &mut Context, out: &mut Vec<Stmt>, run: Value, values: &[Value]| {
            out.extend(tables.iter().zip(values).map(|(&table, &value)| store(table, run, cx.widened(value))));
        };
        let get = |cx: &mut Context, out: &mut Vec<Stmt>, run: Value, like: &[Value]| {
            let variables = cx.vars_like(like);
            out.push(cx.fetch(tables.iter().copied(), run, &variables));
            variables
        };

        let restarts = self.totals.iter().filter_map(|total| total.restarts);
        let next: ValueList = count.body.end.args().iter().copied().chain(restarts).collect();
        let with_restarts = For { body: Region::yielding(count.body.stmts.clone(), &next), ..count.clone() };
        let mut summing = Vec::new();
        cx.each_in_parallel(&mut summing, self.runs, count.loc, |cx, out, run| {
            // A slice gives up on a run that will throw, whose totals must still be ones that could occur.
            put(cx, out, run, &neutral);
            let parts = self.through_run(cx, out, run, &neutral, |cx, out, index, so_far| {
                let mut next = cx.trip(out, &with_restarts, index, so_far, &[]);
                for (restarts, &before) in next.iter_mut().zip(so_far).skip(self.totals.len()) {
                    *restarts = cx.or(before, *restarts);
                }
                next
            });
            put(cx, out, run, &parts);
        });
        let mut out = slice(cx, summing, count, &[], &self.stable)?;
        cx.explain(count.loc, "its running total is found by a scan, so it may run in parallel");

        let range = [cx.int(0), self.runs, cx.int(1)];
        cx.count(&mut out, range, &count.inits, |cx, out, run, before| {
            let parts = get(cx, out, run, &neutral);
            put(cx, out, run, before);
            let mut restarts = parts[self.totals.len()..].iter();
            let after = self.totals.iter().zip(before).zip(&parts).map(|((total, &before), &part)| {
                let combined = cx.binary(total.op, before, part);
                total
                    .restarts
                    .and_then(|_| restarts.next())
                    .map_or(combined, |&restarts| cx.select(restarts, part, combined))
            });
            after.collect()
        });
        if let Some(Stmt::For(over_runs)) = out.last_mut() {
            (over_runs.results, over_runs.loc) = (count.results.clone(), count.loc);
        }
        cx.each_in_parallel(&mut out, self.runs, count.loc, |cx, out, run| {
            let before = get(cx, out, run, &count.params);
            self.through_run(cx, out, run, &before, |cx, out, index, so_far| cx.trip(out, count, index, so_far, &[]));
        });
        Some(out)
    }

    /// Appends a loop over the counters of a run.
    fn through_run(
        &self,
        cx: &mut Context,
        out: &mut Vec<Stmt>,
        run: Value,
        inits: &[Value],
        body: impl FnOnce(&mut Context, &mut Vec<Stmt>, Value, &[Value]) -> ValueList,
    ) -> ValueList {
        let offset = cx.linear(&[(run, self.run)], 0);
        let (left, first) = (cx.sub(self.iterations, offset), cx.add(self.count.start, offset));
        let length = if self.run == 1 { cx.int(1) } else { cx.binary_imm(BinaryOp::Min, left, self.run.into()) };
        let range = [cx.int(0), length, cx.int(1)];
        cx.count(out, range, inits, |cx, out, within, so_far| {
            let index = cx.add(first, within);
            body(cx, out, index, so_far)
        })
    }
}

/// Whether each iteration is done with loading from `buffer` before it stores to it.
fn loads_come_first(count: &For, buffer: Buffer) -> bool {
    let is_store = |effect: &Effect| *effect == Effect::Store(buffer);
    let later = count.body.stmts.iter().skip_while(|stmt| !has_effect(stmt, is_store));
    accesses(&Region::new(later.cloned().collect()), buffer).iter().all(|op| is_store(&op.effect))
}
