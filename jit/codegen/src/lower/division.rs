//! Integer division that never traps, and by a constant needs no divider.
//!
//! Granlund and Montgomery, "Division by Invariant Integers using Multiplication", 1994.

use super::expr::Expr;
use updraft_ir::BinaryOp::{self, Div, MulHigh, Rem, UDiv, UMulHigh};

/// `a op b`, where `op` is a signed or unsigned quotient or remainder.
pub fn lower<'a>(op: BinaryOp, a: Expr<'a>, b: Expr<'a>) -> Expr<'a> {
    let signed = matches!(op, Div | Rem);
    let Some(divisor) = b.as_const() else {
        let traps = if signed { (b + 1).compare(updraft_ir::CompareOp::ULe, 1) } else { b.eq(0) };
        let result = a.native(op, b.unless(traps, 1));
        return if op == Div { result.unless(b.eq(-1), -a) } else { result };
    };
    let quotient = match divisor.as_int().expect("an integer") {
        0 => return a.like(0),
        negative @ ..0 if signed => -signed_quotient(a, negative.unsigned_abs()),
        _ if signed => signed_quotient(a, divisor.bits()),
        _ => unsigned_quotient(a, divisor.bits()),
    };
    if matches!(op, Div | UDiv) { quotient } else { a - quotient * b }
}

/// The least shift, and its multiplier, that divide every numerator of `precision` bits exactly.
fn reciprocal(divisor: u64, width: u32, precision: u32) -> Option<(u128, i64)> {
    (0..=divisor.ilog2()).find_map(|shift| {
        let scale = 1u128 << (width + shift);
        let multiplier = scale / u128::from(divisor) + 1;
        (multiplier * u128::from(divisor) - scale <= scale >> precision).then_some((multiplier, shift.into()))
    })
}

fn signed_quotient(a: Expr, divisor: u64) -> Expr {
    let width = a.ty().bits();
    let sign = a >> i64::from(width - 1);
    if divisor == 1 {
        return a;
    }
    if divisor.is_power_of_two() {
        return (a + (sign & (divisor - 1) as i64)) >> i64::from(divisor.ilog2());
    }
    let (multiplier, shift) = reciprocal(divisor, width, width - 1).expect("the largest shift always serves");
    let product = a.binary(MulHigh, multiplier as i64);
    // A multiplier with its top bit set was read as negative.
    let product = if multiplier >> (width - 1) == 0 { product } else { product + a };
    (product >> shift) - sign
}

fn unsigned_quotient(a: Expr, divisor: u64) -> Expr {
    let (width, log) = (a.ty().bits(), divisor.ilog2());
    if divisor.is_power_of_two() {
        return a.ushr(i64::from(log));
    }
    if let Some((multiplier, shift)) = reciprocal(divisor, width, width) {
        return a.binary(UMulHigh, multiplier as i64).ushr(shift);
    }
    // The multiplier needs one more bit, which is added without overflow.
    let multiplier = (((2u128 << log) - u128::from(divisor)) << width) / u128::from(divisor) + 1;
    let product = a.binary(UMulHigh, multiplier as i64);
    (product + (a - product).ushr(1)).ushr(i64::from(log))
}
