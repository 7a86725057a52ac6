//! Opens the OpenCL loader at run time, so that this library loads on a machine without one.
//!
//! `ocl` declares the API as ordinary imports, and has no way to load it later. So this file defines each import that we
//! use, as a function that calls the loader's.

use std::ffi::{c_char, c_void};
use std::sync::OnceLock;

use libloading::Library;
use ocl::ffi::{self, *};

const LOADER: &str = cfg_select! {
    target_os = "macos" => "/System/Library/Frameworks/OpenCL.framework/OpenCL",
    windows => "OpenCL.dll",
    _ => "libOpenCL.so.1",
};

type ContextCallback = Option<extern "C" fn(*const c_char, *const c_void, usize, *mut c_void)>;
type BuildCallback = Option<extern "C" fn(cl_program, *mut c_void)>;

/// Code for Windows may call an import through a pointer of this name.
macro_rules! import_pointer {
    ($name:ident: $type:ty) => {
        #[cfg(windows)]
        #[unsafe(export_name = concat!("__imp_", stringify!($name)))]
        static POINTER: $type = $name;
    };
}

/// Defines a table of the loader's functions, and for each a function of its name that calls it.
macro_rules! forward {
    ($table:ident in $found:ident: $($name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)*) => {
        #[allow(non_snake_case, reason = "the fields are named after the functions")]
        struct $table {
            $($name: unsafe extern "system" fn($($type),*) $(-> $result)?,)*
        }

        static $found: OnceLock<$table> = OnceLock::new();

        impl $table {
            fn find(library: &Library) -> Result<(), libloading::Error> {
                // SAFETY: each field has the type that `ocl` declares for its function, and the library is never closed.
                let table = unsafe { Self { $($name: *library.get(stringify!($name).as_bytes())?,)* } };
                $found.get_or_init(|| table);
                Ok(())
            }
        }

        // Exported, they would take the calls of other libraries in the process, and of other copies of this one.
        #[cfg(target_os = "linux")]
        std::arch::global_asm!($(concat!(".hidden ", stringify!($name))),*);

        $(const _: () = {
            #[unsafe(no_mangle)]
            unsafe extern "system" fn $name($($argument: $type),*) $(-> $result)? {
                // SAFETY: the caller keeps the function's own contract.
                unsafe { ($found.get().expect("the loader has this function").$name)($($argument),*) }
            }
            import_pointer!($name: unsafe extern "system" fn($($type),*) $(-> $result)?);
            // This only compiles if the signature is the one that `ocl` declares.
            _ = [$name, ffi::$name];
        };)*
    };
}

forward! { Version12 in VERSION_1_2:
    clBuildProgram(a: cl_program, b: cl_uint, c: *const cl_device_id, d: *const c_char, e: BuildCallback,
        f: *mut c_void) -> cl_int;
    clCreateBuffer(a: cl_context, b: cl_mem_flags, c: usize, d: *mut c_void, e: *mut cl_int) -> cl_mem;
    clCreateCommandQueue(a: cl_context, b: cl_device_id, c: cl_command_queue_properties, d: *mut cl_int)
        -> cl_command_queue;
    clCreateContext(a: *const cl_context_properties, b: cl_uint, c: *const cl_device_id, d: ContextCallback,
        e: *mut c_void, f: *mut cl_int) -> cl_context;
    clCreateKernel(a: cl_program, b: *const c_char, c: *mut cl_int) -> cl_kernel;
    clCreateProgramWithBinary(a: cl_context, b: cl_uint, c: *const cl_device_id, d: *const usize,
        e: *const *const c_uchar, f: *mut cl_int, g: *mut cl_int) -> cl_program;
    clCreateProgramWithSource(a: cl_context, b: cl_uint, c: *const *const c_char, d: *const usize, e: *mut cl_int)
        -> cl_program;
    clEnqueueBarrierWithWaitList(a: cl_command_queue, b: cl_uint, c: *const cl_event, d: *mut cl_event) -> cl_int;
    clEnqueueCopyBuffer(a: cl_command_queue, b: cl_mem, c: cl_mem, d: usize, e: usize, f: usize, g: cl_uint,
        h: *const cl_event, i: *mut cl_event) -> cl_int;
    clEnqueueFillBuffer(a: cl_command_queue, b: cl_mem, c: *const c_void, d: usize, e: usize, f: usize, g: cl_uint,
        h: *const cl_event, i: *mut cl_event) -> cl_int;
    clEnqueueMapBuffer(a: cl_command_queue, b: cl_mem, c: cl_bool, d: cl_map_flags, e: usize, f: usize, g: cl_uint,
        h: *const cl_event, i: *mut cl_event, j: *mut cl_int) -> *mut c_void;
    clEnqueueMarkerWithWaitList(a: cl_command_queue, b: cl_uint, c: *const cl_event, d: *mut cl_event) -> cl_int;
    clEnqueueMigrateMemObjects(a: cl_command_queue, b: cl_uint, c: *const cl_mem, d: cl_mem_migration_flags, e: cl_uint,
        f: *const cl_event, g: *mut cl_event) -> cl_int;
    clEnqueueNDRangeKernel(a: cl_command_queue, b: cl_kernel, c: cl_uint, d: *const usize, e: *const usize,
        f: *const usize, g: cl_uint, h: *const cl_event, i: *mut cl_event) -> cl_int;
    clEnqueueReadBuffer(a: cl_command_queue, b: cl_mem, c: cl_bool, d: usize, e: usize, f: *mut c_void, g: cl_uint,
        h: *const cl_event, i: *mut cl_event) -> cl_int;
    clEnqueueUnmapMemObject(a: cl_command_queue, b: cl_mem, c: *mut c_void, d: cl_uint, e: *const cl_event,
        f: *mut cl_event) -> cl_int;
    clEnqueueWriteBuffer(a: cl_command_queue, b: cl_mem, c: cl_bool, d: usize, e: usize, f: *const c_void, g: cl_uint,
        h: *const cl_event, i: *mut cl_event) -> cl_int;
    clFinish(a: cl_command_queue) -> cl_int;
    clFlush(a: cl_command_queue) -> cl_int;
    clGetDeviceIDs(a: cl_platform_id, b: cl_device_type, c: cl_uint, d: *mut cl_device_id, e: *mut cl_uint) -> cl_int;
    clGetDeviceInfo(a: cl_device_id, b: cl_device_info, c: usize, d: *mut c_void, e: *mut usize) -> cl_int;
    clGetEventInfo(a: cl_event, b: cl_event_info, c: usize, d: *mut c_void, e: *mut usize) -> cl_int;
    clGetEventProfilingInfo(a: cl_event, b: cl_profiling_info, c: usize, d: *mut c_void, e: *mut usize) -> cl_int;
    clGetExtensionFunctionAddressForPlatform(a: cl_platform_id, b: *const c_char) -> *mut c_void;
    clGetKernelWorkGroupInfo(a: cl_kernel, b: cl_device_id, c: cl_kernel_work_group_info, d: usize, e: *mut c_void,
        f: *mut usize) -> cl_int;
    clGetPlatformIDs(a: cl_uint, b: *mut cl_platform_id, c: *mut cl_uint) -> cl_int;
    clGetPlatformInfo(a: cl_platform_id, b: cl_platform_info, c: usize, d: *mut c_void, e: *mut usize) -> cl_int;
    clGetProgramBuildInfo(a: cl_program, b: cl_device_id, c: cl_program_build_info, d: usize, e: *mut c_void,
        f: *mut usize) -> cl_int;
    clGetProgramInfo(a: cl_program, b: cl_program_info, c: usize, d: *mut c_void, e: *mut usize) -> cl_int;
    clReleaseCommandQueue(a: cl_command_queue) -> cl_int;
    clReleaseContext(a: cl_context) -> cl_int;
    clReleaseEvent(a: cl_event) -> cl_int;
    clReleaseKernel(a: cl_kernel) -> cl_int;
    clReleaseMemObject(a: cl_mem) -> cl_int;
    clReleaseProgram(a: cl_program) -> cl_int;
    clSetKernelArg(a: cl_kernel, b: cl_uint, c: usize, d: *const c_void) -> cl_int;
    clWaitForEvents(a: cl_uint, b: *const cl_event) -> cl_int;
}

forward! { Version21 in VERSION_2_1:
    clCreateProgramWithIL(a: cl_context, b: *const c_void, c: usize, d: *mut cl_int) -> cl_program;
    clEnqueueSVMMemcpy(a: cl_command_queue, b: cl_bool, c: *mut c_void, d: *const c_void, e: usize, f: cl_uint,
        g: *const cl_event, h: *mut cl_event) -> cl_int;
    clEnqueueSVMMemFill(a: cl_command_queue, b: *mut c_void, c: *const c_void, d: usize, e: usize, f: cl_uint,
        g: *const cl_event, h: *mut cl_event) -> cl_int;
    clSetKernelArgSVMPointer(a: cl_kernel, b: cl_uint, c: *const c_void) -> cl_int;
    clSetKernelExecInfo(a: cl_kernel, b: cl_kernel_exec_info, c: usize, d: *const c_void) -> cl_int;
    clSVMAlloc(a: cl_context, b: cl_svm_mem_flags, c: usize, d: cl_uint) -> *mut c_void;
    clSVMFree(a: cl_context, b: *mut c_void);
}

/// Defines functions that `ocl` mentions in code which is never called. The linkers of Windows and macOS want them all the same.
macro_rules! uncalled {
    ($($name:ident)*) => {
        $(#[cfg(any(windows, target_os = "macos"))]
        const _: () = {
            #[unsafe(no_mangle)]
            extern "system" fn $name() {
                unreachable!(concat!(stringify!($name), " is not forwarded"));
            }
            import_pointer!($name: extern "system" fn());
        };)*
    };
}

uncalled! {
    clCreateSampler clGetCommandQueueInfo clGetContextInfo clGetImageInfo clGetKernelArgInfo clGetKernelInfo
    clGetMemObjectInfo clGetSamplerInfo clReleaseDevice clReleaseSampler clRetainCommandQueue clRetainContext
    clRetainDevice clRetainEvent clRetainKernel clRetainMemObject clRetainProgram clRetainSampler clSetEventCallback
    clSetUserEventStatus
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
    Version12::find(library).map_err(|error| error.to_string())?;
    Ok(Loader { has_version_2_1: Version21::find(library).is_ok() })
}
