//! Asks a driver what a device can do.

use std::ffi::{CStr, c_char};
use std::ptr::null_mut;

use level_zero_sys::*;
use updraft_ir::Target;
use updraft_runtime::device::{Api, Backend, Capability, DeviceClass, DeviceInfo, Settings, profiles};

use crate::status::describe_status;

/// A Level Zero structure of the given type, with the given fields and zeros in the rest.
macro_rules! structure {
    ($name:ident, $stype:ident $(, $field:ident: $value:expr)* $(,)?) => {
        $name { stype: $stype, $($field: $value,)* ..Default::default() }
    };
}
pub(crate) use structure;

/// A device, and all that using it takes.
#[derive(Clone)]
pub struct Description {
    pub ze: &'static Ze,
    pub driver: ze_driver_handle_t,
    pub device: ze_device_handle_t,
    pub info: DeviceInfo,
    /// The ordinal of a queue group that can both launch and copy.
    pub queue_group: u32,
    /// The widest pattern that the group can fill with.
    pub max_fill_pattern: usize,
    /// The largest allocation that needs no relaxed limits.
    pub plain_allocation_bytes: u64,
    pub build_options: String,
    pub nanoseconds_per_tick: f64,
    /// The bits of a timestamp that are valid.
    pub tick_mask: u64,
    /// Why the device cannot do as the user asked, which is an error once they use it.
    pub refusal: Option<String>,
}

// SAFETY: driver and device handles may be used from any thread.
unsafe impl Send for Description {}
// SAFETY: as above.
unsafe impl Sync for Description {}

/// Asks for a count, and then for that many copies of `blank` to be filled in.
pub fn enumerate<T: Clone>(
    call: &str,
    blank: T,
    query: impl Fn(&mut u32, *mut T) -> ze_result_t,
) -> Result<Vec<T>, String> {
    let mut count = 0;
    describe_status(call, query(&mut count, null_mut()))?;
    let mut items = vec![blank; count as usize];
    if count > 0 {
        describe_status(call, query(&mut count, items.as_mut_ptr()))?;
    }
    items.truncate(count as usize);
    Ok(items)
}

fn ask<T>(call: &str, mut blank: T, query: impl FnOnce(*mut T) -> ze_result_t) -> Result<T, String> {
    describe_status(call, query(&mut blank)).map(|()| blank)
}

fn text(characters: &[c_char]) -> &CStr {
    CStr::from_bytes_until_nul(bytemuck::cast_slice(characters)).unwrap_or_default()
}

/// What the driver reports, as it reports it.
struct Reported {
    api_version: ze_api_version_t,
    driver: ze_driver_properties_t,
    extensions: Vec<ze_driver_extension_properties_t>,
    device: ze_device_properties_t,
    compute: ze_device_compute_properties_t,
    module: ze_device_module_properties_t,
    memories: Vec<ze_device_memory_properties_t>,
    queue_groups: Vec<ze_command_queue_group_properties_t>,
}

impl Reported {
    fn of(ze: &Ze, driver: ze_driver_handle_t, device: ze_device_handle_t) -> Result<Self, String> {
        // SAFETY: the loader gave both handles, and each query gets structures of the type that it fills in.
        unsafe {
            let api_version = ask("zeDriverGetApiVersion", 0, |out| ze.zeDriverGetApiVersion(driver, out))?;
            // The newer type has the same fields, but gives the timer's exact rate in place of a rounded period.
            let mut general = structure!(ze_device_properties_t, ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES);
            if api_version >= ZE_API_VERSION_1_2 {
                general.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2;
            }
            let about_driver = structure!(ze_driver_properties_t, ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES);
            let compute = structure!(ze_device_compute_properties_t, ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES);
            let module = structure!(ze_device_module_properties_t, ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES);
            let memory = structure!(ze_device_memory_properties_t, ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES);
            let group =
                structure!(ze_command_queue_group_properties_t, ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES);
            Ok(Self {
                api_version,
                driver: ask("zeDriverGetProperties", about_driver, |out| ze.zeDriverGetProperties(driver, out))?,
                extensions: enumerate("zeDriverGetExtensionProperties", Default::default(), |count, out| {
                    ze.zeDriverGetExtensionProperties(driver, count, out)
                })?,
                device: ask("zeDeviceGetProperties", general, |out| ze.zeDeviceGetProperties(device, out))?,
                compute: ask("zeDeviceGetComputeProperties", compute, |out| {
                    ze.zeDeviceGetComputeProperties(device, out)
                })?,
                module: ask("zeDeviceGetModuleProperties", module, |out| ze.zeDeviceGetModuleProperties(device, out))?,
                memories: enumerate("zeDeviceGetMemoryProperties", memory, |count, out| {
                    ze.zeDeviceGetMemoryProperties(device, count, out)
                })?,
                queue_groups: enumerate("zeDeviceGetCommandQueueGroupProperties", group, |count, out| {
                    ze.zeDeviceGetCommandQueueGroupProperties(device, count, out)
                })?,
            })
        }
    }

    fn class(&self) -> DeviceClass {
        match self.device.type_ {
            ZE_DEVICE_TYPE_GPU if self.device.flags & ZE_DEVICE_PROPERTY_FLAG_INTEGRATED != 0 => {
                DeviceClass::IntegratedGpu
            }
            ZE_DEVICE_TYPE_GPU => DeviceClass::DiscreteGpu,
            ZE_DEVICE_TYPE_CPU => DeviceClass::Cpu,
            _ => DeviceClass::Accelerator,
        }
    }

    fn target(&self, settings: &Settings) -> Target {
        let (compute, module) = (&self.compute, &self.module);
        let (fp64, local_memory) = (module.flags & ZE_DEVICE_MODULE_FLAG_FP64 != 0, compute.maxSharedLocalMemory);
        let family = if self.class() == DeviceClass::Cpu { Target::CPU } else { profiles::intel(fp64, local_memory) };
        let groups = [compute.maxGroupCountX, compute.maxGroupCountY, compute.maxGroupCountZ];
        settings.restrict(Target {
            format: settings.spirv_format(),
            compute_units: (self.device.numSlices * self.device.numSubslicesPerSlice).max(1),
            max_group_size: compute.maxTotalGroupSize,
            max_groups: groups.map(|count| count.min(i32::MAX as u32)),
            local_memory,
            fp64,
            denormals: module.fp32flags & ZE_DEVICE_FP_FLAG_DENORM != 0,
            exact_division: module.fp32flags & ZE_DEVICE_FP_FLAG_ROUNDED_DIVIDE_SQRT != 0,
            long_atomics: module.flags & ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS != 0,
            watchdog: self.class() != DeviceClass::Cpu
                && !profiles::drives_no_display(&text(&self.device.name).to_string_lossy()),
            speeds: family.speeds.at_clock(self.device.coreClockRate),
            ..family
        })
    }

    fn info(&self, settings: &Settings) -> DeviceInfo {
        let target = self.target(settings);
        // Allocations come from the first memory.
        let memory_bytes = self.memories.first().map_or(0, |memory| memory.totalSize);
        let has = |name: &[u8]| self.extensions.iter().any(|it| text(&it.name).to_bytes_with_nul() == name);
        let extended = !settings.no_extended_memory && has(ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME);
        let extents = [self.compute.maxGroupSizeX, self.compute.maxGroupSizeY, self.compute.maxGroupSizeZ];
        let (api_major, api_minor) = split_version(self.api_version);
        let (spirv_major, spirv_minor) = split_version(self.module.spirvVersionSupported);
        DeviceInfo {
            name: text(&self.device.name).to_string_lossy().into_owned(),
            platform: format!("Level Zero {api_major}.{api_minor}"),
            driver_version: format!("{:#x} for device {:#x}", self.driver.driverVersion, self.device.deviceId),
            language_version: format!("SPIR-V {spirv_major}.{spirv_minor}"),
            backend: Backend::SpirV,
            api: Api::LevelZero,
            class: self.class(),
            memory_bytes,
            max_allocation_bytes: self.device.maxMemAllocSize.max(if extended { memory_bytes } else { 0 }),
            constant_bytes: self.device.maxMemAllocSize,
            clock_mhz: self.device.coreClockRate,
            max_group_extent: extents.map(|threads| threads.min(target.max_group_size)),
            shares_host_memory: self.class() == DeviceClass::IntegratedGpu
                && has(ZE_EXTERNAL_MEMORY_MAPPING_EXT_NAME)
                && settings.allows(Capability::SharedMemory),
            has_addresses: true,
            target,
        }
    }
}

fn split_version(version: u32) -> (u32, u32) {
    (version >> 16, version & 0xffff)
}

impl Description {
    /// The device, or why it cannot be used.
    pub fn of(
        ze: &'static Ze,
        driver: ze_driver_handle_t,
        device: ze_device_handle_t,
        settings: &Settings,
    ) -> Result<Self, String> {
        let reported = Reported::of(ze, driver, device)?;
        let info = reported.info(settings);
        let (1, newest) = split_version(reported.module.spirvVersionSupported) else {
            return Err(format!("{} takes no SPIR-V", info.name));
        };
        let refusal = settings.spirv_mismatch(newest.try_into().unwrap_or(u8::MAX));
        if let (Some(why), None) = (&refusal, settings.spirv_version) {
            return Err(format!("{} is skipped: {why}", info.name));
        }
        let needed = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE | ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY;
        let (queue_group, group) = (0..)
            .zip(&reported.queue_groups)
            .find(|(_, group)| group.flags & needed == needed)
            .ok_or_else(|| format!("{} has no queue that runs kernels", info.name))?;

        let options = [
            (info.max_allocation_bytes > u32::MAX.into(), "-ze-opt-greater-than-4GB-buffer-required"),
            (info.target.exact_division, "-ze-fp32-correctly-rounded-divide-sqrt"),
        ];
        let options: Vec<_> = options.into_iter().filter_map(|(wanted, option)| wanted.then_some(option)).collect();
        let resolution = reported.device.timerResolution.max(1) as f64;
        Ok(Self {
            ze,
            driver,
            device,
            queue_group,
            max_fill_pattern: group.maxMemoryFillPatternSize.max(1),
            plain_allocation_bytes: reported.device.maxMemAllocSize,
            build_options: options.join(" "),
            nanoseconds_per_tick: if reported.api_version >= ZE_API_VERSION_1_2 {
                1e9 / resolution
            } else {
                resolution
            },
            tick_mask: u64::MAX >> (64 - reported.device.kernelTimestampValidBits.clamp(1, 64)),
            refusal,
            info,
        })
    }
}
