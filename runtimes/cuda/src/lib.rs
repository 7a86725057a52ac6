//! Runs PTX kernels on NVIDIA GPUs. It needs the driver only, version 12.0 or later, and no toolkit.

mod context;
mod describe;
mod device;
mod driver;
mod graph;
mod kernel;
mod libraries;
mod memory;
mod module;
mod nvrtc;
mod queue;

use std::sync::Arc;

use cudarc::driver::sys::CUresult;
use updraft_runtime::device::{Discovery, Settings};

use crate::context::describe_status;
use crate::device::CudaDevice;

/// As `cuDriverGetVersion` counts.
const OLDEST_DRIVER: i32 = 12_000;

/// Lists the GPUs that the CUDA driver shows.
pub fn discover(settings: &Settings) -> Discovery {
    let mut found = Discovery::default();
    if let Err(error) = &*driver::LIBRARY {
        return Discovery::unloadable(driver::NAME, error);
    }
    let devices =
        start_driver().map(|(version, count)| (0..count).map(move |n| describe::describe(n, version, settings)));
    for device in devices.map_or_else(|why| vec![Err(why)], Vec::from_iter) {
        match device {
            Ok((device, info)) => found.devices.push(Arc::new(CudaDevice::new(device, info, settings))),
            Err(why) => found.problems.push(format!("CUDA: {why}")),
        }
    }
    found
}

/// Does the slow part of [`discover`] beforehand. Whatever goes wrong is left for that to report.
pub fn start() {
    if driver::LIBRARY.is_ok() {
        _ = start_driver();
    }
}

/// Returns the driver's version and its number of devices.
fn start_driver() -> Result<(i32, i32), String> {
    let (mut version, mut count) = (0, 0);
    // SAFETY: this call is allowed before `cuInit`.
    succeeded("cuDriverGetVersion", unsafe { driver::cuDriverGetVersion(&mut version) })?;
    if version < OLDEST_DRIVER {
        let version = describe::version_name(version);
        return Err(format!("the driver is for CUDA {version}; install one for CUDA 12.0 or later (release 525)"));
    }
    // SAFETY: the flags must be zero.
    match unsafe { driver::cuInit(0) } {
        // The user has hidden the GPUs.
        CUresult::CUDA_ERROR_NO_DEVICE if std::env::var_os("CUDA_VISIBLE_DEVICES").is_some() => {
            return Ok((version, 0));
        }
        status => succeeded("cuInit", status)?,
    }
    // SAFETY: the driver has started.
    succeeded("cuDeviceGetCount", unsafe { driver::cuDeviceGetCount(&mut count) })?;
    Ok((version, count))
}

fn succeeded(call: &str, status: CUresult) -> Result<(), String> {
    if status == CUresult::CUDA_SUCCESS { Ok(()) } else { Err(describe_status(call, status)) }
}
