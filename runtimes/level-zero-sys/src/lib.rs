//! The part of oneAPI Level Zero that Updraft calls. `generate.sh` makes most modules from the official headers, and
//! the specification documents them.

#![allow(missing_docs, non_camel_case_types, non_snake_case, non_upper_case_globals)]
#![allow(clippy::missing_safety_doc, clippy::too_many_arguments, clippy::undocumented_unsafe_blocks)]

mod external_memory;
mod functions;
#[cfg(feature = "driver")]
pub mod tables;
mod types;

pub use external_memory::*;
pub use functions::Ze;
pub use types::*;
