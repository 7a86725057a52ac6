//! A stand-in for NVIDIA's driver, which poses as any version on any GPU.
//!
//! It copies memory and records launches, but runs no kernel. It aborts on a handle that is not alive, or on a call
//! with no current context, and refuses PTX that the real driver of its version would.

#![allow(non_snake_case, clippy::too_many_arguments, clippy::not_unsafe_ptr_arg_deref, missing_docs)]

use cudarc::driver::sys::CUDA_KERNEL_NODE_PARAMS as Params;
use cudarc::driver::sys::CUdevice_attribute::{self, *};
use cudarc::driver::sys::CUresult::{self, *};
use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::{CStr, c_char};
use std::sync::{Mutex, MutexGuard};

/// What the driver poses as, and what it has seen.
#[derive(Default)]
pub struct State {
    /// As `cuDriverGetVersion` counts.
    pub version: i32,
    pub sm: i32,
    /// What the next wait gives.
    pub fault: Option<CUresult>,
    /// A word for each launch: `kernel`, or `graph` with a `-` for each plain edge and a `~` for each programmatic one.
    pub launches: Vec<String>,
    /// The kind of each live object, and its bytes or its edges.
    pub alive: BTreeMap<usize, (&'static str, Vec<u8>)>,
    next: usize,
}

static STATE: Mutex<Option<State>> = Mutex::new(None);

thread_local!(static CONTEXTS: Cell<u32> = const { Cell::new(0) });

/// Gives a test the state of the library that it has loaded, which is not that of the copy that it links.
#[unsafe(no_mangle)]
pub fn stand_in_state() -> MutexGuard<'static, Option<State>> {
    STATE.lock().unwrap()
}

type Handle = usize;

impl State {
    fn create(&mut self, kind: &'static str, out: *mut Handle) {
        self.next += 1;
        self.alive.insert(self.next, (kind, Vec::new()));
        set(out, self.next);
    }

    fn allocate(&mut self, kind: &'static str, out: *mut Handle, bytes: usize) {
        let memory = vec![0; bytes + 256];
        let start = memory.as_ptr().expose_provenance().next_multiple_of(256);
        self.alive.insert(start, (kind, memory));
        set(out, start);
    }

    fn get(&mut self, kind: &str, handle: Handle) -> &mut Vec<u8> {
        &mut self.alive.get_mut(&handle).filter(|object| object.0 == kind).unwrap_or_else(|| panic!("no such {kind}")).1
    }

    fn destroy(&mut self, kind: &str, handle: Handle) {
        self.get(kind, handle);
        self.alive.remove(&handle);
    }

    fn copy(&mut self, to: usize, from: usize, bytes: usize, stream: Handle) {
        self.get("stream", stream);
        // SAFETY: device memory is the host's, and the caller vouches for the ranges.
        unsafe { std::ptr::copy(from as *const u8, to as *mut u8, bytes) };
    }

    fn takes(&self, ptx: &str) -> bool {
        let after = |word| ptx.split_once(word).and_then(|(_, rest)| rest.split_whitespace().next()).unwrap_or("");
        let sm: i32 = after(".target sm_").trim_end_matches('a').parse().unwrap_or(i32::MAX);
        let version: i32 = after(".version ").replace('.', "").parse().unwrap_or(i32::MAX);
        // CUDA 12.x brought PTX 8.x.
        sm <= self.sm && version <= (self.version / 1000 - 4) * 10 + self.version % 1000 / 10
    }

    fn attribute(&self, attribute: CUdevice_attribute) -> i32 {
        match attribute {
            CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR => self.sm / 10,
            CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR => self.sm % 10,
            CU_DEVICE_ATTRIBUTE_COMPUTE_MODE | CU_DEVICE_ATTRIBUTE_INTEGRATED => 0,
            CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK => 64 << 10,
            _ => 1024,
        }
    }
}

fn set<T>(out: *mut T, value: T) {
    // SAFETY: the runtime passes room for each result.
    unsafe { out.write(value) };
}

/// Defines entry points, which succeed unless their body returns.
macro_rules! entries {
    ($needs_context:literal, $state:ident; $($name:ident($($parameter:tt: $type:ty),*) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        pub extern "system" fn $name($($parameter: $type),*) -> CUresult {
            assert!(!$needs_context || CONTEXTS.get() > 0, "{} has no context", stringify!($name));
            let mut guard = STATE.lock().unwrap();
            let $state = guard.as_mut().expect("the test has said what to pose as");
            let _ = &$state;
            $body;
            CUDA_SUCCESS
        }
    )*};
}

entries! { false, it;
    cuInit(_: u32) {}
    cuDriverGetVersion(out: *mut i32) { set(out, it.version) }
    cuDeviceGetCount(out: *mut i32) { set(out, 1) }
    cuDeviceGet(out: *mut i32, ordinal: i32) { set(out, ordinal) }
    cuDeviceGetName(out: *mut [u8; 9], _: i32, _: i32) { set(out, *b"Stand-in\0") }
    cuDeviceTotalMem_v2(out: *mut usize, _: i32) { set(out, 1 << 30) }
    cuDeviceGetAttribute(out: *mut i32, attribute: CUdevice_attribute, _: i32) { set(out, it.attribute(attribute)) }
    cuDevicePrimaryCtxRetain(out: *mut Handle, _: i32) { it.create("context", out) }
    cuDevicePrimaryCtxRelease_v2(_: i32) { it.alive.retain(|_, object| object.0 != "context") }
    cuCtxPushCurrent_v2(context: Handle) { it.get("context", context); CONTEXTS.set(CONTEXTS.get() + 1) }
    cuCtxPopCurrent_v2(_: Handle) { CONTEXTS.set(CONTEXTS.get() - 1) }
}

entries! { true, it;
    cuMemAlloc_v2(out: *mut Handle, bytes: usize) { it.allocate("memory", out, bytes) }
    cuMemFree_v2(memory: Handle) { it.destroy("memory", memory) }
    cuMemHostAlloc(out: *mut Handle, bytes: usize, _: u32) { it.allocate("pinned memory", out, bytes) }
    cuMemFreeHost(memory: Handle) { it.destroy("pinned memory", memory) }
    cuMemHostGetDevicePointer_v2(out: *mut usize, address: usize, _: u32) { set(out, address) }
    cuMemcpyHtoDAsync_v2(to: usize, from: usize, bytes: usize, stream: Handle) { it.copy(to, from, bytes, stream) }
    cuMemcpyDtoHAsync_v2(to: usize, from: usize, bytes: usize, stream: Handle) { it.copy(to, from, bytes, stream) }
    cuMemcpyDtoDAsync_v2(to: usize, from: usize, bytes: usize, stream: Handle) { it.copy(to, from, bytes, stream) }
    cuStreamCreate(out: *mut Handle, _: u32) { it.create("stream", out) }
    cuStreamDestroy_v2(stream: Handle) { it.destroy("stream", stream) }
    cuStreamSynchronize(stream: Handle) {
        it.get("stream", stream);
        if let Some(fault) = it.fault.take() {
            return fault;
        }
    }
    cuLibraryLoadData(out: *mut Handle, ptx: *const c_char, _: usize, _: usize, _: u32, _: usize, _: usize, _: u32) {
        // SAFETY: PTX ends in a zero byte.
        if !it.takes(&unsafe { CStr::from_ptr(ptx) }.to_string_lossy()) {
            return CUDA_ERROR_INVALID_PTX;
        }
        it.create("library", out);
    }
    cuLibraryUnload(library: Handle) { it.destroy("library", library) }
    cuLibraryGetModule(out: *mut Handle, library: Handle) { set(out, library) }
    cuModuleGetFunction(out: *mut Handle, library: Handle, _: usize) { set(out, library) }
    cuFuncGetAttribute(out: *mut i32, _: u32, _: Handle) { set(out, 1024) }
    cuFuncSetAttribute(kernel: Handle, _: u32, _: i32) { it.get("library", kernel) }
    cuLaunchKernel(kernel: Handle, _: u32, _: u32, _: u32, _: u32, _: u32, _: u32, _: u32, stream: Handle, _: usize, _: usize) {
        it.get("library", kernel);
        it.get("stream", stream);
        it.launches.push("kernel".into());
    }
    cuGraphCreate(out: *mut Handle, _: u32) { it.create("graph", out) }
    cuGraphDestroy(graph: Handle) { it.destroy("graph", graph) }
    cuGraphAddKernelNode_v2(out: *mut Handle, graph: Handle, _: usize, edges: usize, kernel: &Params) {
        it.get("library", kernel.func.addr());
        it.get("graph", graph).extend(std::iter::repeat_n(b'-', edges));
        set(out, graph);
    }
    cuGraphAddDependencies_v2(graph: Handle, _: usize, _: usize, edge: &[u8; 8], _: usize) {
        if it.version < 12_030 {
            return CUDA_ERROR_NOT_SUPPORTED;
        }
        it.get("graph", graph).push(if edge[..3] == [1, 0, 1] { b'~' } else { b'?' });
    }
    cuGraphInstantiateWithFlags(out: *mut Handle, graph: Handle, _: u64) {
        it.create("executable", out);
        let (edges, executable) = (it.get("graph", graph).clone(), it.next);
        *it.get("executable", executable) = edges;
    }
    cuGraphExecDestroy(executable: Handle) { it.destroy("executable", executable) }
    cuGraphExecKernelNodeSetParams_v2(executable: Handle, _: Handle, kernel: &Params) {
        it.get("executable", executable);
        it.get("library", kernel.func.addr());
    }
    cuGraphLaunch(executable: Handle, stream: Handle) {
        it.get("stream", stream);
        let edges = String::from_utf8_lossy(it.get("executable", executable)).into_owned();
        it.launches.push(format!("graph{edges}"));
    }
}
