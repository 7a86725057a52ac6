//! Alone in its process, so that no driver has started before it looks.

#![cfg(target_os = "linux")]

use updraft_runtime::device::Settings;
use updraft_runtime_tests::{CHECKS, Rig};

/// The handler of each standard signal.
fn handlers() -> Vec<usize> {
    let handler = |signal| {
        // SAFETY: all zeros is a valid `sigaction`, and a null action only asks.
        unsafe {
            let mut current: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &mut current);
            current.sa_sigaction
        }
    };
    (1..32).map(handler).collect()
}

#[test]
fn drivers_leave_signal_handlers_alone() {
    let before = handlers();
    let found = updraft_opencl::discover(&Settings::default());
    assert!(!found.devices.is_empty());
    assert_eq!(handlers(), before, "after listing devices");
    for device in &found.devices {
        let mut rig = Rig::new(device);
        CHECKS.iter().for_each(|(_, check)| check(&mut rig));
        assert_eq!(handlers(), before, "after using {}", device.info().label());
    }
}
