//! Makes a loop of the body of a recursive method.
//!
//! If all of its calls are tail calls, the body is that loop's. Otherwise it is cut into segments at its calls, and the
//! loop runs one segment on each trip. Values that pass from one segment to another live in private arrays, which the
//! depth of the recursion indexes.

use super::control::only_if;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::smallvec;
use std::collections::BTreeSet;
use std::mem;
use updraft_ir::{
    BinaryOp, Block, Buffer, CompareOp, Effect, Element, End, Function, Label, Loop, Node, Region, Space, Stmt,
    Substitution, Type, Value, ValueList,
};

/// The body of a recursive method.
pub struct Body {
    pub region: Region,
    pub params: ValueList,
    /// The arguments of the outermost call.
    pub inits: ValueList,
    /// An exit to this label is a tail call, unless it is all of a block that stands for another call.
    pub again: Label,
    /// An exit to this label returns.
    pub done: Label,
    /// The number of activations below the current one.
    pub depth: Value,
    /// The variables from this one on belong to an activation.
    pub scope: Value,
}

/// The statement that runs `body` and defines `results`. The blocks with labels in `calls` stand for recursive calls.
pub fn build(function: &mut Function, body: Body, calls: &FxHashSet<Label>, results: ValueList, limit: u32) -> Stmt {
    let done = body.done;
    let stmts = if body.region.any(&mut |stmt| is_call(stmt, calls)) {
        Machine::new(function, &body, calls, &results, limit).run(body)
    } else {
        vec![endless(body.again, body.params, body.inits, body.region)]
    };
    Stmt::Block(Block { label: done, body: Region { stmts, end: End::Unreachable }, results })
}

/// Visits `region` and every region inside it, inner ones first.
pub fn for_each_end(region: &mut Region, visit: &mut impl FnMut(&mut Region)) {
    region.stmts.iter_mut().flat_map(Stmt::regions_mut).for_each(|inner| for_each_end(inner, visit));
    visit(region);
}

fn endless(label: Label, params: ValueList, inits: ValueList, body: Region) -> Stmt {
    Stmt::Loop(Loop { label, params, inits, body, results: ValueList::new(), parallel: false, loc: None })
}

fn is_call(stmt: &Stmt, calls: &FxHashSet<Label>) -> bool {
    stmt.label().is_some_and(|label| calls.contains(&label))
}

struct Machine<'m> {
    function: &'m mut Function,
    calls: &'m FxHashSet<Label>,
    limit: u32,
    depth: Value,
    scope: Value,
    /// The label of the loop, whose parameters are the next segment and the depth.
    label: Label,
    segments: Vec<Region>,
    /// For each label that was cut away, the segment that it leads to and the variables that it defines.
    targets: FxHashMap<Label, (usize, ValueList)>,
    /// The array that holds each variable that passes between segments.
    slots: FxHashMap<Value, Buffer>,
    /// The segment that each activation returns to.
    continuations: Buffer,
    /// What the last activation to end returned.
    returned: Vec<Buffer>,
}

impl<'m> Machine<'m> {
    fn new(
        function: &'m mut Function,
        body: &Body,
        calls: &'m FxHashSet<Label>,
        results: &[Value],
        limit: u32,
    ) -> Self {
        let elements: Vec<_> = results.iter().map(|&result| Element::of(function.values.ty(result))).collect();
        Machine {
            calls,
            limit,
            depth: body.depth,
            scope: body.scope,
            label: function.new_label(),
            segments: vec![Region::default()],
            targets: [(body.again, (0, body.params.clone()))].into_iter().collect(),
            slots: FxHashMap::default(),
            continuations: function.add_array("call stack", Space::Private, Element::I32, limit),
            returned: elements.into_iter().map(|it| function.add_array("result", Space::Private, it, 1)).collect(),
            function,
        }
    }

    fn run(mut self, body: Body) -> Vec<Stmt> {
        self.segments[0] = self.cut(body.region, None);
        let mut segments = mem::take(&mut self.segments);
        for segment in &mut segments {
            for_each_end(segment, &mut |region| self.reroute(region, body.done));
            self.reload(segment);
        }
        segments.iter_mut().for_each(|segment| for_each_end(segment, &mut |region| self.spill(region)));
        let (next, zero) = (self.function.values.var(Type::I32), self.function.values.constant(0));
        let mut choice = segments.pop().expect("there is a first segment");
        for (number, segment) in segments.into_iter().enumerate().rev() {
            let is_next = self.function.values.compare_imm(CompareOp::Eq, next, number as i64);
            choice.stmts.insert(0, only_if(is_next, segment));
        }
        let mut stmts = self.stores(&body.params, &body.inits, zero);
        stmts.push(endless(self.label, smallvec![next, self.depth], smallvec![zero, zero], choice));
        stmts
    }

    /// The part of `region` before its first call. The rest goes to new segments; `after` is where yielding leads.
    fn cut(&mut self, mut region: Region, after: Option<usize>) -> Region {
        let calls = self.calls;
        let Some(position) = region.stmts.iter().position(|stmt| stmt.any(&mut |stmt| is_call(stmt, calls))) else {
            if let (End::Yield(_), Some(after)) = (&region.end, after) {
                region.end = self.go_to(after, self.depth);
            }
            return region;
        };
        let mut rest = Region { stmts: region.stmts.split_off(position + 1), end: region.end };
        let (stmt, mut stmts) = (region.stmts.pop().expect("it was just found"), region.stmts);
        let next = self.segments.len();
        self.segments.push(Region::default());
        let tail = match stmt {
            Stmt::Block(call) if calls.contains(&call.label) => {
                let zero = self.function.values.constant(0);
                let loads = self.returned.iter().zip(&call.results);
                rest.stmts.splice(..0, loads.map(|(&cell, &result)| Stmt::op(Effect::Load(cell), &[zero], &[result])));
                self.push_activation(&call.body.end, next)
            }
            Stmt::Block(Block { label, body, results }) => {
                self.targets.insert(label, (next, results));
                self.cut(body, None)
            }
            Stmt::Loop(Loop { label, params, inits, body, .. }) => {
                // The evaluator's loops never yield, so nothing follows them.
                rest = body;
                self.targets.insert(label, (next, params));
                Region { stmts: Vec::new(), end: End::Exit(label, inits) }
            }
            Stmt::If(mut branch) => {
                branch.arms = branch.arms.map(|arm| self.cut(arm, Some(next)));
                Region { stmts: vec![Stmt::If(branch)], end: End::Unreachable }
            }
            Stmt::Op(_) | Stmt::For(_) => unreachable!("these hold no calls"),
        };
        self.segments[next] = self.cut(rest, after);
        stmts.extend(tail.stmts);
        Region { stmts, end: tail.end }
    }

    fn push_activation(&mut self, call: &End, continuation: usize) -> Region {
        let End::Exit(again, arguments) = call else { unreachable!("a call is an exit") };
        let deeper = self.function.values.binary_imm(BinaryOp::Add, self.depth, 1);
        let continuation = self.function.values.constant(continuation as i32);
        let mut stmts = self.stores(&self.targets[again].1.clone(), arguments, deeper);
        stmts.push(Stmt::op(Effect::Store(self.continuations), &[deeper, continuation], &[]));
        Region { stmts, end: self.go_to(0, deeper) }
    }

    fn go_to(&mut self, segment: usize, depth: Value) -> End {
        End::Exit(self.label, smallvec![self.function.values.constant(segment as i32), depth])
    }

    /// Makes a trip of the loop out of a return, or out of an exit to a label that was cut away.
    fn reroute(&mut self, region: &mut Region, done: Label) {
        let End::Exit(label, args) = region.end.clone() else { return };
        if let Some((segment, variables)) = self.targets.get(&label).cloned() {
            region.stmts.extend(self.stores(&variables, &args, self.depth));
            region.end = self.go_to(segment, self.depth);
        } else if label == done {
            let values = &mut self.function.values;
            let (zero, continuation) = (values.constant(0), values.var(Type::I32));
            let is_outermost = values.compare(CompareOp::Eq, self.depth, zero);
            region.stmts.push(only_if(is_outermost, Region { stmts: Vec::new(), end: End::Exit(done, args.clone()) }));
            let stores = self.returned.iter().zip(args);
            region.stmts.extend(stores.map(|(&cell, value)| Stmt::op(Effect::Store(cell), &[zero, value], &[])));
            region.stmts.push(Stmt::op(Effect::Load(self.continuations), &[self.depth], &[continuation]));
            let shallower = values.binary_imm(BinaryOp::Sub, self.depth, 1);
            region.end = End::Exit(self.label, smallvec![continuation, shallower]);
        }
    }

    fn slot(&mut self, variable: Value) -> Buffer {
        let element = Element::of(self.function.values.ty(variable));
        let add = || self.function.add_array("call stack", Space::Private, element, self.limit);
        *self.slots.entry(variable).or_insert_with(add)
    }

    fn stores(&mut self, variables: &[Value], values: &[Value], depth: Value) -> Vec<Stmt> {
        let pairs = variables.iter().zip(values);
        pairs.map(|(&variable, &value)| Stmt::op(Effect::Store(self.slot(variable)), &[depth, value], &[])).collect()
    }

    /// Starts `segment` with loads of the variables that it takes from other segments.
    fn reload(&mut self, segment: &mut Region) {
        let (mut seen, mut pending) = (FxHashSet::default(), Vec::new());
        segment.walk(&mut |stmt| seen.extend(stmt.params().into_iter().chain(stmt.results().iter().copied())));
        segment.walk_uses(&mut |value| pending.push(value));
        seen.insert(self.depth);
        let mut free = BTreeSet::new();
        while let Some(value) = pending.pop() {
            let values = &self.function.values;
            if values.newest_var(value).is_some_and(|variable| variable >= self.scope) && seen.insert(value) {
                free.extend(matches!(values[value], Node::Var(_)).then_some(value));
                pending.extend(values[value].operands());
            }
        }
        let pairs: Vec<_> = free.into_iter().map(|old| (old, self.function.values.var_like(old))).collect();
        Substitution::of(pairs.iter().copied()).apply(&mut self.function.values, segment);
        let loads = pairs.into_iter().map(|(old, new)| Stmt::op(Effect::Load(self.slot(old)), &[self.depth], &[new]));
        segment.stmts.splice(..0, loads);
    }

    /// Stores each variable that another segment reloads, where it is defined.
    fn spill(&mut self, region: &mut Region) {
        for stmt in mem::take(&mut region.stmts) {
            let spilled: ValueList = stmt.results().iter().copied().filter(|it| self.slots.contains_key(it)).collect();
            region.stmts.push(stmt);
            region.stmts.extend(self.stores(&spilled, &spilled, self.depth));
        }
    }
}
