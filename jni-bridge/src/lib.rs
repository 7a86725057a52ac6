//! The native library that the jar carries: the entry points of `dev.updraft.bridge`, and the compiler's and the
//! runtime's view of the Java heap.

pub mod host;
