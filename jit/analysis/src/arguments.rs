//! What a task is compiled for.

use updraft_ir::{FloatMode, Scalar};

/// The actual arguments of one execution of a task.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Arguments {
    /// The function's parameters.
    pub scalars: Vec<Scalar>,
    /// Its global buffers, in order.
    pub buffers: Vec<BufferFacts>,
    /// The user's grid, if the task has one.
    pub grid: Option<Grid>,
}

/// Where a global buffer lies on the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BufferFacts {
    /// Whether element 0 is aligned to 16 bytes.
    pub aligned: bool,
    /// A number shared by the task's buffers that overlap, such as the position of the first of them.
    pub alias_class: Option<u32>,
    /// The bytes from the start of the first buffer of its alias class to its own start.
    pub alias_offset: i64,
}

impl Default for BufferFacts {
    fn default() -> Self {
        BufferFacts { aligned: true, alias_class: None, alias_offset: 0 }
    }
}

/// A `WorkerGrid`. Unused dimensions have size 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Grid {
    /// The number of threads.
    pub global: [u32; 3],
    /// The size of a work-group, if the user chose one.
    pub local: Option<[u32; 3]>,
    /// What is added to global ids.
    pub offset: [u32; 3],
}

impl Arguments {
    /// The parameters of the host program: the task's own, then the grid's sizes and offsets.
    pub fn host_params(&self) -> Vec<Scalar> {
        let grid = self.grid.iter().flat_map(|grid| grid.global.into_iter().chain(grid.offset));
        self.scalars.iter().copied().chain(grid.map(|size| Scalar::I32(size as i32))).collect()
    }
}

/// Choices that the user or the runtime makes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Options {
    /// How exact floating-point results must be.
    pub floats: FloatMode,
    /// Whether the JVM's implicit checks are made.
    pub checks: bool,
    /// Whether a `@Parallel` loop stays parallel although one trip is found to write what another uses.
    pub races: bool,
    /// For each stage, which of its schedules to build. The cost model's favourite is 0, and so is one that is missing.
    pub candidates: Vec<u32>,
    /// The answer to each call of [`crate::Context::choose`], in order. One that is missing is 0.
    pub choices: Vec<u32>,
    /// The `updraft.schedule` property, which overrides the cost model.
    pub schedule: Option<String>,
    /// The passes after which the explanation shows the IR, or `all`.
    pub print_after: Vec<String>,
    /// Whether a program's kernels should serve many arguments. Set it once a task has needed a few variants.
    pub generalise: bool,
    /// Whether to prepare for [`crate::Program::chunks`].
    pub chunked: bool,
    /// Whether to find out which of the buffers that a task reads it also writes completely. That may cost guards.
    pub finds_filled: bool,
    /// Whether to leave the task as it was written, in one kernel that keeps its parallel loops, so that the
    /// interpreter can tell whether their trips depend on each other.
    pub sanitize: bool,
    /// The positions of global buffers whose final contents need not be stored. One that is left out has no
    /// [`crate::Access`], and the task can be run again to get it.
    pub discard: Vec<usize>,
}

impl Default for Options {
    fn default() -> Self {
        Options {
            floats: FloatMode::Exact,
            checks: true,
            races: false,
            candidates: Vec::new(),
            choices: Vec::new(),
            schedule: None,
            print_after: Vec::new(),
            generalise: false,
            chunked: false,
            finds_filled: false,
            sanitize: false,
            discard: Vec::new(),
        }
    }
}
