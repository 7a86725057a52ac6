//! The rewrites that a schedule is made of.

pub(crate) mod balance;
pub(crate) mod bind;
pub(crate) mod block;
pub(crate) mod cache;
pub(crate) mod coalesce;
pub(crate) mod coarsen;
pub(crate) mod cooperate;
pub(crate) mod cycles;
pub(crate) mod leap;
pub(crate) mod peel;
pub(crate) mod pipeline;
pub(crate) mod privatise;
pub(crate) mod team;
pub(crate) mod tensorize;
pub(crate) mod tile;
pub(crate) mod unroll;
