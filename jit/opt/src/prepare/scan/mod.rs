//! Runs a long loop in parallel whose iterations see running totals, as a prefix sum or a filter does.
//!
//! It is the reduce-then-scan method. A slice of the loop finds what each run of iterations adds to the totals. A short
//! loop, which may be scanned in turn, gives the totals before each run. The runs then go in parallel, each in order.

mod appends;
mod caps;
mod totals;

pub(super) use appends::append_layout;
pub use appends::only_appends;
pub(super) use caps::lift_caps;
pub use totals::running_totals;

use super::carried::carry_recurrences;
use super::runs::{Runs, Table, loads_come_first};
use super::slice::slice;
use super::surroundings::is_long;
use updraft_analysis::{Context, Footprint, Total, Update, has_loop, has_parallel_loop, identity};
use updraft_ir::{BinaryOp, Buffer, DeviceKind, Effect, For, Region, Space, Stmt, ValueList};

/// The iterations of a run that a group can share, or that a core takes.
const LONG_RUN: u32 = 1024;
/// Those of a run that one thread of a GPU takes by itself.
const SHORT_RUN: u32 = 32;
/// With fewer iterations, a loop around parallel ones can as well launch those in turn.
const MANY_TRIPS: i64 = 128;

/// Tells whether any loop changed.
pub(super) fn scan(cx: &mut Context, region: &mut Region) -> bool {
    let mut changed = false;
    for mut stmt in std::mem::take(&mut region.stmts) {
        if let Stmt::For(count) = &stmt
            && let Some(stmts) = scan_apart(cx, count, &[])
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

/// Makes a variable of the total that a long loop keeps in an array, as in `o[i + 1] = o[i] + x[i]`.
pub(super) fn carry_totals(cx: &mut Context, region: &mut Region) -> bool {
    let mut changed = false;
    for mut stmt in std::mem::take(&mut region.stmts) {
        let mut alone = Region::new(vec![stmt.clone()]);
        if matches!(&stmt, Stmt::For(count) if !count.body.stmts.iter().any(has_loop)) {
            carry_recurrences(cx, &mut alone);
        }
        if let [_, .., Stmt::For(count)] = &alone.stmts[..]
            && (running_totals(cx, count).is_some() || only_adds(cx, count))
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

/// Whether `count` carries one sum. A GPU can share it even if it rounds.
fn only_adds(cx: &mut Context, count: &For) -> bool {
    let (&[sum], &[next]) = (&count.params[..], count.body.end.args()) else { return false };
    cx.target.kind == DeviceKind::Gpu && Update::of(cx, sum, next).is_some_and(|it| it.op == BinaryOp::Add)
}

/// What stands for `count`. The arrays in `apart` need no proof: no iteration uses an element that another writes.
pub(super) fn scan_apart(cx: &mut Context, count: &For, apart: &[Buffer]) -> Option<Vec<Stmt>> {
    let is_plain = count.counts_by_ones(cx)
        && !count.params.is_empty()
        && count.runs_to_the_end()
        && !count.body.any_effect(Effect::is_special)
        && count.body.any_effect(|effect| effect.writes().is_some())
        && (!count.body.stmts.iter().any(has_parallel_loop) || has_many_trips(cx, count));
    let totals = is_plain.then(|| running_totals(cx, count)).flatten()?;
    cx.attempt_some(|cx| Scanner::new(cx, count, totals, apart)?.build(cx))
}

fn has_many_trips(cx: &mut Context, count: &For) -> bool {
    let trips = cx.trips(count);
    cx.peek(trips) >= Some(MANY_TRIPS)
}

struct Scanner<'a> {
    count: &'a For,
    totals: Vec<Total>,
    /// The arrays that the loop writes, but whose loads find what was there before it.
    stable: Vec<Buffer>,
    runs: Runs,
}

impl<'a> Scanner<'a> {
    fn new(cx: &mut Context, count: &'a For, totals: Vec<Total>, apart: &[Buffer]) -> Option<Self> {
        let footprint = Footprint::of(&count.body.stmts);
        is_long(cx, count).then_some(())?;
        let (mut stable, mut appends) = (Vec::new(), false);
        for buffer in footprint.buffers().into_iter().filter(|buffer| footprint.written.contains(buffer)) {
            (cx.function.buffers[buffer].space == Space::Global).then_some(())?;
            if apart.contains(&buffer) {
                stable.push(buffer);
                appends = true;
            } else if footprint.is_alone(&cx.function, buffer) && only_appends(cx, count, &Total::sums(&totals), buffer)
            {
                appends = true;
            } else {
                cx.writes_in_any_order(count, &footprint, buffer).then_some(())?;
                stable.extend(loads_come_first(cx, &count.body, buffer).then_some(buffer));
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
        Some(Scanner { count, totals, stable, runs: Runs::new(cx, count, run)? })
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
        let table = Table::new(cx, "totals", &neutral, self.runs.most);

        let restarts = self.totals.iter().filter_map(|total| total.restarts);
        let next: ValueList = count.body.end.args().iter().copied().chain(restarts).collect();
        let with_restarts = For { body: Region::yielding(count.body.stmts.clone(), &next), ..count.clone() };
        let mut summing = Vec::new();
        cx.each_in_parallel(&mut summing, self.runs.count, count.loc, |cx, out, run| {
            // A slice gives up on a run that will throw, whose totals must still be ones that could occur.
            table.put(cx, out, run, &neutral);
            let parts = self.runs.through(cx, out, run, &neutral, |cx, out, index, so_far| {
                let mut next = cx.trip(out, &with_restarts, index, so_far, &[]);
                for (restarts, &before) in next.iter_mut().zip(so_far).skip(self.totals.len()) {
                    *restarts = cx.or(before, *restarts);
                }
                next
            });
            table.put(cx, out, run, &parts);
        });
        let mut out = slice(cx, summing, count, &[], &self.stable)?;
        cx.explain(count.loc, "its running total is found by a scan, so it may run in parallel");

        let range = [cx.int(0), self.runs.count, cx.int(1)];
        cx.count(&mut out, range, &count.inits, |cx, out, run, before| {
            let parts = table.get(cx, out, run);
            table.put(cx, out, run, before);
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
        cx.each_in_parallel(&mut out, self.runs.count, count.loc, |cx, out, run| {
            let before = cx.vars_like(&count.params);
            out.push(table.fetch(cx, run, &before));
            self.runs.through(cx, out, run, &before, |cx, out, index, so_far| cx.trip(out, count, index, so_far, &[]));
        });
        Some(out)
    }
}
