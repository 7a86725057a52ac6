//! Interval arithmetic that the host evaluates: the least and greatest value of an integer over a range of trips.
//!
//! Unlike a proof it needs no guard and never fails. What it cannot follow may be anything.

use rustc_hash::FxHashMap;
use updraft_analysis::Context;
use updraft_ir::{BinaryOp, CompareOp, Node, Type, Value};

/// Two `I64`s. They lie in the range of an `I32`, except for an unknown `I64`, which is one wider at both ends.
pub(super) type Interval = [Value; 2];

#[derive(Default)]
pub(super) struct Intervals(FxHashMap<Value, Interval>);

impl Intervals {
    pub fn set(&mut self, variable: Value, interval: Interval) {
        self.0.insert(variable, interval);
    }

    /// Takes `index` to count from `start` up to `end`. Counters that those depend on must have been set.
    pub fn set_counter(&mut self, cx: &mut Context, index: Value, start: Value, end: Value) {
        let ([first, _], [_, limit]) = (self.of(cx, start), self.of(cx, end));
        let last = cx.binary_imm(BinaryOp::Add, limit, -1);
        let interval =
            if cx.ty(index) == Type::I32 { [first, last] } else { unless_too_wide(cx, Type::I64, [first, limit]) };
        self.set(index, interval);
    }

    pub fn of(&mut self, cx: &mut Context, value: Value) -> Interval {
        if let Some(&known) = self.0.get(&value) {
            return known;
        }
        let ty = cx.ty(value);
        let interval = self.unwrapped(cx, value).map_or(anything(cx, ty), |exact| unless_too_wide(cx, ty, exact));
        self.set(value, interval);
        interval
    }

    /// The interval that `value` would have if its operation could not overflow.
    fn unwrapped(&mut self, cx: &mut Context, value: Value) -> Option<Interval> {
        if cx.is_host(value) {
            return Some([cx.convert(Type::I64, value); 2]);
        }
        match cx[value] {
            Node::Convert(_, a) if cx.ty(a).is_int() => Some(self.of(cx, a)),
            Node::Select(_, a, b) => {
                let ends = [self.of(cx, a), self.of(cx, b)].concat();
                Some(hull(cx, &ends))
            }
            Node::Binary(BinaryOp::URem | BinaryOp::And, _, b) if cx.ty(b) == Type::I32 && cx.is_host(b) => {
                let (zero, limit) = (cx.constant(0_i64), cx.convert(Type::I64, b));
                let (is_positive, [low, high]) = (cx.less(zero, limit), anything(cx, Type::I32));
                Some([cx.select(is_positive, zero, low), cx.select(is_positive, limit, high)])
            }
            Node::Binary(op, a, b) => {
                let is_by_constant = cx.ty(a) == Type::I32 && cx.as_int(b).is_some_and(|n| n > 0);
                let is_extreme_at_corners = match op {
                    BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Min | BinaryOp::Max => true,
                    BinaryOp::Div => is_by_constant,
                    BinaryOp::Shl | BinaryOp::Shr => is_by_constant && cx.as_int(b) < Some(31),
                    _ => false,
                };
                is_extreme_at_corners.then(|| {
                    let [a0, a1] = self.of(cx, a);
                    let [b0, b1] = if op.is_shift() { [b; 2] } else { self.of(cx, b) };
                    let corners = [(a0, b0), (a0, b1), (a1, b0), (a1, b1)].map(|(a, b)| cx.binary(op, a, b));
                    hull(cx, &corners)
                })
            }
            _ => None,
        }
    }
}

/// The least interval that holds all of `ends`, of which there is at least one.
pub(super) fn hull(cx: &mut Context, ends: &[Value]) -> Interval {
    [BinaryOp::Min, BinaryOp::Max].map(|op| ends[1..].iter().fold(ends[0], |so_far, &end| cx.binary(op, so_far, end)))
}

fn anything(cx: &mut Context, ty: Type) -> Interval {
    let margin = i64::from(ty == Type::I64);
    [i64::from(i32::MIN) - margin, i64::from(i32::MAX) + margin].map(|end| cx.constant(end))
}

fn unless_too_wide(cx: &mut Context, ty: Type, [low, high]: Interval) -> Interval {
    let [least, greatest] = anything(cx, Type::I32);
    let (above, below) = (cx.compare(CompareOp::Le, least, low), cx.compare(CompareOp::Le, high, greatest));
    let (fits, [any_low, any_high]) = (cx.and(above, below), anything(cx, ty));
    [cx.select(fits, low, any_low), cx.select(fits, high, any_high)]
}
