//! Recognises values of the form `old op term`, whose steps can be taken in any order.

use super::Variance;
use rustc_hash::FxHashMap;
use updraft_ir::{BinaryOp, Node, Scalar, Type, UnaryOp, Value, Values};

/// `old op term`, where the term does not depend on `old`.
#[derive(Clone, Copy, Debug)]
pub struct Update {
    /// An operation that commutes, and is associative at least up to rounding.
    pub op: BinaryOp,
    /// What is combined with the old value.
    pub term: Value,
}

impl Update {
    /// Writes `new` as an update of the variable `old`, which may round differently.
    pub fn of(values: &mut Values, old: Value, new: Value) -> Option<Update> {
        Splitter { old, variance: Variance::of([old]), known: FxHashMap::default() }.split(values, new, 64)?
    }

    /// The term that would change nothing.
    pub fn identity(self, values: &mut Values) -> Value {
        identity(values, self.op, values.ty(self.term))
    }

    /// Whether every order of such updates gives the same bits.
    pub fn is_exact(self, values: &Values) -> bool {
        !values.ty(self.term).is_float() || matches!(self.op, BinaryOp::Min | BinaryOp::Max)
    }
}

/// The term that leaves every value unchanged.
pub fn identity(values: &mut Values, op: BinaryOp, ty: Type) -> Value {
    let extreme = |infinity: f64| Scalar::F64(infinity).convert(ty);
    values.constant(match op {
        BinaryOp::Mul => Scalar::I32(1).convert(ty),
        BinaryOp::And => Scalar::from_bits(ty, u64::MAX),
        BinaryOp::Min => extreme(f64::INFINITY),
        BinaryOp::Max => extreme(f64::NEG_INFINITY),
        _ if ty == Type::Bool => Scalar::Bool(false),
        _ => Scalar::F64(-0.0).convert(ty),
    })
}

/// The inner `None` stands for the old value itself.
type Split = Option<Option<Update>>;

struct Splitter {
    old: Value,
    variance: Variance,
    /// Both arms of a conditional update lead to the same value, so a chain of them has exponentially many paths.
    known: FxHashMap<Value, Split>,
}

impl Splitter {
    fn split(&mut self, values: &mut Values, new: Value, depth: u32) -> Split {
        if let Some(&known) = self.known.get(&new) {
            return known;
        }
        let split = self.split_anew(values, new, depth.checked_sub(1)?);
        self.known.insert(new, split);
        split
    }

    fn split_anew(&mut self, values: &mut Values, new: Value, depth: u32) -> Split {
        use BinaryOp::*;
        let (op, chain, term) =
            match values[new] {
                _ if new == self.old => return Some(None),
                Node::Binary(op @ (Add | Mul | And | Or | Xor | Min | Max), a, b) => {
                    if self.variance.varies(values, b) { (op, b, a) } else { (op, a, b) }
                }
                Node::Binary(Sub, a, b) => (Add, a, values.unary(UnaryOp::Neg, b)),
                Node::Fma(a, b, c) => (Add, c, values.mul(a, b)),
                Node::Select(test, a, b) if !self.variance.varies(values, test) => {
                    let arms = [self.split(values, a, depth)?, self.split(values, b, depth)?];
                    let op = arms[0].or(arms[1])?.op;
                    let neutral = identity(values, op, values.ty(self.old));
                    let [a, b] = arms.map(|arm| arm.map_or(Some(neutral), |arm| (arm.op == op).then_some(arm.term)));
                    return Some(Some(Update { op, term: values.select(test, a?, b?) }));
                }
                _ => return None,
            };
        if self.variance.varies(values, term) {
            return None;
        }
        match self.split(values, chain, depth)? {
            None => Some(Some(Update { op, term })),
            Some(inner) => (inner.op == op).then(|| Some(Update { op, term: values.binary(op, inner.term, term) })),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use updraft_ir::CompareOp;

    #[test]
    fn a_long_chain_of_conditional_updates_is_one_update() {
        let mut values = Values::default();
        let old = values.var(Type::I32);
        let new = (0..30).fold(old, |sum, _| {
            let [term, limit] = [(); 2].map(|()| values.var(Type::I32));
            let (test, more) = (values.compare(CompareOp::Lt, term, limit), values.add(sum, term));
            values.select(test, more, sum)
        });
        assert_eq!(Update::of(&mut values, old, new).map(|update| update.op), Some(BinaryOp::Add));
    }
}
