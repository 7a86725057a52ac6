//! Large blocks of host memory, straight from the system.
//!
//! `malloc` would keep them after they are freed, in a pool for each thread, and its settings belong to the program.

use crate::device::{HostMemory, HostPointer};

/// Zeroed pages that go back to the system when they are dropped. If `resident`, their first use causes no faults.
pub fn map_pages(bytes: usize, resident: bool) -> Option<HostMemory> {
    let mut options = memmap2::MmapOptions::new();
    if resident {
        options.populate();
    }
    let mut pages = options.len(bytes).map_anon().ok()?;
    Some(HostMemory::in_place(HostPointer::of(pages.as_mut_ptr()), bytes, pages))
}
