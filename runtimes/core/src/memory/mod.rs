//! Device memory, pinned host memory, and fast copies within the host.

mod change;
mod copy;
mod heap;
mod held;
mod pages;
mod ranges;

pub use change::{Change, Update};
pub(crate) use copy::{are_equal, zeroed_bytes};
pub use copy::{copy_bytes, stop_copy_threads};
pub(crate) use heap::{Allocation, Heap};
pub(crate) use held::Charge;
pub use held::held_by_plans;
pub use pages::map_pages;
