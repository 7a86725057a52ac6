//! For runtimes: starting a device once, wording its failures, and remembering that it was lost.

use std::ffi::CString;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::{ALIGNMENT, DeviceError, DeviceInfo, ErrorKind, KernelSource, Result};

/// A context that its first user creates. A failure is not kept, since memory may be free by the next try.
pub struct Lazy<T> {
    value: OnceLock<Arc<T>>,
    creating: Mutex<()>,
}

impl<T> Default for Lazy<T> {
    fn default() -> Self {
        Self { value: OnceLock::new(), creating: Mutex::new(()) }
    }
}

impl<T> Lazy<T> {
    /// The value, made by `create` if there is none yet.
    pub fn get(&self, create: impl FnOnce() -> Result<T>) -> Result<&Arc<T>> {
        if let Some(value) = self.value.get() {
            return Ok(value);
        }
        let _one_at_a_time = self.creating.lock().unwrap_or_else(PoisonError::into_inner);
        match self.value.get() {
            Some(value) => Ok(value),
            None => create().map(|value| self.value.get_or_init(|| Arc::new(value))),
        }
    }
}

/// Makes a device's errors. After one of kind [`ErrorKind::Lost`], the device is no longer [alive](Health::alive).
pub struct Health {
    label: String,
    max_allocation_bytes: u64,
    has_watchdog: bool,
    lost: OnceLock<String>,
}

impl Health {
    /// A device that has not failed yet.
    pub fn new(info: &DeviceInfo) -> Self {
        Self {
            label: info.label(),
            max_allocation_bytes: info.max_allocation_bytes,
            has_watchdog: info.target.watchdog,
            lost: OnceLock::new(),
        }
    }

    /// A failure of this device.
    pub fn error(&self, kind: ErrorKind, cause: impl Into<String>) -> DeviceError {
        let mut error = DeviceError::new(kind, &self.label, cause);
        if kind == ErrorKind::Lost {
            if self.has_watchdog && self.lost.get().is_none() {
                error.cause += ". The system resets this GPU if one launch keeps it from its display for a few \
                                seconds. If that was the cause, give each iteration of a parallel loop less work, or \
                                use a GPU that drives no display";
            }
            self.lost.get_or_init(|| error.cause.clone());
        }
        error
    }

    /// Fails, naming the first cause, if the device was lost.
    pub fn alive(&self) -> Result<()> {
        let gone = |cause| self.error(ErrorKind::Lost, format!("the device is gone until the JVM restarts: {cause}"));
        self.lost.get().map(gone).map_or(Ok(()), Err)
    }

    /// The size to ask a driver for: never zero, and a whole number of [`ALIGNMENT`]s.
    pub fn allocation_size(&self, bytes: u64) -> Result<usize> {
        let limit = self.max_allocation_bytes;
        if bytes > limit {
            let cause = format!("{bytes} bytes are more than its largest allocation, {limit} bytes");
            return Err(self.error(ErrorKind::OutOfMemory, cause));
        }
        Ok((bytes as usize).max(1).next_multiple_of(ALIGNMENT))
    }

    /// `text` for a driver, which would stop reading at a zero byte. `what` names it in the error.
    pub fn c_string(&self, what: &str, text: &str) -> Result<CString> {
        let zero_byte = |_| self.error(ErrorKind::Build, format!("there is a zero byte in {what}"));
        CString::new(text.trim_end_matches('\0')).map_err(zero_byte)
    }

    /// The failure to build code in a language that the device does not take.
    pub fn wrong_language(&self, source: &KernelSource<'_>) -> DeviceError {
        let (entry, language) = (source.entry, source.code.language());
        self.error(ErrorKind::Unsupported, format!("{entry} is written in {language}, which this device does not take"))
    }
}
