//! What all the plans on one device share: its heaps and its compiled code.

use crate::compile::Compiler;
use crate::device::{self, Device, DeviceMemory, DiskCache, ErrorKind, HostMemory};
use crate::memory::{Allocation, Heap};
use crate::{Error, Result, exit};
use parking_lot::Mutex;
use std::sync::Arc;

/// Pinning takes about as long as twenty copies, so a few buffers are kept for the next transfer.
const KEPT_STAGING_BUFFERS: usize = 4;

/// A device in use. Any number of plans and threads may share it.
pub struct Context {
    device: Arc<dyn Device>,
    pub(crate) compiler: Compiler,
    heap: Heap<DeviceMemory>,
    pinned: Heap<HostMemory>,
    staging: Mutex<Vec<Allocation<HostMemory>>>,
}

impl Context {
    /// Allocates and starts nothing yet. If the device `checks_accesses`, every array gets an allocation of its own.
    pub fn new(device: Arc<dyn Device>, disk: Arc<DiskCache>, checks_accesses: bool) -> Self {
        let compiler = Compiler::new(device.clone(), disk);
        let (heap, pinned) = (Heap::new(checks_accesses), Heap::new(checks_accesses));
        Self { device, compiler, heap, pinned, staging: Mutex::default() }
    }

    /// The device.
    pub fn device(&self) -> &dyn Device {
        &*self.device
    }

    /// Starts the device on another thread. If that fails, so will the first call that needs it, which says why.
    pub fn start_in_background(&self) {
        let device = self.device.clone();
        let start = move || drop(exit::initialising(|| device.start()));
        exit::spawn(std::thread::Builder::new().name("updraft-start".into()), start);
    }

    /// Gives back the memory that is kept for later plans.
    pub fn trim(&self) {
        self.staging.lock().clear();
        self.heap.trim();
        self.pinned.trim();
    }

    /// Whether kernels can address pinned memory at all.
    pub(crate) fn maps_host_memory(&self) -> Result<bool> {
        Ok(self.allocate_pinned(0)?.mapped().is_some())
    }

    pub(crate) fn allocate(&self, bytes: usize) -> Result<Allocation<DeviceMemory>> {
        self.retrying(bytes, "device", || self.heap.allocate(bytes as u64, |size| self.device.allocate(size)))
    }

    /// Prebuilt kernels take scratch buffers as plain pointers, which on some devices can only name a whole allocation.
    pub(crate) fn allocate_scratch(&self, bytes: usize) -> Result<Allocation<DeviceMemory>> {
        if self.device.info().has_addresses {
            return self.allocate(bytes);
        }
        self.retrying(bytes, "device", || Heap::new(true).allocate(bytes as u64, |size| self.device.allocate(size)))
    }

    pub(crate) fn allocate_pinned(&self, bytes: usize) -> Result<Allocation<HostMemory>> {
        let allocate = || self.pinned.allocate(bytes as u64, |size| self.device.allocate_host(size as usize));
        self.retrying(bytes, "pinned host", allocate)
    }

    /// A pinned buffer for a piece of a transfer, which has so many `bytes`.
    pub(crate) fn take_staging(&self, bytes: usize) -> Result<Allocation<HostMemory>> {
        let wanted = bytes.next_power_of_two();
        let mut kept = self.staging.lock();
        match kept.iter().position(|buffer| buffer.bytes() >= wanted as u64) {
            Some(index) => Ok(kept.remove(index)),
            None => {
                drop(kept);
                self.allocate_pinned(wanted)
            }
        }
    }

    pub(crate) fn return_staging(&self, buffer: Allocation<HostMemory>) {
        let mut kept = self.staging.lock();
        let index = kept.partition_point(|other| other.bytes() < buffer.bytes());
        kept.insert(index, buffer);
        if kept.len() > KEPT_STAGING_BUFFERS {
            kept.remove(0);
        }
    }

    fn retrying<T>(&self, bytes: usize, kind: &str, allocate: impl Fn() -> device::Result<T>) -> Result<T> {
        let full = |error: &device::DeviceError| error.kind == ErrorKind::OutOfMemory;
        let mut outcome = allocate();
        if outcome.as_ref().is_err_and(full) {
            self.trim();
            outcome = allocate();
        }
        outcome.map_err(|error| {
            if !full(&error) {
                return error.into();
            }
            let info = self.device.info();
            let free = self.device.free_memory().map(|free| format!("{free} bytes free of ")).unwrap_or_default();
            Error::OutOfMemory(format!(
                "Cannot allocate {bytes} bytes of {kind} memory on {}, which has {free}{} bytes and allocates at \
                 most {} at once ({}). Close other plans, or split the work with withBatch().",
                error.device, info.memory_bytes, info.max_allocation_bytes, error.cause
            ))
        })
    }
}
