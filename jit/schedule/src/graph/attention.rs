//! Streams attention through tensor cores, so that no row of scores is ever kept (Dao, "FlashAttention-2", 2023).
//!
//! A group takes a tile of queries, and passes their keys and values through local memory a strip at a time. Each
//! subgroup holds its queries and their sums in registers. When a strip raises a query's greatest score, its sums so far
//! are scaled down to match (Milakov and Gimelshein's online softmax). That rounds differently, so it needs fast math.

use super::nests::groups;
use crate::nest::Axis;
use crate::steps::coarsen::{Point, jam};
use crate::steps::tensorize::{BLOCK, Factor, Operand, Overhang, multiply_add};
use crate::steps::{fits_local_memory, tile};
use updraft_analysis::{Attention, Context, Variance, barrier};
use updraft_ir::{
    BinaryOp, Builtin, CompareOp, Effect, For, LANES, Loc, MatrixInput, Region, Space, Stmt, SubgroupOp, Substitution,
    Type, UnaryOp, Value, ValueList,
};

const SUBGROUPS: u32 = 4;
const THREADS: u32 = SUBGROUPS * LANES;
/// The keys of a strip, and the strips that local memory holds.
const STRIP: u32 = 64;
const STAGES: u32 = 2;
/// The widest rows for which a subgroup has the registers for two blocks of queries.
const NARROW: u32 = 64;

/// Tells whether any nest changed.
pub(super) fn stream(cx: &mut Context, region: &mut Region) -> bool {
    let mut changed = false;
    for mut stmt in std::mem::take(&mut region.stmts) {
        match &stmt {
            Stmt::For(nest @ For { parallel: true, .. }) => {
                if let Some(kernel) = Attention::of(cx, nest).and_then(|found| kernel(cx, &found, nest.loc)) {
                    (stmt, changed) = (kernel, true);
                }
            }
            _ => stmt.regions_mut().iter_mut().for_each(|inner| changed |= stream(cx, inner)),
        }
        region.stmts.push(stmt);
    }
    changed
}

fn kernel(cx: &mut Context, attention: &Attention, loc: Option<Loc>) -> Option<Stmt> {
    let Attention { batch, queries, matrices, .. } = attention;
    let (span, problems) = (cx.span(queries.start, queries.end), tile::points(cx, batch));
    let most_queries = cx.peek(span)? * cx.peek(problems)? / i64::from(cx.target.compute_units);
    let is_tall = matrices.iter().all(|it| it.width <= NARROW) && most_queries >= (4 * SUBGROUPS * BLOCK).into();
    let blocks = if is_tall { 2 } else { 1 };
    let height = SUBGROUPS * blocks * BLOCK;
    let rows = [height, STAGES * STRIP, STAGES * STRIP];
    let lengths = [0, 1, 2].map(|matrix| rows[matrix] * Operand::padded(matrices[matrix].width));
    fits_local_memory(cx, 2 * lengths.iter().sum::<u32>()).then_some(())?;
    cx.explain(loc, format_args!("its keys stream past {height} queries at a time on tensor cores (FlashAttention)"));

    let (tiles, mut out) = (cx.div_ceil(span, height), Vec::new());
    let count = cx.mul(tiles, problems);
    groups(cx, &mut out, (count, THREADS), loc, |cx, out, group, thread| {
        // Later queries have more keys if the attention is causal, so they start first.
        let [from_end, problem] = [BinaryOp::UDiv, BinaryOp::URem].map(|op| cx.binary(op, group, problems));
        let (after, last) = (cx.sub(tiles, from_end), cx.binary_imm(BinaryOp::Sub, queries.end, 1));
        let before = cx.binary_imm(BinaryOp::Sub, after, 1);
        let first = cx.linear(&[(queries.start, 1), (before, height)], 0);
        let (problem, mut code) = (tile::coordinates(cx, batch, problem), Region::default());
        Tile { attention, problem, first, last, blocks, thread }.run(cx, &mut code.stmts, lengths);
        let builtin = cx.builtin(Builtin::LocalId(0));
        cx.replace(&mut code, &[(builtin, thread)]);
        out.append(&mut code.stmts);
    });
    out.pop()
}

/// The queries of a group. A lane has two rows of each of its subgroup's blocks, and two of every eight columns.
struct Tile<'a> {
    attention: &'a Attention,
    problem: Vec<(Value, Value)>,
    /// Its first query, and the last of all.
    first: Value,
    last: Value,
    blocks: u32,
    thread: Value,
}

/// What a lane has for one query: the greatest score, its share of the weights, and its columns' sums.
#[derive(Clone)]
struct Totals {
    peak: Value,
    weight: Value,
    sums: Vec<Value>,
}

impl Totals {
    fn flat(rows: &[Totals]) -> ValueList {
        rows.iter().flat_map(|row| [row.peak, row.weight].into_iter().chain(row.sums.iter().copied())).collect()
    }

    fn rows(flat: &[Value], count: u32) -> Vec<Totals> {
        let row = |row: &[Value]| Totals { peak: row[0], weight: row[1], sums: row[2..].to_vec() };
        flat.chunks(flat.len() / count as usize).map(row).collect()
    }
}

impl Tile<'_> {
    fn run(&self, cx: &mut Context, out: &mut Vec<Stmt>, lengths: [u32; 3]) {
        let Attention { queries, keys, column, matrices, floor, .. } = *self.attention;
        let ([start, end], common) = self.ranges(cx, out);
        let [own, strips @ ..] = [0, 1, 2].map(|number| {
            let (matrix, height) = (matrices[number], SUBGROUPS * self.blocks * BLOCK);
            let (axis, rows) = if number == 0 { (queries, height) } else { (Axis { start, end, ..keys }, STRIP) };
            let element = cx.function.buffers[matrix.buffer].element;
            let local = cx.function.add_array("strips", Space::Local, element, lengths[number]);
            let source = Factor { buffer: matrix.buffer, index: matrix.index, axis };
            Operand::of_rows(source, column, local, [rows, matrix.width])
        });
        // The strips that every query takes whole need no mask. They come first, and then the others.
        let span = cx.sub(end, start);
        let (count, [skipped, whole]) = (cx.div_ceil(span, STRIP), Self::whole_strips(cx, start, common));
        let first_key = |cx: &mut Context, turn: Value| {
            let (later, other) = (cx.add(skipped, turn), cx.sub(turn, whole));
            let (is_whole, is_early) = (cx.less(turn, whole), cx.less(other, skipped));
            let other = cx.select(is_early, other, turn);
            let strip = cx.select(is_whole, later, other);
            cx.linear(&[(start, 1), (strip, STRIP)], 0)
        };
        let (zero, one) = (cx.int(0), cx.int(1));
        let fetch = |cx: &mut Context, out: &mut Vec<Stmt>, turn: Value| {
            let (first, stage, mut copies) = (first_key(cx, turn), cx.div_rem(turn, STAGES).1, Vec::new());
            for operand in &strips {
                for mut copy in operand.fetch(cx, THREADS, [first, zero], &self.problem, Overhang::Last) {
                    let place = copy.args_mut().remove(0);
                    *place = cx.linear(&[(*place, 1), (stage, STRIP * operand.pitch())], 0);
                    copies.push(copy);
                }
            }
            out.extend([Stmt::when(cx.less(turn, count), copies), Stmt::op(Effect::CommitCopies, &[], &[])]);
        };
        let arrive = |out: &mut Vec<Stmt>| out.extend([Stmt::op(Effect::AwaitCopies(0), &[], &[]), barrier()]);

        out.extend(own.fetch(cx, THREADS, [self.first, zero], &self.problem, Overhang::Last));
        fetch(cx, out, zero);
        arrive(out);
        let block = |block| {
            let top = self.top(cx, block);
            (0..matrices[0].width / BLOCK).map(|step| own.load(cx, out, top, step, true)).collect()
        };
        let fragments: Vec<Vec<ValueList>> = (0..self.blocks).map(block).collect();
        let none = cx.constant(0.0_f32);
        let empty = Totals { peak: floor, weight: none, sums: vec![none; matrices[2].width as usize / 4] };
        let mut totals = Totals::flat(&vec![empty; 2 * self.blocks as usize]);
        for (is_masked, range) in [(false, [zero, whole, one]), (true, [whole, count, one])] {
            totals = cx.count(out, range, &totals, |cx, out, turn, carried| {
                let (next, stage) = (cx.linear(&[(turn, 1)], 1), cx.div_rem(turn, STAGES).1);
                fetch(cx, out, next);
                let (mut totals, first) = (Totals::rows(carried, 2 * self.blocks), first_key(cx, turn));
                let dots = self.dots(cx, out, &fragments, &strips[0], stage);
                let scores = self.scores(cx, out, &dots, first, is_masked);
                let weigh = |(scores, totals): (&Vec<Value>, _)| self.weigh(cx, out, scores, totals);
                let weights: Vec<Vec<Value>> = scores.iter().zip(&mut totals).map(weigh).collect();
                self.mix(cx, out, &weights, (&strips[1], stage), &mut totals);
                arrive(out);
                Totals::flat(&totals)
            });
        }
        self.finish(cx, out, &Totals::rows(&totals, 2 * self.blocks));
    }

    /// The first of a subgroup's rows in one of its blocks.
    fn top(&self, cx: &mut Context, block: u32) -> Value {
        let subgroup = cx.div_rem(self.thread, LANES).0;
        cx.linear(&[(subgroup, self.blocks * BLOCK)], block * BLOCK)
    }

    /// The query of one of the lane's rows, which may lie past the last.
    fn query(&self, cx: &mut Context, row: u32) -> Value {
        let (top, lane) = (self.top(cx, row / 2), cx.div_rem(self.thread, LANES).1);
        let own = cx.div_rem(lane, 4).0;
        cx.linear(&[(self.first, 1), (top, 1), (own, 1)], row % 2 * 8)
    }

    /// The place in a row of one of the lane's cells.
    fn place(&self, cx: &mut Context, cell: u32) -> Value {
        let pair = cx.div_rem(self.thread, 4).1;
        cx.linear(&[(pair, 2)], cell / 2 * 8 + cell % 2)
    }

    /// The values of the counters for a `query`. One past the end repeats the last.
    fn counters(&self, cx: &mut Context, query: Value) -> Vec<(Value, Value)> {
        let nearest = cx.binary(BinaryOp::Min, query, self.last);
        self.problem.iter().copied().chain([(self.attention.queries.index, nearest)]).collect()
    }

    fn limits(&self, cx: &mut Context, query: Value) -> [Value; 2] {
        let (keys, mut counters) = (self.attention.keys, Substitution::of(self.counters(cx, query)));
        [keys.start, keys.end].map(|limit| counters.value(cx, limit))
    }

    /// Appends what finds the keys that any query of the tile has, and those that all have. Each thread does so by
    /// itself, which shows the lowering that they all make the same trips.
    fn ranges(&self, cx: &mut Context, out: &mut Vec<Stmt>) -> ([Value; 2], [Value; 2]) {
        let [start, end] = self.limits(cx, self.first);
        let rows = [1, SUBGROUPS * self.blocks * BLOCK, 1].map(|limit| cx.int(limit));
        let found = cx.count(out, rows, &[start, end, start, end], |cx, _, row, so_far| {
            let query = cx.add(self.first, row);
            let (own, ops) = (self.limits(cx, query), [BinaryOp::Min, BinaryOp::Max, BinaryOp::Max, BinaryOp::Min]);
            (0..4).map(|place| cx.binary(ops[place], so_far[place], own[place % 2])).collect()
        });
        let Attention { queries, keys, .. } = self.attention;
        let [starts, ends] = [(0, keys.start, start), (1, keys.end, end)].map(|(side, limit, own)| {
            if Variance::of([queries.index]).varies(cx, limit) { [found[side], found[side + 2]] } else { [own; 2] }
        });
        ([starts[0], ends[0]], [starts[1], ends[1]])
    }

    /// How many of the strips from `start` on come before those that lie within a range of keys, and how many do.
    fn whole_strips(cx: &mut Context, start: Value, common: [Value; 2]) -> [Value; 2] {
        let [before, upto] = common.map(|limit| cx.sub(limit, start));
        let (first, end) = (cx.div_ceil(before, STRIP), cx.div_rem(upto, STRIP).0);
        [first, cx.span(first, end)]
    }

    /// Appends the products of the queries and a strip's keys, and gives the lane's cells of each of its rows.
    fn dots(
        &self,
        cx: &mut Context,
        out: &mut Vec<Stmt>,
        queries: &[Vec<ValueList>],
        keys: &Operand,
        stage: Value,
    ) -> Vec<Vec<Value>> {
        let mut dots = vec![vec![cx.constant(0.0_f32); STRIP as usize / 4]; 2 * queries.len()];
        for step in 0..queries[0].len() {
            for part in 0..STRIP / BLOCK {
                let first = cx.linear(&[(stage, STRIP)], part * BLOCK);
                let columns = keys.load(cx, out, first, step as u32, false);
                for (block, rows) in queries.iter().zip(dots.chunks_mut(2)) {
                    let [upper, lower] = rows else { unreachable!("a lane has two rows of a block") };
                    self.multiply(cx, out, [&block[step], &columns], [upper, lower], part);
                }
            }
        }
        dots
    }

    /// Appends what adds the product of two fragments to a block's 16 columns with the number `part`.
    fn multiply(
        &self,
        cx: &mut Context,
        out: &mut Vec<Stmt>,
        [a, b]: [&[Value]; 2],
        [upper, lower]: [&mut [Value]; 2],
        part: u32,
    ) {
        let op = SubgroupOp::Mma(self.attention.matrices[0].input);
        for (cell, b) in (4 * part as usize..).step_by(2).zip(b.chunks(2)) {
            let cells = cell..cell + 2;
            let sums = multiply_add(cx, out, op, [a, b, &[&upper[cells.clone()], &lower[cells.clone()]].concat()]);
            upper[cells.clone()].copy_from_slice(&sums[..2]);
            lower[cells].copy_from_slice(&sums[2..]);
        }
    }

    /// Appends the scores for the strip that starts at key `first`. A key that a query does not have gets the least.
    fn scores(
        &self,
        cx: &mut Context,
        out: &mut Vec<Stmt>,
        dots: &[Vec<Value>],
        first: Value,
        is_masked: bool,
    ) -> Vec<Vec<Value>> {
        let (Attention { keys, score, dot, .. }, least) = (self.attention, cx.constant(f32::NEG_INFINITY));
        let row = |(row, dots): (u32, &Vec<Value>)| {
            let query = self.query(cx, row);
            let (counters, [start, end]) = (self.counters(cx, query), self.limits(cx, query));
            let point = |(cell, &own): (u32, &Value)| {
                let place = self.place(cx, cell);
                let (key, span) = (cx.add(first, place), cx.sub(end, start));
                let distance = cx.sub(key, start);
                let exists = if is_masked { cx.compare(CompareOp::ULt, distance, span) } else { cx.always() };
                Point::new(counters.iter().copied().chain([(keys.index, key), (*dot, own)]), exists)
            };
            let mut points: Vec<Point> = (0..).zip(dots).map(point).collect();
            jam(cx, &mut points, &score.stmts, out);
            let masked = |point: &mut Point| {
                let own = point.get(cx, score.end.args()[0]);
                cx.select(point.mask, own, least)
            };
            points.iter_mut().map(masked).collect()
        };
        (0..).zip(dots).map(row).collect()
    }

    /// Appends what turns the `scores` of one row into weights, and brings its `totals` to their scale.
    fn weigh(&self, cx: &mut Context, out: &mut Vec<Stmt>, scores: &[Value], totals: &mut Totals) -> Vec<Value> {
        let own = scores.iter().fold(totals.peak, |peak, &score| cx.binary(BinaryOp::Max, peak, score));
        let (peak, rate) = (self.across_row(cx, out, BinaryOp::Max, own), self.attention.rate);
        // While a row has had nothing but masked keys, its peak is no number to count from.
        let (lowest, zero, offset) = (cx.constant(f32::MIN), cx.constant(0.0_f32), cx.mul(peak, rate));
        let is_number = cx.less(lowest, offset);
        let offset = cx.select(is_number, offset, zero);
        let weight = |cx: &mut Context, score: Value| {
            let scaled = cx.mul(score, rate);
            let exponent = cx.sub(scaled, offset);
            cx.unary(UnaryOp::ApproxExp2, exponent)
        };
        let weights: Vec<Value> = scores.iter().map(|&score| weight(cx, score)).collect();
        let shrink = weight(cx, totals.peak);
        totals.sums.iter_mut().for_each(|sum| *sum = cx.mul(*sum, shrink));
        let so_far = cx.mul(totals.weight, shrink);
        (totals.peak, totals.weight) = (peak, weights.iter().fold(so_far, |sum, &weight| cx.add(sum, weight)));
        weights
    }

    /// Appends what combines a value over the four lanes that share a row.
    fn across_row(&self, cx: &mut Context, out: &mut Vec<Stmt>, op: BinaryOp, value: Value) -> Value {
        [1, 2].into_iter().fold(value, |value, distance| {
            let (lane, other) = (cx.binary_imm(BinaryOp::Xor, self.thread, distance), cx.var_like(value));
            out.push(Stmt::op(Effect::Subgroup(SubgroupOp::Shuffle), &[value, lane], &[other]));
            cx.binary(op, value, other)
        })
    }

    /// Appends what adds a strip's weighted values to the sums. The weights already lie as the first factor must.
    fn mix(
        &self,
        cx: &mut Context,
        out: &mut Vec<Stmt>,
        weights: &[Vec<Value>],
        (values, stage): (&Operand, Value),
        totals: &mut [Totals],
    ) {
        let (matrix, values) = (self.attention.matrices[2], values.turned());
        for step in 0..STRIP / BLOCK {
            let fragment = |rows: &[Vec<Value>]| {
                [(0, 0), (1, 0), (0, 2), (1, 2)].map(|(row, cell)| {
                    let cell = 4 * step as usize + cell;
                    pack(cx, matrix.input, [rows[row][cell], rows[row][cell + 1]])
                })
            };
            let fragments: Vec<[Value; 4]> = weights.chunks(2).map(fragment).collect();
            for part in 0..matrix.width / BLOCK {
                let first = cx.linear(&[(stage, STRIP * values.pitch())], part * BLOCK);
                let columns = values.load(cx, out, first, step, false);
                for (fragment, rows) in fragments.iter().zip(totals.chunks_mut(2)) {
                    let [upper, lower] = rows else { unreachable!("a lane has two rows of a block") };
                    self.multiply(cx, out, [fragment, &columns], [&mut upper.sums, &mut lower.sums], part);
                }
            }
        }
    }

    /// Appends the epilogue for each of the lane's cells.
    fn finish(&self, cx: &mut Context, out: &mut Vec<Stmt>, rows: &[Totals]) {
        let Attention { column, epilogue, totals, .. } = self.attention;
        for (row, Totals { peak, weight, sums }) in (0..).zip(rows) {
            let (query, weight) = (self.query(cx, row), self.across_row(cx, out, BinaryOp::Add, *weight));
            let (counters, mut stmts) = (self.counters(cx, query), Vec::new());
            let point = |(cell, &sum): (u32, &Value)| {
                let own = totals.iter().copied().zip([*peak, weight, sum]).chain([(*column, self.place(cx, cell))]);
                Point::new(counters.iter().copied().chain(own), cx.always())
            };
            let mut points: Vec<Point> = (0..).zip(sums).map(point).collect();
            jam(cx, &mut points, &epilogue.stmts, &mut stmts);
            out.push(Stmt::when(cx.compare(CompareOp::Le, query, self.last), stmts));
        }
    }
}

/// Two weights, rounded to 16 bits each, in one word.
fn pack(cx: &mut Context, input: MatrixInput, weights: [Value; 2]) -> Value {
    let [low, high] = weights.map(|weight| {
        if input == MatrixInput::F16 {
            return cx.unary(UnaryOp::FloatToHalf, weight);
        }
        let bits = cx.bitcast(Type::I32, weight);
        let rounded = cx.binary_imm(BinaryOp::Add, bits, 1 << 15);
        cx.binary_imm(BinaryOp::UShr, rounded, 16)
    });
    let (low, high) = (cx.binary_imm(BinaryOp::And, low, 0xffff), cx.binary_imm(BinaryOp::Shl, high, 16));
    cx.binary(BinaryOp::Or, low, high)
}
