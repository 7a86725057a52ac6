//! The OpenCL runtime, on the driver that the environment exposes.

use updraft_runtime::device::{Backend, Capability, Discovery, ErrorKind, Settings};

fn discover(settings: &Settings) -> Discovery {
    let found = updraft_opencl::discover(settings);
    assert!(
        !found.devices.is_empty(),
        "no OpenCL device: run `eval \"$(./dev env intel)\"` first. {:?}",
        found.problems
    );
    found
}

fn check(backend: Backend, without: &[Capability]) {
    let found = discover(&Settings { without: without.to_vec(), ..Settings::default() });
    let device = found.devices.iter().find(|device| device.info().backend == backend).unwrap();
    assert_eq!(device.info().shares_host_memory, without.is_empty());
    updraft_runtime_tests::check(device);
}

#[test]
fn spirv_in_host_memory_keeps_the_contract() {
    check(Backend::SpirV, &[]);
}

#[test]
fn spirv_in_unified_shared_memory_keeps_the_contract() {
    check(Backend::SpirV, &[Capability::SharedMemory]);
}

#[test]
fn spirv_in_shared_virtual_memory_keeps_the_contract() {
    check(Backend::SpirV, &[Capability::SharedMemory, Capability::Usm]);
}

#[test]
fn opencl_c_in_host_memory_keeps_the_contract() {
    check(Backend::OpenCl, &[]);
}

#[test]
fn opencl_c_in_buffers_keeps_the_contract() {
    check(Backend::OpenCl, &[Capability::Svm]);
}

#[test]
fn a_device_without_addresses_gets_only_opencl_c_and_is_told_why() {
    let found = discover(&Settings { without: vec![Capability::Svm], ..Settings::default() });
    assert!(found.devices.iter().all(|device| device.info().backend == Backend::OpenCl));
    assert!(
        found.problems[0].ends_with("gets only OpenCL C: SPIR-V needs shared virtual memory"),
        "{:?}",
        found.problems
    );
}

#[test]
fn a_spirv_version_that_the_driver_lacks_is_an_error_with_a_way_out() {
    let found = discover(&Settings { spirv_version: Some((1, 6)), ..Settings::default() });
    let error = found.devices[0].start().unwrap_err();
    assert_eq!(error.kind, ErrorKind::Failed);
    assert!(error.cause.contains("not 1.6; set -Dtornado.spirv.version=1."), "{error}");
}

#[test]
fn every_device_passes_the_probe() {
    for without in [vec![], vec![Capability::Svm]] {
        for device in discover(&Settings { without, ..Settings::default() }).devices {
            assert_eq!(updraft_runtime::device::probe::fault_of(&*device), Ok(None), "{}", device.info().label());
        }
    }
}
