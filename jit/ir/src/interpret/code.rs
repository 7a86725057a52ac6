//! Flattens a function into jumps over registers, so that a thread can stop at a barrier and go on later.

use crate::{
    Effect, End, For, Function, LANES, Label, Loc, Node, Op, Region, Stmt, SubgroupOp, Value, ValueList, WAVE_LANES,
};
use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashMap;

/// Values of the code are numbered densely, and name registers.
pub(super) type Register = Value;

/// A position in [`Code::targets`].
pub(super) type Target = usize;

#[derive(Debug)]
pub(super) enum Instruction {
    Compute(Register, Node),
    Effect(Box<Op>),
    /// Assigns the second list to the first, all at once.
    Assign(Box<[ValueList; 2]>),
    Jump(Target),
    JumpUnless(Register, Target),
    /// Starts a trip of the `Loop` that ends there.
    Repeat(Target),
    /// Starts a trip of a `For`, or jumps if `index` has reached `end`.
    Count {
        index: Register,
        end: Register,
        done: Target,
        loc: Option<Loc>,
    },
    Step {
        index: Register,
        step: Register,
    },
    /// Starts a parallel loop, or another trip of it.
    Fork,
    NextTrip,
    /// Ends all but this many of the parallel loops.
    Join(usize),
    Unreachable,
}

#[derive(Debug, Default)]
pub(super) struct Code {
    pub instructions: Vec<Instruction>,
    pub targets: Vec<usize>,
    /// The constants, parameters and builtins, which are set before a thread starts.
    pub leaves: Vec<(Register, Node)>,
    pub registers: usize,
    /// Whether the lanes of a subgroup must run in step.
    pub in_step: bool,
    /// How many of them do so together.
    pub lanes: usize,
}

impl Code {
    pub fn of(function: &Function) -> Code {
        let mut flattener = Flattener {
            function,
            code: Code::default(),
            registers: FxHashMap::default(),
            is_ready: SecondaryMap::new(),
            computed: Vec::new(),
            exits: FxHashMap::default(),
            parallel_depth: 0,
        };
        let end = flattener.new_target();
        flattener.region(&function.body, &[], end);
        flattener.place(end);
        let in_step = function.body.any_effect(|effect| matches!(effect, Effect::Subgroup(_)));
        let in_waves = function.body.any_effect(|effect| matches!(effect, Effect::Subgroup(SubgroupOp::Mfma(_))));
        let lanes = if in_waves { WAVE_LANES } else { LANES } as usize;
        Code { registers: flattener.registers.len(), in_step, lanes, ..flattener.code }
    }
}

struct Flattener<'a> {
    function: &'a Function,
    code: Code,
    registers: FxHashMap<Value, Register>,
    /// Whether each value has been computed on every path to here.
    is_ready: SecondaryMap<Value, bool>,
    computed: Vec<Value>,
    exits: FxHashMap<Label, (Target, &'a [Value], usize)>,
    parallel_depth: usize,
}

impl<'a> Flattener<'a> {
    fn emit(&mut self, instruction: Instruction) {
        self.code.instructions.push(instruction);
    }

    fn new_target(&mut self) -> Target {
        self.code.targets.push(0);
        self.code.targets.len() - 1
    }

    fn place(&mut self, target: Target) {
        self.code.targets[target] = self.code.instructions.len();
    }

    fn register(&mut self, value: Value) -> Register {
        let next = Register::new(self.registers.len());
        *self.registers.entry(value).or_insert(next)
    }

    fn compute(&mut self, value: Value) -> Register {
        let mut pending = vec![value];
        while let Some(&top) = pending.last() {
            let node = self.function.values[top];
            if let Some(operand) = node.operands().into_iter().find(|&operand| !self.is_ready[operand]) {
                pending.push(operand);
                continue;
            }
            pending.pop();
            if std::mem::replace(&mut self.is_ready[top], true) {
                continue;
            }
            let register = self.register(top);
            match node {
                Node::Var(_) => {}
                Node::Const(_) | Node::Param(..) | Node::Builtin(_) => self.code.leaves.push((register, node)),
                _ => {
                    self.computed.push(top);
                    self.emit(Instruction::Compute(register, node.map(|operand| self.registers[&operand])));
                }
            }
        }
        self.register(value)
    }

    fn compute_all(&mut self, values: &[Value]) -> ValueList {
        values.iter().map(|&value| self.compute(value)).collect()
    }

    fn assign(&mut self, vars: &[Value], args: &[Value]) {
        if !vars.is_empty() {
            let lists = [self.compute_all(vars), self.compute_all(args)];
            self.emit(Instruction::Assign(Box::new(lists)));
        }
    }

    fn region(&mut self, region: &'a Region, takes: &[Value], after: Target) {
        let outer = self.computed.len();
        region.stmts.iter().for_each(|stmt| self.stmt(stmt));
        let (target, takes, depth) = match region.end {
            End::Exit(label, _) => self.exits[&label],
            _ => (after, takes, self.parallel_depth),
        };
        if region.end == End::Unreachable {
            self.emit(Instruction::Unreachable);
        } else {
            self.assign(takes, region.end.args());
            self.code.instructions.extend((depth != self.parallel_depth).then_some(Instruction::Join(depth)));
            self.emit(Instruction::Jump(target));
        }
        self.computed.drain(outer..).for_each(|value| self.is_ready[value] = false);
    }

    fn stmt(&mut self, stmt: &'a Stmt) {
        let (args, after) = (self.compute_all(&stmt.args()), self.new_target());
        match stmt {
            Stmt::Op(op) => {
                let results = self.compute_all(&op.results);
                self.emit(Instruction::Effect(Box::new(Op { args, results, ..op.clone() })));
            }
            Stmt::If(branch) => {
                let otherwise = self.new_target();
                self.emit(Instruction::JumpUnless(args[0], otherwise));
                self.region(&branch.arms[0], &branch.results, after);
                self.place(otherwise);
                self.region(&branch.arms[1], &branch.results, after);
            }
            Stmt::Block(block) => {
                self.exits.insert(block.label, (after, &block.results, self.parallel_depth));
                self.region(&block.body, &block.results, after);
            }
            Stmt::Loop(repeat) => {
                let head = self.new_target();
                self.assign(&repeat.params, &repeat.inits);
                self.exits.insert(repeat.label, (head, &repeat.params, self.parallel_depth));
                self.place(head);
                self.emit(Instruction::Repeat(after));
                self.region(&repeat.body, &repeat.results, after);
            }
            Stmt::For(count) => self.counted(count, args[1], args[2]),
        }
        self.place(after);
    }

    fn counted(&mut self, count: &'a For, end: Register, step: Register) {
        let ([head, next, done], index) = ([(); 3].map(|()| self.new_target()), self.compute(count.index));
        self.assign(&[count.index], &[count.start]);
        self.assign(&count.params, &count.inits);
        self.code.instructions.extend(count.parallel.then_some(Instruction::Fork));
        self.parallel_depth += usize::from(count.parallel);
        self.place(head);
        self.emit(Instruction::Count { index, end, done, loc: count.loc });
        self.code.instructions.extend(count.parallel.then_some(Instruction::NextTrip));
        self.region(&count.body, &count.params, next);
        self.place(next);
        self.code.instructions.extend([Instruction::Step { index, step }, Instruction::Jump(head)]);
        self.place(done);
        self.parallel_depth -= usize::from(count.parallel);
        self.code.instructions.extend(count.parallel.then_some(Instruction::Join(self.parallel_depth)));
        self.assign(&count.results, &count.params);
    }
}
