//! On CPU drivers, makes whatever differs between threads depend on the thread's id through its operands.
//!
//! Intel's CPU driver can miss the place where the arms of a divergent branch meet again. If each arm brings a value
//! that is the same in all threads, it then gives a whole vector the first lane's choice. [`super::branches`] keeps such
//! branches out of our code, but the driver makes its own, by unswitching loops and threading jumps. So each uniform
//! value that flows into a varying one is mixed with a zero that seems to depend on the thread. No choice is then left
//! that only control flow shows to vary, and nothing that was uniform is lost.
//!
//! The driver also learns constants from branches: in an arm, the test is true. So a test of data is mixed too, if
//! anything else uses it or a part of it.

use super::divergence::{exit_targets, is_per_thread, local_ids, varying_values, yield_targets};
use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;
use updraft_ir::{
    BinaryOp, Buffer, Builtin, CompareOp, Effect, End, Function, Label, Node, Op, Region, Stmt, Target, Type, Value,
    ValueList, Values,
};

/// Odd and large, so that the driver knows no bit of a small id's product with it.
const SCATTER: i32 = 0x61c8_8647;

/// `hidden_ids` is the array that the kernel loads its thread's ids from, if it does.
pub fn expose_divergence(function: &mut Function, target: &Target, hidden_ids: Option<Buffer>) {
    if !target.quirks.misses_joins || function.group_size == Some([1; 3]) {
        return;
    }
    let mut ids = local_ids(&function.values);
    if let Some(table) = hidden_ids {
        ids.clear();
        function.body.walk_ops(|op| ids.extend(op.results.first().filter(|_| op.effect == Effect::Load(table))));
    }
    if ids.is_empty() {
        return;
    }
    let (originals, mut body) = ((0..function.values.count()).map(Value::new), std::mem::take(&mut function.body));
    let varying = varying_values(function, &body);
    let (telling, mixed, rebuilt) =
        (telling_tests(&function.values, &body, &varying), FxHashMap::default(), Vec::new());
    let mut mixer = Mixer { function, ids, varying, telling, zeros: 0, mixed, rebuilt };
    originals.for_each(|value| mixer.rebuild(value));
    mixer.region(&mut body, &[], &mut FxHashMap::default());
    function.body = body;
}

/// The tests that tell of a `Bool` with other uses. Those of ids alone are left out: they become the driver's loop bounds.
fn telling_tests(values: &Values, body: &Region, varying: &EntitySet<Value>) -> EntitySet<Value> {
    let (all, mut uses) = ((0..values.count()).map(Value::new), SecondaryMap::<Value, u32>::new());
    body.walk_uses(&mut |value| uses[value] += 1);
    all.clone().flat_map(|value| values[value].operands()).for_each(|operand| uses[operand] += 1);
    let (mut data, mut telling) = (EntitySet::new(), EntitySet::new());
    for value in all.filter(|&value| varying.contains(value)) {
        let operands = values[value].operands();
        if matches!(values[value], Node::Var(_)) || operands.iter().any(|&operand| data.contains(operand)) {
            data.insert(value);
            if values.ty(value) == Type::Bool && (uses[value] > 1 || operands.iter().any(|&it| telling.contains(it))) {
                telling.insert(value);
            }
        }
    }
    telling
}

/// Rewrites values with no folding, which could undo the lowering of arithmetic.
struct Mixer<'f> {
    function: &'f mut Function,
    ids: Vec<Value>,
    varying: EntitySet<Value>,
    telling: EntitySet<Value>,
    zeros: i32,
    mixed: FxHashMap<Value, Value>,
    /// What each of the original values has become.
    rebuilt: Vec<Value>,
}

impl Mixer<'_> {
    fn intern(&mut self, node: Node) -> Value {
        self.function.values.intern(node)
    }

    fn rebuild(&mut self, value: Value) {
        let rebuilt = match self.function.values[value] {
            _ if !self.varying.contains(value) => value,
            Node::Var(_) => value,
            Node::Select(test, a, b) => {
                let [a, b] = [a, b].map(|arm| self.varied(arm));
                self.intern(Node::Select(self.rebuilt[test.index()], a, b))
            }
            node => self.intern(node.map(|operand| self.rebuilt[operand.index()])),
        };
        self.rebuilt.push(rebuilt);
    }

    /// What an original value becomes where it flows into one that varies.
    fn varied(&mut self, value: Value) -> Value {
        if self.varying.contains(value) {
            return self.rebuilt[value.index()];
        } else if let Some(&known) = self.mixed.get(&value) {
            return known;
        }
        let mixed = self.mix(value);
        self.mixed.insert(value, mixed);
        mixed
    }

    fn mix(&mut self, value: Value) -> Value {
        let (zero, ty) = (self.hidden_zero(), self.function.values.ty(value));
        if ty == Type::Bool {
            let plain_zero = self.function.values.constant(0);
            let never = self.intern(Node::Compare(CompareOp::Ne, zero, plain_zero));
            self.intern(Node::Binary(BinaryOp::Xor, never, value))
        } else {
            let (values, bits_type) = (&mut self.function.values, ty.bits_type());
            let (bits, zero) = (values.bitcast(bits_type, value), values.convert(bits_type, zero));
            let mixed = values.intern(Node::Binary(BinaryOp::Xor, zero, bits));
            values.bitcast(ty, mixed)
        }
    }

    /// A new zero each time, or the driver would take it out of a choice's arms. No launch has 2^31 groups.
    fn hidden_zero(&mut self) -> Value {
        self.zeros += 1;
        let (values, factor) = (&mut self.function.values, SCATTER.wrapping_add(2 * self.zeros));
        let id = self.ids[1..].iter().fold(self.ids[0], |sum, &id| values.add(sum, id));
        let scattered = values.binary_imm(BinaryOp::Mul, id, factor.into());
        let groups = values.builtin(Builtin::GroupCount(2));
        let both = values.and(scattered, groups);
        values.binary_imm(BinaryOp::Shr, both, 31)
    }

    /// Rewrites values that are passed to `variables`.
    fn pass(&mut self, args: &mut [Value], variables: &[Value]) {
        for (arg, &variable) in args.iter_mut().zip(variables) {
            *arg = if self.varying.contains(variable) { self.varied(*arg) } else { *arg };
        }
    }

    fn region(&mut self, region: &mut Region, yields_to: &[Value], labels: &mut FxHashMap<Label, ValueList>) {
        for stmt in &mut region.stmts {
            self.operands(stmt);
            labels.extend(exit_targets(stmt));
            let targets = yield_targets(stmt);
            stmt.regions_mut().iter_mut().for_each(|inner| self.region(inner, &targets, labels));
        }
        match &mut region.end {
            End::Yield(args) => self.pass(args, yields_to),
            End::Exit(label, args) => self.pass(args, &labels[label]),
            End::Unreachable => {}
        }
    }

    fn operands(&mut self, stmt: &mut Stmt) {
        let plain = match stmt {
            // The driver makes one store of those in two arms, and gives a later load what was stored.
            Stmt::Op(op @ Op { effect: Effect::Store(_), .. })
                if self.varying.contains(op.args[0]) || is_per_thread(self.function, op) =>
            {
                op.args[1..].iter_mut().for_each(|stored| *stored = self.varied(*stored));
                1
            }
            Stmt::If(branch) if self.telling.contains(branch.test) => {
                branch.test = self.mix(self.rebuilt[branch.test.index()]);
                return;
            }
            Stmt::Loop(repeat) => return self.pass(&mut repeat.inits, &repeat.params),
            Stmt::For(count) => {
                self.pass(&mut count.inits, &count.params);
                [count.start, count.end, count.step].len()
            }
            _ => usize::MAX,
        };
        stmt.args_mut().into_iter().take(plain).for_each(|arg| *arg = self.rebuilt[arg.index()]);
    }
}
