//! The one driver, its one device, and contexts.

use std::ffi::c_char;
use std::ptr;

use level_zero_sys::*;
use updraft_runtime::device::profiles;

use crate::objects::{Object, answer, fallible, require};
use crate::{backend, cpu};

/// As on Intel's GPUs, a larger allocation needs relaxed limits.
pub const PLAIN_ALLOCATION_BYTES: usize = (4 << 30) - 8192;
pub const MAX_FILL_PATTERN: usize = 2;
pub const NANOSECONDS_PER_TICK: u64 = 4;
pub const TIMESTAMP_BITS: u32 = 32;

/// The first queue group only copies, so a runtime has to look for this one.
pub const COMPUTE_GROUP: u32 = 1;

fn poses_as_gpu() -> bool {
    std::env::var_os("UPDRAFT_TEST_DRIVER_GPU").is_some() || is_integrated()
}

fn is_integrated() -> bool {
    std::env::var_os("UPDRAFT_TEST_DRIVER_INTEGRATED").is_some()
}

pub fn max_group_size() -> u32 {
    if poses_as_gpu() { profiles::INTEL_XE.max_group_size } else { cpu().info().target.max_group_size }
}

fn characters<const N: usize>(text: &[u8]) -> [c_char; N] {
    std::array::from_fn(|index| text.get(index).filter(|_| index + 1 < N).map_or(0, |&byte| byte as c_char))
}

/// Lets `fill` write a structure, which must be of the type `stype`.
macro_rules! fill {
    ($out:ident: $stype:pat, $($field:ident: $value:expr),* $(,)?) => {
        fallible(|| {
            assert!(matches!((*$out).stype, $stype), "wrong structure type");
            $((*$out).$field = $value;)*
            Ok(())
        })
    };
}

pub unsafe extern "C" fn init(_: ze_init_flags_t) -> ze_result_t {
    fallible(|| require(backend().is_some(), ZE_RESULT_ERROR_UNINITIALIZED))
}

pub unsafe extern "C" fn drivers(count: *mut u32, out: *mut ze_driver_handle_t) -> ze_result_t {
    static DRIVER: [u64; 8] = [0; 8];
    answer(&[ptr::from_ref(&DRIVER).cast_mut().cast()], count, out)
}

pub unsafe extern "C" fn api_version(_: ze_driver_handle_t, out: *mut ze_api_version_t) -> ze_result_t {
    fallible(|| {
        out.write(ZE_API_VERSION_CURRENT);
        Ok(())
    })
}

pub unsafe extern "C" fn driver(_: ze_driver_handle_t, out: *mut ze_driver_properties_t) -> ze_result_t {
    // Native binaries are the backend's, so the version follows it.
    let version = cpu().info().driver_version.bytes().fold(1u32, |sum, byte| sum.rotate_left(5) ^ u32::from(byte));
    fill!(out: ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES, driverVersion: version)
}

pub unsafe extern "C" fn extensions(
    _: ze_driver_handle_t,
    count: *mut u32,
    out: *mut ze_driver_extension_properties_t,
) -> ze_result_t {
    let extension =
        |name: &[u8]| ze_driver_extension_properties_t { name: characters(name), version: ZE_API_VERSION_1_0 };
    answer(
        &[&ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME[..], ZE_EXTERNAL_MEMORY_MAPPING_EXT_NAME].map(extension),
        count,
        out,
    )
}

pub unsafe extern "C" fn devices(_: ze_driver_handle_t, count: *mut u32, out: *mut ze_device_handle_t) -> ze_result_t {
    static DEVICE: [u64; 8] = [0; 8];
    answer(&[ptr::from_ref(&DEVICE).cast_mut().cast()], count, out)
}

pub unsafe extern "C" fn device(_: ze_device_handle_t, out: *mut ze_device_properties_t) -> ze_result_t {
    let (info, wants_rate) = (cpu().info(), (*out).stype == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2);
    fill!(
        out: ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES | ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2,
        type_: if poses_as_gpu() { ZE_DEVICE_TYPE_GPU } else { ZE_DEVICE_TYPE_CPU },
        name: characters(format!("Test driver on {}", info.name).as_bytes()),
        flags: if is_integrated() { ZE_DEVICE_PROPERTY_FLAG_INTEGRATED } else { 0 },
        coreClockRate: info.clock_mhz,
        maxMemAllocSize: PLAIN_ALLOCATION_BYTES as u64,
        numSlices: 1,
        numSubslicesPerSlice: if poses_as_gpu() { profiles::INTEL_XE.compute_units } else { info.target.compute_units },
        timerResolution: if wants_rate { 1_000_000_000 / NANOSECONDS_PER_TICK } else { NANOSECONDS_PER_TICK },
        kernelTimestampValidBits: TIMESTAMP_BITS,
    )
}

pub unsafe extern "C" fn compute(_: ze_device_handle_t, out: *mut ze_device_compute_properties_t) -> ze_result_t {
    fill!(
        out: ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES,
        maxTotalGroupSize: max_group_size(),
        maxGroupSizeX: max_group_size(),
        maxGroupSizeY: max_group_size(),
        maxGroupSizeZ: max_group_size(),
        maxGroupCountX: u32::MAX,
        maxGroupCountY: u32::MAX,
        maxGroupCountZ: u32::MAX,
        maxSharedLocalMemory: if poses_as_gpu() { profiles::INTEL_XE.local_memory } else { cpu().info().target.local_memory },
        numSubGroupSizes: 2,
        subGroupSizes: [16, 32, 0, 0, 0, 0, 0, 0],
    )
}

pub unsafe extern "C" fn module(_: ze_device_handle_t, out: *mut ze_device_module_properties_t) -> ze_result_t {
    let exact = if poses_as_gpu() { 0 } else { ZE_DEVICE_FP_FLAG_ROUNDED_DIVIDE_SQRT };
    fill!(
        out: ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES,
        spirvVersionSupported: 1 << 16 | 2,
        flags: ZE_DEVICE_MODULE_FLAG_FP64 | ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS,
        fp32flags: ZE_DEVICE_FP_FLAG_DENORM | ZE_DEVICE_FP_FLAG_FMA | exact,
    )
}

pub unsafe extern "C" fn memories(
    _: ze_device_handle_t,
    count: *mut u32,
    out: *mut ze_device_memory_properties_t,
) -> ze_result_t {
    let (stype, bytes) = (ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES, cpu().info().memory_bytes);
    answer(&[ze_device_memory_properties_t { stype, totalSize: bytes, ..Default::default() }], count, out)
}

pub unsafe extern "C" fn queue_groups(
    _: ze_device_handle_t,
    count: *mut u32,
    out: *mut ze_command_queue_group_properties_t,
) -> ze_result_t {
    let group = |flags| ze_command_queue_group_properties_t {
        stype: ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES,
        flags: flags | ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY,
        maxMemoryFillPatternSize: MAX_FILL_PATTERN,
        numQueues: 1,
        ..Default::default()
    };
    answer(&[0, ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE].map(group), count, out)
}

/// It has a size so that each context has a handle of its own.
pub struct Context {
    _byte: u8,
}

impl Object for Context {
    type Handle = _ze_context_handle_t;
}

pub unsafe extern "C" fn create_context(
    _: ze_driver_handle_t,
    _: *const ze_context_desc_t,
    out: *mut ze_context_handle_t,
) -> ze_result_t {
    fallible(|| Context { _byte: 0 }.publish(out))
}
