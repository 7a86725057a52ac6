//! Proves a run of `float` operations right from a few numbers that are far from tiny.
//!
//! [`super::sizes`] keeps every operation clear of denormals. Here one may meet them, as long as that cannot show. Flushing
//! only confuses tiny numbers with each other, so each number gets a *margin*: either it is right, or both it and the right
//! number are below 2 to that power. Margins grow along sums, and vanish when a large term absorbs them. Where one must not
//! remain, the number is tested. A zero fails such a test, and [`super::sizes`] then decides.

use super::sizes::{COARSE, FRACTION, LEAST, Sizing, all_at_least, exponent, is_tiny, join};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::{BTreeMap, BTreeSet};
use updraft_ir::{BinaryOp, CompareOp, Node, Type, UnaryOp, Value, Values};

/// The margin of a flushed number. The right one may have been rounded up to the least normal `float`.
const FLUSHED: i32 = LEAST + 1;

/// A term that is this many binary digits below the other leaves no trace in their sum.
const ABSORBED: i32 = FRACTION + 2;

/// What a sum adds to the margin of its terms.
const PER_SUM: i32 = ABSORBED + 1;

/// The sizes that numbers are tested for. Ordinary data is rarely below the last.
const LIMITS: [i32; 3] = [FLUSHED + PER_SUM, FLUSHED + 2 * PER_SUM, FLUSHED + 3 * PER_SUM];

/// How a number may differ from the right one, when an operation reads it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Flaw {
    None,
    /// It is right, or else a zero in place of a denormal.
    Zeroed,
    /// For an `I32`, this is the margin of the `float` whose bits it has.
    Margin(i32),
}

impl Flaw {
    fn margin(self) -> Option<i32> {
        match self {
            Flaw::None => None,
            Flaw::Zeroed => Some(FLUSHED),
            Flaw::Margin(margin) => Some(margin),
        }
    }
}

/// The tests of one run of operations.
#[derive(Default)]
pub struct Proof {
    /// The numbers that must have a size.
    large: BTreeMap<Value, i32>,
    /// The numbers from earlier code that must not be denormal.
    normal: BTreeSet<Value>,
    doubts: BTreeSet<Value>,
}

impl Proof {
    /// The proof for `operations`, which are in order and say whether they are sensitive, and of which `results` are used.
    pub fn of(sizing: &mut Sizing, operations: &[(Value, bool)], results: &[Value]) -> Proof {
        // A test also serves the uses that come before the one that asked for it, so a second pass needs fewer.
        let mut proof = Proof::default();
        for _ in 0..2 {
            let tested = proof.large.keys().chain(&proof.normal).copied().collect();
            let mut search = Search { sizing, flaws: FxHashMap::default(), tested, proof: Proof::default() };
            operations.iter().for_each(|&(value, is_sensitive)| search.add(value, is_sensitive));
            results.iter().for_each(|&result| search.need_bits(result));
            search.drop_implied_tests(operations);
            proof = search.proof;
        }
        Proof { doubts: std::mem::take(&mut sizing.tests.doubts), ..proof }
    }

    /// About how many instructions its tests take.
    pub fn cost(&self) -> usize {
        self.large.len() + self.normal.len() * 3 / 2
    }

    /// The size that `x` has if the tests pass.
    pub fn size(&self, x: Value) -> Option<i32> {
        self.large.contains_key(&x).then_some(COARSE)
    }

    /// A `Bool` that holds if the tests pass. `least` gets the smallest of some tested numbers, if that was computed.
    pub fn passes(&self, values: &mut Values, has_min: bool, least: &mut Option<Value>) -> Value {
        let mut all = all_at_least(values, self.large.iter().map(|(&x, &size)| (x, size)), has_min, least);
        let tiny: Vec<Value> = self.normal.iter().map(|&x| is_tiny(values, x, LEAST)).collect();
        all.extend(tiny.iter().chain(&self.doubts).map(|&doubt| values.not(doubt)));
        join(values, BinaryOp::And, all)
    }
}

struct Search<'a, 'b> {
    sizing: &'a mut Sizing<'b>,
    /// Of the numbers that operations gave. Any other has the right bits, but may be denormal.
    flaws: FxHashMap<Value, Flaw>,
    /// What the pass before had to test.
    tested: FxHashSet<Value>,
    proof: Proof,
}

impl Search<'_, '_> {
    fn add(&mut self, value: Value, is_sensitive: bool) {
        let node = self.sizing.values[value];
        let flaw = if is_sensitive { Some(self.computed(node)) } else { self.passed_on(node) };
        if let Some(flaw) = flaw {
            self.flaws.insert(value, flaw);
            if self.tested.contains(&value) || flaw > Flaw::Margin(LIMITS[2] - PER_SUM) {
                self.need(value);
            }
        }
    }

    /// The flaw of an operation that does not flush, if it hands one on.
    fn passed_on(&mut self, node: Node) -> Option<Flaw> {
        let own = |x: Value| self.flaws.get(&x).and_then(|flaw| flaw.margin());
        match node {
            Node::Select(_, a, b) if self.sizing.values.ty(a) == Type::F32 && own(a).or(own(b)).is_some() => {
                return Some(self.flaw(a).max(self.flaw(b)));
            }
            // The bits of tiny numbers of either sign are below those of larger positive ones.
            Node::Bitcast(Type::I32, a) => return own(a).map(Flaw::Margin),
            Node::Binary(BinaryOp::Max, a, b) if self.sizing.values.ty(a) == Type::I32 => {
                return own(a).max(own(b)).map(Flaw::Margin);
            }
            Node::Compare(op, a, b) => {
                let is_beyond = |x, limit| own(x).zip(self.limit(op, limit)).is_some_and(|(margin, it)| margin <= it);
                if is_beyond(a, b) || is_beyond(b, a) {
                    return None;
                }
            }
            _ => {}
        }
        node.operands().into_iter().for_each(|operand| self.need_bits(operand));
        None
    }

    /// The size of a constant that `op` finds on the same side of all numbers below that size.
    fn limit(&self, op: CompareOp, constant: Value) -> Option<i32> {
        let values = &*self.sizing.values;
        let is_signed = matches!(op, CompareOp::Lt | CompareOp::Le) && values.ty(constant) == Type::I32;
        let of_bits = values.as_int(constant).filter(|&bits| is_signed && bits > 0);
        of_bits.map(|bits| (bits >> FRACTION) as i32 - 127).or(exponent(values, constant))
    }

    /// The flaw of an operation that flushes.
    fn computed(&mut self, node: Node) -> Flaw {
        match node {
            Node::Unary(UnaryOp::Neg | UnaryOp::Abs, a) => self.flaw(a),
            Node::Binary(BinaryOp::Min | BinaryOp::Max, a, b) => {
                self.flaw(a).margin().max(self.flaw(b).margin()).map_or(Flaw::None, Flaw::Margin)
            }
            Node::Binary(BinaryOp::Add | BinaryOp::Sub, a, b) => {
                let margin = self.flaw(a).margin().max(self.flaw(b).margin());
                let size = |x| exponent(self.sizing.values, x);
                sum(margin, size(a).or(size(b)), ABSORBED)
            }
            Node::Binary(BinaryOp::Mul, a, b) => self.product(a, b).map_or(Flaw::Zeroed, Flaw::Margin),
            Node::Fma(a, b, c) => {
                // However small the addend is, it can break a tie in the rounding of the exact product.
                self.need(c);
                sum(self.product(a, b), exponent(self.sizing.values, c), 2 * ABSORBED)
            }
            Node::Convert(Type::F32, _) => Flaw::Zeroed,
            _ => {
                node.operands().into_iter().for_each(|operand| self.need(operand));
                if matches!(node, Node::Binary(BinaryOp::Div, ..)) { Flaw::Zeroed } else { Flaw::None }
            }
        }
    }

    /// The margin of a product, unless its factors are right. One that is not known could magnify any error.
    fn product(&mut self, a: Value, b: Value) -> Option<i32> {
        let scaled = [(a, b), (b, a)].into_iter().find_map(|(x, by)| Some((x, exponent(self.sizing.values, by)?)));
        let (x, margin) = match scaled {
            Some((x, size)) => (x, self.flaw(x).margin().map(|margin| margin + size + 2)),
            None if a == b => (a, self.flaw(a).margin().map(|margin| 2 * margin + 1)),
            None => {
                self.need(a);
                self.need(b);
                return None;
            }
        };
        if margin > Some(LIMITS[1]) {
            self.need(x);
            return None;
        }
        margin.map(|margin| margin.max(FLUSHED))
    }

    fn flaw(&mut self, x: Value) -> Flaw {
        if let Some(&flaw) = self.flaws.get(&x) {
            return flaw;
        }
        if self.tested.contains(&x) {
            self.need(x);
        }
        if self.is_normal(x) { Flaw::None } else { Flaw::Zeroed }
    }

    /// Whether a number that has the right bits is known not to be denormal.
    fn is_normal(&mut self, x: Value) -> bool {
        let is_right = |arm| self.flaws.get(arm) == Some(&Flaw::None);
        match &self.sizing.values[x] {
            Node::Select(_, a, b) if is_right(a) && is_right(b) => true,
            _ => self.proof.normal.contains(&x) || self.sizing.size(x, 1).is_some(),
        }
    }

    /// Adds the tests that make sure of the bits of `x`.
    fn need_bits(&mut self, x: Value) {
        if self.flaws.contains_key(&x) {
            self.need(x);
        }
    }

    /// Adds the tests that let an operation which flushes use `x`.
    fn need(&mut self, x: Value) {
        let Some(flaw) = self.flaws.get_mut(&x) else {
            if !self.is_normal(x) {
                self.proof.normal.insert(x);
            }
            return;
        };
        let Some(margin) = std::mem::replace(flaw, Flaw::None).margin() else { return };
        let (values, node) = (&*self.sizing.values, self.sizing.values[x]);
        // These often give zero, or are no `float`, so their operands are tested.
        match node {
            _ if values.ty(x) == Type::I32 => node.operands().into_iter().for_each(|operand| self.need_bits(operand)),
            Node::Unary(UnaryOp::Neg | UnaryOp::Abs, a) => self.need(a),
            Node::Select(_, a, b) => _ = [a, b].map(|arm| self.need(arm)),
            Node::Binary(BinaryOp::Min | BinaryOp::Max, a, b)
                if values.as_const(a).or(values.as_const(b)).is_some() =>
            {
                _ = [a, b].map(|operand| self.need(operand));
            }
            _ => {
                let size = LIMITS.into_iter().find(|&limit| limit >= margin).unwrap_or(margin);
                self.proof.large.insert(x, size);
            }
        }
    }

    /// A product that passes its test had no zero for a factor, so factors that could only be wrong as zeros need none.
    fn drop_implied_tests(&mut self, operations: &[(Value, bool)]) {
        let mut nonzero: FxHashSet<Value> = self.proof.large.keys().copied().collect();
        for &(value, _) in operations.iter().rev().filter(|&&(_, is_sensitive)| is_sensitive) {
            let operands = match self.sizing.values[value] {
                Node::Binary(BinaryOp::Mul, a, b) if nonzero.contains(&value) => [a, b],
                Node::Binary(BinaryOp::Div, a, _) if nonzero.contains(&value) => [a, a],
                _ => continue,
            };
            for operand in operands {
                nonzero.insert(operand);
                self.proof.normal.remove(&operand);
                if self.is_only_zeroed(operand) {
                    self.proof.large.remove(&operand);
                }
            }
        }
    }

    fn is_only_zeroed(&self, x: Value) -> bool {
        let varies = |factor| exponent(self.sizing.values, factor).is_none();
        match self.sizing.values[x] {
            Node::Binary(BinaryOp::Mul, a, b) => a != b && varies(a) && varies(b),
            Node::Binary(BinaryOp::Div, ..) => true,
            _ => false,
        }
    }
}

/// The flaw of a sum whose terms have a `margin`, and of which one may be a `constant` of some size. The other can cancel so
/// many `digits` of that.
fn sum(margin: Option<i32>, constant: Option<i32>, digits: i32) -> Flaw {
    if constant.is_some_and(|size| size - digits >= LEAST && Some(size - ABSORBED) >= margin) {
        return Flaw::None;
    }
    margin.map_or(Flaw::Zeroed, |margin| Flaw::Margin(margin + PER_SUM))
}
