//! Tests of the optimiser as a whole: a task in, and a program that must give the same results out.

mod appends;
mod batches;
mod butterflies;
mod by_index;
mod common;
mod cpu;
mod dependence;
mod epilogues;
mod explanations;
mod idioms;
mod long_sums;
mod prefetches;
mod random_loops;
mod random_tasks;
mod range_checks;
mod schedules;
mod serpentine;
mod sparse;
mod steered;
mod stencils;
mod steps;
mod sums;
mod sweeps;
mod tasks;
mod tensor;
mod unordered;
