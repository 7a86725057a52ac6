//! Device memory, and pinned host memory.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};

use cudarc::driver::sys;
use smallvec::SmallVec;
use updraft_runtime::device::{DeviceMemory, DevicePointer, HostMemory, HostPointer, Result};

use crate::context::{Context, Owned};
use crate::driver;

/// The registered ranges of the process, which never overlap, as start to end. An entry outlives its registration.
static REGISTERED: Mutex<BTreeMap<usize, (usize, Weak<Registration>)>> = Mutex::new(BTreeMap::new());

fn registered() -> MutexGuard<'static, BTreeMap<usize, (usize, Weak<Registration>)>> {
    REGISTERED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A host range that stays pinned while any plan or copy uses it. The driver refuses to pin a byte twice.
pub struct Registration {
    range: Range<usize>,
    pinned: OnceLock<Option<Owned<*mut c_void>>>,
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.pinned.take();
        registered().remove(&self.range.start);
    }
}

/// The registrations that overlap `range`, last first.
fn overlapping(
    registered: &BTreeMap<usize, (usize, Weak<Registration>)>,
    range: &Range<usize>,
) -> SmallVec<[(Range<usize>, Weak<Registration>); 2]> {
    let reaching = registered.range(..range.end).rev().take_while(|(_, (end, _))| *end > range.start);
    reaching.map(|(&start, (end, registration))| (start..*end, registration.clone())).collect()
}

/// Cuts `range` where registrations begin and end, since the driver rejects a copy that is only partly pinned. Adds
/// those registrations to `in_use`.
pub fn pieces(range: Range<usize>, in_use: &mut Vec<Arc<Registration>>) -> impl Iterator<Item = Range<usize>> + use<> {
    let found = overlapping(&registered(), &range);
    let mut cuts: SmallVec<[usize; 4]> = SmallVec::from_slice(&[range.start]);
    for (pinned, registration) in found.iter().rev() {
        cuts.extend([pinned.start.max(range.start), pinned.end.min(range.end)]);
        in_use.extend(registration.upgrade());
    }
    cuts.push(range.end);
    cuts.dedup();
    (1..cuts.len()).map(move |piece| cuts[piece - 1]..cuts[piece])
}

/// The registration that covers `range`, made if nothing overlaps it.
fn claim(range: Range<usize>) -> Option<Arc<Registration>> {
    let mut registered = registered();
    if let Some((pinned, registration)) = overlapping(&registered, &range).first() {
        return (pinned.start <= range.start && range.end <= pinned.end).then(|| registration.upgrade()).flatten();
    }
    let registration = Arc::new(Registration { range: range.clone(), pinned: OnceLock::new() });
    registered.insert(range.start, (range.end, Arc::downgrade(&registration)));
    Some(registration)
}

impl Context {
    /// Allocates device memory, which the driver aligns to 256 bytes.
    pub fn allocate(self: &Arc<Self>, bytes: u64) -> Result<DeviceMemory> {
        let (size, _current) = (self.health.allocation_size(bytes)?, self.enter()?);
        // SAFETY: the calls are a pair.
        let memory =
            unsafe { self.create("cuMemAlloc", driver::cuMemFree_v2, |out| driver::cuMemAlloc_v2(out, size)) }?;
        Ok(DeviceMemory::new(memory.raw(), bytes, memory))
    }

    /// Allocates pinned host memory that kernels can address.
    pub fn allocate_host(self: &Arc<Self>, bytes: usize) -> Result<HostMemory> {
        let (size, _current) = (self.health.allocation_size(bytes as u64)?, self.enter()?);
        let flags = sys::CU_MEMHOSTALLOC_PORTABLE | sys::CU_MEMHOSTALLOC_DEVICEMAP;
        // SAFETY: the calls are a pair.
        let memory = unsafe {
            self.create("cuMemHostAlloc", driver::cuMemFreeHost, |out| driver::cuMemHostAlloc(out, size, flags))
        }?;
        let start = HostPointer::of(memory.raw());
        Ok(HostMemory::new(start, mapping(start), bytes, memory))
    }

    /// Pins existing host memory.
    ///
    /// # Safety
    /// The range must stay allocated until the result is dropped.
    pub unsafe fn register_host(self: &Arc<Self>, start: HostPointer, bytes: usize) -> Option<HostMemory> {
        let _current = self.enter().ok().filter(|_| bytes > 0)?;
        let registration = claim(start.0..start.0 + bytes)?;
        let whole = HostPointer(registration.range.start);
        let flags = sys::CU_MEMHOSTREGISTER_PORTABLE | sys::CU_MEMHOSTREGISTER_DEVICEMAP;
        // SAFETY: the calls are a pair, and the range is allocated.
        let pin = || unsafe {
            self.create("cuMemHostRegister", driver::cuMemHostUnregister, |out| {
                out.write(whole.as_ptr());
                driver::cuMemHostRegister_v2(whole.as_ptr(), registration.range.len(), flags)
            })
        };
        registration.pinned.get_or_init(|| pin().ok()).as_ref()?;
        let mapped = mapping(whole).map(|mapped| mapped.advanced((start.0 - whole.0) as u64));
        Some(HostMemory::new(start, mapped, bytes, registration))
    }

    /// The bytes that the device has left.
    pub fn free_memory(&self) -> Result<u64> {
        let (mut free, mut total, _current) = (0, 0, self.enter()?);
        // SAFETY: the context is current.
        self.check("cuMemGetInfo", unsafe { driver::cuMemGetInfo_v2(&mut free, &mut total) })?;
        Ok(free as u64)
    }
}

/// Where kernels of the current context find pinned memory.
fn mapping(pinned: HostPointer) -> Option<DevicePointer> {
    let mut base = 0;
    // SAFETY: the call only looks the address up.
    let status = unsafe { driver::cuMemHostGetDevicePointer_v2(&mut base, pinned.as_ptr(), 0) };
    (status == sys::CUresult::CUDA_SUCCESS).then_some(DevicePointer { base, offset: 0 })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copies_are_cut_at_the_ends_of_registrations() {
        let _held = [claim(1100..1200), claim(1200..1250), claim(1400..1500)];
        let mut in_use = Vec::new();
        let cut: Vec<_> = pieces(1000..1450, &mut in_use).collect();
        assert_eq!(cut, [1000..1100, 1100..1200, 1200..1250, 1250..1400, 1400..1450]);
        assert_eq!(in_use.len(), 3);
        assert!(pieces(1110..1190, &mut in_use).eq(std::iter::once(1110..1190)));
    }

    #[test]
    fn a_range_shares_the_registration_that_covers_it_and_straddles_none() {
        let whole = claim(2000..3000).unwrap();
        assert!(Arc::ptr_eq(&whole, &claim(2500..3000).unwrap()));
        assert!(claim(2500..3001).is_none());
        drop(whole);
        assert_eq!(claim(2500..3001).unwrap().range, 2500..3001);
    }
}
