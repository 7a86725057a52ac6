//! What the front end asks of the JVM.

use crate::class::{ClassFile, Member, Name, Primitive};
use crate::{Kind, Step, View};
use cranelift_entity::entity_impl;
use std::sync::Arc;
use updraft_ir::Scalar;

/// A loaded class. Equal classes have equal ids, within one translation.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ClassId(u32);
entity_impl!(ClassId, "class");

/// An object on the Java heap. The same object has the same id, within one translation.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ObjectId(u32);
entity_impl!(ObjectId, "object");

/// A field of a loaded class.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FieldRef {
    /// The class that declares it.
    pub class: ClassId,
    /// Its name.
    pub name: Name,
    /// Its type, such as `I` or `[F`.
    pub descriptor: Name,
}

/// What a field holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HostValue {
    /// A primitive, as it would be on the JVM's stack.
    Scalar(Scalar),
    /// An object, or null.
    Reference(Option<ObjectId>),
}

/// The class that the JVM made for a lambda or method reference. It has no class file.
#[derive(Clone, Debug)]
pub struct LambdaClass {
    /// The interfaces that it implements.
    pub interfaces: Vec<ClassId>,
    /// The fields and methods that its constant pool names, in order.
    pub members: Vec<Member>,
}

/// How long some rows are.
#[derive(Clone, Copy, Debug)]
pub struct RowLengths {
    /// The length of each, if [`crate::Fact::Rectangular`] holds.
    pub width: Option<u32>,
    /// The greatest length.
    pub longest: u32,
}

/// An exception that the JVM threw.
#[derive(Clone, Debug)]
pub struct HostException {
    /// The name of its class, with dots.
    pub class: String,
    /// Its message.
    pub message: Option<String>,
}

/// Why the host has no answer.
#[derive(Debug)]
pub enum HostError {
    /// What was asked for cannot be had.
    Unavailable {
        /// Why not, as a clause with no full stop.
        cause: String,
        /// The way out, as a sentence.
        advice: String,
    },
    /// The JVM threw an exception, which the host holds.
    Thrown,
}

/// The JVM that a task lives in. Class names are the JVM's own: `java/lang/Math`, `[F`.
pub trait Host {
    /// The class that code in `from` means by `name`. It is not initialised.
    fn find_class(&mut self, from: ClassId, name: &str) -> Result<ClassId, HostError>;

    /// A class of Updraft's own library, or of the JDK.
    fn library_class(&mut self, name: &str) -> Result<ClassId, HostError>;

    /// The name of a class.
    fn class_name(&self, class: ClassId) -> Name;

    /// The class file that `class` was loaded from.
    fn class_file(&mut self, class: ClassId) -> Result<Arc<ClassFile>, HostError>;

    /// What `class` does, if it is the class of a lambda.
    fn lambda_class(&mut self, class: ClassId) -> Result<Option<Arc<LambdaClass>>, HostError>;

    /// The module and the loader of a class as the JVM words them, as in `unnamed module of loader 'app'`.
    fn home(&mut self, class: ClassId) -> Result<String, HostError>;

    /// The class that a `Class` object stands for.
    fn class_meant_by(&mut self, object: ObjectId) -> Result<ClassId, HostError>;

    /// The superclass. Interfaces and `Object` have none.
    fn superclass(&mut self, class: ClassId) -> Result<Option<ClassId>, HostError>;

    /// Whether every instance of `class` is one of `parent`.
    fn is_subtype(&mut self, class: ClassId, parent: ClassId) -> Result<bool, HostError>;

    /// The exact class of an object.
    fn class_of(&mut self, object: ObjectId) -> Result<ClassId, HostError>;

    /// Reads a field of `object`, or with no object a static field, whose class it initialises.
    fn read_field(&mut self, object: Option<ObjectId>, field: &FieldRef) -> Result<HostValue, HostError>;

    /// The length of an array.
    fn array_length(&mut self, array: ObjectId) -> Result<u32, HostError>;

    /// An element of an array of objects.
    fn array_element(&mut self, array: ObjectId, index: u32) -> Result<Option<ObjectId>, HostError>;

    /// The elements of a primitive array, as little-endian bytes.
    fn array_bytes(&mut self, array: ObjectId) -> Result<Vec<u8>, HostError>;

    /// The characters of a `String`.
    fn text(&mut self, string: ObjectId) -> Result<String, HostError>;

    /// The kinds of the objects that `steps` reach from the elements of `array`, in order of first appearance.
    fn kinds(&mut self, array: ObjectId, steps: &[Step]) -> Result<Vec<Kind>, HostError>;

    /// The lengths of the rows that `steps` reach from the elements of `array`.
    fn row_lengths(
        &mut self,
        array: ObjectId,
        steps: &[Step],
        rows: Option<Primitive>,
    ) -> Result<RowLengths, HostError>;

    /// Whether `steps` reach one object twice from the elements of `array`.
    fn has_duplicates(&mut self, array: ObjectId, steps: &[Step]) -> Result<bool, HostError>;

    /// Whether a primitive field is zero in all that `steps` reach from the elements of `array`.
    fn is_zero(&mut self, array: ObjectId, steps: &[Step], field: &FieldRef) -> Result<bool, HostError>;

    /// Whether reading a static field of `class` would run its initialiser, or fail because that has failed.
    fn needs_initialising(&mut self, class: ClassId) -> Result<bool, HostError>;

    /// Initialises a class. Gives what that threw, if anything, followed by its cause.
    fn initialise(&mut self, class: ClassId) -> Result<Vec<HostException>, HostError>;

    /// The number by which `Unsafe` knows a field.
    fn field_offset(&mut self, field: &FieldRef) -> Result<i64, HostError>;

    /// The memory of a direct buffer or a native segment as an off-heap array, unless it is misaligned, too long
    /// for one array, or too short to have the window.
    fn view(&mut self, memory: ObjectId, view: View) -> Result<Option<ObjectId>, HostError>;

    /// What `System.identityHashCode` gives.
    fn identity(&mut self, object: ObjectId) -> Result<i32, HostError>;
}
