//! Finds which values and which branches differ between the threads of a group (divergence analysis).

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;
use updraft_ir::{
    Builtin, Effect, End, Function, LANES, Label, Node, Op, Region, Space, Stmt, Type, Value, ValueList, Values,
};

/// The values of `body` that may differ between threads.
pub fn varying_values(function: &mut Function, body: &Region) -> EntitySet<Value> {
    Flows::of(function, body).reach()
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

/// The variables that take what a statement's regions yield.
pub fn yield_targets(stmt: &Stmt) -> ValueList {
    if let Stmt::For(count) = stmt { count.params.clone() } else { stmt.results().clone() }
}

/// The label of a statement, and the variables that take what is passed to it.
pub fn exit_targets(stmt: &Stmt) -> Option<(Label, ValueList)> {
    Some((stmt.label()?, if let Stmt::Loop(repeat) = stmt { repeat.params.clone() } else { stmt.results().clone() }))
}

/// Whether each thread has its own copy of what an operation touches, or gets its own result.
pub fn is_per_thread(function: &Function, op: &Op) -> bool {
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
