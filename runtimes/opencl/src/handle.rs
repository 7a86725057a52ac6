//! OpenCL's objects, status codes and queries.

use std::ffi::c_void;
use std::ptr;

use bytemuck::Pod;
use num_traits::FromPrimitive;
use ocl::enums::Status;
use ocl::ffi;

/// An OpenCL object that someone else keeps alive.
#[derive(Clone, Copy, Debug)]
pub struct Raw(pub *mut c_void);

// SAFETY: OpenCL's calls are thread-safe, but for setting a kernel's arguments, which `kernel.rs` does under a lock.
unsafe impl Send for Raw {}
// SAFETY: as above.
unsafe impl Sync for Raw {}

/// The `clRelease` function of some kind of object.
pub type Release = unsafe extern "system" fn(*mut c_void) -> i32;

/// A reference to an OpenCL object, released on drop.
#[derive(Debug)]
pub struct Handle {
    raw: Raw,
    release: Release,
}

impl Handle {
    /// Takes over a reference.
    ///
    /// # Safety
    /// `raw` must be an object of the kind that `release` takes.
    pub unsafe fn new(raw: *mut c_void, release: Release) -> Self {
        Self { raw: Raw(raw), release }
    }

    /// The object, for a call.
    pub fn raw(&self) -> *mut c_void {
        self.raw.0
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: we hold one reference. A failure leaves nothing to do.
        unsafe { (self.release)(self.raw.0) };
    }
}

/// A status code as the specification names it.
pub fn status_name(status: i32) -> String {
    Status::from_i32(status).map_or_else(|| format!("status {status}"), |known| format!("{known:?}"))
}

/// The last three parameters of every `clGet...Info` function: room, value and size.
pub trait Query: Fn(usize, *mut c_void, *mut usize) -> i32 + Sized {
    /// A value of fixed size, unless the driver does not know it.
    fn value<T: Pod>(self) -> Option<T> {
        let mut value = T::zeroed();
        (self(size_of::<T>(), (&raw mut value).cast(), ptr::null_mut()) == ffi::CL_SUCCESS).then_some(value)
    }

    /// An array, which is empty if the driver does not know it.
    fn array<T: Pod>(self) -> Vec<T> {
        let mut bytes = 0;
        if self(0, ptr::null_mut(), &mut bytes) != ffi::CL_SUCCESS {
            return Vec::new();
        }
        let mut values = vec![T::zeroed(); bytes.div_ceil(size_of::<T>())];
        if self(bytes, values.as_mut_ptr().cast(), ptr::null_mut()) == ffi::CL_SUCCESS { values } else { Vec::new() }
    }

    /// Text, which is empty if the driver does not know it.
    fn text(self) -> String {
        text(&self.array())
    }
}

/// A driver's text, without its terminator and padding.
pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end_matches('\0').trim().to_owned()
}

impl<F: Fn(usize, *mut c_void, *mut usize) -> i32> Query for F {}
