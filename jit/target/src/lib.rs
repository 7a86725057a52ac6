//! What the compiler knows of a device.

#![forbid(unsafe_code)]

pub mod profiles;
mod quirks;
mod speeds;

pub use quirks::Quirks;
pub use speeds::Speeds;

/// The form in which a driver takes kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CodeFormat {
    /// SPIR-V 1.`minor`, with the heap and frame convention.
    SpirV {
        /// The minor version.
        minor: u8,
    },
    /// PTX.
    Ptx {
        /// The compute capability, such as 90.
        sm: u32,
    },
    /// OpenCL C 1.2.
    OpenClC,
}

/// How a device runs a work-group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DeviceKind {
    /// In hardware threads, with on-chip local memory.
    Gpu,
    /// As a loop that the driver vectorises, on one core.
    Cpu,
}

/// The properties that schedules and lowering depend on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    /// The form of its kernels.
    pub format: CodeFormat,
    /// How it runs a work-group.
    pub kind: DeviceKind,
    /// Multiprocessors or cores.
    pub compute_units: u32,
    /// The threads that run in step.
    pub subgroup_size: u32,
    /// The most threads in a work-group.
    pub max_group_size: u32,
    /// The most groups in a grid, by dimension.
    pub max_groups: [u32; 3],
    /// The most local memory that one group can have, in bytes.
    pub local_memory: u32,
    /// The size of the cache that all compute units share, in bytes.
    pub cache: u32,
    /// The most elements of a scratch array that holds something for each iteration of a nest.
    pub scratch: u32,
    /// The 32-bit registers that a thread can use without spilling.
    pub registers: u32,
    /// Whether it has `double`.
    pub fp64: bool,
    /// Whether it computes with `float` denormals.
    pub denormals: bool,
    /// Whether its `float` division and square root are correctly rounded.
    pub exact_division: bool,
    /// Whether it has atomic operations on 64 bits.
    pub long_atomics: bool,
    /// Whether the system resets it when one launch takes a second or two. Work-groups must then be short, and must not
    /// wait for later ones, so that a grid can run in slices.
    pub watchdog: bool,
    /// Whether copies to local memory run in the background.
    pub async_copies: bool,
    /// Whether it has AMD's `v_mfma`, which only OpenCL C can spell.
    pub matrix_cores: bool,
    /// Whether its driver takes products of FP8 matrices, if the hardware has them.
    pub fp8_products: bool,
    /// How fast it is.
    pub speeds: Speeds,
    /// What its driver does that the compiler works around.
    pub quirks: Quirks,
}

impl Target {
    /// The local memory that a group can take without crowding out all others, in bytes.
    pub fn modest_local_memory(&self) -> u32 {
        (self.local_memory / 2).max(self.local_memory.min(40 * 1024))
    }

    /// The compute units that can run one group together, as a cluster. Eight is what NVIDIA promises on all such GPUs.
    pub fn cluster_size(&self) -> u32 {
        let has_clusters = matches!(self.format, CodeFormat::Ptx { sm: 90 | 100 });
        if has_clusters && self.max_group_size == 1024 && self.compute_units >= 16 { 8 } else { 1 }
    }

    /// The compute units that a group of so many `threads` runs on. Only the compiler makes groups that need several.
    pub fn units_of_group(&self, threads: u32) -> u32 {
        if threads > self.max_group_size { self.cluster_size() } else { 1 }
    }

    /// The least that a GPU's device memory moves at once, in bytes.
    pub const SECTOR_BYTES: u32 = 32;

    /// What a GPU's first cache gives a subgroup in one cycle, in bytes.
    pub const LINE_BYTES: u32 = 128;

    /// The banks of a GPU's local memory, each of which serves one word of four bytes at a time.
    pub const BANKS: u32 = 32;

    /// The most private memory that one thread can have on any device, in bytes.
    pub const PRIVATE_MEMORY: u64 = 256 << 10;

    /// The most private memory that the threads of a group can have together on a CPU, which keeps it on one stack.
    pub const CPU_GROUP_PRIVATE_MEMORY: u64 = 256 << 20;

    /// An NVIDIA H100.
    pub const H100: Target = Target {
        format: CodeFormat::Ptx { sm: 90 },
        kind: DeviceKind::Gpu,
        compute_units: 132,
        subgroup_size: 32,
        max_group_size: 1024,
        max_groups: [i32::MAX as u32, 65535, 65535],
        local_memory: 227 * 1024,
        cache: 50 << 20,
        scratch: 1 << 26,
        registers: 255,
        fp64: true,
        denormals: true,
        exact_division: true,
        long_atomics: true,
        watchdog: false,
        async_copies: true,
        speeds: Speeds::H100,
        quirks: Quirks { joins_late: true, ..Quirks::NONE },
        matrix_cores: false,
        fp8_products: true,
    };

    /// A small CPU behind Intel's OpenCL driver.
    pub const CPU: Target = Target {
        format: CodeFormat::SpirV { minor: 2 },
        kind: DeviceKind::Cpu,
        compute_units: 2,
        subgroup_size: 16,
        max_group_size: 4096,
        max_groups: [i32::MAX as u32; 3],
        local_memory: 256 * 1024,
        cache: 32 << 20,
        scratch: 1 << 26,
        registers: 32,
        fp64: true,
        denormals: true,
        exact_division: true,
        long_atomics: true,
        watchdog: false,
        async_copies: false,
        speeds: Speeds::CPU,
        quirks: Quirks::INTEL_CPU,
        matrix_cores: false,
        fp8_products: false,
    };
}
