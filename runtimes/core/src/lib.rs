//! Runs compiled tasks on devices. Knows no driver and no JNI: both are behind traits.

mod compile;
mod context;
pub mod device;
mod error;
pub mod exit;
mod flags;
pub mod host;
mod memory;
pub mod plan;

pub use compile::{LibraryTask, Prebuilt, PrebuiltArgument};
pub use context::Context;
pub use error::{Error, Result, Thrown, panic_message, refusing_panics};
pub use flags::Flags;
pub use memory::{copy_bytes, held_by_plans, map_pages, stop_copy_threads};
pub use updraft_codegen::SoftDouble;
