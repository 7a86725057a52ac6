//! The native library that the jar carries: the entry points of `dev.updraft.bridge`, and the compiler's and the
//! runtime's view of the Java heap.
//!
//! No global reference here leads to a task's objects or to Updraft's own classes, so plans and class loaders can be
//! collected.

mod entry;
mod host;
mod java;
mod plan;
