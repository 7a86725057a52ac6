//! From a task's function to kernels on a device, through caches that all plans share.
//!
//! Equal functions form a [`Family`]. Each of its [`Variant`]s serves the arguments that pass its guards, and equal
//! kernels of any variants are built once.

mod cache;
mod files;
mod kernel;
mod library;
mod prebuilt;
mod rivals;
mod slices;
mod threads;
mod variant;
mod work;

pub(crate) use files::{announce, dump};
pub(crate) use kernel::Built;
pub use library::LibraryTask;
pub use prebuilt::{Prebuilt, PrebuiltArgument};
pub(crate) use threads::{compiler_thread, in_parallel};
pub(crate) use variant::{Family, Leave, Recipe, Variant};
pub(crate) use work::{Call, Operand, Part, Step, Work, new_launch_number};

use crate::Result;
use crate::device::{Device, DeviceClass, DiskCache};
use cache::Cache;
use parking_lot::Mutex;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use updraft_ir::Function;

/// A server that keeps loading new classes must not keep all their kernels. Plans hold their own, so forgetting one
/// only means that the next new plan goes to the disk cache.
const KEPT: usize = 1024;

/// A CPU driver keeps its compiler's state with each kernel, which takes megabytes.
const KEPT_ON_A_CPU: usize = 64;

/// A kernel, the emitter's options and the driver's.
type KernelKey = (Function, updraft_codegen::Options, String);

/// The compiled code of one device.
pub(crate) struct Compiler {
    device: Arc<dyn Device>,
    disk: Arc<DiskCache>,
    families: Cache<(Arc<Function>, Recipe), Family>,
    /// Whoever holds a kernel's lock is building it.
    kernels: Cache<KernelKey, Mutex<Option<Arc<Built>>>>,
    has_told_of_soft_double: AtomicBool,
}

impl Compiler {
    pub fn new(device: Arc<dyn Device>, disk: Arc<DiskCache>) -> Self {
        let kept = if device.info().class == DeviceClass::Cpu { KEPT_ON_A_CPU } else { KEPT };
        Self {
            device,
            disk,
            families: Cache::new(kept),
            kernels: Cache::new(2 * kept),
            has_told_of_soft_double: false.into(),
        }
    }

    pub fn family(&self, function: &Arc<Function>, recipe: &Recipe) -> Arc<Family> {
        self.families
            .get_or_insert((function.clone(), recipe.clone()), || Family::new(function.clone(), recipe.clone()))
    }

    /// What `double` costs, if the device has none and these are the first kernels to use it.
    fn notice_of_soft_double(&self, kernels: &[Function]) -> Option<String> {
        let info = Some(self.device.info()).filter(|info| !info.target.fp64)?;
        let (kernel, loc) =
            kernels.iter().find_map(|kernel| Some((kernel, updraft_codegen::use_of_double(kernel)?)))?;
        let place = kernel.source.users_frame(loc).map_or_else(|| kernel.name.clone(), ToString::to_string);
        (!self.has_told_of_soft_double.swap(true, Relaxed)).then(|| {
            format!(
                "{place} uses double, which {} does not have. It is computed exactly in software, at about 100 times \
                 the cost of float. For speed, use float values and literals (1.0f).",
                info.label()
            )
        })
    }

    fn kernel(&self, kernel: &Function, options: updraft_codegen::Options, flags: &str) -> Result<Arc<Built>> {
        let slot = self.kernels.get_or_insert((kernel.clone(), options, flags.to_owned()), Mutex::default);
        let mut slot = slot.lock();
        let built = match slot.take() {
            Some(built) => built,
            None => Arc::new(Built::new(&*self.device, &self.disk, kernel, options, flags)?),
        };
        Ok(slot.insert(built).clone())
    }
}
