//! The functions of `cl_intel_unified_shared_memory`.

use std::ffi::{CStr, c_void};

use ocl::ffi::{self, cl_command_queue, cl_context, cl_device_id, cl_event, cl_kernel};

use crate::handle::Raw;

/// The `clSetKernelExecInfo` flags that let a kernel reach host and device allocations through pointers in memory.
pub const INDIRECT_ACCESS: [u32; 2] = [0x4200, 0x4201];

type Pointer = *mut c_void;

/// The extension's entry points for one platform.
#[derive(Clone, Copy)]
pub struct Usm {
    pub allocate_host: unsafe extern "system" fn(cl_context, *const u64, usize, u32, *mut i32) -> Pointer,
    pub allocate_device:
        unsafe extern "system" fn(cl_context, cl_device_id, *const u64, usize, u32, *mut i32) -> Pointer,
    pub free: unsafe extern "system" fn(cl_context, Pointer) -> i32,
    pub set_argument: unsafe extern "system" fn(cl_kernel, u32, *const c_void) -> i32,
    pub copy: unsafe extern "system" fn(
        cl_command_queue,
        u32,
        Pointer,
        Pointer,
        usize,
        u32,
        *const cl_event,
        *mut cl_event,
    ) -> i32,
    pub fill: unsafe extern "system" fn(
        cl_command_queue,
        Pointer,
        *const c_void,
        usize,
        usize,
        u32,
        *const cl_event,
        *mut cl_event,
    ) -> i32,
}

impl Usm {
    /// The entry points, if the platform has them all.
    pub fn load(platform: Raw) -> Option<Self> {
        // SAFETY: each field has the signature that the extension gives its function.
        unsafe {
            Some(Self {
                allocate_host: function(platform, c"clHostMemAllocINTEL")?,
                allocate_device: function(platform, c"clDeviceMemAllocINTEL")?,
                free: function(platform, c"clMemFreeINTEL")?,
                set_argument: function(platform, c"clSetKernelArgMemPointerINTEL")?,
                copy: function(platform, c"clEnqueueMemcpyINTEL")?,
                fill: function(platform, c"clEnqueueMemFillINTEL")?,
            })
        }
    }
}

/// # Safety
/// `F` must be the function's pointer type.
unsafe fn function<F>(platform: Raw, name: &CStr) -> Option<F> {
    // SAFETY: the loader gave the platform.
    let address = unsafe { ffi::clGetExtensionFunctionAddressForPlatform(platform.0, name.as_ptr()) };
    // SAFETY: the caller vouches for the type.
    (!address.is_null()).then(|| unsafe { std::mem::transmute_copy(&address) })
}
