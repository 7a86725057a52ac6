//! What can be known of a function without changing it.

mod assume;
mod poly;

pub use assume::{Assumptions, Guard};
pub use poly::{Poly, Polys};
