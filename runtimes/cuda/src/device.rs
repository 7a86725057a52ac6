//! The `Device` of this runtime.

use std::sync::Arc;

use cudarc::driver::sys::CUdevice;
use updraft_runtime::device::{
    Capability, Device, DeviceError, DeviceInfo, DeviceMemory, ErrorKind, HostMemory, HostPointer, Kernel,
    KernelSource, Lazy, Queue, Result, Routine, RoutineCall, Settings,
};

use crate::context::Context;
use crate::kernel::CudaKernel;
use crate::libraries::CudaRoutine;
use crate::queue::CudaQueue;

/// One GPU.
pub struct CudaDevice {
    device: CUdevice,
    info: DeviceInfo,
    launches_early: bool,
    uses_libraries: bool,
    context: Lazy<Context>,
}

impl CudaDevice {
    pub fn new(device: CUdevice, info: DeviceInfo, settings: &Settings) -> Self {
        Self {
            device,
            info,
            launches_early: settings.allows(Capability::EarlyLaunches),
            uses_libraries: settings.allows(Capability::VendorLibraries),
            context: Lazy::default(),
        }
    }

    fn context(&self) -> Result<&Arc<Context>> {
        let context = self.context.get(|| Context::open(self.device, &self.info, self.launches_early))?;
        context.health.alive().map(|()| context)
    }
}

impl Device for CudaDevice {
    fn info(&self) -> &DeviceInfo {
        &self.info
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
        // SAFETY: the caller keeps the range allocated.
        unsafe { self.context().ok()?.register_host(start, bytes) }
    }

    fn free_memory(&self) -> Option<u64> {
        self.context().and_then(|context| context.free_memory()).ok()
    }

    fn build(&self, source: &KernelSource<'_>) -> Result<Arc<dyn Kernel>> {
        Ok(Arc::new(CudaKernel::build(self.context()?, source)?))
    }

    /// Kernels give no binary to load, because the driver keeps its own cache of them.
    fn load(&self, source: &KernelSource<'_>, _binary: &[u8]) -> Result<Arc<dyn Kernel>> {
        self.build(source)
    }

    fn routine(&self, call: &RoutineCall, checks: bool) -> Result<Routine> {
        if !self.uses_libraries {
            return Err(DeviceError::new(ErrorKind::Unsupported, &self.info.label(), "its libraries are switched off"));
        }
        CudaRoutine::prepare(self.context()?, call, checks)
    }

    fn queue(&self) -> Result<Box<dyn Queue>> {
        Ok(Box::new(CudaQueue::new(self.context()?.clone())))
    }
}
