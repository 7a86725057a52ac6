//! The pure operations. Each is total and means what it means in Java; `eval.rs` is the reference.

/// An operation on one value. The result has the operand's type unless stated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnaryOp {
    /// Negation of a number.
    Neg,
    /// Negation of a `Bool`.
    Not,
    /// `Math.abs` of a number.
    Abs,
    /// The correctly rounded square root.
    Sqrt,
    /// `Math.floor`.
    Floor,
    /// `Math.ceil`.
    Ceil,
    /// `Math.rint`.
    Rint,
    /// The number of one bits, as an `I32`.
    PopCount,
    /// The number of leading zero bits, as an `I32`; the width for zero.
    LeadingZeros,
    /// `Float.float16ToFloat` of the low 16 bits of an `I32`.
    HalfToFloat,
    /// `Float.floatToFloat16`: an `I32`, extended by its sign.
    FloatToHalf,
    /// The device's estimate of `1 / x`. Like the other estimates it is for `F32` only, and may flush denormals.
    ApproxReciprocal,
    /// The device's estimate of `1 / sqrt(x)`.
    ApproxRsqrt,
    /// The device's estimate of `2^x`.
    ApproxExp2,
    /// The device's estimate of the logarithm to base 2.
    ApproxLog2,
    /// The device's estimate of the sine.
    ApproxSin,
    /// The device's estimate of the cosine.
    ApproxCos,
}

impl UnaryOp {
    /// Whether devices may differ in the result.
    pub fn is_estimate(self) -> bool {
        use UnaryOp::*;
        matches!(self, ApproxReciprocal | ApproxRsqrt | ApproxExp2 | ApproxLog2 | ApproxSin | ApproxCos)
    }
}

/// An operation on two values of one type, which is also the result's. A shift's count is always an `I32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    /// Wrapping or correctly rounded addition.
    Add,
    /// Wrapping or correctly rounded subtraction.
    Sub,
    /// Wrapping or correctly rounded multiplication.
    Mul,
    /// Java's `/`. An integer zero divisor gives any value and never traps, so a division may be hoisted.
    Div,
    /// Java's `%` on integers. Float remainders are library code.
    Rem,
    /// Unsigned division.
    UDiv,
    /// Unsigned remainder.
    URem,
    /// The high half of the signed product.
    MulHigh,
    /// The high half of the unsigned product.
    UMulHigh,
    /// The sum of the products of the signed bytes at equal places in two `I32`s.
    ByteDot,
    /// Conjunction of integers or `Bool`s.
    And,
    /// Disjunction of integers or `Bool`s.
    Or,
    /// Exclusive or of integers or `Bool`s.
    Xor,
    /// Java's `<<`, which masks the count.
    Shl,
    /// Java's `>>`.
    Shr,
    /// Java's `>>>`.
    UShr,
    /// `Math.min`: NaN wins, and -0 is less than +0.
    Min,
    /// `Math.max`.
    Max,
}

impl BinaryOp {
    /// Whether the operands may be swapped. All NaNs count as equal.
    pub fn commutes(self) -> bool {
        use BinaryOp::*;
        matches!(self, Add | Mul | MulHigh | UMulHigh | ByteDot | And | Or | Xor | Min | Max)
    }

    /// Whether the second operand is a shift count.
    pub fn is_shift(self) -> bool {
        matches!(self, BinaryOp::Shl | BinaryOp::Shr | BinaryOp::UShr)
    }
}

/// A comparison of two numbers. With a NaN operand only `Ne` holds. Swap the operands for `>` and `>=`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CompareOp {
    /// `==`.
    Eq,
    /// `!=`.
    Ne,
    /// `<`.
    Lt,
    /// `<=`.
    Le,
    /// Unsigned `<`.
    ULt,
    /// Unsigned `<=`.
    ULe,
}

/// An `I32` that describes a thread's place in the grid. The payload is the dimension, from 0 to 2.
///
/// A global id is `GroupId * LocalSize + LocalId`; see [`crate::Values::global_id`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Builtin {
    /// The thread's index in its group.
    LocalId(u8),
    /// The group's index in the grid.
    GroupId(u8),
    /// The number of threads in a group.
    LocalSize(u8),
    /// The number of groups in the grid.
    GroupCount(u8),
    /// What a user's grid adds to global ids. It occurs in tasks only: kernels take it as a parameter.
    GlobalOffset(u8),
}
