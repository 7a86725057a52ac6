//! Why a plan could not do what was asked.

use crate::device::DeviceError;
use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use updraft_ir::{Failure, SiteData, SourceMap};

/// The result of an operation on a plan.
pub type Result<T> = std::result::Result<T, Error>;

/// A failure, sorted by whose it is and by what the caller can do next.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A task cannot be compiled for its device. Nothing has changed, so the plan may run elsewhere.
    #[error("{0}")]
    Refused(String),
    /// Like [`Error::Refused`], for a task that needs `double` on a device without it.
    #[error("{0}")]
    NeedsFp64(String),
    /// A kernel threw.
    #[error("a kernel threw {}", .0.site().exception)]
    Thrown(Box<Thrown>),
    /// The caller asked for something that cannot be done.
    #[error("{0}")]
    Misuse(String),
    /// A graph's arrays exceed the limit that the caller set.
    #[error("{0}")]
    OverLimit(String),
    /// The device is full.
    #[error("{0}")]
    OutOfMemory(String),
    /// The host asked for the execution to stop.
    #[error("it was stopped")]
    Stopped,
    /// The driver failed.
    #[error(transparent)]
    Device(#[from] DeviceError),
    /// The host failed. The value is the host's own, and comes back to it untouched.
    #[error(transparent)]
    Host(Box<dyn std::error::Error + Send + Sync>),
}

/// An exception that a kernel threw, for the host to rebuild.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Thrown {
    /// The check that failed, and its operands. Only the host can print a number as Java does.
    pub failure: Failure,
    /// What the check throws, and from where.
    pub source: Arc<SourceMap>,
    /// The index of the task's graph in its plan.
    pub graph: usize,
    /// The index of the task in its graph.
    pub task: usize,
}

impl Thrown {
    /// What was thrown.
    pub fn site(&self) -> &SiteData {
        &self.source.sites[self.failure.site]
    }
}

/// Runs a part of the compiler. If it panics nothing has been touched yet, so the task is merely refused.
pub fn refusing_panics<T>(compile: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(compile)).unwrap_or_else(|panic| {
        Err(Error::Refused(format!("Updraft's compiler has a bug; please report it: {}", panic_message(&*panic))))
    })
}

/// What a panic said.
pub fn panic_message(panic: &(dyn Any + Send)) -> &str {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic with no message")
}
