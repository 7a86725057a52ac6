//! Checks that a function is well formed. Passes may assume all of this, and must keep it:
//!
//! - Every operation, pure or not, has operands and results of the right number and types.
//! - A variable is defined once, and is used only where it is visible. A parameter has its declared type.
//! - A label is defined once. An exit names an enclosing statement, and passes what that statement takes.
//! - A region yields what its statement takes, and the function's body yields nothing.
//! - A counted loop's bounds have its counter's type. A constant step is positive, and a parallel loop's step is 1.
//! - An access is to a power of two of elements, and to at most 16 bytes.
//! - Atomics are on 32- and 64-bit elements of global or local buffers. Constant buffers are never written. A copy is
//!   from a global to a local buffer of the same element.
//! - A length is a uniform `I32`. Only a global buffer may lack one, or have one that is not constant.
//! - Sites and source lines are in the function's source map.

use crate::{
    AtomicOp, BinaryOp, Buffer, BufferData, CompareOp, Effect, End, Failure, For, Function, Label, Node, Op, Region,
    Space, Stmt, SubgroupOp, Type, UnaryOp, Value, Values,
};
use cranelift_entity::SecondaryMap;

/// A broken invariant, which is always a fault in the compiler.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{problem}, at {place}")]
pub struct VerifyError {
    /// What is wrong.
    pub problem: String,
    /// Where: the kind and position of each enclosing statement, outermost first.
    pub place: String,
}

/// Checks the invariants that the module's header lists.
pub fn verify(function: &Function) -> Result<(), VerifyError> {
    let mut verifier = Verifier {
        function,
        defined: SecondaryMap::new(),
        latest: SecondaryMap::new(),
        visible: vec![true],
        used_labels: SecondaryMap::new(),
        targets: Vec::new(),
        path: vec![],
    };
    let buffers = function.buffers.values().try_for_each(|data| verifier.buffer(data));
    buffers.and_then(|()| verifier.region(&function.body, &[], &[])).map_err(|problem| {
        let steps = verifier.path.iter().map(|&(position, stmt)| match stmt {
            Stmt::Op(op) => format!(" > #{position} {:?}", op.effect),
            Stmt::If(_) => format!(" > #{position} if"),
            Stmt::Block(_) => format!(" > #{position} block"),
            Stmt::Loop(_) => format!(" > #{position} loop"),
            Stmt::For(_) => format!(" > #{position} for"),
        });
        VerifyError { problem, place: function.name.clone() + &steps.collect::<String>() }
    })
}

impl Values {
    /// Whether the operation of `node` applies to the types of its operands.
    pub fn is_well_typed(&self, node: Node) -> bool {
        use BinaryOp::*;
        match node {
            Node::Const(_) | Node::Var(_) | Node::Builtin(_) => true,
            Node::Param(_, ty) => ty != Type::Bool,
            Node::Unary(op, a) => match op {
                UnaryOp::Not => self.ty(a) == Type::Bool,
                UnaryOp::Neg | UnaryOp::Abs => self.ty(a) != Type::Bool,
                UnaryOp::Sqrt | UnaryOp::Floor | UnaryOp::Ceil | UnaryOp::Rint => self.ty(a).is_float(),
                UnaryOp::PopCount | UnaryOp::LeadingZeros => self.ty(a).is_int(),
                UnaryOp::HalfToFloat => self.ty(a) == Type::I32,
                _ => self.ty(a) == Type::F32,
            },
            Node::Binary(Shl | Shr | UShr, a, count) => self.ty(a).is_int() && self.ty(count) == Type::I32,
            Node::Binary(_, a, b) | Node::Compare(_, a, b) if self.ty(a) != self.ty(b) => false,
            Node::Binary(ByteDot, a, _) => self.ty(a) == Type::I32,
            Node::Binary(And | Or | Xor, a, _) => !self.ty(a).is_float(),
            Node::Binary(Add | Sub | Mul | Div | Min | Max, a, _) => self.ty(a) != Type::Bool,
            Node::Binary(_, a, _) | Node::Compare(CompareOp::ULt | CompareOp::ULe, a, _) => self.ty(a).is_int(),
            Node::Compare(_, a, _) => self.ty(a) != Type::Bool,
            Node::Select(test, a, b) => self.ty(test) == Type::Bool && self.ty(a) == self.ty(b),
            Node::Fma(a, b, c) => self.ty(a).is_float() && self.ty(a) == self.ty(b) && self.ty(a) == self.ty(c),
            Node::Convert(to, _) => to != Type::Bool,
            Node::Call(..) => false,
            Node::Bitcast(to, a) => to != Type::Bool && to.bits() == self.ty(a).bits(),
        }
    }
}

type Checked = Result<(), String>;

macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($message)*));
        }
    };
}

struct Verifier<'a> {
    function: &'a Function,
    defined: SecondaryMap<Value, bool>,
    /// For each checked value, the last definition that it depends on. While that is visible, so are the others.
    latest: SecondaryMap<Value, Option<usize>>,
    /// Whether each definition is still in scope. The first stands for "no variable".
    visible: Vec<bool>,
    used_labels: SecondaryMap<Label, bool>,
    targets: Vec<(Label, &'a [Value])>,
    path: Vec<(usize, &'a Stmt)>,
}

impl<'a> Verifier<'a> {
    fn types(&self, values: &[Value]) -> Vec<Type> {
        values.iter().map(|&value| self.function.values.ty(value)).collect()
    }

    fn expect(&self, what: &str, values: &[Value], wanted: &[Type]) -> Checked {
        require!(self.types(values) == wanted, "{what} are {:?}, not {wanted:?}", self.types(values));
        Ok(())
    }

    fn buffer(&mut self, data: &BufferData) -> Checked {
        let (values, name) = (&self.function.values, &data.name);
        if let Some(length) = data.length {
            self.used(length)?;
            require!(values.is_uniform(length) && values.ty(length) == Type::I32, "{name:?} has no uniform I32 length");
        }
        let length = data.length.and_then(|length| values.as_int(length)).filter(|&length| length >= 0);
        require!(data.space == Space::Global || length.is_some(), "{name:?} needs a constant length");
        if let (Space::Constant(bytes), Some(length)) = (&data.space, length) {
            require!(bytes.len() as i64 == length * i64::from(data.element.bytes()), "{name:?} has the wrong size");
        }
        Ok(())
    }

    fn define(&mut self, var: Value) -> Checked {
        require!(matches!(self.function.values[var], Node::Var(_)), "{var} is defined, but is no variable");
        require!(!std::mem::replace(&mut self.defined[var], true), "{var} is defined twice");
        self.latest[var] = Some(self.visible.len());
        self.visible.push(true);
        Ok(())
    }

    fn used(&mut self, value: Value) -> Checked {
        let values = &self.function.values;
        let mut pending = vec![value];
        while let Some(&top) = pending.last() {
            let node = values[top];
            if let Some(definition) = self.latest[top] {
                require!(self.visible[definition], "{top} = {node:?} is used outside the scope of a variable");
                pending.pop();
                continue;
            }
            let operands = node.operands();
            let unchecked = |&&operand: &&Value| !self.latest[operand].is_some_and(|at| self.visible[at]);
            if let Some(&operand) = operands.iter().find(unchecked) {
                pending.push(operand);
                continue;
            }
            require!(!matches!(node, Node::Var(_)), "{top} is used before it is defined");
            require!(values.is_well_typed(node), "{node:?} does not apply to {:?}", self.types(&operands));
            if let Node::Param(index, ty) = node {
                require!(self.function.params.get(index as usize) == Some(&ty), "{node:?} is not a parameter");
            }
            self.latest[top] = Some(operands.iter().filter_map(|&operand| self.latest[operand]).max().unwrap_or(0));
        }
        Ok(())
    }

    fn region(&mut self, region: &'a Region, params: &[Value], takes: &[Value]) -> Checked {
        let first = self.visible.len();
        params.iter().try_for_each(|&param| self.define(param))?;
        for (position, stmt) in region.stmts.iter().enumerate() {
            self.path.push((position, stmt));
            self.stmt(stmt)?;
            self.path.pop();
        }
        region.end.args().iter().try_for_each(|&arg| self.used(arg))?;
        match &region.end {
            End::Yield(args) => self.expect("the yielded values", args, &self.types(takes))?,
            End::Exit(label, args) => {
                let target = self.targets.iter().find(|target| target.0 == *label);
                let (_, takes) = target.ok_or_else(|| format!("{label} does not enclose the exit to it"))?;
                self.expect("the exit's values", args, &self.types(takes))?;
            }
            End::Unreachable => {}
        }
        self.visible[first..].fill(false);
        Ok(())
    }

    fn stmt(&mut self, stmt: &'a Stmt) -> Checked {
        stmt.args().into_iter().try_for_each(|arg| self.used(arg))?;
        let enclosing = self.targets.len();
        match stmt {
            Stmt::Op(op) => self.op(op)?,
            Stmt::If(branch) => self.expect("the test's types", &[branch.test], &[Type::Bool])?,
            Stmt::Block(block) => self.targets.push((block.label, &block.results)),
            Stmt::Loop(repeat) => {
                self.expect("the first carried values", &repeat.inits, &self.types(&repeat.params))?;
                self.targets.push((repeat.label, &repeat.params));
            }
            Stmt::For(count) => self.counted(count)?,
        }
        if let Some(label) = stmt.label() {
            require!(self.function.labels.is_valid(label), "{label} was never made");
            require!(!std::mem::replace(&mut self.used_labels[label], true), "{label} is defined twice");
        }
        stmt.regions().iter().try_for_each(|region| self.region(region, &stmt.params(), stmt.results()))?;
        self.targets.truncate(enclosing);
        stmt.results().iter().try_for_each(|&result| self.define(result))
    }

    fn counted(&self, count: &For) -> Checked {
        let values = &self.function.values;
        let (ty, step) = (values.ty(count.index), values.as_int(count.step));
        require!(ty.is_int(), "the counter is {ty:?}");
        self.expect("the start, end and step", &[count.start, count.end, count.step], &[ty; 3])?;
        require!(step.is_none_or(|step| step > 0), "the step is not positive");
        require!(!count.parallel || step == Some(1), "a parallel loop's step is not 1");
        self.expect("the first carried values", &count.inits, &self.types(&count.params))?;
        self.expect("the results", &count.results, &self.types(&count.params))
    }

    fn data(&self, buffer: Buffer) -> Result<&'a BufferData, String> {
        self.function.buffers.get(buffer).ok_or_else(|| format!("{buffer} does not exist"))
    }

    /// The types of `count` elements that are accessed at once.
    fn elements(&self, buffer: Buffer, count: usize) -> Result<Vec<Type>, String> {
        let element = self.data(buffer)?.element;
        require!(count.is_power_of_two() && count * element.bytes() as usize <= 16, "{count} elements are accessed");
        Ok(vec![element.ty(); count])
    }

    fn op(&self, op: &Op) -> Checked {
        let source = &self.function.source;
        require!(op.loc.is_none_or(|loc| source.locs.is_valid(loc)), "the source line does not exist");
        if let Some(buffer) = op.effect.writes() {
            require!(!matches!(self.data(buffer)?.space, Space::Constant(_)), "a constant buffer is written");
        }
        let indexed = |rest: Vec<Type>| [vec![Type::I32], rest].concat();
        let rest = op.args.get(1..).unwrap_or_default();
        let (args, results) = match op.effect {
            Effect::Load(buffer) => (vec![Type::I32], self.elements(buffer, op.results.len())?),
            Effect::Store(buffer) => (indexed(self.elements(buffer, rest.len())?), vec![]),
            Effect::Atomic(kind, buffer) => {
                let ty = self.atomic(kind, self.data(buffer)?).map(|()| self.function.buffers[buffer].element.ty())?;
                let operands = if kind == AtomicOp::CompareExchange { 2 } else { 1 };
                (indexed(vec![ty; operands]), vec![ty; op.results.len().min(1)])
            }
            Effect::Check(site) => {
                require!(source.sites.is_valid(site), "{site} does not exist");
                require!(rest.len() <= Failure::MAX_OPERANDS + 1, "a check has {} operands", rest.len());
                ([vec![Type::Bool], self.types(rest)].concat(), vec![])
            }
            Effect::Copy { to, from, count } => {
                self.elements(to, count.into())?;
                let (to, from) = (self.data(to)?, self.data(from)?);
                require!(to.space == Space::Local && from.space == Space::Global, "a copy is not global to local");
                require!(to.element == from.element, "a copy changes the element");
                (vec![Type::I32, Type::I32, Type::Bool], vec![])
            }
            Effect::Subgroup(SubgroupOp::Shuffle) => {
                let ty = self.types(&op.args).first().map_or(Type::I32, |&ty| ty.max(Type::I32));
                (vec![ty, Type::I32], vec![ty])
            }
            Effect::Subgroup(SubgroupOp::Fold(_)) => (vec![Type::I32], vec![Type::I32]),
            Effect::Subgroup(SubgroupOp::Ballot) => (vec![Type::Bool], vec![Type::I32]),
            Effect::Subgroup(SubgroupOp::Mma(input)) => {
                let sums = vec![input.accumulator(); 4];
                ([&[Type::I32; 6], &sums[..]].concat(), sums)
            }
            Effect::Subgroup(SubgroupOp::DoubleMma) => (vec![Type::F64; 7], vec![Type::F64; 4]),
            Effect::Subgroup(SubgroupOp::Mfma(input)) => {
                require!(input.bits() == 16 || input.accumulator() == Type::I32, "a wave multiplies 8-bit floats");
                let is_narrow =
                    |effect: &Effect| matches!(effect, Effect::Subgroup(kind) if !matches!(kind, SubgroupOp::Mfma(_)));
                require!(!self.function.body.any_effect(is_narrow), "a kernel works in both waves and subgroups");
                let sums = vec![input.accumulator(); 4];
                ([&[Type::I32; 4], &sums[..]].concat(), sums)
            }
            Effect::Subgroup(SubgroupOp::LoadMatrix { from, .. }) => {
                let (from, count) = (self.data(from)?, op.results.len());
                require!(
                    from.space == Space::Local && from.element.ty() == Type::I32,
                    "a matrix is not local integers"
                );
                require!(matches!(count, 1 | 2 | 4), "{count} matrices are loaded at once");
                (vec![Type::I32], vec![Type::I32; count])
            }
            Effect::Subgroup(SubgroupOp::StartProduct { from, input, transposed }) => {
                let (from, sums) = (self.data(from)?, vec![input.accumulator(); op.results.len()]);
                require!(
                    from.space == Space::Local && from.element.bytes() * 8 == input.bits(),
                    "strips are not local elements"
                );
                require!(input.bits() == 16 || transposed == [false; 2], "a strip of bytes is transposed");
                require!(matches!(sums.len(), 32 | 64 | 128), "a product has {} sums", sums.len());
                ([&[Type::I32; 2], &sums[..]].concat(), sums)
            }
            Effect::Subgroup(SubgroupOp::AwaitProducts(_)) => (self.types(&op.args), self.types(&op.args)),
            Effect::Barrier | Effect::Notice(_) | Effect::CommitCopies | Effect::AwaitCopies(_) => (vec![], vec![]),
            Effect::Threads(size) => (vec![Type::I32; usize::from(size == 0)], vec![Type::I32]),
            Effect::DescribeDevice => (vec![], vec![Type::I32; 3]),
            Effect::Print(_) | Effect::Launch(_) => (self.types(&op.args), vec![]),
        };
        self.expect("the operands", &op.args, &args)?;
        self.expect("the results", &op.results, &results)
    }

    fn atomic(&self, kind: AtomicOp, data: &BufferData) -> Checked {
        require!(matches!(data.space, Space::Global | Space::Local), "an atomic is on unshared memory");
        let applies = match kind {
            AtomicOp::Combine(BinaryOp::And | BinaryOp::Or | BinaryOp::Xor) => data.element.ty().is_int(),
            AtomicOp::Combine(op) => matches!(op, BinaryOp::Add | BinaryOp::Min | BinaryOp::Max),
            AtomicOp::Exchange | AtomicOp::CompareExchange => true,
        };
        // A schedule takes the updates of a `@Reduce` result apart, so those need no instruction.
        let is_reduction = data.reduce && matches!(kind, AtomicOp::Combine(_));
        require!(is_reduction || applies && data.element.bytes() >= 4, "{kind:?} does not apply to {:?}", data.element);
        Ok(())
    }
}
