//! Rewrites control flow around nests that depends on data, so that all of its state is in device memory.
//!
//! Variables become cells. An exit stores the number of its label in one more cell, and what it would have skipped runs
//! only while that cell is zero. All that is left to the host is to repeat a loop's kernels while it is the loop's.

use rustc_hash::FxHashMap;
use updraft_analysis::{Context, element_for, escapes, has_parallel_loop, store};
use updraft_ir::{Block, Buffer, CompareOp, End, For, If, Label, Loop, Region, Stmt, Type, Value, ValueList};

/// A loop with no exit, which must run again while `pending` holds its `number`. At other times a trip does nothing.
#[derive(Clone, Copy)]
pub(super) struct Repeated {
    pub pending: Buffer,
    pub number: Value,
}

/// Statements that do what `stmt` does, which no exit may leave. Their new loops are added to `repeated`.
pub(super) fn flatten(cx: &mut Context, stmt: Stmt, repeated: &mut FxHashMap<Label, Repeated>) -> Vec<Stmt> {
    let (zero, one) = (cx.int(0), cx.int(1));
    let pending = cx.add_scratch("pending", element_for(Type::I32), one);
    let mut out = vec![store(pending, zero, zero)];
    Flattener { pending, targets: FxHashMap::default(), repeated }.stmt(cx, stmt, &mut out);
    out
}

/// Statements that do what `count` does, with a loop that carries nothing. No exit may leave it.
pub(super) fn carry_in_memory(cx: &mut Context, mut count: For) -> Vec<Stmt> {
    let cells = Cells::like(cx, &count.params);
    let mut out = cells.put(cx, &std::mem::take(&mut count.inits));
    count.body.stmts.insert(0, cells.get(cx, &std::mem::take(&mut count.params)));
    if let End::Yield(next) = &mut count.body.end {
        count.body.stmts.extend(cells.put(cx, &std::mem::take(next)));
    }
    let results = cells.get(cx, &std::mem::take(&mut count.results));
    out.extend([Stmt::For(count), results]);
    out
}

/// Memory for a list of values.
#[derive(Clone, Default)]
struct Cells(Vec<Buffer>);

impl Cells {
    fn like(cx: &mut Context, values: &[Value]) -> Cells {
        let one = cx.int(1);
        Cells(values.iter().map(|&value| cx.add_scratch("variable", element_for(cx.ty(value)), one)).collect())
    }

    fn put(&self, cx: &mut Context, values: &[Value]) -> Vec<Stmt> {
        self.0.iter().zip(values).map(|(&cell, &value)| store(cell, cx.int(0), cx.widened(value))).collect()
    }

    fn get(&self, cx: &mut Context, variables: &[Value]) -> Stmt {
        let first = cx.int(0);
        cx.fetch(self.0.iter().copied(), first, variables)
    }
}

struct Flattener<'a> {
    pending: Buffer,
    /// The number of each label, and where an exit to it leaves its values.
    targets: FxHashMap<Label, (Value, Cells)>,
    repeated: &'a mut FxHashMap<Label, Repeated>,
}

impl Flattener<'_> {
    fn stmt(&mut self, cx: &mut Context, stmt: Stmt, out: &mut Vec<Stmt>) {
        let variables = stmt.results().clone();
        let results = Cells::like(cx, &variables);
        match stmt {
            _ if !has_parallel_loop(&stmt) => out.push(self.serial(cx, stmt, &results)),
            Stmt::If(If { test, arms, .. }) => {
                let arms = arms.map(|arm| Region::new(self.region(cx, arm, &results)));
                out.push(Stmt::If(If { test, arms, results: ValueList::new() }));
            }
            Stmt::Block(block) => {
                let number = self.add_target(cx, block.label, &results);
                out.extend(self.region(cx, block.body, &results));
                self.on_arrival(cx, number, Vec::new(), out);
            }
            Stmt::Loop(repeat) => self.repeat(cx, repeat, &results, out),
            Stmt::For(count) => {
                let repeat = as_loop(cx, count);
                self.repeat(cx, repeat, &results, out);
            }
            Stmt::Op(_) => unreachable!("an operation holds no loop"),
        }
        out.push(results.get(cx, &variables));
    }

    fn repeat(&mut self, cx: &mut Context, repeat: Loop, results: &Cells, out: &mut Vec<Stmt>) {
        let carried = Cells::like(cx, &repeat.params);
        let number = self.add_target(cx, repeat.label, &carried);
        out.extend(self.leave(cx, End::Exit(repeat.label, repeat.inits), results));
        let mut trip = vec![carried.get(cx, &repeat.params)];
        trip.extend(self.region(cx, repeat.body, results));
        let mut body = Region::default();
        self.on_arrival(cx, number, trip, &mut body.stmts);
        self.repeated.insert(repeat.label, Repeated { pending: self.pending, number });
        let (params, inits, results) = Default::default();
        out.push(Stmt::Loop(Loop { params, inits, body, results, parallel: false, ..repeat }));
    }

    fn region(&mut self, cx: &mut Context, region: Region, results: &Cells) -> Vec<Stmt> {
        let (mut out, mut stmts) = (Vec::new(), region.stmts.into_iter());
        while let Some(stmt) = stmts.next() {
            if !escapes(&stmt) {
                out.push(stmt);
                continue;
            }
            self.stmt(cx, stmt, &mut out);
            let rest = self.region(cx, Region { stmts: stmts.collect(), end: region.end }, results);
            let first = cx.int(0);
            let pending = cx.load(&mut out, self.pending, first);
            out.push(Stmt::when(cx.is_zero(pending), rest));
            return out;
        }
        out.extend(self.leave(cx, region.end, results));
        out
    }

    /// The stores that stand for the end of a region.
    fn leave(&self, cx: &mut Context, end: End, results: &Cells) -> Vec<Stmt> {
        match end {
            End::Yield(values) => results.put(cx, &values),
            End::Exit(label, values) => {
                let (number, cells) = &self.targets[&label];
                [cells.put(cx, &values), vec![store(self.pending, cx.int(0), *number)]].concat()
            }
            End::Unreachable => Vec::new(),
        }
    }

    /// A statement with no nest in it stays as it is, inside a block that takes its exits.
    fn serial(&self, cx: &mut Context, mut stmt: Stmt, results: &Cells) -> Stmt {
        let (label, fresh) = (cx.function.new_label(), cx.vars_like(stmt.results()));
        *stmt.results_mut() = fresh.clone();
        let mut body = Region::new([vec![stmt], results.put(cx, &fresh)].concat());
        body.walk_mut(&mut |inner| {
            for region in inner.regions_mut() {
                if matches!(&region.end, End::Exit(target, _) if self.targets.contains_key(target)) {
                    let end = std::mem::replace(&mut region.end, End::Exit(label, ValueList::new()));
                    region.stmts.extend(self.leave(cx, end, results));
                }
            }
        });
        Stmt::Block(Block { label, body, results: ValueList::new() })
    }

    fn add_target(&mut self, cx: &mut Context, label: Label, cells: &Cells) -> Value {
        let number = cx.int(self.targets.len() as u32 + 1);
        self.targets.insert(label, (number, cells.clone()));
        number
    }

    /// If the exit under way is the one with this `number`, ends it and runs `stmts`.
    fn on_arrival(&self, cx: &mut Context, number: Value, mut stmts: Vec<Stmt>, out: &mut Vec<Stmt>) {
        let zero = cx.int(0);
        let pending = cx.load(out, self.pending, zero);
        stmts.insert(0, store(self.pending, zero, zero));
        out.push(Stmt::when(cx.compare(CompareOp::Eq, pending, number), stmts));
    }
}

fn as_loop(cx: &mut Context, count: For) -> Loop {
    let For { index, start, end, step, params, inits, mut body, results, loc, .. } = count;
    let label = cx.function.new_label();
    if let End::Yield(next) = &body.end {
        body.end = End::Exit(label, std::iter::once(cx.add(index, step)).chain(next.iter().copied()).collect());
    }
    let (test, last) = (cx.less(index, end), cx.vars_like(&params));
    let trip = If { test, arms: [body, Region::yielding(Vec::new(), &params)], results: last.clone() };
    let [params, inits] =
        [(index, params), (start, inits)].map(|(first, rest)| std::iter::once(first).chain(rest).collect());
    Loop { label, params, inits, body: Region::yielding(vec![Stmt::If(trip)], &last), results, parallel: false, loc }
}
