//! Arithmetic that is one IR operation, or a routine of `dev.updraft.math`.

use super::super::state::*;
use super::super::text::Template;
use super::super::{Evaluator, Flow};
use super::Call;
use crate::class::{Invocation, Primitive};
use updraft_ir::{BinaryOp, FloatMode, Node, Type, UnaryOp};

const DEVICE_MATH: &str = "dev/updraft/math/DeviceMath";

impl Evaluator<'_> {
    pub(super) fn math(&mut self, call: &Call<'_>) -> Flow<bool> {
        Ok(self.fast_math(call)? || self.exact_math(call)? || self.replace(DEVICE_MATH, call)?)
    }

    pub(super) fn tornado_math(&mut self, call: &Call<'_>) -> Flow<bool> {
        Ok(self.fast_math(call)? || self.replace("dev/updraft/math/DeviceTornadoMath", call)?)
    }

    /// The library's own routines and the JDK's count on exact results.
    fn fast_math(&mut self, call: &Call<'_>) -> Flow<bool> {
        let caller = self.frames.last().map_or("", |frame| &frame.method.class);
        let is_library = caller.starts_with("dev.updraft.math.") || caller.starts_with("java.");
        Ok(self.options.float_mode == FloatMode::Fast
            && !is_library
            && self.replace("dev/updraft/math/FastMath", call)?)
    }

    /// Calls the method of `class` with the same name and descriptor, if there is one and it is not the caller.
    pub(super) fn replace(&mut self, class: &str, call: &Call<'_>) -> Flow<bool> {
        let class = self.library_class(class)?;
        let Some(callee) = self.declared_method(class, call.name, call.descriptor)? else { return Ok(false) };
        if self.frames.last().is_some_and(|frame| std::sync::Arc::ptr_eq(&frame.method, &callee.method)) {
            return Ok(false);
        }
        self.call(&callee).map(|()| true)
    }

    /// [`Self::replace`] for a method of `receiver`, which the replacement takes as its first parameter.
    pub(super) fn replace_method(&mut self, class: &str, receiver: &str, call: &Call<'_>) -> Flow<bool> {
        let descriptor = call.descriptor.replacen('(', &format!("(L{receiver};"), 1);
        self.replace(class, &Call::new(call.name, &descriptor))
    }

    pub(super) fn exact_math(&mut self, call: &Call<'_>) -> Flow<bool> {
        let Some(ty) = call.primitive(0).map(Primitive::ty) else { return Ok(false) };
        match (call.name, ty.is_float()) {
            ("abs", _) => self.unary(UnaryOp::Abs, ty),
            ("min", _) => self.binary(BinaryOp::Min, ty),
            ("max", _) => self.binary(BinaryOp::Max, ty),
            ("sqrt", true) => self.unary(UnaryOp::Sqrt, ty),
            ("floor", true) => self.unary(UnaryOp::Floor, ty),
            ("ceil", true) => self.unary(UnaryOp::Ceil, ty),
            ("rint", true) => self.unary(UnaryOp::Rint, ty),
            ("multiplyHigh", false) => self.binary(BinaryOp::MulHigh, ty),
            ("unsignedMultiplyHigh", false) => self.binary(BinaryOp::UMulHigh, ty),
            ("fma", true) => {
                let (c, b, a) = (self.pop_scalar(ty)?, self.pop_scalar(ty)?, self.pop_scalar(ty)?);
                let fused = self.function.values.make(Node::Fma(a, b, c));
                self.push(fused);
                Ok(())
            }
            _ => return Ok(false),
        }
        .map(|()| true)
    }

    pub(super) fn estimate(&mut self, call: &Call<'_>) -> Flow<bool> {
        let op = match call.name {
            "reciprocal" => UnaryOp::ApproxReciprocal,
            "rsqrt" => UnaryOp::ApproxRsqrt,
            "exp2" => UnaryOp::ApproxExp2,
            "log2" => UnaryOp::ApproxLog2,
            "sin" => UnaryOp::ApproxSin,
            "cos" => UnaryOp::ApproxCos,
            _ => return Ok(false),
        };
        self.unary(op, Type::F32).map(|()| true)
    }

    /// Java's `%` on floats or doubles.
    pub fn float_remainder(&mut self, ty: Type) -> Flow {
        self.invoke_library(Invocation::Static, DEVICE_MATH, "fmod", if ty == Type::F32 { "(FF)F" } else { "(DD)D" })
    }

    /// The methods of `Integer` and its siblings.
    pub(super) fn box_method(&mut self, primitive: Primitive, call: &Call<'_>) -> Flow<bool> {
        let ty = primitive.ty();
        match (call.name, call.primitive(0)) {
            ("valueOf", Some(given)) if given == primitive => {
                let value = self.pop_scalar(ty)?;
                let boxed = self.create(Shape::Boxed(primitive), vec![value.into()]);
                self.push(boxed);
            }
            (name, None) if name.strip_suffix("Value") == Some(primitive.keyword()) => {
                let boxed = self.pop_ref()?;
                self.unbox(boxed, primitive).map(|value| self.push(value))?;
            }
            ("toString", Some(given)) if given == primitive && call.signature.parameters.len() == 1 => {
                self.stringify(given.descriptor())?
            }
            (name @ ("toHexString" | "toOctalString"), Some(given)) if ty.is_int() => {
                let number = Template::number(self.pop_scalar(ty)?, given);
                let text = self.formatted(number, if name == "toHexString" { "%x" } else { "%o" });
                self.push(text);
            }
            ("bitCount", _) if ty.is_int() => self.unary(UnaryOp::PopCount, ty)?,
            ("numberOfLeadingZeros", _) if ty.is_int() => self.unary(UnaryOp::LeadingZeros, ty)?,
            ("numberOfTrailingZeros", _) if ty.is_int() => {
                let (x, values) = (self.pop_scalar(ty)?, &mut self.function.values);
                let (below, inverse) =
                    (values.binary_imm(BinaryOp::Sub, x, 1), values.binary_imm(BinaryOp::Xor, x, -1));
                let zeros = values.and(below, inverse);
                self.push(zeros);
                self.unary(UnaryOp::PopCount, ty)?;
            }
            ("divideUnsigned", _) if ty.is_int() => self.binary(BinaryOp::UDiv, ty)?,
            ("remainderUnsigned", _) if ty.is_int() => self.binary(BinaryOp::URem, ty)?,
            ("float16ToFloat", _) => self.unary(UnaryOp::HalfToFloat, Type::I32)?,
            ("floatToFloat16", _) => self.unary(UnaryOp::FloatToHalf, Type::F32)?,
            ("floatToRawIntBits", _) => self.bitcast(Type::F32, Type::I32)?,
            ("intBitsToFloat", _) => self.bitcast(Type::I32, Type::F32)?,
            ("doubleToRawLongBits", _) => self.bitcast(Type::F64, Type::I64)?,
            ("longBitsToDouble", _) => self.bitcast(Type::I64, Type::F64)?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn bitcast(&mut self, from: Type, to: Type) -> Flow {
        let operand = self.pop_scalar(from)?;
        let cast = self.function.values.bitcast(to, operand);
        self.push(cast);
        Ok(())
    }
}
