//! One kernel, emitted and built.

use crate::device::{Device, DeviceError, DiskCache, ErrorKind, Kernel, KernelSource};
use crate::exit::initialising;
use crate::{Error, Result};
use rustc_hash::FxHashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};
use updraft_codegen::Module;
use updraft_ir::{Effect, Function, Target};

/// The share of the device's room from which it counts as full.
const FULL: f64 = 0.9;

/// A kernel that a device can launch.
pub struct Built {
    pub kernel: Arc<dyn Kernel>,
    /// What the driver was given, unless the user wrote it.
    pub module: Option<Module>,
    /// What it does to memory, if it does nothing else that other kernels could notice.
    pub conduct: Option<Conduct>,
    pub emit_time: Duration,
    pub build_time: Duration,
}

/// What decides whether a kernel can run beside another.
pub struct Conduct {
    /// For each of its buffers, whether it may be written.
    pub writes: Vec<bool>,
    /// See [`Function::is_long`].
    pub is_long: bool,
    /// So many of its groups leave next to no room on the device.
    pub filling_groups: u64,
}

impl Conduct {
    fn of(kernel: &Function, module: &Module, target: &Target) -> Option<Conduct> {
        let (mut written, mut is_quiet) = (FxHashSet::default(), !module.can_fail);
        kernel.body.walk_ops(|op| {
            written.extend(op.effect.writes());
            is_quiet &= !matches!(op.effect, Effect::Print(_) | Effect::Notice(_));
        });
        let writes = kernel.global_buffers().map(|buffer| written.contains(&buffer)).collect();
        let threads: u32 = kernel.group_size.map_or(1, |size| size.iter().product());
        let resident = kernel.resident_groups.map_or_else(|| target.speeds.groups_at_once(threads.into()), f64::from);
        let filling_groups = (FULL * resident * f64::from(target.compute_units)) as u64;
        is_quiet.then_some(Conduct { writes, is_long: kernel.is_long, filling_groups })
    }
}

impl Built {
    /// A kernel that someone else wrote, and whose build began at `start`.
    pub(super) fn foreign(kernel: Arc<dyn Kernel>, start: Instant) -> Built {
        Built { kernel, module: None, conduct: None, emit_time: Duration::ZERO, build_time: start.elapsed() }
    }

    pub(super) fn new(
        device: &dyn Device,
        disk: &DiskCache,
        kernel: &Function,
        options: updraft_codegen::Options,
        flags: &str,
    ) -> Result<Built> {
        let start = Instant::now();
        let module = updraft_codegen::emit(kernel, &device.info().target, &options).map_err(|cause| {
            let message = format!("Cannot compile {} for {}: {cause}", kernel.name, device.info().label());
            match cause {
                updraft_codegen::Error::NoFp64 { .. } => Error::NeedsFp64(message),
                _ => Error::Refused(message),
            }
        })?;
        let emit_time = start.elapsed();
        let build = |source: KernelSource<'_>| disk.build(device, &KernelSource { options: flags, ..source });
        let built = device
            .interpret(kernel, &options)
            .unwrap_or_else(|| initialising(|| KernelSource::with_module(&module, build)));
        let built = built.map_err(|error| refusal(&kernel.name, error))?;
        let (conduct, build_time) = (Conduct::of(kernel, &module, &device.info().target), start.elapsed() - emit_time);
        Ok(Built { kernel: built, module: Some(module), conduct, emit_time, build_time })
    }
}

/// A driver that rejects a kernel has changed nothing, so the task can still run elsewhere.
fn refusal(name: &str, error: DeviceError) -> Error {
    match error.kind {
        ErrorKind::Build | ErrorKind::Unsupported => Error::Refused(format!("Cannot compile {name} for {error}")),
        _ => error.into(),
    }
}
