//! Tests a driver that Updraft has never run on, before any task's result depends on it.
//!
//! One small kernel does what real drivers have got wrong in silence: it loops for more than 2^16 trips, passes values
//! through local memory and a barrier, divides, and adds a product that must be rounded first. Its results are read
//! straight after the wait, which some drivers leave too early.

use super::{
    CommandList, Device, DeviceClass, DeviceError, DeviceInfo, Discovery, DiskCache, ErrorKind, Grid, HostPointer,
    KernelSource, Launch, Operation, Result, Settings, Slot,
};
use crate::exit::initialising;
use std::sync::Arc;

/// The platform of each CPU driver that the project's tests run on, and the start of its version.
const TESTED_CPU_DRIVERS: [(&str, &str); 2] = [("Intel(R) OpenCL", "2026."), ("Portable Computing Language", "7.")];

const GROUPS: usize = 2;
const GROUP_SIZE: usize = 8;
const THREADS: usize = GROUPS * GROUP_SIZE;
const TRIPS: i32 = 70_000;

/// 1 + 2^-12, whose square loses its last bit in a `float`.
const FACTOR: f32 = 1.0 + 1.0 / 4096.0;

const KERNEL: &str = r#"function "probe"(trips: i32, factor: f32) group 8 1 1 {
    global out: i32
    local board: i32[8]
    i = group_id.x * 8 + local_id.x
    last = for k in 0..trips with state = i {
        yield state * 31 + (state >>> 7) + k
    }
    store board[local_id.x], last
    barrier
    other = load board[7 - local_id.x]
    store out[3 * i], last
    store out[3 * i + 1], other / (i + 3)
    store out[3 * i + 2], i32((factor * factor - 1.0f) * 16777216.0f)
}"#;

/// What each of a thread's results shows to be wrong.
const SUBJECTS: [&str; 3] = ["a long loop", "a barrier or a division", "the rounding of a product"];

fn expected(thread: usize) -> [i32; 3] {
    let step = |state: i32, k| state.wrapping_mul(31).wrapping_add((state as u32 >> 7) as i32).wrapping_add(k);
    let last = |thread: usize| (0..TRIPS).fold(thread as i32, step);
    let other = last(thread / GROUP_SIZE * GROUP_SIZE + GROUP_SIZE - 1 - thread % GROUP_SIZE);
    [last(thread), other / (thread as i32 + 3), ((FACTOR * FACTOR - 1.0) * 16_777_216.0) as i32]
}

/// Leaves out the devices that fail the test, and says why. A verdict is kept on disk for the driver's version.
pub fn vet(mut found: Discovery, settings: &Settings, disk: &DiskCache) -> Discovery {
    found.devices.retain(|device| {
        let info = device.info();
        let Some(fault) = (!settings.no_probe && !is_tested(info)).then(|| verdict(&**device, disk)).flatten() else {
            return true;
        };
        let (label, version) = (info.label(), &info.driver_version);
        found.problems.push(format!("{label} is not used: with driver {version}, {fault}. Try a newer driver"));
        false
    });
    found
}

fn is_tested(info: &DeviceInfo) -> bool {
    let is_it =
        |&(platform, version): &(&str, &str)| info.platform == platform && info.driver_version.starts_with(version);
    info.class == DeviceClass::Cpu && TESTED_CPU_DRIVERS.iter().any(is_it)
}

fn verdict(device: &dyn Device, disk: &DiskCache) -> Option<String> {
    let info = device.info();
    let identity = format!("{:?}", (info.label(), &info.platform, &info.driver_version, info.target.format));
    let key = [KERNEL.as_bytes(), identity.as_bytes()];
    // A device that cannot start now, or is full, says so when it is used.
    let fault = disk.get(&key).map(|known| String::from_utf8_lossy(&known).into_owned()).or_else(|| {
        initialising(|| device.start()).ok()?;
        match fault_of(device) {
            Ok(fault) => Some(fault.unwrap_or_default()).inspect(|fault| disk.put(&key, fault.as_bytes())),
            Err(error) if error.kind == ErrorKind::OutOfMemory => None,
            Err(error) => Some(format!("a test kernel fails ({})", error.cause.lines().next().unwrap_or_default())),
        }
    });
    fault.filter(|fault| !fault.is_empty())
}

/// Runs the test, and says what the device gets wrong.
pub fn fault_of(device: &dyn Device) -> Result<Option<String>> {
    let (kernel, out) = (build(device)?, device.allocate(size_of::<[[i32; 3]; THREADS]>() as u64)?);
    // A driver that returns from the wait too early would otherwise write to memory that has been given back.
    let results = Box::leak(Box::new([[0_i32; 3]; THREADS]));
    let (memory, bytes) = (Slot::Memory(out.pointer()), size_of_val(results));
    let slots =
        [memory, memory, Slot::Scalar(0), memory, Slot::Scalar(TRIPS as u64), Slot::Scalar(FACTOR.to_bits().into())];
    let grid = Grid { groups: [GROUPS as u32, 1, 1], group_size: [GROUP_SIZE as u32, 1, 1] };
    let (mut list, mut queue) = (CommandList::new(), device.queue()?);
    list.push(Operation::Fill { to: out.pointer(), value: 0, bytes });
    list.push(Operation::Launch(Launch { kernel, grid, slots: slots.into_iter().collect() }));
    list.push(Operation::Download { from: out.pointer(), to: HostPointer::of(results.as_mut_ptr()), bytes });
    // SAFETY: the kernel cannot fail, so it writes only its results, and everything outlives the wait.
    unsafe { queue.submit(&mut list) }.and(queue.wait())?;
    if *results == [[0; 3]; THREADS] {
        return Ok(Some("a test kernel gives no results".into()));
    }
    let expected: Vec<_> = (0..THREADS).map(expected).collect();
    let is_wrong = |&part: &usize| std::iter::zip(&*results, &expected).any(|(got, wanted)| got[part] != wanted[part]);
    Ok((0..SUBJECTS.len()).find(is_wrong).map(|part| format!("it gets {} wrong", SUBJECTS[part])))
}

fn build(device: &dyn Device) -> Result<Arc<dyn super::Kernel>> {
    let kernel = updraft_ir::parse(KERNEL).expect("the probe is well formed");
    let options = updraft_codegen::Options::default();
    let module = updraft_codegen::emit(&kernel, &device.info().target, &options)
        .map_err(|cause| DeviceError::new(ErrorKind::Unsupported, &device.info().label(), cause.to_string()))?;
    let build = || initialising(|| KernelSource::with_module(&module, |source| device.build(&source)));
    device.interpret(&kernel, &options).unwrap_or_else(build)
}
