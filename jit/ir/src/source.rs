//! The way back from the IR to the user's program: source lines, and what each check throws.

use cranelift_entity::{PrimaryMap, entity_impl};
use std::sync::Arc;

/// A source line with the calls that it was inlined through.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Loc(u32);
entity_impl!(Loc, "loc");

/// One frame of a Java stack.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LocData {
    /// The class's name, with dots.
    pub class: Arc<str>,
    /// The method's name.
    pub method: Arc<str>,
    /// The source file, if the class file names it.
    pub file: Option<Arc<str>>,
    /// The line, if the class file has it.
    pub line: Option<u32>,
    /// The call that this frame was inlined into.
    pub caller: Option<Loc>,
}

impl std::fmt::Display for LocData {
    /// Prints the frame as a Java stack trace does.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}.{}({}", self.class, self.method, self.file.as_deref().unwrap_or("Unknown Source"))?;
        if let Some(line) = self.line {
            write!(f, ":{line}")?;
        }
        write!(f, ")")
    }
}

/// A place that can throw.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Site(u32);
entity_impl!(Site, "site");

/// A part of an exception's message.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Piece {
    /// Fixed text.
    Text(String),
    /// The check's operand with this index, printed as Java prints the type with this descriptor, such as `I` or `Z`.
    Operand(u8, char),
    /// What `String.format` makes of a text or an operand, given this conversion, such as `%5.2f`. The name of one of
    /// `Locale`'s constants may come before the `%`.
    Formatted(String, Box<Piece>),
}

/// A field of an exception that holds a number, a string or an enum's constant.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ThrownField {
    /// Its name.
    pub name: String,
    /// Its type, such as `I`.
    pub descriptor: String,
    /// The operand that is the number, or else the text of the string or of the constant's name.
    pub value: Vec<Piece>,
}

/// What a failed check throws.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct SiteData {
    /// The exception's class name, with dots.
    pub exception: String,
    /// Its message, if it has one.
    pub message: Option<Vec<Piece>>,
    /// Those of its own fields that are known.
    pub fields: Vec<ThrownField>,
    /// The earlier site that describes its cause, with the same operands.
    pub cause: Option<Site>,
    /// The same for each exception that it has suppressed.
    pub suppressed: Vec<Site>,
    /// Whether the JVM makes this check by itself, so that `-Dupdraft.checks=false` drops it.
    pub implicit: bool,
    /// Where it is thrown.
    pub loc: Option<Loc>,
}

/// A check that failed at run time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// Which one.
    pub site: Site,
    /// The bits of its operands, extended with zeros.
    pub operands: [u64; Failure::MAX_OPERANDS],
}

impl Failure {
    /// The most operands that a check can report.
    pub const MAX_OPERANDS: usize = 12;

    /// The bits that the [position](crate::Op::position) of a check may have.
    pub const POSITION_BITS: u32 = 62;
}

/// The lines and sites of a task, which its kernels share.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SourceMap {
    /// The source lines.
    pub locs: PrimaryMap<Loc, LocData>,
    /// The places that can throw.
    pub sites: PrimaryMap<Site, SiteData>,
}

/// Each of a task's kernels is hashed with the whole task's map, so only its ends are looked at.
impl std::hash::Hash for SourceMap {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        (self.locs.len(), self.sites.len(), self.locs.values().next(), self.locs.values().next_back()).hash(state);
    }
}

impl SourceMap {
    /// The innermost frame at `loc` that is neither the JDK's nor the library's.
    pub fn users_frame(&self, loc: Option<Loc>) -> Option<&LocData> {
        const LIBRARIES: [&str; 8] = [
            "java.",
            "jdk.",
            "uk.ac.manchester.tornado.api.",
            "dev.updraft.Atomics",
            "dev.updraft.kernel.",
            "dev.updraft.math.",
            "dev.updraft.memory.",
            "dev.updraft.subgroup.",
        ];
        self.stack(loc).find(|frame| !LIBRARIES.iter().any(|prefix| frame.class.starts_with(prefix)))
    }

    /// The frames at `loc`, innermost first.
    pub fn stack(&self, loc: Option<Loc>) -> impl Iterator<Item = &LocData> {
        std::iter::successors(loc.map(|loc| &self.locs[loc]), |frame| frame.caller.map(|loc| &self.locs[loc]))
    }
}
