//! The `Device` of this runtime.

use std::sync::Arc;

use level_zero_sys::{ZE_MODULE_FORMAT_IL_SPIRV, ZE_MODULE_FORMAT_NATIVE};
use updraft_runtime::device::{
    Code, Device, DeviceInfo, DeviceMemory, HostMemory, HostPointer, Kernel, KernelSource, Lazy, Queue, Result,
};

use crate::context::Context;
use crate::describe::Description;
use crate::kernel::LevelZeroKernel;
use crate::queue::LevelZeroQueue;

/// One device of a Level Zero driver.
pub struct LevelZeroDevice {
    about: Description,
    context: Lazy<Context>,
}

impl LevelZeroDevice {
    pub fn new(about: Description) -> Self {
        Self { about, context: Lazy::default() }
    }

    fn context(&self) -> Result<&Arc<Context>> {
        let context = self.context.get(|| Context::open(&self.about))?;
        context.health.alive().map(|()| context)
    }
}

impl Device for LevelZeroDevice {
    fn info(&self) -> &DeviceInfo {
        &self.about.info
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

    /// A GPU with its own memory gains nothing, since the driver pins what a copy touches by itself.
    unsafe fn register_host(&self, start: HostPointer, bytes: usize) -> Option<HostMemory> {
        let context = self.context().ok().filter(|_| self.about.info.shares_host_memory)?;
        // SAFETY: the caller's promise.
        unsafe { context.import(start, bytes) }
    }

    fn free_memory(&self) -> Option<u64> {
        None
    }

    fn build(&self, source: &KernelSource<'_>) -> Result<Arc<dyn Kernel>> {
        let context = self.context()?;
        if !matches!(source.code, Code::SpirV(_)) {
            return Err(context.health.wrong_language(source));
        }
        Ok(Arc::new(LevelZeroKernel::build(context, source, ZE_MODULE_FORMAT_IL_SPIRV, source.code.bytes())?))
    }

    fn load(&self, source: &KernelSource<'_>, binary: &[u8]) -> Result<Arc<dyn Kernel>> {
        Ok(Arc::new(LevelZeroKernel::build(self.context()?, source, ZE_MODULE_FORMAT_NATIVE, binary)?))
    }

    fn queue(&self) -> Result<Box<dyn Queue>> {
        Ok(Box::new(LevelZeroQueue::new(self.context()?)?))
    }
}
