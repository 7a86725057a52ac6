//! Which values vary with which variables, and what statements use and touch.

use rustc_hash::{FxHashMap, FxHashSet};
use updraft_ir::{Buffer, Effect, Function, Node, Op, Region, Stmt, Value, Values};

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

/// Visits the values that `roots` are computed from, once each. The operands of one are skipped if `enter` is false.
pub fn walk_values(values: &Values, mut roots: Vec<Value>, mut enter: impl FnMut(Value) -> bool) {
    let mut seen = FxHashSet::default();
    roots.reverse();
    while let Some(value) = roots.pop() {
        if seen.insert(value) && enter(value) {
            roots.extend(values[value].operands());
        }
    }
}

/// The values that `roots` are computed from, themselves included, operands first.
pub fn closure(values: &Values, roots: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let mut all = Vec::new();
    walk_values(values, roots.into_iter().collect(), |value| {
        all.push(value);
        true
    });
    all.sort_unstable();
    all
}

/// Every value that `region` uses directly.
pub fn uses(region: &Region) -> Vec<Value> {
    let mut uses = Vec::new();
    region.walk_uses(&mut |value| uses.push(value));
    uses
}

/// Every value that `region` needs, operands first.
pub fn used_values(values: &Values, region: &Region) -> Vec<Value> {
    closure(values, uses(region))
}

/// The variables that `stmt` defines, at any depth.
pub fn defined(stmt: &Stmt) -> FxHashSet<Value> {
    let mut variables = FxHashSet::default();
    stmt.walk(&mut |inner| variables.extend(inner.params().iter().chain(inner.results())));
    variables
}

/// The variables that `stmt` uses and does not define, oldest first.
pub fn free_variables(values: &Values, stmt: &Stmt) -> Vec<Value> {
    let mut roots = stmt.args().to_vec();
    stmt.regions().iter().for_each(|region| region.walk_uses(&mut |value| roots.push(value)));
    let own = defined(stmt);
    let mut leaves = closure(values, roots);
    leaves.retain(|leaf| matches!(values[*leaf], Node::Var(_)) && !own.contains(leaf));
    leaves
}

/// Whether an operation at any depth of `stmt` passes `test`.
pub fn has_effect(stmt: &Stmt, mut test: impl FnMut(&Effect) -> bool) -> bool {
    stmt.any(&mut |inner| matches!(inner, Stmt::Op(op) if test(&op.effect)))
}

/// The operations on `buffer` at any depth of `region`, in order.
pub fn accesses(region: &Region, buffer: Buffer) -> Vec<&Op> {
    let mut ops = Vec::new();
    region.walk_ops(|op| ops.extend([op.effect.reads(), op.effect.writes()].contains(&Some(buffer)).then_some(op)));
    ops
}

/// Whether `stmt` is a loop or holds one.
pub fn has_loop(stmt: &Stmt) -> bool {
    stmt.any(&mut |inner| matches!(inner, Stmt::For(_) | Stmt::Loop(_)))
}

/// Whether `stmt` is a parallel loop or holds one.
pub fn has_parallel_loop(stmt: &Stmt) -> bool {
    stmt.any(&mut |inner| matches!(inner, Stmt::For(count) if count.parallel))
}

/// Whether control can leave `stmt` for a label outside it.
pub fn escapes(stmt: &Stmt) -> bool {
    stmt.regions().iter().any(|region| region.escapes_past(stmt.label()))
}

/// The buffers that some statements read and write.
#[derive(Clone, Debug, Default)]
pub struct Footprint {
    /// Those that may be read.
    pub read: FxHashSet<Buffer>,
    /// Those that may be written.
    pub written: FxHashSet<Buffer>,
}

impl Footprint {
    /// What `stmts` touch, at any depth.
    pub fn of<'a>(stmts: impl IntoIterator<Item = &'a Stmt>) -> Footprint {
        let mut footprint = Footprint::default();
        stmts.into_iter().for_each(|stmt| footprint.add(stmt));
        footprint
    }

    /// Adds what `stmt` touches.
    pub fn add(&mut self, stmt: &Stmt) {
        stmt.walk(&mut |inner| {
            if let Stmt::Op(op) = inner {
                self.read.extend(op.effect.reads());
                self.written.extend(op.effect.writes());
            }
        });
    }

    /// Every buffer that is touched, in order.
    pub fn buffers(&self) -> Vec<Buffer> {
        let mut all: Vec<Buffer> = self.read.union(&self.written).copied().collect();
        all.sort_unstable();
        all
    }

    /// Whether the contents of `buffer` may change.
    pub fn changes(&self, function: &Function, buffer: Buffer) -> bool {
        self.written.iter().any(|&written| function.may_alias(written, buffer))
    }

    /// Whether no other buffer that is touched may share memory with `buffer`.
    pub fn is_alone(&self, function: &Function, buffer: Buffer) -> bool {
        self.read.iter().chain(&self.written).all(|&other| other == buffer || !function.may_alias(other, buffer))
    }

    /// Whether the order of these statements and the other's matters to memory.
    pub fn conflicts(&self, function: &Function, other: &Footprint) -> bool {
        other.buffers().iter().any(|&buffer| self.changes(function, buffer))
            || self.read.iter().any(|&buffer| other.changes(function, buffer))
    }

    /// Whether `stmt` gives the same results wherever among these statements it runs, and does nothing else.
    pub fn can_repeat(&self, function: &Function, stmt: &Stmt) -> bool {
        let is_stable_load =
            |effect: &Effect| matches!(*effect, Effect::Load(buffer) if !self.changes(function, buffer));
        !has_loop(stmt) && !escapes(stmt) && !has_effect(stmt, |effect| !is_stable_load(effect))
    }
}
