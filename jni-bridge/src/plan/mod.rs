//! Java's arrays and tasks, in the forms that plans know.

mod arrangement;
mod array;
mod crowds;
mod library;
mod objects;
mod sharing;
mod tasks;

pub use objects::Objects;
pub use tasks::{JavaTasks, PlanFacts};
