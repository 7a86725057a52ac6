//! Estimates how much work statements are. Nothing but speed may depend on the answers.

use super::Poly;
use crate::{Context, closure, walk_values};
use rustc_hash::FxHashMap;
use updraft_ir::{BinaryOp, Buffer, CompareOp, Effect, For, Node, Op, Region, Stmt, Type, Value};

/// Stands in for the trips of a loop that data decides, in every estimate. It is odd, so that nothing seems aligned.
pub const UNKNOWN_TRIPS: i64 = 33;
/// Estimates stop here, so that their products cannot overflow.
const MOST: i64 = 1 << 30;
/// No step cuts a loop into longer strips.
const LONGEST_STRIP: i64 = 1 << 10;
/// A program serves until an estimate is this many times the threshold that it fell short of.
const SLACK: i64 = 2;

impl Context<'_> {
    /// A uniform `I64` that `end - start` does not exceed, if the limits of the enclosing loops give one.
    pub fn longest_span(&mut self, start: Value, end: Value) -> Option<Value> {
        let mark = self.assume.mark();
        let span = self.poly(end).minus(&self.poly(start));
        let most = self.greatest(&span);
        self.assume.retract(mark);
        // All that is known of a loaded limit is the range of its type, and so it is of the strips that it is cut into.
        let is_quotient =
            |atom| matches!(self[atom], Node::Binary(BinaryOp::UDiv | BinaryOp::UShr, ..)) && !self.is_uniform(atom);
        let limit = if closure(self, [end]).into_iter().any(is_quotient) { MOST / LONGEST_STRIP } else { MOST };
        let is_told = |most: &Poly| most.constant_term() < limit.into();
        let most = most.filter(is_told).map(|most| most.build(self, Type::I64));
        most.into_iter().chain(self.window(start, end)).reduce(|a, b| self.binary(BinaryOp::Min, a, b))
    }

    /// A uniform `I64` that `end - start` never exceeds, if they are clamped ends of a window, as `max(0, x - r)` and
    /// `min(n, x + r)` are. That holds even if `x + r` overflows.
    pub fn window(&mut self, start: Value, end: Value) -> Option<Value> {
        let (last, extra) = match self.split_offset(end) {
            (Some(last), extra @ 0..) if matches!(self[last], Node::Binary(BinaryOp::Min, ..)) => (last, extra),
            _ => (end, 0),
        };
        let [starts, ends] = [(start, BinaryOp::Max), (last, BinaryOp::Min)].map(|(limit, clamp)| {
            let mut parts = Vec::new();
            walk_values(self, vec![limit], |part| {
                let is_clamp = matches!(self[part], Node::Binary(op, ..) if op == clamp);
                parts.extend((!is_clamp && !self.is_uniform(part)).then_some(part));
                is_clamp
            });
            parts
        });
        (self.ty(start) == Type::I32 && (starts != [start] || ends != [end])).then_some(())?;
        let mut pairs = starts.iter().flat_map(|&start| ends.iter().map(move |&end| (start, end)));
        pairs.find_map(|(start, end)| {
            let width = self.poly(end).minus(&self.poly(start));
            width.atoms().all(|atom| self.is_uniform(atom)).then_some(())?;
            let width = width.build(self, Type::I32);
            (self.peek(width)? >= 0).then_some(())?;
            let width = self.convert(Type::I64, width);
            let width = self.binary_imm(BinaryOp::And, width, u32::MAX.into());
            Some(self.binary_imm(BinaryOp::Add, width, extra))
        })
    }

    /// Notes the loops over a row whose limits or length come from a table. The rows are taken to fill the array that
    /// the loop walks. A loop that data ends and that runs once, as over the lines of a text, is such an array's only row.
    pub(crate) fn learn_row_lengths(&mut self, region: &Region, is_task: bool) {
        let once = region.stmts.iter().filter(|_| is_task);
        let outermost: Vec<Value> = once.filter(|it| matches!(it, Stmt::For(_))).map(|it| it.params()[0]).collect();
        let (mut tables, mut carried) = (FxHashMap::default(), Vec::<Value>::new());
        region.walk(&mut |stmt| carried.extend(if let Stmt::For(count) = stmt { &count.params[..] } else { &[] }));
        region.walk(&mut |stmt| match stmt {
            // Searches that each go on where the last one ended share one walk along their array.
            Stmt::For(count)
                if count.body.escapes() && self.split_offset(count.start).0.is_some_and(|it| carried.contains(&it)) =>
            {
                let few = self.constant(2_i64);
                self.row_lengths.insert(count.index, few);
            }
            Stmt::Op(Op { effect: Effect::Load(buffer), args, results, .. }) if !self.is_uniform(args[0]) => {
                tables.extend(results.iter().map(|&it| (it, (*buffer, args[0]))))
            }
            Stmt::For(count)
                if outermost.contains(&count.index) && self.longest_span(count.start, count.end).is_none() =>
            {
                if let Some(entries) = self.walked_by(count).and_then(|array| self.function.buffers[array].length) {
                    let entries = self.convert(Type::I64, entries);
                    self.row_lengths.insert(count.index, entries);
                }
            }
            Stmt::For(count) => {
                let Some(&(table, last)) = tables.get(&self.end_unless_skipped(count)) else { return };
                let first = tables.get(&count.start).filter(|it| it.0 == table).map(|it| it.1);
                if first.is_none() && self.as_int(count.start).is_none() {
                    return;
                }
                // A loop may take several rows of the table at once.
                let taken = first.map(|first| self.poly(last).minus(&self.poly(first)));
                let taken = taken.filter(|taken| taken.atoms().all(|atom| self.is_uniform(atom)));
                let taken = taken.unwrap_or(Poly::constant(1)).build(self, Type::I32);
                let lengths = [self.walked_by(count), Some(table)].map(|array| self.function.buffers[array?].length);
                let average = if let [Some(entries), Some(rows)] = lengths {
                    let taken = self.binary_imm(BinaryOp::Max, taken, 1);
                    let rows = self.binary(BinaryOp::Div, rows, taken);
                    let rows = self.binary_imm(BinaryOp::Max, rows, 1);
                    let average = self.binary(BinaryOp::Div, entries, rows);
                    self.convert(Type::I64, average)
                } else {
                    self.constant(1_i64)
                };
                self.row_lengths.insert(count.index, average);
            }
            _ => {}
        });
    }

    /// The first array in device memory that a loop reads at its counter, or at the sum of its counter and a start.
    pub fn walked_by(&self, count: &For) -> Option<Buffer> {
        let follows = |index: Value| {
            index == count.index
                || matches!(self[index], Node::Binary(BinaryOp::Add, a, b) if [a, b].contains(&count.index))
        };
        let mut walked = None;
        count.body.walk_ops(|op| {
            walked = walked.or(op.effect.reads().filter(|&array| self.is_global(array) && follows(op.args[0])));
        });
        walked
    }

    /// The end of a loop, leaving aside that a test may give it no trips.
    pub fn end_unless_skipped(&self, count: &For) -> Value {
        match self[count.end] {
            Node::Select(_, start, end) | Node::Select(_, end, start) if start == count.start => end,
            _ => count.end,
        }
    }

    /// The average length of the rows that `count` walks, as a uniform `I64`, if a table has their limits.
    pub fn average_row(&self, count: &For) -> Option<Value> {
        self.row_lengths.get(&count.index).copied()
    }

    /// The trips of a loop, as a uniform `I64`.
    pub fn trips(&mut self, count: &For) -> Value {
        let Some(span) = self.longest_span(count.start, count.end) else {
            let (average, usual) = (self.row_lengths.get(&count.index).copied(), self.constant(UNKNOWN_TRIPS));
            return average.map_or(usual, |average| self.binary(BinaryOp::Max, average, usual));
        };
        let step = self.as_int(count.step).unwrap_or(1);
        let trips = self.binary_imm(BinaryOp::Div, span, step);
        let trips = self.binary_imm(BinaryOp::Max, trips, 0);
        self.binary_imm(BinaryOp::Min, trips, MOST)
    }

    /// The trips that the innermost loops of `stmts` make in all, as a uniform `I64`.
    pub fn work(&mut self, stmts: &[Stmt]) -> Value {
        let none = self.constant(0_i64);
        stmts.iter().fold(none, |sum, stmt| {
            let own = match stmt {
                Stmt::For(count) => self.loop_work(count),
                Stmt::Loop(repeat) => {
                    let trips = self.constant(UNKNOWN_TRIPS);
                    self.repeated_work(trips, &repeat.body.stmts)
                }
                _ => stmt.regions().iter().fold(none, |most, arm| {
                    let work = self.work(&arm.stmts);
                    self.binary(BinaryOp::Max, most, work)
                }),
            };
            self.add(sum, own)
        })
    }

    /// [`Context::work`] for one loop.
    pub fn loop_work(&mut self, count: &For) -> Value {
        let trips = self.trips(count);
        self.repeated_work(trips, &count.body.stmts)
    }

    fn repeated_work(&mut self, trips: Value, body: &[Stmt]) -> Value {
        let each = self.work(body);
        let each = self.binary_imm(BinaryOp::Max, each, 1);
        self.times(trips, each)
    }

    /// The product of two estimates.
    pub fn times(&mut self, a: Value, b: Value) -> Value {
        let [a, b] = [a, b].map(|factor| self.binary_imm(BinaryOp::Min, factor, MOST));
        let product = self.mul(a, b);
        self.binary_imm(BinaryOp::Min, product, MOST)
    }

    /// Whether an estimate is at least `threshold`. If it is not, much larger arguments will get another program.
    pub fn reaches(&mut self, estimate: Value, threshold: i64) -> bool {
        let reaches = self.peek(estimate).is_some_and(|now| now >= threshold);
        // The bits of a float `@Reduce` may follow from the answer, so earlier arguments must have no say in it.
        let rounds = self.function.buffers.values().any(|data| data.reduce && data.element.ty().is_float());
        if rounds || !reaches {
            let is_small =
                self.compare_imm(CompareOp::Lt, estimate, if rounds { threshold } else { SLACK * threshold });
            self.pin(is_small);
        }
        reaches
    }
}
