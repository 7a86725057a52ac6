//! Typed memory.

use crate::{Scalar, Type, Value};
use cranelift_entity::entity_impl;
use std::sync::Arc;

/// An array that loads and stores name directly.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Buffer(u32);
entity_impl!(Buffer, "b");

/// How an element is stored. Narrow integers are extended by loads and truncated by stores.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Element {
    /// `byte` and `boolean`.
    I8,
    /// `short`.
    I16,
    /// `char`.
    U16,
    /// `int`.
    I32,
    /// `long`.
    I64,
    /// `float`.
    F32,
    /// `double`.
    F64,
}

impl Element {
    /// The element that holds any value of the numeric type `ty`.
    pub fn of(ty: Type) -> Element {
        match ty {
            Type::Bool => panic!("a Bool is never an element"),
            Type::I32 => Element::I32,
            Type::I64 => Element::I64,
            Type::F32 => Element::F32,
            Type::F64 => Element::F64,
        }
    }

    /// The type of a loaded element.
    pub fn ty(self) -> Type {
        match self {
            Element::I8 | Element::I16 | Element::U16 | Element::I32 => Type::I32,
            Element::I64 => Type::I64,
            Element::F32 => Type::F32,
            Element::F64 => Type::F64,
        }
    }

    /// The size in bytes.
    pub fn bytes(self) -> u32 {
        match self {
            Element::I8 => 1,
            Element::I16 | Element::U16 => 2,
            Element::I32 | Element::F32 => 4,
            Element::I64 | Element::F64 => 8,
        }
    }

    /// What a load gives at `index` of a table of little-endian bytes, unless that is too short.
    pub fn load_from(self, table: &[u8], index: usize) -> Option<Scalar> {
        let bytes = table.chunks(self.bytes() as usize).nth(index)?;
        Some(self.load(bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte))))
    }

    /// What a load gives for an element that holds the low bits of `bits`.
    pub fn load(self, bits: u64) -> Scalar {
        match self {
            Element::I8 => Scalar::I32((bits as i8).into()),
            Element::I16 => Scalar::I32((bits as i16).into()),
            Element::U16 => Scalar::I32((bits as u16).into()),
            _ => Scalar::from_bits(self.ty(), bits),
        }
    }
}

/// Where a buffer lives. All but global buffers have a constant length and are aligned to 16 bytes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    /// Device memory, passed by the caller. The k-th global buffer of a function is its k-th array argument.
    Global,
    /// Shared by a work-group. Its first contents are undefined.
    Local,
    /// A thread's own. Its first contents are undefined.
    Private,
    /// A table that is part of the code, as little-endian bytes.
    Constant(Arc<[u8]>),
}

/// What is known of a buffer.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct BufferData {
    /// What the user calls it. Any text; for reports only.
    pub name: String,
    /// Where it lives.
    pub space: Space,
    /// How its elements are stored.
    pub element: Element,
    /// The number of elements, a uniform `I32`. A kernel's global buffers have none: only checks need it.
    pub length: Option<Value>,
    /// Whether it is marked `@Reduce`, so that its updates may be reordered.
    pub reduce: bool,
    /// Whether, not being a parameter, such a result goes on from the last execution as any variable does.
    pub goes_on: bool,
    /// Whether each iteration of a loop that holds all its accesses starts with undefined contents.
    pub is_temporary: bool,
    /// Whether the optimiser lets threads race on it, since it tests the outcome or can use either value.
    pub may_race: bool,
    /// If it holds the lengths of arrays, the greatest that any can be. None is negative.
    pub longest: Option<u32>,
    /// Buffers with the same number may overlap. `None` means that no other buffer overlaps this one; in a task
    /// the optimiser sets it from the actual arguments.
    pub alias_class: Option<u32>,
}

impl BufferData {
    /// Whether it is temporary, and has not been moved to memory that threads share.
    pub fn lives_for_one_iteration(&self) -> bool {
        self.is_temporary && self.space == Space::Private
    }

    /// A buffer that overlaps no other and is not reduced.
    pub fn new(name: impl Into<String>, space: Space, element: Element, length: Option<Value>) -> Self {
        let (reduce, goes_on, is_temporary, may_race, longest, alias_class) = Default::default();
        BufferData {
            name: name.into(),
            space,
            element,
            length,
            reduce,
            goes_on,
            is_temporary,
            may_race,
            longest,
            alias_class,
        }
    }
}
