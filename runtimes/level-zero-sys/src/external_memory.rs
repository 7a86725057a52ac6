//! `ZE_extension_external_memmap_sysmem`, which Level Zero 1.14 added after the headers that the other modules come from.

use crate::ze_structure_type_t;
use std::ffi::c_void;

pub const ZE_EXTERNAL_MEMORY_MAPPING_EXT_NAME: &[u8] = b"ZE_extension_external_memmap_sysmem\0";
pub const ZE_STRUCTURE_TYPE_EXTERNAL_MEMMAP_SYSMEM_EXT_DESC: ze_structure_type_t = 0x0002_0037;

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ze_external_memmap_sysmem_ext_desc_t {
    pub stype: ze_structure_type_t,
    pub pNext: *const c_void,
    pub pSystemMemory: *mut c_void,
    pub size: u64,
}
