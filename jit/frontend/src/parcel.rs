//! How the objects that a task leaves on the Java heap travel to the host, which builds them there.
//!
//! A parcel is a buffer of 32-bit words, the first of which says how many are in use. What the objects may be is known
//! from the translation, so each field has a fixed position. The elements of arrays in memory follow the last of those.

use crate::class::Primitive;
use crate::{ClassId, Collection, FieldRef, Layout, Path, Places};

/// What the places of one object hold after a task.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Parcel {
    /// The fields or elements.
    pub places: Places,
    /// What each holds, unless no task writes it.
    pub slots: Vec<Option<Slot>>,
    /// The objects that the slots may lead to.
    pub objects: Vec<NewObject>,
    /// The arenas that they may lead to.
    pub arenas: Vec<NewArena>,
}

/// A reference.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Slot {
    /// Where its words start: the position of its target among the others, an index, a length and an offset.
    pub word: u32,
    /// What it may refer to.
    pub targets: Vec<Target>,
}

impl Slot {
    /// The number of words in one.
    pub const WORDS: u32 = 4;
}

/// What a [`Slot`] refers to.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    /// Nothing.
    Null,
    /// Whatever the place holds, since the task has not changed it.
    Unchanged,
    /// An object of the host's.
    Given(Path),
    /// The member at the slot's index, which is of this class.
    Member(Collection, ClassId),
    /// A string literal.
    Text(String),
    /// One of the parcel's objects.
    Object(usize),
    /// The object at the slot's index in the arena with this number.
    InArena(u32),
    /// An array of the slot's length.
    Array {
        /// Its class.
        class: ClassId,
        /// Slots that have the same number here mean the same memory.
        allocation: u32,
        /// How its elements are written down.
        contents: Contents,
    },
}

/// What lies at the offset of a [`Slot`]. A number takes one word, or two with the low one first.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Contents {
    /// The elements.
    Numbers(Primitive),
    /// The elements, each as the words of this layout.
    Values(Layout),
    /// Rows that start this many numbers apart. The array is the one at the slot's index.
    Row(Primitive, u32),
    /// The same, where the array holds the rows. The slot's index is their length.
    Rows(Primitive, u32),
    /// Rows of this length, below arrays of these lengths. The slot's index is the array's number at its depth.
    Block(Primitive, u32, Vec<u32>),
}

/// An object that a task has created, and that it held in values.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum NewObject {
    /// An instance of a class, with all of its fields.
    Instance(ClassId, Vec<(FieldRef, Part)>),
    /// An array of a class.
    Array(ClassId, Vec<Part>),
}

/// Objects of one class that a task has created in memory.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum NewArena {
    /// Instances.
    Instances {
        /// The number by which references know the arena.
        number: u32,
        /// Their class.
        class: ClassId,
        /// The word that says how many there are.
        count: u32,
        /// Each field, with an array of its values.
        fields: Vec<(FieldRef, Slot)>,
    },
    /// Arrays.
    Arrays {
        /// The number by which references know the arena.
        number: u32,
        /// Their class.
        class: ClassId,
        /// An `int[]` of their lengths.
        lengths: Slot,
        /// An array of all their elements.
        elements: Slot,
    },
}

impl NewArena {
    /// The number by which references know it.
    pub fn number(&self) -> u32 {
        let (NewArena::Instances { number, .. } | NewArena::Arrays { number, .. }) = self;
        *number
    }

    /// The fields of its objects.
    pub fn fields(&self) -> &[(FieldRef, Slot)] {
        if let NewArena::Instances { fields, .. } = self { fields } else { &[] }
    }
}

/// A field or an element of a [`NewObject`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    /// A number that starts at this word.
    Number(Primitive, u32),
    /// A reference.
    Reference(Slot),
}

impl Parcel {
    /// What all of its slots may refer to.
    pub fn targets(&self) -> impl Iterator<Item = &Target> {
        let parts = self.objects.iter().flat_map(|object| match object {
            NewObject::Instance(_, fields) => fields.iter().map(|(_, part)| part).collect::<Vec<_>>(),
            NewObject::Array(_, elements) => elements.iter().collect(),
        });
        let inner = parts.filter_map(|part| if let Part::Reference(slot) = part { Some(slot) } else { None });
        let columns = self.arenas.iter().flat_map(|arena| match arena {
            NewArena::Instances { fields, .. } => fields.iter().map(|(_, slot)| slot).collect(),
            NewArena::Arrays { elements, .. } => vec![elements],
        });
        self.slots.iter().flatten().chain(inner).chain(columns).flat_map(|slot| &slot.targets)
    }

    /// The host's objects that it may refer to, some of them repeatedly.
    pub fn given(&self) -> impl Iterator<Item = Path> {
        let direct = self.targets().filter_map(|it| if let &Target::Given(path) = it { Some(path) } else { None });
        let variants = self.layouts().flat_map(|layout| &layout.variants);
        direct.chain(variants.filter_map(|it| if let &crate::Variant::Given(path) = it { Some(path) } else { None }))
    }

    /// The layouts of its arrays of values.
    pub fn layouts(&self) -> impl Iterator<Item = &Layout> {
        self.targets().filter_map(|target| match target {
            Target::Array { contents: Contents::Values(layout), .. } => Some(layout),
            _ => None,
        })
    }

    /// The collections whose members it may refer to, some of them repeatedly.
    pub fn collections(&self) -> impl Iterator<Item = &Collection> {
        let direct = self.targets().filter_map(|it| if let Target::Member(all, _) = it { Some(all) } else { None });
        direct.chain(self.layouts().flat_map(Layout::collections))
    }
}
