//! Shares a loop whose iterations only meet in counts, running totals and cursors.
//!
//! A lane finds a running total by a scan of the lanes before it. It finds its place at a cursor, as in
//! `out[next[key]++] = x`, by its rank among the lanes with the same key (Ashkiani and others' multisplit, 2016).

use super::lanes::{Lanes, define, shuffle, times_count};
use crate::steps::coarsen::{Point, jam};
use crate::steps::probe::Probe;
use updraft_analysis::{
    Context, Footprint, Total, Update, Variance, accesses, escapes, folded_by, has_effect, has_loop, identity,
};
use updraft_ir::{
    AtomicOp, BinaryOp, Buffer, CompareOp, Effect, Element, For, If, LANES, Op, Region, Stmt, UnaryOp, Value, ValueList,
};
use updraft_opt::{only_appends, running_totals};

pub(super) struct Strips {
    /// The loop, in which updates by index have become atomic.
    count: For,
    /// The operation of each carried value.
    ops: Vec<BinaryOp>,
    /// Gives what an iteration adds to them, if the loop looks at them on the way.
    terms: Option<Probe>,
    cursors: Vec<Cursors>,
    repeat: u32,
}

impl Strips {
    pub fn of(cx: &mut Context, count: &For, repeat: u32) -> Option<Strips> {
        let is_plain =
            |it: &Effect| matches!(it, Effect::Load(_) | Effect::Store(_) | Effect::Check(_) | Effect::Atomic(..));
        (!count.body.escapes() && !count.body.any_effect(|it| !is_plain(it)) && cx.throws_one_kind(count))
            .then_some(())?;
        let fold = |position: usize| {
            let op = folded_by(cx, count, position)?;
            (op != BinaryOp::Add || !cx.ty(count.params[position]).is_float()).then_some(Total { op, restarts: None })
        };
        let folds: Option<Vec<Total>> = (0..count.params.len()).map(fold).collect();
        let is_seen = folds.is_none();
        let totals = folds.or_else(|| running_totals(cx, count))?;
        totals.iter().all(|total| total.restarts.is_none()).then_some(())?;

        let repeat = if count.body.stmts.iter().any(has_loop) { 1 } else { repeat };
        let ops = totals.iter().map(|total| total.op).collect();
        let mut strips = Strips { count: count.clone(), ops, terms: None, cursors: Vec::new(), repeat };
        let (footprint, mut changing) = (Footprint::of(&count.body.stmts), Footprint::default());
        for buffer in footprint.buffers().into_iter().filter(|buffer| footprint.written.contains(buffer)) {
            let is_promised = count.parallel && cx.is_global(buffer);
            if is_promised || cx.attempt(|cx| cx.writes_in_any_order(count, &footprint, buffer)) {
                continue;
            }
            changing.written.insert(buffer);
            footprint.is_alone(&cx.function, buffer).then_some(())?;
            if !only_appends(cx, count, &Total::sums(&totals), buffer) && strips.make_atomic(cx, buffer).is_none() {
                strips.cursors.push(Cursors::of(cx, count, buffer)?);
            }
        }
        if is_seen {
            let neutral: Vec<_> = count.params.iter().copied().zip(strips.neutral(cx)).collect();
            let mut probe = Probe::of(cx, count, &neutral);
            let needed = probe.keep_for(cx, &probe.next.clone());
            let is_stable = |(load, _): &(Op, Value)| changing.can_repeat(&cx.function, &Stmt::Op(load.clone()));
            let is_known = !probe.is_partial
                && !probe.unknown.iter().chain(&probe.stale).any(|variable| needed.contains(variable));
            strips.terms = Some((is_known && probe.loads.iter().all(is_stable)).then_some(probe)?);
        }
        Some(strips)
    }

    fn neutral(&self, cx: &mut Context) -> ValueList {
        let neutral = |(&param, &op): (&Value, &BinaryOp)| {
            let ty = cx.ty(param);
            identity(cx, op, ty)
        };
        self.count.params.iter().zip(&self.ops).map(neutral).collect()
    }

    /// Makes the updates of `buffer` atomic, if that is all the loop does to it and no order changes a bit.
    fn make_atomic(&mut self, cx: &mut Context, buffer: Buffer) -> Option<()> {
        let updates = cx.updates(&self.count, buffer).filter(|_| has_atomics(cx, buffer))?;
        let all = &updates.assignments;
        let steps: Vec<Update> = all.iter().map(|it| Some(it.combiner(cx)?.update)).collect::<Option<_>>()?;
        steps.iter().all(|it| it.op == steps[0].op && it.op != BinaryOp::Mul).then_some(())?;
        let effect = Effect::Atomic(AtomicOp::Combine(steps[0].op), buffer);
        self.count.body = updates.rewritten(cx, |_, out, position| {
            out.push(Stmt::op(effect.clone(), &[all[position].index, steps[position].term], &[]));
        });
        Some(())
    }

    /// Appends the loop over strips.
    pub fn build(mut self, cx: &mut Context, out: &mut Vec<Stmt>, lanes: Lanes) {
        self.cursors.iter().for_each(|cursors| cursors.rank(cx, &mut self.count.body, lanes));
        let (count, strip, neutral) = (&self.count, LANES * self.repeat, self.neutral(cx));
        let (span, whole) = (cx.span(count.start, count.end), Stmt::For(count.clone()));
        let is_even = cx.is_known_multiple(span, strip);
        let (strips, rest) = cx.div_rem(span, strip);
        let (is_whole, more) = (cx.is_zero(rest), cx.linear(&[(strips, 1)], 1));
        let range = [cx.int(0), cx.select(is_whole, strips, more), cx.int(1)];
        let inits = if self.terms.is_some() { &count.inits } else { &neutral };
        let mut results = cx.count(out, range, inits, |cx, out, number, carried| {
            let point = |copy: u32| {
                let distance = cx.linear(&[(number, strip), (lanes.lane, 1)], copy * LANES);
                let exists = if is_even { cx.always() } else { cx.compare(CompareOp::ULt, distance, span) };
                Point::new([(count.index, cx.add(count.start, distance))], exists)
            };
            let mut points: Vec<Point> = (0..self.repeat).map(point).collect();
            let Some(terms) = &self.terms else {
                points.iter_mut().for_each(|point| point.define(&count.params, &neutral));
                self.run(cx, out, &mut points);
                return points.iter_mut().fold(carried.into(), |partials: ValueList, point| {
                    let parts = masked(cx, point, count.body.end.args(), &neutral);
                    (0..parts.len()).map(|it| cx.binary(self.ops[it], partials[it], parts[it])).collect()
                });
            };
            let (mut probes, mut totals) = (points.clone(), ValueList::from(carried));
            terms.run(cx, out, &mut probes);
            for (point, probe) in points.iter_mut().zip(&mut probes) {
                for (position, term) in masked(cx, probe, &terms.next, &neutral).into_iter().enumerate() {
                    let (op, total) = (self.ops[position], totals[position]);
                    let [before, after] = lanes.scan(cx, out, op, term).map(|part| cx.binary(op, total, part));
                    point.define(&[count.params[position]], &[before]);
                    totals[position] = after;
                }
            }
            self.run(cx, out, &mut points);
            lanes.stop_with_the_failed(cx, out, &whole);
            totals
        });
        if self.terms.is_none() {
            lanes.stop_with_the_failed(cx, out, &whole);
            for ((result, &init), &op) in results.iter_mut().zip(&count.inits).zip(&self.ops) {
                let total = lanes.combine(cx, out, op, *result);
                *result = cx.binary(op, init, total);
            }
        }
        define(cx, out, &count.results, &results);
    }

    /// Appends the body for all `points`. From its first vote on, they take turns, in the order of their iterations.
    fn run(&self, cx: &mut Context, out: &mut Vec<Stmt>, points: &mut [Point]) {
        let stmts = &self.count.body.stmts;
        let voting = stmts.iter().position(|stmt| has_effect(stmt, Effect::meets_lanes));
        let (early, late) = stmts.split_at(voting.unwrap_or(stmts.len()));
        jam(cx, points, early, out);
        for point in points.iter_mut().filter(|_| !late.is_empty()) {
            let variables: ValueList = late.iter().flat_map(|stmt| stmt.results().clone()).collect();
            let own = point.values.clone().copy_region(&mut cx.function, &Region::yielding(late.to_vec(), &variables));
            let zeros: ValueList = variables.iter().map(|&variable| cx.zero_like(variable)).collect();
            let (arms, results) = ([own, Region::yielding(Vec::new(), &zeros)], cx.vars_like(&variables));
            point.define(&variables, &results);
            out.push(Stmt::If(If { test: point.mask, arms, results }));
        }
    }
}

/// The point's `values`, or else `neutral` ones if it does not exist.
fn masked(cx: &mut Context, point: &mut Point, values: &[Value], neutral: &[Value]) -> ValueList {
    let own = point.get_all(cx, values);
    own.into_iter().zip(neutral).map(|(own, &neutral)| cx.select(point.mask, own, neutral)).collect()
}

fn has_atomics(cx: &Context, buffer: Buffer) -> bool {
    matches!(cx.function.buffers[buffer].element, Element::I32 | Element::I64)
}

/// An array of which an iteration reads at most one element, and moves it on by the same step as any other would.
struct Cursors {
    load: Op,
    store: Op,
    step: Value,
    /// The bits in which indices can differ.
    bits: u32,
}

impl Cursors {
    fn of(cx: &mut Context, count: &For, buffer: Buffer) -> Option<Cursors> {
        let [load, store] = accesses(&count.body, buffer)[..] else { return None };
        let is_pair = (&load.effect, &store.effect) == (&Effect::Load(buffer), &Effect::Store(buffer));
        (is_pair && load.args[0] == store.args[0] && has_atomics(cx, buffer)).then_some(())?;
        let Update { op, term: step } = Update::of(cx, load.results[0], store.args[1])?;
        let is_fixed = op == BinaryOp::Add && !Variance::inside(&Stmt::For(count.clone())).varies(cx, step);
        (is_fixed && go_together(&count.body, load, store)).then_some(())?;
        let length = cx.function.buffers[buffer].length?;
        let room = (cx.peek(length)?.max(1) as u64).next_power_of_two();
        let bits = if cx.within(length, 0, room as i64) { room.ilog2() } else { i32::BITS - 1 };
        Some(Cursors { load: load.clone(), store: store.clone(), step, bits })
    }

    /// Lets the last of the lanes that have the same index move its cursor for all of them.
    fn rank(&self, cx: &mut Context, body: &mut Region, lanes: Lanes) {
        let (index, buffer) = (self.load.args[0], self.load.effect.reads().expect("a load"));
        updraft_analysis::replace_ops(body, &mut |op, out| {
            if *op == self.load {
                let peers = lanes.peers(cx, out, index, self.bits);
                let (zeros, top) = (cx.unary(UnaryOp::LeadingZeros, peers), cx.int(LANES - 1));
                let (last, [old, own]) = (cx.sub(top, zeros), [(); 2].map(|()| cx.var_like(self.step)));
                let all = times_count(cx, self.step, peers);
                let moving = Stmt::op(Effect::Atomic(AtomicOp::Combine(BinaryOp::Add), buffer), &[index, all], &[old]);
                let arms = [Region::yielding(vec![moving], &[old]), Region::yielding(Vec::new(), &[self.step])];
                out.push(Stmt::If(If {
                    test: cx.compare(CompareOp::Eq, lanes.lane, last),
                    arms,
                    results: [own][..].into(),
                }));
                let (first, earlier) = (shuffle(cx, out, own, last), lanes.below(cx, peers));
                let ahead = times_count(cx, self.step, earlier);
                let place = cx.add(first, ahead);
                define(cx, out, &op.results, &[place]);
            }
            *op == self.load || *op == self.store
        });
    }
}

/// Whether `load` lies outside the loops of `region`, and `store` follows wherever it runs.
fn go_together(region: &Region, load: &Op, store: &Op) -> bool {
    let place = |wanted: &Op| region.stmts.iter().position(|stmt| matches!(stmt, Stmt::Op(op) if op == wanted));
    match place(load).zip(place(store)) {
        Some((first, last)) => !region.stmts[first..last].iter().any(escapes),
        None => region
            .stmts
            .iter()
            .filter(|stmt| matches!(stmt, Stmt::If(_) | Stmt::Block(_)))
            .any(|stmt| stmt.regions().iter().any(|inner| go_together(inner, load, store))),
    }
}
