//! What can be known of a function without changing it, and the state of the compilation that asks.

#![forbid(unsafe_code)]

mod alignment;
mod arguments;
mod assume;
mod bounds;
mod conflict;
mod contents;
mod context;
mod error;
mod fold;
mod footprint;
mod independence;
mod poly;
mod range;
mod reuse;
mod subscripts;
mod update;
mod variance;
mod work;

pub use alignment::Strides;
pub use arguments::{Arguments, BufferFacts, Grid, Options};
pub use assume::{Assumptions, Guard};
pub use bounds::Bounds;
pub use conflict::{Conflict, Touches};
pub use contents::*;
pub use context::{Context, barrier, element_for, store};
pub use error::{Error, MAX_DISPATCHES};
pub use fold::folded_by;
pub use footprint::Footprint;
pub use poly::{Poly, Polys};
pub use reuse::rereads;
pub use update::{Update, identity};
pub use variance::Variance;
