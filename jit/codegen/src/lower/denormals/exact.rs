//! The `float` operations in forms that are exact on a device that flushes denormals.

use crate::Options;
use crate::lower::arithmetic::Lowering;
use crate::lower::expr::Expr;
use crate::lower::routines::Routines;
use crate::lower::soft_float::{self, HIDDEN_BIT, INFINITY, SIGN, round, truncate, unpack};
use updraft_ir::Type::{F32, F64, I32, I64};
use updraft_ir::{BinaryOp, CompareOp, Function, Node, Region, Target, UnaryOp, Value, Values};

/// The least denormal is 2 to the power of minus this.
const DEPTH: i64 = 149;

/// The bits of 2^-100. Adding this much or more absorbs a denormal, and cannot produce one.
const ABSORBS_DENORMALS: i64 = (127 - 100) << 23;

/// What [`compare`] gives if an operand is NaN.
const UNORDERED: i64 = 2;

type Definition = for<'a> fn(&[Expr<'a>]) -> Expr<'a>;

/// What `node`, which flushing can change, means in Java.
pub fn operation(values: &mut Values, routines: &mut Routines, target: &Target, node: Node) -> Value {
    let mut call = |values: &mut Values, name, args: &[Value], definition: Definition| {
        let params: Vec<_> = args.iter().map(|&arg| values.ty(arg)).collect();
        routines.call(values, name, args, || {
            let lowering = Lowering::new(target, &Options::default());
            let args: Vec<_> = (0..).zip(&params).map(|(n, &ty)| lowering.native(Node::Param(n, ty))).collect();
            let body = Region::yielding(Vec::new(), &[definition(&args).value]);
            Function { params, body, values: lowering.values.into_inner(), ..Function::default() }
        })
    };
    match node {
        Node::Unary(UnaryOp::Neg, a) => with_bits(values, BinaryOp::Xor, a, SIGN),
        Node::Unary(UnaryOp::Abs, a) => with_bits(values, BinaryOp::And, a, !SIGN),
        Node::Unary(UnaryOp::Sqrt, a) => call(values, "float_sqrt", &[a], |x| soft_float::sqrt(x[0])),
        Node::Unary(op, a) => {
            let normal = call(values, "float_normal", &[a], |x| at_least_normal(x[0]));
            values.intern(Node::Unary(op, normal))
        }
        Node::Binary(BinaryOp::Add, a, b) => call(values, "float_add", &[a, b], |x| add(x[0], x[1])),
        Node::Binary(BinaryOp::Sub, a, b) => {
            let negated = with_bits(values, BinaryOp::Xor, b, SIGN);
            call(values, "float_add", &[a, negated], |x| add(x[0], x[1]))
        }
        Node::Binary(BinaryOp::Mul, a, b) => call(values, "float_multiply", &[a, b], |x| multiply(x[0], x[1])),
        Node::Binary(BinaryOp::Div, a, b) => call(values, "float_divide", &[a, b], |x| soft_float::divide(x[0], x[1])),
        Node::Binary(BinaryOp::Min, a, b) => call(values, "float_min", &[a, b], |x| extreme(true, x[0], x[1])),
        Node::Binary(BinaryOp::Max, a, b) => call(values, "float_max", &[a, b], |x| extreme(false, x[0], x[1])),
        Node::Fma(a, b, c) => call(values, "float_fma", &[a, b, c], |x| fused(x[0], x[1], x[2])),
        Node::Compare(op, a, b) => {
            let order = call(values, "float_compare", &[a, b], |x| compare(x[0], x[1]));
            values.compare_imm(op, order, 0)
        }
        Node::Convert(F64, a) => call(values, "float_widen", &[a], |x| widen(x[0])),
        Node::Convert(F32, a) => call(values, "float_narrow", &[a], |x| narrow(x[0])),
        _ => unreachable!("flushing cannot change {node:?}"),
    }
}

fn with_bits(values: &mut Values, op: BinaryOp, x: Value, mask: i64) -> Value {
    let bits = values.bitcast(I32, x);
    let changed = values.binary_imm(op, bits, mask);
    values.bitcast(F32, changed)
}

fn magnitude(x: Expr) -> Expr {
    x.bits() & !SIGN
}

fn with_sign_of<'a>(x: Expr<'a>, magnitude: Expr<'a>) -> Expr<'a> {
    (magnitude | (x.bits() & SIGN)).bitcast(F32)
}

/// `x`, or for a denormal a normal number that rounds to the same integers and to the same half.
fn at_least_normal(x: Expr) -> Expr {
    let is_denormal = (magnitude(x) - 1).compare(CompareOp::ULt, HIDDEN_BIT - 1);
    x.bits().unless(is_denormal, x.bits() | HIDDEN_BIT).bitcast(F32)
}

/// A small `x` as a multiple of the least denormal.
fn scale_up(x: Expr) -> Expr {
    let size = magnitude(x);
    with_sign_of(x, (size + (DEPTH << 23)).unless(size.lt(HIDDEN_BIT), size.convert(F32).bits()))
}

/// Small terms are added as whole numbers, whose sum is exact wherever a denormal one would be.
fn add<'a>(a: Expr<'a>, b: Expr<'a>) -> Expr<'a> {
    let sum = scale_up(a) + scale_up(b);
    let size = sum.unary(UnaryOp::Abs);
    let small = with_sign_of(sum, (size.bits() - (DEPTH << 23)).unless(size.lt(HIDDEN_BIT), truncate(size)));
    (a + b).bits().unless((magnitude(a).max(magnitude(b))).lt(ABSORBS_DENORMALS), small.bits()).bitcast(F32)
}

fn multiply<'a>(a: Expr<'a>, b: Expr<'a>) -> Expr<'a> {
    let (x, y) = (unpack(a), unpack(b));
    let (left, right) = (x.significand << 8, y.significand << 7);
    let (high, low) = (left.binary(BinaryOp::UMulHigh, right), left * right);
    let carry = high >> 30;
    let digits = high >> (carry + 5);
    let inexact = (low | (high ^ (digits << (carry + 5)))).ne(0);
    let special = x.class * y.class;
    let product = with_sign_of(special, round(digits, inexact, x.exponent + y.exponent + carry - 127));
    special.bits().unless(x.ordinary & y.ordinary, product.bits()).bitcast(F32)
}

/// The product and the addend are aligned in 64 bits, with enough zeros below both that a difference which cancels
/// loses nothing.
fn fused<'a>(a: Expr<'a>, b: Expr<'a>, c: Expr<'a>) -> Expr<'a> {
    let (x, y, z) = (unpack(a), unpack(b), unpack(c));
    let is_zero = magnitude(c).eq(0);
    let product = (x.significand.convert(I64) * y.significand.convert(I64)) << 14;
    let addend = z.significand.unless(is_zero, 0).convert(I64) << 37;
    // The exponents that each would have as a float, if its first digit were bit 60.
    let of_product = x.exponent + y.exponent - 127;
    let of_addend = z.exponent.unless(is_zero, of_product);
    let exponent = of_product.max(of_addend);
    let signed = |digits: Expr<'a>, own: Expr<'a>, sign: Expr<'a>| {
        let (lost, negative) = ((exponent - own).min(63), (sign >> 31).convert(I64));
        let kept = digits >> lost;
        ((kept | (kept << lost).ne(digits).convert(I64)) ^ negative) - negative
    };
    let sum = signed(product, of_product, a.bits() ^ b.bits()) + signed(addend, of_addend, c.bits());
    let size = (sum ^ (sum >> 63)) - (sum >> 63);
    let zeros = size.unary(UnaryOp::LeadingZeros);
    let normal = size << zeros;
    let rounded = round(normal.ushr(39).convert(I32), (normal << 25).ne(0), exponent + 3 - zeros);
    let general = (rounded | ((sum >> 32).convert(I32) & SIGN)).unless(sum.eq(0), 0);

    let special = a.lowering.lower(Node::Fma(x.class.value, y.class.value, z.class.value));
    let only_addend = z.ordinary & (x.class * y.class).eq(0);
    let is_general = x.ordinary & y.ordinary & (z.ordinary | is_zero);
    special.bits().unless(only_addend, c.bits()).unless(is_general, general).bitcast(F32)
}

/// An integer that rises with `x`, and puts -0 just below 0.
fn rank(x: Expr) -> Expr {
    x.bits() ^ (x.bits() >> 31).ushr(1)
}

/// -1, 0, 1 or [`UNORDERED`], which stands to zero as `a` does to `b` for every [`CompareOp`].
fn compare<'a>(a: Expr<'a>, b: Expr<'a>) -> Expr<'a> {
    let [x, y] = [a, b].map(|x| rank(x) - (x.bits() >> 31));
    (x.gt(y).convert(I32) - x.lt(y).convert(I32)).unless(magnitude(a).max(magnitude(b)).gt(INFINITY), UNORDERED)
}

fn extreme<'a>(least: bool, a: Expr<'a>, b: Expr<'a>) -> Expr<'a> {
    let b_wins = if least { rank(b).lt(rank(a)) } else { rank(a).lt(rank(b)) };
    let takes_b = (b_wins & magnitude(a).le(INFINITY)) | magnitude(b).gt(INFINITY);
    a.bits().unless(takes_b, b.bits()).bitcast(F32)
}

fn widen(x: Expr) -> Expr {
    x.convert(F64).unless(magnitude(x).lt(HIDDEN_BIT), scale_up(x).convert(F64) * 2f64.powi(-DEPTH as i32))
}

fn narrow(x: Expr) -> Expr {
    let units = x.unary(UnaryOp::Abs) * 2f64.powi(DEPTH as i32);
    let small = truncate(units.unary(UnaryOp::Rint)) | ((x.bits() >> 32).convert(I32) & SIGN);
    x.convert(F32).bits().unless(units.lt(HIDDEN_BIT), small).bitcast(F32)
}
