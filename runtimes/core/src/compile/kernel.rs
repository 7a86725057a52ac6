//! One kernel, emitted and built.

use crate::device::{Device, DeviceError, DiskCache, ErrorKind, Kernel, KernelSource};
use crate::exit::initialising;
use crate::{Error, Result};
use std::sync::Arc;
use std::time::{Duration, Instant};
use updraft_codegen::Module;
use updraft_ir::Function;

/// A kernel that a device can launch.
pub struct Built {
    pub kernel: Arc<dyn Kernel>,
    /// What the driver was given, unless the user wrote it.
    pub module: Option<Module>,
    pub emit_time: Duration,
    pub build_time: Duration,
}

impl Built {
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
        Ok(Built { kernel: built, module: Some(module), emit_time, build_time: start.elapsed() - emit_time })
    }
}

/// A driver that rejects a kernel has changed nothing, so the task can still run elsewhere.
fn refusal(name: &str, error: DeviceError) -> Error {
    match error.kind {
        ErrorKind::Build | ErrorKind::Unsupported => Error::Refused(format!("Cannot compile {name} for {error}")),
        _ => error.into(),
    }
}
