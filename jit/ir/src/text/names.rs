//! The spelling of types and operations, shared by the printer and the parser.

use crate::{BinaryOp, CompareOp, Element, MatrixInput, Node, Type, UnaryOp, Value};

/// Something that is spelt as one word.
pub(super) trait Named: Sized {
    fn name(self) -> &'static str;
    fn named(name: &str) -> Option<Self>;
}

macro_rules! names {
    ($ty:ident { $($variant:ident $name:literal)* }) => {
        impl Named for $ty {
            fn name(self) -> &'static str {
                match self { $($ty::$variant => $name,)* }
            }

            fn named(name: &str) -> Option<Self> {
                match name { $($name => Some($ty::$variant),)* _ => None }
            }
        }
    };
}

names!(Type { Bool "bool" I32 "i32" I64 "i64" F32 "f32" F64 "f64" });
names!(Element { I8 "i8" I16 "i16" U16 "u16" I32 "i32" I64 "i64" F32 "f32" F64 "f64" });
names!(MatrixInput { F16 "f16" BF16 "bf16" I8 "i8" U8 "u8" U8I8 "u8i8" I8U8 "i8u8" E4M3 "e4m3" E5M2 "e5m2" TF32 "tf32" });
names!(CompareOp { Eq "eq" Ne "ne" Lt "lt" Le "le" ULt "ult" ULe "ule" });
names!(UnaryOp {
    Neg "neg" Not "not" Abs "abs" Sqrt "sqrt" Floor "floor" Ceil "ceil" Rint "rint" PopCount "pop_count"
    LeadingZeros "leading_zeros" HalfToFloat "half_to_float" FloatToHalf "float_to_half"
    ApproxReciprocal "approx_reciprocal" ApproxRsqrt "approx_rsqrt" ApproxExp2 "approx_exp2"
    ApproxLog2 "approx_log2" ApproxSin "approx_sin" ApproxCos "approx_cos"
});
names!(BinaryOp {
    Add "add" Sub "sub" Mul "mul" Div "div" Rem "rem" UDiv "udiv" URem "urem" MulHigh "mul_high"
    UMulHigh "umul_high" And "and" Or "or" Xor "xor" Shl "shl" Shr "shr" UShr "ushr" Min "min" Max "max"
    ByteDot "byte_dot"
});

pub(super) const DIMENSIONS: [&str; 3] = ["x", "y", "z"];

/// The precedence of `?:`. Higher ones bind more tightly.
pub(super) const CONDITIONAL: u8 = 0;
/// The precedence of `-` and `!`.
pub(super) const PREFIX: u8 = 9;

/// An operator's symbol, precedence and meaning.
pub(super) type Infix = (&'static str, u8, fn(Value, Value) -> Node);

/// Java's operators. The printer takes the first that fits.
pub(super) const INFIX: [Infix; 17] = [
    ("|", 1, |a, b| Node::Binary(BinaryOp::Or, a, b)),
    ("^", 2, |a, b| Node::Binary(BinaryOp::Xor, a, b)),
    ("&", 3, |a, b| Node::Binary(BinaryOp::And, a, b)),
    ("==", 4, |a, b| Node::Compare(CompareOp::Eq, a, b)),
    ("!=", 4, |a, b| Node::Compare(CompareOp::Ne, a, b)),
    ("<", 5, |a, b| Node::Compare(CompareOp::Lt, a, b)),
    ("<=", 5, |a, b| Node::Compare(CompareOp::Le, a, b)),
    (">", 5, |a, b| Node::Compare(CompareOp::Lt, b, a)),
    (">=", 5, |a, b| Node::Compare(CompareOp::Le, b, a)),
    ("<<", 6, |a, b| Node::Binary(BinaryOp::Shl, a, b)),
    (">>", 6, |a, b| Node::Binary(BinaryOp::Shr, a, b)),
    (">>>", 6, |a, b| Node::Binary(BinaryOp::UShr, a, b)),
    ("+", 7, |a, b| Node::Binary(BinaryOp::Add, a, b)),
    ("-", 7, |a, b| Node::Binary(BinaryOp::Sub, a, b)),
    ("*", 8, |a, b| Node::Binary(BinaryOp::Mul, a, b)),
    ("/", 8, |a, b| Node::Binary(BinaryOp::Div, a, b)),
    ("%", 8, |a, b| Node::Binary(BinaryOp::Rem, a, b)),
];
