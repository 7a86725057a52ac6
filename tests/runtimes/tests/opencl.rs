//! The OpenCL runtime, on the driver that the environment exposes.

use updraft_runtime::device::{Backend, Capability, CommandList, Discovery, ErrorKind, Operation, Settings};
use updraft_runtime::map_pages;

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
    assert_eq!(device.info().shares_host_memory, !without.contains(&Capability::SharedMemory));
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
    check(Backend::OpenCl, &[Capability::Svm, Capability::SharedMemory]);
}

#[test]
fn opencl_c_in_buffers_over_host_memory_keeps_the_contract() {
    check(Backend::OpenCl, &[Capability::Svm]);
}

#[test]
fn a_buffer_over_host_memory_is_that_memory() {
    let device = discover(&Settings { without: vec![Capability::Svm], ..Settings::default() }).devices.remove(0);
    let (pages, mut queue, mut list) =
        (map_pages(1 << 20, false).unwrap(), device.queue().unwrap(), CommandList::new());
    // SAFETY: the pages outlive the registration.
    let borrowed = unsafe { device.register_host(pages.pointer(), 1 << 20) }.unwrap();
    let from = borrowed.mapped().unwrap();
    list.push(Operation::Copy { from, to: from.advanced(5000), bytes: 1 });
    for value in [7, 9] {
        // SAFETY: both bytes are within the pages, and the host uses them only while the queue is idle.
        let copied = unsafe {
            pages.pointer().as_ptr::<u8>().write(value);
            queue.submit(&mut list).and(queue.wait()).unwrap();
            pages.pointer().advanced(5000).as_ptr::<u8>().read()
        };
        assert_eq!(copied, value);
    }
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
