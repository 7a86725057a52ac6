//! Plans on a strict test device, with no driver and no JVM.

mod chains;
mod device;
mod faults;
mod host;
mod model;
mod probe;
mod replay;
mod sequential;
mod tuning;
mod watchdog;
