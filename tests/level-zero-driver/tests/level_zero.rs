//! The Level Zero runtime, through the real loader and its validation layer, on the test driver.

#![cfg(target_os = "linux")]

use std::env;
use std::path::PathBuf;
use std::process::{Command, Output};
use std::sync::Arc;

use level_zero_sys::*;
use libloading::Library;
use updraft_runtime::device::{self, Device, ErrorKind, HostPointer, KernelSource, Operation, Settings};
use updraft_runtime_tests::{Rig, list_of};

const IN_CHILD: &str = "UPDRAFT_TEST_IN_CHILD";

/// Cargo builds the driver beside the test.
fn driver_path() -> PathBuf {
    env::current_exe().unwrap().with_file_name("libupdraft_level_zero_driver.so")
}

/// The loader reads its environment once and reports at exit, so each test runs in a process of its own. Returns that
/// process's output, except in that process.
fn in_child(variables: &[&str], body: fn()) -> Option<Output> {
    if env::var_os(IN_CHILD).is_some() {
        body();
        return None;
    }
    let mut child = Command::new(env::current_exe().unwrap());
    child.args(["--exact", std::thread::current().name().unwrap(), "--nocapture"]);
    child.env("ZE_ENABLE_ALT_DRIVERS", driver_path()).env(IN_CHILD, "1");
    Some(child.envs(variables.iter().map(|&name| (name, "1"))).output().unwrap())
}

/// Runs `body` under validation, and requires that it leaks nothing.
fn validated(variables: &[&str], body: fn()) {
    let validation = ["ZE_ENABLE_VALIDATION_LAYER", "ZE_ENABLE_PARAMETER_VALIDATION", "ZEL_ENABLE_BASIC_LEAK_CHECKER"];
    let Some(output) = in_child(&[&validation, variables].concat(), body) else { return };
    let report = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && report.contains("zeContextCreate") && !report.contains("LEAK"), "{report}");
}

fn device(settings: &Settings) -> Arc<dyn Device> {
    let found = updraft_level_zero::discover(settings);
    let advice = "no Level Zero device: run `eval \"$(./dev env levelzero)\"` first";
    found.devices.first().unwrap_or_else(|| panic!("{advice}. {:?}", found.problems)).clone()
}

#[test]
fn the_contract_is_kept() {
    validated(&[], || {
        let device = device(&Settings::default());
        assert!(device.info().label().starts_with("SPIRV LevelZero - Test driver on "));
        updraft_runtime_tests::check(&device);
    });
}

#[test]
fn the_contract_is_kept_on_a_gpu() {
    validated(&["UPDRAFT_TEST_DRIVER_GPU"], || {
        let device = device(&Settings::default());
        assert_eq!(device.info().class, device::DeviceClass::DiscreteGpu);
        assert!(!device.info().shares_host_memory);
        updraft_runtime_tests::check(&device);
    });
}

#[test]
fn an_integrated_gpu_works_on_the_hosts_memory() {
    validated(&["UPDRAFT_TEST_DRIVER_INTEGRATED"], || {
        let device = device(&Settings::default());
        assert!(device.info().shares_host_memory);
        updraft_runtime_tests::check(&device);
    });
}

#[test]
fn extended_memory_lifts_the_allocation_limit_unless_it_is_off() {
    validated(&[], || {
        const LARGE: u64 = (4 << 30) + 4096;
        let mut rig = Rig::new(&device(&Settings::default()));
        if rig.device.info().memory_bytes > LARGE {
            let (large, small) = (rig.device.allocate(LARGE).unwrap(), rig.holding(&[1, 2]));
            let end = large.pointer().advanced(LARGE - 8);
            rig.run_once([rig.adding(small.pointer(), end, 2, 10), rig.adding(end, small.pointer(), 2, 10)]);
            assert_eq!(rig.read(&small), [21, 22]);
        }
        let limited = device(&Settings { no_extended_memory: true, ..Settings::default() });
        assert_eq!(limited.allocate(LARGE).unwrap_err().kind, ErrorKind::OutOfMemory);
    });
}

#[test]
fn the_host_cannot_touch_device_memory() {
    let output = in_child(&[], || {
        let memory = Rig::new(&device(&Settings::default())).holding(&[1]);
        // SAFETY: none. The fault that ends this process is what the test looks for.
        unsafe { (memory.pointer().address() as *const i32).read_volatile() };
    });
    let signal = output.and_then(|output| std::os::unix::process::ExitStatusExt::signal(&output.status));
    assert_eq!(signal, Some(libc::SIGSEGV).filter(|_| env::var_os(IN_CHILD).is_none()));
}

/// Makes every kind of call that the runtime has, and returns 1 + 2 + 3 if they all work.
fn use_everything(device: &dyn Device, module: &updraft_codegen::Module, binary: &[u8]) -> device::Result<i32> {
    let add = KernelSource::with_module(module, |source| device.load(&source, binary))?;
    add.native_binary()?;
    let (memory, host, mut result) = (device.allocate(4)?, device.allocate_host(4)?, 0);
    let (start, mapped) = (memory.pointer(), host.mapped().unwrap());
    let mut list = list_of([
        Operation::Fill { to: start, value: 0, bytes: 4 },
        updraft_runtime_tests::launch(&add, 1, &[start, mapped], &[1, 1]),
        updraft_runtime_tests::launch(&add, 1, &[mapped, start], &[1, 2 + 3]),
        Operation::Download { from: start, to: HostPointer::of(&raw mut result), bytes: 4 },
    ]);
    let mut queue = device.queue()?;
    for timed in [false, true] {
        list.set_timed(timed);
        // SAFETY: the wait follows at once.
        unsafe { queue.submit(&mut list) }.and_then(|()| queue.wait())?;
        queue.timings(&mut list)?;
    }
    Ok(result)
}

#[test]
fn each_call_may_fail_without_a_leak_or_a_wrong_result() {
    let output = in_child(&[], || {
        let rig = Rig::new(&device(&Settings::default()));
        let (module, binary) = (rig.add_module(), rig.add.native_binary().unwrap().unwrap());
        // SAFETY: the loader has already opened the driver, and these are the functions' types.
        let (fail_after, live_objects) = unsafe {
            let driver = Box::leak(Box::new(Library::new(driver_path()).unwrap()));
            (
                *driver.get::<extern "C" fn(i64, ze_result_t) -> bool>(b"updraft_test_driver_fail_after").unwrap(),
                *driver.get::<extern "C" fn() -> i64>(b"updraft_test_driver_live_objects").unwrap(),
            )
        };
        let live = live_objects();
        for (status, name) in
            [(ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY, "OUT_OF_DEVICE"), (ZE_RESULT_ERROR_DEVICE_LOST, "LOST")]
        {
            for calls in 0.. {
                let device = device(&Settings::default());
                fail_after(calls, status);
                let outcome = use_everything(&*device, &module, &binary);
                let never_failed = fail_after(-1, status);
                match outcome {
                    Ok(result) => assert_eq!(result, 6),
                    Err(error) => {
                        assert!(error.cause.contains(name) && error.device == device.info().label(), "{error}")
                    }
                }
                match use_everything(&*device, &module, &binary) {
                    Ok(result) => assert_eq!(result, 6),
                    Err(error) => {
                        assert!(status == ZE_RESULT_ERROR_DEVICE_LOST && error.cause.contains("is gone"), "{error}")
                    }
                }
                drop(device);
                assert_eq!(live_objects(), live, "after failing call {calls}");
                if never_failed {
                    assert!(calls > 50);
                    break;
                }
            }
        }
    });
    assert!(output.as_ref().is_none_or(|output| output.status.success()), "{output:?}");
}
