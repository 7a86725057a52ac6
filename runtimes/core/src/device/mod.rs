//! What a runtime offers to plans: memory, kernels and queues.
//!
//! Work is described as a [`CommandList`] and submitted to a [`Queue`]. A list remembers what changed since it last
//! ran, so each runtime can replay it in its cheapest way without its owner knowing how.

mod commands;
mod discovery;
mod disk_cache;
mod error;
pub mod frames;
mod health;
mod info;
mod kernel;
pub mod lanes;
mod memory;
pub mod probe;
mod routine;
mod settings;

pub use commands::{Branches, Changes, Command, CommandList, Grid, Lane, Launch, Operation, Slot, Slots, Timing};
pub use discovery::{BackendDevices, Devices, Discover, Discovery};
pub use disk_cache::DiskCache;
pub use error::{DeviceError, ErrorKind, Result};
pub use health::{Health, Lazy};
pub use info::{Api, Backend, DeviceClass, DeviceInfo};
pub use kernel::{Argument, Code, Convention, Kernel, KernelProperties, KernelSource, Parameter};
pub use memory::{ALIGNMENT, DeviceMemory, DevicePointer, HostMemory, HostPointer};
pub use routine::{Routine, RoutineCall};
pub(crate) use settings::Reader;
pub use settings::{Capability, SettingError, Settings};
pub use updraft_ir::profiles;

use std::sync::Arc;
use updraft_ir::Function;

/// One device as seen through one driver and one kernel language.
///
/// Listing a device is cheap; its context is created by the first call that needs one. Whatever a device hands out
/// keeps that context alive, and may be used and dropped on any thread.
pub trait Device: Send + Sync {
    /// What the device is and what it can do.
    fn info(&self) -> &DeviceInfo;

    /// Creates the context now, so that a background thread can pay for it.
    fn start(&self) -> Result<()>;

    /// Allocates uninitialised device memory, aligned to [`ALIGNMENT`]. `bytes` may be zero.
    fn allocate(&self, bytes: u64) -> Result<DeviceMemory>;

    /// Allocates uninitialised host memory that copies at full speed, aligned to [`ALIGNMENT`].
    fn allocate_host(&self, bytes: usize) -> Result<HostMemory>;

    /// Makes existing host memory copy at full speed, and lets kernels address it if the device can.
    ///
    /// Ranges may overlap or repeat. `None` means that the driver declined; copies work all the same.
    ///
    /// # Safety
    /// The range must stay allocated until the result is dropped.
    unsafe fn register_host(&self, start: HostPointer, bytes: usize) -> Option<HostMemory>;

    /// The device memory that is free now, if the driver tells.
    fn free_memory(&self) -> Option<u64>;

    /// Takes a kernel as IR in place of its code, if the device is an interpreter.
    fn interpret(&self, _kernel: &Function, _options: &updraft_codegen::Options) -> Option<Result<Arc<dyn Kernel>>> {
        None
    }

    /// Compiles a kernel. Several threads may build at once.
    fn build(&self, source: &KernelSource<'_>) -> Result<Arc<dyn Kernel>>;

    /// Loads what [`Kernel::native_binary`] gave for `source` on this device and driver.
    fn load(&self, source: &KernelSource<'_>, binary: &[u8]) -> Result<Arc<dyn Kernel>>;

    /// Prepares a routine of the vendor's libraries. With `checks`, it must be safe whatever its arrays hold. An error
    /// only says why the task has to run its own code.
    fn routine(&self, _call: &RoutineCall, _checks: bool) -> Result<Routine> {
        Err(DeviceError::new(ErrorKind::Unsupported, &self.info().label(), "it has none of NVIDIA's libraries"))
    }

    /// Creates a queue. Work on different queues may overlap.
    fn queue(&self) -> Result<Box<dyn Queue>>;
}

/// Runs command lists in the order of their submission. Dropping a queue waits for it.
pub trait Queue: Send {
    /// Starts the commands and returns, usually before they finish.
    ///
    /// After an error some commands may have run, but none is still running.
    ///
    /// # Safety
    /// Until [`Queue::wait`] returns, the list must not be changed, dropped or submitted again, all memory that it
    /// names must stay allocated, and the host must not touch what it writes nor write what it reads. Copies must be
    /// in bounds, kernels and memory must be this device's, and each launch must have the slots its kernel expects.
    unsafe fn submit(&mut self, list: &mut CommandList) -> Result<()>;

    /// Blocks until nothing submitted is still running. Writes to host memory are then visible.
    fn wait(&mut self) -> Result<()>;

    /// When each command of a [timed](CommandList::set_timed) list ran. Call it after [`Queue::wait`].
    fn timings(&mut self, list: &mut CommandList) -> Result<Vec<Timing>>;
}
