//! Keeps an array element in a value while a loop or a branch updates it, and stores it once afterwards.
//!
//! The store must not be new to other threads. So either every trip of a loop makes it, or the thread has already
//! stored to the element.

use super::hoist::may_stop;
use super::loads::{Changes, Place, places};
use super::promote::promote;
use super::rewrite::Rewriter;
use rustc_hash::FxHashMap;
use updraft_analysis::{Variance, escapes};
use updraft_ir::{Buffer, Effect, For, Function, Loop, Op, Region, Space, Stmt, Value, ValueList};

/// An element, with one of the stores to it.
pub(super) type Updated = (Place, Op);

/// What stands for a statement whose elements are kept in values.
pub(crate) struct Kept {
    pub loads: Vec<Stmt>,
    pub stmts: Vec<Stmt>,
    pub stores: Vec<Stmt>,
}

pub(super) fn keep_in_values(function: &mut Function, stmt: Stmt, elements: &[Updated]) -> Kept {
    let access = |effect, store: &Op, stored: &[Value], loaded: &[Value]| {
        let args = ValueList::from([&store.args[..1], stored].concat());
        Stmt::Op(Op { effect, args, results: loaded.into(), loc: store.loc })
    };
    let slots: Vec<Place> = elements.iter().map(|element| element.0).collect();
    let mut held: Vec<Value> = elements.iter().map(|element| function.values.var_like(element.1.args[1])).collect();
    let loads = elements.iter().zip(&held).map(|((at, op), &var)| access(Effect::Load(at.buffer), op, &[], &[var]));
    let loads = loads.collect();
    let stmts = if slots.is_empty() { vec![stmt] } else { promote(function, vec![stmt], &slots, &mut held) };
    let stores = elements.iter().zip(held).map(|((at, op), last)| access(Effect::Store(at.buffer), op, &[last], &[]));
    Kept { loads, stmts, stores: stores.collect() }
}

/// Keeps in values the elements that `ops` store to. Nothing else in `stmt` may touch them by another index.
pub(crate) fn keep_stored_in_values(function: &mut Function, stmt: Stmt, ops: &[Op]) -> Kept {
    let mut found = Vec::new();
    ops.iter().for_each(|op| note_store(function, op, &mut found, |_| true));
    keep_in_values(function, stmt, &found)
}

/// Adds the element that `op` stores to, if it stores to just one and that is `wanted`.
fn note_store(function: &Function, op: &Op, found: &mut Vec<Updated>, wanted: impl Fn(Place) -> bool) {
    if let (Effect::Store(buffer), 2) = (&op.effect, op.args.len())
        && !function.buffers[*buffer].reduce
        && function.buffers[*buffer].space != Space::Private
    {
        let is_new = |&place: &Place| wanted(place) && found.iter().all(|other| other.0 != place);
        let place = places(&function.values, op).find(is_new);
        found.extend(place.map(|place| (place, op.clone())));
    }
}

/// Those of `found` that nothing else in `stmt` may touch, and that no other thread could be meant to see early.
fn undisturbed(function: &Function, stmt: &Stmt, mut found: Vec<Updated>) -> Vec<Updated> {
    let mut is_parallel =
        |stmt: &Stmt| matches!(stmt, Stmt::For(For { parallel: true, .. }) | Stmt::Loop(Loop { parallel: true, .. }));
    let is_fenced = |region: &Region| Changes::of(region).fenced;
    if found.is_empty() || stmt.regions().iter().any(is_fenced) || escapes(stmt) || stmt.any(&mut is_parallel) {
        return Vec::new();
    }
    // The one base that each buffer is accessed from, an element at a time, if there is one.
    let mut bases = FxHashMap::<Buffer, Option<Option<Value>>>::default();
    stmt.walk(&mut |inner| {
        let Stmt::Op(op) = inner else { return };
        let mut touched = places(&function.values, op);
        let base = touched.next().filter(|_| touched.next().is_none()).map(|place| place.base);
        for buffer in [op.effect.reads(), op.effect.writes()].into_iter().flatten() {
            bases.entry(buffer).and_modify(|only| *only = only.filter(|_| *only == base)).or_insert(base);
        }
    });
    found.retain(|(place, _)| {
        let mut aliases = bases.iter().filter(|(buffer, _)| function.may_alias(**buffer, place.buffer));
        aliases.all(|(&buffer, base)| buffer == place.buffer && base.is_some())
    });
    found
}

impl Rewriter<'_> {
    /// The elements that `stmt` may update and that were stored to just before.
    pub fn stored_before(&self, stmt: &Stmt) -> Vec<Updated> {
        let mut found = Vec::new();
        for region in stmt.regions() {
            region.walk_ops(|op| note_store(self.function, op, &mut found, |place| self.contents.was_stored(place)));
        }
        undisturbed(self.function, stmt, found)
    }

    /// The elements that every trip of the loop `stmt` loads and stores.
    pub fn accumulators(&self, stmt: &Stmt) -> Vec<Updated> {
        let (values, mut variance) = (&self.function.values, Variance::of_variables(&stmt.params(), &[]));
        let (mut loaded, mut found, mut reached) = (Vec::new(), Vec::new(), true);
        for inner in &stmt.regions()[0].stmts {
            match inner {
                Stmt::Op(op @ Op { effect: Effect::Load(_), .. })
                    if reached && !variance.varies(values, op.args[0]) =>
                {
                    loaded.extend(places(values, op));
                }
                Stmt::Op(op) => note_store(self.function, op, &mut found, |place| loaded.contains(&place)),
                _ => {}
            }
            reached = reached && !may_stop(inner);
            variance.add_variables(inner.results());
        }
        undisturbed(self.function, stmt, found)
    }
}
