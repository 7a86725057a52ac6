//! Which values vary with which variables, and what statements use and touch.

use rustc_hash::{FxHashMap, FxHashSet};
use updraft_ir::{Buffer, Effect, Function, Node, Op, Region, Stmt, Value, Values};

/// Tells which values are computed from a set of roots.
#[derive(Clone, Debug, Default)]
pub struct Variance(FxHashMap<Value, bool>);

impl Variance {
    /// Follows pure operations only.
    pub fn of(roots: impl IntoIterator<Item = Value>) -> Variance {
        Variance(roots.into_iter().map(|root| (root, true)).collect())
    }

    /// The values that can differ from one run of `stmt` or of its body to the next: all that it defines.
    pub fn inside(stmt: &Stmt) -> Variance {
        Variance::of(defined(stmt))
    }

    /// Also follows the statements of `region`. A statement with regions varies as a whole, but for loop counters.
    pub fn through(values: &Values, roots: impl IntoIterator<Item = Value>, region: &Region) -> Variance {
        let mut variance = Variance::of(roots);
        variance.follow(values, region);
        variance
    }

    fn follow(&mut self, values: &Values, region: &Region) {
        for stmt in &region.stmts {
            let varies = free_variables(values, stmt).into_iter().any(|leaf| self.varies(values, leaf));
            let mut params = stmt.params();
            if let Stmt::For(count) = stmt
                && ![count.start, count.step].iter().any(|&value| self.varies(values, value))
            {
                params.remove(0);
            }
            self.0.extend(params.iter().chain(stmt.results()).map(|&variable| (variable, varies)));
            stmt.regions().iter().for_each(|inner| self.follow(values, inner));
        }
    }

    /// Whether `value` is computed from a root.
    pub fn varies(&mut self, values: &Values, value: Value) -> bool {
        let mut pending = vec![value];
        while let Some(&top) = pending.last() {
            let operands = values[top].operands();
            let waiting = pending.len();
            if !self.0.contains_key(&top) {
                pending.extend(operands.iter().filter(|operand| !self.0.contains_key(operand)));
            }
            if pending.len() == waiting {
                let varies =
                    self.0.get(&top).copied().unwrap_or_else(|| operands.iter().any(|operand| self.0[operand]));
                self.0.insert(top, varies);
                pending.pop();
            }
        }
        self.0[&value]
    }
}

/// The values that `roots` are computed from, themselves included, operands first.
pub fn closure(values: &Values, roots: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let mut seen = FxHashSet::default();
    let mut pending: Vec<Value> = roots.into_iter().collect();
    while let Some(value) = pending.pop() {
        if seen.insert(value) {
            pending.extend(values[value].operands());
        }
    }
    let mut all: Vec<Value> = seen.into_iter().collect();
    all.sort_unstable();
    all
}

/// Every value that `region` needs, operands first.
pub fn used_values(values: &Values, region: &Region) -> Vec<Value> {
    let mut roots = Vec::new();
    region.walk_uses(&mut |value| roots.push(value));
    closure(values, roots)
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
    match stmt {
        Stmt::Op(_) => false,
        Stmt::Block(_) | Stmt::Loop(_) => Region::new(vec![stmt.clone()]).escapes(),
        _ => stmt.regions().iter().any(Region::escapes),
    }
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
