//! What can be known of a function without changing it.

mod alignment;
mod assume;
mod independence;
mod poly;
mod range;
mod reuse;
mod update;
mod variance;

pub use alignment::Strides;
pub use assume::{Assumptions, Guard};
pub use poly::{Poly, Polys};
pub use range::Fact;
pub use reuse::rereads;
pub use update::{Update, identity};
pub use variance::*;
