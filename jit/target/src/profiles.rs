//! What the compiler assumes of known GPUs.
//!
//! A runtime starts from its device's family and overwrites whatever the driver reports. `-Dupdraft.dump.target` uses
//! a profile as it stands.

use crate::{CodeFormat, DeviceKind, Quirks, Speeds, Target};

/// A GPU of which nothing is known but OpenCL 1.2's minimums.
pub const GENERIC_GPU: Target = Target {
    format: CodeFormat::OpenClC,
    kind: DeviceKind::Gpu,
    compute_units: 16,
    subgroup_size: 32,
    max_group_size: 256,
    max_groups: [i32::MAX as u32, 65535, 65535],
    local_memory: 32 * 1024,
    cache: 4 << 20,
    scratch: 1 << 26,
    registers: 64,
    fp64: false,
    denormals: false,
    exact_division: false,
    long_atomics: false,
    watchdog: true,
    async_copies: false,
    speeds: Speeds::GPU,
    quirks: Quirks::NONE,
    matrix_cores: false,
    fp8_products: false,
};

/// AMD's data-centre GPUs, sized as an MI300X.
pub const AMD_CDNA: Target = Target {
    compute_units: 304,
    subgroup_size: 64,
    max_group_size: 1024,
    local_memory: 64 * 1024,
    cache: 32 << 20,
    registers: 256,
    fp64: true,
    denormals: true,
    exact_division: true,
    long_atomics: true,
    watchdog: false,
    speeds: Speeds { bandwidth: 4000, operations: 64, fp64_slowdown: 1, launch_nanos: 5000, ..Speeds::H100 },
    ..GENERIC_GPU
};

/// AMD's Radeon GPUs, sized as an RX 7900 XTX, whose driver counts pairs of compute units.
pub const AMD_RDNA: Target = Target {
    compute_units: 48,
    subgroup_size: 32,
    watchdog: true,
    speeds: Speeds { bandwidth: 900, ..Speeds::GPU },
    ..AMD_CDNA
};

/// Intel's Arc and integrated GPUs, sized as an A770. A unit is an Xe core. Sixteen lanes share 4 KiB of registers.
pub const INTEL_XE: Target = Target {
    format: CodeFormat::SpirV { minor: 2 },
    compute_units: 32,
    subgroup_size: 16,
    max_group_size: 1024,
    local_memory: 64 * 1024,
    registers: 64,
    denormals: true,
    long_atomics: true,
    ..GENERIC_GPU
};

/// Intel's data-centre GPUs, sized as one stack of a Max 1550. Their registers are twice as wide.
pub const INTEL_XE_HPC: Target = Target {
    compute_units: 64,
    local_memory: 128 * 1024,
    registers: 128,
    fp64: true,
    watchdog: false,
    speeds: Speeds { bandwidth: 1200, fp64_slowdown: 1, ..Speeds::GPU },
    ..INTEL_XE
};

const fn nvidia(sm: u32, compute_units: u32, shared_kib: u32, bandwidth: u32) -> Target {
    let (format, speeds) = (CodeFormat::Ptx { sm }, Speeds::nvidia(sm, bandwidth));
    Target { format, compute_units, local_memory: shared_kib * 1024, async_copies: sm >= 80, speeds, ..Target::H100 }
}

/// Profiles under the names that the vendors' compilers use.
pub const NAMED: &[(&str, Target)] = &[
    ("sm_52", nvidia(52, 16, 48, 200)),
    ("sm_61", nvidia(61, 20, 48, 290)),
    ("sm_75", nvidia(75, 40, 64, 300)),
    ("sm_80", nvidia(80, 108, 163, 1700)),
    ("sm_86", nvidia(86, 82, 99, 850)),
    ("sm_89", nvidia(89, 128, 99, 900)),
    ("sm_90", Target::H100),
    ("sm_100", nvidia(100, 148, 227, 7000)),
    ("sm_120", nvidia(120, 170, 99, 1600)),
    ("gfx90a", Target { compute_units: 110, ..AMD_CDNA }),
    ("gfx942", Target { matrix_cores: true, ..AMD_CDNA }),
    ("gfx950", Target { compute_units: 256, local_memory: 160 * 1024, matrix_cores: true, ..AMD_CDNA }),
    ("gfx1030", Target { compute_units: 40, ..AMD_RDNA }),
    ("gfx1100", AMD_RDNA),
    ("gfx1201", Target { compute_units: 32, ..AMD_RDNA }),
    ("tgllp", Target { compute_units: 6, max_group_size: 512, ..INTEL_XE }),
    ("dg2", INTEL_XE),
    ("pvc", INTEL_XE_HPC),
];

/// The profile called `name`.
pub fn named(name: &str) -> Option<Target> {
    NAMED.iter().find(|(known, _)| *known == name).map(|(_, target)| target.clone())
}

/// Whether the AMD GPU that its driver calls `name`, such as `gfx942:sramecc+:xnack-`, has the matrix cores that we use.
pub fn has_matrix_cores(name: &str) -> bool {
    name.split(':').next().and_then(named).is_some_and(|profile| profile.matrix_cores)
}

/// Whether the AMD or Intel GPU that its driver calls `name` is made for data centres, and so has no watchdog.
pub fn drives_no_display(name: &str) -> bool {
    ["gfx908", "gfx90a", "gfx94", "gfx95", "Data Center GPU Max"].iter().any(|family| name.contains(family))
}

/// The family of an Intel GPU. Only the data-centre and newer parts have both `double` and over 64 KiB of local memory.
pub fn intel(fp64: bool, local_memory: u32) -> Target {
    if fp64 && local_memory > INTEL_XE.local_memory { INTEL_XE_HPC } else { INTEL_XE }
}
