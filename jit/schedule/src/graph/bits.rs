//! Integers as weighted sums of the bits of one variable.
//!
//! Sums, masks, shifts and divisions by powers of two all keep that form, so every way to spell the index of a
//! butterfly's wing comes to the same.

use super::flatten::{Access, Flat};
use rustc_hash::FxHashMap;
use std::array::from_fn;
use std::collections::BTreeMap;
use updraft_analysis::{Context, walk_values};
use updraft_ir::{BinaryOp, CompareOp, Node, Scalar, Substitution, Type, UnaryOp, Value, Values};

const MAX_DEPTH: u32 = 200;

/// `constant`, and the weight of each bit of the variable that is set. A `Bool` is 0 or 1.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Sum {
    weights: [i64; 32],
    constant: i64,
}

/// A bit of a number.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Bit {
    /// The bit of the variable that it copies. With none it copies a zero.
    pub source: Option<usize>,
    pub is_flipped: bool,
}

impl Bit {
    pub const ZERO: Bit = Bit { source: None, is_flipped: false };

    fn combined(self, op: BinaryOp, other: Bit) -> Option<Bit> {
        let (a, b) = if self.source.is_none() { (other, self) } else { (self, other) };
        let fixed = |is_flipped| Bit { source: None, is_flipped };
        Some(match (op, b.source) {
            (BinaryOp::Xor, None) => Bit { is_flipped: a.is_flipped != b.is_flipped, ..a },
            (_, None) if b.is_flipped == (op == BinaryOp::And) => a,
            (_, None) => b,
            _ if a.source != b.source => return None,
            (BinaryOp::Xor, _) => fixed(a != b),
            _ if a == b => a,
            _ => fixed(op == BinaryOp::Or),
        })
    }
}

impl Sum {
    fn constant(constant: impl Into<i64>) -> Sum {
        Sum { weights: [0; 32], constant: constant.into() }
    }

    /// The number that has these bits, from the lowest.
    pub fn of_bits(bits: impl IntoIterator<Item = Bit>) -> Sum {
        let mut sum = Sum::constant(0);
        for (position, bit) in bits.into_iter().enumerate() {
            let weight = i64::from(1_i32 << position);
            sum.constant += if bit.is_flipped { weight } else { 0 };
            bit.source.inspect(|&source| sum.weights[source] += if bit.is_flipped { -weight } else { weight });
        }
        sum
    }

    /// The variable, of which only the bits of `free` can be set, with those of `flips` flipped.
    pub fn variable(free: u32, flips: u32) -> Sum {
        Sum::of_bits(
            (0..31).map(|at| Bit { source: (free >> at & 1 == 1).then_some(at), is_flipped: flips >> at & 1 == 1 }),
        )
    }

    /// The low bits of the variable, moved to the places of `mask`.
    pub fn deposited(mask: u32) -> Sum {
        let source = |at: u32| (mask >> at & 1 == 1).then_some((mask & ((1 << at) - 1)).count_ones() as usize);
        Sum::of_bits((0..31).map(|at| Bit { source: source(at), is_flipped: false }))
    }

    fn plus(&self, scale: i64, other: &Sum) -> Sum {
        let weights = from_fn(|bit| self.weights[bit] + scale * other.weights[bit]);
        Sum { weights, constant: self.constant + scale * other.constant }
    }

    fn range(&self) -> (i64, i64) {
        let total = |pick: fn(i64, i64) -> i64| self.constant + self.weights.iter().map(|&it| pick(it, 0)).sum::<i64>();
        (total(i64::min), total(i64::max))
    }

    /// What a bit of the variable adds.
    pub fn weight(&self, bit: usize) -> i64 {
        self.weights[bit]
    }

    pub fn as_constant(&self) -> Option<i64> {
        (self.weights == [0; 32]).then_some(self.constant)
    }

    fn is_negative(&self) -> Option<bool> {
        let (least, most) = self.range();
        (most < 0 || least >= 0).then_some(most < 0)
    }

    /// Its bits, if adding it up makes no carry.
    pub fn bits(&self) -> Option<[Bit; 32]> {
        let least = self.range().0;
        // The sign bit is the one whose weight is negative as it stands.
        if let Some(source) = self.weights.iter().position(|&weight| weight == i32::MIN.into()) {
            let mut rest = *self;
            rest.weights[source] = 0;
            let mut bits = rest.bits().filter(|bits| bits[31] == Bit::ZERO)?;
            bits[31].source = Some(source);
            return Some(bits);
        }
        let mut bits = from_fn(|at| Bit { source: None, is_flipped: least >> at & 1 == 1 });
        for (source, &weight) in self.weights.iter().enumerate().filter(|(_, weight)| **weight != 0) {
            let bit = &mut bits[weight.trailing_zeros() as usize];
            (weight.unsigned_abs().is_power_of_two() && weight.abs() < 1 << 31 && *bit == Bit::ZERO).then_some(())?;
            *bit = Bit { source: Some(source), is_flipped: weight < 0 };
        }
        Some(bits)
    }

    /// An `I32` for it. Bits whose weights are in step stay together.
    pub fn build(&self, cx: &mut Context, variable: Value) -> Value {
        let mut runs = BTreeMap::<(i64, i64), i64>::new();
        for (bit, &weight) in (0..).zip(&self.weights).filter(|(_, weight)| **weight != 0) {
            let zeros = weight.trailing_zeros();
            *runs.entry((weight >> zeros, i64::from(zeros) - bit)).or_default() |= 1 << bit;
        }
        let constant = cx.int(self.constant);
        runs.into_iter().fold(constant, |sum, ((odd, shift), mask)| {
            let part = cx.binary_imm(BinaryOp::And, variable, mask);
            let lowered = cx.binary_imm(BinaryOp::UShr, part, (-shift).max(0));
            let term = cx.binary_imm(BinaryOp::Mul, lowered, odd << shift.max(0));
            cx.add(sum, term)
        })
    }
}

/// Finds the sums that values are.
pub(super) struct Sums {
    variable: Value,
    known: FxHashMap<Value, Option<Sum>>,
}

impl Sums {
    /// Only the bits of `free` can be set in the `variable`.
    pub fn new(variable: Value, free: u32) -> Sums {
        Sums { variable, known: [(variable, Some(Sum::variable(free, 0)))].into_iter().collect() }
    }

    pub fn of(&mut self, values: &Values, value: Value) -> Option<Sum> {
        self.sum(values, value, 0)
    }

    /// `value`, with each part that is a sum spelt in the one way that [`Sum::build`] has.
    pub fn plain(&mut self, cx: &mut Context, value: Value) -> Value {
        let mut parts = Vec::new();
        walk_values(cx, vec![value], |part| {
            let sum = self.of(cx, part).filter(|_| cx.as_const(part).is_none());
            parts.extend(sum.map(|sum| (part, sum)));
            sum.is_none()
        });
        let spelt = |(part, sum): (Value, Sum)| {
            let number = sum.build(cx, self.variable);
            (part, cx.narrowed(number, cx.ty(part)))
        };
        Substitution::of(parts.into_iter().map(spelt).collect::<Vec<_>>()).value(cx, value)
    }

    fn sum(&mut self, values: &Values, value: Value, depth: u32) -> Option<Sum> {
        if let Some(&known) = self.known.get(&value) {
            return known;
        }
        let fits = |sum: &Sum| <[i64; 2]>::from(sum.range()).iter().all(|&end| i32::try_from(end).is_ok());
        let is_open = depth < MAX_DEPTH && matches!(values.ty(value), Type::I32 | Type::Bool);
        let sum = is_open.then(|| self.evaluate(values, value, depth + 1)).flatten().filter(fits);
        self.known.insert(value, sum);
        sum
    }

    fn evaluate(&mut self, values: &Values, value: Value, depth: u32) -> Option<Sum> {
        let mut of = |operand| self.sum(values, operand, depth);
        match values[value] {
            Node::Const(Scalar::Bool(truth)) => Some(Sum::constant(truth)),
            Node::Const(number) => number.as_int().map(Sum::constant),
            Node::Convert(_, a) => of(a),
            Node::Unary(UnaryOp::Neg, a) => Some(Sum::constant(0).plus(-1, &of(a)?)),
            Node::Unary(UnaryOp::Not, a) => Some(Sum::constant(1).plus(-1, &of(a)?)),
            Node::Select(test, a, b) => of(test)?.as_constant().and_then(|test| of(if test == 1 { a } else { b })),
            Node::Compare(op, a, b) => compare(op, &of(a)?, &of(b)?).map(Sum::constant),
            Node::Binary(op, a, b) => binary(op, &of(a)?, &of(b)?),
            _ => None,
        }
    }
}

fn compare(op: CompareOp, a: &Sum, b: &Sum) -> Option<bool> {
    let (is_less, is_more) = (a.plus(-1, b).is_negative(), b.plus(-1, a).is_negative());
    match op {
        CompareOp::ULt | CompareOp::ULe if a.is_negative()? || b.is_negative()? => None,
        CompareOp::Lt | CompareOp::ULt => is_less,
        CompareOp::Le | CompareOp::ULe => is_more.map(|is_more| !is_more),
        CompareOp::Eq | CompareOp::Ne => Some((is_less? || is_more?) == (op == CompareOp::Ne)),
    }
}

fn binary(op: BinaryOp, a: &Sum, b: &Sum) -> Option<Sum> {
    use BinaryOp::*;
    let scaled = |sum: &Sum, scale: i64| Sum::constant(0).plus(scale, sum);
    let natural = || a.bits().filter(|_| a.is_negative() == Some(false));
    Some(match (op, b.as_constant()) {
        (Add, _) => a.plus(1, b),
        (Sub, _) => a.plus(-1, b),
        (Min | Max, _) => *if a.plus(-1, b).is_negative()? == (op == Min) { a } else { b },
        (Mul, Some(n)) if n.abs() < 1 << 26 => scaled(a, n),
        (Mul, None) => return binary(Mul, b, &Sum::constant(a.as_constant()?)),
        (Shl, Some(n @ 0..32)) if let Some(bits) = a.bits() => {
            Sum::of_bits(std::iter::repeat_n(Bit::ZERO, n as usize).chain(bits).take(32))
        }
        (Shl, Some(n @ 0..26)) => scaled(a, 1 << n),
        (UShr, Some(n @ 0..32)) => Sum::of_bits(a.bits()?.into_iter().skip(n as usize)),
        (Shr, Some(n @ 0..32)) => Sum::of_bits(natural()?.into_iter().skip(n as usize)),
        (Div | UDiv, Some(n @ 1..)) if n.count_ones() == 1 => {
            Sum::of_bits(natural()?.into_iter().skip(n.ilog2() as usize))
        }
        (Rem | URem, Some(n @ 1..)) if n.count_ones() == 1 => {
            Sum::of_bits(natural()?.into_iter().take(n.ilog2() as usize))
        }
        (And | Or | Xor, _) => {
            let bits = a.bits()?.into_iter().zip(b.bits()?).map(|(x, y)| x.combined(op, y));
            Sum::of_bits(bits.collect::<Option<Vec<_>>>()?)
        }
        _ => return None,
    })
}

/// The counters of a nest, innermost first, as the bits of an iteration's number: the variable, its start and its bits.
pub(super) struct Counters(Vec<(Value, Value, u32)>);

impl Counters {
    pub fn of(cx: &mut Context, flat: &Flat) -> Option<Counters> {
        let counters = &flat.accesses.iter().find(|access| access.is_store)?.counters;
        let is_inside = |access: &Access| {
            if access.is_store { access.counters == *counters } else { counters.starts_with(&access.counters) }
        };
        (flat.accesses.iter().all(is_inside) && flat.limits.len() == counters.len()).then_some(())?;
        let counter = |&counter: &Value| {
            let [start, end] = flat.limits[&counter];
            let trips = u32::try_from(cx.poly(end).minus(&cx.poly(start)).as_constant()?).ok()?;
            trips.is_power_of_two().then(|| (counter, start, trips.ilog2()))
        };
        Some(Counters(counters.iter().rev().map(counter).collect::<Option<_>>()?)).filter(|all| all.total() < 31)
    }

    pub fn total(&self) -> u32 {
        self.0.iter().map(|counter| counter.2).sum()
    }

    /// The counters in the iteration whose number has these bits of `variable`.
    pub fn values(&self, cx: &mut Context, variable: Value, bit: impl Fn(usize) -> Bit) -> Vec<(Value, Value)> {
        let (mut values, mut end) = (Vec::new(), self.total() as usize);
        for &(counter, start, bits) in self.0.iter().rev() {
            let trip = Sum::of_bits((end - bits as usize..end).map(&bit)).build(cx, variable);
            let start = Substitution::of(values.clone()).value(cx, start);
            values.push((counter, cx.add(start, trip)));
            end -= bits as usize;
        }
        values
    }

    /// The bits of `index`, as those of the iteration's number.
    pub fn bits_of(&self, cx: &mut Context, index: Value) -> Option<[Bit; 32]> {
        self.sum_of(cx, index)?.bits()
    }

    /// `index` as a sum of the bits of the iteration's number.
    pub fn sum_of(&self, cx: &mut Context, index: Value) -> Option<Sum> {
        let number = cx.var(Type::I32);
        let values = self.values(cx, number, |bit| Bit { source: Some(bit), is_flipped: false });
        let mut sums = Sums::new(number, (1 << self.total()) - 1);
        values.iter().try_for_each(|&(_, value)| sums.of(cx, value).map(drop))?;
        let index = Substitution::of(values).value(cx, index);
        sums.of(cx, index)
    }
}
