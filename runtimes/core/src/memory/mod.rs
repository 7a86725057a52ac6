//! Device memory, pinned host memory, and fast copies within the host.

mod copy;
mod heap;
mod ranges;

pub use copy::{copy_bytes, stop_copy_threads};
pub(crate) use heap::{Allocation, Heap};
