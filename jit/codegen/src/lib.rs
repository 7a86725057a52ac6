//! Turns a kernel into code for a driver.

#![forbid(unsafe_code)]

mod abi;
mod error;

pub use abi::{FAILURE_FLAG_BYTES, FAILURE_RECORD_BYTES, RUNTIME_SLOTS, Slot, decode_failure, encode_failure};
pub use error::Error;
use updraft_ir::{CodeFormat, FloatMode, Function, Target};

/// What the code depends on, besides the kernel and the target.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Options {
    /// Whether an earlier kernel of the same execution can fail. This one then does nothing if the flag is set.
    pub follows_failure: bool,
    /// With [`FloatMode::Fast`], a device's inexact division and flushed denormals are accepted as they are.
    pub float_mode: FloatMode,
    /// Whether to mark the code with Java source lines, for vendors' profilers.
    pub source_lines: bool,
}

/// A kernel as a driver takes it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Module {
    /// The form of the code.
    pub format: CodeFormat,
    /// SPIR-V as little-endian words, or ASCII text with no terminator.
    pub code: Vec<u8>,
    /// The kernel's name in the code.
    pub entry: String,
    /// What a launch passes, in order.
    pub slots: Vec<Slot>,
    /// The local memory that a work-group uses, in bytes.
    pub local_bytes: u32,
    /// How much of that a launch must ask for as CUDA's dynamic shared memory.
    pub dynamic_local_bytes: u32,
    /// Whether the kernel may write the failure record.
    pub can_fail: bool,
}

impl Module {
    /// The code as people read it.
    pub fn listing(&self) -> String {
        String::from_utf8_lossy(&self.code).into_owned()
    }
}

/// Compiles `kernel` for `target`.
pub fn emit(kernel: &Function, target: &Target, _options: &Options) -> Result<Module, Error> {
    Ok(Module {
        format: target.format,
        code: Vec::new(),
        entry: kernel.name.clone(),
        slots: Slot::all(kernel),
        local_bytes: 0,
        dynamic_local_bytes: 0,
        can_fail: false,
    })
}
