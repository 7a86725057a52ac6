//! Shorthands for building values and statements.

use super::Context;
use updraft_ir::{
    BinaryOp, Block, Buffer, BufferData, CompareOp, Effect, Element, For, Loc, Region, Scalar, Space, Stmt, Type,
    Value, ValueList,
};

impl Context<'_> {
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

    /// An `I32` constant.
    pub fn int(&mut self, n: impl Into<i64>) -> Value {
        self.number(Type::I32, n.into())
    }

    /// The zero of the type of `value`.
    pub fn zero_like(&mut self, value: Value) -> Value {
        let zero = Scalar::zero(self.ty(value));
        self.constant(zero)
    }

    /// The constant `true`.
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

    /// `a < b`.
    pub fn less(&mut self, a: Value, b: Value) -> Value {
        self.compare(CompareOp::Lt, a, b)
    }

    /// `a == 0`.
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
        self.define(variables, Region::yielding(loads, &fetched))
    }

    /// A statement that gives `variables` what `body` yields.
    pub fn define(&mut self, variables: &[Value], body: Region) -> Stmt {
        Stmt::Block(Block { label: self.function.new_label(), body, results: variables.into() })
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
        let count = For::sequential(index, [start, end, step], body);
        out.push(Stmt::For(For { params, inits: inits.into(), results: results.clone(), ..count }));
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

    /// Appends a parallel loop from zero to `end`, whose iterations must be independent.
    pub fn each_in_parallel(
        &mut self,
        out: &mut Vec<Stmt>,
        end: Value,
        loc: Option<Loc>,
        body: impl FnOnce(&mut Self, &mut Vec<Stmt>, Value),
    ) {
        let range = [self.int(0), end, self.int(1)];
        self.each(out, range, body);
        if let Some(Stmt::For(count)) = out.last_mut() {
            (count.parallel, count.loc) = (true, loc);
        }
    }

    /// Appends a parallel loop that copies the elements below `length`.
    pub fn copy_array(&mut self, out: &mut Vec<Stmt>, [from, to]: [Buffer; 2], length: Value, loc: Option<Loc>) {
        self.each_in_parallel(out, length, loc, |cx, out, index| {
            let element = cx.load(out, from, index);
            out.push(store(to, index, element));
        });
    }

    /// Appends the copying of `array` to scratch memory, and gives that.
    pub fn copy_of(&mut self, out: &mut Vec<Stmt>, array: Buffer, loc: Option<Loc>) -> Option<Buffer> {
        let data = self.function.buffers[array].clone();
        let copy = self.add_scratch(&data.name, data.element, data.length?);
        self.copy_array(out, [array, copy], data.length?, loc);
        Some(copy)
    }

    /// New variables of the types of `values`.
    pub fn vars_like(&mut self, values: &[Value]) -> ValueList {
        values.iter().map(|&value| self.var_like(value)).collect()
    }
}

/// A store of one element.
pub fn store(buffer: Buffer, index: Value, value: Value) -> Stmt {
    Stmt::op(Effect::Store(buffer), &[index, value], &[])
}

/// A barrier for the whole group.
pub fn barrier() -> Stmt {
    Stmt::op(Effect::Barrier, &[], &[])
}

/// How values of type `ty` are stored, once [widened](Context::widened).
pub fn element_for(ty: Type) -> Element {
    Element::of(if ty == Type::Bool { Type::I32 } else { ty })
}
