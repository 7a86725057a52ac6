//! A heap that grows and shrinks by whole driver allocations.
//!
//! Drivers allocate slowly and in large pages, so small requests share blocks. A large one gets a block to itself,
//! which goes back to the driver as soon as it is dropped.

use super::Charge;
use super::ranges::FreeRanges;
use crate::device::{ALIGNMENT, DeviceMemory, DevicePointer, HostMemory, HostPointer, Result};
use parking_lot::Mutex;
use std::sync::Arc;

const BLOCK_BYTES: u64 = 2 << 20;
const LARGEST_SHARED: u64 = BLOCK_BYTES / 4;

/// Hands out parts of blocks of memory `M`.
pub struct Heap<M> {
    shared: Arc<Mutex<Vec<Block<M>>>>,
    is_exact: bool,
}

struct Block<M> {
    memory: Arc<M>,
    free: FreeRanges,
}

/// A range of a heap, aligned and padded to [`ALIGNMENT`], and freed on drop.
pub struct Allocation<M> {
    memory: Arc<M>,
    offset: u64,
    size: Charge,
    shared: Option<Arc<Mutex<Vec<Block<M>>>>>,
}

impl<M> Heap<M> {
    /// A heap that `is_exact` neither shares nor pads, so that a device that checks accesses knows each range's bounds.
    pub fn new(is_exact: bool) -> Self {
        Self { shared: Arc::default(), is_exact }
    }

    /// Allocates `bytes`, calling `grow` with a size if a new block is needed.
    pub fn allocate(&self, bytes: u64, grow: impl FnOnce(u64) -> Result<M>) -> Result<Allocation<M>> {
        let bytes = if self.is_exact { bytes } else { bytes.max(1).next_multiple_of(ALIGNMENT as u64) };
        if self.is_exact || bytes > LARGEST_SHARED {
            return Ok(Allocation {
                memory: Arc::new(grow(bytes)?),
                offset: 0,
                size: Charge::new(bytes),
                shared: None,
            });
        }
        let mut blocks = self.shared.lock();
        let take = |block: &mut Block<M>| {
            let offset = block.free.take(bytes)?;
            Some(Allocation {
                memory: block.memory.clone(),
                offset,
                size: Charge::new(bytes),
                shared: Some(self.shared.clone()),
            })
        };
        if let Some(allocation) = blocks.iter_mut().find_map(take) {
            return Ok(allocation);
        }
        let mut block = Block { memory: Arc::new(grow(BLOCK_BYTES)?), free: FreeRanges::new(BLOCK_BYTES) };
        let allocation = take(&mut block).expect("a small request fits a new block");
        blocks.push(block);
        Ok(allocation)
    }

    /// Gives back the empty block that is kept for the next request.
    pub fn trim(&self) {
        self.shared.lock().retain(|block| !block.free.is_all_free());
    }
}

impl<M> Allocation<M> {
    /// The size, with padding.
    pub fn bytes(&self) -> u64 {
        self.size.bytes()
    }
}

impl<M> Drop for Allocation<M> {
    fn drop(&mut self) {
        let Some(shared) = &self.shared else { return };
        let mut blocks = shared.lock();
        let index = blocks.iter().position(|block| Arc::ptr_eq(&block.memory, &self.memory));
        let index = index.expect("a block outlives its allocations");
        blocks[index].free.give_back(self.offset, self.bytes());
        // One empty block stays, so that a stream of short-lived plans never calls the driver.
        if blocks[index].free.is_all_free() && blocks.iter().filter(|block| block.free.is_all_free()).count() > 1 {
            blocks.remove(index);
        }
    }
}

impl Allocation<DeviceMemory> {
    pub fn pointer(&self) -> DevicePointer {
        self.memory.pointer().advanced(self.offset)
    }
}

impl Allocation<HostMemory> {
    pub fn pointer(&self) -> HostPointer {
        self.memory.pointer().advanced(self.offset as usize)
    }

    /// Where kernels find this memory, if they can use it in place.
    pub fn mapped(&self) -> Option<DevicePointer> {
        Some(self.memory.mapped()?.advanced(self.offset))
    }

    /// The `length` bytes from `offset`.
    pub fn range(&self, offset: usize, length: usize) -> *mut [u8] {
        assert!((offset + length) as u64 <= self.bytes(), "a range past the end of an allocation");
        std::ptr::slice_from_raw_parts_mut(self.pointer().advanced(offset).as_ptr(), length)
    }

    /// A [range](Self::range), to use.
    ///
    /// # Safety
    /// No command that uses them may be running.
    pub unsafe fn slice(&mut self, offset: usize, length: usize) -> &mut [u8] {
        // SAFETY: the range is inside this allocation, which only `self` hands out, and the device is not using it.
        unsafe { &mut *self.range(offset, length) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_but_one_block_go_back_to_the_driver() {
        let driver = Arc::new(());
        let blocks = || Arc::strong_count(&driver) - 1;
        let heap = Heap::new(false);
        let allocate = |bytes| heap.allocate(bytes, |_| Ok(driver.clone())).unwrap();
        let small: Vec<_> = (0..12).map(|_| allocate(LARGEST_SHARED)).collect();
        let large = allocate(LARGEST_SHARED + 1);
        assert_eq!(blocks(), 4);
        drop(large);
        assert_eq!(blocks(), 3);
        drop(small);
        assert_eq!(blocks(), 1);
        heap.trim();
        assert_eq!(blocks(), 0);
    }
}
