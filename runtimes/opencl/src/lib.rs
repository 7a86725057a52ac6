//! Runs kernels through OpenCL 1.2 or later: as SPIR-V where the driver takes it, and as OpenCL C everywhere.
//!
//! Calls go through `ocl`'s raw bindings. Its safe types have no shared virtual memory, and panic when a lost device
//! fails to release an object.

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

use ocl::ffi;
use updraft_runtime::device::{Discovery, Settings};

use crate::describe::Physical;
use crate::device::OpenClDevice;
use crate::handle::Raw;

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
    // SAFETY: `list` passes room for `room` handles.
    let platforms = list(|room, handles, count| unsafe { ffi::clGetPlatformIDs(room, handles, count) });
    for platform in platforms {
        #[cfg(target_os = "linux")]
        signals::protect_handlers();
        let all = ffi::CL_DEVICE_TYPE_ALL;
        // SAFETY: the loader gave `platform`, and `list` passes room for `room` handles.
        for device in list(|room, handles, count| unsafe { ffi::clGetDeviceIDs(platform.0, all, room, handles, count) })
        {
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

/// Asks for the count and then the handles. OpenCL reports that there are none as an error.
fn list(query: impl Fn(u32, *mut *mut ffi::c_void, *mut u32) -> i32) -> Vec<Raw> {
    let mut count = 0;
    if query(0, std::ptr::null_mut(), &mut count) != ffi::CL_SUCCESS {
        return Vec::new();
    }
    let mut handles = vec![std::ptr::null_mut(); count as usize];
    if query(count, handles.as_mut_ptr(), std::ptr::null_mut()) != ffi::CL_SUCCESS {
        return Vec::new();
    }
    handles.into_iter().map(Raw).collect()
}
