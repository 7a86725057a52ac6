//! Which values depend on a set of variables.

use rustc_hash::FxHashMap;
use updraft_ir::{Region, Value, Values};

/// A set of variables, with remembered answers about the values computed from them.
#[derive(Default)]
pub(super) struct Variance {
    varies: FxHashMap<Value, bool>,
    oldest: Option<Value>,
}

impl Variance {
    pub fn of(vars: &[Value]) -> Variance {
        let mut variance = Variance::default();
        variance.add(vars);
        variance
    }

    /// `params` and the variables that `regions` define.
    pub fn inside(params: &[Value], regions: &[Region]) -> Variance {
        let mut variance = Variance::of(params);
        for region in regions {
            region.walk(&mut |stmt| {
                variance.add(&stmt.params());
                variance.add(stmt.results());
            });
        }
        variance
    }

    /// Adds variables that no value asked about so far depends on.
    pub fn add(&mut self, vars: &[Value]) {
        self.varies.extend(vars.iter().map(|&var| (var, true)));
        self.oldest = vars.iter().copied().chain(self.oldest).min();
    }

    fn known(&self, values: &Values, value: Value) -> Option<bool> {
        if self.oldest.is_none() || values.newest_var(value) < self.oldest {
            return Some(false);
        }
        self.varies.get(&value).copied()
    }

    pub fn varies(&mut self, values: &Values, value: Value) -> bool {
        if let Some(known) = self.known(values, value) {
            return known;
        }
        let mut pending = vec![value];
        while let Some(&top) = pending.last() {
            let operands = values[top].operands();
            let varies = operands.iter().any(|&operand| self.known(values, operand) == Some(true));
            match operands.iter().find(|&&operand| !varies && self.known(values, operand).is_none()) {
                Some(&operand) => pending.push(operand),
                None => {
                    self.varies.insert(top, varies);
                    pending.pop();
                }
            }
        }
        self.varies[&value]
    }
}

/// Visits the values that `roots` are computed from, once each. The operands of one are skipped if `enter` is false.
pub(super) fn walk_values(values: &Values, mut roots: Vec<Value>, mut enter: impl FnMut(Value) -> bool) {
    let mut seen = rustc_hash::FxHashSet::default();
    roots.reverse();
    while let Some(value) = roots.pop() {
        if seen.insert(value) && enter(value) {
            roots.extend(values[value].operands());
        }
    }
}

/// Every value that `region` uses directly.
pub(super) fn uses(region: &Region) -> Vec<Value> {
    let mut uses = Vec::new();
    region.walk_uses(&mut |value| uses.push(value));
    uses
}
