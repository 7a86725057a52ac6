//! Pure values in PTX. Every rounding is spelt out, which forbids contraction.

use super::{Operand, Writer, suffix};
use updraft_ir::{BinaryOp, CompareOp, Node, Scalar, Type, UnaryOp, Value};

impl Writer<'_> {
    pub(super) fn value(&mut self, value: Value) {
        let (result, ty) = (self.operand(value), suffix(self.ty(value)));
        match self.kernel.function.values[value] {
            Node::Unary(op, a) => self.unary(op, self.ty(a), result, self.operand(a)),
            Node::Binary(BinaryOp::Add, x, y)
                if let Some((a, b, sum)) = self.byte_dot(x, y).or(self.byte_dot(y, x)) =>
            {
                put!(self, "dp4a.s32.s32 {result}, {}, {}, {}", self.operand(a), self.operand(b), self.operand(sum));
            }
            Node::Binary(op, a, b) => self.binary(op, self.ty(a), result, self.operand(a), self.operand(b)),
            Node::Compare(op, a, b) => self.compare(op, self.ty(a), result, self.operand(a), self.operand(b)),
            Node::Select(test, a, b) => {
                put!(self, "selp.{ty} {result}, {}, {}, {}", self.operand(a), self.operand(b), self.operand(test));
            }
            Node::Fma(a, b, c) => {
                let ftz = self.flushing(self.ty(a));
                put!(self, "fma.rn{ftz}.{ty} {result}, {}, {}, {}", self.operand(a), self.operand(b), self.operand(c));
            }
            Node::Convert(to, a) => {
                let rounding = match (self.ty(a), to) {
                    (Type::F32 | Type::F64, Type::I32 | Type::I64) => ".rzi",
                    (Type::F32, Type::F64) | (_, Type::I32 | Type::I64) => "",
                    _ => ".rn",
                };
                let ftz = self.flushing(if to == Type::F32 && self.ty(a).is_float() { to } else { self.ty(a) });
                put!(self, "cvt{rounding}{ftz}.{ty}.{} {result}, {}", suffix(self.ty(a)), self.operand(a));
            }
            Node::Bitcast(_, a) => put!(self, "mov.{} {result}, {}", suffix(self.ty(a)), self.operand(a)),
            Node::Call(callee, args) => self.call(value, callee, &args[..callee.operands.into()]),
            leaf => unreachable!("{leaf:?} is never placed"),
        }
    }

    /// The modifier that makes an operation on `ty` behave as on a device with no denormals, if the target is one.
    fn flushing(&self, ty: Type) -> &'static str {
        if self.kernel.flushes && ty == Type::F32 { ".ftz" } else { "" }
    }

    /// The operands of a `dp4a` that gives `term + sum`, if there is one.
    fn byte_dot(&self, term: Value, sum: Value) -> Option<(Value, Value, Value)> {
        let Node::Binary(BinaryOp::ByteDot, a, b) = self.kernel.function.values[term] else { return None };
        Some((a, b, sum))
    }

    fn unary(&mut self, op: UnaryOp, ty: Type, result: Operand, a: Operand) {
        let (own, bits, ftz) = (suffix(ty), ty.bits(), self.flushing(ty));
        match op {
            UnaryOp::Neg => put!(self, "neg{ftz}.{own} {result}, {a}"),
            UnaryOp::Not => put!(self, "not.pred {result}, {a}"),
            UnaryOp::Abs => put!(self, "abs{ftz}.{own} {result}, {a}"),
            UnaryOp::Sqrt => put!(self, "sqrt.rn{ftz}.{own} {result}, {a}"),
            UnaryOp::Floor => put!(self, "cvt.rmi{ftz}.{own}.{own} {result}, {a}"),
            UnaryOp::Ceil => put!(self, "cvt.rpi{ftz}.{own}.{own} {result}, {a}"),
            UnaryOp::Rint => put!(self, "cvt.rni{ftz}.{own}.{own} {result}, {a}"),
            UnaryOp::PopCount => put!(self, "popc.b{bits} {result}, {a}"),
            UnaryOp::LeadingZeros => put!(self, "clz.b{bits} {result}, {a}"),
            UnaryOp::HalfToFloat => {
                put!(self, "cvt.u16.u32 %half, {a}");
                put!(self, "cvt.f32.f16 {result}, %half");
            }
            UnaryOp::FloatToHalf => {
                put!(self, "cvt.rn.f16.f32 %half, {a}");
                put!(self, "cvt.s32.s16 {result}, %half");
            }
            UnaryOp::ApproxReciprocal => put!(self, "rcp.approx.ftz.f32 {result}, {a}"),
            UnaryOp::ApproxRsqrt => put!(self, "rsqrt.approx.ftz.f32 {result}, {a}"),
            UnaryOp::ApproxExp2 => put!(self, "ex2.approx.ftz.f32 {result}, {a}"),
            UnaryOp::ApproxLog2 => put!(self, "lg2.approx.ftz.f32 {result}, {a}"),
            UnaryOp::ApproxSin => put!(self, "sin.approx.ftz.f32 {result}, {a}"),
            UnaryOp::ApproxCos => put!(self, "cos.approx.ftz.f32 {result}, {a}"),
        }
    }

    fn binary(&mut self, op: BinaryOp, ty: Type, result: Operand, a: Operand, b: Operand) {
        use BinaryOp::*;
        if op == Div && matches!(a, Operand::Constant(one) if Scalar::as_float(one) == Some(1.0)) {
            return put!(self, "rcp.rn{}.{} {result}, {b}", self.flushing(ty), suffix(ty));
        }
        let name = match (op, ty.is_float()) {
            (ByteDot, _) => return put!(self, "dp4a.s32.s32 {result}, {a}, {b}, 0"),
            (Add, true) => "add.rn",
            (Sub, true) => "sub.rn",
            (Mul, true) => "mul.rn",
            (Div, true) => "div.rn",
            (Min, true) => "min.NaN",
            (Max, true) => "max.NaN",
            (Add, _) => "add.s",
            (Sub, _) => "sub.s",
            (Mul, _) => "mul.lo.s",
            (Div, _) => "div.s",
            (Min, _) => "min.s",
            (Max, _) => "max.s",
            (Rem, _) => "rem.s",
            (UDiv, _) => "div.u",
            (URem, _) => "rem.u",
            (MulHigh, _) => "mul.hi.s",
            (UMulHigh, _) => "mul.hi.u",
            (And, _) => "and.b",
            (Or, _) => "or.b",
            (Xor, _) => "xor.b",
            (Shl, _) => "shl.b",
            (Shr, _) => "shr.s",
            (UShr, _) => "shr.u",
        };
        match ty {
            Type::Bool => put!(self, "{}pred {result}, {a}, {b}", name.trim_end_matches('b')),
            Type::F32 | Type::F64 => put!(self, "{name}{}.{} {result}, {a}, {b}", self.flushing(ty), suffix(ty)),
            _ => put!(self, "{name}{} {result}, {a}, {b}", ty.bits()),
        }
    }

    fn compare(&mut self, op: CompareOp, ty: Type, result: Operand, a: Operand, b: Operand) {
        let signed = if ty.is_float() { 'f' } else { 's' };
        let (relation, kind) = match op {
            CompareOp::Eq => ("eq", signed),
            CompareOp::Ne if ty.is_float() => ("neu", signed),
            CompareOp::Ne => ("ne", signed),
            CompareOp::Lt => ("lt", signed),
            CompareOp::Le => ("le", signed),
            CompareOp::ULt => ("lt", 'u'),
            CompareOp::ULe => ("le", 'u'),
        };
        put!(self, "setp.{relation}{}.{kind}{} {result}, {a}, {b}", self.flushing(ty), ty.bits());
    }
}
