//! What each pure operation computes. Folding, host expressions and the interpreter all use this one definition.

use crate::{BinaryOp, CompareOp, Node, Scalar, Type, UnaryOp, Value, Values};
use rustc_hash::FxHashMap;

macro_rules! float_unary {
    ($op:expr, $x:expr) => {
        match $op {
            UnaryOp::Neg => -$x,
            UnaryOp::Abs => $x.abs(),
            UnaryOp::Sqrt => $x.sqrt(),
            UnaryOp::Floor => $x.floor(),
            UnaryOp::Ceil => $x.ceil(),
            UnaryOp::Rint => $x.round_ties_even(),
            UnaryOp::ApproxReciprocal => $x.recip(),
            UnaryOp::ApproxRsqrt => $x.sqrt().recip(),
            UnaryOp::ApproxExp2 => $x.exp2(),
            UnaryOp::ApproxLog2 => $x.log2(),
            UnaryOp::ApproxSin => $x.sin(),
            UnaryOp::ApproxCos => $x.cos(),
            op => panic!("{op:?} of a float"),
        }
        .into()
    };
}

macro_rules! int_unary {
    ($op:expr, $x:expr) => {
        match $op {
            UnaryOp::Neg => $x.wrapping_neg().into(),
            UnaryOp::Abs => $x.wrapping_abs().into(),
            UnaryOp::PopCount => Scalar::I32($x.count_ones() as i32),
            UnaryOp::LeadingZeros => Scalar::I32($x.leading_zeros() as i32),
            UnaryOp::HalfToFloat => Scalar::F32(half::f16::from_bits($x as u16).to_f32()),
            op => panic!("{op:?} of an integer"),
        }
    };
}

macro_rules! int_binary {
    ($op:expr, $a:expr, $b:expr, $signed:ty, $unsigned:ty) => {{
        let (a, b) = ($a, $b as $signed);
        let (ua, ub) = (a as $unsigned, b as $unsigned);
        Scalar::from(match $op {
            BinaryOp::Add => a.wrapping_add(b),
            BinaryOp::Sub => a.wrapping_sub(b),
            BinaryOp::Mul => a.wrapping_mul(b),
            BinaryOp::Div | BinaryOp::Rem | BinaryOp::UDiv | BinaryOp::URem if b == 0 => 0,
            BinaryOp::Div => a.wrapping_div(b),
            BinaryOp::Rem => a.wrapping_rem(b),
            BinaryOp::UDiv => (ua / ub) as $signed,
            BinaryOp::URem => (ua % ub) as $signed,
            BinaryOp::MulHigh => ((i128::from(a) * i128::from(b)) >> <$signed>::BITS) as $signed,
            BinaryOp::UMulHigh => ((u128::from(ua) * u128::from(ub)) >> <$signed>::BITS) as $signed,
            BinaryOp::ByteDot => std::iter::zip(a.to_le_bytes(), b.to_le_bytes())
                .map(|(x, y)| x as i8 as $signed * y as i8 as $signed)
                .sum(),
            BinaryOp::And => a & b,
            BinaryOp::Or => a | b,
            BinaryOp::Xor => a ^ b,
            BinaryOp::Shl => a.wrapping_shl(b as u32),
            BinaryOp::Shr => a.wrapping_shr(b as u32),
            BinaryOp::UShr => ua.wrapping_shr(b as u32) as $signed,
            BinaryOp::Min => a.min(b),
            BinaryOp::Max => a.max(b),
        })
    }};
}

macro_rules! float_binary {
    ($op:expr, $a:expr, $b:expr) => {
        Scalar::from(match $op {
            BinaryOp::Add => $a + $b,
            BinaryOp::Sub => $a - $b,
            BinaryOp::Mul => $a * $b,
            BinaryOp::Div => $a / $b,
            BinaryOp::Min | BinaryOp::Max if $a.is_nan() || $b.is_nan() => $a + $b,
            BinaryOp::Min => std::cmp::min_by($a, $b, |x, y| x.total_cmp(y)),
            BinaryOp::Max => std::cmp::max_by($a, $b, |x, y| x.total_cmp(y)),
            op => panic!("{op:?} of floats"),
        })
    };
}

impl UnaryOp {
    /// Applies the operation. Panics on an operand of the wrong type.
    pub fn apply(self, operand: Scalar) -> Scalar {
        match operand {
            Scalar::Bool(x) => Scalar::Bool(!x),
            Scalar::I32(x) => int_unary!(self, x),
            Scalar::I64(x) => int_unary!(self, x),
            Scalar::F32(x) if self == UnaryOp::FloatToHalf => {
                Scalar::I32((half::f16::from_f32(x).to_bits() as i16).into())
            }
            Scalar::F32(x) => float_unary!(self, x),
            Scalar::F64(x) => float_unary!(self, x),
        }
    }
}

impl BinaryOp {
    /// Applies the operation. Panics on operands of the wrong types.
    pub fn apply(self, left: Scalar, right: Scalar) -> Scalar {
        match (left, right) {
            (Scalar::I32(a), Scalar::I32(b)) => int_binary!(self, a, b, i32, u32),
            (Scalar::I64(a), Scalar::I64(b)) => int_binary!(self, a, b, i64, u64),
            (Scalar::I64(a), Scalar::I32(b)) if self.is_shift() => int_binary!(self, a, b, i64, u64),
            (Scalar::F32(a), Scalar::F32(b)) => float_binary!(self, a, b),
            (Scalar::F64(a), Scalar::F64(b)) => float_binary!(self, a, b),
            (Scalar::Bool(a), Scalar::Bool(b)) if self == BinaryOp::And => Scalar::Bool(a & b),
            (Scalar::Bool(a), Scalar::Bool(b)) if self == BinaryOp::Or => Scalar::Bool(a | b),
            (Scalar::Bool(a), Scalar::Bool(b)) if self == BinaryOp::Xor => Scalar::Bool(a ^ b),
            _ => panic!("{self:?} of {left:?} and {right:?}"),
        }
    }
}

impl CompareOp {
    /// Applies the comparison.
    pub fn apply(self, left: Scalar, right: Scalar) -> bool {
        use std::cmp::Ordering::{Equal, Less};
        let order = match (self, left.as_int()) {
            (CompareOp::ULt | CompareOp::ULe, _) => left.bits().partial_cmp(&right.bits()),
            (_, Some(_)) => left.as_int().partial_cmp(&right.as_int()),
            (_, None) => left.as_float().partial_cmp(&right.as_float()),
        };
        match self {
            CompareOp::Eq => order == Some(Equal),
            CompareOp::Ne => order != Some(Equal),
            CompareOp::Lt | CompareOp::ULt => order == Some(Less),
            CompareOp::Le | CompareOp::ULe => matches!(order, Some(Less | Equal)),
        }
    }
}

impl Scalar {
    /// Java's cast to the numeric type `to`. A `Bool` becomes 0 or 1.
    pub fn convert(self, to: Type) -> Scalar {
        macro_rules! cast {
            ($x:expr) => {
                match to {
                    Type::I32 => Scalar::I32($x as i32),
                    Type::I64 => Scalar::I64($x as i64),
                    Type::F32 => Scalar::F32($x as f32),
                    Type::F64 => Scalar::F64($x as f64),
                    Type::Bool => panic!("a cast to Bool"),
                }
            };
        }
        match (self.as_float(), self.as_int()) {
            (Some(x), _) => cast!(x),
            (_, Some(x)) => cast!(x),
            _ => cast!(self.bits()),
        }
    }
}

impl Node {
    /// Computes the node from the values of its operands, or gives `None` for a parameter, builtin, variable or call.
    pub fn apply(self, mut operand: impl FnMut(Value) -> Scalar) -> Option<Scalar> {
        Some(match self {
            Node::Const(constant) => constant,
            Node::Param(..) | Node::Builtin(_) | Node::Var(_) | Node::Call(..) => return None,
            Node::Unary(op, a) => op.apply(operand(a)),
            Node::Binary(op, a, b) => op.apply(operand(a), operand(b)),
            Node::Compare(op, a, b) => op.apply(operand(a), operand(b)).into(),
            Node::Select(test, a, b) => {
                let chosen = if operand(test).is_true() { a } else { b };
                operand(chosen)
            }
            Node::Fma(a, b, c) => match (operand(a), operand(b), operand(c)) {
                (Scalar::F32(a), Scalar::F32(b), Scalar::F32(c)) => a.mul_add(b, c).into(),
                (Scalar::F64(a), Scalar::F64(b), Scalar::F64(c)) => a.mul_add(b, c).into(),
                operands => panic!("fma of {operands:?}"),
            },
            Node::Convert(to, a) => operand(a).convert(to),
            Node::Bitcast(to, a) => Scalar::from_bits(to, operand(a).bits()),
        })
    }
}

/// Evaluates values on the host, given the function's parameters.
pub struct Evaluator<'a> {
    params: &'a [Scalar],
    known: FxHashMap<Value, Scalar>,
}

impl<'a> Evaluator<'a> {
    /// An evaluator that knows no variable.
    pub fn new(params: &'a [Scalar]) -> Self {
        Evaluator { params, known: FxHashMap::default() }
    }

    /// Gives a variable or a builtin its value. Call it before evaluating anything that depends on it.
    pub fn define(&mut self, leaf: Value, scalar: Scalar) {
        self.known.insert(leaf, scalar);
    }

    /// Computes `value`. Panics if it depends on a variable or builtin that was not defined.
    pub fn eval(&mut self, values: &Values, value: Value) -> Scalar {
        match values[value] {
            Node::Const(constant) => constant,
            Node::Param(index, _) => self.params[index as usize],
            _ if self.known.contains_key(&value) => self.known[&value],
            node => {
                let result = node.apply(|operand| self.eval(values, operand)).expect("the host knows every leaf");
                self.known.insert(value, result);
                result
            }
        }
    }
}
