//! The driver's functions, from the library that was probed.
//!
//! `cudarc` has them too, but takes them from `libcuda.so`, which may be a toolkit's stub, and panics if one is missing.

use std::ffi::{c_char, c_int, c_uchar, c_uint, c_ulonglong, c_void};
use std::sync::{LazyLock, OnceLock};

use cudarc::driver::sys::*;
use libloading::Library;

pub const NAME: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

/// The driver, which stays loaded, or why it cannot be opened.
pub static LIBRARY: LazyLock<Result<Library, String>> =
    // SAFETY: the driver's initialisers ask nothing of the caller.
    LazyLock::new(|| unsafe { Library::new(NAME) }.map_err(|error| error.to_string()));

/// `CUgraphEdgeData`, which came with CUDA 12.3.
#[repr(C)]
pub struct Edge([u8; 8]);

impl Edge {
    /// From the port `CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC`, with the type `CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC`.
    pub const PROGRAMMATIC: Edge = Edge([1, 0, 1, 0, 0, 0, 0, 0]);
}

/// Declares functions that mean what NVIDIA documents, and are not supported if the driver is too old to have them.
macro_rules! functions {
    ($($name:ident($($parameter:ident: $type:ty),*);)*) => {$(
        #[allow(non_snake_case, clippy::too_many_arguments)]
        pub unsafe fn $name($($parameter: $type),*) -> CUresult {
            type Function = unsafe extern "system" fn($($type),*) -> CUresult;
            static FUNCTION: OnceLock<Option<Function>> = OnceLock::new();
            // SAFETY: the type is the function's, and the library stays loaded.
            let find = || Some(*unsafe { LIBRARY.as_ref().ok()?.get(stringify!($name).as_bytes()) }.ok()?);
            // SAFETY: the caller keeps to the function's contract.
            FUNCTION.get_or_init(find).map_or(CUresult::CUDA_ERROR_NOT_SUPPORTED, |call| unsafe { call($($parameter),*) })
        }
    )*};
}

functions! {
    cuCtxPopCurrent_v2(pctx: *mut CUcontext);
    cuCtxPushCurrent_v2(ctx: CUcontext);
    cuDeviceGet(device: *mut CUdevice, ordinal: c_int);
    cuDeviceGetAttribute(pi: *mut c_int, attrib: CUdevice_attribute, dev: CUdevice);
    cuDeviceGetCount(count: *mut c_int);
    cuDeviceGetName(name: *mut c_char, len: c_int, dev: CUdevice);
    cuDevicePrimaryCtxRelease_v2(dev: CUdevice);
    cuDevicePrimaryCtxRetain(pctx: *mut CUcontext, dev: CUdevice);
    cuDeviceTotalMem_v2(bytes: *mut usize, dev: CUdevice);
    cuDriverGetVersion(driverversion: *mut c_int);
    cuEventCreate(phevent: *mut CUevent, flags: c_uint);
    cuEventDestroy_v2(hevent: CUevent);
    cuEventElapsedTime(pmilliseconds: *mut f32, hstart: CUevent, hend: CUevent);
    cuEventRecord(hevent: CUevent, hstream: CUstream);
    cuFuncGetAttribute(pi: *mut c_int, attrib: CUfunction_attribute, hfunc: CUfunction);
    cuFuncSetAttribute(hfunc: CUfunction, attrib: CUfunction_attribute, value: c_int);
    cuGetErrorName(error: CUresult, pstr: *mut *const c_char);
    cuGetErrorString(error: CUresult, pstr: *mut *const c_char);
    cuGraphAddKernelNode_v2(
        phgraphnode: *mut CUgraphNode,
        hgraph: CUgraph,
        dependencies: *const CUgraphNode,
        numdependencies: usize,
        nodeparams: *const CUDA_KERNEL_NODE_PARAMS
    );
    cuGraphCreate(phgraph: *mut CUgraph, flags: c_uint);
    cuGraphDestroy(hgraph: CUgraph);
    cuGraphExecDestroy(hgraphexec: CUgraphExec);
    cuGraphExecKernelNodeSetParams_v2(
        hgraphexec: CUgraphExec,
        hnode: CUgraphNode,
        nodeparams: *const CUDA_KERNEL_NODE_PARAMS
    );
    cuGraphInstantiateWithFlags(phgraphexec: *mut CUgraphExec, hgraph: CUgraph, flags: c_ulonglong);
    cuGraphLaunch(hgraphexec: CUgraphExec, hstream: CUstream);
    cuInit(flags: c_uint);
    cuLaunchKernel(
        f: CUfunction,
        griddimx: c_uint,
        griddimy: c_uint,
        griddimz: c_uint,
        blockdimx: c_uint,
        blockdimy: c_uint,
        blockdimz: c_uint,
        sharedmembytes: c_uint,
        hstream: CUstream,
        kernelparams: *mut *mut c_void,
        extra: *mut *mut c_void
    );
    cuLinkCreate_v2(numoptions: c_uint, options: *mut CUjit_option, values: *mut *mut c_void, state: *mut CUlinkState);
    cuLinkDestroy(state: CUlinkState);
    cuLibraryGetModule(pmod: *mut CUmodule, library: CUlibrary);
    cuLibraryLoadData(
        library: *mut CUlibrary,
        code: *const c_void,
        jitoptions: *mut CUjit_option,
        jitoptionsvalues: *mut *mut c_void,
        numjitoptions: c_uint,
        libraryoptions: *mut CUlibraryOption,
        libraryoptionvalues: *mut *mut c_void,
        numlibraryoptions: c_uint
    );
    cuLibraryUnload(library: CUlibrary);
    cuMemAlloc_v2(dptr: *mut CUdeviceptr, bytesize: usize);
    cuMemFreeHost(p: *mut c_void);
    cuMemFree_v2(dptr: CUdeviceptr);
    cuMemGetInfo_v2(free: *mut usize, total: *mut usize);
    cuMemHostAlloc(pp: *mut *mut c_void, bytesize: usize, flags: c_uint);
    cuMemHostGetDevicePointer_v2(pdptr: *mut CUdeviceptr, p: *mut c_void, flags: c_uint);
    cuMemHostRegister_v2(p: *mut c_void, bytesize: usize, flags: c_uint);
    cuMemHostUnregister(p: *mut c_void);
    cuMemcpyDtoDAsync_v2(dstdevice: CUdeviceptr, srcdevice: CUdeviceptr, bytecount: usize, hstream: CUstream);
    cuMemcpyDtoHAsync_v2(dsthost: *mut c_void, srcdevice: CUdeviceptr, bytecount: usize, hstream: CUstream);
    cuMemcpyHtoDAsync_v2(dstdevice: CUdeviceptr, srchost: *const c_void, bytecount: usize, hstream: CUstream);
    cuMemsetD8Async(dstdevice: CUdeviceptr, uc: c_uchar, n: usize, hstream: CUstream);
    cuModuleGetFunction(hfunc: *mut CUfunction, hmod: CUmodule, name: *const c_char);
    cuStreamCreate(phstream: *mut CUstream, flags: c_uint);
    cuStreamDestroy_v2(hstream: CUstream);
    cuStreamSynchronize(hstream: CUstream);
    cuStreamWaitEvent(hstream: CUstream, hevent: CUevent, flags: c_uint);
    cuGraphAddDependencies_v2(
        graph: CUgraph,
        from: *const CUgraphNode,
        to: *const CUgraphNode,
        edges: *const Edge,
        count: usize
    );
}
