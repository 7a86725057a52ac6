//! A device that runs kernels in the IR interpreter, posing as any target.
//!
//! It gets the schedules that the target would, and reports the races, divergent barriers and stray accesses that the
//! hardware would hide. `-Dupdraft.sanitize=true` and `-Dupdraft.interpreter=<target>` make it the only device.

mod kernel;
mod memory;
mod queue;

use kernel::{InterpretedKernel, Mode};
use memory::Allocations;
use queue::InterpreterQueue;
use std::sync::Arc;
use updraft_ir::{CodeFormat, DeviceKind, Function, Target};
use updraft_runtime::device::{
    Api, Backend, Device, DeviceClass, DeviceError, DeviceInfo, DeviceMemory, Discover, Discovery, ErrorKind,
    HostMemory, HostPointer, Kernel, KernelSource, Queue, Result, Settings,
};

const MEMORY_BYTES: u64 = 16 << 30;

/// The runtime to use in place of all drivers, if the settings ask for the interpreter.
pub fn runtime(settings: &Settings) -> Option<(Api, Discover)> {
    let mut device = InterpreterDevice::new(settings.restrict(settings.interpreter.clone()?));
    if settings.sanitize {
        device.mode = Mode::Sanitize;
    }
    let device = Arc::new(device);
    let api = device.info.api;
    Some((api, Box::new(move |_| Discovery { devices: vec![device.clone()], problems: Vec::new() })))
}

/// The device. It is listed under the backend that its target's code is for.
pub struct InterpreterDevice {
    info: DeviceInfo,
    allocations: Arc<Allocations>,
    mode: Mode,
}

impl InterpreterDevice {
    /// A device that the compiler takes for `target`.
    pub fn new(target: Target) -> InterpreterDevice {
        let (backend, api) = match target.format {
            CodeFormat::Ptx { .. } => (Backend::Cuda, Api::Cuda),
            CodeFormat::SpirV { .. } => (Backend::SpirV, Api::OpenCl),
            CodeFormat::OpenClC => (Backend::OpenCl, Api::OpenCl),
        };
        let info = DeviceInfo {
            name: "Updraft interpreter".into(),
            platform: "Updraft".into(),
            driver_version: env!("CARGO_PKG_VERSION").into(),
            language_version: "Updraft IR".into(),
            backend,
            api,
            class: if target.kind == DeviceKind::Gpu { DeviceClass::DiscreteGpu } else { DeviceClass::Cpu },
            memory_bytes: MEMORY_BYTES,
            max_allocation_bytes: MEMORY_BYTES,
            constant_bytes: 64 << 10,
            clock_mhz: 0,
            max_group_extent: [target.max_group_size; 3],
            shares_host_memory: false,
            has_addresses: true,
            target,
        };
        // Lowered code other than PTX runs on real drivers in any test.
        let mode = if backend == Backend::Cuda { Mode::Lowered } else { Mode::Scheduled };
        InterpreterDevice { info, allocations: Arc::default(), mode }
    }

    fn reserve(&self, bytes: u64) -> Result<memory::Allocation> {
        let refusal =
            || DeviceError::new(ErrorKind::OutOfMemory, &self.info.label(), format!("no room for {bytes} bytes"));
        self.allocations.allocate(bytes).ok_or_else(refusal)
    }
}

impl Device for InterpreterDevice {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn start(&self) -> Result<()> {
        Ok(())
    }

    fn allocate(&self, bytes: u64) -> Result<DeviceMemory> {
        let allocation = self.reserve(bytes)?;
        Ok(DeviceMemory::new(allocation.pointer().base, bytes, allocation))
    }

    fn allocate_host(&self, bytes: usize) -> Result<HostMemory> {
        let allocation = self.reserve(bytes as u64)?;
        let pointer = allocation.pointer();
        Ok(HostMemory::new(HostPointer(pointer.base as usize), Some(pointer), bytes, allocation))
    }

    unsafe fn register_host(&self, _: HostPointer, _: usize) -> Option<HostMemory> {
        None
    }

    fn free_memory(&self) -> Option<u64> {
        None
    }

    fn interpret(&self, kernel: &Function, options: &updraft_codegen::Options) -> Option<Result<Arc<dyn Kernel>>> {
        Some(match InterpretedKernel::new(kernel, options, &self.info.target, self.mode) {
            Ok(kernel) => Ok(Arc::new(kernel)),
            Err(cause) => Err(DeviceError::new(ErrorKind::Failed, &self.info.label(), cause)),
        })
    }

    fn build(&self, source: &KernelSource<'_>) -> Result<Arc<dyn Kernel>> {
        let cause = format!("only kernels written in Java can be interpreted, not {}", source.code.language());
        Err(DeviceError::new(ErrorKind::Unsupported, &self.info.label(), cause))
    }

    fn load(&self, source: &KernelSource<'_>, _: &[u8]) -> Result<Arc<dyn Kernel>> {
        self.build(source)
    }

    fn queue(&self) -> Result<Box<dyn Queue>> {
        Ok(Box::new(InterpreterQueue { label: self.info.name.clone(), allocations: self.allocations.clone() }))
    }
}
