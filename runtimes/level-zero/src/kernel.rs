//! Builds modules, and appends their launches.

use std::fmt;
use std::ptr::{null, null_mut};
use std::sync::{Arc, Mutex, PoisonError};

use level_zero_sys::*;
use updraft_runtime::device::{
    Argument, Convention, DevicePointer, ErrorKind, Kernel, KernelProperties, KernelSource, Launch, Result,
};

use crate::context::{Context, Owned};
use crate::describe::structure;

/// A module and its one kernel, which must be destroyed first.
pub struct LevelZeroKernel {
    /// Arguments are state of the kernel object, so a launch holds this from setting them until it is appended.
    kernel: Mutex<Owned<_ze_kernel_handle_t>>,
    module: Owned<_ze_module_handle_t>,
    context: Arc<Context>,
    entry: String,
    convention: Convention,
    properties: KernelProperties,
}

impl LevelZeroKernel {
    /// Builds `image`, which is the code of `source` or a native binary of it.
    pub fn build(
        context: &Arc<Context>,
        source: &KernelSource<'_>,
        format: ze_module_format_t,
        image: &[u8],
    ) -> Result<Self> {
        let (ze, module) = (context.ze, create_module(context, source, format, image)?);
        let name = context.health.c_string("the kernel's name", source.entry)?;
        let description = structure!(ze_kernel_desc_t, ZE_STRUCTURE_TYPE_KERNEL_DESC, pKernelName: name.as_ptr());
        // SAFETY: the calls are a pair.
        let kernel = unsafe {
            context
                .create("zeKernelCreate", ze.zeKernelDestroy, |out| ze.zeKernelCreate(module.raw(), &description, out))
        }
        .map_err(|error| error.of_build(source, ""))?;

        let indirect = ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST | ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE;
        // SAFETY: the kernel is alive and not yet shared.
        context.check("zeKernelSetIndirectAccess", unsafe { ze.zeKernelSetIndirectAccess(kernel.raw(), indirect) })?;
        let mut reported = structure!(ze_kernel_properties_t, ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES);
        // SAFETY: as above.
        context.check("zeKernelGetProperties", unsafe { ze.zeKernelGetProperties(kernel.raw(), &mut reported) })?;
        // Level Zero would launch with an argument unset.
        if let Convention::Declared(given) = &source.convention
            && given.len() != reported.numKernelArgs as usize
        {
            let cause = format!("it has {} parameters, but the task passes {}", reported.numKernelArgs, given.len());
            return Err(context.health.error(ErrorKind::Build, cause).of_build(source, ""));
        }
        let device_limit = context.about.info.target.max_group_size;
        let kernel_limit =
            Some(reported.maxSubgroupSize.saturating_mul(reported.maxNumSubgroups)).filter(|&limit| limit > 0);
        let properties = KernelProperties {
            max_group_size: kernel_limit.unwrap_or(device_limit).min(device_limit),
            registers: None,
            private_bytes: u64::from(reported.privateMemSize) + u64::from(reported.spillMemSize),
        };
        Ok(Self {
            kernel: Mutex::new(kernel),
            module,
            context: context.clone(),
            entry: source.entry.to_owned(),
            convention: source.convention.clone(),
            properties,
        })
    }

    /// Whether a recorded launch names only its frame, and so stays valid when slots change or memory is freed.
    pub fn takes_frame(&self) -> bool {
        self.convention == Convention::Frame
    }

    /// Appends `launch` to an open list, to signal `event` unless that is null.
    pub fn append(
        &self,
        list: &Owned<_ze_command_list_handle_t>,
        launch: &Launch,
        frame: (DevicePointer, u64),
        event: ze_event_handle_t,
    ) -> Result<()> {
        let (context, kernel) = (&self.context, self.kernel.lock().unwrap_or_else(PoisonError::into_inner));
        let mut index = 0;
        self.convention.pass(
            &launch.slots,
            || frame,
            |argument| {
                index += 1;
                self.set_argument(kernel.raw(), index - 1, argument)
            },
        )?;
        let ([x, y, z], groups) = (launch.grid.group_size, launch.grid.groups);
        let groups = ze_group_count_t { groupCountX: groups[0], groupCountY: groups[1], groupCountZ: groups[2] };
        // SAFETY: we hold the kernel's lock.
        let sized =
            context.check("zeKernelSetGroupSize", unsafe { context.ze.zeKernelSetGroupSize(kernel.raw(), x, y, z) });
        let append = |()| {
            // SAFETY: the list and the kernel are of this context, and the driver copies the counts.
            let status = unsafe {
                context.ze.zeCommandListAppendLaunchKernel(list.raw(), kernel.raw(), &groups, event, 0, null_mut())
            };
            context.check("zeCommandListAppendLaunchKernel", status)
        };
        sized.and_then(append).map_err(|error| error.of_launch(&self.entry, launch))
    }

    fn set_argument(&self, kernel: ze_kernel_handle_t, index: u32, argument: Argument) -> Result<()> {
        let (bits, bytes) = match argument {
            Argument::Pointer(pointer) => (Some(pointer.address()), size_of::<u64>()),
            Argument::Scalar { bits, bytes } => (Some(bits), bytes),
            Argument::Local { bytes } => (None, bytes),
        };
        let value = bits.as_ref().map_or(null(), |bits| (&raw const *bits).cast());
        // SAFETY: a value has at most 8 bytes, which the driver copies.
        let status = unsafe { self.context.ze.zeKernelSetArgumentValue(kernel, index, bytes, value) };
        self.context.check("zeKernelSetArgumentValue", status).map_err(|error| error.of_argument(&self.entry, index))
    }
}

fn create_module(
    context: &Arc<Context>,
    source: &KernelSource<'_>,
    format: ze_module_format_t,
    image: &[u8],
) -> Result<Owned<_ze_module_handle_t>> {
    let options =
        context.health.c_string("the options", &format!("{} {}", context.about.build_options, source.options))?;
    let description = structure!(
        ze_module_desc_t,
        ZE_STRUCTURE_TYPE_MODULE_DESC,
        format: format,
        inputSize: image.len(),
        pInputModule: image.as_ptr(),
        pBuildFlags: options.as_ptr(),
    );
    let (ze, mut log) = (context.ze, null_mut());
    // SAFETY: the calls are a pair, and the description's pointers outlive them.
    let module = unsafe {
        context.create("zeModuleCreate", ze.zeModuleDestroy, |out| {
            ze.zeModuleCreate(context.raw, context.about.device, &description, out, &mut log)
        })
    };
    // A driver leaves a log whether or not the build succeeds, unless it fails before starting.
    let mut text = Vec::new();
    if !log.is_null() {
        // SAFETY: `read_bytes` passes room of the size that it states, and the log is not used again.
        unsafe {
            text = read_bytes(|size, out| ze.zeModuleBuildLogGetString(log, size, out.cast())).unwrap_or_default();
            ze.zeModuleBuildLogDestroy(log);
        }
    }
    module.map_err(|error| error.of_build(source, String::from_utf8_lossy(&text).trim_end_matches('\0')))
}

/// Asks for a size, and then for that many bytes.
fn read_bytes(query: impl Fn(&mut usize, *mut u8) -> ze_result_t) -> std::result::Result<Vec<u8>, ze_result_t> {
    let succeeded = |status| if status == ZE_RESULT_SUCCESS { Ok(()) } else { Err(status) };
    let mut size = 0;
    succeeded(query(&mut size, null_mut()))?;
    let mut bytes = vec![0; size];
    succeeded(query(&mut size, bytes.as_mut_ptr())).map(|()| bytes)
}

impl Kernel for LevelZeroKernel {
    fn properties(&self) -> KernelProperties {
        self.properties
    }

    fn native_binary(&self) -> Result<Option<Vec<u8>>> {
        // SAFETY: `read_bytes` passes room of the size that it states.
        match read_bytes(|size, out| unsafe { self.context.ze.zeModuleGetNativeBinary(self.module.raw(), size, out) }) {
            Ok(binary) => Ok(Some(binary)),
            Err(status) => self.context.check("zeModuleGetNativeBinary", status).map(|()| None),
        }
    }
}

impl fmt::Debug for LevelZeroKernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Level Zero kernel {}", self.entry)
    }
}
