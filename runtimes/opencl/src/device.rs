//! The `Device` of this runtime.

use std::sync::Arc;

use updraft_runtime::device::{
    Device, DeviceInfo, DeviceMemory, HostMemory, HostPointer, Kernel, KernelSource, Lazy, Queue, Result,
};

use crate::context::Context;
use crate::describe::View;
use crate::kernel::OpenClKernel;
use crate::memory::Model;
use crate::queue::OpenClQueue;

/// An OpenCL device under one backend.
pub struct OpenClDevice {
    view: View,
    context: Lazy<Context>,
}

impl OpenClDevice {
    pub fn new(view: View) -> Self {
        Self { view, context: Lazy::default() }
    }

    fn context(&self) -> Result<&Arc<Context>> {
        let context = self.context.get(|| Context::open(&self.view))?;
        context.status.0.alive().map(|()| context)
    }
}

impl Device for OpenClDevice {
    fn info(&self) -> &DeviceInfo {
        &self.view.info
    }

    fn start(&self) -> Result<()> {
        self.context().map(drop)
    }

    fn allocate(&self, bytes: u64) -> Result<DeviceMemory> {
        self.context()?.allocate(bytes)
    }

    fn allocate_host(&self, bytes: usize) -> Result<HostMemory> {
        self.context()?.allocate_host(bytes)
    }

    unsafe fn register_host(&self, start: HostPointer, bytes: usize) -> Option<HostMemory> {
        match self.view.model {
            Model::System => Some(HostMemory::in_place(start, bytes, ())),
            // SAFETY: the caller's promise.
            _ if self.view.info.shares_host_memory => unsafe { self.context().ok()?.borrow(start, bytes) },
            // OpenCL cannot pin memory that it did not allocate.
            _ => None,
        }
    }

    fn free_memory(&self) -> Option<u64> {
        None
    }

    fn build(&self, source: &KernelSource<'_>) -> Result<Arc<dyn Kernel>> {
        Ok(Arc::new(OpenClKernel::build(self.context()?, source)?))
    }

    fn load(&self, source: &KernelSource<'_>, binary: &[u8]) -> Result<Arc<dyn Kernel>> {
        Ok(Arc::new(OpenClKernel::load(self.context()?, source, binary)?))
    }

    fn queue(&self) -> Result<Box<dyn Queue>> {
        Ok(Box::new(OpenClQueue::new(self.context()?.clone())))
    }
}
