//! Java's arithmetic in terms of what devices have. Afterwards an emitter may assume that:
//!
//! - a shift count is less than the width, and a divisor is neither 0 nor, if signed, -1;
//! - what a conversion to an integer gives for NaN or out of range is not used, but that PTX saturates;
//! - no `Bool` is converted or selected, and only PTX takes an integer's `Abs`;
//! - floats have `Min` and `Max` only as PTX's `F32` instructions, only PTX has `ByteDot`, and SPIR-V has no
//!   half conversions and negates no integer.

use super::expr::Expr;
use super::{division, live_values, replace_values, soft_float};
use crate::Options;
use std::cell::RefCell;
use updraft_ir::{
    BinaryOp, Builtin, CodeFormat, FloatMode, Function, Node, Scalar, Target, Type, UnaryOp, Value, Values,
};

/// Rebuilds the function's values, in their order and without the unused ones.
pub fn lower(function: &mut Function, target: &Target, options: &Options) {
    let old = std::mem::take(&mut function.values);
    let disguises_extremes = target.quirks.misfolds_integers
        && live_values(&function.body, &old).iter().any(|value| may_complement(&old, value));
    let lowering = Lowering { disguises_extremes, ..Lowering::new(target, options) };
    replace_values(&mut function.body, &old, |_, node| match (node, function.group_size) {
        (Node::Builtin(Builtin::LocalSize(d)), Some(size)) => {
            lowering.native(Node::Const(Scalar::I32(size[usize::from(d)] as i32))).value
        }
        _ => lowering.lower(node).value,
    });
    function.values = lowering.values.into_inner();
    function.buffers.values_mut().for_each(|buffer| buffer.length = None);
}

/// Whether a driver could find a `~x` in a varying value, as it does in `a - x - 1`.
fn may_complement(values: &Values, value: Value) -> bool {
    use BinaryOp::*;
    let inverts = matches!(values[value], Node::Unary(..) | Node::Binary(Xor | Sub | Div | Rem | UDiv | URem, ..));
    inverts && values.ty(value).is_int() && !values.is_uniform(value)
}

/// The values made so far.
pub struct Lowering<'a> {
    pub values: RefCell<Values>,
    target: &'a Target,
    corrects_division: bool,
    disguises_extremes: bool,
}

impl<'a> Lowering<'a> {
    pub fn new(target: &'a Target, options: &Options) -> Lowering<'a> {
        let corrects_division = !target.exact_division && options.float_mode != FloatMode::Fast;
        Lowering { values: RefCell::default(), target, corrects_division, disguises_extremes: false }
    }

    pub fn expr(&'a self, value: Value) -> Expr<'a> {
        Expr { value, lowering: self }
    }

    /// The target's instruction for `node`.
    pub fn native(&'a self, node: Node) -> Expr<'a> {
        let value = self.values.borrow_mut().intern(node);
        self.expr(value)
    }

    /// What `node` means in Java.
    pub fn lower(&'a self, node: Node) -> Expr<'a> {
        let expansion = match node {
            Node::Unary(op, a) => self.unary(op, self.expr(a)),
            Node::Binary(op, a, b) => self.binary(op, self.expr(a), self.expr(b)),
            Node::Convert(to, a) => self.convert(to, self.expr(a)),
            // A result that is exactly zero has an exact product, so the two separate operations give its sign.
            Node::Fma(a, b, c) if self.target.quirks.missigns_fused_zeros && self.expr(a).ty() == Type::F32 => {
                let (fused, separate) = (self.native(node), self.expr(a) * self.expr(b) + self.expr(c));
                Some(fused.unless(fused.eq(0) & separate.eq(0), separate))
            }
            Node::Bitcast(to, a) => Some(self.expr(a)).filter(|a| a.ty() == to),
            Node::Select(test, a, b) if self.expr(a).ty() == Type::Bool => {
                let [test, a, b] = [test, a, b].map(|value| self.expr(value));
                Some((test & a) | (!test & b))
            }
            Node::Select(test, a, b) => self.disguised_extreme(self.expr(test), self.expr(a), self.expr(b)),
            _ => None,
        };
        expansion.unwrap_or_else(|| self.native(node))
    }

    /// An `I32` zero that no driver can foresee.
    fn hidden_zero(&'a self) -> Expr<'a> {
        let [group, groups] = [Builtin::GroupId(2), Builtin::GroupCount(2)].map(|id| self.native(Node::Builtin(id)));
        (groups - group).native(BinaryOp::UShr, group.like(31))
    }

    /// Spells a choice between two integers so that the driver cannot recognise it as a minimum or a maximum.
    ///
    /// Intel's CPU driver moves the scalar code around a minimum into vector registers, and with AVX-512 then gets `~x` wrong.
    fn disguised_extreme(&'a self, test: Expr<'a>, a: Expr<'a>, b: Expr<'a>) -> Option<Expr<'a>> {
        let Node::Compare(_, compared, _) = self.values.borrow()[test.value] else { return None };
        let variables = a.ty().is_int() && a.as_const().is_none() && b.as_const().is_none();
        (self.disguises_extremes && variables && self.expr(compared).ty() == a.ty()).then(|| {
            let hidden = b.native(BinaryOp::Xor, self.hidden_zero().convert(b.ty()));
            self.native(Node::Select(test.value, a.value, hidden.value))
        })
    }

    /// Whether an integer is a sum or a difference of a few fields of bits, and so far from the least one.
    fn is_small(&self, value: Value, depth: u32) -> bool {
        const FIELD: std::ops::Range<i64> = 0..1 << 24;
        let values = self.values.borrow();
        let is_field = |value| values.as_int(value).is_some_and(|n| FIELD.contains(&n));
        match values[value] {
            Node::Binary(BinaryOp::And, _, mask) => is_field(mask),
            Node::Binary(BinaryOp::Add | BinaryOp::Sub, a, b) => {
                depth > 0 && [a, b].iter().all(|&operand| self.is_small(operand, depth - 1))
            }
            _ => is_field(value),
        }
    }

    fn unary(&'a self, op: UnaryOp, a: Expr<'a>) -> Option<Expr<'a>> {
        let spirv = matches!(self.target.format, CodeFormat::SpirV { .. });
        match op {
            // NVIDIA's assembler assumes that `abs` is never negative, which is false for the least integer.
            UnaryOp::Abs if matches!(self.target.format, CodeFormat::Ptx { .. }) && self.is_small(a.value, 2) => None,
            UnaryOp::Abs if a.ty().is_int() => Some(a.max(-a)),
            // Intel's CPU driver takes the sign of a vector's negation from the operand, wrongly for the least integer.
            UnaryOp::Neg if a.ty().is_int() && self.target.quirks.misfolds_integers => {
                Some(self.hidden_zero().convert(a.ty()).native(BinaryOp::Sub, a))
            }
            // Drivers built on LLVM read `OpSNegate` as a negation that cannot overflow.
            UnaryOp::Neg if a.ty().is_int() && spirv => Some(a.like(0).native(BinaryOp::Sub, a)),
            // NVIDIA's assembler loses a negation when it fuses two minima or maxima, so it is shown a difference.
            UnaryOp::Neg if a.ty() == Type::I32 => Some(self.hidden_zero().native(BinaryOp::Sub, a)),
            UnaryOp::Sqrt if a.ty() == Type::F32 && self.corrects_division => Some(soft_float::sqrt(a)),
            UnaryOp::HalfToFloat if spirv => Some(soft_float::half_to_float(a)),
            UnaryOp::FloatToHalf if spirv => Some(soft_float::float_to_half(a)),
            // AMD's compiler would join this and a product into `v_fma_mixlo_f16`, which rounds once and not twice.
            UnaryOp::FloatToHalf if self.target.format == CodeFormat::OpenClC => {
                Some(self.native(Node::Unary(op, (a.bits() | self.hidden_zero()).bitcast(Type::F32).value)))
            }
            _ => None,
        }
    }

    fn binary(&'a self, op: BinaryOp, a: Expr<'a>, b: Expr<'a>) -> Option<Expr<'a>> {
        use BinaryOp::*;
        let ty = a.ty();
        match op {
            Shl | Shr | UShr => {
                let mask = i64::from(ty.bits() - 1);
                let known = b.as_const().and_then(Scalar::as_int);
                Some(a.native(op, known.map_or_else(|| b & mask, |count| b.like(count & mask))))
            }
            Div | Rem | UDiv | URem if ty.is_int() => Some(division::lower(op, a, b)),
            // Intel's CPU driver gets the signed product of the least long wrong in code that it does not vectorise.
            MulHigh if ty == Type::I64 && !matches!(self.target.format, CodeFormat::Ptx { .. }) => {
                Some(a.binary(UMulHigh, b) - (a.like(0).unless(a.lt(0), b) + a.like(0).unless(b.lt(0), a)))
            }
            Div if ty == Type::F32 && self.corrects_division => Some(soft_float::divide(a, b)),
            ByteDot if !matches!(self.target.format, CodeFormat::Ptx { sm: 70.. }) => {
                let products = (0..32).step_by(8).map(|shift: i64| ((a << shift) >> 24) * ((b << shift) >> 24));
                products.reduce(|sum, product| sum + product)
            }
            // `min.NaN` and `max.NaN` are Java's: NaN wins and the zeros are ordered.
            Min | Max if ty == Type::F32 && matches!(self.target.format, CodeFormat::Ptx { sm: 80.. }) => None,
            Min | Max if ty.is_float() => Some(extreme(op == Min, a, b)),
            Min | Max if self.disguises_extremes => {
                self.disguised_extreme(if op == Min { a.lt(b) } else { b.lt(a) }, a, b)
            }
            _ => None,
        }
    }

    fn convert(&'a self, to: Type, a: Expr<'a>) -> Option<Expr<'a>> {
        let from = a.ty();
        if from == to {
            return Some(a);
        }
        if from == Type::Bool {
            return Some(self.native(Node::Const(Scalar::zero(to))).unless(a, 1));
        }
        if !from.is_float() || !to.is_int() {
            return None;
        }
        let mut result = self.native(Node::Convert(to, a.value));
        let ptx = matches!(self.target.format, CodeFormat::Ptx { .. });
        if !ptx {
            let lowest = i64::MIN >> (64 - to.bits());
            result = result.unless(a.ge(-(lowest as f64)), !lowest).unless(a.le(lowest), lowest);
        }
        // PTX turns NaN into zero only between 32-bit types.
        Some(if ptx && from.bits() == 32 && to.bits() == 32 { result } else { result.unless(a.ne(a), 0) })
    }
}

/// `Math.min` or `Math.max`.
fn extreme<'a>(least: bool, a: Expr<'a>, b: Expr<'a>) -> Expr<'a> {
    let (low, high) = if least { (b, a) } else { (a, b) };
    if let Some(limit) = b.as_const().and_then(Scalar::as_float).filter(|limit| !limit.is_nan()) {
        let wins_ties = limit == 0.0 && limit.is_sign_negative() == least;
        return a.unless(if wins_ties { low.le(high) } else { low.lt(high) }, b);
    }
    // Equal operands differ at most in the sign of zero.
    let tie = if least { a.bits() | b.bits() } else { a.bits() & b.bits() };
    a.unless(low.lt(high) | b.ne(b), b).unless(a.eq(b), tie.bitcast(a.ty()))
}
