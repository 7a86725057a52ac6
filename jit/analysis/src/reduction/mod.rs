//! Recognises reductions: values that only ever have terms combined into them.
//!
//! One [`Matcher`] takes expressions apart. `carried` follows it through a loop's variables, and `elements` through the
//! loads and stores of an array.

mod carried;
mod elements;

pub use carried::{Total, flag_folded_by, folded_by};
pub use elements::{Assignment, Combiner, Updates};

use crate::Variance;
use rustc_hash::FxHashMap;
use updraft_ir::{BinaryOp, Node, Scalar, Type, UnaryOp, Value, Values};

/// Deeper expressions are not followed, to spare the native stack.
const MAX_DEPTH: u32 = 256;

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
        Matcher::new(values, old).chain(values, new)?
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

/// What an expression does to the value that is being reduced.
#[derive(Clone, Copy)]
struct Change {
    /// `None` if it only passes that value on.
    update: Option<Update>,
    /// The `Bool` that says that it drops that value, and starts again from another.
    restarts: Value,
}

/// Takes apart what is computed from some variables, its links, each of which stands for the value so far.
struct Matcher {
    derived: Variance,
    /// Both arms of a conditional update lead to the same value, so a chain of them has exponentially many paths.
    known: FxHashMap<Value, Option<Change>>,
    never: Value,
}

impl Matcher {
    fn new(values: &mut Values, link: Value) -> Matcher {
        let (known, never) = (FxHashMap::default(), values.constant(false));
        let mut matcher = Matcher { derived: Variance::of([link]), known, never };
        matcher.add_link(link);
        matcher
    }

    fn add_link(&mut self, variable: Value) {
        self.derived.add_variables(&[variable]);
        self.known.insert(variable, Some(Change { update: None, restarts: self.never }));
    }

    /// The update that `value` makes to a link, if it never starts again. The inner `None` stands for a link itself.
    fn chain(&mut self, values: &mut Values, value: Value) -> Option<Option<Update>> {
        self.change(values, value, MAX_DEPTH).filter(|it| it.restarts == self.never).map(|it| it.update)
    }

    fn change(&mut self, values: &mut Values, value: Value, depth: u32) -> Option<Change> {
        if let Some(&known) = self.known.get(&value) {
            return known;
        }
        let change = self.take_apart(values, value, depth.checked_sub(1)?);
        self.known.insert(value, change);
        change
    }

    fn take_apart(&mut self, values: &mut Values, value: Value, depth: u32) -> Option<Change> {
        use BinaryOp::*;
        if !self.derived.varies(values, value) {
            return Some(Change { update: None, restarts: values.constant(true) });
        }
        let (op, link, term) = match values[value] {
            Node::Binary(op @ (Add | Mul | And | Or | Xor | Min | Max), a, b) => {
                if self.derived.varies(values, b) {
                    (op, b, a)
                } else {
                    (op, a, b)
                }
            }
            Node::Binary(Sub, a, b) => (Add, a, values.unary(UnaryOp::Neg, b)),
            Node::Fma(a, b, c) => (Add, c, values.mul(a, b)),
            Node::Select(test, a, b) if !self.derived.varies(values, test) => {
                let arms = [self.change(values, a, depth)?, self.change(values, b, depth)?];
                return either(values, test, arms);
            }
            _ => return None,
        };
        (!self.derived.varies(values, term)).then_some(())?;
        let inner = self.change(values, link, depth)?;
        let term = inner.update.map_or(Some(term), |it| (it.op == op).then(|| values.binary(op, it.term, term)))?;
        Some(Change { update: Some(Update { op, term }), ..inner })
    }
}

/// The first change if `test` holds, and otherwise the second.
fn either(values: &mut Values, test: Value, arms: [Change; 2]) -> Option<Change> {
    let restarts = values.select(test, arms[0].restarts, arms[1].restarts);
    let Some(any) = arms[0].update.or(arms[1].update) else { return Some(Change { update: None, restarts }) };
    let neutral = any.identity(values);
    let [a, b] = arms.map(|arm| arm.update.map_or(Some(neutral), |it| (it.op == any.op).then_some(it.term)));
    Some(Change { update: Some(Update { op: any.op, term: values.select(test, a?, b?) }), restarts })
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
