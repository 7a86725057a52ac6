//! Operators over values, so that expansions read as formulas. Nothing is folded, and `>>` keeps the sign.

use super::arithmetic::Lowering;
use updraft_ir::{BinaryOp, CompareOp, Node, Scalar, Type, UnaryOp, Value};

/// A value whose operations are lowered as they are made.
#[derive(Clone, Copy)]
pub struct Expr<'a> {
    pub value: Value,
    pub lowering: &'a Lowering<'a>,
}

/// A value, or a number that takes the type that it is needed in.
pub trait Operand {
    fn to_value(self, lowering: &Lowering, ty: Type) -> Value;
}

impl Operand for Expr<'_> {
    fn to_value(self, _: &Lowering, _: Type) -> Value {
        self.value
    }
}

impl Operand for i64 {
    fn to_value(self, lowering: &Lowering, ty: Type) -> Value {
        lowering.values.borrow_mut().number(ty, self)
    }
}

impl Operand for f64 {
    fn to_value(self, lowering: &Lowering, ty: Type) -> Value {
        lowering.values.borrow_mut().constant(Scalar::F64(self).convert(ty))
    }
}

impl<'a> Expr<'a> {
    pub fn ty(self) -> Type {
        self.lowering.values.borrow().ty(self.value)
    }

    pub fn as_const(self) -> Option<Scalar> {
        self.lowering.values.borrow().as_const(self.value)
    }

    /// `operand` in the type of this value.
    pub fn like(self, operand: impl Operand) -> Expr<'a> {
        self.lowering.expr(operand.to_value(self.lowering, self.ty()))
    }

    pub fn unary(self, op: UnaryOp) -> Expr<'a> {
        self.lowering.lower(Node::Unary(op, self.value))
    }

    pub fn binary(self, op: BinaryOp, other: impl Operand) -> Expr<'a> {
        let ty = if op.is_shift() { Type::I32 } else { self.ty() };
        self.lowering.lower(Node::Binary(op, self.value, other.to_value(self.lowering, ty)))
    }

    /// The target's own instruction, with none of Java's guarantees.
    pub fn native(self, op: BinaryOp, other: Expr) -> Expr<'a> {
        self.lowering.native(Node::Binary(op, self.value, other.value))
    }

    pub fn ushr(self, count: impl Operand) -> Expr<'a> {
        self.binary(BinaryOp::UShr, count)
    }

    pub fn min(self, other: impl Operand) -> Expr<'a> {
        self.binary(BinaryOp::Min, other)
    }

    pub fn max(self, other: impl Operand) -> Expr<'a> {
        self.binary(BinaryOp::Max, other)
    }

    pub fn compare(self, op: CompareOp, other: impl Operand) -> Expr<'a> {
        self.lowering.lower(Node::Compare(op, self.value, self.like(other).value))
    }

    pub fn eq(self, other: impl Operand) -> Expr<'a> {
        self.compare(CompareOp::Eq, other)
    }

    pub fn ne(self, other: impl Operand) -> Expr<'a> {
        self.compare(CompareOp::Ne, other)
    }

    pub fn lt(self, other: impl Operand) -> Expr<'a> {
        self.compare(CompareOp::Lt, other)
    }

    pub fn le(self, other: impl Operand) -> Expr<'a> {
        self.compare(CompareOp::Le, other)
    }

    pub fn gt(self, other: impl Operand) -> Expr<'a> {
        self.like(other).lt(self)
    }

    pub fn ge(self, other: impl Operand) -> Expr<'a> {
        self.like(other).le(self)
    }

    /// `replacement` if `test` holds, and otherwise this value.
    pub fn unless(self, test: Expr, replacement: impl Operand) -> Expr<'a> {
        self.lowering.lower(Node::Select(test.value, self.like(replacement).value, self.value))
    }

    pub fn convert(self, to: Type) -> Expr<'a> {
        self.lowering.lower(Node::Convert(to, self.value))
    }

    pub fn bitcast(self, to: Type) -> Expr<'a> {
        self.lowering.lower(Node::Bitcast(to, self.value))
    }

    /// A float's bits, as an integer.
    pub fn bits(self) -> Expr<'a> {
        self.bitcast(self.ty().bits_type())
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $op:ident),*) => {$(
        impl<'a, T: Operand> std::ops::$trait<T> for Expr<'a> {
            type Output = Expr<'a>;

            fn $method(self, other: T) -> Expr<'a> {
                self.binary(BinaryOp::$op, other)
            }
        }
    )*};
}

operators!(Add add Add, Sub sub Sub, Mul mul Mul, BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor);
operators!(Shl shl Shl, Shr shr Shr);

impl<'a> std::ops::Neg for Expr<'a> {
    type Output = Expr<'a>;

    fn neg(self) -> Expr<'a> {
        self.unary(UnaryOp::Neg)
    }
}

impl<'a> std::ops::Not for Expr<'a> {
    type Output = Expr<'a>;

    fn not(self) -> Expr<'a> {
        self.unary(UnaryOp::Not)
    }
}
