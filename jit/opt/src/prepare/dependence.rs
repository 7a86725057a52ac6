//! Finds `@Parallel` loops whose trips visibly depend on each other, and makes them run in order.
//!
//! The annotation is a promise, so doubt is not enough: only what the IR shows counts.

use crate::analysis::{Footprint, Variance};
use crate::context::Context;
use rustc_hash::FxHashMap;
use updraft_ir::{BinaryOp, Buffer, CompareOp, Effect, For, Node, Op, Region, Space, Stmt, Substitution, Type, Value};

pub(super) fn demote_dependent_loops(cx: &mut Context, body: &mut Region) {
    let uses = count_uses(body);
    body.walk_mut(&mut |stmt| match stmt {
        Stmt::Loop(repeat) if repeat.parallel => {
            repeat.parallel = false;
            cx.notice_in_order(repeat.loc, "its number of trips is not known when it starts");
        }
        Stmt::For(count) if count.parallel => {
            if let Some(reason) = dependence(cx, count, &uses) {
                count.parallel = false;
                cx.notice_in_order(count.loc, reason);
            }
        }
        _ => {}
    });
}

fn count_uses(region: &Region) -> FxHashMap<Buffer, usize> {
    let mut uses = FxHashMap::default();
    region.walk_ops(|op| {
        op.effect.reads().or(op.effect.writes()).into_iter().for_each(|b| *uses.entry(b).or_default() += 1)
    });
    uses
}

/// A load or store, and the trips that make it.
struct Touch<'a> {
    op: &'a Op,
    buffer: Buffer,
    /// The first of them and their limit, as `I64`s, unless a test on the counter picks trips in some other way.
    trips: Option<[Value; 2]>,
    /// Whether a test on the counter picks one trip.
    once: bool,
    /// The tests by which code outside the loop picks its array, as when two are swapped between steps.
    choices: Vec<Value>,
}

impl Touch<'_> {
    /// Whether the choices that lead to one of the two also lead to the other.
    fn accompanies(&self, other: &Touch) -> bool {
        let implies = |a: &Touch, b: &Touch| b.choices.iter().all(|choice| a.choices.contains(choice));
        implies(self, other) || implies(other, self)
    }
}

fn dependence(cx: &mut Context, count: &For, uses: &FxHashMap<Buffer, usize>) -> Option<String> {
    if count.body.escapes() {
        return Some("a trip can end the loop early".into());
    }
    if !count.params.is_empty() {
        return Some("a variable is carried from one trip to the next".into());
    }
    let footprint = Footprint::of(&count.body.stmts);
    let own_uses = count_uses(&count.body);
    let whole = [count.start, count.end].map(|limit| cx.convert(Type::I64, limit));
    let mut touches = Vec::new();
    collect(cx, count.index, &count.body, Some(whole), false, &mut touches);
    let mut inside = Variance::inside(&Stmt::For(count.clone()));
    touches.retain_mut(|touch| {
        touch.choices.retain(|&test| !cx.is_uniform(test) && !inside.varies(cx, test));
        let own =
            cx.function.buffers[touch.buffer].space == Space::Private && uses[&touch.buffer] == own_uses[&touch.buffer];
        footprint.written.contains(&touch.buffer) && !own
    });
    let mut per_trip = Variance::through(cx, [count.index], &count.body);
    for store in touches.iter().filter(|touch| touch.op.effect.writes().is_some() && !touch.once) {
        let name = cx.function.buffers[store.buffer].name.clone();
        let others = || touches.iter().filter(|touch| touch.buffer == store.buffer && touch.accompanies(store));
        if !per_trip.varies(cx, store.op.args[0]) {
            if others().any(|touch| touch.op.effect.reads().is_some() && !per_trip.varies(cx, touch.op.args[0])) {
                let hint = if cx.function.buffers[store.buffer].reduce {
                    "@Reduce needs `r = r op x`, with no other use of `r`."
                } else {
                    "Is @Reduce missing?"
                };
                return Some(format!("every trip updates the same element of `{name}`. {hint}"));
            }
            if others().any(|touch| touch.op.args != store.op.args && touch.op.args[0] == store.op.args[0])
                || per_trip.varies(cx, store.op.args[1])
            {
                return Some(format!("several trips write the same element of `{name}`"));
            }
        } else if others().any(|other| meet(cx, count.index, store, other)) {
            return Some(format!("one trip writes an element of `{name}` that another uses"));
        } else if per_trip.varies(cx, store.op.args[1]) && repeats(cx, count, store, &mut per_trip) {
            return Some(format!("several trips write the same element of `{name}`"));
        }
    }
    None
}

fn collect<'a>(
    cx: &mut Context,
    counter: Value,
    region: &'a Region,
    trips: Option<[Value; 2]>,
    once: bool,
    touches: &mut Vec<Touch<'a>>,
) {
    for stmt in &region.stmts {
        match stmt {
            Stmt::Op(op @ Op { effect: Effect::Load(buffer) | Effect::Store(buffer), .. }) => {
                touches.push(Touch { op, buffer: *buffer, trips, once, choices: Vec::new() });
            }
            Stmt::If(branch) => {
                for (test, arm) in [branch.test, cx.not(branch.test)].into_iter().zip(&branch.arms) {
                    let (mut trips, mut once, before) = (trips, once, touches.len());
                    narrow(cx, counter, test, &mut trips, &mut once);
                    collect(cx, counter, arm, trips, once, touches);
                    // The front end tells apart the arrays that a variable may refer to by a number.
                    if matches!(cx[test], Node::Compare(CompareOp::Eq, _, tag) if cx.as_int(tag).is_some()) {
                        touches[before..].iter_mut().for_each(|touch| touch.choices.push(test));
                    }
                }
            }
            _ => stmt.regions().iter().for_each(|inner| collect(cx, counter, inner, trips, once, touches)),
        }
    }
}

/// Keeps the trips on which `test` can hold.
fn narrow(cx: &mut Context, counter: Value, test: Value, trips: &mut Option<[Value; 2]>, once: &mut bool) {
    let mut variance = Variance::of([counter]);
    match cx[test] {
        _ if !variance.varies(cx, test) => {}
        Node::Binary(BinaryOp::And, a, b) => [a, b].into_iter().for_each(|part| narrow(cx, counter, part, trips, once)),
        Node::Compare(op, a, b) if cx.ty(a).is_int() => {
            let (stride, rest) = cx.poly(b).minus(&cx.poly(a)).offset(-i128::from(op == CompareOp::Lt)).split(counter);
            let affine = stride.atoms().chain(rest.atoms()).all(|atom| !variance.varies(cx, atom));
            *once |= affine && op == CompareOp::Eq;
            *trips = match (op, stride.as_constant(), *trips) {
                (CompareOp::Ne, ..) if affine => *trips,
                (CompareOp::Lt | CompareOp::Le, Some(1), Some([first, limit])) if affine => {
                    let least = rest.scaled(-1).build(cx, Type::I64);
                    Some([cx.binary(BinaryOp::Max, first, least), limit])
                }
                (CompareOp::Lt | CompareOp::Le, Some(-1), Some([first, limit])) if affine => {
                    let most = rest.offset(1).build(cx, Type::I64);
                    Some([first, cx.binary(BinaryOp::Min, limit, most)])
                }
                _ => None,
            };
        }
        _ => *trips = None,
    }
}

/// Whether the host can tell that `store` and `other` reach one element on different trips.
fn meet(cx: &mut Context, counter: Value, store: &Touch, other: &Touch) -> bool {
    let (Some(writers), Some(users)) = (store.trips, other.trips) else { return false };
    let (stride, base) = cx.poly(store.op.args[0]).split(counter);
    let (other_stride, other_base) = cx.poly(other.op.args[0]).split(counter);
    let gap = other_base.minus(&base);
    let direction = [1, 0, -1].into_iter().find(|&sign| stride.scaled(sign) == other_stride);
    let Some(direction) = direction.filter(|&sign| sign != 1 || gap.as_constant() != Some(0)) else { return false };
    // The store of trip `shift + direction * t` hits the element that trip `t` uses.
    let [gap, stride] = [gap, stride].map(|poly| poly.build(cx, Type::I64));
    let (shift, left_over) = (cx.binary(BinaryOp::Div, gap, stride), cx.binary(BinaryOp::Rem, gap, stride));
    let last_user = cx.binary_imm(BinaryOp::Add, users[1], -1);
    let ends = [users[0], last_user].map(|trip| {
        let moved = cx.binary_imm(BinaryOp::Mul, trip, direction as i64);
        cx.add(shift, moved)
    });
    let (low, high) = (cx.binary(BinaryOp::Min, ends[0], ends[1]), cx.binary(BinaryOp::Max, ends[0], ends[1]));
    let distinct = if direction == 1 { cx.compare_imm(CompareOp::Ne, shift, 0) } else { cx.less(users[0], last_user) };
    let tests = [
        cx.compare_imm(CompareOp::Ne, stride, 0),
        cx.is_zero(left_over),
        cx.less(users[0], users[1]),
        cx.less(low, writers[1]),
        cx.compare(CompareOp::Le, writers[0], high),
    ];
    let meets = tests.into_iter().fold(distinct, |all, test| cx.and(all, test));
    cx.pin(meets) == Some(true)
}

/// Whether the host can tell that the first two trips of `store` reach one element, as with `i / 2` or a stride of 0.
fn repeats(cx: &mut Context, count: &For, store: &Touch, per_trip: &mut Variance) -> bool {
    let Some([first, limit]) = store.trips.filter(|_| cx.as_int(count.step) == Some(1)) else { return false };
    let second = cx.binary_imm(BinaryOp::Add, first, 1);
    let ty = cx.ty(count.index);
    let [a, b] = [first, second].map(|trip| {
        let trip = cx.convert(ty, trip);
        Substitution::of([(count.index, trip)]).value(cx, store.op.args[0])
    });
    // What a trip loads or draws from a counter has one name in both, but not one value.
    if per_trip.varies(cx, a) {
        return false;
    }
    let stride = cx.poly(store.op.args[0]).split(count.index).0;
    if stride.as_constant().is_some_and(|stride| stride != 0) {
        return false;
    }
    let (both_run, same) = (cx.less(second, limit), cx.compare(CompareOp::Eq, a, b));
    let repeats = cx.and(both_run, same);
    cx.pin(repeats) == Some(true)
}
