//! Turns a Java task into IR.
//!
//! [`class`] decodes class files, `structure` nests each method's branches into blocks and loops, and `eval` runs that
//! structure against the task's actual arguments: classes are known, calls are inlined and objects dissolve into
//! values. What is left is an IR function, and [`Bindings`] that say where its parameters and buffers come from.
//!
//! The JVM is reached through the [`Host`] trait only.

#![forbid(unsafe_code)]

mod bindings;
pub mod class;
mod error;
mod eval;
mod host;
pub mod limits;
mod parcel;
mod structure;

pub use bindings::*;
pub use error::{Error, Refusal};
pub use host::{ClassId, FieldRef, Host, HostError, HostException, HostValue, LambdaClass, ObjectId, RowLengths};
pub use parcel::{Contents, NewArena, NewObject, Parcel, Part, Slot, Target};

use std::collections::BTreeSet;
use updraft_ir::{FloatMode, Function};

/// The choices that change a translation.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Options {
    /// With [`FloatMode::Fast`], math functions may be estimates.
    pub float_mode: FloatMode,
    /// The fields that other tasks write, so that this one must read them from device memory.
    pub fields_in_memory: BTreeSet<FieldName>,
    /// How many calls deep a recursion may go before the task bails out.
    pub recursion_depth: u32,
    /// The size of a work-group, if the user chose one. Arrays may then be sized by it.
    pub group_size: Option<[u32; 3]>,
    /// Whether short arrays of objects are bound element by element, and not packed, since they share objects.
    pub bind_elements: bool,
    /// Whether an earlier task of the same execution may have exchanged references, so that the host's are out of date.
    pub follows_exchanges: bool,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            float_mode: FloatMode::Exact,
            fields_in_memory: BTreeSet::new(),
            recursion_depth: limits::DEFAULT_RECURSION_DEPTH,
            group_size: None,
            bind_elements: false,
            follows_exchanges: false,
        }
    }
}

/// A task as IR.
#[derive(Clone, Debug)]
pub struct Translation {
    /// What the task does.
    pub function: Function,
    /// How the function's arguments are read from the Java heap, and what it assumes of them.
    pub bindings: Bindings,
}

/// Translates `code.apply(arguments...)`. Scalar arguments are boxed.
///
/// The caller provides [`limits::STACK_BYTES`] of native stack.
pub fn translate(
    host: &mut dyn Host,
    code: ObjectId,
    arguments: &[Option<ObjectId>],
    options: &Options,
) -> Result<Translation, Error> {
    eval::translate(host, code, arguments, options)
}

/// Translates a static method of Updraft's library that takes and gives numbers. The function's body yields the result.
pub fn translate_routine(host: &mut dyn Host, class: &str, name: &str, descriptor: &str) -> Result<Function, Error> {
    eval::translate_routine(host, class, name, descriptor)
}
