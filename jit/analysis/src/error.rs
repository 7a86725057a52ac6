//! Why a task cannot be compiled.

/// The most launches that one execution of a task may make.
pub const MAX_DISPATCHES: usize = 1 << 20;

/// Why a task cannot run as asked. Running it on the JVM would not help.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The user's grid does not fit the device or the kernel.
    #[error("{0}")]
    Grid(String),
    /// The `updraft.schedule` property is malformed.
    #[error("{0}")]
    Schedule(String),
    /// A sequential loop around parallel loops has too many trips.
    #[error("The task starts more than {MAX_DISPATCHES} parallel loops in one execution. Execute it several times.")]
    TooManyLaunches,
}
