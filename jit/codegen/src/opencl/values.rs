//! Pure values in OpenCL C.

use super::{Writer, type_name};
use updraft_ir::{BinaryOp, Builtin, CompareOp, Node, Scalar, Type, UnaryOp, Value};

// Conversions through memory need no `half` arithmetic, and compile to one instruction.
const HALF_TO_FLOAT: &str = "\
static inline float half_to_float(uint bits) {
    const ushort stored = bits;
    return vload_half(0, (const half*)&stored);
}";
const FLOAT_TO_HALF: &str = "\
static inline uint float_to_half(float x) {
    short stored;
    vstore_half_rte(x, 0, (half*)&stored);
    return stored;
}";

/// A constant as a primary expression.
pub(super) fn literal(constant: Scalar) -> String {
    match constant {
        Scalar::Bool(x) => x.to_string(),
        Scalar::I32(x @ 0..) => format!("{x}u"),
        Scalar::I64(x @ 0..) => format!("{x}ul"),
        Scalar::I32(x) => format!("(-{}u)", x.unsigned_abs()),
        Scalar::I64(x) => format!("(-{}ul)", x.unsigned_abs()),
        Scalar::F32(x) if !x.is_finite() => format!("as_float({:#x}u)", x.to_bits()),
        Scalar::F64(x) if !x.is_finite() => format!("as_double({:#x}ul)", x.to_bits()),
        Scalar::F32(x) if x.is_sign_negative() => format!("({x:?}f)"),
        Scalar::F64(x) if x.is_sign_negative() => format!("({x:?})"),
        Scalar::F32(x) => format!("{x:?}f"),
        Scalar::F64(x) => format!("{x:?}"),
    }
}

impl Writer<'_> {
    pub(super) fn read_inputs(&mut self) {
        for (value, node) in self.kernel.inputs() {
            let expression = match node {
                Node::Param(position, _) if self.kernel.result().is_some() => format!("scalar{position}"),
                Node::Param(position, Type::F32) => format!("as_float((uint)scalar{position})"),
                Node::Param(position, Type::F64) => format!("as_double(scalar{position})"),
                Node::Param(position, _) => format!("scalar{position}"),
                Node::Builtin(Builtin::LocalId(d)) => format!("get_local_id({d})"),
                Node::Builtin(Builtin::GroupId(d)) => format!("get_group_id({d})"),
                Node::Builtin(Builtin::LocalSize(d)) => format!("get_local_size({d})"),
                Node::Builtin(Builtin::GroupCount(d)) => format!("get_num_groups({d})"),
                _ => unreachable!("{node:?} in a kernel"),
            };
            self.define(value, &expression);
        }
    }

    /// `value` where any expression may stand.
    pub(super) fn whole(&self, value: Value) -> String {
        let constant = self.kernel.function.values.as_const(value).map(literal);
        constant.or_else(|| self.inlined.get(&value).cloned()).unwrap_or_else(|| value.to_string())
    }

    /// `value` as the operand of an operator.
    pub(super) fn operand(&self, value: Value) -> String {
        if self.inlined.contains_key(&value) { format!("({})", self.whole(value)) } else { self.whole(value) }
    }

    /// `value` as an operand, in a signed type.
    pub(super) fn signed(&self, value: Value) -> String {
        match (self.kernel.function.values.as_const(value), self.ty(value)) {
            (Some(Scalar::I32(x @ 0..)), _) => x.to_string(),
            (_, Type::I32) => format!("(int){}", self.operand(value)),
            (_, Type::I64) => format!("(long){}", self.operand(value)),
            _ => self.operand(value),
        }
    }

    /// An expression that computes `value` and has its type.
    pub(super) fn expression(&mut self, value: Value) -> String {
        let ty = type_name(self.ty(value));
        match self.kernel.function.values[value] {
            Node::Unary(op, a) => self.unary(op, a),
            Node::Binary(op, a, b) => self.binary(op, a, b),
            Node::Compare(op, a, b) => match op {
                CompareOp::Eq => format!("{} == {}", self.operand(a), self.operand(b)),
                CompareOp::Ne => format!("{} != {}", self.operand(a), self.operand(b)),
                CompareOp::Lt => format!("{} < {}", self.signed(a), self.signed(b)),
                CompareOp::Le => format!("{} <= {}", self.signed(a), self.signed(b)),
                CompareOp::ULt => format!("{} < {}", self.operand(a), self.operand(b)),
                CompareOp::ULe => format!("{} <= {}", self.operand(a), self.operand(b)),
            },
            Node::Select(test, a, b) => format!("{} ? {} : {}", self.operand(test), self.operand(a), self.operand(b)),
            Node::Fma(a, b, c) => format!("fma({}, {}, {})", self.whole(a), self.whole(b), self.whole(c)),
            Node::Convert(to, a) if to.is_int() && self.ty(a).is_float() => {
                format!("({ty})convert_{}({})", &ty[1..], self.whole(a))
            }
            Node::Convert(_, a) => format!("({ty}){}", self.signed(a)),
            Node::Bitcast(_, a) => format!("as_{ty}({})", self.whole(a)),
            node @ Node::Call(callee, _) => {
                let args: Vec<String> = node.operands().into_iter().map(|arg| self.whole(arg)).collect();
                format!("{}({})", self.kernel.routines[usize::from(callee.number)].entry, args.join(", "))
            }
            leaf => unreachable!("{leaf:?} is never placed"),
        }
    }

    fn unary(&mut self, op: UnaryOp, a: Value) -> String {
        let function = match op {
            UnaryOp::Neg => return format!("-{}", self.operand(a)),
            UnaryOp::Not => return format!("!{}", self.operand(a)),
            UnaryOp::Abs => "fabs",
            UnaryOp::Sqrt => "sqrt",
            UnaryOp::Floor => "floor",
            UnaryOp::Ceil => "ceil",
            UnaryOp::Rint => "rint",
            UnaryOp::PopCount => "(uint)popcount",
            UnaryOp::LeadingZeros => "(uint)clz",
            UnaryOp::HalfToFloat => {
                self.preamble.insert(HALF_TO_FLOAT.to_owned());
                "half_to_float"
            }
            UnaryOp::FloatToHalf => {
                self.preamble.insert(FLOAT_TO_HALF.to_owned());
                "float_to_half"
            }
            UnaryOp::ApproxReciprocal => "native_recip",
            UnaryOp::ApproxRsqrt => "native_rsqrt",
            UnaryOp::ApproxExp2 => "native_exp2",
            UnaryOp::ApproxLog2 => "native_log2",
            UnaryOp::ApproxSin => "native_sin",
            UnaryOp::ApproxCos => "native_cos",
        };
        format!("{function}({})", self.whole(a))
    }

    fn binary(&self, op: BinaryOp, a: Value, b: Value) -> String {
        use BinaryOp::*;
        let ty = self.ty(a);
        let plain = |symbol| format!("{} {symbol} {}", self.operand(a), self.operand(b));
        let signed = |symbol| format!("({})({} {symbol} {})", type_name(ty), self.signed(a), self.signed(b));
        let call = |function| format!("({}){function}({}, {})", type_name(ty), self.signed(a), self.signed(b));
        match op {
            And if ty == Type::Bool => plain("&&"),
            Or if ty == Type::Bool => plain("||"),
            Xor if ty == Type::Bool => plain("!="),
            Div if ty.is_int() => signed("/"),
            Add => plain("+"),
            Sub => plain("-"),
            Mul => plain("*"),
            Div | UDiv => plain("/"),
            URem => plain("%"),
            And => plain("&"),
            Or => plain("|"),
            Xor => plain("^"),
            Shl => plain("<<"),
            UShr => plain(">>"),
            Rem => signed("%"),
            Shr => signed(">>"),
            ByteDot => unreachable!("{op:?} is lowered"),
            Min => call("min"),
            Max => call("max"),
            MulHigh => call("mul_hi"),
            UMulHigh => format!("mul_hi({}, {})", self.whole(a), self.whole(b)),
        }
    }
}
