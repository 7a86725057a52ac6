//! Reshapes a nest whose inner loops no schedule could share among threads as they stand.

use crate::nest::{Axis, Nest};
use crate::steps::cooperate;
use crate::steps::tile;
use crate::steps::unroll;
use updraft_analysis::{Context, Footprint, Variance, accesses, has_loop, identity, store};
use updraft_ir::{AtomicOp, BinaryOp, DeviceKind, Effect, Element, End, For, If, Op, Region, Stmt, Type, Value};
use updraft_opt::simplify::simplify_region;

/// The most points whose terms are kept in memory.
const MAX_TERMS: i64 = 1 << 26;
/// With more points than this to a compute unit, a thread for each fills the device.
const FEW_POINTS: i64 = 256;

/// From this much work on, a group runs a loop faster than one thread, which waits for memory every few trips.
const WORTH_SHARING: i64 = 32;

/// Whether a statement that runs once can be part of a nest of [one point](Nest::of_one_point), and gains by it if it
/// has loops. Those that can throw stay with one thread, which finds the first exception.
pub fn can_share(cx: &mut Context, stmt: &Stmt) -> bool {
    let footprint = Footprint::of([stmt]);
    let is_plain = |effect: &Effect| match effect {
        Effect::Check(_) => !has_loop(stmt),
        _ => matches!(effect, Effect::Load(_) | Effect::Store(_)),
    };
    let region = Region::new(vec![stmt.clone()]);
    let work = cx.work(&region.stmts);
    cx.target.kind == DeviceKind::Gpu
        && footprint.buffers().into_iter().all(|buffer| !cx.is_private(buffer))
        && !region.any_effect(|effect| !is_plain(effect))
        && cooperate::loops(cx, &region).is_ok()
        && (!has_loop(stmt) || cx.reaches(work, WORTH_SHARING))
}

impl Nest {
    /// A nest that runs `stmts` once, so that a schedule can share their loops among threads.
    pub fn of_one_point(cx: &mut Context, prologue: Vec<Stmt>, stmts: Vec<Stmt>) -> Nest {
        let loc = stmts.iter().find_map(|stmt| if let Stmt::For(count) = stmt { count.loc } else { None });
        let axes = vec![Axis { index: cx.var(Type::I32), start: cx.int(0), end: cx.int(1) }];
        let mut body = Region::new(stmts);
        simplify_region(cx, &mut body);
        Nest { prologue, axes, body: cx.copy(&body, &[]), loc }
    }

    /// Leaves the terms of `@Reduce` results in scratch memory if inner loops compute them, and gives the nest that
    /// then adds them up. A reduction ties points to threads, and without it this nest can have any schedule.
    pub fn split_off_reductions(&mut self, cx: &mut Context) -> Option<Nest> {
        let mut per_point = self.per_point();
        let is_reduction = |stmt: &Stmt| {
            let Some((op @ Op { effect: Effect::Atomic(AtomicOp::Combine(_), buffer), .. }, test)) = guarded_op(stmt)
            else {
                return false;
            };
            // An update loses its test, which must not be what keeps its index in bounds.
            let is_cell = cx.as_int(op.args[0]) == Some(0)
                && cx.function.buffers[*buffer].length.and_then(|length| cx.as_int(length)) == Some(1);
            op.results.is_empty() && !per_point.varies(cx, op.args[0]) && (test.is_none() || is_cell)
        };
        let reductions: Vec<bool> = self.body.stmts.iter().map(is_reduction).collect();
        let reduced =
            Footprint::of(self.body.stmts.iter().zip(&reductions).filter_map(|(stmt, &is)| is.then_some(stmt))).written;
        let updates: usize = reduced.iter().map(|&buffer| accesses(&self.body, buffer).len()).sum();
        let points = tile::points(cx, &self.axes);
        let is_marked = reduced.iter().any(|&buffer| cx.function.buffers[buffer].reduce);
        let pays = cx.target.kind == DeviceKind::Gpu && is_marked && self.body.stmts.iter().any(has_loop);
        if !pays
            || updates != reductions.iter().filter(|&&is| is).count()
            || !self.fits_one_counter(cx)
            || !cx.within(points, 0, MAX_TERMS)
        {
            return None;
        }
        let (zero, index) = (cx.int(0), cx.var(Type::I32));
        let number = tile::number(cx, &self.axes);
        let mut adding = Vec::new();
        for (stmt, _) in self.body.stmts.iter_mut().zip(reductions).filter(|(_, is)| *is) {
            let (mut update, test) = guarded_op(stmt).map(|(op, test)| (op.clone(), test))?;
            let (ty, mut term) = (cx.ty(update.args[1]), update.args[1]);
            if let (Some(test), Effect::Atomic(AtomicOp::Combine(op), _)) = (test, &update.effect) {
                let neutral = identity(cx, *op, ty);
                term = cx.select(test, term, neutral);
            }
            let terms = cx.add_scratch("terms", Element::of(ty), points);
            *stmt = store(terms, number, term);
            update.args[1] = cx.load(&mut adding, terms, index);
            adding.push(Stmt::Op(update));
        }
        let axes = vec![Axis { index, start: zero, end: points }];
        Some(Nest { prologue: self.prologue.clone(), axes, body: Region::new(adding), loc: self.loc })
    }

    /// Where points are few, makes one loop of two that carry a value through both, which threads can then share.
    pub fn collapse_loops(&mut self, cx: &mut Context) {
        let points = tile::points(cx, &self.axes);
        let few = cx.peek(points).is_some_and(|points| points < FEW_POINTS * i64::from(cx.target.compute_units));
        if !few || cx.target.kind != DeviceKind::Gpu {
            return;
        }
        for stmt in &mut self.body.stmts {
            while let Stmt::For(outer) = stmt
                && let Some(both) = collapse(cx, outer)
            {
                *outer = both;
            }
        }
    }
}

/// The one operation that a statement is, or that it runs under a test.
fn guarded_op(stmt: &Stmt) -> Option<(&Op, Option<Value>)> {
    match stmt {
        Stmt::Op(op) => Some((op, None)),
        Stmt::If(If { test, arms: [taken, other], results }) if results.is_empty() && *other == Region::default() => {
            let ([Stmt::Op(op)], End::Yield(_)) = (&taken.stmts[..], &taken.end) else { return None };
            Some((op, Some(*test)))
        }
        _ => None,
    }
}

fn collapse(cx: &mut Context, outer: &For) -> Option<For> {
    let [Stmt::For(inner)] = &outer.body.stmts[..] else { return None };
    let threaded =
        !outer.params.is_empty() && inner.inits == outer.params && outer.body.end == End::Yield(inner.results.clone());
    let mut with_carried = Variance::of(outer.params.iter().copied());
    let mut seen = false;
    inner.body.walk_uses(&mut |value| seen |= with_carried.varies(cx, value));
    let by_ones = [outer, inner].iter().all(|count| count.counts_by_ones(cx) && cx.is_uniform(count.start));
    if !threaded
        || seen
        || !by_ones
        || !Footprint::of(&inner.body.stmts).written.is_empty()
        || unroll::can_overlap(cx, inner).is_err()
    {
        return None;
    }
    let axes = [outer, inner].map(|count| Axis { index: count.index, start: count.start, end: count.end });
    let [rows, columns] = axes.map(|axis| {
        let span = cx.span(axis.start, axis.end);
        cx.convert(Type::I64, span)
    });
    let trips = cx.binary(BinaryOp::Mul, rows, columns);
    cx.attempt(|cx| [rows, columns, trips].iter().all(|&count| cx.within(count, 1, i32::MAX.into()))).then_some(())?;
    let (index, mut body) = (cx.var(Type::I32), inner.body.clone());
    let counters = tile::coordinates(cx, &axes, index);
    cx.replace(&mut body, &counters);
    let (start, end) = (cx.int(0), tile::points(cx, &axes));
    Some(For { index, start, end, params: inner.params.clone(), body, ..outer.clone() })
}
