//! Turns the updates `a[k] = a[k] op term` of a loop into atomic ones, which schedules then privatise.
//!
//! That is done wherever iterations may meet and the order cannot be seen, or has been given up with `@Reduce`. Other
//! updates by index are made after the loop, in Java's order. A long sequential loop that nothing else ties to its
//! order becomes parallel that way.

mod cells;
mod counts;
mod fixed_point;
mod last_stores;
mod old_values;
mod own_rows;
mod partition;
mod places;
mod records;
mod rows;
mod table;
mod zeros;

use super::slice::with_own_arrays;
use super::surroundings::{demote_all, is_long};
use crate::simplify::simplify_region;
use counts::as_counts;
pub(super) use old_values::find_beforehand;
pub(super) use own_rows::isolate;
pub(super) use partition::Partition;
use places::Places;
use records::Deferred;
use rows::Rows;
use rustc_hash::FxHashSet;
use std::rc::Rc;
use table::Table;
use updraft_analysis::{
    Assignment, Combiner, Context, Dependence, Footprint, Poly, Updates, Variance, closure, defined, ends_in_notice,
    escapes, free_variables, has_loop, has_parallel_loop, identity, narrow_range, store, touches, used_values,
};
use updraft_ir::{
    AtomicOp, BinaryOp, Buffer, DeviceKind, Effect, Element, For, If, Node, Op, Region, Space, Stmt, Type, Value,
};

/// From this many elements on, sums that every iteration adds to are better taken one by one.
const MANY_COLUMNS: i64 = 2048;
/// From this many elements on, a thread for each fills the device.
const MANY_ELEMENTS: i64 = 1 << 17;
/// From this many values for each update on, computing one takes far longer than writing it down and making it.
const HEAVY_TERM: usize = 64;

/// A loop, with what must run before and after it.
#[derive(Clone)]
struct Reduced {
    before: Vec<Stmt>,
    count: For,
    after: Vec<Stmt>,
    /// The innermost sequential loop around it, and what need only run once, before that.
    around: Option<Rc<Repeating>>,
    once: Vec<Stmt>,
    /// What runs first of all, and the `Bool`s that must then be true. Otherwise the loop runs as it was written.
    tests: Vec<Stmt>,
    conditions: Vec<Value>,
}

impl Reduced {
    fn of(count: &For, around: Option<&Rc<Repeating>>) -> Reduced {
        let (before, after, once, tests, conditions) = Default::default();
        Reduced { before, count: count.clone(), after, around: around.cloned(), once, tests, conditions }
    }

    /// Keeps what `convert` does only if it succeeds, and tells whether it did.
    fn attempt(&mut self, cx: &mut Context, convert: impl FnOnce(&mut Context, &mut Reduced) -> Option<()>) -> bool {
        let mut converted = self.clone();
        // An exit from the loop would skip what comes after it.
        let is_whole = |it: &Reduced| it.after.is_empty() || !it.count.body.escapes();
        let is_done = cx.attempt(|cx| convert(cx, &mut converted).is_some() && is_whole(&converted));
        if is_done {
            *self = converted;
        }
        is_done
    }

    /// Makes everything else depend on a `condition`, which `stmts` compute.
    fn require(&mut self, cx: &Context, stmts: Vec<Stmt>, condition: Value) {
        // What runs only once may need their results.
        self.around.take_if(|around| !around.leaves_alone(cx, &stmts));
        if self.around.is_some() { &mut self.once } else { &mut self.tests }.extend(stmts);
        self.conditions.push(condition);
    }

    /// Appends all that stands for `original`, but for what runs only once.
    fn finish(self, cx: &mut Context, out: &mut Vec<Stmt>, original: &For) {
        let stmts = [self.before, vec![Stmt::For(self.count)], self.after].concat();
        let Some(test) = self.conditions.into_iter().reduce(|a, b| cx.and(a, b)) else { return out.extend(stmts) };
        let own = cx.own_arrays(original);
        let mut in_order = Region::new(with_own_arrays(cx, vec![Stmt::For(original.clone())], &own));
        demote_all(&mut in_order);
        let cause = "with this data, its inner loops take some entries more than once";
        let text = format!("{}: the loop runs on one thread, because {cause}.", cx.place(original.loc));
        in_order.stmts.push(Stmt::op(Effect::Notice(text.into()), &[], &[]));
        out.extend(self.tests);
        out.push(Stmt::If(If { test, arms: [Region::new(stmts), in_order], results: Default::default() }));
    }
}

/// What a sequential loop touches and defines.
struct Repeating {
    footprint: Footprint,
    variables: FxHashSet<Value>,
}

impl Repeating {
    /// Whether `stmts` do the same on each of its trips.
    fn leaves_alone(&self, cx: &Context, stmts: &[Stmt]) -> bool {
        !Footprint::of(stmts).read.iter().any(|&buffer| self.footprint.changes(&cx.function, buffer))
            && stmts.iter().flat_map(|stmt| free_variables(cx, stmt)).all(|used| !self.variables.contains(&used))
    }
}

/// Tells whether any loop changed.
pub(super) fn recognise(cx: &mut Context, region: &mut Region) -> bool {
    visit(cx, region, None, &mut Vec::new())
}

/// Adds to `earlier` what can run before the loop `around` the region.
fn visit(cx: &mut Context, region: &mut Region, around: Option<&Rc<Repeating>>, earlier: &mut Vec<Stmt>) -> bool {
    let mut changed = false;
    if ends_in_notice(region) {
        return false;
    }
    for mut stmt in std::mem::take(&mut region.stmts) {
        let reduced = match &stmt {
            Stmt::For(count) if count.parallel => Some(reduce(cx, count, around)),
            Stmt::For(count) => as_parallel(cx, count, around),
            _ => None,
        };
        if let (Some(mut reduced), Stmt::For(original)) = (reduced, &stmt) {
            changed |= !reduced.after.is_empty();
            earlier.append(&mut reduced.once);
            reduced.finish(cx, &mut region.stmts, original);
            continue;
        }
        if matches!(stmt, Stmt::For(_) | Stmt::Loop(_)) {
            let own = Rc::new(Repeating { footprint: Footprint::of([&stmt]), variables: defined(&stmt) });
            changed |= visit(cx, &mut stmt.regions_mut()[0], Some(&own), &mut region.stmts);
        } else {
            stmt.regions_mut().iter_mut().for_each(|inner| changed |= visit(cx, inner, around, earlier));
        }
        region.stmts.push(stmt);
    }
    changed
}

/// A sequential loop as a parallel one, if it is long and only such updates stand in the way.
fn as_parallel(cx: &mut Context, count: &For, around: Option<&Rc<Repeating>>) -> Option<Reduced> {
    let rounds = |effect: &Effect| effect.writes().is_some_and(|buffer| cx.function.buffers[buffer].reduce);
    if !count.params.is_empty() || count.body.any_effect(rounds) || !outnumbers_its_nests(cx, count) {
        return None;
    }
    let explained = cx.explanation.len();
    let mut reduced = reduce(cx, count, around);
    // Each record has a place of its own, though no proof may show that.
    let (mut rest, before) = (reduced.count.clone(), Footprint::of(&count.body.stmts).written);
    rest.body
        .retain_ops(&mut |op| op.effect.writes().is_none_or(|it| before.contains(&it) || !cx.expanded.contains(&it)));
    if reduced.count == *count || !cx.can_run_in_parallel(&rest) || !is_long(cx, count) {
        cx.explanation.truncate(explained);
        return None;
    }
    cx.explain(count.loc, "it only counts or updates by index, so it may run in parallel");
    reduced.count.parallel = true;
    Some(reduced)
}

/// Whether any parallel loops in `count` are innermost, and shorter than it is. A loop over time is seldom like that.
fn outnumbers_its_nests(cx: &mut Context, count: &For) -> bool {
    let trips = cx.trips(count);
    !count.body.any(&mut |stmt| {
        let Stmt::For(inner @ For { parallel: true, .. }) = stmt else { return false };
        let own = cx.trips(inner);
        inner.body.stmts.iter().any(has_loop) || cx.peek(trips) <= cx.peek(own)
    })
}

fn reduce(cx: &mut Context, count: &For, around: Option<&Rc<Repeating>>) -> Reduced {
    let mut reduced = Reduced::of(count, around);
    if count.parallel {
        cells::unroll(cx, &mut reduced.count);
    }
    for buffer in Footprint::of(&count.body.stmts).buffers() {
        let has = |wanted: Effect| count.body.any_effect(|effect| *effect == wanted);
        if cx.is_global(buffer)
            && has(Effect::Load(buffer))
            && has(Effect::Store(buffer))
            && let Some(updates) = cx
                .updates(&reduced.count, buffer)
                .or_else(|| without_rereads(cx, &reduced.count, buffer))
                .or_else(|| in_inner_loops(cx, &reduced.count, buffer))
        {
            let _ = [as_atomics, as_counts, as_ordered_rows, as_reproducible_sum, as_ordered]
                .into_iter()
                .any(|convert| reduced.attempt(cx, |cx, reduced| convert(cx, reduced, buffer, &updates)));
        } else if cx.is_global(buffer) && !count.parallel && has(Effect::Store(buffer)) && !has(Effect::Load(buffer)) {
            reduced.attempt(cx, |cx, reduced| last_stores::keep_last(cx, reduced, buffer));
        }
    }
    reduced
}

/// The updates of a `@Reduce` result that is loaded several times for one, as in `x > r[0] ? x : r[0]`.
fn without_rereads(cx: &mut Context, count: &For, buffer: Buffer) -> Option<Updates> {
    // Simplified by itself, the body would seem to be the only user of a private array.
    let buffers = Footprint::of(&count.body.stmts).buffers();
    buffers.iter().all(|&used| cx.function.buffers[used].space != Space::Private).then_some(())?;
    // The simplifier leaves the accesses to such a result alone.
    std::mem::take(&mut cx.function.buffers[buffer].reduce).then_some(())?;
    let mut simpler = count.clone();
    simplify_region(cx, &mut simpler.body);
    cx.function.buffers[buffer].reduce = true;
    cx.updates(&simpler, buffer)
}

/// The updates by index that inner loops make to an element which the simplifier keeps in a variable for them.
fn in_inner_loops(cx: &mut Context, count: &For, buffer: Buffer) -> Option<Updates> {
    fn put_back(region: &mut Region, buffer: Buffer) {
        for stmt in &mut region.stmts {
            stmt.regions_mut().iter_mut().for_each(|inner| put_back(inner, buffer));
        }
        let places: Vec<usize> = (0..region.stmts.len()).filter(|&it| touches(&region.stmts[it], buffer)).collect();
        let &[first, last] = &places[..] else { return };
        let [Stmt::Op(load), between @ .., Stmt::Op(stored)] = &mut region.stmts[first..=last] else { return };
        let is_pair = (&load.effect, &stored.effect) == (&Effect::Load(buffer), &Effect::Store(buffer));
        if !is_pair || load.args[0] != stored.args[0] || between.iter().any(escapes) {
            return;
        }
        for stmt in between {
            if let Stmt::For(inner) = stmt
                && let Some(slot) = inner.results.iter().position(|&result| result == stored.args[1])
                && inner.inits[slot] == load.results[0]
            {
                let (old, new) = (inner.params[slot], inner.body.end.args()[slot]);
                inner.stop_carrying(old);
                (load.results[0], stored.args[1]) = (old, new);
                inner.body.stmts.insert(0, Stmt::Op(load.clone()));
                inner.body.stmts.push(Stmt::Op(stored.clone()));
                for place in [last, first] {
                    region.stmts.remove(place);
                }
                return;
            }
        }
    }
    let mut inside = count.clone();
    put_back(&mut inside.body, buffer);
    let [before, after] = [count, &inside].map(|it| free_variables(cx, &Stmt::For(it.clone())));
    // Anything else that used the element, or its last value, would now lack it.
    (inside.body != count.body && before == after).then_some(())?;
    cx.updates(&inside, buffer).filter(|updates| is_irregular(cx, count, &updates.assignments))
}

/// For updates whose order cannot be seen, and for a `@Reduce` of one element.
fn as_atomics(cx: &mut Context, reduced: &mut Reduced, buffer: Buffer, updates: &Updates) -> Option<()> {
    let (count, data, all) = (&reduced.count, cx.function.buffers[buffer].clone(), &updates.assignments);
    let combiners: Vec<Combiner> = all.iter().map(|it| it.combiner(cx)).collect::<Option<_>>()?;
    let mut inside = Variance::inside(&Stmt::For(count.clone()));
    let last = cx.exact(data.length?).offset(-1);
    let is_fixed =
        all.iter().all(|it| !inside.varies(cx, it.index) && cx.prove_between(it.index, &Poly::default(), &last));
    let is_exact = combiners.iter().all(|it| it.update.is_exact(cx) && it.update.op != BinaryOp::Mul);
    let is_allowed = is_exact || data.reduce && is_fixed;
    (is_allowed
        && (is_fixed || may_meet(cx, count, buffer, all))
        && operations_stay_apart(cx, count, buffer, all, &combiners))
    .then_some(())?;

    let fixed = is_fixed.then(|| all.iter().map(|it| it.index).collect::<Vec<_>>());
    if data.element.bytes() < 4 && is_exact {
        return through_ints(cx, reduced, buffer, updates, &combiners, fixed);
    }
    let mut ties = zeros::Ties::new(cx, reduced, buffer, updates, &combiners, fixed)?;
    reduced.count.body = updates.rewritten(cx, |cx, out, position| {
        let Combiner { update, .. } = combiners[position];
        out.push(atomic(update.op, buffer, all[position].index, update.term, &all[position]));
        ties.iter_mut().for_each(|ties| ties.note(cx, out, position, all[position].index, update.term));
    });
    Some(())
}

/// For a `@Reduce` that adds floats by index.
fn as_reproducible_sum(cx: &mut Context, reduced: &mut Reduced, buffer: Buffer, updates: &Updates) -> Option<()> {
    let (count, data, all) = (reduced.count.clone(), &cx.function.buffers[buffer], &updates.assignments);
    let length = data.length.filter(|_| data.reduce && data.element.ty().is_float())?;
    let sum =
        |it: &Assignment| it.combiner(cx).map(|it| it.update).filter(|it| it.op == BinaryOp::Add).map(|it| it.term);
    let terms: Vec<Value> = all.iter().map(sum).collect::<Option<_>>()?;
    may_meet(cx, &count, buffer, all).then_some(())?;
    let (mut per_iteration, length) =
        (Variance::through(cx, [count.index], &count.body), cx.convert(Type::I64, length));
    if !all.iter().any(|it| per_iteration.varies(cx, it.index)) && cx.reaches(length, MANY_COLUMNS) {
        // Its columns fill the device, once the loop has been moved inside them.
        reduced.count.parallel = false;
        return Some(());
    }
    // Terms that take a loop to compute are computed once.
    if !computes_in_loops(&count, buffer) && fixed_point::sum(cx, reduced, buffer, updates, &terms).is_some() {
        return Some(());
    }
    let sums = all.iter().zip(&terms).map(|(it, &term)| Assignment { new: cx.add(it.old, term), ..*it });
    let sums: Vec<Assignment> = sums.collect();
    let Some(places) = Places::regular(cx, &count, updates.outline(), buffer) else {
        return fixed_point::sum(cx, reduced, buffer, updates, &terms);
    };
    let deferred = Deferred::new(cx, reduced, (buffer, places), updates.outline(), &sums);
    let mut replay = Region::new(vec![Stmt::For(deferred.replay(cx, &count, buffer))]);
    cx.learn_counters(&replay);
    recognise(cx, &mut replay);
    reduced.after.extend(replay.stmts);
    Some(())
}

/// For any other updates by index, where iterations are sure or likely to meet. A core is faster in order than a
/// partition, so on a CPU only the work before the updates is shared, if there is much.
fn as_ordered(cx: &mut Context, reduced: &mut Reduced, buffer: Buffer, updates: &Updates) -> Option<()> {
    let (count, is_gpu) = (&reduced.count, cx.target.kind == DeviceKind::Gpu);
    let is_heavy = computes_in_loops(count, buffer)
        || used_values(cx, &count.body).len() >= HEAVY_TERM * updates.assignments.len();
    ((is_gpu || is_heavy) && is_irregular(cx, count, &updates.assignments) && is_long(cx, count)).then_some(())?;
    let places = Places::find(cx, reduced, updates.outline(), buffer)?;
    let one = cx.int(1);
    likely_meet(cx, &reduced.count, buffer, [places.count, one]).then_some(())?;
    if is_gpu {
        return partition::update_in_order(cx, reduced, (buffer, places), updates);
    }
    let deferred = Deferred::new(cx, reduced, (buffer, places), updates.outline(), &updates.assignments);
    cx.explain(reduced.count.loc, "its updates are written down, and one thread then makes them in order");
    let mut replay = deferred.replay(cx, &reduced.count, buffer);
    replay.parallel = false;
    reduced.after.push(Stmt::For(replay));
    Some(())
}

/// [`as_ordered`] for updates of whole rows.
fn as_ordered_rows(cx: &mut Context, reduced: &mut Reduced, buffer: Buffer, updates: &Updates) -> Option<()> {
    let (count, data) = (&mut reduced.count, &cx.function.buffers[buffer]);
    // Under `@Reduce`, the many terms of a few elements are better added in any order.
    let (length, is_free) = (data.length?, data.reduce);
    (cx.target.kind == DeviceKind::Gpu && is_irregular(cx, count, &updates.assignments)).then_some(())?;
    rows::load_keys_first(cx, count);
    let updates = &cx.updates(count, buffer)?;
    let (rows, length) = (Rows::find(cx, buffer, updates)?, cx.convert(Type::I64, length));
    (is_long(cx, count) && (!is_free || cx.reaches(length, MANY_ELEMENTS))).then_some(())?;
    let outline = rows.outline(cx, updates.outline(), &mut |_, _, _| {});
    let places = Places::find(cx, reduced, &outline, buffer)?;
    (is_free || likely_meet(cx, &reduced.count, buffer, [places.count, rows.columns()])).then_some(())?;
    rows.update_in_order(cx, reduced, updates, places)
}

/// Whether iterations are sure or likely to meet in `buffer`, where they make as many updates as the `factors` give.
fn likely_meet(cx: &mut Context, count: &For, buffer: Buffer, factors: [Value; 2]) -> bool {
    let Some(length) = cx.function.buffers[buffer].length else { return false };
    let [records, each, length] = [factors[0], factors[1], length].map(|it| cx.convert(Type::I64, it));
    let updates = cx.mul(records, each);
    let are_crowded = cx.less(length, updates);
    match cx.conflicts(count, buffer) {
        Dependence::Carried(_) => true,
        Dependence::Independent => own_rows::are_few(cx, count, buffer),
        Dependence::Undecided(_) => !count.parallel || cx.pin(are_crowded) == Some(true) && !cx.options.races,
        _ => false,
    }
}

/// Whether `count` holds a loop that does not update `buffer`.
fn computes_in_loops(count: &For, buffer: Buffer) -> bool {
    count.body.any(&mut |stmt| has_loop(stmt) && !Footprint::of([stmt]).written.contains(&buffer))
}

/// Whether no index is a polynomial in the counters. In a sequential loop, one that starts where data says is none.
fn is_irregular(cx: &mut Context, count: &For, all: &[Assignment]) -> bool {
    let (mut inside, mut counters) = (Variance::inside(&Stmt::For(count.clone())), vec![count.index]);
    count.body.walk(&mut |stmt| {
        let Stmt::For(inner) = stmt else { return };
        let is_data = |&it: &Value| matches!(cx[it], Node::Var(_)) && inside.varies(cx, it) && !counters.contains(&it);
        if count.parallel || !closure(cx, [inner.start]).iter().any(is_data) {
            counters.push(inner.index);
        }
    });
    all.iter().all(|it| cx.poly(it.index).atoms().any(|atom| inside.varies(cx, atom) && !counters.contains(&atom)))
}

/// Whether iterations of the loop, or of one inside it, may update the same element.
fn may_meet(cx: &mut Context, count: &For, buffer: Buffer, all: &[Assignment]) -> bool {
    let is_irregular = is_irregular(cx, count, all);
    // A sequential loop with regular indices, such as the middle loop of a product, has better ways to go.
    let is_exact = cx.function.buffers[buffer].element.ty().is_int();
    if !count.parallel || is_exact && is_irregular && count.body.stmts.iter().any(has_parallel_loop) {
        return is_irregular;
    }
    match cx.dependence(count, buffer) {
        Dependence::Independent => is_irregular && own_rows::are_few(cx, count, buffer),
        other => matches!(other, Dependence::Update(_)),
    }
}

/// Whether updates with different operations never come to one element, as with a count and a maximum side by side.
fn operations_stay_apart(
    cx: &mut Context,
    count: &For,
    buffer: Buffer,
    all: &[Assignment],
    combiners: &[Combiner],
) -> bool {
    let kinds = |op: &Op| {
        let own = all.iter().zip(combiners).filter(|(it, _)| it.index == op.args[0]);
        own.map(|(_, it)| (it.update.op, it.comparison)).collect::<Vec<_>>()
    };
    let differ = |a: &Op, b: &Op| kinds(a).iter().any(|kind| kinds(b).iter().any(|other| other != kind));
    combiners.iter().all(|it| (it.update.op, it.comparison) == (combiners[0].update.op, combiners[0].comparison))
        || cx.are_disjoint(count, buffer, differ)
}

/// Gathers the updates of bytes or shorts in a table of ints, since no device has atomic operations on those.
fn through_ints(
    cx: &mut Context,
    reduced: &mut Reduced,
    buffer: Buffer,
    updates: &Updates,
    combiners: &[Combiner],
    fixed: Option<Vec<Value>>,
) -> Option<()> {
    let (op, element) = (combiners[0].update.op, cx.function.buffers[buffer].element);
    // An extreme does not commute with cutting off high bits.
    let [low, high] = <[i128; 2]>::from(narrow_range(element)?).map(Poly::constant);
    let known = cx.facts.depth();
    reduced.count.body.walk_ops(|load| {
        if let Effect::Load(from) = load.effect
            && let Some((low, high)) = narrow_range(cx.function.buffers[from].element)
        {
            cx.learn_range(load.results[0], &Poly::constant(low), &Poly::constant(high));
        }
    });
    let fits = !matches!(op, BinaryOp::Min | BinaryOp::Max)
        || combiners.iter().all(|it| cx.prove_between(it.update.term, &low, &high));
    cx.facts.truncate(known);
    (fits && combiners.iter().all(|it| it.update.op == op)).then_some(())?;

    let (table, neutral) = (Table::new(cx, buffer, Element::I32, fixed)?, identity(cx, op, Type::I32));
    table.each(cx, &mut reduced.before, |_, out, _, place| out.push(store(table.buffer, place, neutral)));
    reduced.count.body = updates.rewritten(cx, |cx, out, position| {
        let assignment = &updates.assignments[position];
        out.push(atomic(
            op,
            table.buffer,
            table.place(cx, assignment.index),
            combiners[position].update.term,
            assignment,
        ));
    });
    table.each(cx, &mut reduced.after, |cx, out, index, place| {
        let total = cx.load(out, table.buffer, place);
        cx.update(out, buffer, index, op, total);
    });
    Some(())
}

fn atomic(op: BinaryOp, buffer: Buffer, index: Value, term: Value, origin: &Assignment) -> Stmt {
    let (effect, args) = (Effect::Atomic(AtomicOp::Combine(op), buffer), [index, term][..].into());
    Stmt::Op(Op { effect, args, results: Default::default(), loc: origin.loc })
}
