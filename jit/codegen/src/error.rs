//! Why a kernel cannot run on a device.

/// Something that a kernel needs and its device lacks. The message is for users.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The kernel computes with `double`.
    #[error(
        "it {deed} double, which this device does not have.\n{stack}\
         Use float values and literals (1.0f), or choose another device."
    )]
    NoFp64 {
        /// What it does with one.
        deed: &'static str,
        /// The Java stack of a statement that needs it, a frame to a line.
        stack: String,
    },
    /// The kernel's local arrays do not fit.
    #[error(
        "its local arrays take {wanted} bytes, and this device has {available} for a work-group.\n\
         Use smaller local arrays."
    )]
    LocalMemory {
        /// The bytes that the kernel needs.
        wanted: u64,
        /// The bytes that a group can have.
        available: u32,
    },
    /// The arrays and the recursion stack of one thread do not fit.
    #[error(
        "the arrays that it creates and its recursion stack take {wanted} bytes in each thread, and this device has \
         {available}.\nPass a large array as a task argument, or use a smaller work-group or -Dupdraft.recursion.depth."
    )]
    PrivateMemory {
        /// The bytes that a thread needs.
        wanted: u64,
        /// The bytes that it can have.
        available: u64,
    },
    /// The kernel's slots do not fit in its parameters.
    #[error(
        "it reads {wanted} arrays and scalars, and a kernel on this device can take {available}.\n\
         Split the task, or gather scalars in an array."
    )]
    TooManyArguments {
        /// The arguments that the kernel has.
        wanted: usize,
        /// The most that it can have.
        available: usize,
    },
}
