//! Runs tasks and kernels, and finds the faults that hardware would hide.
//!
//! Threads run one at a time, from barrier to barrier. Every access is tested for bounds and alignment, and for races
//! with other threads or other trips of a parallel loop. Asynchronous copies land as late as they may. Local and
//! private memory start undefined; computing with such a value is harmless until it reaches an effect or a branch.

mod array;
mod code;
mod group;
mod memory;
mod races;
mod subgroup;
mod thread;

pub use array::Array;

use crate::{Failure, Function, Loc, Scalar};
use std::cell::Cell;
use std::sync::Arc;

/// The bytes of a global buffer. Buffers may overlap, and their addresses decide what is aligned.
pub type Bytes<'a> = &'a [Cell<u8>];

/// The part of a global buffer that a launch is given.
#[derive(Clone, Copy, Default)]
pub struct Window<'a> {
    /// How many of the buffer's bytes come before it.
    pub skipped: usize,
    /// Its memory.
    pub bytes: Bytes<'a>,
}

/// The threads of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    /// The number of groups, by dimension.
    pub groups: [u32; 3],
    /// The size of a group.
    pub group_size: [u32; 3],
    /// What [`crate::Builtin::GlobalOffset`] gives.
    pub offset: [i32; 3],
}

impl Grid {
    /// A grid with no offset.
    pub fn new(groups: [u32; 3], group_size: [u32; 3]) -> Grid {
        Grid { groups, group_size, offset: [0; 3] }
    }
}

/// The kinds of [`Fault`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// An access that no check stopped is outside its buffer.
    OutOfBounds,
    /// An access to several elements is not aligned to their size.
    Misaligned,
    /// Memory that was never written decides an effect or a branch.
    Undefined,
    /// Two unordered accesses touch one element, and one of them changes it.
    Race,
    /// The threads of a group do not all reach the same barrier.
    DivergentBarrier,
    /// A promise of the IR is broken: unreachable code runs, or a counted loop cannot count.
    BrokenPromise,
    /// The run took more steps than [`Interpreter::fuel`].
    OutOfFuel,
}

/// Something that has no defined outcome on a device.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// Its kind.
    pub kind: FaultKind,
    /// What happened, followed by the Java stack of each statement involved.
    pub report: String,
}

/// Why a run ended early.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Stop {
    /// A check failed, which is how a task throws.
    #[error("the check at {} failed with {:?}", .0.site, .0.operands)]
    Thrown(Failure),
    /// The function is wrong.
    #[error("{}", .0.report)]
    Fault(Box<Fault>),
}

impl Stop {
    /// Each of `places` is a heading, which may be empty, and the line whose stack follows it.
    fn fault(function: &Function, kind: FaultKind, mut report: String, places: &[(&str, Option<Loc>)]) -> Stop {
        for &(heading, loc) in places {
            if !heading.is_empty() {
                report += &format!("\n  {heading}");
            }
            function.source.stack(loc).for_each(|frame| report += &format!("\n    at {frame}"));
        }
        Stop::Fault(Box::new(Fault { kind, report }))
    }
}

/// The format and the operands of each [`crate::Effect::Print`] that ran.
pub type Printed = Vec<(Arc<str>, Vec<Scalar>)>;

/// What a run has told the user.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Output {
    /// What it printed.
    pub printed: Printed,
    /// The text of each [`crate::Effect::Notice`] that ran.
    pub notices: Vec<Arc<str>>,
}

/// A function that is ready to run. It must pass [`crate::verify`].
#[derive(Debug)]
pub struct Interpreter {
    function: Function,
    code: code::Code,
    /// The most loop trips that one run may take, over all threads.
    pub fuel: u64,
    /// Whether races are looked for. Without it, threads and trips simply run in order.
    pub finds_races: bool,
    /// Whether a launch goes on after a race, and ends with a fault that reports each pair of lines once.
    pub collects_races: bool,
    /// Whether `float` operations flush denormal operands and results to zero. Code for such a device branches on every
    /// operand, even of a result that it throws away, so an undefined test then counts as true.
    pub flushes_denormals: bool,
}

impl Interpreter {
    /// An interpreter that finds races, with unlimited fuel.
    pub fn new(function: &Function) -> Interpreter {
        let (function, code) = (function.clone(), code::Code::of(function));
        Interpreter {
            function,
            code,
            fuel: u64::MAX,
            finds_races: true,
            collects_races: false,
            flushes_denormals: false,
        }
    }

    /// The function that it runs.
    pub fn function(&self) -> &Function {
        &self.function
    }

    /// Runs a task on its parameters and global buffers. Trips of a parallel loop count as unordered.
    pub fn run(&self, params: &[Scalar], buffers: &[Bytes]) -> Result<Output, Stop> {
        self.launch(params, buffers, Grid::new([1; 3], [1; 3]))
    }

    /// Runs a kernel in every thread of `grid`. A check that fails stops them all, unless it has a position.
    pub fn launch(&self, params: &[Scalar], buffers: &[Bytes], grid: Grid) -> Result<Output, Stop> {
        let whole: Vec<_> = buffers.iter().map(|&bytes| Window { skipped: 0, bytes }).collect();
        self.launch_in_windows(params, &whole, grid)
    }

    /// [`Self::launch`] for buffers of which only a part may be there.
    pub fn launch_in_windows(&self, params: &[Scalar], buffers: &[Window], grid: Grid) -> Result<Output, Stop> {
        group::Launch::new(self, params, buffers, grid).run()
    }
}
