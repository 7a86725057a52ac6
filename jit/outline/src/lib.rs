//! Turns a task into scheduled kernels and the host program that launches them.

#![forbid(unsafe_code)]

mod access;
mod chunks;
mod compile;
mod discard;
mod divide;
mod extract;
mod host;
mod inspections;
mod intervals;
mod on_chip;
mod outline;
mod prefetch;
mod program;
mod report;

pub use compile::compile;
pub use inspections::Inspection;
pub use program::{Access, Bound, Chunk, Dispatch, Memory, Program, Repeat};
pub use updraft_analysis::{Arguments, BufferFacts, Error, Grid, MAX_DISPATCHES, Options};
pub use updraft_opt::{Fusibility, concatenate};
