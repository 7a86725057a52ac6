//! Recognises attention that can be streamed: a mean of rows of values, weighted by the softmax of their keys' scores.
//!
//! A query's loops over its keys are evaluated for one symbolic key. So it does not matter how the work is spread over
//! them, nor which of its steps are kept in arrays and which are computed again.

use crate::alignment::is_affine;
use crate::{
    Axis, Context, Footprint, Poly, Strides, Variance, decoded_from, defined, free_variables, has_loop, is_adjacent,
    uses,
};
use rustc_hash::FxHashMap;
use updraft_ir::{
    BinaryOp, Buffer, CodeFormat, CompareOp, Effect, FloatMode, For, MatrixInput, Node, Op, Region, Space, Stmt,
    Substitution, Type, UnaryOp, Value,
};

/// The lengths of rows that a subgroup can hold in its registers.
const WIDTHS: [i64; 4] = [16, 32, 64, 128];
/// The fewest queries that are worth a tile.
const MIN_QUERIES: i64 = 16;
/// The elements of 16 bytes.
const CHUNK: u32 = 8;

/// A matrix of 16-bit floats whose rows are adjacent and aligned.
#[derive(Clone, Copy, PartialEq)]
pub struct Matrix {
    /// The array.
    pub buffer: Buffer,
    /// The index of an element, in terms of the query or the key, and of [`Attention::column`].
    pub index: Value,
    /// The length of a row.
    pub width: u32,
    /// The format of the elements.
    pub input: MatrixInput,
}

/// A nest that is attention. Its scores count in powers of two: a key's weight is `2^((score - peak) * rate)`.
pub struct Attention {
    /// The parallel loops that only number independent problems, such as heads.
    pub batch: Vec<Axis>,
    /// The parallel loop whose points share the keys and the values.
    pub queries: Axis,
    /// The keys of a query, of which there is at least one.
    pub keys: Axis,
    /// Stands for the place in a row of a matrix.
    pub column: Value,
    /// The queries, the keys and the values.
    pub matrices: [Matrix; 3],
    /// Yields the score of a key, given the `dot` product of its row and the query's.
    pub score: Region,
    /// See `score`.
    pub dot: Value,
    /// A positive uniform number.
    pub rate: Value,
    /// What the greatest score is before the first key.
    pub floor: Value,
    /// What a query does for each column, given the `totals`.
    pub epilogue: Region,
    /// Stand for the greatest score, the sum of the weights, and the weighted sum of a column's values.
    pub totals: [Value; 3],
}

impl Attention {
    /// What `nest` computes, if it is attention that the plan and the device allow to be streamed.
    pub fn of(cx: &mut Context, nest: &For) -> Option<Attention> {
        let has_cores = matches!(cx.target.format, CodeFormat::Ptx { sm: 80.. });
        (has_cores && cx.options.floats == FloatMode::Fast).then_some(())?;
        cx.attempt_some(|cx| Self::find(cx, nest))
    }

    fn find(cx: &mut Context, nest: &For) -> Option<Attention> {
        let (mut batch, mut level) = (Vec::new(), nest);
        loop {
            (level.parallel && cx.is_uniform(level.start) && cx.is_uniform(level.end)).then_some(())?;
            batch.push(axis(cx, level).filter(|_| level.params.is_empty())?);
            let [Stmt::For(inner)] = &level.body.stmts[..] else { break };
            level = inner;
        }
        let (Stmt::For(columns), passes) = level.body.stmts.split_last()? else { return None };
        let mut row = Row::new(cx, level);
        for stmt in passes {
            let Stmt::For(count) = stmt else { return None };
            row.follow(cx, count)?;
        }
        let ((peak, floor), weight) = (row.peak?, row.weight?);
        let Node::Unary(UnaryOp::ApproxExp2, exponent) = cx[weight] else { return None };
        let (parts, rate) = factors(cx, exponent, &mut Variance::of([row.dot]));
        (parts == [cx.sub(peak, row.totals[0])]).then_some(())?;
        let (values, mut epilogue) = row.mix(cx, columns)?;
        let (keys, [first, second]) = (row.keys?, row.operands?);
        let moves = |cx: &Context, matrix: Matrix, along: Axis| Variance::of([along.index]).varies(cx, matrix.index);
        let matrices = if moves(cx, first, keys) { [second, first, values] } else { [first, second, values] };
        let is_shared = |&along: &Axis| !moves(cx, matrices[1], along) && !moves(cx, values, along);
        let queries = batch.remove(batch.iter().rposition(is_shared)?);
        (!moves(cx, matrices[0], keys) && matrices.iter().all(|matrix| matrix.input == values.input)).then_some(())?;

        // A plain factor of the scores joins the rate, which saves a step for each of them.
        let (parts, factor) = factors(cx, peak, &mut Variance::of([row.dot]));
        let is_plain = parts == [row.dot] && is_positive(cx, factor);
        let (score, factor) = if is_plain { (row.dot, factor) } else { (peak, cx.constant(1.0_f32)) };
        let true_peak = cx.mul(row.totals[0], factor);
        cx.replace(&mut epilogue, &[(row.totals[0], true_peak)]);
        let (rate, floor) = (cx.mul(rate, factor), cx.binary(BinaryOp::Div, floor, factor));
        let score = Region::yielding(row.loads_for(cx, score), &[score]);

        let mut with_totals = Variance::of(row.totals);
        let is_closed = uses(&score).into_iter().all(|it| !with_totals.varies(cx, it) && !row.own.varies(cx, it));
        let has_keys = cx.exact(keys.end).minus(&cx.exact(keys.start)).offset(-1);
        let points = batch.iter().chain([&queries]).fold(cx.constant(1_i64), |points, axis| {
            let [start, end] = [axis.start, axis.end].map(|limit| cx.convert(Type::I64, limit));
            let span = cx.span(start, end);
            cx.times(points, span)
        });
        let span = cx.span(queries.start, queries.end);
        let suits = is_closed
            && cx.is_uniform(floor)
            && is_positive(cx, rate)
            && cx.prove(&has_keys)
            && cx.prove_between(keys.end, &Poly::default(), &Poly::constant(1 << 30))
            && cx.prove_at_least(keys.start, 0)
            && cx.within(span, MIN_QUERIES, 1 << 29)
            && cx.within(points, 1, 1 << 29)
            && matrices[1..].iter().all(|matrix| is_affine(cx, matrix.index, keys.index));
        let Row { column, dot, totals, .. } = row;
        suits.then_some(Attention { batch, queries, keys, column, matrices, score, dot, rate, floor, epilogue, totals })
    }
}

/// What a query has computed so far, in terms of one key.
struct Row {
    footprint: Footprint,
    /// The variables of the query's statements, none of which may be left in what is found.
    own: Variance,
    /// What each of them stands for.
    meanings: Vec<(Value, Value)>,
    keys: Option<Axis>,
    /// The place of the key in each private array, and what lies there.
    kept: FxHashMap<Buffer, (Value, Value)>,
    /// The loads from device memory.
    loads: Vec<Op>,
    column: Value,
    dot: Value,
    operands: Option<[Matrix; 2]>,
    totals: [Value; 3],
    /// The term and the first value of the maximum, and the term of the sum.
    peak: Option<(Value, Value)>,
    weight: Option<Value>,
}

impl Row {
    fn new(cx: &mut Context, query: &For) -> Row {
        Row {
            footprint: Footprint::of(&query.body.stmts),
            own: Variance::of(query.body.stmts.iter().flat_map(defined)),
            meanings: Vec::new(),
            keys: None,
            kept: FxHashMap::default(),
            loads: Vec::new(),
            column: cx.var(Type::I32),
            dot: cx.var(Type::F32),
            operands: None,
            totals: [(); 3].map(|()| cx.var(Type::F32)),
            peak: None,
            weight: None,
        }
    }

    fn meaning(&self, cx: &mut Context, value: Value) -> Value {
        Substitution::of(self.meanings.iter().copied()).value(cx, value)
    }

    /// Evaluates a loop that fills an array, or that makes a pass over the keys.
    fn follow(&mut self, cx: &mut Context, count: &For) -> Option<()> {
        if let [Stmt::Op(Op { effect: Effect::Store(array), args, .. })] = &count.body.stmts[..]
            && cx.as_const(args[1]).is_some()
            && count.params.is_empty()
        {
            self.kept.remove(array);
            return cx.function.buffers[*array].lives_for_one_iteration().then_some(());
        }
        self.pass(cx, count)?;
        for (position, (&old, &new)) in count.params.iter().zip(count.body.end.args()).enumerate() {
            let (new, init) = (self.meaning(cx, new), count.inits[position]);
            let is_from_zero = init == cx.zero_like(init);
            let total = match cx[new] {
                _ if cx.ty(new) != Type::F32 => return None,
                Node::Binary(BinaryOp::Add, ..) if is_from_zero => {
                    self.weight.replace(other_operand(cx, new, old)?).is_none().then_some(self.totals[1])
                }
                _ => self.peak.replace((greater(cx, new, old)?, init)).is_none().then_some(self.totals[0]),
            };
            self.meanings.push((count.results[position], total?));
        }
        Some(())
    }

    /// Evaluates the body of a loop over the keys.
    fn pass(&mut self, cx: &mut Context, count: &For) -> Option<()> {
        let own = axis(cx, count).filter(|it| !self.own.varies(cx, it.start) && !self.own.varies(cx, it.end))?;
        let keys = *self.keys.get_or_insert_with(|| Axis { index: cx.var(Type::I32), ..own });
        (keys.start == own.start && keys.end == own.end).then_some(())?;
        self.meanings.push((count.index, keys.index));
        count.body.stmts.iter().try_for_each(|stmt| match stmt {
            Stmt::Op(op) => self.access(cx, op, keys.index),
            Stmt::For(inner) => self.multiply(cx, inner),
            _ => None,
        })
    }

    fn access(&mut self, cx: &mut Context, op: &Op, key: Value) -> Option<()> {
        let (Effect::Load(buffer) | Effect::Store(buffer)) = op.effect else { return None };
        (op.args.len() + op.results.len() == 2).then_some(())?;
        let index = self.meaning(cx, op.args[0]);
        let index = cx.canonical(index);
        let data = &cx.function.buffers[buffer];
        let meaning = match (data.space == Space::Private, op.results.first()) {
            (true, None) => {
                let is_own = data.lives_for_one_iteration() && data.element.ty() == Type::F32;
                (is_own && is_adjacent(cx, index, key) && !self.is_loaded(cx, index)).then_some(())?;
                let before = self.kept.insert(buffer, (index, self.meaning(cx, op.args[1])));
                return before.is_none_or(|kept| kept.0 == index).then_some(());
            }
            (true, Some(_)) => self.kept.get(&buffer).filter(|kept| kept.0 == index)?.1,
            (false, Some(&result)) if !self.footprint.changes(&cx.function, buffer) => {
                let is_same = |load: &Op| load.effect == op.effect && load.args[0] == index;
                let place = self.loads.iter().position(is_same).unwrap_or_else(|| {
                    let (args, results) = ([index][..].into(), [cx.var_like(result)][..].into());
                    self.loads.push(Op { args, results, ..op.clone() });
                    self.loads.len() - 1
                });
                self.loads[place].results[0]
            }
            _ => return None,
        };
        self.meanings.push((op.results[0], meaning));
        Some(())
    }

    /// Whether `value` depends on anything that the query loads or computes for a key.
    fn is_loaded(&mut self, cx: &Context, value: Value) -> bool {
        let loaded = self.loads.iter().map(|load| load.results[0]).chain(self.totals).chain([self.dot]);
        self.own.varies(cx, value) || Variance::of(loaded).varies(cx, value)
    }

    /// Evaluates the loop of a dot product.
    fn multiply(&mut self, cx: &mut Context, count: &For) -> Option<()> {
        let inputs = free_variables(cx, &Stmt::For(count.clone()));
        inputs.into_iter().all(|input| self.meaning(cx, input) != self.column).then_some(())?;
        let (width, key) = (self.along_row(cx, count)?, self.keys?.index);
        count.body.stmts.iter().try_for_each(|stmt| match stmt {
            Stmt::Op(load @ Op { effect: Effect::Load(_), .. }) => self.access(cx, load, key),
            _ => None,
        })?;
        let (parts, factor) = self.term(cx, count)?;
        let [a, b] = parts[..] else { return None };
        let operands = [self.matrix(cx, a, width)?, self.matrix(cx, b, width)?];
        (*self.operands.get_or_insert(operands) == operands).then_some(())?;
        self.meanings.push((count.results[0], cx.mul(self.dot, factor)));
        Some(())
    }

    /// Takes the counter of a loop for the column, and gives the number of columns.
    fn along_row(&mut self, cx: &mut Context, count: &For) -> Option<u32> {
        let span = axis(cx, count).map(|it| cx.span(it.start, it.end)).filter(|_| cx.as_int(count.start) == Some(0))?;
        let width = cx.peek(span).filter(|&width| WIDTHS.contains(&width) && cx.within(span, width, width))?;
        self.meanings.push((count.index, self.column));
        Some(width as u32)
    }

    /// For a loop that is one sum, the factors of its term that involve a key or a load, and the product of the others.
    fn term(&mut self, cx: &mut Context, count: &For) -> Option<(Vec<Value>, Value)> {
        let ([old], &[new]) = (&count.params[..], count.body.end.args()) else { return None };
        let is_sum = matches!(cx[new], Node::Binary(BinaryOp::Add, ..)) && count.inits[0] == cx.constant(0.0_f32);
        let term = other_operand(cx, new, *old).filter(|_| is_sum)?;
        let term = self.meaning(cx, term);
        let roots = self.loads.iter().map(|load| load.results[0]).chain([self.dot, self.keys?.index, self.column]);
        let (parts, rest) = factors(cx, term, &mut Variance::of(roots));
        (!self.own.varies(cx, rest)).then_some((parts, rest))
    }

    fn matrix(&mut self, cx: &mut Context, element: Value, width: u32) -> Option<Matrix> {
        let (input, bits) = decoded_from(cx, element).filter(|(input, _)| input.bits() == 16)?;
        let load = self.loads.iter().find(|load| load.results[0] == bits)?;
        let (buffer, index) = (load.effect.reads()?, load.args[0]);
        let first = cx.poly(index).split(self.column).1;
        let lies_in_chunks = cx.is_global(buffer)
            && cx.widest_access(buffer) == CHUNK
            && is_adjacent(cx, index, self.column)
            && !self.is_loaded(cx, index)
            && cx.is_poly_multiple(&Strides::default(), &first, CHUNK);
        lies_in_chunks.then_some(Matrix { buffer, index, width, input })
    }

    /// Evaluates the loop over the columns. Gives the values, and its body without the sum.
    fn mix(&mut self, cx: &mut Context, columns: &For) -> Option<(Matrix, Region)> {
        let (width, stmts) = (self.along_row(cx, columns)?, &columns.body.stmts);
        let place = stmts.iter().position(has_loop)?;
        let Stmt::For(count) = &stmts[place] else { return None };
        self.pass(cx, count)?;
        let ((mut parts, factor), weight) = (self.term(cx, count)?, self.weight?);
        parts.remove(parts.iter().position(|&part| part == weight)?);
        let [value] = parts[..] else { return None };
        let values = self.matrix(cx, value, width)?;
        self.meanings.push((count.results[0], cx.mul(self.totals[2], factor)));
        let rest = Region::new([&stmts[..place], &stmts[place + 1..]].concat());
        let is_plain = |stmt: &Stmt| match *stmt {
            Stmt::Op(Op { effect: Effect::Load(buffer) | Effect::Store(buffer), .. }) => cx.is_global(buffer),
            _ => false,
        };
        (columns.params.is_empty() && rest.stmts.iter().all(is_plain)).then_some(())?;
        // The columns run in any order, and only the sum itself may have stored to a private array.
        (Footprint::of([&stmts[place]]).written.is_empty() && cx.is_independent(columns)).then_some(())?;
        Some((values, cx.copy(&rest, &self.meanings)))
    }

    /// The loads that `value` needs.
    fn loads_for(&self, cx: &Context, value: Value) -> Vec<Stmt> {
        let (mut roots, mut needed) = (vec![value], Vec::new());
        for load in self.loads.iter().rev() {
            let mut with_load = Variance::of([load.results[0]]);
            if roots.iter().any(|&root| with_load.varies(cx, root)) {
                roots.push(load.args[0]);
                needed.insert(0, Stmt::Op(load.clone()));
            }
        }
        needed
    }
}

/// The range of a loop that counts by ones and always runs to its end.
fn axis(cx: &Context, count: &For) -> Option<Axis> {
    (count.counts_by_ones(cx) && count.runs_to_the_end()).then_some(Axis {
        index: count.index,
        start: count.start,
        end: count.end,
    })
}

fn other_operand(cx: &Context, value: Value, known: Value) -> Option<Value> {
    let Node::Binary(_, a, b) = cx[value] else { return None };
    [(a, b), (b, a)].into_iter().find(|pair| pair.0 == known).map(|pair| pair.1)
}

/// The term of which, with `old`, `new` is the greater.
fn greater(cx: &Context, new: Value, old: Value) -> Option<Value> {
    match cx[new] {
        Node::Binary(BinaryOp::Max, ..) => other_operand(cx, new, old),
        Node::Select(test, a, b) if a == old || b == old => {
            let picks_greater =
                matches!(cx[test], Node::Compare(CompareOp::Lt | CompareOp::Le, x, y) if [x, y] == [b, a]);
            picks_greater.then_some(if a == old { b } else { a })
        }
        _ => None,
    }
}

/// The factors of a float `product` that vary, and the product of the others.
fn factors(cx: &mut Context, product: Value, variance: &mut Variance) -> (Vec<Value>, Value) {
    match cx[product] {
        _ if !variance.varies(cx, product) => (Vec::new(), product),
        Node::Binary(BinaryOp::Mul, a, b) => {
            let [(first, a), (second, b)] = [a, b].map(|part| factors(cx, part, variance));
            ([first, second].concat(), cx.mul(a, b))
        }
        Node::Binary(BinaryOp::Div, a, b) if !variance.varies(cx, b) => {
            let (parts, rest) = factors(cx, a, variance);
            (parts, cx.binary(BinaryOp::Div, rest, b))
        }
        _ => (vec![product], cx.constant(1.0_f32)),
    }
}

fn is_positive(cx: &mut Context, value: Value) -> bool {
    let zero = cx.zero_like(value);
    let test = cx.less(zero, value);
    cx.is_uniform(value) && cx.pin(test) == Some(true)
}
