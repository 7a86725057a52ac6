//! A device that runs nothing, and whose native binaries are its source reversed.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use updraft_ir::Target;
use updraft_runtime::device::*;

pub struct FakeDevice {
    pub info: DeviceInfo,
    pub builds: AtomicUsize,
    pub loads: AtomicUsize,
    pub rejects_binaries: bool,
}

#[derive(Debug)]
pub struct FakeKernel(pub Vec<u8>);

impl FakeDevice {
    pub fn new(name: &str, backend: Backend, api: Api, class: DeviceClass) -> Self {
        let info = DeviceInfo {
            name: name.to_owned(),
            platform: "Fake".to_owned(),
            driver_version: "1".to_owned(),
            language_version: String::new(),
            backend,
            api,
            class,
            target: Target::CPU,
            memory_bytes: 0,
            max_allocation_bytes: 0,
            constant_bytes: 0,
            clock_mhz: 0,
            max_group_extent: [1; 3],
            shares_host_memory: false,
            has_addresses: true,
        };
        Self { info, builds: AtomicUsize::new(0), loads: AtomicUsize::new(0), rejects_binaries: false }
    }

    /// How often it has built and loaded.
    pub fn counts(&self) -> (usize, usize) {
        (self.builds.load(Ordering::Relaxed), self.loads.load(Ordering::Relaxed))
    }

    fn refuse<T>(&self) -> Result<T> {
        Err(DeviceError::new(ErrorKind::Unsupported, &self.info.label(), "it is fake"))
    }
}

impl Device for FakeDevice {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn start(&self) -> Result<()> {
        Ok(())
    }

    fn allocate(&self, _: u64) -> Result<DeviceMemory> {
        self.refuse()
    }

    fn allocate_host(&self, _: usize) -> Result<HostMemory> {
        self.refuse()
    }

    unsafe fn register_host(&self, _: HostPointer, _: usize) -> Option<HostMemory> {
        None
    }

    fn free_memory(&self) -> Option<u64> {
        None
    }

    fn build(&self, source: &KernelSource<'_>) -> Result<Arc<dyn Kernel>> {
        self.builds.fetch_add(1, Ordering::Relaxed);
        Ok(Arc::new(FakeKernel(source.code.bytes().iter().rev().copied().collect())))
    }

    fn load(&self, source: &KernelSource<'_>, binary: &[u8]) -> Result<Arc<dyn Kernel>> {
        assert!(binary.iter().rev().eq(source.code.bytes()), "a bad binary reached the driver");
        self.loads.fetch_add(1, Ordering::Relaxed);
        if self.rejects_binaries { self.refuse() } else { Ok(Arc::new(FakeKernel(binary.to_vec()))) }
    }

    fn queue(&self) -> Result<Box<dyn Queue>> {
        self.refuse()
    }
}

impl Kernel for FakeKernel {
    fn properties(&self) -> KernelProperties {
        KernelProperties { max_group_size: 1, registers: None, private_bytes: 0 }
    }

    fn native_binary(&self) -> Result<Option<Vec<u8>>> {
        Ok(Some(self.0.clone()))
    }
}
