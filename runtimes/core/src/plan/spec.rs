//! What the user asked for: graphs, their transfers and their options.

use super::Stop;
use crate::Context;
use crate::host::{HostArray, ObjectId, Tasks};
use std::sync::Arc;
use updraft_codegen::SoftDouble;
use updraft_ir::FloatMode;

/// An object that the user named. It stands for every array that can be reached from it.
#[derive(Clone)]
pub struct Named {
    /// The object.
    pub object: ObjectId,
    /// The objects that it leads to.
    pub reachable: Vec<ObjectId>,
    /// The plain arrays among all these. Those on the heap are needed only in a plan where a graph consumes something.
    pub arrays: Vec<Arc<dyn HostArray>>,
}

impl Named {
    /// The object and those that it leads to.
    pub fn objects(&self) -> impl Iterator<Item = ObjectId> {
        std::iter::once(self.object).chain(self.reachable.iter().copied())
    }
}

/// What a graph says about an object. An array that it says nothing about is uploaded once and never comes back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It goes to the device before its first use.
    UploadOnce,
    /// It goes to the device before every execution.
    UploadAlways,
    /// It comes back after every execution.
    DownloadAlways,
    /// It stays on the device, for another graph or for the user to ask for.
    Persist,
    /// Its contents are another graph's: those of the one with this index, or of whichever ran with it last.
    Consume(Option<usize>),
}

/// A task graph.
pub struct GraphSpec {
    /// The user's name for it.
    pub name: String,
    /// The user's name for each task.
    pub task_names: Vec<String>,
    /// The tasks.
    pub tasks: Box<dyn Tasks>,
    /// What it says about its data.
    pub transfers: Vec<(Role, Named)>,
    /// Whether every execution uploads all that the tasks need and downloads all that they write, so that it acts
    /// as a plain call. Reductions then do not restart. What the graph consumes stays on the device all the same.
    pub infer_transfers: bool,
}

/// How a graph is compiled and run.
#[derive(Clone, Default)]
pub struct GraphOptions {
    /// The device of each task.
    pub devices: Vec<Arc<Context>>,
    /// How exact floating-point results must be.
    pub floats: FloatMode,
    /// Whether the JVM's implicit checks are made.
    pub checks: bool,
    /// The most bytes of any one array that may be on the device at a time.
    pub batch_bytes: Option<u64>,
    /// The most bytes that the graph's arrays may take together.
    pub memory_limit: Option<u64>,
    /// Whether [events](super::Event) are recorded. Each task then has its own kernels and each array its own copy.
    pub observed: bool,
    /// Whether each kernel's code is printed when the graph first uses it.
    pub print_kernels: bool,
    /// Whether each kernel is written to a temporary file, and its path printed.
    pub debug: bool,
    /// Flags for the driver's compiler.
    pub driver_flags: String,
    /// The routines for devices that have no `double`.
    pub soft_double: Option<&'static SoftDouble>,
    /// What is asked between short pieces of an execution, if it may be stopped.
    pub stop: Option<Stop>,
    /// Whether all of an execution is arranged so that it can be stopped cleanly, even at some cost in speed.
    pub is_stoppable: bool,
}
