//! Types and constants.

/// The type of a value. Java's `byte`, `short` and `char` are `I32`, as on the JVM's stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Type {
    /// The result of a comparison. It is never a parameter or an element.
    Bool,
    /// Java's `int`.
    I32,
    /// Java's `long`.
    I64,
    /// Java's `float`.
    F32,
    /// Java's `double`.
    F64,
}

impl Type {
    /// Whether this is `I32` or `I64`.
    pub fn is_int(self) -> bool {
        matches!(self, Type::I32 | Type::I64)
    }

    /// Whether this is `F32` or `F64`.
    pub fn is_float(self) -> bool {
        matches!(self, Type::F32 | Type::F64)
    }

    /// The narrowest integer type that holds a value's bits.
    pub fn bits_type(self) -> Type {
        if self.bits() == 64 { Type::I64 } else { Type::I32 }
    }

    /// The width in bits.
    pub fn bits(self) -> u32 {
        match self {
            Type::Bool => 1,
            Type::I32 | Type::F32 => 32,
            Type::I64 | Type::F64 => 64,
        }
    }
}

/// A constant. Two are equal when their types and bits are, so NaN equals itself and the zeros differ.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Scalar {
    Bool(bool),
    I32(i32),
    I64(i64),
    F32(f32),
    F64(f64),
}

impl Scalar {
    /// The constant's type.
    pub fn ty(self) -> Type {
        match self {
            Scalar::Bool(_) => Type::Bool,
            Scalar::I32(_) => Type::I32,
            Scalar::I64(_) => Type::I64,
            Scalar::F32(_) => Type::F32,
            Scalar::F64(_) => Type::F64,
        }
    }

    /// The bits, extended with zeros.
    pub fn bits(self) -> u64 {
        match self {
            Scalar::Bool(x) => x.into(),
            Scalar::I32(x) => (x as u32).into(),
            Scalar::I64(x) => x as u64,
            Scalar::F32(x) => x.to_bits().into(),
            Scalar::F64(x) => x.to_bits(),
        }
    }

    /// The constant that has the low bits of `bits`.
    pub fn from_bits(ty: Type, bits: u64) -> Scalar {
        match ty {
            Type::Bool => Scalar::Bool(bits & 1 != 0),
            Type::I32 => Scalar::I32(bits as i32),
            Type::I64 => Scalar::I64(bits as i64),
            Type::F32 => Scalar::F32(f32::from_bits(bits as u32)),
            Type::F64 => Scalar::F64(f64::from_bits(bits)),
        }
    }

    /// Zero, or false.
    pub fn zero(ty: Type) -> Scalar {
        Scalar::from_bits(ty, 0)
    }

    /// The signed value of an integer.
    pub fn as_int(self) -> Option<i64> {
        match self {
            Scalar::I32(x) => Some(x.into()),
            Scalar::I64(x) => Some(x),
            _ => None,
        }
    }

    /// The exact value of a float or double.
    pub fn as_float(self) -> Option<f64> {
        match self {
            Scalar::F32(x) => Some(x.into()),
            Scalar::F64(x) => Some(x),
            _ => None,
        }
    }

    /// Whether this is `Bool(true)`.
    pub fn is_true(self) -> bool {
        matches!(self, Scalar::Bool(true))
    }
}

impl PartialEq for Scalar {
    fn eq(&self, other: &Scalar) -> bool {
        self.ty() == other.ty() && self.bits() == other.bits()
    }
}

impl Eq for Scalar {}

impl std::hash::Hash for Scalar {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        (self.ty(), self.bits()).hash(state);
    }
}

macro_rules! scalar_from {
    ($($rust:ty => $variant:ident),*) => {$(
        impl From<$rust> for Scalar {
            fn from(value: $rust) -> Scalar {
                Scalar::$variant(value)
            }
        }
    )*};
}

scalar_from!(bool => Bool, i32 => I32, i64 => I64, f32 => F32, f64 => F64);
