//! Takes tests out of the sequential loops that change nothing which they read.
//!
//! A test that is the same on every trip runs once. One that differs, as for the lists of a search's terms or the colours
//! of a mesh, is made for all trips beforehand. That is one launch if it needs no marks, and may be the same on every
//! trip of the next loop.

use super::slice::{kept_in_bounds, pruned};
use super::{Flag, rising};
use updraft_analysis::{Context, Footprint, defined, free_variables};
use updraft_ir::{Block, Effect, For, Label, Region, Stmt, Type, Value};

/// With this many trips, asking the device whether their tests are due is quicker than launching them all in vain.
const MANY_TRIPS: i64 = 8;

/// Statements that set a flag if iterations may meet, and change nothing else but memory of their own.
pub(super) struct Inspection {
    pub flag: Flag,
    pub work: Vec<Stmt>,
    /// Whether they need no memory of their own, so that several can run at once.
    pub is_unordered: bool,
}

/// An inspection that lies in a block.
struct Movable {
    label: Label,
    flag: Flag,
    is_unordered: bool,
    /// The `Bool` that says that it is needed.
    due: Value,
}

/// The inspections of a task, each after those that it depends on.
#[derive(Default)]
pub(super) struct Movables(Vec<Movable>);

impl Movables {
    /// Appends `inspections`, of which each runs if the one before fails, and gives whether the last does.
    pub fn add(&mut self, cx: &mut Context, out: &mut Vec<Stmt>, inspections: Vec<Inspection>) -> Value {
        let always = cx.always();
        inspections.into_iter().fold(always, |due, Inspection { flag, work, is_unordered }| {
            let (label, fails) = (cx.function.new_label(), cx.var(Type::Bool));
            let work = if due == always { work } else { vec![Stmt::when(due, work)] };
            let movable = Movable { label, flag, is_unordered, due };
            out.push(movable.block(cx, work, fails));
            self.0.push(movable);
            fails
        })
    }

    /// Gives the inspections that can run before `stmt`, which loses them.
    pub fn take_out(&self, cx: &mut Context, stmt: &mut Stmt) -> Vec<Stmt> {
        self.lift(cx, stmt, true)
    }

    /// The same for inspections that leave more than a verdict, so that one cannot stand for trips that differ.
    pub fn take_out_invariant(&self, cx: &mut Context, stmt: &mut Stmt) -> Vec<Stmt> {
        self.lift(cx, stmt, false)
    }

    fn lift(&self, cx: &mut Context, stmt: &mut Stmt, may_join_trips: bool) -> Vec<Stmt> {
        let mut before = Vec::new();
        for movable in &self.0 {
            let [body] = stmt.regions() else { break };
            let Some(place) = body.stmts.iter().position(|it| it.label() == Some(movable.label)) else { continue };
            let mut rest = stmt.clone();
            let block = rest.regions_mut()[0].stmts.remove(place);
            let (others, inside) = (Footprint::of([&rest]), defined(&rest));
            if Footprint::of([&block]).read.iter().any(|&buffer| others.changes(&cx.function, buffer)) {
                continue;
            }
            let lifted = match &rest {
                _ if !free_variables(cx, &block).iter().any(|used| inside.contains(used)) => Some(block),
                Stmt::For(count) if may_join_trips => movable.for_all_trips(cx, count, place, &block),
                _ => None,
            };
            if let Some(lifted) = lifted {
                before.push(lifted);
                *stmt = rest;
            }
        }
        before
    }
}

impl Movable {
    /// A block that clears the flag, runs `work`, and says in `fails` whether that set it.
    fn block(&self, cx: &mut Context, work: Vec<Stmt>, fails: Value) -> Stmt {
        let mut stmts = [vec![self.flag.clear(cx)], work].concat();
        let is_set = self.flag.is_set(cx, &mut stmts);
        Stmt::Block(Block { label: self.label, body: Region::yielding(stmts, &[is_set]), results: [fails][..].into() })
    }

    /// The block that fails if `block`, which has been taken from this `place` of `count`, would on any trip.
    fn for_all_trips(&self, cx: &mut Context, count: &For, place: usize, block: &Stmt) -> Option<Stmt> {
        (!count.body.escapes() && !count.body.any_effect(Effect::is_convergent)).then_some(())?;
        let ([_, work @ .., _], fails) = (&block.regions()[0].stmts[..], block.results()[0]) else { return None };
        let (mut all, passes) = (count.clone(), cx.constant(false));
        let verdict = cx.define(&[fails], Region::yielding(Vec::new(), &[passes]));
        all.body.stmts.splice(place..place, work.iter().cloned().chain([verdict]));
        all.body.retain_ops(&mut |op| !matches!(op.effect, Effect::Notice(_)));
        all.parallel = false;
        let trips = cx.trips(count);
        if self.due != cx.always() && cx.peek(trips) >= Some(MANY_TRIPS) {
            all.end = cx.select(self.due, all.end, all.start);
        }
        let mut work = pruned(cx, vec![Stmt::For(all)], count, &[], &[])?;
        if self.is_unordered {
            rising::drop_order(cx, &mut work, self.flag);
        }
        cx.explain(count.loc, "the indices of all its iterations are tested beforehand");
        let work = kept_in_bounds(cx, &work);
        Some(self.block(cx, work, fails))
    }
}
