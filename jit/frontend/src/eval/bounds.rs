//! Bounds an `int` by interval arithmetic, so that an array whose length varies can be given room for the longest.

use super::{Evaluator, Flow};
use updraft_ir::{BinaryOp, Node, Type, UnaryOp, Value};

/// The least and the greatest value.
type Interval = (i64, i64);

const ANY: Interval = (i32::MIN as i64, i32::MAX as i64);

/// How many operations deep we look.
const DEPTH: u32 = 10;

impl Evaluator<'_> {
    /// A number that `value` never exceeds, if need be by assuming that the task's arguments stay the same.
    pub fn upper_bound(&mut self, value: Value) -> Flow<i64> {
        Ok(self.interval(value, DEPTH)?.1)
    }

    fn interval(&mut self, value: Value, depth: u32) -> Flow<Interval> {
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
            Node::Binary(op, a, b) => combine(op, self.interval(a, depth)?, self.interval(b, depth)?),
            Node::Select(_, a, b) => self.hull(&[a, b], depth)?,
            Node::Var(_) if let Some(sources) = self.merges.get(&value).cloned() => self.hull(&sources, depth)?,
            _ => ANY,
        };
        Ok(if low < ANY.0 || high > ANY.1 { ANY } else { (low, high) })
    }

    fn hull(&mut self, values: &[Value], depth: u32) -> Flow<Interval> {
        values.iter().try_fold((ANY.1, ANY.0), |(low, high), &value| {
            self.interval(value, depth).map(|next| (low.min(next.0), high.max(next.1)))
        })
    }
}

/// What `op` can give, before any overflow.
fn combine(op: BinaryOp, a: Interval, b: Interval) -> Interval {
    let count = (b.0 == b.1).then_some(b.0 & 31);
    match (op, count) {
        (BinaryOp::Add, _) => (a.0 + b.0, a.1 + b.1),
        (BinaryOp::Sub, _) => (a.0 - b.1, a.1 - b.0),
        (BinaryOp::Mul, _) => {
            let products = [a.0 * b.0, a.0 * b.1, a.1 * b.0, a.1 * b.1];
            products.into_iter().fold((i64::MAX, i64::MIN), |(low, high), it| (low.min(it), high.max(it)))
        }
        (BinaryOp::Div, Some(_)) if b.0 > 0 => (a.0 / b.0, a.1 / b.0),
        (BinaryOp::Rem, _) if b.0 > 0 => (a.0.clamp(1 - b.1, 0), a.1.clamp(0, b.1 - 1)),
        (BinaryOp::And, _) if b.0 >= 0 => (0, b.1),
        (BinaryOp::And, _) if a.0 >= 0 => (0, a.1),
        (BinaryOp::Min, _) => (a.0.min(b.0), a.1.min(b.1)),
        (BinaryOp::Max, _) => (a.0.max(b.0), a.1.max(b.1)),
        (BinaryOp::Shl, Some(count)) => (a.0 << count, a.1 << count),
        (BinaryOp::Shr, Some(count)) => (a.0 >> count, a.1 >> count),
        (BinaryOp::UShr, Some(count)) => (0, i64::from(u32::MAX) >> count),
        _ => ANY,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use BinaryOp::*;
    use updraft_ir::Scalar;

    #[test]
    fn every_result_is_in_its_interval() {
        let ends = [ANY.0, -33, -5, -1, 0, 1, 2, 7, 31, 33, ANY.1];
        let intervals: Vec<_> =
            ends.iter().flat_map(|&low| ends.map(|high| (low, high))).filter(|it| it.0 <= it.1).collect();
        let inside = |(low, high): Interval| ends.into_iter().filter(move |n| (low..=high).contains(n));
        for op in [Add, Sub, Mul, Div, Rem, And, Min, Max, Shl, Shr, UShr] {
            for (&a, &b) in intervals.iter().flat_map(|a| intervals.iter().map(move |b| (a, b))) {
                let (low, high) = combine(op, a, b);
                for (x, y) in inside(a).flat_map(|x| inside(b).map(move |y| (x, y))) {
                    let result = op.apply(Scalar::I32(x as i32), Scalar::I32(y as i32)).as_int().expect("an int");
                    assert!(
                        low < ANY.0 || high > ANY.1 || (low..=high).contains(&result),
                        "{op:?} {x} {y} {a:?} {b:?}"
                    );
                }
            }
        }
    }
}
