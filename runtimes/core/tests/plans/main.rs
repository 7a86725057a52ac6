//! Plans on a strict test device, with no driver and no JVM.

mod chains;
mod device;
mod faults;
mod host;
mod independence;
mod model;
mod probe;
mod replay;
mod tuning;
mod watchdog;
