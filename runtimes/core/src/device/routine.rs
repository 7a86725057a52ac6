//! Routines of a vendor's library, such as a matrix product, which a device may offer in place of a task's code.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Kernel;

/// A routine and its arguments, but for the arrays. Whoever makes it has checked that the arrays are long enough.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RoutineCall {
    /// What to do, such as `gemm`.
    pub name: String,
    /// Sizes, switches and the bits of floats, by name. One that is absent is zero.
    pub numbers: BTreeMap<String, i32>,
}

impl RoutineCall {
    /// The numbers with these names.
    pub fn ints<const N: usize>(&self, names: [&str; N]) -> [i32; N] {
        names.map(|name| self.numbers.get(name).copied().unwrap_or(0))
    }

    /// Whether the switch with this name is on.
    pub fn is(&self, name: &str) -> bool {
        self.ints([name]) != [0]
    }

    /// The float with this name.
    pub fn float(&self, name: &str) -> f32 {
        f32::from_bits(self.ints([name])[0] as u32)
    }
}

/// A call that a device has prepared.
pub struct Routine {
    /// It is launched with one thread. Its slots are the inputs, the output, which overlaps none, and the workspace.
    pub kernel: Arc<dyn Kernel>,
    /// The library's name, for messages.
    pub library: &'static str,
    /// The size of the workspace.
    pub workspace_bytes: usize,
    /// Whether it may overwrite its inputs.
    pub spoils_input: bool,
}

impl Routine {
    /// What the address of each array must be a multiple of.
    pub const ALIGNMENT: usize = 16;
}
