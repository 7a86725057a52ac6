//! Turns a task into scheduled kernels and the host program that launches them.

#![forbid(unsafe_code)]

mod analysis;
mod arguments;
mod compile;
mod concatenate;
mod context;
mod host;
mod outline;
mod prepare;
mod program;
mod schedule;
pub mod simplify;

pub use arguments::{Arguments, BufferFacts, Grid, Options};
pub use compile::compile;
pub use concatenate::{concatenate, is_elementwise};
pub use program::{Access, Bound, Chunk, Dispatch, MAX_DISPATCHES, Memory, Program, Repeat};

/// Why a task cannot run as asked. Running it on the JVM would not help.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The user's grid does not fit the device or the kernel.
    #[error("{0}")]
    Grid(String),
    /// The `updraft.schedule` property is malformed.
    #[error("{0}")]
    Schedule(String),
    /// A sequential loop around parallel loops has too many trips.
    #[error("The task starts more than {MAX_DISPATCHES} parallel loops in one execution. Execute it several times.")]
    TooManyLaunches,
}
