//! Cuts a loop into runs of consecutive iterations, and keeps values for each in scratch memory.

use updraft_analysis::{Context, element_for, has_effect, store};
use updraft_ir::{BinaryOp, Buffer, CompareOp, Effect, For, Region, Stmt, Type, Value, ValueList};

/// The runs of a loop that counts by ones.
pub(super) struct Runs {
    start: Value,
    iterations: Value,
    length: u32,
    pub count: Value,
    /// A uniform number that `count` does not exceed.
    pub most: Value,
}

impl Runs {
    /// Runs of this `length`, unless the loop's iterations might not fit an `I32`.
    pub fn new(cx: &mut Context, count: &For, length: u32) -> Option<Runs> {
        let bound = cx.span_bound(count);
        cx.within(bound, 0, i64::from(i32::MAX) - i64::from(length)).then_some(())?;
        let (iterations, most) = (cx.span(count.start, count.end), cx.convert(Type::I32, bound));
        let [runs, most] = [iterations, most].map(|iterations| cx.div_ceil(iterations, length));
        Some(Runs { start: count.start, iterations, length, count: runs, most })
    }

    /// Room for something before each run, and after the last.
    pub fn most_and_one(&self, cx: &mut Context) -> Value {
        cx.binary_imm(BinaryOp::Add, self.most, 1)
    }

    /// Appends a loop over the counters of a run.
    pub fn through(
        &self,
        cx: &mut Context,
        out: &mut Vec<Stmt>,
        run: Value,
        inits: &[Value],
        body: impl FnOnce(&mut Context, &mut Vec<Stmt>, Value, &[Value]) -> ValueList,
    ) -> ValueList {
        let offset = cx.linear(&[(run, self.length)], 0);
        let (left, first) = (cx.sub(self.iterations, offset), cx.add(self.start, offset));
        let length = if self.length == 1 { cx.int(1) } else { cx.binary_imm(BinaryOp::Min, left, self.length.into()) };
        let range = [cx.int(0), length, cx.int(1)];
        cx.count(out, range, inits, |cx, out, within, so_far| {
            let index = cx.add(first, within);
            body(cx, out, index, so_far)
        })
    }
}

/// Rows of values in scratch memory, with an array for each column.
pub(super) struct Table {
    pub columns: Vec<Buffer>,
    /// A value of each column's type.
    like: ValueList,
}

impl Table {
    pub fn new(cx: &mut Context, name: &str, like: &[Value], rows: Value) -> Table {
        let columns = like.iter().map(|&value| cx.add_scratch(name, element_for(cx.ty(value)), rows)).collect();
        Table { columns, like: like.into() }
    }

    /// Appends stores to the first columns of a row.
    pub fn put(&self, cx: &mut Context, out: &mut Vec<Stmt>, row: Value, values: &[Value]) {
        out.extend(self.columns.iter().zip(values).map(|(&column, &value)| store(column, row, cx.widened(value))));
    }

    /// Appends the loads of a row, and gives its values.
    pub fn get(&self, cx: &mut Context, out: &mut Vec<Stmt>, row: Value) -> ValueList {
        let variables = cx.vars_like(&self.like);
        out.push(self.fetch(cx, row, &variables));
        variables
    }

    /// A statement that gives `variables` the values of a row.
    pub fn fetch(&self, cx: &mut Context, row: Value, variables: &[Value]) -> Stmt {
        cx.fetch(self.columns.iter().copied(), row, variables)
    }
}

/// The `Bool` that says that two states differ in any bit.
pub(super) fn differ(cx: &mut Context, these: &[Value], those: &[Value]) -> Value {
    let none = cx.constant(false);
    these.iter().zip(those).fold(none, |any, (&a, &b)| {
        let [a, b] = [a, b].map(|value| cx.bits(value));
        let differs = cx.compare(CompareOp::Ne, a, b);
        cx.or(any, differs)
    })
}

/// Whether every way through `region` is done with loading from `buffer`, by any name, before it stores to it.
pub fn loads_come_first(cx: &Context, region: &Region, buffer: Buffer) -> bool {
    let loads = |stmt: &Stmt| has_effect(stmt, |own| own.reads().is_some_and(|it| cx.function.may_alias(it, buffer)));
    let stores = |stmt: &Stmt| has_effect(stmt, |own| *own == Effect::Store(buffer));
    let Some(place) = region.stmts.iter().position(stores) else { return true };
    let is_ordered = match &region.stmts[place] {
        Stmt::If(branch) => branch.arms.iter().all(|arm| loads_come_first(cx, arm, buffer)),
        first => !loads(first),
    };
    is_ordered && !region.stmts[place + 1..].iter().any(loads)
}
