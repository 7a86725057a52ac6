//! Replaces division by a value that the host knows with a multiplication (Granlund and Montgomery, figure 4.1).
//!
//! The multiplier and the shifts depend on the divisor only, so the host computes them at each launch.

use updraft_analysis::{Context, used_values};
use updraft_ir::{BinaryOp, Node, Region, Substitution, Type, UnaryOp, Value};

pub(super) fn by_multiplication(cx: &mut Context, body: &mut Region) {
    use BinaryOp::*;
    let mut replaced = Substitution::default();
    for value in used_values(cx, body) {
        let Node::Binary(op @ (Div | Rem | UDiv | URem), dividend, divisor) = cx[value] else { continue };
        if cx.ty(value) != Type::I32 || cx.as_const(divisor).is_some() || !cx.is_host(divisor) || cx.is_host(dividend) {
            continue;
        }
        let dividend = replaced.value(cx, dividend);
        let quotient =
            if matches!(op, UDiv | URem) { unsigned(cx, dividend, divisor) } else { signed(cx, dividend, divisor) };
        let whole = cx.mul(quotient, divisor);
        replaced.insert(value, if matches!(op, Div | UDiv) { quotient } else { cx.sub(dividend, whole) });
    }
    replaced.apply(cx, body);
}

fn signed(cx: &mut Context, dividend: Value, divisor: Value) -> Value {
    let [a, b] = [dividend, divisor].map(|operand| cx.unary(UnaryOp::Abs, operand));
    let (size, signs) = (unsigned(cx, a, b), cx.binary(BinaryOp::Xor, dividend, divisor));
    let sign = cx.binary_imm(BinaryOp::Shr, signs, 31);
    let flipped = cx.binary(BinaryOp::Xor, size, sign);
    cx.sub(flipped, sign)
}

fn unsigned(cx: &mut Context, dividend: Value, divisor: Value) -> Value {
    use BinaryOp::*;
    let (below, width, one) = (cx.binary_imm(Add, divisor, -1), cx.int(32), cx.constant(1_i64));
    let zeros = cx.unary(UnaryOp::LeadingZeros, below);
    let bits = cx.sub(width, zeros);
    let (wide, power) = (cx.convert(Type::I64, divisor), cx.binary(Shl, one, bits));
    let wide = cx.binary_imm(And, wide, u32::MAX.into());
    let excess = cx.sub(power, wide);
    let scaled = cx.binary_imm(Shl, excess, 32);
    let multiplier = cx.binary(UDiv, scaled, wide);
    let multiplier = cx.add(multiplier, one);
    let multiplier = cx.convert(Type::I32, multiplier);
    let first_shift = cx.binary_imm(Min, bits, 1);
    let second_shift = cx.sub(bits, first_shift);

    let high = cx.binary(UMulHigh, dividend, multiplier);
    let rest = cx.sub(dividend, high);
    let half = cx.binary(UShr, rest, first_shift);
    let sum = cx.add(high, half);
    cx.binary(UShr, sum, second_shift)
}
