//! Turns a kernel into code for a driver.
//!
//! Every decision is made once, in `lower`. The emitters `spirv`, `ptx` and `opencl` only spell its result.

#![forbid(unsafe_code)]

mod abi;
mod error;
mod lower;
mod names;
mod opencl;
mod ptx;
mod spirv;

pub use abi::{
    FAILURE_FLAG_BYTES, FAILURE_RECORD_BYTES, FLAG_AND_LOCKS_BYTES, NOTICE_OFFSET, RUNTIME_SLOTS, Slot, decode_failure,
    encode_failure, notice_word,
};
pub use error::Error;
pub use lower::{SoftDouble, may_lock, use_of_double};
use updraft_ir::{CodeFormat, FloatMode, Function, Space, Target};

/// What the code depends on, besides the kernel and the target.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Options {
    /// Whether an earlier kernel of the same execution can fail. This one then does nothing if the flag is set.
    pub follows_failure: bool,
    /// With [`FloatMode::Fast`], a device's inexact division and flushed denormals are accepted as they are.
    pub float_mode: FloatMode,
    /// Whether to mark the code with Java source lines, for vendors' profilers.
    pub source_lines: bool,
    /// The routines for a device with no `double`. Without them, it is refused a kernel that has any.
    pub soft_double: Option<&'static SoftDouble>,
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
        match self.format {
            CodeFormat::SpirV { .. } => spirv::disassemble(&self.code),
            CodeFormat::Ptx { .. } | CodeFormat::OpenClC => String::from_utf8_lossy(&self.code).into_owned(),
        }
    }
}

/// What [`emit`] spells, for an interpreter to run. It has no checks, and its last two global buffers are the failure
/// record and the failure flag. Its last parameter is the launch's number.
pub fn lowered(kernel: &Function, target: &Target, options: &Options) -> Result<Function, Error> {
    let kernel = lower::lower(kernel, target, options)?;
    let (memory, mut function) = (kernel.memory.clone(), kernel.into_inlined());
    for (buffer, data) in function.buffers.iter_mut().filter(|(_, data)| data.space != Space::Global) {
        data.length = Some(function.values.constant(memory.get(&buffer).map_or(1, |memory| memory.length as i32)));
    }
    Ok(function)
}

/// Compiles `kernel` for `target`.
pub fn emit(kernel: &Function, target: &Target, options: &Options) -> Result<Module, Error> {
    let kernel = lower::lower(kernel, target, options)?;
    let (code, dynamic_local_bytes) = match target.format {
        CodeFormat::SpirV { minor } => (spirv::emit(&kernel, minor), 0),
        CodeFormat::Ptx { sm } => (ptx::emit(&kernel, sm).into_bytes(), ptx::dynamic_local_bytes(&kernel)),
        CodeFormat::OpenClC => (opencl::emit(&kernel).into_bytes(), 0),
    };
    let lower::Kernel { entry, slots, local_bytes, can_fail, .. } = kernel;
    Ok(Module { format: target.format, code, entry, slots, local_bytes, dynamic_local_bytes, can_fail })
}
