//! Lets `System.loadLibrary("tornado-cublas")` and its like succeed, by which programs for TornadoVM ask whether they can
//! use library tasks.
//!
//! JNI takes a library `L` as linked into the process if `JNI_OnLoad_L` is among the global symbols.

use jni::sys::{JNI_VERSION_1_8, JavaVM, jint};
use std::ffi::c_void;

macro_rules! aliases {
    ($($name:literal),*) => {$(
        const _: () = {
            #[unsafe(export_name = concat!("JNI_OnLoad_tornado-", $name))]
            extern "system" fn on_load(_vm: *mut JavaVM, _reserved: *mut c_void) -> jint {
                JNI_VERSION_1_8
            }
        };
    )*};
}

aliases!("cublas", "cudnn", "cufft", "cusparse", "cutlass");

/// Makes this library's symbols global. It exports nothing but JNI's entry points.
pub fn publish() {
    // SAFETY: the struct may be all zeros. The address is ours, and the library is already loaded, so no code runs.
    unsafe {
        let mut own: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(publish as *const c_void, &mut own) != 0 {
            libc::dlopen(own.dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_GLOBAL);
        }
    }
}
