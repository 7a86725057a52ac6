//! Simplifies a task, and prepares it for scheduling.

#![forbid(unsafe_code)]

mod concatenate;
mod passes;
mod prepare;
pub mod simplify;

pub use concatenate::{Fusibility, concatenate};
pub use passes::{Pass, PassManager};
pub use prepare::{
    Prepared, Threads, can_speculate, carry_recurrences, drop_signs, loads_come_first, only_appends, passes, prepare,
    running_totals, test_indices, update_outside_branch,
};
