//! Runs compiled tasks on devices. Knows no driver and no JNI: both are behind traits.

pub mod device;
