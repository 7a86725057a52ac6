//! Device memory, pinned host memory, and fast copies within the host.

mod copy;
mod heap;
mod ranges;
mod trim;

pub(crate) use copy::zeroed_bytes;
pub use copy::{copy_bytes, stop_copy_threads};
pub(crate) use heap::{Allocation, Heap};
pub use trim::note_freed;
pub(crate) use trim::note_much_freed;
