//! The JVM's notation for types.

use updraft_ir::{Element, Type};

/// A primitive type of Java.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Primitive {
    Boolean,
    Byte,
    Short,
    Char,
    Int,
    Long,
    Float,
    Double,
}

impl Primitive {
    /// Each primitive in order, with its descriptor, its keyword and its box.
    const ALL: [(Primitive, &str, &str, &str); 8] = [
        (Primitive::Boolean, "Z", "boolean", "java/lang/Boolean"),
        (Primitive::Byte, "B", "byte", "java/lang/Byte"),
        (Primitive::Short, "S", "short", "java/lang/Short"),
        (Primitive::Char, "C", "char", "java/lang/Character"),
        (Primitive::Int, "I", "int", "java/lang/Integer"),
        (Primitive::Long, "J", "long", "java/lang/Long"),
        (Primitive::Float, "F", "float", "java/lang/Float"),
        (Primitive::Double, "D", "double", "java/lang/Double"),
    ];

    /// All eight.
    pub fn all() -> impl Iterator<Item = Primitive> {
        Self::ALL.iter().map(|row| row.0)
    }

    /// The primitive with this descriptor.
    pub fn of(descriptor: &str) -> Option<Primitive> {
        Self::ALL.iter().find(|row| row.1 == descriptor).map(|row| row.0)
    }

    /// The primitive that the array class with this name holds.
    pub fn in_array(class: &str) -> Option<Primitive> {
        Self::of(class.strip_prefix('[')?)
    }

    /// The primitive that the class with this name boxes.
    pub fn in_box(class: &str) -> Option<Primitive> {
        Self::ALL.iter().find(|row| row.3 == class).map(|row| row.0)
    }

    /// Its descriptor, such as `I`.
    pub fn descriptor(self) -> &'static str {
        Self::ALL[self as usize].1
    }

    /// Its name in source code.
    pub fn keyword(self) -> &'static str {
        Self::ALL[self as usize].2
    }

    /// The name of the class that boxes it.
    pub fn box_class(self) -> &'static str {
        Self::ALL[self as usize].3
    }

    /// How it is stored.
    pub fn element(self) -> Element {
        match self {
            Primitive::Boolean | Primitive::Byte => Element::I8,
            Primitive::Short => Element::I16,
            Primitive::Char => Element::U16,
            Primitive::Int => Element::I32,
            Primitive::Long => Element::I64,
            Primitive::Float => Element::F32,
            Primitive::Double => Element::F64,
        }
    }

    /// Its type on the JVM's stack.
    pub fn ty(self) -> Type {
        self.element().ty()
    }
}

/// The types of a method's parameters and result.
#[derive(Clone, Debug)]
pub(crate) struct Signature<'a> {
    pub parameters: Vec<&'a str>,
    /// `V` if there is none.
    pub result: &'a str,
}

impl Signature<'_> {
    /// Splits a method descriptor. The parser has validated it.
    pub fn of(descriptor: &str) -> Signature<'_> {
        let mut rest = descriptor.strip_prefix('(').unwrap_or(descriptor);
        let mut parameters = Vec::new();
        while !rest.is_empty() && !rest.starts_with(')') {
            let base = rest.trim_start_matches('[');
            let length = if base.starts_with('L') { base.find(';').map_or(base.len(), |end| end + 1) } else { 1 };
            let (parameter, others) = rest.split_at_checked(rest.len() - base.len() + length).unwrap_or((rest, ""));
            parameters.push(parameter);
            rest = others;
        }
        Signature { parameters, result: rest.strip_prefix(')').unwrap_or("V") }
    }

    /// The stack slots that the parameters take.
    pub fn parameter_slots(&self) -> usize {
        self.parameters.iter().map(|parameter| slots(parameter)).sum()
    }
}

/// The stack slots that a value with this descriptor takes.
pub(crate) fn slots(descriptor: &str) -> usize {
    match descriptor {
        "V" => 0,
        "J" | "D" => 2,
        _ => 1,
    }
}

/// The name of the class with this descriptor.
pub(crate) fn class_of_descriptor(descriptor: &str) -> &str {
    descriptor.strip_prefix('L').and_then(|rest| rest.strip_suffix(';')).unwrap_or(descriptor)
}

/// The name of the class of arrays of the class with this name.
pub(crate) fn array_of(class: &str) -> String {
    if class.starts_with('[') { format!("[{class}") } else { format!("[L{class};") }
}

/// A class's name as `Class.getName` gives it.
pub fn dotted(class: &str) -> String {
    class.replace('/', ".")
}

/// A class's name as source code has it, without its package.
pub(crate) fn simple_name(class: &str) -> String {
    match class.strip_prefix('[') {
        Some(inner) => match Primitive::of(inner) {
            Some(primitive) => format!("{}[]", primitive.keyword()),
            None => format!("{}[]", simple_name(class_of_descriptor(inner))),
        },
        None => class.rsplit('/').next().unwrap_or(class).to_owned(),
    }
}

/// A class's name as `Class.getSimpleName` gives it.
pub(crate) fn source_name(class: &str) -> String {
    // The binary name of a nested or local class starts with its outer class's, and perhaps a number.
    let name = simple_name(class);
    name.rsplit('$').next().unwrap_or_default().trim_start_matches(|c: char| c.is_ascii_digit()).to_owned()
}
