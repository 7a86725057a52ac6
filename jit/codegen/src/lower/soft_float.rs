//! Exact `float` operations for devices that lack them, with no branch and no `double`.
//!
//! Division and square root take the device's result for the significands as an estimate, which OpenCL keeps within
//! three ulps, and correct it by its exact integer remainder.

use super::expr::Expr;
use updraft_ir::Type::{F32, I32};
use updraft_ir::{BinaryOp, CompareOp, Node, UnaryOp};

pub const SIGN: i64 = -0x8000_0000;
pub const INFINITY: i64 = 0x7f80_0000;
const ONE: i64 = 0x3f80_0000;
pub const HIDDEN_BIT: i64 = 1 << 23;
const BIAS: i64 = 127;

/// The difference between the biases of a float and a half, in place.
const REBIAS: i64 = (BIAS - 15) << 23;

/// A float taken apart, with denormals normalised.
pub struct Parts<'a> {
    /// From 2^23 up to 2^24.
    pub significand: Expr<'a>,
    /// With its bias; below 1 for a denormal.
    pub exponent: Expr<'a>,
    /// Whether it is neither zero, infinite nor NaN.
    pub ordinary: Expr<'a>,
    /// The float itself, or 1 with its sign if it is ordinary.
    pub class: Expr<'a>,
}

pub fn unpack(x: Expr) -> Parts {
    let magnitude = x.bits() & !SIGN;
    let shift = (magnitude.unary(UnaryOp::LeadingZeros) - 8).max(0);
    let ordinary = (magnitude - 1).compare(CompareOp::ULt, INFINITY - 1);
    Parts {
        significand: ((magnitude << shift) & (HIDDEN_BIT - 1)) | HIDDEN_BIT,
        exponent: (magnitude >> 23).max(1) - shift,
        ordinary,
        class: x.unless(ordinary, ((x.bits() & SIGN) | ONE).bitcast(F32)),
    }
}

/// The bits of the float nearest to 25 `digits`, which more non-zero digits follow if `inexact`.
pub fn round<'a>(digits: Expr<'a>, inexact: Expr<'a>, exponent: Expr<'a>) -> Expr<'a> {
    let lost = (-exponent + 1).max(0).min(26);
    let halves = digits >> lost;
    let beyond_half = inexact | (halves << lost).ne(digits);
    let kept = halves >> 1;
    let increment = halves & (kept | beyond_half.convert(I32)) & 1;
    (((exponent.max(1) - 1) << 23) + kept + increment).unless(exponent.ge(255), INFINITY)
}

/// A float that is known to be in range, as an integer.
pub fn truncate(x: Expr) -> Expr {
    x.lowering.native(Node::Convert(I32, x.value))
}

/// A small quotient, rounded down or off by one.
fn rough_quotient<'a>(a: Expr<'a>, b: Expr<'a>) -> Expr<'a> {
    truncate(a.convert(F32).native(BinaryOp::Div, b.convert(F32)).unary(UnaryOp::Floor))
}

pub fn divide<'a>(a: Expr<'a>, b: Expr<'a>) -> Expr<'a> {
    let (x, y) = (unpack(a), unpack(b));
    let smaller = x.significand.lt(y.significand).convert(I32);
    let (top, bottom) = (x.significand << smaller, y.significand);
    let remainder = |quotient: Expr<'a>| (top << 24) - quotient * bottom;

    let estimate = truncate(top.convert(F32).native(BinaryOp::Div, bottom.convert(F32)) * (1 << 24));
    let close = estimate + rough_quotient(remainder(estimate), bottom);
    let digits = close + remainder(close).ge(bottom).convert(I32) + (remainder(close) >> 31);
    let magnitude = round(digits, remainder(digits).ne(0), x.exponent - y.exponent - smaller + BIAS);
    let quotient = (magnitude | ((a.bits() ^ b.bits()) & SIGN)).bitcast(F32);
    x.class.native(BinaryOp::Div, y.class).unless(x.ordinary & y.ordinary, quotient)
}

pub fn sqrt<'a>(a: Expr<'a>) -> Expr<'a> {
    let rough_root = |x: Expr<'a>| x.lowering.native(Node::Unary(UnaryOp::Sqrt, x.value));
    let x = unpack(a);
    let power = x.exponent - BIAS;
    let square = x.significand << (power & 1);
    let remainder = |root: Expr<'a>| (square << 25) - root * root;

    let estimate = truncate(rough_root(square.convert(F32) * (1 << 25)));
    let close = estimate + rough_quotient(remainder(estimate), estimate << 1);
    let digits = close + remainder(close).gt(close << 1).convert(I32) + (remainder(close) >> 31);
    // A root is never denormal, and never halfway between two floats.
    let root = (((power >> 1) + (BIAS - 1)) << 23) + ((digits + 1) >> 1);
    rough_root(x.class).unless(x.ordinary & a.bits().gt(0), root.bitcast(F32))
}

pub fn half_to_float(half: Expr) -> Expr {
    let magnitude = half & 0x7fff;
    let denormal = (magnitude.convert(F32) * 2f64.powi(-24)).bits();
    let bits = ((magnitude << 13) + REBIAS)
        .unless(magnitude.ge(0x7c00), (magnitude << 13) | INFINITY)
        .unless(magnitude.lt(0x400), denormal);
    (bits | ((half << 16) & SIGN)).bitcast(F32)
}

pub fn float_to_half(x: Expr) -> Expr {
    let magnitude = x.bits() & !SIGN;
    let normal = (magnitude + (0xfff - REBIAS) + ((magnitude >> 13) & 1)) >> 13;
    // The last place of 0.5 is the least half, so the addition rounds as wanted.
    let denormal = (magnitude.bitcast(F32) + 0.5).bits() - 0x3f00_0000;
    let half = normal
        .min(0x7c00)
        .unless(magnitude.lt(REBIAS + HIDDEN_BIT), denormal)
        .unless(magnitude.gt(INFINITY), ((magnitude >> 13) & 0x3ff) | 0x7e00);
    half | ((x.bits() >> 16) & -0x8000)
}
