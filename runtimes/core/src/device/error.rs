//! Failures of a device or its driver.

use super::{KernelSource, Launch};

/// The result of a device call.
pub type Result<T> = std::result::Result<T, DeviceError>;

/// What a caller can do about a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// Device or pinned memory ran out. Freeing some may help.
    OutOfMemory,
    /// The driver rejected a kernel. The cause holds its build log.
    Build,
    /// The request is beyond what the device can do.
    Unsupported,
    /// The device is gone, with all its memory. Later calls fail too.
    Lost,
    /// Any other failed call. The device is still usable.
    Failed,
}

/// A failure, naming the device and the cause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{device}: {cause}")]
pub struct DeviceError {
    /// The class of failure.
    pub kind: ErrorKind,
    /// The device's label.
    pub device: String,
    /// The failed call and the driver's answer.
    pub cause: String,
}

impl DeviceError {
    /// A failure of the device labelled `device`.
    pub fn new(kind: ErrorKind, device: &str, cause: impl Into<String>) -> Self {
        Self { kind, device: device.to_owned(), cause: cause.into() }
    }

    /// For runtimes: the failure as one to build `source`, with the driver's log.
    #[must_use]
    pub fn of_build(self, source: &KernelSource<'_>, log: &str) -> Self {
        let kind = if self.kind == ErrorKind::Failed { ErrorKind::Build } else { self.kind };
        let cause = format!("cannot build {}: {}\n{log}", source.entry, self.cause);
        Self { kind, cause: cause.trim_end().to_owned(), ..self }
    }

    /// For runtimes: the failure as one to start `launch` of the kernel called `entry`.
    #[must_use]
    pub fn of_launch(self, entry: &str, launch: &Launch) -> Self {
        let (groups, threads) = (launch.grid.groups, launch.grid.group_size);
        let limit = launch.kernel.properties().max_group_size;
        let mut cause = format!("cannot launch {entry} as {groups:?} groups of {threads:?} threads: {}", self.cause);
        if threads.iter().map(|&along| u128::from(along)).product::<u128>() > limit.into() {
            cause += &format!("; this kernel allows {limit} threads in a group, so choose a smaller local work size");
        }
        Self { cause, ..self }
    }

    /// For runtimes: the failure as one to pass argument `index` of the kernel called `entry`.
    #[must_use]
    pub fn of_argument(self, entry: &str, index: u32) -> Self {
        Self { cause: format!("cannot pass argument {index} of {entry}: {}", self.cause), ..self }
    }
}
