//! Builds kernels, and passes them their arguments.

use std::ffi::{CString, c_void};
use std::fmt;
use std::ptr::{null, null_mut};
use std::sync::{Arc, Mutex, PoisonError};

use ocl::ffi::{self, cl_command_queue, cl_event, cl_kernel};
use smallvec::SmallVec;
use updraft_runtime::device::{
    Argument, Backend, Code, Convention, DeviceClass, DevicePointer, Kernel, KernelProperties, KernelSource, Launch,
    Result, Slot,
};

use crate::context::Context;
use crate::handle::{Handle, Query};
use crate::memory::{Model, base};
use crate::{stacks, usm};

/// A built program and its one kernel.
pub struct OpenClKernel {
    /// Arguments are state of the kernel object, so a launch holds this from setting them until it is enqueued.
    kernel: Mutex<Handle>,
    program: Handle,
    context: Arc<Context>,
    entry: String,
    convention: Convention,
    properties: KernelProperties,
    local_bytes: u64,
}

impl OpenClKernel {
    /// Compiles SPIR-V or OpenCL C.
    pub fn build(context: &Arc<Context>, source: &KernelSource<'_>) -> Result<Self> {
        let (raw, code) = (context.handle.raw(), source.code.bytes());
        let program = match source.code {
            // SAFETY: the device takes SPIR-V, and `code` is the whole module.
            Code::SpirV(_) if context.info.backend == Backend::SpirV => unsafe {
                context.status.create("clCreateProgramWithIL", ffi::clReleaseProgram, |status| {
                    ffi::clCreateProgramWithIL(raw, code.as_ptr().cast(), code.len(), status)
                })
            },
            Code::OpenClC(text) => {
                let text = context.status.0.c_string("the source", text)?;
                // SAFETY: the list holds one terminated string.
                unsafe {
                    context.status.create("clCreateProgramWithSource", ffi::clReleaseProgram, |status| {
                        ffi::clCreateProgramWithSource(raw, 1, &text.as_ptr(), null(), status)
                    })
                }
            }
            _ => return Err(context.status.0.wrong_language(source)),
        };
        Self::finish(context, source, program.map_err(|error| error.of_build(source, ""))?)
    }

    /// Loads a binary that this driver gave.
    pub fn load(context: &Arc<Context>, source: &KernelSource<'_>, binary: &[u8]) -> Result<Self> {
        let (raw, device) = (context.handle.raw(), context.device.0);
        // SAFETY: each list holds one entry.
        let program = unsafe {
            context.status.create("clCreateProgramWithBinary", ffi::clReleaseProgram, |status| {
                ffi::clCreateProgramWithBinary(raw, 1, &device, &binary.len(), &binary.as_ptr(), null_mut(), status)
            })
        }?;
        Self::finish(context, source, program)
    }

    fn finish(context: &Arc<Context>, source: &KernelSource<'_>, program: Handle) -> Result<Self> {
        let (checker, device) = (&context.status, context.device.0);
        let options: CString = checker.0.c_string("the options", &options(context, source))?;
        // SAFETY: the list holds one device, and without a callback the call blocks.
        let status = unsafe { ffi::clBuildProgram(program.raw(), 1, &device, options.as_ptr(), None, null_mut()) };
        checker.check("clBuildProgram", status).map_err(|error| {
            // SAFETY: `Query` passes valid room.
            let log = |room, value, size| unsafe {
                ffi::clGetProgramBuildInfo(program.raw(), device, ffi::CL_PROGRAM_BUILD_LOG, room, value, size)
            };
            error.of_build(source, &log.text())
        })?;

        let name = checker.0.c_string("the kernel's name", source.entry)?;
        // SAFETY: the program is built.
        let kernel = unsafe {
            checker.create("clCreateKernel", ffi::clReleaseKernel, |code| {
                ffi::clCreateKernel(program.raw(), name.as_ptr(), code)
            })
        }
        .map_err(|error| error.of_build(source, ""))?;
        if matches!(context.model, Model::Usm(_)) {
            usm::INDIRECT_ACCESS
                .into_iter()
                .try_for_each(|flag| set_info(context, kernel.raw(), flag, &[ffi::CL_TRUE]))?;
        }

        let query = |name| {
            // SAFETY: `Query` passes valid room.
            (|room, value, size| unsafe {
                ffi::clGetKernelWorkGroupInfo(kernel.raw(), device, name, room, value, size)
            })
            .value::<u64>()
        };
        let device_limit = context.info.target.max_group_size;
        let properties = KernelProperties {
            max_group_size: query(ffi::CL_KERNEL_WORK_GROUP_SIZE).unwrap_or(u64::MAX).min(device_limit.into()) as u32,
            registers: None,
            private_bytes: query(ffi::CL_KERNEL_PRIVATE_MEM_SIZE).unwrap_or(0),
        };
        let local_bytes = query(ffi::CL_KERNEL_LOCAL_MEM_SIZE).unwrap_or(0);
        Ok(Self {
            local_bytes,
            kernel: Mutex::new(kernel),
            program,
            context: context.clone(),
            entry: source.entry.to_owned(),
            convention: source.convention.clone(),
            properties,
        })
    }

    /// Whether a work-group of `launch` may need more stack than a Java thread has.
    pub fn needs_stack(&self, launch: &Launch) -> bool {
        let threads = launch.grid.group_size.map(u64::from);
        let private_bytes = threads.into_iter().fold(self.properties.private_bytes, u64::saturating_mul);
        self.context.info.class == DeviceClass::Cpu
            && private_bytes.saturating_add(self.local_bytes) > stacks::ALWAYS_FREE
    }

    /// Enqueues `launch`, whose frame is at `frame` if it has one. Stores its event in `event` unless that is null.
    ///
    /// # Safety
    /// As for `Queue::submit`.
    pub unsafe fn launch(
        &self,
        queue: cl_command_queue,
        launch: &Launch,
        frame: impl FnOnce() -> (DevicePointer, u64),
        event: *mut cl_event,
    ) -> Result<()> {
        let kernel = self.kernel.lock().unwrap_or_else(PoisonError::into_inner);
        let mut index = 0;
        self.convention.pass(&launch.slots, frame, |argument| {
            index += 1;
            self.set_argument(kernel.raw(), index - 1, argument)
        })?;
        if matches!(self.context.model, Model::Svm { .. }) && self.convention == Convention::Frame {
            self.declare_memory(kernel.raw(), &launch.slots)?;
        }
        let local = launch.grid.group_size.map(|threads| threads as usize);
        let global = [0, 1, 2].map(|axis| launch.grid.groups[axis] as usize * local[axis]);
        // SAFETY: both sizes have three entries, and the caller vouches for the arguments.
        let status = unsafe {
            ffi::clEnqueueNDRangeKernel(
                queue,
                kernel.raw(),
                3,
                null(),
                global.as_ptr(),
                local.as_ptr(),
                0,
                null(),
                event,
            )
        };
        self.context
            .status
            .check("clEnqueueNDRangeKernel", status)
            .map_err(|error| error.of_launch(&self.entry, launch))
    }

    fn set_argument(&self, kernel: cl_kernel, index: u32, argument: Argument) -> Result<()> {
        let address = |pointer: DevicePointer| pointer.address() as *const c_void;
        // SAFETY: each value is as large as the size given with it, and the driver copies it.
        let status = unsafe {
            match (argument, self.context.model) {
                (Argument::Scalar { bits, bytes }, _) => {
                    ffi::clSetKernelArg(kernel, index, bytes, (&raw const bits).cast())
                }
                (Argument::Local { bytes }, _) => ffi::clSetKernelArg(kernel, index, bytes, null()),
                (Argument::Pointer(pointer), Model::Buffers) if pointer.offset != 0 => ffi::CL_INVALID_ARG_VALUE,
                (Argument::Pointer(DevicePointer { base, .. }), Model::Buffers) => {
                    ffi::clSetKernelArg(kernel, index, size_of_val(&base), (&raw const base).cast())
                }
                (Argument::Pointer(pointer), Model::Usm(usm)) => (usm.set_argument)(kernel, index, address(pointer)),
                (Argument::Pointer(pointer), _) => ffi::clSetKernelArgSVMPointer(kernel, index, address(pointer)),
            }
        };
        self.context.status.check("clSetKernelArg", status).map_err(|error| error.of_argument(&self.entry, index))
    }

    /// The driver cannot see which allocations a frame leads to.
    fn declare_memory(&self, kernel: cl_kernel, slots: &[Slot]) -> Result<()> {
        let mut allocations: SmallVec<[*mut c_void; 16]> = SmallVec::new();
        for slot in slots {
            if let Slot::Memory(pointer @ DevicePointer { base: 1.., .. }) = *slot
                && !allocations.contains(&base(pointer))
            {
                allocations.push(base(pointer));
            }
        }
        if allocations.is_empty() {
            return Ok(());
        }
        set_info(&self.context, kernel, ffi::CL_KERNEL_EXEC_INFO_SVM_PTRS, &allocations)
    }
}

fn options(context: &Context, source: &KernelSource<'_>) -> String {
    let generated_source = matches!(source.code, Code::OpenClC(_)) && source.convention == Convention::Direct;
    let language = if generated_source { "-cl-std=CL1.2" } else { "" };
    format!("{language} {} {}", context.build_options, without_level_zero_options(source.options))
}

/// A user's options for the SPIR-V backend serve both of its runtimes. Level Zero's begin with `-ze-`, and the words
/// up to the next option are their operands.
fn without_level_zero_options(options: &str) -> String {
    let mut foreign = false;
    let ours = options.split_whitespace().filter(|word| {
        if word.starts_with('-') {
            foreign = word.starts_with("-ze-");
        }
        !foreign
    });
    ours.collect::<Vec<_>>().join(" ")
}

fn set_info<T>(context: &Context, kernel: cl_kernel, name: u32, values: &[T]) -> Result<()> {
    // SAFETY: the size is that of the values, which the driver copies.
    let status = unsafe { ffi::clSetKernelExecInfo(kernel, name, size_of_val(values), values.as_ptr().cast()) };
    context.status.check("clSetKernelExecInfo", status)
}

impl Kernel for OpenClKernel {
    fn properties(&self) -> KernelProperties {
        self.properties
    }

    fn native_binary(&self) -> Result<Option<Vec<u8>>> {
        let query = |name| {
            // SAFETY: each use below passes room of the size that it states.
            move |room, value, size| unsafe { ffi::clGetProgramInfo(self.program.raw(), name, room, value, size) }
        };
        let Some(size @ 1..) = query(ffi::CL_PROGRAM_BINARY_SIZES).value::<usize>() else { return Ok(None) };
        let mut binary = vec![0u8; size];
        let mut targets = [binary.as_mut_ptr()];
        let status = query(ffi::CL_PROGRAM_BINARIES)(size_of_val(&targets), targets.as_mut_ptr().cast(), null_mut());
        self.context.status.check("clGetProgramInfo", status).map(|()| Some(binary))
    }
}

impl fmt::Debug for OpenClKernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "OpenCL kernel {}", self.entry)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn level_zeros_options_are_dropped_with_their_operands() {
        let options = "-ze-opt-level 1 -D N=2 -ze-opt-disable -w";
        assert_eq!(super::without_level_zero_options(options), "-D N=2 -w");
    }
}
