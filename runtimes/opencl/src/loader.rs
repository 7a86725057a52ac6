//! Opens the OpenCL loader at run time, so that this library loads on a machine without one.
//!
//! `ocl` declares the API as ordinary imports. Each one that we call is defined here as a hidden jump through a slot,
//! which [`load`] fills: delay loading, by hand.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use libloading::Library;

const LOADER: &str = cfg_select! {
    target_os = "macos" => "/System/Library/Frameworks/OpenCL.framework/OpenCL",
    windows => "OpenCL.dll",
    _ => "libOpenCL.so.1",
};

/// Starts the definition of a function that the whole library sees and nothing outside it does.
macro_rules! define {
    ($name:expr) => {
        cfg_select! {
            target_os = "macos" => { concat!(".globl _", $name, "\n.private_extern _", $name, "\n_", $name, ":") }
            windows => { concat!(".globl ", $name, "\n", $name, ":") }
            _ => { concat!(".globl ", $name, "\n.hidden ", $name, "\n.type ", $name, ", %function\n", $name, ":") }
        }
    };
}

/// Jumps to the address in `{slot}`, leaving the arguments as they are.
macro_rules! jump {
    () => {
        cfg_select! {
            windows => { "jmp qword ptr [rip + {slot}]" }
            target_arch = "x86_64" => { "mov r11, qword ptr [rip + {slot}@GOTPCREL]\njmp qword ptr [r11]" }
            target_os = "macos" => { "adrp x16, {slot}@GOTPAGE\nldr x16, [x16, {slot}@GOTPAGEOFF]\nldr x16, [x16]\nbr x16" }
            _ => { "adrp x16, :got:{slot}\nldr x16, [x16, :got_lo12:{slot}]\nldr x16, [x16]\nbr x16" }
        }
    };
}

macro_rules! delay_load {
    ($(#[$attribute:meta])* $table:ident: $($name:ident)*) => {
        $(
            #[allow(non_upper_case_globals, reason = "named after the function")]
            static $name: AtomicUsize = AtomicUsize::new(0);
            // Code for Windows may call an import through this pointer instead.
            #[cfg(windows)]
            std::arch::global_asm!(
                ".data",
                ".p2align 3",
                define!(concat!("__imp_", stringify!($name))),
                concat!(".quad ", stringify!($name)),
            );
            std::arch::global_asm!(".text", ".p2align 4", define!(stringify!($name)), jump!(), slot = sym $name);
        )*
        $(#[$attribute])*
        static $table: &[(&str, &AtomicUsize)] = &[$((stringify!($name), &$name)),*];
    };
}

delay_load! { VERSION_1_2:
    clBuildProgram clCreateBuffer clCreateCommandQueue clCreateContext clCreateKernel clCreateProgramWithBinary
    clCreateProgramWithSource clEnqueueBarrierWithWaitList clEnqueueCopyBuffer clEnqueueFillBuffer clEnqueueMapBuffer
    clEnqueueMarkerWithWaitList clEnqueueMigrateMemObjects clEnqueueNDRangeKernel clEnqueueReadBuffer
    clEnqueueUnmapMemObject clEnqueueWriteBuffer clFinish clFlush clGetDeviceIDs clGetDeviceInfo
    clGetEventInfo clGetEventProfilingInfo clGetExtensionFunctionAddressForPlatform clGetKernelWorkGroupInfo
    clGetPlatformIDs clGetPlatformInfo clGetProgramBuildInfo clGetProgramInfo clReleaseCommandQueue clReleaseContext
    clReleaseEvent clReleaseKernel clReleaseMemObject clReleaseProgram clSetKernelArg clWaitForEvents
}

delay_load! { VERSION_2_1:
    clCreateProgramWithIL clEnqueueSVMMemcpy clEnqueueSVMMemFill clSetKernelArgSVMPointer clSetKernelExecInfo
    clSVMAlloc clSVMFree
}

// `ocl` mentions these in code that is never called. The linkers of Windows and macOS want them all the same.
#[cfg(any(windows, target_os = "macos"))]
delay_load! { #[expect(dead_code, reason = "their slots stay empty")] UNCALLED:
    clCreateSampler clGetCommandQueueInfo clGetContextInfo clGetImageInfo clGetKernelArgInfo clGetKernelInfo
    clGetMemObjectInfo clGetSamplerInfo clReleaseDevice clReleaseSampler clRetainCommandQueue clRetainContext
    clRetainDevice clRetainEvent clRetainKernel clRetainMemObject clRetainProgram clRetainSampler clSetEventCallback
    clSetUserEventStatus clWaitForEvents
}

/// What the loader offers.
#[derive(Clone, Copy)]
pub struct Loader {
    /// Whether it has SPIR-V and shared virtual memory. If not, those functions must not be called.
    pub has_version_2_1: bool,
}

/// Opens the loader, once. No OpenCL function may be called unless this has succeeded.
pub fn load() -> Result<Loader, &'static str> {
    static LOADED: OnceLock<Result<Loader, String>> = OnceLock::new();
    LOADED.get_or_init(open).as_ref().copied().map_err(String::as_str)
}

fn open() -> Result<Loader, String> {
    // SAFETY: the system's OpenCL loader has no initialiser that asks anything of its caller.
    let library = unsafe { Library::new(LOADER) }.map_err(|error| error.to_string())?;
    // Drivers leave threads behind, so the library is never closed.
    let library = Box::leak(Box::new(library));
    let fill = |&(name, slot): &(&str, &AtomicUsize)| {
        // SAFETY: the symbol is only read as an address here; `ocl` declares its real type.
        let address = unsafe { library.get::<usize>(name.as_bytes()) }.map_err(|error| error.to_string())?;
        slot.store(*address, Ordering::Release);
        Ok::<(), String>(())
    };
    VERSION_1_2.iter().try_for_each(fill)?;
    Ok(Loader { has_version_2_1: VERSION_2_1.iter().try_for_each(fill).is_ok() })
}
