//! How a translated task's arguments are read from the Java heap.
//!
//! Bindings name no object, only paths from the task's code, its arguments and static fields. They can therefore be
//! read again at each execution, and for other arguments. The translation holds wherever its expectations and facts do.

use crate::class::{Name, Primitive};
use crate::{ClassId, FieldRef, Parcel};
use cranelift_entity::{PrimaryMap, entity_impl};
use std::collections::BTreeSet;
use updraft_ir::Scalar;

/// A way to reach a reference. A path's origin names earlier paths only.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Path(u32);
entity_impl!(Path, "path");

/// The last step of a [`Path`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    /// The task's lambda.
    Code,
    /// One of its arguments.
    Argument(u32),
    /// A static field.
    Static(FieldRef),
    /// A field of an object.
    Field(Path, FieldRef),
    /// An element of an array, which may turn out too short.
    Element(Path, u32),
    /// The memory of a direct buffer or a native segment, as an off-heap array.
    View(Path, View),
}

/// How memory outside the heap is seen as an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct View {
    /// The type of the elements.
    pub primitive: Primitive,
    /// Unless it is all of the memory: which of its runs of [`View::WINDOW_LENGTH`] elements.
    pub window: Option<u32>,
}

impl View {
    /// Memory that is too long for one array is cut into arrays of this length. `Views.java` has the same number.
    pub const WINDOW_LENGTH: i64 = 1 << 30;
}

impl Origin {
    /// The object that holds the reference.
    pub fn holder(&self) -> Option<Path> {
        match *self {
            Origin::Field(holder, _) | Origin::Element(holder, _) | Origin::View(holder, _) => Some(holder),
            Origin::Code | Origin::Argument(_) | Origin::Static(_) => None,
        }
    }
}

/// What a [`Path`] must lead to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expect {
    /// Null.
    Null,
    /// An object of exactly this class.
    Instance(ClassId),
    /// The object that an earlier path leads to.
    Same(Path),
}

/// One path.
#[derive(Clone, Debug)]
pub struct PathData {
    /// How it goes.
    pub origin: Origin,
    /// Where it must end.
    pub expect: Expect,
}

/// A sequence of references: the elements of an array of objects, or what they lead to.
///
/// A kernel refers to a member by its position, and finds its fields in [`Column`]s.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Collection {
    /// The array, or with [`Step::Itself`] the object.
    pub array: Path,
    /// The way on from its elements.
    pub steps: Vec<Step>,
}

/// Makes one [`Collection`] of another.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    /// Replaces each member by its field, or by null if it has no such field.
    Field(FieldRef),
    /// Joins the members that are arrays of objects. An array that occurs twice is taken once.
    Flatten,
    /// Only as the first step: starts from one object, and not from an array's elements.
    Itself,
    /// Appends all else that the members lead to through these fields, and through the arrays that those hold.
    Reach(Vec<FieldRef>),
}

impl Step {
    /// The fields that it follows.
    pub fn fields(&self) -> &[FieldRef] {
        match self {
            Step::Field(field) => std::slice::from_ref(field),
            Step::Reach(fields) => fields,
            Step::Flatten | Step::Itself => &[],
        }
    }
}

/// The places in one object among which tasks exchange references.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Places {
    /// All of its fields of one type that are not final.
    Fields(Vec<FieldRef>),
    /// All of its elements, of which there are this many.
    Elements(u32),
}

impl Places {
    /// How many there are.
    pub fn count(&self) -> usize {
        if let &Places::Elements(count) = self { count as usize } else { self.fields().len() }
    }

    /// Those that are fields.
    pub fn fields(&self) -> &[FieldRef] {
        if let Places::Fields(fields) = self { fields } else { &[] }
    }
}

/// What a kernel knows of a member of a [`Collection`] beside its columns.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// It is null.
    Null,
    /// It is of exactly this class.
    Instance(ClassId),
    /// It is the constant of this enum with this name.
    Constant(ClassId, Name),
}

/// An array that is derived from a [`Collection`].
///
/// Rows are the members that are arrays of the given primitive, or of objects if none is given.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Column {
    /// Each member's primitive field, or zero if it has no such field.
    Field(FieldRef),
    /// Each member's position among these kinds, as an `int`.
    Tag(Vec<Kind>),
    /// The first position at which each member occurs. A field that is written lives at that position.
    First,
    /// For each element of the array, the position of the member that tasks have moved there.
    Order,
    /// Where each member is in the collection that only this many of the steps make.
    Position(usize),
    /// The identity hash of what each of the only member's places holds.
    Identities(Places),
    /// Where each row starts once the rows are joined, as by [`Step::Flatten`].
    Offsets(Option<Primitive>),
    /// The length of each row.
    Lengths(Option<Primitive>),
    /// The rows, joined.
    Data(Primitive),
    /// The references in the members that tasks store into.
    Stored(Stored),
}

/// References that tasks overwrite, held by value: the first word of each, then the second, and so on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Stored {
    /// The field that holds one in each object. With none, they are the elements of arrays, joined as rows are.
    pub field: Option<FieldRef>,
    /// What they may refer to.
    pub layout: Layout,
}

/// An immutable object as 32-bit words: one that is zero for null and otherwise counts its variant, then its fields.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    /// The declared type.
    pub class: ClassId,
    /// What an instance of it may be.
    pub variants: Vec<Variant>,
    /// Whether it may also be of a subclass, which kernels cannot load.
    pub is_open: bool,
}

/// One form of a [`Layout`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Variant {
    /// The constant of an enum that this static field holds.
    Constant(FieldRef),
    /// An instance of this class. Each field has a layout or is primitive, with the low word of a wide number first.
    Instance(ClassId, Vec<(FieldRef, Option<Layout>)>),
    /// A member of this class, by its position. Only the arrays that a task creates hold these.
    Member(Collection, ClassId),
    /// An object in the arena with this number, by its position. The same goes for it, and for the next two.
    InArena(u32),
    /// An object of the host's.
    Given(Path),
    /// A string literal.
    Text(String),
}

impl Layout {
    /// The first word of an object that is of no variant.
    pub const FOREIGN: u32 = u32::MAX;

    /// The number of words, which the longest variant decides.
    pub fn words(&self) -> usize {
        let words = |variant: &Variant| match variant {
            Variant::Constant(_) | Variant::Given(_) | Variant::Text(_) => 0,
            Variant::Member(..) | Variant::InArena(_) => 1,
            Variant::Instance(_, fields) => fields.iter().map(Layout::words_of_field).sum(),
        };
        1 + self.variants.iter().map(words).max().unwrap_or(0)
    }

    /// The collections whose members it may refer to.
    pub fn collections(&self) -> impl Iterator<Item = &Collection> {
        self.variants.iter().filter_map(|it| if let Variant::Member(all, _) = it { Some(all) } else { None })
    }

    /// The number of words in a field of a variant.
    pub fn words_of_field((field, inner): &(FieldRef, Option<Layout>)) -> usize {
        inner.as_ref().map_or(crate::class::slots(&field.descriptor), Layout::words)
    }
}

/// Where a scalar comes from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ScalarSource {
    /// A field of an object, or with no object a static field.
    Field(Option<Path>, FieldRef),
    /// The length of an array.
    Length(Path),
    /// An element of an `int[]`, whose length a fact fixes.
    Element(Path, u32),
    /// The identity hash of an object.
    Identity(Path),
    /// The number of members.
    Members(Collection),
    /// The length of the first member, given a [`Fact::Rectangular`].
    Width(Collection),
    /// The length of a [`Column::Data`].
    DataLength(Collection, Primitive),
}

/// Where a global buffer comes from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum BufferSource {
    /// A primitive array, or the `Elements` of an off-heap one.
    Array(Path),
    /// A primitive field that tasks write, as one element.
    Field(Path, FieldRef),
    /// The references in one object or array that tasks store into.
    Stored(Path, Stored),
    /// The references that tasks exchange in one object, as a [`Column::Identities`].
    Exchanged(Path, Places),
    /// The references that a task leaves in one object, and the new objects that they lead to.
    Parcel(Path, Parcel),
    /// An array that is packed from many objects.
    Column(Collection, Column),
}

/// Something that the translation takes for granted.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Fact {
    /// The scalar has this value.
    Equals(ScalarSource, Scalar),
    /// The string has these characters.
    Text(Path, String),
    /// The string does not have these characters.
    OtherText(Path, String),
    /// The `Class` object stands for this class.
    Class(Path, ClassId),
    /// Java 2D, whose tracker of an image this is, has been told that pixels change behind its back.
    Untracked(Path),
    /// The class has not been initialised.
    Uninitialised(ClassId),
    /// The paths lead to different objects.
    Distinct(Path, Path),
    /// Each member is of one of these kinds, and each kind occurs.
    Kinds(Collection, Vec<Kind>),
    /// The members are different rows of one length, as [`Column`] defines rows.
    Rectangular(Collection, Option<Primitive>),
    /// No row is longer than this.
    Short(Collection, Option<Primitive>, u32),
    /// The primitive field is zero in every member that has it.
    Zero(Collection, FieldRef),
    /// No object is a member twice.
    Unique(Collection),
    /// No member of the first collection is in one of the others or at the end of one of the paths.
    Disjoint(Collection, Vec<Collection>, Vec<Path>),
}

/// A field, named alike in every task.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FieldName {
    /// The class that declares it.
    pub class: Name,
    /// Its name.
    pub name: Name,
}

/// A field that is not final, or an element of an array, which the host reads for a task.
#[derive(Clone, Debug)]
pub enum Mutable {
    /// The last step of this path.
    Reference(Path),
    /// A scalar, which is a parameter, or is held to its value by a fact, or both.
    Scalar(ScalarSource),
}

/// How a translated task's arguments are read from the Java heap.
#[derive(Clone, Debug, Default)]
pub struct Bindings {
    /// The references that the task follows.
    pub paths: PrimaryMap<Path, PathData>,
    /// The source of each scalar parameter.
    pub scalars: Vec<ScalarSource>,
    /// The source of each global buffer.
    pub buffers: Vec<BufferSource>,
    /// Whether the task writes each global buffer.
    pub written_buffers: Vec<bool>,
    /// What must hold, beside the paths' expectations.
    pub facts: Vec<Fact>,
    /// All that can make the same code and arguments give another reading, unless that is too much to list.
    pub mutables: Option<Vec<Mutable>>,
    /// Whether [`crate::Options::group_size`] was consulted.
    pub uses_group_size: bool,
    /// Whether [`crate::Options::follows_exchanges`] was consulted.
    pub has_exchanges: bool,
    /// The fields that the task writes.
    pub written_fields: BTreeSet<FieldName>,
    /// The fields that it takes to keep their values while it runs.
    pub steady_fields: BTreeSet<FieldName>,
}
