//! What can be known of a function without changing it, and the state of the compilation that asks.

#![forbid(unsafe_code)]

mod alignment;
mod arguments;
mod assume;
mod attention;
mod bounds;
mod contents;
mod context;
mod dependence;
mod encoded;
mod error;
mod footprint;
mod order;
mod paths;
mod poly;
mod profile;
mod range;
mod reduction;
mod reuse;
mod variance;
mod work;

pub use alignment::{Strides, is_adjacent};
pub use arguments::{Arguments, BufferFacts, Grid, Options};
pub use assume::{Assumptions, Guard};
pub use attention::{Attention, Matrix};
pub use bounds::Bounds;
pub use contents::*;
pub use context::{Context, barrier, element_for, store};
pub use dependence::{Conflict, Dependence, Doubt, narrow_range};
pub use encoded::decoded_from;
pub use error::{Error, MAX_DISPATCHES};
pub use footprint::Footprint;
pub use order::Positions;
pub use poly::{Poly, Polys};
pub use profile::{Axis, Operations, Profile, Touch, is_near, operation_cost};
pub use reduction::{Assignment, Combiner, Total, Update, Updates, flag_folded_by, folded_by, identity};
pub use reuse::rereads;
pub use variance::Variance;
pub use work::UNKNOWN_TRIPS;
