//! Moves out of a loop the checks and loads that are the same on every trip, and the elements that it accumulates in.
//!
//! Only what the first trip is certain to reach moves, so nothing new can fail or be read out of bounds.

use super::exits::{only, sequence, zeros_like};
use super::loads::{Changes, Place, places};
use super::promote::promote;
use super::rewrite::Rewriter;
use crate::analysis::{Variance, escapes};
use rustc_hash::FxHashMap;
use updraft_ir::{
    Buffer, CompareOp, Effect, End, For, If, Op, Region, Space, Stmt, Substitution, Value, ValueList, Values,
};

/// Whether the statements after `stmt` might not run, or must not be seen to fail before it.
fn may_stop(stmt: &Stmt) -> bool {
    escapes(stmt)
        || stmt.any(&mut |stmt| match stmt {
            Stmt::Op(op) => matches!(op.effect, Effect::Check(_) | Effect::Print(_)),
            _ => matches!(stmt, Stmt::Loop(_)),
        })
}

fn is_invariant(values: &Values, variance: &mut Variance, stmt: &Stmt) -> bool {
    let mut invariant = stmt.args().iter().all(|&arg| !variance.varies(values, arg));
    for region in stmt.regions() {
        if invariant {
            region.walk_uses(&mut |value| invariant = invariant && !variance.varies(values, value));
        }
    }
    invariant
}

impl Rewriter<'_> {
    /// Removes from `body` the statements that can run once, before the first trip.
    pub fn take_invariants(&mut self, params: &[Value], body: &mut Region) -> Vec<Stmt> {
        let (function, changes) = (&*self.function, Changes::of(body));
        let mut is_pinned = |stmt: &Stmt| match stmt {
            Stmt::Op(Op { effect: Effect::Load(buffer), .. }) => !self.contents.is_stable(function, &changes, *buffer),
            Stmt::Op(op) => !matches!(op.effect, Effect::Check(_)),
            _ => matches!(stmt, Stmt::For(For { parallel: true, .. })),
        };
        let (mut variance, mut reached) = (Variance::of_variables(params, &[]), true);
        let moves = |stmt: &mut Stmt| {
            let moves = reached && is_invariant(&function.values, &mut variance, stmt);
            let moves = moves && !stmt.any(&mut is_pinned) && !escapes(stmt);
            if reached && !moves {
                variance.add_variables(stmt.results());
                reached = !may_stop(stmt);
            }
            moves
        };
        body.stmts.extract_if(.., moves).collect()
    }

    /// Gives a region that yields the loop's results.
    pub fn hoist_from_for(&mut self, mut count: For) -> Region {
        if count.parallel {
            return only(Stmt::For(count));
        }
        let params = [&[count.index], &count.params[..]].concat();
        let mut before = self.take_invariants(&params, &mut count.body);
        let (outcome, mut after) = (End::Yield(count.results.clone()), Vec::new());
        let accumulators = self.accumulators(&params, &count.body);
        if before.is_empty() && accumulators.is_empty() {
            return only(Stmt::For(count));
        }
        let entered = self.function.values.compare(CompareOp::Lt, count.start, count.end);
        let entered = self.expect(entered);
        let mut stmts = vec![Stmt::For(count)];
        if !accumulators.is_empty() {
            let mut held = Vec::new();
            for (place, access) in &accumulators {
                held.push(self.function.values.var(self.function.buffers[place.buffer].element.ty()));
                let (args, results) = (access.args[..1].into(), held[held.len() - 1..].into());
                before.push(Stmt::Op(Op { effect: Effect::Load(place.buffer), args, results, loc: access.loc }));
            }
            let slots: Vec<Place> = accumulators.iter().map(|(place, _)| *place).collect();
            stmts = promote(self.function, stmts, &slots, &mut held);
            for ((place, access), value) in accumulators.into_iter().zip(held) {
                let (args, results) = (ValueList::from_slice(&[access.args[0], value]), ValueList::new());
                after.push(Stmt::Op(Op { effect: Effect::Store(place.buffer), args, results, loc: access.loc }));
            }
        }
        let (mut region, after) = (self.when(entered, before), self.when(entered, after));
        region.stmts.extend(stmts);
        sequence(&mut self.function.values, region, &[], Region { stmts: after.stmts, end: outcome })
    }

    /// Runs `stmts` if `test` holds. Their results stay visible, and are zero otherwise.
    fn when(&mut self, test: Value, stmts: Vec<Stmt>) -> Region {
        if stmts.is_empty() || self.function.values.as_const(test).is_some_and(|known| known.is_true()) {
            return Region::new(stmts);
        }
        let results: ValueList = stmts.iter().flat_map(|stmt| stmt.results().clone()).collect();
        let then = Substitution::default().copy_region(self.function, &Region::yielding(stmts, &results));
        let otherwise = Region::yielding(Vec::new(), &zeros_like(&mut self.function.values, &results));
        Region::new(vec![Stmt::If(If { test, arms: [then, otherwise], results })])
    }

    /// The elements that every trip loads and stores and that nothing else in the loop may touch, with a store of each.
    fn accumulators(&self, params: &[Value], body: &Region) -> Vec<(Place, Op)> {
        let (function, values) = (&*self.function, &self.function.values);
        let (mut variance, mut loaded, mut found) =
            (Variance::of_variables(params, &[]), Vec::new(), Vec::<(Place, Op)>::new());
        let mut reached = true;
        for stmt in &body.stmts {
            match stmt {
                Stmt::Op(op @ Op { effect: Effect::Load(buffer), .. }) if reached => {
                    let data = &function.buffers[*buffer];
                    if !data.reduce && data.space != Space::Private && !variance.varies(values, op.args[0]) {
                        loaded.extend(places(values, op));
                    }
                }
                Stmt::Op(op @ Op { effect: Effect::Store(_), .. }) if op.args.len() == 2 => {
                    let is_new = |place: &Place| loaded.contains(place) && found.iter().all(|other| other.0 != *place);
                    let place = places(values, op).find(is_new);
                    found.extend(place.map(|place| (place, op.clone())));
                }
                _ => reached = reached && !may_stop(stmt),
            }
            variance.add_variables(stmt.results());
        }
        let mut is_parallel = |stmt: &Stmt| matches!(stmt, Stmt::For(For { parallel: true, .. }));
        if found.is_empty() || Changes::of(body).fenced || body.escapes() || body.any(&mut is_parallel) {
            return Vec::new();
        }
        // The one base that each buffer is accessed from, an element at a time, if there is one.
        let mut bases = FxHashMap::<Buffer, Option<Option<Value>>>::default();
        body.walk_ops(|op| {
            let mut touched = places(values, op);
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
}
