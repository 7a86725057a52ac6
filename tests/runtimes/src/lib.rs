//! The contract of `Device`, as checks that any device can be put through.
//!
//! The tests run them on the drivers that CI has. The `check-devices` program runs them on a machine's GPUs.

mod launches;
mod memory;
mod rig;

pub use rig::{Rig, launch, list_of};
use std::sync::Arc;
use updraft_runtime::device::Device;

/// A claim about a device, and the function that panics if it is false.
pub type Check = (&'static str, fn(&mut Rig));

macro_rules! checks {
    ($($module:ident::$check:ident,)*) => { &[$((stringify!($check), $module::$check)),*] };
}

/// Every check.
pub const CHECKS: &[Check] = checks![
    memory::copies_and_fills_touch_only_their_range,
    memory::allocations_are_aligned_and_may_be_empty,
    memory::running_out_of_memory_is_survived,
    memory::registered_ranges_may_overlap_and_be_straddled,
    memory::kernels_use_mapped_memory_in_place,
    launches::replays_see_every_change,
    launches::lists_run_in_the_order_of_submission,
    launches::lanes_keep_their_dependencies,
    launches::threads_share_a_kernel,
    launches::kernels_get_all_local_memory,
    launches::timed_commands_follow_each_other,
    launches::native_binaries_load_again,
    launches::bad_code_is_a_build_error,
    launches::a_group_that_is_too_large_is_survived,
];

/// Puts the device through every check, naming each on standard output first.
pub fn check(device: &Arc<dyn Device>) {
    let mut rig = Rig::new(device);
    for (name, check) in CHECKS {
        println!("{}: {name}", device.info().label());
        check(&mut rig);
    }
}
