//! The parts of the device layer that need no driver.

mod command_lists;
mod disk_cache;
#[cfg(unix)]
mod disk_processes;
mod fake;
mod order;
mod settings;
