//! Allocations. Device memory is mapped without access except while a command that may use it runs.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::{Mutex, MutexGuard};

use level_zero_sys::*;

use crate::objects::{Live, fallible, require};
use crate::properties::PLAIN_ALLOCATION_BYTES;

/// Fresh memory is filled with garbage up to this size, so that large allocations stay cheap.
const GARBAGE_BYTES: usize = 1 << 20;

pub struct Allocation {
    /// Differs between allocations that have had the same address.
    pub serial: u64,
    pub on_device: bool,
    pub resident: bool,
    bytes: usize,
    accessible: bool,
    _live: Live,
}

/// All allocations, by address. Commands run with the lock held.
pub struct Heap {
    allocations: BTreeMap<usize, Allocation>,
    /// The ends of the host's own ranges that are mapped, by address.
    imports: BTreeMap<usize, (usize, Live)>,
    next_serial: u64,
}

pub fn heap() -> MutexGuard<'static, Heap> {
    static HEAP: Mutex<Heap> =
        Mutex::new(Heap { allocations: BTreeMap::new(), imports: BTreeMap::new(), next_serial: 0 });
    HEAP.lock().expect("a panic aborts the process")
}

impl Heap {
    /// The allocation that a range starts in, which must hold all of it.
    pub fn holding(&mut self, address: usize, bytes: usize) -> Option<&mut Allocation> {
        let (&start, allocation) = self.allocations.range_mut(..=address).next_back()?;
        let end = start + allocation.bytes;
        assert!(address >= end || address + bytes <= end, "a range runs past the end of its allocation");
        (address < end).then_some(allocation)
    }

    /// Whether the allocation with this serial number has not been freed.
    pub fn is_live(&self, serial: u64) -> bool {
        self.allocations.values().any(|allocation| allocation.serial == serial)
    }

    /// Makes exactly the device allocations that `allowed` picks accessible.
    pub fn expose(&mut self, allowed: impl Fn(&Allocation) -> bool) {
        for (&start, allocation) in self.allocations.iter_mut().filter(|(_, allocation)| allocation.on_device) {
            let accessible = allowed(allocation);
            if std::mem::replace(&mut allocation.accessible, accessible) != accessible {
                protect(start, allocation.bytes, accessible);
            }
        }
    }
}

fn protect(start: usize, bytes: usize, accessible: bool) {
    let access = if accessible { libc::PROT_READ | libc::PROT_WRITE } else { libc::PROT_NONE };
    // SAFETY: the range is one of our mappings.
    assert_eq!(unsafe { libc::mprotect(start as *mut c_void, bytes, access) }, 0);
}

unsafe fn allocate(extension: *const c_void, bytes: usize, on_device: bool, out: *mut *mut c_void) -> ze_result_t {
    fallible(|| {
        let relaxed = extension.cast::<ze_relaxed_allocation_limits_exp_desc_t>().as_ref().is_some_and(|limits| {
            limits.stype == ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC
                && limits.flags == ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE
        });
        require(bytes > 0 && (relaxed || bytes <= PLAIN_ALLOCATION_BYTES), ZE_RESULT_ERROR_UNSUPPORTED_SIZE)?;
        let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        let start = libc::mmap(null_mut(), bytes, access, flags, -1, 0);
        require(start != libc::MAP_FAILED, ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY)?;
        start.write_bytes(0xa5, bytes.min(GARBAGE_BYTES));
        protect(start as usize, bytes, !on_device);
        let mut heap = heap();
        heap.next_serial += 1;
        let (serial, accessible) = (heap.next_serial, !on_device);
        let allocation = Allocation { serial, on_device, resident: false, bytes, accessible, _live: Live::new() };
        heap.allocations.insert(start as usize, allocation);
        out.write(start);
        Ok(())
    })
}

pub unsafe extern "C" fn allocate_device(
    _: ze_context_handle_t,
    description: *const ze_device_mem_alloc_desc_t,
    bytes: usize,
    _alignment: usize,
    _: ze_device_handle_t,
    out: *mut *mut c_void,
) -> ze_result_t {
    allocate((*description).pNext, bytes, true, out)
}

pub unsafe extern "C" fn allocate_host(
    _: ze_context_handle_t,
    description: *const ze_host_mem_alloc_desc_t,
    bytes: usize,
    _alignment: usize,
    out: *mut *mut c_void,
) -> ze_result_t {
    match (*description).pNext.cast::<ze_external_memmap_sysmem_ext_desc_t>() {
        next if !next.is_null() && (*next).stype == ZE_STRUCTURE_TYPE_EXTERNAL_MEMMAP_SYSMEM_EXT_DESC => {
            import(&*next, bytes, out)
        }
        next => allocate(next.cast(), bytes, false, out),
    }
}

unsafe fn import(system: &ze_external_memmap_sysmem_ext_desc_t, bytes: usize, out: *mut *mut c_void) -> ze_result_t {
    fallible(|| {
        let (start, mut heap) = (system.pSystemMemory as usize, heap());
        assert!(system.size == bytes as u64 && (start | bytes).is_multiple_of(4096), "only whole pages can be mapped");
        let before = heap.imports.range(..start + bytes).next_back();
        assert!(before.is_none_or(|(_, (end, _))| *end <= start), "a page is mapped twice");
        heap.imports.insert(start, (start + bytes, Live::new()));
        out.write(system.pSystemMemory);
        Ok(())
    })
}

pub unsafe extern "C" fn free(_: ze_context_handle_t, start: *mut c_void) -> ze_result_t {
    if heap().imports.remove(&(start as usize)).is_some() {
        return ZE_RESULT_SUCCESS;
    }
    let allocation = heap().allocations.remove(&(start as usize)).expect("only allocations may be freed");
    libc::munmap(start, allocation.bytes);
    ZE_RESULT_SUCCESS
}

pub unsafe extern "C" fn make_resident(
    _: ze_context_handle_t,
    _: ze_device_handle_t,
    start: *mut c_void,
    bytes: usize,
) -> ze_result_t {
    fallible(|| {
        let mut heap = heap();
        if !heap.imports.contains_key(&(start as usize)) {
            heap.holding(start as usize, bytes).ok_or(ZE_RESULT_ERROR_INVALID_ARGUMENT)?.resident = true;
        }
        Ok(())
    })
}
