//! Rebuilds values and statements with some values replaced, folding on the way.

use crate::{Block, End, Function, Label, Loop, Region, Stmt, Value, Values};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

/// A replacement of values, extended to everything that is computed from them.
#[derive(Clone, Debug, Default)]
pub struct Substitution {
    values: FxHashMap<Value, Value>,
    labels: FxHashMap<Label, Label>,
    /// The first value that is replaced. No value that was made before it can depend on any.
    oldest: Option<Value>,
}

impl Substitution {
    /// Replaces the first value of each pair by the second.
    pub fn of(pairs: impl IntoIterator<Item = (Value, Value)>) -> Substitution {
        let values: FxHashMap<Value, Value> = pairs.into_iter().collect();
        Substitution { oldest: values.keys().min().copied(), values, labels: FxHashMap::default() }
    }

    /// Replaces `old` by `new`. Results are remembered, so call it before anything that uses `old` is rebuilt.
    pub fn insert(&mut self, old: Value, new: Value) {
        self.values.insert(old, new);
        self.oldest = Some(self.oldest.map_or(old, |oldest| oldest.min(old)));
    }

    fn known(&self, value: Value) -> Option<Value> {
        if self.oldest.is_none_or(|oldest| value < oldest) { Some(value) } else { self.values.get(&value).copied() }
    }

    /// What `value` becomes.
    pub fn value(&mut self, values: &mut Values, value: Value) -> Value {
        if let Some(known) = self.known(value) {
            return known;
        }
        // Unrolled loops make chains too long for the native stack.
        let mut pending: SmallVec<[Value; 16]> = smallvec![value];
        while let Some(&top) = pending.last() {
            let (node, waiting) = (values[top], pending.len());
            let rebuilt = node.map(|operand| {
                self.known(operand).unwrap_or_else(|| {
                    pending.push(operand);
                    operand
                })
            });
            if pending.len() == waiting {
                let result = if rebuilt == node { top } else { values.make(rebuilt) };
                self.values.insert(top, result);
                pending.pop();
            }
        }
        self.values[&value]
    }

    /// Rewrites what `region` uses, in place. Its own variables keep their names.
    pub fn apply(&mut self, values: &mut Values, region: &mut Region) {
        if self.oldest.is_some() {
            region.map_uses(&mut |value| self.value(values, value));
        }
    }

    /// A copy of `region` with new variables and labels. Use a fresh substitution for each copy.
    pub fn copy_region(&mut self, function: &mut Function, region: &Region) -> Region {
        let mut copy = region.clone();
        self.rename_region(function, &mut copy);
        copy
    }

    /// A copy of `stmt` with new variables and labels. Later uses of its results are replaced too.
    pub fn copy_stmt(&mut self, function: &mut Function, stmt: &Stmt) -> Stmt {
        let mut copy = stmt.clone();
        self.rename_stmt(function, &mut copy);
        copy
    }

    fn rename_region(&mut self, function: &mut Function, region: &mut Region) {
        region.stmts.iter_mut().for_each(|stmt| self.rename_stmt(function, stmt));
        region.end.args_mut().iter_mut().for_each(|arg| *arg = self.value(&mut function.values, *arg));
        if let End::Exit(label, _) = &mut region.end {
            *label = self.labels.get(label).copied().unwrap_or(*label);
        }
    }

    fn rename_stmt(&mut self, function: &mut Function, stmt: &mut Stmt) {
        stmt.args_mut().into_iter().for_each(|arg| *arg = self.value(&mut function.values, *arg));
        if let Stmt::Block(Block { label, .. }) | Stmt::Loop(Loop { label, .. }) = stmt {
            let fresh = function.new_label();
            self.labels.insert(std::mem::replace(label, fresh), fresh);
        }
        stmt.params_mut().into_iter().for_each(|param| self.rename_var(&mut function.values, param));
        stmt.regions_mut().iter_mut().for_each(|region| self.rename_region(function, region));
        stmt.results_mut().iter_mut().for_each(|result| self.rename_var(&mut function.values, result));
    }

    fn rename_var(&mut self, values: &mut Values, var: &mut Value) {
        let fresh = values.var_like(*var);
        self.insert(std::mem::replace(var, fresh), fresh);
    }
}
