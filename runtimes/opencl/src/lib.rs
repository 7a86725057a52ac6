//! Runs kernels through OpenCL 1.2 or later: as SPIR-V where the driver takes it, and as OpenCL C everywhere.
//!
//! Devices are found and described through `ocl`'s safe layer. Whatever needs a context uses its raw bindings, because
//! the safe ones panic where a lost device must give an error: on a status that only a vendor defines, and when a release
//! fails. They also have no shared virtual memory.

mod borrowed;
mod context;
mod describe;
mod device;
mod handle;
#[cfg(target_os = "linux")]
mod installed;
mod kernel;
mod loader;
mod memory;
mod queue;
#[cfg(target_os = "linux")]
mod signals;
mod stacks;
mod usm;

use std::sync::{Arc, Mutex};

use ocl::core::{self, DeviceType};
use ocl::ffi;
use updraft_runtime::device::{Discovery, Settings};

use crate::describe::Physical;
use crate::device::OpenClDevice;

/// Lists the devices of every OpenCL platform, once for each backend that can serve them.
pub fn discover(settings: &Settings) -> Discovery {
    // PoCL tells a second thread that it has no devices while the first is starting them.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _guard = ONE_AT_A_TIME.lock();
    stacks::with_large_default(|| list_devices(settings))
}

fn list_devices(settings: &Settings) -> Discovery {
    let mut found = Discovery::default();
    #[cfg(target_os = "linux")]
    let installed = installed::load_drivers(&mut found.problems);
    #[cfg(not(target_os = "linux"))]
    let installed = false;
    if let Err(why) = loader::load() {
        if installed {
            found.problems.push(format!("OpenCL: a driver is installed, but the OpenCL loader is not ({why})"));
        }
        return found;
    }
    // With no platform, `ocl` would wait ten seconds for one to appear.
    let mut count = 0;
    // SAFETY: this asks only for the count.
    if unsafe { ffi::clGetPlatformIDs(0, std::ptr::null_mut(), &mut count) } != ffi::CL_SUCCESS || count == 0 {
        return found;
    }
    for platform in core::get_platform_ids().unwrap_or_default() {
        #[cfg(target_os = "linux")]
        signals::protect_handlers();
        for device in core::get_device_ids(platform, Some(DeviceType::ALL), None).unwrap_or_default() {
            for view in (Physical { platform, device }).views(settings) {
                match view {
                    Ok(view) => found.devices.push(Arc::new(OpenClDevice::new(view))),
                    Err(problem) => found.problems.push(problem),
                }
            }
        }
    }
    found
}
