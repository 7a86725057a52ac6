//! Failures of a device or its driver.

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
}
