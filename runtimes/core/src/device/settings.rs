//! The system properties that choose and configure devices.

use std::path::PathBuf;

use super::{Api, Backend};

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
    /// `updraft.cache.dir`: where built kernels are kept.
    pub cache_folder: Option<PathBuf>,
    /// `updraft.cache=false`: keeps no built kernels on disk.
    pub no_cache: bool,
}

impl Settings {
    /// The SPIR-V version used unless another is asked for.
    pub const DEFAULT_SPIRV_VERSION: (u8, u8) = (1, 2);

    /// Reads the settings through `property`, which gives a system property's text. Letter case and spaces around
    /// words do not matter, and an empty value counts as unset.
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
            cache_folder: reader.text("updraft.cache.dir").map(PathBuf::from),
            no_cache: reader.switch("updraft.cache")? == Some(false),
        })
    }

    /// The priority that the user gave `backend`. CUDA has two flags, and the higher counts.
    pub fn priority(&self, backend: Backend) -> Option<i32> {
        self.priorities.iter().filter(|(named, _)| *named == backend).map(|(_, priority)| *priority).max()
    }
}

struct Reader<'a>(&'a dyn Fn(&str) -> Option<String>);

impl Reader<'_> {
    fn text(&self, name: &str) -> Option<String> {
        (self.0)(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
    }

    fn read<T>(
        &self,
        name: &'static str,
        allowed: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>, SettingError> {
        let Some(value) = self.text(name) else { return Ok(None) };
        parse(&value.to_lowercase()).map(Some).ok_or_else(|| SettingError { name, value, allowed: allowed.to_owned() })
    }

    fn switch(&self, name: &'static str) -> Result<Option<bool>, SettingError> {
        self.read(name, "true or false", |text| text.parse().ok())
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
