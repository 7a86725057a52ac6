//! Finds the accesses that a loop's author has ordered by hand.
//!
//! A slot that an atomic counter hands out, or one that a compare-and-set has won, belongs to whoever got it. Which
//! iteration that is has been left to chance on purpose, so no result of the loop in order is there to be kept.

use crate::{Variance, escapes, free_variables};
use rustc_hash::FxHashSet;
use updraft_ir::{Buffer, Effect, For, Op, Region, Stmt, Value, Values};

/// The loads and stores of `count` that follow from what an atomic operation found, by their indices or their branches.
pub fn ordered_by_atomics<'a>(values: &Values, count: &'a For) -> Vec<&'a Op> {
    let mut buffers = FxHashSet::default();
    count.body.walk_ops(|op| {
        if let Effect::Atomic(_, buffer) = op.effect {
            buffers.insert(buffer);
        }
    });
    let mut taint = Taint { values, buffers, variables: Vec::new(), ops: Vec::new() };
    // A loop passes what it finds to its own next iteration.
    while !taint.buffers.is_empty() {
        let known = taint.variables.len();
        taint.ops.clear();
        taint.region(&count.body, false);
        if taint.variables.len() == known {
            break;
        }
    }
    taint.ops
}

struct Taint<'a, 'b> {
    values: &'b Values,
    buffers: FxHashSet<Buffer>,
    variables: Vec<Value>,
    ops: Vec<&'a Op>,
}

impl<'a> Taint<'a, '_> {
    fn region(&mut self, region: &'a Region, mut is_chosen: bool) {
        for stmt in &region.stmts {
            let before = self.variables.len();
            let is_found = match stmt {
                Stmt::Op(op) => op.effect.buffer().is_some_and(|buffer| {
                    let is_found = is_chosen || self.buffers.contains(&buffer) || self.follows(&op.args[..1]);
                    self.ops.extend(is_found.then_some(op));
                    is_found
                }),
                _ => {
                    let chooses = self.follows(&stmt.args());
                    stmt.regions().iter().for_each(|inner| self.region(inner, is_chosen || chooses));
                    let own = crate::defined(stmt);
                    self.variables.len() > before
                        || self.variables.iter().any(|variable| own.contains(variable))
                        || self.follows(&free_variables(self.values, stmt))
                }
            };
            if is_found {
                let carried = if let Stmt::For(inner) = stmt { inner.params.clone() } else { stmt.params() };
                let new = carried.into_iter().chain(stmt.results().clone()).filter(|it| !self.variables.contains(it));
                self.variables.extend(new.collect::<Vec<_>>());
                is_chosen |= escapes(stmt);
            }
        }
    }

    fn follows(&self, values: &[Value]) -> bool {
        let mut variance = Variance::of_variables(&self.variables, &[]);
        values.iter().any(|&value| variance.varies(self.values, value))
    }
}
