//! Simplifies a task, and prepares it for scheduling.

#![forbid(unsafe_code)]

mod concatenate;
mod prepare;
pub mod simplify;

pub use concatenate::{concatenate, is_elementwise};
pub use prepare::{Threads, prepare};
