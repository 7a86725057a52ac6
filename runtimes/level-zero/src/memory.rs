//! Device and host allocations.

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::Arc;

use level_zero_sys::*;
use updraft_runtime::device::{ALIGNMENT, DeviceMemory, HostMemory, HostPointer, Result};

use crate::context::Context;
use crate::describe::structure;

/// Memory of the context, freed on drop.
pub struct Allocation {
    pub address: usize,
    context: Arc<Context>,
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: the context allocated it, and `Queue::submit` requires that nothing in flight uses it.
        unsafe { self.context.ze.zeMemFree(self.context.raw, self.address as *mut c_void) };
    }
}

impl Context {
    /// Allocates device memory.
    pub fn allocate(self: &Arc<Self>, bytes: u64) -> Result<DeviceMemory> {
        let allocation = self.allocation("zeMemAllocDevice", bytes, |limits, size, out| {
            let description =
                structure!(ze_device_mem_alloc_desc_t, ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC, pNext: limits);
            // SAFETY: the description and its extension outlive the call.
            unsafe { self.ze.zeMemAllocDevice(self.raw, &description, size, ALIGNMENT, self.about.device, out) }
        })?;
        Ok(DeviceMemory::new(allocation.address as u64, bytes, allocation))
    }

    /// Allocates host memory that kernels can address.
    pub fn allocate_host(self: &Arc<Self>, bytes: usize) -> Result<HostMemory> {
        let allocation = self.allocation("zeMemAllocHost", bytes as u64, |limits, size, out| {
            let description =
                structure!(ze_host_mem_alloc_desc_t, ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC, pNext: limits);
            // SAFETY: the description and its extension outlive the call.
            unsafe { self.ze.zeMemAllocHost(self.raw, &description, size, ALIGNMENT, out) }
        })?;
        Ok(HostMemory::in_place(HostPointer(allocation.address), bytes, allocation))
    }

    /// `allocate` gets the extension to chain to its description, the size, and where to store the address.
    pub fn allocation(
        self: &Arc<Self>,
        call: &str,
        bytes: u64,
        allocate: impl FnOnce(*const c_void, usize, *mut *mut c_void) -> ze_result_t,
    ) -> Result<Allocation> {
        let (size, mut address) = (self.health.allocation_size(bytes)?, null_mut());
        let relaxed = structure!(
            ze_relaxed_allocation_limits_exp_desc_t,
            ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC,
            flags: ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE,
        );
        let limits = if bytes > self.about.plain_allocation_bytes { (&raw const relaxed).cast() } else { null() };
        self.check(call, allocate(limits, size, &mut address))?;
        let allocation = Allocation { address: address as usize, context: self.clone() };
        // Kernels find memory through frames, where the driver cannot see it. This is also when running out shows.
        // SAFETY: the range is the whole allocation.
        let status = unsafe { self.ze.zeContextMakeMemoryResident(self.raw, self.about.device, address, size) };
        self.check("zeContextMakeMemoryResident", status).map(|()| allocation)
    }
}
