//! A started GPU, the objects that it owns, and the wording of its failures.

use std::ffi::CStr;
use std::marker::PhantomData;
use std::ptr::{null, null_mut};
use std::sync::{Arc, Mutex};

use crate::driver;
use crate::libraries::Handles;
use cudarc::driver::sys::{CUcontext, CUdevice, CUresult};
use updraft_runtime::device::{DeviceInfo, ErrorKind, Health, Result};

/// Errors after which, the driver's manual says, the context or the process can do no more CUDA work.
const FATAL: [CUresult; 14] = [
    CUresult::CUDA_ERROR_DEINITIALIZED,
    CUresult::CUDA_ERROR_ECC_UNCORRECTABLE,
    CUresult::CUDA_ERROR_ILLEGAL_ADDRESS,
    CUresult::CUDA_ERROR_LAUNCH_TIMEOUT,
    CUresult::CUDA_ERROR_CONTEXT_IS_DESTROYED,
    CUresult::CUDA_ERROR_ASSERT,
    CUresult::CUDA_ERROR_HARDWARE_STACK_ERROR,
    CUresult::CUDA_ERROR_ILLEGAL_INSTRUCTION,
    CUresult::CUDA_ERROR_MISALIGNED_ADDRESS,
    CUresult::CUDA_ERROR_INVALID_ADDRESS_SPACE,
    CUresult::CUDA_ERROR_INVALID_PC,
    CUresult::CUDA_ERROR_LAUNCH_FAILED,
    CUresult::CUDA_ERROR_MPS_CLIENT_TERMINATED,
    CUresult::CUDA_ERROR_EXTERNAL_DEVICE,
];

/// Those that are newer than our bindings: `CUDA_ERROR_CONTAINED` and `CUDA_ERROR_TENSOR_MEMORY_LEAK`.
const NEWER_FATAL: [u32; 2] = [226, 721];

/// A failed call in the driver's own words, which cover codes newer than our bindings.
pub fn describe_status(call: &str, status: CUresult) -> String {
    let words = |lookup: unsafe fn(CUresult, *mut *const std::ffi::c_char) -> CUresult| {
        let mut text = null();
        // SAFETY: the driver stores a static string, or null for a code that it does not know.
        unsafe {
            lookup(status, &mut text);
            (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy())
        }
    };
    match words(driver::cuGetErrorName).zip(words(driver::cuGetErrorString)) {
        Some((name, meaning)) => format!("{call} failed with {name} ({meaning})"),
        None => format!("{call} failed with status {}", status as u32),
    }
}

/// A device's primary context, which other CUDA libraries in the process share.
pub struct Context {
    raw: CUcontext,
    device: CUdevice,
    pub info: DeviceInfo,
    pub health: Health,
    pub launches_early: bool,
    pub libraries: Mutex<Handles>,
}

// SAFETY: a context may be current on any number of threads.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}

impl Context {
    /// Starts the device.
    pub fn open(device: CUdevice, info: &DeviceInfo, launches_early: bool) -> Result<Self> {
        let (mut raw, health) = (null_mut(), Health::new(info));
        // SAFETY: the driver gave the device.
        check(&health, "cuDevicePrimaryCtxRetain", unsafe { driver::cuDevicePrimaryCtxRetain(&mut raw, device) })?;
        Ok(Self { raw, device, info: info.clone(), health, launches_early, libraries: Mutex::default() })
    }

    /// Makes the context current until the result is dropped, and then gives the thread back its own.
    pub fn enter(&self) -> Result<Current> {
        // SAFETY: we retain the context.
        self.check("cuCtxPushCurrent", unsafe { driver::cuCtxPushCurrent_v2(self.raw) })?;
        Ok(Current(PhantomData))
    }

    /// Checks the status that `call` returned.
    pub fn check(&self, call: &str, status: CUresult) -> Result<()> {
        check(&self.health, call, status)
    }

    /// Owns the object that `create` stores. The context must be current.
    ///
    /// # Safety
    /// `create` must make an object of this context that `destroy` takes.
    pub unsafe fn create<T: Copy + Default>(
        self: &Arc<Self>,
        call: &str,
        destroy: unsafe fn(T) -> CUresult,
        create: impl FnOnce(*mut T) -> CUresult,
    ) -> Result<Owned<T>> {
        let mut raw = T::default();
        self.check(call, create(&mut raw))?;
        Ok(Owned { raw, destroy, context: self.clone() })
    }
}

fn check(health: &Health, call: &str, status: CUresult) -> Result<()> {
    let kind = match status {
        CUresult::CUDA_SUCCESS => return Ok(()),
        CUresult::CUDA_ERROR_OUT_OF_MEMORY => ErrorKind::OutOfMemory,
        _ if FATAL.contains(&status) || NEWER_FATAL.contains(&(status as u32)) => ErrorKind::Lost,
        _ => ErrorKind::Failed,
    };
    Err(health.error(kind, describe_status(call, status)))
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: this undoes the one retain.
        unsafe { driver::cuDevicePrimaryCtxRelease_v2(self.device) };
    }
}

/// Proof that a context is current on this thread.
pub struct Current(PhantomData<*const ()>);

impl Drop for Current {
    fn drop(&mut self) {
        // SAFETY: this undoes the push in `enter`, on the same thread.
        unsafe { driver::cuCtxPopCurrent_v2(&mut null_mut()) };
    }
}

/// An object of the driver, destroyed on drop.
pub struct Owned<T: Copy> {
    raw: T,
    destroy: unsafe fn(T) -> CUresult,
    context: Arc<Context>,
}

// SAFETY: the driver's objects belong to a context, not a thread. Graphs are not thread-safe, but only the one
// command list that owns a graph uses it.
unsafe impl<T: Copy> Send for Owned<T> {}
// SAFETY: as above.
unsafe impl<T: Copy> Sync for Owned<T> {}

impl<T: Copy> Owned<T> {
    /// The object, for a call.
    pub fn raw(&self) -> T {
        self.raw
    }
}

impl<T: Copy> Drop for Owned<T> {
    fn drop(&mut self) {
        let _current = self.context.enter();
        // SAFETY: `Context::create` paired the object with its destructor. A failure leaves nothing to do.
        unsafe { (self.destroy)(self.raw) };
    }
}
