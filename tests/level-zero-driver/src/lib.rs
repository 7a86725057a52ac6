//! A Level Zero driver for tests, never shipped. The real loader loads it through `ZE_ENABLE_ALT_DRIVERS`, and it runs
//! modules on a CPU OpenCL driver.
//!
//! It takes every liberty that the specification allows, so that a runtime's mistakes show:
//! - Work is done only when its queue is synchronised.
//! - Commands with no barrier between them run in reverse order.
//! - Device memory starts as garbage, and faults when the host touches it.
//! - It also faults when a kernel reaches it without residency, or through a frame without the indirect-access flag.
//! - Its clock wraps every 17 seconds.
//! - A broken rule, such as resetting a list in flight, aborts the process with a message.
//!
//! With `UPDRAFT_TEST_DRIVER_GPU` set, it poses as a discrete GPU, and so gets the kernels that one would. With
//! `UPDRAFT_TEST_DRIVER_INTEGRATED` it poses as an integrated one, which can map the host's pages.

#![cfg(unix)]
#![allow(unsafe_op_in_unsafe_fn, reason = "every entry point trusts the pointers that the specification describes")]

mod commands;
mod entry;
mod memory;
mod modules;
mod objects;
mod properties;

use std::sync::{Arc, OnceLock};

use updraft_runtime::device::{Backend, Device, Settings};

/// The CPU device that does the work, if there is one that can use any address.
fn backend() -> Option<&'static Arc<dyn Device>> {
    static BACKEND: OnceLock<Option<Arc<dyn Device>>> = OnceLock::new();
    let suits = |device: &Arc<dyn Device>| device.info().backend == Backend::SpirV && device.info().shares_host_memory;
    BACKEND.get_or_init(|| updraft_opencl::discover(&Settings::default()).devices.into_iter().find(suits)).as_ref()
}

/// The backend, once `zeInit` has succeeded.
fn cpu() -> &'static dyn Device {
    &**backend().expect("zeInit comes first")
}
