//! Finds devices and puts them in order, starting as few drivers as the question needs.
//!
//! Backends are ordered by the user's priority, then by the standing of their first device, then CUDA before SPIR-V before
//! OpenCL C. Within a backend, runtimes keep their listed order and each runtime's devices go by standing.

use std::cmp::Reverse;
use std::sync::{Arc, OnceLock};

use super::{Api, Backend, Device, DeviceClass, Settings};

/// What one runtime found.
#[derive(Default)]
pub struct Discovery {
    /// The usable devices, once for each backend that serves them.
    pub devices: Vec<Arc<dyn Device>>,
    /// Why a driver or device that is installed cannot be used. A driver that is not installed is no problem.
    pub problems: Vec<String>,
}

impl Discovery {
    /// What a runtime finds when `library` fails to open with `error`: nothing, and a problem unless it is just absent.
    pub fn unloadable(library: &str, error: &str) -> Self {
        // Linux gives the bare name of a library that it did not find, and a path or a dependency's name otherwise.
        let present = cfg!(target_os = "linux") && !error.starts_with(library);
        let problem = present.then(|| format!("{library} is installed, but cannot be loaded: {error}"));
        Self { devices: Vec::new(), problems: problem.into_iter().collect() }
    }
}

/// Loads a runtime's driver and lists its devices.
pub type Discover = Box<dyn Fn(&Settings) -> Discovery + Send + Sync>;

/// A backend that has devices.
#[derive(Clone)]
pub struct BackendDevices {
    /// The backend.
    pub backend: Backend,
    /// Its devices, the default first.
    pub devices: Vec<Arc<dyn Device>>,
}

/// In the order that breaks ties.
const BACKENDS: [Backend; 3] = [Backend::Cuda, Backend::SpirV, Backend::OpenCl];

/// The priority of a backend that was given none: the highest of TornadoVM's defaults, so that a number that puts a
/// backend first there does so here.
const NEUTRAL_PRIORITY: i32 = 11;

/// A device's class, whether it lacks `double`, and whether it flushes denormals.
type Standing = (DeviceClass, bool, bool);

const BEST_STANDING: Standing = (DeviceClass::DiscreteGpu, false, false);

/// Lower goes first.
fn standing(device: &dyn Device) -> Standing {
    let info = device.info();
    (info.class, !info.target.fp64, !info.target.denormals)
}

struct LazyRuntime {
    api: Api,
    discover: Discover,
    found: OnceLock<Discovery>,
}

/// All the devices of this machine, numbered `backend:device`.
pub struct Devices {
    settings: Settings,
    runtimes: Vec<LazyRuntime>,
    notify: Box<dyn Fn(&str) + Send + Sync>,
    default: OnceLock<Option<Arc<dyn Device>>>,
    backends: OnceLock<Vec<BackendDevices>>,
}

impl Devices {
    /// Starts no driver yet. `notify` gets a line for the user when a runtime that they asked for is skipped.
    pub fn new(
        settings: Settings,
        runtimes: Vec<(Api, Discover)>,
        notify: impl Fn(&str) + Send + Sync + 'static,
    ) -> Self {
        let runtimes =
            runtimes.into_iter().map(|(api, discover)| LazyRuntime { api, discover, found: OnceLock::new() });
        Self {
            settings,
            runtimes: runtimes.collect(),
            notify: Box::new(notify),
            default: OnceLock::new(),
            backends: OnceLock::new(),
        }
    }

    /// The settings that devices were found with.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Device `0:0`, if there is any. Drivers that cannot offer a better one are not started.
    pub fn default_device(&self) -> Option<&Arc<dyn Device>> {
        let choose = || {
            let device = self.choose_default();
            self.report_skipped_runtime(device.as_deref());
            self.report_unusable_gpu(device.as_deref());
            device
        };
        self.default.get_or_init(choose).as_ref()
    }

    /// Device `backend:index`. Any but `0:0` starts every driver.
    pub fn get(&self, backend: usize, index: usize) -> Option<&Arc<dyn Device>> {
        if (backend, index) == (0, 0) {
            self.default_device()
        } else {
            self.backends().get(backend)?.devices.get(index)
        }
    }

    /// Every backend that has a device, in order. Starts every driver.
    pub fn backends(&self) -> &[BackendDevices] {
        self.backends.get_or_init(|| {
            self.default_device();
            let all = BACKENDS.map(|backend| BackendDevices { backend, devices: self.devices_of(backend).collect() });
            let mut backends: Vec<_> = all.into_iter().filter(|backend| !backend.devices.is_empty()).collect();
            backends.sort_by_key(|backend| (self.rank(backend.backend), standing(&*backend.devices[0])));
            backends
        })
    }

    /// Why installed drivers or devices are not listed. Starts every driver.
    pub fn problems(&self) -> Vec<&str> {
        self.backends();
        let found = self.runtimes.iter().filter_map(|runtime| runtime.found.get());
        found.flat_map(|found| &found.problems).map(String::as_str).collect()
    }

    /// Lower goes first. A backend that the user named wins a tie with one that they did not.
    fn rank(&self, backend: Backend) -> Reverse<(i32, bool)> {
        let priority = self.settings.priority(backend);
        Reverse((priority.unwrap_or(NEUTRAL_PRIORITY), priority.is_some()))
    }

    fn choose_default(&self) -> Option<Arc<dyn Device>> {
        let mut backends = BACKENDS;
        backends.sort_by_key(|&backend| self.rank(backend));
        backends.chunk_by(|&a, &b| self.rank(a) == self.rank(b)).find_map(|tied| {
            let mut best: Option<Arc<dyn Device>> = None;
            for device in tied.iter().filter_map(|&backend| self.devices_of(backend).next()) {
                if standing(&*device) == BEST_STANDING {
                    return Some(device);
                }
                best = best.filter(|best| standing(&**best) <= standing(&*device)).or(Some(device));
            }
            best
        })
    }

    /// Lazy: a runtime starts when the iterator reaches it.
    fn devices_of(&self, backend: Backend) -> impl Iterator<Item = Arc<dyn Device>> {
        let apis = match backend {
            Backend::Cuda => &[Api::Cuda],
            Backend::OpenCl => &[Api::OpenCl],
            Backend::SpirV => self.settings.spirv_runtimes.as_deref().unwrap_or(&[Api::OpenCl, Api::LevelZero]),
        };
        apis.iter().flat_map(move |&api| self.devices_in(api, backend))
    }

    fn devices_in(&self, api: Api, backend: Backend) -> impl Iterator<Item = Arc<dyn Device>> {
        let found = self.settings.enables(backend).then(|| self.discovery(api)).flatten();
        let devices = found.into_iter().flat_map(|found| &found.devices);
        devices.filter(move |device| device.info().backend == backend).cloned()
    }

    fn discovery(&self, api: Api) -> Option<&Discovery> {
        let runtime = self.runtimes.iter().find(|runtime| runtime.api == api)?;
        Some(runtime.found.get_or_init(|| {
            let mut found = (runtime.discover)(&self.settings);
            found.devices.sort_by_key(|device| standing(&**device));
            found
        }))
    }

    /// With no device at all, the host reports every problem.
    fn report_unusable_gpu(&self, default: Option<&dyn Device>) {
        let cuda = self.runtimes.iter().filter(|runtime| runtime.api == Api::Cuda).find_map(|it| it.found.get());
        let problem = cuda.filter(|found| found.devices.is_empty()).and_then(|found| found.problems.first());
        if let Some((problem, device)) = problem.zip(default) {
            (self.notify)(&format!("{problem}; using {} instead", device.info().label()));
        }
    }

    fn report_skipped_runtime(&self, default: Option<&dyn Device>) {
        let Some(&wanted) = self.settings.spirv_runtimes.as_ref().and_then(|runtimes| runtimes.first()) else { return };
        // Whatever the runtime had, a higher priority or a discrete CUDA device would have come first.
        let outranked = default.map(Device::info).is_some_and(|info| {
            let (rank, spirv) = (self.rank(info.backend), self.rank(Backend::SpirV));
            rank < spirv || (rank == spirv && (info.backend, info.class) == (Backend::Cuda, DeviceClass::DiscreteGpu))
        });
        if outranked || self.devices_in(wanted, Backend::SpirV).next().is_some() {
            return;
        }
        let why = self.discovery(wanted).and_then(|found| found.problems.first());
        (self.notify)(&format!(
            "-Dtornado.spirv.runtimes names {} first, but it has no SPIR-V device{}; using {} instead",
            wanted.name().to_lowercase(),
            why.map(|why| format!(" ({why})")).unwrap_or_default(),
            default.map_or_else(|| "the JVM".to_owned(), |device| device.info().label()),
        ));
    }
}
