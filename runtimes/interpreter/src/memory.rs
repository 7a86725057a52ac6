//! Device memory, which is host memory whose extent is known.

use std::alloc::{self, Layout};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use updraft_runtime::device::{ALIGNMENT, DevicePointer, HostPointer};

/// What fresh memory holds, so that a result which depends on it is plainly wrong.
const POISON: u8 = 0xcd;

/// The size of each live allocation, by address.
#[derive(Default)]
pub(crate) struct Allocations(Mutex<BTreeMap<u64, u64>>);

pub(crate) struct Allocation {
    start: HostPointer,
    layout: Layout,
    owner: Arc<Allocations>,
}

impl Allocations {
    fn sizes(&self) -> MutexGuard<'_, BTreeMap<u64, u64>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn allocate(self: &Arc<Self>, bytes: u64) -> Option<Allocation> {
        let layout = Layout::from_size_align(usize::try_from(bytes).ok()?.max(1), ALIGNMENT).ok()?;
        // SAFETY: the size is not zero.
        let start = std::ptr::NonNull::new(unsafe { alloc::alloc(layout) })?;
        // SAFETY: the allocation has this size.
        unsafe { start.write_bytes(POISON, layout.size()) };
        let start = HostPointer::of(start.as_ptr());
        self.sizes().insert(start.0 as u64, bytes);
        Some(Allocation { start, layout, owner: self.clone() })
    }

    /// The bytes from `pointer` to the end of its allocation, which are none if it has no allocation.
    pub fn room_after(&self, pointer: DevicePointer) -> usize {
        self.sizes().get(&pointer.base).map_or(0, |size| size.saturating_sub(pointer.offset) as usize)
    }
}

impl Allocation {
    pub fn pointer(&self) -> DevicePointer {
        DevicePointer { base: self.start.0 as u64, offset: 0 }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        self.owner.sizes().remove(&self.pointer().base);
        // SAFETY: `allocate` made it with this layout, and it is freed only here.
        unsafe { alloc::dealloc(self.start.as_ptr(), self.layout) };
    }
}
