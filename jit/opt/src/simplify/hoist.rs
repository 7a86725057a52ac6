//! Moves out of a loop the checks and loads that are the same on every trip, and the elements that it accumulates in.
//!
//! Only what the first trip is certain to reach moves, so nothing new can fail or be read out of bounds.

use super::elements::{Kept, keep_in_values};
use super::exits::{only, zeros_like};
use super::loads::Changes;
use super::rewrite::Rewriter;
use updraft_analysis::{Variance, escapes};
use updraft_ir::{CompareOp, Effect, For, If, Op, Region, Stmt, Substitution, Value, ValueList, Values};

/// Whether the statements after `stmt` might not run, or must not be seen to fail before it.
pub(super) fn may_stop(stmt: &Stmt) -> bool {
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
        let (outcome, limits) = (count.results.clone(), [count.start, count.end]);
        let stmt = Stmt::For(count);
        let accumulators = self.accumulators(&stmt);
        if before.is_empty() && accumulators.is_empty() {
            return only(stmt);
        }
        let entered = self.function.values.compare(CompareOp::Lt, limits[0], limits[1]);
        let entered = self.expect(entered);
        let Kept { loads, stmts, stores } = keep_in_values(self.function, stmt, &accumulators);
        before.extend(loads);
        let parts = [self.when(entered, before), stmts, self.when(entered, stores)];
        Region::yielding(parts.into_iter().flatten().collect(), &outcome)
    }

    /// Runs `stmts` if `test` holds. Their results stay visible, and are zero otherwise.
    fn when(&mut self, test: Value, stmts: Vec<Stmt>) -> Vec<Stmt> {
        if stmts.is_empty() || self.function.values.as_const(test).is_some_and(|known| known.is_true()) {
            return stmts;
        }
        let results: ValueList = stmts.iter().flat_map(|stmt| stmt.results().clone()).collect();
        let then = Substitution::default().copy_region(self.function, &Region::yielding(stmts, &results));
        let otherwise = Region::yielding(Vec::new(), &zeros_like(&mut self.function.values, &results));
        vec![Stmt::If(If { test, arms: [then, otherwise], results })]
    }
}
