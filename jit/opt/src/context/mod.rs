//! The state of one compilation, and shorthands for building statements in it.

use crate::analysis::{Assumptions, Bounds, Guard, Poly, Polys, closure};
use crate::simplify::simplify_assuming;
use crate::{Arguments, Options};
use rustc_hash::FxHashSet;
use std::fmt::Display;
use updraft_ir::{
    BinaryOp, Block, Buffer, BufferData, CompareOp, Effect, Element, For, Function, Loc, Node, Region, Scalar, Space,
    Stmt, Substitution, Target, Type, Value, ValueList, Values,
};

/// A task on its way to becoming a program. It dereferences to the task's values.
pub(crate) struct Context<'a> {
    pub function: Function,
    pub target: &'a Target,
    pub options: &'a Options,
    pub arguments: &'a Arguments,
    pub assume: Assumptions<'a>,
    pub polys: Polys,
    /// What holds at the place that is being analysed.
    pub facts: Bounds,
    /// The steps left to the proof under way.
    pub fuel: u32,
    /// The variables of the host program, which kernels receive as parameters.
    pub host_variables: FxHashSet<Value>,
    /// The global buffers whose element 0 is not aligned to 16 bytes.
    pub unaligned: FxHashSet<Buffer>,
    pub notices: Vec<String>,
    pub explanation: Vec<String>,
}

impl std::ops::Deref for Context<'_> {
    type Target = Values;

    fn deref(&self) -> &Values {
        &self.function.values
    }
}

impl std::ops::DerefMut for Context<'_> {
    fn deref_mut(&mut self) -> &mut Values {
        &mut self.function.values
    }
}

impl Context<'_> {
    /// Lets `edit` change the function's body while it uses the rest of the context.
    pub fn edit_body<T>(&mut self, edit: impl FnOnce(&mut Self, &mut Region) -> T) -> T {
        let mut body = std::mem::take(&mut self.function.body);
        let result = edit(self, &mut body);
        self.function.body = body;
        result
    }

    /// Simplifies a region of the function, which may have free variables.
    pub fn simplify(&mut self, region: &mut Region) {
        std::mem::swap(&mut self.function.body, region);
        self.simplify_task();
        std::mem::swap(&mut self.function.body, region);
    }

    /// Simplifies the whole function. Uniform tests that nearly always hold become guards.
    pub fn simplify_task(&mut self) {
        let holds = &mut |values: &Values, test| self.assume.assume(values, Guard::Equal(test, Scalar::Bool(true)));
        simplify_assuming(&mut self.function, holds);
    }

    /// A copy of `region` with the first value of each pair replaced by the second.
    ///
    /// Its variables are numbered in the order of their definitions, which proofs and index forms go by.
    pub fn copy(&mut self, region: &Region, pairs: &[(Value, Value)]) -> Region {
        Substitution::of(pairs.iter().copied()).copy_region(&mut self.function, region)
    }

    /// Replaces values in what `region` uses.
    pub fn replace(&mut self, region: &mut Region, pairs: &[(Value, Value)]) {
        Substitution::of(pairs.iter().copied()).apply(self, region);
    }

    /// Whether the host can compute `value` when it launches a kernel.
    pub fn is_host(&self, value: Value) -> bool {
        let known = |&part: &Value| match self[part] {
            Node::Var(_) => self.host_variables.contains(&part),
            Node::Builtin(_) => false,
            _ => true,
        };
        self.is_uniform(value) || closure(self, [value]).iter().all(known)
    }

    /// Adds device memory that only the program's kernels see.
    pub fn add_scratch(&mut self, name: &str, element: Element, length: Value) -> Buffer {
        self.function.buffers.push(BufferData::new(name, Space::Global, element, Some(length)))
    }

    /// Adds a local or private array for values of type `ty`. A `Bool` is kept as an `I32`; see [`Context::widened`].
    pub fn add_array(&mut self, name: &str, space: Space, ty: Type, length: u32) -> Buffer {
        self.function.add_array(name, space, element_for(ty), length)
    }

    /// `value` in a form that can be stored.
    pub fn widened(&mut self, value: Value) -> Value {
        if self.ty(value) == Type::Bool { self.convert(Type::I32, value) } else { value }
    }

    /// Undoes [`Context::widened`] for a value that was of type `ty`.
    pub fn narrowed(&mut self, stored: Value, ty: Type) -> Value {
        if ty == Type::Bool { self.compare_imm(CompareOp::Ne, stored, 0) } else { stored }
    }

    /// The bits of `value`, as an integer.
    pub fn bits(&mut self, value: Value) -> Value {
        let (ty, value) = (self.ty(value).bits_type(), self.widened(value));
        self.bitcast(ty, value)
    }

    pub fn is_global(&self, buffer: Buffer) -> bool {
        self.function.buffers[buffer].space == Space::Global
    }

    /// The user's line for `loc`, as a stack trace shows it.
    pub fn place(&self, loc: Option<Loc>) -> String {
        let frame = self.function.source.users_frame(loc);
        frame.map_or_else(|| self.function.name.clone(), ToString::to_string)
    }

    /// Adds a line to the report of `-Dupdraft.explain`.
    pub fn explain(&mut self, loc: Option<Loc>, text: impl Display) {
        let line = format!("{}: {text}", self.place(loc));
        if !self.explanation.contains(&line) {
            self.explanation.push(line);
        }
    }

    /// Tells the user that a loop marked `@Parallel` is not run in parallel.
    pub fn notice_in_order(&mut self, loc: Option<Loc>, reason: impl Display) {
        let text = format!("the @Parallel loop runs in order, because {reason}");
        let line = format!("{}: {text}", self.place(loc));
        if !self.notices.contains(&line) {
            self.notices.push(line);
        }
        self.explain(loc, text);
    }

    /// What a uniform integer is now. Only speed may depend on the answer.
    pub fn peek(&mut self, value: Value) -> Option<i64> {
        self.assume.peek_int(&self.function.values, value)
    }

    /// What a uniform `Bool` is now, and so whenever the program runs.
    pub fn pin(&mut self, test: Value) -> Option<bool> {
        self.assume.pin(&self.function.values, test).map(|known| known.is_true())
    }

    /// Whether an integer is uniform and lies between `low` and `high` whenever the program runs.
    pub fn within(&mut self, value: Value, low: i64, high: i64) -> bool {
        self.assume.within(&self.function.values, value, low, high)
    }

    /// [`Context::within`] for an integer that may also follow the counters of the host's loops.
    pub fn host_within(&mut self, value: Value, low: i64, high: i64) -> bool {
        if self.is_uniform(value) {
            return self.within(value, low, high);
        }
        self.is_host(value) && self.prove_between(value, &Poly::constant(low), &Poly::constant(high))
    }

    pub fn int(&mut self, n: impl Into<i64>) -> Value {
        self.number(Type::I32, n.into())
    }

    pub fn zero_like(&mut self, value: Value) -> Value {
        let zero = Scalar::zero(self.ty(value));
        self.constant(zero)
    }

    pub fn always(&mut self) -> Value {
        self.constant(true)
    }

    /// `offset` plus the sum of each value times its factor, as an `I32`.
    pub fn linear(&mut self, terms: &[(Value, u32)], offset: u32) -> Value {
        let offset = self.int(offset);
        terms.iter().fold(offset, |sum, &(value, factor)| {
            let term = self.binary_imm(BinaryOp::Mul, value, factor.into());
            self.add(sum, term)
        })
    }

    /// The unsigned quotient and remainder.
    pub fn div_rem(&mut self, value: Value, divisor: u32) -> (Value, Value) {
        let divisor = i64::from(divisor);
        (self.binary_imm(BinaryOp::UDiv, value, divisor), self.binary_imm(BinaryOp::URem, value, divisor))
    }

    /// `count / size`, rounded up, for a `count` that is not negative.
    pub fn div_ceil(&mut self, count: Value, size: u32) -> Value {
        let padded = self.linear(&[(count, 1)], size - 1);
        self.div_rem(padded, size).0
    }

    /// The number of trips from `start` to `end` by ones, which is never negative.
    pub fn span(&mut self, start: Value, end: Value) -> Value {
        let end = self.binary(BinaryOp::Max, start, end);
        self.sub(end, start)
    }

    pub fn less(&mut self, a: Value, b: Value) -> Value {
        self.compare(CompareOp::Lt, a, b)
    }

    pub fn is_zero(&mut self, a: Value) -> Value {
        self.compare_imm(CompareOp::Eq, a, 0)
    }

    /// Appends a load, and gives its result.
    pub fn load(&mut self, out: &mut Vec<Stmt>, buffer: Buffer, index: Value) -> Value {
        self.load_many(out, buffer, index, 1)[0]
    }

    /// Appends a load of `count` aligned elements, and gives its results.
    pub fn load_many(&mut self, out: &mut Vec<Stmt>, buffer: Buffer, index: Value, count: u32) -> ValueList {
        let ty = self.function.buffers[buffer].element.ty();
        let results: ValueList = (0..count).map(|_| self.var(ty)).collect();
        out.push(Stmt::op(Effect::Load(buffer), &[index], &results));
        results
    }

    /// A statement that gives each of `variables` the element at `index` of a buffer, where it lies [widened](Context::widened).
    pub fn fetch(&mut self, buffers: impl IntoIterator<Item = Buffer>, index: Value, variables: &[Value]) -> Stmt {
        let mut loads = Vec::new();
        let fetched = buffers.into_iter().zip(variables).map(|(buffer, &variable)| {
            let stored = self.load(&mut loads, buffer, index);
            self.narrowed(stored, self.ty(variable))
        });
        let fetched: ValueList = fetched.collect();
        let label = self.function.new_label();
        Stmt::Block(Block { label, body: Region::yielding(loads, &fetched), results: variables.into() })
    }

    /// Appends `buffer[index] = buffer[index] op term`.
    pub fn update(&mut self, out: &mut Vec<Stmt>, buffer: Buffer, index: Value, op: BinaryOp, term: Value) {
        let old = self.load(out, buffer, index);
        out.push(store(buffer, index, self.binary(op, old, term)));
    }

    /// Appends a sequential loop over `[start, end, step]`, and gives its results.
    ///
    /// `body` gets the statements to append to, the counter and the carried values, and returns their next values.
    pub fn count(
        &mut self,
        out: &mut Vec<Stmt>,
        [start, end, step]: [Value; 3],
        inits: &[Value],
        body: impl FnOnce(&mut Self, &mut Vec<Stmt>, Value, &[Value]) -> ValueList,
    ) -> ValueList {
        let index = self.var_like(start);
        let params = self.vars_like(inits);
        let mut stmts = Vec::new();
        let next = body(self, &mut stmts, index, &params);
        let (body, results) = (Region::yielding(stmts, &next), self.vars_like(inits));
        let (inits, parallel, loc) = (inits.into(), false, None);
        out.push(Stmt::For(For {
            index,
            start,
            end,
            step,
            params,
            inits,
            body,
            results: results.clone(),
            parallel,
            loc,
        }));
        results
    }

    /// Appends the body of `count` for one value of its counter and of what it carries, and gives what it carries on.
    ///
    /// The first value of each pair in `more` is replaced too.
    pub fn trip(
        &mut self,
        out: &mut Vec<Stmt>,
        count: &For,
        index: Value,
        carried: &[Value],
        more: &[(Value, Value)],
    ) -> ValueList {
        let given = count.params.iter().copied().zip(carried.iter().copied());
        let pairs: Vec<_> = given.chain([(count.index, index)]).chain(more.iter().copied()).collect();
        let copy = self.copy(&count.body, &pairs);
        out.extend(copy.stmts);
        copy.end.args().into()
    }

    /// [`Context::count`] with nothing carried.
    pub fn each(
        &mut self,
        out: &mut Vec<Stmt>,
        range: [Value; 3],
        body: impl FnOnce(&mut Self, &mut Vec<Stmt>, Value),
    ) {
        self.count(out, range, &[], |cx, out, index, _| {
            body(cx, out, index);
            ValueList::new()
        });
    }

    pub fn vars_like(&mut self, values: &[Value]) -> ValueList {
        values.iter().map(|&value| self.var_like(value)).collect()
    }
}

/// A store of one element.
pub(crate) fn store(buffer: Buffer, index: Value, value: Value) -> Stmt {
    Stmt::op(Effect::Store(buffer), &[index, value], &[])
}

pub(crate) fn barrier() -> Stmt {
    Stmt::op(Effect::Barrier, &[], &[])
}

/// How values of type `ty` are stored, once [widened](Context::widened).
pub(crate) fn element_for(ty: Type) -> Element {
    Element::of(if ty == Type::Bool { Type::I32 } else { ty })
}
