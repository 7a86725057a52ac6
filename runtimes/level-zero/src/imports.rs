//! Lets an integrated GPU work on the host's arrays in place, by mapping their pages at the same addresses.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use level_zero_sys::*;
use updraft_runtime::device::{HostMemory, HostPointer};

use crate::context::Context;
use crate::describe::structure;
use crate::memory::Allocation;

/// The hosts that have such GPUs are x86-64.
const PAGE: usize = 4096;

/// The mapped ranges by their first address, each with its end. No page may be mapped twice.
#[derive(Default)]
pub struct Imports(Mutex<BTreeMap<usize, (usize, Weak<Import>)>>);

impl Imports {
    fn lock(&self) -> MutexGuard<'_, BTreeMap<usize, (usize, Weak<Import>)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct Import {
    start: usize,
    mapping: Option<Allocation>,
    context: Arc<Context>,
}

impl Drop for Import {
    fn drop(&mut self) {
        // The pages are given back before anyone may map them again.
        self.mapping.take();
        self.context.imports.lock().remove(&self.start);
    }
}

impl Context {
    /// Gives kernels a range of the host's memory, unless the driver declines or some of its pages belong to another.
    ///
    /// # Safety
    /// The range must stay allocated until the result is dropped.
    pub unsafe fn import(self: &Arc<Self>, start: HostPointer, bytes: usize) -> Option<HostMemory> {
        let pages = start.0 / PAGE * PAGE..(start.0 + bytes).next_multiple_of(PAGE);
        let mut imports = self.imports.lock();
        let import = match imports.range(..pages.end).next_back().filter(|(_, (end, _))| *end > pages.start) {
            _ if bytes == 0 => None,
            // A part must not keep the whole mapped, since the rest of that may be freed.
            Some((&first, (end, import))) => (pages == (first..*end)).then(|| import.upgrade()).flatten(),
            None => {
                // SAFETY: each page holds some of the range, and so stays allocated too.
                let mapping = Some(unsafe { self.map_pages(&pages) }?);
                let import = Arc::new(Import { start: pages.start, mapping, context: self.clone() });
                imports.insert(pages.start, (pages.end, Arc::downgrade(&import)));
                Some(import)
            }
        };
        import.map(|import| HostMemory::in_place(start, bytes, import))
    }

    /// # Safety
    /// The pages must outlive the result.
    unsafe fn map_pages(self: &Arc<Self>, pages: &Range<usize>) -> Option<Allocation> {
        let mapping = self.allocation("zeMemAllocHost", pages.len() as u64, |limits, size, out| {
            let system = ze_external_memmap_sysmem_ext_desc_t {
                stype: ZE_STRUCTURE_TYPE_EXTERNAL_MEMMAP_SYSMEM_EXT_DESC,
                pNext: limits,
                pSystemMemory: pages.start as *mut c_void,
                size: size as u64,
            };
            let next = (&raw const system).cast();
            let description = structure!(ze_host_mem_alloc_desc_t, ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC, pNext: next);
            // SAFETY: the description and its extensions outlive the call.
            unsafe { self.ze.zeMemAllocHost(self.raw, &description, size, PAGE, out) }
        });
        mapping.ok().filter(|mapping| mapping.address == pages.start)
    }
}
