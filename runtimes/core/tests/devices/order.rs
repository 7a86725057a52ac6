//! The default device and the numbering, on made-up machines.

use std::sync::{Arc, Mutex};

use updraft_runtime::device::DeviceClass::{Accelerator, Cpu, DiscreteGpu, IntegratedGpu};
use updraft_runtime::device::{Api, Backend, Device, DeviceClass, Devices, Discover, Discovery};

use crate::fake::FakeDevice;
use crate::settings::parse;

type Installed = (&'static str, Backend, Api, DeviceClass);

const NVIDIA: &[Installed] =
    &[("nvidia", Backend::Cuda, Api::Cuda, DiscreteGpu), ("nvidia", Backend::OpenCl, Api::OpenCl, DiscreteGpu)];
const JETSON: &[Installed] = &[("jetson", Backend::Cuda, Api::Cuda, IntegratedGpu)];
const AMD: &[Installed] = &[("amd", Backend::OpenCl, Api::OpenCl, DiscreteGpu)];
const IRIS: &[Installed] = &[
    ("iris", Backend::SpirV, Api::OpenCl, IntegratedGpu),
    ("iris", Backend::OpenCl, Api::OpenCl, IntegratedGpu),
    ("iris", Backend::SpirV, Api::LevelZero, IntegratedGpu),
];
const CPU: &[Installed] = &[("cpu", Backend::SpirV, Api::OpenCl, Cpu), ("cpu", Backend::OpenCl, Api::OpenCl, Cpu)];
const FPGA: &[Installed] = &[("fpga", Backend::SpirV, Api::OpenCl, Accelerator)];

struct Machine {
    devices: Devices,
    started: Arc<Mutex<Vec<Api>>>,
    notices: Arc<Mutex<Vec<String>>>,
}

fn machine(hardware: &[&[Installed]], properties: &[(&str, &str)]) -> Machine {
    let (started, notices) = (Arc::<Mutex<Vec<_>>>::default(), Arc::<Mutex<Vec<_>>>::default());
    let runtime = |api: Api| {
        let (started, hardware) = (started.clone(), hardware.concat());
        let discover: Discover = Box::new(move |_| {
            started.lock().unwrap().push(api);
            let fake =
                |&(name, backend, api, class): &Installed| Arc::new(FakeDevice::new(name, backend, api, class)) as _;
            let devices: Vec<_> = hardware.iter().filter(|device| device.2 == api).map(fake).collect();
            let problems = (api == Api::LevelZero && devices.is_empty()).then(|| "no driver".to_owned());
            Discovery { devices, problems: problems.into_iter().collect() }
        });
        (api, discover)
    };
    let (runtimes, heard) = ([Api::Cuda, Api::OpenCl, Api::LevelZero].map(runtime).into(), notices.clone());
    let notify = move |notice: &str| heard.lock().unwrap().push(notice.to_owned());
    Machine { devices: Devices::new(parse(properties).unwrap(), runtimes, notify), started, notices }
}

/// The default's label, which must also be that of the first device in the full list.
fn default_of(hardware: &[&[Installed]], properties: &[(&str, &str)]) -> String {
    let devices = machine(hardware, properties).devices;
    let default: &Arc<dyn Device> = devices.default_device().unwrap();
    assert!(Arc::ptr_eq(default, &devices.backends()[0].devices[0]));
    default.info().label()
}

#[test]
fn discrete_gpus_come_before_integrated_ones_and_those_before_cpus() {
    assert_eq!(default_of(&[CPU, IRIS, AMD, NVIDIA], &[]), "CUDA - nvidia GPU");
    assert_eq!(default_of(&[CPU, IRIS, AMD], &[]), "OPENCL - amd GPU");
    assert_eq!(default_of(&[JETSON, AMD], &[]), "OPENCL - amd GPU");
    assert_eq!(default_of(&[CPU, JETSON], &[]), "CUDA - jetson GPU");
    assert_eq!(default_of(&[CPU, IRIS], &[]), "SPIRV OpenCL - iris GPU");
    assert_eq!(default_of(&[FPGA, CPU], &[]), "SPIRV OpenCL - cpu CPU");
}

#[test]
fn a_machine_with_no_driver_has_no_device() {
    let devices = machine(&[], &[]).devices;
    assert!(devices.default_device().is_none() && devices.backends().is_empty() && devices.get(1, 0).is_none());
}

#[test]
fn a_priority_overrides_the_class() {
    assert_eq!(default_of(&[CPU, NVIDIA], &[("tornado.opencl.priority", "100")]), "OPENCL - nvidia GPU");
    assert_eq!(default_of(&[CPU, NVIDIA], &[("tornado.spirv.priority", "100")]), "SPIRV OpenCL - cpu CPU");
    assert_eq!(default_of(&[CPU], &[("tornado.opencl.priority", "11")]), "OPENCL - cpu CPU");
    assert_eq!(default_of(&[CPU], &[("tornado.spirv.priority", "0")]), "OPENCL - cpu CPU");
    assert_eq!(default_of(&[CPU, AMD], &[("tornado.ptx.priority", "100")]), "OPENCL - amd GPU");
}

#[test]
fn the_first_listed_runtime_with_a_device_is_the_default() {
    let runtimes = |list| [("tornado.spirv.runtimes", list)];
    assert_eq!(default_of(&[IRIS], &runtimes("levelzero,opencl")), "SPIRV LevelZero - iris GPU");
    assert_eq!(default_of(&[IRIS], &runtimes("opencl,levelzero")), "SPIRV OpenCL - iris GPU");
    let devices = machine(&[CPU, IRIS], &runtimes("levelzero")).devices;
    assert_eq!(devices.backends()[0].devices.len(), 1);
}

#[test]
fn a_named_runtime_that_is_absent_is_reported_once_if_it_would_have_been_the_default() {
    let notices = |hardware: &[&[Installed]], properties: &[(&str, &str)]| {
        let machine = machine(hardware, properties);
        assert_eq!(machine.devices.problems().is_empty(), properties.contains(&("tornado.spirv.runtimes", "opencl")));
        machine.notices.lock().unwrap().clone()
    };
    assert_eq!(
        notices(&[CPU], &[("tornado.spirv.runtimes", "levelzero,opencl")]),
        ["-Dtornado.spirv.runtimes names levelzero first, but it has no SPIR-V device (no driver); \
          using SPIRV OpenCL - cpu CPU instead"]
    );
    assert!(notices(&[CPU], &[]).is_empty());
    assert!(notices(&[CPU], &[("tornado.spirv.runtimes", "opencl")]).is_empty());
    assert!(notices(&[CPU], &[("tornado.spirv.runtimes", "opencl,levelzero")]).is_empty());
    assert!(notices(&[CPU, NVIDIA], &[("tornado.spirv.runtimes", "levelzero")]).is_empty());
}

#[test]
fn the_default_starts_only_the_drivers_that_could_provide_it() {
    let started = |hardware: &[&[Installed]], properties: &[(&str, &str)]| {
        let machine = machine(hardware, properties);
        machine.devices.get(0, 0).unwrap();
        machine.started.lock().unwrap().clone()
    };
    assert_eq!(started(&[NVIDIA, IRIS, CPU], &[]), [Api::Cuda]);
    assert_eq!(started(&[NVIDIA, CPU], &[("tornado.spirv.runtimes", "opencl,levelzero")]), [Api::Cuda]);
    assert_eq!(started(&[IRIS, CPU], &[]), [Api::Cuda, Api::OpenCl]);
    assert_eq!(started(&[NVIDIA, IRIS], &[("tornado.opencl.priority", "50")]), [Api::OpenCl]);
}

#[test]
fn a_backend_that_is_not_enabled_is_neither_listed_nor_started() {
    let machine = machine(&[NVIDIA, CPU], &[("tornado.enabled.backends", " OpenCL ")]);
    let listed: Vec<_> = machine.devices.backends().iter().map(|listed| listed.backend).collect();
    assert_eq!(listed, [Backend::OpenCl, Backend::SpirV]);
    assert!(!machine.started.lock().unwrap().contains(&Api::Cuda));
}
