//! Builds kernels, and describes their launches to the driver.

use std::ffi::c_void;
use std::fmt;
use std::ptr::null_mut;
use std::sync::Arc;

use cudarc::driver::sys::CUfunction_attribute::{self, *};
use cudarc::driver::sys::{CUDA_KERNEL_NODE_PARAMS, CUfunction};
use smallvec::SmallVec;
use updraft_runtime::device::{Code, Convention, ErrorKind, Kernel, KernelProperties, KernelSource, Launch, Result};

use crate::context::Context;
use crate::driver;
use crate::module::Module;
use crate::nvrtc;

/// The instruction, which stands on a line of its own. Users' text never does.
const AWAIT_PREDECESSOR: &str = "\n\tgriddepcontrol.wait;\n";
const RELEASE_SUCCESSOR: &str = "\tgriddepcontrol.launch_dependents;\n";
/// What stands before the number of blocks that make one of the compiler's groups, if those are clusters.
const CLUSTER: &str = "\n.reqnctapercluster ";

/// A loaded module and its one kernel.
pub struct CudaKernel {
    function: CUfunction,
    _module: Module,
    entry: String,
    dynamic_shared_bytes: u32,
    /// The thread blocks that each group is launched as.
    blocks: u32,
    /// Whether it waits for the kernel before it by itself, and so may be started early.
    pub awaits_predecessor: bool,
    properties: KernelProperties,
}

// SAFETY: launches do not change a function, and the module keeps it alive.
unsafe impl Send for CudaKernel {}
// SAFETY: as above.
unsafe impl Sync for CudaKernel {}

impl CudaKernel {
    /// Compiles PTX or CUDA C++.
    pub fn build(context: &Arc<Context>, source: &KernelSource<'_>) -> Result<Self> {
        match source.code {
            Code::Ptx(ptx) if !context.launches_early && source.convention == Convention::Direct => {
                Self::from_ptx(context, source, &ptx.replace(RELEASE_SUCCESSOR, "").replace(AWAIT_PREDECESSOR, "\n"))
            }
            Code::Ptx(ptx) => Self::from_ptx(context, source, ptx),
            Code::CudaC(text) => Self::from_ptx(context, source, &nvrtc::compile(context, source, text)?),
            _ => Err(context.health.wrong_language(source)),
        }
    }

    fn from_ptx(context: &Arc<Context>, source: &KernelSource<'_>, ptx: &str) -> Result<Self> {
        // The driver reads as many arguments as the kernel has, whether or not they are there.
        if let Convention::Declared(given) = &source.convention
            && let Some(declared) = parameter_count(ptx, source.entry).filter(|&declared| declared > given.len())
        {
            let cause = format!("it has {declared} parameters, but the task passes {}", given.len());
            return Err(context.health.error(ErrorKind::Build, cause).of_build(source, ""));
        }
        let _current = context.enter()?;
        let module = Module::load(context, source, ptx)?;
        let (name, mut function) = (context.health.c_string("the kernel's name", source.entry)?, null_mut());
        // SAFETY: the module is loaded in the current context.
        let status = unsafe { driver::cuModuleGetFunction(&mut function, module.raw, name.as_ptr()) };
        context.check("cuModuleGetFunction", status).map_err(|error| error.of_build(source, ""))?;

        // A kernel has to ask before it may use more than 48 KiB.
        if source.dynamic_shared_bytes > 0 {
            let bytes = source.dynamic_shared_bytes as i32;
            // SAFETY: the function is loaded.
            let status =
                unsafe { driver::cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, bytes) };
            context.check("cuFuncSetAttribute", status).map_err(|error| error.of_build(source, ""))?;
        }
        let get = |attribute: CUfunction_attribute| {
            let mut value = 0;
            // SAFETY: the function is loaded.
            let status = unsafe { driver::cuFuncGetAttribute(&mut value, attribute, function) };
            context.check("cuFuncGetAttribute", status).map(|()| value as u32)
        };
        let cluster = ptx.split_once(CLUSTER).filter(|_| source.convention == Convention::Direct);
        let blocks = cluster.and_then(|(_, rest)| rest.split(',').next()?.parse().ok()).unwrap_or(1);
        let properties = KernelProperties {
            max_group_size: blocks * get(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            registers: Some(get(CU_FUNC_ATTRIBUTE_NUM_REGS)?),
            private_bytes: get(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)?.into(),
        };
        let entry = source.entry.to_owned();
        let awaits_predecessor = source.convention == Convention::Direct && ptx.contains(AWAIT_PREDECESSOR);
        Ok(Self {
            function,
            _module: module,
            entry,
            blocks,
            awaits_predecessor,
            dynamic_shared_bytes: source.dynamic_shared_bytes,
            properties,
        })
    }

    /// Calls `pass` with the driver's description of `launch`, whose pointers last as long as that call.
    pub fn describe(launch: &Launch, pass: impl FnOnce(&CUDA_KERNEL_NODE_PARAMS) -> Result<()>) -> Result<()> {
        let kernel = launch.kernel.downcast::<Self>();
        // A parameter narrower than its slot reads the low bytes, which come first.
        let mut values: SmallVec<[u64; 32]> = launch.slots.iter().map(|slot| slot.bits()).collect();
        let mut pointers: SmallVec<[*mut c_void; 32]> =
            values.iter_mut().map(|value| (&raw mut *value).cast()).collect();
        let (groups, threads) = (launch.grid.groups, launch.grid.group_size);
        pass(&CUDA_KERNEL_NODE_PARAMS {
            func: kernel.function,
            gridDimX: groups[0] * kernel.blocks,
            gridDimY: groups[1],
            gridDimZ: groups[2],
            blockDimX: threads[0] / kernel.blocks,
            blockDimY: threads[1],
            blockDimZ: threads[2],
            sharedMemBytes: kernel.dynamic_shared_bytes,
            kernelParams: pointers.as_mut_ptr(),
            extra: null_mut(),
            kern: null_mut(),
            ctx: null_mut(),
        })
        .map_err(|error| error.of_launch(&kernel.entry, launch))
    }
}

/// The number of parameters of the kernel called `entry`, if it has a list of them.
fn parameter_count(ptx: &str, entry: &str) -> Option<usize> {
    let code: Vec<_> = ptx.lines().map(|line| line.split_once("//").map_or(line, |(code, _)| code)).collect();
    code.join("\n").split(".entry").skip(1).find_map(|declaration| {
        let (name, rest) = declaration.split_once('(')?;
        (name.trim() == entry).then_some(rest.split_once(')')?.0.matches(".param").count())
    })
}

impl Kernel for CudaKernel {
    fn properties(&self) -> KernelProperties {
        self.properties
    }

    fn native_binary(&self) -> Result<Option<Vec<u8>>> {
        Ok(None)
    }
}

impl fmt::Debug for CudaKernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CUDA kernel {}", self.entry)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parameters_are_counted_for_the_named_kernel_only() {
        let ptx =
            ".entry adder(.param .u64 a) {}\n.visible .entry add (\n.param .u64 a, // .param (old)\n.param .u32 n) {}";
        assert_eq!(parameter_count(ptx, "add"), Some(2));
        assert_eq!(parameter_count(ptx, "adder"), Some(1));
        assert_eq!(parameter_count(ptx, "subtract"), None);
    }
}
