//! Decides which numbers must be tested so that flushing cannot have changed a run of `float` operations.
//!
//! A number is *coarse* if it is a multiple of the least normal `float`, or is not finite. Sums of coarse numbers are
//! coarse, so they never meet a denormal and need no test. Every operation here is made to give a coarse result, whose
//! *size* says that it is zero or at least 2 to that power. Where sizes do not prove that, a number is tested.

use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, BTreeSet};
use updraft_ir::{BinaryOp, CompareOp, Node, Scalar, Type, UnaryOp, Value, Values};

/// The size of the least normal `float`.
pub const LEAST: i32 = -126;

/// The digits of a `float` after its first.
pub const FRACTION: i32 = 23;

/// Every `float` of this size is coarse.
pub const COARSE: i32 = LEAST + FRACTION;

/// The size that stands for zeros, infinities and huge numbers.
const HUGE: i32 = 100;

/// How many choices deep a size is looked for.
const CHOICES: u32 = 3;

/// The size that a number from earlier code has, unless a `Bool` casts doubt on it.
#[derive(Clone, Copy)]
pub struct Fact {
    pub size: i32,
    pub doubt: Value,
}

/// The tests of one run of operations.
#[derive(Default)]
pub struct Tests {
    /// The sizes that numbers have if all the tests pass.
    pub sizes: FxHashMap<Value, i32>,
    /// The operands that are tested, each with the size that it must have.
    pub operands: BTreeMap<Value, i32>,
    /// The results that are tested, each with whether flushing may really have changed it.
    results: BTreeMap<Value, Value>,
    /// Those of them that are zero or NaN only if a later one is too.
    covered: BTreeSet<Value>,
    pub doubts: BTreeSet<Value>,
}

/// What decides the tests of one operation.
pub struct Sizing<'a> {
    pub values: &'a mut Values,
    pub tests: &'a mut Tests,
    pub facts: &'a FxHashMap<Value, Fact>,
}

impl Sizing<'_> {
    /// Adds the tests for `value`. If its factors are `shared` with many other products, they are tested in its place.
    pub fn add(&mut self, value: Value, shared: bool) {
        let size = match self.values[value] {
            Node::Unary(UnaryOp::Neg | UnaryOp::Abs | UnaryOp::FloatToHalf, a) | Node::Convert(Type::F64, a) => {
                self.coarse(a);
                return;
            }
            Node::Compare(_, a, b) => {
                _ = [a, b].map(|operand| self.coarse(operand));
                return;
            }
            Node::Unary(UnaryOp::Sqrt, a) => self.coarse(a) >> 1,
            Node::Unary(_, a) => self.coarse(a).max(0),
            Node::Binary(BinaryOp::Min | BinaryOp::Max, a, b) => self.coarse(a).min(self.coarse(b)),
            Node::Binary(BinaryOp::Add | BinaryOp::Sub, a, b) => match self.constant(a).or(self.constant(b)) {
                // A term that cancels much of a constant is about as large as that.
                Some(size @ -100..) => size - FRACTION - 2,
                _ => self.coarse(a).min(self.coarse(b)) - FRACTION,
            },
            Node::Binary(BinaryOp::Mul, a, b) => self.product(value, [a, b], shared),
            Node::Binary(BinaryOp::Div, a, b) => {
                self.coarse(b);
                self.test_result(value, &[a])
            }
            Node::Fma(a, b, c) => self.fused(value, [a, b, c], shared),
            Node::Convert(_, wide) => {
                let (small, nonzero) = (self.is_small(value), self.values.compare_imm(CompareOp::Ne, wide, 0));
                self.tests.results.insert(value, self.values.and(small, nonzero));
                COARSE
            }
            node => unreachable!("flushing cannot change {node:?}"),
        };
        self.tests.sizes.insert(value, size.clamp(LEAST, HUGE));
    }

    fn product(&mut self, value: Value, [a, b]: [Value; 2], shared: bool) -> i32 {
        if self.values.as_const(b).and_then(Scalar::as_float).is_some_and(|factor| factor.fract() == 0.0) {
            return self.coarse(a);
        }
        let by_factors = self.factors([a, b], COARSE, shared);
        let by_factors = by_factors.or_else(|| self.beside_difference(a, b)).or_else(|| self.beside_difference(b, a));
        by_factors.unwrap_or_else(|| self.test_result(value, &[a, b]))
    }

    /// Tests the `other` factor if one is like `1 - x`. That is never tiny but often zero, and the product with it.
    fn beside_difference(&mut self, factor: Value, other: Value) -> Option<i32> {
        let Node::Binary(BinaryOp::Add | BinaryOp::Sub, a, b) = self.values[factor] else { return None };
        self.constant(a).or(self.constant(b))?;
        let size = self.size(factor, CHOICES).filter(|&size| size >= COARSE / 3)?;
        Some(size + self.at_least(other, COARSE - size))
    }

    /// An exact product has twice the digits of a `float`, and all of them can survive a cancellation.
    fn fused(&mut self, value: Value, [a, b, c]: [Value; 3], shared: bool) -> i32 {
        const WHOLE: i32 = LEAST + 2 * FRACTION;
        let addend = self.coarse(c) - FRACTION;
        if let Some(size) = self.constant(c).map(|size| size - 2 * FRACTION - 3).filter(|&size| size >= LEAST) {
            _ = [a, b].map(|factor| self.coarse(factor));
            return size;
        }
        if let Some(product) = self.factors([a, b], WHOLE, shared) {
            return addend.min(product - 2 * FRACTION);
        }
        let fine = [a, b].map(|factor| {
            self.coarse(factor);
            is_tiny(self.values, factor, WHOLE / 2)
        });
        let (small, either) = (self.is_small(value), self.values.or(fine[0], fine[1]));
        self.tests.results.insert(value, self.values.and(small, either));
        LEAST
    }

    /// The size of a product, if it is known to be at least `wanted`, or its `shared` factors can be tested for that.
    fn factors(&mut self, factors: [Value; 2], wanted: i32, shared: bool) -> Option<i32> {
        let [a, b] = factors.map(|factor| self.size(factor, CHOICES));
        let known = a.zip(b).map(|(a, b)| a + b).filter(|&size| size >= wanted);
        known.or_else(|| shared.then(|| factors.iter().map(|&factor| self.at_least(factor, wanted / 2)).sum()))
    }

    /// Tests a product or a quotient, which is rightly zero if one of its `factors` is.
    fn test_result(&mut self, value: Value, factors: &[Value]) -> i32 {
        let (mut underflows, mut lost) = (self.is_small(value), self.values.constant(false));
        for &factor in factors {
            let (bits, denormal) = (doubled_bits(self.values, factor), is_tiny(self.values, factor, LEAST));
            let nonzero = self.values.compare_imm(CompareOp::Ne, bits, 0);
            (underflows, lost) = (self.values.and(underflows, nonzero), self.values.or(lost, denormal));
        }
        self.tests.results.insert(value, self.values.or(underflows, lost));
        COARSE
    }

    fn is_small(&mut self, x: Value) -> Value {
        let (size, limit) = (self.values.unary(UnaryOp::Abs, x), self.values.constant(power(COARSE)));
        self.values.compare(CompareOp::Lt, size, limit)
    }

    fn constant(&self, x: Value) -> Option<i32> {
        exponent(self.values, x)
    }

    /// The size of `x`, if it is known to be coarse.
    pub fn size(&mut self, x: Value, choices: u32) -> Option<i32> {
        if let Some(&size) = self.tests.sizes.get(&x) {
            return Some(size);
        }
        if let Some(fact) = self.facts.get(&x) {
            self.tests.doubts.insert(fact.doubt);
            return Some(fact.size);
        }
        match self.values[x] {
            Node::Const(Scalar::F32(number)) if number.is_subnormal() => None,
            Node::Const(_) => Some(self.constant(x).map_or(HUGE, |size| size.min(HUGE))).filter(|&size| size >= COARSE),
            Node::Convert(_, from) if !self.values.ty(from).is_float() => Some(0),
            Node::Unary(UnaryOp::HalfToFloat, _) => Some(-24),
            Node::Unary(UnaryOp::Sqrt, _) => Some((LEAST - FRACTION) >> 1),
            Node::Unary(UnaryOp::Neg | UnaryOp::Abs, inner) => self.size(inner, choices),
            Node::Select(_, a, b) if choices > 0 => Some(self.size(a, choices - 1)?.min(self.size(b, choices - 1)?)),
            _ => None,
        }
    }

    fn coarse(&mut self, x: Value) -> i32 {
        self.at_least(x, LEAST)
    }

    fn at_least(&mut self, x: Value, wanted: i32) -> i32 {
        if let Node::Unary(UnaryOp::Neg | UnaryOp::Abs, inner) = self.values[x] {
            return self.at_least(inner, wanted);
        }
        self.size(x, CHOICES).filter(|&size| size >= wanted).unwrap_or_else(|| {
            self.tests.operands.insert(x, wanted.max(COARSE));
            self.tests.sizes.insert(x, wanted.max(COARSE));
            wanted.max(COARSE)
        })
    }

    /// A `Bool` that holds if `x` may not be coarse.
    pub fn doubt(&mut self, x: Value) -> Value {
        self.coarse(x);
        self.tests.fail(self.values)
    }
}

impl Tests {
    /// Says that the product `earlier` is only used as a factor of `later`.
    pub fn cover(&mut self, earlier: Value, later: Value) {
        self.covered.extend(self.results.contains_key(&later).then_some(earlier));
    }

    /// The numbers that [`Tests::surely_pass`] looks at, each with the size that it must have.
    pub fn watched(&self) -> impl Iterator<Item = (Value, i32)> {
        let results = self.results.keys().filter(|result| !self.covered.contains(result)).map(|&it| (it, COARSE));
        self.operands.iter().map(|(&x, &size)| (x, size)).chain(results)
    }

    /// A `Bool` that takes one instruction for most tests. It holds if they all pass, unless a number is NaN, or is zero and
    /// not among the operands that `maybe_zero` lists.
    pub fn surely_pass(
        &self,
        values: &mut Values,
        maybe_zero: &[(Value, i32)],
        has_min: bool,
        least: &mut Option<Value>,
    ) -> Value {
        let mut all = all_at_least(values, self.watched().filter(|it| !maybe_zero.contains(it)), has_min, least);
        for &(x, size) in maybe_zero {
            let tiny = is_tiny(values, x, size);
            all.push(values.not(tiny));
        }
        all.extend(self.doubts.iter().map(|&doubt| values.not(doubt)));
        join(values, BinaryOp::And, all)
    }

    /// A `Bool` that holds if a test fails.
    pub fn fail(&self, values: &mut Values) -> Value {
        let tiny: Vec<Value> = self.operands.iter().map(|(&x, &size)| is_tiny(values, x, size)).collect();
        join(values, BinaryOp::Or, tiny.into_iter().chain(self.results.values().chain(&self.doubts).copied()).collect())
    }
}

/// The size of a constant that is neither zero nor special.
pub fn exponent(values: &Values, x: Value) -> Option<i32> {
    let Scalar::F32(x) = values.as_const(x)? else { return None };
    x.is_normal().then(|| (x.abs().to_bits() >> FRACTION) as i32 - 127)
}

/// `Bool`s that all hold if each number has its size, and is not NaN. Where the device `has_min` as Java means it, only the
/// least for each size is compared, and one such is left in `least`.
pub fn all_at_least(
    values: &mut Values,
    numbers: impl Iterator<Item = (Value, i32)>,
    has_min: bool,
    least: &mut Option<Value>,
) -> Vec<Value> {
    let mut numbers: Vec<(Value, i32)> = numbers.collect();
    numbers.sort_by_key(|&(x, size)| (size, values.newest_var(x), x));
    let test = |alike: &[(Value, i32)]| {
        let smallest = smallest(values, alike);
        *least = least.or((alike.len() > 1).then_some(smallest));
        let limit = values.constant(power(alike[0].1));
        values.compare(CompareOp::Le, limit, smallest)
    };
    numbers.chunk_by(|a, b| has_min && a.1 == b.1).map(test).collect()
}

/// The least magnitude, as a tree, since the branch waits for it.
fn smallest(values: &mut Values, numbers: &[(Value, i32)]) -> Value {
    if let [(x, _)] = *numbers {
        return values.unary(UnaryOp::Abs, x);
    }
    let (a, b) = numbers.split_at(numbers.len() / 2);
    let [a, b] = [a, b].map(|half| smallest(values, half));
    values.binary(BinaryOp::Min, a, b)
}

/// Those that vary least come first, so that their part can leave a loop.
pub fn join(values: &mut Values, op: BinaryOp, mut terms: Vec<Value>) -> Value {
    terms.sort_by_key(|&term| (values.newest_var(term), term));
    terms.dedup();
    terms.into_iter().fold(values.constant(op == BinaryOp::And), |all, term| values.binary(op, all, term))
}

/// Whether `x` is below 2 to the power `size`, and not zero. Only its bits tell a denormal from zero.
pub fn is_tiny(values: &mut Values, x: Value, size: i32) -> Value {
    let bits = doubled_bits(values, x);
    let less_one = values.binary_imm(BinaryOp::Sub, bits, 1);
    values.compare_imm(CompareOp::ULt, less_one, 2 * i64::from(power(size).to_bits()) - 1)
}

fn doubled_bits(values: &mut Values, x: Value) -> Value {
    let bits = values.bitcast(Type::I32, x);
    values.binary_imm(BinaryOp::Shl, bits, 1)
}

fn power(size: i32) -> f32 {
    f32::from_bits(((size + 127) as u32) << FRACTION)
}
