//! A started device, and the wording of its failures.

use std::ffi::c_void;
use std::ptr;

use ocl::ffi;
use updraft_runtime::device::{DeviceError, DeviceInfo, ErrorKind, Health, Result};

use crate::borrowed::Borrowed;
use crate::describe::View;
use crate::handle::{Handle, Raw, Release, status_name};
use crate::memory::Model;

/// Turns status codes into errors that name the device.
pub struct Checker(pub Health);

impl Checker {
    /// Checks the status that `call` returned.
    pub fn check(&self, call: &str, status: i32) -> Result<()> {
        let kind = match status {
            ffi::CL_SUCCESS => return Ok(()),
            ffi::CL_MEM_OBJECT_ALLOCATION_FAILURE | ffi::CL_OUT_OF_HOST_MEMORY | ffi::CL_INVALID_BUFFER_SIZE => {
                ErrorKind::OutOfMemory
            }
            ffi::CL_DEVICE_NOT_AVAILABLE => ErrorKind::Lost,
            _ => ErrorKind::Failed,
        };
        Err(self.error(kind, format!("{call} failed with {}", status_name(status))))
    }

    /// A failure of this device.
    pub fn error(&self, kind: ErrorKind, cause: impl Into<String>) -> DeviceError {
        self.0.error(kind, cause)
    }

    /// Owns the object that `create` returns, or reports the status that it stores.
    ///
    /// # Safety
    /// `create` must make an object of the kind that `release` takes.
    pub unsafe fn create(
        &self,
        call: &str,
        release: Release,
        create: impl FnOnce(*mut i32) -> *mut c_void,
    ) -> Result<Handle> {
        let mut status = ffi::CL_SUCCESS;
        let raw = create(&mut status);
        self.check(call, status)?;
        // SAFETY: the caller vouches for the kind.
        Ok(unsafe { Handle::new(raw, release) })
    }
}

/// An OpenCL context with one device.
pub struct Context {
    pub handle: Handle,
    pub device: Raw,
    pub info: DeviceInfo,
    pub model: Model,
    pub has_exact_buffers: bool,
    pub usual_allocation_limit: Option<u64>,
    pub build_options: String,
    pub borrowed: Borrowed,
    pub status: Checker,
}

impl Context {
    /// Starts the device.
    pub fn open(view: &View) -> Result<Self> {
        let status = Checker(Health::new(&view.info));
        if let Some(refusal) = &view.refusal {
            return Err(status.error(ErrorKind::Failed, refusal));
        }
        #[cfg(target_os = "linux")]
        crate::signals::protect_handlers();
        let device = Raw(view.physical.device.as_raw());
        let properties = [ffi::CL_CONTEXT_PLATFORM as isize, view.physical.platform.as_ptr() as isize, 0];
        // SAFETY: the device is the platform's, and the properties end in zero.
        let handle = unsafe {
            status.create("clCreateContext", ffi::clReleaseContext, |code| {
                ffi::clCreateContext(properties.as_ptr(), 1, &device.0, None, ptr::null_mut(), code)
            })
        }?;
        Ok(Self {
            handle,
            device,
            info: view.info.clone(),
            model: view.model,
            has_exact_buffers: view.has_exact_buffers,
            usual_allocation_limit: view.usual_allocation_limit,
            build_options: view.build_options.clone(),
            borrowed: Borrowed::default(),
            status,
        })
    }

    /// Creates an in-order queue, whose events have timestamps if `timed`.
    pub fn command_queue(&self, timed: bool) -> Result<Handle> {
        let properties = if timed { ffi::CL_QUEUE_PROFILING_ENABLE } else { 0 };
        // SAFETY: the device is this context's.
        unsafe {
            self.status.create("clCreateCommandQueue", ffi::clReleaseCommandQueue, |code| {
                ffi::clCreateCommandQueue(self.handle.raw(), self.device.0, properties, code)
            })
        }
    }

    /// Blocks until the queue is empty.
    pub fn finish(&self, queue: &Handle) -> Result<()> {
        // SAFETY: the queue is alive.
        self.status.check("clFinish", unsafe { ffi::clFinish(queue.raw()) })
    }
}
