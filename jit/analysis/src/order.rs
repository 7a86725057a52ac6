//! Numbers what a loop does in the order in which Java would do it, so that parallel code can tell what came first.

use crate::Context;
use updraft_ir::{BinaryOp, CompareOp, For, Op, Region, Stmt, Type, Value};

/// The iterations that a loop is taken to have room for, if nothing bounds them.
const MOST_ITERATIONS: i64 = u32::MAX as i64;

/// The places of some operations among all their runs in one run of a loop. Some places may stay unused.
pub struct Positions {
    /// An `I64` for each operation, in the order of the text. It may be used where the operation is.
    pub of: Vec<Value>,
    /// Their number, as a uniform `I64`. It is only right if [`Context::is_below`] accepts `estimate`.
    pub count: Value,
    /// The same as an `F64`, which cannot overflow.
    pub estimate: Value,
    /// Whether each run has a place of its own. The iterations of a loop with no count share theirs.
    pub are_distinct: bool,
}

impl Context<'_> {
    /// A uniform `I64` that the counter of a loop never gets as far as from its start.
    pub fn span_bound(&mut self, count: &For) -> Value {
        let span = self.exact(count.end).minus(&self.exact(count.start));
        let most = self.greatest(&span).map(|most| most.build(self, Type::I64));
        let most = most.into_iter().chain(self.window(count.start, count.end));
        let most = most.reduce(|a, b| self.binary(BinaryOp::Min, a, b)).unwrap_or_else(|| self.constant(i64::MAX));
        let most = if self.ty(count.index) == Type::I32 {
            self.binary_imm(BinaryOp::Min, most, MOST_ITERATIONS)
        } else {
            most
        };
        self.binary_imm(BinaryOp::Max, most, 1)
    }

    /// How far the counter of a loop is from its start, as an `I64`.
    pub fn progress(&mut self, count: &For) -> Value {
        let [index, start] = [count.index, count.start].map(|value| self.convert(Type::I64, value));
        self.sub(index, start)
    }

    /// Whether a uniform `F64` is below `2^bits`, in every run of the program or in none.
    pub fn is_below(&mut self, estimate: Value, bits: u32) -> bool {
        let test = self.compare_imm(CompareOp::Lt, estimate, 1 << bits);
        self.pin(test) == Some(true)
    }

    /// The positions of the operations in `count` that pass `is_wanted`.
    pub fn positions(&mut self, count: &For, is_wanted: &impl Fn(&Op) -> bool) -> Positions {
        self.positions_through(count, is_wanted, u32::BITS)
    }

    fn positions_through(&mut self, count: &For, is_wanted: &impl Fn(&Op) -> bool, bits: u32) -> Positions {
        let mut inner = self.positions_in(&count.body, is_wanted, bits);
        if !inner.of.is_empty() {
            let (mut progress, mut bound) = (self.progress(count), self.span_bound(count));
            let is_unbounded = self.peek(bound) >= Some(i32::MAX.into());
            if is_unbounded && (bits < u32::BITS || self.ty(count.index) == Type::I64) {
                (progress, bound) =
                    (self.binary_imm(BinaryOp::Min, progress, (1 << bits) - 1), self.constant(1_i64 << bits));
                inner.are_distinct = false;
            }
            let (first, wide) = (self.mul(progress, inner.count), self.convert(Type::F64, bound));
            inner.of.iter_mut().for_each(|position| *position = self.add(first, *position));
            (inner.count, inner.estimate) = (self.mul(bound, inner.count), self.mul(wide, inner.estimate));
        }
        inner
    }

    /// The same for a region. Of a loop that nothing bounds, only the first `2^bits` iterations are told apart.
    pub fn positions_in(&mut self, region: &Region, is_wanted: &impl Fn(&Op) -> bool, bits: u32) -> Positions {
        let (zero, one) = (self.constant(0_i64), self.constant(1_i64));
        let mut all = Positions { of: Vec::new(), count: zero, estimate: self.constant(0.0_f64), are_distinct: true };
        for stmt in &region.stmts {
            let parts: Vec<Positions> = match stmt {
                Stmt::Op(op) if is_wanted(op) => {
                    vec![Positions { of: vec![zero], count: one, estimate: self.constant(1.0_f64), are_distinct: true }]
                }
                Stmt::For(count) => vec![self.positions_through(count, is_wanted, bits)],
                _ => stmt.regions().iter().map(|inner| self.positions_in(inner, is_wanted, bits)).collect(),
            };
            for part in parts.into_iter().filter(|part| !part.of.is_empty()) {
                all.of.extend(part.of.into_iter().map(|position| self.add(all.count, position)));
                (all.count, all.estimate) = (self.add(all.count, part.count), self.add(all.estimate, part.estimate));
                all.are_distinct &= part.are_distinct && !matches!(stmt, Stmt::Loop(_));
            }
        }
        all
    }
}
