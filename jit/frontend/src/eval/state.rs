//! The symbolic state of the JVM: variables, the operand stack, and the objects that the task has created.

use super::{Evaluator, Flow, Place};
use crate::class::Primitive;
use crate::{ClassId, Path};
use cranelift_entity::entity_impl;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};
use std::rc::Rc;
use updraft_ir::{Loc, Type, Value};

/// An object that the task has created. Later objects have larger numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct VirtualId(pub u32);

/// An array that the task has created in private or local memory.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct AllocationId(u32);
entity_impl!(AllocationId, "allocation");

/// Memory for objects of one class. It has the same number in every attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ArenaId(pub u32);

/// A [`crate::Collection`].
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct CollectionId(u32);
entity_impl!(CollectionId, "collection");

/// Fixed text, with gaps for numbers.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TextId(u32);
entity_impl!(TextId, "text");

/// The code of a lambda.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct LambdaId(u32);
entity_impl!(LambdaId, "lambda");

/// What a variable, a stack slot or a field holds.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Val {
    /// Nothing that is used again. It is also the second slot of a `long` or `double`.
    #[default]
    Dead,
    Scalar(Value),
    Ref(Ref),
}

/// A reference: one of some known referents.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ref {
    /// The number of the case that holds. There is a tag if, and only if, there are several cases.
    pub tag: Option<Value>,
    /// The possible referents, all different, with their numbers.
    pub cases: SmallVec<[(i32, Referent); 1]>,
}

/// Something that a reference may point to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Referent {
    Null,
    Virtual(VirtualId),
    Array(AllocationId),
    /// The row with this number, of several that share an allocation. The number is valid even when another case holds.
    Row(AllocationId, Value),
    /// An array of this length, at the start of an allocation that has room for the longest.
    Prefix(AllocationId, Value),
    /// An array of this many rows, which share an allocation.
    Matrix(AllocationId, Value),
    /// An array of arrays at this depth in an allocation of more than two dimensions, by its number among those there.
    Block(AllocationId, u8, Value),
    /// The object at a position in an arena. The position is within its room even when another case holds.
    InArena(ArenaId, Value),
    /// An object on the Java heap.
    Host(Path),
    /// The object of this class at an index in a collection. The index is valid even when another case holds.
    Member(CollectionId, ClassId, Value),
    /// A string with no gaps.
    Text(TextId),
    Class(ClassId),
    /// The stack trace of an exception.
    Trace(Loc),
}

/// What kind of thing a virtual object is. Only objects of one shape are merged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    /// The fields are those of the class's layout. A primitive one may refer to one element of memory.
    Instance(ClassId),
    /// An array of this class and length.
    Array(ClassId, u32),
    /// The result of `valueOf`.
    Boxed(Primitive),
    /// The fields are the captured values.
    Lambda(LambdaId),
    /// A string. The fields fill its gaps.
    Text(TextId),
    /// A `StringBuilder`, whose field is its string so far.
    Builder,
    /// A part of a `char[]`, or of a string that is no such part itself. The fields are that, the start and the length.
    Substring,
}

#[derive(Clone, Debug)]
pub struct Object {
    pub shape: Shape,
    pub fields: Vec<Val>,
    /// Where it was created, unless it was merged from several places.
    pub place: Option<Place>,
    /// Whether another virtual object may stand for the same Java object. It must then not be changed or compared.
    pub is_copied: bool,
    /// Whether it was passed to an open recursion, which cannot pass changes back.
    pub is_frozen: bool,
    /// Whether it stands for an object on the Java heap, which was loaded by value.
    pub is_loaded: bool,
}

pub type Heap = FxHashMap<VirtualId, Rc<Object>>;

/// The variables and the operand stack of one method.
#[derive(Clone, Debug, Default)]
pub struct Slots {
    pub locals: Vec<Val>,
    pub stack: Vec<Val>,
}

#[derive(Clone, Debug, Default)]
pub struct State {
    pub slots: Slots,
    pub heap: Heap,
    /// What the places of the Java heap hold that the task exchanges references among.
    pub exchanged: Vec<Val>,
    /// For each arena, how many objects are in use and how many elements.
    pub in_use: Vec<Val>,
}

impl From<Value> for Val {
    fn from(value: Value) -> Val {
        Val::Scalar(value)
    }
}

impl From<Ref> for Val {
    fn from(reference: Ref) -> Val {
        Val::Ref(reference)
    }
}

impl From<Referent> for Ref {
    fn from(referent: Referent) -> Ref {
        Ref { tag: None, cases: smallvec![(0, referent)] }
    }
}

impl From<Referent> for Val {
    fn from(referent: Referent) -> Val {
        Val::Ref(referent.into())
    }
}

impl Val {
    pub fn referents(&self) -> impl Iterator<Item = Referent> + use<'_> {
        let cases = if let Val::Ref(reference) = self { &reference.cases[..] } else { &[] };
        cases.iter().map(|case| case.1)
    }

    /// Replaces each IR value in it.
    pub fn map_values(&mut self, f: &mut impl FnMut(Value) -> Value) {
        match self {
            Val::Dead => {}
            Val::Scalar(value) => *value = f(*value),
            Val::Ref(reference) => {
                reference.tag = reference.tag.map(&mut *f);
                for (_, referent) in &mut reference.cases {
                    if let Some(index) = referent.index_mut() {
                        *index = f(*index);
                    }
                }
            }
        }
    }
}

impl Ref {
    /// The referent, if it is certain.
    pub fn only(&self) -> Option<Referent> {
        self.tag.is_none().then(|| self.cases[0].1)
    }

    /// The reference where only the cases that pass `test` can hold, unless there are none.
    pub fn narrowed(&self, mut test: impl FnMut(Referent) -> bool) -> Option<Ref> {
        let cases: SmallVec<[_; 1]> = self.cases.iter().copied().filter(|case| test(case.1)).collect();
        match cases[..] {
            [] => None,
            [(_, referent)] => Some(referent.into()),
            _ => Some(Ref { tag: self.tag, cases }),
        }
    }
}

impl Referent {
    /// What tells it from others that are like it.
    pub fn index_mut(&mut self) -> Option<&mut Value> {
        match self {
            Referent::Member(.., index)
            | Referent::Block(.., index)
            | Referent::InArena(_, index)
            | Referent::Row(_, index)
            | Referent::Prefix(_, index)
            | Referent::Matrix(_, index) => Some(index),
            _ => None,
        }
    }

    /// The memory that it is in, if the task created it there.
    pub fn allocation(self) -> Option<AllocationId> {
        match self {
            Referent::Array(id)
            | Referent::Row(id, _)
            | Referent::Prefix(id, _)
            | Referent::Matrix(id, _)
            | Referent::Block(id, ..) => Some(id),
            _ => None,
        }
    }

    /// Whether it is an instance that the task has created.
    pub fn is_own(self) -> bool {
        matches!(self, Referent::Virtual(_) | Referent::InArena(..))
    }

    pub fn arena(self) -> Option<ArenaId> {
        if let Referent::InArena(id, _) = self { Some(id) } else { None }
    }

    pub fn index(mut self) -> Option<Value> {
        self.index_mut().copied()
    }

    /// Whether the two could be one case of a reference.
    pub fn is_like(self, other: Referent) -> bool {
        match (self, other) {
            (Referent::Member(a, class, _), Referent::Member(b, other_class, _)) => (a, class) == (b, other_class),
            (Referent::Block(a, depth, _), Referent::Block(b, other_depth, _)) => (a, depth) == (b, other_depth),
            (Referent::Row(a, _), Referent::Row(b, _))
            | (Referent::Prefix(a, _), Referent::Prefix(b, _))
            | (Referent::Matrix(a, _), Referent::Matrix(b, _)) => a == b,
            (Referent::InArena(a, _), Referent::InArena(b, _)) => a == b,
            _ => self == other,
        }
    }
}

impl Slots {
    pub fn iter(&self) -> impl Iterator<Item = &Val> {
        self.locals.iter().chain(&self.stack)
    }
}

impl State {
    /// Replaces each IR value in it. The order is the same as long as nothing else changes.
    pub fn map_values(&mut self, f: &mut impl FnMut(Value) -> Value) {
        let fields = self.heap.values_mut().flat_map(|object| &mut Rc::make_mut(object).fields);
        self.slots
            .locals
            .iter_mut()
            .chain(&mut self.slots.stack)
            .chain(&mut self.exchanged)
            .chain(&mut self.in_use)
            .chain(fields)
            .for_each(|val| val.map_values(f));
    }

    /// Everything that `roots` refer to, directly or through virtual objects.
    pub fn reachable<'v>(&self, roots: impl Iterator<Item = &'v Val>) -> FxHashSet<Referent> {
        let mut pending: Vec<_> = roots.flat_map(Val::referents).collect();
        let mut found = FxHashSet::default();
        while let Some(referent) = pending.pop() {
            if let (true, Referent::Virtual(id)) = (found.insert(referent), referent) {
                pending.extend(self.heap[&id].fields.iter().flat_map(Val::referents));
            }
        }
        found
    }
}

impl Evaluator<'_> {
    pub fn object(&self, id: VirtualId) -> &Object {
        &self.state.heap[&id]
    }

    /// All that can lead to an object in `state`, which is a state of the current method.
    pub fn roots<'s>(&'s self, state: &'s State) -> impl Iterator<Item = &'s Val> {
        let callers = self.frames.iter().flat_map(|frame| frame.suspended.iter());
        state.slots.iter().chain(&state.exchanged).chain(callers)
    }

    pub fn push(&mut self, val: impl Into<Val>) {
        let val = val.into();
        let is_wide = matches!(val, Val::Scalar(value) if self.function.values.ty(value).bits() == 64);
        self.state.slots.stack.push(val);
        if is_wide {
            self.state.slots.stack.push(Val::Dead);
        }
    }

    /// Where the top `count` slots of the stack start.
    pub fn top(&self, count: usize) -> Flow<usize> {
        self.state.slots.stack.len().checked_sub(count).map_or_else(|| self.malformed("the stack is empty"), Ok)
    }

    pub fn pop_slots(&mut self, count: usize) -> Flow<Vec<Val>> {
        let start = self.top(count)?;
        Ok(self.state.slots.stack.split_off(start))
    }

    fn pop_wide(&mut self, count: usize) -> Flow<Val> {
        let start = self.top(count)?;
        Ok(self.state.slots.stack.drain(start..).next().unwrap_or_default())
    }

    pub fn pop_scalar(&mut self, ty: Type) -> Flow<Value> {
        let val = self.pop_wide(ty.bits() as usize / 32)?;
        self.scalar(&val, ty)
    }

    pub fn pop_int(&mut self) -> Flow<Value> {
        self.pop_scalar(Type::I32)
    }

    pub fn pop_ref(&mut self) -> Flow<Ref> {
        let val = self.pop_wide(1)?;
        self.reference(val)
    }

    /// Pops a primitive of this type, or with no type a reference.
    pub fn pop_as(&mut self, primitive: Option<Primitive>) -> Flow<Val> {
        match primitive {
            Some(primitive) => self.pop_scalar(primitive.ty()).map(Val::from),
            None => self.pop_ref().map(Val::from),
        }
    }

    /// Pops values with these descriptors, the last of which is on top.
    pub fn pop_all(&mut self, descriptors: &[&str]) -> Flow<Vec<Val>> {
        let popped = descriptors.iter().rev().map(|descriptor| self.pop_as(Primitive::of(descriptor)));
        let mut vals = popped.collect::<Flow<Vec<_>>>()?;
        vals.reverse();
        Ok(vals)
    }

    pub fn scalar(&self, val: &Val, ty: Type) -> Flow<Value> {
        match *val {
            Val::Scalar(value) if self.function.values.ty(value) == ty => Ok(value),
            _ => self.malformed("a number has the wrong type"),
        }
    }

    pub fn reference(&self, val: Val) -> Flow<Ref> {
        match val {
            Val::Ref(reference) => Ok(reference),
            _ => self.malformed("a reference is expected"),
        }
    }

    /// Zero, or with no type null.
    pub fn default_value(&mut self, primitive: Option<Primitive>) -> Val {
        primitive.map_or(Referent::Null.into(), |primitive| self.function.values.number(primitive.ty(), 0).into())
    }
}
