//! Bounds an `int` by interval arithmetic, so that an array whose length varies can be given room for the longest.

use super::state::CollectionId;
use super::{Evaluator, Flow};
use crate::class::Primitive;
use crate::limits;
use rustc_hash::FxHashMap;
use updraft_ir::{CompareOp, Node, Range, Substitution, Type, UnaryOp, Value, ValueList};

const ANY: Range = (i32::MIN as i128, i32::MAX as i128);

/// How many operations deep we look.
const DEPTH: u32 = 10;

/// What is known of numbers beside how they are computed.
#[derive(Default)]
pub struct Bounds {
    pub variables: FxHashMap<Value, Bound>,
    /// For a variable where paths meet, the last branch among them that the task's arguments decide.
    pub deciders: FxHashMap<Value, super::Place>,
    /// The outcomes of the tests on the way to the current instruction.
    pub truths: Vec<(Value, bool)>,
}

/// What is known of a variable.
#[derive(Clone)]
pub enum Bound {
    /// It is one of these, as they were where paths met.
    OneOf(ValueList),
    /// It is a length of at most this.
    Length(u32),
    /// It is the length of one of these rows.
    Row(CollectionId, Option<Primitive>),
}

impl Evaluator<'_> {
    /// A number that `value` never exceeds, if need be by assuming that the task's arguments stay the same.
    pub fn upper_bound(&mut self, value: Value) -> Flow<i128> {
        Ok(self.interval(value, DEPTH)?.1)
    }

    /// The room that a `length` is likely to need, which is known not to exceed `longest`. One that changes with the loops
    /// around it, as in the levels of a pyramid, is taken to be greatest on their first trips. It is zero if nothing tells.
    pub fn likely_bound(&mut self, length: Value, longest: i128) -> Flow<u32> {
        let limit = i128::from(limits::LIKELY_LENGTH);
        let mut first = length;
        for open in self.loops.iter().rev() {
            first = Substitution::of(open.starts.iter().copied()).value(&mut self.function.values, first);
        }
        // A test may bound a length far above its usual value, so only one that the arguments decide counts.
        if !self.function.values.is_uniform(first) {
            return Ok(0);
        }
        let likely = if longest <= limit { longest } else { self.upper_bound(first)? };
        Ok(if (0..=limit).contains(&likely) { likely as u32 } else { 0 })
    }

    fn interval(&mut self, value: Value, depth: u32) -> Flow<Range> {
        self.spend(1)?;
        let values = &self.function.values;
        let Some(depth) = depth.checked_sub(1).filter(|_| values.ty(value) == Type::I32) else { return Ok(ANY) };
        if values.is_uniform(value) {
            return Ok(self.constant_int(value)?.map_or(ANY, |n| (n.into(), n.into())));
        }
        let (low, high) = match values[value] {
            Node::Convert(_, flag) if values.ty(flag) == Type::Bool => (0, 1),
            Node::Unary(UnaryOp::PopCount | UnaryOp::LeadingZeros, _) => (0, 64),
            Node::Unary(UnaryOp::Neg, operand) => self.interval(operand, depth).map(|(low, high)| (-high, -low))?,
            Node::Binary(op, a, b) => op.range(self.interval(a, depth)?, self.interval(b, depth)?, 32).unwrap_or(ANY),
            Node::Select(_, a, b) => self.hull(&[a, b], depth)?,
            Node::Var(_) if let Some(bound) = self.bounds.variables.get(&value).cloned() => match bound {
                Bound::OneOf(sources) => self.hull(&sources, depth)?,
                Bound::Length(longest) => (0, longest.into()),
                Bound::Row(id, rows) => {
                    let longest = self.longest_row(id, rows)?;
                    self.limit_lengths(id, rows, longest)?;
                    (0, longest.into())
                }
            },
            _ => ANY,
        };
        self.tested(value, if low < ANY.0 || high > ANY.1 { ANY } else { (low, high) }, depth)
    }

    /// Narrows the interval of `value` by the comparisons that it has passed.
    fn tested(&mut self, value: Value, (mut low, mut high): Range, depth: u32) -> Flow<Range> {
        self.spend(self.bounds.truths.len() / 8)?;
        for (test, holds) in self.bounds.truths.clone() {
            let Node::Compare(op @ (CompareOp::Lt | CompareOp::Le), a, b) = self.function.values[test] else {
                continue;
            };
            let (lesser, greater) = if holds { (a, b) } else { (b, a) };
            let gap = i128::from((op == CompareOp::Lt) == holds);
            // Asking for a bound may tie the translation to an argument's value, so only a loose end is tightened.
            if lesser == value && high > limits::VARYING_LENGTH.into() {
                high = high.min(self.interval(greater, depth)?.1 - gap);
            } else if greater == value && low < 0 {
                low = low.max(self.interval(lesser, depth)?.0 + gap);
            }
        }
        Ok((low.min(high), high))
    }

    fn hull(&mut self, values: &[Value], depth: u32) -> Flow<Range> {
        values.iter().try_fold((ANY.1, ANY.0), |(low, high), &value| {
            self.interval(value, depth).map(|next| (low.min(next.0), high.max(next.1)))
        })
    }
}
