//! Asks the driver what a GPU can do.

use std::ffi::CStr;

use cudarc::driver::sys::CUdevice_attribute::{self, *};
use cudarc::driver::sys::{self, CUdevice};
use updraft_ir::{CodeFormat, Speeds, Target};
use updraft_runtime::device::{Api, Backend, DeviceClass, DeviceInfo, Settings};

use crate::driver;
use crate::succeeded;

/// The products need PTX 8.4, which came with release 550.
const FIRST_DRIVER_WITH_FP8: i32 = 12_040;

/// The driver's version as people write it.
pub fn version_name(version: i32) -> String {
    format!("{}.{}", version / 1000, version % 1000 / 10)
}

/// The device with this ordinal, or why it cannot be used.
pub fn describe(ordinal: i32, driver_version: i32, settings: &Settings) -> Result<(CUdevice, DeviceInfo), String> {
    let (mut device, mut name, mut memory_bytes) = (0, [0u8; 256], 0);
    // SAFETY: the driver has started.
    succeeded("cuDeviceGet", unsafe { driver::cuDeviceGet(&mut device, ordinal) })?;
    // SAFETY: the size is that of the buffer.
    succeeded("cuDeviceGetName", unsafe {
        driver::cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as i32, device)
    })?;
    // SAFETY: the driver gave the device.
    succeeded("cuDeviceTotalMem", unsafe { driver::cuDeviceTotalMem_v2(&mut memory_bytes, device) })?;
    let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned();

    let get = |attribute: CUdevice_attribute| {
        let mut value = 0;
        // SAFETY: the driver gave the device. An attribute that it does not know stays zero.
        unsafe { driver::cuDeviceGetAttribute(&mut value, attribute, device) };
        value as u32
    };
    if get(CU_DEVICE_ATTRIBUTE_COMPUTE_MODE) == sys::CUcomputemode::CU_COMPUTEMODE_PROHIBITED as u32 {
        return Err(format!("{name} is in the prohibited compute mode"));
    }
    let sm = 10 * get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) + get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    // Memory moves data twice in a cycle of its clock, which is given in kilohertz. About nine tenths of that arrive.
    let [kilohertz, bits] =
        [CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH].map(get);
    let measured = (u64::from(kilohertz) * u64::from(bits / 4) * 9 / 10_000_000) as u32;
    let usual = Speeds::nvidia(sm, if measured > 0 { measured } else { Speeds::GPU.bandwidth });
    let clock_mhz = get(CU_DEVICE_ATTRIBUTE_CLOCK_RATE) / 1000;
    let speeds = Speeds {
        fp64_slowdown: get(CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO).max(2),
        resident_threads: get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR).max(usual.busy_threads),
        ..usual.at_clock(clock_mhz)
    };
    let target = settings.restrict(Target {
        format: CodeFormat::Ptx { sm },
        compute_units: get(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
        max_group_size: get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
        max_groups: [
            CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X,
            CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y,
            CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z,
        ]
        .map(get),
        local_memory: get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)
            .max(get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)),
        cache: get(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE),
        watchdog: get(CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT) != 0,
        async_copies: sm >= 80,
        fp8_products: driver_version >= FIRST_DRIVER_WITH_FP8,
        speeds,
        ..Target::H100
    });
    let extents =
        [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z];
    let info = DeviceInfo {
        name,
        platform: "NVIDIA CUDA".to_owned(),
        driver_version: format!("CUDA {}", version_name(driver_version)),
        language_version: format!("PTX sm_{sm}"),
        backend: Backend::Cuda,
        api: Api::Cuda,
        class: if get(CU_DEVICE_ATTRIBUTE_INTEGRATED) == 0 {
            DeviceClass::DiscreteGpu
        } else {
            DeviceClass::IntegratedGpu
        },
        memory_bytes: memory_bytes as u64,
        max_allocation_bytes: memory_bytes as u64,
        constant_bytes: get(CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY).into(),
        clock_mhz,
        max_group_extent: extents.map(|axis| get(axis).min(target.max_group_size)),
        shares_host_memory: false,
        has_addresses: true,
        target,
    };
    Ok((device, info))
}
