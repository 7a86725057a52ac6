//! A task or a kernel.

use crate::{Buffer, BufferData, Element, Label, Node, Region, SourceMap, Space, Type, Value, Values};
use cranelift_entity::PrimaryMap;
use std::sync::Arc;

/// How far floating-point results may depart from the JVM's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum FloatMode {
    /// Not at all.
    #[default]
    Exact,
    /// A product and a sum may be fused.
    Contract,
    /// Sums and products may also be reordered, and divisions, roots and functions estimated.
    Fast,
}

/// A task, as the front end gives it, or a kernel, which every thread of a grid runs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Function {
    /// The Java method's name. Any text.
    pub name: String,
    /// The types of the scalar parameters.
    pub params: Vec<Type>,
    /// All memory that the function names.
    pub buffers: PrimaryMap<Buffer, BufferData>,
    /// The pure values.
    pub values: Values,
    /// The statements. The region yields nothing.
    pub body: Region,
    /// The labels made so far.
    pub labels: PrimaryMap<Label, ()>,
    /// The source lines and the places that throw.
    pub source: Arc<SourceMap>,
    /// The size of a work-group, if every launch has the same.
    pub group_size: Option<[u32; 3]>,
    /// Whether every launch has just one group, so that nothing else changes memory while it runs.
    pub is_alone: bool,
    /// How many groups should fit on a compute unit at once. It limits a kernel's registers.
    pub resident_groups: Option<u32>,
    /// Whether a launch computes for so long that an even spread of its groups matters more than an early start.
    pub is_long: bool,
    /// What a kernel may bring into the cache while the launch before it is still running. It never changes a result.
    pub prefetches: Vec<Prefetch>,
}

/// A range of a global buffer that a launch is going to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Prefetch {
    /// The buffer, which is aligned to 16 bytes.
    pub buffer: Buffer,
    /// The position of three `I32` parameters, which count units of 16 bytes: where the range starts, its length, and
    /// how much of it each of the first groups takes.
    pub params: u32,
}

impl Prefetch {
    /// The size of a unit.
    pub const UNIT_BYTES: u32 = 16;
}

impl Function {
    /// An empty function.
    pub fn new(name: impl Into<String>) -> Function {
        Function { name: name.into(), ..Function::default() }
    }

    /// Adds a scalar parameter.
    pub fn add_param(&mut self, ty: Type) -> Value {
        self.params.push(ty);
        self.values.intern(Node::Param(self.params.len() as u32 - 1, ty))
    }

    /// Adds a local or private array.
    pub fn add_array(&mut self, name: impl Into<String>, space: Space, element: Element, length: u32) -> Buffer {
        let length = self.values.number(Type::I32, length.into());
        self.buffers.push(BufferData::new(name, space, element, Some(length)))
    }

    /// A label that nothing uses yet.
    pub fn new_label(&mut self) -> Label {
        self.labels.push(())
    }

    /// The buffers that the caller passes, in order.
    pub fn global_buffers(&self) -> impl Iterator<Item = Buffer> {
        self.buffers.iter().filter(|(_, data)| data.space == Space::Global).map(|(buffer, _)| buffer)
    }

    /// The length of a buffer, if it is a constant.
    pub fn constant_length(&self, buffer: Buffer) -> Option<u32> {
        self.values.as_int(self.buffers[buffer].length?)?.try_into().ok()
    }

    /// Whether two buffers may share memory.
    pub fn may_alias(&self, a: Buffer, b: Buffer) -> bool {
        a == b || self.buffers[a].alias_class.is_some_and(|class| self.buffers[b].alias_class == Some(class))
    }
}
