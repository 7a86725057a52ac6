//! Runs a long loop in parallel whose trips see a running integer total, as a prefix sum or a filter does.
//!
//! The total before each trip is found first, by the reduce-then-scan method: the totals of runs of trips, their running
//! total, and then the running total within each run. The loop itself then only loads it.

use super::surroundings::is_long;
use updraft_analysis::{Context, Footprint, Update, accesses, closure, element_for, free_variables, has_loop, store};
use updraft_ir::{BinaryOp, Buffer, Effect, End, For, Node, Region, Stmt, Type, Value};

/// The trips of a run.
const RUN: u32 = 1024;
/// The most trips whose totals are kept in memory.
const MAX_TRIPS: i64 = 1 << 28;

/// Tells whether any loop changed.
pub(super) fn scan(cx: &mut Context, region: &mut Region) -> bool {
    let mut changed = false;
    for mut stmt in std::mem::take(&mut region.stmts) {
        if let Stmt::For(count) = &stmt
            && let Some(stmts) = in_parallel(cx, count)
        {
            region.stmts.extend(stmts);
            changed = true;
            continue;
        }
        if !matches!(&stmt, Stmt::For(count) if count.parallel) {
            stmt.regions_mut().iter_mut().for_each(|inner| changed |= scan(cx, inner));
        }
        region.stmts.push(stmt);
    }
    changed
}

fn in_parallel(cx: &mut Context, count: &For) -> Option<Vec<Stmt>> {
    let (&[total], End::Yield(next)) = (&count.params[..], &count.body.end) else { return None };
    let is_plain = cx.as_int(count.step) == Some(1)
        && cx.ty(count.index) == Type::I32
        && cx.ty(total).is_int()
        && cx.can_reorder(count)
        && !count.body.escapes()
        && !count.body.any_effect(|effect| !matches!(effect, Effect::Load(_) | Effect::Store(_)))
        && !count.body.stmts.iter().any(has_loop);
    let update = Update::of(cx, total, next[0]).filter(|_| is_plain)?;
    let term = Region::yielding(loads_for(cx, count, update.term)?, &[update.term]);
    let (footprint, trips) = (Footprint::of(&count.body.stmts), cx.span(count.start, count.end));
    let is_apart = |cx: &mut Context, buffer: Buffer| {
        footprint.is_alone(&cx.function, buffer) && is_appended_to(cx, count, update, buffer)
            || cx.trips_are_apart(count, buffer)
    };
    let written = footprint.buffers().into_iter().filter(|buffer| footprint.written.contains(buffer));
    let written: Vec<Buffer> = written.collect();
    let can = |cx: &mut Context| cx.within(trips, 0, MAX_TRIPS) && written.iter().all(|&buffer| is_apart(cx, buffer));
    (is_long(cx, count) && cx.attempt(can)).then_some(())?;
    cx.explain(count.loc, "its running total is found by a scan, so it may run in parallel");

    let (element, runs, neutral) = (element_for(cx.ty(total)), cx.div_ceil(trips, RUN), update.identity(cx));
    let [of_run, before] = [runs, trips].map(|length| cx.add_scratch("totals", element, length));
    let scanner = Scanner { count, term, op: update.op, trips, runs };
    let mut out = Vec::new();
    scanner.each_run(cx, &mut out, |cx, out, run| {
        let sum = scanner.add_terms(cx, out, run, neutral, None);
        out.push(store(of_run, run, sum));
    });
    let range = [cx.int(0), runs, cx.int(1)];
    let last = cx.count(&mut out, range, &count.inits, |cx, out, run, so_far| {
        let own = cx.load(out, of_run, run);
        out.push(store(of_run, run, so_far[0]));
        [cx.binary(update.op, so_far[0], own)][..].into()
    });
    out.last_mut().expect("the loop over runs").results_mut().copy_from_slice(&count.results[..last.len()]);
    scanner.each_run(cx, &mut out, |cx, out, run| {
        let first = cx.load(out, of_run, run);
        scanner.add_terms(cx, out, run, first, Some(before));
    });
    let number = cx.sub(count.index, count.start);
    let body = Region::new([&[cx.fetch([before], number, &[total])], &count.body.stmts[..]].concat());
    let (params, inits, results) = Default::default();
    out.push(Stmt::For(For { params, inits, results, body, parallel: true, ..count.clone() }));
    Some(out)
}

/// The statements of a trip that `term` is computed from, if they would give the same before the loop.
fn loads_for(cx: &Context, count: &For, term: Value) -> Option<Vec<Stmt>> {
    let (mut needed, mut loads) = (closure(cx, [term]), Vec::new());
    let footprint = Footprint::of(&count.body.stmts);
    for stmt in count.body.stmts.iter().rev() {
        if stmt.results().iter().any(|result| needed.contains(result)) {
            footprint.can_repeat(&cx.function, stmt).then_some(())?;
            needed.extend(free_variables(cx, stmt));
            loads.insert(0, stmt.clone());
        }
    }
    (!needed.contains(&count.params[0])).then_some(loads)
}

/// Whether the loop's only use of `buffer` is `if (test) buffer[total++] = x`, which gives each store its own element.
fn is_appended_to(cx: &mut Context, count: &For, update: Update, buffer: Buffer) -> bool {
    let Node::Convert(Type::I32, test) = cx[update.term] else { return false };
    let appends = |stmt: &Stmt| matches!(stmt, Stmt::Op(op) if op.effect == Effect::Store(buffer) && op.args[0] == count.params[0]);
    let is_append =
        |stmt: &Stmt| matches!(stmt, Stmt::If(it) if it.test == test && it.arms[0].stmts.iter().any(appends));
    update.op == BinaryOp::Add && accesses(&count.body, buffer).len() == 1 && count.body.stmts.iter().any(is_append)
}

struct Scanner<'a> {
    count: &'a For,
    /// What a trip adds to the total.
    term: Region,
    op: BinaryOp,
    trips: Value,
    runs: Value,
}

impl Scanner<'_> {
    fn each_run(&self, cx: &mut Context, out: &mut Vec<Stmt>, body: impl FnOnce(&mut Context, &mut Vec<Stmt>, Value)) {
        let range = [cx.int(0), self.runs, cx.int(1)];
        cx.each(out, range, |cx, out, run| body(cx, out, run));
        if let Some(Stmt::For(runs)) = out.last_mut() {
            (runs.parallel, runs.loc) = (true, self.count.loc);
        }
    }

    /// Gives `first` with the terms of a run added. The total before each trip goes to `kept`.
    fn add_terms(
        &self,
        cx: &mut Context,
        out: &mut Vec<Stmt>,
        run: Value,
        first: Value,
        kept: Option<Buffer>,
    ) -> Value {
        let offset = cx.linear(&[(run, RUN)], 0);
        let left = cx.sub(self.trips, offset);
        let range = [cx.int(0), cx.binary_imm(BinaryOp::Min, left, RUN.into()), cx.int(1)];
        cx.count(out, range, &[first], |cx, out, within, so_far| {
            let number = cx.add(offset, within);
            let index = cx.add(self.count.start, number);
            let term = cx.copy(&self.term, &[(self.count.index, index)]);
            out.extend(term.stmts);
            out.extend(kept.map(|kept| store(kept, number, so_far[0])));
            [cx.binary(self.op, so_far[0], term.end.args()[0])][..].into()
        })[0]
    }
}
