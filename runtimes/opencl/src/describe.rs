//! Asks a driver what a device can do, and decides which backends can serve it.

use bytemuck::Pod;
use ocl::core::{self, DeviceId, PlatformId, PlatformInfo};
use ocl::ffi;
use updraft_ir::{CodeFormat, DeviceKind, Quirks, Target};
use updraft_runtime::device::{ALIGNMENT, Api, Backend, Capability, DeviceClass, DeviceInfo, Settings, profiles};

use crate::handle::{self, Raw};
use crate::loader;
use crate::memory::Model;
use crate::usm::Usm;

const AMD: u32 = 0x1002;
const INTEL: u32 = 0x8086;
const NVIDIA: u32 = 0x10de;

const CL_DEVICE_KERNEL_EXEC_TIMEOUT_NV: u32 = 0x4005;
const CL_DEVICE_MAX_WORK_GROUP_SIZE_AMD: u32 = 0x4031;
const CL_DEVICE_WAVEFRONT_WIDTH_AMD: u32 = 0x4043;

/// An allocation is rounded up, and then has room added so that it can be aligned.
const ALIGNMENT_SLACK: u64 = 2 * ALIGNMENT as u64;

/// A device of a platform.
#[derive(Clone, Copy)]
pub struct Physical {
    pub platform: PlatformId,
    pub device: DeviceId,
}

/// A device as one backend uses it.
pub struct View {
    pub physical: Physical,
    pub info: DeviceInfo,
    pub model: Model,
    /// Whether buffers have exactly the size asked for, so that a tool sees every overrun.
    pub has_exact_buffers: bool,
    /// The size above which Intel's driver allocates only if it is asked in so many words.
    pub usual_allocation_limit: Option<u64>,
    /// What every build needs.
    pub build_options: String,
    /// Why the device cannot do as the user asked, which is an error once they use it.
    pub refusal: Option<String>,
}

impl Physical {
    /// The device under each backend that it could have, or why it cannot have it.
    pub fn views(self, settings: &Settings) -> Vec<Result<View, String>> {
        let problem = |why: &str| format!("OpenCL: {} {why}", self.text(ffi::CL_DEVICE_NAME));
        if let Some(why) = self.unusable() {
            return vec![Err(problem(why))];
        }
        let addressed = self.addressed_model(settings);
        let for_source = addressed.filter(|model| matches!(model, Model::System)).unwrap_or(Model::Buffers);
        let source = Ok(self.view(settings, CodeFormat::OpenClC, for_source));
        let Some(newest) = self.newest_spirv_minor() else { return vec![source] };
        let spirv = match (addressed, settings.spirv_mismatch(newest)) {
            (None, _) => Err(problem("gets only OpenCL C: SPIR-V needs shared virtual memory")),
            (_, Some(why)) if settings.spirv_version.is_none() => Err(problem(&format!("gets only OpenCL C: {why}"))),
            (Some(model), refusal) => Ok(View { refusal, ..self.view(settings, settings.spirv_format(), model) }),
        };
        vec![spirv, source]
    }

    /// The answer to a query, which is empty if the driver does not know it.
    fn array<T: Pod>(self, name: u32) -> Vec<T> {
        let bytes = core::get_device_info_raw(self.device, name).unwrap_or_default();
        bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect()
    }

    fn text(self, name: u32) -> String {
        handle::text(&self.array(name))
    }

    fn platform_text(self, name: PlatformInfo) -> String {
        core::get_platform_info(self.platform, name)
            .map(|answer| answer.to_string().trim().to_owned())
            .unwrap_or_default()
    }

    fn int(self, name: u32) -> u32 {
        self.array(name).first().copied().unwrap_or(0)
    }

    /// Also for `size_t` and bit fields, since hosts are 64-bit.
    fn long(self, name: u32) -> u64 {
        self.array(name).first().copied().unwrap_or(0)
    }

    fn has_extension(self, extension: &str) -> bool {
        self.text(ffi::CL_DEVICE_EXTENSIONS).split_whitespace().any(|listed| listed == extension)
    }

    /// The version is reported as `OpenCL <major>.<minor> <anything>`.
    fn version(self) -> (u8, u8) {
        let text = self.text(ffi::CL_DEVICE_VERSION);
        let numbers = text.split_whitespace().nth(1).and_then(|version| version.split_once('.'));
        numbers.and_then(|(major, minor)| major.parse().ok().zip(minor.parse().ok())).unwrap_or((1, 0))
    }

    fn unusable(self) -> Option<&'static str> {
        let embedded = self.text(ffi::CL_DEVICE_PROFILE) == "EMBEDDED_PROFILE";
        [
            (self.int(ffi::CL_DEVICE_AVAILABLE) == 0, "is not available"),
            (self.version() < (1, 2), "is older than OpenCL 1.2"),
            (self.int(ffi::CL_DEVICE_COMPILER_AVAILABLE) == 0, "has no compiler"),
            (self.int(ffi::CL_DEVICE_ENDIAN_LITTLE) == 0, "is big-endian"),
            (!self.has_float(ffi::CL_FP_ROUND_TO_NEAREST), "does not round to nearest"),
            (!self.has_float(ffi::CL_FP_INF_NAN), "has no infinities or NaN"),
            (embedded && !self.has_extension("cles_khr_int64"), "has no 64-bit integers"),
        ]
        .into_iter()
        .find_map(|(applies, why)| applies.then_some(why))
    }

    fn has_version(self, version: (u8, u8)) -> bool {
        self.version() >= version && loader::load().is_ok_and(|loader| loader.has_version_2_1)
    }

    fn newest_spirv_minor(self) -> Option<u8> {
        let versions = self.has_version((2, 1)).then(|| self.text(ffi::CL_DEVICE_IL_VERSION))?;
        versions.split_whitespace().filter_map(|version| version.strip_prefix("SPIR-V_1.")?.parse().ok()).max()
    }

    /// The best way to have memory with 64-bit addresses, if there is one.
    fn addressed_model(self, settings: &Settings) -> Option<Model> {
        if !self.has_version((2, 0)) || !settings.allows(Capability::Svm) || self.int(ffi::CL_DEVICE_ADDRESS_BITS) != 64
        {
            return None;
        }
        let svm = |kind| self.long(ffi::CL_DEVICE_SVM_CAPABILITIES) & kind != 0;
        if self.has_hosts_memory(settings) && svm(ffi::CL_DEVICE_SVM_FINE_GRAIN_SYSTEM) {
            return Some(Model::System);
        }
        let usm = settings.allows(Capability::Usm) && self.has_extension("cl_intel_unified_shared_memory");
        usm.then(|| Usm::load(Raw(self.platform.as_ptr()))).flatten().map(Model::Usm).or_else(|| {
            svm(ffi::CL_DEVICE_SVM_COARSE_GRAIN_BUFFER)
                .then(|| Model::Svm { fine_grained: svm(ffi::CL_DEVICE_SVM_FINE_GRAIN_BUFFER) })
        })
    }

    fn has_hosts_memory(self, settings: &Settings) -> bool {
        matches!(self.class(), DeviceClass::Cpu | DeviceClass::IntegratedGpu)
            && settings.allows(Capability::SharedMemory)
    }

    fn class(self) -> DeviceClass {
        let is = |kind| self.long(ffi::CL_DEVICE_TYPE) & kind != 0;
        match (is(ffi::CL_DEVICE_TYPE_GPU), is(ffi::CL_DEVICE_TYPE_CPU)) {
            (true, _) if self.int(ffi::CL_DEVICE_HOST_UNIFIED_MEMORY) != 0 => DeviceClass::IntegratedGpu,
            (true, _) => DeviceClass::DiscreteGpu,
            (false, true) => DeviceClass::Cpu,
            (false, false) => DeviceClass::Accelerator,
        }
    }

    fn has_float(self, feature: u64) -> bool {
        self.long(ffi::CL_DEVICE_SINGLE_FP_CONFIG) & feature != 0
    }

    /// Only NVIDIA's driver tells.
    fn has_watchdog(self) -> bool {
        if self.has_extension("cl_nv_device_attribute_query") {
            return self.int(CL_DEVICE_KERNEL_EXEC_TIMEOUT_NV) != 0;
        }
        self.is_gpu() && !profiles::drives_no_display(&self.text(ffi::CL_DEVICE_NAME))
    }

    fn is_gpu(self) -> bool {
        matches!(self.class(), DeviceClass::DiscreteGpu | DeviceClass::IntegratedGpu)
    }

    /// The largest allocation, and the driver's usual limit if it has to be asked to go beyond that.
    fn allocation_limits(self, settings: &Settings) -> (u64, Option<u64>) {
        let [usual, all] = [ffi::CL_DEVICE_MAX_MEM_ALLOC_SIZE, ffi::CL_DEVICE_GLOBAL_MEM_SIZE].map(|it| self.long(it));
        let is_intels = self.is_gpu() && self.has_extension("cl_intel_unified_shared_memory");
        let is_intels = is_intels && self.int(ffi::CL_DEVICE_VENDOR_ID) == INTEL;
        if is_intels && !settings.no_extended_memory && all > usual { (all, Some(usual)) } else { (usual, None) }
    }

    fn target(self, format: CodeFormat) -> Target {
        let vendor = self.int(ffi::CL_DEVICE_VENDOR_ID);
        let compute_units = self.int(ffi::CL_DEVICE_MAX_COMPUTE_UNITS).max(1);
        // NVIDIA's compiler puts a few bytes of its own there, and aligns ours after them.
        let reserved = if vendor == NVIDIA { 128 } else { 0 };
        let local_memory = saturate(self.long(ffi::CL_DEVICE_LOCAL_MEM_SIZE)).saturating_sub(reserved);
        let fp64 = self.long(ffi::CL_DEVICE_DOUBLE_FP_CONFIG) != 0;
        let family = match (self.class(), vendor) {
            (DeviceClass::Cpu, _) => {
                let subgroup_size = self.int(ffi::CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT).clamp(4, 16);
                Target { compute_units, subgroup_size, ..Target::CPU }
            }
            (_, NVIDIA) => Target { compute_units, ..Target::H100 },
            (_, AMD) if self.int(CL_DEVICE_WAVEFRONT_WIDTH_AMD) == 32 => Target { compute_units, ..profiles::AMD_RDNA },
            (_, AMD) => {
                let name = self.text(ffi::CL_DEVICE_NAME);
                let matrix_cores = format == CodeFormat::OpenClC && profiles::has_matrix_cores(&name);
                Target { compute_units, matrix_cores, ..profiles::AMD_CDNA }
            }
            // Intel counts vector engines, of which a core has 8 or 16.
            (_, INTEL) => Target { compute_units: compute_units.div_ceil(8), ..profiles::intel(fp64, local_memory) },
            _ => Target { compute_units, ..profiles::GENERIC_GPU },
        };
        // A CPU driver may report the present rate, which would give each process another target.
        let clock_mhz = if family.kind == DeviceKind::Gpu { self.int(ffi::CL_DEVICE_MAX_CLOCK_FREQUENCY) } else { 0 };
        // Intel's CPU driver uses the processor's exact instructions, without saying so.
        let intel_cpu = family.kind == DeviceKind::Cpu && vendor == INTEL;
        // AMD's usual answer is only the limit for kernels that do not state their size, and ours all do.
        let stated_size = if vendor == AMD { self.long(CL_DEVICE_MAX_WORK_GROUP_SIZE_AMD) } else { 0 };
        Target {
            format,
            max_group_size: saturate(self.long(ffi::CL_DEVICE_MAX_WORK_GROUP_SIZE).max(stated_size)),
            watchdog: self.has_watchdog(),
            local_memory,
            fp64,
            denormals: self.has_float(ffi::CL_FP_DENORM),
            exact_division: intel_cpu || self.has_float(ffi::CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT),
            long_atomics: ["base", "extended"]
                .iter()
                .all(|set| self.has_extension(&format!("cl_khr_int64_{set}_atomics"))),
            async_copies: false,
            speeds: family.speeds.at_clock(clock_mhz),
            // PoCL reports the processor's vendor. Any other CPU driver is treated with the caution that Intel's needs.
            quirks: if self.text(ffi::CL_DEVICE_VERSION).contains("PoCL") {
                Quirks::POCL
            } else if self.platform_text(PlatformInfo::Name) == "rusticl" {
                Quirks::RUSTICL
            } else {
                family.quirks
            },
            ..family
        }
    }

    fn view(self, settings: &Settings, format: CodeFormat, model: Model) -> View {
        let mut target = settings.restrict(self.target(format));
        // A device that is told to do without denormals really does. A CPU then flushes those of `double` too.
        let flushes = !settings.allows(Capability::Denormals);
        target.fp64 &= !(flushes && target.kind == DeviceKind::Cpu);
        let extents: Vec<u64> = self.array(ffi::CL_DEVICE_MAX_WORK_ITEM_SIZES);
        let extent = |axis: usize| extents.get(axis).map_or(1, |&threads| saturate(threads)).min(target.max_group_size);
        let exact = target.exact_division && self.has_float(ffi::CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT);
        let platform_version = self.platform_text(PlatformInfo::Version);
        let (largest_allocation, usual_allocation_limit) = self.allocation_limits(settings);
        let info = DeviceInfo {
            name: self.text(ffi::CL_DEVICE_NAME),
            platform: self.platform_text(PlatformInfo::Name),
            driver_version: format!("{} ({platform_version})", self.text(ffi::CL_DRIVER_VERSION)),
            language_version: self.text(ffi::CL_DEVICE_OPENCL_C_VERSION),
            backend: if format == CodeFormat::OpenClC { Backend::OpenCl } else { Backend::SpirV },
            api: Api::OpenCl,
            class: self.class(),
            memory_bytes: self.long(ffi::CL_DEVICE_GLOBAL_MEM_SIZE),
            max_allocation_bytes: largest_allocation.saturating_sub(ALIGNMENT_SLACK),
            constant_bytes: self.long(ffi::CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE),
            clock_mhz: self.int(ffi::CL_DEVICE_MAX_CLOCK_FREQUENCY),
            max_group_extent: [0, 1, 2].map(extent),
            shares_host_memory: matches!(model, Model::System | Model::Buffers) && self.has_hosts_memory(settings),
            has_addresses: !matches!(model, Model::Buffers),
            target,
        };
        let options = [
            (exact, "-cl-fp32-correctly-rounded-divide-sqrt"),
            (flushes, "-cl-denorms-are-zero"),
            (usual_allocation_limit.is_some(), "-cl-intel-greater-than-4GB-buffer-required"),
        ];
        let options: Vec<_> = options.into_iter().filter_map(|(wanted, option)| wanted.then_some(option)).collect();
        let build_options = options.join(" ");
        let has_exact_buffers = !settings.allows(Capability::Pooling);
        View { physical: self, info, model, has_exact_buffers, usual_allocation_limit, build_options, refusal: None }
    }
}

fn saturate(value: u64) -> u32 {
    value.try_into().unwrap_or(u32::MAX)
}
