//! Finds `@Parallel` loops whose trips visibly depend on each other, and makes them run in order.
//!
//! The annotation is a promise, so doubt is not enough: only what the IR and the actual arguments show counts.

use rustc_hash::FxHashMap;
use std::cell::OnceCell;
use updraft_analysis::{Conflict, Context, Footprint, Touches, Variance};
use updraft_ir::{BinaryOp, Buffer, CompareOp, Effect, For, Node, Op, Region, Space, Stmt, Value};

pub(super) fn demote_dependent_loops(cx: &mut Context, body: &mut Region) {
    let task = Task { body, uses: count_uses(body), touches: OnceCell::new() };
    let mut dependent = Vec::new();
    body.walk(&mut |stmt| match stmt {
        Stmt::Loop(repeat) if repeat.parallel => {
            cx.notice_in_order(repeat.loc, "its number of trips is not known when it starts");
        }
        Stmt::For(count) if count.parallel => {
            if let Some(reason) = task.dependence(cx, count) {
                dependent.push(count.index);
                cx.notice_in_order(count.loc, reason);
            }
        }
        _ => {}
    });
    body.walk_mut(&mut |stmt| match stmt {
        Stmt::Loop(repeat) => repeat.parallel = false,
        Stmt::For(count) => count.parallel &= !dependent.contains(&count.index),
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

struct Task<'t> {
    body: &'t Region,
    uses: FxHashMap<Buffer, usize>,
    /// Most tasks never need these, since their loops are proved independent.
    touches: OnceCell<Touches>,
}

impl Task<'_> {
    /// Why the trips of `count` must run in order.
    fn dependence(&self, cx: &mut Context, count: &For) -> Option<String> {
        if count.body.escapes() {
            return Some("a trip can end the loop early".into());
        }
        if !count.params.is_empty() {
            return Some("a variable is carried from one trip to the next".into());
        }
        let (footprint, own_uses) = (Footprint::of(&count.body.stmts), count_uses(&count.body));
        let mut buffers = footprint.buffers();
        buffers.retain(|buffer| {
            let is_own = cx.function.buffers[*buffer].space == Space::Private && self.uses[buffer] == own_uses[buffer];
            footprint.changes(&cx.function, *buffer) && !is_own
        });
        if let Some(reason) = one_element(cx, count, &buffers) {
            return Some(reason);
        }
        buffers.retain(|&buffer| {
            let is_stored = count
                .body
                .any_effect(|effect| matches!(*effect, Effect::Store(it) if cx.function.may_alias(it, buffer)));
            is_stored && !cx.attempt(|cx| cx.trips_are_apart(count, buffer))
        });
        if buffers.is_empty() || cx.options.races {
            return None;
        }
        let touches = self.touches.get_or_init(|| Touches::of(&mut cx.function, self.body));
        let Conflict { buffer, both_write } = cx.find_conflict(touches, count, &buffers)?;
        let name = &cx.function.buffers[buffer].name;
        let cause = if both_write {
            several_write(name)
        } else {
            format!("one trip writes an element of `{name}` that another uses")
        };
        Some(format!("{cause}. Give each trip its own place to write, or allow the race with -Dupdraft.races=true."))
    }
}

fn several_write(name: &str) -> String {
    format!("several trips write the same element of `{name}`")
}

/// A load or store.
struct Touch<'a> {
    op: &'a Op,
    buffer: Buffer,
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

/// Why the trips depend on each other through an element of `buffers` that they all name, under whatever tests.
fn one_element(cx: &mut Context, count: &For, buffers: &[Buffer]) -> Option<String> {
    let mut touches = Vec::new();
    collect(cx, count.index, &count.body, false, &mut touches);
    let mut inside = Variance::inside(&Stmt::For(count.clone()));
    let mut per_trip = Variance::through(cx, [count.index], &count.body);
    touches.retain_mut(|touch| {
        touch.choices.retain(|&test| !cx.is_uniform(test) && !inside.varies(cx, test));
        buffers.contains(&touch.buffer) && !per_trip.varies(cx, touch.op.args[0])
    });
    for store in touches.iter().filter(|touch| touch.op.effect.writes().is_some() && !touch.once) {
        let data = &cx.function.buffers[store.buffer];
        let others = || touches.iter().filter(|touch| touch.buffer == store.buffer && touch.accompanies(store));
        if others().any(|touch| touch.op.effect.reads().is_some()) {
            let hint = if data.reduce {
                "@Reduce needs `r = r op x`, with no other use of `r`."
            } else {
                "Is @Reduce missing?"
            };
            return Some(format!("every trip updates the same element of `{}`. {hint}", data.name));
        }
        if others().any(|touch| touch.op.args != store.op.args && touch.op.args[0] == store.op.args[0])
            || per_trip.varies(cx, store.op.args[1])
        {
            return Some(several_write(&data.name));
        }
    }
    None
}

fn collect<'a>(cx: &mut Context, counter: Value, region: &'a Region, once: bool, touches: &mut Vec<Touch<'a>>) {
    for stmt in &region.stmts {
        match stmt {
            Stmt::Op(op @ Op { effect: Effect::Load(buffer) | Effect::Store(buffer), .. }) => {
                touches.push(Touch { op, buffer: *buffer, once, choices: Vec::new() });
            }
            Stmt::If(branch) => {
                for (test, arm) in [branch.test, cx.not(branch.test)].into_iter().zip(&branch.arms) {
                    let (once, before) = (once || picks_one_trip(cx, counter, test), touches.len());
                    collect(cx, counter, arm, once, touches);
                    // The front end tells apart the arrays that a variable may refer to by a number.
                    if matches!(cx[test], Node::Compare(CompareOp::Eq, _, tag) if cx.as_int(tag).is_some()) {
                        touches[before..].iter_mut().for_each(|touch| touch.choices.push(test));
                    }
                }
            }
            _ => stmt.regions().iter().for_each(|inner| collect(cx, counter, inner, once, touches)),
        }
    }
}

/// Whether `test` holds for one value of the counter at most.
fn picks_one_trip(cx: &mut Context, counter: Value, test: Value) -> bool {
    let mut variance = Variance::of([counter]);
    match cx[test] {
        _ if !variance.varies(cx, test) => false,
        Node::Binary(BinaryOp::And, a, b) => [a, b].into_iter().any(|part| picks_one_trip(cx, counter, part)),
        Node::Compare(CompareOp::Eq, a, b) if cx.ty(a).is_int() => {
            let (stride, rest) = cx.poly(b).minus(&cx.poly(a)).split(counter);
            stride.atoms().chain(rest.atoms()).all(|atom| !variance.varies(cx, atom))
        }
        _ => false,
    }
}
