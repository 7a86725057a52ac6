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

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;
use updraft_ir::{
    BinaryOp, Buffer, Builtin, CompareOp, Effect, End, Function, LANES, Label, Node, Op, Region, Space, Stmt, Target,
    Type, Value, ValueList, Values,
};

/// Odd and large, so that the driver knows no bit of a small id's product with it.
const SCATTER: i32 = 0x61c8_8647;

/// `hidden_ids` is the array that the kernel loads its thread's ids from, if it does.
pub fn expose(function: &mut Function, target: &Target, hidden_ids: Option<Buffer>) {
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
    let varying = Flows::of(function, &body).reach();
    let (telling, mixed, rebuilt) =
        (telling_tests(&function.values, &body, &varying), FxHashMap::default(), Vec::new());
    let mut mixer = Mixer { function, ids, varying, telling, zeros: 0, mixed, rebuilt };
    originals.for_each(|value| mixer.rebuild(value));
    mixer.region(&mut body, &[], &mut FxHashMap::default());
    function.body = body;
}

/// Whether some threads of a group may come to a barrier while others pass it by, as after an early `return`.
pub fn splits_at_barrier(function: &Function) -> bool {
    if !function.body.any_effect(|effect| *effect == Effect::Barrier) {
        return false;
    }
    let mut scratch = Function { body: Region::default(), ..function.clone() };
    let mut flows = Flows::of(&mut scratch, &function.body);
    let deciders = std::mem::take(&mut flows.barrier_paths);
    let varying = flows.reach();
    deciders.into_iter().any(|paths| varying.contains(paths))
}

/// For each statement with regions, outer ones first, whether all threads of a group take the same way through it.
pub fn taken_alike(function: &Function, body: &Region) -> Vec<bool> {
    let mut scratch = Function { body: Region::default(), ..function.clone() };
    let mut flows = Flows::of(&mut scratch, body);
    // Other groups may change device memory between the loads of two lanes.
    if !function.is_alone {
        flows.sources.extend(reads_of_written(function, body, |space| *space == Space::Global));
    }
    let (ways, varying) = (std::mem::take(&mut flows.ways), flows.reach());
    ways.into_iter().map(|paths| !varying.contains(paths)).collect()
}

/// The uncounted loops of `body` that other threads may lead a thread into, or keep it in.
pub fn steered_by_others(function: &Function, body: &Region) -> Vec<Label> {
    fn find(region: &Region, is_steered: bool, ways: &mut impl Iterator<Item = bool>, found: &mut Vec<Label>) {
        for stmt in region.stmts.iter().filter(|stmt| !stmt.regions().is_empty()) {
            let is_steered = ways.next() == Some(true) || is_steered;
            found.extend(stmt.label().filter(|_| is_steered && matches!(stmt, Stmt::Loop(_))));
            stmt.regions().iter().for_each(|inner| find(inner, is_steered, ways, found));
        }
    }
    let mut scratch = Function { body: Region::default(), ..function.clone() };
    let (flows, mut shared) = (Flows::of(&mut scratch, body), reads_of_written(function, body, |_| true));
    body.walk_ops(|op| shared.extend(op.results.iter().filter(|_| !matches!(op.effect, Effect::Load(_)))));
    let (reached, mut found) = (flows.reach_from(shared), Vec::new());
    find(body, false, &mut flows.ways.iter().map(|&paths| reached.contains(paths)), &mut found);
    found
}

/// What `body` reads from the arrays that it also writes, in the spaces that pass `test`.
fn reads_of_written(function: &Function, body: &Region, test: fn(&Space) -> bool) -> Vec<Value> {
    let (mut written, mut read) = (Vec::new(), Vec::new());
    body.walk_ops(|op| written.extend(op.effect.writes().filter(|&it| test(&function.buffers[it].space))));
    let changes = |buffer| written.iter().any(|&other| function.may_alias(buffer, other));
    body.walk_ops(|op| read.extend(op.results.iter().filter(|_| op.effect.reads().is_some_and(changes))));
    read
}

/// Those of the thread's ids in its group that have been asked for.
pub fn local_ids(values: &Values) -> Vec<Value> {
    let all = (0..values.count()).map(Value::new);
    all.filter(|&value| matches!(values[value], Node::Builtin(Builtin::LocalId(_)))).collect()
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

/// The variables that take what a statement's regions yield.
fn yield_targets(stmt: &Stmt) -> ValueList {
    if let Stmt::For(count) = stmt { count.params.clone() } else { stmt.results().clone() }
}

/// The label of a statement, and the variables that take what is passed to it.
fn exit_targets(stmt: &Stmt) -> Option<(Label, ValueList)> {
    Some((stmt.label()?, if let Stmt::Loop(repeat) = stmt { repeat.params.clone() } else { stmt.results().clone() }))
}

/// Whether each thread has its own copy of what an operation touches, or gets its own result.
fn is_per_thread(function: &Function, op: &Op) -> bool {
    match op.effect {
        Effect::Load(buffer) | Effect::Store(buffer) => function.buffers[buffer].space == Space::Private,
        _ => true,
    }
}

/// Which values vary if another does.
struct Flows<'f> {
    function: &'f mut Function,
    users: SecondaryMap<Value, Vec<Value>>,
    /// The results that vary whatever their operands.
    sources: Vec<Value>,
    /// The variables of each label, and what the exits to it pass.
    labels: FxHashMap<Label, (ValueList, Vec<ValueList>)>,
    /// The way that a thread takes through each statement that holds a barrier.
    barrier_paths: Vec<Value>,
    /// The same for every statement with regions, outer ones first.
    ways: Vec<Value>,
}

impl<'f> Flows<'f> {
    fn of(function: &'f mut Function, body: &Region) -> Flows<'f> {
        let mut flows = Flows {
            function,
            users: SecondaryMap::new(),
            sources: Vec::new(),
            labels: FxHashMap::default(),
            barrier_paths: Vec::new(),
            ways: Vec::new(),
        };
        for value in (0..flows.function.values.count()).map(Value::new) {
            flows.link(&flows.function.values[value].operands(), &[value]);
        }
        let whole = flows.function.values.var(Type::Bool);
        flows.region(body, &[], whole);
        flows
    }

    fn link(&mut self, from: &[Value], to: &[Value]) {
        from.iter().for_each(|&from| self.users[from].extend(to));
    }

    fn pass(&mut self, args: &[Value], variables: &[Value]) {
        args.iter().zip(variables).for_each(|(&arg, &variable)| self.users[arg].push(variable));
    }

    /// `paths` stands for the way that a thread takes through the statement that owns the region.
    fn region(&mut self, region: &Region, yields_to: &[Value], paths: Value) {
        for stmt in &region.stmts {
            if let Stmt::Op(op) = stmt {
                self.barrier_paths.extend((op.effect == Effect::Barrier).then_some(paths));
                if op.effect.meets_lanes() && self.function.group_size == Some([LANES, 1, 1]) {
                    // All lanes get the same, unless they name different lanes to shuffle from.
                    self.link(&op.args[1..], &op.results);
                    continue;
                }
                self.link(&op.args, &op.results);
                if is_per_thread(self.function, op) {
                    self.sources.extend(&op.results);
                }
                continue;
            }
            let own_paths = self.control(stmt);
            if super::runs::holds(stmt, |effect| *effect == Effect::Barrier) {
                self.barrier_paths.extend([own_paths, paths]);
            }
            if stmt.regions().iter().any(|inner| inner.escapes_past(stmt.label())) {
                self.link(&[own_paths], &[paths]);
            }
        }
        match &region.end {
            End::Yield(args) => self.pass(args, yields_to),
            End::Exit(label, args) => self.labels.get_mut(label).expect("it is open").1.push(args.clone()),
            End::Unreachable => {}
        }
    }

    /// Gives a variable that varies if threads take different ways through `stmt`.
    fn control(&mut self, stmt: &Stmt) -> Value {
        let paths = self.function.values.var(Type::Bool);
        self.ways.push(paths);
        self.link(&[paths], stmt.results());
        match stmt {
            Stmt::If(branch) => self.link(&[branch.test], &[paths]),
            Stmt::Loop(repeat) => self.pass(&repeat.inits, &repeat.params),
            Stmt::For(count) => {
                self.link(&[count.start, count.step], &[count.index]);
                self.link(&[count.index, count.end], &[paths]);
                self.pass(&count.inits, &count.params);
                self.pass(&count.params, &count.results);
            }
            Stmt::Block(_) | Stmt::Op(_) => {}
        }
        self.labels.extend(exit_targets(stmt).map(|(label, variables)| (label, (variables, Vec::new()))));
        stmt.regions().iter().for_each(|inner| self.region(inner, &yield_targets(stmt), paths));
        let (variables, exits) = stmt.label().and_then(|label| self.labels.remove(&label)).unwrap_or_default();
        for args in &exits {
            self.pass(args, &variables);
            // The threads that are still in a loop agree on a variable unless they come round with different values.
            let disputed = variables.iter().zip(args.iter().zip(&exits[0])).filter(|(_, (arg, first))| arg != first);
            self.users[paths].extend(disputed.map(|(&variable, _)| variable));
        }
        paths
    }

    /// The values that vary.
    fn reach(&self) -> EntitySet<Value> {
        self.reach_from([&local_ids(&self.function.values)[..], &self.sources].concat())
    }

    fn reach_from(&self, mut pending: Vec<Value>) -> EntitySet<Value> {
        let mut varying = EntitySet::new();
        while let Some(value) = pending.pop() {
            if varying.insert(value) {
                pending.extend(&self.users[value]);
            }
        }
        varying
    }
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
