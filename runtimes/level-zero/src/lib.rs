//! Runs SPIR-V kernels through oneAPI Level Zero, whose loader is opened at run time.

mod context;
mod describe;
mod device;
mod imports;
mod kernel;
mod memory;
mod queue;
mod recording;
mod status;

use std::ptr::null_mut;
use std::sync::{Arc, OnceLock};

use level_zero_sys::{ZE_RESULT_ERROR_UNINITIALIZED, Ze};
use updraft_runtime::device::{Discovery, Settings};

use crate::describe::{Description, enumerate};
use crate::device::LevelZeroDevice;
use crate::status::describe_status;

const LOADER: &str = if cfg!(windows) { "ze_loader.dll" } else { "libze_loader.so.1" };

/// Lists the devices of every Level Zero driver.
pub fn discover(settings: &Settings) -> Discovery {
    static ZE: OnceLock<Result<Ze, String>> = OnceLock::new();
    let mut found = Discovery::default();
    // SAFETY: the loader's initialisers ask nothing of the caller.
    let ze = match ZE.get_or_init(|| unsafe { Ze::new(LOADER) }.map_err(|error| error.to_string())) {
        Ok(ze) => ze,
        Err(error) => return Discovery::unloadable(LOADER, error),
    };
    for device in describe_all(ze, settings).unwrap_or_else(|why| vec![Err(why)]) {
        match device {
            Ok(description) => found.devices.push(Arc::new(LevelZeroDevice::new(description))),
            Err(why) => found.problems.push(format!("Level Zero: {why}")),
        }
    }
    found
}

fn describe_all(ze: &'static Ze, settings: &Settings) -> Result<Vec<Result<Description, String>>, String> {
    // SAFETY: no flags asks for drivers of every kind.
    match unsafe { ze.zeInit(0) } {
        ZE_RESULT_ERROR_UNINITIALIZED => return Err("the loader is installed, but no driver found a device".to_owned()),
        status => describe_status("zeInit", status)?,
    }
    let mut described = Vec::new();
    // SAFETY: `enumerate` passes room for `count` handles.
    for driver in enumerate("zeDriverGet", null_mut(), |count, drivers| unsafe { ze.zeDriverGet(count, drivers) })? {
        // SAFETY: as above.
        match enumerate("zeDeviceGet", null_mut(), |count, devices| unsafe { ze.zeDeviceGet(driver, count, devices) }) {
            Ok(devices) => {
                described.extend(devices.into_iter().map(|device| Description::of(ze, driver, device, settings)))
            }
            Err(why) => described.push(Err(why)),
        }
    }
    Ok(described)
}
