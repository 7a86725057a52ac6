//! Lists beforehand the elements that each iteration of a loop may use, of the arrays in which iterations meet.
//!
//! The list may have too many. A branch on what the loop itself writes is taken both ways, and an early exit is never
//! taken. An index, a check or the limit of an inner loop that depends on such data leaves no list at all.

use crate::prepare::dependence::Flag;
use crate::prepare::slice::leave_if;
use rustc_hash::FxHashMap;
use updraft_analysis::{
    Context, Footprint, Poly, Variance, accesses, closure, defined, has_effect, replace_ops, store,
};
use updraft_ir::{
    BinaryOp, Block, Buffer, CompareOp, Effect, Element, End, For, If, Label, Node, Op, Region, Space, Stmt, Type,
    Value, ValueList,
};

/// What one iteration may use. A key is an element's index, or the number of its row if an array is used by rows.
///
/// All arrays share the same keys. Arrays that are updated side by side then need one entry for all, and the others
/// only get a few dependences too many.
pub(super) struct Uses {
    /// One iteration, with a store of `key, is_written` to `marker` for each use.
    outline: Stmt,
    marker: Buffer,
    /// A uniform `I32` that all valid keys are below.
    pub keys: Value,
    /// How many uses all iterations are expected to have at most, as a uniform `I64`.
    pub expected: Value,
}

impl Uses {
    /// The uses of the `shared` arrays by `count`. An iteration that may fail a check sets `flag`, and lists no more.
    pub fn of(cx: &mut Context, count: &For, shared: &[Buffer], flag: Flag) -> Option<Uses> {
        let (mut keys, mut widths) = (cx.int(1), FxHashMap::default());
        for &array in shared {
            let (length, width) =
                (cx.function.buffers[array].length?, cx.attempt_some(|cx| row_width(cx, count, array)));
            let rows = width.map(|width| cx.binary(BinaryOp::UDiv, length, width));
            let rows = rows.map(|whole| cx.binary_imm(BinaryOp::Add, whole, 1));
            keys = cx.binary(BinaryOp::Max, keys, rows.unwrap_or(length));
            widths.insert(array, rows);
        }
        let (marker, label) = (cx.add_scratch("uses", Element::I32, keys), cx.function.new_label());
        let mut outliner = Outliner {
            written: Footprint::of(&count.body.stmts).written.into_iter().collect(),
            rows: widths,
            unknown: Variance::of_variables(&count.params, &[]),
            per_iteration: Variance::through(cx, [count.index], &count.body),
            count,
            marker,
            flag,
            label,
            expected: cx.constant(0_i64),
            has_irregular_key: false,
        };
        let iterations = cx.span_bound(count);
        let body = outliner.whole(cx, &count.body, iterations)?;
        let outline = Stmt::Block(Block { label, body, results: Default::default() });
        outliner.has_irregular_key.then_some(Uses { outline, marker, keys, expected: outliner.expected })
    }

    /// Appends the iteration whose counter is `index`, and gives the place after its last use if the first has `first`.
    ///
    /// `visit` gets each use's place, its key, and 1 if it is written or else 0.
    pub fn each(
        &self,
        cx: &mut Context,
        out: &mut Vec<Stmt>,
        (count, index): (&For, Value),
        first: Value,
        mut visit: impl FnMut(&mut Context, &mut Vec<Stmt>, [Value; 3]),
    ) -> Value {
        let (cursor, zero) = (cx.add_array("cursor", Space::Private, Type::I32, 1), cx.int(0));
        let mut outline = cx.copy(&Region::new(vec![self.outline.clone()]), &[(count.index, index)]);
        replace_ops(&mut outline, &mut |op, out| {
            op.effect == Effect::Store(self.marker) && {
                let place = cx.load(out, cursor, zero);
                visit(cx, out, [place, op.args[0], op.args[1]]);
                out.push(store(cursor, zero, cx.binary_imm(BinaryOp::Add, place, 1)));
                true
            }
        });
        out.push(store(cursor, zero, first));
        out.extend(outline.stmts);
        cx.load(out, cursor, zero)
    }
}

/// `(row, width)` if `index` is `row * width` plus a column, where `width` is the same throughout `count`.
fn as_row(cx: &mut Context, count: &For, index: Value) -> Option<(Value, Value)> {
    let poly = cx.poly(index);
    let mut inside = Variance::of_variables(&[count.index], std::slice::from_ref(&count.body));
    poly.terms().iter().find_map(|(atoms, coefficient)| {
        let (rows, factors): (Vec<Value>, Vec<Value>) = atoms.iter().partition(|&&atom| inside.varies(cx, atom));
        let ([row], true) = (&rows[..], factors.iter().all(|&factor| cx.is_uniform(factor))) else { return None };
        let width = Poly::term(&factors, *coefficient);
        let column = poly.minus(&Poly::term(atoms, *coefficient)).build(cx, Type::I32);
        let (last, width) = (width.offset(-1), width.build(cx, Type::I32));
        (cx.ty(*row) == Type::I32
            && cx.within(width, 2, i32::MAX.into())
            && cx.prove_between(column, &Poly::constant(0), &last))
        .then_some((*row, width))
    })
}

/// The width of the rows of `array`, if every access of `count` names a row and a column.
fn row_width(cx: &mut Context, count: &For, array: Buffer) -> Option<Value> {
    let widths = accesses(&count.body, array).into_iter().map(|op| Some(as_row(cx, count, op.args[0])?.1));
    let widths: Vec<Value> = widths.collect::<Option<_>>()?;
    widths.iter().all(|&width| width == widths[0]).then_some(widths[0])
}

/// Keys that are yet to be listed, and whether each is written.
type Pending = Vec<(Value, bool)>;

struct Outliner<'a> {
    count: &'a For,
    written: Vec<Buffer>,
    /// The shared arrays, each with the number of its rows if it is used by rows.
    rows: FxHashMap<Buffer, Option<Value>>,
    /// The values that cannot be known before the loop runs.
    unknown: Variance,
    /// The values that differ from one iteration to the next.
    per_iteration: Variance,
    marker: Buffer,
    flag: Flag,
    /// The end of the iteration.
    label: Label,
    expected: Value,
    has_irregular_key: bool,
}

impl Outliner<'_> {
    /// The outline of a region that all iterations together are expected to run at most `runs` times.
    fn whole(&mut self, cx: &mut Context, region: &Region, runs: Value) -> Option<Region> {
        let (mut stmts, mut pending) = (Vec::new(), Pending::new());
        self.region(cx, region, runs, &mut stmts, &mut pending)?;
        self.list(cx, pending, runs, &mut stmts);
        Some(Region::new(stmts))
    }

    fn list(&mut self, cx: &mut Context, pending: Pending, runs: Value, out: &mut Vec<Stmt>) {
        for (place, &(key, _)) in pending.iter().enumerate() {
            if pending[..place].iter().all(|earlier| earlier.0 != key) {
                let is_written = cx.int(pending.contains(&(key, true)));
                out.push(Stmt::op(Effect::Store(self.marker), &[key, is_written], &[]));
                self.expected = cx.add(self.expected, runs);
            }
        }
    }

    fn region(
        &mut self,
        cx: &mut Context,
        region: &Region,
        runs: Value,
        out: &mut Vec<Stmt>,
        pending: &mut Pending,
    ) -> Option<()> {
        for stmt in &region.stmts {
            match stmt {
                Stmt::Op(op) => self.op(cx, op, out, pending)?,
                Stmt::If(branch) if !self.unknown.varies(cx, branch.test) => {
                    let branch = self.branch(cx, branch, runs)?;
                    out.push(Stmt::If(branch));
                }
                Stmt::If(_) | Stmt::Block(_) => {
                    stmt.regions().iter().try_for_each(|inner| self.region(cx, inner, runs, out, pending))?;
                    self.unknown.add_variables(stmt.results());
                }
                Stmt::For(inner)
                    if ![inner.start, inner.end, inner.step].iter().any(|&it| self.unknown.varies(cx, it)) =>
                {
                    self.inner_loop(cx, inner, runs, out, pending)?;
                }
                Stmt::For(_) | Stmt::Loop(_) => {
                    let is_needed = |effect: &Effect| effect.buffer().is_none_or(|it| self.rows.contains_key(&it));
                    (!has_effect(stmt, is_needed)).then_some(())?;
                    self.unknown.add_variables(stmt.results());
                }
            }
        }
        Some(())
    }

    /// A branch whose test is known, with those of its results that are.
    fn branch(&mut self, cx: &mut Context, branch: &If, runs: Value) -> Option<If> {
        let mut arms = [self.whole(cx, &branch.arms[0], runs)?, self.whole(cx, &branch.arms[1], runs)?];
        let mut results = ValueList::new();
        let mut yielded = [Vec::new(), Vec::new()];
        for (position, &result) in branch.results.iter().enumerate() {
            let of_arm = |arm: &Region| match &arm.end {
                End::Yield(values) => Some(values[position]).filter(|&it| !self.unknown.varies(cx, it)),
                _ => None,
            };
            if let [Some(a), Some(b)] = branch.arms.each_ref().map(of_arm) {
                results.push(result);
                yielded[0].push(a);
                yielded[1].push(b);
            } else {
                self.unknown.add_variables(&[result]);
            }
        }
        arms.iter_mut().zip(yielded).for_each(|(arm, values)| arm.end = End::Yield(values.into()));
        Some(If { test: branch.test, arms, results })
    }

    /// The keys that all trips share are left to the region around.
    fn inner_loop(
        &mut self,
        cx: &mut Context,
        inner: &For,
        runs: Value,
        out: &mut Vec<Stmt>,
        pending: &mut Pending,
    ) -> Option<()> {
        self.unknown.add_variables(&inner.params);
        let runs = match (cx.longest_span(inner.start, inner.end), cx.walked_by(inner)) {
            (None, Some(walked)) => {
                let entries = cx.function.buffers[walked].length?;
                cx.convert(Type::I64, entries)
            }
            _ => {
                let trips = cx.trips(inner);
                cx.times(runs, trips)
            }
        };
        let (mut stmts, mut found) = (Vec::new(), Pending::new());
        self.region(cx, &inner.body, runs, &mut stmts, &mut found)?;
        let mut inside = Variance::of(defined(&Stmt::For(inner.clone())));
        pending.extend(found.extract_if(.., |(key, _)| !inside.varies(cx, *key)));
        self.list(cx, found, runs, &mut stmts);
        out.push(Stmt::For(For::sequential(inner.index, [inner.start, inner.end, inner.step], Region::new(stmts))));
        self.unknown.add_variables(&inner.results);
        Some(())
    }

    fn op(&mut self, cx: &mut Context, op: &Op, out: &mut Vec<Stmt>, pending: &mut Pending) -> Option<()> {
        let (first, is_known) = (op.args[0], !self.unknown.varies(cx, op.args[0]));
        let Some(array) = op.effect.buffer() else {
            // A check that always fails is a `throw`, which only the branch around it makes conditional.
            (is_known && cx.as_const(first).is_none()).then_some(())?;
            self.require(cx, first, out);
            return Some(());
        };
        if let Some(&rows) = self.rows.get(&array) {
            let key = if rows.is_some() { as_row(cx, self.count, first)?.0 } else { first };
            (!self.unknown.varies(cx, key)).then_some(())?;
            // A row that is out of range could overflow into one that is not.
            rows.into_iter().for_each(|rows| self.require_below(cx, key, rows, out));
            self.has_irregular_key |= is_irregular(cx, self.count, key) && self.per_iteration.varies(cx, key);
            pending.push((key, op.effect.writes().is_some()));
        }
        if is_known && !self.written.contains(&array) {
            self.require_below(cx, first, cx.function.buffers[array].length?, out);
            out.push(Stmt::Op(op.clone()));
        } else {
            self.unknown.add_variables(&op.results);
        }
        Some(())
    }

    fn require_below(&self, cx: &mut Context, index: Value, length: Value, out: &mut Vec<Stmt>) {
        let is_inside = cx.compare(CompareOp::ULt, index, length);
        self.require(cx, is_inside, out);
    }

    fn require(&self, cx: &mut Context, test: Value, out: &mut Vec<Stmt>) {
        out.push(leave_if(cx.not(test), vec![self.flag.set(cx)], self.label));
    }
}

/// Whether `key` comes from a load in `count`, or from the bits of a counter. The sweeps and tables do better with others.
fn is_irregular(cx: &Context, count: &For, key: Value) -> bool {
    let mut loaded = Vec::new();
    count.body.walk_ops(|op| loaded.extend(&op.results));
    let mixes_bits =
        |part: Value| matches!(cx[part], Node::Binary(BinaryOp::Or | BinaryOp::Xor, ..)) && !cx.is_uniform(part);
    closure(cx, [key]).into_iter().any(|part| loaded.contains(&part) || mixes_bits(part))
}
