//! What a device is and what it can do.

use updraft_ir::Target;

/// The language in which a device gets its kernels. Devices are numbered within their backend.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Backend {
    /// PTX through the CUDA driver.
    Cuda,
    /// SPIR-V through OpenCL or Level Zero.
    SpirV,
    /// OpenCL C through OpenCL.
    OpenCl,
}

impl Backend {
    /// The name of the matching `TornadoVMBackendType` constant.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cuda => "CUDA",
            Self::SpirV => "SPIRV",
            Self::OpenCl => "OPENCL",
        }
    }
}

/// The interface through which a device is driven.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Api {
    /// The CUDA driver API.
    Cuda,
    /// OpenCL.
    OpenCl,
    /// oneAPI Level Zero.
    LevelZero,
}

impl Api {
    /// The name that device labels use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cuda => "CUDA",
            Self::OpenCl => "OpenCL",
            Self::LevelZero => "LevelZero",
        }
    }
}

/// The kinds of device, best default first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum DeviceClass {
    /// A GPU with its own memory.
    DiscreteGpu,
    /// A GPU that uses the host's memory.
    IntegratedGpu,
    /// The host's processor behind a driver.
    Cpu,
    /// Anything else, such as an FPGA or its emulator.
    Accelerator,
}

impl DeviceClass {
    /// The name of the matching `TornadoDeviceType` constant.
    pub fn name(self) -> &'static str {
        match self {
            Self::DiscreteGpu | Self::IntegratedGpu => "GPU",
            Self::Cpu => "CPU",
            Self::Accelerator => "ACCELERATOR",
        }
    }
}

/// The description of a device. None of it needs a context.
#[derive(Clone, Debug)]
pub struct DeviceInfo {
    /// The driver's name for the device.
    pub name: String,
    /// The name of the driver's platform, which names the vendor.
    pub platform: String,
    /// Changes whenever the driver's native binaries may.
    pub driver_version: String,
    /// The kernel language's version, as in `OpenCL C 1.2`.
    pub language_version: String,
    /// The kernel language.
    pub backend: Backend,
    /// The driver interface.
    pub api: Api,
    /// The kind of device.
    pub class: DeviceClass,
    /// What the compiler may assume.
    pub target: Target,
    /// The size of device memory.
    pub memory_bytes: u64,
    /// The largest single allocation.
    pub max_allocation_bytes: u64,
    /// The largest constant buffer.
    pub constant_bytes: u64,
    /// The clock rate, or 0 if unknown.
    pub clock_mhz: u32,
    /// The most threads of a work-group along x, y and z.
    pub max_group_extent: [u32; 3],
    /// Whether kernels use [mapped](super::HostMemory::mapped) host memory as fast as device memory.
    pub shares_host_memory: bool,
    /// Whether [`super::DevicePointer::base`] is an address and not a handle.
    pub has_addresses: bool,
}

impl DeviceInfo {
    /// The device as users see it, as in `SPIRV OpenCL - Iris Xe GPU`.
    pub fn label(&self) -> String {
        let (backend, name, class) = (self.backend.name(), &self.name, self.class.name());
        match self.backend {
            Backend::SpirV => format!("{backend} {} - {name} {class}", self.api.name()),
            Backend::Cuda | Backend::OpenCl => format!("{backend} - {name} {class}"),
        }
    }
}
