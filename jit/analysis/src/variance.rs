//! Which values vary with which variables.

use super::{free_variables, has_effect};
use rustc_hash::FxHashMap;
use updraft_ir::{Effect, Region, Stmt, Value, Values};

/// Tells which values are computed from a set of roots.
#[derive(Clone, Debug, Default)]
pub struct Variance {
    known: FxHashMap<Value, bool>,
    /// The least of the roots' newest variables. A value whose variables are all older needs no search.
    oldest: Option<Option<Value>>,
}

impl Variance {
    /// Follows pure operations only.
    pub fn of(roots: impl IntoIterator<Item = Value>) -> Variance {
        let known: FxHashMap<Value, bool> = roots.into_iter().map(|root| (root, true)).collect();
        Variance { oldest: (!known.is_empty()).then_some(None), known }
    }

    /// Like [`Variance::of`] for variables, with quicker answers: `params`, and all that `regions` define.
    pub fn of_variables(params: &[Value], regions: &[Region]) -> Variance {
        let mut variance = Variance::default();
        variance.add_variables(params);
        for region in regions {
            region.walk(&mut |stmt| {
                variance.add_variables(&stmt.params());
                variance.add_variables(stmt.results());
            });
        }
        variance
    }

    /// Adds roots that no value asked about so far depends on.
    pub fn add_variables(&mut self, variables: &[Value]) {
        self.known.extend(variables.iter().map(|&variable| (variable, true)));
        self.oldest = variables.iter().map(|&variable| Some(variable)).chain(self.oldest).min();
    }

    /// The values that can differ from one run of `stmt` or of its body to the next: all that it defines.
    pub fn inside(stmt: &Stmt) -> Variance {
        Variance::of_variables(&[&stmt.params()[..], stmt.results()].concat(), stmt.regions())
    }

    /// Also follows the statements of `region`. A statement with regions varies as a whole, but for loop counters.
    pub fn through(values: &Values, roots: impl IntoIterator<Item = Value>, region: &Region) -> Variance {
        let mut variance = Variance::of(roots);
        variance.follow(values, region);
        variance
    }

    fn follow(&mut self, values: &Values, region: &Region) {
        for stmt in &region.stmts {
            // Each run of an atomic operation finds the element as the one before left it.
            let varies = has_effect(stmt, |effect| matches!(effect, Effect::Atomic(..)))
                || free_variables(values, stmt).into_iter().any(|leaf| self.varies(values, leaf));
            let mut params = stmt.params();
            if let Stmt::For(count) = stmt
                && ![count.start, count.step].iter().any(|&value| self.varies(values, value))
            {
                params.remove(0);
            }
            self.known.extend(params.iter().chain(stmt.results()).map(|&variable| (variable, varies)));
            stmt.regions().iter().for_each(|inner| self.follow(values, inner));
        }
    }

    fn evident(&self, values: &Values, value: Value) -> Option<bool> {
        let is_older = self.oldest.is_none_or(|oldest| values.newest_var(value) < oldest);
        if is_older { Some(false) } else { self.known.get(&value).copied() }
    }

    /// Whether `value` is computed from a root.
    pub fn varies(&mut self, values: &Values, value: Value) -> bool {
        if let Some(evident) = self.evident(values, value) {
            return evident;
        }
        let mut pending = vec![value];
        while let Some(&top) = pending.last() {
            let operands = values[top].operands();
            let varies = operands.iter().any(|&operand| self.evident(values, operand) == Some(true));
            match operands.iter().find(|&&operand| !varies && self.evident(values, operand).is_none()) {
                Some(&operand) => pending.push(operand),
                None => {
                    self.known.insert(top, varies);
                    pending.pop();
                }
            }
        }
        self.known[&value]
    }
}
