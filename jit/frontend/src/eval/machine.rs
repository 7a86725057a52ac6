//! Makes a loop of the body of a recursive method.
//!
//! If all of its calls are tail calls, the body is that loop's. Otherwise it is cut into segments at its calls, and the
//! loop runs one segment on each trip. Values that pass from one segment to another live in private arrays, which the
//! depth of the recursion indexes.

use super::control::only_if;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeSet;
use std::mem;
use updraft_ir::{
    BinaryOp, Block, Buffer, CompareOp, Effect, Element, End, Function, Label, Loop, Node, Region, Space, Stmt,
    Substitution, Type, Value, ValueList,
};

/// The deepest stack whose depths fit in a link.
pub const MAX_DEPTH: u32 = 1 << DEPTH_BITS;

/// A link says where an activation returns to: its caller's depth in this many low bits, and above them a segment.
const DEPTH_BITS: i64 = 14;

/// The labels of the blocks that stand for recursive calls, each with the depth of the stack there. That is more than
/// the caller's own if another recursion is open in it.
pub type Calls = FxHashMap<Label, Value>;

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
    /// The depth of the outermost call.
    pub base: Value,
    /// The variables from this one on belong to an activation.
    pub scope: Value,
}

/// The statement that runs `body` and defines `results`.
pub fn build(function: &mut Function, body: Body, calls: &Calls, results: ValueList, limit: u32) -> Stmt {
    let done = body.done;
    let stmts = if needs_stack(&body, calls) {
        Machine::new(function, &body, calls, &results, limit).run(body)
    } else {
        let mut region = body.region;
        Substitution::of([(body.depth, body.base)]).apply(&mut function.values, &mut region);
        vec![endless(body.again, body.params, body.inits, region)]
    };
    Stmt::Block(Block { label: done, body: Region { stmts, end: End::Unreachable }, results })
}

/// Whether `body` has a call that is not a tail call.
pub fn needs_stack(body: &Body, calls: &Calls) -> bool {
    body.region.any(&mut |stmt| is_call(stmt, calls))
}

/// Visits `region` and every region inside it, inner ones first.
pub fn for_each_end(region: &mut Region, visit: &mut impl FnMut(&mut Region)) {
    region.stmts.iter_mut().flat_map(Stmt::regions_mut).for_each(|inner| for_each_end(inner, visit));
    visit(region);
}

fn endless(label: Label, params: ValueList, inits: ValueList, body: Region) -> Stmt {
    Stmt::Loop(Loop { label, params, inits, body, results: ValueList::new(), parallel: false, loc: None })
}

fn is_call(stmt: &Stmt, calls: &Calls) -> bool {
    stmt.label().is_some_and(|label| calls.contains_key(&label))
}

struct Machine<'m> {
    function: &'m mut Function,
    calls: &'m Calls,
    limit: u32,
    depth: Value,
    base: Value,
    scope: Value,
    /// The label of the loop, whose parameters are the next segment, the depth and `returned`.
    label: Label,
    segments: Vec<Region>,
    /// For each label that was cut away, the segment that it leads to and the variables that it defines.
    targets: FxHashMap<Label, (usize, ValueList)>,
    /// The array that holds each variable that passes between segments.
    slots: FxHashMap<Value, Buffer>,
    /// The link of each activation.
    links: Buffer,
    /// What the last activation to end returned.
    returned: ValueList,
}

impl<'m> Machine<'m> {
    fn new(function: &'m mut Function, body: &Body, calls: &'m Calls, results: &[Value], limit: u32) -> Self {
        Machine {
            calls,
            limit,
            depth: body.depth,
            base: body.base,
            scope: body.scope,
            label: function.new_label(),
            segments: vec![Region::default()],
            targets: [(body.again, (0, body.params.clone()))].into_iter().collect(),
            slots: FxHashMap::default(),
            links: function.add_array("call stack", Space::Private, Element::I32, limit),
            returned: results.iter().map(|&result| function.values.var_like(result)).collect(),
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
        let next = self.function.values.var(Type::I32);
        let mut choice = segments.pop().expect("there is a first segment");
        for (number, segment) in segments.into_iter().enumerate().rev() {
            let is_next = self.function.values.compare_imm(CompareOp::Eq, next, number as i64);
            choice.stmts.insert(0, only_if(is_next, segment));
        }
        let mut stmts = self.stores(&body.params, &body.inits, self.base);
        let params = [next, self.depth].into_iter().chain(self.returned.clone()).collect();
        stmts.push(endless(self.label, params, self.go_to(0, self.base).args().into(), choice));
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
            Stmt::Block(call) if calls.contains_key(&call.label) => {
                let (label, body) = (self.function.new_label(), Region::yielding(Vec::new(), &self.returned));
                rest.stmts.insert(0, Stmt::Block(Block { label, body, results: call.results }));
                self.push_activation(&call.body.end, calls[&call.label], next)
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

    fn push_activation(&mut self, call: &End, depth: Value, continuation: usize) -> Region {
        let End::Exit(again, arguments) = call else { unreachable!("a call is an exit") };
        let deeper = self.function.values.binary_imm(BinaryOp::Add, depth, 1);
        let link = self.function.values.binary_imm(BinaryOp::Or, self.depth, (continuation as i64) << DEPTH_BITS);
        let mut stmts = self.stores(&self.targets[again].1.clone(), arguments, deeper);
        stmts.push(Stmt::op(Effect::Store(self.links), &[deeper, link], &[]));
        Region { stmts, end: self.go_to(0, deeper) }
    }

    fn go_to(&mut self, segment: usize, depth: Value) -> End {
        let values = &mut self.function.values;
        let place = [values.constant(segment as i32), depth];
        End::Exit(
            self.label,
            place.into_iter().chain(self.returned.iter().map(|&it| values.number(values.ty(it), 0))).collect(),
        )
    }

    /// Makes a trip of the loop out of a return, or out of an exit to a label that was cut away.
    fn reroute(&mut self, region: &mut Region, done: Label) {
        let End::Exit(label, args) = region.end.clone() else { return };
        if let Some((segment, variables)) = self.targets.get(&label).cloned() {
            region.stmts.extend(self.stores(&variables, &args, self.depth));
            region.end = self.go_to(segment, self.depth);
        } else if label == done {
            let values = &mut self.function.values;
            let (is_outermost, link) = (values.compare(CompareOp::Eq, self.depth, self.base), values.var(Type::I32));
            region.stmts.push(only_if(is_outermost, Region { stmts: Vec::new(), end: End::Exit(done, args.clone()) }));
            region.stmts.push(Stmt::op(Effect::Load(self.links), &[self.depth], &[link]));
            let continuation = values.binary_imm(BinaryOp::UShr, link, DEPTH_BITS);
            let depth = values.binary_imm(BinaryOp::And, link, (MAX_DEPTH - 1).into());
            region.end = End::Exit(self.label, [continuation, depth].into_iter().chain(args).collect());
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
        seen.extend(self.returned.iter().chain([&self.depth]));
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
