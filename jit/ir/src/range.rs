//! Interval arithmetic on integers.

use crate::BinaryOp;

/// The least and the greatest value, both included.
pub type Range = (i128, i128);

impl BinaryOp {
    /// The range of the result on integers of this many bits, before it wraps.
    pub fn range(self, a: Range, b: Range, bits: u32) -> Option<Range> {
        let count = (b.0 == b.1).then_some(b.0 as u32 & (bits - 1));
        Some(match self {
            BinaryOp::Add => (a.0 + b.0, a.1 + b.1),
            BinaryOp::Sub => (a.0 - b.1, a.1 - b.0),
            BinaryOp::Mul => {
                let corners = [a.0 * b.0, a.0 * b.1, a.1 * b.0, a.1 * b.1].into_iter();
                (corners.clone().min()?, corners.max()?)
            }
            BinaryOp::Div if b.0 > 0 => ((a.0 / b.0).min(a.0 / b.1), (a.1 / b.0).max(a.1 / b.1)),
            BinaryOp::UDiv if b.0 > 0 && a.0 >= 0 => (a.0 / b.1, a.1 / b.0),
            BinaryOp::Rem if b.0 > 0 => (a.0.clamp(1 - b.1, 0), a.1.clamp(0, b.1 - 1)),
            BinaryOp::URem if b.0 > 0 => (0, b.1 - 1),
            BinaryOp::And => (0, [a, b].iter().filter(|range| range.0 >= 0).map(|range| range.1).min()?),
            BinaryOp::Shl => (a.0 << count?, a.1 << count?),
            BinaryOp::Shr | BinaryOp::UShr if a.0 >= 0 && count.is_none() => (0, a.1),
            BinaryOp::UShr if a.0 < 0 => (0, ((1 << bits) - 1) >> count?),
            BinaryOp::Shr | BinaryOp::UShr => (a.0 >> count?, a.1 >> count?),
            BinaryOp::Min => (a.0.min(b.0), a.1.min(b.1)),
            BinaryOp::Max => (a.0.max(b.0), a.1.max(b.1)),
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Scalar;
    use BinaryOp::*;

    #[test]
    fn every_result_is_in_its_range() {
        let (least, most) = (i128::from(i32::MIN), i128::from(i32::MAX));
        let ends = [least, -33, -5, -1, 0, 1, 2, 7, 31, 33, most];
        let ranges: Vec<_> =
            ends.iter().flat_map(|&low| ends.map(|high| (low, high))).filter(|it| it.0 <= it.1).collect();
        let inside = |(low, high): Range| ends.into_iter().filter(move |n| (low..=high).contains(n));
        for op in [Add, Sub, Mul, Div, UDiv, Rem, URem, And, Min, Max, Shl, Shr, UShr] {
            for (&a, &b) in ranges.iter().flat_map(|a| ranges.iter().map(move |b| (a, b))) {
                let Some((low, high)) = op.range(a, b, 32).filter(|it| it.0 >= least && it.1 <= most) else { continue };
                for (x, y) in inside(a).flat_map(|x| inside(b).map(move |y| (x, y))) {
                    let result = op.apply(Scalar::I32(x as i32), Scalar::I32(y as i32)).as_int().expect("an int");
                    assert!((low..=high).contains(&result.into()), "{op:?} {x} {y} {a:?} {b:?}");
                }
            }
        }
    }
}
