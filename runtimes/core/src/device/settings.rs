//! The system properties that choose and configure devices.

use std::path::PathBuf;

use updraft_ir::{CodeFormat, Target};

use super::{Api, Backend, profiles};

/// A property with a value that it cannot have.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("-D{name}={value} is not valid: expected {allowed}")]
pub struct SettingError {
    /// The property.
    pub name: &'static str,
    /// What the user wrote.
    pub value: String,
    /// What the user may write.
    pub allowed: String,
}

/// The newest SPIR-V that can be asked for is 1.6.
const NEWEST_SPIRV_MINOR: u8 = 6;

/// TornadoVM's names for its backends, with those that reach the same devices here.
const BACKEND_NAMES: [(&str, &[Backend]); 6] = [
    ("cuda", &[Backend::Cuda]),
    ("ptx", &[Backend::Cuda]),
    ("spirv", &[Backend::SpirV]),
    ("opencl", &[Backend::SpirV, Backend::OpenCl]),
    ("metal", &[Backend::OpenCl]),
    ("hip", &[Backend::OpenCl]),
];

fn backends_named(name: &str) -> Option<&'static [Backend]> {
    BACKEND_NAMES.iter().find(|(known, _)| *known == name.trim_end_matches("-backend")).map(|(_, backends)| *backends)
}

/// Something that devices can be told to do without, to try code on this machine as a lesser device would run it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Capability {
    /// `double`.
    Fp64,
    /// `float` denormals.
    Denormals,
    /// Correctly rounded `float` division and square root.
    ExactDivision,
    /// Atomic operations on 64 bits.
    LongAtomics,
    /// Launches that may take as long as they like, with no watchdog.
    LongLaunches,
    /// More than 16 KiB of work-group memory.
    LargeLocalMemory,
    /// More than 64 threads in a work-group.
    LargeGroups,
    /// Using the host's memory in place.
    SharedMemory,
    /// Intel's unified shared memory in OpenCL.
    Usm,
    /// Memory with addresses in OpenCL, and with it SPIR-V.
    Svm,
    /// Allocations that small arrays share, inside which a tool cannot see an overrun.
    Pooling,
    /// Launching a kernel while the one before it finishes.
    EarlyLaunches,
    /// NVIDIA's libraries, for library tasks.
    VendorLibraries,
}

impl Capability {
    const NAMES: [(&str, Self); 13] = [
        ("fp64", Self::Fp64),
        ("denormals", Self::Denormals),
        ("exact-division", Self::ExactDivision),
        ("long-atomics", Self::LongAtomics),
        ("long-launches", Self::LongLaunches),
        ("large-local-memory", Self::LargeLocalMemory),
        ("large-groups", Self::LargeGroups),
        ("shared-memory", Self::SharedMemory),
        ("usm", Self::Usm),
        ("svm", Self::Svm),
        ("pooling", Self::Pooling),
        ("early-launches", Self::EarlyLaunches),
        ("vendor-libraries", Self::VendorLibraries),
    ];

    fn named(name: &str) -> Option<Self> {
        Self::NAMES.iter().find(|(known, _)| *known == name).map(|(_, capability)| *capability)
    }
}

/// How devices are chosen and configured. The default is what no property gives.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    /// `tornado.spirv.runtimes`: the runtimes of the SPIR-V backend, in order of preference.
    pub spirv_runtimes: Option<Vec<Api>>,
    /// `tornado.spirv.version`, as major and minor.
    pub spirv_version: Option<(u8, u8)>,
    /// `tornado.spirv.levelzero.extended.memory=false`: keeps Level Zero's allocations within its default limit.
    pub no_extended_memory: bool,
    /// `tornado.<backend>.priority`, for the backends that have one.
    pub priorities: Vec<(Backend, i32)>,
    /// `tornado.enabled.backends`: the only backends that are listed, unless it is empty.
    pub enabled_backends: Vec<Backend>,
    /// `updraft.cache.dir`: where built kernels are kept.
    pub cache_folder: Option<PathBuf>,
    /// `updraft.cache=false`: keeps no built kernels on disk.
    pub no_cache: bool,
    /// `updraft.device.without`: what every device does without.
    pub without: Vec<Capability>,
    /// `updraft.dump.target`: other GPUs whose code is dumped too, by name.
    pub dump_targets: Vec<(String, Target)>,
    /// `updraft.interpreter` or `updraft.sanitize`: what the interpreter poses as, if it replaces all drivers.
    pub interpreter: Option<Target>,
    /// `updraft.probe=false`: uses a driver without testing it.
    pub no_probe: bool,
    /// `updraft.sanitize`: the interpreter checks the user's code, and not the compiler's work.
    pub sanitize: bool,
}

impl Settings {
    /// The SPIR-V version used unless another is asked for.
    pub const DEFAULT_SPIRV_VERSION: (u8, u8) = (1, 2);

    /// Reads the settings through `property`, which gives a system property's text. Letter case and spaces around
    /// words do not matter, and an empty value is true for a switch and otherwise unset.
    pub fn parse(property: impl Fn(&str) -> Option<String>) -> Result<Self, SettingError> {
        let reader = Reader(&property);
        let mut priorities = Vec::new();
        for (name, backend) in [
            ("tornado.cuda.priority", Backend::Cuda),
            ("tornado.ptx.priority", Backend::Cuda),
            ("tornado.spirv.priority", Backend::SpirV),
            ("tornado.opencl.priority", Backend::OpenCl),
        ] {
            let priority = reader.read(name, "a whole number", |text| text.parse::<i32>().ok())?;
            priorities.extend(priority.map(|priority| (backend, priority)));
        }
        Ok(Self {
            spirv_runtimes: reader.read("tornado.spirv.runtimes", "a list of opencl and levelzero", parse_runtimes)?,
            spirv_version: reader.read("tornado.spirv.version", "a version from 1.0 to 1.6", parse_version)?,
            no_extended_memory: reader.switch("tornado.spirv.levelzero.extended.memory")? == Some(false),
            priorities,
            enabled_backends: reader.list("tornado.enabled.backends", &BACKEND_NAMES, backends_named)?.concat(),
            interpreter: reader.interpreter()?,
            no_probe: reader.switch("updraft.probe")? == Some(false),
            sanitize: reader.switch("updraft.sanitize")?.unwrap_or(false),
            cache_folder: reader.path("updraft.cache.dir"),
            no_cache: reader.switch("updraft.cache")? == Some(false),
            without: reader.list("updraft.device.without", &Capability::NAMES, Capability::named)?,
            dump_targets: reader
                .list("updraft.dump.target", profiles::NAMED, |name| Some((name.to_owned(), profiles::named(name)?)))?,
        })
    }

    /// Whether the devices of `backend` are listed.
    pub fn enables(&self, backend: Backend) -> bool {
        self.enabled_backends.is_empty() || self.enabled_backends.contains(&backend)
    }

    /// Whether devices may use `capability`.
    pub fn allows(&self, capability: Capability) -> bool {
        !self.without.contains(&capability)
    }

    /// `target` less what devices must do without.
    pub fn restrict(&self, mut target: Target) -> Target {
        target.fp64 &= self.allows(Capability::Fp64);
        target.denormals &= self.allows(Capability::Denormals);
        target.exact_division &= self.allows(Capability::ExactDivision);
        target.long_atomics &= self.allows(Capability::LongAtomics);
        target.watchdog |= !self.allows(Capability::LongLaunches);
        if !self.allows(Capability::LargeLocalMemory) {
            target.local_memory = target.local_memory.min(16 * 1024);
        }
        if !self.allows(Capability::LargeGroups) {
            target.max_group_size = target.max_group_size.min(64);
        }
        target
    }

    /// The format of SPIR-V modules.
    pub fn spirv_format(&self) -> CodeFormat {
        CodeFormat::SpirV { minor: self.spirv_minor() }
    }

    /// Why a device that takes SPIR-V up to 1.`newest_minor` cannot take our modules, if it cannot.
    pub fn spirv_mismatch(&self, newest_minor: u8) -> Option<String> {
        let wanted = self.spirv_minor();
        (wanted > newest_minor).then(|| {
            format!(
                "the driver takes SPIR-V up to 1.{newest_minor}, not 1.{wanted}; \
                 set -Dtornado.spirv.version=1.{newest_minor}"
            )
        })
    }

    fn spirv_minor(&self) -> u8 {
        self.spirv_version.unwrap_or(Self::DEFAULT_SPIRV_VERSION).1
    }

    /// The priority that the user gave `backend`. CUDA has two flags, and the higher counts.
    pub fn priority(&self, backend: Backend) -> Option<i32> {
        self.priorities.iter().filter(|(named, _)| *named == backend).map(|(_, priority)| *priority).max()
    }
}

/// Reads properties as people type them.
pub(crate) struct Reader<'a>(pub &'a dyn Fn(&str) -> Option<String>);

impl Reader<'_> {
    pub fn text(&self, name: &str) -> Option<String> {
        (self.0)(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
    }

    /// Shells leave a `~` after `-Dname=` alone, so this expands it.
    pub fn path(&self, name: &str) -> Option<PathBuf> {
        let path = PathBuf::from(self.text(name)?);
        let in_home =
            path.strip_prefix("~").ok().and_then(|rest| Some(PathBuf::from(self.text("user.home")?).join(rest)));
        in_home.or(Some(path))
    }

    pub fn read<T>(
        &self,
        name: &'static str,
        allowed: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>, SettingError> {
        let Some(value) = self.text(name) else { return Ok(None) };
        parse(&value.to_lowercase()).map(Some).ok_or_else(|| SettingError { name, value, allowed: allowed.to_owned() })
    }

    fn list<K, T>(
        &self,
        name: &'static str,
        known: &[(&str, K)],
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Vec<T>, SettingError> {
        let allowed = format!("any of {}", known.iter().map(|(word, _)| *word).collect::<Vec<_>>().join(", "));
        Ok(self.read(name, &allowed, |list| words(list).map(parse).collect())?.unwrap_or_default())
    }

    fn interpreter(&self) -> Result<Option<Target>, SettingError> {
        let names: Vec<_> = profiles::NAMED.iter().map(|(name, _)| *name).collect();
        let parse = |name: &str| if name == "cpu" { Some(Target::CPU) } else { profiles::named(name) };
        let named = self.read("updraft.interpreter", &format!("cpu or one of {}", names.join(", ")), parse)?;
        Ok(named.or((self.switch("updraft.sanitize")? == Some(true)).then_some(Target::H100)))
    }

    pub fn switch(&self, name: &'static str) -> Result<Option<bool>, SettingError> {
        let bare = (self.0)(name).map(|_| true);
        Ok(self.read(name, "true or false", |text| text.parse().ok())?.or(bare))
    }
}

fn words(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|word| !word.is_empty())
}

fn parse_runtimes(list: &str) -> Option<Vec<Api>> {
    let mut runtimes = Vec::new();
    for word in words(list) {
        let api = [Api::OpenCl, Api::LevelZero].into_iter().find(|api| api.name().eq_ignore_ascii_case(word))?;
        if !runtimes.contains(&api) {
            runtimes.push(api);
        }
    }
    (!runtimes.is_empty()).then_some(runtimes)
}

fn parse_version(text: &str) -> Option<(u8, u8)> {
    let minor = text.strip_prefix("1.")?.parse().ok()?;
    (minor <= NEWEST_SPIRV_MINOR).then_some((1, minor))
}
